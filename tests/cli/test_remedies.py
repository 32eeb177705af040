"""An error's way out is taken from its own words, and must lead to an audit."""

import re
import shlex

import pytest
import yaml

import fairsql
from tests.support import command

FLAGS = "--label y --prediction p --by g"
SCORES = "--label y --score s --by g"
LATE_ACCENT = "g,y,p\n" + "somewhere,1,1\n" * 90_000 + "Zürich,0,0\n" + "somewhere,1,1\n" * 9_000


@pytest.mark.parametrize(
    ("content", "flags", "remedy"),
    [
        ("g,y,p\na,paid,paid\nb,late,late\n", FLAGS, r"--positive \w+"),
        ("g,y,p\na,1,keep\nb,0,drop\n", FLAGS, r"--predicted-positive \w+"),
        (
            "g,y,p\na,high risk,1\nb,low risk,0\n",
            f"{FLAGS} --predicted-positive 1",
            "--positive .*",
        ),
        ("g;y;s\na;1;1,234\n", SCORES, r"--decimal \."),
        ("g,y,s\na,1,0.5\nb,0,n.a.\n", SCORES, "--missing .*"),
        ("g,y,p,t\na,1,1,03/04/2025 10:00\n", f"{FLAGS} --time t", "--time-format '[^']*'"),
        ("g,y,p,t\na,1,1,03/04/25\n", f"{FLAGS} --time t", "--time-format '[^']*'"),
        (LATE_ACCENT, FLAGS, r"--encoding \w+"),
    ],
    ids=range(8),
)
def test_the_flag_that_an_error_offers_works(tmp_path, content, flags, remedy):
    (tmp_path / "a.csv").write_text(content, encoding="cp1252")
    refused = command("audit", tmp_path / "a.csv", *flags.split())
    offered = shlex.split(re.search(remedy, refused.err)[0])
    ran = command("audit", tmp_path / "a.csv", *flags.split(), *offered)
    assert (refused.code, ran.code) == (2, 0), ran.err


def test_probabilities_given_as_predictions_can_be_given_as_the_error_says(tmp_path):
    (tmp_path / "a.csv").write_text("g,p\na,0.7\nb,0.2\n")
    error = command("audit", tmp_path / "a.csv", "--prediction", "p", "--by", "g").err
    offered = re.search("use (.*) in place of --prediction", error)[1].split()
    assert "50.0%" in command("audit", tmp_path / "a.csv", "--by", "g", *offered).out


def test_the_band_that_is_offered_for_too_many_groups_works_as_it_is_pasted(tmp_path):
    (tmp_path / "a.csv").write_text("age,p\n" + "".join(f"{age},1\n" for age in range(20, 50)))
    spec = {"prediction": "p", "by": "age", "max_groups": 5}
    with pytest.raises(fairsql.FairsqlError) as caught:
        fairsql.audit(tmp_path / "a.csv", **spec)
    offered = yaml.safe_load(str(caught.value).partition("as in ")[2])
    assert list(fairsql.audit(tmp_path / "a.csv", **spec, **offered).groups["n"]) == [30, 20, 5, 5]
