/* fairsql 0.2.0: tradeoffs. On a large table, SET jit = off first */
WITH scanned AS MATERIALIZED (
  /* The one scan: the rows, counted by their raw values. */
  SELECT "loans"."sex" AS by_sex, "loans"."defaulted" AS label, "loans"."declined" AS prediction,
    COUNT(*) AS n_rows
  FROM "loans"
  GROUP BY "loans"."sex", "loans"."defaulted", "loans"."declined"
), groupings AS (
  SELECT * FROM (VALUES ('(all)'), ('sex')) AS list(attribute)
), group_cells AS (
  /* Each cell as text, once for every grouping, with the other attributes blanked. */
  SELECT n_rows, attribute,
    CASE WHEN attribute = 'sex'
           THEN CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                            OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
                       THEN CAST(by_sex AS TEXT) COLLATE "C" END END AS by_sex,
    CAST(label AS TEXT) COLLATE "C" AS label, CAST(prediction AS TEXT) COLLATE "C" AS prediction
  FROM scanned CROSS JOIN groupings
), tally AS MATERIALIZED (
  /* Counts and sums by group and raw outcome. All else derives from these. */
  SELECT by_sex, attribute, CAST(SUM(n_rows) AS BIGINT) AS n_rows,
    CASE WHEN attribute = 'sex' THEN COALESCE(by_sex, '(missing)') ELSE '(all)' END AS group_name,
    CASE WHEN attribute = 'sex'
           THEN 'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null')
         ELSE '(all)' END AS group_key,
    LOWER(TRIM(label)) AS label_text, LOWER(TRIM(prediction)) AS prediction_text,
    CASE WHEN label
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(label AS DOUBLE PRECISION) END AS label_number,
    CASE WHEN prediction
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(prediction AS DOUBLE PRECISION) END AS prediction_number
  FROM group_cells
  GROUP BY by_sex, label, prediction, attribute
), readings AS MATERIALIZED (
  /* 1, 1.0, true and Yes are all 1. NULL is missing, and -1 is invalid. */
  SELECT attribute, n_rows, group_name, group_key, label_number, prediction_number,
    CASE WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 1
         WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END
      AS label,
    CASE WHEN prediction_text IN ('true', 't', 'yes', 'y') OR prediction_number = 1 THEN 1
         WHEN prediction_text IN ('false', 'f', 'no', 'n') OR prediction_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(prediction_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END
      AS prediction,
    CASE WHEN by_sex IS NULL AND attribute = 'sex' THEN 0 ELSE 1 END AS eligible,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero,
    MAX(CASE WHEN prediction_number = 0 THEN 1 ELSE 0 END) OVER () AS any_prediction_zero
  FROM tally
), outcomes AS MATERIALIZED (
  /* Each cell's weight and bin, and what makes it invalid, if anything. */
  SELECT label, prediction, attribute, group_name, group_key, eligible,
    CAST(n_rows AS DOUBLE PRECISION) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative'
         WHEN prediction = -1 OR (prediction_number = -1 AND any_prediction_zero = 1)
           THEN 'the prediction column holds values that are not known as positive or negative' END
      AS flaw
  FROM readings
), problems AS MATERIALIZED (
  /* A flaw in an outcome puts every group in doubt. */
  SELECT label, prediction, attribute, group_name, group_key, eligible, weight, flaw,
    MIN(flaw) OVER () AS problem
  FROM outcomes
), counts AS MATERIALIZED (
  /* Each group's counts and sums. */
  SELECT attribute, group_key, group_name, eligible, problem, SUM(weight) AS n,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 1 THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 0 THEN weight ELSE 0 END) AS fn,
    SUM(CASE WHEN flaw IS NULL AND prediction = 1 THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN flaw IS NULL AND label = 1 THEN weight ELSE 0 END) AS n_positive,
    SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END)
      AS n_with_prediction,
    SUM(CASE WHEN flaw IS NULL AND label IN (0, 1) THEN weight ELSE 0 END) AS n_with_label
  FROM problems
  GROUP BY attribute, group_key, group_name, eligible, problem
), pooled_counts AS MATERIALIZED (
  /* Beside each count, those of the whole slice. */
  SELECT attribute, group_key, group_name, eligible, problem, n, tp, fp, tn, fn, n_positive,
    n_invalid, n_with_label,
    SUM(n_selected) OVER (PARTITION BY attribute) AS positive_rows,
    SUM(tp + fp) OVER (PARTITION BY attribute) AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER (PARTITION BY attribute) AS negative_rows,
    SUM(tn + fn) OVER (PARTITION BY attribute) AS negative_labels
  FROM counts
), slice_facts AS MATERIALIZED (
  /* Whether the slice's labels and bins can bear its metrics. */
  SELECT attribute, group_key, group_name, eligible, problem, n, tp, fp, tn, fn, n_positive,
    n_invalid, n_with_label,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND NOT positive_rows < 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND NOT negative_rows < 10 - 1e-9 THEN 'negative' END AS unlabelled_side
  FROM pooled_counts
), marked_groups AS MATERIALIZED (
  /* The reference is the largest group that may be one; ties break by name. */
  /* Each group's metrics. An empty denominator gives NULL. */
  SELECT attribute, group_key, group_name, problem, tp, fp, tn, fn, n_invalid, n_with_label,
    CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z,
    CASE WHEN DENSE_RANK()
                OVER (PARTITION BY attribute ORDER BY eligible DESC, n DESC, group_name, group_key)
                = 1 THEN eligible
         ELSE 0 END AS is_reference,
    CASE WHEN unlabelled_side IS NULL THEN n_positive / NULLIF(n_with_label, 0) END AS base_rate,
    CASE WHEN unlabelled_side IS NULL THEN fn / NULLIF(tp + fn, 0) END AS fnr,
    CASE WHEN unlabelled_side IS NULL THEN fp / NULLIF(fp + tn, 0) END AS fpr,
    CASE WHEN unlabelled_side IS NULL OR unlabelled_side <> 'positive' THEN tp / NULLIF(tp + fp, 0)
      END AS ppv
  FROM slice_facts
), metric_list AS (
  SELECT * FROM (VALUES ('base_rate'), ('fnr'), ('fpr'), ('ppv')) AS list(metric)
), estimates AS MATERIALIZED (
  /* A row for each metric. */
  SELECT attribute, group_key, group_name, problem, is_reference, z, n_invalid, metric,
    CASE metric
         WHEN 'base_rate' THEN base_rate
         WHEN 'fnr' THEN fnr
         WHEN 'fpr' THEN fpr
         WHEN 'ppv' THEN ppv END AS estimate,
    CASE metric
         WHEN 'base_rate' THEN n_with_label
         WHEN 'fnr' THEN fn + tp
         WHEN 'fpr' THEN tn + fp
         WHEN 'ppv' THEN fp + tp END AS n
  FROM marked_groups CROSS JOIN metric_list
  WHERE attribute <> '(all)'
), spreads AS MATERIALIZED (
  /* How much each estimate varies. */
  SELECT attribute, group_key, group_name, problem, is_reference, z, n_invalid, metric, estimate,
    n,
    SQRT(ABS(n * estimate * (1 - estimate) + z * z / 4)) AS spread
  FROM estimates
), intervals AS MATERIALIZED (
  /* Wilson's interval for a proportion, Student's for a mean, or a margin. */
  SELECT attribute, group_key, group_name, problem, is_reference, n_invalid, metric, estimate,
    n * POWER(estimate, 2) / NULLIF(n * estimate + z * z / 2 + z * spread, 0) AS low,
    1 - n * POWER(1 - estimate, 2) / NULLIF(n * (1 - estimate) + z * z / 2 + z * spread, 0) AS high
  FROM spreads
), pairs AS MATERIALIZED (
  /* Beside each estimate, the reference's. */
  SELECT attribute, group_key, group_name, problem, is_reference, n_invalid, metric, estimate,
    low, high,
    MAX(CASE WHEN is_reference = 1 THEN group_name END) OVER (PARTITION BY attribute, metric)
      AS reference_group,
    MAX(CASE WHEN is_reference = 1 THEN estimate END) OVER (PARTITION BY attribute, metric)
      AS reference_value,
    MAX(CASE WHEN is_reference = 1 THEN low END) OVER (PARTITION BY attribute, metric)
      AS reference_low,
    MAX(CASE WHEN is_reference = 1 THEN high END) OVER (PARTITION BY attribute, metric)
      AS reference_high,
    MAX(CASE WHEN is_reference = 1 THEN n_invalid END) OVER (PARTITION BY attribute, metric)
      AS reference_invalid
  FROM intervals
), gaps AS MATERIALIZED (
  /* Each gap, and how far the two intervals reach. */
  SELECT attribute, group_key, group_name, problem, is_reference, n_invalid, metric, estimate,
    reference_group, reference_value, reference_invalid, estimate - reference_value AS difference,
    estimate - low AS below, high - estimate AS above,
    reference_value - reference_low AS reference_below,
    reference_high - reference_value AS reference_above
  FROM pairs
), gap_margins AS MATERIALIZED (
  /* Its margins are recovered from those (MOVER). */
  SELECT attribute, group_key, group_name, problem, n_invalid, metric, estimate, reference_group,
    reference_value, reference_invalid,
    CASE WHEN is_reference = 0 THEN difference - SQRT(POWER(below, 2) + POWER(reference_above, 2))
      END AS difference_low,
    CASE WHEN is_reference = 0 THEN difference + SQRT(POWER(above, 2) + POWER(reference_below, 2))
      END AS difference_high
  FROM gaps
), explained AS MATERIALIZED (
  /* Why, and by how much. */
  SELECT attribute, group_name, group_key, metric, reference_group, reference_value,
    difference_low, difference_high, estimate AS value,
    CASE WHEN n_invalid = 0 AND COALESCE(reference_invalid, 0) = 0 AND problem IS NULL THEN 1
         ELSE 0 END AS is_valid
  FROM gap_margins
), base_rates AS MATERIALIZED (
  /* Each base rate beside the reference's rates. */
  SELECT attribute, group_name, group_key,
    MAX(reference_group) AS reference_group,
    MAX(CASE WHEN metric = 'base_rate' AND is_valid = 1 THEN value END) AS base_rate,
    MAX(CASE WHEN metric = 'base_rate' AND is_valid = 1 THEN difference_low END) AS gap_low,
    MAX(CASE WHEN metric = 'base_rate' AND is_valid = 1 THEN difference_high END) AS gap_high,
    MAX(CASE WHEN metric = 'base_rate' AND is_valid = 1 THEN reference_value END)
      AS reference_base_rate,
    MAX(CASE WHEN metric = 'ppv' AND is_valid = 1 THEN reference_value END) AS reference_ppv,
    MAX(CASE WHEN metric = 'fnr' AND is_valid = 1 THEN reference_value END) AS reference_fnr,
    MAX(CASE WHEN metric = 'fpr' AND is_valid = 1 THEN reference_value END) AS reference_fpr
  FROM explained
  GROUP BY attribute, group_name, group_key
)
SELECT attribute, group_name, group_key, reference_group, base_rate, reference_base_rate,
  base_rate <> reference_base_rate AND (gap_low > 0 OR gap_high < 0) AS base_rates_differ,
  base_rate / NULLIF(1 - base_rate, 0) * (1 - reference_ppv) / NULLIF(reference_ppv, 0)
    * (1 - reference_fnr) AS implied_fpr,
  reference_fpr
FROM base_rates
ORDER BY CASE WHEN attribute = 'sex' THEN 1 ELSE 0 END, group_name, group_key
