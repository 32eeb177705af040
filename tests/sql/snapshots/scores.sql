/* fairsql 0.2.0: disparities. On a large table, SET jit = off first */
WITH source_rows AS (
  /* The columns in use. Nothing else reads the source. */
  SELECT "loans"."sex" AS by_sex, "loans"."defaulted" AS label,
    CAST("loans"."risk" AS DOUBLE PRECISION) AS score
  FROM "loans"
  OFFSET CAST('0' AS BIGINT)
), row_cells AS (
  /* The cell that each row falls in. A score of NaN or infinity has none. */
  SELECT by_sex, label, score,
    CASE WHEN score BETWEEN -1e50 AND 1
           THEN WIDTH_BUCKET(score, CAST(ARRAY[0, 0.1e0, 0.2e0, 0.3e0, 0.4e0, 0.5e0, 0.6e0, 0.7e0, 0.8e0, 0.9e0] AS DOUBLE PRECISION[]))
         WHEN score BETWEEN -1e50 AND 1e50 THEN 11 END AS score_cell,
    CASE WHEN ABS(score) BETWEEN 1e-50 AND 1e51 THEN score ELSE 0 END AS summed_score
  FROM source_rows
  OFFSET CAST('0' AS BIGINT)
), scanned AS MATERIALIZED (
  /* The one scan: the rows, counted by their raw values. */
  SELECT by_sex, label, score_cell, COUNT(*) AS n_rows, SUM(summed_score) AS score_sum,
    SUM(summed_score * summed_score) AS score_squares,
    MIN(score) AS score_min,
    MAX(score) AS score_max
  FROM row_cells
  GROUP BY by_sex, label, score_cell
), groupings AS (
  SELECT * FROM (VALUES ('(all)'), ('sex')) AS list(attribute)
), group_cells AS (
  /* Each cell as text, once for every grouping, with the other attributes blanked. */
  SELECT score_cell, n_rows, attribute,
    CASE WHEN attribute = 'sex'
           THEN CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                            OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
                       THEN CAST(by_sex AS TEXT) COLLATE "C" END END AS by_sex,
    CAST(label AS TEXT) COLLATE "C" AS label,
    CASE WHEN score_cell IS NOT NULL THEN score_sum END AS score_sum,
    CASE WHEN score_cell IS NOT NULL THEN score_squares END AS score_squares,
    CASE WHEN score_cell IS NOT NULL THEN score_min END AS score_min,
    CASE WHEN score_cell IS NOT NULL THEN score_max END AS score_max
  FROM scanned CROSS JOIN groupings
), tally AS MATERIALIZED (
  /* Counts and sums by group and raw outcome. All else derives from these. */
  SELECT by_sex, score_cell, attribute, CAST(SUM(n_rows) AS BIGINT) AS n_rows,
    SUM(score_sum) AS score_sum, SUM(score_squares) AS score_squares,
    MIN(score_min) AS score_min,
    MAX(score_max) AS score_max,
    CASE WHEN attribute = 'sex' THEN COALESCE(by_sex, '(missing)') ELSE '(all)' END AS group_name,
    CASE WHEN attribute = 'sex'
           THEN 'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null')
         ELSE '(all)' END AS group_key,
    LOWER(TRIM(label)) AS label_text,
    CASE WHEN label
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(label AS DOUBLE PRECISION) END AS label_number
  FROM group_cells
  GROUP BY by_sex, label, score_cell, attribute
), readings AS MATERIALIZED (
  /* 1, 1.0, true and Yes are all 1. NULL is missing, and -1 is invalid. */
  SELECT score_cell, attribute, n_rows, score_sum, score_squares, score_min, score_max,
    group_name, group_key, label_number,
    CASE WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 1
         WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END
      AS label,
    CASE WHEN by_sex IS NULL AND attribute = 'sex' THEN 0 ELSE 1 END AS eligible,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero
  FROM tally
), outcomes AS MATERIALIZED (
  /* Each cell's weight and bin, and what makes it invalid, if anything. */
  SELECT label, score_cell, attribute, score_sum, score_squares, score_min, score_max, group_name,
    group_key, eligible, CAST(n_rows AS DOUBLE PRECISION) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative' END
      AS flaw,
    CASE WHEN score_cell IS NULL THEN -1
         ELSE CASE WHEN score_cell < 2 THEN 0
                   WHEN score_cell < 3 THEN 1
                   WHEN score_cell < 4 THEN 2
                   WHEN score_cell < 5 THEN 3
                   WHEN score_cell < 6 THEN 4
                   WHEN score_cell < 7 THEN 5
                   WHEN score_cell < 8 THEN 6
                   WHEN score_cell < 9 THEN 7
                   WHEN score_cell < 10 THEN 8
                   ELSE 9 END END AS score_bin,
    MAX(CASE WHEN score_min < 0 OR score_min > 1 THEN 1 ELSE 0 END) OVER () AS unscaled
  FROM readings
), problems AS MATERIALIZED (
  /* A flaw in an outcome puts every group in doubt. */
  SELECT label, score_cell, attribute, score_sum, score_squares, score_min, score_max, group_name,
    group_key, eligible, weight, flaw, score_bin, unscaled,
    MIN(flaw) OVER () AS problem
  FROM outcomes
), decisions AS (
  /* Scores at or above the threshold are predicted positive. */
  SELECT label, attribute, score_sum, score_squares, score_min, score_max, group_name, group_key,
    eligible, weight, flaw, score_bin, unscaled, problem,
    CASE WHEN score_cell >= 6 THEN 1 WHEN score_cell < 6 THEN 0 END AS prediction
  FROM problems
), counts AS MATERIALIZED (
  /* Each group's counts and sums. */
  SELECT attribute, group_key, score_bin, group_name, eligible, problem, unscaled,
    SUM(weight) AS n,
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
      AS n_complete,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 THEN weight ELSE 0 END) AS scored_all,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 THEN score_sum ELSE 0 END) AS score_sum_all,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 THEN score_squares ELSE 0 END)
      AS score_squares_all,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 AND label = 1 THEN weight ELSE 0 END)
      AS scored_positive,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 AND label = 1 THEN score_sum ELSE 0 END)
      AS score_sum_positive,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 AND label = 1 THEN score_squares ELSE 0 END)
      AS score_squares_positive,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 AND label = 0 THEN weight ELSE 0 END)
      AS scored_negative,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 AND label = 0 THEN score_sum ELSE 0 END)
      AS score_sum_negative,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 AND label = 0 THEN score_squares ELSE 0 END)
      AS score_squares_negative,
    MIN(CASE WHEN flaw IS NULL THEN score_min END) AS score_min,
    MAX(CASE WHEN flaw IS NULL THEN score_max END) AS score_max,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 AND label >= 0 THEN weight ELSE 0 END)
      AS scored_labelled,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 AND label >= 0 THEN score_sum ELSE 0 END)
      AS score_sum_labelled
  FROM decisions
  GROUP BY attribute, group_key, score_bin, group_name, eligible, problem, unscaled
), pooled_counts AS MATERIALIZED (
  /* Beside each count, those of the whole slice. */
  SELECT attribute, group_key, score_bin, group_name, eligible, problem, unscaled, tp, fp, tn, fn,
    n_selected, n_positive, n_invalid, n_with_prediction, n_with_label, n_complete, scored_all,
    score_sum_all, score_squares_all, scored_positive, score_sum_positive, score_squares_positive,
    scored_negative, score_sum_negative, score_squares_negative, scored_labelled,
    score_sum_labelled,
    MAX(score_max) OVER (PARTITION BY attribute, score_bin)
      - MIN(score_min) OVER (PARTITION BY attribute, score_bin) AS bin_width,
    SUM(scored_negative) OVER (PARTITION BY attribute, score_bin) AS bin_negative,
    SUM(scored_positive) OVER (PARTITION BY attribute)
      * SUM(scored_negative) OVER (PARTITION BY attribute) AS slice_pairs,
    SUM(n) OVER (PARTITION BY attribute, group_key) AS group_size,
    SUM(n_selected) OVER (PARTITION BY attribute) AS positive_rows,
    SUM(tp + fp) OVER (PARTITION BY attribute) AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER (PARTITION BY attribute) AS negative_rows,
    SUM(tn + fn) OVER (PARTITION BY attribute) AS negative_labels
  FROM counts
), slice_facts AS MATERIALIZED (
  /* Whether the slice's labels and bins can bear its metrics. */
  /* The reference is the largest group that may be one; ties break by name. */
  SELECT attribute, group_key, score_bin, group_name, problem, unscaled, tp, fp, tn, fn,
    n_selected, n_positive, n_invalid, n_with_prediction, n_with_label, n_complete, scored_all,
    score_sum_all, score_squares_all, scored_positive, score_sum_positive, score_squares_positive,
    scored_negative, score_sum_negative, score_squares_negative, scored_labelled, bin_width,
    CASE WHEN 3
                * SUM(CASE WHEN bin_width > 0 THEN scored_positive * bin_negative ELSE 0 END)
                    OVER (PARTITION BY attribute) > slice_pairs THEN 1
         ELSE 0 END AS has_coarse_bins,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND NOT positive_rows < 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND NOT negative_rows < 10 - 1e-9 THEN 'negative' END AS unlabelled_side,
    CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z,
    CASE WHEN DENSE_RANK()
                OVER (PARTITION BY attribute
                      ORDER BY eligible DESC, group_size DESC, group_name, group_key) = 1
           THEN eligible
         ELSE 0 END AS is_reference,
    score_sum_positive / NULLIF(scored_positive, 0) AS mean_positive,
    score_squares_positive / NULLIF(scored_positive, 0) AS mean_square_positive,
    score_sum_negative / NULLIF(scored_negative, 0) AS mean_negative,
    score_squares_negative / NULLIF(scored_negative, 0) AS mean_square_negative,
    SUM(scored_positive)
      OVER (PARTITION BY attribute, group_key
            ORDER BY score_bin ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS positive_so_far,
    SUM(scored_positive) OVER (PARTITION BY attribute, group_key) AS all_positive,
    SUM(scored_negative)
      OVER (PARTITION BY attribute, group_key
            ORDER BY score_bin ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS negative_so_far,
    SUM(scored_negative) OVER (PARTITION BY attribute, group_key) AS all_negative,
    scored_positive / NULLIF(scored_labelled, 0) AS observed_rate,
    score_sum_labelled / NULLIF(scored_labelled, 0) AS bin_mean,
    scored_labelled AS bin_size
  FROM pooled_counts
), part_spreads AS MATERIALIZED (
  /* How much each bin or stratum varies. */
  SELECT attribute, group_key, score_bin, group_name, problem, unscaled, tp, fp, tn, fn,
    n_selected, n_positive, n_invalid, n_with_prediction, n_with_label, n_complete, scored_all,
    score_sum_all, score_squares_all, scored_positive, score_sum_positive, score_squares_positive,
    scored_negative, score_sum_negative, score_squares_negative, scored_labelled, bin_width,
    has_coarse_bins, unlabelled_side, z, is_reference, observed_rate, bin_size,
    mean_positive - 1 AS miss_positive,
    CASE WHEN mean_square_positive * 0.999999999999e0 <= POWER(mean_positive, 2) THEN 0
         ELSE mean_square_positive - POWER(mean_positive, 2) END AS scatter_positive,
    mean_negative AS miss_negative,
    CASE WHEN mean_square_negative * 0.999999999999e0 <= POWER(mean_negative, 2) THEN 0
         ELSE mean_square_negative - POWER(mean_negative, 2) END AS scatter_negative,
    (positive_so_far - scored_positive / 2) / NULLIF(all_positive, 0) AS positive_below,
    (negative_so_far - scored_negative / 2) / NULLIF(all_negative, 0) AS negative_below,
    bin_mean AS expected_rate,
    SQRT(ABS(bin_size * observed_rate * (1 - observed_rate) + z * z / 4)) AS bin_spread,
    MAX(CASE WHEN is_reference = 1 THEN observed_rate END) OVER (PARTITION BY attribute, score_bin)
      AS reference_rate
  FROM slice_facts
), part_margins AS MATERIALIZED (
  /* How far off each could be. */
  SELECT attribute, group_key, score_bin, group_name, problem, unscaled, tp, fp, tn, fn,
    n_selected, n_positive, n_invalid, n_with_prediction, n_with_label, n_complete, scored_all,
    score_sum_all, score_squares_all, scored_positive, score_sum_positive, score_squares_positive,
    scored_negative, score_sum_negative, score_squares_negative, scored_labelled, bin_width,
    has_coarse_bins, unlabelled_side, z, is_reference, observed_rate, positive_below,
    negative_below, expected_rate, reference_rate,
    POWER(miss_positive, 2) + scatter_positive AS square_positive,
    POWER(miss_positive, 4) + 6 * POWER(miss_positive, 2) * scatter_positive
      + 3 * POWER(scatter_positive, 2) AS fourth_positive,
    POWER(miss_negative, 2) + scatter_negative AS square_negative,
    POWER(miss_negative, 4) + 6 * POWER(miss_negative, 2) * scatter_negative
      + 3 * POWER(scatter_negative, 2) AS fourth_negative,
    CASE WHEN bin_size < z * z - 1e-9 THEN z / NULLIF(2 * SQRT(bin_size), 0)
         ELSE z * bin_spread / NULLIF(bin_size + z * z, 0) END AS half_width
  FROM part_spreads
), part_pairs AS MATERIALIZED (
  /* Beside each, the reference's. */
  SELECT attribute, group_key, group_name, problem, unscaled, tp, fp, tn, fn, n_selected,
    n_positive, n_invalid, n_with_prediction, n_with_label, n_complete, scored_all, score_sum_all,
    score_squares_all, scored_positive, score_sum_positive, score_squares_positive, scored_negative,
    score_sum_negative, score_squares_negative, scored_labelled, bin_width, has_coarse_bins,
    unlabelled_side, z, is_reference, observed_rate, positive_below, negative_below, expected_rate,
    reference_rate, square_positive, fourth_positive, square_negative, fourth_negative, half_width,
    MAX(CASE WHEN is_reference = 1 THEN half_width END) OVER (PARTITION BY attribute, score_bin)
      AS reference_half_width
  FROM part_margins
), totals AS MATERIALIZED (
  /* Each group's parts, added up. */
  SELECT attribute, group_key, group_name, problem, unscaled, unlabelled_side, has_coarse_bins,
    is_reference, z, SUM(tp) AS tp, SUM(fp) AS fp, SUM(tn) AS tn, SUM(fn) AS fn,
    SUM(n_selected) AS n_selected, SUM(n_positive) AS n_positive, SUM(n_invalid) AS n_invalid,
    SUM(n_with_prediction) AS n_with_prediction, SUM(n_with_label) AS n_with_label,
    SUM(n_complete) AS n_complete, SUM(scored_all) AS scored_all,
    SUM(score_sum_all) AS score_sum_all, SUM(score_squares_all) AS score_squares_all,
    SUM(scored_positive) AS scored_positive, SUM(score_sum_positive) AS score_sum_positive,
    SUM(score_squares_positive) AS score_squares_positive, SUM(scored_negative) AS scored_negative,
    SUM(score_sum_negative) AS score_sum_negative,
    SUM(score_squares_negative) AS score_squares_negative, SUM(scored_labelled) AS scored_labelled,
    COALESCE(SUM(scored_positive * square_positive), 0)
      + COALESCE(SUM(scored_negative * square_negative), 0) AS brier_squares,
    COALESCE(SUM(scored_positive * fourth_positive), 0)
      + COALESCE(SUM(scored_negative * fourth_negative), 0) AS brier_fourths,
    SUM(scored_positive * negative_below) AS auc_sum,
    SUM(scored_positive * POWER(negative_below, 2)) AS auc_squares_positive,
    SUM(scored_negative * POWER(1 - positive_below, 2)) AS auc_squares_negative,
    SUM(CASE WHEN bin_width > 0 THEN scored_positive * scored_negative ELSE 0 END) AS auc_unranked,
    SUM(scored_labelled * ABS(observed_rate - expected_rate)) AS calibration_error_sum,
    SUM(scored_labelled * half_width) AS calibration_error_bias,
    SUM(POWER(scored_labelled * half_width, 2)) AS calibration_error_noise,
    SUM(CASE WHEN reference_rate IS NOT NULL THEN scored_labelled ELSE 0 END) AS scored_shared,
    SUM(scored_labelled * ABS(observed_rate - reference_rate)) AS calibration_gap_sum,
    SUM(scored_labelled * SQRT(POWER(half_width, 2) + POWER(reference_half_width, 2)))
      AS calibration_gap_bias,
    SUM(POWER(scored_labelled * SQRT(POWER(half_width, 2) + POWER(reference_half_width, 2)), 2))
      AS calibration_gap_noise
  FROM part_pairs
  GROUP BY attribute, group_key, group_name, problem, unscaled, unlabelled_side, has_coarse_bins,
    is_reference, z
), metrics AS MATERIALIZED (
  /* Each group's metrics. An empty denominator gives NULL. */
  SELECT attribute, group_key, group_name, problem, unscaled, unlabelled_side, has_coarse_bins,
    is_reference, z, tp, fp, tn, fn, n_invalid, n_with_prediction, n_with_label, n_complete,
    scored_all, score_squares_all, scored_positive, score_squares_positive, scored_negative,
    score_squares_negative, scored_labelled, brier_squares, brier_fourths, auc_squares_positive,
    auc_squares_negative, calibration_error_bias, calibration_error_noise, scored_shared,
    calibration_gap_bias, calibration_gap_noise,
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
                  / NULLIF(SQRT((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)), 0) END AS mcc,
    score_sum_all / NULLIF(scored_all, 0) AS mean_score,
    SUM(scored_all) OVER (PARTITION BY attribute) AS slice_scored_all,
    SUM(score_sum_all) OVER (PARTITION BY attribute) AS slice_score_sum_all,
    SUM(score_squares_all) OVER (PARTITION BY attribute) AS slice_score_squares_all,
    CASE WHEN unlabelled_side IS NULL THEN score_sum_positive / NULLIF(scored_positive, 0) END
      AS mean_score_positive,
    SUM(scored_positive) OVER (PARTITION BY attribute) AS slice_scored_positive,
    SUM(score_sum_positive) OVER (PARTITION BY attribute) AS slice_score_sum_positive,
    SUM(score_squares_positive) OVER (PARTITION BY attribute) AS slice_score_squares_positive,
    CASE WHEN unlabelled_side IS NULL THEN score_sum_negative / NULLIF(scored_negative, 0) END
      AS mean_score_negative,
    SUM(scored_negative) OVER (PARTITION BY attribute) AS slice_scored_negative,
    SUM(score_sum_negative) OVER (PARTITION BY attribute) AS slice_score_sum_negative,
    SUM(score_squares_negative) OVER (PARTITION BY attribute) AS slice_score_squares_negative,
    CASE WHEN unscaled = 0 AND unlabelled_side IS NULL
           THEN brier_squares / NULLIF(scored_positive + scored_negative, 0) END AS brier,
    CASE WHEN unscaled = 0 AND unlabelled_side IS NULL AND has_coarse_bins = 0
           THEN auc_sum / NULLIF(scored_positive, 0) END AS auc,
    auc_unranked / NULLIF(2 * scored_positive * scored_negative, 0) AS auc_slack,
    CASE WHEN unscaled = 0 THEN calibration_error_sum / NULLIF(scored_labelled, 0) END
      AS calibration_error,
    SUM(scored_labelled) OVER (PARTITION BY attribute) AS slice_scored_labelled,
    CASE WHEN unscaled = 0 THEN calibration_gap_sum / NULLIF(scored_shared, 0) END
      AS calibration_gap
  FROM totals
), derived_metrics AS MATERIALIZED (
  /* What follows from them. */
  SELECT attribute, group_key, group_name, problem, unscaled, unlabelled_side, has_coarse_bins,
    is_reference, z, tp, fp, tn, fn, n_invalid, n_with_prediction, n_with_label, n_complete,
    scored_all, score_squares_all, scored_positive, score_squares_positive, scored_negative,
    score_squares_negative, scored_labelled, brier_squares, brier_fourths, calibration_error_bias,
    calibration_error_noise, scored_shared, calibration_gap_bias, calibration_gap_noise,
    selection_rate, base_rate, accuracy, tpr, fnr, fpr, tnr, ppv, fdr, npv, false_omission_rate,
    fpr_fnr_ratio, fn_fp_ratio, f1, balanced_accuracy, mcc, mean_score, slice_scored_all,
    slice_score_sum_all, slice_score_squares_all, mean_score_positive, slice_scored_positive,
    slice_score_sum_positive, slice_score_squares_positive, mean_score_negative,
    slice_scored_negative, slice_score_sum_negative, slice_score_squares_negative, brier, auc,
    auc_slack, calibration_error, slice_scored_labelled, calibration_gap,
    CASE WHEN auc_squares_positive / NULLIF(scored_positive, 0) * 0.999999999999e0 <= POWER(auc, 2)
           THEN 0
         ELSE auc_squares_positive / NULLIF(scored_positive, 0) - POWER(auc, 2) END
      / NULLIF(scored_positive, 0) AS delong_positive,
    CASE WHEN auc_squares_negative / NULLIF(scored_negative, 0) * 0.999999999999e0 <= POWER(auc, 2)
           THEN 0
         ELSE auc_squares_negative / NULLIF(scored_negative, 0) - POWER(auc, 2) END
      / NULLIF(scored_negative, 0) AS delong_negative
  FROM metrics
), moves AS (
  SELECT * FROM (VALUES
    (1, 'tn', -1), (2, 'tn', 1), (3, 'fp', -1), (4, 'fp', 1), (5, 'fn', -1), (6, 'fn', 1),
    (7, 'tp', -1), (8, 'tp', 1)
  ) AS list(move, moved, way)
), moved_counts AS MATERIALIZED (
  /* For the formulas' intervals: each count in turn at its own lower and upper limit. */
  SELECT attribute, group_key, group_name, problem, unscaled, unlabelled_side, has_coarse_bins,
    is_reference, z, tp, fp, tn, fn, n_invalid, n_with_prediction, n_with_label, n_complete,
    scored_all, score_squares_all, scored_positive, score_squares_positive, scored_negative,
    score_squares_negative, scored_labelled, brier_squares, brier_fourths, calibration_error_bias,
    calibration_error_noise, scored_shared, calibration_gap_bias, calibration_gap_noise,
    selection_rate, base_rate, accuracy, tpr, fnr, fpr, tnr, ppv, fdr, npv, false_omission_rate,
    fpr_fnr_ratio, fn_fp_ratio, f1, balanced_accuracy, mcc, mean_score, slice_scored_all,
    slice_score_sum_all, slice_score_squares_all, mean_score_positive, slice_scored_positive,
    slice_score_sum_positive, slice_score_squares_positive, mean_score_negative,
    slice_scored_negative, slice_score_sum_negative, slice_score_squares_negative, brier, auc,
    auc_slack, calibration_error, slice_scored_labelled, calibration_gap, delong_positive,
    delong_negative, move,
    CASE WHEN moved = 'tn' THEN POWER(SQRT(tn + z * z / 4) + way * z / 2, 2) ELSE tn END AS tn_new,
    CASE WHEN moved = 'fp' THEN POWER(SQRT(fp + z * z / 4) + way * z / 2, 2) ELSE fp END AS fp_new,
    CASE WHEN moved = 'fn' THEN POWER(SQRT(fn + z * z / 4) + way * z / 2, 2) ELSE fn END AS fn_new,
    CASE WHEN moved = 'tp' THEN POWER(SQRT(tp + z * z / 4) + way * z / 2, 2) ELSE tp END AS tp_new
  FROM derived_metrics CROSS JOIN moves
), shifts AS MATERIALIZED (
  /* How far that moves each formula. */
  SELECT attribute, group_key, group_name, problem, unscaled, unlabelled_side, has_coarse_bins,
    is_reference, z, tp, fp, tn, fn, n_invalid, n_with_prediction, n_with_label, n_complete,
    scored_all, score_squares_all, scored_positive, score_squares_positive, scored_negative,
    score_squares_negative, scored_labelled, brier_squares, brier_fourths, calibration_error_bias,
    calibration_error_noise, scored_shared, calibration_gap_bias, calibration_gap_noise,
    selection_rate, base_rate, accuracy, tpr, fnr, fpr, tnr, ppv, fdr, npv, false_omission_rate,
    fpr_fnr_ratio, fn_fp_ratio, f1, balanced_accuracy, mcc, mean_score, slice_scored_all,
    slice_score_sum_all, slice_score_squares_all, mean_score_positive, slice_scored_positive,
    slice_score_sum_positive, slice_score_squares_positive, mean_score_negative,
    slice_scored_negative, slice_score_sum_negative, slice_score_squares_negative, brier, auc,
    auc_slack, calibration_error, slice_scored_labelled, calibration_gap, delong_positive,
    delong_negative, move,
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
  SELECT attribute, group_key, group_name, problem, unscaled, unlabelled_side, has_coarse_bins,
    is_reference, z, tp, fp, tn, fn, n_invalid, n_with_prediction, n_with_label, n_complete,
    scored_all, score_squares_all, scored_positive, score_squares_positive, scored_negative,
    score_squares_negative, scored_labelled, brier_squares, brier_fourths, calibration_error_bias,
    calibration_error_noise, scored_shared, calibration_gap_bias, calibration_gap_noise,
    selection_rate, base_rate, accuracy, tpr, fnr, fpr, tnr, ppv, fdr, npv, false_omission_rate,
    fpr_fnr_ratio, fn_fp_ratio, f1, balanced_accuracy, mcc, mean_score, slice_scored_all,
    slice_score_sum_all, slice_score_squares_all, mean_score_positive, slice_scored_positive,
    slice_score_sum_positive, slice_score_squares_positive, mean_score_negative,
    slice_scored_negative, slice_score_sum_negative, slice_score_squares_negative, brier, auc,
    auc_slack, calibration_error, slice_scored_labelled, calibration_gap, delong_positive,
    delong_negative, move, f1_shift, balanced_accuracy_shift, mcc_shift,
    CASE WHEN fpr_fnr_ratio > 0 AND fpr_fnr_ratio_new > 0
           THEN LN(fpr_fnr_ratio_new / NULLIF(fpr_fnr_ratio, 0))
         ELSE fpr_fnr_ratio_new - fpr_fnr_ratio END AS fpr_fnr_ratio_shift,
    CASE WHEN fn_fp_ratio > 0 AND fn_fp_ratio_new > 0
           THEN LN(fn_fp_ratio_new / NULLIF(fn_fp_ratio, 0))
         ELSE fn_fp_ratio_new - fn_fp_ratio END AS fn_fp_ratio_shift
  FROM shifts
), margins AS MATERIALIZED (
  /* The shifts in each direction, added in squares. */
  SELECT attribute, group_key, group_name, problem, unscaled, unlabelled_side, has_coarse_bins,
    is_reference, z, tp, fp, tn, fn, n_invalid, n_with_prediction, n_with_label, n_complete,
    scored_all, score_squares_all, scored_positive, score_squares_positive, scored_negative,
    score_squares_negative, scored_labelled, brier_squares, brier_fourths, calibration_error_bias,
    calibration_error_noise, scored_shared, calibration_gap_bias, calibration_gap_noise,
    selection_rate, base_rate, accuracy, tpr, fnr, fpr, tnr, ppv, fdr, npv, false_omission_rate,
    fpr_fnr_ratio, fn_fp_ratio, f1, balanced_accuracy, mcc, mean_score, slice_scored_all,
    slice_score_sum_all, slice_score_squares_all, mean_score_positive, slice_scored_positive,
    slice_score_sum_positive, slice_score_squares_positive, mean_score_negative,
    slice_scored_negative, slice_score_sum_negative, slice_score_squares_negative, brier, auc,
    auc_slack, calibration_error, slice_scored_labelled, calibration_gap, delong_positive,
    delong_negative, move,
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
    ('mcc', 16, 'difference', 'labels or predictions of one class at most'),
    ('mean_score', 17, 'standardized difference', 'no scores'),
    ('mean_score_positive', 18, 'standardized difference', 'no positive labels with a score'),
    ('mean_score_negative', 19, 'standardized difference', 'no negative labels with a score'),
    ('brier', 20, 'ratio', 'no rows with both a label and a score'),
    ('auc', 21, 'ratio', 'scored labels of one class at most'),
    ('calibration_error', 22, 'value', 'no rows with both a label and a score'),
    ('calibration_gap', 23, 'value', 'no score bin in common with the reference')
  ) AS list(metric, metric_number, judged_on, undefined_when)
), estimates AS MATERIALIZED (
  /* A row for each metric. */
  SELECT attribute, group_key, group_name, problem, unscaled, unlabelled_side, has_coarse_bins,
    is_reference, z, n_invalid, metric, metric_number, judged_on, undefined_when,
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
         WHEN 'mcc' THEN mcc
         WHEN 'mean_score' THEN mean_score
         WHEN 'mean_score_positive' THEN mean_score_positive
         WHEN 'mean_score_negative' THEN mean_score_negative
         WHEN 'brier' THEN brier
         WHEN 'auc' THEN auc
         WHEN 'calibration_error' THEN calibration_error
         WHEN 'calibration_gap' THEN calibration_gap END AS estimate,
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
         WHEN metric = 'mean_score' THEN scored_all
         WHEN metric = 'mean_score_positive' THEN scored_positive
         WHEN metric = 'mean_score_negative' THEN scored_negative
         WHEN metric = 'brier' THEN scored_positive + scored_negative
         WHEN metric = 'auc' THEN LEAST(scored_positive, scored_negative)
         WHEN metric = 'calibration_error' THEN scored_labelled
         WHEN metric = 'calibration_gap' THEN scored_shared
         ELSE fn + tp END AS n,
    CASE WHEN metric = 'selection_rate' THEN n_with_prediction
         WHEN metric = 'base_rate' THEN n_with_label
         WHEN metric = 'accuracy' THEN n_complete
         WHEN metric IN ('tpr', 'fnr') THEN fn + tp
         WHEN metric IN ('fpr', 'tnr') THEN tn + fp
         WHEN metric IN ('ppv', 'fdr') THEN fp + tp
         WHEN metric IN ('npv', 'false_omission_rate') THEN tn + fn
         WHEN metric = 'auc'
           THEN CASE WHEN delong_positive + delong_negative > 0
                       THEN auc * (1 - auc) / NULLIF(delong_positive + delong_negative, 0)
                     ELSE LEAST(scored_positive, scored_negative) END
         ELSE NULL END AS trials,
    CASE WHEN metric = 'mcc' THEN -1
         WHEN metric IN ('mean_score', 'mean_score_positive', 'mean_score_negative') THEN NULL
         ELSE 0 END AS lowest,
    CASE WHEN metric IN ('fpr_fnr_ratio', 'fn_fp_ratio', 'mean_score', 'mean_score_positive',
                'mean_score_negative') THEN NULL
         ELSE 1 END AS highest,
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
         WHEN metric = 'auc' THEN auc_slack
         WHEN metric = 'calibration_error'
           THEN (0.4 * calibration_error_bias + SQRT(calibration_error_noise))
                  / NULLIF(scored_labelled, 0)
         WHEN metric = 'calibration_gap'
           THEN (1 - is_reference) * (0.4 * calibration_gap_bias + SQRT(calibration_gap_noise))
                  / NULLIF(scored_shared, 0)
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
         WHEN metric = 'auc' THEN auc_slack
         WHEN metric = 'calibration_error'
           THEN SQRT(calibration_error_noise) / NULLIF(scored_labelled, 0)
         WHEN metric = 'calibration_gap'
           THEN (1 - is_reference) * SQRT(calibration_gap_noise) / NULLIF(scored_shared, 0)
         ELSE NULL END AS rise_by,
    CASE WHEN metric = 'mean_score' THEN mean_score
         WHEN metric = 'mean_score_positive' THEN mean_score_positive
         WHEN metric = 'mean_score_negative' THEN mean_score_negative
         WHEN metric = 'brier' THEN brier
         ELSE NULL END AS centre,
    CASE WHEN metric = 'mean_score' THEN score_squares_all / NULLIF(scored_all, 0)
         WHEN metric = 'mean_score_positive'
           THEN score_squares_positive / NULLIF(scored_positive, 0)
         WHEN metric = 'mean_score_negative'
           THEN score_squares_negative / NULLIF(scored_negative, 0)
         WHEN metric = 'brier'
           THEN CASE WHEN brier IS NOT NULL
                       THEN CASE WHEN scored_positive + scored_negative < z * z - 1e-9
                                   THEN brier_squares
                                 ELSE brier_fourths END
                              / NULLIF(scored_positive + scored_negative, 0) END
         ELSE NULL END AS mean_square,
    CASE WHEN metric = 'mean_score' THEN slice_score_sum_all / NULLIF(slice_scored_all, 0)
         WHEN metric = 'mean_score_positive'
           THEN slice_score_sum_positive / NULLIF(slice_scored_positive, 0)
         WHEN metric = 'mean_score_negative'
           THEN slice_score_sum_negative / NULLIF(slice_scored_negative, 0)
         ELSE NULL END AS slice_centre,
    CASE WHEN metric = 'mean_score' THEN slice_score_squares_all / NULLIF(slice_scored_all, 0)
         WHEN metric = 'mean_score_positive'
           THEN slice_score_squares_positive / NULLIF(slice_scored_positive, 0)
         WHEN metric = 'mean_score_negative'
           THEN slice_score_squares_negative / NULLIF(slice_scored_negative, 0)
         ELSE NULL END AS slice_mean_square,
    CASE WHEN metric = 'mean_score' THEN slice_scored_all
         WHEN metric = 'mean_score_positive' THEN slice_scored_positive
         WHEN metric = 'mean_score_negative' THEN slice_scored_negative
         ELSE NULL END AS slice_size,
    CASE WHEN metric IN ('calibration_error', 'calibration_gap')
           THEN slice_scored_positive / NULLIF(slice_scored_labelled, 0)
         ELSE NULL END AS slice_base_rate
  FROM margins CROSS JOIN metric_list
  WHERE move = 1 AND attribute <> '(all)'
), spreads AS MATERIALIZED (
  /* How much each estimate varies. */
  SELECT attribute, group_key, group_name, problem, unscaled, unlabelled_side, has_coarse_bins,
    is_reference, z, n_invalid, metric, metric_number, judged_on, undefined_when, estimate, n,
    trials, lowest, highest, drop_by, rise_by, mean_square, slice_mean_square, slice_size,
    slice_base_rate,
    SQRT(ABS(trials * estimate * (1 - estimate) + z * z / 4)) AS spread,
    CASE WHEN mean_square * 0.999999999999e0 <= POWER(centre, 2) THEN 0
         ELSE mean_square - POWER(centre, 2) END AS variance,
    CASE WHEN mean_square IS NOT NULL AND n > 1.5
           THEN z / NULLIF(SQRT(n - 1), 0)
                  * (1 + (z * z + 1) / NULLIF(4 * (n - 1), 0)
                       + (5 * POWER(z, 4) + 16 * z * z + 3) / NULLIF(96 * POWER(n - 1, 2), 0)
                       + (3 * POWER(z, 6) + 19 * POWER(z, 4) + 17 * z * z - 15)
                           / NULLIF(384 * POWER(n - 1, 3), 0)
                       + (79 * POWER(z, 8) + 776 * POWER(z, 6) + 1482 * POWER(z, 4)
                            - 1920 * z * z - 945) / NULLIF(92160 * POWER(n - 1, 4), 0)) END
      AS t_factor,
    CASE WHEN slice_mean_square * 0.999999999999e0 <= POWER(slice_centre, 2) THEN 0
         ELSE slice_mean_square - POWER(slice_centre, 2) END AS slice_variance
  FROM estimates
), intervals AS MATERIALIZED (
  /* Wilson's interval for a proportion, Student's for a mean, or a margin. */
  SELECT attribute, group_key, group_name, problem, unscaled, unlabelled_side, has_coarse_bins,
    is_reference, n_invalid, metric, metric_number, judged_on, undefined_when, estimate, n, trials,
    lowest, highest, slice_base_rate,
    CASE WHEN trials IS NOT NULL
           THEN trials * POWER(estimate, 2) / NULLIF(trials * estimate + z * z / 2 + z * spread, 0)
         WHEN mean_square IS NOT NULL THEN estimate - t_factor * SQRT(variance)
         ELSE estimate END - COALESCE(drop_by, 0) AS raw_low,
    CASE WHEN trials IS NOT NULL
           THEN 1
                  - trials * POWER(1 - estimate, 2)
                      / NULLIF(trials * (1 - estimate) + z * z / 2 + z * spread, 0)
         WHEN mean_square IS NOT NULL THEN estimate + t_factor * SQRT(variance)
         ELSE estimate END + COALESCE(rise_by, 0) AS raw_high,
    CASE WHEN slice_size > 1 AND slice_variance > 1e-10 * slice_mean_square
           THEN SQRT(slice_variance * slice_size / NULLIF(slice_size - 1, 0)) END
      AS slice_deviation
  FROM spreads
), bounded_intervals AS MATERIALIZED (
  /* Bounds stay within what the metric can be. */
  SELECT attribute, group_key, group_name, problem, unscaled, unlabelled_side, has_coarse_bins,
    is_reference, n_invalid, metric, metric_number, judged_on, undefined_when, estimate, n, trials,
    slice_base_rate, slice_deviation,
    CASE WHEN raw_low < lowest THEN lowest ELSE raw_low END AS low,
    CASE WHEN raw_high > highest THEN highest ELSE raw_high END AS high
  FROM intervals
), pairs AS MATERIALIZED (
  /* Beside each estimate, the reference's. */
  SELECT attribute, group_key, group_name, problem, unscaled, unlabelled_side, has_coarse_bins,
    is_reference, n_invalid, metric, metric_number, judged_on, undefined_when, estimate, n, trials,
    slice_base_rate, slice_deviation, low, high,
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
  SELECT attribute, group_key, group_name, problem, unscaled, unlabelled_side, has_coarse_bins,
    is_reference, n_invalid, metric, metric_number, judged_on, undefined_when, estimate, n,
    slice_base_rate, slice_deviation, low, high, reference_group, reference_value, reference_size,
    reference_invalid, estimate - reference_value AS difference, estimate - low AS below,
    high - estimate AS above,
    low * (2 * estimate - low) AS low_term,
    reference_value - reference_low AS reference_below,
    reference_high - reference_value AS reference_above,
    reference_low * (2 * reference_value - reference_low) AS reference_low_term,
    CASE WHEN judged_on = 'ratio' THEN estimate / NULLIF(reference_value, 0) END AS ratio,
    CASE WHEN is_reference = 0
                AND NOT metric IN ('fpr_fnr_ratio', 'fn_fp_ratio', 'f1', 'balanced_accuracy',
                          'mcc', 'mean_score', 'mean_score_positive', 'mean_score_negative',
                          'brier', 'auc', 'calibration_error', 'calibration_gap')
           THEN (estimate * trials + reference_value * reference_trials)
                  / NULLIF(trials + reference_trials, 0) END AS pooled_rate,
    1 / NULLIF(trials, 0) + 1 / NULLIF(reference_trials, 0) AS rarity
  FROM pairs
), gap_margins AS MATERIALIZED (
  /* Its margins are recovered from those (MOVER). */
  SELECT attribute, group_key, group_name, problem, unscaled, unlabelled_side, has_coarse_bins,
    is_reference, n_invalid, metric, metric_number, judged_on, undefined_when, estimate, n,
    slice_base_rate, slice_deviation, low, high, reference_group, reference_value, reference_size,
    reference_invalid, difference, low_term, reference_low_term, ratio,
    CASE WHEN is_reference = 0 THEN difference - SQRT(POWER(below, 2) + POWER(reference_above, 2))
      END AS difference_low,
    CASE WHEN is_reference = 0 THEN difference + SQRT(POWER(above, 2) + POWER(reference_below, 2))
      END AS difference_high,
    difference / NULLIF(slice_deviation, 0) AS standardized_difference,
    SQRT(ABS(POWER(reference_value * below, 2) + POWER(reference_above, 2) * low_term)) AS low_root,
    SQRT(ABS(POWER(estimate * reference_below, 2) + POWER(above, 2) * reference_low_term))
      AS high_root,
    ABS(difference) / NULLIF(SQRT(ABS(pooled_rate * (1 - pooled_rate) * rarity)), 0) AS z_score
  FROM gaps
), comparisons AS MATERIALIZED (
  /* The bounds of the ratio. */
  SELECT attribute, group_key, group_name, problem, unscaled, unlabelled_side, has_coarse_bins,
    is_reference, n_invalid, metric, metric_number, judged_on, undefined_when, estimate, n,
    slice_base_rate, slice_deviation, low, high, reference_group, reference_value, reference_size,
    reference_invalid, difference, ratio, difference_low, difference_high, standardized_difference,
    z_score,
    difference_low / NULLIF(slice_deviation, 0) AS standardized_difference_low,
    difference_high / NULLIF(slice_deviation, 0) AS standardized_difference_high,
    CASE WHEN is_reference = 0 AND judged_on = 'ratio' AND low = 0 AND reference_value IS NOT NULL
           THEN 0
         WHEN is_reference = 0 AND judged_on = 'ratio'
           THEN low_term / NULLIF(estimate * reference_value + low_root, 0) END AS ratio_low,
    CASE WHEN is_reference = 0 AND judged_on = 'ratio'
           THEN (estimate * reference_value + high_root) / NULLIF(reference_low_term, 0) END
      AS ratio_high
  FROM gap_margins
), evidence AS MATERIALIZED (
  /* Each row's limits, and why it can't be judged. */
  SELECT attribute, group_key, group_name, is_reference, metric, metric_number, undefined_when,
    estimate, n, low, high, reference_group, reference_value, difference, ratio, difference_low,
    difference_high, standardized_difference, z_score, standardized_difference_low,
    standardized_difference_high, ratio_low, ratio_high,
    CASE WHEN judged_on = 'ratio' THEN CAST(0.8 AS DOUBLE PRECISION) END AS min_ratio,
    CASE WHEN judged_on = 'ratio' THEN CAST(1.25 AS DOUBLE PRECISION) END AS max_ratio,
    CASE judged_on
         WHEN 'ratio' THEN CAST(NULL AS DOUBLE PRECISION)
         WHEN 'difference' THEN CAST(0.1 AS DOUBLE PRECISION)
         WHEN 'standardized difference' THEN CAST(0.2 AS DOUBLE PRECISION)
         WHEN 'value' THEN (0.5 - ABS(slice_base_rate - 0.5)) / 4 END AS max_gap,
    CASE WHEN judged_on = 'standardized difference' THEN standardized_difference_low
         WHEN judged_on = 'value' THEN low
         ELSE difference_low END AS gap_low,
    CASE WHEN judged_on = 'standardized difference' THEN standardized_difference_high
         WHEN judged_on = 'value' THEN high
         ELSE difference_high END AS gap_high,
    CASE WHEN problem IS NOT NULL THEN problem
         WHEN n_invalid > 0 OR reference_invalid > 0
           THEN 'invalid values in this group or its reference'
         WHEN NOT unscaled = 0
                AND metric IN ('brier', 'auc', 'calibration_error', 'calibration_gap')
           THEN 'scores lie outside 0 to 1 and score_range is not given'
         WHEN NOT unlabelled_side IS NULL
                AND metric IN ('base_rate', 'accuracy', 'tpr', 'fnr', 'fpr', 'tnr',
                      'fpr_fnr_ratio', 'fn_fp_ratio', 'f1', 'balanced_accuracy', 'mcc',
                      'mean_score_positive', 'mean_score_negative', 'brier', 'auc')
           THEN 'nearly all rows predicted ' || unlabelled_side || ' lack a label'
         WHEN NOT (unlabelled_side IS NULL OR unlabelled_side <> 'positive')
                AND metric IN ('ppv', 'fdr')
           THEN 'nearly all rows predicted ' || unlabelled_side || ' lack a label'
         WHEN NOT (unlabelled_side IS NULL OR unlabelled_side <> 'negative')
                AND metric IN ('npv', 'false_omission_rate')
           THEN 'nearly all rows predicted ' || unlabelled_side || ' lack a label'
         WHEN NOT has_coarse_bins = 0 AND metric = 'auc'
           THEN 'the bins are too coarse to rank these scores; give finer bins'
         WHEN is_reference = 1 AND NOT metric = 'calibration_error' THEN NULL
         WHEN reference_group IS NULL THEN 'the reference group is absent'
         WHEN estimate IS NULL THEN undefined_when
         WHEN reference_value IS NULL AND NOT metric = 'calibration_error'
           THEN 'the reference has ' || undefined_when
         WHEN judged_on = 'standardized difference' AND slice_deviation IS NULL
           THEN 'the scores do not vary, or too little for their size; give score_range'
         WHEN estimate = 0 AND reference_value = 0
                AND CASE WHEN judged_on = 'ratio' THEN CAST(0.8 AS DOUBLE PRECISION) END
                      IS NOT NULL
           THEN 'both values are 0, so there is no ratio; use max_difference' END AS why_undefined,
    CASE WHEN n < 10 - 1e-9 OR reference_size < 10 - 1e-9 AND NOT metric = 'calibration_error'
           THEN 1
         ELSE 0 END AS is_small,
    4 / NULLIF(4 + z_score, 0) AS t
  FROM comparisons
), verdicts AS MATERIALIZED (
  /* An undefined number is never a pass. */
  SELECT attribute, group_key, group_name, metric, metric_number, undefined_when, estimate, n,
    low, high, reference_group, reference_value, difference, ratio, difference_low, difference_high,
    standardized_difference, z_score, standardized_difference_low, standardized_difference_high,
    ratio_low, ratio_high, min_ratio, why_undefined, is_small, t,
    CASE WHEN why_undefined IS NOT NULL THEN 'undefined'
         WHEN is_reference = 1 AND NOT metric = 'calibration_error' THEN 'reference'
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
  FROM evidence
)
SELECT attribute, group_name, group_key, metric, CAST(n AS BIGINT) AS n, estimate AS value, low,
  high, reference_group, reference_value, difference, difference_low, difference_high, ratio,
  ratio_low, ratio_high, standardized_difference, standardized_difference_low,
  standardized_difference_high,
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
