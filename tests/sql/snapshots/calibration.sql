/* fairsql 0.1.0: calibration. On a large table, SET jit = off first */
WITH source_rows AS (
  /* The columns in use. Nothing else reads the source. */
  SELECT
    "loans"."sex" AS by_sex,
    "loans"."defaulted" AS label,
    CAST("loans"."risk" AS DOUBLE PRECISION) AS score
  FROM "loans"
  OFFSET CAST('0' AS BIGINT)
), row_cells AS (
  /* The cell that each row falls in. A score of NaN or infinity has none. */
  SELECT
    source_rows.*,
    CASE
      WHEN score BETWEEN -1e50 AND 1 THEN WIDTH_BUCKET(
        score,
        CAST(ARRAY[0, 0.1e0, 0.2e0, 0.3e0, 0.4e0, 0.5e0, 0.6e0, 0.7e0, 0.8e0, 0.9e0] AS DOUBLE PRECISION[])
      )
      WHEN score BETWEEN -1e50 AND 1e50 THEN 11
    END AS score_cell,
    CASE WHEN ABS(score) BETWEEN 1e-50 AND 1e51 THEN score ELSE 0 END AS summed_score
  FROM source_rows
  OFFSET CAST('0' AS BIGINT)
), scanned AS MATERIALIZED (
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
), spelt AS MATERIALIZED (
  /* Values as text, so that what follows suits any column type. */
  SELECT
    CAST(by_sex AS TEXT) COLLATE "C" AS by_sex,
    CAST(label AS TEXT) COLLATE "C" AS label,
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
), tally AS MATERIALIZED (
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
), readings AS MATERIALIZED (
  /* Outcomes as folded text and as numbers, so that 1, 1.0, true and Yes agree. */
  SELECT
    tally.*,
    LOWER(TRIM(label)) AS label_text,
    CASE
      WHEN label ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
      THEN CAST(label AS DOUBLE PRECISION)
    END AS label_number,
    CASE WHEN attribute = 'sex' AND by_sex IS NULL THEN 0 ELSE 1 END AS may_be_reference
  FROM tally
), classified AS MATERIALIZED (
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
), surveyed AS MATERIALIZED (
  /* What the whole table holds. */
  SELECT
    classified.*,
    MAX(CASE WHEN label_reading = 'invalid' THEN 1 ELSE 0 END) OVER () AS any_label_invalid,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero,
    MAX(CASE WHEN label_number = -1 THEN 1 ELSE 0 END) OVER () AS any_label_minus_one,
    MAX(CASE WHEN score_min < 0 OR score_min > 1 THEN 1 ELSE 0 END) OVER () AS unscaled
  FROM classified
), validated AS MATERIALIZED (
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
), decisions AS (
  /* Each cell's label and prediction, and its score bin (-1 for none). */
  SELECT
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled,
    CASE WHEN is_valid = 1 THEN label_reading ELSE 'invalid' END AS label,
    CASE
      WHEN is_valid = 1
      THEN CASE WHEN score_min >= 0.5e0 THEN 'positive' WHEN score_min < 0.5e0 THEN 'negative' ELSE 'missing' END
      ELSE 'invalid'
    END AS prediction,
    CAST(n_rows AS DOUBLE PRECISION) AS n_rows,
    CAST(n_rows AS DOUBLE PRECISION) AS weight,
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
), counts AS MATERIALIZED (
  /* The confusion counts and score sums. */
  SELECT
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
    SUM(CASE WHEN score_bin >= 0 AND label = 'positive' THEN weight ELSE 0 END) AS scored_positive,
    SUM(CASE WHEN score_bin >= 0 AND label = 'positive' THEN score_sum ELSE 0 END) AS score_sum_positive,
    SUM(CASE WHEN score_bin >= 0 AND label = 'positive' THEN score_squares ELSE 0 END) AS score_squares_positive,
    SUM(CASE WHEN score_bin >= 0 AND label = 'negative' THEN weight ELSE 0 END) AS scored_negative,
    SUM(CASE WHEN score_bin >= 0 AND label = 'negative' THEN score_sum ELSE 0 END) AS score_sum_negative,
    SUM(CASE WHEN score_bin >= 0 AND label = 'negative' THEN score_squares ELSE 0 END) AS score_squares_negative,
    SUM(CASE WHEN score_bin = -1 AND label <> 'invalid' THEN weight ELSE 0 END) AS n_missing_score,
    SUM(CASE WHEN label = 'invalid' THEN n_rows ELSE 0 END) AS n_invalid
  FROM decisions
  GROUP BY
    attribute,
    group_key,
    group_name,
    may_be_reference,
    problem,
    unscaled,
    score_bin
), sized AS MATERIALIZED (
  /* Each group's size. */
  SELECT
    counts.*,
    SUM(n) OVER (PARTITION BY attribute, group_key) AS group_size
  FROM counts
), referenced AS MATERIALIZED (
  /* The reference is the largest group that may be one; ties break by name. */
  SELECT
    sized.*,
    CASE
      WHEN may_be_reference = 1
      AND DENSE_RANK() OVER (PARTITION BY attribute ORDER BY may_be_reference DESC, group_size DESC, group_name, group_key) = 1
      THEN 1
      ELSE 0
    END AS is_reference,
    CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z
  FROM sized
), bins AS MATERIALIZED (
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
    ) / NULLIF(scored_positive + scored_negative, 0) AS expected_rate
  FROM referenced
), bin_intervals AS MATERIALIZED (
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
), bin_pairs AS MATERIALIZED (
  /* Beside each bin, the reference's. */
  SELECT
    bin_intervals.*,
    CASE
      WHEN bin_trials < z * z THEN z / NULLIF(2 * SQRT(bin_trials), 0)
      ELSE (bin_rate_high - bin_rate_low) / 2
    END AS half_width,
    MAX(CASE WHEN is_reference = 1 THEN observed_rate END) OVER (PARTITION BY attribute, score_bin) AS reference_rate,
    MAX(
      CASE
        WHEN is_reference = 1 THEN CASE
          WHEN bin_trials < z * z THEN z / NULLIF(2 * SQRT(bin_trials), 0)
          ELSE (bin_rate_high - bin_rate_low) / 2
        END
      END
    ) OVER (PARTITION BY attribute, score_bin) AS reference_half_width
  FROM bin_intervals
), edges AS (
  SELECT
    *
  FROM (VALUES
    (0, 0, 0.1),
    (1, 0.1, 0.2),
    (2, 0.2, 0.3),
    (3, 0.3, 0.4),
    (4, 0.4, 0.5),
    (5, 0.5, 0.6),
    (6, 0.6, 0.7),
    (7, 0.7, 0.8),
    (8, 0.8, 0.9),
    (9, 0.9, 1)) AS list(edge_bin, edge_low, edge_high)
), bin_rows AS MATERIALIZED (
  /* Each bin's edges. */
  SELECT
    bin_pairs.*,
    edges.*
  FROM bin_pairs
  JOIN edges
    ON edge_bin = score_bin
)
SELECT
  attribute,
  group_name,
  group_key,
  CAST(edge_low AS DOUBLE PRECISION) AS bin_low,
  CAST(edge_high AS DOUBLE PRECISION) AS bin_high,
  CAST(bin_n AS BIGINT) AS n,
  bin_mean AS mean_score,
  expected_rate,
  observed_rate,
  bin_rate_low AS low,
  bin_rate_high AS high,
  reference_rate
FROM bin_rows
WHERE
  bin_n > 0 AND unscaled = 0
ORDER BY
  CASE bin_rows.attribute WHEN '(all)' THEN 0 WHEN 'sex' THEN 1 END,
  bin_rows.group_name,
  bin_rows.group_key,
  bin_rows.score_bin
