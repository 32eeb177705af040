"""SQL for a stored history, which `materialize` and the dbt tally share."""
