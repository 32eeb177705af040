/* fairsql 0.1.0: disparities. On a large table, SET jit = off first */
WITH source_rows AS (
  /* The columns in use. Nothing else reads the source. */
  SELECT
    "loans"."sex" AS by_sex,
    "loans"."defaulted" AS label,
    "loans"."declined" AS prediction,
    CAST("loans"."w" AS DOUBLE PRECISION) AS weight,
    "loans"."w" AS given_weight
  FROM "loans"
  OFFSET CAST('0' AS BIGINT)
), row_cells AS (
  /* The cell that each row falls in. A score of NaN or infinity has none. */
  SELECT
    source_rows.*,
    CASE WHEN NOT COALESCE(weight, -1) BETWEEN 0 AND 1e50 THEN 'weight' END AS fault,
    CASE WHEN NOT COALESCE(weight, -1) BETWEEN 0 AND 1e50 THEN CAST(given_weight AS TEXT) COLLATE "C" END AS fault_value,
    CASE WHEN ABS(weight) BETWEEN 1e-50 AND 1e51 THEN weight ELSE 0 END AS summed_weight
  FROM source_rows
  WHERE
    weight IS NULL OR weight <> 0
  OFFSET CAST('0' AS BIGINT)
), scanned AS MATERIALIZED (
  /* The one scan: additive counts and sums. */
  SELECT
    by_sex,
    label,
    prediction,
    fault,
    COUNT(*) AS n_rows,
    SUM(summed_weight) AS weight,
    SUM(summed_weight * summed_weight) AS weight_squares,
    MIN(fault_value) AS fault_value
  FROM row_cells
  GROUP BY
    by_sex,
    label,
    prediction,
    fault
), spelt AS MATERIALIZED (
  /* Values as text, so that what follows suits any column type. */
  SELECT
    CAST(by_sex AS TEXT) COLLATE "C" AS by_sex,
    CAST(label AS TEXT) COLLATE "C" AS label,
    CAST(prediction AS TEXT) COLLATE "C" AS prediction,
    fault,
    n_rows,
    weight,
    weight_squares,
    fault_value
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
    fault,
    n_rows,
    weight,
    weight_squares,
    fault_value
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
    fault,
    MIN(fault_value) AS fault_value,
    CAST(SUM(n_rows) AS BIGINT) AS n_rows,
    SUM(weight) AS weight,
    SUM(weight_squares) AS weight_squares
  FROM regrouped
  GROUP BY
    attribute,
    by_sex,
    label,
    prediction,
    fault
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
      WHEN NOT fault IS NULL THEN 0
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
    CASE WHEN fault = 'weight' THEN 0 ELSE weight END AS weight,
    CASE WHEN fault = 'weight' THEN 0 ELSE weight_squares END AS weight_squares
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
    SUM(weight_squares) AS n_w2,
    SUM(CASE WHEN label = 'positive' AND prediction = 'positive' THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN label = 'positive' AND prediction = 'positive' THEN weight_squares ELSE 0 END) AS tp_w2,
    SUM(CASE WHEN label = 'negative' AND prediction = 'positive' THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN label = 'negative' AND prediction = 'positive' THEN weight_squares ELSE 0 END) AS fp_w2,
    SUM(CASE WHEN label = 'negative' AND prediction = 'negative' THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN label = 'negative' AND prediction = 'negative' THEN weight_squares ELSE 0 END) AS tn_w2,
    SUM(CASE WHEN label = 'positive' AND prediction = 'negative' THEN weight ELSE 0 END) AS fn,
    SUM(CASE WHEN label = 'positive' AND prediction = 'negative' THEN weight_squares ELSE 0 END) AS fn_w2,
    SUM(
      CASE
        WHEN label IN ('positive', 'negative') AND prediction IN ('positive', 'negative')
        THEN weight
        ELSE 0
      END
    ) AS n_complete,
    SUM(
      CASE
        WHEN label IN ('positive', 'negative') AND prediction IN ('positive', 'negative')
        THEN weight_squares
        ELSE 0
      END
    ) AS n_complete_w2,
    SUM(CASE WHEN label IN ('positive', 'negative') THEN weight ELSE 0 END) AS n_with_label,
    SUM(CASE WHEN label IN ('positive', 'negative') THEN weight_squares ELSE 0 END) AS n_with_label_w2,
    SUM(CASE WHEN label = 'positive' THEN weight ELSE 0 END) AS n_positive,
    SUM(CASE WHEN label = 'positive' THEN weight_squares ELSE 0 END) AS n_positive_w2,
    SUM(CASE WHEN prediction IN ('positive', 'negative') THEN weight ELSE 0 END) AS n_with_prediction,
    SUM(CASE WHEN prediction IN ('positive', 'negative') THEN weight_squares ELSE 0 END) AS n_with_prediction_w2,
    SUM(CASE WHEN prediction = 'positive' THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN prediction = 'positive' THEN weight_squares ELSE 0 END) AS n_selected_w2,
    SUM(CASE WHEN label = 'missing' THEN weight ELSE 0 END) AS n_missing_label,
    SUM(CASE WHEN label = 'missing' THEN weight_squares ELSE 0 END) AS n_missing_label_w2,
    SUM(CASE WHEN prediction = 'missing' THEN weight ELSE 0 END) AS n_missing_prediction,
    SUM(CASE WHEN prediction = 'missing' THEN weight_squares ELSE 0 END) AS n_missing_prediction_w2,
    SUM(CASE WHEN label = 'invalid' THEN n_rows ELSE 0 END) AS n_invalid
  FROM decisions
  GROUP BY
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled
), sides AS (
  SELECT
    *
  FROM (VALUES
    ('group'),
    ('rest')) AS list(side)
), both_sides AS MATERIALIZED (
  /* Beside each group, everyone else. */
  SELECT
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled,
    side,
    CASE WHEN side = 'rest' THEN SUM(n) OVER (PARTITION BY attribute, side) - n ELSE n END AS n,
    CASE WHEN side = 'rest' THEN SUM(n_w2) OVER (PARTITION BY attribute, side) - n_w2 ELSE n_w2 END AS n_w2,
    CASE WHEN side = 'rest' THEN SUM(tp) OVER (PARTITION BY attribute, side) - tp ELSE tp END AS tp,
    CASE WHEN side = 'rest' THEN SUM(tp_w2) OVER (PARTITION BY attribute, side) - tp_w2 ELSE tp_w2 END AS tp_w2,
    CASE WHEN side = 'rest' THEN SUM(fp) OVER (PARTITION BY attribute, side) - fp ELSE fp END AS fp,
    CASE WHEN side = 'rest' THEN SUM(fp_w2) OVER (PARTITION BY attribute, side) - fp_w2 ELSE fp_w2 END AS fp_w2,
    CASE WHEN side = 'rest' THEN SUM(tn) OVER (PARTITION BY attribute, side) - tn ELSE tn END AS tn,
    CASE WHEN side = 'rest' THEN SUM(tn_w2) OVER (PARTITION BY attribute, side) - tn_w2 ELSE tn_w2 END AS tn_w2,
    CASE WHEN side = 'rest' THEN SUM(fn) OVER (PARTITION BY attribute, side) - fn ELSE fn END AS fn,
    CASE WHEN side = 'rest' THEN SUM(fn_w2) OVER (PARTITION BY attribute, side) - fn_w2 ELSE fn_w2 END AS fn_w2,
    CASE
      WHEN side = 'rest' THEN SUM(n_complete) OVER (PARTITION BY attribute, side) - n_complete
      ELSE n_complete
    END AS n_complete,
    CASE
      WHEN side = 'rest' THEN SUM(n_complete_w2) OVER (PARTITION BY attribute, side) - n_complete_w2
      ELSE n_complete_w2
    END AS n_complete_w2,
    CASE
      WHEN side = 'rest' THEN SUM(n_with_label) OVER (PARTITION BY attribute, side) - n_with_label
      ELSE n_with_label
    END AS n_with_label,
    CASE
      WHEN side = 'rest'
      THEN SUM(n_with_label_w2) OVER (PARTITION BY attribute, side) - n_with_label_w2
      ELSE n_with_label_w2
    END AS n_with_label_w2,
    CASE
      WHEN side = 'rest' THEN SUM(n_positive) OVER (PARTITION BY attribute, side) - n_positive
      ELSE n_positive
    END AS n_positive,
    CASE
      WHEN side = 'rest' THEN SUM(n_positive_w2) OVER (PARTITION BY attribute, side) - n_positive_w2
      ELSE n_positive_w2
    END AS n_positive_w2,
    CASE
      WHEN side = 'rest'
      THEN SUM(n_with_prediction) OVER (PARTITION BY attribute, side) - n_with_prediction
      ELSE n_with_prediction
    END AS n_with_prediction,
    CASE
      WHEN side = 'rest'
      THEN SUM(n_with_prediction_w2) OVER (PARTITION BY attribute, side) - n_with_prediction_w2
      ELSE n_with_prediction_w2
    END AS n_with_prediction_w2,
    CASE
      WHEN side = 'rest' THEN SUM(n_selected) OVER (PARTITION BY attribute, side) - n_selected
      ELSE n_selected
    END AS n_selected,
    CASE
      WHEN side = 'rest' THEN SUM(n_selected_w2) OVER (PARTITION BY attribute, side) - n_selected_w2
      ELSE n_selected_w2
    END AS n_selected_w2,
    CASE
      WHEN side = 'rest'
      THEN SUM(n_missing_label) OVER (PARTITION BY attribute, side) - n_missing_label
      ELSE n_missing_label
    END AS n_missing_label,
    CASE
      WHEN side = 'rest'
      THEN SUM(n_missing_label_w2) OVER (PARTITION BY attribute, side) - n_missing_label_w2
      ELSE n_missing_label_w2
    END AS n_missing_label_w2,
    CASE
      WHEN side = 'rest'
      THEN SUM(n_missing_prediction) OVER (PARTITION BY attribute, side) - n_missing_prediction
      ELSE n_missing_prediction
    END AS n_missing_prediction,
    CASE
      WHEN side = 'rest'
      THEN SUM(n_missing_prediction_w2) OVER (PARTITION BY attribute, side)
        - n_missing_prediction_w2
      ELSE n_missing_prediction_w2
    END AS n_missing_prediction_w2,
    CASE
      WHEN side = 'rest' THEN SUM(n_invalid) OVER (PARTITION BY attribute, side) - n_invalid
      ELSE n_invalid
    END AS n_invalid
  FROM counts
  CROSS JOIN sides
), sized AS MATERIALIZED (
  /* Each group's size. */
  SELECT
    both_sides.*,
    SUM(n) OVER (PARTITION BY attribute, side, group_key) AS group_size
  FROM both_sides
), referenced AS MATERIALIZED (
  /* The reference is the largest group that may be one; ties break by name. */
  SELECT
    sized.*,
    CASE WHEN side = 'rest' THEN 1 ELSE 0 END AS is_reference,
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
      WHEN 'tn' THEN COALESCE(tn_w2 / NULLIF(tn, 0), n_w2 / NULLIF(n, 0)) * POWER(
        SQRT(tn / NULLIF(COALESCE(tn_w2 / NULLIF(tn, 0), n_w2 / NULLIF(n, 0)), 0) + z * z / 4)
          + direction * z / 2,
        2
      ) - tn
      WHEN 'fp' THEN COALESCE(fp_w2 / NULLIF(fp, 0), n_w2 / NULLIF(n, 0)) * POWER(
        SQRT(fp / NULLIF(COALESCE(fp_w2 / NULLIF(fp, 0), n_w2 / NULLIF(n, 0)), 0) + z * z / 4)
          + direction * z / 2,
        2
      ) - fp
      WHEN 'fn' THEN COALESCE(fn_w2 / NULLIF(fn, 0), n_w2 / NULLIF(n, 0)) * POWER(
        SQRT(fn / NULLIF(COALESCE(fn_w2 / NULLIF(fn, 0), n_w2 / NULLIF(n, 0)), 0) + z * z / 4)
          + direction * z / 2,
        2
      ) - fn
      WHEN 'tp' THEN COALESCE(tp_w2 / NULLIF(tp, 0), n_w2 / NULLIF(n, 0)) * POWER(
        SQRT(tp / NULLIF(COALESCE(tp_w2 / NULLIF(tp, 0), n_w2 / NULLIF(n, 0)), 0) + z * z / 4)
          + direction * z / 2,
        2
      ) - tp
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
    END AS fpr_fnr_ratio_shift,
    CASE
      WHEN fn_fp_ratio > 0 AND moved_fn / NULLIF(moved_fp, 0) > 0
      THEN LN(moved_fn / NULLIF(moved_fp, 0) / NULLIF(fn_fp_ratio, 0))
      ELSE moved_fn / NULLIF(moved_fp, 0) - fn_fp_ratio
    END AS fn_fp_ratio_shift,
    2 * moved_tp / NULLIF(2 * moved_tp + moved_fp + moved_fn, 0) - f1 AS f1_shift,
    (
      moved_tp / NULLIF(moved_tp + moved_fn, 0) + moved_tn / NULLIF(moved_fp + moved_tn, 0)
    ) / 2 - balanced_accuracy AS balanced_accuracy_shift,
    (moved_tp * moved_tn - moved_fp * moved_fn) / NULLIF(
      SQRT(
        (moved_tp + moved_fp) * (moved_tp + moved_fn) * (moved_tn + moved_fp) * (
          moved_tn + moved_fn
        )
      ),
      0
    ) - mcc AS mcc_shift
  FROM moved
), margins AS MATERIALIZED (
  /* The shifts in each direction, added in squares. */
  SELECT
    shifts.*,
    CASE
      WHEN fpr_fnr_ratio > 0 THEN fpr_fnr_ratio * (
        1 - EXP(
          -SQRT(
            SUM(CASE WHEN fpr_fnr_ratio_shift < 0 THEN fpr_fnr_ratio_shift * fpr_fnr_ratio_shift ELSE 0 END) OVER (PARTITION BY attribute, side, group_key)
          )
        )
      )
      ELSE SQRT(
        SUM(CASE WHEN fpr_fnr_ratio_shift < 0 THEN fpr_fnr_ratio_shift * fpr_fnr_ratio_shift ELSE 0 END) OVER (PARTITION BY attribute, side, group_key)
      )
    END AS fpr_fnr_ratio_drop,
    CASE
      WHEN fpr_fnr_ratio > 0 THEN fpr_fnr_ratio * (
        EXP(
          SQRT(
            SUM(CASE WHEN fpr_fnr_ratio_shift > 0 THEN fpr_fnr_ratio_shift * fpr_fnr_ratio_shift ELSE 0 END) OVER (PARTITION BY attribute, side, group_key)
          )
        ) - 1
      )
      ELSE SQRT(
        SUM(CASE WHEN fpr_fnr_ratio_shift > 0 THEN fpr_fnr_ratio_shift * fpr_fnr_ratio_shift ELSE 0 END) OVER (PARTITION BY attribute, side, group_key)
      )
    END AS fpr_fnr_ratio_rise,
    CASE
      WHEN fn_fp_ratio > 0 THEN fn_fp_ratio * (
        1 - EXP(
          -SQRT(
            SUM(CASE WHEN fn_fp_ratio_shift < 0 THEN fn_fp_ratio_shift * fn_fp_ratio_shift ELSE 0 END) OVER (PARTITION BY attribute, side, group_key)
          )
        )
      )
      ELSE SQRT(
        SUM(CASE WHEN fn_fp_ratio_shift < 0 THEN fn_fp_ratio_shift * fn_fp_ratio_shift ELSE 0 END) OVER (PARTITION BY attribute, side, group_key)
      )
    END AS fn_fp_ratio_drop,
    CASE
      WHEN fn_fp_ratio > 0 THEN fn_fp_ratio * (
        EXP(
          SQRT(
            SUM(CASE WHEN fn_fp_ratio_shift > 0 THEN fn_fp_ratio_shift * fn_fp_ratio_shift ELSE 0 END) OVER (PARTITION BY attribute, side, group_key)
          )
        ) - 1
      )
      ELSE SQRT(
        SUM(CASE WHEN fn_fp_ratio_shift > 0 THEN fn_fp_ratio_shift * fn_fp_ratio_shift ELSE 0 END) OVER (PARTITION BY attribute, side, group_key)
      )
    END AS fn_fp_ratio_rise,
    SQRT(
      SUM(CASE WHEN f1_shift < 0 THEN f1_shift * f1_shift ELSE 0 END) OVER (PARTITION BY attribute, side, group_key)
    ) AS f1_drop,
    SQRT(
      SUM(CASE WHEN f1_shift > 0 THEN f1_shift * f1_shift ELSE 0 END) OVER (PARTITION BY attribute, side, group_key)
    ) AS f1_rise,
    SQRT(
      SUM(
        CASE WHEN balanced_accuracy_shift < 0 THEN balanced_accuracy_shift * balanced_accuracy_shift ELSE 0 END
      ) OVER (PARTITION BY attribute, side, group_key)
    ) AS balanced_accuracy_drop,
    SQRT(
      SUM(
        CASE WHEN balanced_accuracy_shift > 0 THEN balanced_accuracy_shift * balanced_accuracy_shift ELSE 0 END
      ) OVER (PARTITION BY attribute, side, group_key)
    ) AS balanced_accuracy_rise,
    SQRT(
      SUM(CASE WHEN mcc_shift < 0 THEN mcc_shift * mcc_shift ELSE 0 END) OVER (PARTITION BY attribute, side, group_key)
    ) AS mcc_drop,
    SQRT(
      SUM(CASE WHEN mcc_shift > 0 THEN mcc_shift * mcc_shift ELSE 0 END) OVER (PARTITION BY attribute, side, group_key)
    ) AS mcc_rise
  FROM shifts
), metric_list AS (
  SELECT
    *
  FROM (VALUES
    ('selection_rate', 'ratio', 0, 1, 'no predictions'),
    ('base_rate', 'ratio', 0, 1, 'no labels'),
    ('accuracy', 'ratio', 0, 1, 'no rows with both a label and a prediction'),
    ('tpr', 'ratio', 0, 1, 'no positive labels'),
    ('fnr', 'ratio', 0, 1, 'no positive labels'),
    ('fpr', 'ratio', 0, 1, 'no negative labels'),
    ('tnr', 'ratio', 0, 1, 'no negative labels'),
    ('ppv', 'ratio', 0, 1, 'no positive predictions'),
    ('fdr', 'ratio', 0, 1, 'no positive predictions'),
    ('npv', 'ratio', 0, 1, 'no negative predictions'),
    ('false_omission_rate', 'ratio', 0, 1, 'no negative predictions'),
    ('fpr_fnr_ratio', 'ratio', 0, 1e200, 'no negative labels or no false negatives'),
    ('fn_fp_ratio', 'ratio', 0, 1e200, 'no false positives'),
    ('f1', 'ratio', 0, 1, 'no positive labels or predictions'),
    ('balanced_accuracy', 'ratio', 0, 1, 'labels of one class at most'),
    ('mcc', 'difference', -1, 1, 'labels or predictions of one class at most')) AS list(metric, judged_on, lowest, highest, undefined_when)
), metric_rows AS MATERIALIZED (
  /* A row for each metric. */
  SELECT
    attribute,
    side,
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
      WHEN 'base_rate' THEN base_rate
      WHEN 'accuracy' THEN accuracy
      WHEN 'tpr' THEN tpr
      WHEN 'fnr' THEN fnr
      WHEN 'fpr' THEN fpr
      WHEN 'tnr' THEN tnr
      WHEN 'ppv' THEN ppv
      WHEN 'fdr' THEN fdr
      WHEN 'npv' THEN npv
      WHEN 'false_omission_rate' THEN false_omission_rate
      WHEN 'fpr_fnr_ratio' THEN fpr_fnr_ratio
      WHEN 'fn_fp_ratio' THEN fn_fp_ratio
      WHEN 'f1' THEN f1
      WHEN 'balanced_accuracy' THEN balanced_accuracy
      WHEN 'mcc' THEN mcc
    END AS estimate,
    CASE
      WHEN metric = 'selection_rate' THEN n_with_prediction
      WHEN metric = 'base_rate' THEN n_with_label
      WHEN metric = 'accuracy' THEN n_complete
      WHEN metric IN ('tpr', 'fnr') THEN fn + tp
      WHEN metric IN ('fpr', 'tnr') THEN tn + fp
      WHEN metric IN ('ppv', 'fdr') THEN fp + tp
      WHEN metric IN ('npv', 'false_omission_rate') THEN tn + fn
      WHEN metric = 'fpr_fnr_ratio' THEN LEAST(tn + fp, fn + tp)
      WHEN metric = 'fn_fp_ratio' THEN fp
      WHEN metric = 'f1' THEN fp + fn + tp
      WHEN metric = 'balanced_accuracy' THEN LEAST(fn + tp, tn + fp)
      WHEN metric = 'mcc' THEN LEAST(fp + tp, fn + tp, tn + fp, tn + fn)
    END AS n,
    CASE
      WHEN metric = 'selection_rate'
      THEN COALESCE(n_with_prediction * n_with_prediction / NULLIF(n_with_prediction_w2, 0), 0)
      WHEN metric = 'base_rate'
      THEN COALESCE(n_with_label * n_with_label / NULLIF(n_with_label_w2, 0), 0)
      WHEN metric = 'accuracy' THEN COALESCE(n_complete * n_complete / NULLIF(n_complete_w2, 0), 0)
      WHEN metric IN ('tpr', 'fnr') THEN COALESCE((fn + tp) * (
        fn + tp
      ) / NULLIF(fn_w2 + tp_w2, 0), 0)
      WHEN metric IN ('fpr', 'tnr') THEN COALESCE((tn + fp) * (
        tn + fp
      ) / NULLIF(tn_w2 + fp_w2, 0), 0)
      WHEN metric IN ('ppv', 'fdr') THEN COALESCE((fp + tp) * (
        fp + tp
      ) / NULLIF(fp_w2 + tp_w2, 0), 0)
      WHEN metric IN ('npv', 'false_omission_rate') THEN COALESCE((tn + fn) * (
        tn + fn
      ) / NULLIF(tn_w2 + fn_w2, 0), 0)
      WHEN metric = 'fpr_fnr_ratio' THEN LEAST(
        COALESCE((tn + fp) * (tn + fp) / NULLIF(tn_w2 + fp_w2, 0), 0),
        COALESCE((fn + tp) * (fn + tp) / NULLIF(fn_w2 + tp_w2, 0), 0)
      )
      WHEN metric = 'fn_fp_ratio' THEN COALESCE(fp * fp / NULLIF(fp_w2, 0), 0)
      WHEN metric = 'f1' THEN COALESCE((fp + fn + tp) * (
        fp + fn + tp
      ) / NULLIF(fp_w2 + fn_w2 + tp_w2, 0), 0)
      WHEN metric = 'balanced_accuracy' THEN LEAST(
        COALESCE((fn + tp) * (fn + tp) / NULLIF(fn_w2 + tp_w2, 0), 0),
        COALESCE((tn + fp) * (tn + fp) / NULLIF(tn_w2 + fp_w2, 0), 0)
      )
      WHEN metric = 'mcc' THEN LEAST(
        COALESCE((fp + tp) * (fp + tp) / NULLIF(fp_w2 + tp_w2, 0), 0),
        COALESCE((fn + tp) * (fn + tp) / NULLIF(fn_w2 + tp_w2, 0), 0),
        COALESCE((tn + fp) * (tn + fp) / NULLIF(tn_w2 + fp_w2, 0), 0),
        COALESCE((tn + fn) * (tn + fn) / NULLIF(tn_w2 + fn_w2, 0), 0)
      )
    END AS sample_size,
    CASE
      WHEN metric = 'selection_rate'
      THEN COALESCE(n_with_prediction * n_with_prediction / NULLIF(n_with_prediction_w2, 0), 0)
      WHEN metric = 'base_rate'
      THEN COALESCE(n_with_label * n_with_label / NULLIF(n_with_label_w2, 0), 0)
      WHEN metric = 'accuracy' THEN COALESCE(n_complete * n_complete / NULLIF(n_complete_w2, 0), 0)
      WHEN metric IN ('tpr', 'fnr') THEN COALESCE((fn + tp) * (
        fn + tp
      ) / NULLIF(fn_w2 + tp_w2, 0), 0)
      WHEN metric IN ('fpr', 'tnr') THEN COALESCE((tn + fp) * (
        tn + fp
      ) / NULLIF(tn_w2 + fp_w2, 0), 0)
      WHEN metric IN ('ppv', 'fdr') THEN COALESCE((fp + tp) * (
        fp + tp
      ) / NULLIF(fp_w2 + tp_w2, 0), 0)
      WHEN metric IN ('npv', 'false_omission_rate') THEN COALESCE((tn + fn) * (
        tn + fn
      ) / NULLIF(tn_w2 + fn_w2, 0), 0)
    END AS trials,
    CAST(NULL AS DOUBLE PRECISION) AS variance,
    CASE metric
      WHEN 'fpr_fnr_ratio' THEN fpr_fnr_ratio_drop
      WHEN 'fn_fp_ratio' THEN fn_fp_ratio_drop
      WHEN 'f1' THEN f1_drop
      WHEN 'balanced_accuracy' THEN balanced_accuracy_drop
      WHEN 'mcc' THEN mcc_drop
    END AS drop_by,
    CASE metric
      WHEN 'fpr_fnr_ratio' THEN fpr_fnr_ratio_rise
      WHEN 'fn_fp_ratio' THEN fn_fp_ratio_rise
      WHEN 'f1' THEN f1_rise
      WHEN 'balanced_accuracy' THEN balanced_accuracy_rise
      WHEN 'mcc' THEN mcc_rise
    END AS rise_by,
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
    '(rest)' AS reference_group,
    MAX(CASE WHEN is_reference = 1 THEN estimate END) OVER (PARTITION BY group_key, metric) AS reference_value,
    MAX(CASE WHEN is_reference = 1 THEN low END) OVER (PARTITION BY group_key, metric) AS reference_low,
    MAX(CASE WHEN is_reference = 1 THEN high END) OVER (PARTITION BY group_key, metric) AS reference_high,
    MAX(CASE WHEN is_reference = 1 THEN sample_size END) OVER (PARTITION BY group_key, metric) AS reference_size,
    MAX(CASE WHEN is_reference = 1 THEN trials END) OVER (PARTITION BY group_key, metric) AS reference_trials,
    MAX(CASE WHEN is_reference = 1 THEN n_invalid END) OVER (PARTITION BY group_key, metric) AS reference_invalid,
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
      WHEN is_own_reference = 0
      AND metric IN (
        'selection_rate',
        'base_rate',
        'accuracy',
        'tpr',
        'fnr',
        'fpr',
        'tnr',
        'ppv',
        'fdr',
        'npv',
        'false_omission_rate'
      )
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
  WHERE
    side = 'group'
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
)
SELECT
  attribute,
  group_name,
  group_key,
  metric,
  n,
  value,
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
FROM comparisons
ORDER BY
  CASE comparisons.attribute WHEN '(all)' THEN 0 WHEN 'sex' THEN 1 END,
  comparisons.group_name,
  comparisons.group_key,
  CASE comparisons.metric
    WHEN 'selection_rate' THEN 0
    WHEN 'base_rate' THEN 1
    WHEN 'accuracy' THEN 2
    WHEN 'tpr' THEN 3
    WHEN 'fnr' THEN 4
    WHEN 'fpr' THEN 5
    WHEN 'tnr' THEN 6
    WHEN 'ppv' THEN 7
    WHEN 'fdr' THEN 8
    WHEN 'npv' THEN 9
    WHEN 'false_omission_rate' THEN 10
    WHEN 'fpr_fnr_ratio' THEN 11
    WHEN 'fn_fp_ratio' THEN 12
    WHEN 'f1' THEN 13
    WHEN 'balanced_accuracy' THEN 14
    WHEN 'mcc' THEN 15
  END
