/* fairsql 0.2.0: groups. On a large table, SET jit = off first */
/* Allowance for rounding: 1e-9, 1e-12, 1.0000000000001. */
/* Too small or too large to sum: 1e-50, 1e50, 1e51. */
/* Rounds a number to its leading bits (Veltkamp): 2199023255553. Keeps a step apart: OFFSET 0. */
WITH source_rows AS ( /* The columns in use. top reads them twice. */
  SELECT "loans"."sex" AS by_sex, "loans"."defaulted" AS label,
    CAST("loans"."risk" AS DOUBLE PRECISION) AS score
  FROM "loans" OFFSET CAST('0' AS BIGINT)
), row_cells AS ( /* Each row's cell. A score of NaN or infinity has none. */
  /* Each row's slice, and its score rounded to 12 bits (Veltkamp). */
  SELECT by_sex, label, score,
    CASE WHEN score BETWEEN -1e50 AND 1
           THEN WIDTH_BUCKET(score, CAST(ARRAY[0, 0.1e0, 0.2e0, 0.3e0, 0.4e0, 0.5e0, 0.6e0, 0.7e0, 0.8e0, 0.9e0] AS DOUBLE PRECISION[]))
         WHEN score BETWEEN -1e50 AND 1e50 THEN 11 END AS score_cell,
    CASE WHEN ABS(score) BETWEEN 1e-50 AND 1e51 THEN score ELSE 0 END AS summed_score,
    CASE WHEN score BETWEEN -1e50 AND 1e50
           THEN score * 2199023255553e0 - (score * 2199023255553e0 - score) END AS band
  FROM source_rows OFFSET CAST('0' AS BIGINT)
), source_rows_2 AS ( /* The columns in use. top reads them twice. */
  SELECT CAST("loans"."risk" AS DOUBLE PRECISION) AS score
  FROM "loans" OFFSET CAST('0' AS BIGINT)
), banded_rows AS ( /* Each row's slice, and its score rounded to 12 bits (Veltkamp). */
  SELECT
    CASE WHEN score BETWEEN -1e50 AND 1e50
           THEN score * 2199023255553e0 - (score * 2199023255553e0 - score) END AS band
  FROM source_rows_2 OFFSET CAST('0' AS BIGINT)
), bands AS MATERIALIZED ( /* A first pass, for top: the rows in each band. */
  SELECT band, CAST(COUNT(band) AS DOUBLE PRECISION) AS band_size, COUNT(band) AS band_rows
  FROM banded_rows GROUP BY band
), running_bands AS ( /* The rows in it and above it. */
  SELECT band, band_rows, SUM(band_size) OVER () AS whole,
    SUM(band_size) OVER (ORDER BY band DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS running,
    ROW_NUMBER() OVER (ORDER BY band DESC) AS nth_band
  FROM bands
), band_ends AS ( /* The highest band that does not fit whole. */
  SELECT nth_band, CAST(SUM(band_rows) OVER () AS DOUBLE PRECISION) AS first_pass_scores,
    CAST(SUM(CASE WHEN running <= whole * 3 / 100 * 1.0000000000001e0 THEN band_rows ELSE 0 END) OVER () AS DOUBLE PRECISION)
      AS first_pass_above,
    MAX(CASE WHEN NOT running <= whole * 3 / 100 * 1.0000000000001e0 THEN band END) OVER ()
      AS last_band_1 FROM running_bands
), last_bands AS MATERIALIZED ( /* Once for each slice. */
  SELECT first_pass_scores, first_pass_above, last_band_1
  FROM band_ends
  WHERE nth_band = 1
), sided_rows AS (
  /* Whether each score is above or below the band in which top ends, or else the score. */
  SELECT row_cells.*, first_pass_scores, first_pass_above,
    CASE WHEN band < last_band_1 THEN -1
         WHEN band = last_band_1 THEN 0
         WHEN band IS NOT NULL THEN 1 END AS side_1,
    CASE WHEN band IN (last_band_1) THEN score END AS close_score
  FROM row_cells CROSS JOIN last_bands OFFSET CAST('0' AS BIGINT)
), scanned AS MATERIALIZED ( /* The second pass: the rows, counted by their raw values. */
  SELECT by_sex, label, score_cell, side_1, MIN(score) AS score_min, COUNT(*) AS n_rows,
    SUM(summed_score) AS score_sum, SUM(summed_score * summed_score) AS score_squares,
    MAX(first_pass_scores) AS first_pass_scores, MAX(first_pass_above) AS first_pass_above
  FROM sided_rows GROUP BY by_sex, label, score_cell, side_1, close_score
), sized_cells AS ( /* Each cell's size and lowest score. */
  SELECT scanned.*, CASE WHEN side_1 IS NOT NULL THEN score_min END AS height,
    CAST(CASE WHEN side_1 IS NOT NULL THEN n_rows ELSE 0 END AS DOUBLE PRECISION) AS cell_size,
    SUM(CASE WHEN side_1 IS NOT NULL THEN n_rows ELSE 0 END) OVER () AS n_scores,
    SUM(CASE WHEN side_1 = 1 THEN n_rows ELSE 0 END) OVER () AS n_above FROM scanned
), ranked_cells AS ( /* The rows up to it, from the highest score down. */
  SELECT sized_cells.*, SUM(cell_size) OVER () AS whole,
    CASE WHEN n_scores <> COALESCE(first_pass_scores, 0)
                OR n_above <> COALESCE(first_pass_above, 0) THEN 'top' END AS fault,
    SUM(cell_size) OVER (ORDER BY height DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)
      AS so_far FROM sized_cells
), tied_cells AS ( /* Equal scores are taken together. Both passes must have read the same rows. */
  SELECT ranked_cells.*, MAX(so_far) OVER (PARTITION BY height) AS running
  FROM ranked_cells
), top_cells AS ( /* The smallest top that takes it. */
  SELECT tied_cells.*,
    CASE WHEN side_1 = 1 OR side_1 = 0 AND running <= whole * 3 / 100 * 1.0000000000001e0 THEN 1
         WHEN side_1 IS NOT NULL THEN 2 END AS top_cell FROM tied_cells OFFSET 0
), first_cuts AS ( /* The lowest score that each top takes in the first model. */
  SELECT top_cells.*, MAX(height) OVER (PARTITION BY top_cell) AS highest
  FROM top_cells
), placed AS MATERIALIZED ( /* The cells, without the scores that were kept apart. */
  SELECT by_sex, label, score_cell, fault, top_cell, MIN(score_min) AS score_min,
    CAST(SUM(n_rows) AS BIGINT) AS n_rows, SUM(score_sum) AS score_sum,
    SUM(score_squares) AS score_squares,
    SUM(CASE WHEN height = highest AND top_cell > 1 THEN cell_size ELSE 0 END) AS highest_tie
  FROM first_cuts GROUP BY by_sex, label, score_cell, fault, top_cell
), groupings AS (
  SELECT * FROM (VALUES ('(all)'), ('sex')) AS list(attribute)
), group_cells AS ( /* Each cell as text, once for each grouping. */
  SELECT score_cell, fault, top_cell, n_rows, highest_tie, attribute,
    CASE WHEN attribute = 'sex'
           THEN CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                            OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
                       THEN CAST(by_sex AS TEXT) COLLATE "C" END END AS by_sex,
    CAST(label AS TEXT) COLLATE "C" AS label,
    CASE WHEN score_cell IS NOT NULL THEN score_min END AS score_min,
    CASE WHEN score_cell IS NOT NULL THEN score_sum END AS score_sum,
    CASE WHEN score_cell IS NOT NULL THEN score_squares END AS score_squares
  FROM placed CROSS JOIN groupings
), tally AS MATERIALIZED ( /* Counts and sums by group and raw outcome. */
  SELECT score_cell, fault, top_cell, attribute, MIN(score_min) AS score_min,
    SUM(highest_tie) AS highest_tie, CAST(SUM(n_rows) AS BIGINT) AS n_rows,
    SUM(score_sum) AS score_sum, SUM(score_squares) AS score_squares,
    CASE WHEN attribute = 'sex' THEN COALESCE(by_sex, '(missing)') ELSE '(all)' END AS group_name,
    CASE WHEN attribute = 'sex'
           THEN 'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null')
         ELSE '(all)' END AS group_key,
    LOWER(TRIM(label)) AS label_text,
    CASE WHEN label
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(label AS DOUBLE PRECISION) END AS label_number
  FROM group_cells GROUP BY by_sex, label, score_cell, fault, top_cell, attribute
), readings AS ( /* 1, true and Yes are 1. NULL is missing, and -1 is invalid. */
  SELECT tally.*, MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero,
    CASE WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 1
         WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END AS label
  FROM tally
), outcomes AS ( /* Each cell's weight, and what makes it invalid. */
  SELECT readings.*, CAST(n_rows AS DOUBLE PRECISION) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative'
         WHEN fault IS NOT NULL THEN 'unusable number' END AS flaw,
    CASE WHEN label IS NOT NULL THEN 1 ELSE 0 END AS has_label FROM readings OFFSET 0
), range_counts AS ( /* Rows and labels between two cuts. */
  SELECT outcomes.*, SUM(weight) OVER (PARTITION BY attribute, score_cell, top_cell) AS range_rows,
    SUM(has_label * weight) OVER (PARTITION BY attribute, score_cell, top_cell) AS n_labels,
    SUM(weight) OVER (PARTITION BY attribute) AS slice_rows,
    SUM(has_label * weight) OVER (PARTITION BY attribute) AS slice_labels,
    SUM(score_sum) OVER (PARTITION BY attribute, score_cell, top_cell)
      / NULLIF(SUM(weight) OVER (PARTITION BY attribute, score_cell, top_cell), 0) AS range_mean,
    SUM(has_label * score_sum) OVER (PARTITION BY attribute, score_cell, top_cell) AS label_sum,
    SUM(score_squares) OVER (PARTITION BY attribute, score_cell, top_cell) AS range_squares FROM outcomes
), ranges AS (
  /* A range has under a tenth of over 10 labels due, or their mean is 0.1 SD and 5 errors off. */
  /* The cells of the scores that reach the cut are predicted positive. */
  SELECT range_counts.*, CASE WHEN top_cell <= 1 THEN 1 WHEN top_cell > 1 THEN 0 END AS prediction,
    CASE WHEN score_cell IS NOT NULL
                AND (range_rows * (slice_labels - n_labels) / NULLIF(slice_rows - range_rows, 0)
                       > GREATEST(10 * n_labels, 10)
                       OR POWER(label_sum / NULLIF(n_labels, 0) - range_mean, 2)
                            > (range_squares / NULLIF(range_rows, 0) * (1 + 1e-9)
                                 - POWER(range_mean, 2))
                                * GREATEST(0.01, 25 / NULLIF(n_labels, 0) - 25 / (range_rows + 10)))
           THEN 1 ELSE 0 END AS is_unlabelled FROM range_counts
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
    MIN(CASE WHEN flaw IS NULL AND prediction = 1 THEN score_min END) AS lowest_taken,
    SUM(CASE WHEN top_cell = 2 THEN highest_tie ELSE 0 END) AS next_tie,
    MAX(CASE WHEN prediction = 0 THEN 0 ELSE is_unlabelled END) AS unlabelled_positive_range,
    MAX(CASE WHEN prediction = 1 THEN 0 ELSE is_unlabelled END) AS unlabelled_negative_range
  FROM ranges GROUP BY attribute, group_key, group_name
), slice_counts AS ( /* Slice totals. */
  SELECT counts.*, SUM(n_selected) OVER (PARTITION BY attribute) AS positive_rows,
    SUM(tp + fp) OVER (PARTITION BY attribute) AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER (PARTITION BY attribute) AS negative_rows,
    SUM(tn + fn) OVER (PARTITION BY attribute) AS negative_labels,
    MAX(unlabelled_positive_range) OVER (PARTITION BY attribute) AS positive_range,
    MAX(unlabelled_negative_range) OVER (PARTITION BY attribute) AS negative_range,
    SUM(n_with_prediction) OVER (PARTITION BY attribute) AS slice_decided,
    SUM(n_selected + next_tie) OVER (PARTITION BY attribute) AS with_next,
    MIN(lowest_taken) OVER (PARTITION BY attribute) AS cut FROM counts
), slice_facts AS ( /* Unlabelled: under a tenth of the other decision's share. */
  SELECT slice_counts.*, positive_rows / NULLIF(slice_decided, 0) AS share_taken,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND positive_rows >= 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND negative_rows >= 10 - 1e-9 THEN 'negative' END AS unlabelled_side,
    CAST(CEIL(10000 * positive_rows / NULLIF(slice_decided, 0) * (1 - 1e-12)) AS DOUBLE PRECISION)
      AS slice_taken_as_top,
    CAST(CEIL(10000 * with_next / NULLIF(slice_decided, 0) * (1 - 1e-12)) AS DOUBLE PRECISION)
      AS with_next_as_top FROM slice_counts OFFSET 0
), slice_facts_2 AS ( /* Unlabelled: under a tenth of the other decision's share. */
  /* Each group's metrics. An empty denominator gives NULL. */
  SELECT slice_facts.*, tp / NULLIF(tp + fn, 0) AS tpr,
    CASE WHEN share_taken > 0 AND 200 * share_taken < 3 * (1 - 1e-9)
           THEN CASE WHEN with_next > positive_rows
                       THEN CAST(CAST(FLOOR(slice_taken_as_top / 100) AS BIGINT) AS TEXT)
                              COLLATE "C" || '.'
                              || SUBSTRING(CAST(CAST(100 + slice_taken_as_top - 100 * FLOOR(slice_taken_as_top / 100) AS BIGINT) AS TEXT) COLLATE "C" FROM 2 FOR 2)
                              || '%' || ' or '
                              || CAST(CAST(FLOOR(with_next_as_top / 100) AS BIGINT) AS TEXT)
                                   COLLATE "C" || '.'
                                   || SUBSTRING(CAST(CAST(100 + with_next_as_top - 100 * FLOOR(with_next_as_top / 100) AS BIGINT) AS TEXT) COLLATE "C" FROM 2 FOR 2)
                                   || '%'
                     ELSE CAST(CAST(FLOOR(slice_taken_as_top / 100) AS BIGINT) AS TEXT) COLLATE "C"
                            || '.'
                            || SUBSTRING(CAST(CAST(100 + slice_taken_as_top - 100 * FLOOR(slice_taken_as_top / 100) AS BIGINT) AS TEXT) COLLATE "C" FROM 2 FOR 2)
                            || '%' END END AS tops_that_work FROM slice_facts OFFSET 0
)
SELECT attribute, group_name, group_key, CAST(n AS BIGINT) AS n,
  CAST(n_missing_label AS BIGINT) AS n_missing_label,
  CAST(n_missing_prediction AS BIGINT) AS n_missing_prediction,
  CAST(n_missing_score AS BIGINT) AS n_missing_score, CAST(n_invalid AS BIGINT) AS n_invalid,
  CAST(tp AS BIGINT) AS tp, CAST(fp AS BIGINT) AS fp, CAST(tn AS BIGINT) AS tn,
  CAST(fn AS BIGINT) AS fn,
  CASE WHEN share_taken = 0 THEN NULL
       WHEN tops_that_work IS NOT NULL THEN NULL
       WHEN unlabelled_side = 'positive' OR positive_range = 1 THEN NULL
       WHEN unlabelled_side = 'negative' OR negative_range = 1 THEN NULL
       ELSE tpr END AS tpr,
  CAST(n_selected AS BIGINT) AS n_selected, CAST(n_positive AS BIGINT) AS n_positive, cut,
  share_taken
FROM slice_facts_2 ORDER BY CASE WHEN attribute = 'sex' THEN 1 ELSE 0 END, group_name, group_key
