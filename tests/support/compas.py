"""ProPublica's COMPAS file, and the flags that audit it."""

from tests.support import ROOT

PATH = ROOT.parent / "shared" / "data" / "compas.csv"
BLACK, WHITE = "African-American", "Caucasian"
FLAGS = [
    *("--label", "two_year_recid", "--score", "decile_score", "--threshold", "5"),
    *("--score-range", "1,10", "--by", "race", "--by", "sex", "--by", "race,sex"),
    *("--reference", "race=Caucasian"),
]
SPEC = {
    "label": "two_year_recid",
    "score": "decile_score",
    "score_range": (1, 10),
    "threshold": 5,
    "by": ["race"],
    "favourable": "negative",
    "wording": {
        "people": "defendants",
        "predicted": "were rated high risk",
        "positive": "reoffended",
        "negative": "did not reoffend",
    },
}
