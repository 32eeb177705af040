{#- A SELECT with a row for each group and rate, compared with the reference. -#}
{% macro rates(
  model, by, metric=none, criterion=none, label=none, prediction=none, score=none, threshold=none,
  reference=none, min_ratio=none, max_ratio=none, max_difference=none, min_group_size=none
) -%}
  {%- set a = fairsql.checked_arguments(
    model, by, metric, criterion, label, prediction, score, threshold, reference,
    min_ratio, max_ratio, max_difference, min_group_size
  ) -%}
  {%- if execute -%}
    {%- set sql = fairsql.for_target() -%}
{{ sql.steps(a) }}
{{ sql.rates(a) }}
  {%- endif -%}
{%- endmacro %}
