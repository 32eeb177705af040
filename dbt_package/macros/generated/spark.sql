{# Generated from fairsql's compiler by python -m tools.dbt_package. Do not edit. #}
{% macro spark_steps(a) -%}
  {%- if a.score %}
/* Allowance for rounding: 1e-9, 1e-19. Too small or too large to sum: 1e-50, 1e50. */
  {%- else %}
/* Allowance for rounding: 1e-19. */
  {%- endif %}
WITH source_rows AS ( /* The columns in use. */
  SELECT predictions.`audited_group` AS by_audited_group, predictions.`audited_label` AS label,
  {%- if a.score %}
    predictions.`audited_output` AS raw_score,
    CAST(predictions.`audited_output` AS DOUBLE) AS score FROM (SELECT {{ a.group }} AS audited_group, {{ a.label }} AS audited_label, {{ a.output }} AS audited_output FROM {{ a.model }}) AS predictions
  {%- else %}
    predictions.`audited_output` AS prediction FROM (SELECT {{ a.group }} AS audited_group, {{ a.label }} AS audited_label, {{ a.output }} AS audited_output FROM {{ a.model }}) AS predictions
  {%- endif %}
), outcomes AS ( /* An outcome is 1, 0, - if it is missing, or x if it is invalid. */
  {%- if a.score %}
  SELECT score,
  {%- else %}
  SELECT
  {%- endif %}
    CASE WHEN NOT TYPEOF(by_audited_group) IN ('double', 'float')
           THEN CAST(by_audited_group AS STRING)
         WHEN CAST(by_audited_group AS STRING) <> 'NaN'
           THEN REGEXP_REPLACE(CAST(by_audited_group AS STRING), '[.]0$', '') END AS by_audited_group,
    CASE WHEN CAST(label AS DOUBLE) = 1e0 THEN '1' WHEN CAST(label AS DOUBLE) = 0e0 THEN '0'
         WHEN label IS NULL THEN '-' ELSE 'x' END AS label,
  {%- if a.score %}
    CASE WHEN score < 0e0 THEN -1e0 WHEN score > 1e0 THEN 10e0 ELSE LEAST(FLOOR(10e0 * score), 9e0)
      END AS bin,
    CASE WHEN score BETWEEN {{ a.threshold }} AND 1e50 THEN '1'
         WHEN score >= -1e50 AND score < {{ a.threshold }} THEN '0' WHEN raw_score IS NULL THEN '-'
         ELSE 'x' END AS prediction FROM source_rows
  {%- else %}
    CASE WHEN CAST(prediction AS DOUBLE) = 1e0 THEN '1'
         WHEN CAST(prediction AS DOUBLE) = 0e0 THEN '0' WHEN prediction IS NULL THEN '-' ELSE 'x'
      END AS prediction FROM source_rows
  {%- endif %}
), cells AS ( /* The one scan. A cell is a label and a prediction. */
  {%- if a.score %}
  SELECT by_audited_group, prediction, bin, CAST(COUNT(*) AS DOUBLE) AS n, SUM(score) AS scores,
    label || prediction AS cell, COUNT(NULLIF(label, '-')) AS labels,
    SUM(POWER(ABS(score) + 1e-50, 2e0)) AS squares
  FROM outcomes GROUP BY by_audited_group, label, prediction, bin
  {%- else %}
  SELECT by_audited_group, prediction, CAST(COUNT(*) AS DOUBLE) AS n, label || prediction AS cell,
    COUNT(NULLIF(label, '-')) AS labels FROM outcomes GROUP BY by_audited_group, label, prediction
  {%- endif %}
), label_counts AS ( /* Unlabelled: under a tenth of the other decision's share. */
  SELECT by_audited_group, prediction, n, cell, SUM(n) OVER (PARTITION BY prediction) AS side_rows,
    SUM(CASE WHEN prediction <> '-' THEN n ELSE 0e0 END) OVER () AS decided_rows,
  {%- if a.score %}
    SUM(labels) OVER (PARTITION BY prediction) AS side_labels, SUM(n) OVER () AS all_rows,
    SUM(CASE WHEN prediction <> '-' THEN labels ELSE 0e0 END) OVER () AS decided_labels,
    SUM(n) OVER (PARTITION BY bin, prediction) AS bin_rows, SUM(labels) OVER () AS all_labels,
    SUM(labels) OVER (PARTITION BY bin, prediction) AS bin_labels,
    SUM(scores) OVER (PARTITION BY bin, prediction) AS bin_sum,
    SUM(squares) OVER (PARTITION BY bin, prediction) AS bin_squares,
    SUM(SIGN(labels) * scores) OVER (PARTITION BY bin, prediction) AS label_sum FROM cells
  {%- else %}
    SUM(labels) OVER (PARTITION BY prediction) AS side_labels,
    SUM(CASE WHEN prediction <> '-' THEN labels ELSE 0e0 END) OVER () AS decided_labels FROM cells
  {%- endif %}
), metric_list AS (SELECT * FROM VALUES
    ('selection_rate', '11 01 -1', '11 10 01 00 -1 -0', 'none'), ('tpr', '11', '11 10', '10'),
    ('base_rate', '11 10 1-', '11 10 1- 01 00 0-', '10'), ('fnr', '10', '11 10', '10'),
    ('accuracy', '11 00', '11 10 01 00', '10'), ('fpr', '01', '01 00', '10'),
    ('tnr', '00', '01 00', '10'), ('ppv', '11', '11 01', '1'), ('fdr', '01', '11 01', '1'),
    ('npv', '00', '10 00', '0'), ('false_omission_rate', '10', '10 00', '0')
   AS list(metric, hit_cells, trial_cells, needs_labels_of)
  {%- if a.score %}
), rate_cells AS ( /* A bin also lacks labels if their mean score is 0.1 SD and 5 errors off. */
  {%- else %}
), rate_cells AS ( /* A rate is its hits over its trials. */
  {%- endif %}
  SELECT by_audited_group, n, metric,
    CASE WHEN hit_cells LIKE '%' || cell || '%' THEN n ELSE 0e0 END AS hits,
    CASE WHEN trial_cells LIKE '%' || cell || '%' THEN n ELSE 0e0 END AS trials,
    CASE WHEN cell LIKE '%x%' THEN 'an outcome or a score is invalid'
         WHEN NOT needs_labels_of LIKE '%' || prediction || '%' THEN NULL
         WHEN 10e0 * side_labels * (decided_rows - side_rows)
                < (decided_labels - side_labels) * side_rows AND side_rows >= {{ a.min_group_size }}
  {%- if a.score %}
           THEN 'one decision lacks labels'
         WHEN bin_rows * (all_labels - bin_labels) / NULLIF(all_rows - bin_rows, 0e0)
                > GREATEST(10e0 * bin_labels, 10e0)
                OR POWER(label_sum / NULLIF(bin_labels, 0e0) - bin_sum / bin_rows, 2e0)
                     > (bin_squares / bin_rows * (1e0 + 1e-9) - POWER(bin_sum / bin_rows, 2e0))
                         * GREATEST(0.01e0, 25e0 / NULLIF(bin_labels, 0e0) - 25e0 / (bin_rows + 10e0))
           THEN 'a score bin lacks labels' END AS flaw FROM label_counts CROSS JOIN metric_list
  {%- else %}
           THEN 'one decision lacks labels' END AS flaw FROM label_counts CROSS JOIN metric_list
  {%- endif %}
  WHERE metric IN ({{ a.metrics }})
), counts AS ( /* One flaw puts all in doubt. The reference is chosen by n_all. */
  SELECT metric, COALESCE(by_audited_group, '(missing)') AS group_name, SUM(trials) AS n,
    CASE WHEN MIN(MIN(flaw)) OVER (PARTITION BY metric) IS NULL THEN SUM(hits) END AS hits,
    MIN(MIN(flaw)) OVER (PARTITION BY metric) AS obstacle, CAST(1.95996398454005e0 AS DOUBLE) AS z,
  {%- if a.reference %}
    CASE WHEN by_audited_group IN ({{ a.reference }}) THEN SUM(n) ELSE 0e0 END AS n_all
  {%- else %}
    CASE WHEN by_audited_group IS NOT NULL THEN SUM(n) ELSE 0e0 END AS n_all
  {%- endif %}
  FROM rate_cells GROUP BY by_audited_group, metric
), intervals AS ( /* Wilson's 95% interval. The reference has place 1. */
  SELECT metric, group_name, n, obstacle, z, hits / NULLIF(n, 0e0) AS value,
    SIGN(n_all) * ROW_NUMBER() OVER (PARTITION BY metric ORDER BY n_all DESC, group_name) AS place,
    (hits + z * z / 2e0 - z * SQRT(hits * (n - hits) / NULLIF(n, 0e0) + z * z / 4e0)) / (n + z * z)
      AS low,
    (hits + z * z / 2e0 + z * SQRT(hits * (n - hits) / NULLIF(n, 0e0) + z * z / 4e0)) / (n + z * z)
      AS high,
    SUM(CASE WHEN n >= {{ a.min_group_size }} THEN 1e0 ELSE 0e0 END) OVER (PARTITION BY metric) AS n_groups
  FROM counts
), pairs AS ( /* Among m comparisons, Bonferroni's z^2 grows by about 1.85 ln(m). */
  SELECT metric, group_name, n, obstacle, z, value, place, low, high,
    1.85e0 * LN(GREATEST(n_groups - 1e0, 1e0)) AS z_growth,
    MAX(CASE WHEN place = 1e0 THEN group_name END) OVER (PARTITION BY metric) AS reference_group,
    MAX(CASE WHEN place = 1e0 THEN value END) OVER (PARTITION BY metric) AS ref,
    MAX(CASE WHEN place = 1e0 THEN n END) OVER (PARTITION BY metric) AS ref_n,
    MAX(CASE WHEN place = 1e0 THEN low END) OVER (PARTITION BY metric) AS ref_low,
    MAX(CASE WHEN place = 1e0 THEN high END) OVER (PARTITION BY metric) AS ref_high FROM intervals
), gaps AS ( /* A fail's margins grow by stretch, and more under 30 events. */
  SELECT metric, group_name, n, obstacle, z, value, place, low, high, reference_group, ref, ref_n,
    ref_low, value - ref AS difference, value / NULLIF(ref, 0e0) AS ratio,
    GREATEST(value, ref) AS larger, CASE WHEN place <> 1e0 THEN value - low END AS below,
    CASE WHEN place <> 1e0 THEN high - value END AS above, ref_high - ref AS ref_above,
    low * (2e0 * value - low) AS own_term, ref_low * (2e0 * ref - ref_low) AS ref_term,
    SQRT(1e0 + z_growth / (z * z)) * EXP(z_growth / GREATEST(4e0 * LEAST(n, ref_n) - 8e0, 4e0))
      AS stretch, CASE WHEN value > ref THEN ref_high - ref ELSE high - value END AS margin,
    LN(CASE WHEN value > ref THEN value / NULLIF(low, 0e0) ELSE ref / NULLIF(ref_low, 0e0) END)
      AS log_fall FROM pairs
), bounds AS ( /* MOVER combines the two intervals. */
  SELECT metric, group_name, n, value, place, low, high, reference_group, ref, ref_n, difference,
    ratio, difference - SQRT(POWER(below, 2e0) + POWER(ref_above, 2e0)) AS difference_low,
    difference + SQRT(POWER(above, 2e0) + POWER(ref - ref_low, 2e0)) AS difference_high,
    own_term
      / (value * ref + SQRT(POWER(ref * below, 2e0) + POWER(ref_above, 2e0) * own_term) + 1e-19)
      AS ratio_low, stretch * margin AS rise,
    (value * ref + SQRT(POWER(value * (ref - ref_low), 2e0) + POWER(above, 2e0) * ref_term))
      / NULLIF(ref_term, 0e0) AS ratio_high,
    larger
      * (1e0 - EXP(-LEAST(stretch * log_fall * GREATEST(0.73e0 + 1.5e0 * (log_fall / z), 1e0), 50e0)))
      AS fall,
    CASE WHEN obstacle IS NOT NULL OR place = 1e0 THEN obstacle
         WHEN reference_group IS NULL THEN 'the reference group is absent'
  {%- if a.min_ratio %}
         WHEN difference IS NULL THEN 'a denominator is 0'
         WHEN larger = 0e0 THEN 'both rates are 0' END AS reason FROM gaps
  {%- else %}
         WHEN difference IS NULL THEN 'a denominator is 0' END AS reason FROM gaps
  {%- endif %}
)
{%- endmacro %}

{% macro spark_rates(a) -%}
SELECT group_name, metric, n, value, low, high, reference_group, ref AS reference_value,
  difference, difference_low, difference_high, ratio, ratio_low, ratio_high, reason,
  CASE WHEN reason IS NOT NULL THEN 'undefined' WHEN place = 1e0 THEN 'reference'
       WHEN LEAST(n, ref_n) < {{ a.min_group_size }} THEN 'inconclusive'
  {%- if a.min_ratio %}
       WHEN value - {{ a.max_ratio }} * ref
              > SQRT(POWER(fall, 2e0) + POWER({{ a.max_ratio }} * rise, 2e0)) THEN 'fail'
       WHEN {{ a.min_ratio }} * ref - value
              > SQRT(POWER({{ a.min_ratio }} * fall, 2e0) + POWER(rise, 2e0)) THEN 'fail'
  {%- if a.max_difference %}
       WHEN ABS(difference) - {{ a.max_difference }} > SQRT(POWER(fall, 2e0) + POWER(rise, 2e0))
         THEN 'fail'
       WHEN ratio_low >= {{ a.min_ratio }} AND ratio_high <= {{ a.max_ratio }}
              AND -difference_low <= {{ a.max_difference }} AND difference_high <= {{ a.max_difference }}
         THEN 'pass'
  {%- else %}
       WHEN ratio_low >= {{ a.min_ratio }} AND ratio_high <= {{ a.max_ratio }} THEN 'pass'
  {%- endif %}
  {%- else %}
       WHEN ABS(difference) - {{ a.max_difference }} > SQRT(POWER(fall, 2e0) + POWER(rise, 2e0))
         THEN 'fail'
       WHEN -difference_low <= {{ a.max_difference }} AND difference_high <= {{ a.max_difference }} THEN 'pass'
  {%- endif %}
       ELSE 'inconclusive' END AS verdict
FROM bounds
{%- endmacro %}

{% macro spark_offences(a) -%}
WITH one_row AS (
  SELECT * FROM VALUES (1e0) AS list(wanted)
), sizes AS ( /* The reference's denominator. */
  SELECT group_name, metric, n, value, low, high, reference_group, reference_value, difference,
    difference_low, difference_high, ratio, ratio_low, ratio_high, reason, verdict,
    MAX(CASE WHEN verdict = 'reference' THEN n END) OVER (PARTITION BY metric) AS reference_n FROM rates
), ranked AS ( /* A criterion takes its worst verdict. */
  SELECT group_name, metric, n, value, low, high, reference_group, reference_value, difference,
    difference_low, difference_high, ratio, ratio_low, ratio_high, reason, verdict,
    CASE WHEN verdict = 'inconclusive' AND LEAST(n, reference_n) < {{ a.min_group_size }} THEN 1e0
         ELSE 0e0 END AS is_small,
    ROW_NUMBER()
      OVER (PARTITION BY group_name
            ORDER BY CASE verdict WHEN 'fail' THEN 0e0 WHEN 'undefined' THEN 1e0 WHEN 'inconclusive' THEN 2e0 WHEN 'pass' THEN 3e0 WHEN 'reference' THEN 4e0 END, CASE WHEN verdict = 'inconclusive' AND LEAST(n, reference_n) < {{ a.min_group_size }} THEN 1e0 ELSE 0e0 END DESC, metric)
      AS nth FROM sizes
), worst AS ( /* Rows that have lost their group are no sign that the groups were compared. */
  SELECT group_name, metric, n, value, low, high, reference_group, reference_value, difference, nth,
    difference_low, difference_high, ratio, ratio_low, ratio_high, reason, verdict, is_small,
    SUM(CASE WHEN group_name <> '(missing)' THEN 1e0 ELSE 0e0 END) OVER () AS n_known,
    MAX(CASE WHEN group_name <> '(missing)' AND is_small = 0e0 AND NOT verdict IN ('undefined', 'reference') THEN 1e0 ELSE 0e0 END)
      OVER () AS any_judged,
    MAX(CASE WHEN verdict = 'fail' THEN 1e0 ELSE 0e0 END) OVER () AS any_fail FROM ranked
  WHERE nth = 1e0
), outcome AS ( /* A model without rows still gets one. */
  SELECT is_small, CASE WHEN nth = 1e0 THEN group_name END AS group_name,
    CASE WHEN nth = 1e0 THEN metric END AS metric, CASE WHEN nth = 1e0 THEN n END AS n,
    CASE WHEN nth = 1e0 THEN value END AS value, CASE WHEN nth = 1e0 THEN low END AS low,
    CASE WHEN nth = 1e0 THEN high END AS high, CASE WHEN nth = 1e0 THEN ratio END AS ratio,
    CASE WHEN nth = 1e0 THEN reference_group END AS reference_group,
    CASE WHEN nth = 1e0 THEN reference_value END AS reference_value,
    CASE WHEN nth = 1e0 THEN difference END AS difference, COALESCE(any_judged, 0e0) AS any_judged,
    CASE WHEN nth = 1e0 THEN difference_low END AS difference_low,
    CASE WHEN nth = 1e0 THEN difference_high END AS difference_high,
    CASE WHEN nth = 1e0 THEN ratio_low END AS ratio_low, COALESCE(any_fail, 0e0) AS any_fail,
    CASE WHEN nth = 1e0 THEN ratio_high END AS ratio_high,
    CASE WHEN n_known < 2e0 AND verdict IN ('reference', 'pass', 'inconclusive')
           THEN 'only one group, so there is nothing to compare'
         WHEN is_small = 1e0 THEN 'a denominator is under min_group_size'
         WHEN nth = 1e0 THEN reason ELSE 'no rows to judge' END AS reason,
    CASE WHEN n_known < 2e0 AND verdict IN ('reference', 'pass', 'inconclusive') THEN 'undefined'
         WHEN nth = 1e0 THEN verdict ELSE 'undefined' END AS verdict
  FROM one_row
  LEFT JOIN worst
    ON nth = wanted
)
SELECT {{ a.title }} AS attribute, group_name, metric, verdict, reason, n, value, low, high,
  reference_group, reference_value, difference, difference_low, difference_high, ratio, ratio_low,
  ratio_high,
  CASE WHEN verdict = 'fail' OR any_judged = 0e0 OR {{ a.strict }} = 1e0 THEN 1e0 ELSE 0e0 END
    AS blocking,
  {{ a.title }} || CASE WHEN group_name IS NOT NULL THEN ' ' || group_name ELSE '' END || ': '
    || verdict || CASE WHEN reason IS NOT NULL THEN ' (' || reason || ')' ELSE '' END
    || CASE WHEN value IS NOT NULL THEN '. ' || metric || ' is ' || {{ fairsql.spark_figure('value') }} ELSE '' END
    || CASE WHEN value IS NOT NULL AND reference_value IS NOT NULL
                   AND group_name <> reference_group
              THEN ', against ' || {{ fairsql.spark_figure('reference_value') }} || ' for ' || reference_group ELSE '' END
    || CASE WHEN ratio_low IS NOT NULL AND verdict <> 'undefined'
              THEN '; ratio ' || {{ fairsql.spark_figure('ratio') }} || ' (' || {{ fairsql.spark_figure('ratio_low') }} || ' to '
                     || {{ fairsql.spark_figure('ratio_high') }} || ')' ELSE '' END
    || CASE WHEN difference_low IS NOT NULL AND verdict <> 'undefined'
              THEN '; difference ' || {{ fairsql.spark_figure('difference') }} || ' (' || {{ fairsql.spark_figure('difference_low') }} || ' to '
                     || {{ fairsql.spark_figure('difference_high') }} || ')' ELSE '' END || '. Allowed: ' || {{ a.tolerance }}
    || '. '
    || CASE WHEN verdict = 'fail' THEN 'Close the gap, or give the test another tolerance.'
            WHEN verdict = 'undefined' OR is_small = 1e0
              THEN 'Check the model\'s rows and the test\'s arguments.'
            ELSE 'Give it more rows.' END AS message
FROM outcome
WHERE
  verdict = 'fail'
    OR verdict IN ('undefined', 'inconclusive') AND (any_fail = 0e0 OR {{ a.strict }} = 1e0)
{%- endmacro %}

{% macro spark_figure(column) -%}
(
  CASE WHEN ABS({{ column }}) < 1e15 AND {{ column }} = FLOOR({{ column }})
         THEN CAST(CAST({{ column }} AS BIGINT) AS STRING)
       WHEN ABS({{ column }}) < 1e15
         THEN CAST(CAST(FLOOR({{ column }} * 10000 + 0.5) / 10000 AS DECIMAL(24, 4)) AS STRING)
       ELSE 'unbounded' END
)
{%- endmacro %}
