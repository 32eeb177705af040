/* fairsql 0.2.0: groups. On a large table, SET jit = off first */
/* Allowance for rounding: 1e-9. Keeps a step apart: OFFSET 0. */
WITH scanned AS MATERIALIZED ( /* The one scan: the rows, counted by their raw values. */
  SELECT "loans"."sex" AS by_sex, "loans"."defaulted" AS label, "loans"."declined" AS prediction,
    COUNT(*) AS n_rows
  FROM "loans" GROUP BY "loans"."sex", "loans"."defaulted", "loans"."declined"
), groupings AS (
  SELECT * FROM (VALUES ('(all)'), ('sex')) AS list(attribute)
), group_cells AS ( /* Each cell as text, once for each grouping. */
  SELECT n_rows, attribute, CAST(label AS TEXT) COLLATE "C" AS label,
    CASE WHEN attribute = 'sex'
           THEN CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                            OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
                       THEN CAST(by_sex AS TEXT) COLLATE "C" END END AS by_sex,
    CAST(prediction AS TEXT) COLLATE "C" AS prediction
  FROM scanned CROSS JOIN groupings
), tally AS MATERIALIZED ( /* Counts and sums by group and raw outcome. */
  SELECT attribute, CAST(SUM(n_rows) AS BIGINT) AS n_rows, LOWER(TRIM(label)) AS label_text,
    CASE WHEN attribute = 'sex' THEN COALESCE(by_sex, '(missing)') ELSE '(all)' END AS group_name,
    CASE WHEN attribute = 'sex'
           THEN 'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null')
         ELSE '(all)' END AS group_key,
    LOWER(TRIM(prediction)) AS prediction_text
  FROM group_cells GROUP BY by_sex, label, prediction, attribute
), readings AS ( /* Any class is 1. NULL is missing, and -1 is invalid. */
  SELECT tally.*,
    CASE WHEN label_text = 'a' OR label_text = 'b' OR label_text = 'c' THEN 1
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END AS label,
    CASE WHEN prediction_text = 'a' OR prediction_text = 'b' OR prediction_text = 'c' THEN 1
         WHEN NOT NULLIF(prediction_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END
      AS prediction,
    CASE WHEN label_text = 'a' THEN 1 WHEN label_text = 'b' THEN 2 WHEN label_text = 'c' THEN 3 END
      AS label_key,
    CASE WHEN prediction_text = 'a' THEN 1
         WHEN prediction_text = 'b' THEN 2
         WHEN prediction_text = 'c' THEN 3 END AS prediction_key FROM tally OFFSET 0
), outcomes AS ( /* Each cell's weight, and what makes it invalid. */
  SELECT readings.*, CAST(n_rows AS DOUBLE PRECISION) AS weight,
    CASE WHEN label = -1 THEN 'the label column holds fractions, or values that are not in classes'
         WHEN prediction = -1
           THEN 'the prediction column holds fractions, or values that are not in classes' END AS flaw
  FROM readings OFFSET 0
), classes AS (SELECT * FROM (VALUES
    ('(all)', 0), ('a', 1), ('b', 2), ('c', 3)
  ) AS list(class_name, class_number)
), class_cells AS ( /* Each cell for each class. */
  SELECT outcomes.*, class_name, class_number
  FROM outcomes CROSS JOIN classes
), decisions AS (
  /* A class is positive in its own slice. In (all), 1 and 1 is a right prediction. */
  SELECT attribute, group_name, group_key, weight, flaw, class_name,
    CASE WHEN label IS NULL OR label < 0 THEN label
         WHEN class_number = 0 THEN CASE WHEN prediction_key > label_key THEN 0 ELSE 1 END
         WHEN label_key = class_number THEN 1 ELSE 0 END AS label,
    CASE WHEN prediction IS NULL OR prediction < 0 THEN prediction
         WHEN class_number = 0 THEN CASE WHEN prediction_key < label_key THEN 0 ELSE 1 END
         WHEN prediction_key = class_number THEN 1 ELSE 0 END AS prediction
  FROM class_cells
), counts AS MATERIALIZED ( /* Each group's counts. One flawed outcome puts all in doubt. */
  SELECT class_name, attribute, group_key, group_name, SUM(weight) AS n,
    SUM(CASE WHEN flaw IS NULL AND label IS NULL THEN weight ELSE 0 END) AS n_missing_label,
    SUM(CASE WHEN flaw IS NULL AND prediction IS NULL THEN weight ELSE 0 END) AS n_missing_prediction,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 1 THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 0 THEN weight ELSE 0 END) AS fn,
    SUM(CASE WHEN flaw IS NULL AND prediction = 1 THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN flaw IS NULL AND label = 1 THEN weight ELSE 0 END) AS n_positive,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END) AS n_with_prediction,
    SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid
  FROM decisions GROUP BY class_name, attribute, group_key, group_name
), slice_counts AS ( /* Slice totals. */
  SELECT counts.*, SUM(n_selected) OVER (PARTITION BY class_name, attribute) AS positive_rows,
    SUM(tp + fp) OVER (PARTITION BY class_name, attribute) AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER (PARTITION BY class_name, attribute) AS negative_rows,
    SUM(tn + fn) OVER (PARTITION BY class_name, attribute) AS negative_labels FROM counts
), metrics AS ( /* Unlabelled: under a tenth of the other decision's share. */
  /* Each group's metrics. An empty denominator gives NULL. */
  SELECT slice_counts.*, n_selected / NULLIF(n_with_prediction, 0) AS selection_rate,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND positive_rows >= 10 - 1e-9 AND class_name <> '(all)' THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND negative_rows >= 10 - 1e-9 AND class_name <> '(all)' THEN 'negative' END
      AS unlabelled_side,
    fp / NULLIF(fp + tn, 0) AS fpr FROM slice_counts OFFSET 0
)
SELECT class_name AS "class", attribute, group_name, group_key, CAST(n AS BIGINT) AS n,
  CAST(n_missing_label AS BIGINT) AS n_missing_label,
  CAST(n_missing_prediction AS BIGINT) AS n_missing_prediction,
  CAST(NULL AS BIGINT) AS n_missing_score, CAST(n_invalid AS BIGINT) AS n_invalid,
  CAST(CASE WHEN class_name <> '(all)' THEN tp END AS BIGINT) AS tp,
  CAST(CASE WHEN class_name <> '(all)' THEN fp END AS BIGINT) AS fp,
  CAST(CASE WHEN class_name <> '(all)' THEN tn END AS BIGINT) AS tn,
  CAST(CASE WHEN class_name <> '(all)' THEN fn END AS BIGINT) AS fn,
  CASE WHEN class_name <> '(all)' THEN selection_rate END AS selection_rate,
  CASE WHEN unlabelled_side = 'positive' THEN NULL
       WHEN unlabelled_side = 'negative' THEN NULL
       WHEN class_name <> '(all)' THEN fpr END AS fpr,
  CAST(CASE WHEN class_name <> '(all)' THEN n_selected END AS BIGINT) AS n_selected,
  CAST(CASE WHEN class_name <> '(all)' THEN n_positive END AS BIGINT) AS n_positive
FROM metrics
ORDER BY
  CASE class_name WHEN '(all)' THEN 0 WHEN 'a' THEN 1 WHEN 'b' THEN 2 WHEN 'c' THEN 3 END,
  CASE WHEN attribute = 'sex' THEN 1 ELSE 0 END, group_name, group_key
