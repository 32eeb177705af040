/* fairsql 0.1.0: groups */
WITH source_rows AS (
  /* The columns in use. Nothing else reads the source. */
  SELECT
    CAST(CAST(`loans`.`sex` AS CHAR CHARACTER SET utf8mb4) AS BINARY) AS by_sex,
    CAST(CAST(`loans`.`defaulted` AS CHAR CHARACTER SET utf8mb4) AS BINARY) AS label,
    CAST(CAST(`loans`.`declined` AS CHAR CHARACTER SET utf8mb4) AS BINARY) AS prediction
  FROM `loans`
), scanned AS (
  /* The one scan: additive counts and sums. */
  SELECT
    by_sex,
    label,
    prediction,
    COUNT(*) AS n_rows
  FROM source_rows
  GROUP BY
    by_sex,
    label,
    prediction
  LIMIT 18446744073709551615
), spelt AS (
  /* Values as text, so that what follows suits any column type. */
  SELECT
    CAST(CAST(by_sex AS CHAR CHARACTER SET utf8mb4) AS BINARY) AS by_sex,
    CAST(CAST(label AS CHAR CHARACTER SET utf8mb4) AS BINARY) AS label,
    CAST(CAST(prediction AS CHAR CHARACTER SET utf8mb4) AS BINARY) AS prediction,
    n_rows
  FROM scanned
  LIMIT 18446744073709551615
), groupings AS (
  SELECT
    '(all)' AS attribute
  UNION ALL
  SELECT
    'sex' AS attribute
), regrouped AS (
  /* Each cell once for every grouping, with the other attributes blanked. */
  SELECT
    attribute,
    CASE WHEN attribute = 'sex' THEN by_sex END AS by_sex,
    label,
    prediction,
    n_rows
  FROM spelt
  CROSS JOIN groupings
), tally AS (
  /* Counts and sums by group, raw outcome and score cell. All else derives from these. */
  SELECT
    attribute,
    CASE attribute WHEN '(all)' THEN '(all)' WHEN 'sex' THEN COALESCE(by_sex, '(missing)') END AS group_name,
    CASE attribute
      WHEN '(all)' THEN '(all)'
      WHEN 'sex'
      THEN CONCAT('sex=', COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null'))
    END AS group_key,
    by_sex,
    label,
    prediction,
    CAST(SUM(n_rows) AS SIGNED) AS n_rows
  FROM regrouped
  GROUP BY
    attribute,
    by_sex,
    label,
    prediction
  LIMIT 18446744073709551615
), readings AS (
  /* Outcomes as folded text and as numbers, so that 1, 1.0, true and Yes agree. */
  SELECT
    tally.*,
    CAST(LOWER(TRIM(CAST(label AS CHAR CHARACTER SET utf8mb4))) AS BINARY) AS label_text,
    CASE
      WHEN REGEXP_INSTR(
        CAST(label AS CHAR CHARACTER SET utf8mb4),
        '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
      ) = 1
      THEN CAST(label AS DOUBLE)
    END AS label_number,
    CAST(LOWER(TRIM(CAST(prediction AS CHAR CHARACTER SET utf8mb4))) AS BINARY) AS prediction_text,
    CASE
      WHEN REGEXP_INSTR(
        CAST(prediction AS CHAR CHARACTER SET utf8mb4),
        '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
      ) = 1
      THEN CAST(prediction AS DOUBLE)
    END AS prediction_number,
    CASE WHEN attribute = 'sex' AND by_sex IS NULL THEN 0 ELSE 1 END AS may_be_reference
  FROM tally
  LIMIT 18446744073709551615
), classified AS (
  /* What each outcome means. */
  SELECT
    readings.*,
    CASE
      WHEN label_text = 'bad' THEN 'positive'
      WHEN label_text IS NULL OR label_text IN ('', 'na', 'n/a', 'null', 'nan', '#n/a')
      THEN 'missing'
      WHEN label_number <> FLOOR(label_number) THEN 'invalid'
      ELSE 'negative'
    END AS label_reading,
    CASE
      WHEN prediction_text = 'bad' THEN 'positive'
      WHEN prediction_text IS NULL OR prediction_text IN ('', 'na', 'n/a', 'null', 'nan', '#n/a')
      THEN 'missing'
      WHEN prediction_number <> FLOOR(prediction_number) THEN 'invalid'
      ELSE 'negative'
    END AS prediction_reading
  FROM readings
  LIMIT 18446744073709551615
), surveyed AS (
  /* What the whole table holds. */
  SELECT
    classified.*,
    MAX(CASE WHEN label_reading = 'invalid' THEN 1 ELSE 0 END) OVER () AS any_label_invalid,
    MAX(CASE WHEN label_reading = 'positive' THEN 1 ELSE 0 END) OVER () AS any_label_positive,
    MAX(CASE WHEN label_reading = 'negative' THEN 1 ELSE 0 END) OVER () AS any_label_other,
    MAX(CASE WHEN prediction_reading = 'invalid' THEN 1 ELSE 0 END) OVER () AS any_prediction_invalid,
    MAX(CASE WHEN prediction_reading = 'positive' THEN 1 ELSE 0 END) OVER () AS any_prediction_positive,
    MAX(CASE WHEN prediction_reading = 'negative' THEN 1 ELSE 0 END) OVER () AS any_prediction_other,
    MAX(CASE WHEN label_text = 'bad' THEN 1 ELSE 0 END) OVER () AS any_prediction_class_in_labels,
    MAX(
      CASE
        WHEN prediction_reading = 'negative'
        AND (label_text = prediction_text OR label_number = prediction_number)
        THEN 1
        ELSE 0
      END
    ) OVER () AS any_prediction_as_label,
    0 AS unscaled
  FROM classified
  LIMIT 18446744073709551615
), validated AS (
  /* Mistakes that only the whole table shows, and the rows that are invalid. */
  SELECT
    surveyed.*,
    COALESCE(
      CASE
        WHEN any_label_invalid = 1
        THEN 'the label column holds values that are not known as positive or negative'
        WHEN any_label_positive = 0 AND any_label_other = 1
        THEN 'no label has a value named as positive'
      END,
      CASE
        WHEN any_prediction_invalid = 1
        THEN 'the prediction column holds values that are not known as positive or negative'
        WHEN any_prediction_positive = 0
        AND any_prediction_other = 1
        AND (any_prediction_class_in_labels = 0 OR any_prediction_as_label = 0)
        THEN 'no prediction has a value named as positive'
      END
    ) AS problem,
    CASE
      WHEN label_reading = 'invalid' THEN 0
      WHEN label_reading = 'negative'
      AND CASE
        WHEN any_label_invalid = 1
        THEN 'the label column holds values that are not known as positive or negative'
        WHEN any_label_positive = 0 AND any_label_other = 1
        THEN 'no label has a value named as positive'
      END = 'no label has a value named as positive'
      THEN 0
      WHEN prediction_reading = 'invalid' THEN 0
      WHEN prediction_reading = 'negative'
      AND CASE
        WHEN any_prediction_invalid = 1
        THEN 'the prediction column holds values that are not known as positive or negative'
        WHEN any_prediction_positive = 0
        AND any_prediction_other = 1
        AND (any_prediction_class_in_labels = 0 OR any_prediction_as_label = 0)
        THEN 'no prediction has a value named as positive'
      END = 'no prediction has a value named as positive'
      THEN 0
      ELSE 1
    END AS is_valid
  FROM surveyed
  LIMIT 18446744073709551615
), decisions AS (
  /* Each cell's label and prediction, and its score bin (-1 for none). */
  SELECT
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled,
    CASE WHEN is_valid = 1 THEN label_reading ELSE 'invalid' END AS label,
    CASE WHEN is_valid = 1 THEN prediction_reading ELSE 'invalid' END AS prediction,
    CAST(n_rows AS DOUBLE) AS n_rows,
    CAST(n_rows AS DOUBLE) AS weight
  FROM validated
), counts AS (
  /* The confusion counts and score sums. */
  SELECT
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled,
    SUM(weight) AS n,
    SUM(CASE WHEN label = 'positive' AND prediction = 'positive' THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN label = 'negative' AND prediction = 'positive' THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN label = 'negative' AND prediction = 'negative' THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN label = 'positive' AND prediction = 'negative' THEN weight ELSE 0 END) AS fn,
    SUM(
      CASE
        WHEN label IN ('positive', 'negative') AND prediction IN ('positive', 'negative')
        THEN weight
        ELSE 0
      END
    ) AS n_complete,
    SUM(CASE WHEN label IN ('positive', 'negative') THEN weight ELSE 0 END) AS n_with_label,
    SUM(CASE WHEN label = 'positive' THEN weight ELSE 0 END) AS n_positive,
    SUM(CASE WHEN prediction IN ('positive', 'negative') THEN weight ELSE 0 END) AS n_with_prediction,
    SUM(CASE WHEN prediction = 'positive' THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN label = 'missing' THEN weight ELSE 0 END) AS n_missing_label,
    SUM(CASE WHEN prediction = 'missing' THEN weight ELSE 0 END) AS n_missing_prediction,
    SUM(CASE WHEN label = 'invalid' THEN n_rows ELSE 0 END) AS n_invalid
  FROM decisions
  GROUP BY
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled
  LIMIT 18446744073709551615
), sized AS (
  /* Each group's size. */
  SELECT
    counts.*,
    SUM(n) OVER (PARTITION BY attribute, group_key) AS group_size
  FROM counts
  LIMIT 18446744073709551615
), referenced AS (
  /* The reference is the largest group that may be one; ties break by name. */
  SELECT
    sized.*,
    CASE
      WHEN may_be_reference = 1
      AND DENSE_RANK() OVER (PARTITION BY attribute ORDER BY may_be_reference DESC, group_size DESC, group_name, group_key) = 1
      THEN 1
      ELSE 0
    END AS is_reference,
    CAST(1.95996398454005e0 AS DOUBLE) AS z
  FROM sized
  LIMIT 18446744073709551615
), rates AS (
  /* The metrics of the counts. An empty denominator gives NULL. */
  SELECT
    referenced.*,
    n_selected / NULLIF(n_with_prediction, 0) AS selection_rate,
    n_positive / NULLIF(n_with_label, 0) AS base_rate,
    (tp + tn) / NULLIF(tp + fp + tn + fn, 0) AS accuracy,
    tp / NULLIF(tp + fn, 0) AS tpr,
    fn / NULLIF(tp + fn, 0) AS fnr,
    fp / NULLIF(fp + tn, 0) AS fpr,
    tn / NULLIF(fp + tn, 0) AS tnr,
    tp / NULLIF(tp + fp, 0) AS ppv,
    fp / NULLIF(tp + fp, 0) AS fdr,
    tn / NULLIF(tn + fn, 0) AS npv,
    fn / NULLIF(tn + fn, 0) AS false_omission_rate,
    fp / NULLIF(fp + tn, 0) / NULLIF(fn / NULLIF(tp + fn, 0), 0) AS fpr_fnr_ratio,
    fn / NULLIF(fp, 0) AS fn_fp_ratio,
    2 * tp / NULLIF(2 * tp + fp + fn, 0) AS f1,
    (tp / NULLIF(tp + fn, 0) + tn / NULLIF(fp + tn, 0)) / 2 AS balanced_accuracy,
    (tp * tn - fp * fn) / NULLIF(SQRT((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)), 0) AS mcc
  FROM referenced
  LIMIT 18446744073709551615
)
SELECT
  CAST(attribute AS CHAR CHARACTER SET utf8mb4) AS attribute,
  CAST(group_name AS CHAR CHARACTER SET utf8mb4) AS group_name,
  CAST(group_key AS CHAR CHARACTER SET utf8mb4) AS group_key,
  CAST(n AS SIGNED) AS n,
  CAST(n_missing_label AS SIGNED) AS n_missing_label,
  CAST(n_missing_prediction AS SIGNED) AS n_missing_prediction,
  CAST(CAST(NULL AS DOUBLE) AS SIGNED) AS n_missing_score,
  CAST(n_invalid AS SIGNED) AS n_invalid,
  CAST(tp AS SIGNED) AS tp,
  CAST(fp AS SIGNED) AS fp,
  CAST(tn AS SIGNED) AS tn,
  CAST(fn AS SIGNED) AS fn,
  selection_rate,
  base_rate,
  accuracy,
  tpr,
  fnr,
  fpr,
  tnr,
  ppv,
  fdr,
  npv,
  false_omission_rate,
  fpr_fnr_ratio,
  fn_fp_ratio,
  f1,
  balanced_accuracy,
  mcc,
  CAST(NULL AS DOUBLE) AS mean_score,
  CAST(NULL AS DOUBLE) AS mean_score_positive,
  CAST(NULL AS DOUBLE) AS mean_score_negative,
  CAST(NULL AS DOUBLE) AS brier,
  CAST(NULL AS DOUBLE) AS auc,
  CAST(NULL AS DOUBLE) AS calibration_error,
  CAST(NULL AS DOUBLE) AS calibration_gap
FROM rates
ORDER BY
  CASE rates.attribute WHEN '(all)' THEN 0 WHEN 'sex' THEN 1 END,
  rates.group_name,
  rates.group_key
