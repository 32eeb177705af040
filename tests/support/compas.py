"""ProPublica's COMPAS file, and the flags that audit it."""

from tests.support import ROOT

PATH = ROOT.parent / "shared" / "data" / "compas.csv"
BLACK, WHITE = "African-American", "Caucasian"
FLAGS = [
    *("--label", "two_year_recid", "--score", "decile_score", "--threshold", "5"),
    *("--score-range", "1,10", "--by", "race", "--by", "sex", "--by", "race,sex"),
    *("--reference", "race=Caucasian"),
]
