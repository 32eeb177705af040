/* fairsql 0.2.0: impact. On a large table, SET jit = off first */
/* Allowance for rounding: 1e-6, 1e-7, 1e-9. To sort by nine decimals: 1e9. */
/* Keeps a step apart: OFFSET 0. */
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
  SELECT by_sex, label, prediction, CAST(SUM(n_rows) AS BIGINT) AS n_rows,
    COALESCE(by_sex, '(missing)') AS group_name,
    'sex=' || COALESCE(REPLACE(REPLACE(by_sex, '%', '%25'), '&', '%26'), '%null') AS group_key,
    'branch=' || COALESCE(REPLACE(REPLACE(in_branch, '%', '%25'), '&', '%26'), '%null') AS stratum
  FROM group_cells GROUP BY by_sex, in_branch, label, prediction
), copies AS (
  SELECT * FROM (VALUES (1), (0)) AS list(is_whole)
), whole_and_strata AS ( /* Each cell in its stratum, and once more with all the others. */
  SELECT by_sex, n_rows, group_name, group_key, LOWER(TRIM(label)) AS label_text,
    CASE WHEN is_whole = 1 THEN '(all)' ELSE stratum END AS stratum,
    LOWER(TRIM(prediction)) AS prediction_text,
    CASE WHEN label
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(label AS DOUBLE PRECISION) END AS label_number,
    CASE WHEN prediction
                ~ '^ *[+-]?([0-9]{1,40}[.]?[0-9]{0,200}|[.][0-9]{1,200})([eE][+-]?[0-9]{1,2})? *$'
           THEN CAST(prediction AS DOUBLE PRECISION) END AS prediction_number
  FROM tally CROSS JOIN copies OFFSET 0
), readings AS ( /* 1, true and Yes are 1. NULL is missing, and -1 is invalid. */
  SELECT whole_and_strata.*,
    CASE WHEN label_text IN ('true', 't', 'yes', 'y') OR label_number = 1 THEN 1
         WHEN label_text IN ('false', 'f', 'no', 'n') OR label_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(label_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END AS label,
    CASE WHEN prediction_text IN ('true', 't', 'yes', 'y') OR prediction_number = 1 THEN 1
         WHEN prediction_text IN ('false', 'f', 'no', 'n') OR prediction_number IN (0, -1) THEN 0
         WHEN NOT NULLIF(prediction_text, '') IN ('na', 'n/a', 'null', 'nan', '#n/a') THEN -1 END
      AS prediction,
    CASE WHEN by_sex IS NULL OR by_sex = '(missing)' THEN 0 ELSE 1 END AS eligible,
    CASE WHEN by_sex IS NULL OR by_sex = '(missing)' THEN 0 ELSE 1 END AS is_known,
    MAX(CASE WHEN label_number = 0 THEN 1 ELSE 0 END) OVER () AS any_label_zero,
    MAX(CASE WHEN prediction_number = 0 THEN 1 ELSE 0 END) OVER () AS any_prediction_zero
  FROM whole_and_strata
), outcomes AS ( /* Each cell's weight, and what makes it invalid. */
  SELECT readings.*, CAST(n_rows AS DOUBLE PRECISION) AS weight,
    CASE WHEN label = -1 OR (label_number = -1 AND any_label_zero = 1)
           THEN 'the label column holds values that are not known as positive or negative'
         WHEN prediction = -1 OR (prediction_number = -1 AND any_prediction_zero = 1)
           THEN 'the prediction column holds values that are not known as positive or negative' END
      AS flaw FROM readings OFFSET 0
), counts AS MATERIALIZED ( /* Each group's counts. One flawed outcome puts all in doubt. */
  SELECT stratum, group_key, group_name, eligible, is_known,
    SUM(CASE WHEN flaw IS NULL AND prediction = 1 THEN weight ELSE 0 END) AS n_selected,
    SUM(CASE WHEN flaw IS NULL AND prediction IN (0, 1) THEN weight ELSE 0 END) AS n_with_prediction,
    SUM(CASE WHEN flaw IS NOT NULL THEN weight ELSE 0 END) AS n_invalid,
    MIN(MIN(NULLIF(flaw, 'unusable number'))) OVER () AS problem
  FROM outcomes GROUP BY stratum, group_key, group_name, eligible, is_known
), confidence AS ( /* z is the normal quantile for 95%. */
  SELECT counts.*, CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z
  FROM counts OFFSET 0
), metric_list AS (
  SELECT * FROM (VALUES ('selection_rate', 'no predictions')) AS list(metric, undefined_when)
), estimates AS ( /* A row for each group and metric. */
  SELECT confidence.*, metric, undefined_when
  FROM confidence CROSS JOIN metric_list OFFSET 0
), metric_values AS ( /* An empty denominator gives NULL. */
  SELECT estimates.*, n_with_prediction AS n, n_selected AS numerator, n_with_prediction AS trials,
    n_with_prediction AS sample_size, n_selected / NULLIF(n_with_prediction, 0) AS estimate
  FROM estimates OFFSET 0
), intervals AS ( /* Wilson's interval for a proportion. */
  SELECT metric_values.*,
    trials * POWER(estimate, 2)
      / (trials * estimate + z * z / 2
           + z * SQRT(ABS(trials * estimate * (1 - estimate) + z * z / 4))) AS low,
    1 - trials * POWER(1 - estimate, 2)
          / (trials * (1 - estimate) + z * z / 2
               + z * SQRT(ABS(trials * estimate * (1 - estimate) + z * z / 4))) AS high
  FROM metric_values OFFSET 0
), favourable_rates AS ( /* A negative prediction is the favourable one. */
  SELECT stratum, group_key, group_name, eligible, is_known, n, n_invalid, problem, metric, trials,
    undefined_when, numerator, 1 - estimate AS estimate, 1 - high AS low, 1 - low AS high,
    n - numerator AS cell_yes, CASE WHEN sample_size < 10 - 1e-9 THEN 1 ELSE 0 END AS is_small
  FROM intervals OFFSET 0
), candidates AS ( /* Whether any group is large enough to be the comparator. */
  SELECT favourable_rates.*,
    MAX(CASE WHEN eligible = 1 AND estimate IS NOT NULL AND is_small = 0 THEN 1 ELSE 0 END)
      OVER (PARTITION BY stratum) AS any_large FROM favourable_rates
), comparators AS ( /* It is the one with the highest rate; ties break by name. */
  SELECT candidates.*,
    CASE WHEN DENSE_RANK()
                OVER (PARTITION BY stratum
                      ORDER BY CASE WHEN eligible = 1 AND estimate IS NOT NULL AND NOT (is_small = 1 AND any_large = 1) THEN 1 ELSE 0 END DESC, FLOOR(COALESCE(estimate, 0) * 1e9 + 0.5) DESC, group_name, group_key)
                = 1
           THEN CASE WHEN eligible = 1 AND estimate IS NOT NULL
                            AND NOT (is_small = 1 AND any_large = 1) THEN 1 ELSE 0 END ELSE 0 END
      AS is_highest FROM candidates
), comparator_strata AS ( /* It is the same in every stratum. */
  SELECT comparators.*,
    MAX(CASE WHEN stratum = '(all)' THEN is_highest END) OVER (PARTITION BY group_key) AS is_reference
  FROM comparators
), pairs AS ( /* The comparator's counts. Beside each estimate, the reference's. */
  SELECT comparator_strata.*,
    MAX(CASE WHEN is_reference = 1 THEN cell_yes END) OVER (PARTITION BY stratum) AS cell_other_yes,
    MAX(CASE WHEN is_reference = 1 THEN numerator END) OVER (PARTITION BY stratum) AS cell_other_no,
    MAX(CASE WHEN is_reference = 1 THEN group_name END) OVER (PARTITION BY stratum, metric)
      AS reference_group,
    MAX(CASE WHEN is_reference = 1 THEN estimate END) OVER (PARTITION BY stratum, metric)
      AS reference_value,
    MAX(CASE WHEN is_reference = 1 THEN n END) OVER (PARTITION BY stratum, metric) AS reference_n,
    MAX(CASE WHEN is_reference = 1 THEN n_invalid END) OVER (PARTITION BY stratum, metric)
      AS reference_invalid,
    MAX(CASE WHEN is_reference = 1 THEN low END) OVER (PARTITION BY stratum, metric) AS reference_low,
    MAX(CASE WHEN is_reference = 1 THEN high END) OVER (PARTITION BY stratum, metric) AS reference_high,
    MAX(CASE WHEN is_reference = 1 THEN trials END) OVER (PARTITION BY stratum, metric)
      AS reference_trials FROM comparator_strata
), gaps AS ( /* Each gap, and how far the two intervals reach. */
  /* Mantel and Haenszel's sums over the strata. */
  SELECT pairs.*, estimate - reference_value AS difference, low * (2 * estimate - low) AS own_term,
    CASE WHEN is_reference = 0 THEN estimate - low END AS below,
    CASE WHEN is_reference = 0 THEN high - estimate END AS above,
    reference_value - reference_low AS reference_below,
    reference_high - reference_value AS reference_above,
    estimate / NULLIF(reference_value, 0) AS ratio,
    reference_low * (2 * reference_value - reference_low) AS other_term,
    SUM(CASE WHEN stratum <> '(all)' AND cell_yes + numerator + cell_other_yes + cell_other_no > 0 THEN cell_yes * cell_other_no / NULLIF(cell_yes + numerator + cell_other_yes + cell_other_no, 0) ELSE 0 END)
      OVER (PARTITION BY group_key) AS mh_for,
    SUM(CASE WHEN stratum <> '(all)' AND cell_yes + numerator + cell_other_yes + cell_other_no > 0 THEN numerator * cell_other_yes / NULLIF(cell_yes + numerator + cell_other_yes + cell_other_no, 0) ELSE 0 END)
      OVER (PARTITION BY group_key) AS mh_against,
    SUM(CASE WHEN stratum <> '(all)' AND cell_yes + numerator + cell_other_yes + cell_other_no > 1 THEN (cell_yes + numerator) * (cell_other_yes + cell_other_no) * (cell_yes + cell_other_yes) * (numerator + cell_other_no) / NULLIF(POWER(cell_yes + numerator + cell_other_yes + cell_other_no, 2) * (cell_yes + numerator + cell_other_yes + cell_other_no - 1), 0) ELSE 0 END)
      OVER (PARTITION BY group_key) AS mh_variance FROM pairs
), gap_margins AS ( /* The gaps' margins (MOVER). */
  /* A fail's margins grow by stretch, and more under 30 events. */
  SELECT gaps.*,
    SQRT(ABS(POWER(reference_value * below, 2) + POWER(reference_above, 2) * own_term)) AS low_root,
    SQRT(ABS(POWER(estimate * reference_below, 2) + POWER(above, 2) * other_term)) AS high_root,
    (estimate * trials + reference_value * reference_trials) / NULLIF(trials + reference_trials, 0)
      AS pooled_rate,
    CASE WHEN is_reference = 0 THEN 1 / NULLIF(trials, 0) + 1 / NULLIF(reference_trials, 0) END
      AS inverse_sizes FROM gaps OFFSET 0
), comparisons AS ( /* The pooled z test. */
  SELECT gap_margins.*,
    CASE WHEN low = 0 AND low_root IS NOT NULL THEN 0
         ELSE own_term / NULLIF(estimate * reference_value + low_root, 0) END AS ratio_low,
    (estimate * reference_value + high_root) / NULLIF(other_term, 0) AS ratio_high,
    ABS(difference) / NULLIF(SQRT(ABS(pooled_rate * (1 - pooled_rate) * inverse_sizes)), 0) AS z_score
  FROM gap_margins OFFSET 0
), strata_tests AS ( /* Their z, corrected for continuity. */
  SELECT comparisons.*,
    ABS(CASE WHEN ABS(mh_for - mh_against) >= 0.5 - 1e-9 THEN ABS(mh_for - mh_against) - 0.5 ELSE ABS(mh_for - mh_against) END)
      / NULLIF(SQRT(ABS(mh_variance)), 0) AS mh_z FROM comparisons
  WHERE stratum = '(all)' OFFSET 0
), exclusions AS ( /* Why a group is not compared, if it is not. */
  SELECT strata_tests.*, FLOOR(COALESCE(cell_yes, 0) + 0.5) AS whole_yes,
    CASE WHEN is_known = 0 THEN 'its group is not known'
         WHEN problem IS NOT NULL THEN problem
         WHEN n_invalid > 0 OR reference_invalid > 0
           THEN 'invalid values in this group or its reference'
         WHEN estimate IS NULL THEN undefined_when
         WHEN reference_group IS NULL THEN 'no group can be the comparator' END AS why_not,
    FLOOR(COALESCE(numerator, 0) + 0.5) AS whole_no,
    FLOOR(COALESCE(cell_other_yes, 0) + 0.5) AS whole_other_yes,
    FLOOR(COALESCE(cell_other_no, 0) + 0.5) AS whole_other_no FROM strata_tests OFFSET 0
), table_margins AS ( /* log_tail is ln(p / t) + z^2 / 2, by a Chebyshev polynomial. */
  /* t is 4 / (4 + z). Past a z of 37, p is too small for a double. */
  /* The smallest margin of its table with the comparator. */
  SELECT exclusions.*, 4 / NULLIF(4 + mh_z, 0) AS mh_t,
    ABS(cell_yes - whole_yes) + ABS(numerator - whole_no) + ABS(cell_other_yes - whole_other_yes)
      + ABS(cell_other_no - whole_other_no) AS rounding,
    LEAST(whole_yes, whole_other_no) AS observed_step,
    LEAST(whole_yes, whole_other_no) + LEAST(whole_no, whole_other_yes) AS least_margin
  FROM exclusions OFFSET 0
), strata_tails AS ( /* log_tail is ln(p / t) + z^2 / 2, by a Chebyshev polynomial. */
  /* t is 4 / (4 + z). Past a z of 37, p is too small for a double. */
  /* Whether there is an exact test. */
  SELECT table_margins.*,
    -1.61208533036 + 0.99998212715 * mh_t + 0.43786464101 * POWER(mh_t, 2)
      + 0.20402154377 * POWER(mh_t, 3) + 0.10525437373 * POWER(mh_t, 4)
      - 0.18345182587 * POWER(mh_t, 5) + 0.58276795684 * POWER(mh_t, 6)
      - 1.70667668771 * POWER(mh_t, 7) + 2.98916129983 * POWER(mh_t, 8)
      - 3.73680579516 * POWER(mh_t, 9) + 2.84230051 * POWER(mh_t, 10)
      - 0.81933045237 * POWER(mh_t, 11) - 0.36823535435 * POWER(mh_t, 12)
      + 0.33671315482 * POWER(mh_t, 13) - 0.07148016141 * POWER(mh_t, 14) AS mh_log_tail,
    CASE WHEN why_not IS NULL AND is_reference = 0 AND rounding < 1e-6 AND least_margin <= 1000
           THEN 1 ELSE 0 END AS is_exact FROM table_margins OFFSET 0
), blocks AS (SELECT * FROM (VALUES
    (0), (32), (64), (96), (128), (160), (192), (224), (256), (288), (320), (352), (384), (416),
    (448), (480), (512), (544), (576), (608), (640), (672), (704), (736), (768), (800), (832),
    (864), (896), (928), (960), (992)
  ) AS list(first_step)
), table_blocks AS ( /* A row for each table with the same margins, 32 at a time. */
  SELECT strata_tails.*, first_step
  FROM strata_tails CROSS JOIN blocks
  WHERE first_step = 0 OR is_exact = 1 AND first_step <= least_margin OFFSET 0
), block_steps AS (SELECT * FROM (VALUES
    (0), (1), (2), (3), (4), (5), (6), (7), (8), (9), (10), (11), (12), (13), (14), (15), (16), (17),
    (18), (19), (20), (21), (22), (23), (24), (25), (26), (27), (28), (29), (30), (31)
  ) AS list(later_step)
), possible_tables AS (
  /* A row for each table with the same margins. Each step moves one more row from no to yes. */
  SELECT table_blocks.*, first_step + later_step AS nth_step,
    first_step + later_step - observed_step AS moved
  FROM table_blocks CROSS JOIN block_steps
  WHERE later_step = 0 OR is_exact = 1 AND first_step + later_step <= least_margin OFFSET 0
), table_logs AS ( /* The logarithm of each one's chance over the first's. */
  SELECT possible_tables.*,
    SUM(CASE WHEN nth_step = 0 THEN 0 ELSE LN((whole_no - moved + 1) * (whole_other_yes - moved + 1) / NULLIF((whole_yes + moved) * (whole_other_no + moved), 0)) END)
      OVER (PARTITION BY group_key
            ORDER BY nth_step ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS log_chance
  FROM possible_tables
), table_peaks AS ( /* The same for the observed table, and for the likeliest. */
  SELECT table_logs.*, MAX(log_chance) OVER (PARTITION BY group_key) AS log_likeliest,
    MAX(CASE WHEN moved = 0 THEN log_chance END) OVER (PARTITION BY group_key) AS log_observed
  FROM table_logs
), table_chances AS ( /* How likely each is, beside the likeliest. EXP underflows below -700. */
  SELECT table_peaks.*,
    CASE WHEN log_chance > log_likeliest - 700 THEN EXP(log_chance - log_likeliest) ELSE 0 END AS chance
  FROM table_peaks OFFSET 0
), exact_tests AS MATERIALIZED (
  /* Fisher's p: the chance of the tables that are no likelier than the observed one. */
  SELECT group_key, group_name, is_known, is_reference, n, estimate, cell_yes, is_small, difference,
    cell_other_yes, reference_group, reference_value, reference_n, ratio, ratio_low, ratio_high,
    pooled_rate, z_score, mh_for, mh_against, mh_z, mh_t, mh_log_tail, why_not, least_margin,
    CASE WHEN MAX(is_exact) = 1
           THEN SUM(CASE WHEN log_chance <= log_observed + 1e-7 THEN chance ELSE 0 END)
                  / NULLIF(SUM(chance), 0) END AS exact_p
  FROM table_chances
  GROUP BY group_key, group_name, is_known, is_reference, n, estimate, cell_yes, is_small,
    cell_other_yes, reference_group, reference_value, reference_n, difference, ratio, ratio_low,
    ratio_high, pooled_rate, z_score, mh_for, mh_against, mh_z, mh_t, mh_log_tail, why_not,
    least_margin
)
SELECT 'sex' AS attribute, group_name, group_key, CAST(n AS BIGINT) AS n,
  CAST(CASE WHEN estimate IS NOT NULL OR n = 0 THEN cell_yes END AS BIGINT) AS n_favourable,
  estimate AS rate, CASE WHEN why_not IS NULL THEN reference_group END AS comparator,
  CASE WHEN why_not IS NULL THEN ratio END AS impact_ratio,
  CASE WHEN why_not IS NULL AND is_reference = 0
         THEN CASE WHEN ratio IS NOT NULL THEN ratio_low END END AS impact_ratio_low,
  CASE WHEN why_not IS NULL AND is_reference = 0 THEN ratio_high END AS impact_ratio_high,
  CASE WHEN why_not IS NULL AND is_reference = 0
         THEN CASE WHEN difference < 0 THEN -z_score ELSE z_score END END AS z,
  CASE WHEN why_not IS NULL AND is_reference = 0 THEN exact_p END AS fisher_p,
  CASE WHEN why_not IS NULL
         THEN (n * cell_other_yes - cell_yes * reference_n) / NULLIF(n + reference_n, 0) END
    AS shortfall,
  is_known = 0 AS excluded,
  CASE WHEN why_not IS NOT NULL THEN why_not
       WHEN reference_value = 0 AND is_small = 1 AND estimate > 0
         THEN 'too small to be the comparator (min_group_size), whose rate is 0'
       WHEN reference_value = 0 THEN 'the comparator''s rate is 0'
       WHEN is_reference = 1 THEN 'it is the comparator'
       ELSE NULLIF(SUBSTRING(CASE WHEN is_small = 1 AND ratio > 1 THEN '; too small to be the comparator (min_group_size)' ELSE '' END || CASE WHEN pooled_rate = 1 THEN '; both rates are 100%, so there is no z' ELSE '' END || CASE WHEN least_margin > 1000 THEN '; every margin is over 1,000, so z stands for Fisher''s test' ELSE '' END || CASE WHEN mh_for + mh_against = 0 THEN '; no stratum has both groups and both outcomes' ELSE '' END || CASE WHEN mh_for > 0 AND mh_against = 0 THEN '; the odds ratio within strata is unbounded' ELSE '' END FROM 3 FOR 1000), '')
    END AS reason,
  CASE WHEN why_not IS NULL AND is_reference = 0 THEN mh_for / NULLIF(mh_against, 0) END
    AS mh_odds_ratio,
  CASE WHEN why_not IS NULL AND is_reference = 0
         THEN CASE WHEN mh_z < 1e-9 THEN 1 WHEN mh_z > 37 THEN 0
                   ELSE mh_t * EXP(mh_log_tail - mh_z * mh_z / 2) END END AS mh_p
FROM exact_tests ORDER BY group_name, group_key
