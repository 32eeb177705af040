"""Rebuilding and extending synthetic history, on an indexed Postgres table."""

import datetime
import sys
from functools import partial
from pathlib import Path

from benchmarks.race import Line, clocked, medians, program, release
from tests.support import write_spec
from tests.support.engines import ENGINES

COMMAND = Path(sys.executable).with_name("fairsql")
END = datetime.date(2025, 1, 1)
DAYS = """
CREATE TABLE {table} AS
SELECT scored_at, race, sex, score, (random() < score)::int AS label FROM (
  SELECT timestamptz '{end} 00:00+00' + (i::float / {each}) * interval '24 hours' AS scored_at,
         chr(65 + floor(random() ^ 2 * 6)::int) AS race,
         CASE WHEN random() < 0.5 THEN 'Female' ELSE 'Male' END AS sex, random() AS score
  FROM generate_series(-{n_days} * {each}, -1) AS i) AS drawn"""
# The release takes some chance gaps for fails, so those two verdicts are counted together.
VERDICTS = """
SELECT REPLACE(verdict, 'fail', 'inconclusive') AS verdict, COUNT(*) AS n FROM {}_disparities
GROUP BY 1 ORDER BY 1"""
RATES = """
SELECT period, group_key, metric, n, value FROM {}_disparities
WHERE metric IN ('selection_rate', 'tpr', 'fpr') ORDER BY 1, 2, 3"""


def _spec_of_days(postgres, n_days, each):
    """Makes a table of so many days before END, and returns the path of its spec."""
    table = f"days_{n_days}"
    postgres.execute(DAYS.format(table=table, end=END, n_days=n_days, each=each))
    postgres.execute(f"CREATE INDEX ON {table} (scored_at)")
    postgres.execute(f"VACUUM ANALYZE {table}")
    spec = {"source": postgres.source, "table": table, "label": "label", "score": "score"}
    spec |= {"threshold": 0.5, "by": ["race", "sex", ["race", "sex"]], "time": "scored_at"}
    spec |= {"period": "day", "checks": [{"criterion": "equalized_odds"}]}
    (postgres.folder / table).mkdir()
    return write_spec(postgres.folder / table, **spec)


def history(folder):
    with ENGINES["postgres"].running() as postgres:
        path = _spec_of_days(postgres, 365, 20_000)
        rebuild = partial(program, COMMAND, "materialize", path, "--full-refresh", "--into")

        def corrected(which):
            """Changes the first label of those days. Only they have to be derived again."""
            firsts = f"SELECT MIN(scored_at) FROM days_365 GROUP BY {which}"
            postgres.execute(f"UPDATE days_365 SET label = 1 - label WHERE scored_at IN ({firsts})")
            return {}

        one_day, every_day = (partial(corrected, x) for x in ("()", "DATE_TRUNC('day', scored_at)"))
        here, released = rebuild("fairness"), rebuild("released", env=release(folder))
        _, one, _, every, theirs = medians(one_day, here, every_day, here, released, rounds=1)
        for what, query in (("verdicts", VERDICTS), ("rates", RATES)):
            if postgres.run(query.format("fairness")) != postgres.run(query.format("released")):
                sys.exit(f"the two histories have different {what}")
    title = "Postgres, rebuilding a year in which one day has changed, against the release"
    yield Line(title, one["seconds"], theirs["seconds"], 0.6)
    yield Line("The same, if every day has changed", every["seconds"], theirs["seconds"], 0.6)


def nightly(_, rounds=3):
    def nights(n_days):
        """Each call adds a day and checks it. The first, which isn't timed, stores the rest."""
        path, name = _spec_of_days(postgres, n_days, 2_000), f"fairness_{n_days}"
        mornings = (END - datetime.timedelta(days=i) for i in range(rounds, -1, -1))

        def night():
            until = ("--until", str(next(mornings)))
            program(COMMAND, "materialize", path, "--into", name, *until)()
            program(COMMAND, "check", path, "--stored", name, *until)()

        return partial(clocked, night)

    with ENGINES["postgres"].running() as postgres:
        long, short = medians(nights(1096), nights(91), rounds=rounds)
    title = "Postgres, a nightly run and its check, with three years stored, against three months"
    yield Line(title, long["seconds"], short["seconds"], 1.3)
