/* fairsql 0.2.0: drivers. On a large table, SET jit = off first */
WITH scanned AS MATERIALIZED (
  /* The one scan: the rows, counted by their raw values. */
  SELECT "loans"."sex" AS by_sex, "loans"."branch" AS in_branch, "loans"."defaulted" AS label,
    "loans"."declined" AS prediction, COUNT(*) AS n_rows
  FROM "loans"
  GROUP BY "loans"."sex", "loans"."branch", "loans"."defaulted", "loans"."declined"
), groupings AS (
  SELECT * FROM (VALUES ('(all)'), ('sex')) AS list(attribute)
), group_cells AS (
  /* Each cell as text, once for every grouping, with the other attributes blanked. */
  SELECT n_rows, attribute,
    CASE WHEN attribute = 'sex'
           THEN CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                            OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
                       THEN CAST(by_sex AS TEXT) COLLATE "C" END END AS by_sex,
    CASE WHEN CAST(in_branch AS TEXT) <> 'NaN'
                OR NOT CAST(PG_TYPEOF(in_branch) AS TEXT) ~ '^(real|double|numeric)'
           THEN CAST(in_branch AS TEXT) COLLATE "C" END AS in_branch,
    CAST(label AS TEXT) COLLATE "C" AS label, CAST(prediction AS TEXT) COLLATE "C" AS prediction
  FROM scanned CROSS JOIN groupings
), tally AS MATERIALIZED (
  /* Counts and sums by group and raw outcome. All else derives from these. */
  SELECT by_sex, attribute, CAST(SUM(n_rows) AS BIGINT) AS n_rows,
    CASE WHEN attribute = 'sex' THEN COALESCE(by_sex, '(missing)') ELSE '(all)' END AS group_name,
    CASE WHEN attribute = 'sex'
           THEN 'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null')
         ELSE '(all)' END AS group_key,
    'branch=' || COALESCE(REPLACE(REPLACE(in_branch, '%', '%25'), '&', '%26'), '%null') AS stratum,
    LOWER(TRIM(label)) AS label_text, LOWER(TRIM(prediction)) AS prediction_text,
    CASE WHEN label
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(label AS DOUBLE PRECISION) END AS label_number,
    CASE WHEN prediction
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(prediction AS DOUBLE PRECISION) END AS prediction_number
  FROM group_cells
  GROUP BY by_sex, in_branch, label, prediction, attribute
), readings AS MATERIALIZED (
  /* 1, 1.0, true and Yes are all 1. NULL is missing, and -1 is invalid. */
  SELECT attribute, n_rows, group_name, group_key, stratum, label_number, prediction_number,
    CASE WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 1
         WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END
      AS label,
    CASE WHEN prediction_text IN ('true', 't', 'yes', 'y') OR prediction_number = 1 THEN 1
         WHEN prediction_text IN ('false', 'f', 'no', 'n') OR prediction_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(prediction_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END
      AS prediction,
    CASE WHEN by_sex IS NULL AND attribute = 'sex' THEN 0 ELSE 1 END AS eligible,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero,
    MAX(CASE WHEN prediction_number = 0 THEN 1 ELSE 0 END) OVER () AS any_prediction_zero
  FROM tally
), outcomes AS MATERIALIZED (
  /* Each cell's weight and bin, and what makes it invalid, if anything. */
  SELECT label, prediction, attribute, group_name, group_key, stratum, eligible,
    CAST(n_rows AS DOUBLE PRECISION) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative'
         WHEN prediction = -1 OR (prediction_number = -1 AND any_prediction_zero = 1)
           THEN 'the prediction column holds values that are not known as positive or negative' END
      AS flaw
  FROM readings
), problems AS MATERIALIZED (
  /* A flaw in an outcome puts every group in doubt. */
  SELECT label, prediction, attribute, group_name, group_key, stratum, eligible, weight, flaw,
    MIN(flaw) OVER () AS problem
  FROM outcomes
), counts AS MATERIALIZED (
  /* Each group's counts and sums. */
  SELECT attribute, group_key, stratum, group_name, eligible, problem, SUM(weight) AS n,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 1 THEN weight ELSE 0 END) AS tp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 1 THEN weight ELSE 0 END) AS fp,
    SUM(CASE WHEN flaw IS NULL AND label = 0 AND prediction = 0 THEN weight ELSE 0 END) AS tn,
    SUM(CASE WHEN flaw IS NULL AND label = 1 AND prediction = 0 THEN weight ELSE 0 END) AS fn,
    SUM(CASE WHEN flaw IS NULL AND prediction = 1 THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END)
      AS n_with_prediction
  FROM problems
  GROUP BY attribute, group_key, stratum, group_name, eligible, problem
), numbered_strata AS MATERIALIZED (
  /* A number for each stratum. */
  SELECT attribute, group_key, stratum, group_name, eligible, problem, n, tp, fp, tn, fn,
    n_selected, n_invalid, n_with_prediction,
    DENSE_RANK() OVER (PARTITION BY attribute ORDER BY stratum) AS stratum_number
  FROM counts
), skipped_strata AS MATERIALIZED (
  /* The numbers that each row stands for: its own, and any skipped beside it. */
  SELECT attribute, group_key, stratum, group_name, eligible, problem, n, tp, fp, tn, fn,
    n_selected, n_invalid, n_with_prediction, stratum_number,
    MAX(stratum_number) OVER (PARTITION BY attribute) AS n_strata,
    COALESCE(MAX(stratum_number) OVER (PARTITION BY attribute, group_key ORDER BY stratum_number ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0)
      + 1 AS listed_number,
    CASE WHEN stratum_number = MAX(stratum_number) OVER (PARTITION BY attribute, group_key)
           THEN MAX(stratum_number) OVER (PARTITION BY attribute)
         ELSE stratum_number END AS last_number
  FROM numbered_strata
), steps_2 AS (
  SELECT * FROM (VALUES
    (0), (1024), (2048), (3072), (4096), (5120), (6144), (7168), (8192), (9216), (10240), (11264),
    (12288), (13312), (14336), (15360), (16384), (17408), (18432), (19456), (20480), (21504),
    (22528), (23552), (24576), (25600), (26624), (27648), (28672), (29696), (30720), (31744)
  ) AS list(step_2)
), stratum_blocks AS MATERIALIZED (
  /* A row for each of those numbers, 1,024 at a time. */
  SELECT attribute, group_key, stratum, group_name, eligible, problem, n, tp, fp, tn, fn,
    n_selected, n_invalid, n_with_prediction, stratum_number, n_strata, last_number,
    listed_number + step_2 AS listed_number
  FROM skipped_strata CROSS JOIN steps_2
  WHERE listed_number + step_2 <= last_number
), steps_1 AS (
  SELECT * FROM (VALUES
    (0), (32), (64), (96), (128), (160), (192), (224), (256), (288), (320), (352), (384), (416),
    (448), (480), (512), (544), (576), (608), (640), (672), (704), (736), (768), (800), (832),
    (864), (896), (928), (960), (992)
  ) AS list(step_1)
), stratum_blocks_2 AS MATERIALIZED (
  /* A row for each of those numbers, 32 at a time. */
  SELECT attribute, group_key, stratum, group_name, eligible, problem, n, tp, fp, tn, fn,
    n_selected, n_invalid, n_with_prediction, stratum_number, n_strata, last_number,
    listed_number + step_1 AS listed_number
  FROM stratum_blocks CROSS JOIN steps_1
  WHERE listed_number + step_1 <= last_number
), steps_0 AS (
  SELECT * FROM (VALUES
    (0), (1), (2), (3), (4), (5), (6), (7), (8), (9), (10), (11), (12), (13), (14), (15), (16),
    (17), (18), (19), (20), (21), (22), (23), (24), (25), (26), (27), (28), (29), (30), (31)
  ) AS list(step_0)
), listed_strata AS MATERIALIZED (
  /* A row for each of those numbers. */
  SELECT attribute, group_key, stratum, group_name, eligible, problem, n, tp, fp, tn, fn,
    n_selected, n_invalid, n_with_prediction, stratum_number, n_strata,
    listed_number + step_0 AS listed_number
  FROM stratum_blocks_2 CROSS JOIN steps_0
  WHERE listed_number + step_0 <= last_number
), every_stratum AS MATERIALIZED (
  /* A stratum that the group lacks has no rows in it. */
  SELECT attribute, group_key, group_name, eligible, problem, n_strata,
    CASE WHEN listed_number = stratum_number THEN n ELSE 0 END AS n,
    CASE WHEN listed_number = stratum_number THEN tp ELSE 0 END AS tp,
    CASE WHEN listed_number = stratum_number THEN fp ELSE 0 END AS fp,
    CASE WHEN listed_number = stratum_number THEN tn ELSE 0 END AS tn,
    CASE WHEN listed_number = stratum_number THEN fn ELSE 0 END AS fn,
    CASE WHEN listed_number = stratum_number THEN n_selected ELSE 0 END AS n_selected,
    CASE WHEN listed_number = stratum_number THEN n_invalid ELSE 0 END AS n_invalid,
    CASE WHEN listed_number = stratum_number THEN n_with_prediction ELSE 0 END AS n_with_prediction,
    MAX(CASE WHEN listed_number = stratum_number THEN stratum END)
      OVER (PARTITION BY attribute, listed_number) AS stratum
  FROM listed_strata
), pooled_counts AS MATERIALIZED (
  /* Beside each count, those of the whole slice. */
  SELECT attribute, group_key, stratum, group_name, eligible, problem, fp, tn, n_selected,
    n_invalid, n_with_prediction, n_strata,
    SUM(n_with_prediction) OVER (PARTITION BY attribute, stratum) AS share_n_with_prediction_part,
    SUM(n_with_prediction) OVER (PARTITION BY attribute) AS share_n_with_prediction_whole,
    SUM(tn + fp) OVER (PARTITION BY attribute, stratum) AS share_tn_fp_part,
    SUM(tn + fp) OVER (PARTITION BY attribute) AS share_tn_fp_whole,
    SUM(n) OVER (PARTITION BY attribute, group_key) AS group_size,
    SUM(n_selected) OVER (PARTITION BY attribute) AS positive_rows,
    SUM(tp + fp) OVER (PARTITION BY attribute) AS positive_labels,
    SUM(n_with_prediction - n_selected) OVER (PARTITION BY attribute) AS negative_rows,
    SUM(tn + fn) OVER (PARTITION BY attribute) AS negative_labels
  FROM every_stratum
), slice_facts AS MATERIALIZED (
  /* Whether the slice's labels and bins can bear its metrics. */
  /* The reference is the largest group that may be one; ties break by name. */
  SELECT attribute, group_key, stratum, group_name, problem, fp, tn, n_selected, n_invalid,
    n_with_prediction, n_strata,
    CASE WHEN 10 * positive_labels * negative_rows < negative_labels * positive_rows
                AND NOT positive_rows < 10 - 1e-9 THEN 'positive'
         WHEN 10 * negative_labels * positive_rows < positive_labels * negative_rows
                AND NOT negative_rows < 10 - 1e-9 THEN 'negative' END AS unlabelled_side,
    CASE WHEN DENSE_RANK()
                OVER (PARTITION BY attribute
                      ORDER BY eligible DESC, group_size DESC, group_name, group_key) = 1
           THEN eligible
         ELSE 0 END AS is_reference,
    share_n_with_prediction_part / NULLIF(share_n_with_prediction_whole, 0)
      AS share_n_with_prediction,
    share_tn_fp_part / NULLIF(share_tn_fp_whole, 0) AS share_tn_fp
  FROM pooled_counts
), metric_list AS (
  SELECT * FROM (VALUES
    ('selection_rate', 1, 'no predictions'), ('fpr', 2, 'no negative labels')
  ) AS list(metric, metric_number, undefined_when)
), stratum_rates AS MATERIALIZED (
  /* A row for each metric. */
  SELECT attribute, group_key, stratum, group_name, problem, n_invalid, n_strata, unlabelled_side,
    metric, metric_number, undefined_when,
    CASE WHEN metric = 'fpr' THEN tn + fp ELSE n_with_prediction END AS n_here,
    CASE WHEN metric = 'fpr' THEN fp / NULLIF(fp + tn, 0)
         ELSE n_selected / NULLIF(n_with_prediction, 0) END AS rate,
    CASE WHEN metric = 'fpr' THEN share_tn_fp ELSE share_n_with_prediction END AS pooled_share,
    is_reference
  FROM slice_facts CROSS JOIN metric_list
  WHERE attribute <> '(all)'
), stratum_pairs AS MATERIALIZED (
  /* Beside each group's rows and rate in a stratum, the reference's. */
  SELECT attribute, group_key, stratum, group_name, problem, n_strata, unlabelled_side,
    is_reference, metric, metric_number, undefined_when, n_here, rate, pooled_share,
    MAX(CASE WHEN is_reference = 1 THEN n_here END) OVER (PARTITION BY attribute, metric, stratum)
      AS reference_n_here,
    MAX(CASE WHEN is_reference = 1 THEN rate END) OVER (PARTITION BY attribute, metric, stratum)
      AS reference_rate,
    MAX(CASE WHEN is_reference = 1 THEN group_name END) OVER (PARTITION BY attribute, metric)
      AS reference_group,
    MAX(CASE WHEN is_reference = 1 THEN n_invalid END) OVER (PARTITION BY attribute, metric)
      AS reference_invalid,
    SUM(n_invalid) OVER (PARTITION BY attribute, group_key, metric) AS n_invalid,
    ROW_NUMBER() OVER (PARTITION BY attribute, group_key, metric ORDER BY stratum) AS nth_stratum,
    SUM(n_here) OVER (PARTITION BY attribute, group_key, metric) AS all_rows,
    SUM(n_here * rate) OVER (PARTITION BY attribute, group_key, metric) AS raw_sum
  FROM stratum_rates
), raw_sums AS MATERIALIZED (
  /* Both sides' rows and sums over all strata. */
  SELECT attribute, group_key, stratum, group_name, problem, n_invalid, n_strata, unlabelled_side,
    is_reference, metric, metric_number, undefined_when, n_here, rate, reference_n_here,
    reference_rate, reference_group, reference_invalid, nth_stratum, all_rows, raw_sum,
    CASE WHEN n_here > 0 AND reference_n_here > 0 THEN pooled_share END AS shared,
    raw_sum / NULLIF(all_rows, 0) AS raw_value,
    n_here / NULLIF(all_rows, 0) AS stratum_share,
    SUM(reference_n_here) OVER (PARTITION BY attribute, group_key, metric) AS reference_all_rows,
    SUM(reference_n_here * reference_rate) OVER (PARTITION BY attribute, group_key, metric)
      AS reference_raw_sum
  FROM stratum_pairs
), raw_means AS MATERIALIZED (
  /* Their raw means, and each one's share of its rows in the stratum. */
  SELECT attribute, group_key, stratum, group_name, problem, n_invalid, n_strata, unlabelled_side,
    is_reference, metric, metric_number, undefined_when, n_here, rate, reference_n_here,
    reference_rate, reference_group, reference_invalid, nth_stratum, shared, raw_value,
    stratum_share,
    reference_raw_sum / NULLIF(reference_all_rows, 0) AS reference_raw_value,
    reference_n_here / NULLIF(reference_all_rows, 0) AS reference_stratum_share,
    (raw_sum + reference_raw_sum) / NULLIF(all_rows + reference_all_rows, 0) AS both_value,
    SUM(shared) OVER (PARTITION BY attribute, group_key, metric) AS all_shared
  FROM raw_sums
), contributions AS MATERIALIZED (
  /* What the stratum adds to the raw gap, and to the controlled one. */
  SELECT attribute, group_key, stratum, group_name, problem, n_invalid, n_strata, unlabelled_side,
    is_reference, metric, metric_number, undefined_when, n_here, rate, reference_n_here,
    reference_rate, reference_group, reference_invalid, nth_stratum, raw_value, stratum_share,
    reference_raw_value, reference_stratum_share, all_shared,
    COALESCE(stratum_share * (rate - both_value), 0)
      - COALESCE(reference_stratum_share * (reference_rate - both_value), 0) AS contribution,
    COALESCE((rate - reference_rate) * shared / NULLIF(all_shared, 0), 0) AS within
  FROM raw_means
), summed_contributions AS MATERIALIZED (
  /* The same over all strata. */
  SELECT attribute, group_key, stratum, group_name, problem, n_invalid, n_strata, unlabelled_side,
    is_reference, metric, metric_number, undefined_when, n_here, rate, reference_n_here,
    reference_rate, reference_group, reference_invalid, nth_stratum, raw_value, stratum_share,
    reference_raw_value, reference_stratum_share, all_shared, contribution, within,
    SUM(within) OVER (PARTITION BY attribute, group_key, metric) AS all_within
  FROM contributions
), copies AS (
  SELECT * FROM (VALUES (1), (0)) AS list(is_whole)
), strata_and_whole AS MATERIALIZED (
  /* Each stratum that either side has, and all of them together. */
  SELECT attribute, group_key, group_name, metric, metric_number, n_here, rate, reference_n_here,
    reference_rate, reference_group, raw_value, stratum_share, reference_raw_value,
    reference_stratum_share, all_shared, contribution, within, all_within, is_whole,
    CASE WHEN problem IS NOT NULL THEN problem
         WHEN n_invalid > 0 OR reference_invalid > 0
           THEN 'invalid values in this group or its reference'
         WHEN NOT unlabelled_side IS NULL AND metric = 'fpr'
           THEN 'nearly all rows predicted ' || unlabelled_side || ' lack a label'
         WHEN n_strata > 32768
           THEN 'control has more than 32,768 strata; band its columns with edges'
         WHEN reference_group IS NULL THEN 'there is no reference group'
         WHEN raw_value IS NULL THEN undefined_when
         WHEN reference_raw_value IS NULL THEN 'the reference has ' || undefined_when END
      AS why_not,
    stratum AS stratum_key
  FROM summed_contributions CROSS JOIN copies
  WHERE
    is_reference = 0
      AND (is_whole = 1 AND nth_stratum = 1
             OR is_whole = 0 AND n_here + COALESCE(reference_n_here, 0) > 0)
)
SELECT attribute, group_name, group_key, metric,
  CASE WHEN is_whole = 1 THEN '(all)'
       ELSE CASE WHEN stratum_key = 'branch=(all)' THEN '"(all)"'
                 ELSE REPLACE(REPLACE(REPLACE(REPLACE(REPLACE('&' || stratum_key, '=(missing)', '="(missing)"'), '&branch=', ''), '%null', '(missing)'), '%26', '&'), '%25', '%')
              END END AS stratum,
  CASE WHEN why_not IS NULL
         THEN CASE WHEN is_whole = 1 THEN raw_value - reference_raw_value ELSE contribution END
    END AS contribution,
  CASE WHEN why_not IS NULL AND all_shared > 0
         THEN CASE WHEN is_whole = 1 THEN raw_value - reference_raw_value - all_within
                   ELSE contribution - within END END AS mix,
  CASE WHEN why_not IS NULL AND all_shared > 0
         THEN CASE WHEN is_whole = 1 THEN all_within ELSE within END END AS within,
  CASE WHEN why_not IS NULL
         THEN CASE WHEN is_whole = 1 THEN CAST(1 AS DOUBLE PRECISION) ELSE stratum_share END END
    AS stratum_share,
  CASE WHEN why_not IS NULL
         THEN CASE WHEN is_whole = 1 THEN CAST(1 AS DOUBLE PRECISION)
                   ELSE reference_stratum_share END END AS reference_stratum_share,
  CASE WHEN why_not IS NULL THEN CASE WHEN is_whole = 1 THEN raw_value ELSE rate END END AS value,
  CASE WHEN why_not IS NULL
         THEN CASE WHEN is_whole = 1 THEN reference_raw_value ELSE reference_rate END END
    AS reference_value,
  reference_group,
  CASE WHEN why_not IS NOT NULL THEN why_not
       WHEN all_shared IS NULL THEN 'no stratum in common with the reference'
       WHEN is_whole = 0 AND n_here = 0 THEN 'the group lacks this stratum'
       WHEN is_whole = 0 AND reference_n_here = 0 THEN 'the reference lacks this stratum' END
    AS reason
FROM strata_and_whole
ORDER BY CASE WHEN attribute = 'sex' THEN 1 ELSE 0 END, group_name, group_key, metric_number,
  CASE WHEN is_whole = 0 THEN 1 ELSE 0 END, stratum_key
