/* fairsql 0.2.0: disparities. On a large table, SET jit = off first */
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
    SUM(CASE WHEN flaw IS NULL AND label = 1 THEN weight ELSE 0 END) AS n_positive,
    SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END)
      AS n_with_prediction,
    SUM(CASE WHEN flaw IS NULL AND label IN (0, 1) THEN weight ELSE 0 END) AS n_with_label,
    SUM(CASE WHEN flaw IS NULL AND label IN (0, 1) AND prediction IN (0, 1) THEN weight ELSE 0 END)
      AS n_complete
  FROM problems
  GROUP BY attribute, group_key, group_name, eligible, problem
), pooled_counts AS MATERIALIZED (
  /* Beside each count, those of the whole slice. */
  SELECT attribute, group_key, group_name, eligible, problem, n, tp, fp, tn, fn, n_selected,
    n_positive, n_invalid, n_with_prediction, n_with_label, n_complete,
    SUM(n_selected) OVER (PARTITION BY attribute) AS positive_rows,
    SUM(tp + fp) OVER (PARTITION BY attribute) AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER (PARTITION BY attribute) AS negative_rows,
    SUM(tn + fn) OVER (PARTITION BY attribute) AS negative_labels
  FROM counts
), slice_facts AS MATERIALIZED (
  /* Whether the slice's labels and bins can bear its metrics. */
  SELECT attribute, group_key, group_name, eligible, problem, n, tp, fp, tn, fn, n_selected,
    n_positive, n_invalid, n_with_prediction, n_with_label, n_complete,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND NOT positive_rows < 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND NOT negative_rows < 10 - 1e-9 THEN 'negative' END AS unlabelled_side
  FROM pooled_counts
), marked_groups AS MATERIALIZED (
  /* The reference is the largest group that may be one; ties break by name. */
  /* Each group's metrics. An empty denominator gives NULL. */
  SELECT attribute, group_key, group_name, problem, tp, fp, tn, fn, n_invalid, n_with_prediction,
    n_with_label, n_complete, unlabelled_side, CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z,
    CASE WHEN DENSE_RANK()
                OVER (PARTITION BY attribute ORDER BY eligible DESC, n DESC, group_name, group_key)
                = 1 THEN eligible
         ELSE 0 END AS is_reference,
    n_selected / NULLIF(n_with_prediction, 0) AS selection_rate,
    CASE WHEN unlabelled_side IS NULL THEN n_positive / NULLIF(n_with_label, 0) END AS base_rate,
    CASE WHEN unlabelled_side IS NULL THEN (tp + tn) / NULLIF(tp + fp + tn + fn, 0) END AS accuracy,
    CASE WHEN unlabelled_side IS NULL THEN tp / NULLIF(tp + fn, 0) END AS tpr,
    CASE WHEN unlabelled_side IS NULL THEN fn / NULLIF(tp + fn, 0) END AS fnr,
    CASE WHEN unlabelled_side IS NULL THEN fp / NULLIF(fp + tn, 0) END AS fpr,
    CASE WHEN unlabelled_side IS NULL THEN tn / NULLIF(fp + tn, 0) END AS tnr,
    CASE WHEN unlabelled_side IS NULL OR unlabelled_side <> 'positive' THEN tp / NULLIF(tp + fp, 0)
      END AS ppv,
    CASE WHEN unlabelled_side IS NULL OR unlabelled_side <> 'positive' THEN fp / NULLIF(tp + fp, 0)
      END AS fdr,
    CASE WHEN unlabelled_side IS NULL OR unlabelled_side <> 'negative' THEN tn / NULLIF(tn + fn, 0)
      END AS npv,
    CASE WHEN unlabelled_side IS NULL OR unlabelled_side <> 'negative' THEN fn / NULLIF(tn + fn, 0)
      END AS false_omission_rate,
    CASE WHEN unlabelled_side IS NULL
           THEN fp / NULLIF(fp + tn, 0) / NULLIF(fn / NULLIF(tp + fn, 0), 0) END AS fpr_fnr_ratio,
    CASE WHEN unlabelled_side IS NULL THEN fn / NULLIF(fp, 0) END AS fn_fp_ratio,
    CASE WHEN unlabelled_side IS NULL THEN 2 * tp / NULLIF(2 * tp + fp + fn, 0) END AS f1,
    CASE WHEN unlabelled_side IS NULL THEN (tp / NULLIF(tp + fn, 0) + tn / NULLIF(fp + tn, 0)) / 2
      END AS balanced_accuracy,
    CASE WHEN unlabelled_side IS NULL
           THEN (tp * tn - fp * fn)
                  / NULLIF(SQRT((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)), 0) END AS mcc
  FROM slice_facts
), moves AS (
  SELECT * FROM (VALUES
    (1, 'tn', -1), (2, 'tn', 1), (3, 'fp', -1), (4, 'fp', 1), (5, 'fn', -1), (6, 'fn', 1),
    (7, 'tp', -1), (8, 'tp', 1)
  ) AS list(move, moved, way)
), moved_counts AS MATERIALIZED (
  /* For the formulas' intervals: each count in turn at its own lower and upper limit. */
  SELECT attribute, group_key, group_name, problem, tp, fp, tn, fn, n_invalid, n_with_prediction,
    n_with_label, n_complete, unlabelled_side, z, is_reference, selection_rate, base_rate, accuracy,
    tpr, fnr, fpr, tnr, ppv, fdr, npv, false_omission_rate, fpr_fnr_ratio, fn_fp_ratio, f1,
    balanced_accuracy, mcc, move,
    CASE WHEN moved = 'tn' THEN POWER(SQRT(tn + z * z / 4) + way * z / 2, 2) ELSE tn END AS tn_new,
    CASE WHEN moved = 'fp' THEN POWER(SQRT(fp + z * z / 4) + way * z / 2, 2) ELSE fp END AS fp_new,
    CASE WHEN moved = 'fn' THEN POWER(SQRT(fn + z * z / 4) + way * z / 2, 2) ELSE fn END AS fn_new,
    CASE WHEN moved = 'tp' THEN POWER(SQRT(tp + z * z / 4) + way * z / 2, 2) ELSE tp END AS tp_new
  FROM marked_groups CROSS JOIN moves
), shifts AS MATERIALIZED (
  /* How far that moves each formula. */
  SELECT attribute, group_key, group_name, problem, tp, fp, tn, fn, n_invalid, n_with_prediction,
    n_with_label, n_complete, unlabelled_side, z, is_reference, selection_rate, base_rate, accuracy,
    tpr, fnr, fpr, tnr, ppv, fdr, npv, false_omission_rate, fpr_fnr_ratio, fn_fp_ratio, f1,
    balanced_accuracy, mcc, move,
    fp_new / NULLIF(fp_new + tn_new, 0) / NULLIF(fn_new / NULLIF(tp_new + fn_new, 0), 0)
      AS fpr_fnr_ratio_new,
    fn_new / NULLIF(fp_new, 0) AS fn_fp_ratio_new,
    2 * tp_new / NULLIF(2 * tp_new + fp_new + fn_new, 0) - f1 AS f1_shift,
    (tp_new / NULLIF(tp_new + fn_new, 0) + tn_new / NULLIF(fp_new + tn_new, 0)) / 2
      - balanced_accuracy AS balanced_accuracy_shift,
    (tp_new * tn_new - fp_new * fn_new)
      / NULLIF(SQRT((tp_new + fp_new) * (tp_new + fn_new) * (tn_new + fp_new) * (tn_new + fn_new)), 0)
      - mcc AS mcc_shift
  FROM moved_counts
), log_shifts AS MATERIALIZED (
  /* The same, for ratios. */
  SELECT attribute, group_key, group_name, problem, tp, fp, tn, fn, n_invalid, n_with_prediction,
    n_with_label, n_complete, unlabelled_side, z, is_reference, selection_rate, base_rate, accuracy,
    tpr, fnr, fpr, tnr, ppv, fdr, npv, false_omission_rate, fpr_fnr_ratio, fn_fp_ratio, f1,
    balanced_accuracy, mcc, move, f1_shift, balanced_accuracy_shift, mcc_shift,
    CASE WHEN fpr_fnr_ratio > 0 AND fpr_fnr_ratio_new > 0
           THEN LN(fpr_fnr_ratio_new / NULLIF(fpr_fnr_ratio, 0))
         ELSE fpr_fnr_ratio_new - fpr_fnr_ratio END AS fpr_fnr_ratio_shift,
    CASE WHEN fn_fp_ratio > 0 AND fn_fp_ratio_new > 0
           THEN LN(fn_fp_ratio_new / NULLIF(fn_fp_ratio, 0))
         ELSE fn_fp_ratio_new - fn_fp_ratio END AS fn_fp_ratio_shift
  FROM shifts
), margins AS MATERIALIZED (
  /* The shifts in each direction, added in squares. */
  SELECT attribute, group_key, group_name, problem, tp, fp, tn, fn, n_invalid, n_with_prediction,
    n_with_label, n_complete, unlabelled_side, z, is_reference, selection_rate, base_rate, accuracy,
    tpr, fnr, fpr, tnr, ppv, fdr, npv, false_omission_rate, fpr_fnr_ratio, fn_fp_ratio, f1,
    balanced_accuracy, mcc, move,
    SUM(CASE WHEN fpr_fnr_ratio_shift < 0 THEN POWER(fpr_fnr_ratio_shift, 2) ELSE 0 END)
      OVER (PARTITION BY attribute, group_key) AS fpr_fnr_ratio_drops,
    SUM(CASE WHEN fpr_fnr_ratio_shift > 0 THEN POWER(fpr_fnr_ratio_shift, 2) ELSE 0 END)
      OVER (PARTITION BY attribute, group_key) AS fpr_fnr_ratio_rises,
    SUM(CASE WHEN fn_fp_ratio_shift < 0 THEN POWER(fn_fp_ratio_shift, 2) ELSE 0 END)
      OVER (PARTITION BY attribute, group_key) AS fn_fp_ratio_drops,
    SUM(CASE WHEN fn_fp_ratio_shift > 0 THEN POWER(fn_fp_ratio_shift, 2) ELSE 0 END)
      OVER (PARTITION BY attribute, group_key) AS fn_fp_ratio_rises,
    SUM(CASE WHEN f1_shift < 0 THEN POWER(f1_shift, 2) ELSE 0 END)
      OVER (PARTITION BY attribute, group_key) AS f1_drops,
    SUM(CASE WHEN f1_shift > 0 THEN POWER(f1_shift, 2) ELSE 0 END)
      OVER (PARTITION BY attribute, group_key) AS f1_rises,
    SUM(CASE WHEN balanced_accuracy_shift < 0 THEN POWER(balanced_accuracy_shift, 2) ELSE 0 END)
      OVER (PARTITION BY attribute, group_key) AS balanced_accuracy_drops,
    SUM(CASE WHEN balanced_accuracy_shift > 0 THEN POWER(balanced_accuracy_shift, 2) ELSE 0 END)
      OVER (PARTITION BY attribute, group_key) AS balanced_accuracy_rises,
    SUM(CASE WHEN mcc_shift < 0 THEN POWER(mcc_shift, 2) ELSE 0 END)
      OVER (PARTITION BY attribute, group_key) AS mcc_drops,
    SUM(CASE WHEN mcc_shift > 0 THEN POWER(mcc_shift, 2) ELSE 0 END)
      OVER (PARTITION BY attribute, group_key) AS mcc_rises
  FROM log_shifts
), metric_list AS (
  SELECT * FROM (VALUES
    ('selection_rate', 1, 'ratio', 'no predictions'), ('base_rate', 2, 'ratio', 'no labels'),
    ('accuracy', 3, 'ratio', 'no rows with both a label and a prediction'),
    ('tpr', 4, 'ratio', 'no positive labels'), ('fnr', 5, 'ratio', 'no positive labels'),
    ('fpr', 6, 'ratio', 'no negative labels'), ('tnr', 7, 'ratio', 'no negative labels'),
    ('ppv', 8, 'ratio', 'no positive predictions'), ('fdr', 9, 'ratio', 'no positive predictions'),
    ('npv', 10, 'ratio', 'no negative predictions'),
    ('false_omission_rate', 11, 'ratio', 'no negative predictions'),
    ('fpr_fnr_ratio', 12, 'ratio', 'no negative labels or no false negatives'),
    ('fn_fp_ratio', 13, 'ratio', 'no false positives'),
    ('f1', 14, 'ratio', 'no positive labels or predictions'),
    ('balanced_accuracy', 15, 'ratio', 'labels of one class at most'),
    ('mcc', 16, 'difference', 'labels or predictions of one class at most')
  ) AS list(metric, metric_number, judged_on, undefined_when)
), estimates AS MATERIALIZED (
  /* A row for each metric. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, z, n_invalid,
    metric, metric_number, judged_on, undefined_when,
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
         WHEN 'mcc' THEN mcc END AS estimate,
    CASE WHEN metric = 'selection_rate' THEN n_with_prediction
         WHEN metric = 'base_rate' THEN n_with_label
         WHEN metric = 'accuracy' THEN n_complete
         WHEN metric IN ('fpr', 'tnr') THEN tn + fp
         WHEN metric IN ('ppv', 'fdr') THEN fp + tp
         WHEN metric IN ('npv', 'false_omission_rate') THEN tn + fn
         WHEN metric = 'fpr_fnr_ratio' THEN LEAST(tn + fp, fn + tp)
         WHEN metric = 'fn_fp_ratio' THEN fp
         WHEN metric = 'f1' THEN fp + fn + tp
         WHEN metric = 'balanced_accuracy' THEN LEAST(fn + tp, tn + fp)
         WHEN metric = 'mcc' THEN LEAST(fp + tp, fn + tp, tn + fp, tn + fn)
         ELSE fn + tp END AS n,
    CASE WHEN metric = 'selection_rate' THEN n_with_prediction
         WHEN metric = 'base_rate' THEN n_with_label
         WHEN metric = 'accuracy' THEN n_complete
         WHEN metric IN ('tpr', 'fnr') THEN fn + tp
         WHEN metric IN ('fpr', 'tnr') THEN tn + fp
         WHEN metric IN ('ppv', 'fdr') THEN fp + tp
         WHEN metric IN ('npv', 'false_omission_rate') THEN tn + fn
         ELSE NULL END AS trials,
    CASE WHEN metric = 'mcc' THEN -1 ELSE 0 END AS lowest,
    CASE WHEN metric IN ('fpr_fnr_ratio', 'fn_fp_ratio') THEN NULL ELSE 1 END AS highest,
    CASE WHEN metric = 'fpr_fnr_ratio'
           THEN CASE WHEN fpr_fnr_ratio > 0
                       THEN fpr_fnr_ratio * (1 - EXP(-SQRT(fpr_fnr_ratio_drops)))
                     ELSE SQRT(fpr_fnr_ratio_drops) END
         WHEN metric = 'fn_fp_ratio'
           THEN CASE WHEN fn_fp_ratio > 0 THEN fn_fp_ratio * (1 - EXP(-SQRT(fn_fp_ratio_drops)))
                     ELSE SQRT(fn_fp_ratio_drops) END
         WHEN metric = 'f1' THEN SQRT(f1_drops)
         WHEN metric = 'balanced_accuracy' THEN SQRT(balanced_accuracy_drops)
         WHEN metric = 'mcc' THEN SQRT(mcc_drops)
         ELSE NULL END AS drop_by,
    CASE WHEN metric = 'fpr_fnr_ratio'
           THEN CASE WHEN fpr_fnr_ratio > 0
                       THEN fpr_fnr_ratio * (EXP(SQRT(fpr_fnr_ratio_rises)) - 1)
                     ELSE SQRT(fpr_fnr_ratio_rises) END
         WHEN metric = 'fn_fp_ratio'
           THEN CASE WHEN fn_fp_ratio > 0 THEN fn_fp_ratio * (EXP(SQRT(fn_fp_ratio_rises)) - 1)
                     ELSE SQRT(fn_fp_ratio_rises) END
         WHEN metric = 'f1' THEN SQRT(f1_rises)
         WHEN metric = 'balanced_accuracy' THEN SQRT(balanced_accuracy_rises)
         WHEN metric = 'mcc' THEN SQRT(mcc_rises)
         ELSE NULL END AS rise_by
  FROM margins CROSS JOIN metric_list
  WHERE move = 1 AND attribute <> '(all)'
), spreads AS MATERIALIZED (
  /* How much each estimate varies. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, z, n_invalid,
    metric, metric_number, judged_on, undefined_when, estimate, n, trials, lowest, highest, drop_by,
    rise_by,
    SQRT(ABS(trials * estimate * (1 - estimate) + z * z / 4)) AS spread
  FROM estimates
), intervals AS MATERIALIZED (
  /* Wilson's interval for a proportion, Student's for a mean, or a margin. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, judged_on, undefined_when, estimate, n, trials, lowest, highest,
    CASE WHEN trials IS NOT NULL
           THEN trials * POWER(estimate, 2) / NULLIF(trials * estimate + z * z / 2 + z * spread, 0)
         ELSE estimate END - COALESCE(drop_by, 0) AS raw_low,
    CASE WHEN trials IS NOT NULL
           THEN 1
                  - trials * POWER(1 - estimate, 2)
                      / NULLIF(trials * (1 - estimate) + z * z / 2 + z * spread, 0)
         ELSE estimate END + COALESCE(rise_by, 0) AS raw_high
  FROM spreads
), bounded_intervals AS MATERIALIZED (
  /* Bounds stay within what the metric can be. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, judged_on, undefined_when, estimate, n, trials,
    CASE WHEN raw_low < lowest THEN lowest ELSE raw_low END AS low,
    CASE WHEN raw_high > highest THEN highest ELSE raw_high END AS high
  FROM intervals
), pairs AS MATERIALIZED (
  /* Beside each estimate, the reference's. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, judged_on, undefined_when, estimate, n, trials, low, high,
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
    MAX(CASE WHEN is_reference = 1 THEN trials END) OVER (PARTITION BY attribute, metric)
      AS reference_trials,
    MAX(CASE WHEN is_reference = 1 THEN n_invalid END) OVER (PARTITION BY attribute, metric)
      AS reference_invalid
  FROM bounded_intervals
), gaps AS MATERIALIZED (
  /* Each gap, and how far the two intervals reach. */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, judged_on, undefined_when, estimate, n, low, high, reference_group,
    reference_value, reference_size, reference_invalid, estimate - reference_value AS difference,
    estimate - low AS below, high - estimate AS above,
    low * (2 * estimate - low) AS low_term,
    reference_value - reference_low AS reference_below,
    reference_high - reference_value AS reference_above,
    reference_low * (2 * reference_value - reference_low) AS reference_low_term,
    CASE WHEN judged_on = 'ratio' THEN estimate / NULLIF(reference_value, 0) END AS ratio,
    CASE WHEN is_reference = 0
                AND NOT metric IN ('fpr_fnr_ratio', 'fn_fp_ratio', 'f1', 'balanced_accuracy',
                          'mcc')
           THEN (estimate * trials + reference_value * reference_trials)
                  / NULLIF(trials + reference_trials, 0) END AS pooled_rate,
    1 / NULLIF(trials, 0) + 1 / NULLIF(reference_trials, 0) AS rarity
  FROM pairs
), gap_margins AS MATERIALIZED (
  /* Its margins are recovered from those (MOVER). */
  SELECT attribute, group_key, group_name, problem, unlabelled_side, is_reference, n_invalid,
    metric, metric_number, judged_on, undefined_when, estimate, n, low, high, reference_group,
    reference_value, reference_size, reference_invalid, difference, low_term, reference_low_term,
    ratio,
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
  SELECT attribute, group_key, group_name, is_reference, metric, metric_number, undefined_when,
    estimate, n, low, high, reference_group, reference_value, difference, ratio, difference_low,
    difference_high, z_score,
    CASE WHEN is_reference = 0 AND judged_on = 'ratio' AND low = 0 AND reference_value IS NOT NULL
           THEN 0
         WHEN is_reference = 0 AND judged_on = 'ratio'
           THEN low_term / NULLIF(estimate * reference_value + low_root, 0) END AS ratio_low,
    CASE WHEN is_reference = 0 AND judged_on = 'ratio'
           THEN (estimate * reference_value + high_root) / NULLIF(reference_low_term, 0) END
      AS ratio_high,
    CASE WHEN judged_on = 'ratio' THEN CAST(0.8 AS DOUBLE PRECISION) END AS min_ratio,
    CASE WHEN judged_on = 'ratio' THEN CAST(1.25 AS DOUBLE PRECISION) END AS max_ratio,
    CASE WHEN judged_on = 'difference' THEN CAST(0.1 AS DOUBLE PRECISION)
         ELSE CAST(NULL AS DOUBLE PRECISION) END AS max_gap,
    difference_low AS gap_low, difference_high AS gap_high,
    CASE WHEN problem IS NOT NULL THEN problem
         WHEN n_invalid > 0 OR reference_invalid > 0
           THEN 'invalid values in this group or its reference'
         WHEN NOT unlabelled_side IS NULL
                AND metric IN ('base_rate', 'accuracy', 'tpr', 'fnr', 'fpr', 'tnr',
                      'fpr_fnr_ratio', 'fn_fp_ratio', 'f1', 'balanced_accuracy', 'mcc')
           THEN 'nearly all rows predicted ' || unlabelled_side || ' lack a label'
         WHEN NOT (unlabelled_side IS NULL OR unlabelled_side <> 'positive')
                AND metric IN ('ppv', 'fdr')
           THEN 'nearly all rows predicted ' || unlabelled_side || ' lack a label'
         WHEN NOT (unlabelled_side IS NULL OR unlabelled_side <> 'negative')
                AND metric IN ('npv', 'false_omission_rate')
           THEN 'nearly all rows predicted ' || unlabelled_side || ' lack a label'
         WHEN is_reference = 1 THEN NULL
         WHEN reference_group IS NULL THEN 'the reference group is absent'
         WHEN estimate IS NULL THEN undefined_when
         WHEN reference_value IS NULL THEN 'the reference has ' || undefined_when
         WHEN estimate = 0 AND reference_value = 0
                AND CASE WHEN judged_on = 'ratio' THEN CAST(0.8 AS DOUBLE PRECISION) END
                      IS NOT NULL
           THEN 'both values are 0, so there is no ratio; use max_difference' END AS why_undefined,
    CASE WHEN n < 10 - 1e-9 OR reference_size < 10 - 1e-9 THEN 1 ELSE 0 END AS is_small,
    4 / NULLIF(4 + z_score, 0) AS t
  FROM gap_margins
), verdicts AS MATERIALIZED (
  /* An undefined number is never a pass. */
  SELECT attribute, group_key, group_name, metric, metric_number, undefined_when, estimate, n,
    low, high, reference_group, reference_value, difference, ratio, difference_low, difference_high,
    z_score, ratio_low, ratio_high, min_ratio, why_undefined, is_small, t,
    CASE WHEN why_undefined IS NOT NULL THEN 'undefined'
         WHEN is_reference = 1 THEN 'reference'
         WHEN is_small = 1 THEN 'inconclusive'
         WHEN ratio_high < min_ratio - 1e-12 OR ratio_low > max_ratio + 1e-12
                OR gap_high < -max_gap - 1e-12 OR gap_low > max_gap + 1e-12 THEN 'fail'
         WHEN (min_ratio IS NULL
                 OR (ratio_low >= min_ratio - 1e-12 AND ratio_high <= max_ratio + 1e-12))
                AND (max_gap IS NULL
                       OR (gap_low >= -max_gap - 1e-12 AND gap_high <= max_gap + 1e-12))
           THEN 'pass'
         ELSE 'inconclusive' END AS verdict,
    GREATEST(COALESCE(ratio_low, 0), 1e-12) / NULLIF(max_ratio, 0) AS times_over,
    min_ratio / NULLIF(GREATEST(COALESCE(ratio_high, 1e12), 1e-12), 0) AS times_under,
    CASE WHEN max_gap + gap_low IS NULL THEN -1e6
         ELSE (GREATEST(gap_low, -gap_high) - max_gap) / NULLIF(GREATEST(max_gap, 0.01), 0) END
      AS gap_excess,
    -1.612085330363e0 + 0.9999821271519e0 * t + 0.4378646410143e0 * POWER(t, 2)
      + 0.20402154377e0 * POWER(t, 3) + 0.105254373732e0 * POWER(t, 4)
      - 0.1834518258717e0 * POWER(t, 5) + 0.5827679568367e0 * POWER(t, 6)
      - 1.706676687713e0 * POWER(t, 7) + 2.989161299834e0 * POWER(t, 8)
      - 3.736805795165e0 * POWER(t, 9) + 2.842300509996e0 * POWER(t, 10)
      - 0.8193304523677e0 * POWER(t, 11) - 0.3682353543508e0 * POWER(t, 12)
      + 0.3367131548183e0 * POWER(t, 13) - 0.07148016140931e0 * POWER(t, 14) AS log_tail
  FROM comparisons
)
SELECT attribute, group_name, group_key, metric, CAST(n AS BIGINT) AS n, estimate AS value, low,
  high, reference_group, reference_value, difference, difference_low, difference_high, ratio,
  ratio_low, ratio_high, CAST(NULL AS DOUBLE PRECISION) AS standardized_difference,
  CAST(NULL AS DOUBLE PRECISION) AS standardized_difference_low,
  CAST(NULL AS DOUBLE PRECISION) AS standardized_difference_high,
  CASE WHEN z_score < 1e-9 THEN 1
       WHEN z_score > 37 THEN 0
       ELSE t * EXP(log_tail - z_score * z_score / 2) END AS p_value,
  verdict,
  CASE WHEN verdict = 'reference' AND estimate IS NULL THEN undefined_when
       WHEN verdict <> 'inconclusive' THEN why_undefined
       WHEN is_small = 1 THEN 'a denominator is under min_group_size (10)'
       ELSE 'the interval straddles a limit' END AS reason,
  CASE WHEN verdict <> 'fail' THEN NULL
       WHEN min_ratio IS NULL THEN gap_excess
       ELSE GREATEST(LN(GREATEST(times_over, times_under)) / 0.22314355131421e0, gap_excess) END
    AS excess
FROM verdicts
ORDER BY CASE WHEN attribute = 'sex' THEN 1 ELSE 0 END, group_name, group_key, metric_number
