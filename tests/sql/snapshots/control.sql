/* fairsql 0.2.0: disparities */
/* Allowance for rounding: 1e-9, 1e-12. In place of infinity: 1e12. */
WITH scanned AS ( /* The one scan: the rows, counted by their raw values. */
  SELECT `loans`.`sex` AS by_sex, `loans`.`branch` AS in_branch, `loans`.`defaulted` AS label,
    `loans`.`declined` AS prediction, COUNT(*) AS n_rows
  FROM `loans` GROUP BY `loans`.`sex`, `loans`.`branch`, `loans`.`defaulted`, `loans`.`declined`
), group_cells AS ( /* Each cell as text, once for each grouping. */
  SELECT n_rows, CASE WHEN by_sex = by_sex THEN CAST(by_sex AS STRING) END AS by_sex,
    CASE WHEN in_branch = in_branch THEN CAST(in_branch AS STRING) END AS in_branch,
    CAST(label AS STRING) AS label, CAST(prediction AS STRING) AS prediction
  FROM scanned
), tally AS ( /* Counts and sums by group and raw outcome. */
  SELECT by_sex, CAST(SUM(n_rows) AS INT64) AS n_rows, COALESCE(by_sex, '(missing)') AS group_name,
    'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null') AS group_key,
    'branch=' || COALESCE(REPLACE(REPLACE(in_branch, '%', '%25'), '&', '%26'), '%null') AS stratum,
    LOWER(TRIM(label)) AS label_text, LOWER(TRIM(prediction)) AS prediction_text,
    SAFE_CAST(label AS FLOAT64) AS label_number,
    SAFE_CAST(prediction AS FLOAT64) AS prediction_number
  FROM group_cells GROUP BY by_sex, in_branch, label, prediction
), readings AS ( /* 1, true and Yes are 1. NULL is missing, and -1 is invalid. */
  SELECT tally.*, CASE WHEN by_sex IS NULL THEN 0 ELSE 1 END AS eligible,
    CASE WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 1
         WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END AS label,
    CASE WHEN prediction_text IN ('true', 't', 'yes', 'y') OR prediction_number = 1 THEN 1
         WHEN prediction_text IN ('false', 'f', 'no', 'n') OR prediction_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(prediction_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END
      AS prediction,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero,
    MAX(CASE WHEN prediction_number = 0 THEN 1 ELSE 0 END) OVER () AS any_prediction_zero FROM tally
), outcomes AS ( /* Each cell's weight, and what makes it invalid. */
  SELECT readings.*, CAST(n_rows AS FLOAT64) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative'
         WHEN prediction = -1 OR (prediction_number = -1 AND any_prediction_zero = 1)
           THEN 'the prediction column holds values that are not known as positive or negative' END
      AS flaw FROM readings
), counts AS ( /* Each group's counts. One flawed outcome puts all in doubt. */
  SELECT group_key, stratum, group_name, eligible, SUM(weight) AS n,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 1 THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 0 THEN weight ELSE 0 END) AS fn,
    SUM(CASE WHEN flaw IS NULL AND prediction = 1 THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END) AS n_with_prediction,
    SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid,
    MIN(MIN(NULLIF(flaw, 'unusable number'))) OVER () AS problem
  FROM outcomes GROUP BY group_key, stratum, group_name, eligible
), slice_counts AS ( /* Slice totals. Each group's size. */
  SELECT counts.*, SUM(n_selected) OVER () AS positive_rows,
    SUM(n_with_prediction) OVER (PARTITION BY CAST(stratum AS STRING))
      / NULLIF(SUM(n_with_prediction) OVER (), 0) AS share_n_with_prediction,
    SUM(fp + tn) OVER (PARTITION BY CAST(stratum AS STRING)) / NULLIF(SUM(fp + tn) OVER (), 0)
      AS share_fp_tn,
    SUM(tp + fp) OVER () AS positive_labels, SUM(tn + fn) OVER () AS negative_labels,
    SUM(n_with_prediction - n_selected) OVER () AS negative_rows,
    SUM(n) OVER (PARTITION BY CAST(group_key AS STRING)) AS group_size FROM counts
), slice_facts AS ( /* Unlabelled: under a tenth of the other decision's share. */
  /* The reference is the largest eligible group. z is the normal quantile for 95%. */
  SELECT slice_counts.*, CAST(1.95996398454005e0 AS FLOAT64) AS z,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND positive_rows >= 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND negative_rows >= 10 - 1e-9 THEN 'negative' END AS unlabelled_side,
    CASE WHEN DENSE_RANK() OVER (ORDER BY eligible DESC, group_size DESC, group_name, group_key)
                = 1 THEN eligible ELSE 0 END AS is_reference FROM slice_counts
), metric_list AS (
  SELECT
    *
  FROM UNNEST([STRUCT('selection_rate' AS metric, 1 AS metric_number, 'no predictions' AS undefined_when), STRUCT('fpr' AS metric, 2 AS metric_number, 'no negative labels' AS undefined_when)]) AS list
), estimates AS ( /* A row for each group and metric. */
  SELECT group_key, stratum, group_name, n_invalid, problem, is_reference, z, metric, metric_number,
    undefined_when, CASE WHEN metric = 'fpr' THEN fp + tn ELSE n_with_prediction END AS n,
    CASE WHEN unlabelled_side = 'positive' AND metric = 'fpr'
                OR unlabelled_side = 'negative' AND metric = 'fpr'
           THEN 'nearly all rows predicted ' || unlabelled_side || ' lack a label' END AS obstacle,
    CASE WHEN metric = 'fpr' THEN fp ELSE n_selected END AS numerator,
    CASE WHEN metric = 'fpr' THEN share_fp_tn ELSE share_n_with_prediction END AS share
  FROM slice_facts CROSS JOIN metric_list
), metric_values AS ( /* An empty denominator gives NULL. */
  SELECT estimates.*, CASE WHEN obstacle IS NULL THEN numerator / NULLIF(n, 0) END AS estimate
  FROM estimates
), stratum_spreads AS ( /* With two events and two non-events added, an empty stratum varies too. */
  SELECT metric_values.*, (estimate * n + 2) / NULLIF(n + 4, 0) AS adjusted_rate
  FROM metric_values
), stratum_variances AS ( /* The variance of each stratum's rate or mean. */
  SELECT stratum_spreads.*, adjusted_rate * (1 - adjusted_rate) / NULLIF(n, 0) AS stratum_variance
  FROM stratum_spreads
), stratum_pairs AS ( /* Beside each stratum, the reference's. */
  SELECT stratum_variances.*,
    MAX(CASE WHEN is_reference = 1 THEN estimate END)
      OVER (PARTITION BY CAST(metric AS STRING), CAST(stratum AS STRING)) AS reference_estimate,
    MAX(CASE WHEN is_reference = 1 THEN n END)
      OVER (PARTITION BY CAST(metric AS STRING), CAST(stratum AS STRING)) AS reference_sample_size,
    MAX(CASE WHEN is_reference = 1 THEN adjusted_rate END)
      OVER (PARTITION BY CAST(metric AS STRING), CAST(stratum AS STRING)) AS reference_adjusted_rate,
    MAX(CASE WHEN is_reference = 1 THEN stratum_variance END)
      OVER (PARTITION BY CAST(metric AS STRING), CAST(stratum AS STRING)) AS reference_stratum_variance,
    SUM(CASE WHEN is_reference = 1 THEN n ELSE 0 END) OVER (PARTITION BY CAST(metric AS STRING))
      AS reference_rows FROM stratum_variances
), stratum_weights AS ( /* Its share in the pooled mix, if both sides have it. */
  SELECT stratum_pairs.*, CASE WHEN n > 0 AND reference_sample_size > 0 THEN share END AS shared
  FROM stratum_pairs
), over_strata AS (
  /* Sums over the group's strata, and over those that it shares with the reference. */
  SELECT group_key, metric, group_name, problem, is_reference, z, metric_number, undefined_when,
    obstacle, SUM(n) AS n, SUM(n_invalid) AS n_invalid, MAX(reference_rows) AS their_rows,
    SUM(CASE WHEN shared > 0 THEN n END) AS own_shared_rows, SUM(share * estimate) AS mix_sum,
    SUM(CASE WHEN shared > 0 THEN reference_sample_size END) AS their_shared_rows,
    SUM(CASE WHEN n > 0 THEN share ELSE 0 END) AS mix_weight,
    SUM(share * adjusted_rate) AS mix_adjusted, SUM(shared * estimate) AS own_shared_sum,
    SUM(POWER(share, 2) * stratum_variance) AS mix_variance,
    SUM(CASE WHEN n > 0 THEN shared ELSE 0 END) AS own_shared_weight,
    SUM(shared * adjusted_rate) AS own_shared_adjusted,
    SUM(POWER(shared, 2) * stratum_variance) AS own_shared_variance,
    SUM(CASE WHEN shared > 0 THEN n ELSE 0 END) AS own_shared_n,
    SUM(CASE WHEN reference_sample_size > 0 THEN shared ELSE 0 END) AS their_shared_weight,
    SUM(shared * reference_estimate) AS their_shared_sum,
    SUM(shared * reference_adjusted_rate) AS their_shared_adjusted,
    SUM(POWER(shared, 2) * reference_stratum_variance) AS their_shared_variance,
    SUM(CASE WHEN shared > 0 THEN reference_sample_size ELSE 0 END) AS their_shared_n
  FROM stratum_weights
  GROUP BY group_key, metric, group_name, problem, is_reference, z, metric_number, undefined_when,
    obstacle
), standardised AS ( /* Each weighted mean, and the size of a simple sample that is as precise. */
  SELECT over_strata.*, mix_sum / NULLIF(mix_weight, 0) AS estimate,
    mix_adjusted * (mix_weight - mix_adjusted) / NULLIF(mix_variance, 0) AS trials,
    own_shared_sum / NULLIF(own_shared_weight, 0) AS own_shared_estimate,
    own_shared_adjusted * (own_shared_weight - own_shared_adjusted)
      / NULLIF(own_shared_variance, 0) AS own_shared_trials,
    their_shared_sum / NULLIF(their_shared_weight, 0) AS their_shared_estimate,
    their_shared_adjusted * (their_shared_weight - their_shared_adjusted)
      / NULLIF(their_shared_variance, 0) AS their_shared_trials,
    LEAST(own_shared_n, their_shared_n) AS shared_size,
    LEAST(own_shared_rows / NULLIF(n, 0), their_shared_rows / NULLIF(their_rows, 0)) AS compared_share,
    CASE WHEN mix_weight < 1 - 1e-9 THEN 1 - mix_weight ELSE 0 END AS lacking,
    SUM(CASE WHEN NOT n < 10 - 1e-9 THEN 1e0 ELSE 0 END) OVER (PARTITION BY CAST(metric AS STRING))
      AS n_groups FROM over_strata
), coverage AS ( /* In the strata that a group lacks, a proportion could be anything. */
  SELECT standardised.*, 1 - lacking AS coverage, lacking * estimate AS drop_by,
    lacking * (1 - estimate) AS rise_by FROM standardised
), intervals AS ( /* Wilson's interval for a proportion. */
  SELECT coverage.*,
    trials * POWER(estimate, 2)
      / (trials * estimate + z * z / 2
           + z * SQRT(ABS(trials * estimate * (1 - estimate) + z * z / 4))) - COALESCE(drop_by, 0)
      AS low,
    1 - trials * POWER(1 - estimate, 2)
          / (trials * (1 - estimate) + z * z / 2
               + z * SQRT(ABS(trials * estimate * (1 - estimate) + z * z / 4)))
      + COALESCE(rise_by, 0) AS high FROM coverage
), bounded_intervals AS ( /* Bounds stay within that range. */
  SELECT group_key, metric, group_name, problem, is_reference, z, metric_number, undefined_when, n,
    obstacle, n_invalid, estimate, own_shared_estimate, own_shared_trials, their_shared_estimate,
    their_shared_trials, shared_size, compared_share, n_groups, coverage,
    CASE WHEN low < 0 THEN 0 ELSE low END AS low, CASE WHEN high > 1 THEN 1 ELSE high END AS high
  FROM intervals
), pairs AS ( /* Beside each estimate, the reference's. */
  /* Among m comparisons, Bonferroni's z^2 grows by about 1.85 ln(m). */
  SELECT bounded_intervals.*, GREATEST(n_groups - 1, 1) AS n_comparisons,
    MAX(CASE WHEN is_reference = 1 THEN group_name END) OVER (PARTITION BY CAST(metric AS STRING))
      AS reference_group,
    MAX(CASE WHEN is_reference = 1 THEN estimate END) OVER (PARTITION BY CAST(metric AS STRING))
      AS reference_value,
    MAX(CASE WHEN is_reference = 1 THEN n END) OVER (PARTITION BY CAST(metric AS STRING)) AS reference_n,
    MAX(CASE WHEN is_reference = 1 THEN n_invalid END) OVER (PARTITION BY CAST(metric AS STRING))
      AS reference_invalid,
    MAX(CASE WHEN is_reference = 1 THEN low END) OVER (PARTITION BY CAST(metric AS STRING))
      AS reference_low,
    MAX(CASE WHEN is_reference = 1 THEN high END) OVER (PARTITION BY CAST(metric AS STRING))
      AS reference_high,
    1.85 * LN(CAST(GREATEST(n_groups - 1, 1) AS FLOAT64)) AS z_growth FROM bounded_intervals
), gaps AS ( /* Each gap, and how far the two intervals reach. */
  SELECT pairs.*, estimate - reference_value AS difference, low * (2 * estimate - low) AS own_term,
    CASE WHEN is_reference = 0 THEN estimate - low END AS below,
    CASE WHEN is_reference = 0 THEN high - estimate END AS above,
    reference_value - reference_low AS reference_below, LEAST(estimate, reference_value) AS smaller,
    reference_high - reference_value AS reference_above,
    reference_low * (2 * reference_value - reference_low) AS other_term,
    SQRT(1 + z_growth / (z * z)) * EXP(z_growth / GREATEST(4 * LEAST(n, reference_n) - 8, 4)) AS stretch,
    GREATEST(estimate, reference_value) AS larger,
    CASE WHEN estimate > reference_value THEN reference_high ELSE high END AS smaller_high,
    CASE WHEN estimate > reference_value THEN LN(estimate / NULLIF(low, 0))
         ELSE LN(reference_value / NULLIF(reference_low, 0)) END AS log_fall FROM pairs
), gap_margins AS ( /* The gaps' margins (MOVER). */
  /* A fail's margins grow by stretch, and more under 30 events. */
  SELECT gaps.*, difference - SQRT(POWER(below, 2) + POWER(reference_above, 2)) AS difference_low,
    difference + SQRT(POWER(above, 2) + POWER(reference_below, 2)) AS difference_high,
    SQRT(ABS(POWER(reference_value * below, 2) + POWER(reference_above, 2) * own_term)) AS low_root,
    SQRT(ABS(POWER(estimate * reference_below, 2) + POWER(above, 2) * other_term)) AS high_root,
    larger * (1 - EXP(-LEAST(stretch * log_fall * GREATEST(0.73 + 1.5 * (log_fall / z), 1), 50)))
      AS fall,
    (smaller_high - smaller) * stretch AS rise FROM gaps
), shared_strata AS ( /* Both values, over the strata that both have. */
  SELECT group_key, metric, group_name, problem, is_reference, metric_number, undefined_when, n,
    obstacle, n_invalid, own_shared_trials, their_shared_estimate, their_shared_trials, shared_size,
    compared_share, coverage, low, high, reference_group, reference_n, reference_invalid, larger,
    n_comparisons, smaller, difference_low, difference_high, fall,
    CASE WHEN estimate IS NOT NULL AND reference_value IS NOT NULL THEN own_shared_estimate
         ELSE estimate END AS estimate,
    CASE WHEN estimate IS NOT NULL AND reference_value IS NOT NULL THEN their_shared_estimate
         ELSE reference_value END AS reference_value,
    own_shared_estimate - their_shared_estimate AS difference,
    CASE WHEN low = 0 AND low_root IS NOT NULL THEN 0
         ELSE own_term / NULLIF(estimate * reference_value + low_root, 0) END AS ratio_low,
    (estimate * reference_value + high_root) / NULLIF(other_term, 0) AS ratio_high,
    SQRT(ABS(POWER(larger * rise, 2) + fall * fall * (smaller * smaller - rise * rise))) AS least_root,
    CASE WHEN estimate IS NOT NULL AND reference_value IS NOT NULL AND own_shared_estimate IS NULL
           THEN 1 ELSE 0 END AS shares_nothing,
    own_shared_estimate / NULLIF(their_shared_estimate, 0) AS ratio
  FROM gap_margins
), pooled_rates AS (
  SELECT shared_strata.*,
    (estimate * own_shared_trials + reference_value * their_shared_trials)
      / NULLIF(own_shared_trials + their_shared_trials, 0) AS pooled_rate,
    CASE WHEN is_reference = 0
           THEN 1 / NULLIF(own_shared_trials, 0) + 1 / NULLIF(their_shared_trials, 0) END
      AS inverse_sizes FROM shared_strata
), z_scores AS ( /* The pooled z test. */
  SELECT pooled_rates.*,
    ABS(difference) / NULLIF(SQRT(ABS(pooled_rate * (1 - pooled_rate) * inverse_sizes)), 0) AS z_score
  FROM pooled_rates
), shared_bounds AS ( /* Each interval holds its estimate. */
  /* The limits, and why a row can't be judged. */
  SELECT group_key, metric, group_name, is_reference, metric_number, undefined_when, n, estimate,
    compared_share, coverage, reference_group, reference_value, n_comparisons, difference, ratio,
    z_score, 4 / NULLIF(4 + z_score, 0) AS t, CAST(0.8 AS FLOAT64) AS min_ratio,
    CASE WHEN shares_nothing = 1 THEN NULL WHEN estimate < low THEN estimate ELSE low END AS low,
    CASE WHEN shares_nothing = 1 THEN NULL WHEN estimate > high THEN estimate ELSE high END AS high,
    CASE WHEN shares_nothing = 1 THEN NULL
         WHEN difference < difference_low THEN difference
         ELSE difference_low END AS difference_low,
    CASE WHEN shares_nothing = 1 THEN NULL
         WHEN difference > difference_high THEN difference
         ELSE difference_high END AS difference_high,
    CASE WHEN shares_nothing = 1 THEN NULL WHEN ratio < ratio_low THEN ratio ELSE ratio_low END
      AS ratio_low,
    CASE WHEN shares_nothing = 1 OR their_shared_estimate = 0 THEN NULL
         WHEN ratio > ratio_high THEN ratio
         ELSE ratio_high END AS ratio_high,
    (larger * larger - fall * fall) / NULLIF(larger * smaller + least_root, 0) AS least_ratio,
    CASE WHEN n < 10 - 1e-9 OR reference_n < 10 - 1e-9 OR shared_size < 10 - 1e-9 THEN 1 ELSE 0 END
      AS is_small,
    CAST(1.25 AS FLOAT64) AS max_ratio, LN(1.25e0) AS excess_unit,
    CASE WHEN problem IS NOT NULL THEN problem
         WHEN n_invalid > 0 OR reference_invalid > 0
           THEN 'invalid values in this group or its reference'
         WHEN obstacle IS NOT NULL THEN obstacle
         WHEN shares_nothing = 1 THEN 'no stratum in common with the reference'
         WHEN is_reference = 1 THEN NULL
         WHEN reference_group IS NULL THEN 'the reference group is absent'
         WHEN estimate IS NULL THEN undefined_when
         WHEN reference_value IS NULL THEN 'the reference has ' || undefined_when
         WHEN estimate = 0 AND reference_value = 0
           THEN 'both values are 0, so there is no ratio; use max_difference' END AS why_undefined
  FROM z_scores
), verdicts AS ( /* log_tail is ln(p / t) + z^2 / 2, by a Chebyshev polynomial. */
  /* t is 4 / (4 + z). Past a z of 37, p is too small for a double. */
  /* An undefined number is never a pass. */
  SELECT shared_bounds.*, min_ratio / GREATEST(COALESCE(ratio_high, 1e12), 1e-12) AS times_under,
    -1.61208533036 + 0.99998212715 * t + 0.43786464101 * POWER(t, 2) + 0.20402154377 * POWER(t, 3)
      + 0.10525437373 * POWER(t, 4) - 0.18345182587 * POWER(t, 5) + 0.58276795684 * POWER(t, 6)
      - 1.70667668771 * POWER(t, 7) + 2.98916129983 * POWER(t, 8) - 3.73680579516 * POWER(t, 9)
      + 2.84230051 * POWER(t, 10) - 0.81933045237 * POWER(t, 11) - 0.36823535435 * POWER(t, 12)
      + 0.33671315482 * POWER(t, 13) - 0.07148016141 * POWER(t, 14) AS log_tail,
    GREATEST(COALESCE(ratio_low, 0), 1e-12) / NULLIF(max_ratio, 0) AS times_over,
    CASE WHEN why_undefined IS NOT NULL THEN 'undefined'
         WHEN is_reference = 1 THEN 'reference'
         WHEN is_small = 1 THEN 'inconclusive'
         WHEN (ratio_high < min_ratio - 1e-12 OR ratio_low > max_ratio + 1e-12)
                AND COALESCE(least_ratio, 1e12)
                      > CASE WHEN difference > 0 THEN max_ratio ELSE 1 / min_ratio END THEN 'fail'
         WHEN compared_share < 0.5 - 1e-9 THEN 'inconclusive'
         WHEN ratio_low >= min_ratio - 1e-12 AND ratio_high <= max_ratio + 1e-12 THEN 'pass'
         ELSE 'inconclusive' END AS verdict FROM shared_bounds
)
SELECT 'sex' AS attribute, group_name, group_key, metric, CAST(n AS INT64) AS n,
  estimate AS value, low, high, reference_group, reference_value, difference, difference_low,
  difference_high, ratio, ratio_low, ratio_high, CAST(NULL AS FLOAT64) AS standardized_difference,
  CAST(NULL AS FLOAT64) AS standardized_difference_low,
  CAST(NULL AS FLOAT64) AS standardized_difference_high,
  CASE WHEN z_score < 1e-9 THEN 1 WHEN z_score > 37 THEN 0
       ELSE t * EXP(log_tail - z_score * z_score / 2) END AS p_value, verdict,
  CASE WHEN verdict = 'reference' AND estimate IS NULL THEN undefined_when
       WHEN verdict <> 'inconclusive' THEN why_undefined
       WHEN is_small = 1 THEN 'a denominator is under min_group_size (10)'
       WHEN compared_share < 0.5 - 1e-9
         THEN 'only ' || CAST(CAST(FLOOR(100 * compared_share + 1e-9) AS INT64) AS STRING)
                || '% of one side is in strata that both have'
       WHEN ratio_high < min_ratio - 1e-12 OR ratio_low > max_ratio + 1e-12
         THEN CASE WHEN n_comparisons > 1 THEN 'the gap could be chance among so many groups'
                   ELSE 'the gap could be chance with so few events' END
       ELSE 'the interval straddles a limit' END AS reason,
  CASE WHEN verdict = 'fail' THEN LN(GREATEST(times_over, times_under)) / excess_unit END AS excess,
  coverage
FROM verdicts ORDER BY group_name, group_key, metric_number
