/* fairsql 0.2.0: findings */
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
           THEN CASE WHEN NOT TYPEOF(by_sex) IN ('DOUBLE', 'FLOAT') THEN CAST(by_sex AS TEXT)
                     WHEN NOT CAST(by_sex AS TEXT) LIKE '%nan'
                       THEN REGEXP_REPLACE(CAST(by_sex AS TEXT), '[.]0$', '') END END AS by_sex,
    CASE WHEN TYPEOF(label) IN ('DOUBLE', 'FLOAT')
           THEN REGEXP_REPLACE(CAST(label AS TEXT), '[.]0$', '')
         ELSE CAST(label AS TEXT) END AS label,
    CASE WHEN TYPEOF(prediction) IN ('DOUBLE', 'FLOAT')
           THEN REGEXP_REPLACE(CAST(prediction AS TEXT), '[.]0$', '')
         ELSE CAST(prediction AS TEXT) END AS prediction
  FROM scanned CROSS JOIN groupings
), tally AS (
  /* Counts and sums by group and raw outcome. All else derives from these. */
  SELECT by_sex, attribute, CAST(SUM(n_rows) AS BIGINT) AS n_rows,
    CASE WHEN attribute = 'sex' THEN COALESCE(by_sex, '(missing)') ELSE '(all)' END AS group_name,
    CASE WHEN attribute = 'sex'
           THEN 'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null')
         ELSE '(all)' END AS group_key,
    LOWER(TRIM(label)) AS label_text, LOWER(TRIM(prediction)) AS prediction_text,
    TRY_CAST(label AS DOUBLE) AS label_number, TRY_CAST(prediction AS DOUBLE) AS prediction_number
  FROM group_cells
  GROUP BY by_sex, label, prediction, attribute
), readings AS (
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
), outcomes AS (
  /* Each cell's weight and bin, and what makes it invalid, if anything. */
  SELECT label, prediction, attribute, group_name, group_key, eligible,
    CAST(n_rows AS DOUBLE) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative'
         WHEN prediction = -1 OR (prediction_number = -1 AND any_prediction_zero = 1)
           THEN 'the prediction column holds values that are not known as positive or negative' END
      AS flaw
  FROM readings
), problems AS (
  /* A flaw in an outcome puts every group in doubt. */
  SELECT label, prediction, attribute, group_name, group_key, eligible, weight, flaw,
    MIN(flaw) OVER () AS problem
  FROM outcomes
), counts AS (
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
), pooled_counts AS (
  /* Beside each count, those of the whole slice. */
  SELECT attribute, group_key, group_name, eligible, problem, n, fp, tn, n_selected, n_invalid,
    n_with_prediction,
    SUM(n_selected) OVER (PARTITION BY attribute) AS positive_rows,
    SUM(tp + fp) OVER (PARTITION BY attribute) AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER (PARTITION BY attribute) AS negative_rows,
    SUM(tn + fn) OVER (PARTITION BY attribute) AS negative_labels
  FROM counts
), slice_facts AS (
  /* Whether the slice's labels and bins can bear its metrics. */
  SELECT attribute, group_key, group_name, eligible, problem, n, fp, tn, n_selected, n_invalid,
    n_with_prediction,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND NOT positive_rows < 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND NOT negative_rows < 10 - 1e-9 THEN 'negative' END AS unlabelled_side
  FROM pooled_counts
), marked_groups AS (
  /* The reference is the largest group that may be one; ties break by name. */
  /* Each group's metrics. An empty denominator gives NULL. */
  SELECT attribute, group_key, group_name, problem, fp, tn, n_invalid, n_with_prediction,
    unlabelled_side, CAST(1.95996398454005e0 AS DOUBLE) AS z,
    CASE WHEN DENSE_RANK()
                OVER (PARTITION BY attribute ORDER BY eligible DESC, n DESC, group_name, group_key)
                = 1 THEN eligible
         ELSE 0 END AS is_reference,
    n_selected / NULLIF(n_with_prediction, 0) AS selection_rate,
    CASE WHEN unlabelled_side IS NULL THEN fp / NULLIF(fp + tn, 0) END AS fpr
  FROM slice_facts
), metric_list AS (
  SELECT * FROM (VALUES
    ('selection_rate', 1, 'no predictions'), ('fpr', 2, 'no negative labels')
  ) AS list(metric, metric_number, undefined_when)
), estimates AS (
  /* A row for each metric. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, z, n_invalid,
    metric, metric_number, undefined_when,
    CASE WHEN metric = 'fpr' THEN fpr ELSE selection_rate END AS estimate,
    CASE WHEN metric = 'fpr' THEN tn + fp ELSE n_with_prediction END AS n
  FROM marked_groups CROSS JOIN metric_list
  WHERE attribute <> '(all)'
), spreads AS (
  /* How much each estimate varies. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, z, n_invalid,
    metric, metric_number, undefined_when, estimate, n,
    SQRT(ABS(n * estimate * (1 - estimate) + z * z / 4)) AS spread
  FROM estimates
), intervals AS (
  /* Wilson's interval for a proportion, Student's for a mean, or a margin. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, undefined_when, estimate, n,
    n * POWER(estimate, 2) / NULLIF(n * estimate + z * z / 2 + z * spread, 0) AS low,
    1 - n * POWER(1 - estimate, 2) / NULLIF(n * (1 - estimate) + z * z / 2 + z * spread, 0) AS high
  FROM spreads
), pairs AS (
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
), gaps AS (
  /* Each gap, and how far the two intervals reach. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, undefined_when, estimate, n, low, high, reference_group, reference_value,
    reference_size, reference_invalid, estimate - reference_value AS difference,
    estimate - low AS below, high - estimate AS above,
    low * (2 * estimate - low) AS low_term,
    reference_value - reference_low AS reference_below,
    reference_high - reference_value AS reference_above,
    reference_low * (2 * reference_value - reference_low) AS reference_low_term,
    estimate / NULLIF(reference_value, 0) AS ratio,
    CASE WHEN is_reference = 0
           THEN (estimate * n + reference_value * reference_size) / NULLIF(n + reference_size, 0)
      END AS pooled_rate,
    1 / NULLIF(n, 0) + 1 / NULLIF(reference_size, 0) AS rarity
  FROM pairs
), gap_margins AS (
  /* Its margins are recovered from those (MOVER). */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, undefined_when, estimate, n, low, high, reference_group, reference_value,
    reference_size, reference_invalid, difference, low_term, reference_low_term, ratio,
    CASE WHEN is_reference = 0 THEN difference - SQRT(POWER(below, 2) + POWER(reference_above, 2))
      END AS difference_low,
    CASE WHEN is_reference = 0 THEN difference + SQRT(POWER(above, 2) + POWER(reference_below, 2))
      END AS difference_high,
    SQRT(ABS(POWER(reference_value * below, 2) + POWER(reference_above, 2) * low_term)) AS low_root,
    SQRT(ABS(POWER(estimate * reference_below, 2) + POWER(above, 2) * reference_low_term))
      AS high_root,
    ABS(difference) / NULLIF(SQRT(ABS(pooled_rate * (1 - pooled_rate) * rarity)), 0) AS z_score
  FROM gaps
), comparisons AS (
  /* The bounds of the ratio. */
  /* Each row's limits, and why it can't be judged. */
  SELECT attribute, group_key, group_name, is_reference, metric, metric_number, undefined_when,
    estimate, n, low, high, reference_group, reference_value, difference, ratio, difference_low,
    difference_high, z_score,
    CASE WHEN is_reference = 0 AND low = 0 AND reference_value IS NOT NULL THEN 0
         WHEN is_reference = 0 THEN low_term / NULLIF(estimate * reference_value + low_root, 0) END
      AS ratio_low,
    CASE WHEN is_reference = 0
           THEN (estimate * reference_value + high_root) / NULLIF(reference_low_term, 0) END
      AS ratio_high,
    CAST(0.8 AS DOUBLE) AS min_ratio, CAST(1.25 AS DOUBLE) AS max_ratio,
    CASE WHEN problem IS NOT NULL THEN problem
         WHEN n_invalid > 0 OR reference_invalid > 0
           THEN 'invalid values in this group or its reference'
         WHEN NOT unlabelled_side IS NULL AND metric = 'fpr'
           THEN 'nearly all rows predicted ' || unlabelled_side || ' lack a label'
         WHEN is_reference = 1 THEN NULL
         WHEN reference_group IS NULL THEN 'the reference group is absent'
         WHEN estimate IS NULL THEN undefined_when
         WHEN reference_value IS NULL THEN 'the reference has ' || undefined_when
         WHEN estimate = 0 AND reference_value = 0
           THEN 'both values are 0, so there is no ratio; use max_difference' END AS why_undefined,
    CASE WHEN n < 10 - 1e-9 OR reference_size < 10 - 1e-9 THEN 1 ELSE 0 END AS is_small,
    4 / NULLIF(4 + z_score, 0) AS t
  FROM gap_margins
), verdicts AS (
  /* An undefined number is never a pass. */
  SELECT attribute, group_key, group_name, metric, metric_number, undefined_when, estimate, n,
    low, high, reference_group, reference_value, difference, ratio, difference_low, difference_high,
    z_score, ratio_low, ratio_high, why_undefined, is_small, t,
    CASE WHEN why_undefined IS NOT NULL THEN 'undefined'
         WHEN is_reference = 1 THEN 'reference'
         WHEN is_small = 1 THEN 'inconclusive'
         WHEN ratio_high < min_ratio - 1e-12 OR ratio_low > max_ratio + 1e-12 THEN 'fail'
         WHEN ratio_low >= min_ratio - 1e-12 AND ratio_high <= max_ratio + 1e-12 THEN 'pass'
         ELSE 'inconclusive' END AS verdict,
    GREATEST(COALESCE(ratio_low, 0), 1e-12) / NULLIF(max_ratio, 0) AS times_over,
    min_ratio / NULLIF(GREATEST(COALESCE(ratio_high, 1e12), 1e-12), 0) AS times_under,
    -1.612085330363e0 + 0.9999821271519e0 * t + 0.4378646410143e0 * POWER(t, 2)
      + 0.20402154377e0 * POWER(t, 3) + 0.105254373732e0 * POWER(t, 4)
      - 0.1834518258717e0 * POWER(t, 5) + 0.5827679568367e0 * POWER(t, 6)
      - 1.706676687713e0 * POWER(t, 7) + 2.989161299834e0 * POWER(t, 8)
      - 3.736805795165e0 * POWER(t, 9) + 2.842300509996e0 * POWER(t, 10)
      - 0.8193304523677e0 * POWER(t, 11) - 0.3682353543508e0 * POWER(t, 12)
      + 0.3367131548183e0 * POWER(t, 13) - 0.07148016140931e0 * POWER(t, 14) AS log_tail
  FROM comparisons
), explained AS (
  /* Why, and by how much. */
  SELECT attribute, group_name, group_key, metric, n, low, high, reference_group, reference_value,
    difference, difference_low, difference_high, ratio, ratio_low, ratio_high, verdict,
    metric_number, estimate AS value,
    CASE WHEN verdict = 'reference' AND estimate IS NULL THEN undefined_when
         WHEN verdict <> 'inconclusive' THEN why_undefined
         WHEN is_small = 1 THEN 'a denominator is under min_group_size (10)'
         ELSE 'the interval straddles a limit' END AS reason,
    CASE WHEN verdict = 'fail' THEN LN(GREATEST(times_over, times_under)) / 0.22314355131421e0 END
      AS excess,
    CASE WHEN z_score < 1e-9 THEN 1
         WHEN z_score > 37 THEN 0
         ELSE t * EXP(log_tail - z_score * z_score / 2) END AS p_value
  FROM verdicts
), failures AS (
  /* The failing comparisons, the furthest beyond the tolerance first. */
  SELECT attribute, group_name, group_key, metric, n, value, low, high, reference_group,
    reference_value, difference, difference_low, difference_high, ratio, ratio_low, ratio_high,
    p_value, verdict, reason, excess,
    ROW_NUMBER()
      OVER (ORDER BY FLOOR(COALESCE(excess, 0) * 1e9 + 0.5) DESC, CASE WHEN attribute = 'sex' THEN 1 ELSE 0 END, group_name, group_key, metric_number)
      AS place
  FROM explained
  WHERE verdict = 'fail'
)
SELECT attribute, group_name, group_key, metric, CAST(n AS BIGINT) AS n, value, low, high,
  reference_group, reference_value, difference, difference_low, difference_high, ratio, ratio_low,
  ratio_high, CAST(NULL AS DOUBLE) AS standardized_difference,
  CAST(NULL AS DOUBLE) AS standardized_difference_low,
  CAST(NULL AS DOUBLE) AS standardized_difference_high, p_value, verdict, reason, excess,
  CAST(place AS BIGINT) AS rank
FROM failures
ORDER BY place
