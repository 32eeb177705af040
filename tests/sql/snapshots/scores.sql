/* fairsql 0.2.0: disparities. On a large table, SET jit = off first */
/* Allowance for rounding: 1e-9, 1e-10, 1e-12. In place of infinity: -1e6, 1e12. */
/* Too small or too large to sum: 1e-50, 1e50, 1e51. Keeps a step apart: OFFSET 0. */
WITH source_rows AS ( /* The columns in use. Nothing else reads the source. */
  SELECT "loans"."sex" AS by_sex, "loans"."defaulted" AS label,
    CAST("loans"."risk" AS DOUBLE PRECISION) AS score
  FROM "loans" OFFSET CAST('0' AS BIGINT)
), row_cells AS ( /* Each row's cell. A score of NaN or infinity has none. */
  SELECT by_sex, label, score,
    CASE WHEN score BETWEEN -1e50 AND 1
           THEN WIDTH_BUCKET(score, CAST(ARRAY[0, 0.001e0, 0.002e0, 0.005e0, 0.01e0, 0.02e0, 0.05e0, 0.1e0, 0.2e0, 0.3e0, 0.4e0, 0.5e0, 0.6e0, 0.7e0, 0.8e0, 0.9e0, 0.95e0, 0.98e0, 0.99e0, 0.995e0, 0.998e0, 0.999e0] AS DOUBLE PRECISION[]))
         WHEN score BETWEEN -1e50 AND 1e50 THEN 23 END AS score_cell,
    CASE WHEN ABS(score) BETWEEN 1e-50 AND 1e51 THEN score ELSE 0 END AS summed_score
  FROM source_rows OFFSET CAST('0' AS BIGINT)
), scanned AS MATERIALIZED ( /* The one scan: the rows, counted by their raw values. */
  SELECT by_sex, label, score_cell, COUNT(*) AS n_rows, SUM(summed_score) AS score_sum,
    SUM(summed_score * summed_score) AS score_squares, MIN(score) AS score_min,
    MAX(score) AS score_max
  FROM row_cells GROUP BY by_sex, label, score_cell
), group_cells AS ( /* Each cell as text, once for each grouping. */
  SELECT score_cell, n_rows, CAST(label AS TEXT) COLLATE "C" AS label,
    CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
           THEN CAST(by_sex AS TEXT) COLLATE "C" END AS by_sex,
    CASE WHEN score_cell IS NOT NULL THEN score_sum END AS score_sum,
    CASE WHEN score_cell IS NOT NULL THEN score_squares END AS score_squares,
    CASE WHEN score_cell IS NOT NULL THEN score_min END AS score_min,
    CASE WHEN score_cell IS NOT NULL THEN score_max END AS score_max
  FROM scanned
), tally AS MATERIALIZED ( /* Counts and sums by group and raw outcome. */
  SELECT by_sex, score_cell, CAST(SUM(n_rows) AS BIGINT) AS n_rows, SUM(score_sum) AS score_sum,
    SUM(score_squares) AS score_squares, MIN(score_min) AS score_min, MAX(score_max) AS score_max,
    COALESCE(by_sex, '(missing)') AS group_name, LOWER(TRIM(label)) AS label_text,
    'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null') AS group_key,
    CASE WHEN label
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(label AS DOUBLE PRECISION) END AS label_number
  FROM group_cells GROUP BY by_sex, label, score_cell
), readings AS ( /* 1, true and Yes are 1. NULL is missing, and -1 is invalid. */
  SELECT tally.*, CASE WHEN by_sex IS NULL THEN 0 ELSE 1 END AS eligible,
    CASE WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 1
         WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END AS label,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero FROM tally
), outcomes AS ( /* Each cell's weight, and what makes it invalid. */
  SELECT readings.*, CAST(n_rows AS DOUBLE PRECISION) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative' END AS flaw,
    CASE WHEN score_cell IS NULL THEN -1 ELSE LEAST(GREATEST(score_cell - 1, 0), 21) END AS score_bin,
    MAX(CASE WHEN score_min < 0 OR score_max > 1 THEN 1 ELSE 0 END) OVER () AS unscaled,
    CASE WHEN score_cell BETWEEN 1 AND 7 THEN 1
         WHEN score_cell BETWEEN 16 AND 22 THEN 16
         ELSE score_cell END AS score_range,
    CASE WHEN label IS NOT NULL THEN 1 ELSE 0 END AS has_label FROM readings
), range_counts AS ( /* Rows and labels between two cuts. */
  SELECT outcomes.*, NULLIF(flaw, 'unusable number') AS cell_problem,
    SUM(weight) OVER (PARTITION BY score_range) AS range_rows, SUM(weight) OVER () AS slice_rows,
    SUM(has_label * weight) OVER (PARTITION BY score_range) AS n_labels,
    SUM(has_label * weight) OVER () AS slice_labels,
    SUM(score_sum) OVER (PARTITION BY score_range)
      / NULLIF(SUM(weight) OVER (PARTITION BY score_range), 0) AS range_mean,
    SUM(has_label * score_sum) OVER (PARTITION BY score_range) AS label_sum,
    SUM(score_squares) OVER (PARTITION BY score_range) AS range_squares FROM outcomes
), ranges AS (
  /* A range has under a tenth of over 10 labels due, or their mean is 0.1 SD and 5 errors off. */
  /* The cells of the scores that reach the cut are predicted positive. */
  SELECT range_counts.*, CASE WHEN flaw IS NULL AND score_bin >= 0 THEN label END AS scored_label,
    CASE WHEN score_cell IS NOT NULL
                AND (range_rows * (slice_labels - n_labels) / NULLIF(slice_rows - range_rows, 0)
                       > GREATEST(10 * n_labels, 10)
                       OR POWER(label_sum / NULLIF(n_labels, 0) - range_mean, 2)
                            > (range_squares / NULLIF(range_rows, 0) * (1 + 1e-9)
                                 - POWER(range_mean, 2))
                                * GREATEST(0.01, 25 / NULLIF(n_labels, 0) - 25 / (range_rows + 10)))
           THEN 1 ELSE 0 END AS is_unlabelled,
    CASE WHEN score_cell >= 12 THEN 1 WHEN score_cell < 12 THEN 0 END AS prediction FROM range_counts
), counts AS MATERIALIZED ( /* Each group's counts. One flawed outcome puts all in doubt. */
  SELECT group_key, score_bin, group_name, eligible, unscaled, SUM(weight) AS n,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 1 THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 0 THEN weight ELSE 0 END) AS fn,
    SUM(CASE WHEN flaw IS NULL AND prediction = 1 THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN flaw IS NULL AND label = 1 THEN weight ELSE 0 END) AS n_positive,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END) AS n_with_prediction,
    SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid,
    SUM(CASE WHEN flaw IS NULL AND label IN (0, 1) THEN weight ELSE 0 END) AS n_with_label,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 THEN weight ELSE 0 END) AS scored_all,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 THEN score_sum ELSE 0 END) AS score_sum_all,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 THEN score_squares ELSE 0 END) AS score_squares_all,
    SUM(CASE WHEN scored_label = 1 THEN weight ELSE 0 END) AS scored_positive,
    SUM(CASE WHEN scored_label = 1 THEN score_sum ELSE 0 END) AS score_sum_positive,
    SUM(CASE WHEN scored_label = 1 THEN score_squares ELSE 0 END) AS score_squares_positive,
    SUM(CASE WHEN scored_label = 0 THEN weight ELSE 0 END) AS scored_negative,
    SUM(CASE WHEN scored_label = 0 THEN score_sum ELSE 0 END) AS score_sum_negative,
    SUM(CASE WHEN scored_label = 0 THEN score_squares ELSE 0 END) AS score_squares_negative,
    MIN(CASE WHEN flaw IS NULL THEN score_min END) AS score_min,
    MAX(CASE WHEN flaw IS NULL THEN score_max END) AS score_max,
    MAX(CASE WHEN prediction = 0 THEN 0 ELSE is_unlabelled END) AS unlabelled_positive_range,
    MAX(CASE WHEN prediction = 1 THEN 0 ELSE is_unlabelled END) AS unlabelled_negative_range,
    MIN(MIN(cell_problem)) OVER () AS problem
  FROM ranges GROUP BY group_key, score_bin, group_name, eligible, unscaled
), slice_counts AS ( /* Slice totals. Each group's size. */
  SELECT counts.*, SUM(scored_positive) OVER () * SUM(scored_negative) OVER () AS slice_pairs,
    MAX(score_max) OVER (PARTITION BY score_bin) - MIN(score_min) OVER (PARTITION BY score_bin)
      AS bin_width,
    SUM(CASE WHEN score_bin IN (0, 21) THEN scored_negative ELSE 0 END)
      OVER (PARTITION BY score_bin) AS bin_negative,
    SUM(n_selected) OVER () AS positive_rows, SUM(tp + fp) OVER () AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER () AS negative_rows,
    SUM(tn + fn) OVER () AS negative_labels, SUM(n) OVER (PARTITION BY group_key) AS group_size,
    SUM(scored_positive)
      OVER (PARTITION BY group_key
            ORDER BY score_bin ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS positive_so_far,
    SUM(scored_positive) OVER (PARTITION BY group_key) AS positive_all,
    score_sum_positive / NULLIF(scored_positive, 0) AS positive_mean,
    SUM(scored_negative)
      OVER (PARTITION BY group_key
            ORDER BY score_bin ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS negative_so_far,
    SUM(scored_negative) OVER (PARTITION BY group_key) AS negative_all,
    score_sum_negative / NULLIF(scored_negative, 0) AS negative_mean,
    CASE WHEN score_bin < 0 THEN -1 ELSE LEAST(GREATEST(score_bin - 6, 0), 9) END AS whole_bin
  FROM counts
), slice_facts AS ( /* Unlabelled: under a tenth of the other decision's share. */
  /* Bins are coarse if over a third of the pairs share one at an end of the scale. */
  /* The reference is the largest eligible group. */
  SELECT slice_counts.*, MAX(unlabelled_positive_range) OVER () AS positive_range,
    CASE WHEN 3 * SUM(CASE WHEN bin_width > 0 THEN scored_positive * bin_negative ELSE 0 END)
                    OVER () > slice_pairs THEN 1 ELSE 0 END AS has_coarse_bins,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND positive_rows >= 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND negative_rows >= 10 - 1e-9 THEN 'negative' END AS unlabelled_side,
    MAX(unlabelled_negative_range) OVER () AS negative_range,
    CASE WHEN DENSE_RANK() OVER (ORDER BY eligible DESC, group_size DESC, group_name, group_key)
                = 1 THEN eligible ELSE 0 END AS is_reference,
    CASE WHEN bin_width > 0 THEN scored_positive / NULLIF(positive_all, 0) ELSE 0 END AS positive_tied,
    CASE WHEN bin_width > 0 THEN scored_negative / NULLIF(negative_all, 0) ELSE 0 END AS negative_tied,
    score_squares_positive / NULLIF(scored_positive, 0) - POWER(positive_mean, 2)
      + (score_squares_negative / NULLIF(scored_negative, 0) - POWER(negative_mean, 2)) + 1e-12
      AS bin_variance FROM slice_counts
), separations AS ( /* How far apart the two classes' scores are in the bin. */
  SELECT slice_facts.*,
    (positive_mean - negative_mean) / NULLIF(SQRT(ABS(bin_variance)), 0) AS separation
  FROM slice_facts OFFSET 0
), ordered_shares AS ( /* The share of its pairs in order, were they normal (Page). */
  SELECT separations.*,
    CASE WHEN separation > 6 THEN 1
         WHEN separation > -6
           THEN 1 / (1 + EXP(-separation * (1.5976 + 0.070566 * separation * separation))) ELSE 0
      END AS in_order FROM separations OFFSET 0
), placements AS ( /* z is the normal quantile for 95%. */
  /* The share of the other class that a row outranks (DeLong). */
  SELECT ordered_shares.*, CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z,
    in_order * (1 - in_order) / 3 AS overlap,
    (negative_so_far - scored_negative * (1 - in_order)) / NULLIF(negative_all, 0) AS positive_place,
    1 - (positive_so_far - scored_positive * in_order) / NULLIF(positive_all, 0) AS negative_place
  FROM ordered_shares OFFSET 0
), bins AS MATERIALIZED (
  /* The finer bins, merged. A bin's share of pairs, squared, over 10 is AUC's error. */
  SELECT group_key, whole_bin, group_name, unscaled, problem, has_coarse_bins, unlabelled_side, z,
    positive_range, negative_range, is_reference, SUM(tp) AS tp, SUM(fp) AS fp, SUM(tn) AS tn,
    SUM(fn) AS fn, SUM(n_selected) AS n_selected, SUM(n_positive) AS n_positive,
    SUM(n_with_prediction) AS n_with_prediction, SUM(n_invalid) AS n_invalid,
    SUM(n_with_label) AS n_with_label, SUM(scored_all) AS scored_all,
    SUM(score_sum_all) AS score_sum_all, SUM(score_squares_all) AS score_squares_all,
    SUM(scored_positive) AS scored_positive, SUM(score_sum_positive) AS score_sum_positive,
    SUM(score_squares_positive) AS score_squares_positive, SUM(scored_negative) AS scored_negative,
    SUM(score_sum_negative) AS score_sum_negative,
    SUM(score_squares_negative) AS score_squares_negative,
    SUM(POWER(positive_tied * negative_tied, 2) / 10) AS binning_error,
    SUM(scored_positive * positive_place) AS sum_positive,
    SUM(scored_positive * (POWER(positive_place, 2) + POWER(negative_tied, 2) * overlap))
      AS squares_positive,
    SUM(scored_negative * (POWER(negative_place, 2) + POWER(positive_tied, 2) * overlap))
      AS squares_negative FROM placements
  GROUP BY group_key, whole_bin, group_name, unscaled, problem, has_coarse_bins, unlabelled_side,
    positive_range, negative_range, is_reference, z
), bin_rates AS ( /* Each bin's rates. */
  SELECT bins.*, score_sum_positive / NULLIF(scored_positive, 0) AS mean_positive,
    score_squares_positive / NULLIF(scored_positive, 0) AS mean_square_positive,
    score_sum_negative / NULLIF(scored_negative, 0) AS mean_negative,
    score_squares_negative / NULLIF(scored_negative, 0) AS mean_square_negative,
    scored_positive + scored_negative AS labelled,
    scored_positive / NULLIF(scored_positive + scored_negative, 0) AS observed_rate,
    (score_sum_positive + score_sum_negative) / NULLIF(scored_positive + scored_negative, 0) AS bin_mean
  FROM bins OFFSET 0
), bin_spreads AS ( /* How much each bin varies. */
  SELECT bin_rates.*, mean_positive - 1 AS miss_positive, observed_rate - bin_mean AS bin_miss,
    CASE WHEN mean_square_positive * (1 - 1e-12) <= POWER(mean_positive, 2) THEN 0
         ELSE mean_square_positive - POWER(mean_positive, 2) END AS bin_variance_positive,
    CASE WHEN mean_square_negative * (1 - 1e-12) <= POWER(mean_negative, 2) THEN 0
         ELSE mean_square_negative - POWER(mean_negative, 2) END AS bin_variance_negative,
    SQRT(ABS(labelled * observed_rate * (1 - observed_rate) + z * z / 4)) AS bin_spread
  FROM bin_rates OFFSET 0
), bin_margins AS ( /* How far off each could be. */
  SELECT bin_spreads.*, POWER(miss_positive, 2) + bin_variance_positive AS square_positive,
    POWER(miss_positive, 4) + 6 * POWER(miss_positive, 2) * bin_variance_positive
      + 3 * POWER(bin_variance_positive, 2) AS fourth_positive,
    POWER(mean_negative, 2) + bin_variance_negative AS square_negative,
    POWER(mean_negative, 4) + 6 * POWER(mean_negative, 2) * bin_variance_negative
      + 3 * POWER(bin_variance_negative, 2) AS fourth_negative,
    CASE WHEN labelled < z * z - 1e-9 THEN z / NULLIF(2 * SQRT(labelled), 0)
         ELSE z * bin_spread / NULLIF(labelled + z * z, 0) END AS half_width FROM bin_spreads OFFSET 0
), bin_pairs AS ( /* Beside each, the reference's. */
  SELECT bin_margins.*,
    MAX(CASE WHEN is_reference = 1 THEN observed_rate END) OVER (PARTITION BY whole_bin)
      AS reference_rate,
    MAX(CASE WHEN is_reference = 1 THEN bin_miss END) OVER (PARTITION BY whole_bin) AS reference_miss,
    MAX(CASE WHEN is_reference = 1 THEN half_width END) OVER (PARTITION BY whole_bin)
      AS reference_half_width FROM bin_margins
), totals AS MATERIALIZED ( /* Each group's bins, added up. */
  SELECT group_key, group_name, unscaled, problem, has_coarse_bins, unlabelled_side, positive_range,
    negative_range, is_reference, z, SUM(tp) AS tp, SUM(fp) AS fp, SUM(tn) AS tn, SUM(fn) AS fn,
    SUM(n_selected) AS n_selected, SUM(n_positive) AS n_positive, SUM(n_invalid) AS n_invalid,
    SUM(n_with_prediction) AS n_with_prediction, SUM(n_with_label) AS n_with_label,
    SUM(scored_all) AS scored_all, SUM(score_sum_all) AS score_sum_all,
    SUM(score_squares_all) AS score_squares_all, SUM(scored_positive) AS scored_positive,
    SUM(score_sum_positive) AS score_sum_positive, SUM(scored_negative) AS scored_negative,
    SUM(score_squares_positive) AS score_squares_positive, SUM(binning_error) AS binning_error,
    SUM(score_sum_negative) AS score_sum_negative, SUM(sum_positive) AS sum_positive,
    SUM(score_squares_negative) AS score_squares_negative,
    SUM(squares_positive) AS squares_positive, SUM(squares_negative) AS squares_negative,
    COALESCE(SUM(scored_positive * square_positive), 0)
      + COALESCE(SUM(scored_negative * square_negative), 0) AS brier_squares,
    COALESCE(SUM(scored_positive * fourth_positive), 0)
      + COALESCE(SUM(scored_negative * fourth_negative), 0) AS brier_fourths,
    SUM(labelled * ABS(bin_miss)) AS calibration_error_sum,
    SUM(labelled * half_width) AS calibration_error_bias,
    SUM(POWER(labelled * half_width, 2)) AS calibration_error_noise,
    SUM(CASE WHEN reference_rate IS NOT NULL THEN labelled ELSE 0 END) AS scored_shared,
    SUM(labelled * ABS(bin_miss - reference_miss)) AS calibration_gap_sum,
    SUM(labelled * SQRT(POWER(half_width, 2) + POWER(reference_half_width, 2))) AS calibration_gap_bias,
    SUM(POWER(labelled * SQRT(POWER(half_width, 2) + POWER(reference_half_width, 2)), 2))
      AS calibration_gap_noise FROM bin_pairs
  GROUP BY group_key, group_name, unscaled, problem, has_coarse_bins, unlabelled_side,
    positive_range, negative_range, is_reference, z
), metrics AS ( /* Each group's metrics. An empty denominator gives NULL. */
  SELECT totals.*, fp / NULLIF(fp + tn, 0) / NULLIF(fn / NULLIF(tp + fn, 0), 0) AS fpr_fnr_ratio,
    fn / NULLIF(fp, 0) AS fn_fp_ratio, 2 * tp / NULLIF(2 * tp + fp + fn, 0) AS f1,
    (tp / NULLIF(tp + fn, 0) + tn / NULLIF(fp + tn, 0)) / 2 AS balanced_accuracy,
    (tp * tn - fp * fn) / NULLIF(SQRT((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)), 0) AS mcc,
    score_sum_all / NULLIF(scored_all, 0) AS mean_score,
    SUM(scored_all) OVER () AS slice_scored_all, SUM(score_sum_all) OVER () AS slice_score_sum_all,
    SUM(score_squares_all) OVER () AS slice_score_squares_all,
    score_sum_positive / NULLIF(scored_positive, 0) AS mean_score_positive,
    SUM(scored_positive) OVER () AS slice_scored_positive,
    SUM(score_sum_positive) OVER () AS slice_score_sum_positive,
    SUM(score_squares_positive) OVER () AS slice_score_squares_positive,
    score_sum_negative / NULLIF(scored_negative, 0) AS mean_score_negative,
    SUM(scored_negative) OVER () AS slice_scored_negative,
    SUM(score_sum_negative) OVER () AS slice_score_sum_negative,
    SUM(score_squares_negative) OVER () AS slice_score_squares_negative,
    brier_squares / NULLIF(scored_positive + scored_negative, 0) AS brier,
    sum_positive / NULLIF(scored_positive, 0) AS auc,
    calibration_error_sum / NULLIF(scored_positive + scored_negative, 0) AS calibration_error,
    calibration_gap_sum / NULLIF(scored_shared, 0) AS calibration_gap FROM totals
), derived_metrics AS ( /* What follows from them. */
  SELECT metrics.*,
    (squares_positive / NULLIF(scored_positive, 0) - POWER(auc, 2)) / NULLIF(scored_positive, 0)
      + (squares_negative / NULLIF(scored_negative, 0) - POWER(auc, 2))
          / NULLIF(scored_negative, 0) AS delong FROM metrics OFFSET 0
), moves AS (SELECT * FROM (VALUES
    (1, 'tn', -1), (2, 'tn', 1), (3, 'fp', -1), (4, 'fp', 1), (5, 'fn', -1), (6, 'fn', 1),
    (7, 'tp', -1), (8, 'tp', 1)
  ) AS list(move, moved, way)
), moved_counts AS (
  /* For the delta method: each count in turn at the ends of its Poisson interval. */
  SELECT derived_metrics.*, move,
    CASE WHEN moved = 'tn' THEN POWER(SQRT(tn + z * z / 4) + way * z / 2, 2) ELSE tn END AS tn_new,
    CASE WHEN moved = 'fp' THEN POWER(SQRT(fp + z * z / 4) + way * z / 2, 2) ELSE fp END AS fp_new,
    CASE WHEN moved = 'fn' THEN POWER(SQRT(fn + z * z / 4) + way * z / 2, 2) ELSE fn END AS fn_new,
    CASE WHEN moved = 'tp' THEN POWER(SQRT(tp + z * z / 4) + way * z / 2, 2) ELSE tp END AS tp_new
  FROM derived_metrics CROSS JOIN moves OFFSET 0
), shifts AS ( /* How far that moves each formula. */
  SELECT moved_counts.*, fn_new / NULLIF(fp_new, 0) AS fn_fp_ratio_new,
    fp_new / NULLIF(fp_new + tn_new, 0) / NULLIF(fn_new / NULLIF(tp_new + fn_new, 0), 0)
      AS fpr_fnr_ratio_new,
    2 * tp_new / NULLIF(2 * tp_new + fp_new + fn_new, 0) - f1 AS f1_shift,
    (tp_new / NULLIF(tp_new + fn_new, 0) + tn_new / NULLIF(fp_new + tn_new, 0)) / 2
      - balanced_accuracy AS balanced_accuracy_shift,
    (tp_new * tn_new - fp_new * fn_new)
      / NULLIF(SQRT((tp_new + fp_new) * (tp_new + fn_new) * (tn_new + fp_new) * (tn_new + fn_new)), 0)
      - mcc AS mcc_shift FROM moved_counts OFFSET 0
), log_shifts AS ( /* The same, for ratios. */
  SELECT shifts.*,
    CASE WHEN fpr_fnr_ratio > 0 AND fpr_fnr_ratio_new > 0
           THEN LN(fpr_fnr_ratio_new / NULLIF(fpr_fnr_ratio, 0))
         ELSE fpr_fnr_ratio_new - fpr_fnr_ratio END AS fpr_fnr_ratio_shift,
    CASE WHEN fn_fp_ratio > 0 AND fn_fp_ratio_new > 0
           THEN LN(fn_fp_ratio_new / NULLIF(fn_fp_ratio, 0))
         ELSE fn_fp_ratio_new - fn_fp_ratio END AS fn_fp_ratio_shift FROM shifts OFFSET 0
), margins AS ( /* The shifts in each direction, added in squares. */
  SELECT log_shifts.*, SUM(POWER(LEAST(f1_shift, 0), 2)) OVER (PARTITION BY group_key) AS f1_drops,
    SUM(POWER(LEAST(fpr_fnr_ratio_shift, 0), 2)) OVER (PARTITION BY group_key) AS fpr_fnr_ratio_drops,
    SUM(POWER(GREATEST(fpr_fnr_ratio_shift, 0), 2)) OVER (PARTITION BY group_key) AS fpr_fnr_ratio_rises,
    SUM(POWER(LEAST(fn_fp_ratio_shift, 0), 2)) OVER (PARTITION BY group_key) AS fn_fp_ratio_drops,
    SUM(POWER(GREATEST(fn_fp_ratio_shift, 0), 2)) OVER (PARTITION BY group_key) AS fn_fp_ratio_rises,
    SUM(POWER(GREATEST(f1_shift, 0), 2)) OVER (PARTITION BY group_key) AS f1_rises,
    SUM(POWER(LEAST(balanced_accuracy_shift, 0), 2)) OVER (PARTITION BY group_key)
      AS balanced_accuracy_drops,
    SUM(POWER(GREATEST(balanced_accuracy_shift, 0), 2)) OVER (PARTITION BY group_key)
      AS balanced_accuracy_rises,
    SUM(POWER(LEAST(mcc_shift, 0), 2)) OVER (PARTITION BY group_key) AS mcc_drops,
    SUM(POWER(GREATEST(mcc_shift, 0), 2)) OVER (PARTITION BY group_key) AS mcc_rises FROM log_shifts
), metric_list AS (SELECT * FROM (VALUES
    ('selection_rate', 1, 'ratio', 'Wilson', 'no predictions'),
    ('base_rate', 2, 'ratio', 'Wilson', 'no labels'),
    ('accuracy', 3, 'ratio', 'Wilson', 'no rows with both a label and a prediction'),
    ('tpr', 4, 'ratio', 'Wilson', 'no positive labels'),
    ('fnr', 5, 'ratio', 'Wilson', 'no positive labels'),
    ('fpr', 6, 'ratio', 'Wilson', 'no negative labels'),
    ('tnr', 7, 'ratio', 'Wilson', 'no negative labels'),
    ('ppv', 8, 'ratio', 'Wilson', 'no positive predictions'),
    ('fdr', 9, 'ratio', 'Wilson', 'no positive predictions'),
    ('npv', 10, 'ratio', 'Wilson', 'no negative predictions'),
    ('false_omission_rate', 11, 'ratio', 'Wilson', 'no negative predictions'),
    ('fpr_fnr_ratio', 12, 'ratio', 'margins', 'no negative labels or no false negatives'),
    ('fn_fp_ratio', 13, 'ratio', 'margins', 'no false positives'),
    ('f1', 14, 'ratio', 'margins', 'no positive labels or predictions'),
    ('balanced_accuracy', 15, 'ratio', 'margins', 'labels of one class at most'),
    ('mcc', 16, 'difference', 'margins', 'labels or predictions of one class at most'),
    ('mean_score', 17, 'standardized difference', 'Student', 'no scores'),
    ('mean_score_positive', 18, 'standardized difference', 'Student', 'no positive labels with a score'),
    ('mean_score_negative', 19, 'standardized difference', 'Student', 'no negative labels with a score'),
    ('brier', 20, 'ratio', 'Student', 'no rows with both a label and a score'),
    ('auc', 21, 'ratio', 'Wilson', 'scored labels of one class at most'),
    ('calibration_error', 22, 'value', 'margins', 'no rows with both a label and a score'),
    ('calibration_gap', 23, 'value', 'margins', 'no score bin in common with the reference')
  ) AS list(metric, metric_number, judged_on, method, undefined_when)
), estimates AS ( /* A row for each group and metric. */
  /* The Brier score's fourth moment takes the scores in a bin to be normal. */
  /* Up to z^2 / 2 unseen errors of 1 raise its upper bound, until its own add up to 30. */
  /* Noise inflates a calibration gap by up to 0.4 of its bins' half-widths. */
  SELECT margins.*, metric, metric_number, judged_on, method, undefined_when,
    CASE WHEN metric = 'selection_rate' THEN n_with_prediction
         WHEN metric = 'base_rate' THEN n_with_label
         WHEN metric = 'accuracy' THEN tp + fp + tn + fn WHEN metric IN ('fpr', 'tnr') THEN fp + tn
         WHEN metric IN ('ppv', 'fdr') THEN tp + fp
         WHEN metric IN ('npv', 'false_omission_rate') THEN tn + fn
         WHEN metric = 'fpr_fnr_ratio' THEN LEAST(tn + fp, fn + tp)
         WHEN metric = 'fn_fp_ratio' THEN fp WHEN metric = 'f1' THEN fp + fn + tp
         WHEN metric = 'balanced_accuracy' THEN LEAST(fn + tp, tn + fp)
         WHEN metric = 'mcc' THEN LEAST(fp + tp, fn + tp, tn + fp, tn + fn)
         WHEN metric = 'mean_score' THEN scored_all
         WHEN metric = 'mean_score_positive' THEN scored_positive
         WHEN metric = 'mean_score_negative' THEN scored_negative
         WHEN metric IN ('brier', 'calibration_error') THEN scored_positive + scored_negative
         WHEN metric = 'auc' THEN LEAST(scored_positive, scored_negative)
         WHEN metric = 'calibration_gap' THEN scored_shared ELSE tp + fn END AS n,
    CASE WHEN unscaled = 1 AND metric IN ('brier', 'auc', 'calibration_error', 'calibration_gap')
           THEN 'scores lie outside 0 to 1 and score_range is not given'
         WHEN (unlabelled_side = 'positive' OR positive_range = 1)
                AND NOT metric IN ('selection_rate', 'npv', 'false_omission_rate', 'mean_score',
                          'calibration_error', 'calibration_gap')
                OR (unlabelled_side = 'negative' OR negative_range = 1)
                     AND NOT metric IN ('selection_rate', 'ppv', 'fdr', 'mean_score',
                               'calibration_error', 'calibration_gap')
           THEN CASE WHEN unlabelled_side IS NULL THEN 'a range of the scores lacks labels'
                     ELSE 'nearly all rows predicted ' || unlabelled_side || ' lack a label' END
         WHEN has_coarse_bins = 1 AND metric = 'auc'
           THEN 'the bins are too coarse to rank these scores; give finer bins' END AS obstacle,
    CASE WHEN metric = 'selection_rate' THEN n_selected WHEN metric = 'base_rate' THEN n_positive
         WHEN metric = 'accuracy' THEN tp + tn WHEN metric IN ('tpr', 'ppv') THEN tp
         WHEN metric IN ('fnr', 'false_omission_rate') THEN fn
         WHEN metric IN ('fpr', 'fdr') THEN fp WHEN metric IN ('tnr', 'npv') THEN tn END AS numerator,
    CASE metric
         WHEN 'mean_score' THEN slice_score_squares_all / NULLIF(slice_scored_all, 0)
         WHEN 'mean_score_positive'
           THEN slice_score_squares_positive / NULLIF(slice_scored_positive, 0)
         WHEN 'mean_score_negative'
           THEN slice_score_squares_negative / NULLIF(slice_scored_negative, 0) END AS slice_mean_square,
    CASE metric
         WHEN 'mean_score' THEN slice_score_sum_all / NULLIF(slice_scored_all, 0)
         WHEN 'mean_score_positive'
           THEN slice_score_sum_positive / NULLIF(slice_scored_positive, 0)
         WHEN 'mean_score_negative'
           THEN slice_score_sum_negative / NULLIF(slice_scored_negative, 0) ELSE 0 END AS slice_centre,
    CASE metric
         WHEN 'mean_score' THEN slice_scored_all
         WHEN 'mean_score_positive' THEN slice_scored_positive
         WHEN 'mean_score_negative' THEN slice_scored_negative END AS slice_size,
    CASE WHEN metric IN ('calibration_error', 'calibration_gap')
           THEN slice_scored_positive / NULLIF(slice_scored_positive + slice_scored_negative, 0)
      END AS slice_base_rate,
    CASE WHEN metric = 'calibration_gap'
           THEN scored_shared / NULLIF(scored_positive + scored_negative, 0) END AS compared_share
  FROM margins CROSS JOIN metric_list
  WHERE move = 1 OFFSET 0
), metric_values AS ( /* An empty denominator gives NULL. */
  SELECT group_key, group_name, problem, is_reference, z, n, n_invalid, metric, metric_number,
    judged_on, method, undefined_when, obstacle, slice_mean_square, slice_size, slice_base_rate,
    compared_share,
    CASE WHEN obstacle IS NULL
           THEN CASE metric
                     WHEN 'fpr_fnr_ratio' THEN fpr_fnr_ratio WHEN 'fn_fp_ratio' THEN fn_fp_ratio
                     WHEN 'f1' THEN f1 WHEN 'balanced_accuracy' THEN balanced_accuracy
                     WHEN 'mcc' THEN mcc WHEN 'mean_score' THEN mean_score
                     WHEN 'mean_score_positive' THEN mean_score_positive
                     WHEN 'mean_score_negative' THEN mean_score_negative WHEN 'brier' THEN brier
                     WHEN 'auc' THEN auc WHEN 'calibration_error' THEN calibration_error
                     WHEN 'calibration_gap' THEN calibration_gap ELSE numerator / NULLIF(n, 0) END
      END AS estimate,
    CASE WHEN metric = 'auc'
           THEN CASE WHEN delong * n > 1e-12
                       THEN LEAST(auc * (1 - auc) / NULLIF(delong, 0), n * (3 + n * auc * (1 - auc)))
                     ELSE n END ELSE n END AS trials,
    CASE metric
         WHEN 'mean_score' THEN score_squares_all / NULLIF(scored_all, 0)
         WHEN 'mean_score_positive' THEN score_squares_positive / NULLIF(scored_positive, 0)
         WHEN 'mean_score_negative' THEN score_squares_negative / NULLIF(scored_negative, 0)
         WHEN 'brier'
           THEN CASE WHEN n < z * z - 1e-9 THEN brier_squares ELSE brier_fourths END / NULLIF(n, 0)
      END AS mean_square,
    CASE metric
         WHEN 'fpr_fnr_ratio' THEN fpr_fnr_ratio * (1 - EXP(-SQRT(fpr_fnr_ratio_drops)))
         WHEN 'fn_fp_ratio' THEN fn_fp_ratio * (1 - EXP(-SQRT(fn_fp_ratio_drops)))
         WHEN 'f1' THEN SQRT(f1_drops) WHEN 'balanced_accuracy' THEN SQRT(balanced_accuracy_drops)
         WHEN 'mcc' THEN SQRT(mcc_drops) WHEN 'auc' THEN binning_error
         WHEN 'calibration_error'
           THEN (0.4 * calibration_error_bias + SQRT(calibration_error_noise)) / NULLIF(n, 0)
         WHEN 'calibration_gap'
           THEN (0.4 * calibration_gap_bias + SQRT(calibration_gap_noise)) / NULLIF(n, 0)
                  * (1 - is_reference) END AS drop_by,
    CASE metric
         WHEN 'fpr_fnr_ratio'
           THEN CASE WHEN fpr_fnr_ratio > 0
                       THEN fpr_fnr_ratio * (EXP(SQRT(fpr_fnr_ratio_rises)) - 1)
                     ELSE SQRT(fpr_fnr_ratio_rises) END
         WHEN 'fn_fp_ratio'
           THEN CASE WHEN fn_fp_ratio > 0 THEN fn_fp_ratio * (EXP(SQRT(fn_fp_ratio_rises)) - 1)
                     ELSE SQRT(fn_fp_ratio_rises) END
         WHEN 'f1' THEN SQRT(f1_rises) WHEN 'balanced_accuracy' THEN SQRT(balanced_accuracy_rises)
         WHEN 'mcc' THEN SQRT(mcc_rises)
         WHEN 'brier'
           THEN CASE WHEN n * brier < 30
                       THEN (1 - n * brier / 30) * (1 - brier) * z * z / NULLIF(2 * n + z * z, 0)
                  END
         WHEN 'auc' THEN binning_error
         WHEN 'calibration_error' THEN SQRT(calibration_error_noise) / NULLIF(n, 0)
         WHEN 'calibration_gap'
           THEN SQRT(calibration_gap_noise) / NULLIF(n, 0) * (1 - is_reference) END AS rise_by,
    CASE WHEN slice_mean_square * (1 - 1e-12) <= POWER(slice_centre, 2) THEN 0
         ELSE slice_mean_square - POWER(slice_centre, 2) END AS slice_variance
  FROM estimates OFFSET 0
), metric_spreads AS ( /* How much each metric's rows vary. */
  SELECT metric_values.*,
    CASE WHEN mean_square * (1 - 1e-12) <= POWER(estimate, 2) THEN 0
         ELSE mean_square - POWER(estimate, 2) END AS row_variance FROM metric_values OFFSET 0
), usual_spreads AS ( /* The spread within all the groups. */
  SELECT metric_spreads.*,
    SUM(n * row_variance) OVER (PARTITION BY metric)
      / NULLIF(SUM(CASE WHEN row_variance >= 0 THEN n END) OVER (PARTITION BY metric), 0)
      AS usual_variance,
    SUM(CASE WHEN NOT n < 10 - 1e-9 THEN 1e0 ELSE 0 END) OVER (PARTITION BY metric) AS n_groups
  FROM metric_spreads
), t_factors AS (
  /* Student's t over the root of its degrees of freedom, by Cornish and Fisher's series. */
  /* It takes two rows, or with weights an effective 1.5. */
  /* A group varies at least as much as four rows with that spread would make it. */
  SELECT group_key, group_name, problem, is_reference, z, n, n_invalid, metric, metric_number,
    judged_on, method, undefined_when, obstacle, slice_mean_square, slice_size, slice_base_rate,
    compared_share, estimate, trials, drop_by, rise_by, slice_variance, n_groups,
    CASE WHEN row_variance < 4 * usual_variance / (n + 4) THEN 4 * usual_variance / (n + 4)
         ELSE row_variance END AS row_variance,
    CASE WHEN row_variance IS NOT NULL AND n > 1.5
           THEN z / NULLIF(SQRT(n - 1), 0)
                  * (1 + (z * z + 1) / NULLIF(4 * (n - 1), 0)
                       + (5 * POWER(z, 4) + 16 * z * z + 3) / NULLIF(96 * POWER(n - 1, 2), 0)
                       + (3 * POWER(z, 6) + 19 * POWER(z, 4) + 17 * z * z - 15)
                           / NULLIF(384 * POWER(n - 1, 3), 0)
                       + (79 * POWER(z, 8) + 776 * POWER(z, 6) + 1482 * POWER(z, 4)
                            - 1920 * z * z - 945) / NULLIF(92160 * POWER(n - 1, 4), 0)) END AS t_factor
  FROM usual_spreads OFFSET 0
), intervals AS ( /* Wilson's interval for a proportion. The estimate with its margins. */
  /* Student's interval for a mean, with twice the skew's expansion term. */
  /* The least and the most that a metric can be. */
  SELECT t_factors.*,
    CASE method
         WHEN 'Wilson'
           THEN trials * POWER(estimate, 2)
                  / (trials * estimate + z * z / 2
                       + z * SQRT(ABS(trials * estimate * (1 - estimate) + z * z / 4)))
         WHEN 'margins' THEN estimate
         WHEN 'Student' THEN estimate - t_factor * SQRT(row_variance) END - COALESCE(drop_by, 0) AS low,
    CASE method
         WHEN 'Wilson'
           THEN 1 - trials * POWER(1 - estimate, 2)
                      / (trials * (1 - estimate) + z * z / 2
                           + z * SQRT(ABS(trials * estimate * (1 - estimate) + z * z / 4)))
         WHEN 'margins' THEN estimate
         WHEN 'Student' THEN estimate + t_factor * SQRT(row_variance) END + COALESCE(rise_by, 0) AS high,
    CASE WHEN metric = 'mcc' THEN -1
         WHEN metric IN ('mean_score', 'mean_score_positive', 'mean_score_negative') THEN NULL
         ELSE 0 END AS lowest,
    CASE WHEN metric IN ('fpr_fnr_ratio', 'fn_fp_ratio', 'mean_score', 'mean_score_positive',
                'mean_score_negative') THEN NULL ELSE 1 END AS highest FROM t_factors OFFSET 0
), bounded_intervals AS ( /* Bounds stay within that range. */
  SELECT group_key, group_name, problem, is_reference, z, n, n_invalid, metric, metric_number,
    judged_on, method, undefined_when, obstacle, slice_mean_square, slice_size, slice_base_rate,
    compared_share, estimate, trials, slice_variance, n_groups,
    CASE WHEN low < lowest THEN lowest ELSE low END AS low,
    CASE WHEN high > highest THEN highest ELSE high END AS high
  FROM intervals OFFSET 0
), pairs AS ( /* Beside each estimate, the reference's. */
  /* Among m comparisons, Bonferroni's z^2 grows by about 1.85 ln(m). */
  SELECT bounded_intervals.*, GREATEST(n_groups - 1, 1) AS n_comparisons,
    MAX(CASE WHEN is_reference = 1 THEN group_name END) OVER (PARTITION BY metric) AS reference_group,
    MAX(CASE WHEN is_reference = 1 THEN estimate END) OVER (PARTITION BY metric) AS reference_value,
    MAX(CASE WHEN is_reference = 1 THEN n END) OVER (PARTITION BY metric) AS reference_n,
    MAX(CASE WHEN is_reference = 1 THEN n_invalid END) OVER (PARTITION BY metric) AS reference_invalid,
    MAX(CASE WHEN is_reference = 1 THEN low END) OVER (PARTITION BY metric) AS reference_low,
    MAX(CASE WHEN is_reference = 1 THEN high END) OVER (PARTITION BY metric) AS reference_high,
    MAX(CASE WHEN is_reference = 1 THEN trials END) OVER (PARTITION BY metric) AS reference_trials,
    1.85 * LN(CAST(GREATEST(n_groups - 1, 1) AS DOUBLE PRECISION)) AS z_growth FROM bounded_intervals
), gaps AS ( /* The standard deviation of all groups together. */
  /* Each gap, and how far the two intervals reach. */
  SELECT pairs.*, estimate - reference_value AS difference, low * (2 * estimate - low) AS own_term,
    CASE WHEN slice_size > 1 AND slice_variance > 1e-10 * slice_mean_square
           THEN SQRT(slice_variance * slice_size / NULLIF(slice_size - 1, 0)) END AS slice_deviation,
    CASE WHEN is_reference = 0 THEN estimate - low END AS below,
    CASE WHEN is_reference = 0 THEN high - estimate END AS above,
    reference_value - reference_low AS reference_below, LEAST(estimate, reference_value) AS smaller,
    reference_high - reference_value AS reference_above,
    CASE WHEN judged_on = 'ratio' THEN estimate / NULLIF(reference_value, 0) END AS ratio,
    reference_low * (2 * reference_value - reference_low) AS other_term,
    SQRT(1 + z_growth / (z * z)) * EXP(z_growth / GREATEST(4 * LEAST(n, reference_n) - 8, 4)) AS stretch,
    GREATEST(estimate, reference_value) AS larger,
    CASE WHEN estimate > reference_value THEN low ELSE reference_low END AS larger_low,
    CASE WHEN estimate > reference_value THEN reference_high ELSE high END AS smaller_high,
    CASE WHEN method = 'Wilson' OR metric IN ('fpr_fnr_ratio', 'fn_fp_ratio')
           THEN CASE WHEN estimate > reference_value THEN LN(estimate / NULLIF(low, 0))
                     ELSE LN(reference_value / NULLIF(reference_low, 0)) END END AS log_fall
  FROM pairs OFFSET 0
), gap_margins AS ( /* The gaps' margins (MOVER). */
  /* A fail's margins grow by stretch, and more under 30 events. */
  SELECT gaps.*, difference - SQRT(POWER(below, 2) + POWER(reference_above, 2)) AS difference_low,
    difference + SQRT(POWER(above, 2) + POWER(reference_below, 2)) AS difference_high,
    SQRT(ABS(POWER(reference_value * below, 2) + POWER(reference_above, 2) * own_term)) AS low_root,
    SQRT(ABS(POWER(estimate * reference_below, 2) + POWER(above, 2) * other_term)) AS high_root,
    difference / NULLIF(slice_deviation, 0) AS standardized_difference,
    CASE WHEN method = 'Wilson' OR metric IN ('fpr_fnr_ratio', 'fn_fp_ratio')
           THEN larger
                  * (1 - EXP(-LEAST(stretch * log_fall * GREATEST(0.73 + 1.5 * (log_fall / z), 1), 50)))
         ELSE stretch * (larger - larger_low) END AS fall,
    (smaller_high - smaller)
      * CASE WHEN metric IN ('fpr_fnr_ratio', 'fn_fp_ratio')
               THEN POWER(stretch, 2 - smaller / NULLIF(smaller_high, 0))
             ELSE stretch END AS rise,
    estimate - stretch * (estimate - low) AS least_value,
    (estimate * trials + reference_value * reference_trials) / NULLIF(trials + reference_trials, 0)
      AS pooled_rate,
    CASE WHEN is_reference = 0 AND method = 'Wilson' AND metric <> 'auc'
           THEN 1 / NULLIF(trials, 0) + 1 / NULLIF(reference_trials, 0) END AS inverse_sizes
  FROM gaps OFFSET 0
), comparisons AS ( /* The pooled z test. */
  SELECT gap_margins.*, difference_low / NULLIF(slice_deviation, 0) AS standardized_difference_low,
    CASE WHEN judged_on = 'ratio'
           THEN CASE WHEN low = 0 AND low_root IS NOT NULL THEN 0
                     ELSE own_term / NULLIF(estimate * reference_value + low_root, 0) END END
      AS ratio_low,
    CASE WHEN judged_on = 'ratio'
           THEN (estimate * reference_value + high_root) / NULLIF(other_term, 0) END AS ratio_high,
    difference_high / NULLIF(slice_deviation, 0) AS standardized_difference_high,
    ABS(difference) - SQRT(fall * fall + rise * rise) AS least_gap,
    SQRT(ABS(POWER(larger * rise, 2) + fall * fall * (smaller * smaller - rise * rise))) AS least_root,
    ABS(difference) / NULLIF(SQRT(ABS(pooled_rate * (1 - pooled_rate) * inverse_sizes)), 0) AS z_score
  FROM gap_margins OFFSET 0
), evidence AS ( /* The limits, and why a row can't be judged. */
  /* An excess is in units of max_gap, or of 0.01. */
  /* Calibration may be off by a quarter of the rarer outcome's share. */
  SELECT comparisons.*, 4 / NULLIF(4 + z_score, 0) AS t,
    (larger * larger - fall * fall) / NULLIF(larger * smaller + least_root, 0) AS least_ratio,
    CASE WHEN n < 10 - 1e-9 OR reference_n < 10 - 1e-9 AND metric <> 'calibration_error' THEN 1
         ELSE 0 END AS is_small,
    CASE WHEN judged_on = 'ratio' THEN CAST(0.8 AS DOUBLE PRECISION) END AS min_ratio,
    CASE WHEN judged_on = 'ratio' THEN CAST(1.25 AS DOUBLE PRECISION) END AS max_ratio,
    CASE WHEN judged_on = 'ratio' THEN LN(1.25e0) END AS excess_unit,
    CASE judged_on
         WHEN 'ratio' THEN NULL WHEN 'difference' THEN CAST(0.1 AS DOUBLE PRECISION)
         WHEN 'standardized difference' THEN CAST(0.2 AS DOUBLE PRECISION)
         WHEN 'value' THEN (0.5 - ABS(slice_base_rate - 0.5)) / 4 END AS max_gap,
    CASE judged_on
         WHEN 'standardized difference' THEN standardized_difference_low
         WHEN 'value' THEN low
         ELSE difference_low END AS gap_low,
    CASE judged_on
         WHEN 'standardized difference' THEN standardized_difference_high
         WHEN 'value' THEN high
         ELSE difference_high END AS gap_high,
    CASE WHEN problem IS NOT NULL THEN problem
         WHEN n_invalid > 0 OR reference_invalid > 0
           THEN 'invalid values in this group or its reference'
         WHEN obstacle IS NOT NULL THEN obstacle
         WHEN is_reference = 1 AND metric <> 'calibration_error' THEN NULL
         WHEN reference_group IS NULL THEN 'the reference group is absent'
         WHEN estimate IS NULL THEN undefined_when
         WHEN reference_value IS NULL AND metric <> 'calibration_error'
           THEN 'the reference has ' || undefined_when
         WHEN judged_on = 'standardized difference' AND slice_deviation IS NULL
           THEN 'the scores do not vary, or too little for their size; give score_range'
         WHEN estimate = 0 AND reference_value = 0 AND judged_on = 'ratio'
           THEN 'both values are 0, so there is no ratio; use max_difference' END AS why_undefined
  FROM comparisons OFFSET 0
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
    CASE WHEN max_gap + gap_low IS NULL THEN -1e6
         ELSE (GREATEST(gap_low, -gap_high) - max_gap) / NULLIF(GREATEST(max_gap, 0.01), 0) END
      AS gap_excess,
    CASE WHEN why_undefined IS NOT NULL THEN 'undefined'
         WHEN is_reference = 1 AND metric <> 'calibration_error' THEN 'reference'
         WHEN is_small = 1 THEN 'inconclusive'
         WHEN (ratio_high < min_ratio - 1e-12 OR ratio_low > max_ratio + 1e-12)
                AND COALESCE(least_ratio, 1e12)
                      > CASE WHEN difference > 0 THEN max_ratio ELSE 1 / min_ratio END
                OR (gap_high < -max_gap - 1e-12 OR gap_low > max_gap + 1e-12)
                     AND CASE judged_on
                              WHEN 'standardized difference'
                                THEN least_gap / NULLIF(slice_deviation, 0)
                              WHEN 'value' THEN least_value
                              ELSE least_gap END > max_gap THEN 'fail'
         WHEN compared_share < 0.5 - 1e-9 THEN 'inconclusive'
         WHEN (judged_on <> 'ratio'
                 OR ratio_low >= min_ratio - 1e-12 AND ratio_high <= max_ratio + 1e-12)
                AND (max_gap IS NULL
                       OR gap_low >= -max_gap - 1e-12 AND gap_high <= max_gap + 1e-12) THEN 'pass'
         ELSE 'inconclusive' END AS verdict FROM evidence OFFSET 0
)
SELECT 'sex' AS attribute, group_name, group_key, metric, CAST(n AS BIGINT) AS n,
  estimate AS value, low, high, reference_group, reference_value, difference, difference_low,
  difference_high, ratio, ratio_low, ratio_high, standardized_difference,
  standardized_difference_low, standardized_difference_high,
  CASE WHEN z_score < 1e-9 THEN 1 WHEN z_score > 37 THEN 0
       ELSE t * EXP(log_tail - z_score * z_score / 2) END AS p_value, verdict,
  CASE WHEN verdict = 'reference' AND estimate IS NULL THEN undefined_when
       WHEN verdict <> 'inconclusive' THEN why_undefined
       WHEN is_small = 1 THEN 'a denominator is under min_group_size (10)'
       WHEN compared_share < 0.5 - 1e-9
         THEN 'only '
                || CAST(CAST(FLOOR(100 * compared_share + 1e-9) AS BIGINT) AS TEXT) COLLATE "C"
                || '% of one side is in bins that both have'
       WHEN ratio_high < min_ratio - 1e-12 OR ratio_low > max_ratio + 1e-12
              OR gap_high < -max_gap - 1e-12 OR gap_low > max_gap + 1e-12
         THEN CASE WHEN n_comparisons > 1 THEN 'the gap could be chance among so many groups'
                   ELSE 'the gap could be chance with so few events' END
       ELSE 'the interval straddles a limit' END AS reason,
  CASE WHEN verdict = 'fail'
         THEN CASE WHEN judged_on = 'ratio'
                     THEN GREATEST(LN(GREATEST(times_over, times_under)) / excess_unit, gap_excess)
                   ELSE gap_excess END END AS excess
FROM verdicts ORDER BY group_name, group_key, metric_number
