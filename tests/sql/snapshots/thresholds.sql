/* fairsql 0.2.0: groups */
/* Allowance for rounding: 1e-9, 1e-12. Too small or too large to sum: 1e-50, 1e50, 1e51. */
WITH source_rows AS ( /* The columns in use. Nothing else reads the source. */
  SELECT "LOANS"."SEX" AS by_sex, "LOANS"."DEFAULTED" AS label,
    CAST("LOANS"."RISK" AS DOUBLE) AS score
  FROM "LOANS"
), row_cells AS ( /* Each row's cell. A score of NaN or infinity has none. */
  SELECT by_sex, label, score,
    CASE WHEN score BETWEEN -1e50 AND 1
           THEN CASE WHEN score < 0.002e0
                       THEN CASE WHEN score < 0 THEN 0 WHEN score < 0.001e0 THEN 1 ELSE 2 END
                     WHEN score < 0.02e0
                       THEN CASE WHEN score < 0.005e0 THEN 3 WHEN score < 0.01e0 THEN 4 ELSE 5 END
                     WHEN score < 0.2e0
                       THEN CASE WHEN score < 0.05e0 THEN 6 WHEN score < 0.1e0 THEN 7 ELSE 8 END
                     WHEN score < 0.5e0
                       THEN CASE WHEN score < 0.3e0 THEN 9 WHEN score < 0.4e0 THEN 10 ELSE 11 END
                     WHEN score < 0.8e0
                       THEN CASE WHEN score < 0.6e0 THEN 12 WHEN score < 0.7e0 THEN 13 ELSE 14 END
                     WHEN score < 0.98e0
                       THEN CASE WHEN score < 0.9e0 THEN 15 WHEN score < 0.95e0 THEN 16 ELSE 17 END
                     WHEN score < 0.998e0
                       THEN CASE WHEN score < 0.99e0 THEN 18 WHEN score < 0.995e0 THEN 19 ELSE 20
                              END
                     ELSE CASE WHEN score < 0.999e0 THEN 21 ELSE 22 END END
         WHEN score BETWEEN -1e50 AND 1e50 THEN 23 END AS score_cell,
    CASE WHEN ABS(score) BETWEEN 1e-50 AND 1e51 THEN score ELSE 0 END AS summed_score
  FROM source_rows
), scanned AS ( /* The one scan: the rows, counted by their raw values. */
  SELECT by_sex, label, score_cell, COUNT(*) AS n_rows, SUM(summed_score) AS score_sum,
    SUM(summed_score * summed_score) AS score_squares, MIN(score) AS score_min,
    MAX(score) AS score_max
  FROM row_cells GROUP BY by_sex, label, score_cell
), groupings AS (
  SELECT * FROM (VALUES ('(all)'), ('sex')) AS list(attribute)
), group_cells AS ( /* Each cell as text, once for each grouping. */
  SELECT score_cell, n_rows, attribute, CAST(label AS VARCHAR) AS label,
    CASE WHEN attribute = 'sex' THEN CAST(by_sex AS VARCHAR) END AS by_sex,
    CASE WHEN score_cell IS NOT NULL THEN score_sum END AS score_sum,
    CASE WHEN score_cell IS NOT NULL THEN score_squares END AS score_squares,
    CASE WHEN score_cell IS NOT NULL THEN score_min END AS score_min,
    CASE WHEN score_cell IS NOT NULL THEN score_max END AS score_max
  FROM scanned CROSS JOIN groupings
), tally AS ( /* Counts and sums by group and raw outcome. */
  SELECT by_sex, score_cell, attribute, CAST(SUM(n_rows) AS BIGINT) AS n_rows,
    SUM(score_sum) AS score_sum, SUM(score_squares) AS score_squares, MIN(score_min) AS score_min,
    MAX(score_max) AS score_max, LOWER(TRIM(label)) AS label_text,
    CASE WHEN attribute = 'sex' THEN COALESCE(by_sex, '(missing)') ELSE '(all)' END AS group_name,
    CASE WHEN attribute = 'sex'
           THEN 'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null')
         ELSE '(all)' END AS group_key,
    TRY_CAST(label AS DOUBLE) AS label_number
  FROM group_cells GROUP BY by_sex, label, score_cell, attribute
), readings AS ( /* 1, true and Yes are 1. NULL is missing, and -1 is invalid. */
  SELECT tally.*, CASE WHEN by_sex IS NULL AND attribute = 'sex' THEN 0 ELSE 1 END AS eligible,
    CASE WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 1
         WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END AS label,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero FROM tally
), outcomes AS ( /* Each cell's weight, and what makes it invalid. */
  SELECT readings.*, CAST(n_rows AS DOUBLE) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative' END AS flaw,
    CASE WHEN score_cell IS NULL THEN -1
         ELSE LEAST_IGNORE_NULLS(GREATEST_IGNORE_NULLS(score_cell - 1, 0), 21) END AS score_bin,
    MAX(CASE WHEN score_min < 0 OR score_max > 1 THEN 1 ELSE 0 END) OVER () AS unscaled,
    CASE WHEN score_cell BETWEEN 1 AND 7 THEN 1
         WHEN score_cell BETWEEN 16 AND 22 THEN 16
         ELSE score_cell END AS score_range,
    CASE WHEN label IS NOT NULL THEN 1 ELSE 0 END AS has_label FROM readings
), range_counts AS ( /* Rows and labels between two cuts. */
  SELECT outcomes.*, SUM(weight) OVER (PARTITION BY attribute, score_range) AS range_rows,
    SUM(has_label * weight) OVER (PARTITION BY attribute, score_range) AS n_labels,
    SUM(weight) OVER (PARTITION BY attribute) AS slice_rows,
    SUM(has_label * weight) OVER (PARTITION BY attribute) AS slice_labels,
    SUM(score_sum) OVER (PARTITION BY attribute, score_range)
      / NULLIF(SUM(weight) OVER (PARTITION BY attribute, score_range), 0) AS range_mean,
    SUM(has_label * score_sum) OVER (PARTITION BY attribute, score_range) AS label_sum,
    SUM(score_squares) OVER (PARTITION BY attribute, score_range) AS range_squares FROM outcomes
), ranges AS (
  /* A range has under a tenth of over 10 labels due, or their mean is 0.1 SD and 5 errors off. */
  SELECT range_counts.*,
    CASE WHEN score_cell IS NOT NULL
                AND (range_rows * (slice_labels - n_labels) / NULLIF(slice_rows - range_rows, 0)
                       > GREATEST_IGNORE_NULLS(10 * n_labels, 10)
                       OR POWER(label_sum / NULLIF(n_labels, 0) - range_mean, 2)
                            > (range_squares / NULLIF(range_rows, 0) * (1 + 1e-9)
                                 - POWER(range_mean, 2))
                                * GREATEST_IGNORE_NULLS(0.01, 25 / NULLIF(n_labels, 0) - 25 / (range_rows + 10)))
           THEN 1 ELSE 0 END AS is_unlabelled FROM range_counts
), cuts AS (
  SELECT * FROM (VALUES (0.3, 10), (0.5, 12)) AS list(cut_at, edge)
), decisions AS ( /* The cells of the scores that reach the cut are predicted positive. */
  SELECT ranges.*, CAST(cut_at AS DOUBLE) AS threshold,
    CASE WHEN score_cell >= edge THEN 1 WHEN score_cell < edge THEN 0 END AS prediction
  FROM ranges CROSS JOIN cuts
), scored_labels AS (
  SELECT decisions.*, CASE WHEN flaw IS NULL AND score_bin >= 0 THEN label END AS scored_label
  FROM decisions
), counts AS ( /* Each group's counts. One flawed outcome puts all in doubt. */
  SELECT threshold, attribute, group_key, score_bin, group_name, eligible, unscaled,
    SUM(weight) AS n, SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid,
    SUM(CASE WHEN flaw IS NULL AND label IS NULL THEN weight ELSE 0 END) AS n_missing_label,
    SUM(CASE WHEN flaw IS NULL AND prediction IS NULL THEN weight ELSE 0 END) AS n_missing_prediction,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 1 THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 0 THEN weight ELSE 0 END) AS fn,
    SUM(CASE WHEN flaw IS NULL AND prediction = 1 THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN flaw IS NULL AND label = 1 THEN weight ELSE 0 END) AS n_positive,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END) AS n_with_prediction,
    SUM(CASE WHEN flaw IS NULL AND score_cell IS NULL THEN weight ELSE 0 END) AS n_missing_score,
    SUM(CASE WHEN flaw IS NULL AND label IN (0, 1) THEN weight ELSE 0 END) AS n_with_label,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 THEN weight ELSE 0 END) AS scored_all,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 THEN score_sum ELSE 0 END) AS score_sum_all,
    SUM(CASE WHEN scored_label = 1 THEN weight ELSE 0 END) AS scored_positive,
    SUM(CASE WHEN scored_label = 1 THEN score_sum ELSE 0 END) AS score_sum_positive,
    SUM(CASE WHEN scored_label = 1 THEN score_squares ELSE 0 END) AS score_squares_positive,
    SUM(CASE WHEN scored_label = 0 THEN weight ELSE 0 END) AS scored_negative,
    SUM(CASE WHEN scored_label = 0 THEN score_sum ELSE 0 END) AS score_sum_negative,
    SUM(CASE WHEN scored_label = 0 THEN score_squares ELSE 0 END) AS score_squares_negative,
    MIN(CASE WHEN flaw IS NULL THEN score_min END) AS score_min,
    MAX(CASE WHEN flaw IS NULL THEN score_max END) AS score_max,
    MAX(CASE WHEN prediction = 0 THEN 0 ELSE is_unlabelled END) AS unlabelled_positive_range,
    MAX(CASE WHEN prediction = 1 THEN 0 ELSE is_unlabelled END) AS unlabelled_negative_range
  FROM scored_labels
  GROUP BY threshold, attribute, group_key, score_bin, group_name, eligible, unscaled
), slice_counts AS ( /* Slice totals. Each group's size. */
  SELECT counts.*, SUM(n_selected) OVER (PARTITION BY threshold, attribute) AS positive_rows,
    MAX(score_max) OVER (PARTITION BY threshold, attribute, score_bin)
      - MIN(score_min) OVER (PARTITION BY threshold, attribute, score_bin) AS bin_width,
    SUM(CASE WHEN score_bin IN (0, 21) THEN scored_negative ELSE 0 END)
      OVER (PARTITION BY threshold, attribute, score_bin) AS bin_negative,
    SUM(scored_positive) OVER (PARTITION BY threshold, attribute)
      * SUM(scored_negative) OVER (PARTITION BY threshold, attribute) AS slice_pairs,
    SUM(tp + fp) OVER (PARTITION BY threshold, attribute) AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER (PARTITION BY threshold, attribute) AS negative_rows,
    SUM(tn + fn) OVER (PARTITION BY threshold, attribute) AS negative_labels,
    SUM(n) OVER (PARTITION BY threshold, attribute, group_key) AS group_size,
    score_sum_positive / NULLIF(scored_positive, 0) AS positive_mean,
    SUM(scored_negative)
      OVER (PARTITION BY threshold, attribute, group_key
            ORDER BY score_bin ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS negative_so_far,
    SUM(scored_negative) OVER (PARTITION BY threshold, attribute, group_key) AS negative_all,
    score_sum_negative / NULLIF(scored_negative, 0) AS negative_mean,
    CASE WHEN score_bin < 0 THEN -1
         ELSE LEAST_IGNORE_NULLS(GREATEST_IGNORE_NULLS(score_bin - 6, 0), 9) END AS whole_bin FROM counts
), slice_facts AS ( /* Unlabelled: under a tenth of the other decision's share. */
  /* Bins are coarse if over a third of the pairs share one at an end of the scale. */
  /* The reference is the largest eligible group. */
  SELECT slice_counts.*,
    CASE WHEN 3 * SUM(CASE WHEN bin_width > 0 THEN scored_positive * bin_negative ELSE 0 END)
                    OVER (PARTITION BY threshold, attribute) > slice_pairs THEN 1 ELSE 0 END
      AS has_coarse_bins,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND positive_rows >= 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND negative_rows >= 10 - 1e-9 THEN 'negative' END AS unlabelled_side,
    MAX(unlabelled_positive_range) OVER (PARTITION BY threshold, attribute) AS positive_range,
    MAX(unlabelled_negative_range) OVER (PARTITION BY threshold, attribute) AS negative_range,
    CASE WHEN DENSE_RANK()
                OVER (PARTITION BY threshold, attribute
                      ORDER BY eligible DESC, group_size DESC, group_name, group_key) = 1
           THEN eligible ELSE 0 END AS is_reference,
    score_squares_positive / NULLIF(scored_positive, 0) - POWER(positive_mean, 2)
      + (score_squares_negative / NULLIF(scored_negative, 0) - POWER(negative_mean, 2)) + 1e-12
      AS bin_variance FROM slice_counts
), separations AS ( /* How far apart the two classes' scores are in the bin. */
  SELECT slice_facts.*,
    (positive_mean - negative_mean) / NULLIF(SQRT(ABS(bin_variance)), 0) AS separation FROM slice_facts
), ordered_shares AS ( /* The share of its pairs in order, were they normal (Page). */
  SELECT separations.*,
    CASE WHEN separation > 6 THEN 1
         WHEN separation > -6
           THEN 1 / (1 + EXP(-separation * (1.5976 + 0.070566 * separation * separation))) ELSE 0
      END AS in_order FROM separations
), placements AS ( /* The share of the other class that a row outranks (DeLong). */
  SELECT ordered_shares.*,
    (negative_so_far - scored_negative * (1 - in_order)) / NULLIF(negative_all, 0) AS positive_place
  FROM ordered_shares
), bins AS ( /* The finer bins, merged. A bin's share of pairs, squared, over 10 is AUC's error. */
  SELECT threshold, attribute, group_key, whole_bin, group_name, unscaled, has_coarse_bins,
    unlabelled_side, positive_range, negative_range, is_reference, SUM(n) AS n, SUM(tp) AS tp,
    SUM(n_missing_label) AS n_missing_label, SUM(n_missing_prediction) AS n_missing_prediction,
    SUM(fp) AS fp, SUM(tn) AS tn, SUM(fn) AS fn, SUM(n_selected) AS n_selected,
    SUM(n_positive) AS n_positive, SUM(n_with_prediction) AS n_with_prediction,
    SUM(n_missing_score) AS n_missing_score, SUM(n_invalid) AS n_invalid,
    SUM(n_with_label) AS n_with_label, SUM(scored_all) AS scored_all,
    SUM(score_sum_all) AS score_sum_all, SUM(scored_positive) AS scored_positive,
    SUM(score_sum_positive) AS score_sum_positive, SUM(scored_negative) AS scored_negative,
    SUM(score_squares_positive) AS score_squares_positive,
    SUM(score_sum_negative) AS score_sum_negative,
    SUM(score_squares_negative) AS score_squares_negative,
    SUM(scored_positive * positive_place) AS sum_positive
  FROM placements
  GROUP BY threshold, attribute, group_key, whole_bin, group_name, unscaled, has_coarse_bins,
    unlabelled_side, positive_range, negative_range, is_reference
), bin_rates AS ( /* Each bin's rates. */
  SELECT bins.*, score_sum_positive / NULLIF(scored_positive, 0) AS mean_positive,
    score_squares_positive / NULLIF(scored_positive, 0) AS mean_square_positive,
    score_sum_negative / NULLIF(scored_negative, 0) AS mean_negative,
    score_squares_negative / NULLIF(scored_negative, 0) AS mean_square_negative,
    scored_positive + scored_negative AS labelled,
    scored_positive / NULLIF(scored_positive + scored_negative, 0) AS observed_rate,
    (score_sum_positive + score_sum_negative) / NULLIF(scored_positive + scored_negative, 0) AS bin_mean
  FROM bins
), bin_spreads AS ( /* How much each bin varies. */
  SELECT bin_rates.*, mean_positive - 1 AS miss_positive, observed_rate - bin_mean AS bin_miss,
    CASE WHEN mean_square_positive * (1 - 1e-12) <= POWER(mean_positive, 2) THEN 0
         ELSE mean_square_positive - POWER(mean_positive, 2) END AS bin_variance_positive,
    CASE WHEN mean_square_negative * (1 - 1e-12) <= POWER(mean_negative, 2) THEN 0
         ELSE mean_square_negative - POWER(mean_negative, 2) END AS bin_variance_negative FROM bin_rates
), bin_margins AS ( /* How far off each could be. Beside each, the reference's. */
  SELECT bin_spreads.*, POWER(miss_positive, 2) + bin_variance_positive AS square_positive,
    POWER(mean_negative, 2) + bin_variance_negative AS square_negative,
    MAX(CASE WHEN is_reference = 1 THEN observed_rate END)
      OVER (PARTITION BY threshold, attribute, whole_bin) AS reference_rate,
    MAX(CASE WHEN is_reference = 1 THEN bin_miss END)
      OVER (PARTITION BY threshold, attribute, whole_bin) AS reference_miss FROM bin_spreads
), totals AS ( /* Each group's bins, added up. */
  SELECT threshold, attribute, group_key, group_name, unscaled, has_coarse_bins, unlabelled_side,
    positive_range, negative_range, SUM(n) AS n, SUM(n_missing_label) AS n_missing_label,
    SUM(n_missing_prediction) AS n_missing_prediction, SUM(tp) AS tp, SUM(fp) AS fp, SUM(tn) AS tn,
    SUM(fn) AS fn, SUM(n_selected) AS n_selected, SUM(n_positive) AS n_positive,
    SUM(n_with_prediction) AS n_with_prediction, SUM(n_missing_score) AS n_missing_score,
    SUM(n_invalid) AS n_invalid, SUM(n_with_label) AS n_with_label, SUM(scored_all) AS scored_all,
    SUM(score_sum_all) AS score_sum_all, SUM(scored_positive) AS scored_positive,
    SUM(score_sum_positive) AS score_sum_positive, SUM(scored_negative) AS scored_negative,
    SUM(score_sum_negative) AS score_sum_negative, SUM(sum_positive) AS sum_positive,
    COALESCE(SUM(scored_positive * square_positive), 0)
      + COALESCE(SUM(scored_negative * square_negative), 0) AS brier_squares,
    SUM(labelled * ABS(bin_miss)) AS calibration_error_sum,
    SUM(CASE WHEN reference_rate IS NOT NULL THEN labelled ELSE 0 END) AS scored_shared,
    SUM(labelled * ABS(bin_miss - reference_miss)) AS calibration_gap_sum
  FROM bin_margins
  GROUP BY threshold, attribute, group_key, group_name, unscaled, has_coarse_bins, unlabelled_side,
    positive_range, negative_range
), metrics AS ( /* Each group's metrics. An empty denominator gives NULL. */
  SELECT totals.*, n_selected / NULLIF(n_with_prediction, 0) AS selection_rate,
    n_positive / NULLIF(n_with_label, 0) AS base_rate, tp / NULLIF(tp + fn, 0) AS tpr,
    (tp + tn) / NULLIF(tp + fp + tn + fn, 0) AS accuracy, fn / NULLIF(tp + fn, 0) AS fnr,
    fp / NULLIF(fp + tn, 0) AS fpr, tn / NULLIF(fp + tn, 0) AS tnr, tp / NULLIF(tp + fp, 0) AS ppv,
    fp / NULLIF(tp + fp, 0) AS fdr, tn / NULLIF(tn + fn, 0) AS npv,
    fn / NULLIF(tn + fn, 0) AS false_omission_rate, fn / NULLIF(fp, 0) AS fn_fp_ratio,
    fp / NULLIF(fp + tn, 0) / NULLIF(fn / NULLIF(tp + fn, 0), 0) AS fpr_fnr_ratio,
    2 * tp / NULLIF(2 * tp + fp + fn, 0) AS f1, score_sum_all / NULLIF(scored_all, 0) AS mean_score,
    (tp / NULLIF(tp + fn, 0) + tn / NULLIF(fp + tn, 0)) / 2 AS balanced_accuracy,
    (tp * tn - fp * fn) / NULLIF(SQRT((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)), 0) AS mcc,
    score_sum_positive / NULLIF(scored_positive, 0) AS mean_score_positive,
    score_sum_negative / NULLIF(scored_negative, 0) AS mean_score_negative,
    brier_squares / NULLIF(scored_positive + scored_negative, 0) AS brier,
    sum_positive / NULLIF(scored_positive, 0) AS auc,
    calibration_error_sum / NULLIF(scored_positive + scored_negative, 0) AS calibration_error,
    calibration_gap_sum / NULLIF(scored_shared, 0) AS calibration_gap FROM totals
)
SELECT threshold, attribute, group_name, group_key, CAST(n AS BIGINT) AS n,
  CAST(n_missing_label AS BIGINT) AS n_missing_label,
  CAST(n_missing_prediction AS BIGINT) AS n_missing_prediction,
  CAST(n_missing_score AS BIGINT) AS n_missing_score, CAST(n_invalid AS BIGINT) AS n_invalid,
  CAST(tp AS BIGINT) AS tp, CAST(fp AS BIGINT) AS fp, CAST(tn AS BIGINT) AS tn,
  CAST(fn AS BIGINT) AS fn, selection_rate,
  CASE WHEN unlabelled_side = 'positive' OR positive_range = 1 THEN NULL
       WHEN unlabelled_side = 'negative' OR negative_range = 1 THEN NULL
       ELSE base_rate END AS base_rate,
  CASE WHEN unlabelled_side = 'positive' OR positive_range = 1 THEN NULL
       WHEN unlabelled_side = 'negative' OR negative_range = 1 THEN NULL
       ELSE accuracy END AS accuracy,
  CASE WHEN unlabelled_side = 'positive' OR positive_range = 1 THEN NULL
       WHEN unlabelled_side = 'negative' OR negative_range = 1 THEN NULL
       ELSE tpr END AS tpr,
  CASE WHEN unlabelled_side = 'positive' OR positive_range = 1 THEN NULL
       WHEN unlabelled_side = 'negative' OR negative_range = 1 THEN NULL
       ELSE fnr END AS fnr,
  CASE WHEN unlabelled_side = 'positive' OR positive_range = 1 THEN NULL
       WHEN unlabelled_side = 'negative' OR negative_range = 1 THEN NULL
       ELSE fpr END AS fpr,
  CASE WHEN unlabelled_side = 'positive' OR positive_range = 1 THEN NULL
       WHEN unlabelled_side = 'negative' OR negative_range = 1 THEN NULL
       ELSE tnr END AS tnr,
  CASE WHEN unlabelled_side = 'positive' OR positive_range = 1 THEN NULL ELSE ppv END AS ppv,
  CASE WHEN unlabelled_side = 'positive' OR positive_range = 1 THEN NULL ELSE fdr END AS fdr,
  CASE WHEN unlabelled_side = 'negative' OR negative_range = 1 THEN NULL ELSE npv END AS npv,
  CASE WHEN unlabelled_side = 'negative' OR negative_range = 1 THEN NULL
       ELSE false_omission_rate END AS false_omission_rate,
  CASE WHEN unlabelled_side = 'positive' OR positive_range = 1 THEN NULL
       WHEN unlabelled_side = 'negative' OR negative_range = 1 THEN NULL
       ELSE fpr_fnr_ratio END AS fpr_fnr_ratio,
  CASE WHEN unlabelled_side = 'positive' OR positive_range = 1 THEN NULL
       WHEN unlabelled_side = 'negative' OR negative_range = 1 THEN NULL
       ELSE fn_fp_ratio END AS fn_fp_ratio,
  CASE WHEN unlabelled_side = 'positive' OR positive_range = 1 THEN NULL
       WHEN unlabelled_side = 'negative' OR negative_range = 1 THEN NULL ELSE f1 END AS f1,
  CASE WHEN unlabelled_side = 'positive' OR positive_range = 1 THEN NULL
       WHEN unlabelled_side = 'negative' OR negative_range = 1 THEN NULL
       ELSE balanced_accuracy END AS balanced_accuracy,
  CASE WHEN unlabelled_side = 'positive' OR positive_range = 1 THEN NULL
       WHEN unlabelled_side = 'negative' OR negative_range = 1 THEN NULL
       ELSE mcc END AS mcc, mean_score,
  CASE WHEN unlabelled_side = 'positive' OR positive_range = 1 THEN NULL
       WHEN unlabelled_side = 'negative' OR negative_range = 1 THEN NULL
       ELSE mean_score_positive END AS mean_score_positive,
  CASE WHEN unlabelled_side = 'positive' OR positive_range = 1 THEN NULL
       WHEN unlabelled_side = 'negative' OR negative_range = 1 THEN NULL
       ELSE mean_score_negative END AS mean_score_negative,
  CASE WHEN unscaled = 1 THEN NULL
       WHEN unlabelled_side = 'positive' OR positive_range = 1 THEN NULL
       WHEN unlabelled_side = 'negative' OR negative_range = 1 THEN NULL
       ELSE brier END AS brier,
  CASE WHEN unscaled = 1 THEN NULL
       WHEN unlabelled_side = 'positive' OR positive_range = 1 THEN NULL
       WHEN unlabelled_side = 'negative' OR negative_range = 1 THEN NULL
       WHEN has_coarse_bins = 1 THEN NULL
       ELSE auc END AS auc,
  CASE WHEN unscaled = 1 THEN NULL ELSE calibration_error END AS calibration_error,
  CASE WHEN unscaled = 1 THEN NULL ELSE calibration_gap END AS calibration_gap,
  CAST(n_selected AS BIGINT) AS n_selected, CAST(n_positive AS BIGINT) AS n_positive
FROM metrics
ORDER BY threshold, CASE WHEN attribute = 'sex' THEN 1 ELSE 0 END, group_name, group_key
