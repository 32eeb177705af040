/* fairsql 0.2.0: drivers. On a large table, SET jit = off first */
/* Allowance for rounding: 1e-9. Keeps a step apart: OFFSET 0. */
WITH scanned AS MATERIALIZED ( /* The one scan: the rows, counted by their raw values. */
  SELECT "loans"."sex" AS by_sex, "loans"."branch" AS in_branch, "loans"."defaulted" AS label,
    "loans"."declined" AS prediction, COUNT(*) AS n_rows
  FROM "loans" GROUP BY "loans"."sex", "loans"."branch", "loans"."defaulted", "loans"."declined"
), group_cells AS ( /* Each cell as text, once for each grouping. */
  SELECT n_rows, CAST(label AS TEXT) COLLATE "C" AS label,
    CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
           THEN CAST(by_sex AS TEXT) COLLATE "C" END AS by_sex,
    CASE WHEN CAST(in_branch AS TEXT) <> 'NaN'
                OR NOT CAST(PG_TYPEOF(in_branch) AS TEXT) ~ '^(real|double|numeric)'
           THEN CAST(in_branch AS TEXT) COLLATE "C" END AS in_branch,
    CAST(prediction AS TEXT) COLLATE "C" AS prediction
  FROM scanned
), tally AS MATERIALIZED ( /* Counts and sums by group and raw outcome. */
  SELECT by_sex, CAST(SUM(n_rows) AS BIGINT) AS n_rows, COALESCE(by_sex, '(missing)') AS group_name,
    'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null') AS group_key,
    'branch=' || COALESCE(REPLACE(REPLACE(in_branch, '%', '%25'), '&', '%26'), '%null') AS stratum,
    LOWER(TRIM(label)) AS label_text, LOWER(TRIM(prediction)) AS prediction_text,
    CASE WHEN label
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(label AS DOUBLE PRECISION) END AS label_number,
    CASE WHEN prediction
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(prediction AS DOUBLE PRECISION) END AS prediction_number
  FROM group_cells GROUP BY by_sex, in_branch, label, prediction
), readings AS ( /* 1, true and Yes are 1. NULL is missing, and -1 is invalid. */
  SELECT tally.*, CASE WHEN by_sex IS NULL THEN 0 ELSE 1 END AS eligible,
    CASE WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 1
         WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END AS label,
    CASE WHEN prediction_text IN ('true', 't', 'yes', 'y') OR prediction_number = 1 THEN 1
         WHEN prediction_text IN ('false', 'f', 'no', 'n') OR prediction_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(prediction_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END
      AS prediction,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero,
    MAX(CASE WHEN prediction_number = 0 THEN 1 ELSE 0 END) OVER () AS any_prediction_zero FROM tally
), outcomes AS ( /* Each cell's weight, and what makes it invalid. */
  SELECT readings.*, CAST(n_rows AS DOUBLE PRECISION) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative'
         WHEN prediction = -1 OR (prediction_number = -1 AND any_prediction_zero = 1)
           THEN 'the prediction column holds values that are not known as positive or negative' END
      AS flaw FROM readings OFFSET 0
), counts AS MATERIALIZED ( /* Each group's counts. One flawed outcome puts all in doubt. */
  SELECT group_key, stratum, group_name, eligible, SUM(weight) AS n,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 1 THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 0 THEN weight ELSE 0 END) AS fn,
    SUM(CASE WHEN flaw IS NULL AND prediction = 1 THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END) AS n_with_prediction,
    SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid,
    MIN(MIN(NULLIF(flaw, 'unusable number'))) OVER () AS problem
  FROM outcomes GROUP BY group_key, stratum, group_name, eligible
), numbered_strata AS ( /* A number for each stratum. */
  SELECT counts.*, DENSE_RANK() OVER (ORDER BY stratum) AS stratum_number
  FROM counts
), skipped_strata AS (
  /* The numbers that each row stands for: its own, and any skipped beside it. */
  SELECT numbered_strata.*, MAX(stratum_number) OVER () AS n_strata,
    COALESCE(MAX(stratum_number) OVER (PARTITION BY group_key ORDER BY stratum_number ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0)
      + 1 AS listed_number,
    CASE WHEN stratum_number = MAX(stratum_number) OVER (PARTITION BY group_key)
           THEN MAX(stratum_number) OVER ()
         ELSE stratum_number END AS last_number FROM numbered_strata
), steps_2 AS (SELECT * FROM (VALUES
    (0), (1024), (2048), (3072), (4096), (5120), (6144), (7168), (8192), (9216), (10240), (11264),
    (12288), (13312), (14336), (15360), (16384), (17408), (18432), (19456), (20480), (21504),
    (22528), (23552), (24576), (25600), (26624), (27648), (28672), (29696), (30720), (31744)
  ) AS list(step_2)
), stratum_blocks AS ( /* A row for each of those numbers, 1,024 at a time. */
  SELECT group_key, stratum, group_name, eligible, n, tp, fp, tn, fn, n_selected, n_with_prediction,
    n_invalid, problem, stratum_number, n_strata, last_number,
    listed_number + step_2 AS listed_number
  FROM skipped_strata CROSS JOIN steps_2
  WHERE listed_number + step_2 <= last_number OFFSET 0
), steps_1 AS (SELECT * FROM (VALUES
    (0), (32), (64), (96), (128), (160), (192), (224), (256), (288), (320), (352), (384), (416),
    (448), (480), (512), (544), (576), (608), (640), (672), (704), (736), (768), (800), (832),
    (864), (896), (928), (960), (992)
  ) AS list(step_1)
), stratum_blocks_2 AS ( /* A row for each of those numbers, 32 at a time. */
  SELECT group_key, stratum, group_name, eligible, n, tp, fp, tn, fn, n_selected, n_with_prediction,
    n_invalid, problem, stratum_number, n_strata, last_number,
    listed_number + step_1 AS listed_number
  FROM stratum_blocks CROSS JOIN steps_1
  WHERE listed_number + step_1 <= last_number OFFSET 0
), steps_0 AS (SELECT * FROM (VALUES
    (0), (1), (2), (3), (4), (5), (6), (7), (8), (9), (10), (11), (12), (13), (14), (15), (16), (17),
    (18), (19), (20), (21), (22), (23), (24), (25), (26), (27), (28), (29), (30), (31)
  ) AS list(step_0)
), listed_strata AS ( /* A row for each of those numbers, 1 at a time. */
  SELECT group_key, stratum, group_name, eligible, n, tp, fp, tn, fn, n_selected, n_with_prediction,
    n_invalid, problem, stratum_number, n_strata, listed_number + step_0 AS listed_number
  FROM stratum_blocks_2 CROSS JOIN steps_0
  WHERE listed_number + step_0 <= last_number OFFSET 0
), every_stratum AS ( /* A stratum that the group lacks has no rows in it. */
  SELECT group_key, group_name, eligible, problem, n_strata,
    MAX(CASE WHEN listed_number = stratum_number THEN stratum END)
      OVER (PARTITION BY listed_number) AS stratum,
    CASE WHEN listed_number = stratum_number THEN n ELSE 0 END AS n,
    CASE WHEN listed_number = stratum_number THEN tp ELSE 0 END AS tp,
    CASE WHEN listed_number = stratum_number THEN fp ELSE 0 END AS fp,
    CASE WHEN listed_number = stratum_number THEN tn ELSE 0 END AS tn,
    CASE WHEN listed_number = stratum_number THEN fn ELSE 0 END AS fn,
    CASE WHEN listed_number = stratum_number THEN n_selected ELSE 0 END AS n_selected,
    CASE WHEN listed_number = stratum_number THEN n_with_prediction ELSE 0 END AS n_with_prediction,
    CASE WHEN listed_number = stratum_number THEN n_invalid ELSE 0 END AS n_invalid
  FROM listed_strata
), slice_counts AS ( /* Slice totals. Each group's size. */
  SELECT every_stratum.*, SUM(n_selected) OVER () AS positive_rows,
    SUM(n_with_prediction) OVER (PARTITION BY stratum) / NULLIF(SUM(n_with_prediction) OVER (), 0)
      AS share_n_with_prediction,
    SUM(fp + tn) OVER (PARTITION BY stratum) / NULLIF(SUM(fp + tn) OVER (), 0) AS share_fp_tn,
    SUM(tp + fp) OVER () AS positive_labels, SUM(tn + fn) OVER () AS negative_labels,
    SUM(n_with_prediction - n_selected) OVER () AS negative_rows,
    SUM(n) OVER (PARTITION BY group_key) AS group_size FROM every_stratum
), slice_facts AS ( /* Unlabelled: under a tenth of the other decision's share. */
  /* The reference is the largest eligible group. */
  SELECT slice_counts.*,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND positive_rows >= 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND negative_rows >= 10 - 1e-9 THEN 'negative' END AS unlabelled_side,
    CASE WHEN DENSE_RANK() OVER (ORDER BY eligible DESC, group_size DESC, group_name, group_key)
                = 1 THEN eligible ELSE 0 END AS is_reference FROM slice_counts
), metric_list AS (SELECT * FROM (VALUES
    ('selection_rate', 1, 'no predictions'), ('fpr', 2, 'no negative labels')
  ) AS list(metric, metric_number, undefined_when)
), estimates AS ( /* A row for each group and metric. */
  SELECT group_key, stratum, group_name, n_invalid, problem, n_strata, is_reference, metric,
    metric_number, undefined_when,
    CASE WHEN metric = 'fpr' THEN fp + tn ELSE n_with_prediction END AS n,
    CASE WHEN unlabelled_side = 'positive' AND metric = 'fpr'
                OR unlabelled_side = 'negative' AND metric = 'fpr'
           THEN 'nearly all rows predicted ' || unlabelled_side || ' lack a label' END AS obstacle,
    CASE WHEN metric = 'fpr' THEN fp ELSE n_selected END AS numerator,
    CASE WHEN metric = 'fpr' THEN share_fp_tn ELSE share_n_with_prediction END AS share
  FROM slice_facts CROSS JOIN metric_list OFFSET 0
), metric_values AS ( /* An empty denominator gives NULL. */
  SELECT estimates.*, CASE WHEN obstacle IS NULL THEN numerator / NULLIF(n, 0) END AS estimate
  FROM estimates OFFSET 0
), stratum_pairs AS ( /* Beside each group's rows and rate in a stratum, the reference's. */
  SELECT group_key, stratum, group_name, n, problem, n_strata, is_reference, metric, metric_number,
    undefined_when, obstacle, share, estimate,
    SUM(n_invalid) OVER (PARTITION BY group_key, metric) AS n_invalid,
    MAX(CASE WHEN is_reference = 1 THEN n END) OVER (PARTITION BY metric, stratum) AS reference_n_here,
    MAX(CASE WHEN is_reference = 1 THEN estimate END) OVER (PARTITION BY metric, stratum)
      AS reference_rate,
    MAX(CASE WHEN is_reference = 1 THEN group_name END) OVER (PARTITION BY metric) AS reference_group,
    MAX(CASE WHEN is_reference = 1 THEN n_invalid END) OVER (PARTITION BY metric) AS reference_invalid,
    SUM(n) OVER (PARTITION BY group_key, metric) AS all_rows,
    SUM(n * estimate) OVER (PARTITION BY group_key, metric) AS raw_sum
  FROM metric_values
), raw_sums AS ( /* Both sides' rows and sums over all strata. */
  SELECT stratum_pairs.*, CASE WHEN n > 0 AND reference_n_here > 0 THEN share END AS shared,
    raw_sum / NULLIF(all_rows, 0) AS raw_value, n / NULLIF(all_rows, 0) AS stratum_share,
    SUM(reference_n_here) OVER (PARTITION BY group_key, metric) AS reference_all_rows,
    SUM(reference_n_here * reference_rate) OVER (PARTITION BY group_key, metric) AS reference_raw_sum
  FROM stratum_pairs
), raw_means AS ( /* Their raw means, and each one's share of its rows in the stratum. */
  SELECT raw_sums.*, reference_raw_sum / NULLIF(reference_all_rows, 0) AS reference_raw_value,
    reference_n_here / NULLIF(reference_all_rows, 0) AS reference_stratum_share,
    (raw_sum + reference_raw_sum) / NULLIF(all_rows + reference_all_rows, 0) AS both_value,
    SUM(shared) OVER (PARTITION BY group_key, metric) AS all_shared,
    SUM(CASE WHEN shared > 0 THEN stratum_share END) OVER (PARTITION BY group_key, metric)
      AS own_compared FROM raw_sums
), contributions AS ( /* What the stratum adds to the raw gap, and to the controlled one. */
  SELECT raw_means.*,
    SUM(CASE WHEN shared > 0 THEN reference_stratum_share END)
      OVER (PARTITION BY group_key, metric) AS their_compared,
    COALESCE(stratum_share * (estimate - both_value), 0)
      - COALESCE(reference_stratum_share * (reference_rate - both_value), 0) AS contribution,
    COALESCE((estimate - reference_rate) * shared / NULLIF(all_shared, 0), 0) AS within FROM raw_means
), summed_contributions AS ( /* The same over all strata. */
  SELECT contributions.*, LEAST(own_compared, their_compared) AS compared_share,
    ROW_NUMBER() OVER (PARTITION BY group_key, metric ORDER BY stratum) AS nth_stratum,
    SUM(within) OVER (PARTITION BY group_key, metric) AS all_within FROM contributions
), copies AS (
  SELECT * FROM (VALUES (1), (0)) AS list(is_whole)
), strata_and_whole AS ( /* Each stratum that either side has, and all of them together. */
  SELECT summed_contributions.*, is_whole,
    CASE WHEN problem IS NOT NULL THEN problem
         WHEN n_invalid > 0 OR reference_invalid > 0
           THEN 'invalid values in this group or its reference'
         WHEN obstacle IS NOT NULL THEN obstacle
         WHEN n_strata > 32768
           THEN 'control has more than 32,768 strata; band its columns with edges'
         WHEN reference_group IS NULL THEN 'there is no reference group'
         WHEN raw_value IS NULL THEN undefined_when
         WHEN reference_raw_value IS NULL THEN 'the reference has ' || undefined_when END AS why_not
  FROM summed_contributions CROSS JOIN copies
  WHERE
    is_reference = 0
      AND (is_whole = 1 AND nth_stratum = 1
             OR is_whole = 0 AND n + COALESCE(reference_n_here, 0) > 0) OFFSET 0
)
SELECT 'sex' AS attribute, group_name, group_key, metric,
  CASE WHEN is_whole = 1 THEN '(all)'
       ELSE CASE WHEN stratum = 'branch=(all)' THEN '"(all)"'
                 ELSE REPLACE(REPLACE(REPLACE(REPLACE(REPLACE('&' || stratum, '=(missing)', '="(missing)"'), '&branch=', ''), '%null', '(missing)'), '%26', '&'), '%25', '%')
              END END AS stratum,
  CASE WHEN why_not IS NULL
         THEN CASE WHEN is_whole = 1 THEN raw_value - reference_raw_value ELSE contribution END
    END AS contribution,
  CASE WHEN why_not IS NULL AND NOT compared_share < 0.5 - 1e-9
         THEN CASE WHEN is_whole = 1 THEN raw_value - reference_raw_value - all_within
                   ELSE contribution - within END END AS mix,
  CASE WHEN why_not IS NULL AND NOT compared_share < 0.5 - 1e-9
         THEN CASE WHEN is_whole = 1 THEN all_within ELSE within END END AS within,
  CASE WHEN why_not IS NULL
         THEN CASE WHEN is_whole = 1 THEN CAST(1 AS DOUBLE PRECISION) ELSE stratum_share END END
    AS stratum_share,
  CASE WHEN why_not IS NULL
         THEN CASE WHEN is_whole = 1 THEN CAST(1 AS DOUBLE PRECISION)
                   ELSE reference_stratum_share END END AS reference_stratum_share,
  CASE WHEN why_not IS NULL THEN CASE WHEN is_whole = 1 THEN raw_value ELSE estimate END END AS value,
  CASE WHEN why_not IS NULL
         THEN CASE WHEN is_whole = 1 THEN reference_raw_value ELSE reference_rate END END
    AS reference_value, reference_group,
  CASE WHEN why_not IS NOT NULL THEN why_not
       WHEN all_shared IS NULL THEN 'no stratum in common with the reference'
       WHEN compared_share < 0.5 - 1e-9
         THEN 'only '
                || CAST(CAST(FLOOR(100 * compared_share + 1e-9) AS BIGINT) AS TEXT) COLLATE "C"
                || '% of one side is in strata that both have'
       WHEN is_whole = 0 AND n = 0 THEN 'the group lacks this stratum'
       WHEN is_whole = 0 AND reference_n_here = 0 THEN 'the reference lacks this stratum' END
    AS reason FROM strata_and_whole
ORDER BY group_name, group_key, metric_number, CASE WHEN is_whole = 0 THEN 1 ELSE 0 END,
  strata_and_whole.stratum
