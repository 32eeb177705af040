/* fairsql 0.2.0: checks. On a large table, SET jit = off first */
/* Allowance for rounding: 1e-9, 1e-12. In place of infinity: 1e12. */
/* To sort by nine decimals: 1e9. The period of rows without a time: -1000000. */
/* Seconds in a day: 86400. Days in a mean period: 30.436875. */
WITH check_list AS (SELECT * FROM (VALUES
    ('fpr', 'sex', '-', 'error', 0)
  ) AS list(listed_check, listed_attribute, listed_criterion, severity, is_strict)
), source_rows AS ( /* The columns in use. Nothing else reads the source. */
  SELECT "loans"."sex" AS by_sex, "loans"."defaulted" AS label, "loans"."declined" AS prediction,
    pg_catalog.date_part('epoch', "loans"."scored_at") AS seconds
  FROM "loans"
  OFFSET CAST('0' AS BIGINT)
), row_cells AS ( /* Each row's cell. A score of NaN or infinity has none. */
  SELECT by_sex, label, prediction,
    CAST(DATE_TRUNC('MONTH', CAST(CAST('1970-01-01' AS DATE) + CAST(FLOOR(seconds / 86400) AS INT) AS TIMESTAMP)) AS DATE)
      AS period
  FROM source_rows
  OFFSET CAST('0' AS BIGINT)
), scanned AS MATERIALIZED ( /* The one scan: the rows, counted by their raw values. */
  SELECT by_sex, label, prediction, period, COUNT(*) AS n_rows
  FROM row_cells GROUP BY by_sex, label, prediction, period
), groupings AS (
  SELECT * FROM (VALUES ('(all)'), ('sex')) AS list(attribute)
), group_cells AS ( /* Each cell as text, once for each grouping. */
  SELECT period, n_rows, attribute, CAST(label AS TEXT) COLLATE "C" AS label,
    CASE WHEN attribute = 'sex'
           THEN CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                            OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
                       THEN CAST(by_sex AS TEXT) COLLATE "C" END END AS by_sex,
    CAST(prediction AS TEXT) COLLATE "C" AS prediction
  FROM scanned CROSS JOIN groupings
), tally AS MATERIALIZED ( /* Counts and sums by group and raw outcome. */
  SELECT by_sex, period, attribute, CAST(SUM(n_rows) AS BIGINT) AS n_rows,
    CAST(COALESCE(FLOOR(FLOOR(pg_catalog.date_part('epoch', period) / 86400) / 30.436875 + 0.5), -1000000) AS BIGINT)
      AS period_number,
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
  FROM group_cells GROUP BY by_sex, label, prediction, period, attribute
), readings AS MATERIALIZED ( /* 1, true and Yes are 1. NULL is missing, and -1 is invalid. */
  SELECT tally.*, CASE WHEN by_sex IS NULL AND attribute = 'sex' THEN 0 ELSE 1 END AS eligible,
    CASE WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 1
         WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END AS label,
    CASE WHEN prediction_text IN ('true', 't', 'yes', 'y') OR prediction_number = 1 THEN 1
         WHEN prediction_text IN ('false', 'f', 'no', 'n') OR prediction_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(prediction_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END
      AS prediction,
    CASE WHEN by_sex IS NULL AND attribute = 'sex' THEN 0 ELSE 1 END AS is_named,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero,
    MAX(CASE WHEN prediction_number = 0 THEN 1 ELSE 0 END) OVER () AS any_prediction_zero FROM tally
), outcomes AS MATERIALIZED ( /* Each cell's weight, and what makes it invalid. */
  SELECT readings.*, CAST(n_rows AS DOUBLE PRECISION) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative'
         WHEN prediction = -1 OR (prediction_number = -1 AND any_prediction_zero = 1)
           THEN 'the prediction column holds values that are not known as positive or negative' END
      AS flaw FROM readings
), counts AS MATERIALIZED ( /* Each group's counts. One flawed outcome puts all in doubt. */
  SELECT period, attribute, group_key, group_name, eligible, is_named, period_number,
    SUM(weight) AS n, SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 1 THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 0 THEN weight ELSE 0 END) AS fn,
    SUM(CASE WHEN flaw IS NULL AND prediction = 1 THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END) AS n_with_prediction,
    MIN(MIN(NULLIF(flaw, 'unusable number'))) OVER () AS problem,
    CAST(DATE_TRUNC('MONTH', CAST(CAST('1970-01-01' AS DATE) + CAST(FLOOR(CAST(EXTRACT(EPOCH FROM CURRENT_TIMESTAMP) AS DOUBLE PRECISION) / 86400) AS INT) AS TIMESTAMP)) AS DATE)
      AS open_period
  FROM outcomes
  GROUP BY period, attribute, group_key, group_name, eligible, is_named, period_number
), dated_counts AS MATERIALIZED (
  /* What each period holds as a whole, and the last period to end. */
  SELECT counts.*, MAX(CASE WHEN period < open_period THEN period_number END) OVER () AS last_ended,
    SUM(n) OVER (PARTITION BY period, attribute, group_key) AS group_rows FROM counts
), check_scopes AS (
  SELECT * FROM (VALUES ('fpr', 3, 50)) AS list(check_name, window_periods, many_rows)
), check_counts AS ( /* The counts once for each check. */
  SELECT dated_counts.*, check_name, window_periods, many_rows
  FROM dated_counts CROSS JOIN check_scopes
  WHERE attribute = 'sex'
), sightings AS MATERIALIZED ( /* When each group last had rows, and last had many. */
  SELECT check_counts.*,
    MAX(CASE WHEN period_number <= last_ended THEN period_number END)
      OVER (PARTITION BY check_name, attribute, group_key) AS last_seen,
    MAX(CASE WHEN period_number <= last_ended AND group_rows >= many_rows THEN period_number END)
      OVER (PARTITION BY check_name, attribute, group_key) AS last_large,
    MAX(CASE WHEN period_number <= last_ended THEN period_number END)
      OVER (PARTITION BY check_name) AS last_with_rows,
    MAX(CASE WHEN period_number < last_ended THEN period_number END) OVER (PARTITION BY check_name)
      AS period_before FROM check_counts
), absences AS MATERIALIZED ( /* No rows now: 2 is always reported, and 1 if it was failing. */
  SELECT sightings.*,
    CASE WHEN last_seen < last_ended AND last_with_rows = last_ended AND is_named = 1
                AND last_large >= last_seen - 1
                      AND (last_seen = period_before OR last_seen >= last_ended - window_periods)
           THEN 2
         WHEN last_seen < last_ended AND last_with_rows = last_ended AND is_named = 1
                AND last_seen <= last_ended - window_periods
                      AND last_seen >= last_ended - window_periods - 1
                      AND (last_large >= last_seen - 1
                             OR SUM(CASE WHEN period_number BETWEEN last_seen - window_periods + 1 AND last_seen THEN n ELSE 0 END)
                                  OVER (PARTITION BY check_name, attribute, group_key)
                                  >= many_rows) THEN 1 END AS absence FROM sightings
), uses AS (SELECT * FROM (VALUES
    (3, 'window', 0), (3, 'window', 1), (3, 'window', 2), (3, 'gone', 0)
  ) AS list(use_window, use_as, periods_on)
), windows AS ( /* Each period's counts in every window that holds them. */
  SELECT attribute, group_key, group_name, eligible, n, tp, fp, tn, fn, n_selected, n_invalid,
    n_with_prediction, problem, last_ended, check_name, last_seen, use_as,
    CASE WHEN use_as = 'gone' OR use_as = 'window' AND period_number + periods_on = last_ended
           THEN absence END AS absence,
    CASE use_as WHEN 'window' THEN period_number + periods_on WHEN 'gone' THEN last_ended END
      AS judged_period
  FROM absences
  JOIN uses
    ON use_window = window_periods
  WHERE
    period_number > -1000000 AND period_number + periods_on <= last_ended
      AND (use_as = 'window' OR use_as = 'gone' AND absence > 0 AND period_number = last_seen)
), pooled AS MATERIALIZED ( /* What each check pools, under the date of the last period. */
  SELECT attribute, group_key, check_name, absence, group_name, eligible, problem,
    last_ended - last_seen AS periods_gone, last_ended - judged_period AS periods_ago,
    CASE WHEN absence > 0
           THEN CAST(DATE_TRUNC('MONTH', CAST(CAST('1970-01-01' AS DATE) + CAST(FLOOR((CAST(last_seen + 1 AS DOUBLE PRECISION) + 0.5) * 30.436875) AS INT) AS TIMESTAMP)) AS DATE)
      END AS gone_since,
    CASE WHEN judged_period > last_ended THEN 1 ELSE 0 END AS is_baseline,
    SUM(CASE WHEN use_as <> 'gone' THEN n ELSE 0 END) AS n,
    SUM(CASE WHEN use_as <> 'gone' THEN tp ELSE 0 END) AS tp,
    SUM(CASE WHEN use_as <> 'gone' THEN fp ELSE 0 END) AS fp,
    SUM(CASE WHEN use_as <> 'gone' THEN tn ELSE 0 END) AS tn,
    SUM(CASE WHEN use_as <> 'gone' THEN fn ELSE 0 END) AS fn,
    SUM(CASE WHEN use_as <> 'gone' THEN n_selected ELSE 0 END) AS n_selected,
    SUM(CASE WHEN use_as <> 'gone' THEN n_with_prediction ELSE 0 END) AS n_with_prediction,
    SUM(CASE WHEN use_as <> 'gone' THEN n_invalid ELSE 0 END) AS n_invalid,
    CAST(DATE_TRUNC('MONTH', CAST(CAST('1970-01-01' AS DATE) + CAST(FLOOR((CAST(judged_period AS DOUBLE PRECISION) + 0.5) * 30.436875) AS INT) AS TIMESTAMP)) AS DATE)
      AS period
  FROM windows
  GROUP BY judged_period, attribute, group_key, check_name, last_ended, last_seen, absence,
    group_name, eligible, problem
), slice_counts AS MATERIALIZED ( /* Slice totals. The reference is the largest eligible group. */
  SELECT pooled.*,
    SUM(n_selected) OVER (PARTITION BY check_name, period, attribute) AS positive_rows,
    SUM(tp + fp) OVER (PARTITION BY check_name, period, attribute) AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER (PARTITION BY check_name, period, attribute)
      AS negative_rows,
    SUM(tn + fn) OVER (PARTITION BY check_name, period, attribute) AS negative_labels,
    CASE WHEN DENSE_RANK()
                OVER (PARTITION BY check_name, period, attribute
                      ORDER BY eligible DESC, n DESC, group_name, group_key) = 1
                AND (gone_since IS NULL OR n > 0) THEN eligible ELSE 0 END AS is_reference FROM pooled
), slice_facts AS MATERIALIZED ( /* Unlabelled: under a tenth of the other decision's share. */
  /* z is the normal quantile for 95%. */
  SELECT slice_counts.*, CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND positive_rows >= 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND negative_rows >= 10 - 1e-9 THEN 'negative' END AS unlabelled_side FROM slice_counts
), metric_list AS (SELECT * FROM (VALUES
    ('fpr', 1, 'no negative labels')
  ) AS list(metric, metric_number, undefined_when)
), estimates AS MATERIALIZED ( /* A row for each group and metric. */
  SELECT attribute, group_key, check_name, absence, group_name, problem, periods_gone, gone_since,
    periods_ago, is_baseline, fp, n_invalid, period, is_reference, z, metric, metric_number,
    undefined_when, fp + tn AS n,
    CASE WHEN unlabelled_side = 'positive' OR unlabelled_side = 'negative'
           THEN 'nearly all rows predicted ' || unlabelled_side || ' lack a label' END AS obstacle
  FROM slice_facts CROSS JOIN metric_list
  WHERE metric = 'fpr'
), metric_values AS MATERIALIZED ( /* An empty denominator gives NULL. */
  SELECT estimates.*, CASE WHEN obstacle IS NULL THEN fp / NULLIF(n, 0) END AS estimate,
    SUM(CASE WHEN NOT n < 10 - 1e-9 THEN 1e0 ELSE 0 END)
      OVER (PARTITION BY check_name, period, attribute, metric) AS n_groups FROM estimates
), intervals AS MATERIALIZED ( /* Wilson's interval for a proportion. */
  SELECT metric_values.*,
    n * POWER(estimate, 2)
      / (n * estimate + z * z / 2 + z * SQRT(ABS(n * estimate * (1 - estimate) + z * z / 4))) AS low,
    1 - n * POWER(1 - estimate, 2)
          / (n * (1 - estimate) + z * z / 2
               + z * SQRT(ABS(n * estimate * (1 - estimate) + z * z / 4))) AS high FROM metric_values
), pairs AS MATERIALIZED ( /* Beside each estimate, the reference's. */
  /* Among m comparisons, Bonferroni's z^2 is larger by about 1.85 ln(m). */
  SELECT intervals.*, GREATEST(n_groups - 1, 1) AS n_comparisons,
    MAX(CASE WHEN is_reference = 1 THEN group_name END)
      OVER (PARTITION BY check_name, period, attribute, metric) AS reference_group,
    MAX(CASE WHEN is_reference = 1 THEN estimate END)
      OVER (PARTITION BY check_name, period, attribute, metric) AS reference_value,
    MAX(CASE WHEN is_reference = 1 THEN n END)
      OVER (PARTITION BY check_name, period, attribute, metric) AS reference_n,
    MAX(CASE WHEN is_reference = 1 THEN n_invalid END)
      OVER (PARTITION BY check_name, period, attribute, metric) AS reference_invalid,
    MAX(CASE WHEN is_reference = 1 THEN low END)
      OVER (PARTITION BY check_name, period, attribute, metric) AS reference_low,
    MAX(CASE WHEN is_reference = 1 THEN high END)
      OVER (PARTITION BY check_name, period, attribute, metric) AS reference_high,
    1.85 * LN(CAST(GREATEST(n_groups - 1, 1) AS DOUBLE PRECISION)) AS z_growth FROM intervals
), gaps AS MATERIALIZED ( /* Each gap, and how far the two intervals reach. */
  SELECT pairs.*, estimate - reference_value AS difference, low * (2 * estimate - low) AS own_term,
    CASE WHEN is_reference = 0 THEN estimate - low END AS below,
    CASE WHEN is_reference = 0 THEN high - estimate END AS above,
    reference_value - reference_low AS reference_below, LEAST(estimate, reference_value) AS smaller,
    reference_high - reference_value AS reference_above,
    estimate / NULLIF(reference_value, 0) AS ratio, GREATEST(estimate, reference_value) AS larger,
    reference_low * (2 * reference_value - reference_low) AS other_term,
    SQRT(1 + z_growth / (z * z)) * EXP(z_growth / GREATEST(4 * LEAST(n, reference_n) - 8, 4)) AS stretch,
    CASE WHEN estimate > reference_value THEN reference_high ELSE high END AS smaller_high,
    CASE WHEN estimate > reference_value THEN LN(estimate / NULLIF(low, 0))
         ELSE LN(reference_value / NULLIF(reference_low, 0)) END AS log_fall FROM pairs
), gap_margins AS MATERIALIZED ( /* The gaps' margins (MOVER). */
  /* A fail's margins grow by stretch, and more under 30 events. */
  SELECT gaps.*, difference - SQRT(POWER(below, 2) + POWER(reference_above, 2)) AS difference_low,
    difference + SQRT(POWER(above, 2) + POWER(reference_below, 2)) AS difference_high,
    SQRT(ABS(POWER(reference_value * below, 2) + POWER(reference_above, 2) * own_term)) AS low_root,
    SQRT(ABS(POWER(estimate * reference_below, 2) + POWER(above, 2) * other_term)) AS high_root,
    larger * (1 - EXP(-LEAST(stretch * log_fall * GREATEST(0.73 + 1.5 * (log_fall / z), 1), 50)))
      AS fall,
    (smaller_high - smaller) * stretch AS rise,
    (estimate * n + reference_value * reference_n) / NULLIF(n + reference_n, 0) AS pooled_rate,
    CASE WHEN is_reference = 0 THEN 1 / NULLIF(n, 0) + 1 / NULLIF(reference_n, 0) END AS inverse_sizes
  FROM gaps
), comparisons AS MATERIALIZED ( /* The pooled z test. */
  SELECT gap_margins.*,
    CASE WHEN low = 0 AND low_root IS NOT NULL THEN 0
         ELSE own_term / NULLIF(estimate * reference_value + low_root, 0) END AS ratio_low,
    (estimate * reference_value + high_root) / NULLIF(other_term, 0) AS ratio_high,
    SQRT(ABS(POWER(larger * rise, 2) + fall * fall * (smaller * smaller - rise * rise))) AS least_root,
    ABS(difference) / NULLIF(SQRT(ABS(pooled_rate * (1 - pooled_rate) * inverse_sizes)), 0) AS z_score
  FROM gap_margins
), evidence AS MATERIALIZED ( /* The limits, and why a row can't be judged. */
  SELECT comparisons.*, 4 / NULLIF(4 + z_score, 0) AS t, CAST(0.8 AS DOUBLE PRECISION) AS min_ratio,
    (larger * larger - fall * fall) / NULLIF(larger * smaller + least_root, 0) AS least_ratio,
    CASE WHEN n < 10 - 1e-9 OR reference_n < 10 - 1e-9 THEN 1 ELSE 0 END AS is_small,
    CAST(1.25 AS DOUBLE PRECISION) AS max_ratio, LN(1.25e0) AS excess_unit,
    CASE WHEN problem IS NOT NULL THEN problem
         WHEN n_invalid > 0 OR reference_invalid > 0
           THEN 'invalid values in this group or its reference'
         WHEN obstacle IS NOT NULL THEN obstacle
         WHEN is_reference = 1 THEN NULL
         WHEN reference_group IS NULL THEN 'the reference group is absent'
         WHEN estimate IS NULL THEN undefined_when
         WHEN reference_value IS NULL THEN 'the reference has ' || undefined_when
         WHEN estimate = 0 AND reference_value = 0
           THEN 'both values are 0, so there is no ratio; use max_difference' END AS why_undefined
  FROM comparisons
), verdicts AS MATERIALIZED ( /* log_tail is ln(p / t) + z^2 / 2, by a Chebyshev polynomial. */
  /* t is 4 / (4 + z). Past a z of 37, p is too small for a double. */
  /* An undefined number is never a pass. */
  SELECT evidence.*, GREATEST(COALESCE(ratio_low, 0), 1e-12) / NULLIF(max_ratio, 0) AS times_over,
    -1.61208533036 + 0.99998212715 * t + 0.43786464101 * POWER(t, 2) + 0.20402154377 * POWER(t, 3)
      + 0.10525437373 * POWER(t, 4) - 0.18345182587 * POWER(t, 5) + 0.58276795684 * POWER(t, 6)
      - 1.70667668771 * POWER(t, 7) + 2.98916129983 * POWER(t, 8) - 3.73680579516 * POWER(t, 9)
      + 2.84230051 * POWER(t, 10) - 0.81933045237 * POWER(t, 11) - 0.36823535435 * POWER(t, 12)
      + 0.33671315482 * POWER(t, 13) - 0.07148016141 * POWER(t, 14) AS log_tail,
    min_ratio / GREATEST(COALESCE(ratio_high, 1e12), 1e-12) AS times_under,
    CASE WHEN why_undefined IS NOT NULL THEN 'undefined'
         WHEN is_reference = 1 THEN 'reference'
         WHEN is_small = 1 THEN 'inconclusive'
         WHEN (ratio_high < min_ratio - 1e-12 OR ratio_low > max_ratio + 1e-12)
                AND COALESCE(least_ratio, 1e12)
                      > CASE WHEN difference > 0 THEN max_ratio ELSE 1 / min_ratio END THEN 'fail'
         WHEN ratio_low >= min_ratio - 1e-12 AND ratio_high <= max_ratio + 1e-12 THEN 'pass'
         ELSE 'inconclusive' END AS verdict FROM evidence
), explained AS MATERIALIZED ( /* Why, and by how much. The columns that go on. */
  SELECT verdicts.*, estimate AS value,
    CASE WHEN z_score < 1e-9 THEN 1 WHEN z_score > 37 THEN 0
         ELSE t * EXP(log_tail - z_score * z_score / 2) END AS p_value,
    CASE WHEN verdict = 'reference' AND estimate IS NULL THEN undefined_when
         WHEN verdict <> 'inconclusive' THEN why_undefined
         WHEN is_small = 1 THEN 'a denominator is under min_group_size (10)'
         WHEN ratio_high < min_ratio - 1e-12 OR ratio_low > max_ratio + 1e-12
           THEN CASE WHEN n_comparisons > 1 THEN 'the gap could be chance among so many groups'
                     ELSE 'the gap could be chance with so few events' END
         ELSE 'the interval straddles a limit' END AS reason,
    CASE WHEN verdict = 'fail' THEN LN(GREATEST(times_over, times_under)) / excess_unit END AS excess
  FROM verdicts
), check_metrics AS MATERIALIZED ( /* The metrics that each check names, the worst verdict first. */
  SELECT explained.*,
    ROW_NUMBER()
      OVER (PARTITION BY check_name, period, attribute, group_key
            ORDER BY CASE verdict WHEN 'fail' THEN 0 WHEN 'undefined' THEN 1 WHEN 'inconclusive' THEN 2 WHEN 'pass' THEN 3 WHEN 'reference' THEN 4 END, FLOOR(COALESCE(excess, 0) * 1e9 + 0.5) DESC, metric_number)
      AS place FROM explained
  WHERE is_baseline = 0
), decided AS MATERIALIZED ( /* A row for each check and group. */
  SELECT check_metrics.*, CAST(1 AS BIGINT) AS is_found,
    COUNT(CASE WHEN gone_since IS NULL OR n > 0 THEN 1 END)
      OVER (PARTITION BY check_name, period, attribute) AS peers,
    MIN(CASE WHEN verdict = 'fail' THEN periods_ago END)
      OVER (PARTITION BY check_name, attribute, group_key
            ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS last_fail,
    MIN(periods_ago)
      OVER (PARTITION BY check_name, attribute, group_key
            ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS last_verdict
  FROM check_metrics
  WHERE place = 1
), episodes AS MATERIALIZED ( /* Fails that are at most a window apart are one episode. */
  SELECT period, attribute, group_key, check_name, metric, n, value, low, high, reference_group,
    reference_value, difference, difference_low, difference_high, ratio, ratio_low, ratio_high,
    p_value, verdict, reason, excess, group_name, problem, is_found, peers,
    COALESCE(gone_since, CASE WHEN verdict = 'fail' THEN MAX(CASE WHEN last_fail - periods_ago <= 3 OR last_fail = last_verdict THEN NULL WHEN verdict = 'fail' THEN period END) OVER (PARTITION BY check_name, attribute, group_key ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) END)
      AS failing_since,
    CASE WHEN absence > 0 AND attribute <> '(all)' THEN 1 ELSE 0 END AS has_vanished,
    CASE WHEN absence > 0 AND attribute <> '(all)'
                AND (verdict = 'fail' OR last_fail <= periods_gone + 3) THEN 1 ELSE 0 END
      AS vanished_failing,
    CASE WHEN periods_ago = 0
                AND (absence IS NULL OR absence = 2
                       OR verdict = 'fail' OR last_fail <= periods_gone + 3) THEN 1 ELSE 0 END
      AS is_shown
  FROM decided
), every_check AS MATERIALIZED ( /* A check with no rows still gets one. */
  SELECT check_list.*, CASE WHEN is_found = 1 THEN period END AS period,
    CASE WHEN is_found = 1 THEN group_key END AS group_key, CASE WHEN is_found = 1 THEN n END AS n,
    CASE WHEN is_found = 1 THEN metric END AS metric, CASE WHEN is_found = 1 THEN low END AS low,
    CASE WHEN is_found = 1 THEN value END AS value, CASE WHEN is_found = 1 THEN high END AS high,
    CASE WHEN is_found = 1 THEN reference_group END AS reference_group,
    CASE WHEN is_found = 1 THEN reference_value END AS reference_value,
    CASE WHEN is_found = 1 THEN difference END AS difference,
    CASE WHEN is_found = 1 THEN difference_low END AS difference_low,
    CASE WHEN is_found = 1 THEN difference_high END AS difference_high,
    CASE WHEN is_found = 1 THEN ratio END AS ratio, NULLIF(listed_criterion, '-') AS criterion,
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
    CASE WHEN is_found = 1 THEN group_name END AS group_name,
    CASE WHEN is_found = 1 THEN problem END AS problem,
    CASE WHEN is_found = 1 THEN failing_since END AS failing_since,
    CASE WHEN is_found = 1 THEN vanished_failing END AS vanished_failing
  FROM check_list
  LEFT JOIN episodes
    ON check_name = listed_check AND attribute = listed_attribute AND is_shown = 1
), outcomes_of_checks AS MATERIALIZED ( /* Whether each could judge anything. */
  SELECT every_check.*,
    MAX(CASE WHEN verdict IN ('pass', 'fail', 'inconclusive') AND (listed_attribute = '(all)' OR group_name <> reference_group) THEN 1 ELSE 0 END)
      OVER (PARTITION BY listed_check, listed_attribute) AS any_judged FROM every_check
), offences AS MATERIALIZED ( /* A check that could judge nothing offends, strict or not. */
  SELECT outcomes_of_checks.*,
    CASE WHEN verdict = 'fail' OR vanished_failing = 1
                OR is_strict = 1 AND (verdict = 'undefined' OR verdict = 'inconclusive')
                OR verdict = 'undefined'
                     AND (any_judged = 0
                            OR reason = 'invalid values in this group or its reference'
                            OR problem IS NOT NULL) THEN 1 ELSE 0 END AS offends FROM outcomes_of_checks
)
SELECT period, listed_attribute AS attribute, group_name, group_key, listed_check AS check_name,
  criterion, metric, CAST(n AS BIGINT) AS n, value, low, high, reference_group, reference_value,
  difference, difference_low, difference_high, ratio, ratio_low, ratio_high,
  CAST(NULL AS DOUBLE PRECISION) AS standardized_difference,
  CAST(NULL AS DOUBLE PRECISION) AS standardized_difference_low,
  CAST(NULL AS DOUBLE PRECISION) AS standardized_difference_high, p_value, verdict, reason,
  excess, severity, offends = 1 AS offending, offends = 1 AND severity = 'error' AS blocking,
  failing_since
FROM offences
ORDER BY listed_check, CASE WHEN period IS NULL THEN 1 ELSE 0 END, period,
  CASE WHEN listed_attribute = 'sex' THEN 1 ELSE 0 END, group_name, group_key
