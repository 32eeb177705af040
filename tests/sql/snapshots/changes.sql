/* fairsql 0.2.0: changes. On a large table, SET jit = off first */
WITH source_rows AS (
  /* The columns in use. Nothing else reads the source. */
  SELECT "loans"."sex" AS by_sex, "loans"."defaulted" AS label,
    "loans"."declined" AS prediction_1, CAST("loans"."risk" AS DOUBLE PRECISION) AS score_2
  FROM "loans"
  OFFSET CAST('0' AS BIGINT)
), models AS (
  SELECT * FROM (VALUES (1), (2)) AS list(model_number)
), model_rows AS (
  /* Each row once for each model, with that model's output. */
  SELECT by_sex, label, prediction_1, model_number,
    CASE WHEN model_number = 2 THEN score_2 END AS score
  FROM source_rows CROSS JOIN models
  OFFSET CAST('0' AS BIGINT)
), row_cells AS (
  /* The cell that each row falls in. A score of NaN or infinity has none. */
  SELECT by_sex, label, prediction_1,
    CASE WHEN score BETWEEN -1e50 AND 1e50 THEN CASE WHEN score < 0.5e0 THEN 0 ELSE 1 END END
      AS score_cell,
    model_number
  FROM model_rows
  OFFSET CAST('0' AS BIGINT)
), scanned AS MATERIALIZED (
  /* The one scan: the rows, counted by their raw values. */
  SELECT by_sex, label, prediction_1, score_cell, model_number, COUNT(*) AS n_rows
  FROM row_cells
  GROUP BY by_sex, label, prediction_1, score_cell, model_number
), cells AS MATERIALIZED (
  /* Values as text, so that what follows suits any type. */
  SELECT score_cell, n_rows,
    CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
           THEN CAST(by_sex AS TEXT) COLLATE "C" END AS by_sex,
    CAST(label AS TEXT) COLLATE "C" AS label,
    CASE WHEN model_number = 1 THEN 'old' WHEN model_number = 2 THEN 'new' END COLLATE "C"
      AS model_name,
    CASE WHEN model_number = 1 THEN CAST(prediction_1 AS TEXT) COLLATE "C" END AS prediction,
    CAST(prediction_1 AS TEXT) COLLATE "C" AS first_prediction
  FROM scanned
), groupings AS (
  SELECT * FROM (VALUES ('(all)'), ('sex')) AS list(attribute)
), group_cells AS (
  /* Each cell as text, once for every grouping, with the other attributes blanked. */
  SELECT label, score_cell, n_rows, model_name, prediction, first_prediction, attribute,
    CASE WHEN attribute = 'sex' THEN by_sex END AS by_sex
  FROM cells CROSS JOIN groupings
), tally AS MATERIALIZED (
  /* Counts and sums by group and raw outcome. All else derives from these. */
  SELECT by_sex, score_cell, model_name, attribute, CAST(SUM(n_rows) AS BIGINT) AS n_rows,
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
  GROUP BY by_sex, label, score_cell, model_name, prediction, first_prediction, attribute
), readings AS MATERIALIZED (
  /* 1, 1.0, true and Yes are all 1. NULL is missing, and -1 is invalid. */
  SELECT score_cell, model_name, attribute, n_rows, group_name, group_key, label_number,
    prediction_number,
    CASE WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 1
         WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END
      AS label,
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
    CASE WHEN by_sex IS NULL AND attribute = 'sex' THEN 0 ELSE 1 END AS eligible,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER (PARTITION BY model_name)
      AS any_label_zero,
    MAX(CASE WHEN prediction_number = 0 THEN 1 ELSE 0 END) OVER (PARTITION BY model_name)
      AS any_prediction_zero
  FROM tally
), outcomes AS MATERIALIZED (
  /* Each cell's weight and bin, and what makes it invalid, if anything. */
  SELECT label, score_cell, model_name, prediction, first_prediction, attribute, group_name,
    group_key, eligible, CAST(n_rows AS DOUBLE PRECISION) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative'
         WHEN prediction = -1 OR (prediction_number = -1 AND any_prediction_zero = 1)
           THEN 'the prediction column holds values that are not known as positive or negative' END
      AS flaw
  FROM readings
), problems AS MATERIALIZED (
  /* A flaw in an outcome puts every group in doubt. */
  SELECT label, score_cell, model_name, prediction, first_prediction, attribute, group_name,
    group_key, eligible, weight, flaw,
    MIN(flaw) OVER (PARTITION BY model_name) AS problem
  FROM outcomes
), cuts AS (
  SELECT * FROM (VALUES ('old', 0), ('new', 1)) AS list(cut_model, edge)
), decisions AS (
  /* Each model's rows that are predicted positive, at each of its cuts. */
  SELECT label, model_name, first_prediction, attribute, group_name, group_key, eligible, weight,
    flaw, problem,
    CASE WHEN model_name = 'new'
           THEN CASE WHEN score_cell >= edge THEN 1 WHEN score_cell < edge THEN 0 END
         ELSE prediction END AS prediction
  FROM problems
  JOIN cuts
    ON cut_model = model_name
), counts AS MATERIALIZED (
  /* Each group's counts and sums. */
  SELECT model_name, attribute, group_key, group_name, eligible, problem, SUM(weight) AS n,
    SUM(CASE WHEN flaw IS NULL AND prediction IS NULL THEN weight ELSE 0 END)
      AS n_missing_prediction,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 1 THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 0 THEN weight ELSE 0 END) AS fn,
    SUM(CASE WHEN flaw IS NULL AND prediction = 1 THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END)
      AS n_with_prediction,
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
      AS fp_was_fp
  FROM decisions
  GROUP BY model_name, attribute, group_key, group_name, eligible, problem
), pooled_counts AS MATERIALIZED (
  /* Beside each count, those of the whole slice. */
  SELECT model_name, attribute, group_key, group_name, eligible, problem, n, n_missing_prediction,
    fp, tn, n_invalid, first_fp, first_tn, tn_was_tn, tn_was_fp, fp_was_tn, fp_was_fp,
    SUM(n_selected) OVER (PARTITION BY model_name, attribute) AS positive_rows,
    SUM(tp + fp) OVER (PARTITION BY model_name, attribute) AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER (PARTITION BY model_name, attribute) AS negative_rows,
    SUM(tn + fn) OVER (PARTITION BY model_name, attribute) AS negative_labels
  FROM counts
), slice_facts AS MATERIALIZED (
  /* Whether the slice's labels and bins can bear its metrics. */
  SELECT model_name, attribute, group_key, group_name, eligible, problem, n, n_missing_prediction,
    fp, tn, n_invalid, first_fp, first_tn, tn_was_tn, tn_was_fp, fp_was_tn, fp_was_fp,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND NOT positive_rows < 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND NOT negative_rows < 10 - 1e-9 THEN 'negative' END AS unlabelled_side
  FROM pooled_counts
), marked_groups AS MATERIALIZED (
  /* The reference is the largest group that may be one; ties break by name. */
  /* Each group's metrics. An empty denominator gives NULL. */
  SELECT model_name, attribute, group_key, group_name, problem, n_missing_prediction, fp, tn,
    n_invalid, first_fp, first_tn, tn_was_tn, tn_was_fp, fp_was_tn, fp_was_fp, unlabelled_side,
    CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z,
    CASE WHEN DENSE_RANK()
                OVER (PARTITION BY model_name, attribute
                      ORDER BY eligible DESC, n DESC, group_name, group_key) = 1 THEN eligible
         ELSE 0 END AS is_reference,
    CASE WHEN unlabelled_side IS NULL THEN fp / NULLIF(fp + tn, 0) END AS fpr,
    COALESCE(fp / NULLIF(fp + (tn + 1), 0) - fp / NULLIF(fp + tn, 0), 0) AS fpr_pull_tn,
    COALESCE((fp + 1) / NULLIF(fp + 1 + tn, 0) - fp / NULLIF(fp + tn, 0), 0) AS fpr_pull_fp,
    COALESCE(first_fp / NULLIF(first_fp + (first_tn + 1), 0) - first_fp / NULLIF(first_fp + first_tn, 0), 0)
      AS fpr_first_pull_tn,
    COALESCE((first_fp + 1) / NULLIF(first_fp + 1 + first_tn, 0) - first_fp / NULLIF(first_fp + first_tn, 0), 0)
      AS fpr_first_pull_fp
  FROM slice_facts
), derived_metrics AS MATERIALIZED (
  /* What follows from them. */
  SELECT model_name, attribute, group_key, group_name, problem, n_missing_prediction, fp, tn,
    n_invalid, unlabelled_side, z, is_reference, fpr,
    tn * POWER(fpr_pull_tn, 2) + fp * POWER(fpr_pull_fp, 2) AS fpr_own_spread,
    first_tn * POWER(fpr_first_pull_tn, 2) + first_fp * POWER(fpr_first_pull_fp, 2)
      AS fpr_first_spread,
    tn_was_tn * fpr_pull_tn * fpr_first_pull_tn + tn_was_fp * fpr_pull_tn * fpr_first_pull_fp
      + fp_was_tn * fpr_pull_fp * fpr_first_pull_tn + fp_was_fp * fpr_pull_fp * fpr_first_pull_fp
      AS fpr_covariance,
    POWER(ABS(fpr_pull_fp - fpr_pull_tn), 2) AS fpr_flip_square
  FROM marked_groups
), metric_list AS (
  SELECT * FROM (VALUES
    ('fpr', 1, 'no negative labels')
  ) AS list(metric, metric_number, undefined_when)
), estimates AS MATERIALIZED (
  /* A row for each metric. */
  SELECT model_name, attribute, group_key, group_name, problem, unlabelled_side, is_reference, z,
    n_invalid, n_missing_prediction, metric, metric_number, undefined_when, fpr AS estimate,
    tn + fp AS n,
    fpr_covariance / NULLIF(SQRT(ABS(fpr_own_spread)) * SQRT(ABS(fpr_first_spread)), 0)
      AS correlation,
    fpr_flip_square / NULLIF(SQRT(ABS(fpr_own_spread)) * SQRT(ABS(fpr_first_spread)), 0) AS damping
  FROM derived_metrics CROSS JOIN metric_list
), spreads AS MATERIALIZED (
  /* How much each estimate varies. */
  SELECT model_name, attribute, group_key, group_name, problem, unlabelled_side, is_reference, z,
    n_invalid, n_missing_prediction, metric, metric_number, undefined_when, estimate, n,
    correlation, damping,
    SQRT(ABS(n * estimate * (1 - estimate) + z * z / 4)) AS spread
  FROM estimates
), intervals AS MATERIALIZED (
  /* Wilson's interval for a proportion, Student's for a mean, or a margin. */
  SELECT model_name, attribute, group_key, group_name, problem, unlabelled_side, is_reference,
    n_invalid, n_missing_prediction, metric, metric_number, undefined_when, estimate, correlation,
    damping,
    n * POWER(estimate, 2) / NULLIF(n * estimate + z * z / 2 + z * spread, 0) AS low,
    1 - n * POWER(1 - estimate, 2) / NULLIF(n * (1 - estimate) + z * z / 2 + z * spread, 0) AS high
  FROM spreads
), pairs AS MATERIALIZED (
  /* Beside each estimate, the reference's. */
  SELECT model_name, attribute, group_key, group_name, problem, unlabelled_side, is_reference,
    n_invalid, n_missing_prediction, metric, metric_number, undefined_when, estimate, correlation,
    damping, low, high,
    MAX(CASE WHEN is_reference = 1 THEN group_name END)
      OVER (PARTITION BY model_name, attribute, metric) AS reference_group,
    MAX(CASE WHEN is_reference = 1 THEN estimate END)
      OVER (PARTITION BY model_name, attribute, metric) AS reference_value,
    MAX(CASE WHEN is_reference = 1 THEN low END) OVER (PARTITION BY model_name, attribute, metric)
      AS reference_low,
    MAX(CASE WHEN is_reference = 1 THEN high END) OVER (PARTITION BY model_name, attribute, metric)
      AS reference_high,
    MAX(CASE WHEN is_reference = 1 THEN n_invalid END)
      OVER (PARTITION BY model_name, attribute, metric) AS reference_invalid,
    MAX(CASE WHEN is_reference = 1 THEN correlation END)
      OVER (PARTITION BY model_name, attribute, metric) AS reference_correlation,
    MAX(CASE WHEN is_reference = 1 THEN damping END)
      OVER (PARTITION BY model_name, attribute, metric) AS reference_damping
  FROM intervals
), gaps AS MATERIALIZED (
  /* Each gap, and how far the two intervals reach. */
  SELECT model_name, attribute, group_key, group_name, problem, unlabelled_side, is_reference,
    n_invalid, n_missing_prediction, metric, metric_number, undefined_when, estimate, correlation,
    damping, low, high, reference_group, reference_value, reference_low, reference_high,
    reference_invalid, reference_correlation, reference_damping,
    estimate - reference_value AS difference, estimate - low AS below, high - estimate AS above,
    low * (2 * estimate - low) AS low_term,
    reference_value - reference_low AS reference_below,
    reference_high - reference_value AS reference_above,
    reference_low * (2 * reference_value - reference_low) AS reference_low_term,
    estimate / NULLIF(reference_value, 0) AS ratio
  FROM pairs
), gap_margins AS MATERIALIZED (
  /* Its margins are recovered from those (MOVER). */
  SELECT model_name, attribute, group_key, group_name, problem, unlabelled_side, is_reference,
    n_invalid, n_missing_prediction, metric, metric_number, undefined_when, estimate, correlation,
    damping, low, high, reference_group, reference_value, reference_low, reference_high,
    reference_invalid, reference_correlation, reference_damping, difference, low_term,
    reference_low_term, ratio,
    SQRT(ABS(POWER(reference_value * below, 2) + POWER(reference_above, 2) * low_term)) AS low_root,
    SQRT(ABS(POWER(estimate * reference_below, 2) + POWER(above, 2) * reference_low_term))
      AS high_root
  FROM gaps
), comparisons AS MATERIALIZED (
  /* The bounds of the ratio. */
  SELECT model_name, attribute, group_key, group_name, problem, unlabelled_side, is_reference,
    n_invalid, n_missing_prediction, metric, metric_number, undefined_when, estimate, correlation,
    damping, low, high, reference_group, reference_value, reference_low, reference_high,
    reference_invalid, reference_correlation, reference_damping, difference, ratio,
    CASE WHEN is_reference = 0 AND low = 0 AND reference_value IS NOT NULL THEN 0
         WHEN is_reference = 0 THEN low_term / NULLIF(estimate * reference_value + low_root, 0) END
      AS ratio_low,
    CASE WHEN is_reference = 0
           THEN (estimate * reference_value + high_root) / NULLIF(reference_low_term, 0) END
      AS ratio_high
  FROM gap_margins
), first_model AS MATERIALIZED (
  /* Beside each estimate and gap, the first model's. */
  SELECT model_name, attribute, group_key, group_name, problem, unlabelled_side, is_reference,
    n_invalid, n_missing_prediction, metric, metric_number, undefined_when, estimate, low, high,
    reference_group, reference_value, reference_low, reference_high, reference_invalid, difference,
    ratio, ratio_low, ratio_high,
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
    MAX(CASE WHEN model_name = 'old' THEN n_missing_prediction END)
      OVER (PARTITION BY attribute, group_key, metric) AS first_n_missing_prediction,
    MAX(CASE WHEN model_name = 'old' THEN ratio END)
      OVER (PARTITION BY attribute, group_key, metric) AS first_ratio,
    MAX(CASE WHEN model_name = 'old' THEN ratio_low END)
      OVER (PARTITION BY attribute, group_key, metric) AS first_ratio_low,
    MAX(CASE WHEN model_name = 'old' THEN ratio_high END)
      OVER (PARTITION BY attribute, group_key, metric) AS first_ratio_high,
    MAX(CASE WHEN model_name = 'old' THEN CASE WHEN problem IS NOT NULL THEN problem WHEN n_invalid > 0 OR reference_invalid > 0 THEN 'invalid values in this group or its reference' WHEN NOT unlabelled_side IS NULL THEN 'nearly all rows predicted ' || unlabelled_side || ' lack a label' ELSE '' END END)
      OVER (PARTITION BY attribute, group_key, metric) AS first_problem,
    CASE WHEN correlation - damping > 1 THEN 1
         WHEN correlation > damping THEN correlation - damping
         WHEN correlation < 0 THEN correlation
         ELSE 0 END AS rho,
    CASE WHEN reference_correlation - reference_damping > 1 THEN 1
         WHEN reference_correlation > reference_damping
           THEN reference_correlation - reference_damping
         WHEN reference_correlation < 0 THEN reference_correlation
         ELSE 0 END AS reference_rho
  FROM comparisons
), own_changes AS MATERIALIZED (
  /* Each change, with margins from the two intervals and their correlation (MOVER). */
  SELECT model_name, attribute, group_key, group_name, is_reference, n_missing_prediction, metric,
    metric_number, undefined_when, estimate, reference_group, ratio, ratio_low, ratio_high,
    first_value, first_n_missing_prediction, first_ratio, first_ratio_low, first_ratio_high, rho,
    reference_rho, estimate - first_value AS change,
    estimate - first_value
      - SQRT(ABS(POWER(estimate - low, 2) + POWER(first_high - first_value, 2) - 2 * rho * (estimate - low) * (first_high - first_value)))
      AS change_low,
    estimate - first_value
      + SQRT(ABS(POWER(high - estimate, 2) + POWER(first_value - first_low, 2) - 2 * rho * (high - estimate) * (first_value - first_low)))
      AS change_high,
    reference_value - first_reference_value AS reference_change,
    reference_value - first_reference_value
      - SQRT(ABS(POWER(reference_value - reference_low, 2) + POWER(first_reference_high - first_reference_value, 2) - 2 * reference_rho * (reference_value - reference_low) * (first_reference_high - first_reference_value)))
      AS reference_change_low,
    reference_value - first_reference_value
      + SQRT(ABS(POWER(reference_high - reference_value, 2) + POWER(first_reference_value - first_reference_low, 2) - 2 * reference_rho * (reference_high - reference_value) * (first_reference_value - first_reference_low)))
      AS reference_change_high,
    difference - first_difference AS difference_change,
    (high - low) / NULLIF(estimate, 0) AS own_width,
    (first_high - first_low) / NULLIF(first_value, 0) AS first_width,
    (reference_high - reference_low) / NULLIF(reference_value, 0) AS theirs_width,
    (first_reference_high - first_reference_low) / NULLIF(first_reference_value, 0)
      AS their_first_width,
    ratio - first_ratio AS ratio_change,
    CASE WHEN problem IS NOT NULL THEN problem
         WHEN n_invalid > 0 OR reference_invalid > 0
           THEN 'invalid values in this group or its reference'
         WHEN NOT unlabelled_side IS NULL
           THEN 'nearly all rows predicted ' || unlabelled_side || ' lack a label'
         WHEN first_problem <> '' THEN 'in the first model: ' || first_problem
         WHEN estimate IS NULL THEN undefined_when
         WHEN first_value IS NULL THEN 'the first model has ' || undefined_when END AS why_not
  FROM first_model
  WHERE NOT model_name = 'old'
), gap_changes AS MATERIALIZED (
  /* The same for the difference and the ratio. */
  SELECT model_name, attribute, group_key, group_name, is_reference, n_missing_prediction, metric,
    metric_number, undefined_when, estimate, reference_group, ratio, ratio_low, ratio_high,
    first_value, first_n_missing_prediction, first_ratio, first_ratio_low, first_ratio_high, change,
    change_low, change_high, difference_change, ratio_change, why_not,
    change - reference_change
      - SQRT(ABS(POWER(change - change_low, 2) + POWER(reference_change_high - reference_change, 2) - 2 * 0 * (change - change_low) * (reference_change_high - reference_change)))
      AS difference_change_low,
    change - reference_change
      + SQRT(ABS(POWER(change_high - change, 2) + POWER(reference_change - reference_change_low, 2) - 2 * 0 * (change_high - change) * (reference_change - reference_change_low)))
      AS difference_change_high,
    COALESCE((rho * own_width * first_width + reference_rho * theirs_width * their_first_width) / NULLIF(SQRT((POWER(own_width, 2) + POWER(theirs_width, 2)) * (POWER(first_width, 2) + POWER(their_first_width, 2))), 0), 0)
      AS ratio_rho
  FROM own_changes
), gap_changes_2 AS MATERIALIZED (
  /* The same for the difference and the ratio. */
  SELECT model_name, attribute, group_key, group_name, is_reference, n_missing_prediction, metric,
    metric_number, undefined_when, estimate, reference_group, first_value,
    first_n_missing_prediction, change, change_low, change_high, difference_change, ratio_change,
    why_not, difference_change_low, difference_change_high,
    ratio - first_ratio
      - SQRT(ABS(POWER(ratio - ratio_low, 2) + POWER(first_ratio_high - first_ratio, 2) - 2 * ratio_rho * (ratio - ratio_low) * (first_ratio_high - first_ratio)))
      AS ratio_change_low,
    ratio - first_ratio
      + SQRT(ABS(POWER(ratio_high - ratio, 2) + POWER(first_ratio - first_ratio_low, 2) - 2 * ratio_rho * (ratio_high - ratio) * (first_ratio - first_ratio_low)))
      AS ratio_change_high
  FROM gap_changes
)
SELECT model_name AS "model", attribute, group_name, group_key, metric, estimate AS value,
  first_value,
  CASE WHEN why_not IS NULL THEN change END AS change,
  CASE WHEN 1 = 0 THEN CASE WHEN why_not IS NULL THEN change END
       WHEN why_not IS NULL THEN change_low END AS change_low,
  CASE WHEN 1 = 0 THEN CASE WHEN why_not IS NULL THEN change END
       WHEN why_not IS NULL THEN change_high END AS change_high,
  CASE WHEN why_not IS NULL AND is_reference = 0 AND attribute <> '(all)' THEN difference_change
    END AS difference_change,
  CASE WHEN 1 = 0
         THEN CASE WHEN why_not IS NULL AND is_reference = 0 AND attribute <> '(all)'
                     THEN difference_change END
       WHEN why_not IS NULL AND is_reference = 0 AND attribute <> '(all)'
         THEN difference_change_low END AS difference_change_low,
  CASE WHEN 1 = 0
         THEN CASE WHEN why_not IS NULL AND is_reference = 0 AND attribute <> '(all)'
                     THEN difference_change END
       WHEN why_not IS NULL AND is_reference = 0 AND attribute <> '(all)'
         THEN difference_change_high END AS difference_change_high,
  CASE WHEN why_not IS NULL AND is_reference = 0 AND attribute <> '(all)' THEN ratio_change END
    AS ratio_change,
  CASE WHEN 1 = 0
         THEN CASE WHEN why_not IS NULL AND is_reference = 0 AND attribute <> '(all)'
                     THEN ratio_change END
       WHEN why_not IS NULL AND is_reference = 0 AND attribute <> '(all)' THEN ratio_change_low
    END AS ratio_change_low,
  CASE WHEN 1 = 0
         THEN CASE WHEN why_not IS NULL AND is_reference = 0 AND attribute <> '(all)'
                     THEN ratio_change END
       WHEN why_not IS NULL AND is_reference = 0 AND attribute <> '(all)' THEN ratio_change_high
    END AS ratio_change_high,
  1 = 1 AS paired,
  CASE WHEN attribute <> '(all)' THEN reference_group END AS reference_group,
  CASE WHEN why_not IS NOT NULL THEN why_not
       WHEN is_reference = 0 AND attribute <> '(all)' AND reference_group IS NULL
         THEN 'there is no reference group'
       WHEN is_reference = 0 AND attribute <> '(all)' AND difference_change IS NULL
         THEN 'in one of the models, the reference has ' || undefined_when
       WHEN 1 = 1
              AND ABS(n_missing_prediction - first_n_missing_prediction)
                    > 1e-9 * (n_missing_prediction + first_n_missing_prediction)
         THEN 'the models lack a prediction for different rows, which may account for the change'
       WHEN NOT 1 = 1
         THEN 'not paired, as it is no metric of the counts: the intervals take the models apart'
       WHEN 1 = 1
              AND is_reference = 0 AND attribute <> '(all)'
                    AND ratio_change_low + ratio_change_high IS NULL
         THEN 'the reference''s value is 0 in one of the models, so there is no ratio' END
    AS reason
FROM gap_changes_2
ORDER BY CASE WHEN model_name = 'new' THEN 1 ELSE 0 END,
  CASE WHEN attribute = 'sex' THEN 1 ELSE 0 END, group_name, group_key, metric_number
