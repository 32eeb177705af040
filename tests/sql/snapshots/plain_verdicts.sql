/* fairsql 0.2.0: rates and verdicts */
/* Allowance for rounding: 1e-19. */
WITH source_rows AS ( /* The columns in use. */
  SELECT "loans"."sex" AS by_sex, "loans"."defaulted" AS label, "loans"."declined" AS prediction
  FROM "loans"
), outcomes AS ( /* An outcome is 1, 0, - if it is missing, or x if it is invalid. */
  SELECT
    CASE WHEN CAST(by_sex AS TEXT) <> 'NaN'
                OR NOT CAST(PG_TYPEOF(by_sex) AS TEXT) ~ '^(real|double|numeric)'
           THEN CAST(by_sex AS TEXT) COLLATE "C" END AS by_sex,
    CASE WHEN label = '1' THEN '1' WHEN label = '0' THEN '0' WHEN label IS NULL THEN '-' ELSE 'x'
      END AS label,
    CASE WHEN prediction = '1' THEN '1' WHEN prediction = '0' THEN '0'
         WHEN prediction IS NULL THEN '-' ELSE 'x' END AS prediction FROM source_rows
), cells AS MATERIALIZED ( /* The one scan. A cell is a label and a prediction. */
  SELECT by_sex, prediction, CAST(COUNT(*) AS DOUBLE PRECISION) AS n, label || prediction AS cell,
    COUNT(NULLIF(label, '-')) AS labels FROM outcomes GROUP BY by_sex, label, prediction
), label_counts AS ( /* Unlabelled: under a tenth of the other decision's share. */
  SELECT cells.*, SUM(n) OVER (PARTITION BY prediction) AS side_rows,
    SUM(CASE WHEN prediction <> '-' THEN n ELSE 0 END) OVER () AS decided_rows,
    SUM(labels) OVER (PARTITION BY prediction) AS side_labels,
    SUM(CASE WHEN prediction <> '-' THEN labels ELSE 0 END) OVER () AS decided_labels FROM cells
), metric_list AS (SELECT * FROM (VALUES
    ('selection_rate', '11 01 -1', '11 10 01 00 -1 -0', 'none'), ('tpr', '11', '11 10', '10'),
    ('base_rate', '11 10 1-', '11 10 1- 01 00 0-', '10'), ('fnr', '10', '11 10', '10'),
    ('accuracy', '11 00', '11 10 01 00', '10'), ('fpr', '01', '01 00', '10'),
    ('tnr', '00', '01 00', '10'), ('ppv', '11', '11 01', '1'), ('fdr', '01', '11 01', '1'),
    ('npv', '00', '10 00', '0'), ('false_omission_rate', '10', '10 00', '0')
  ) AS list(metric, hit_cells, trial_cells, needs_labels_of)
), rate_cells AS ( /* A rate is its hits over its trials. */
  SELECT by_sex, n, metric, CASE WHEN hit_cells LIKE '%' || cell || '%' THEN n ELSE 0 END AS hits,
    CASE WHEN trial_cells LIKE '%' || cell || '%' THEN n ELSE 0 END AS trials,
    CASE WHEN cell LIKE '%x%' THEN 'an outcome or a score is invalid'
         WHEN NOT needs_labels_of LIKE '%' || prediction || '%' THEN NULL
         WHEN 10 * side_labels * (decided_rows - side_rows)
                < (decided_labels - side_labels) * side_rows AND side_rows >= 10
           THEN 'one decision lacks labels' END AS flaw FROM label_counts CROSS JOIN metric_list
), counts AS ( /* One flaw puts all in doubt. The reference is chosen by n_all. */
  SELECT metric, COALESCE(by_sex, '(missing)') AS group_name, SUM(trials) AS n,
    CASE WHEN MIN(MIN(flaw)) OVER (PARTITION BY metric) IS NULL THEN SUM(hits) END AS hits,
    MIN(MIN(flaw)) OVER (PARTITION BY metric) AS obstacle,
    CASE WHEN by_sex IS NOT NULL THEN SUM(n) ELSE 0 END AS n_all,
    CAST(1.95996398454005e0 AS DOUBLE PRECISION) AS z FROM rate_cells GROUP BY by_sex, metric
), intervals AS ( /* Wilson's 95% interval. The reference has place 1. */
  SELECT counts.*, hits / NULLIF(n, 0) AS value,
    SIGN(n_all) * ROW_NUMBER() OVER (PARTITION BY metric ORDER BY n_all DESC, group_name) AS place,
    (hits + z * z / 2 - z * SQRT(hits * (n - hits) / NULLIF(n, 0) + z * z / 4)) / (n + z * z) AS low,
    (hits + z * z / 2 + z * SQRT(hits * (n - hits) / NULLIF(n, 0) + z * z / 4)) / (n + z * z) AS high,
    SUM(CASE WHEN n >= 10 THEN 1e0 ELSE 0 END) OVER (PARTITION BY metric) AS n_groups FROM counts
), pairs AS ( /* Among m comparisons, Bonferroni's z^2 grows by about 1.85 ln(m). */
  SELECT intervals.*, 1.85 * LN(GREATEST(n_groups - 1, 1)) AS z_growth,
    MAX(CASE WHEN place = 1 THEN group_name END) OVER (PARTITION BY metric) AS reference_group,
    MAX(CASE WHEN place = 1 THEN value END) OVER (PARTITION BY metric) AS ref,
    MAX(CASE WHEN place = 1 THEN n END) OVER (PARTITION BY metric) AS ref_n,
    MAX(CASE WHEN place = 1 THEN low END) OVER (PARTITION BY metric) AS ref_low,
    MAX(CASE WHEN place = 1 THEN high END) OVER (PARTITION BY metric) AS ref_high FROM intervals
), gaps AS ( /* A fail's margins grow by stretch, and more under 30 events. */
  SELECT pairs.*, value - ref AS difference, value / NULLIF(ref, 0) AS ratio,
    GREATEST(value, ref) AS larger, CASE WHEN place <> 1 THEN value - low END AS below,
    CASE WHEN place <> 1 THEN high - value END AS above, ref_high - ref AS ref_above,
    low * (2 * value - low) AS own_term, ref_low * (2 * ref - ref_low) AS ref_term,
    SQRT(1 + z_growth / (z * z)) * EXP(z_growth / GREATEST(4 * LEAST(n, ref_n) - 8, 4)) AS stretch,
    LN(CASE WHEN value > ref THEN value / NULLIF(low, 0) ELSE ref / NULLIF(ref_low, 0) END) AS log_fall,
    CASE WHEN value > ref THEN ref_high - ref ELSE high - value END AS margin FROM pairs
), bounds AS ( /* MOVER combines the two intervals. */
  SELECT gaps.*, difference - SQRT(POWER(below, 2) + POWER(ref_above, 2)) AS difference_low,
    difference + SQRT(POWER(above, 2) + POWER(ref - ref_low, 2)) AS difference_high,
    own_term / (value * ref + SQRT(POWER(ref * below, 2) + POWER(ref_above, 2) * own_term) + 1e-19)
      AS ratio_low, stretch * margin AS rise,
    (value * ref + SQRT(POWER(value * (ref - ref_low), 2) + POWER(above, 2) * ref_term))
      / NULLIF(ref_term, 0) AS ratio_high,
    larger * (1 - EXP(-LEAST(stretch * log_fall * GREATEST(0.73 + 1.5 * (log_fall / z), 1), 50)))
      AS fall,
    CASE WHEN obstacle IS NOT NULL OR place = 1 THEN obstacle
         WHEN reference_group IS NULL THEN 'the reference group is absent'
         WHEN difference IS NULL THEN 'a denominator is 0' WHEN larger = 0 THEN 'both rates are 0'
      END AS reason FROM gaps
)
SELECT group_name, metric, n, value, low, high, reference_group, ref AS reference_value,
  difference, difference_low, difference_high, ratio, ratio_low, ratio_high, reason,
  CASE WHEN reason IS NOT NULL THEN 'undefined' WHEN place = 1 THEN 'reference'
       WHEN LEAST(n, ref_n) < 10 THEN 'inconclusive'
       WHEN value - 1.25 * ref > SQRT(POWER(fall, 2) + POWER(1.25 * rise, 2)) THEN 'fail'
       WHEN 0.8 * ref - value > SQRT(POWER(0.8 * fall, 2) + POWER(rise, 2)) THEN 'fail'
       WHEN ratio_low >= 0.8 AND ratio_high <= 1.25 THEN 'pass' ELSE 'inconclusive' END AS verdict
FROM bounds ORDER BY group_name, metric
