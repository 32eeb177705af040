/* fairsql 0.1.0: groups */
WITH source_rows AS (
  /* The columns in use. Nothing else reads the source. */
  SELECT
    "LOANS"."SEX" AS by_sex,
    "LOANS"."DEFAULTED" AS label,
    CAST("LOANS"."RISK" AS DOUBLE) AS score
  FROM "LOANS"
), row_cells AS (
  /* The cell that each row falls in. A score of NaN or infinity has none. */
  SELECT
    source_rows.*,
    CASE
      WHEN score BETWEEN -1e50 AND 1 THEN CASE
        WHEN score < 0 THEN 0
        WHEN score < 0.1e0 THEN 1
        WHEN score < 0.2e0 THEN 2
        WHEN score < 0.3e0 THEN 3
        WHEN score < 0.4e0 THEN 4
        WHEN score < 0.5e0 THEN 5
        WHEN score < 0.6e0 THEN 6
        WHEN score < 0.7e0 THEN 7
        WHEN score < 0.8e0 THEN 8
        WHEN score < 0.9e0 THEN 9
        ELSE 10
      END
      WHEN score BETWEEN -1e50 AND 1e50 THEN 11
    END AS score_cell,
    CASE WHEN ABS(score) BETWEEN 1e-50 AND 1e51 THEN score ELSE 0 END AS summed_score
  FROM source_rows
), scanned AS (
  /* The one scan: additive counts and sums. */
  SELECT
    by_sex,
    label,
    score_cell,
    COUNT(*) AS n_rows,
    SUM(summed_score) AS score_sum,
    SUM(summed_score * summed_score) AS score_squares,
    MIN(score) AS score_min,
    MAX(score) AS score_max
  FROM row_cells
  GROUP BY
    by_sex,
    label,
    score_cell
), spelt AS (
  /* Values as text, so that what follows suits any column type. */
  SELECT
    CAST(by_sex AS VARCHAR) AS by_sex,
    CAST(label AS VARCHAR) AS label,
    score_cell,
    n_rows,
    CASE WHEN NOT score_cell IS NULL THEN score_sum END AS score_sum,
    CASE WHEN NOT score_cell IS NULL THEN score_squares END AS score_squares,
    CASE WHEN NOT score_cell IS NULL THEN score_min END AS score_min,
    CASE WHEN NOT score_cell IS NULL THEN score_max END AS score_max
  FROM scanned
), groupings AS (
  SELECT
    *
  FROM (VALUES
    ('(all)'),
    ('sex')) AS list(attribute)
), regrouped AS (
  /* Each cell once for every grouping, with the other attributes blanked. */
  SELECT
    attribute,
    CASE WHEN attribute = 'sex' THEN by_sex END AS by_sex,
    label,
    score_cell,
    n_rows,
    score_sum,
    score_squares,
    score_min,
    score_max
  FROM spelt
  CROSS JOIN groupings
), tally AS (
  /* Counts and sums by group, raw outcome and score cell. All else derives from these. */
  SELECT
    attribute,
    CASE attribute WHEN '(all)' THEN '(all)' WHEN 'sex' THEN COALESCE(by_sex, '(missing)') END AS group_name,
    CASE attribute
      WHEN '(all)' THEN '(all)'
      WHEN 'sex' THEN 'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null')
    END AS group_key,
    by_sex,
    label,
    score_cell,
    CAST(NULL AS VARCHAR) AS fault,
    CAST(NULL AS VARCHAR) AS fault_value,
    CAST(SUM(n_rows) AS BIGINT) AS n_rows,
    SUM(score_sum) AS score_sum,
    SUM(score_squares) AS score_squares,
    MIN(score_min) AS score_min,
    MAX(score_max) AS score_max
  FROM regrouped
  GROUP BY
    attribute,
    by_sex,
    label,
    score_cell
), readings AS (
  /* Outcomes as folded text and as numbers, so that 1, 1.0, true and Yes agree. */
  SELECT
    tally.*,
    LOWER(TRIM(label)) AS label_text,
    TRY_CAST(label AS DOUBLE) AS label_number,
    CASE WHEN attribute = 'sex' AND by_sex IS NULL THEN 0 ELSE 1 END AS may_be_reference
  FROM tally
), classified AS (
  /* What each outcome means. */
  SELECT
    readings.*,
    CASE
      WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 'positive'
      WHEN label_text IS NULL OR label_text IN ('', 'na', 'n/a', 'null', 'nan', '#n/a')
      THEN 'missing'
      WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 'negative'
      ELSE 'invalid'
    END AS label_reading
  FROM readings
), surveyed AS (
  /* What the whole table holds. */
  SELECT
    classified.*,
    MAX(CASE WHEN label_reading = 'invalid' THEN 1 ELSE 0 END) OVER () AS any_label_invalid,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero,
    MAX(CASE WHEN label_number = -1 THEN 1 ELSE 0 END) OVER () AS any_label_minus_one,
    MAX(CASE WHEN score_min < 0 OR score_min > 1 THEN 1 ELSE 0 END) OVER () AS unscaled
  FROM classified
), validated AS (
  /* Mistakes that only the whole table shows, and the rows that are invalid. */
  SELECT
    surveyed.*,
    CASE
      WHEN any_label_invalid = 1 OR (any_label_zero = 1 AND any_label_minus_one = 1)
      THEN 'the label column holds values that are not known as positive or negative'
    END AS problem,
    CASE
      WHEN NOT fault IS NULL THEN 0
      WHEN label_reading = 'invalid' THEN 0
      WHEN label_number = -1 AND any_label_zero = 1 THEN 0
      ELSE 1
    END AS is_valid
  FROM surveyed
), thresholds AS (
  SELECT
    *
  FROM (VALUES
    (0.3),
    (0.5)) AS list(cut)
), decisions AS (
  /* Each cell's label and prediction, and its score bin (-1 for none). */
  SELECT
    CAST(cut AS DOUBLE) AS threshold,
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled,
    CASE WHEN is_valid = 1 THEN label_reading ELSE 'invalid' END AS label,
    CASE
      WHEN is_valid = 1 THEN CASE
        WHEN score_min >= CAST(cut AS DOUBLE) THEN 'positive'
        WHEN score_min < CAST(cut AS DOUBLE) THEN 'negative'
        ELSE 'missing'
      END
      ELSE 'invalid'
    END AS prediction,
    CAST(n_rows AS DOUBLE) AS n_rows,
    CAST(n_rows AS DOUBLE) AS weight,
    CASE
      WHEN is_valid = 0 OR score_min IS NULL THEN -1
      ELSE CASE
        WHEN score_min < 0.1e0 THEN 0
        WHEN score_min < 0.2e0 THEN 1
        WHEN score_min < 0.3e0 THEN 2
        WHEN score_min < 0.4e0 THEN 3
        WHEN score_min < 0.5e0 THEN 4
        WHEN score_min < 0.6e0 THEN 5
        WHEN score_min < 0.7e0 THEN 6
        WHEN score_min < 0.8e0 THEN 7
        WHEN score_min < 0.9e0 THEN 8
        ELSE 9
      END
    END AS score_bin,
    score_sum,
    score_squares,
    score_min,
    score_max
  FROM validated
  CROSS JOIN thresholds
), counts AS (
  /* The confusion counts and score sums. */
  SELECT
    threshold,
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled,
    score_bin,
    SUM(weight) AS n,
    SUM(CASE WHEN label = 'positive' AND prediction = 'positive' THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN label = 'negative' AND prediction = 'positive' THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN label = 'negative' AND prediction = 'negative' THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN label = 'positive' AND prediction = 'negative' THEN weight ELSE 0 END) AS fn,
    SUM(
      CASE
        WHEN label IN ('positive', 'negative') AND prediction IN ('positive', 'negative')
        THEN weight
        ELSE 0
      END
    ) AS n_complete,
    SUM(CASE WHEN label IN ('positive', 'negative') THEN weight ELSE 0 END) AS n_with_label,
    SUM(CASE WHEN label = 'positive' THEN weight ELSE 0 END) AS n_positive,
    SUM(CASE WHEN prediction IN ('positive', 'negative') THEN weight ELSE 0 END) AS n_with_prediction,
    SUM(CASE WHEN prediction = 'positive' THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN label = 'missing' THEN weight ELSE 0 END) AS n_missing_label,
    SUM(CASE WHEN prediction = 'missing' THEN weight ELSE 0 END) AS n_missing_prediction,
    SUM(CASE WHEN score_bin >= 0 THEN weight ELSE 0 END) AS scored_all,
    SUM(CASE WHEN score_bin >= 0 THEN score_sum ELSE 0 END) AS score_sum_all,
    SUM(CASE WHEN score_bin >= 0 THEN score_squares ELSE 0 END) AS score_squares_all,
    SUM(CASE WHEN score_bin >= 0 AND label = 'positive' THEN weight ELSE 0 END) AS scored_positive,
    SUM(CASE WHEN score_bin >= 0 AND label = 'positive' THEN score_sum ELSE 0 END) AS score_sum_positive,
    SUM(CASE WHEN score_bin >= 0 AND label = 'positive' THEN score_squares ELSE 0 END) AS score_squares_positive,
    SUM(CASE WHEN score_bin >= 0 AND label = 'negative' THEN weight ELSE 0 END) AS scored_negative,
    SUM(CASE WHEN score_bin >= 0 AND label = 'negative' THEN score_sum ELSE 0 END) AS score_sum_negative,
    SUM(CASE WHEN score_bin >= 0 AND label = 'negative' THEN score_squares ELSE 0 END) AS score_squares_negative,
    SUM(CASE WHEN score_bin = -1 AND label <> 'invalid' THEN weight ELSE 0 END) AS n_missing_score,
    SUM(CASE WHEN label = 'invalid' THEN n_rows ELSE 0 END) AS n_invalid,
    MIN(score_min) AS score_min,
    MAX(score_max) AS score_max
  FROM decisions
  GROUP BY
    threshold,
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled,
    score_bin
), sized AS (
  /* Each group's size. */
  SELECT
    counts.*,
    SUM(n) OVER (PARTITION BY threshold, attribute, group_key) AS group_size
  FROM counts
), referenced AS (
  /* The reference is the largest group that may be one; ties break by name. */
  SELECT
    sized.*,
    CASE
      WHEN may_be_reference = 1
      AND DENSE_RANK() OVER (
        PARTITION BY threshold, attribute
        ORDER BY may_be_reference DESC, group_size DESC, group_name, group_key
      ) = 1
      THEN 1
      ELSE 0
    END AS is_reference,
    CAST(1.95996398454005e0 AS DOUBLE) AS z
  FROM sized
), bins AS (
  /* Each score bin's rates, errors and place in the ranking. */
  SELECT
    referenced.*,
    scored_positive + scored_negative AS bin_n,
    scored_positive + scored_negative AS bin_trials,
    (
      score_sum_positive + score_sum_negative
    ) / NULLIF(scored_positive + scored_negative, 0) AS bin_mean,
    scored_positive / NULLIF(scored_positive + scored_negative, 0) AS observed_rate,
    (
      score_sum_positive + score_sum_negative
    ) / NULLIF(scored_positive + scored_negative, 0) AS expected_rate,
    score_sum_positive / NULLIF(scored_positive, 0) - 1 AS miss_positive,
    CASE
      WHEN score_squares_positive / NULLIF(scored_positive, 0) * 0.999999999999e0 <= POWER(score_sum_positive / NULLIF(scored_positive, 0), 2)
      THEN 0
      ELSE score_squares_positive / NULLIF(scored_positive, 0)
        - POWER(score_sum_positive / NULLIF(scored_positive, 0), 2)
    END AS scatter_positive,
    score_sum_negative / NULLIF(scored_negative, 0) AS miss_negative,
    CASE
      WHEN score_squares_negative / NULLIF(scored_negative, 0) * 0.999999999999e0 <= POWER(score_sum_negative / NULLIF(scored_negative, 0), 2)
      THEN 0
      ELSE score_squares_negative / NULLIF(scored_negative, 0)
        - POWER(score_sum_negative / NULLIF(scored_negative, 0), 2)
    END AS scatter_negative,
    (
      SUM(scored_positive) OVER (
        PARTITION BY threshold, attribute, group_key
        ORDER BY score_bin
        ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW
      ) - scored_positive / 2
    ) / NULLIF(SUM(scored_positive) OVER (PARTITION BY threshold, attribute, group_key), 0) AS positive_below,
    (
      SUM(scored_negative) OVER (
        PARTITION BY threshold, attribute, group_key
        ORDER BY score_bin
        ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW
      ) - scored_negative / 2
    ) / NULLIF(SUM(scored_negative) OVER (PARTITION BY threshold, attribute, group_key), 0) AS negative_below,
    CASE
      WHEN MIN(score_min) OVER (PARTITION BY threshold, attribute, score_bin) < MAX(score_max) OVER (PARTITION BY threshold, attribute, score_bin)
      THEN 1
      ELSE 0
    END AS is_mixed
  FROM referenced
), bin_intervals AS (
  /* Wilson intervals of the observed rates. */
  SELECT
    bins.*,
    bin_trials * POWER(observed_rate, 2) / NULLIF(
      bin_trials * observed_rate + z * z / 2 + z * SQRT(ABS(bin_trials * observed_rate * (
        1 - observed_rate
      ) + z * z / 4)),
      0
    ) AS bin_rate_low,
    1 - bin_trials * POWER(1 - observed_rate, 2) / NULLIF(
      bin_trials * (1 - observed_rate) + z * z / 2 + z * SQRT(ABS(bin_trials * observed_rate * (
        1 - observed_rate
      ) + z * z / 4)),
      0
    ) AS bin_rate_high
  FROM bins
), bin_pairs AS (
  /* Beside each bin, the reference's. */
  SELECT
    bin_intervals.*,
    CASE
      WHEN bin_trials < z * z THEN z / NULLIF(2 * SQRT(bin_trials), 0)
      ELSE (bin_rate_high - bin_rate_low) / 2
    END AS half_width,
    MAX(CASE WHEN is_reference = 1 THEN observed_rate END) OVER (PARTITION BY threshold, attribute, score_bin) AS reference_rate,
    MAX(
      CASE
        WHEN is_reference = 1 THEN CASE
          WHEN bin_trials < z * z THEN z / NULLIF(2 * SQRT(bin_trials), 0)
          ELSE (bin_rate_high - bin_rate_low) / 2
        END
      END
    ) OVER (PARTITION BY threshold, attribute, score_bin) AS reference_half_width
  FROM bin_intervals
), totals AS (
  /* Each group's parts, added up. */
  SELECT
    threshold,
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled,
    is_reference,
    z,
    SUM(n) AS n,
    SUM(tp) AS tp,
    SUM(fp) AS fp,
    SUM(tn) AS tn,
    SUM(fn) AS fn,
    SUM(n_complete) AS n_complete,
    SUM(n_with_label) AS n_with_label,
    SUM(n_positive) AS n_positive,
    SUM(n_with_prediction) AS n_with_prediction,
    SUM(n_selected) AS n_selected,
    SUM(n_missing_label) AS n_missing_label,
    SUM(n_missing_prediction) AS n_missing_prediction,
    SUM(scored_all) AS scored_all,
    SUM(score_sum_all) AS score_sum_all,
    SUM(score_squares_all) AS score_squares_all,
    SUM(scored_positive) AS scored_positive,
    SUM(score_sum_positive) AS score_sum_positive,
    SUM(score_squares_positive) AS score_squares_positive,
    SUM(scored_negative) AS scored_negative,
    SUM(score_sum_negative) AS score_sum_negative,
    SUM(score_squares_negative) AS score_squares_negative,
    SUM(n_missing_score) AS n_missing_score,
    SUM(n_invalid) AS n_invalid,
    SUM(bin_n * ABS(observed_rate - expected_rate)) AS calibration_error_sum,
    SUM(bin_n * half_width) AS calibration_error_bias,
    SQRT(SUM(POWER(bin_n * half_width, 2))) AS calibration_error_noise,
    SUM(bin_n * ABS(observed_rate - reference_rate)) AS calibration_gap_sum,
    SUM(
      bin_n * ((1 - is_reference) * SQRT(POWER(half_width, 2) + POWER(reference_half_width, 2)))
    ) AS calibration_gap_bias,
    SQRT(
      SUM(
        POWER(
          bin_n * (
            (1 - is_reference) * SQRT(POWER(half_width, 2) + POWER(reference_half_width, 2))
          ),
          2
        )
      )
    ) AS calibration_gap_noise,
    SUM(CASE WHEN NOT reference_rate IS NULL THEN bin_n ELSE 0 END) AS shared,
    SUM(
      CASE
        WHEN unscaled = 0 THEN COALESCE(scored_positive * (
          miss_positive * miss_positive + scatter_positive
        ), 0) + COALESCE(scored_negative * (miss_negative * miss_negative + scatter_negative), 0)
      END
    ) AS brier_sum,
    SUM(
      CASE
        WHEN unscaled = 0 THEN COALESCE(
          scored_positive * (
            miss_positive * miss_positive * (
              miss_positive * miss_positive + 6 * scatter_positive
            ) + 3 * scatter_positive * scatter_positive
          ),
          0
        ) + COALESCE(
          scored_negative * (
            miss_negative * miss_negative * (
              miss_negative * miss_negative + 6 * scatter_negative
            ) + 3 * scatter_negative * scatter_negative
          ),
          0
        )
      END
    ) AS brier_squares,
    SUM(scored_positive * negative_below) AS auc_sum,
    SUM(scored_positive * POWER(negative_below, 2)) AS auc_squares_positive,
    SUM(scored_negative * POWER(1 - positive_below, 2)) AS auc_squares_negative,
    SUM(is_mixed * scored_positive * scored_negative) AS auc_unranked
  FROM bin_pairs
  GROUP BY
    threshold,
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled,
    is_reference,
    z
), score_metrics AS (
  /* The metrics of the scores. */
  SELECT
    totals.*,
    score_sum_all / NULLIF(scored_all, 0) AS mean_score,
    CASE
      WHEN score_squares_all / NULLIF(scored_all, 0) * 0.999999999999e0 <= POWER(score_sum_all / NULLIF(scored_all, 0), 2)
      THEN 0
      ELSE score_squares_all / NULLIF(scored_all, 0)
        - POWER(score_sum_all / NULLIF(scored_all, 0), 2)
    END AS mean_score_variance,
    CASE
      WHEN SUM(score_squares_all) OVER (PARTITION BY threshold, attribute) / NULLIF(SUM(scored_all) OVER (PARTITION BY threshold, attribute), 0) * 0.999999999999e0 <= POWER(
        SUM(score_sum_all) OVER (PARTITION BY threshold, attribute) / NULLIF(SUM(scored_all) OVER (PARTITION BY threshold, attribute), 0),
        2
      )
      THEN 0
      ELSE SUM(score_squares_all) OVER (PARTITION BY threshold, attribute) / NULLIF(SUM(scored_all) OVER (PARTITION BY threshold, attribute), 0)
        - POWER(
        SUM(score_sum_all) OVER (PARTITION BY threshold, attribute) / NULLIF(SUM(scored_all) OVER (PARTITION BY threshold, attribute), 0),
        2
      )
    END AS mean_score_slice_variance,
    SUM(scored_all) OVER (PARTITION BY threshold, attribute) AS mean_score_slice_size,
    score_sum_positive / NULLIF(scored_positive, 0) AS mean_score_positive,
    CASE
      WHEN score_squares_positive / NULLIF(scored_positive, 0) * 0.999999999999e0 <= POWER(score_sum_positive / NULLIF(scored_positive, 0), 2)
      THEN 0
      ELSE score_squares_positive / NULLIF(scored_positive, 0)
        - POWER(score_sum_positive / NULLIF(scored_positive, 0), 2)
    END AS mean_score_positive_variance,
    CASE
      WHEN SUM(score_squares_positive) OVER (PARTITION BY threshold, attribute) / NULLIF(SUM(scored_positive) OVER (PARTITION BY threshold, attribute), 0) * 0.999999999999e0 <= POWER(
        SUM(score_sum_positive) OVER (PARTITION BY threshold, attribute) / NULLIF(SUM(scored_positive) OVER (PARTITION BY threshold, attribute), 0),
        2
      )
      THEN 0
      ELSE SUM(score_squares_positive) OVER (PARTITION BY threshold, attribute) / NULLIF(SUM(scored_positive) OVER (PARTITION BY threshold, attribute), 0)
        - POWER(
        SUM(score_sum_positive) OVER (PARTITION BY threshold, attribute) / NULLIF(SUM(scored_positive) OVER (PARTITION BY threshold, attribute), 0),
        2
      )
    END AS mean_score_positive_slice_variance,
    SUM(scored_positive) OVER (PARTITION BY threshold, attribute) AS mean_score_positive_slice_size,
    score_sum_negative / NULLIF(scored_negative, 0) AS mean_score_negative,
    CASE
      WHEN score_squares_negative / NULLIF(scored_negative, 0) * 0.999999999999e0 <= POWER(score_sum_negative / NULLIF(scored_negative, 0), 2)
      THEN 0
      ELSE score_squares_negative / NULLIF(scored_negative, 0)
        - POWER(score_sum_negative / NULLIF(scored_negative, 0), 2)
    END AS mean_score_negative_variance,
    CASE
      WHEN SUM(score_squares_negative) OVER (PARTITION BY threshold, attribute) / NULLIF(SUM(scored_negative) OVER (PARTITION BY threshold, attribute), 0) * 0.999999999999e0 <= POWER(
        SUM(score_sum_negative) OVER (PARTITION BY threshold, attribute) / NULLIF(SUM(scored_negative) OVER (PARTITION BY threshold, attribute), 0),
        2
      )
      THEN 0
      ELSE SUM(score_squares_negative) OVER (PARTITION BY threshold, attribute) / NULLIF(SUM(scored_negative) OVER (PARTITION BY threshold, attribute), 0)
        - POWER(
        SUM(score_sum_negative) OVER (PARTITION BY threshold, attribute) / NULLIF(SUM(scored_negative) OVER (PARTITION BY threshold, attribute), 0),
        2
      )
    END AS mean_score_negative_slice_variance,
    SUM(scored_negative) OVER (PARTITION BY threshold, attribute) AS mean_score_negative_slice_size,
    CASE WHEN unscaled = 0 THEN brier_sum / NULLIF(scored_positive
      + scored_negative, 0) END AS brier,
    CASE
      WHEN CASE WHEN scored_positive
        + scored_negative < z * z THEN brier_sum ELSE brier_squares END / NULLIF(scored_positive
          + scored_negative, 0) * 0.999999999999e0 <= POWER(brier_sum / NULLIF(scored_positive
            + scored_negative, 0), 2)
      THEN 0
      ELSE CASE WHEN scored_positive
        + scored_negative < z * z THEN brier_sum ELSE brier_squares END / NULLIF(scored_positive
          + scored_negative, 0)
        - POWER(brier_sum / NULLIF(scored_positive + scored_negative, 0), 2)
    END AS brier_variance,
    CASE WHEN unscaled = 0 THEN auc_sum / NULLIF(scored_positive, 0) END AS auc,
    COALESCE(
      auc_sum / NULLIF(scored_positive, 0) * (1 - auc_sum / NULLIF(scored_positive, 0)) / NULLIF(
        CASE
          WHEN auc_squares_positive / NULLIF(scored_positive, 0) * 0.999999999999e0 <= POWER(auc_sum / NULLIF(scored_positive, 0), 2)
          THEN 0
          ELSE auc_squares_positive / NULLIF(scored_positive, 0)
            - POWER(auc_sum / NULLIF(scored_positive, 0), 2)
        END / NULLIF(scored_positive, 0) + CASE
          WHEN auc_squares_negative / NULLIF(scored_negative, 0) * 0.999999999999e0 <= POWER(auc_sum / NULLIF(scored_positive, 0), 2)
          THEN 0
          ELSE auc_squares_negative / NULLIF(scored_negative, 0)
            - POWER(auc_sum / NULLIF(scored_positive, 0), 2)
        END / NULLIF(scored_negative, 0),
        0
      ),
      LEAST_IGNORE_NULLS(scored_positive, scored_negative)
    ) AS auc_trials,
    auc_unranked / NULLIF(2 * scored_positive * scored_negative, 0) AS auc_drop,
    auc_unranked / NULLIF(2 * scored_positive * scored_negative, 0) AS auc_rise,
    CASE WHEN unscaled = 0 THEN calibration_error_sum / NULLIF(scored_positive
      + scored_negative, 0) END AS calibration_error,
    (
      0.4 * calibration_error_bias + calibration_error_noise
    ) / NULLIF(scored_positive + scored_negative, 0) AS calibration_error_drop,
    calibration_error_noise / NULLIF(scored_positive
      + scored_negative, 0) AS calibration_error_rise,
    CASE WHEN unscaled = 0 THEN calibration_gap_sum / NULLIF(shared, 0) END AS calibration_gap,
    (
      0.4 * calibration_gap_bias + calibration_gap_noise
    ) / NULLIF(shared, 0) AS calibration_gap_drop,
    calibration_gap_noise / NULLIF(shared, 0) AS calibration_gap_rise,
    SUM(scored_positive) OVER (PARTITION BY threshold, attribute) / NULLIF(SUM(scored_positive
      + scored_negative) OVER (PARTITION BY threshold, attribute), 0) AS slice_base_rate
  FROM totals
), rates AS (
  /* The metrics of the counts. An empty denominator gives NULL. */
  SELECT
    score_metrics.*,
    n_selected / NULLIF(n_with_prediction, 0) AS selection_rate,
    n_positive / NULLIF(n_with_label, 0) AS base_rate,
    (tp + tn) / NULLIF(tp + fp + tn + fn, 0) AS accuracy,
    tp / NULLIF(tp + fn, 0) AS tpr,
    fn / NULLIF(tp + fn, 0) AS fnr,
    fp / NULLIF(fp + tn, 0) AS fpr,
    tn / NULLIF(fp + tn, 0) AS tnr,
    tp / NULLIF(tp + fp, 0) AS ppv,
    fp / NULLIF(tp + fp, 0) AS fdr,
    tn / NULLIF(tn + fn, 0) AS npv,
    fn / NULLIF(tn + fn, 0) AS false_omission_rate,
    fp / NULLIF(fp + tn, 0) / NULLIF(fn / NULLIF(tp + fn, 0), 0) AS fpr_fnr_ratio,
    fn / NULLIF(fp, 0) AS fn_fp_ratio,
    2 * tp / NULLIF(2 * tp + fp + fn, 0) AS f1,
    (tp / NULLIF(tp + fn, 0) + tn / NULLIF(fp + tn, 0)) / 2 AS balanced_accuracy,
    (tp * tn - fp * fn) / NULLIF(SQRT((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)), 0) AS mcc
  FROM score_metrics
)
SELECT
  threshold,
  attribute,
  group_name,
  group_key,
  CAST(n AS BIGINT) AS n,
  CAST(n_missing_label AS BIGINT) AS n_missing_label,
  CAST(n_missing_prediction AS BIGINT) AS n_missing_prediction,
  CAST(n_missing_score AS BIGINT) AS n_missing_score,
  CAST(n_invalid AS BIGINT) AS n_invalid,
  CAST(tp AS BIGINT) AS tp,
  CAST(fp AS BIGINT) AS fp,
  CAST(tn AS BIGINT) AS tn,
  CAST(fn AS BIGINT) AS fn,
  selection_rate,
  base_rate,
  accuracy,
  tpr,
  fnr,
  fpr,
  tnr,
  ppv,
  fdr,
  npv,
  false_omission_rate,
  fpr_fnr_ratio,
  fn_fp_ratio,
  f1,
  balanced_accuracy,
  mcc,
  mean_score,
  mean_score_positive,
  mean_score_negative,
  brier,
  auc,
  calibration_error,
  calibration_gap
FROM rates
ORDER BY
  rates.threshold,
  CASE rates.attribute WHEN '(all)' THEN 0 WHEN 'sex' THEN 1 END,
  rates.group_name,
  rates.group_key
