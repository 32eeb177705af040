/* fairsql 0.2.0: disparities. On a large table, SET jit = off first */
WITH source_rows AS (
  /* The columns in use. Nothing else reads the source. */
  SELECT "staff"."sex" AS by_sex, CAST("staff"."pay" AS DOUBLE PRECISION) AS number_pay
  FROM "staff"
  OFFSET CAST('0' AS BIGINT)
), row_cells AS (
  /* The cell that each row falls in. A score of NaN or infinity has none. */
  SELECT by_sex,
    CASE WHEN number_pay BETWEEN -1e50 AND 1e50 THEN 1 ELSE 0 END AS has_pay,
    CASE WHEN ABS(number_pay) BETWEEN 1e-50 AND 1e50 THEN number_pay ELSE 0 END AS value_pay
  FROM source_rows
  OFFSET CAST('0' AS BIGINT)
), row_parts AS (
  /* Each amount as a short lead and a tail, whose sums keep a small variance. */
  SELECT by_sex, has_pay, value_pay,
    value_pay * 549755813889e0 - (value_pay * 549755813889e0 - value_pay) AS lead_pay,
    value_pay - (value_pay * 549755813889e0 - (value_pay * 549755813889e0 - value_pay)) AS tail_pay
  FROM row_cells
  OFFSET CAST('0' AS BIGINT)
), scanned AS MATERIALIZED (
  /* The one scan: the rows, counted by their raw values. */
  SELECT by_sex, COUNT(*) AS n_rows, CAST(SUM(has_pay) AS DOUBLE PRECISION) AS rows_of_pay,
    SUM(lead_pay) AS lead_of_pay, SUM(tail_pay) AS tail_of_pay,
    SUM(lead_pay * lead_pay) AS lead2_of_pay,
    SUM(lead_pay * tail_pay) AS cross_of_pay,
    SUM(tail_pay * tail_pay) AS tail2_of_pay,
    SUM(value_pay * value_pay * value_pay) AS cubes_of_pay
  FROM row_parts
  GROUP BY by_sex
), groupings AS (
  SELECT * FROM (VALUES ('(all)'), ('sex')) AS list(attribute)
), group_cells AS (
  /* Each cell as text, once for every grouping, with the other attributes blanked. */
  SELECT n_rows, rows_of_pay, lead_of_pay, tail_of_pay, lead2_of_pay, cross_of_pay, tail2_of_pay,
    cubes_of_pay, attribute,
    CASE WHEN attribute = 'sex'
           THEN CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                            OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
                       THEN CAST(by_sex AS TEXT) COLLATE "C" END END AS by_sex
  FROM scanned CROSS JOIN groupings
), tally AS MATERIALIZED (
  /* Counts and sums by group and raw outcome. All else derives from these. */
  SELECT by_sex, attribute, CAST(SUM(n_rows) AS BIGINT) AS n_rows,
    SUM(rows_of_pay) AS rows_of_pay, SUM(lead_of_pay) AS lead_of_pay,
    SUM(tail_of_pay) AS tail_of_pay, SUM(lead2_of_pay) AS lead2_of_pay,
    SUM(cross_of_pay) AS cross_of_pay, SUM(tail2_of_pay) AS tail2_of_pay,
    SUM(cubes_of_pay) AS cubes_of_pay,
    CASE WHEN attribute = 'sex' THEN COALESCE(by_sex, '(missing)') ELSE '(all)' END AS group_name,
    CASE WHEN attribute = 'sex'
           THEN 'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null')
         ELSE '(all)' END AS group_key
  FROM group_cells
  GROUP BY by_sex, attribute
), readings AS MATERIALIZED (
  /* Which groups may be the reference. */
  SELECT attribute, n_rows, rows_of_pay, lead_of_pay, tail_of_pay, lead2_of_pay, cross_of_pay,
    tail2_of_pay, cubes_of_pay, group_name, group_key,
    CASE WHEN by_sex IS NULL AND attribute = 'sex' THEN 0 ELSE 1 END AS eligible
  FROM tally
), outcomes AS (
  /* Each cell's weight and bin, and what makes it invalid, if anything. */
  SELECT attribute, rows_of_pay, lead_of_pay, tail_of_pay, lead2_of_pay, cross_of_pay,
    tail2_of_pay, cubes_of_pay, group_name, group_key, eligible,
    CAST(n_rows AS DOUBLE PRECISION) AS weight
  FROM readings
), counts AS MATERIALIZED (
  /* Each group's counts and sums. */
  SELECT attribute, group_key, group_name, eligible, SUM(weight) AS n,
    SUM(rows_of_pay) AS all_rows_of_pay, SUM(lead_of_pay) AS all_lead_of_pay,
    SUM(tail_of_pay) AS all_tail_of_pay, SUM(lead2_of_pay) AS all_lead2_of_pay,
    SUM(cross_of_pay) AS all_cross_of_pay, SUM(tail2_of_pay) AS all_tail2_of_pay,
    SUM(cubes_of_pay) AS all_cubes_of_pay
  FROM outcomes
  GROUP BY attribute, group_key, group_name, eligible
), marked_groups AS MATERIALIZED (
  /* The reference is the largest group that may be one; ties break by name. */
  /* Each group's metrics. An empty denominator gives NULL. */
  SELECT attribute, group_key, group_name, all_rows_of_pay, all_lead_of_pay, all_tail_of_pay,
    all_lead2_of_pay, all_cross_of_pay, all_tail2_of_pay, all_cubes_of_pay,
    CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z,
    CASE WHEN DENSE_RANK()
                OVER (PARTITION BY attribute ORDER BY eligible DESC, n DESC, group_name, group_key)
                = 1 THEN eligible
         ELSE 0 END AS is_reference,
    all_lead_of_pay / NULLIF(all_rows_of_pay, 0) + all_tail_of_pay / NULLIF(all_rows_of_pay, 0)
      AS amount_pay_mean,
    all_lead_of_pay / NULLIF(all_rows_of_pay, 0) + all_tail_of_pay / NULLIF(all_rows_of_pay, 0)
      AS all_mean_of_pay,
    all_lead_of_pay / NULLIF(all_rows_of_pay, 0) * 549755813889e0
      - (all_lead_of_pay / NULLIF(all_rows_of_pay, 0) * 549755813889e0
           - all_lead_of_pay / NULLIF(all_rows_of_pay, 0)) AS all_pivot_of_pay,
    SUM(all_rows_of_pay) OVER (PARTITION BY attribute) AS slice_all_rows_of_pay,
    SUM(all_lead_of_pay) OVER (PARTITION BY attribute) AS slice_all_lead_of_pay,
    SUM(all_tail_of_pay) OVER (PARTITION BY attribute) AS slice_all_tail_of_pay,
    SUM(all_lead2_of_pay) OVER (PARTITION BY attribute) AS slice_all_lead2_of_pay,
    SUM(all_cross_of_pay) OVER (PARTITION BY attribute) AS slice_all_cross_of_pay,
    SUM(all_tail2_of_pay) OVER (PARTITION BY attribute) AS slice_all_tail2_of_pay
  FROM counts
), derived_metrics AS MATERIALIZED (
  /* What follows from them. */
  SELECT attribute, group_key, group_name, all_rows_of_pay, all_cubes_of_pay, z, is_reference,
    amount_pay_mean, all_mean_of_pay, slice_all_rows_of_pay, slice_all_lead_of_pay,
    slice_all_tail_of_pay, slice_all_lead2_of_pay, slice_all_cross_of_pay, slice_all_tail2_of_pay,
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
         ELSE 1e-19 * POWER(all_pivot_of_pay, 2) END AS all_blur_of_pay,
    slice_all_lead_of_pay / NULLIF(slice_all_rows_of_pay, 0) * 549755813889e0
      - (slice_all_lead_of_pay / NULLIF(slice_all_rows_of_pay, 0) * 549755813889e0
           - slice_all_lead_of_pay / NULLIF(slice_all_rows_of_pay, 0)) AS slice_all_pivot_of_pay
  FROM marked_groups
), derived_metrics_2 AS MATERIALIZED (
  /* What follows from them. */
  SELECT attribute, group_key, group_name, all_rows_of_pay, all_cubes_of_pay, z, is_reference,
    amount_pay_mean, all_mean_of_pay, slice_all_rows_of_pay, all_spread_of_pay, all_blur_of_pay,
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
         ELSE 1e-19 * POWER(slice_all_pivot_of_pay, 2) END AS slice_all_blur_of_pay
  FROM derived_metrics
), metric_list AS (
  SELECT * FROM (VALUES
    ('pay', 1, 'standardized difference', 'no rows with a value')
  ) AS list(metric, metric_number, judged_on, undefined_when)
), estimates AS MATERIALIZED (
  /* A row for each metric. */
  SELECT attribute, group_key, group_name, is_reference, z, metric, metric_number, judged_on,
    undefined_when, amount_pay_mean AS estimate, all_rows_of_pay AS n,
    CASE WHEN all_spread_of_pay > all_blur_of_pay THEN all_spread_of_pay ELSE all_blur_of_pay END
      AS mean_square,
    CASE WHEN POWER(all_mean_of_pay, 2) < 1e6 * all_spread_of_pay
           THEN (all_cubes_of_pay / NULLIF(all_rows_of_pay, 0)
                   - 3 * all_mean_of_pay * all_spread_of_pay - POWER(all_mean_of_pay, 3))
                  / NULLIF(all_spread_of_pay, 0)
         ELSE 0 END AS lean,
    CASE WHEN slice_all_spread_of_pay > slice_all_blur_of_pay THEN slice_all_spread_of_pay END
      AS slice_mean_square,
    slice_all_rows_of_pay AS slice_size
  FROM derived_metrics_2 CROSS JOIN metric_list
  WHERE attribute <> '(all)'
), usual_spreads AS MATERIALIZED (
  /* The variance and the skew within all the groups. */
  SELECT attribute, group_key, group_name, is_reference, z, metric, metric_number, judged_on,
    undefined_when, estimate, n, mean_square, lean, slice_mean_square, slice_size,
    SUM(n * mean_square) OVER (PARTITION BY attribute, metric)
      / NULLIF(SUM(CASE WHEN mean_square >= 0 THEN n END) OVER (PARTITION BY attribute, metric), 0)
      AS usual_square,
    SUM(n * mean_square * lean) OVER (PARTITION BY attribute, metric)
      / NULLIF(SUM(n * mean_square) OVER (PARTITION BY attribute, metric), 0) AS usual_lean
  FROM estimates
), least_spreads AS MATERIALIZED (
  /* A few rows with almost no spread take some of that. */
  SELECT attribute, group_key, group_name, is_reference, z, metric, metric_number, judged_on,
    undefined_when, estimate, n, slice_mean_square, slice_size,
    CASE WHEN lean IS NOT NULL AND mean_square < usual_square * 4 / NULLIF(n + 4, 0)
           THEN usual_square * 4 / NULLIF(n + 4, 0)
         ELSE mean_square END AS mean_square,
    CASE WHEN lean IS NOT NULL AND mean_square < usual_square * 4 / NULLIF(n + 4, 0)
           THEN usual_lean
         ELSE lean END AS lean
  FROM usual_spreads
), spreads AS MATERIALIZED (
  /* How much each estimate varies. */
  SELECT attribute, group_key, group_name, is_reference, z, metric, metric_number, judged_on,
    undefined_when, estimate, n, mean_square, lean, slice_mean_square, slice_size,
    CASE WHEN mean_square IS NOT NULL AND n > 1.5
           THEN z / NULLIF(SQRT(n - 1), 0)
                  * (1 + (z * z + 1) / NULLIF(4 * (n - 1), 0)
                       + (5 * POWER(z, 4) + 16 * z * z + 3) / NULLIF(96 * POWER(n - 1, 2), 0)
                       + (3 * POWER(z, 6) + 19 * POWER(z, 4) + 17 * z * z - 15)
                           / NULLIF(384 * POWER(n - 1, 3), 0)
                       + (79 * POWER(z, 8) + 776 * POWER(z, 6) + 1482 * POWER(z, 4)
                            - 1920 * z * z - 945) / NULLIF(92160 * POWER(n - 1, 4), 0)) END
      AS t_factor,
    slice_mean_square AS slice_variance
  FROM least_spreads
), intervals AS MATERIALIZED (
  /* Wilson's interval for a proportion, Student's for a mean, or a margin. */
  SELECT attribute, group_key, group_name, is_reference, metric, metric_number, judged_on,
    undefined_when, estimate, n,
    estimate - t_factor * SQRT(mean_square)
      + CASE WHEN lean < 0 THEN lean * (2 * z * z + 1) / NULLIF(3 * n, 0) ELSE 0 END AS low,
    estimate + t_factor * SQRT(mean_square)
      + CASE WHEN lean > 0 THEN lean * (2 * z * z + 1) / NULLIF(3 * n, 0) ELSE 0 END AS high,
    CASE WHEN slice_size > 1 AND slice_variance > 1e-10 * slice_mean_square
           THEN SQRT(slice_variance * slice_size / NULLIF(slice_size - 1, 0)) END
      AS slice_deviation
  FROM spreads
), pairs AS MATERIALIZED (
  /* Beside each estimate, the reference's. */
  SELECT attribute, group_key, group_name, is_reference, metric, metric_number, judged_on,
    undefined_when, estimate, n, low, high, slice_deviation,
    MAX(CASE WHEN is_reference = 1 THEN group_name END) OVER (PARTITION BY attribute, metric)
      AS reference_group,
    MAX(CASE WHEN is_reference = 1 THEN estimate END) OVER (PARTITION BY attribute, metric)
      AS reference_value,
    MAX(CASE WHEN is_reference = 1 THEN low END) OVER (PARTITION BY attribute, metric)
      AS reference_low,
    MAX(CASE WHEN is_reference = 1 THEN high END) OVER (PARTITION BY attribute, metric)
      AS reference_high,
    MAX(CASE WHEN is_reference = 1 THEN n END) OVER (PARTITION BY attribute, metric)
      AS reference_size
  FROM intervals
), gaps AS MATERIALIZED (
  /* Each gap, and how far the two intervals reach. */
  SELECT attribute, group_key, group_name, is_reference, metric, metric_number, judged_on,
    undefined_when, estimate, n, low, high, slice_deviation, reference_group, reference_value,
    reference_size, estimate - reference_value AS difference, estimate - low AS below,
    high - estimate AS above, reference_value - reference_low AS reference_below,
    reference_high - reference_value AS reference_above
  FROM pairs
), gap_margins AS MATERIALIZED (
  /* Its margins are recovered from those (MOVER). */
  SELECT attribute, group_key, group_name, is_reference, metric, metric_number, judged_on,
    undefined_when, estimate, n, low, high, slice_deviation, reference_group, reference_value,
    reference_size, difference,
    CASE WHEN is_reference = 0 THEN difference - SQRT(POWER(below, 2) + POWER(reference_above, 2))
      END AS difference_low,
    CASE WHEN is_reference = 0 THEN difference + SQRT(POWER(above, 2) + POWER(reference_below, 2))
      END AS difference_high,
    difference / NULLIF(slice_deviation, 0) AS standardized_difference
  FROM gaps
), comparisons AS MATERIALIZED (
  /* The bounds of the ratio. */
  SELECT attribute, group_key, group_name, is_reference, metric, metric_number, judged_on,
    undefined_when, estimate, n, low, high, slice_deviation, reference_group, reference_value,
    reference_size, difference, difference_low, difference_high, standardized_difference,
    difference_low / NULLIF(slice_deviation, 0) AS standardized_difference_low,
    difference_high / NULLIF(slice_deviation, 0) AS standardized_difference_high
  FROM gap_margins
), evidence AS MATERIALIZED (
  /* Each row's limits, and why it can't be judged. */
  SELECT attribute, group_key, group_name, is_reference, metric, metric_number, undefined_when,
    estimate, n, low, high, reference_group, reference_value, difference, difference_low,
    difference_high, standardized_difference, standardized_difference_low,
    standardized_difference_high, CAST(0.2 AS DOUBLE PRECISION) AS max_gap,
    standardized_difference_low AS gap_low, standardized_difference_high AS gap_high,
    CASE WHEN is_reference = 1 THEN NULL
         WHEN reference_group IS NULL THEN 'the reference group is absent'
         WHEN estimate IS NULL THEN undefined_when
         WHEN reference_value IS NULL THEN 'the reference has ' || undefined_when
         WHEN judged_on = 'standardized difference' AND slice_deviation IS NULL
           THEN 'the values do not vary, or too little for their size; judge them with max_difference'
      END AS why_undefined,
    CASE WHEN n < 10 - 1e-9 OR reference_size < 10 - 1e-9 THEN 1 ELSE 0 END AS is_small
  FROM comparisons
), verdicts AS MATERIALIZED (
  /* An undefined number is never a pass. */
  SELECT attribute, group_key, group_name, metric, metric_number, undefined_when, estimate, n,
    low, high, reference_group, reference_value, difference, difference_low, difference_high,
    standardized_difference, standardized_difference_low, standardized_difference_high,
    why_undefined, is_small,
    CASE WHEN why_undefined IS NOT NULL THEN 'undefined'
         WHEN is_reference = 1 THEN 'reference'
         WHEN is_small = 1 THEN 'inconclusive'
         WHEN gap_high < -max_gap - 1e-12 OR gap_low > max_gap + 1e-12 THEN 'fail'
         WHEN gap_low >= -max_gap - 1e-12 AND gap_high <= max_gap + 1e-12 THEN 'pass'
         ELSE 'inconclusive' END AS verdict,
    CASE WHEN max_gap + gap_low IS NULL THEN -1e6
         ELSE (GREATEST(gap_low, -gap_high) - max_gap) / NULLIF(GREATEST(max_gap, 0.01), 0) END
      AS gap_excess
  FROM evidence
)
SELECT attribute, group_name, group_key, metric, CAST(n AS BIGINT) AS n, estimate AS value, low,
  high, reference_group, reference_value, difference, difference_low, difference_high,
  CAST(NULL AS DOUBLE PRECISION) AS ratio, CAST(NULL AS DOUBLE PRECISION) AS ratio_low,
  CAST(NULL AS DOUBLE PRECISION) AS ratio_high, standardized_difference,
  standardized_difference_low, standardized_difference_high,
  CAST(NULL AS DOUBLE PRECISION) AS p_value, verdict,
  CASE WHEN verdict = 'reference' AND estimate IS NULL THEN undefined_when
       WHEN verdict <> 'inconclusive' THEN why_undefined
       WHEN is_small = 1 THEN 'a denominator is under min_group_size (10)'
       ELSE 'the interval straddles a limit' END AS reason,
  CASE WHEN verdict = 'fail' THEN gap_excess END AS excess
FROM verdicts
ORDER BY CASE WHEN attribute = 'sex' THEN 1 ELSE 0 END, group_name, group_key, metric_number
