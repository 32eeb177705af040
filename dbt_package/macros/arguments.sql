{#- Checks the arguments, and gives each as the SQL that the generated macros put in its place. -#}
{% macro checked_arguments(
  model, by, metric, criterion, label, prediction, score, threshold, reference,
  min_ratio, max_ratio, max_difference, min_group_size
) -%}
  {%- set defaults = fairsql.catalog().defaults -%}
  {%- for name, column in {"by": by, "label": label, "prediction": prediction, "score": score}.items() -%}
    {%- if (name == "by" or column is not none) and (column is not string or not column) -%}
      {%- do fairsql.refuse(name ~ ": expected a column or a SQL expression, not " ~ column ~ ".") -%}
    {%- endif -%}
  {%- endfor -%}
  {%- if (prediction is none) == (score is none) or (score is none) != (threshold is none) -%}
    {%- do fairsql.refuse("give either prediction, or score with threshold.") -%}
  {%- endif -%}
  {%- set size = defaults.min_group_size if min_group_size is none else min_group_size -%}
  {#- Only the selection rate can be asked for without a label, and any label leaves that as it is. -#}
  {%- set a = {
    "model": model, "group": by, "label": label or "1", "output": prediction or score, "score": score,
    "metrics": "'" ~ fairsql.chosen_rates(metric, criterion, label) | join("', '") ~ "'",
    "min_group_size": fairsql.checked_number("min_group_size", size, 0, 1e12) | int,
  } -%}
  {%- set numbers, allowed = {}, [] -%}
  {%- if score -%}
    {%- do numbers.update(threshold=fairsql.checked_number("threshold", threshold, -1e50, 1e50)) -%}
  {%- endif -%}
  {#- A limit on the difference alone replaces the default limits on the ratio. -#}
  {%- if max_difference is none or min_ratio is not none or max_ratio is not none -%}
    {%- set low = defaults.min_ratio if min_ratio is none else min_ratio -%}
    {%- set low = fairsql.checked_number("min_ratio", low, 1e-6, 1) -%}
    {%- set high = 1 / low if max_ratio is none else max_ratio -%}
    {%- set high = fairsql.checked_number("max_ratio", high, 1, 1e50) -%}
    {%- do numbers.update(min_ratio=low, max_ratio=high) -%}
    {%- do allowed.append("ratio %.4g to %.4g" | format(low, high)) -%}
  {%- endif -%}
  {%- if max_difference is not none -%}
    {%- set most = fairsql.checked_number("max_difference", max_difference, 0, 1) -%}
    {%- do numbers.update(max_difference=most) -%}
    {%- do allowed.append("difference up to %.4g" | format(most)) -%}
  {%- endif -%}
  {%- for name, value in numbers.items() -%}
    {#- With an exponent, no engine reads it as a decimal of fewer digits. -#}
    {%- do a.update({name: value ~ ("" if "e" in value | string else "e0")}) -%}
  {%- endfor -%}
  {%- if reference is iterable and reference is not string -%}
    {%- do fairsql.refuse("reference: expected one group, as in reference: Male.") -%}
  {%- endif -%}
  {%- if execute -%}
    {%- set tolerance = allowed | join(" and ") ~ ", judged on " ~ defaults.confidence ~ " intervals" -%}
    {%- do a.update(title=fairsql.text_literals([by]), tolerance=fairsql.text_literals([tolerance])) -%}
    {%- do a.update(reference=fairsql.text_literals(fairsql.spellings(reference))) -%}
  {%- endif -%}
  {%- do return(a) -%}
{%- endmacro %}

{#- The rates that these names stand for. Without any, all that the columns allow. -#}
{% macro chosen_rates(metric, criterion, label) -%}
  {%- set catalog, chosen = fairsql.catalog(), [] -%}
  {%- for given in [metric, criterion] if given -%}
    {%- for name in (given if given is iterable and given is not string else [given]) -%}
      {%- if name not in catalog.needs_label and name not in catalog.criteria -%}
        {%- do fairsql.refuse(
          name ~ " is neither a rate nor a criterion of rates. Choose from: "
          ~ (catalog.needs_label | list + catalog.criteria | list) | join(", ")
          ~ ". For any other, generate the test with the command fairsql dbt."
        ) -%}
      {%- endif -%}
      {%- for rate in catalog.criteria.get(name, [name]) -%}
        {%- if catalog.needs_label[rate] and not label -%}
          {%- do fairsql.refuse(name ~ " needs a label. Name the column with the true outcome.") -%}
        {%- endif -%}
        {%- do chosen.append(rate) -%}
      {%- endfor -%}
    {%- endfor -%}
  {%- endfor -%}
  {%- if not chosen -%}
    {%- for rate, needs_label in catalog.needs_label.items() if label or not needs_label -%}
      {%- do chosen.append(rate) -%}
    {%- endfor -%}
  {%- endif -%}
  {%- do return(chosen | unique | list) -%}
{%- endmacro %}

{% macro checked_number(name, given, least, most) -%}
  {%- set value = given | string | replace("%", "e-2") | float(none) -%}
  {%- if value is none or not least <= value <= most -%}
    {%- do fairsql.refuse("%s: expected a number from %g to %g, not %s." | format(name, least, most, given)) -%}
  {%- endif -%}
  {%- do return(value) -%}
{%- endmacro %}

{#- The texts that engines give for a group's value. YAML reads Yes and No as booleans. -#}
{% macro spellings(value) -%}
  {%- if value is boolean -%}
    {%- set word, synonym = ("true", "yes") if value else ("false", "no") -%}
    {%- do return([word, word | title, synonym, synonym | title, value | int]) -%}
  {%- endif -%}
  {%- do return([] if value is none else [value, value ~ ".0"] if value is integer else [value]) -%}
{%- endmacro %}

{% macro text_literals(values) -%}
  {%- set sql = fairsql.for_target() -%}
  {%- for value in values -%}
    {{ sql.opening ~ value | string | replace("\\", sql.backslash) | replace("'", sql.quote) ~ "'" }}
    {{- ", " if not loop.last else "" -}}
  {%- endfor -%}
{%- endmacro %}

{% macro refuse(problem) -%}
  {%- do exceptions.raise_compiler_error("fairsql: " ~ problem) -%}
{%- endmacro %}
