/* fairsql 0.2.0: checks. On a large table, SET jit = off first */
/* Allowance for rounding: 1e-9, 1e-12. In place of infinity: 1e12. */
/* To sort by nine decimals: 1e9. The period of rows without a time: -1000000. */
/* Seconds in a day: 86400. Days in a mean period: 30.436875. Keeps a step apart: OFFSET 0. */
WITH check_list AS (SELECT * FROM (VALUES
    ('fpr', 'sex', '-', 'error', 0)
  ) AS list(listed_check, listed_attribute, listed_criterion, severity, is_strict)
), source_rows AS ( /* The columns in use. Nothing else reads the source. */
  SELECT "loans"."sex" AS by_sex, "loans"."defaulted" AS label, "loans"."declined" AS prediction,
    pg_catalog.date_part('epoch', "loans"."scored_at") AS seconds
  FROM "loans" OFFSET CAST('0' AS BIGINT)
), row_cells AS ( /* Each row's cell. A score of NaN or infinity has none. */
  SELECT source_rows.*,
    CAST(DATE_TRUNC('MONTH', CAST(CAST('1970-01-01' AS DATE) + CAST(FLOOR(seconds / 86400) AS INT) AS TIMESTAMP)) AS DATE)
      AS period FROM source_rows OFFSET CAST('0' AS BIGINT)
), scanned AS MATERIALIZED ( /* The one scan: the rows, counted by their raw values. */
  SELECT by_sex, label, prediction, period, MAX(seconds) AS latest_time, COUNT(*) AS n_rows
  FROM row_cells GROUP BY by_sex, label, prediction, period
), groupings AS (
  SELECT * FROM (VALUES ('(all)'), ('sex')) AS list(attribute)
), group_cells AS ( /* Each cell as text, once for each grouping. */
  SELECT period, latest_time, n_rows, attribute, CAST(label AS TEXT) COLLATE "C" AS label,
    CASE WHEN attribute = 'sex'
           THEN CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                            OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
                       THEN CAST(by_sex AS TEXT) COLLATE "C" END END AS by_sex,
    CAST(prediction AS TEXT) COLLATE "C" AS prediction
  FROM scanned CROSS JOIN groupings
), tally AS MATERIALIZED ( /* Counts and sums by group and raw outcome. */
  SELECT by_sex, period, attribute, MAX(latest_time) AS latest_time,
    CAST(SUM(n_rows) AS BIGINT) AS n_rows, LOWER(TRIM(label)) AS label_text,
    CAST(COALESCE(FLOOR(FLOOR(pg_catalog.date_part('epoch', period) / 86400) / 30.436875 + 0.5), -1000000) AS BIGINT)
      AS period_number,
    CASE WHEN attribute = 'sex' THEN COALESCE(by_sex, '(missing)') ELSE '(all)' END AS group_name,
    CASE WHEN attribute = 'sex'
           THEN 'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null')
         ELSE '(all)' END AS group_key,
    LOWER(TRIM(prediction)) AS prediction_text,
    CASE WHEN label
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(label AS DOUBLE PRECISION) END AS label_number,
    CASE WHEN prediction
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(prediction AS DOUBLE PRECISION) END AS prediction_number
  FROM group_cells GROUP BY by_sex, label, prediction, period, attribute
), readings AS ( /* 1, true and Yes are 1. NULL is missing, and -1 is invalid. */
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
), outcomes AS ( /* Each cell's weight, and what makes it invalid. */
  SELECT label, prediction, period, attribute, latest_time, group_name, group_key, eligible,
    is_named, CAST(n_rows AS DOUBLE PRECISION) AS n_rows,
    CAST(period_number AS DOUBLE PRECISION) AS period_number,
    CAST(n_rows AS DOUBLE PRECISION) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative'
         WHEN prediction = -1 OR (prediction_number = -1 AND any_prediction_zero = 1)
           THEN 'the prediction column holds values that are not known as positive or negative' END
      AS flaw FROM readings OFFSET 0
), counts AS MATERIALIZED ( /* Each group's counts. One flawed outcome puts all in doubt. */
  SELECT period, attribute, group_key, group_name, eligible, is_named, period_number,
    SUM(weight) AS n, SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 1 THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 0 THEN weight ELSE 0 END) AS fn,
    SUM(CASE WHEN flaw IS NULL AND prediction = 1 THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END) AS n_with_prediction,
    SUM(n_rows) AS n_rows, SUM(weight) AS own_rows,
    MAX(CASE WHEN latest_time <= pg_catalog.date_part('epoch', CURRENT_TIMESTAMP) + 86400 THEN latest_time END)
      AS newest,
    SUM(CASE WHEN prediction IS NOT NULL THEN weight ELSE 0 END) AS own_predictions,
    SUM(CASE WHEN label IS NOT NULL THEN weight ELSE 0 END) AS own_labels,
    MIN(MIN(NULLIF(flaw, 'unusable number'))) OVER () AS problem,
    CAST(DATE_TRUNC('MONTH', CAST(CAST('1970-01-01' AS DATE) + CAST(FLOOR(pg_catalog.date_part('epoch', CURRENT_TIMESTAMP) / 86400) AS INT) AS TIMESTAMP)) AS DATE)
      AS open_period
  FROM outcomes
  GROUP BY period, attribute, group_key, group_name, eligible, is_named, period_number
), dated_counts AS ( /* What each period holds as a whole, and the last period to end. */
  SELECT counts.*, MAX(CASE WHEN period < open_period THEN period_number END) OVER () AS last_ended,
    CAST(DENSE_RANK() OVER (ORDER BY period_number) AS DOUBLE PRECISION) AS nth_period FROM counts
), recent_counts AS ( /* The last period whose labels are due, and how many lately had rows. */
  SELECT dated_counts.*,
    MAX(CASE WHEN period <= open_period THEN period_number END) OVER () AS last_with_rows,
    MAX(CASE WHEN newest >= pg_catalog.date_part('epoch', period) + 15 * 86400 THEN period_number END)
      OVER () AS last_filled,
    MIN(CASE WHEN period_number BETWEEN last_ended - 12 AND last_ended THEN period_number END)
      OVER () AS first_recent,
    MIN(CASE WHEN period_number BETWEEN last_ended - 12 AND last_ended THEN nth_period END) OVER ()
      AS nth_first_recent,
    MAX(CASE WHEN period_number BETWEEN last_ended - 12 AND last_ended THEN nth_period END) OVER ()
      AS nth_last_recent FROM dated_counts
), check_scopes AS (
  SELECT * FROM (VALUES ('fpr', 3, 50)) AS list(check_name, window_periods, many_rows)
), check_counts AS ( /* The counts once for each check. */
  SELECT recent_counts.*, check_name, window_periods, many_rows,
    CASE WHEN CAST(FLOOR(FLOOR(pg_catalog.date_part('epoch', open_period) / 86400) / 30.436875 + 0.5) AS DOUBLE PRECISION)
                - 1 - last_with_rows
                > COALESCE(FLOOR((last_ended - first_recent + 1) / NULLIF(CAST(nth_last_recent - nth_first_recent + 1 AS DOUBLE PRECISION), 0) - 1 + 0.5), 0)
                    + 1 THEN 1 ELSE 0 END AS is_overdue,
    CASE WHEN last_with_rows = last_ended AND last_filled < last_ended THEN 1 ELSE 0 END AS grace
  FROM recent_counts CROSS JOIN check_scopes
  WHERE attribute = 'sex'
), histories AS ( /* What each group has in other periods. */
  SELECT check_counts.*,
    SUM(CASE WHEN period IS NULL THEN own_rows ELSE 0 END)
      OVER (PARTITION BY check_name, attribute, group_key) AS undated_rows,
    SUM(own_rows) OVER (PARTITION BY check_name, attribute, group_key) AS all_rows,
    MIN(CASE WHEN period IS NOT NULL THEN period_number END)
      OVER (PARTITION BY check_name, attribute, group_key) AS first_seen,
    MIN(period_number)
      OVER (PARTITION BY check_name, attribute, group_key
            ORDER BY period_number DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS next_seen
  FROM check_counts
), uses AS (SELECT * FROM (VALUES
    (3, 'window', 0), (3, 'window', 1), (3, 'window', 2), (3, 'gone', 0)
  ) AS list(use_window, use_as, periods_on)
), windows AS ( /* Each period's counts in every window that holds them. */
  SELECT histories.*, use_as, periods_on,
    CASE WHEN attribute <> '(all)' AND is_named = 1
                AND (undated_rows >= many_rows AND 10 * undated_rows >= all_rows
                       OR undated_rows >= many_rows AND is_overdue = 1
                            AND undated_rows * (last_ended - first_seen + 2) >= all_rows) THEN 1
         ELSE 0 END AS lacks_times,
    CASE use_as
         WHEN 'window' THEN period_number + periods_on
         WHEN 'gone' THEN CASE WHEN next_seen <= last_ended THEN next_seen - 1 ELSE last_ended END
      END AS judged_period,
    CASE WHEN use_as = 'gone' THEN period_number + 1 END AS gone_since,
    CASE WHEN attribute <> '(all)' AND is_named = 1 THEN 1 ELSE 0 END AS is_watched
  FROM histories
  JOIN uses
    ON use_window = window_periods
  WHERE
    period_number > -1000000 AND period_number + periods_on <= last_ended
      AND (use_as = 'window'
             OR use_as = 'gone'
                  AND CASE WHEN next_seen <= last_ended THEN next_seen - 1 ELSE last_ended END
                        > period_number
                  AND CASE WHEN next_seen <= last_ended THEN next_seen - 1 ELSE last_ended END
                        >= last_ended AND attribute <> '(all)' AND is_named = 1)
), pooled AS MATERIALIZED ( /* What each check pools, under the date of the last period. */
  SELECT attribute, group_key, check_name, lacks_times, group_name, eligible, problem, is_watched,
    grace, last_ended - judged_period AS periods_ago, last_ended AS last_judged,
    CASE WHEN judged_period > last_ended THEN 1 ELSE 0 END AS is_baseline,
    SUM(CASE WHEN use_as <> 'gone' THEN n ELSE 0 END) AS n, MAX(gone_since) AS gone_since,
    SUM(CASE WHEN use_as <> 'gone' THEN tp ELSE 0 END) AS tp,
    SUM(CASE WHEN use_as <> 'gone' THEN fp ELSE 0 END) AS fp,
    SUM(CASE WHEN use_as <> 'gone' THEN tn ELSE 0 END) AS tn,
    SUM(CASE WHEN use_as <> 'gone' THEN fn ELSE 0 END) AS fn,
    SUM(CASE WHEN use_as <> 'gone' THEN n_selected ELSE 0 END) AS n_selected,
    SUM(CASE WHEN use_as <> 'gone' THEN n_with_prediction ELSE 0 END) AS n_with_prediction,
    SUM(CASE WHEN use_as <> 'gone' THEN n_invalid ELSE 0 END) AS n_invalid,
    SUM(CASE WHEN use_as <> 'gone' THEN n_rows ELSE 0 END) AS n_rows,
    SUM(CASE WHEN use_as = 'window' AND periods_on = 0 THEN own_rows ELSE 0 END) AS own_rows,
    SUM(CASE WHEN use_as = 'window' AND periods_on = 0 THEN own_predictions ELSE 0 END)
      AS own_predictions,
    SUM(CASE WHEN use_as = 'window' AND periods_on = 0 THEN own_labels ELSE 0 END) AS own_labels,
    CAST(DATE_TRUNC('MONTH', CAST(CAST('1970-01-01' AS DATE) + CAST(FLOOR((CAST(judged_period AS DOUBLE PRECISION) + 0.5) * 30.436875) AS INT) AS TIMESTAMP)) AS DATE)
      AS period FROM windows
  GROUP BY judged_period, attribute, group_key, check_name, lacks_times, group_name, eligible,
    problem, is_watched, grace, last_ended
), slice_counts AS ( /* What the window's last period holds. Slice totals. */
  SELECT pooled.*, CASE WHEN n_rows > 0 THEN 1 ELSE 0 END AS has_rows,
    SUM(CASE WHEN is_watched = 0 THEN own_rows ELSE 0 END)
      OVER (PARTITION BY check_name, period, attribute) AS unnamed_rows,
    SUM(own_rows) OVER (PARTITION BY check_name, period, attribute) AS table_rows,
    SUM(n_selected) OVER (PARTITION BY check_name, period, attribute) AS positive_rows,
    SUM(tp + fp) OVER (PARTITION BY check_name, period, attribute) AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER (PARTITION BY check_name, period, attribute)
      AS negative_rows,
    SUM(tn + fn) OVER (PARTITION BY check_name, period, attribute) AS negative_labels FROM pooled
), slice_facts AS ( /* Unlabelled: under a tenth of the other decision's share. */
  /* The reference is the largest eligible group. z is the normal quantile for 95%. */
  SELECT slice_counts.*, CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND positive_rows >= 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND negative_rows >= 10 - 1e-9 THEN 'negative' END AS unlabelled_side,
    CASE WHEN DENSE_RANK()
                OVER (PARTITION BY check_name, period, attribute
                      ORDER BY eligible DESC, n DESC, group_name, group_key) = 1 AND has_rows = 1
           THEN eligible ELSE 0 END AS is_reference FROM slice_counts
), metric_list AS (SELECT * FROM (VALUES
    ('fpr', 1, 'no negative labels')
  ) AS list(metric, metric_number, undefined_when)
), estimates AS ( /* A row for each group and metric. */
  SELECT attribute, group_key, check_name, lacks_times, group_name, problem, periods_ago, has_rows,
    is_baseline, is_watched, grace, last_judged, fp, n_invalid, own_rows, own_predictions, period,
    own_labels, gone_since, unnamed_rows, table_rows, is_reference, z, metric, metric_number,
    undefined_when, fp + tn AS n,
    CASE WHEN unlabelled_side = 'positive' OR unlabelled_side = 'negative'
           THEN 'nearly all rows predicted ' || unlabelled_side || ' lack a label' END AS obstacle
  FROM slice_facts CROSS JOIN metric_list
  WHERE metric = 'fpr' OFFSET 0
), metric_values AS ( /* An empty denominator gives NULL. */
  SELECT estimates.*, CASE WHEN obstacle IS NULL THEN fp / NULLIF(n, 0) END AS estimate,
    SUM(CASE WHEN NOT n < 10 - 1e-9 THEN 1e0 ELSE 0 END)
      OVER (PARTITION BY check_name, period, attribute, metric) AS n_groups FROM estimates
), intervals AS ( /* Wilson's interval for a proportion. */
  SELECT metric_values.*,
    n * POWER(estimate, 2)
      / (n * estimate + z * z / 2 + z * SQRT(ABS(n * estimate * (1 - estimate) + z * z / 4))) AS low,
    1 - n * POWER(1 - estimate, 2)
          / (n * (1 - estimate) + z * z / 2
               + z * SQRT(ABS(n * estimate * (1 - estimate) + z * z / 4))) AS high
  FROM metric_values OFFSET 0
), pairs AS ( /* Beside each estimate, the reference's. */
  /* Among m comparisons, Bonferroni's z^2 grows by about 1.85 ln(m). */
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
), gaps AS ( /* Each gap, and how far the two intervals reach. */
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
         ELSE LN(reference_value / NULLIF(reference_low, 0)) END AS log_fall FROM pairs OFFSET 0
), gap_margins AS ( /* The gaps' margins (MOVER). */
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
  FROM gaps OFFSET 0
), comparisons AS ( /* The pooled z test. */
  SELECT gap_margins.*, ABS(difference) - SQRT(fall * fall + rise * rise) AS least_gap,
    CASE WHEN low = 0 AND low_root IS NOT NULL THEN 0
         ELSE own_term / NULLIF(estimate * reference_value + low_root, 0) END AS ratio_low,
    (estimate * reference_value + high_root) / NULLIF(other_term, 0) AS ratio_high,
    SQRT(ABS(POWER(larger * rise, 2) + fall * fall * (smaller * smaller - rise * rise))) AS least_root,
    ABS(difference) / NULLIF(SQRT(ABS(pooled_rate * (1 - pooled_rate) * inverse_sizes)), 0) AS z_score
  FROM gap_margins OFFSET 0
), evidence AS ( /* The limits, and why a row can't be judged. */
  SELECT comparisons.*, 1 - least_gap / NULLIF(ABS(difference), 0) AS margin_share,
    (larger * larger - fall * fall) / NULLIF(larger * smaller + least_root, 0) AS least_ratio,
    4 / NULLIF(4 + z_score, 0) AS t, CAST(0.8 AS DOUBLE PRECISION) AS min_ratio,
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
           THEN 'both values are 0, so there is no ratio; use max_difference' END AS why_undefined,
    CASE WHEN n_invalid = 0 AND COALESCE(reference_invalid, 0) = 0 AND problem IS NULL THEN 1
         ELSE 0 END AS is_valid FROM comparisons OFFSET 0
), verdicts AS ( /* log_tail is ln(p / t) + z^2 / 2, by a Chebyshev polynomial. */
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
         ELSE 'inconclusive' END AS verdict FROM evidence OFFSET 0
), explained AS ( /* Why, and by how much. The columns that go on. */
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
  FROM verdicts OFFSET 0
), usable AS ( /* The period's own rows that have what the metric needs. */
  /* The check's comparisons in one period. */
  SELECT explained.*, CAST(50 AS DOUBLE PRECISION) AS many_rows,
    SUM(CASE WHEN verdict IN ('pass', 'fail', 'inconclusive') AND is_small = 0 THEN 1 ELSE 0 END)
      OVER (PARTITION BY check_name, period) AS n_in_check,
    CAST(10 AS DOUBLE PRECISION) AS least_size, LEAST(own_predictions, own_labels) AS usable_rows,
    AVG(own_rows)
      OVER (PARTITION BY check_name, attribute, group_key, metric
            ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS mean_rows,
    AVG(table_rows)
      OVER (PARTITION BY check_name, attribute, group_key, metric
            ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
      AS mean_table_rows,
    AVG(unnamed_rows)
      OVER (PARTITION BY check_name, attribute, group_key, metric
            ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS mean_unnamed
  FROM explained
  WHERE is_baseline = 0
), usual AS (
  /* What earlier periods had. Each counts by its usable rows, up to many_rows, so that */
  /* neither a long outage nor one large load becomes the norm. */
  /* A fail must differ from parity with z for a whole year's comparisons. */
  SELECT usable.*,
    CASE WHEN verdict = 'fail'
                AND z * z + z_growth
                      < POWER(margin_share, 2)
                          * (z * z
                               + 1.85 * LN(CAST(12 * GREATEST(n_in_check, 1) AS DOUBLE PRECISION)))
           THEN 1 ELSE 0 END AS is_chance,
    SUM(LEAST(usable_rows, many_rows) * LEAST(usable_rows, 5 * many_rows))
      OVER (PARTITION BY check_name, attribute, group_key, metric
            ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
      / NULLIF(SUM(LEAST(usable_rows, many_rows)) OVER (PARTITION BY check_name, attribute, group_key, metric ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0)
      AS usual_rows,
    SUM(LEAST(usable_rows, many_rows) * usable_rows / NULLIF(own_rows, 0))
      OVER (PARTITION BY check_name, attribute, group_key, metric
            ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
      / NULLIF(SUM(LEAST(usable_rows, many_rows)) OVER (PARTITION BY check_name, attribute, group_key, metric ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0)
      AS usual_share FROM usable
), presence AS ( /* Present: judged, with over a fifth of the usual rows, or else many_rows. */
  /* Otherwise it is inconclusive. */
  SELECT period, attribute, group_key, check_name, metric, n, value, low, high, reference_group,
    reference_value, difference, difference_low, difference_high, ratio, ratio_low, ratio_high,
    p_value, group_name, metric_number, problem, is_valid, periods_ago, has_rows, last_judged,
    gone_since, unnamed_rows, is_watched, lacks_times, own_rows, own_predictions, own_labels, grace,
    table_rows, many_rows, least_size, usable_rows, mean_rows, mean_table_rows, mean_unnamed,
    CASE WHEN is_chance = 1 THEN 'inconclusive' ELSE verdict END AS verdict,
    CASE WHEN is_chance = 1 THEN 'the gap could be chance, in a check that runs every period'
         ELSE reason END AS reason,
    CASE WHEN is_chance = 0 THEN excess END AS excess,
    CASE WHEN usable_rows = 0 OR 5 * usable_rows < usual_rows THEN 1 ELSE 0 END AS has_few,
    CASE WHEN 5 * usable_rows < usual_share * own_rows THEN 1 ELSE 0 END AS lacks_values,
    CASE WHEN usable_rows = 0 OR 5 * usable_rows < usual_rows
                OR 5 * usable_rows < usual_share * own_rows THEN 0
         WHEN value IS NOT NULL AND is_small = 0 AND reference_value IS NOT NULL THEN 1 ELSE 0 END
      AS is_present FROM usual OFFSET 0
), last_presence AS ( /* When it was present, and on how many rows. */
  SELECT presence.*,
    MAX(CASE WHEN is_present = 1 THEN periods_ago END)
      OVER (PARTITION BY check_name, attribute, group_key, metric
            ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS first_present,
    MIN(CASE WHEN is_present = 1 THEN periods_ago END)
      OVER (PARTITION BY check_name, attribute, group_key, metric
            ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS last_present,
    SUM(is_present)
      OVER (PARTITION BY check_name, attribute, group_key, metric
            ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS n_present,
    SUM(CASE WHEN is_present = 1 THEN n ELSE 0 END)
      OVER (PARTITION BY check_name, attribute, group_key, metric
            ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS judged_rows,
    SUM(is_present * usable_rows)
      OVER (PARTITION BY check_name, attribute, group_key, metric
            ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS present_rows,
    MIN(CASE WHEN verdict = 'fail' THEN periods_ago END)
      OVER (PARTITION BY check_name, attribute, group_key, metric
            ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS last_failed,
    CASE WHEN periods_ago = 0 AND is_valid = 1 AND table_rows > 0
                AND (reason IS NULL
                       OR reason <> 'out of date, as the source has lost some of what is stored')
           THEN 1 ELSE 0 END AS is_open,
    CASE WHEN has_few = 1 AND unnamed_rows >= 2 * least_size
                AND unnamed_rows - mean_unnamed >= GREATEST(mean_unnamed, mean_rows / 2)
                OR lacks_values = 1 AND own_predictions = usable_rows
                     AND own_rows >= 2 * least_size THEN 1 ELSE 0 END AS is_broken,
    'no longer judged: '
      || CASE WHEN lacks_times = 1 AND periods_ago = 0 AND verdict <> 'fail'
                THEN 'many of the rows have no time'
              WHEN lacks_values = 1 AND own_predictions = usable_rows
                THEN 'the rows have lost their predictions'
              WHEN lacks_values = 1 AND own_labels = usable_rows
                THEN 'the rows have lost their labels'
              WHEN has_few = 1 AND unnamed_rows >= 2 * least_size
                     AND unnamed_rows - mean_unnamed >= GREATEST(mean_unnamed, mean_rows / 2)
                THEN 'the rows have vanished, and many more than usual lack a group'
              WHEN has_few = 1 THEN 'the rows have vanished, or all but a few'
              ELSE COALESCE(reason, 'its denominator is under min_group_size') END AS why_absent
  FROM presence
), absences AS ( /* For how long it has been away, and whether that is usual. */
  SELECT last_presence.*,
    CASE WHEN is_watched = 1 AND last_present > periods_ago
                AND judged_rows / NULLIF(n_present, 0) >= 2 * least_size
                      AND (judged_rows / NULLIF(n_present, 0) >= 4 * many_rows
                             OR judged_rows / NULLIF(n_present, 0) >= many_rows
                                  AND last_failed <= last_present
                             OR present_rows >= least_size * n_present
                                  AND present_rows * present_rows
                                        >= many_rows * many_rows * n_present) THEN 1 ELSE 0 END
      AS is_away,
    CASE WHEN judged_rows / NULLIF(n_present, 0) * (last_present - periods_ago)
                >= 2 * least_size * 3 THEN 1 ELSE 0 END AS is_missed,
    CASE WHEN last_present - periods_ago
                > FLOOR((first_present - last_present + 1) / NULLIF(CAST(n_present AS DOUBLE PRECISION), 0) - 1 + 0.5)
                    + CASE WHEN mean_rows * table_rows
                                  >= mean_table_rows * GREATEST(5 * usable_rows, 2 * least_size)
                             THEN 0
                           ELSE grace END THEN 1 ELSE 0 END AS is_long,
    CASE WHEN last_present - periods_ago
                > FLOOR((first_present - last_present + 1) / NULLIF(CAST(n_present AS DOUBLE PRECISION), 0) - 1 + 0.5)
           THEN 1 ELSE 0 END AS is_due,
    CASE WHEN lacks_times = 1 AND periods_ago = 0 AND verdict <> 'fail' THEN 0
         ELSE last_present - 1 END AS absent_since FROM last_presence OFFSET 0
), losses AS ( /* 2 if it is lost, and 1 if it is away for what may be a holiday. */
  SELECT absences.*,
    CASE WHEN is_open = 0 THEN 0
         WHEN lacks_times = 1 AND periods_ago = 0 AND verdict <> 'fail' THEN 2
         WHEN is_away = 0 THEN 0
         WHEN is_broken = 1 AND is_due = 1 THEN 2
         WHEN verdict = 'fail' AND is_long = 0 AND (is_due = 0 OR usable_rows > 0) THEN 0
         WHEN is_missed = 1 AND (is_long = 1 OR last_failed <= last_present) THEN 2
         WHEN is_missed = 1 AND is_due = 1 AND usable_rows = 0 THEN 1 ELSE 0 END AS absence,
    CASE WHEN is_away = 1 AND is_due = 0 AND is_long = 0 THEN 1 ELSE 0 END AS is_on_break
  FROM absences OFFSET 0
), with_losses AS ( /* What is absent is undefined. */
  SELECT period, attribute, group_key, check_name, metric, n, value, low, high, reference_group,
    reference_value, difference, difference_low, difference_high, ratio, ratio_low, ratio_high,
    p_value, excess, group_name, metric_number, problem, periods_ago, has_rows, last_judged,
    gone_since, table_rows, absent_since, absence, is_on_break,
    CASE WHEN absence >= 1 THEN 'undefined' ELSE verdict END AS verdict,
    CASE WHEN absence >= 1 THEN why_absent ELSE reason END AS reason,
    CASE WHEN verdict IN ('pass', 'fail', 'inconclusive') AND group_name <> reference_group THEN 1
         ELSE 0 END AS is_judged
  FROM losses OFFSET 0
), check_metrics AS ( /* Each check's metrics, the worst verdict first. */
  SELECT with_losses.*,
    ROW_NUMBER()
      OVER (PARTITION BY check_name, period, attribute, group_key
            ORDER BY CASE verdict WHEN 'fail' THEN 0 WHEN 'undefined' THEN 1 WHEN 'inconclusive' THEN 2 WHEN 'pass' THEN 3 WHEN 'reference' THEN 4 END, absence DESC, FLOOR(COALESCE(excess, 0) * 1e9 + 0.5) DESC, metric_number)
      AS place,
    MAX(is_on_break) OVER (PARTITION BY check_name, period, attribute) AS has_break FROM with_losses
), decided AS ( /* A row for each check and group. */
  SELECT check_metrics.*, CAST(1 AS BIGINT) AS is_found,
    CASE WHEN attribute <> '(all)' THEN 1 ELSE 0 END AS is_of_groups,
    COUNT(CASE WHEN has_rows = 1 THEN 1 END) OVER (PARTITION BY check_name, period, attribute) AS peers,
    MIN(CASE WHEN verdict = 'fail' THEN periods_ago END)
      OVER (PARTITION BY check_name, attribute, group_key
            ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS last_fail,
    MIN(CASE WHEN has_rows = 1 AND verdict = 'undefined' THEN periods_ago END)
      OVER (PARTITION BY check_name, attribute, group_key
            ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
      AS last_undecided,
    MIN(CASE WHEN has_rows = 1 THEN periods_ago END)
      OVER (PARTITION BY check_name, attribute, group_key
            ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS last_verdict
  FROM check_metrics
  WHERE place = 1
), episodes AS MATERIALIZED ( /* Fails that are at most a window apart are one episode. */
  SELECT decided.*,
    CAST(DATE_TRUNC('MONTH', CAST(CAST('1970-01-01' AS DATE) + CAST(FLOOR((CAST(last_judged - CASE WHEN absence >= 1 THEN absent_since WHEN has_rows = 0 THEN last_judged - gone_since WHEN verdict = 'fail' THEN MIN(CASE WHEN verdict = 'fail' THEN CASE WHEN last_fail - periods_ago <= 3 OR last_fail = last_verdict THEN NULL ELSE periods_ago END END) OVER (PARTITION BY check_name, attribute, group_key ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) WHEN verdict = 'undefined' THEN MIN(CASE WHEN last_undecided = last_verdict THEN NULL WHEN verdict = 'undefined' THEN periods_ago END) OVER (PARTITION BY check_name, attribute, group_key ORDER BY periods_ago DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) ELSE periods_ago END AS DOUBLE PRECISION) + 0.5) * 30.436875) AS INT) AS TIMESTAMP)) AS DATE)
      AS began,
    CASE WHEN NOT (has_rows = 1 OR absence >= 1 OR is_of_groups = 0
                     OR is_on_break = 1 AND table_rows = 0 AND periods_ago = 0) THEN 0
         WHEN periods_ago = 0 THEN 1 ELSE 0 END AS is_shown FROM decided
), every_check AS ( /* A check with no rows still gets one. */
  SELECT check_list.*, CASE WHEN is_found = 1 THEN period END AS period,
    CASE WHEN is_found = 1 THEN group_key END AS group_key, CASE WHEN is_found = 1 THEN n END AS n,
    CASE WHEN is_found = 1 THEN metric END AS metric, CASE WHEN is_found = 1 THEN low END AS low,
    CASE WHEN is_found = 1 THEN value END AS value, CASE WHEN is_found = 1 THEN high END AS high,
    CASE WHEN is_found = 1 THEN reference_group END AS reference_group,
    CASE WHEN is_found = 1 THEN reference_value END AS reference_value,
    CASE WHEN is_found = 1 THEN difference END AS difference,
    CASE WHEN is_found = 1 THEN difference_low END AS difference_low,
    CASE WHEN is_found = 1 THEN difference_high END AS difference_high,
    CASE WHEN is_found = 1 THEN ratio END AS ratio, CASE WHEN is_found = 1 THEN began END AS began,
    CASE WHEN is_found = 1 THEN ratio_low END AS ratio_low,
    CASE WHEN is_found = 1 THEN ratio_high END AS ratio_high,
    CASE WHEN is_found = 1 THEN p_value END AS p_value, NULLIF(listed_criterion, '-') AS criterion,
    CASE WHEN peers = 1 AND attribute <> '(all)' AND verdict <> 'undefined' THEN 'undefined'
         WHEN is_found = 1 THEN verdict
         ELSE 'undefined' END AS verdict,
    CASE WHEN peers = 1 AND attribute <> '(all)' AND verdict <> 'undefined'
           THEN 'only one group, so there is nothing to compare'
         WHEN is_found = 1 THEN reason
         ELSE 'no rows to judge' END AS reason,
    CASE WHEN is_found = 1 THEN excess END AS excess,
    CASE WHEN is_found = 1 THEN group_name END AS group_name,
    CASE WHEN is_found = 1 THEN problem END AS problem,
    CASE WHEN is_found = 1 THEN absence END AS absence,
    CASE WHEN is_found = 1 THEN is_judged END AS is_judged,
    CASE WHEN is_found = 1 THEN has_break END AS has_break
  FROM check_list
  LEFT JOIN episodes
    ON check_name = listed_check AND attribute = listed_attribute AND is_shown = 1 OFFSET 0
), outcomes_of_checks AS ( /* Whether each could judge anything. */
  SELECT every_check.*,
    MAX(CASE WHEN is_judged = 1 OR has_break = 1 OR listed_attribute = '(all)' AND verdict <> 'undefined' THEN 1 ELSE 0 END)
      OVER (PARTITION BY listed_check, listed_attribute) AS any_judged FROM every_check
), offences AS ( /* A check that could judge nothing offends, strict or not. */
  SELECT outcomes_of_checks.*,
    CASE WHEN verdict = 'fail' OR absence = 2
                OR is_strict = 1 AND (verdict = 'undefined' OR verdict = 'inconclusive')
                OR verdict = 'undefined'
                     AND (any_judged = 0
                            OR reason = 'invalid values in this group or its reference'
                            OR problem IS NOT NULL) THEN 1 ELSE 0 END AS offends
  FROM outcomes_of_checks OFFSET 0
)
SELECT period, listed_attribute AS attribute, group_name, group_key, listed_check AS check_name,
  criterion, metric, CAST(n AS BIGINT) AS n, value, low, high, reference_group, reference_value,
  difference, difference_low, difference_high, ratio, ratio_low, ratio_high,
  CAST(NULL AS DOUBLE PRECISION) AS standardized_difference,
  CAST(NULL AS DOUBLE PRECISION) AS standardized_difference_low,
  CAST(NULL AS DOUBLE PRECISION) AS standardized_difference_high, p_value, verdict, reason,
  excess, severity, offends = 1 AS offending, offends = 1 AND severity = 'error' AS blocking,
  CASE WHEN offends = 1 OR verdict = 'fail' OR absence >= 1 THEN began END AS failing_since
FROM offences
ORDER BY listed_check, CASE WHEN period IS NULL THEN 1 ELSE 0 END, period,
  CASE WHEN listed_attribute = 'sex' THEN 1 ELSE 0 END, group_name, group_key
