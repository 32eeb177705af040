/* fairsql 0.2.0: disparities. On a large table, SET jit = off first */
/* Allowance for rounding: 1e-9, 1e-10, 1e-12, 1e-19. In place of infinity: -1e6, 1e12. */
/* Too small or too large to sum: 1e-50, 1e50. */
/* Rounds a number to its leading bits (Veltkamp): 549755813889. */
/* Standard deviations from 0, past which skew is lost in rounding: 1e3. */
/* Keeps a step apart: OFFSET 0. */
WITH source_rows AS ( /* The columns in use. Nothing else reads the source. */
  SELECT "staff"."sex" AS by_sex, CAST("staff"."pay" AS DOUBLE PRECISION) AS number_pay
  FROM "staff" OFFSET CAST('0' AS BIGINT)
), row_cells AS ( /* Each row's cell. A score of NaN or infinity has none. */
  SELECT by_sex, CASE WHEN number_pay BETWEEN -1e50 AND 1e50 THEN 1 ELSE 0 END AS has_pay,
    CASE WHEN ABS(number_pay) BETWEEN 1e-50 AND 1e50 THEN number_pay ELSE 0 END AS value_pay
  FROM source_rows OFFSET CAST('0' AS BIGINT)
), row_parts AS (
  /* Each amount as its first 14 bits and the rest (Veltkamp), to keep the sums exact. */
  SELECT by_sex, has_pay, value_pay,
    value_pay * 549755813889e0 - (value_pay * 549755813889e0 - value_pay) AS lead_pay,
    value_pay - (value_pay * 549755813889e0 - (value_pay * 549755813889e0 - value_pay)) AS tail_pay
  FROM row_cells OFFSET CAST('0' AS BIGINT)
), scanned AS MATERIALIZED ( /* The one scan: the rows, counted by their raw values. */
  SELECT by_sex, COUNT(*) AS n_rows, CAST(SUM(has_pay) AS DOUBLE PRECISION) AS rows_of_pay,
    SUM(lead_pay) AS lead_of_pay, SUM(tail_pay) AS tail_of_pay,
    SUM(lead_pay * lead_pay) AS lead2_of_pay, SUM(lead_pay * tail_pay) AS cross_of_pay,
    SUM(tail_pay * tail_pay) AS tail2_of_pay,
    SUM(value_pay * value_pay * value_pay) AS cubes_of_pay
  FROM row_parts GROUP BY by_sex
), group_cells AS ( /* Each cell as text, once for each grouping. */
  SELECT n_rows, rows_of_pay, lead_of_pay, tail_of_pay, lead2_of_pay, cross_of_pay, tail2_of_pay,
    cubes_of_pay,
    CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
           THEN CAST(by_sex AS TEXT) COLLATE "C" END AS by_sex
  FROM scanned
), tally AS MATERIALIZED ( /* Counts and sums by group and raw outcome. */
  SELECT by_sex, CAST(SUM(n_rows) AS BIGINT) AS n_rows, SUM(rows_of_pay) AS rows_of_pay,
    SUM(lead_of_pay) AS lead_of_pay, SUM(tail_of_pay) AS tail_of_pay,
    SUM(lead2_of_pay) AS lead2_of_pay, SUM(cross_of_pay) AS cross_of_pay,
    SUM(tail2_of_pay) AS tail2_of_pay, SUM(cubes_of_pay) AS cubes_of_pay,
    COALESCE(by_sex, '(missing)') AS group_name,
    'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null') AS group_key
  FROM group_cells GROUP BY by_sex
), readings AS ( /* Which groups may be the reference. */
  /* Each cell's weight, and what makes it invalid. */
  SELECT tally.*, CASE WHEN by_sex IS NULL THEN 0 ELSE 1 END AS eligible,
    CAST(n_rows AS DOUBLE PRECISION) AS weight FROM tally OFFSET 0
), counts AS MATERIALIZED ( /* Each group's counts. One flawed outcome puts all in doubt. */
  SELECT group_key, group_name, eligible, SUM(weight) AS n, SUM(rows_of_pay) AS all_rows_of_pay,
    SUM(lead_of_pay) AS all_lead_of_pay, SUM(tail_of_pay) AS all_tail_of_pay,
    SUM(lead2_of_pay) AS all_lead2_of_pay, SUM(cross_of_pay) AS all_cross_of_pay,
    SUM(tail2_of_pay) AS all_tail2_of_pay, SUM(cubes_of_pay) AS all_cubes_of_pay
  FROM readings GROUP BY group_key, group_name, eligible
), metrics AS ( /* The reference is the largest eligible group. */
  /* Each group's metrics. An empty denominator gives NULL. */
  SELECT counts.*, SUM(all_rows_of_pay) OVER () AS slice_all_rows_of_pay,
    CASE WHEN DENSE_RANK() OVER (ORDER BY eligible DESC, n DESC, group_name, group_key) = 1
           THEN eligible ELSE 0 END AS is_reference,
    all_lead_of_pay / NULLIF(all_rows_of_pay, 0) + all_tail_of_pay / NULLIF(all_rows_of_pay, 0)
      AS amount_pay_mean,
    all_lead_of_pay / NULLIF(all_rows_of_pay, 0) + all_tail_of_pay / NULLIF(all_rows_of_pay, 0)
      AS all_mean_of_pay,
    all_lead_of_pay / NULLIF(all_rows_of_pay, 0) * 549755813889e0
      - (all_lead_of_pay / NULLIF(all_rows_of_pay, 0) * 549755813889e0
           - all_lead_of_pay / NULLIF(all_rows_of_pay, 0)) AS all_pivot_of_pay,
    SUM(all_lead_of_pay) OVER () AS slice_all_lead_of_pay,
    SUM(all_tail_of_pay) OVER () AS slice_all_tail_of_pay,
    SUM(all_lead2_of_pay) OVER () AS slice_all_lead2_of_pay,
    SUM(all_cross_of_pay) OVER () AS slice_all_cross_of_pay,
    SUM(all_tail2_of_pay) OVER () AS slice_all_tail2_of_pay FROM counts
), derived_metrics AS ( /* What follows from them. */
  SELECT metrics.*,
    CASE WHEN (all_lead2_of_pay - all_pivot_of_pay * all_lead_of_pay
                 - all_pivot_of_pay * (all_lead_of_pay - all_pivot_of_pay * all_rows_of_pay)) <= 0
           THEN all_tail2_of_pay / NULLIF(all_rows_of_pay, 0)
                  - POWER(all_tail_of_pay / NULLIF(all_rows_of_pay, 0), 2)
         ELSE ((all_lead2_of_pay - all_pivot_of_pay * all_lead_of_pay
                  - all_pivot_of_pay * (all_lead_of_pay - all_pivot_of_pay * all_rows_of_pay))
                 + 2 * (all_cross_of_pay - all_pivot_of_pay * all_tail_of_pay) + all_tail2_of_pay)
                / NULLIF(all_rows_of_pay, 0)
                - POWER((all_lead_of_pay - all_pivot_of_pay * all_rows_of_pay + all_tail_of_pay) / NULLIF(all_rows_of_pay, 0), 2)
      END AS all_spread_of_pay,
    CASE WHEN (all_lead2_of_pay - all_pivot_of_pay * all_lead_of_pay
                 - all_pivot_of_pay * (all_lead_of_pay - all_pivot_of_pay * all_rows_of_pay)) <= 0
           THEN 1e-12 * all_tail2_of_pay / NULLIF(all_rows_of_pay, 0)
         ELSE 1e-19 * POWER(all_pivot_of_pay, 2) END AS all_rounding_of_pay,
    slice_all_lead_of_pay / NULLIF(slice_all_rows_of_pay, 0) * 549755813889e0
      - (slice_all_lead_of_pay / NULLIF(slice_all_rows_of_pay, 0) * 549755813889e0
           - slice_all_lead_of_pay / NULLIF(slice_all_rows_of_pay, 0)) AS slice_all_pivot_of_pay
  FROM metrics OFFSET 0
), derived_metrics_2 AS ( /* z is the normal quantile for 95%. What follows from them. */
  SELECT derived_metrics.*, CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z,
    CASE WHEN (slice_all_lead2_of_pay - slice_all_pivot_of_pay * slice_all_lead_of_pay
                 - slice_all_pivot_of_pay
                     * (slice_all_lead_of_pay - slice_all_pivot_of_pay * slice_all_rows_of_pay))
                <= 0
           THEN slice_all_tail2_of_pay / NULLIF(slice_all_rows_of_pay, 0)
                  - POWER(slice_all_tail_of_pay / NULLIF(slice_all_rows_of_pay, 0), 2)
         ELSE ((slice_all_lead2_of_pay - slice_all_pivot_of_pay * slice_all_lead_of_pay
                  - slice_all_pivot_of_pay
                      * (slice_all_lead_of_pay - slice_all_pivot_of_pay * slice_all_rows_of_pay))
                 + 2 * (slice_all_cross_of_pay - slice_all_pivot_of_pay * slice_all_tail_of_pay)
                 + slice_all_tail2_of_pay) / NULLIF(slice_all_rows_of_pay, 0)
                - POWER((slice_all_lead_of_pay - slice_all_pivot_of_pay * slice_all_rows_of_pay + slice_all_tail_of_pay) / NULLIF(slice_all_rows_of_pay, 0), 2)
      END AS slice_all_spread_of_pay,
    CASE WHEN (slice_all_lead2_of_pay - slice_all_pivot_of_pay * slice_all_lead_of_pay
                 - slice_all_pivot_of_pay
                     * (slice_all_lead_of_pay - slice_all_pivot_of_pay * slice_all_rows_of_pay))
                <= 0 THEN 1e-12 * slice_all_tail2_of_pay / NULLIF(slice_all_rows_of_pay, 0)
         ELSE 1e-19 * POWER(slice_all_pivot_of_pay, 2) END AS slice_all_rounding_of_pay
  FROM derived_metrics OFFSET 0
), metric_list AS (SELECT * FROM (VALUES
    ('pay', 1, 'no rows with a value')
  ) AS list(metric, metric_number, undefined_when)
), estimates AS ( /* A row for each group and metric. */
  SELECT group_key, group_name, all_rows_of_pay, is_reference, z, amount_pay_mean, metric,
    slice_all_rows_of_pay, metric_number, undefined_when,
    CASE WHEN all_spread_of_pay > all_rounding_of_pay THEN all_spread_of_pay
         ELSE all_rounding_of_pay END AS mean_square,
    CASE WHEN POWER(all_mean_of_pay, 2) < POWER(1e3, 2) * all_spread_of_pay
           THEN (all_cubes_of_pay / NULLIF(all_rows_of_pay, 0)
                   - 3 * all_mean_of_pay * all_spread_of_pay - POWER(all_mean_of_pay, 3))
                  / NULLIF(all_spread_of_pay, 0) ELSE 0 END AS skew_term,
    CASE WHEN slice_all_spread_of_pay > slice_all_rounding_of_pay THEN slice_all_spread_of_pay END
      AS slice_mean_square FROM derived_metrics_2 CROSS JOIN metric_list OFFSET 0
), metric_values AS ( /* An empty denominator gives NULL. */
  SELECT estimates.*, all_rows_of_pay AS n, slice_all_rows_of_pay AS slice_size,
    all_rows_of_pay AS sample_size, amount_pay_mean AS estimate FROM estimates OFFSET 0
), usual_spreads AS ( /* The spread within all the groups. */
  SELECT metric_values.*,
    SUM(sample_size * mean_square) OVER (PARTITION BY metric)
      / NULLIF(SUM(CASE WHEN mean_square >= 0 THEN sample_size END) OVER (PARTITION BY metric), 0)
      AS usual_variance,
    SUM(sample_size * mean_square * skew_term) OVER (PARTITION BY metric)
      / NULLIF(SUM(sample_size * mean_square) OVER (PARTITION BY metric), 0) AS usual_skew,
    SUM(CASE WHEN NOT sample_size < 10 - 1e-9 THEN 1e0 ELSE 0 END) OVER (PARTITION BY metric)
      AS n_groups FROM metric_values
), least_spreads AS (
  /* Student's t over the root of its degrees of freedom, by Cornish and Fisher's series. */
  /* It takes two rows, or with weights an effective 1.5. */
  /* A group varies at least as much as four rows with that spread would make it. */
  SELECT group_key, group_name, n, is_reference, z, metric, metric_number, undefined_when, estimate,
    slice_mean_square, slice_size, sample_size, n_groups,
    CASE WHEN mean_square < 4 * usual_variance / (sample_size + 4) THEN usual_skew
         ELSE skew_term END AS skew_term,
    CASE WHEN mean_square < 4 * usual_variance / (sample_size + 4)
           THEN 4 * usual_variance / (sample_size + 4)
         ELSE mean_square END AS row_variance,
    CASE WHEN mean_square IS NOT NULL AND sample_size > 1.5
           THEN z / NULLIF(SQRT(sample_size - 1), 0)
                  * (1 + (z * z + 1) / NULLIF(4 * (sample_size - 1), 0)
                       + (5 * POWER(z, 4) + 16 * z * z + 3)
                           / NULLIF(96 * POWER(sample_size - 1, 2), 0)
                       + (3 * POWER(z, 6) + 19 * POWER(z, 4) + 17 * z * z - 15)
                           / NULLIF(384 * POWER(sample_size - 1, 3), 0)
                       + (79 * POWER(z, 8) + 776 * POWER(z, 6) + 1482 * POWER(z, 4)
                            - 1920 * z * z - 945) / NULLIF(92160 * POWER(sample_size - 1, 4), 0))
      END AS t_factor
  FROM usual_spreads OFFSET 0
), intervals AS ( /* Student's interval for a mean, with twice the skew's expansion term. */
  SELECT least_spreads.*,
    estimate - t_factor * SQRT(row_variance)
      + CASE WHEN skew_term < 0 THEN skew_term * (2 * z * z + 1) / NULLIF(3 * sample_size, 0)
             ELSE 0 END AS low,
    estimate + t_factor * SQRT(row_variance)
      + CASE WHEN skew_term > 0 THEN skew_term * (2 * z * z + 1) / NULLIF(3 * sample_size, 0)
             ELSE 0 END AS high FROM least_spreads OFFSET 0
), pairs AS ( /* Beside each estimate, the reference's. */
  /* Among m comparisons, Bonferroni's z^2 grows by about 1.85 ln(m). */
  SELECT intervals.*, GREATEST(n_groups - 1, 1) AS n_comparisons,
    MAX(CASE WHEN is_reference = 1 THEN group_name END) OVER (PARTITION BY metric) AS reference_group,
    MAX(CASE WHEN is_reference = 1 THEN estimate END) OVER (PARTITION BY metric) AS reference_value,
    MAX(CASE WHEN is_reference = 1 THEN sample_size END) OVER (PARTITION BY metric) AS reference_size,
    MAX(CASE WHEN is_reference = 1 THEN low END) OVER (PARTITION BY metric) AS reference_low,
    MAX(CASE WHEN is_reference = 1 THEN high END) OVER (PARTITION BY metric) AS reference_high,
    1.85 * LN(CAST(GREATEST(n_groups - 1, 1) AS DOUBLE PRECISION)) AS z_growth FROM intervals
), gaps AS ( /* The standard deviation of all groups together. */
  /* Each gap, and how far the two intervals reach. */
  SELECT pairs.*, estimate - reference_value AS difference, low * (2 * estimate - low) AS own_term,
    CASE WHEN slice_size > 1 AND slice_mean_square > 1e-10 * slice_mean_square
           THEN SQRT(slice_mean_square * slice_size / NULLIF(slice_size - 1, 0)) END AS slice_deviation,
    CASE WHEN is_reference = 0 THEN estimate - low END AS below,
    CASE WHEN is_reference = 0 THEN high - estimate END AS above,
    reference_value - reference_low AS reference_below, LEAST(estimate, reference_value) AS smaller,
    reference_high - reference_value AS reference_above,
    CASE WHEN COALESCE(low, estimate) > 0 AND COALESCE(reference_low, reference_value) > 0
           THEN estimate / NULLIF(reference_value, 0) END AS ratio,
    reference_low * (2 * reference_value - reference_low) AS other_term,
    SQRT(1 + z_growth / (z * z))
      * EXP(z_growth / GREATEST(4 * LEAST(sample_size, reference_size) - 8, 4)) AS stretch,
    GREATEST(estimate, reference_value) AS larger,
    CASE WHEN estimate > reference_value THEN low ELSE reference_low END AS larger_low,
    CASE WHEN estimate > reference_value THEN reference_high ELSE high END AS smaller_high
  FROM pairs OFFSET 0
), gap_margins AS ( /* The gaps' margins (MOVER). */
  /* A fail's margins grow by stretch, and more under 30 events. */
  SELECT gaps.*, difference - SQRT(POWER(below, 2) + POWER(reference_above, 2)) AS difference_low,
    difference + SQRT(POWER(above, 2) + POWER(reference_below, 2)) AS difference_high,
    SQRT(ABS(POWER(reference_value * below, 2) + POWER(reference_above, 2) * own_term)) AS low_root,
    SQRT(ABS(POWER(estimate * reference_below, 2) + POWER(above, 2) * other_term)) AS high_root,
    difference / NULLIF(slice_deviation, 0) AS standardized_difference,
    stretch * (larger - larger_low) AS fall, (smaller_high - smaller) * stretch AS rise
  FROM gaps OFFSET 0
), comparisons AS (
  SELECT gap_margins.*, difference_low / NULLIF(slice_deviation, 0) AS standardized_difference_low,
    CASE WHEN COALESCE(low, estimate) > 0 AND COALESCE(reference_low, reference_value) > 0
           THEN CASE WHEN low = 0 AND low_root IS NOT NULL THEN 0
                     ELSE own_term / NULLIF(estimate * reference_value + low_root, 0) END END
      AS ratio_low,
    CASE WHEN COALESCE(low, estimate) > 0 AND COALESCE(reference_low, reference_value) > 0
           THEN (estimate * reference_value + high_root) / NULLIF(other_term, 0) END AS ratio_high,
    difference_high / NULLIF(slice_deviation, 0) AS standardized_difference_high,
    ABS(difference) - SQRT(fall * fall + rise * rise) AS least_gap,
    SQRT(ABS(POWER(larger * rise, 2) + fall * fall * (smaller * smaller - rise * rise))) AS least_root
  FROM gap_margins OFFSET 0
), evidence AS ( /* The limits, and why a row can't be judged. */
  /* An excess is in units of max_gap, or of 0.01. */
  SELECT comparisons.*, CASE WHEN ratio IS NOT NULL THEN LN(1.05131496607569e0) END AS excess_unit,
    (larger * larger - fall * fall) / NULLIF(larger * smaller + least_root, 0) AS least_ratio,
    CASE WHEN sample_size < 10 - 1e-9 OR reference_size < 10 - 1e-9 THEN 1 ELSE 0 END AS is_small,
    CASE WHEN ratio IS NOT NULL THEN CAST(0.95 AS DOUBLE PRECISION) END AS min_ratio,
    CASE WHEN ratio IS NOT NULL THEN CAST(1.05 AS DOUBLE PRECISION) END AS max_ratio,
    CAST(0.2 AS DOUBLE PRECISION) AS max_gap,
    CASE WHEN is_reference = 1 THEN NULL
         WHEN reference_group IS NULL THEN 'the reference group is absent'
         WHEN estimate IS NULL THEN undefined_when
         WHEN reference_value IS NULL THEN 'the reference has ' || undefined_when
         WHEN slice_deviation IS NULL
           THEN 'the values do not vary, or too little for their size; judge them with max_difference'
         WHEN CASE WHEN ratio IS NOT NULL THEN CAST(0.95 AS DOUBLE PRECISION) END IS NOT NULL
                AND ratio IS NULL
           THEN 'the reference''s mean may be 0, so give max_difference in its own units'
         WHEN estimate = 0 AND reference_value = 0
                AND CASE WHEN ratio IS NOT NULL THEN CAST(0.95 AS DOUBLE PRECISION) END IS NOT NULL
           THEN 'both values are 0, so there is no ratio; use max_difference'
         WHEN reference_high = 0
                AND CASE WHEN ratio IS NOT NULL THEN CAST(0.95 AS DOUBLE PRECISION) END IS NOT NULL
           THEN 'the reference''s value is exactly 0, so there is no ratio; use max_difference' END
      AS why_undefined FROM comparisons OFFSET 0
), verdicts AS ( /* An undefined number is never a pass. */
  SELECT evidence.*, GREATEST(COALESCE(ratio_low, 0), 1e-12) / NULLIF(max_ratio, 0) AS times_over,
    min_ratio / GREATEST(COALESCE(ratio_high, 1e12), 1e-12) AS times_under,
    CASE WHEN max_gap + standardized_difference_low IS NULL THEN -1e6
         ELSE (GREATEST(standardized_difference_low, -standardized_difference_high) - max_gap)
                / NULLIF(GREATEST(max_gap, 0.01), 0) END AS gap_excess,
    CASE WHEN why_undefined IS NOT NULL THEN 'undefined'
         WHEN is_reference = 1 THEN 'reference'
         WHEN is_small = 1 THEN 'inconclusive'
         WHEN (ratio_high < min_ratio - 1e-12 OR ratio_low > max_ratio + 1e-12)
                AND COALESCE(least_ratio, 1e12)
                      > CASE WHEN difference > 0 THEN max_ratio ELSE 1 / min_ratio END
                OR (standardized_difference_high < -max_gap - 1e-12
                      OR standardized_difference_low > max_gap + 1e-12)
                     AND least_gap / NULLIF(slice_deviation, 0) > max_gap THEN 'fail'
         WHEN (min_ratio IS NULL
                 OR ratio_low >= min_ratio - 1e-12 AND ratio_high <= max_ratio + 1e-12)
                AND standardized_difference_low >= -max_gap - 1e-12
                      AND standardized_difference_high <= max_gap + 1e-12 THEN 'pass'
         ELSE 'inconclusive' END AS verdict FROM evidence OFFSET 0
)
SELECT 'sex' AS attribute, group_name, group_key, metric, CAST(n AS BIGINT) AS n,
  estimate AS value, low, high, reference_group, reference_value, difference, difference_low,
  difference_high, ratio, ratio_low, ratio_high, standardized_difference,
  standardized_difference_low, standardized_difference_high,
  CAST(NULL AS DOUBLE PRECISION) AS p_value, verdict,
  CASE WHEN verdict = 'reference' AND estimate IS NULL THEN undefined_when
       WHEN verdict <> 'inconclusive' THEN why_undefined
       WHEN is_small = 1 THEN 'a denominator is under min_group_size (10)'
       WHEN ratio_high < min_ratio - 1e-12 OR ratio_low > max_ratio + 1e-12
              OR standardized_difference_high < -max_gap - 1e-12
                   OR standardized_difference_low > max_gap + 1e-12
         THEN CASE WHEN n_comparisons > 1 THEN 'the gap could be chance among so many groups'
                   ELSE 'the gap could be chance with so few events' END
       ELSE 'the interval straddles a limit' END AS reason,
  CASE WHEN verdict = 'fail'
         THEN CASE WHEN min_ratio IS NOT NULL
                     THEN GREATEST(LN(GREATEST(times_over, times_under)) / excess_unit, gap_excess)
                   ELSE gap_excess END END AS excess
FROM verdicts ORDER BY group_name, group_key, metric_number
