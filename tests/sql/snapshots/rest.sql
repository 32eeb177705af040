/* fairsql 0.2.0: disparities. On a large table, SET jit = off first */
/* Allowance for rounding: 1e-9, 1e-12. In place of infinity: 1e12. */
/* Too small or too large to sum: 1e-50, 1e50, 1e51. */
/* Standard deviations from 0, past which skew is lost in rounding: 1e3. */
/* Keeps a step apart: OFFSET 0. */
WITH source_rows AS ( /* The columns in use. Nothing else reads the source. */
  SELECT "loans"."sex" AS by_sex, "loans"."defaulted" AS label, "loans"."declined" AS prediction,
    CAST("loans"."w" AS DOUBLE PRECISION) AS weight
  FROM "loans" OFFSET CAST('0' AS BIGINT)
), row_cells AS ( /* Each row's cell. A score of NaN or infinity has none. */
  SELECT by_sex, label, prediction,
    CASE WHEN NOT COALESCE(weight, -1) BETWEEN 0 AND 1e50 THEN 'weight' END AS fault,
    CASE WHEN ABS(weight) BETWEEN 1e-50 AND 1e51 THEN weight ELSE 0 END AS summed_weight
  FROM source_rows
  WHERE weight IS NULL OR weight <> 0 OFFSET CAST('0' AS BIGINT)
), scanned AS MATERIALIZED ( /* The one scan: the rows, counted by their raw values. */
  SELECT by_sex, label, prediction, fault, COUNT(*) AS n_rows, SUM(summed_weight) AS weight,
    SUM(summed_weight * summed_weight) AS weight_squares
  FROM row_cells GROUP BY by_sex, label, prediction, fault
), group_cells AS ( /* Each cell as text, once for each grouping. */
  SELECT fault, n_rows, weight, weight_squares, CAST(label AS TEXT) COLLATE "C" AS label,
    CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
           THEN CAST(by_sex AS TEXT) COLLATE "C" END AS by_sex,
    CAST(prediction AS TEXT) COLLATE "C" AS prediction
  FROM scanned
), tally AS MATERIALIZED ( /* Counts and sums by group and raw outcome. */
  SELECT fault, CAST(SUM(n_rows) AS BIGINT) AS n_rows, SUM(weight) AS weight,
    SUM(weight_squares) AS weight_squares, COALESCE(by_sex, '(missing)') AS group_name,
    'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null') AS group_key,
    LOWER(TRIM(label)) AS label_text, LOWER(TRIM(prediction)) AS prediction_text,
    CASE WHEN label
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(label AS DOUBLE PRECISION) END AS label_number,
    CASE WHEN prediction
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(prediction AS DOUBLE PRECISION) END AS prediction_number
  FROM group_cells GROUP BY by_sex, label, prediction, fault
), readings AS ( /* 1, true and Yes are 1. NULL is missing, and -1 is invalid. */
  SELECT tally.*, MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero,
    CASE WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 1
         WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END AS label,
    CASE WHEN prediction_text IN ('true', 't', 'yes', 'y') OR prediction_number = 1 THEN 1
         WHEN prediction_text IN ('false', 'f', 'no', 'n') OR prediction_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(prediction_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END
      AS prediction,
    MAX(CASE WHEN prediction_number = 0 THEN 1 ELSE 0 END) OVER () AS any_prediction_zero FROM tally
), outcomes AS ( /* Each cell's weight, and what makes it invalid. */
  SELECT label, prediction, group_name, group_key, CAST(n_rows AS DOUBLE PRECISION) AS n_rows,
    CASE WHEN fault = 'weight' THEN 0 ELSE weight END AS weight,
    CASE WHEN fault = 'weight' THEN 0 ELSE weight_squares END AS weight_squares,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative'
         WHEN prediction = -1 OR (prediction_number = -1 AND any_prediction_zero = 1)
           THEN 'the prediction column holds values that are not known as positive or negative'
         WHEN fault IS NOT NULL THEN 'unusable number' END AS flaw
  FROM readings OFFSET 0
), counts AS MATERIALIZED ( /* Each group's counts. One flawed outcome puts all in doubt. */
  SELECT group_key, group_name, SUM(weight) AS n, SUM(weight_squares) AS n_w2,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 1 THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 0 THEN weight ELSE 0 END) AS fn,
    SUM(CASE WHEN flaw IS NULL AND prediction = 1 THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 THEN weight_squares ELSE 0 END) AS fp_w2,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 THEN weight_squares ELSE 0 END) AS tn_w2,
    SUM(CASE WHEN flaw IS NULL AND prediction = 1 THEN weight_squares ELSE 0 END) AS n_selected_w2,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END) AS n_with_prediction,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight_squares ELSE 0 END)
      AS n_with_prediction_w2,
    SUM(CASE WHEN flaw IS NOT NULL THEN n_rows ELSE 0 END) AS n_invalid,
    MIN(MIN(NULLIF(flaw, 'unusable number'))) OVER () AS problem
  FROM outcomes GROUP BY group_key, group_name
), slice_counts AS ( /* Slice totals. */
  SELECT counts.*, SUM(n_selected) OVER () AS positive_rows,
    SUM(tp + fp) OVER () AS positive_labels, SUM(tn + fn) OVER () AS negative_labels,
    COALESCE(SUM(n_w2) OVER () / NULLIF(SUM(n) OVER (), 0), SUM(n_w2) OVER () / NULLIF(SUM(n) OVER (), 0))
      AS row_weight,
    SUM(n_with_prediction - n_selected) OVER () AS negative_rows FROM counts
), slice_facts AS ( /* Unlabelled: under a tenth of the other decision's share. */
  SELECT slice_counts.*,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND positive_rows / NULLIF(row_weight, 0) >= 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND negative_rows / NULLIF(row_weight, 0) >= 10 - 1e-9 THEN 'negative' END
      AS unlabelled_side FROM slice_counts OFFSET 0
), sides AS (
  SELECT * FROM (VALUES ('group'), ('rest')) AS list(side)
), both_sides AS ( /* Beside each group, everyone else. */
  SELECT group_key, group_name, problem, side, unlabelled_side,
    CASE WHEN side = 'rest' THEN SUM(fp) OVER (PARTITION BY side) - fp ELSE fp END AS fp,
    CASE WHEN side = 'rest' THEN SUM(tn) OVER (PARTITION BY side) - tn ELSE tn END AS tn,
    CASE WHEN side = 'rest' THEN SUM(n_selected) OVER (PARTITION BY side) - n_selected
         ELSE n_selected END AS n_selected,
    CASE WHEN side = 'rest' THEN SUM(fp_w2) OVER (PARTITION BY side) - fp_w2 ELSE fp_w2 END AS fp_w2,
    CASE WHEN side = 'rest' THEN SUM(tn_w2) OVER (PARTITION BY side) - tn_w2 ELSE tn_w2 END AS tn_w2,
    CASE WHEN side = 'rest' THEN SUM(n_selected_w2) OVER (PARTITION BY side) - n_selected_w2
         ELSE n_selected_w2 END AS n_selected_w2,
    CASE WHEN side = 'rest'
           THEN SUM(n_with_prediction) OVER (PARTITION BY side) - n_with_prediction
         ELSE n_with_prediction END AS n_with_prediction,
    CASE WHEN side = 'rest'
           THEN SUM(n_with_prediction_w2) OVER (PARTITION BY side) - n_with_prediction_w2
         ELSE n_with_prediction_w2 END AS n_with_prediction_w2,
    CASE WHEN side = 'rest' THEN SUM(n_invalid) OVER (PARTITION BY side) - n_invalid
         ELSE n_invalid END AS n_invalid
  FROM slice_facts CROSS JOIN sides
), metrics AS ( /* Each group's metrics. An empty denominator gives NULL. */
  SELECT both_sides.*, n_selected / NULLIF(n_with_prediction, 0) AS selection_rate,
    fp / NULLIF(fp + tn, 0) AS fpr FROM both_sides OFFSET 0
), derived_metrics AS ( /* The reference is everyone else. z is the normal quantile for 95%. */
  /* What follows from them. */
  SELECT metrics.*, CASE WHEN side = 'rest' THEN 1 ELSE 0 END AS is_reference,
    CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z,
    CASE WHEN n_selected_w2 - 2 * selection_rate * n_selected_w2
                + POWER(selection_rate, 2) * n_with_prediction_w2
                > selection_rate * (1 - selection_rate) * n_with_prediction_w2
                AND POWER(selection_rate, 2)
                      < POWER(1e3, 2) * (selection_rate * (1 - selection_rate))
           THEN selection_rate * (1 - selection_rate) * POWER(n_with_prediction, 2)
                  / NULLIF(n_selected_w2 - 2 * selection_rate * n_selected_w2 + POWER(selection_rate, 2) * n_with_prediction_w2, 0)
         ELSE COALESCE(POWER(n_with_prediction, 2) / NULLIF(n_with_prediction_w2, 0), 0) END
      AS selection_rate_sample_size,
    CASE WHEN fp_w2 - 2 * fpr * fp_w2 + POWER(fpr, 2) * (fp_w2 + tn_w2)
                > fpr * (1 - fpr) * (fp_w2 + tn_w2)
                AND POWER(fpr, 2) < POWER(1e3, 2) * (fpr * (1 - fpr))
           THEN fpr * (1 - fpr) * POWER(fp + tn, 2)
                  / NULLIF(fp_w2 - 2 * fpr * fp_w2 + POWER(fpr, 2) * (fp_w2 + tn_w2), 0)
         ELSE COALESCE(POWER(fp + tn, 2) / NULLIF(fp_w2 + tn_w2, 0), 0) END AS fpr_sample_size
  FROM metrics OFFSET 0
), metric_list AS (SELECT * FROM (VALUES
    ('selection_rate', 1, 'no predictions'), ('fpr', 2, 'no negative labels')
  ) AS list(metric, metric_number, undefined_when)
), estimates AS ( /* A row for each group and metric. */
  SELECT derived_metrics.*, metric, metric_number, undefined_when,
    CASE WHEN metric = 'fpr' THEN fp + tn ELSE n_with_prediction END AS n,
    CASE WHEN unlabelled_side = 'positive' AND metric = 'fpr'
                OR unlabelled_side = 'negative' AND metric = 'fpr'
           THEN 'nearly all rows predicted ' || unlabelled_side || ' lack a label' END AS obstacle,
    CASE WHEN metric = 'fpr' THEN fpr_sample_size ELSE selection_rate_sample_size END AS sample_size,
    CASE WHEN metric = 'fpr' THEN fp ELSE n_selected END AS numerator
  FROM derived_metrics CROSS JOIN metric_list OFFSET 0
), metric_values AS ( /* An empty denominator gives NULL. */
  SELECT estimates.*, CASE WHEN obstacle IS NULL THEN numerator / NULLIF(n, 0) END AS estimate,
    SUM(CASE WHEN NOT sample_size < 10 - 1e-9 THEN 1e0 ELSE 0 END) OVER (PARTITION BY side, metric)
      AS n_groups FROM estimates
), intervals AS ( /* Wilson's interval for a proportion. */
  SELECT metric_values.*,
    sample_size * POWER(estimate, 2)
      / (sample_size * estimate + z * z / 2
           + z * SQRT(ABS(sample_size * estimate * (1 - estimate) + z * z / 4))) AS low,
    1 - sample_size * POWER(1 - estimate, 2)
          / (sample_size * (1 - estimate) + z * z / 2
               + z * SQRT(ABS(sample_size * estimate * (1 - estimate) + z * z / 4))) AS high
  FROM metric_values OFFSET 0
), pairs AS ( /* Beside each estimate, the reference's. */
  /* Among m comparisons, Bonferroni's z^2 grows by about 1.85 ln(m). */
  SELECT intervals.*, GREATEST(n_groups - 1, 1) AS n_comparisons,
    MAX(CASE WHEN is_reference = 1 THEN estimate END) OVER (PARTITION BY group_key, metric)
      AS reference_value,
    MAX(CASE WHEN is_reference = 1 THEN sample_size END) OVER (PARTITION BY group_key, metric)
      AS reference_size,
    MAX(CASE WHEN is_reference = 1 THEN n_invalid END) OVER (PARTITION BY group_key, metric)
      AS reference_invalid,
    MAX(CASE WHEN is_reference = 1 THEN low END) OVER (PARTITION BY group_key, metric) AS reference_low,
    MAX(CASE WHEN is_reference = 1 THEN high END) OVER (PARTITION BY group_key, metric)
      AS reference_high,
    1.85 * LN(CAST(GREATEST(n_groups - 1, 1) AS DOUBLE PRECISION)) AS z_growth FROM intervals
), gaps AS ( /* Each gap, and how far the two intervals reach. */
  SELECT pairs.*, estimate - reference_value AS difference, low * (2 * estimate - low) AS own_term,
    CASE WHEN is_reference = 0 THEN estimate - low END AS below,
    CASE WHEN is_reference = 0 THEN high - estimate END AS above,
    reference_value - reference_low AS reference_below, LEAST(estimate, reference_value) AS smaller,
    reference_high - reference_value AS reference_above,
    estimate / NULLIF(reference_value, 0) AS ratio, GREATEST(estimate, reference_value) AS larger,
    reference_low * (2 * reference_value - reference_low) AS other_term,
    SQRT(1 + z_growth / (z * z))
      * EXP(z_growth / GREATEST(4 * LEAST(sample_size, reference_size) - 8, 4)) AS stretch,
    CASE WHEN estimate > reference_value THEN reference_high ELSE high END AS smaller_high,
    CASE WHEN estimate > reference_value THEN LN(estimate / NULLIF(low, 0))
         ELSE LN(reference_value / NULLIF(reference_low, 0)) END AS log_fall FROM pairs
  WHERE side = 'group' OFFSET 0
), gap_margins AS ( /* The gaps' margins (MOVER). */
  /* A fail's margins grow by stretch, and more under 30 events. */
  SELECT gaps.*, difference - SQRT(POWER(below, 2) + POWER(reference_above, 2)) AS difference_low,
    difference + SQRT(POWER(above, 2) + POWER(reference_below, 2)) AS difference_high,
    SQRT(ABS(POWER(reference_value * below, 2) + POWER(reference_above, 2) * own_term)) AS low_root,
    SQRT(ABS(POWER(estimate * reference_below, 2) + POWER(above, 2) * other_term)) AS high_root,
    larger * (1 - EXP(-LEAST(stretch * log_fall * GREATEST(0.73 + 1.5 * (log_fall / z), 1), 50)))
      AS fall,
    (smaller_high - smaller) * stretch AS rise,
    (estimate * sample_size + reference_value * reference_size)
      / NULLIF(sample_size + reference_size, 0) AS pooled_rate,
    CASE WHEN is_reference = 0 THEN 1 / NULLIF(sample_size, 0) + 1 / NULLIF(reference_size, 0) END
      AS inverse_sizes FROM gaps OFFSET 0
), comparisons AS ( /* The pooled z test. */
  SELECT gap_margins.*,
    CASE WHEN low = 0 AND low_root IS NOT NULL THEN 0
         ELSE own_term / NULLIF(estimate * reference_value + low_root, 0) END AS ratio_low,
    (estimate * reference_value + high_root) / NULLIF(other_term, 0) AS ratio_high,
    SQRT(ABS(POWER(larger * rise, 2) + fall * fall * (smaller * smaller - rise * rise))) AS least_root,
    ABS(difference) / NULLIF(SQRT(ABS(pooled_rate * (1 - pooled_rate) * inverse_sizes)), 0) AS z_score
  FROM gap_margins OFFSET 0
), evidence AS ( /* The limits, and why a row can't be judged. */
  SELECT group_key, group_name, is_reference, metric, metric_number, undefined_when, n, estimate,
    low, high, reference_value, n_comparisons, difference, ratio, difference_low, difference_high,
    ratio_low, ratio_high, z_score, 4 / NULLIF(4 + z_score, 0) AS t, LN(1.25e0) AS excess_unit,
    (larger * larger - fall * fall) / NULLIF(larger * smaller + least_root, 0) AS least_ratio,
    CASE WHEN sample_size < 10 - 1e-9 OR reference_size < 10 - 1e-9 THEN 1 ELSE 0 END AS is_small,
    CAST(0.8 AS DOUBLE PRECISION) AS min_ratio, CAST(1.25 AS DOUBLE PRECISION) AS max_ratio,
    CASE WHEN problem IS NOT NULL THEN problem
         WHEN n_invalid > 0 OR reference_invalid > 0
           THEN 'invalid values in this group or its reference'
         WHEN obstacle IS NOT NULL THEN obstacle
         WHEN is_reference = 1 THEN NULL
         WHEN estimate IS NULL THEN undefined_when
         WHEN reference_value IS NULL THEN 'the reference has ' || undefined_when
         WHEN estimate = 0 AND reference_value = 0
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
    CASE WHEN why_undefined IS NOT NULL THEN 'undefined'
         WHEN is_reference = 1 THEN 'reference'
         WHEN is_small = 1 THEN 'inconclusive'
         WHEN (ratio_high < min_ratio - 1e-12 OR ratio_low > max_ratio + 1e-12)
                AND COALESCE(least_ratio, 1e12)
                      > CASE WHEN difference > 0 THEN max_ratio ELSE 1 / min_ratio END THEN 'fail'
         WHEN ratio_low >= min_ratio - 1e-12 AND ratio_high <= max_ratio + 1e-12 THEN 'pass'
         ELSE 'inconclusive' END AS verdict FROM evidence OFFSET 0
)
SELECT 'sex' AS attribute, group_name, group_key, metric, n, estimate AS value, low, high,
  '(rest)' AS reference_group, reference_value, difference, difference_low, difference_high,
  ratio, ratio_low, ratio_high, CAST(NULL AS DOUBLE PRECISION) AS standardized_difference,
  CAST(NULL AS DOUBLE PRECISION) AS standardized_difference_low,
  CAST(NULL AS DOUBLE PRECISION) AS standardized_difference_high,
  CASE WHEN z_score < 1e-9 THEN 1 WHEN z_score > 37 THEN 0
       ELSE t * EXP(log_tail - z_score * z_score / 2) END AS p_value, verdict,
  CASE WHEN verdict = 'reference' AND estimate IS NULL THEN undefined_when
       WHEN verdict <> 'inconclusive' THEN why_undefined
       WHEN is_small = 1 THEN 'a denominator is under min_group_size (10)'
       WHEN ratio_high < min_ratio - 1e-12 OR ratio_low > max_ratio + 1e-12
         THEN CASE WHEN n_comparisons > 1 THEN 'the gap could be chance among so many groups'
                   ELSE 'the gap could be chance with so few events' END
       ELSE 'the interval straddles a limit' END AS reason,
  CASE WHEN verdict = 'fail' THEN LN(GREATEST(times_over, times_under)) / excess_unit END AS excess
FROM verdicts ORDER BY group_name, group_key, metric_number
