"""Adding a day to a year of synthetic history on an indexed Postgres table, and rebuilding it."""

import sys
from pathlib import Path

from benchmarks.race import NO_SLOWER, Line, program, release
from tests.support import write_spec
from tests.support.engines import ENGINES

DAYS = """
INSERT INTO predictions
SELECT scored_at, race, sex, score, (random() < score)::int FROM (
  SELECT timestamptz '2024-01-01 00:00+00' + (i::float / {each}) * interval '24 hours' AS scored_at,
         chr(65 + floor(random() ^ 2 * 6)::int) AS race,
         CASE WHEN random() < 0.5 THEN 'Female' ELSE 'Male' END AS sex, random() AS score
  FROM generate_series({first} * {each}, {last} * {each} - 1) AS i) AS drawn"""


def history(folder, each=20_000):
    with ENGINES["postgres"].running() as postgres:
        postgres.execute(
            "CREATE TABLE predictions"
            " (scored_at timestamptz, race text, sex text, score float8, label int)"
        )
        postgres.execute(DAYS.format(each=each, first=0, last=365))
        postgres.execute("CREATE INDEX ON predictions (scored_at)")
        postgres.execute("VACUUM ANALYZE predictions")
        spec = {
            "source": postgres.source,
            "table": "predictions",
            "label": "label",
            "score": "score",
        }
        spec |= {"threshold": 0.5, "by": ["race", "sex", ["race", "sex"]], "time": "scored_at"}
        spec |= {"period": "day", "checks": [{"criterion": "equalized_odds"}]}
        path = write_spec(postgres.folder, **spec)

        command = Path(sys.executable).with_name("fairsql")

        def materialize(name, *flags, env=None):
            return program(command, "materialize", path, "--into", name, *flags, env=env)()[
                "seconds"
            ]

        materialize("fairness")
        materialize("released", env=release(folder))
        postgres.execute(DAYS.format(each=each, first=365, last=366))
        added = materialize("fairness")
        rebuilt = materialize("fairness", "--full-refresh")
        before = materialize("released", "--full-refresh", env=release(folder))
        counted = "SELECT verdict, COUNT(*) AS n FROM {}_disparities GROUP BY 1 ORDER BY 1"
        if postgres.run(counted.format("fairness")) != postgres.run(counted.format("released")):
            sys.exit("the two histories have different verdicts")
    yield Line("Postgres, rebuilding a year, against the release", rebuilt, before, NO_SLOWER)
    yield Line("Postgres, adding a day to a year, against a rebuild", added, rebuilt, 0.1)
