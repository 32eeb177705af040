/* fairsql 0.2.0: calibration. On a large table, SET jit = off first */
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
    MIN(score) AS score_min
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
    CASE WHEN score_cell IS NOT NULL THEN score_min END AS score_min
  FROM scanned CROSS JOIN groupings
), tally AS MATERIALIZED (
  /* Counts and sums by group and raw outcome. All else derives from these. */
  SELECT by_sex, score_cell, attribute, CAST(SUM(n_rows) AS BIGINT) AS n_rows,
    SUM(score_sum) AS score_sum,
    MIN(score_min) AS score_min,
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
  SELECT score_cell, attribute, n_rows, score_sum, score_min, group_name, group_key, label_number,
    CASE WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 1
         WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END
      AS label,
    CASE WHEN by_sex IS NULL AND attribute = 'sex' THEN 0 ELSE 1 END AS eligible,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero
  FROM tally
), outcomes AS MATERIALIZED (
  /* Each cell's weight and bin, and what makes it invalid, if anything. */
  SELECT label, attribute, score_sum, group_name, group_key, eligible,
    CAST(n_rows AS DOUBLE PRECISION) AS weight,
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
), counts AS MATERIALIZED (
  /* Each group's counts and sums. */
  SELECT attribute, group_key, score_bin, group_name, eligible, unscaled, SUM(weight) AS n,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 AND label = 1 THEN weight ELSE 0 END)
      AS scored_positive,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 AND label >= 0 THEN weight ELSE 0 END)
      AS scored_labelled,
    SUM(CASE WHEN flaw IS NULL AND score_bin >= 0 AND label >= 0 THEN score_sum ELSE 0 END)
      AS score_sum_labelled
  FROM outcomes
  GROUP BY attribute, group_key, score_bin, group_name, eligible, unscaled
), pooled_counts AS MATERIALIZED (
  /* Beside each count, those of the whole slice. */
  SELECT attribute, group_key, score_bin, group_name, eligible, unscaled, scored_positive,
    scored_labelled, score_sum_labelled,
    SUM(n) OVER (PARTITION BY attribute, group_key) AS group_size
  FROM counts
), marked_groups AS MATERIALIZED (
  /* The reference is the largest group that may be one; ties break by name. */
  SELECT attribute, group_key, score_bin, group_name, unscaled, scored_labelled,
    CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z,
    CASE WHEN DENSE_RANK()
                OVER (PARTITION BY attribute
                      ORDER BY eligible DESC, group_size DESC, group_name, group_key) = 1
           THEN eligible
         ELSE 0 END AS is_reference,
    scored_positive / NULLIF(scored_labelled, 0) AS observed_rate,
    score_sum_labelled / NULLIF(scored_labelled, 0) AS bin_mean,
    scored_labelled AS bin_size
  FROM pooled_counts
), part_spreads AS MATERIALIZED (
  /* How much each bin or stratum varies. */
  SELECT attribute, group_key, score_bin, group_name, unscaled, scored_labelled, z, observed_rate,
    bin_mean, bin_size, bin_mean AS expected_rate,
    SQRT(ABS(bin_size * observed_rate * (1 - observed_rate) + z * z / 4)) AS bin_spread,
    MAX(CASE WHEN is_reference = 1 THEN observed_rate END) OVER (PARTITION BY attribute, score_bin)
      AS reference_rate
  FROM marked_groups
), part_margins AS MATERIALIZED (
  /* How far off each could be. */
  SELECT attribute, group_key, score_bin, group_name, unscaled, scored_labelled, observed_rate,
    bin_mean, expected_rate, reference_rate,
    bin_size * POWER(observed_rate, 2)
      / NULLIF(bin_size * observed_rate + z * z / 2 + z * bin_spread, 0) AS rate_low,
    1
      - bin_size * POWER(1 - observed_rate, 2)
          / NULLIF(bin_size * (1 - observed_rate) + z * z / 2 + z * bin_spread, 0) AS rate_high
  FROM part_spreads
), edges AS (
  SELECT * FROM (VALUES
    (0, 0, 0.1), (1, 0.1, 0.2), (2, 0.2, 0.3), (3, 0.3, 0.4), (4, 0.4, 0.5), (5, 0.5, 0.6),
    (6, 0.6, 0.7), (7, 0.7, 0.8), (8, 0.8, 0.9), (9, 0.9, 1)
  ) AS list(bin_number, lower_edge, upper_edge)
), bin_rows AS (
  /* The bins that have rows, with their edges. */
  SELECT attribute, group_key, score_bin, group_name, scored_labelled, observed_rate, bin_mean,
    expected_rate, reference_rate, rate_low, rate_high,
    CAST(lower_edge AS DOUBLE PRECISION) AS bin_low,
    CAST(upper_edge AS DOUBLE PRECISION) AS bin_high
  FROM part_margins
  JOIN edges
    ON bin_number = score_bin
  WHERE scored_labelled > 0 AND unscaled = 0
)
SELECT attribute, group_name, group_key, bin_low, bin_high,
  CAST(scored_labelled AS BIGINT) AS n, bin_mean AS mean_score, expected_rate, observed_rate,
  rate_low AS low, rate_high AS high, reference_rate
FROM bin_rows
ORDER BY CASE WHEN attribute = 'sex' THEN 1 ELSE 0 END, group_name, group_key, score_bin
