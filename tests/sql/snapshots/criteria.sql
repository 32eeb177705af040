/* fairsql 0.1.0: criteria. On a large table, SET jit = off first */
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
    (tp + tn) / NULLIF(tp + fp + tn + fn, 0) AS accuracy,
    tp / NULLIF(tp + fn, 0) AS tpr,
    fn / NULLIF(tp + fn, 0) AS fnr,
    fp / NULLIF(fp + tn, 0) AS fpr,
    tp / NULLIF(tp + fp, 0) AS ppv,
    fp / NULLIF(fp + tn, 0) / NULLIF(fn / NULLIF(tp + fn, 0), 0) AS fpr_fnr_ratio
  FROM referenced
), nudges AS (
  SELECT
    *
  FROM (VALUES
    (1, 'tn', -1),
    (2, 'tn', 1),
    (3, 'fp', -1),
    (4, 'fp', 1),
    (5, 'fn', -1),
    (6, 'fn', 1),
    (7, 'tp', -1),
    (8, 'tp', 1)) AS list(nudge_number, nudged, direction)
), steps AS MATERIALIZED (
  /* For the formulas' intervals: how far each count could be off, down and up. */
  SELECT
    rates.*,
    nudges.*,
    CASE nudged
      WHEN 'tn' THEN POWER(SQRT(tn + z * z / 4) + direction * z / 2, 2) - tn
      WHEN 'fp' THEN POWER(SQRT(fp + z * z / 4) + direction * z / 2, 2) - fp
      WHEN 'fn' THEN POWER(SQRT(fn + z * z / 4) + direction * z / 2, 2) - fn
      WHEN 'tp' THEN POWER(SQRT(tp + z * z / 4) + direction * z / 2, 2) - tp
    END AS step
  FROM rates
  CROSS JOIN nudges
), moved AS MATERIALIZED (
  /* The counts with one of them moved. */
  SELECT
    steps.*,
    CASE WHEN nudged = 'fp' THEN fp + step ELSE fp END AS moved_fp,
    CASE WHEN nudged = 'tn' THEN tn + step ELSE tn END AS moved_tn,
    CASE WHEN nudged = 'fn' THEN fn + step ELSE fn END AS moved_fn,
    CASE WHEN nudged = 'tp' THEN tp + step ELSE tp END AS moved_tp
  FROM steps
), shifts AS MATERIALIZED (
  /* How far that moves each formula. */
  SELECT
    moved.*,
    CASE
      WHEN fpr_fnr_ratio > 0
      AND moved_fp / NULLIF(moved_fp
        + moved_tn, 0) / NULLIF(moved_fn / NULLIF(moved_tp + moved_fn, 0), 0) > 0
      THEN LN(
        moved_fp / NULLIF(moved_fp
          + moved_tn, 0) / NULLIF(moved_fn / NULLIF(moved_tp
            + moved_fn, 0), 0) / NULLIF(fpr_fnr_ratio, 0)
      )
      ELSE moved_fp / NULLIF(moved_fp
        + moved_tn, 0) / NULLIF(moved_fn / NULLIF(moved_tp + moved_fn, 0), 0)
        - fpr_fnr_ratio
    END AS fpr_fnr_ratio_shift
  FROM moved
), margins AS MATERIALIZED (
  /* The shifts in each direction, added in squares. */
  SELECT
    shifts.*,
    CASE
      WHEN fpr_fnr_ratio > 0 THEN fpr_fnr_ratio * (
        1 - EXP(
          -SQRT(
            SUM(CASE WHEN fpr_fnr_ratio_shift < 0 THEN fpr_fnr_ratio_shift * fpr_fnr_ratio_shift ELSE 0 END) OVER (PARTITION BY attribute, group_key)
          )
        )
      )
      ELSE SQRT(
        SUM(CASE WHEN fpr_fnr_ratio_shift < 0 THEN fpr_fnr_ratio_shift * fpr_fnr_ratio_shift ELSE 0 END) OVER (PARTITION BY attribute, group_key)
      )
    END AS fpr_fnr_ratio_drop,
    CASE
      WHEN fpr_fnr_ratio > 0 THEN fpr_fnr_ratio * (
        EXP(
          SQRT(
            SUM(CASE WHEN fpr_fnr_ratio_shift > 0 THEN fpr_fnr_ratio_shift * fpr_fnr_ratio_shift ELSE 0 END) OVER (PARTITION BY attribute, group_key)
          )
        ) - 1
      )
      ELSE SQRT(
        SUM(CASE WHEN fpr_fnr_ratio_shift > 0 THEN fpr_fnr_ratio_shift * fpr_fnr_ratio_shift ELSE 0 END) OVER (PARTITION BY attribute, group_key)
      )
    END AS fpr_fnr_ratio_rise
  FROM shifts
), metric_list AS (
  SELECT
    *
  FROM (VALUES
    ('selection_rate', 'ratio', 0, 1, 'no predictions'),
    ('accuracy', 'ratio', 0, 1, 'no rows with both a label and a prediction'),
    ('tpr', 'ratio', 0, 1, 'no positive labels'),
    ('fnr', 'ratio', 0, 1, 'no positive labels'),
    ('fpr', 'ratio', 0, 1, 'no negative labels'),
    ('ppv', 'ratio', 0, 1, 'no positive predictions'),
    ('fpr_fnr_ratio', 'ratio', 0, 1e200, 'no negative labels or no false negatives')) AS list(metric, judged_on, lowest, highest, undefined_when)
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
    CASE metric
      WHEN 'selection_rate' THEN selection_rate
      WHEN 'accuracy' THEN accuracy
      WHEN 'tpr' THEN tpr
      WHEN 'fnr' THEN fnr
      WHEN 'fpr' THEN fpr
      WHEN 'ppv' THEN ppv
      WHEN 'fpr_fnr_ratio' THEN fpr_fnr_ratio
    END AS estimate,
    CASE
      WHEN metric = 'selection_rate' THEN n_with_prediction
      WHEN metric = 'accuracy' THEN n_complete
      WHEN metric IN ('tpr', 'fnr') THEN fn + tp
      WHEN metric = 'fpr' THEN tn + fp
      WHEN metric = 'ppv' THEN fp + tp
      WHEN metric = 'fpr_fnr_ratio' THEN LEAST(tn + fp, fn + tp)
    END AS n,
    CASE
      WHEN metric = 'selection_rate' THEN n_with_prediction
      WHEN metric = 'accuracy' THEN n_complete
      WHEN metric IN ('tpr', 'fnr') THEN fn + tp
      WHEN metric = 'fpr' THEN tn + fp
      WHEN metric = 'ppv' THEN fp + tp
      WHEN metric = 'fpr_fnr_ratio' THEN LEAST(tn + fp, fn + tp)
    END AS sample_size,
    CASE
      WHEN metric = 'selection_rate' THEN n_with_prediction
      WHEN metric = 'accuracy' THEN n_complete
      WHEN metric IN ('tpr', 'fnr') THEN fn + tp
      WHEN metric = 'fpr' THEN tn + fp
      WHEN metric = 'ppv' THEN fp + tp
    END AS trials,
    CAST(NULL AS DOUBLE PRECISION) AS variance,
    CASE WHEN metric = 'fpr_fnr_ratio' THEN fpr_fnr_ratio_drop END AS drop_by,
    CASE WHEN metric = 'fpr_fnr_ratio' THEN fpr_fnr_ratio_rise END AS rise_by,
    CAST(NULL AS DOUBLE PRECISION) AS slice_deviation,
    CAST(NULL AS DOUBLE PRECISION) AS slice_base_rate,
    CAST(NULL AS DOUBLE PRECISION) AS coverage
  FROM margins
  CROSS JOIN metric_list
  WHERE
    nudge_number = 1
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
      WHEN is_own_reference = 0 AND metric IN ('selection_rate', 'accuracy', 'tpr', 'fnr', 'fpr', 'ppv')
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
), evidence AS MATERIALIZED (
  /* The limits for each row, and what is held against them. */
  SELECT
    compared.*,
    CAST(CASE WHEN judged_on = 'ratio' THEN 0.8 END AS DOUBLE PRECISION) AS min_ratio,
    CAST(CASE WHEN judged_on = 'ratio' THEN 1.25 END AS DOUBLE PRECISION) AS max_ratio,
    CAST(CASE
      WHEN judged_on = 'difference' THEN 0.1
      WHEN judged_on = 'standardized difference' THEN 0.2
      WHEN judged_on = 'value' THEN (0.5 - ABS(slice_base_rate - 0.5)) / 4
    END AS DOUBLE PRECISION) AS max_gap,
    difference / NULLIF(slice_deviation, 0) AS standardized_difference,
    difference_low / NULLIF(slice_deviation, 0) AS standardized_difference_low,
    CASE judged_on
      WHEN 'value' THEN low
      WHEN 'standardized difference' THEN difference_low / NULLIF(slice_deviation, 0)
      ELSE difference_low
    END AS judged_gap_low,
    ratio_low AS judged_ratio_low,
    difference_high / NULLIF(slice_deviation, 0) AS standardized_difference_high,
    CASE judged_on
      WHEN 'value' THEN high
      WHEN 'standardized difference' THEN difference_high / NULLIF(slice_deviation, 0)
      ELSE difference_high
    END AS judged_gap_high,
    ratio_high AS judged_ratio_high,
    4 / NULLIF(4 + z_score, 0) AS tail_argument
  FROM compared
), rulings AS MATERIALIZED (
  /* The first ruling that applies, and the pooled z test. */
  SELECT
    evidence.*,
    CASE
      WHEN NOT problem IS NULL THEN 'table problem'
      WHEN n_invalid > 0 OR reference_invalid > 0 THEN 'invalid'
      WHEN is_own_reference = 1 AND metric <> 'calibration_error' THEN 'reference'
      WHEN reference_group IS NULL THEN 'no reference'
      WHEN estimate IS NULL THEN 'no value'
      WHEN reference_value IS NULL AND metric <> 'calibration_error' THEN 'no reference value'
      WHEN judged_on = 'standardized difference' AND standardized_difference IS NULL
      THEN 'no spread'
      WHEN NOT min_ratio IS NULL AND estimate = 0 AND reference_value = 0 THEN 'no ratio'
      WHEN sample_size < 10 - 1e-9 OR (reference_size < 10 - 1e-9 AND metric <> 'calibration_error')
      THEN 'too small'
      WHEN judged_ratio_high < min_ratio - 1e-12
      OR judged_ratio_low > max_ratio + 1e-12
      OR judged_gap_high < -max_gap - 1e-12
      OR judged_gap_low > max_gap + 1e-12
      THEN 'outside'
      WHEN (
        min_ratio IS NULL
        OR (judged_ratio_low >= min_ratio - 1e-12 AND judged_ratio_high <= max_ratio + 1e-12)
      )
      AND (
        max_gap IS NULL OR (
          judged_gap_low >= -max_gap - 1e-12 AND judged_gap_high <= max_gap + 1e-12
        )
      )
      THEN 'inside'
      ELSE 'straddles'
    END AS ruling,
    CASE
      WHEN z_score < 1e-9 THEN 1
      WHEN z_score > 37 THEN 0
      ELSE tail_argument * EXP(
        -1.612085330363e0 + 0.9999821271519e0 * tail_argument
          + 0.4378646410143e0 * POWER(tail_argument, 2) + 0.20402154377e0 * POWER(tail_argument, 3)
          + 0.105254373732e0 * POWER(tail_argument, 4) - 0.1834518258717e0 * POWER(tail_argument, 5)
          + 0.5827679568367e0 * POWER(tail_argument, 6) - 1.706676687713e0 * POWER(tail_argument, 7)
          + 2.989161299834e0 * POWER(tail_argument, 8) - 3.736805795165e0 * POWER(tail_argument, 9)
          + 2.842300509996e0 * POWER(tail_argument, 10)
          - 0.8193304523677e0 * POWER(tail_argument, 11)
          - 0.3682353543508e0 * POWER(tail_argument, 12)
          + 0.3367131548183e0 * POWER(tail_argument, 13)
          - 0.07148016140931e0 * POWER(tail_argument, 14) - z_score * z_score / 2
      )
    END AS p_value
  FROM evidence
), verdicts AS MATERIALIZED (
  /* An undefined number is never a pass. */
  SELECT
    rulings.*,
    CASE
      WHEN ruling IN (
        'table problem',
        'invalid',
        'unscaled',
        'no reference',
        'no value',
        'no reference value',
        'no spread',
        'no ratio'
      )
      THEN 'undefined'
      WHEN ruling = 'reference' THEN 'reference'
      WHEN ruling IN ('too small', 'straddles') THEN 'inconclusive'
      WHEN ruling = 'outside' THEN 'fail'
      WHEN ruling = 'inside' THEN 'pass'
    END AS verdict,
    CASE
      WHEN ruling = 'table problem' THEN problem
      WHEN ruling = 'invalid' THEN 'invalid values in this group or its reference'
      WHEN ruling = 'unscaled' THEN 'scores lie outside 0 to 1 and score_range is not given'
      WHEN ruling = 'reference' THEN CASE WHEN estimate IS NULL THEN undefined_when END
      WHEN ruling = 'no reference' THEN 'the reference group is absent'
      WHEN ruling = 'no value' THEN undefined_when
      WHEN ruling = 'no reference value' THEN 'the reference has ' || undefined_when
      WHEN ruling = 'no spread' THEN 'the scores do not vary'
      WHEN ruling = 'no ratio' THEN 'both values are 0, so there is no ratio; use max_difference'
      WHEN ruling = 'too small' THEN 'a denominator is under min_group_size (10)'
      WHEN ruling = 'straddles' THEN 'the interval straddles a limit'
    END AS reason,
    CASE
      WHEN ruling = 'outside' THEN GREATEST(
        CASE
          WHEN min_ratio IS NULL THEN -1e6
          ELSE GREATEST(
            LN(GREATEST(COALESCE(ratio_low, 0), 1e-12) / NULLIF(max_ratio, 0)),
            LN(min_ratio / NULLIF(GREATEST(COALESCE(ratio_high, 1e12), 1e-12), 0))
          ) / NULLIF(GREATEST(LN(max_ratio / NULLIF(min_ratio, 0)) / 2, 0.01), 0)
        END,
        CASE
          WHEN max_gap + CASE judged_on
            WHEN 'value' THEN low
            WHEN 'standardized difference' THEN difference_low / NULLIF(slice_deviation, 0)
            ELSE difference_low
          END IS NULL
          THEN -1e6
          ELSE (
            GREATEST(
              CASE judged_on
                WHEN 'value' THEN low
                WHEN 'standardized difference' THEN difference_low / NULLIF(slice_deviation, 0)
                ELSE difference_low
              END,
              -CASE judged_on
                WHEN 'value' THEN high
                WHEN 'standardized difference' THEN difference_high / NULLIF(slice_deviation, 0)
                ELSE difference_high
              END
            ) - max_gap
          ) / NULLIF(GREATEST(max_gap, 0.01), 0)
        END
      )
    END AS excess
  FROM rulings
), comparisons AS MATERIALIZED (
  /* Each group against its reference. */
  SELECT
    attribute,
    group_name,
    group_key,
    metric,
    n,
    estimate AS value,
    low,
    high,
    reference_group,
    reference_value,
    difference,
    difference_low,
    difference_high,
    ratio,
    ratio_low,
    ratio_high,
    standardized_difference,
    standardized_difference_low,
    standardized_difference_high,
    p_value,
    verdict,
    reason,
    excess
  FROM verdicts
  WHERE
    attribute <> '(all)'
), criterion_list AS (
  SELECT
    *
  FROM (VALUES
    ('equal_accuracy', 'accuracy'),
    ('predictive_parity', 'ppv'),
    ('equal_opportunity', 'tpr'),
    ('equal_fpr', 'fpr'),
    ('equal_fnr', 'fnr'),
    ('equal_error_ratio', 'fpr_fnr_ratio'),
    ('demographic_parity', 'selection_rate'),
    ('equalized_odds', 'tpr'),
    ('equalized_odds', 'fpr')) AS list(criterion, criterion_metric)
), criterion_rows AS MATERIALIZED (
  /* Each criterion's metrics. */
  SELECT
    comparisons.*,
    criterion_list.*
  FROM comparisons
  JOIN criterion_list
    ON criterion_metric = metric
), worst_first AS MATERIALIZED (
  /* The worst verdict decides. */
  SELECT
    criterion_rows.*,
    ROW_NUMBER() OVER (
      PARTITION BY criterion, attribute, group_key
      ORDER BY CASE verdict
        WHEN 'fail' THEN 0
        WHEN 'undefined' THEN 1
        WHEN 'inconclusive' THEN 2
        WHEN 'pass' THEN 3
        WHEN 'reference' THEN 4
      END, FLOOR(COALESCE(excess, 0) * 1e9 + 0.5) DESC, CASE metric
        WHEN 'selection_rate' THEN 0
        WHEN 'accuracy' THEN 1
        WHEN 'tpr' THEN 2
        WHEN 'fnr' THEN 3
        WHEN 'fpr' THEN 4
        WHEN 'ppv' THEN 5
        WHEN 'fpr_fnr_ratio' THEN 6
      END
    ) AS place
  FROM criterion_rows
)
SELECT
  attribute,
  group_name,
  group_key,
  criterion,
  reference_group,
  verdict,
  reason,
  metric,
  value,
  reference_value,
  difference,
  ratio
FROM worst_first
WHERE
  place = 1
ORDER BY
  CASE worst_first.attribute WHEN '(all)' THEN 0 WHEN 'sex' THEN 1 END,
  worst_first.group_name,
  worst_first.group_key,
  CASE worst_first.criterion
    WHEN 'equal_accuracy' THEN 0
    WHEN 'predictive_parity' THEN 1
    WHEN 'equal_opportunity' THEN 2
    WHEN 'equal_fpr' THEN 3
    WHEN 'equal_fnr' THEN 4
    WHEN 'equal_error_ratio' THEN 5
    WHEN 'demographic_parity' THEN 6
    WHEN 'equalized_odds' THEN 7
  END
