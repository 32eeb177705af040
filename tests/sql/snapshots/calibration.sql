/* fairsql 0.2.0: calibration. On a large table, SET jit = off first */
/* Too small or too large to sum: 1e-50, 1e50, 1e51. */
WITH source_rows AS ( /* The columns in use. Nothing else reads the source. */
  SELECT "loans"."sex" AS by_sex, "loans"."defaulted" AS label,
    CAST("loans"."risk" AS DOUBLE PRECISION) AS score
  FROM "loans" OFFSET CAST('0' AS BIGINT)
), row_cells AS ( /* Each row's cell. A score of NaN or infinity has none. */
  SELECT by_sex, label, score,
    CASE WHEN score BETWEEN -1e50 AND 1
           THEN WIDTH_BUCKET(score, CAST(ARRAY[0, 0.1e0, 0.2e0, 0.3e0, 0.4e0, 0.5e0, 0.6e0, 0.7e0, 0.8e0, 0.9e0] AS DOUBLE PRECISION[]))
         WHEN score BETWEEN -1e50 AND 1e50 THEN 11 END AS score_cell,
    CASE WHEN ABS(score) BETWEEN 1e-50 AND 1e51 THEN score ELSE 0 END AS summed_score
  FROM source_rows OFFSET CAST('0' AS BIGINT)
), scanned AS MATERIALIZED ( /* The one scan: the rows, counted by their raw values. */
  SELECT by_sex, label, score_cell, COUNT(*) AS n_rows, SUM(summed_score) AS score_sum,
    MIN(score) AS score_min, MAX(score) AS score_max
  FROM row_cells GROUP BY by_sex, label, score_cell
), groupings AS (
  SELECT * FROM (VALUES ('(all)'), ('sex')) AS list(attribute)
), group_cells AS ( /* Each cell as text, once for each grouping. */
  SELECT score_cell, n_rows, attribute, CAST(label AS TEXT) COLLATE "C" AS label,
    CASE WHEN attribute = 'sex'
           THEN CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                            OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
                       THEN CAST(by_sex AS TEXT) COLLATE "C" END END AS by_sex,
    CASE WHEN score_cell IS NOT NULL THEN score_sum END AS score_sum,
    CASE WHEN score_cell IS NOT NULL THEN score_min END AS score_min,
    CASE WHEN score_cell IS NOT NULL THEN score_max END AS score_max
  FROM scanned CROSS JOIN groupings
), tally AS MATERIALIZED ( /* Counts and sums by group and raw outcome. */
  SELECT by_sex, score_cell, attribute, CAST(SUM(n_rows) AS BIGINT) AS n_rows,
    SUM(score_sum) AS score_sum, MIN(score_min) AS score_min, MAX(score_max) AS score_max,
    CASE WHEN attribute = 'sex' THEN COALESCE(by_sex, '(missing)') ELSE '(all)' END AS group_name,
    CASE WHEN attribute = 'sex'
           THEN 'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null')
         ELSE '(all)' END AS group_key,
    LOWER(TRIM(label)) AS label_text,
    CASE WHEN label
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(label AS DOUBLE PRECISION) END AS label_number
  FROM group_cells GROUP BY by_sex, label, score_cell, attribute
), readings AS ( /* 1, true and Yes are 1. NULL is missing, and -1 is invalid. */
  SELECT tally.*, CASE WHEN by_sex IS NULL AND attribute = 'sex' THEN 0 ELSE 1 END AS eligible,
    CASE WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 1
         WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END AS label,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero FROM tally
), outcomes AS ( /* Each cell's weight, and what makes it invalid. */
  SELECT readings.*, CAST(n_rows AS DOUBLE PRECISION) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative' END AS flaw,
    CASE WHEN score_cell IS NULL THEN -1 ELSE LEAST(GREATEST(score_cell - 1, 0), 9) END AS score_bin,
    MAX(CASE WHEN score_min < 0 OR score_max > 1 THEN 1 ELSE 0 END) OVER () AS unscaled FROM readings
), scored_labels AS (
  SELECT outcomes.*, CASE WHEN flaw IS NULL AND score_bin >= 0 THEN label END AS scored_label
  FROM outcomes
), counts AS MATERIALIZED ( /* Each group's counts. One flawed outcome puts all in doubt. */
  SELECT attribute, group_key, score_bin, group_name, eligible, unscaled, SUM(weight) AS n,
    SUM(CASE WHEN scored_label = 1 THEN weight ELSE 0 END) AS scored_positive,
    SUM(CASE WHEN scored_label = 1 THEN score_sum ELSE 0 END) AS score_sum_positive,
    SUM(CASE WHEN scored_label = 0 THEN weight ELSE 0 END) AS scored_negative,
    SUM(CASE WHEN scored_label = 0 THEN score_sum ELSE 0 END) AS score_sum_negative
  FROM scored_labels GROUP BY attribute, group_key, score_bin, group_name, eligible, unscaled
), group_sizes AS ( /* Each group's size. */
  SELECT counts.*, SUM(n) OVER (PARTITION BY attribute, group_key) AS group_size
  FROM counts
), bin_rates AS ( /* The reference is the largest eligible group. */
  /* z is the normal quantile for 95%. Each bin's rates. */
  SELECT group_sizes.*, CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z,
    CASE WHEN DENSE_RANK()
                OVER (PARTITION BY attribute
                      ORDER BY eligible DESC, group_size DESC, group_name, group_key) = 1
           THEN eligible ELSE 0 END AS is_reference,
    scored_positive + scored_negative AS labelled,
    scored_positive / NULLIF(scored_positive + scored_negative, 0) AS observed_rate,
    (score_sum_positive + score_sum_negative) / NULLIF(scored_positive + scored_negative, 0) AS bin_mean
  FROM group_sizes
), bin_spreads AS ( /* How much each bin varies. Beside each, the reference's. */
  SELECT bin_rates.*,
    labelled * POWER(observed_rate, 2)
      / (labelled * observed_rate + z * z / 2
           + z * SQRT(ABS(labelled * observed_rate * (1 - observed_rate) + z * z / 4))) AS rate_low,
    1 - labelled * POWER(1 - observed_rate, 2)
          / (labelled * (1 - observed_rate) + z * z / 2
               + z * SQRT(ABS(labelled * observed_rate * (1 - observed_rate) + z * z / 4))) AS rate_high,
    MAX(CASE WHEN is_reference = 1 THEN observed_rate END) OVER (PARTITION BY attribute, score_bin)
      AS reference_rate FROM bin_rates
), edges AS (SELECT * FROM (VALUES
    (0, 0, 0.1), (1, 0.1, 0.2), (2, 0.2, 0.3), (3, 0.3, 0.4), (4, 0.4, 0.5), (5, 0.5, 0.6),
    (6, 0.6, 0.7), (7, 0.7, 0.8), (8, 0.8, 0.9), (9, 0.9, 1)
  ) AS list(bin_number, lower_edge, upper_edge)
), bin_rows AS ( /* The bins that have rows, with their edges. */
  SELECT bin_spreads.*, CAST(lower_edge AS DOUBLE PRECISION) AS bin_low,
    CAST(upper_edge AS DOUBLE PRECISION) AS bin_high
  FROM bin_spreads
  JOIN edges
    ON bin_number = score_bin
  WHERE labelled > 0 AND unscaled = 0
)
SELECT attribute, group_name, group_key, bin_low, bin_high, CAST(labelled AS BIGINT) AS n,
  bin_mean AS mean_score, bin_mean AS expected_rate, observed_rate, rate_low AS low,
  rate_high AS high, reference_rate
FROM bin_rows
ORDER BY CASE WHEN attribute = 'sex' THEN 1 ELSE 0 END, group_name, group_key, score_bin
