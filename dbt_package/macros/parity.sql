{#- Fails on a proven gap, or if it can judge nothing. It warns of a group that it can't decide. -#}
{% test parity(
  model, column_name, metric=none, criterion=none, label=none, prediction=none, score=none,
  threshold=none, reference=none, min_ratio=none, max_ratio=none, max_difference=none,
  min_group_size=none, strict=false
) %}
  {{- config(error_if="> 0 AND MAX(blocking) = 1") -}}
  {%- if not (metric or criterion) -%}
    {%- do fairsql.refuse("name what to judge, as in metric: fpr or criterion: equalized_odds.") -%}
  {%- elif strict is not boolean -%}
    {%- do fairsql.refuse("strict: expected true or false, not " ~ strict ~ ".") -%}
  {%- endif -%}
  {%- set a = fairsql.checked_arguments(
    model, column_name, metric, criterion, label, prediction, score, threshold, reference,
    min_ratio, max_ratio, max_difference, min_group_size
  ) -%}
  {%- if execute -%}
    {%- set sql = fairsql.for_target() -%}
    {%- do a.update(strict=1 if strict else 0) -%}
{{ sql.steps(a) }}, rates AS (
  {{ sql.rates(a) | indent(2) }}
{{ sql.offences(a) | replace("WITH", "),", 1) }}
  {%- endif -%}
{% endtest %}
