{# Generated from fairsql's compiler by python -m tools.dbt_package. Do not edit. #}
{% macro catalog() -%}
  {%- do return({
    "needs_label": {
      "selection_rate": false,
      "base_rate": true,
      "accuracy": true,
      "tpr": true,
      "fnr": true,
      "fpr": true,
      "tnr": true,
      "ppv": true,
      "fdr": true,
      "npv": true,
      "false_omission_rate": true,
    },
    "criteria": {
      "equal_accuracy": ["accuracy"],
      "predictive_parity": ["ppv"],
      "equal_opportunity": ["tpr"],
      "equal_fpr": ["fpr"],
      "equal_fnr": ["fnr"],
      "demographic_parity": ["selection_rate"],
      "equalized_odds": ["tpr", "fpr"],
    },
    "defaults": {
      "min_ratio": 0.8,
      "min_group_size": 10,
      "confidence": "95%",
    },
  }) -%}
{%- endmacro %}

{% macro for_target() -%}
  {%- if target.type in ['duckdb'] -%}
    {%- do return({"opening": "'", "quote": "''", "backslash": "\\",
      "steps": fairsql.duckdb_steps, "rates": fairsql.duckdb_rates, "offences": fairsql.duckdb_offences}) -%}
  {%- elif target.type in ['postgres'] -%}
    {%- do return({"opening": "'", "quote": "''", "backslash": "\\",
      "steps": fairsql.postgres_steps, "rates": fairsql.postgres_rates, "offences": fairsql.postgres_offences}) -%}
  {%- elif target.type in ['sqlite'] -%}
    {%- do return({"opening": "'", "quote": "''", "backslash": "\\",
      "steps": fairsql.sqlite_steps, "rates": fairsql.sqlite_rates, "offences": fairsql.sqlite_offences}) -%}
  {%- elif target.type in ['mysql'] -%}
    {%- do return({"opening": "'", "quote": "''", "backslash": "\\\\",
      "steps": fairsql.mysql_steps, "rates": fairsql.mysql_rates, "offences": fairsql.mysql_offences}) -%}
  {%- elif target.type in ['mariadb'] -%}
    {%- do return({"opening": "'", "quote": "''", "backslash": "\\\\",
      "steps": fairsql.mariadb_steps, "rates": fairsql.mariadb_rates, "offences": fairsql.mariadb_offences}) -%}
  {%- elif target.type in ['clickhouse'] -%}
    {%- do return({"opening": "'", "quote": "''", "backslash": "\\\\",
      "steps": fairsql.clickhouse_steps, "rates": fairsql.clickhouse_rates, "offences": fairsql.clickhouse_offences}) -%}
  {%- elif target.type in ['spark'] -%}
    {%- do return({"opening": "'", "quote": "\\'", "backslash": "\\\\",
      "steps": fairsql.spark_steps, "rates": fairsql.spark_rates, "offences": fairsql.spark_offences}) -%}
  {%- elif target.type in ['trino'] -%}
    {%- do return({"opening": "'", "quote": "''", "backslash": "\\",
      "steps": fairsql.trino_steps, "rates": fairsql.trino_rates, "offences": fairsql.trino_offences}) -%}
  {%- elif target.type in ['databricks'] -%}
    {%- do return({"opening": "'", "quote": "\\'", "backslash": "\\\\",
      "steps": fairsql.databricks_steps, "rates": fairsql.databricks_rates, "offences": fairsql.databricks_offences}) -%}
  {%- elif target.type in ['athena'] -%}
    {%- do return({"opening": "'", "quote": "''", "backslash": "\\",
      "steps": fairsql.trino_steps, "rates": fairsql.trino_rates, "offences": fairsql.trino_offences}) -%}
  {%- elif target.type in ['bigquery'] -%}
    {%- do return({"opening": "'", "quote": "\\'", "backslash": "\\\\",
      "steps": fairsql.bigquery_steps, "rates": fairsql.bigquery_rates, "offences": fairsql.bigquery_offences}) -%}
  {%- elif target.type in ['snowflake'] -%}
    {%- do return({"opening": "'", "quote": "\\'", "backslash": "\\\\",
      "steps": fairsql.snowflake_steps, "rates": fairsql.snowflake_rates, "offences": fairsql.snowflake_offences}) -%}
  {%- elif target.type in ['redshift'] -%}
    {%- do return({"opening": "'", "quote": "\\'", "backslash": "\\\\",
      "steps": fairsql.redshift_steps, "rates": fairsql.redshift_rates, "offences": fairsql.redshift_offences}) -%}
  {%- elif target.type in ['sqlserver'] -%}
    {%- do return({"opening": "N'", "quote": "''", "backslash": "\\",
      "steps": fairsql.sqlserver_steps, "rates": fairsql.sqlserver_rates, "offences": fairsql.sqlserver_offences}) -%}
  {%- elif target.type in ['fabric'] -%}
    {%- do return({"opening": "'", "quote": "''", "backslash": "\\",
      "steps": fairsql.fabric_steps, "rates": fairsql.fabric_rates, "offences": fairsql.fabric_offences}) -%}
  {%- elif target.type in ['oracle'] -%}
    {%- do return({"opening": "'", "quote": "''", "backslash": "\\",
      "steps": fairsql.oracle_steps, "rates": fairsql.oracle_rates, "offences": fairsql.oracle_offences}) -%}
  {%- endif -%}
  {%- do fairsql.refuse("there is no SQL for the adapter " ~ target.type ~ ". There is for duckdb, postgres, sqlite, mysql, mariadb, clickhouse, spark, databricks, trino, athena, bigquery, snowflake, redshift, sqlserver, fabric, oracle.") -%}
{%- endmacro %}
