/* fairsql 0.1.0: groups. On a large table, SET jit = off first */
WITH source_rows AS (
  /* The columns in use. Nothing else reads the source. */
  SELECT
    "loans"."sex" AS by_sex,
    "loans"."defaulted" AS label,
    "loans"."declined" AS prediction
  FROM "loans"
  OFFSET CAST('0' AS BIGINT)
), scanned AS MATERIALIZED (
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
), spelt AS MATERIALIZED (
  /* Values as text, so that what follows suits any column type. */
  SELECT
    CAST(by_sex AS TEXT) COLLATE "C" AS by_sex,
    CAST(label AS TEXT) COLLATE "C" AS label,
    CAST(prediction AS TEXT) COLLATE "C" AS prediction,
    n_rows
  FROM scanned
), groupings AS (
  SELECT
    *
  FROM (VALUES
    ('(all)'),
    ('sex')) AS list(attribute)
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
), tally AS MATERIALIZED (
  /* Counts and sums by group, raw outcome and score cell. All else derives from these. */
  SELECT
    attribute,
    CASE attribute WHEN '(all)' THEN '(all)' WHEN 'sex' THEN COALESCE(by_sex, '(missing)') END AS group_name,
    CASE attribute
      WHEN '(all)' THEN '(all)'
      WHEN 'sex' THEN 'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null')
    END AS group_key,
    by_sex,
    label,
    prediction,
    CAST(SUM(n_rows) AS BIGINT) AS n_rows
  FROM regrouped
  GROUP BY
    attribute,
    by_sex,
    label,
    prediction
), readings AS MATERIALIZED (
  /* Outcomes as folded text and as numbers, so that 1, 1.0, true and Yes agree. */
  SELECT
    tally.*,
    LOWER(TRIM(label)) AS label_text,
    CASE
      WHEN label ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
      THEN CAST(label AS DOUBLE PRECISION)
    END AS label_number,
    LOWER(TRIM(prediction)) AS prediction_text,
    CASE
      WHEN prediction ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
      THEN CAST(prediction AS DOUBLE PRECISION)
    END AS prediction_number,
    CASE WHEN attribute = 'sex' AND by_sex IS NULL THEN 0 ELSE 1 END AS may_be_reference
  FROM tally
), classified AS MATERIALIZED (
  /* What each outcome means. */
  SELECT
    readings.*,
    CASE
      WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 'positive'
      WHEN label_text IS NULL OR label_text IN ('', 'na', 'n/a', 'null', 'nan', '#n/a')
      THEN 'missing'
      WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 'negative'
      ELSE 'invalid'
    END AS label_reading,
    CASE
      WHEN prediction_text IN ('true', 't', 'yes', 'y') OR prediction_number = 1 THEN 'positive'
      WHEN prediction_text IS NULL OR prediction_text IN ('', 'na', 'n/a', 'null', 'nan', '#n/a')
      THEN 'missing'
      WHEN prediction_text IN ('false', 'f', 'no', 'n') OR prediction_number IN (0, -1)
      THEN 'negative'
      ELSE 'invalid'
    END AS prediction_reading
  FROM readings
), surveyed AS MATERIALIZED (
  /* What the whole table holds. */
  SELECT
    classified.*,
    MAX(CASE WHEN label_reading = 'invalid' THEN 1 ELSE 0 END) OVER () AS any_label_invalid,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero,
    MAX(CASE WHEN label_number = -1 THEN 1 ELSE 0 END) OVER () AS any_label_minus_one,
    MAX(CASE WHEN prediction_reading = 'invalid' THEN 1 ELSE 0 END) OVER () AS any_prediction_invalid,
    MAX(CASE WHEN prediction_number = 0 THEN 1 ELSE 0 END) OVER () AS any_prediction_zero,
    MAX(CASE WHEN prediction_number = -1 THEN 1 ELSE 0 END) OVER () AS any_prediction_minus_one,
    0 AS unscaled
  FROM classified
), validated AS MATERIALIZED (
  /* Mistakes that only the whole table shows, and the rows that are invalid. */
  SELECT
    surveyed.*,
    COALESCE(
      CASE
        WHEN any_label_invalid = 1 OR (any_label_zero = 1 AND any_label_minus_one = 1)
        THEN 'the label column holds values that are not known as positive or negative'
      END,
      CASE
        WHEN any_prediction_invalid = 1 OR (
          any_prediction_zero = 1 AND any_prediction_minus_one = 1
        )
        THEN 'the prediction column holds values that are not known as positive or negative'
      END
    ) AS problem,
    CASE
      WHEN label_reading = 'invalid' THEN 0
      WHEN label_number = -1 AND any_label_zero = 1 THEN 0
      WHEN prediction_reading = 'invalid' THEN 0
      WHEN prediction_number = -1 AND any_prediction_zero = 1 THEN 0
      ELSE 1
    END AS is_valid
  FROM surveyed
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
    CAST(n_rows AS DOUBLE PRECISION) AS n_rows,
    CAST(n_rows AS DOUBLE PRECISION) AS weight
  FROM validated
), counts AS MATERIALIZED (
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
), sized AS MATERIALIZED (
  /* Each group's size. */
  SELECT
    counts.*,
    SUM(n) OVER (PARTITION BY attribute, group_key) AS group_size
  FROM counts
), referenced AS MATERIALIZED (
  /* The reference is the largest group that may be one; ties break by name. */
  SELECT
    sized.*,
    CASE
      WHEN may_be_reference = 1
      AND DENSE_RANK() OVER (PARTITION BY attribute ORDER BY may_be_reference DESC, group_size DESC, group_name, group_key) = 1
      THEN 1
      ELSE 0
    END AS is_reference,
    CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z
  FROM sized
), rates AS MATERIALIZED (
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
)
SELECT
  attribute,
  group_name,
  group_key,
  CAST(n AS BIGINT) AS n,
  CAST(n_missing_label AS BIGINT) AS n_missing_label,
  CAST(n_missing_prediction AS BIGINT) AS n_missing_prediction,
  CAST(CAST(NULL AS DOUBLE PRECISION) AS BIGINT) AS n_missing_score,
  CAST(n_invalid AS BIGINT) AS n_invalid,
  CAST(tp AS BIGINT) AS tp,
  CAST(fp AS BIGINT) AS fp,
  CAST(tn AS BIGINT) AS tn,
  CAST(fn AS BIGINT) AS fn,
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
  CAST(NULL AS DOUBLE PRECISION) AS mean_score,
  CAST(NULL AS DOUBLE PRECISION) AS mean_score_positive,
  CAST(NULL AS DOUBLE PRECISION) AS mean_score_negative,
  CAST(NULL AS DOUBLE PRECISION) AS brier,
  CAST(NULL AS DOUBLE PRECISION) AS auc,
  CAST(NULL AS DOUBLE PRECISION) AS calibration_error,
  CAST(NULL AS DOUBLE PRECISION) AS calibration_gap
FROM rates
ORDER BY
  CASE rates.attribute WHEN '(all)' THEN 0 WHEN 'sex' THEN 1 END,
  rates.group_name,
  rates.group_key
