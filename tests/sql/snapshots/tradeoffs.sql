/* fairsql 0.1.0: tradeoffs. On a large table, SET jit = off first */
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
    n_positive / NULLIF(n_with_label, 0) AS base_rate,
    fn / NULLIF(tp + fn, 0) AS fnr,
    fp / NULLIF(fp + tn, 0) AS fpr,
    tp / NULLIF(tp + fp, 0) AS ppv
  FROM referenced
), metric_list AS (
  SELECT
    *
  FROM (VALUES
    ('base_rate', 'ratio', 0, 1, 'no labels'),
    ('fnr', 'ratio', 0, 1, 'no positive labels'),
    ('fpr', 'ratio', 0, 1, 'no negative labels'),
    ('ppv', 'ratio', 0, 1, 'no positive predictions')) AS list(metric, judged_on, lowest, highest, undefined_when)
), metric_rows AS MATERIALIZED (
  /* A row for each metric. */
  SELECT
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled,
    is_reference,
    z,
    n_invalid,
    metric,
    judged_on,
    lowest,
    highest,
    undefined_when,
    CASE metric WHEN 'base_rate' THEN base_rate WHEN 'fnr' THEN fnr WHEN 'fpr' THEN fpr WHEN 'ppv' THEN ppv END AS estimate,
    CASE metric
      WHEN 'base_rate' THEN n_with_label
      WHEN 'fnr' THEN fn + tp
      WHEN 'fpr' THEN tn + fp
      WHEN 'ppv' THEN fp + tp
    END AS n,
    CASE metric
      WHEN 'base_rate' THEN n_with_label
      WHEN 'fnr' THEN fn + tp
      WHEN 'fpr' THEN tn + fp
      WHEN 'ppv' THEN fp + tp
    END AS sample_size,
    CASE metric
      WHEN 'base_rate' THEN n_with_label
      WHEN 'fnr' THEN fn + tp
      WHEN 'fpr' THEN tn + fp
      WHEN 'ppv' THEN fp + tp
    END AS trials,
    CAST(NULL AS DOUBLE PRECISION) AS variance,
    CAST(NULL AS DOUBLE PRECISION) AS drop_by,
    CAST(NULL AS DOUBLE PRECISION) AS rise_by,
    CAST(NULL AS DOUBLE PRECISION) AS slice_deviation,
    CAST(NULL AS DOUBLE PRECISION) AS slice_base_rate,
    CAST(NULL AS DOUBLE PRECISION) AS coverage
  FROM rates
  CROSS JOIN metric_list
), intervals AS MATERIALIZED (
  /* Wilson intervals for proportions, t intervals for means, margins for the others. */
  SELECT
    metric_rows.*,
    CASE
      WHEN NOT trials IS NULL
      THEN trials * POWER(estimate, 2) / NULLIF(trials * estimate + z * z / 2
        + z * SQRT(ABS(trials * estimate * (
        1 - estimate
      ) + z * z / 4)), 0)
      WHEN NOT variance IS NULL THEN estimate - CASE
        WHEN sample_size > 1.5 THEN z * (
          1 + (z * z + 1) / NULLIF(4 * (sample_size - 1), 0) + (
            5 * POWER(z, 4) + 16 * z * z + 3
          ) / NULLIF(96 * (sample_size - 1) * (sample_size - 1), 0) + (
            3 * POWER(z, 6) + 19 * POWER(z, 4) + 17 * z * z - 15
          ) / NULLIF(384 * POWER(sample_size - 1, 3), 0) + (
            79 * POWER(z, 8) + 776 * POWER(z, 6) + 1482 * POWER(z, 4) - 1920 * z * z - 945
          ) / NULLIF(92160 * POWER(sample_size - 1, 4), 0)
        ) * SQRT(variance / NULLIF(sample_size - 1, 0))
      END
      ELSE estimate
    END - COALESCE(drop_by, 0) AS raw_low,
    CASE
      WHEN NOT trials IS NULL THEN 1 - trials * POWER(1 - estimate, 2) / NULLIF(
        trials * (1 - estimate) + z * z / 2 + z * SQRT(ABS(trials * estimate * (
          1 - estimate
        ) + z * z / 4)),
        0
      )
      WHEN NOT variance IS NULL THEN estimate + CASE
        WHEN sample_size > 1.5 THEN z * (
          1 + (z * z + 1) / NULLIF(4 * (sample_size - 1), 0) + (
            5 * POWER(z, 4) + 16 * z * z + 3
          ) / NULLIF(96 * (sample_size - 1) * (sample_size - 1), 0) + (
            3 * POWER(z, 6) + 19 * POWER(z, 4) + 17 * z * z - 15
          ) / NULLIF(384 * POWER(sample_size - 1, 3), 0) + (
            79 * POWER(z, 8) + 776 * POWER(z, 6) + 1482 * POWER(z, 4) - 1920 * z * z - 945
          ) / NULLIF(92160 * POWER(sample_size - 1, 4), 0)
        ) * SQRT(variance / NULLIF(sample_size - 1, 0))
      END
      ELSE estimate
    END + COALESCE(rise_by, 0) AS raw_high
  FROM metric_rows
), estimates AS MATERIALIZED (
  /* Bounds stay within what the metric can be. */
  SELECT
    intervals.*,
    CASE WHEN raw_low < lowest THEN lowest ELSE raw_low END AS low,
    CASE WHEN raw_high > highest THEN highest ELSE raw_high END AS high
  FROM intervals
), paired AS MATERIALIZED (
  /* Beside each estimate, the reference's. */
  SELECT
    estimates.*,
    MAX(CASE WHEN is_reference = 1 THEN group_name END) OVER (PARTITION BY attribute, metric) AS reference_group,
    MAX(CASE WHEN is_reference = 1 THEN estimate END) OVER (PARTITION BY attribute, metric) AS reference_value,
    MAX(CASE WHEN is_reference = 1 THEN low END) OVER (PARTITION BY attribute, metric) AS reference_low,
    MAX(CASE WHEN is_reference = 1 THEN high END) OVER (PARTITION BY attribute, metric) AS reference_high,
    MAX(CASE WHEN is_reference = 1 THEN sample_size END) OVER (PARTITION BY attribute, metric) AS reference_size,
    MAX(CASE WHEN is_reference = 1 THEN trials END) OVER (PARTITION BY attribute, metric) AS reference_trials,
    MAX(CASE WHEN is_reference = 1 THEN n_invalid END) OVER (PARTITION BY attribute, metric) AS reference_invalid,
    is_reference AS is_own_reference
  FROM estimates
), compared AS MATERIALIZED (
  /* Differences and ratios, with intervals recovered from the two groups' own (MOVER). */
  SELECT
    paired.*,
    estimate - reference_value AS difference,
    CASE
      WHEN is_own_reference = 0
      THEN estimate - reference_value
        - SQRT(POWER(estimate - low, 2) + POWER(reference_high - reference_value, 2))
    END AS difference_low,
    CASE
      WHEN is_own_reference = 0
      THEN estimate - reference_value
        + SQRT(POWER(high - estimate, 2) + POWER(reference_value - reference_low, 2))
    END AS difference_high,
    CASE WHEN judged_on = 'ratio' THEN estimate / NULLIF(reference_value, 0) END AS ratio,
    CASE
      WHEN is_own_reference = 0 AND judged_on = 'ratio' THEN CASE
        WHEN low = 0 AND NOT reference_value IS NULL THEN 0
        ELSE low * (2 * estimate - low) / NULLIF(
          estimate * reference_value + SQRT(
            ABS(
              POWER(reference_value * (
                estimate - low
              ), 2) + POWER(reference_high - reference_value, 2) * low * (2 * estimate - low)
            )
          ),
          0
        )
      END
    END AS ratio_low,
    CASE
      WHEN is_own_reference = 0 AND judged_on = 'ratio' THEN (
        estimate * reference_value + SQRT(
          ABS(
            POWER(estimate * (
              reference_value - reference_low
            ), 2) + POWER(high - estimate, 2) * reference_low * (
              2 * reference_value - reference_low
            )
          )
        )
      ) / NULLIF(reference_low * (2 * reference_value - reference_low), 0)
    END AS ratio_high,
    CASE
      WHEN is_own_reference = 0 AND metric IN ('base_rate', 'fnr', 'fpr', 'ppv')
      THEN ABS(estimate - reference_value) / NULLIF(
        SQRT(
          ABS(
            (
              estimate * trials + reference_value * reference_trials
            ) / NULLIF(trials + reference_trials, 0) * (
              1 - (
                estimate * trials + reference_value * reference_trials
              ) / NULLIF(trials + reference_trials, 0)
            ) * (1 / NULLIF(trials, 0) + 1 / NULLIF(reference_trials, 0))
          )
        ),
        0
      )
    END AS z_score
  FROM paired
), base_rates AS MATERIALIZED (
  /* Each group's base rate beside the reference's rates. */
  SELECT
    attribute,
    group_name,
    group_key,
    MAX(reference_group) AS reference_group,
    MAX(
      CASE
        WHEN metric = 'base_rate' AND problem IS NULL AND n_invalid = 0 AND COALESCE(reference_invalid, 0) = 0
        THEN estimate
      END
    ) AS base_rate,
    MAX(
      CASE
        WHEN metric = 'base_rate' AND problem IS NULL AND n_invalid = 0 AND COALESCE(reference_invalid, 0) = 0
        THEN difference_low
      END
    ) AS gap_low,
    MAX(
      CASE
        WHEN metric = 'base_rate' AND problem IS NULL AND n_invalid = 0 AND COALESCE(reference_invalid, 0) = 0
        THEN difference_high
      END
    ) AS gap_high,
    MAX(
      CASE
        WHEN metric = 'base_rate' AND problem IS NULL AND n_invalid = 0 AND COALESCE(reference_invalid, 0) = 0
        THEN reference_value
      END
    ) AS reference_base_rate,
    MAX(
      CASE
        WHEN metric = 'fnr' AND problem IS NULL AND n_invalid = 0 AND COALESCE(reference_invalid, 0) = 0
        THEN reference_value
      END
    ) AS reference_fnr,
    MAX(
      CASE
        WHEN metric = 'fpr' AND problem IS NULL AND n_invalid = 0 AND COALESCE(reference_invalid, 0) = 0
        THEN reference_value
      END
    ) AS reference_fpr,
    MAX(
      CASE
        WHEN metric = 'ppv' AND problem IS NULL AND n_invalid = 0 AND COALESCE(reference_invalid, 0) = 0
        THEN reference_value
      END
    ) AS reference_ppv
  FROM compared
  WHERE
    attribute <> '(all)'
  GROUP BY
    attribute,
    group_name,
    group_key
)
SELECT
  attribute,
  group_name,
  group_key,
  reference_group,
  base_rate,
  reference_base_rate,
  base_rate <> reference_base_rate AND (gap_low > 0 OR gap_high < 0) AS base_rates_differ,
  base_rate / NULLIF(1 - base_rate, 0) * (1 - reference_ppv) / NULLIF(reference_ppv, 0) * (
    1 - reference_fnr
  ) AS implied_fpr,
  reference_fpr
FROM base_rates
ORDER BY
  CASE base_rates.attribute WHEN '(all)' THEN 0 WHEN 'sex' THEN 1 END,
  base_rates.group_name,
  base_rates.group_key
