"""Seeded sequences of what happens to a warehouse, against a simple model of the stored history.

The model knows what really happened to each day. fairsql has only the counts to go by.
"""

import random

import pytest

from tests.support.lending_days import COLUMNS, ROWS_A_DAY, day, rows_of_days, summed
from tests.support.store import Store

pytestmark = [pytest.mark.slow, pytest.mark.simulation]
GROUP, LABEL, PREDICTION = 1, 2, 3
DAYS_TO_A_LABEL, N_STEPS = 3, 24


class World:
    def __init__(self, store, chance):
        self.store, self.chance, self.today = store, chance, 6
        self.erased, self.oldest_hour = set(), 0
        # What the store should hold of each day, and the days for which an erasure is waiting.
        self.expected, self.waiting = {}, set()

    def source(self, blank=None):
        """Labels of those who were declined come late."""
        first = self.oldest_hour // 24
        for number in range(first, self.today):
            for row in map(list, rows_of_days(number, number + 1)):
                if row[0] in self.erased or 24 * number + row[5].hour < self.oldest_hour:
                    continue
                if row[PREDICTION] and number >= self.today - DAYS_TO_A_LABEL:
                    row[LABEL] = None
                if blank:
                    row[blank] = None
                yield row

    def run(self, *flags, blank=None, restates=False):
        rows = list(self.source(blank))
        self.store.delete("1 = 1")
        self.store.engine.insert(self.store.table, COLUMNS, rows)
        self.store.run(*flags)
        for period, found in summed(((row[5], 1, *row[1:4]) for row in rows), "day").items():
            has_aged = 24 * (period - day(0)).days < self.oldest_hour
            was = self.expected.get(period)
            breaks = blank and was and was[blank]
            if not was or not (has_aged or breaks or (period in self.waiting and not restates)):
                self.expected[period] = found
                self.waiting.discard(period)

    def night(self):
        self.today += self.chance.choice([1, 1, 2])
        self.run("--until", day(self.today))

    def broken_night(self):
        self.today += 1
        self.run("--until", day(self.today), blank=self.chance.choice([GROUP, LABEL, PREDICTION]))
        self.expect_the_store()
        self.night()

    def ageing(self):
        # The source keeps at least the last two days.
        later = self.oldest_hour + self.chance.randint(1, 60)
        self.oldest_hour = min(later, 24 * (self.today - 2))
        self.night()

    def erasure(self):
        # Not of the person who has each day's first row, whose loss looks like ageing.
        self.erased.add(
            self.chance.choice([i for i in range(1, ROWS_A_DAY) if i not in self.erased])
        )
        self.waiting = set(self.expected)
        self.night()

    def restatement(self):
        self.run("--restate", "--until", day(self.today), restates=True)

    def full_refresh(self):
        self.run("--full-refresh", "--until", day(self.today))

    def old_task(self):
        self.run("--until", day(self.chance.randrange(1, self.today)))

    def expect_the_store(self):
        assert self.store.held() == self.expected
        complete = self.store.select("period", "groups", "attribute = '(all)' AND period_complete")
        assert len(complete) == self.today


@pytest.mark.parametrize("seed", range(2))
def test_the_store_holds_what_the_model_says(core_engine, tmp_path, seed):
    chance = random.Random(f"{core_engine.name} {seed}")
    world = World(Store(core_engine, tmp_path, 0, score=None, select=["fpr"]), chance)
    world.night()
    kinds = [
        "night",
        "broken_night",
        "ageing",
        "erasure",
        "restatement",
        "full_refresh",
        "old_task",
    ]
    steps = [*kinds, *chance.choices(kinds, k=N_STEPS - len(kinds))]
    for step in chance.sample(steps, len(steps)):
        print(step)
        getattr(world, step)()
        world.expect_the_store()
