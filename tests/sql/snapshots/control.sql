/* fairsql 0.2.0: disparities */
WITH scanned AS (
  /* The one scan: the rows, counted by their raw values. */
  SELECT `loans`.`sex` AS by_sex, `loans`.`branch` AS in_branch, `loans`.`defaulted` AS label,
    `loans`.`declined` AS prediction, COUNT(*) AS n_rows
  FROM `loans`
  GROUP BY `loans`.`sex`, `loans`.`branch`, `loans`.`defaulted`, `loans`.`declined`
), groupings AS (
  SELECT * FROM UNNEST([STRUCT('(all)' AS attribute), STRUCT('sex' AS attribute)]) AS list
), group_cells AS (
  /* Each cell as text, once for every grouping, with the other attributes blanked. */
  SELECT n_rows, attribute,
    CASE WHEN attribute = 'sex' THEN CASE WHEN by_sex = by_sex THEN CAST(by_sex AS STRING) END END
      AS by_sex,
    CASE WHEN in_branch = in_branch THEN CAST(in_branch AS STRING) END AS in_branch,
    CAST(label AS STRING) AS label, CAST(prediction AS STRING) AS prediction
  FROM scanned CROSS JOIN groupings
), tally AS (
  /* Counts and sums by group and raw outcome. All else derives from these. */
  SELECT by_sex, attribute, CAST(SUM(n_rows) AS INT64) AS n_rows,
    CASE WHEN attribute = 'sex' THEN COALESCE(by_sex, '(missing)') ELSE '(all)' END AS group_name,
    CASE WHEN attribute = 'sex'
           THEN 'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null')
         ELSE '(all)' END AS group_key,
    'branch=' || COALESCE(REPLACE(REPLACE(in_branch, '%', '%25'), '&', '%26'), '%null') AS stratum,
    LOWER(TRIM(label)) AS label_text, LOWER(TRIM(prediction)) AS prediction_text,
    SAFE_CAST(label AS FLOAT64) AS label_number,
    SAFE_CAST(prediction AS FLOAT64) AS prediction_number
  FROM group_cells
  GROUP BY by_sex, in_branch, label, prediction, attribute
), readings AS (
  /* 1, 1.0, true and Yes are all 1. NULL is missing, and -1 is invalid. */
  SELECT attribute, n_rows, group_name, group_key, stratum, label_number, prediction_number,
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
  SELECT label, prediction, attribute, group_name, group_key, stratum, eligible,
    CAST(n_rows AS FLOAT64) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative'
         WHEN prediction = -1 OR (prediction_number = -1 AND any_prediction_zero = 1)
           THEN 'the prediction column holds values that are not known as positive or negative' END
      AS flaw
  FROM readings
), problems AS (
  /* A flaw in an outcome puts every group in doubt. */
  SELECT label, prediction, attribute, group_name, group_key, stratum, eligible, weight, flaw,
    MIN(flaw) OVER () AS problem
  FROM outcomes
), counts AS (
  /* Each group's counts and sums. */
  SELECT attribute, group_key, stratum, group_name, eligible, problem, SUM(weight) AS n,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 1 THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 0 THEN weight ELSE 0 END) AS fn,
    SUM(CASE WHEN flaw IS NULL AND prediction = 1 THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END)
      AS n_with_prediction
  FROM problems
  GROUP BY attribute, group_key, stratum, group_name, eligible, problem
), pooled_counts AS (
  /* Beside each count, those of the whole slice. */
  SELECT attribute, group_key, stratum, group_name, eligible, problem, fp, tn, n_selected,
    n_invalid, n_with_prediction,
    SUM(n_with_prediction) OVER (PARTITION BY CAST(attribute AS STRING), CAST(stratum AS STRING))
      AS share_n_with_prediction_part,
    SUM(n_with_prediction) OVER (PARTITION BY CAST(attribute AS STRING))
      AS share_n_with_prediction_whole,
    SUM(tn + fp) OVER (PARTITION BY CAST(attribute AS STRING), CAST(stratum AS STRING))
      AS share_tn_fp_part,
    SUM(tn + fp) OVER (PARTITION BY CAST(attribute AS STRING)) AS share_tn_fp_whole,
    SUM(n) OVER (PARTITION BY CAST(attribute AS STRING), CAST(group_key AS STRING)) AS group_size,
    SUM(n_selected) OVER (PARTITION BY CAST(attribute AS STRING)) AS positive_rows,
    SUM(tp + fp) OVER (PARTITION BY CAST(attribute AS STRING)) AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER (PARTITION BY CAST(attribute AS STRING))
      AS negative_rows,
    SUM(tn + fn) OVER (PARTITION BY CAST(attribute AS STRING)) AS negative_labels
  FROM counts
), slice_facts AS (
  /* Whether the slice's labels and bins can bear its metrics. */
  /* The reference is the largest group that may be one; ties break by name. */
  SELECT attribute, group_key, stratum, group_name, problem, fp, tn, n_invalid, n_with_prediction,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND NOT positive_rows < 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND NOT negative_rows < 10 - 1e-9 THEN 'negative' END AS unlabelled_side,
    CAST(1.95996398454005e0 AS FLOAT64) AS z,
    CASE WHEN DENSE_RANK()
                OVER (PARTITION BY CAST(attribute AS STRING)
                      ORDER BY eligible DESC, group_size DESC, group_name, group_key) = 1
           THEN eligible
         ELSE 0 END AS is_reference,
    share_n_with_prediction_part / NULLIF(share_n_with_prediction_whole, 0)
      AS share_n_with_prediction,
    n_selected / NULLIF(n_with_prediction, 0) AS selection_rate_rate,
    n_with_prediction AS selection_rate_size,
    share_tn_fp_part / NULLIF(share_tn_fp_whole, 0) AS share_tn_fp,
    fp / NULLIF(fp + tn, 0) AS fpr_rate,
    tn + fp AS fpr_size
  FROM pooled_counts
), part_spreads AS (
  /* How much each bin or stratum varies. */
  SELECT attribute, group_key, group_name, problem, fp, tn, n_invalid, n_with_prediction,
    unlabelled_side, z, is_reference, share_n_with_prediction, selection_rate_rate,
    selection_rate_size, share_tn_fp, fpr_rate, fpr_size,
    MAX(CASE WHEN is_reference = 1 THEN selection_rate_rate END)
      OVER (PARTITION BY CAST(attribute AS STRING), CAST(stratum AS STRING))
      AS selection_rate_their_rate,
    MAX(CASE WHEN is_reference = 1 THEN selection_rate_size END)
      OVER (PARTITION BY CAST(attribute AS STRING), CAST(stratum AS STRING))
      AS selection_rate_their_size,
    (selection_rate_rate * selection_rate_size + 2) / NULLIF(selection_rate_size + 4, 0)
      AS selection_rate_adjusted,
    MAX(CASE WHEN is_reference = 1 THEN fpr_rate END)
      OVER (PARTITION BY CAST(attribute AS STRING), CAST(stratum AS STRING)) AS fpr_their_rate,
    MAX(CASE WHEN is_reference = 1 THEN fpr_size END)
      OVER (PARTITION BY CAST(attribute AS STRING), CAST(stratum AS STRING)) AS fpr_their_size,
    (fpr_rate * fpr_size + 2) / NULLIF(fpr_size + 4, 0) AS fpr_adjusted
  FROM slice_facts
), part_margins AS (
  /* How far off each could be. */
  SELECT attribute, group_key, group_name, problem, fp, tn, n_invalid, n_with_prediction,
    unlabelled_side, z, is_reference, share_n_with_prediction, selection_rate_rate,
    selection_rate_size, share_tn_fp, fpr_rate, fpr_size, selection_rate_their_rate,
    selection_rate_their_size, selection_rate_adjusted, fpr_their_rate, fpr_their_size,
    fpr_adjusted,
    CASE WHEN selection_rate_size > 0 AND selection_rate_their_size > 0
           THEN share_n_with_prediction END AS selection_rate_shared,
    selection_rate_adjusted * (1 - selection_rate_adjusted) / NULLIF(selection_rate_size, 0)
      AS selection_rate_noise,
    (selection_rate_their_rate * selection_rate_their_size + 2)
      / NULLIF(selection_rate_their_size + 4, 0) AS selection_rate_their_adjusted,
    CASE WHEN fpr_size > 0 AND fpr_their_size > 0 THEN share_tn_fp END AS fpr_shared,
    fpr_adjusted * (1 - fpr_adjusted) / NULLIF(fpr_size, 0) AS fpr_noise,
    (fpr_their_rate * fpr_their_size + 2) / NULLIF(fpr_their_size + 4, 0) AS fpr_their_adjusted
  FROM part_spreads
), part_pairs AS (
  /* Beside each, the reference's. */
  SELECT attribute, group_key, group_name, problem, fp, tn, n_invalid, n_with_prediction,
    unlabelled_side, z, is_reference, share_n_with_prediction, selection_rate_rate,
    selection_rate_size, share_tn_fp, fpr_rate, fpr_size, selection_rate_their_rate,
    selection_rate_their_size, selection_rate_adjusted, fpr_their_rate, fpr_their_size,
    fpr_adjusted, selection_rate_shared, selection_rate_noise, selection_rate_their_adjusted,
    fpr_shared, fpr_noise, fpr_their_adjusted,
    selection_rate_their_adjusted * (1 - selection_rate_their_adjusted)
      / NULLIF(selection_rate_their_size, 0) AS selection_rate_their_noise,
    fpr_their_adjusted * (1 - fpr_their_adjusted) / NULLIF(fpr_their_size, 0) AS fpr_their_noise
  FROM part_margins
), totals AS (
  /* Each group's parts, added up. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, z,
    SUM(fp) AS fp, SUM(tn) AS tn, SUM(n_invalid) AS n_invalid,
    SUM(n_with_prediction) AS n_with_prediction,
    SUM(CASE WHEN selection_rate_size > 0 THEN share_n_with_prediction ELSE 0 END)
      AS selection_rate_weight,
    SUM(share_n_with_prediction * selection_rate_rate) AS selection_rate_sum,
    SUM(share_n_with_prediction * selection_rate_adjusted) AS selection_rate_shrunk,
    SUM(POWER(share_n_with_prediction, 2) * selection_rate_noise) AS selection_rate_variance,
    SUM(CASE WHEN selection_rate_size > 0 THEN selection_rate_shared ELSE 0 END)
      AS selection_rate_own_shared_weight,
    SUM(selection_rate_shared * selection_rate_rate) AS selection_rate_own_shared_sum,
    SUM(selection_rate_shared * selection_rate_adjusted) AS selection_rate_own_shared_shrunk,
    SUM(POWER(selection_rate_shared, 2) * selection_rate_noise)
      AS selection_rate_own_shared_variance,
    SUM(CASE WHEN selection_rate_shared > 0 THEN selection_rate_size ELSE 0 END)
      AS selection_rate_own_shared_n,
    SUM(CASE WHEN selection_rate_their_size > 0 THEN selection_rate_shared ELSE 0 END)
      AS selection_rate_their_shared_weight,
    SUM(selection_rate_shared * selection_rate_their_rate) AS selection_rate_their_shared_sum,
    SUM(selection_rate_shared * selection_rate_their_adjusted)
      AS selection_rate_their_shared_shrunk,
    SUM(POWER(selection_rate_shared, 2) * selection_rate_their_noise)
      AS selection_rate_their_shared_variance,
    SUM(CASE WHEN selection_rate_shared > 0 THEN selection_rate_their_size ELSE 0 END)
      AS selection_rate_their_shared_n,
    SUM(CASE WHEN fpr_size > 0 THEN share_tn_fp ELSE 0 END) AS fpr_weight,
    SUM(share_tn_fp * fpr_rate) AS fpr_sum,
    SUM(share_tn_fp * fpr_adjusted) AS fpr_shrunk,
    SUM(POWER(share_tn_fp, 2) * fpr_noise) AS fpr_variance,
    SUM(CASE WHEN fpr_size > 0 THEN fpr_shared ELSE 0 END) AS fpr_own_shared_weight,
    SUM(fpr_shared * fpr_rate) AS fpr_own_shared_sum,
    SUM(fpr_shared * fpr_adjusted) AS fpr_own_shared_shrunk,
    SUM(POWER(fpr_shared, 2) * fpr_noise) AS fpr_own_shared_variance,
    SUM(CASE WHEN fpr_shared > 0 THEN fpr_size ELSE 0 END) AS fpr_own_shared_n,
    SUM(CASE WHEN fpr_their_size > 0 THEN fpr_shared ELSE 0 END) AS fpr_their_shared_weight,
    SUM(fpr_shared * fpr_their_rate) AS fpr_their_shared_sum,
    SUM(fpr_shared * fpr_their_adjusted) AS fpr_their_shared_shrunk,
    SUM(POWER(fpr_shared, 2) * fpr_their_noise) AS fpr_their_shared_variance,
    SUM(CASE WHEN fpr_shared > 0 THEN fpr_their_size ELSE 0 END) AS fpr_their_shared_n
  FROM part_pairs
  GROUP BY attribute, group_key, group_name, problem, unlabelled_side, is_reference, z
), metrics AS (
  /* Each group's metrics. An empty denominator gives NULL. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, z, fp, tn,
    n_invalid, n_with_prediction, selection_rate_weight, selection_rate_shrunk,
    selection_rate_variance, selection_rate_own_shared_weight, selection_rate_own_shared_sum,
    selection_rate_own_shared_shrunk, selection_rate_own_shared_variance,
    selection_rate_own_shared_n, selection_rate_their_shared_weight,
    selection_rate_their_shared_sum, selection_rate_their_shared_shrunk,
    selection_rate_their_shared_variance, selection_rate_their_shared_n, fpr_weight, fpr_shrunk,
    fpr_variance, fpr_own_shared_weight, fpr_own_shared_sum, fpr_own_shared_shrunk,
    fpr_own_shared_variance, fpr_own_shared_n, fpr_their_shared_weight, fpr_their_shared_sum,
    fpr_their_shared_shrunk, fpr_their_shared_variance, fpr_their_shared_n,
    selection_rate_sum / NULLIF(selection_rate_weight, 0) AS selection_rate,
    CASE WHEN selection_rate_weight < 1 - 1e-9 THEN 1 - selection_rate_weight ELSE 0 END
      AS selection_rate_lacking,
    CASE WHEN unlabelled_side IS NULL THEN fpr_sum / NULLIF(fpr_weight, 0) END AS fpr,
    CASE WHEN fpr_weight < 1 - 1e-9 THEN 1 - fpr_weight ELSE 0 END AS fpr_lacking
  FROM totals
), metric_list AS (
  SELECT
    *
  FROM UNNEST([STRUCT('selection_rate' AS metric, 1 AS metric_number, 'no predictions' AS undefined_when), STRUCT('fpr' AS metric, 2 AS metric_number, 'no negative labels' AS undefined_when)]) AS list
), estimates AS (
  /* A row for each metric. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, z, n_invalid,
    metric, metric_number, undefined_when,
    CASE WHEN metric = 'fpr' THEN fpr ELSE selection_rate END AS estimate,
    CASE WHEN metric = 'fpr' THEN tn + fp ELSE n_with_prediction END AS n,
    CASE WHEN metric = 'fpr' THEN 1 - fpr_lacking ELSE 1 - selection_rate_lacking END AS coverage,
    CASE WHEN metric = 'fpr' THEN fpr_lacking * fpr
         ELSE selection_rate_lacking * selection_rate END AS drop_by,
    CASE WHEN metric = 'fpr' THEN fpr_lacking * (1 - fpr)
         ELSE selection_rate_lacking * (1 - selection_rate) END AS rise_by,
    CASE WHEN metric = 'fpr' THEN LEAST(fpr_own_shared_n, fpr_their_shared_n)
         ELSE LEAST(selection_rate_own_shared_n, selection_rate_their_shared_n) END AS shared_size,
    CASE WHEN metric = 'fpr' THEN fpr_shrunk * (fpr_weight - fpr_shrunk) / NULLIF(fpr_variance, 0)
         ELSE selection_rate_shrunk * (selection_rate_weight - selection_rate_shrunk)
                / NULLIF(selection_rate_variance, 0) END AS trials,
    CASE WHEN metric = 'fpr'
           THEN fpr_own_shared_shrunk * (fpr_own_shared_weight - fpr_own_shared_shrunk)
                  / NULLIF(fpr_own_shared_variance, 0)
         ELSE selection_rate_own_shared_shrunk
                * (selection_rate_own_shared_weight - selection_rate_own_shared_shrunk)
                / NULLIF(selection_rate_own_shared_variance, 0) END AS own_shared_trials,
    CASE WHEN metric = 'fpr'
           THEN CASE WHEN fpr IS NOT NULL
                       THEN fpr_own_shared_sum / NULLIF(fpr_own_shared_weight, 0) END
         ELSE CASE WHEN selection_rate IS NOT NULL
                     THEN selection_rate_own_shared_sum
                            / NULLIF(selection_rate_own_shared_weight, 0) END END AS own_shared,
    CASE WHEN metric = 'fpr'
           THEN fpr_their_shared_shrunk * (fpr_their_shared_weight - fpr_their_shared_shrunk)
                  / NULLIF(fpr_their_shared_variance, 0)
         ELSE selection_rate_their_shared_shrunk
                * (selection_rate_their_shared_weight - selection_rate_their_shared_shrunk)
                / NULLIF(selection_rate_their_shared_variance, 0) END AS their_shared_trials,
    CASE WHEN metric = 'fpr'
           THEN CASE WHEN fpr IS NOT NULL
                       THEN fpr_their_shared_sum / NULLIF(fpr_their_shared_weight, 0) END
         ELSE CASE WHEN selection_rate IS NOT NULL
                     THEN selection_rate_their_shared_sum
                            / NULLIF(selection_rate_their_shared_weight, 0) END END AS their_shared,
    0 AS lowest, 1 AS highest
  FROM metrics CROSS JOIN metric_list
  WHERE attribute <> '(all)'
), spreads AS (
  /* How much each estimate varies. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, z, n_invalid,
    metric, metric_number, undefined_when, estimate, n, coverage, drop_by, rise_by, shared_size,
    trials, own_shared_trials, own_shared, their_shared_trials, their_shared, lowest, highest,
    SQRT(ABS(trials * estimate * (1 - estimate) + z * z / 4)) AS spread
  FROM estimates
), intervals AS (
  /* Wilson's interval for a proportion, Student's for a mean, or a margin. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, undefined_when, estimate, n, coverage, shared_size, own_shared_trials,
    own_shared, their_shared_trials, their_shared, lowest, highest,
    trials * POWER(estimate, 2) / NULLIF(trials * estimate + z * z / 2 + z * spread, 0)
      - COALESCE(drop_by, 0) AS raw_low,
    1
      - trials * POWER(1 - estimate, 2)
          / NULLIF(trials * (1 - estimate) + z * z / 2 + z * spread, 0) + COALESCE(rise_by, 0)
      AS raw_high
  FROM spreads
), bounded_intervals AS (
  /* Bounds stay within what the metric can be. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, undefined_when, estimate, n, coverage, shared_size, own_shared_trials,
    own_shared, their_shared_trials, their_shared,
    CASE WHEN raw_low < lowest THEN lowest ELSE raw_low END AS low,
    CASE WHEN raw_high > highest THEN highest ELSE raw_high END AS high
  FROM intervals
), pairs AS (
  /* Beside each estimate, the reference's. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, undefined_when, estimate, n, coverage, shared_size, own_shared_trials,
    own_shared, their_shared_trials, their_shared, low, high,
    MAX(CASE WHEN is_reference = 1 THEN group_name END)
      OVER (PARTITION BY CAST(attribute AS STRING), CAST(metric AS STRING)) AS reference_group,
    MAX(CASE WHEN is_reference = 1 THEN estimate END)
      OVER (PARTITION BY CAST(attribute AS STRING), CAST(metric AS STRING)) AS reference_value,
    MAX(CASE WHEN is_reference = 1 THEN low END)
      OVER (PARTITION BY CAST(attribute AS STRING), CAST(metric AS STRING)) AS reference_low,
    MAX(CASE WHEN is_reference = 1 THEN high END)
      OVER (PARTITION BY CAST(attribute AS STRING), CAST(metric AS STRING)) AS reference_high,
    MAX(CASE WHEN is_reference = 1 THEN n END)
      OVER (PARTITION BY CAST(attribute AS STRING), CAST(metric AS STRING)) AS reference_size,
    MAX(CASE WHEN is_reference = 1 THEN n_invalid END)
      OVER (PARTITION BY CAST(attribute AS STRING), CAST(metric AS STRING)) AS reference_invalid
  FROM bounded_intervals
), gaps AS (
  /* Each gap, and how far the two intervals reach. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, undefined_when, estimate, n, coverage, shared_size, own_shared_trials,
    own_shared, their_shared_trials, their_shared, low, high, reference_group, reference_value,
    reference_size, reference_invalid, estimate - reference_value AS difference,
    estimate - low AS below, high - estimate AS above,
    low * (2 * estimate - low) AS low_term,
    reference_value - reference_low AS reference_below,
    reference_high - reference_value AS reference_above,
    reference_low * (2 * reference_value - reference_low) AS reference_low_term
  FROM pairs
), gap_margins AS (
  /* Its margins are recovered from those (MOVER). */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, undefined_when, estimate, n, coverage, shared_size, own_shared_trials,
    own_shared, their_shared_trials, their_shared, low, high, reference_group, reference_value,
    reference_size, reference_invalid, low_term, reference_low_term,
    CASE WHEN is_reference = 0 THEN difference - SQRT(POWER(below, 2) + POWER(reference_above, 2))
      END AS difference_low,
    CASE WHEN is_reference = 0 THEN difference + SQRT(POWER(above, 2) + POWER(reference_below, 2))
      END AS difference_high,
    SQRT(ABS(POWER(reference_value * below, 2) + POWER(reference_above, 2) * low_term)) AS low_root,
    SQRT(ABS(POWER(estimate * reference_below, 2) + POWER(above, 2) * reference_low_term))
      AS high_root
  FROM gaps
), comparisons AS (
  /* The bounds of the ratio. */
  /* Both values, over the strata that both have. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, undefined_when, n, coverage, shared_size, their_shared, low, high,
    reference_group, reference_size, reference_invalid, difference_low, difference_high,
    CASE WHEN is_reference = 0 AND low = 0 AND reference_value IS NOT NULL THEN 0
         WHEN is_reference = 0 THEN low_term / NULLIF(estimate * reference_value + low_root, 0) END
      AS ratio_low,
    CASE WHEN is_reference = 0
           THEN (estimate * reference_value + high_root) / NULLIF(reference_low_term, 0) END
      AS ratio_high,
    CASE WHEN estimate IS NOT NULL AND reference_value IS NOT NULL THEN own_shared
         ELSE estimate END AS estimate,
    CASE WHEN estimate IS NOT NULL AND reference_value IS NOT NULL THEN their_shared
         ELSE reference_value END AS reference_value,
    CASE WHEN estimate IS NOT NULL AND reference_value IS NOT NULL AND own_shared IS NULL THEN 1
         ELSE 0 END AS shares_nothing,
    own_shared - their_shared AS difference,
    own_shared / NULLIF(their_shared, 0) AS ratio,
    own_shared_trials AS trials, their_shared_trials AS reference_trials
  FROM gap_margins
), shared_bounds AS (
  /* Each interval holds its estimate. */
  /* The pooled z test. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, undefined_when, estimate, n, coverage, shared_size, reference_group,
    reference_value, reference_size, reference_invalid, difference, ratio, shares_nothing,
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
    CASE WHEN shares_nothing = 1 OR their_shared = 0 THEN NULL
         WHEN ratio > ratio_high THEN ratio
         ELSE ratio_high END AS ratio_high,
    CASE WHEN is_reference = 0
           THEN (estimate * trials + reference_value * reference_trials)
                  / NULLIF(trials + reference_trials, 0) END AS pooled_rate,
    1 / NULLIF(trials, 0) + 1 / NULLIF(reference_trials, 0) AS rarity
  FROM comparisons
), tests AS (
  /* The pooled z test. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, undefined_when, estimate, n, coverage, shared_size, low, high,
    reference_group, reference_value, reference_size, reference_invalid, difference, ratio,
    difference_low, difference_high, ratio_low, ratio_high, shares_nothing,
    ABS(difference) / NULLIF(SQRT(ABS(pooled_rate * (1 - pooled_rate) * rarity)), 0) AS z_score
  FROM shared_bounds
), evidence AS (
  /* Each row's limits, and why it can't be judged. */
  SELECT attribute, group_key, group_name, is_reference, metric, metric_number, undefined_when,
    estimate, n, coverage, low, high, reference_group, reference_value, difference, ratio,
    difference_low, difference_high, ratio_low, ratio_high, z_score,
    CAST(0.8 AS FLOAT64) AS min_ratio, CAST(1.25 AS FLOAT64) AS max_ratio,
    CASE WHEN problem IS NOT NULL THEN problem
         WHEN n_invalid > 0 OR reference_invalid > 0
           THEN 'invalid values in this group or its reference'
         WHEN NOT unlabelled_side IS NULL AND metric = 'fpr'
           THEN 'nearly all rows predicted ' || unlabelled_side || ' lack a label'
         WHEN shares_nothing = 1 THEN 'no stratum in common with the reference'
         WHEN is_reference = 1 THEN NULL
         WHEN reference_group IS NULL THEN 'the reference group is absent'
         WHEN estimate IS NULL THEN undefined_when
         WHEN reference_value IS NULL THEN 'the reference has ' || undefined_when
         WHEN estimate = 0 AND reference_value = 0
           THEN 'both values are 0, so there is no ratio; use max_difference' END AS why_undefined,
    CASE WHEN n < 10 - 1e-9 OR reference_size < 10 - 1e-9 OR shared_size < 10 - 1e-9 THEN 1
         ELSE 0 END AS is_small,
    4 / NULLIF(4 + z_score, 0) AS t
  FROM tests
), verdicts AS (
  /* An undefined number is never a pass. */
  SELECT attribute, group_key, group_name, metric, metric_number, undefined_when, estimate, n,
    coverage, low, high, reference_group, reference_value, difference, ratio, difference_low,
    difference_high, ratio_low, ratio_high, z_score, why_undefined, is_small, t,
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
  FROM evidence
)
SELECT attribute, group_name, group_key, metric, CAST(n AS INT64) AS n, estimate AS value, low,
  high, reference_group, reference_value, difference, difference_low, difference_high, ratio,
  ratio_low, ratio_high, CAST(NULL AS FLOAT64) AS standardized_difference,
  CAST(NULL AS FLOAT64) AS standardized_difference_low,
  CAST(NULL AS FLOAT64) AS standardized_difference_high,
  CASE WHEN z_score < 1e-9 THEN 1
       WHEN z_score > 37 THEN 0
       ELSE t * EXP(log_tail - z_score * z_score / 2) END AS p_value,
  verdict,
  CASE WHEN verdict = 'reference' AND estimate IS NULL THEN undefined_when
       WHEN verdict <> 'inconclusive' THEN why_undefined
       WHEN is_small = 1 THEN 'a denominator is under min_group_size (10)'
       ELSE 'the interval straddles a limit' END AS reason,
  CASE WHEN verdict = 'fail' THEN LN(GREATEST(times_over, times_under)) / 0.22314355131421e0 END
    AS excess,
  coverage
FROM verdicts
ORDER BY CASE WHEN attribute = 'sex' THEN 1 ELSE 0 END, group_name, group_key, metric_number
