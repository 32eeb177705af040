/* fairsql 0.2.0: groups */
WITH source_rows AS (
  /* The columns in use. Nothing else reads the source. */
  SELECT CAST(CAST(`loans`.`sex` AS CHAR CHARACTER SET utf8mb4) AS BINARY) AS by_sex,
    CAST(CAST(`loans`.`defaulted` AS CHAR CHARACTER SET utf8mb4) AS BINARY) AS label,
    CAST(CAST(`loans`.`declined` AS CHAR CHARACTER SET utf8mb4) AS BINARY) AS prediction
  FROM `loans`
), scanned AS (
  /* The one scan: the rows, counted by their raw values. */
  SELECT by_sex, label, prediction, COUNT(*) AS n_rows
  FROM source_rows
  GROUP BY by_sex, label, prediction
  LIMIT 18446744073709551615
), groupings AS (
  SELECT '(all)' AS attribute UNION ALL SELECT 'sex' AS attribute
), group_cells AS (
  /* Each cell as text, once for every grouping, with the other attributes blanked. */
  SELECT n_rows, attribute,
    CASE WHEN attribute = 'sex' THEN CAST(CAST(by_sex AS CHAR CHARACTER SET utf8mb4) AS BINARY) END
      AS by_sex,
    CAST(CAST(label AS CHAR CHARACTER SET utf8mb4) AS BINARY) AS label,
    CAST(CAST(prediction AS CHAR CHARACTER SET utf8mb4) AS BINARY) AS prediction
  FROM scanned CROSS JOIN groupings
), tally AS (
  /* Counts and sums by group and raw outcome. All else derives from these. */
  SELECT attribute, CAST(SUM(n_rows) AS SIGNED) AS n_rows,
    CASE WHEN attribute = 'sex' THEN COALESCE(by_sex, '(missing)') ELSE '(all)' END AS group_name,
    CASE WHEN attribute = 'sex'
           THEN CONCAT('sex=', COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null'))
         ELSE '(all)' END AS group_key,
    CAST(LOWER(TRIM(CAST(label AS CHAR CHARACTER SET utf8mb4))) AS BINARY) AS label_text,
    CAST(LOWER(TRIM(CAST(prediction AS CHAR CHARACTER SET utf8mb4))) AS BINARY) AS prediction_text,
    CASE WHEN REGEXP_INSTR(CAST(label AS CHAR CHARACTER SET utf8mb4), '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$')
                = 1 THEN CAST(label AS DOUBLE) END AS label_number,
    CASE WHEN REGEXP_INSTR(CAST(prediction AS CHAR CHARACTER SET utf8mb4), '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$')
                = 1 THEN CAST(prediction AS DOUBLE) END AS prediction_number
  FROM group_cells
  GROUP BY by_sex, label, prediction, attribute
  LIMIT 18446744073709551615
), readings AS (
  /* 1, 1.0, true and Yes are all 1. NULL is missing, and -1 is invalid. */
  SELECT attribute, n_rows, group_name, group_key, label_text, prediction_text, label_number,
    prediction_number,
    CASE WHEN label_text = 'bad' THEN 1
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a')
                AND label_number <> FLOOR(label_number) THEN -1
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN 0 END
      AS label,
    CASE WHEN prediction_text = 'bad' THEN 1
         WHEN NOT NULLIF(prediction_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a')
                AND prediction_number <> FLOOR(prediction_number) THEN -1
         WHEN NOT NULLIF(prediction_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN 0 END
      AS prediction
  FROM tally
  LIMIT 18446744073709551615
), column_facts AS (
  /* What each whole column holds. */
  SELECT label, prediction, attribute, n_rows, group_name, group_key,
    MAX(CASE WHEN label <> 0 THEN 1 ELSE 0 END) OVER () AS any_label_positive_or_invalid,
    MAX(CASE WHEN label = 0 THEN 1 ELSE 0 END) OVER () AS any_label_other,
    MAX(CASE WHEN prediction <> 0 THEN 1 ELSE 0 END) OVER () AS any_prediction_positive_or_invalid,
    MAX(CASE WHEN prediction = 0 THEN 1 ELSE 0 END) OVER () AS any_prediction_other,
    MAX(CASE WHEN label_text = 'bad' THEN 1 ELSE 0 END) OVER () AS any_prediction_class_in_labels,
    MAX(CASE WHEN prediction = 0 AND (label_text = prediction_text OR label_number = prediction_number) THEN 1 ELSE 0 END)
      OVER () AS any_prediction_as_label
  FROM readings
  LIMIT 18446744073709551615
), outcomes AS (
  /* Each cell's weight and bin, and what makes it invalid, if anything. */
  SELECT label, prediction, attribute, group_name, group_key, CAST(n_rows AS DOUBLE) AS weight,
    CASE WHEN label = -1
           THEN 'the label column holds values that are not known as positive or negative'
         WHEN label = 0 AND any_label_positive_or_invalid = 0 AND any_label_other = 1
           THEN 'no label has a value named as positive'
         WHEN prediction = -1
           THEN 'the prediction column holds values that are not known as positive or negative'
         WHEN prediction = 0
                AND any_prediction_positive_or_invalid = 0 AND any_prediction_other = 1
                AND (any_prediction_class_in_labels = 0 OR any_prediction_as_label = 0)
           THEN 'no prediction has a value named as positive' END AS flaw
  FROM column_facts
  LIMIT 18446744073709551615
), counts AS (
  /* Each group's counts and sums. */
  SELECT attribute, group_key, group_name, SUM(weight) AS n,
    SUM(CASE WHEN flaw IS NULL AND label IS NULL THEN weight ELSE 0 END) AS n_missing_label,
    SUM(CASE WHEN flaw IS NULL AND prediction IS NULL THEN weight ELSE 0 END)
      AS n_missing_prediction,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 1 THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 0 THEN weight ELSE 0 END) AS fn,
    SUM(CASE WHEN flaw IS NULL AND prediction = 1 THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN flaw IS NULL AND label = 1 THEN weight ELSE 0 END) AS n_positive,
    SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END)
      AS n_with_prediction
  FROM outcomes
  GROUP BY attribute, group_key, group_name
  LIMIT 18446744073709551615
), pooled_counts AS (
  /* Beside each count, those of the whole slice. */
  SELECT attribute, group_key, group_name, n, n_missing_label, n_missing_prediction, tp, fp, tn,
    fn, n_selected, n_positive, n_invalid, n_with_prediction,
    SUM(n_selected) OVER (PARTITION BY attribute) AS positive_rows,
    SUM(tp + fp) OVER (PARTITION BY attribute) AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER (PARTITION BY attribute) AS negative_rows,
    SUM(tn + fn) OVER (PARTITION BY attribute) AS negative_labels
  FROM counts
  LIMIT 18446744073709551615
)
SELECT CAST(attribute AS CHAR CHARACTER SET utf8mb4) AS attribute,
  CAST(group_name AS CHAR CHARACTER SET utf8mb4) AS group_name,
  CAST(group_key AS CHAR CHARACTER SET utf8mb4) AS group_key, CAST(n AS SIGNED) AS n,
  CAST(n_missing_label AS SIGNED) AS n_missing_label,
  CAST(n_missing_prediction AS SIGNED) AS n_missing_prediction,
  CAST(NULL AS SIGNED) AS n_missing_score, CAST(n_invalid AS SIGNED) AS n_invalid,
  CAST(tp AS SIGNED) AS tp, CAST(fp AS SIGNED) AS fp, CAST(tn AS SIGNED) AS tn,
  CAST(fn AS SIGNED) AS fn,
  n_selected / NULLIF(n_with_prediction, 0) AS selection_rate,
  CASE WHEN CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                        AND NOT positive_rows < 10 - 1e-9 THEN 'positive'
                 WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                        AND NOT negative_rows < 10 - 1e-9 THEN 'negative' END IS NULL
         THEN fp / NULLIF(fp + tn, 0) END AS fpr,
  CAST(n_selected AS SIGNED) AS n_selected, CAST(n_positive AS SIGNED) AS n_positive
FROM pooled_counts
ORDER BY CASE WHEN pooled_counts.attribute = 'sex' THEN 1 ELSE 0 END, pooled_counts.group_name,
  pooled_counts.group_key
