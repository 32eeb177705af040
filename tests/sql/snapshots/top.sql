/* fairsql 0.2.0: groups. On a large table, SET jit = off first */
/* Allowance for rounding: 1e-9, 1.0000000000001. Too small or too large to sum: 1e50. */
/* Rounds a number to its leading bits (Veltkamp): 2199023255553. */
WITH source_rows AS ( /* The columns in use. top reads them twice. */
  SELECT "loans"."sex" AS by_sex, "loans"."defaulted" AS label,
    CAST("loans"."risk" AS DOUBLE PRECISION) AS score
  FROM "loans"
  OFFSET CAST('0' AS BIGINT)
), row_cells AS ( /* Each row's cell. A score of NaN or infinity has none. */
  /* Each row's slice, and its score rounded to 12 bits (Veltkamp). */
  SELECT by_sex, label, score, CASE WHEN score BETWEEN -1e50 AND 1e50 THEN 0 END AS score_cell,
    CASE WHEN score BETWEEN -1e50 AND 1e50
           THEN score * 2199023255553e0 - (score * 2199023255553e0 - score) END AS band
  FROM source_rows
  OFFSET CAST('0' AS BIGINT)
), source_rows_2 AS ( /* The columns in use. top reads them twice. */
  SELECT CAST("loans"."risk" AS DOUBLE PRECISION) AS score
  FROM "loans"
  OFFSET CAST('0' AS BIGINT)
), banded_rows AS (
  /* Each row's slice, and its score rounded to 12 bits (Veltkamp). */
  SELECT
    CASE WHEN score BETWEEN -1e50 AND 1e50
           THEN score * 2199023255553e0 - (score * 2199023255553e0 - score) END AS band
  FROM source_rows_2
  OFFSET CAST('0' AS BIGINT)
), bands AS MATERIALIZED ( /* A first pass, for top: the rows in each band. */
  SELECT band, CAST(COUNT(band) AS DOUBLE PRECISION) AS band_size
  FROM banded_rows GROUP BY band
), running_bands AS MATERIALIZED ( /* The rows in it and above it. */
  SELECT band, SUM(band_size) OVER () AS whole, ROW_NUMBER() OVER (ORDER BY band DESC) AS nth_band,
    SUM(band_size) OVER (ORDER BY band DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS running
  FROM bands
), band_ends AS MATERIALIZED ( /* The highest band that does not fit whole. */
  SELECT nth_band,
    MAX(CASE WHEN NOT running <= whole * 3 / 100 * 1.0000000000001e0 THEN band END) OVER ()
      AS last_band_1
  FROM running_bands
), last_bands AS MATERIALIZED ( /* Once for each slice. */
  SELECT last_band_1
  FROM band_ends
  WHERE nth_band = 1
), sided_rows AS (
  /* Whether each score is above or below the band in which top ends, or else the score. */
  SELECT row_cells.*, CASE WHEN band IN (last_band_1) THEN score END AS close_score,
    CASE WHEN band < last_band_1 THEN -1
         WHEN band = last_band_1 THEN 0
         WHEN band IS NOT NULL THEN 1 END AS side_1
  FROM row_cells CROSS JOIN last_bands
  OFFSET CAST('0' AS BIGINT)
), scanned AS MATERIALIZED ( /* The second pass: the rows, counted by their raw values. */
  SELECT by_sex, label, score_cell, side_1, MIN(score) AS score_min, COUNT(*) AS n_rows
  FROM sided_rows GROUP BY by_sex, label, score_cell, side_1, close_score
), sized_cells AS MATERIALIZED ( /* Each cell's size and lowest score. */
  SELECT scanned.*, CASE WHEN side_1 IS NOT NULL THEN score_min END AS height,
    CAST(CASE WHEN side_1 IS NOT NULL THEN n_rows ELSE 0 END AS DOUBLE PRECISION) AS cell_size
  FROM scanned
), ranked_cells AS MATERIALIZED ( /* The rows up to it, from the highest score down. */
  SELECT sized_cells.*, SUM(cell_size) OVER () AS whole,
    SUM(cell_size) OVER (ORDER BY height DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)
      AS so_far FROM sized_cells
), tied_cells AS MATERIALIZED ( /* Equal scores are taken together, or not at all. */
  SELECT ranked_cells.*, MAX(so_far) OVER (PARTITION BY height) AS running
  FROM ranked_cells
), top_cells AS MATERIALIZED ( /* The smallest top that takes it. */
  SELECT tied_cells.*,
    CASE WHEN side_1 = 1 OR side_1 = 0 AND running <= whole * 3 / 100 * 1.0000000000001e0 THEN 1
         WHEN side_1 IS NOT NULL THEN 2 END AS top_cell FROM tied_cells
), placed AS MATERIALIZED ( /* The cells, without the scores that were kept apart. */
  SELECT by_sex, label, score_cell, top_cell, MIN(score_min) AS score_min,
    CAST(SUM(n_rows) AS BIGINT) AS n_rows
  FROM top_cells GROUP BY by_sex, label, score_cell, top_cell
), groupings AS (
  SELECT * FROM (VALUES ('(all)'), ('sex')) AS list(attribute)
), group_cells AS ( /* Each cell as text, once for each grouping. */
  SELECT score_cell, top_cell, n_rows, attribute, CAST(label AS TEXT) COLLATE "C" AS label,
    CASE WHEN attribute = 'sex'
           THEN CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                            OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
                       THEN CAST(by_sex AS TEXT) COLLATE "C" END END AS by_sex,
    CASE WHEN score_cell IS NOT NULL THEN score_min END AS score_min
  FROM placed CROSS JOIN groupings
), tally AS MATERIALIZED ( /* Counts and sums by group and raw outcome. */
  SELECT score_cell, top_cell, attribute, MIN(score_min) AS score_min,
    CAST(SUM(n_rows) AS BIGINT) AS n_rows, LOWER(TRIM(label)) AS label_text,
    CASE WHEN attribute = 'sex' THEN COALESCE(by_sex, '(missing)') ELSE '(all)' END AS group_name,
    CASE WHEN attribute = 'sex'
           THEN 'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null')
         ELSE '(all)' END AS group_key,
    CASE WHEN label
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(label AS DOUBLE PRECISION) END AS label_number
  FROM group_cells GROUP BY by_sex, label, score_cell, top_cell, attribute
), readings AS MATERIALIZED ( /* 1, true and Yes are 1. NULL is missing, and -1 is invalid. */
  SELECT tally.*, MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero,
    CASE WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 1
         WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END AS label
  FROM tally
), outcomes AS MATERIALIZED ( /* Each cell's weight, and what makes it invalid. */
  SELECT readings.*, CAST(n_rows AS DOUBLE PRECISION) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative' END AS flaw
  FROM readings
), decisions AS (
  /* The cells of the scores that reach the cut are predicted positive. */
  SELECT outcomes.*, CASE WHEN top_cell <= 1 THEN 1 WHEN top_cell > 1 THEN 0 END AS prediction
  FROM outcomes
), counts AS MATERIALIZED ( /* Each group's counts. One flawed outcome puts all in doubt. */
  SELECT attribute, group_key, group_name, SUM(weight) AS n,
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
    SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid,
    MIN(CASE WHEN flaw IS NULL AND prediction = 1 THEN score_min END) AS lowest_taken
  FROM decisions GROUP BY attribute, group_key, group_name
), slice_counts AS MATERIALIZED ( /* Slice totals. */
  SELECT counts.*, SUM(n_selected) OVER (PARTITION BY attribute) AS positive_rows,
    SUM(tp + fp) OVER (PARTITION BY attribute) AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER (PARTITION BY attribute) AS negative_rows,
    SUM(tn + fn) OVER (PARTITION BY attribute) AS negative_labels,
    MIN(lowest_taken) OVER (PARTITION BY attribute) AS cut,
    SUM(n_selected) OVER (PARTITION BY attribute)
      / NULLIF(SUM(n_with_prediction) OVER (PARTITION BY attribute), 0) AS share_taken FROM counts
), slice_facts AS MATERIALIZED ( /* Unlabelled: under a tenth of the other decision's share. */
  /* Each group's metrics. An empty denominator gives NULL. */
  SELECT slice_counts.*, tp / NULLIF(tp + fn, 0) AS tpr,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND positive_rows >= 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND negative_rows >= 10 - 1e-9 THEN 'negative' END AS unlabelled_side FROM slice_counts
)
SELECT attribute, group_name, group_key, CAST(n AS BIGINT) AS n,
  CAST(n_missing_label AS BIGINT) AS n_missing_label,
  CAST(n_missing_prediction AS BIGINT) AS n_missing_prediction,
  CAST(n_missing_score AS BIGINT) AS n_missing_score, CAST(n_invalid AS BIGINT) AS n_invalid,
  CAST(tp AS BIGINT) AS tp, CAST(fp AS BIGINT) AS fp, CAST(tn AS BIGINT) AS tn,
  CAST(fn AS BIGINT) AS fn,
  CASE WHEN share_taken = 0 THEN NULL
       WHEN unlabelled_side = 'positive' THEN NULL
       WHEN unlabelled_side = 'negative' THEN NULL
       ELSE tpr END AS tpr,
  CAST(n_selected AS BIGINT) AS n_selected, CAST(n_positive AS BIGINT) AS n_positive, cut,
  share_taken
FROM slice_facts ORDER BY CASE WHEN attribute = 'sex' THEN 1 ELSE 0 END, group_name, group_key
