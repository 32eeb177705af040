/* fairsql 0.2.0: checks. On a large table, SET jit = off first */
WITH check_list AS (
  SELECT * FROM (VALUES
    ('fpr', 'sex', '-', 'error', 0)
  ) AS list(listed_check, listed_attribute, listed_criterion, severity, is_strict)
), source_rows AS (
  /* The columns in use. Nothing else reads the source. */
  SELECT "loans"."sex" AS by_sex, "loans"."defaulted" AS label, "loans"."declined" AS prediction,
    pg_catalog.date_part('epoch', "loans"."scored_at") AS seconds
  FROM "loans"
  OFFSET CAST('0' AS BIGINT)
), row_cells AS (
  /* The cell that each row falls in. A score of NaN or infinity has none. */
  SELECT by_sex, label, prediction,
    CAST(DATE_TRUNC('MONTH', CAST(CAST('1970-01-01' AS DATE) + CAST(FLOOR(seconds / 86400) AS INT) AS TIMESTAMP)) AS DATE)
      AS period
  FROM source_rows
  OFFSET CAST('0' AS BIGINT)
), scanned AS MATERIALIZED (
  /* The one scan: the rows, counted by their raw values. */
  SELECT by_sex, label, prediction, period, COUNT(*) AS n_rows
  FROM row_cells
  GROUP BY by_sex, label, prediction, period
), groupings AS (
  SELECT * FROM (VALUES ('(all)'), ('sex')) AS list(attribute)
), group_cells AS (
  /* Each cell as text, once for every grouping, with the other attributes blanked. */
  SELECT period, n_rows, attribute,
    CASE WHEN attribute = 'sex'
           THEN CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                            OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
                       THEN CAST(by_sex AS TEXT) COLLATE "C" END END AS by_sex,
    CAST(label AS TEXT) COLLATE "C" AS label, CAST(prediction AS TEXT) COLLATE "C" AS prediction
  FROM scanned CROSS JOIN groupings
), tally AS MATERIALIZED (
  /* Counts and sums by group and raw outcome. All else derives from these. */
  SELECT by_sex, period, attribute, CAST(SUM(n_rows) AS BIGINT) AS n_rows,
    CASE WHEN attribute = 'sex' THEN COALESCE(by_sex, '(missing)') ELSE '(all)' END AS group_name,
    CASE WHEN attribute = 'sex'
           THEN 'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null')
         ELSE '(all)' END AS group_key,
    CAST(COALESCE(FLOOR(FLOOR(pg_catalog.date_part('epoch', period) / 86400) / 30.436875 + 0.5), -1000000) AS BIGINT)
      AS period_number,
    LOWER(TRIM(label)) AS label_text, LOWER(TRIM(prediction)) AS prediction_text,
    CASE WHEN label
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(label AS DOUBLE PRECISION) END AS label_number,
    CASE WHEN prediction
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(prediction AS DOUBLE PRECISION) END AS prediction_number
  FROM group_cells
  GROUP BY by_sex, label, prediction, period, attribute
), readings AS MATERIALIZED (
  /* 1, 1.0, true and Yes are all 1. NULL is missing, and -1 is invalid. */
  SELECT period, attribute, n_rows, group_name, group_key, period_number, label_number,
    prediction_number,
    CASE WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 1
         WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END
      AS label,
    CASE WHEN prediction_text IN ('true', 't', 'yes', 'y') OR prediction_number = 1 THEN 1
         WHEN prediction_text IN ('false', 'f', 'no', 'n') OR prediction_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(prediction_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END
      AS prediction,
    CASE WHEN by_sex IS NULL AND attribute = 'sex' THEN 0 ELSE 1 END AS eligible,
    CASE WHEN by_sex IS NULL AND attribute = 'sex' THEN 0 ELSE 1 END AS is_named,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero,
    MAX(CASE WHEN prediction_number = 0 THEN 1 ELSE 0 END) OVER () AS any_prediction_zero
  FROM tally
), outcomes AS MATERIALIZED (
  /* Each cell's weight and bin, and what makes it invalid, if anything. */
  SELECT label, prediction, period, attribute, group_name, group_key, period_number, eligible,
    is_named, CAST(n_rows AS DOUBLE PRECISION) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative'
         WHEN prediction = -1 OR (prediction_number = -1 AND any_prediction_zero = 1)
           THEN 'the prediction column holds values that are not known as positive or negative' END
      AS flaw
  FROM readings
), problems AS MATERIALIZED (
  /* A flaw in an outcome puts every group in doubt. */
  SELECT label, prediction, period, attribute, group_name, group_key, period_number, eligible,
    is_named, weight, flaw,
    MIN(flaw) OVER () AS problem
  FROM outcomes
), counts AS MATERIALIZED (
  /* Each group's counts and sums. */
  SELECT period, attribute, group_key, group_name, eligible, problem, is_named, period_number,
    SUM(weight) AS n,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 1 THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 0 THEN weight ELSE 0 END) AS fn,
    SUM(CASE WHEN flaw IS NULL AND prediction = 1 THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END)
      AS n_with_prediction,
    CAST(DATE_TRUNC('MONTH', CAST(CAST('1970-01-01' AS DATE) + CAST(FLOOR(CAST(EXTRACT(EPOCH FROM CURRENT_TIMESTAMP) AS DOUBLE PRECISION) / 86400) AS INT) AS TIMESTAMP)) AS DATE)
      AS open_period
  FROM problems
  GROUP BY period, attribute, group_key, group_name, eligible, problem, is_named, period_number
), dated_counts AS MATERIALIZED (
  /* What each period holds as a whole, and the last period to end. */
  SELECT attribute, group_key, group_name, eligible, problem, is_named, period_number, n, tp, fp,
    tn, fn, n_selected, n_invalid, n_with_prediction,
    MAX(CASE WHEN period < open_period THEN period_number END) OVER () AS last_ended,
    SUM(n) OVER (PARTITION BY period, attribute, group_key) AS group_rows
  FROM counts
), check_scopes AS (
  SELECT * FROM (VALUES ('fpr', 3, 50)) AS list(check_name, window_periods, many_rows)
), check_counts AS (
  /* The counts once for each check. */
  SELECT attribute, group_key, group_name, eligible, problem, is_named, period_number, n, tp, fp,
    tn, fn, n_selected, n_invalid, n_with_prediction, group_rows, check_name, window_periods,
    many_rows, last_ended AS last_judged
  FROM dated_counts CROSS JOIN check_scopes
  WHERE attribute = 'sex'
), sightings AS MATERIALIZED (
  /* When each group last had rows, and last had many. */
  SELECT attribute, group_key, group_name, eligible, problem, is_named, period_number, n, tp, fp,
    tn, fn, n_selected, n_invalid, n_with_prediction, check_name, window_periods, many_rows,
    last_judged,
    MAX(CASE WHEN period_number <= last_judged THEN period_number END)
      OVER (PARTITION BY check_name, attribute, group_key) AS last_seen,
    MAX(CASE WHEN period_number <= last_judged AND group_rows >= many_rows THEN period_number END)
      OVER (PARTITION BY check_name, attribute, group_key) AS last_large,
    MAX(CASE WHEN period_number <= last_judged THEN period_number END)
      OVER (PARTITION BY check_name) AS last_with_rows,
    MAX(CASE WHEN period_number < last_judged THEN period_number END)
      OVER (PARTITION BY check_name) AS period_before
  FROM check_counts
), absences AS MATERIALIZED (
  /* No rows now: 2 is always reported, and 1 if it was failing. */
  SELECT attribute, group_key, group_name, eligible, problem, period_number, n, tp, fp, tn, fn,
    n_selected, n_invalid, n_with_prediction, check_name, window_periods, last_judged, last_seen,
    CASE WHEN last_seen < last_judged AND last_with_rows = last_judged AND is_named = 1
                AND (last_large >= last_seen - 1
                       AND (last_seen = period_before
                              OR last_seen >= last_judged - window_periods)) THEN 2
         WHEN last_seen < last_judged AND last_with_rows = last_judged AND is_named = 1
                AND last_seen <= last_judged - window_periods
                      AND last_seen >= last_judged - window_periods - 1
                      AND (last_large >= last_seen - 1
                             OR SUM(CASE WHEN period_number BETWEEN last_seen - window_periods + 1 AND last_seen THEN n ELSE 0 END)
                                  OVER (PARTITION BY check_name, attribute, group_key)
                                  >= many_rows) THEN 1 END AS absence
  FROM sightings
), uses AS (
  SELECT * FROM (VALUES
    (3, 'window', 0), (3, 'window', 1), (3, 'window', 2), (3, 'gone', 0)
  ) AS list(use_window, use_as, periods_on)
), windows AS (
  /* Each period's counts in every window that holds them. */
  SELECT attribute, group_key, group_name, eligible, problem, n, tp, fp, tn, fn, n_selected,
    n_invalid, n_with_prediction, check_name, last_judged, last_seen, use_as,
    CASE use_as WHEN 'window' THEN period_number + periods_on WHEN 'gone' THEN last_judged END
      AS judged_period,
    CASE WHEN use_as = 'gone' OR use_as = 'window' AND period_number + periods_on = last_judged
           THEN absence END AS absence
  FROM absences
  JOIN uses
    ON use_window = window_periods
  WHERE
    period_number > -1000000 AND period_number + periods_on <= last_judged
      AND (use_as = 'window' OR use_as = 'gone' AND absence > 0 AND period_number = last_seen)
), pooled AS MATERIALIZED (
  /* What each check pools, under the date of the last period. */
  SELECT check_name, attribute, group_key, absence, group_name, eligible, problem,
    SUM(CASE WHEN use_as <> 'gone' THEN n ELSE 0 END) AS n,
    SUM(CASE WHEN use_as <> 'gone' THEN tp ELSE 0 END) AS tp,
    SUM(CASE WHEN use_as <> 'gone' THEN fp ELSE 0 END) AS fp,
    SUM(CASE WHEN use_as <> 'gone' THEN tn ELSE 0 END) AS tn,
    SUM(CASE WHEN use_as <> 'gone' THEN fn ELSE 0 END) AS fn,
    SUM(CASE WHEN use_as <> 'gone' THEN n_selected ELSE 0 END) AS n_selected,
    SUM(CASE WHEN use_as <> 'gone' THEN n_invalid ELSE 0 END) AS n_invalid,
    SUM(CASE WHEN use_as <> 'gone' THEN n_with_prediction ELSE 0 END) AS n_with_prediction,
    CAST(DATE_TRUNC('MONTH', CAST(CAST('1970-01-01' AS DATE) + CAST(FLOOR((CAST(judged_period AS DOUBLE PRECISION) + 0.5) * 30.436875) AS INT) AS TIMESTAMP)) AS DATE)
      AS period,
    last_judged - judged_period AS periods_ago, last_judged - last_seen AS periods_gone,
    CASE WHEN absence > 0
           THEN CAST(DATE_TRUNC('MONTH', CAST(CAST('1970-01-01' AS DATE) + CAST(FLOOR((CAST(last_seen + 1 AS DOUBLE PRECISION) + 0.5) * 30.436875) AS INT) AS TIMESTAMP)) AS DATE)
      END AS gone_since
  FROM windows
  GROUP BY judged_period, check_name, attribute, group_key, last_judged, last_seen, absence,
    group_name, eligible, problem
), pooled_counts AS MATERIALIZED (
  /* Beside each count, those of the whole slice. */
  SELECT check_name, attribute, group_key, absence, group_name, eligible, problem, n, fp, tn,
    n_invalid, period, periods_ago, periods_gone, gone_since,
    SUM(n_selected) OVER (PARTITION BY check_name, period, attribute) AS positive_rows,
    SUM(tp + fp) OVER (PARTITION BY check_name, period, attribute) AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER (PARTITION BY check_name, period, attribute)
      AS negative_rows,
    SUM(tn + fn) OVER (PARTITION BY check_name, period, attribute) AS negative_labels
  FROM pooled
), slice_facts AS MATERIALIZED (
  /* Whether the slice's labels and bins can bear its metrics. */
  SELECT check_name, attribute, group_key, absence, group_name, eligible, problem, n, fp, tn,
    n_invalid, period, periods_ago, periods_gone, gone_since,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND NOT positive_rows < 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND NOT negative_rows < 10 - 1e-9 THEN 'negative' END AS unlabelled_side
  FROM pooled_counts
), marked_groups AS MATERIALIZED (
  /* The reference is the largest group that may be one; ties break by name. */
  /* Each group's metrics. An empty denominator gives NULL. */
  SELECT check_name, attribute, group_key, absence, group_name, problem, fp, tn, n_invalid,
    period, periods_ago, periods_gone, gone_since, unlabelled_side,
    CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z,
    CASE WHEN DENSE_RANK()
                OVER (PARTITION BY check_name, period, attribute
                      ORDER BY eligible DESC, n DESC, group_name, group_key) = 1
                AND (gone_since IS NULL OR n > 0) THEN eligible
         ELSE 0 END AS is_reference,
    CASE WHEN unlabelled_side IS NULL THEN fp / NULLIF(fp + tn, 0) END AS fpr
  FROM slice_facts
), metric_list AS (
  SELECT * FROM (VALUES
    ('fpr', 1, 'no negative labels')
  ) AS list(metric, metric_number, undefined_when)
), estimates AS MATERIALIZED (
  /* A row for each metric. */
  SELECT check_name, period, attribute, group_key, group_name, problem, unlabelled_side,
    periods_ago, absence, periods_gone, gone_since, is_reference, z, n_invalid, metric,
    metric_number, undefined_when, fpr AS estimate,
    tn + fp AS n
  FROM marked_groups CROSS JOIN metric_list
  WHERE metric = 'fpr'
), spreads AS MATERIALIZED (
  /* How much each estimate varies. */
  SELECT check_name, period, attribute, group_key, group_name, problem, unlabelled_side,
    periods_ago, absence, periods_gone, gone_since, is_reference, z, n_invalid, metric,
    metric_number, undefined_when, estimate, n,
    SQRT(ABS(n * estimate * (1 - estimate) + z * z / 4)) AS spread
  FROM estimates
), intervals AS MATERIALIZED (
  /* Wilson's interval for a proportion, Student's for a mean, or a margin. */
  SELECT check_name, period, attribute, group_key, group_name, problem, unlabelled_side,
    periods_ago, absence, periods_gone, gone_since, is_reference, n_invalid, metric, metric_number,
    undefined_when, estimate, n,
    n * POWER(estimate, 2) / NULLIF(n * estimate + z * z / 2 + z * spread, 0) AS low,
    1 - n * POWER(1 - estimate, 2) / NULLIF(n * (1 - estimate) + z * z / 2 + z * spread, 0) AS high
  FROM spreads
), pairs AS MATERIALIZED (
  /* Beside each estimate, the reference's. */
  SELECT check_name, period, attribute, group_key, group_name, problem, unlabelled_side,
    periods_ago, absence, periods_gone, gone_since, is_reference, n_invalid, metric, metric_number,
    undefined_when, estimate, n, low, high,
    MAX(CASE WHEN is_reference = 1 THEN group_name END)
      OVER (PARTITION BY check_name, period, attribute, metric) AS reference_group,
    MAX(CASE WHEN is_reference = 1 THEN estimate END)
      OVER (PARTITION BY check_name, period, attribute, metric) AS reference_value,
    MAX(CASE WHEN is_reference = 1 THEN low END)
      OVER (PARTITION BY check_name, period, attribute, metric) AS reference_low,
    MAX(CASE WHEN is_reference = 1 THEN high END)
      OVER (PARTITION BY check_name, period, attribute, metric) AS reference_high,
    MAX(CASE WHEN is_reference = 1 THEN n END)
      OVER (PARTITION BY check_name, period, attribute, metric) AS reference_size,
    MAX(CASE WHEN is_reference = 1 THEN n_invalid END)
      OVER (PARTITION BY check_name, period, attribute, metric) AS reference_invalid
  FROM intervals
), gaps AS MATERIALIZED (
  /* Each gap, and how far the two intervals reach. */
  SELECT check_name, period, attribute, group_key, group_name, problem, unlabelled_side,
    periods_ago, absence, periods_gone, gone_since, is_reference, n_invalid, metric, metric_number,
    undefined_when, estimate, n, low, high, reference_group, reference_value, reference_size,
    reference_invalid, estimate - reference_value AS difference, estimate - low AS below,
    high - estimate AS above,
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
), gap_margins AS MATERIALIZED (
  /* Its margins are recovered from those (MOVER). */
  SELECT check_name, period, attribute, group_key, group_name, problem, unlabelled_side,
    periods_ago, absence, periods_gone, gone_since, is_reference, n_invalid, metric, metric_number,
    undefined_when, estimate, n, low, high, reference_group, reference_value, reference_size,
    reference_invalid, difference, low_term, reference_low_term, ratio,
    CASE WHEN is_reference = 0 THEN difference - SQRT(POWER(below, 2) + POWER(reference_above, 2))
      END AS difference_low,
    CASE WHEN is_reference = 0 THEN difference + SQRT(POWER(above, 2) + POWER(reference_below, 2))
      END AS difference_high,
    SQRT(ABS(POWER(reference_value * below, 2) + POWER(reference_above, 2) * low_term)) AS low_root,
    SQRT(ABS(POWER(estimate * reference_below, 2) + POWER(above, 2) * reference_low_term))
      AS high_root,
    ABS(difference) / NULLIF(SQRT(ABS(pooled_rate * (1 - pooled_rate) * rarity)), 0) AS z_score
  FROM gaps
), comparisons AS MATERIALIZED (
  /* The bounds of the ratio. */
  /* Each row's limits, and why it can't be judged. */
  SELECT check_name, period, attribute, group_key, group_name, problem, periods_ago, absence,
    periods_gone, gone_since, is_reference, metric, metric_number, undefined_when, estimate, n, low,
    high, reference_group, reference_value, difference, ratio, difference_low, difference_high,
    z_score,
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
    CASE WHEN n < 10 - 1e-9 OR reference_size < 10 - 1e-9 THEN 1 ELSE 0 END AS is_small,
    4 / NULLIF(4 + z_score, 0) AS t
  FROM gap_margins
), verdicts AS MATERIALIZED (
  /* An undefined number is never a pass. */
  SELECT check_name, period, attribute, group_key, group_name, problem, periods_ago, absence,
    periods_gone, gone_since, metric, metric_number, undefined_when, estimate, n, low, high,
    reference_group, reference_value, difference, ratio, difference_low, difference_high, z_score,
    ratio_low, ratio_high, why_undefined, is_small, t,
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
), explained AS MATERIALIZED (
  /* Why, and by how much. */
  SELECT check_name, period, attribute, group_name, group_key, metric, n, low, high,
    reference_group, reference_value, difference, difference_low, difference_high, ratio, ratio_low,
    ratio_high, verdict, metric_number, problem, periods_ago, absence, periods_gone, gone_since,
    estimate AS value,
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
), check_metrics AS MATERIALIZED (
  /* The metrics that each check names, the worst verdict first. */
  SELECT check_name, period, attribute, group_name, group_key, metric, n, value, low, high,
    reference_group, reference_value, difference, difference_low, difference_high, ratio, ratio_low,
    ratio_high, p_value, verdict, reason, excess, problem, periods_ago, absence, periods_gone,
    gone_since,
    ROW_NUMBER()
      OVER (PARTITION BY check_name, period, attribute, group_key
            ORDER BY CASE verdict WHEN 'fail' THEN 0 WHEN 'undefined' THEN 1 WHEN 'inconclusive' THEN 2 WHEN 'pass' THEN 3 WHEN 'reference' THEN 4 END, FLOOR(COALESCE(excess, 0) * 1e9 + 0.5) DESC, metric_number)
      AS place
  FROM explained
), decided AS MATERIALIZED (
  /* A row for each check and group. */
  SELECT check_name, period, attribute, group_name, group_key, metric, n, value, low, high,
    reference_group, reference_value, difference, difference_low, difference_high, ratio, ratio_low,
    ratio_high, p_value, verdict, reason, excess, problem, periods_ago, absence, periods_gone,
    gone_since, 1 AS is_found,
    COUNT(CASE WHEN gone_since IS NULL OR n > 0 THEN 1 END)
      OVER (PARTITION BY check_name, period, attribute) AS peers,
    MIN(CASE WHEN verdict = 'fail' THEN periods_ago END)
      OVER (PARTITION BY check_name, attribute, group_key
            ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
      AS last_fail,
    MIN(periods_ago)
      OVER (PARTITION BY check_name, attribute, group_key
            ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
      AS last_verdict
  FROM check_metrics
  WHERE place = 1
), episodes AS MATERIALIZED (
  /* Fails that are at most a window apart are one episode. */
  SELECT check_name, period, attribute, group_name, group_key, metric, n, value, low, high,
    reference_group, reference_value, difference, difference_low, difference_high, ratio, ratio_low,
    ratio_high, p_value, verdict, reason, excess, problem, is_found, peers,
    COALESCE(gone_since, CASE WHEN verdict = 'fail' THEN MAX(CASE WHEN last_fail - periods_ago <= 3 OR last_fail = last_verdict THEN NULL WHEN verdict = 'fail' THEN period END) OVER (PARTITION BY check_name, attribute, group_key ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) END)
      AS failing_since,
    CASE WHEN absence > 0 AND attribute <> '(all)' THEN 1 ELSE 0 END AS has_vanished,
    CASE WHEN absence > 0 AND attribute <> '(all)'
                AND (verdict = 'fail' OR last_fail <= periods_gone + 3) THEN 1
         ELSE 0 END AS vanished_failing,
    CASE WHEN periods_ago = 0
                AND (absence IS NULL OR absence = 2
                       OR verdict = 'fail' OR last_fail <= periods_gone + 3) THEN 1
         ELSE 0 END AS is_shown
  FROM decided
), every_check AS MATERIALIZED (
  /* A check with no rows still gets one. */
  SELECT severity, is_strict, listed_check AS check_name,
    CASE WHEN is_found = 1 THEN period END AS period,
    listed_attribute AS attribute,
    CASE WHEN is_found = 1 THEN group_name END AS group_name,
    CASE WHEN is_found = 1 THEN group_key END AS group_key,
    CASE WHEN is_found = 1 THEN metric END AS metric,
    CASE WHEN is_found = 1 THEN n END AS n,
    CASE WHEN is_found = 1 THEN value END AS value,
    CASE WHEN is_found = 1 THEN low END AS low,
    CASE WHEN is_found = 1 THEN high END AS high,
    CASE WHEN is_found = 1 THEN reference_group END AS reference_group,
    CASE WHEN is_found = 1 THEN reference_value END AS reference_value,
    CASE WHEN is_found = 1 THEN difference END AS difference,
    CASE WHEN is_found = 1 THEN difference_low END AS difference_low,
    CASE WHEN is_found = 1 THEN difference_high END AS difference_high,
    CASE WHEN is_found = 1 THEN ratio END AS ratio,
    CASE WHEN is_found = 1 THEN ratio_low END AS ratio_low,
    CASE WHEN is_found = 1 THEN ratio_high END AS ratio_high,
    CASE WHEN is_found = 1 THEN p_value END AS p_value,
    CASE WHEN has_vanished = 1 OR peers = 1 AND attribute <> '(all)' AND verdict <> 'undefined'
           THEN 'undefined'
         WHEN is_found = 1 THEN verdict
         ELSE 'undefined' END AS verdict,
    CASE WHEN has_vanished = 1
           THEN 'the group has vanished: it has no rows now, and had 50 or more before'
         WHEN peers = 1 AND attribute <> '(all)' AND verdict <> 'undefined'
           THEN 'only one group, so there is nothing to compare'
         WHEN is_found = 1 THEN reason
         ELSE 'no rows to judge' END AS reason,
    CASE WHEN is_found = 1 THEN excess END AS excess,
    CASE WHEN is_found = 1 THEN problem END AS problem,
    CASE WHEN is_found = 1 THEN failing_since END AS failing_since,
    CASE WHEN is_found = 1 THEN vanished_failing END AS vanished_failing,
    NULLIF(listed_criterion, '-') AS criterion
  FROM check_list
  LEFT JOIN episodes
    ON check_name = listed_check AND attribute = listed_attribute AND is_shown = 1
), outcomes_of_checks AS MATERIALIZED (
  /* Whether each could judge anything. */
  SELECT severity, is_strict, check_name, period, attribute, group_name, group_key, metric, n,
    value, low, high, reference_group, reference_value, difference, difference_low, difference_high,
    ratio, ratio_low, ratio_high, p_value, verdict, reason, excess, problem, failing_since,
    vanished_failing, criterion,
    MAX(CASE WHEN verdict IN ('pass', 'fail', 'inconclusive') AND (attribute = '(all)' OR group_name <> reference_group) THEN 1 ELSE 0 END)
      OVER (PARTITION BY check_name, attribute) AS any_judged
  FROM every_check
), offences AS MATERIALIZED (
  /* A check that could judge nothing offends, strict or not. */
  SELECT severity, check_name, period, attribute, group_name, group_key, metric, n, value, low,
    high, reference_group, reference_value, difference, difference_low, difference_high, ratio,
    ratio_low, ratio_high, p_value, verdict, reason, excess, failing_since, criterion,
    CASE WHEN verdict = 'fail' OR vanished_failing = 1
                OR is_strict = 1 AND (verdict = 'undefined' OR verdict = 'inconclusive')
                OR verdict = 'undefined'
                     AND (any_judged = 0
                            OR reason = 'invalid values in this group or its reference'
                            OR problem IS NOT NULL) THEN 1
         ELSE 0 END AS offends
  FROM outcomes_of_checks
)
SELECT period, attribute, group_name, group_key, check_name, criterion, metric,
  CAST(n AS BIGINT) AS n, value, low, high, reference_group, reference_value, difference,
  difference_low, difference_high, ratio, ratio_low, ratio_high,
  CAST(NULL AS DOUBLE PRECISION) AS standardized_difference,
  CAST(NULL AS DOUBLE PRECISION) AS standardized_difference_low,
  CAST(NULL AS DOUBLE PRECISION) AS standardized_difference_high, p_value, verdict, reason,
  excess, severity,
  offends = 1 AS offending,
  offends = 1 AND severity = 'error' AS blocking,
  failing_since
FROM offences
ORDER BY check_name, CASE WHEN period IS NULL THEN 1 ELSE 0 END, period,
  CASE WHEN attribute = 'sex' THEN 1 ELSE 0 END, group_name, group_key
