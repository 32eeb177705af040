/* fairsql 0.2.0: criteria. On a large table, SET jit = off first */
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
    SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END)
      AS n_with_prediction
  FROM problems
  GROUP BY attribute, group_key, group_name, eligible, problem
), pooled_counts AS MATERIALIZED (
  /* Beside each count, those of the whole slice. */
  SELECT attribute, group_key, group_name, eligible, problem, n, tp, fp, tn, fn, n_invalid,
    SUM(n_selected) OVER (PARTITION BY attribute) AS positive_rows,
    SUM(tp + fp) OVER (PARTITION BY attribute) AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER (PARTITION BY attribute) AS negative_rows,
    SUM(tn + fn) OVER (PARTITION BY attribute) AS negative_labels
  FROM counts
), slice_facts AS MATERIALIZED (
  /* Whether the slice's labels and bins can bear its metrics. */
  SELECT attribute, group_key, group_name, eligible, problem, n, tp, fp, tn, fn, n_invalid,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND NOT positive_rows < 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND NOT negative_rows < 10 - 1e-9 THEN 'negative' END AS unlabelled_side
  FROM pooled_counts
), marked_groups AS MATERIALIZED (
  /* The reference is the largest group that may be one; ties break by name. */
  /* Each group's metrics. An empty denominator gives NULL. */
  SELECT attribute, group_key, group_name, problem, tp, fp, tn, fn, n_invalid, unlabelled_side,
    CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z,
    CASE WHEN DENSE_RANK()
                OVER (PARTITION BY attribute ORDER BY eligible DESC, n DESC, group_name, group_key)
                = 1 THEN eligible
         ELSE 0 END AS is_reference,
    CASE WHEN unlabelled_side IS NULL THEN tp / NULLIF(tp + fn, 0) END AS tpr,
    CASE WHEN unlabelled_side IS NULL THEN fp / NULLIF(fp + tn, 0) END AS fpr
  FROM slice_facts
), metric_list AS (
  SELECT * FROM (VALUES
    ('tpr', 1, 'no positive labels'), ('fpr', 2, 'no negative labels')
  ) AS list(metric, metric_number, undefined_when)
), estimates AS MATERIALIZED (
  /* A row for each metric. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, z, n_invalid,
    metric, metric_number, undefined_when,
    CASE WHEN metric = 'fpr' THEN fpr ELSE tpr END AS estimate,
    CASE WHEN metric = 'fpr' THEN tn + fp ELSE fn + tp END AS n
  FROM marked_groups CROSS JOIN metric_list
  WHERE attribute <> '(all)'
), spreads AS MATERIALIZED (
  /* How much each estimate varies. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, z, n_invalid,
    metric, metric_number, undefined_when, estimate, n,
    SQRT(ABS(n * estimate * (1 - estimate) + z * z / 4)) AS spread
  FROM estimates
), intervals AS MATERIALIZED (
  /* Wilson's interval for a proportion, Student's for a mean, or a margin. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, undefined_when, estimate, n,
    n * POWER(estimate, 2) / NULLIF(n * estimate + z * z / 2 + z * spread, 0) AS low,
    1 - n * POWER(1 - estimate, 2) / NULLIF(n * (1 - estimate) + z * z / 2 + z * spread, 0) AS high
  FROM spreads
), pairs AS MATERIALIZED (
  /* Beside each estimate, the reference's. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, undefined_when, estimate, n, low, high,
    MAX(CASE WHEN is_reference = 1 THEN group_name END) OVER (PARTITION BY attribute, metric)
      AS reference_group,
    MAX(CASE WHEN is_reference = 1 THEN estimate END) OVER (PARTITION BY attribute, metric)
      AS reference_value,
    MAX(CASE WHEN is_reference = 1 THEN low END) OVER (PARTITION BY attribute, metric)
      AS reference_low,
    MAX(CASE WHEN is_reference = 1 THEN high END) OVER (PARTITION BY attribute, metric)
      AS reference_high,
    MAX(CASE WHEN is_reference = 1 THEN n END) OVER (PARTITION BY attribute, metric)
      AS reference_size,
    MAX(CASE WHEN is_reference = 1 THEN n_invalid END) OVER (PARTITION BY attribute, metric)
      AS reference_invalid
  FROM intervals
), gaps AS MATERIALIZED (
  /* Each gap, and how far the two intervals reach. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, undefined_when, estimate, n, low, reference_group, reference_value,
    reference_size, reference_invalid, estimate - reference_value AS difference,
    estimate - low AS below, high - estimate AS above,
    low * (2 * estimate - low) AS low_term,
    reference_value - reference_low AS reference_below,
    reference_high - reference_value AS reference_above,
    reference_low * (2 * reference_value - reference_low) AS reference_low_term,
    estimate / NULLIF(reference_value, 0) AS ratio
  FROM pairs
), gap_margins AS MATERIALIZED (
  /* Its margins are recovered from those (MOVER). */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, undefined_when, estimate, n, low, reference_group, reference_value,
    reference_size, reference_invalid, difference, low_term, reference_low_term, ratio,
    SQRT(ABS(POWER(reference_value * below, 2) + POWER(reference_above, 2) * low_term)) AS low_root,
    SQRT(ABS(POWER(estimate * reference_below, 2) + POWER(above, 2) * reference_low_term))
      AS high_root
  FROM gaps
), comparisons AS MATERIALIZED (
  /* The bounds of the ratio. */
  /* Each row's limits, and why it can't be judged. */
  SELECT attribute, group_key, group_name, is_reference, metric, metric_number, undefined_when,
    estimate, reference_group, reference_value, difference, ratio,
    CASE WHEN is_reference = 0 AND low = 0 AND reference_value IS NOT NULL THEN 0
         WHEN is_reference = 0 THEN low_term / NULLIF(estimate * reference_value + low_root, 0) END
      AS ratio_low,
    CASE WHEN is_reference = 0
           THEN (estimate * reference_value + high_root) / NULLIF(reference_low_term, 0) END
      AS ratio_high,
    CAST(0.8 AS DOUBLE PRECISION) AS min_ratio, CAST(1.25 AS DOUBLE PRECISION) AS max_ratio,
    CASE WHEN problem IS NOT NULL THEN problem
         WHEN n_invalid > 0 OR reference_invalid > 0
           THEN 'invalid values in this group or its reference'
         WHEN NOT unlabelled_side IS NULL
           THEN 'nearly all rows predicted ' || unlabelled_side || ' lack a label'
         WHEN is_reference = 1 THEN NULL
         WHEN reference_group IS NULL THEN 'the reference group is absent'
         WHEN estimate IS NULL THEN undefined_when
         WHEN reference_value IS NULL THEN 'the reference has ' || undefined_when
         WHEN estimate = 0 AND reference_value = 0
           THEN 'both values are 0, so there is no ratio; use max_difference' END AS why_undefined,
    CASE WHEN n < 10 - 1e-9 OR reference_size < 10 - 1e-9 THEN 1 ELSE 0 END AS is_small
  FROM gap_margins
), verdicts AS MATERIALIZED (
  /* An undefined number is never a pass. */
  SELECT attribute, group_key, group_name, metric, metric_number, undefined_when, estimate,
    reference_group, reference_value, difference, ratio, why_undefined, is_small,
    CASE WHEN why_undefined IS NOT NULL THEN 'undefined'
         WHEN is_reference = 1 THEN 'reference'
         WHEN is_small = 1 THEN 'inconclusive'
         WHEN ratio_high < min_ratio - 1e-12 OR ratio_low > max_ratio + 1e-12 THEN 'fail'
         WHEN ratio_low >= min_ratio - 1e-12 AND ratio_high <= max_ratio + 1e-12 THEN 'pass'
         ELSE 'inconclusive' END AS verdict,
    GREATEST(COALESCE(ratio_low, 0), 1e-12) / NULLIF(max_ratio, 0) AS times_over,
    min_ratio / NULLIF(GREATEST(COALESCE(ratio_high, 1e12), 1e-12), 0) AS times_under
  FROM comparisons
), explained AS MATERIALIZED (
  /* Why, and by how much. */
  SELECT attribute, group_name, group_key, metric, reference_group, reference_value, difference,
    ratio, verdict, metric_number, estimate AS value,
    CASE WHEN verdict = 'reference' AND estimate IS NULL THEN undefined_when
         WHEN verdict <> 'inconclusive' THEN why_undefined
         WHEN is_small = 1 THEN 'a denominator is under min_group_size (10)'
         ELSE 'the interval straddles a limit' END AS reason,
    CASE WHEN verdict = 'fail' THEN LN(GREATEST(times_over, times_under)) / 0.22314355131421e0 END
      AS excess
  FROM verdicts
), criterion_list AS (
  SELECT * FROM (VALUES
    ('equalized_odds', 1, 'tpr'), ('equalized_odds', 1, 'fpr')
  ) AS list(criterion, criterion_number, criterion_metric)
), criterion_metrics AS MATERIALIZED (
  /* Each criterion's metrics, the worst verdict first. */
  SELECT attribute, group_name, group_key, metric, value, reference_group, reference_value,
    difference, ratio, verdict, reason, criterion, criterion_number,
    ROW_NUMBER()
      OVER (PARTITION BY criterion, attribute, group_key
            ORDER BY CASE verdict WHEN 'fail' THEN 0 WHEN 'undefined' THEN 1 WHEN 'inconclusive' THEN 2 WHEN 'pass' THEN 3 WHEN 'reference' THEN 4 END, FLOOR(COALESCE(excess, 0) * 1e9 + 0.5) DESC, metric_number)
      AS place
  FROM explained
  JOIN criterion_list
    ON criterion_metric = metric
)
SELECT attribute, group_name, group_key, criterion, reference_group, verdict, reason, metric,
  value, reference_value, difference, ratio
FROM criterion_metrics
WHERE place = 1
ORDER BY CASE WHEN attribute = 'sex' THEN 1 ELSE 0 END, group_name, group_key, criterion_number
