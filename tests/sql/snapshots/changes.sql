/* fairsql 0.2.0: changes. On a large table, SET jit = off first */
/* Allowance for rounding: 1e-9. Too small or too large to sum: 1e-50, 1e50, 1e51. */
/* Keeps a step apart: OFFSET 0. */
WITH source_rows AS ( /* The columns in use. Nothing else reads the source. */
  SELECT "loans"."sex" AS by_sex, "loans"."defaulted" AS label, "loans"."declined" AS prediction_1,
    CAST("loans"."risk" AS DOUBLE PRECISION) AS score_2
  FROM "loans" OFFSET CAST('0' AS BIGINT)
), models AS (
  SELECT * FROM (VALUES (1), (2)) AS list(model_number)
), model_rows AS ( /* Each row once for each model, with that model's output. */
  SELECT source_rows.*, model_number, CASE WHEN model_number = 2 THEN score_2 END AS score
  FROM source_rows CROSS JOIN models OFFSET CAST('0' AS BIGINT)
), row_cells AS ( /* Each row's cell. A score of NaN or infinity has none. */
  SELECT model_rows.*, CASE WHEN score_2 BETWEEN -1e50 AND 1e50 THEN 0 ELSE 2 END AS lacking_models,
    CASE WHEN score BETWEEN -1e50 AND 1
           THEN WIDTH_BUCKET(score, CAST(ARRAY[0, 0.1e0, 0.2e0, 0.3e0, 0.4e0, 0.5e0, 0.6e0, 0.7e0, 0.8e0, 0.9e0] AS DOUBLE PRECISION[]))
         WHEN score BETWEEN -1e50 AND 1e50 THEN 11 END AS score_cell,
    CASE WHEN ABS(score) BETWEEN 1e-50 AND 1e51 THEN score ELSE 0 END AS summed_score
  FROM model_rows OFFSET CAST('0' AS BIGINT)
), scanned AS MATERIALIZED ( /* The one scan: the rows, counted by their raw values. */
  SELECT by_sex, label, prediction_1, model_number, score_cell, lacking_models, COUNT(*) AS n_rows,
    SUM(summed_score) AS score_sum, SUM(summed_score * summed_score) AS score_squares
  FROM row_cells GROUP BY by_sex, label, prediction_1, model_number, score_cell, lacking_models
), cells AS ( /* Values as text, to suit any type. */
  SELECT score_cell, n_rows, CAST(label AS TEXT) COLLATE "C" AS label,
    CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
           THEN CAST(by_sex AS TEXT) COLLATE "C" END AS by_sex,
    CAST(lacking_models + CASE WHEN NOT NULLIF(LOWER(TRIM(CAST(prediction_1 AS TEXT) COLLATE "C")), '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN 0 ELSE 1 END AS BIGINT)
      AS lacking_models,
    CASE WHEN score_cell IS NOT NULL THEN score_sum END AS score_sum,
    CASE WHEN score_cell IS NOT NULL THEN score_squares END AS score_squares,
    CASE WHEN model_number = 1 THEN 'old' WHEN model_number = 2 THEN 'new' END COLLATE "C" AS model_name,
    CASE WHEN model_number = 1 THEN CAST(prediction_1 AS TEXT) COLLATE "C" END AS prediction,
    CAST(prediction_1 AS TEXT) COLLATE "C" AS first_prediction
  FROM scanned OFFSET 0
), groupings AS (
  SELECT * FROM (VALUES ('(all)'), ('sex')) AS list(attribute)
), group_cells AS ( /* Each cell as text, once for each grouping. */
  SELECT label, score_cell, lacking_models, n_rows, score_sum, score_squares, model_name, attribute,
    prediction, first_prediction, CASE WHEN attribute = 'sex' THEN by_sex END AS by_sex
  FROM cells CROSS JOIN groupings
), tally AS MATERIALIZED ( /* Counts and sums by group and raw outcome. */
  SELECT by_sex, score_cell, lacking_models, model_name, attribute, SUM(score_sum) AS score_sum,
    CAST(SUM(n_rows) AS BIGINT) AS n_rows, SUM(score_squares) AS score_squares,
    CASE WHEN attribute = 'sex' THEN COALESCE(by_sex, '(missing)') ELSE '(all)' END AS group_name,
    CASE WHEN attribute = 'sex'
           THEN 'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null')
         ELSE '(all)' END AS group_key,
    LOWER(TRIM(label)) AS label_text, LOWER(TRIM(prediction)) AS prediction_text,
    LOWER(TRIM(first_prediction)) AS first_prediction_text,
    CASE WHEN label
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(label AS DOUBLE PRECISION) END AS label_number,
    CASE WHEN prediction
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(prediction AS DOUBLE PRECISION) END AS prediction_number,
    CASE WHEN first_prediction
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(first_prediction AS DOUBLE PRECISION) END AS first_prediction_number
  FROM group_cells
  GROUP BY by_sex, label, score_cell, lacking_models, model_name, prediction, first_prediction,
    attribute
), readings AS ( /* 1, true and Yes are 1. NULL is missing, and -1 is invalid. */
  SELECT tally.*, CASE WHEN by_sex IS NULL AND attribute = 'sex' THEN 0 ELSE 1 END AS eligible,
    CASE WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 1
         WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END AS label,
    CASE WHEN prediction_text IN ('true', 't', 'yes', 'y') OR prediction_number = 1 THEN 1
         WHEN prediction_text IN ('false', 'f', 'no', 'n') OR prediction_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(prediction_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END
      AS prediction,
    CASE WHEN first_prediction_text IN ('true', 't', 'yes', 'y') OR first_prediction_number = 1
           THEN 1
         WHEN first_prediction_text IN ('false', 'f', 'no', 'n')
                OR first_prediction_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(first_prediction_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1
      END AS first_prediction,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER (PARTITION BY model_name) AS any_label_zero,
    MAX(CASE WHEN prediction_number = 0 THEN 1 ELSE 0 END) OVER (PARTITION BY model_name)
      AS any_prediction_zero FROM tally
), outcomes AS ( /* Each cell's weight, and what makes it invalid. */
  SELECT readings.*, CAST(n_rows AS DOUBLE PRECISION) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative'
         WHEN prediction = -1 OR (prediction_number = -1 AND any_prediction_zero = 1)
           THEN 'the prediction column holds values that are not known as positive or negative' END
      AS flaw,
    CASE WHEN label IS NOT NULL THEN 1 ELSE 0 END AS has_label FROM readings OFFSET 0
), range_counts AS ( /* Rows and labels between two cuts. */
  SELECT outcomes.*, NULLIF(flaw, 'unusable number') AS cell_problem,
    SUM(weight) OVER (PARTITION BY model_name, attribute, score_cell, prediction) AS range_rows,
    SUM(has_label * weight) OVER (PARTITION BY model_name, attribute, score_cell, prediction)
      AS n_labels,
    SUM(weight) OVER (PARTITION BY model_name, attribute) AS slice_rows,
    SUM(has_label * weight) OVER (PARTITION BY model_name, attribute) AS slice_labels,
    SUM(score_sum) OVER (PARTITION BY model_name, attribute, score_cell, prediction)
      / NULLIF(SUM(weight) OVER (PARTITION BY model_name, attribute, score_cell, prediction), 0)
      AS range_mean,
    SUM(has_label * score_sum) OVER (PARTITION BY model_name, attribute, score_cell, prediction)
      AS label_sum,
    SUM(score_squares) OVER (PARTITION BY model_name, attribute, score_cell, prediction)
      AS range_squares FROM outcomes
), ranges AS (
  /* A range has under a tenth of over 10 labels due, or their mean is 0.1 SD and 5 errors off. */
  SELECT range_counts.*,
    CASE WHEN score_cell IS NOT NULL
                AND (range_rows * (slice_labels - n_labels) / NULLIF(slice_rows - range_rows, 0)
                       > GREATEST(10 * n_labels, 10)
                       OR POWER(label_sum / NULLIF(n_labels, 0) - range_mean, 2)
                            > (range_squares / NULLIF(range_rows, 0) * (1 + 1e-9)
                                 - POWER(range_mean, 2))
                                * GREATEST(0.01, 25 / NULLIF(n_labels, 0) - 25 / (range_rows + 10)))
           THEN 1 ELSE 0 END AS is_unlabelled FROM range_counts
), cuts AS (
  SELECT * FROM (VALUES ('old', 0), ('new', 6)) AS list(cut_model, edge)
), decisions AS ( /* The cells of the scores that reach the cut are predicted positive. */
  SELECT label, lacking_models, model_name, first_prediction, attribute, group_name, group_key,
    eligible, weight, flaw, cell_problem, is_unlabelled,
    CASE WHEN model_name = 'new'
           THEN CASE WHEN score_cell >= edge THEN 1 WHEN score_cell < edge THEN 0 END
         ELSE prediction END AS prediction
  FROM ranges
  JOIN cuts
    ON cut_model = model_name
), common_rows AS ( /* An output that the other model of a pair lacks is left out of both. */
  SELECT label, model_name, attribute, group_name, group_key, eligible, weight, flaw, cell_problem,
    is_unlabelled, CASE WHEN lacking_models = 0 THEN prediction END AS prediction,
    CASE WHEN lacking_models = 0 THEN first_prediction END AS first_prediction
  FROM decisions OFFSET 0
), counts AS MATERIALIZED ( /* Each group's counts. One flawed outcome puts all in doubt. */
  SELECT model_name, attribute, group_key, group_name, eligible, SUM(weight) AS n,
    SUM(CASE WHEN flaw IS NULL AND prediction IS NULL THEN weight ELSE 0 END) AS n_missing_prediction,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 1 THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 0 THEN weight ELSE 0 END) AS fn,
    SUM(CASE WHEN flaw IS NULL AND prediction = 1 THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END) AS n_with_prediction,
    SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND first_prediction = 1 THEN weight ELSE 0 END)
      AS first_fp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND first_prediction = 0 THEN weight ELSE 0 END)
      AS first_tn,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 AND first_prediction = 0 THEN weight ELSE 0 END)
      AS tn_was_tn,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 AND first_prediction = 1 THEN weight ELSE 0 END)
      AS tn_was_fp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 AND first_prediction = 0 THEN weight ELSE 0 END)
      AS fp_was_tn,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 AND first_prediction = 1 THEN weight ELSE 0 END)
      AS fp_was_fp,
    MAX(CASE WHEN prediction = 0 THEN 0 ELSE is_unlabelled END) AS unlabelled_positive_range,
    MAX(CASE WHEN prediction = 1 THEN 0 ELSE is_unlabelled END) AS unlabelled_negative_range,
    MIN(MIN(cell_problem)) OVER (PARTITION BY model_name) AS problem
  FROM common_rows GROUP BY model_name, attribute, group_key, group_name, eligible
), slice_counts AS ( /* Slice totals. The reference is the largest eligible group. */
  /* Each group's metrics. An empty denominator gives NULL. */
  SELECT counts.*, SUM(n_selected) OVER (PARTITION BY model_name, attribute) AS positive_rows,
    SUM(tp + fp) OVER (PARTITION BY model_name, attribute) AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER (PARTITION BY model_name, attribute) AS negative_rows,
    SUM(tn + fn) OVER (PARTITION BY model_name, attribute) AS negative_labels,
    MAX(unlabelled_positive_range) OVER (PARTITION BY model_name, attribute) AS positive_range,
    MAX(unlabelled_negative_range) OVER (PARTITION BY model_name, attribute) AS negative_range,
    CASE WHEN DENSE_RANK()
                OVER (PARTITION BY model_name, attribute
                      ORDER BY eligible DESC, n DESC, group_name, group_key) = 1 THEN eligible
         ELSE 0 END AS is_reference,
    COALESCE(fp / NULLIF(fp + (tn + 1), 0) - fp / NULLIF(fp + tn, 0), 0) AS fpr_influence_tn,
    COALESCE((fp + 1) / NULLIF(fp + 1 + tn, 0) - fp / NULLIF(fp + tn, 0), 0) AS fpr_influence_fp,
    COALESCE(first_fp / NULLIF(first_fp + (first_tn + 1), 0) - first_fp / NULLIF(first_fp + first_tn, 0), 0)
      AS fpr_first_influence_tn,
    COALESCE((first_fp + 1) / NULLIF(first_fp + 1 + first_tn, 0) - first_fp / NULLIF(first_fp + first_tn, 0), 0)
      AS fpr_first_influence_fp FROM counts
), derived_metrics AS ( /* Unlabelled: under a tenth of the other decision's share. */
  /* z is the normal quantile for 95%. What follows from them. */
  SELECT slice_counts.*, CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND positive_rows >= 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND negative_rows >= 10 - 1e-9 THEN 'negative' END AS unlabelled_side,
    tn * POWER(fpr_influence_tn, 2) + fp * POWER(fpr_influence_fp, 2) AS fpr_own_variance,
    first_tn * POWER(fpr_first_influence_tn, 2) + first_fp * POWER(fpr_first_influence_fp, 2)
      AS fpr_first_variance,
    tn_was_tn * fpr_influence_tn * fpr_first_influence_tn
      + tn_was_fp * fpr_influence_tn * fpr_first_influence_fp
      + fp_was_tn * fpr_influence_fp * fpr_first_influence_tn
      + fp_was_fp * fpr_influence_fp * fpr_first_influence_fp AS fpr_covariance,
    POWER(ABS(fpr_influence_fp - fpr_influence_tn), 2) AS fpr_flip_square FROM slice_counts OFFSET 0
), metric_list AS (SELECT * FROM (VALUES
    ('fpr', 1, 'no negative labels')
  ) AS list(metric, metric_number, undefined_when)
), estimates AS ( /* A row for each group and metric. */
  SELECT model_name, attribute, group_key, group_name, n_missing_prediction, fp, n_invalid, problem,
    is_reference, z, fpr_own_variance, fpr_first_variance, fpr_covariance, fpr_flip_square, metric,
    metric_number, undefined_when, fp + tn AS n,
    CASE WHEN unlabelled_side = 'positive' OR positive_range = 1
                OR unlabelled_side = 'negative' OR negative_range = 1
           THEN CASE WHEN unlabelled_side IS NULL THEN 'a range of the scores lacks labels'
                     ELSE 'nearly all rows predicted ' || unlabelled_side || ' lack a label' END
      END AS obstacle
  FROM derived_metrics CROSS JOIN metric_list OFFSET 0
), metric_values AS ( /* An empty denominator gives NULL. */
  SELECT estimates.*, fpr_own_variance AS own_variance, fpr_first_variance AS first_variance,
    fpr_covariance AS covariance, fpr_flip_square AS flip_square,
    CASE WHEN obstacle IS NULL THEN fp / NULLIF(n, 0) END AS estimate FROM estimates OFFSET 0
), intervals AS ( /* Wilson's interval for a proportion. */
  SELECT metric_values.*,
    n * POWER(estimate, 2)
      / (n * estimate + z * z / 2 + z * SQRT(ABS(n * estimate * (1 - estimate) + z * z / 4))) AS low,
    1 - n * POWER(1 - estimate, 2)
          / (n * (1 - estimate) + z * z / 2
               + z * SQRT(ABS(n * estimate * (1 - estimate) + z * z / 4))) AS high
  FROM metric_values OFFSET 0
), pairs AS ( /* Beside each estimate, the reference's. */
  SELECT intervals.*,
    MAX(CASE WHEN is_reference = 1 THEN group_name END)
      OVER (PARTITION BY model_name, attribute, metric) AS reference_group,
    MAX(CASE WHEN is_reference = 1 THEN estimate END)
      OVER (PARTITION BY model_name, attribute, metric) AS reference_value,
    MAX(CASE WHEN is_reference = 1 THEN n_invalid END)
      OVER (PARTITION BY model_name, attribute, metric) AS reference_invalid,
    MAX(CASE WHEN is_reference = 1 THEN low END) OVER (PARTITION BY model_name, attribute, metric)
      AS reference_low,
    MAX(CASE WHEN is_reference = 1 THEN high END) OVER (PARTITION BY model_name, attribute, metric)
      AS reference_high FROM intervals
), gaps AS ( /* Each gap, and how far the two intervals reach. */
  SELECT pairs.*, estimate - reference_value AS difference, low * (2 * estimate - low) AS own_term,
    CASE WHEN is_reference = 0 THEN estimate - low END AS below,
    CASE WHEN is_reference = 0 THEN high - estimate END AS above,
    reference_value - reference_low AS reference_below,
    reference_high - reference_value AS reference_above,
    estimate / NULLIF(reference_value, 0) AS ratio,
    reference_low * (2 * reference_value - reference_low) AS other_term FROM pairs OFFSET 0
), correlations AS ( /* How closely each estimate follows the first model's. */
  /* The gaps' margins (MOVER). A fail's margins grow by stretch, and more under 30 events. */
  SELECT gaps.*,
    covariance / NULLIF(SQRT(ABS(own_variance)) * SQRT(ABS(first_variance)), 0) AS correlation,
    flip_square / NULLIF(SQRT(ABS(own_variance)) * SQRT(ABS(first_variance)), 0) AS damping,
    SQRT(ABS(POWER(reference_value * below, 2) + POWER(reference_above, 2) * own_term)) AS low_root,
    SQRT(ABS(POWER(estimate * reference_below, 2) + POWER(above, 2) * other_term)) AS high_root
  FROM gaps OFFSET 0
), comparisons AS ( /* The same, as if two more rows had changed their prediction. */
  SELECT correlations.*,
    CASE WHEN correlation - damping > 1 THEN 1
         WHEN correlation > damping THEN correlation - damping
         WHEN correlation < 0 THEN correlation ELSE 0 END AS rho,
    CASE WHEN low = 0 AND low_root IS NOT NULL THEN 0
         ELSE own_term / NULLIF(estimate * reference_value + low_root, 0) END AS ratio_low,
    (estimate * reference_value + high_root) / NULLIF(other_term, 0) AS ratio_high
  FROM correlations OFFSET 0
), first_model AS ( /* Beside each, the reference's. */
  /* Beside each estimate and gap, the first model's. */
  SELECT comparisons.*,
    MAX(CASE WHEN is_reference = 1 THEN rho END) OVER (PARTITION BY model_name, attribute, metric)
      AS reference_rho,
    MAX(CASE WHEN model_name = 'old' THEN estimate END)
      OVER (PARTITION BY attribute, group_key, metric) AS first_value,
    MAX(CASE WHEN model_name = 'old' THEN low END) OVER (PARTITION BY attribute, group_key, metric)
      AS first_low,
    MAX(CASE WHEN model_name = 'old' THEN high END)
      OVER (PARTITION BY attribute, group_key, metric) AS first_high,
    MAX(CASE WHEN model_name = 'old' THEN reference_value END)
      OVER (PARTITION BY attribute, group_key, metric) AS first_reference_value,
    MAX(CASE WHEN model_name = 'old' THEN reference_low END)
      OVER (PARTITION BY attribute, group_key, metric) AS first_reference_low,
    MAX(CASE WHEN model_name = 'old' THEN reference_high END)
      OVER (PARTITION BY attribute, group_key, metric) AS first_reference_high,
    MAX(CASE WHEN model_name = 'old' THEN difference END)
      OVER (PARTITION BY attribute, group_key, metric) AS first_difference,
    MAX(CASE WHEN model_name = 'old' THEN ratio END)
      OVER (PARTITION BY attribute, group_key, metric) AS first_ratio,
    MAX(CASE WHEN model_name = 'old' THEN ratio_low END)
      OVER (PARTITION BY attribute, group_key, metric) AS first_ratio_low,
    MAX(CASE WHEN model_name = 'old' THEN ratio_high END)
      OVER (PARTITION BY attribute, group_key, metric) AS first_ratio_high,
    MAX(CASE WHEN model_name = 'old' THEN n_missing_prediction END)
      OVER (PARTITION BY attribute, group_key, metric) AS first_n_missing_prediction,
    MAX(CASE WHEN model_name = 'old' THEN CASE WHEN problem IS NOT NULL THEN problem WHEN n_invalid > 0 OR reference_invalid > 0 THEN 'invalid values in this group or its reference' WHEN obstacle IS NOT NULL THEN obstacle ELSE '' END END)
      OVER (PARTITION BY attribute, group_key, metric) AS first_problem FROM comparisons
), own_changes AS ( /* Each change, with bounds from two correlated intervals (MOVER). */
  SELECT model_name, attribute, group_key, group_name, is_reference, n_missing_prediction, metric,
    metric_number, undefined_when, estimate, rho, reference_rho, reference_group, first_value,
    first_n_missing_prediction, estimate - low AS below, high - estimate AS above,
    reference_value - reference_low AS reference_below, estimate - first_value AS change,
    reference_high - reference_value AS reference_above, first_value - first_low AS first_below,
    first_high - first_value AS first_above, difference - first_difference AS difference_change,
    reference_value - first_reference_value AS reference_change, ratio - ratio_low AS ratio_below,
    first_reference_value - first_reference_low AS first_reference_below,
    first_reference_high - first_reference_value AS first_reference_above,
    (high - low) / NULLIF(estimate, 0) AS own_width, ratio - first_ratio AS ratio_change,
    (first_high - first_low) / NULLIF(first_value, 0) AS first_width,
    (reference_high - reference_low) / NULLIF(reference_value, 0) AS theirs_width,
    (first_reference_high - first_reference_low) / NULLIF(first_reference_value, 0) AS their_first_width,
    ratio_high - ratio AS ratio_above, first_ratio - first_ratio_low AS first_ratio_below,
    first_ratio_high - first_ratio AS first_ratio_above,
    CASE WHEN problem IS NOT NULL THEN problem
         WHEN n_invalid > 0 OR reference_invalid > 0
           THEN 'invalid values in this group or its reference'
         WHEN obstacle IS NOT NULL THEN obstacle
         WHEN first_problem <> '' THEN 'in the first model: ' || first_problem
         WHEN estimate IS NULL THEN undefined_when
         WHEN first_value IS NULL THEN 'the first model has ' || undefined_when END AS why_not
  FROM first_model
  WHERE NOT model_name = 'old' OFFSET 0
), gap_changes AS ( /* The same for the difference and the ratio. */
  SELECT own_changes.*,
    change - SQRT(ABS(POWER(below, 2) + POWER(first_above, 2) - 2 * rho * below * first_above))
      AS change_low,
    change + SQRT(ABS(POWER(above, 2) + POWER(first_below, 2) - 2 * rho * above * first_below))
      AS change_high,
    reference_change
      - SQRT(ABS(POWER(reference_below, 2) + POWER(first_reference_above, 2) - 2 * reference_rho * reference_below * first_reference_above))
      AS reference_change_low,
    reference_change
      + SQRT(ABS(POWER(reference_above, 2) + POWER(first_reference_below, 2) - 2 * reference_rho * reference_above * first_reference_below))
      AS reference_change_high,
    COALESCE((rho * own_width * first_width + reference_rho * theirs_width * their_first_width) / NULLIF(SQRT((POWER(own_width, 2) + POWER(theirs_width, 2)) * (POWER(first_width, 2) + POWER(their_first_width, 2))), 0), 0)
      AS ratio_rho FROM own_changes OFFSET 0
), gap_changes_2 AS ( /* The same for the difference and the ratio. */
  SELECT gap_changes.*, change - change_low AS change_below, change_high - change AS change_above,
    reference_change - reference_change_low AS reference_change_below,
    reference_change_high - reference_change AS reference_change_above,
    ratio_change
      - SQRT(ABS(POWER(ratio_below, 2) + POWER(first_ratio_above, 2) - 2 * ratio_rho * ratio_below * first_ratio_above))
      AS ratio_change_low,
    ratio_change
      + SQRT(ABS(POWER(ratio_above, 2) + POWER(first_ratio_below, 2) - 2 * ratio_rho * ratio_above * first_ratio_below))
      AS ratio_change_high FROM gap_changes OFFSET 0
)
SELECT model_name AS "model", attribute, group_name, group_key, metric, estimate AS value,
  first_value, CASE WHEN why_not IS NULL THEN change END AS change,
  CASE WHEN why_not IS NULL THEN change_low END AS change_low,
  CASE WHEN why_not IS NULL THEN change_high END AS change_high,
  CASE WHEN why_not IS NULL AND is_reference = 0 AND attribute <> '(all)' THEN difference_change
    END AS difference_change,
  CASE WHEN why_not IS NULL AND is_reference = 0 AND attribute <> '(all)'
         THEN difference_change - SQRT(POWER(change_below, 2) + POWER(reference_change_above, 2))
    END AS difference_change_low,
  CASE WHEN why_not IS NULL AND is_reference = 0 AND attribute <> '(all)'
         THEN difference_change + SQRT(POWER(change_above, 2) + POWER(reference_change_below, 2))
    END AS difference_change_high,
  CASE WHEN why_not IS NULL AND is_reference = 0 AND attribute <> '(all)' THEN ratio_change END
    AS ratio_change,
  CASE WHEN why_not IS NULL AND is_reference = 0 AND attribute <> '(all)' THEN ratio_change_low
    END AS ratio_change_low,
  CASE WHEN why_not IS NULL AND is_reference = 0 AND attribute <> '(all)' THEN ratio_change_high
    END AS ratio_change_high,
  TRUE AS paired, CASE WHEN attribute <> '(all)' THEN reference_group END AS reference_group,
  CASE WHEN why_not IS NOT NULL THEN why_not
       WHEN is_reference = 0 AND attribute <> '(all)' AND reference_group IS NULL
         THEN 'there is no reference group'
       WHEN is_reference = 0 AND attribute <> '(all)' AND difference_change IS NULL
         THEN 'in one of the models, the reference has ' || undefined_when
       WHEN ABS(n_missing_prediction - first_n_missing_prediction)
              > 1e-9 * (n_missing_prediction + first_n_missing_prediction)
         THEN 'the models lack a prediction for different rows, which may account for the change'
       WHEN is_reference = 0 AND attribute <> '(all)'
              AND ratio_change_low + ratio_change_high IS NULL
         THEN 'the reference''s value is 0 in one of the models, so there is no ratio' END AS reason
FROM gap_changes_2
ORDER BY CASE WHEN model_name = 'new' THEN 1 ELSE 0 END,
  CASE WHEN attribute = 'sex' THEN 1 ELSE 0 END, group_name, group_key, metric_number
