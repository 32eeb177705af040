{# Generated from fairsql's compiler by python -m tools.dbt_package. Do not edit. #}
{% macro snowflake_steps(a) -%}
  {%- if a.score %}
/* Allowance for rounding: 1e-9, 1e-19. Too small or too large to sum: 1e-50, 1e50. */
  {%- else %}
/* Allowance for rounding: 1e-19. */
  {%- endif %}
WITH source_rows AS ( /* The columns in use. */
  SELECT predictions."AUDITED_GROUP" AS by_audited_group, predictions."AUDITED_LABEL" AS label,
  {%- if a.score %}
    CAST(predictions."AUDITED_OUTPUT" AS DOUBLE) AS score FROM (SELECT {{ a.group }} AS audited_group, {{ a.label }} AS audited_label, {{ a.output }} AS audited_output FROM {{ a.model }}) AS predictions
  {%- else %}
    predictions."AUDITED_OUTPUT" AS prediction FROM (SELECT {{ a.group }} AS audited_group, {{ a.label }} AS audited_label, {{ a.output }} AS audited_output FROM {{ a.model }}) AS predictions
  {%- endif %}
), outcomes AS ( /* An outcome is 1, 0, - if it is missing, or x if it is invalid. */
  {%- if a.score %}
  SELECT score, CAST(by_audited_group AS VARCHAR) AS by_audited_group,
  {%- else %}
  SELECT CAST(by_audited_group AS VARCHAR) AS by_audited_group,
  {%- endif %}
    CASE WHEN label = 1 THEN '1' WHEN label = 0 THEN '0' WHEN label IS NULL THEN '-' ELSE 'x' END
      AS label,
  {%- if a.score %}
    CASE WHEN score < 0 THEN -1 WHEN score > 1 THEN 10
         ELSE LEAST_IGNORE_NULLS(FLOOR(10 * score), 9) END AS bin,
    CASE WHEN score BETWEEN {{ a.threshold }} AND 1e50 THEN '1'
         WHEN score >= -1e50 AND score < {{ a.threshold }} THEN '0' WHEN score IS NULL THEN '-'
  {%- else %}
    CASE WHEN prediction = 1 THEN '1' WHEN prediction = 0 THEN '0' WHEN prediction IS NULL THEN '-'
  {%- endif %}
         ELSE 'x' END AS prediction FROM source_rows
), cells AS ( /* The one scan. A cell is a label and a prediction. */
  {%- if a.score %}
  SELECT by_audited_group, prediction, bin, CAST(COUNT(*) AS DOUBLE) AS n, SUM(score) AS scores,
    label || prediction AS cell, COUNT(NULLIF(label, '-')) AS labels,
    SUM(POWER(ABS(score) + 1e-50, 2)) AS squares
  FROM outcomes GROUP BY by_audited_group, label, prediction, bin
  {%- else %}
  SELECT by_audited_group, prediction, CAST(COUNT(*) AS DOUBLE) AS n, label || prediction AS cell,
    COUNT(NULLIF(label, '-')) AS labels FROM outcomes GROUP BY by_audited_group, label, prediction
  {%- endif %}
), label_counts AS ( /* Unlabelled: under a tenth of the other decision's share. */
  {%- if a.score %}
  SELECT cells.*, SUM(n) OVER (PARTITION BY prediction) AS side_rows, SUM(n) OVER () AS all_rows,
  {%- else %}
  SELECT cells.*, SUM(n) OVER (PARTITION BY prediction) AS side_rows,
  {%- endif %}
    SUM(CASE WHEN prediction <> '-' THEN n ELSE 0 END) OVER () AS decided_rows,
  {%- if a.score %}
    SUM(labels) OVER (PARTITION BY prediction) AS side_labels, SUM(labels) OVER () AS all_labels,
    SUM(CASE WHEN prediction <> '-' THEN labels ELSE 0 END) OVER () AS decided_labels,
    SUM(n) OVER (PARTITION BY bin, prediction) AS bin_rows,
    SUM(labels) OVER (PARTITION BY bin, prediction) AS bin_labels,
    SUM(scores) OVER (PARTITION BY bin, prediction) AS bin_sum,
    SUM(squares) OVER (PARTITION BY bin, prediction) AS bin_squares,
    SUM(SIGN(labels) * scores) OVER (PARTITION BY bin, prediction) AS label_sum FROM cells
  {%- else %}
    SUM(labels) OVER (PARTITION BY prediction) AS side_labels,
    SUM(CASE WHEN prediction <> '-' THEN labels ELSE 0 END) OVER () AS decided_labels FROM cells
  {%- endif %}
), metric_list AS (SELECT * FROM (VALUES
    ('selection_rate', '11 01 -1', '11 10 01 00 -1 -0', 'none'), ('tpr', '11', '11 10', '10'),
    ('base_rate', '11 10 1-', '11 10 1- 01 00 0-', '10'), ('fnr', '10', '11 10', '10'),
    ('accuracy', '11 00', '11 10 01 00', '10'), ('fpr', '01', '01 00', '10'),
    ('tnr', '00', '01 00', '10'), ('ppv', '11', '11 01', '1'), ('fdr', '01', '11 01', '1'),
    ('npv', '00', '10 00', '0'), ('false_omission_rate', '10', '10 00', '0')
  ) AS list(metric, hit_cells, trial_cells, needs_labels_of)
  {%- if a.score %}
), rate_cells AS ( /* A bin also lacks labels if their mean score is 0.1 SD and 5 errors off. */
  {%- else %}
), rate_cells AS ( /* A rate is its hits over its trials. */
  {%- endif %}
  SELECT by_audited_group, n, metric,
    CASE WHEN hit_cells LIKE '%' || cell || '%' THEN n ELSE 0 END AS hits,
    CASE WHEN trial_cells LIKE '%' || cell || '%' THEN n ELSE 0 END AS trials,
    CASE WHEN cell LIKE '%x%' THEN 'an outcome or a score is invalid'
         WHEN NOT needs_labels_of LIKE '%' || prediction || '%' THEN NULL
         WHEN 10 * side_labels * (decided_rows - side_rows)
                < (decided_labels - side_labels) * side_rows AND side_rows >= {{ a.min_group_size }}
  {%- if a.score %}
           THEN 'one decision lacks labels'
         WHEN bin_rows * (all_labels - bin_labels) / NULLIF(all_rows - bin_rows, 0)
                > GREATEST_IGNORE_NULLS(10 * bin_labels, 10)
                OR POWER(label_sum / NULLIF(bin_labels, 0) - bin_sum / bin_rows, 2)
                     > (bin_squares / bin_rows * (1 + 1e-9) - POWER(bin_sum / bin_rows, 2))
                         * GREATEST_IGNORE_NULLS(0.01, 25 / NULLIF(bin_labels, 0) - 25 / (bin_rows + 10))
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
    CASE WHEN by_audited_group IN ({{ a.reference }}) THEN SUM(n) ELSE 0 END AS n_all
  {%- else %}
    CASE WHEN by_audited_group IS NOT NULL THEN SUM(n) ELSE 0 END AS n_all
  {%- endif %}
  FROM rate_cells GROUP BY by_audited_group, metric
), intervals AS ( /* Wilson's 95% interval. The reference has place 1. */
  SELECT counts.*, hits / NULLIF(n, 0) AS value,
    SIGN(n_all) * ROW_NUMBER() OVER (PARTITION BY metric ORDER BY n_all DESC, group_name) AS place,
    (hits + z * z / 2 - z * SQRT(hits * (n - hits) / NULLIF(n, 0) + z * z / 4)) / (n + z * z) AS low,
    (hits + z * z / 2 + z * SQRT(hits * (n - hits) / NULLIF(n, 0) + z * z / 4)) / (n + z * z) AS high,
    SUM(CASE WHEN n >= {{ a.min_group_size }} THEN 1e0 ELSE 0 END) OVER (PARTITION BY metric) AS n_groups
  FROM counts
), pairs AS ( /* Among m comparisons, Bonferroni's z^2 grows by about 1.85 ln(m). */
  SELECT intervals.*, 1.85 * LN(GREATEST_IGNORE_NULLS(n_groups - 1, 1)) AS z_growth,
    MAX(CASE WHEN place = 1 THEN group_name END) OVER (PARTITION BY metric) AS reference_group,
    MAX(CASE WHEN place = 1 THEN value END) OVER (PARTITION BY metric) AS ref,
    MAX(CASE WHEN place = 1 THEN n END) OVER (PARTITION BY metric) AS ref_n,
    MAX(CASE WHEN place = 1 THEN low END) OVER (PARTITION BY metric) AS ref_low,
    MAX(CASE WHEN place = 1 THEN high END) OVER (PARTITION BY metric) AS ref_high FROM intervals
), gaps AS ( /* A fail's margins grow by stretch, and more under 30 events. */
  SELECT pairs.*, value - ref AS difference, value / NULLIF(ref, 0) AS ratio,
    GREATEST_IGNORE_NULLS(value, ref) AS larger, CASE WHEN place <> 1 THEN value - low END AS below,
    CASE WHEN place <> 1 THEN high - value END AS above, ref_high - ref AS ref_above,
    low * (2 * value - low) AS own_term, ref_low * (2 * ref - ref_low) AS ref_term,
    SQRT(1 + z_growth / (z * z))
      * EXP(z_growth / GREATEST_IGNORE_NULLS(4 * LEAST_IGNORE_NULLS(n, ref_n) - 8, 4)) AS stretch,
    LN(CASE WHEN value > ref THEN value / NULLIF(low, 0) ELSE ref / NULLIF(ref_low, 0) END) AS log_fall,
    CASE WHEN value > ref THEN ref_high - ref ELSE high - value END AS margin FROM pairs
), bounds AS ( /* MOVER combines the two intervals. */
  SELECT gaps.*, difference - SQRT(POWER(below, 2) + POWER(ref_above, 2)) AS difference_low,
    difference + SQRT(POWER(above, 2) + POWER(ref - ref_low, 2)) AS difference_high,
    own_term / (value * ref + SQRT(POWER(ref * below, 2) + POWER(ref_above, 2) * own_term) + 1e-19)
      AS ratio_low, stretch * margin AS rise,
    (value * ref + SQRT(POWER(value * (ref - ref_low), 2) + POWER(above, 2) * ref_term))
      / NULLIF(ref_term, 0) AS ratio_high,
    larger
      * (1 - EXP(-LEAST_IGNORE_NULLS(stretch * log_fall * GREATEST_IGNORE_NULLS(0.73 + 1.5 * (log_fall / z), 1), 50)))
      AS fall,
    CASE WHEN obstacle IS NOT NULL OR place = 1 THEN obstacle
         WHEN reference_group IS NULL THEN 'the reference group is absent'
  {%- if a.min_ratio %}
         WHEN difference IS NULL THEN 'a denominator is 0' WHEN larger = 0 THEN 'both rates are 0'
      END AS reason FROM gaps
  {%- else %}
         WHEN difference IS NULL THEN 'a denominator is 0' END AS reason FROM gaps
  {%- endif %}
)
{%- endmacro %}

{% macro snowflake_rates(a) -%}
SELECT group_name, metric, n, value, low, high, reference_group, ref AS reference_value,
  difference, difference_low, difference_high, ratio, ratio_low, ratio_high, reason,
  CASE WHEN reason IS NOT NULL THEN 'undefined' WHEN place = 1 THEN 'reference'
       WHEN LEAST_IGNORE_NULLS(n, ref_n) < {{ a.min_group_size }} THEN 'inconclusive'
  {%- if a.min_ratio %}
       WHEN value - {{ a.max_ratio }} * ref > SQRT(POWER(fall, 2) + POWER({{ a.max_ratio }} * rise, 2))
         THEN 'fail'
       WHEN {{ a.min_ratio }} * ref - value > SQRT(POWER({{ a.min_ratio }} * fall, 2) + POWER(rise, 2))
         THEN 'fail'
  {%- if a.max_difference %}
       WHEN ABS(difference) - {{ a.max_difference }} > SQRT(POWER(fall, 2) + POWER(rise, 2)) THEN 'fail'
       WHEN ratio_low >= {{ a.min_ratio }} AND ratio_high <= {{ a.max_ratio }}
              AND -difference_low <= {{ a.max_difference }} AND difference_high <= {{ a.max_difference }}
         THEN 'pass'
  {%- else %}
       WHEN ratio_low >= {{ a.min_ratio }} AND ratio_high <= {{ a.max_ratio }} THEN 'pass'
  {%- endif %}
  {%- else %}
       WHEN ABS(difference) - {{ a.max_difference }} > SQRT(POWER(fall, 2) + POWER(rise, 2)) THEN 'fail'
       WHEN -difference_low <= {{ a.max_difference }} AND difference_high <= {{ a.max_difference }} THEN 'pass'
  {%- endif %}
       ELSE 'inconclusive' END AS verdict
FROM bounds
{%- endmacro %}

{% macro snowflake_offences(a) -%}
WITH one_row AS (
  SELECT * FROM (VALUES (1)) AS list(wanted)
), sizes AS ( /* The reference's denominator. */
  SELECT group_name, metric, n, value, low, high, reference_group, reference_value, difference,
    difference_low, difference_high, ratio, ratio_low, ratio_high, reason, verdict,
    MAX(CASE WHEN verdict = 'reference' THEN n END) OVER (PARTITION BY metric) AS reference_n FROM rates
), ranked AS ( /* A criterion takes its worst verdict. */
  SELECT sizes.*,
    CASE WHEN verdict = 'inconclusive' AND LEAST_IGNORE_NULLS(n, reference_n) < {{ a.min_group_size }}
           THEN 1 ELSE 0 END AS is_small,
    ROW_NUMBER()
      OVER (PARTITION BY group_name
            ORDER BY CASE verdict WHEN 'fail' THEN 0 WHEN 'undefined' THEN 1 WHEN 'inconclusive' THEN 2 WHEN 'pass' THEN 3 WHEN 'reference' THEN 4 END, CASE WHEN verdict = 'inconclusive' AND LEAST_IGNORE_NULLS(n, reference_n) < {{ a.min_group_size }} THEN 1 ELSE 0 END DESC, metric)
      AS nth FROM sizes
), worst AS ( /* Rows that have lost their group are no sign that the groups were compared. */
  SELECT ranked.*, SUM(CASE WHEN group_name <> '(missing)' THEN 1 ELSE 0 END) OVER () AS n_known,
    MAX(CASE WHEN group_name <> '(missing)' AND is_small = 0 AND NOT verdict IN ('undefined', 'reference') THEN 1 ELSE 0 END)
      OVER () AS any_judged, MAX(CASE WHEN verdict = 'fail' THEN 1 ELSE 0 END) OVER () AS any_fail
  FROM ranked
  WHERE nth = 1
), outcome AS ( /* A model without rows still gets one. */
  SELECT is_small, CASE WHEN nth = 1 THEN group_name END AS group_name,
    CASE WHEN nth = 1 THEN metric END AS metric, CASE WHEN nth = 1 THEN n END AS n,
    CASE WHEN nth = 1 THEN value END AS value, CASE WHEN nth = 1 THEN low END AS low,
    CASE WHEN nth = 1 THEN high END AS high, CASE WHEN nth = 1 THEN difference END AS difference,
    CASE WHEN nth = 1 THEN reference_group END AS reference_group,
    CASE WHEN nth = 1 THEN reference_value END AS reference_value,
    CASE WHEN nth = 1 THEN difference_low END AS difference_low, COALESCE(any_fail, 0) AS any_fail,
    CASE WHEN nth = 1 THEN difference_high END AS difference_high,
    CASE WHEN nth = 1 THEN ratio END AS ratio, CASE WHEN nth = 1 THEN ratio_low END AS ratio_low,
    CASE WHEN nth = 1 THEN ratio_high END AS ratio_high, COALESCE(any_judged, 0) AS any_judged,
    CASE WHEN n_known < 2 AND verdict IN ('reference', 'pass', 'inconclusive')
           THEN 'only one group, so there is nothing to compare'
         WHEN is_small = 1 THEN 'a denominator is under min_group_size'
         WHEN nth = 1 THEN reason ELSE 'no rows to judge' END AS reason,
    CASE WHEN n_known < 2 AND verdict IN ('reference', 'pass', 'inconclusive') THEN 'undefined'
         WHEN nth = 1 THEN verdict ELSE 'undefined' END AS verdict
  FROM one_row
  LEFT JOIN worst
    ON nth = wanted
)
SELECT {{ a.title }} AS attribute, group_name, metric, verdict, reason, n, value, low, high,
  reference_group, reference_value, difference, difference_low, difference_high, ratio, ratio_low,
  ratio_high,
  CASE WHEN verdict = 'fail' OR any_judged = 0 OR {{ a.strict }} = 1 THEN 1 ELSE 0 END AS blocking,
  {{ a.title }} || CASE WHEN group_name IS NOT NULL THEN ' ' || group_name ELSE '' END || ': '
    || verdict || CASE WHEN reason IS NOT NULL THEN ' (' || reason || ')' ELSE '' END
    || CASE WHEN value IS NOT NULL THEN '. ' || metric || ' is ' || {{ fairsql.snowflake_figure('value') }} ELSE '' END
    || CASE WHEN value IS NOT NULL AND reference_value IS NOT NULL
                   AND group_name <> reference_group
              THEN ', against ' || {{ fairsql.snowflake_figure('reference_value') }} || ' for ' || reference_group ELSE '' END
    || CASE WHEN ratio_low IS NOT NULL AND verdict <> 'undefined'
              THEN '; ratio ' || {{ fairsql.snowflake_figure('ratio') }} || ' (' || {{ fairsql.snowflake_figure('ratio_low') }} || ' to '
                     || {{ fairsql.snowflake_figure('ratio_high') }} || ')' ELSE '' END
    || CASE WHEN difference_low IS NOT NULL AND verdict <> 'undefined'
              THEN '; difference ' || {{ fairsql.snowflake_figure('difference') }} || ' (' || {{ fairsql.snowflake_figure('difference_low') }} || ' to '
                     || {{ fairsql.snowflake_figure('difference_high') }} || ')' ELSE '' END || '. Allowed: ' || {{ a.tolerance }}
    || '. '
    || CASE WHEN verdict = 'fail' THEN 'Close the gap, or give the test another tolerance.'
            WHEN verdict = 'undefined' OR is_small = 1
              THEN 'Check the model\'s rows and the test\'s arguments.'
            ELSE 'Give it more rows.' END AS message
FROM outcome
WHERE
  verdict = 'fail'
    OR verdict IN ('undefined', 'inconclusive') AND (any_fail = 0 OR {{ a.strict }} = 1)
{%- endmacro %}

{% macro snowflake_figure(column) -%}
(
  CASE WHEN ABS({{ column }}) < 1e15 AND {{ column }} = FLOOR({{ column }})
         THEN CAST(CAST({{ column }} AS BIGINT) AS VARCHAR)
       WHEN ABS({{ column }}) < 1e15
         THEN CAST(CAST(FLOOR({{ column }} * 10000 + 0.5) / 10000 AS DECIMAL(24, 4)) AS VARCHAR)
       ELSE 'unbounded' END
)
{%- endmacro %}
