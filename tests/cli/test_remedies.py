"""An error's way out is taken from its own words, and must lead to an audit."""

import re
import shlex

import pytest
import yaml

import fairsql
from tests.support import command, followed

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


@pytest.mark.parametrize(
    ("other", "sizes", "spec"),
    [
        ("applicants", (400, 500), {}),
        ("not_hired", (320, 340), {}),
        ("seen", (400, 500), {"weight": "seen", "weight_type": "frequency"}),
    ],
)
def test_a_table_of_counts_gets_a_query_that_gives_its_rates(core_engine, other, sizes, spec):
    columns = {"sex": "text", "year": "int", other: "int", "hired": "int"}
    table = core_engine.load(columns, [("F", 2025, sizes[0], 80), ("M", 2025, sizes[1], 160)])
    spec = spec | {"source": core_engine.source, "table": table, "prediction": "hired", "by": "sex"}
    with pytest.raises(fairsql.FairsqlError) as caught:
        fairsql.audit(**spec)
    assert "positive 80" not in str(caught.value)
    groups = fairsql.audit(**followed(spec, str(caught.value).splitlines()[1])).groups
    assert groups[["n", "selection_rate"]][1:].to_numpy().tolist() == [[400, 0.2], [500, 0.32]]


def test_the_query_for_a_file_of_counts_can_be_pasted_into_a_shell(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        'sex,total_pay,applicants,hired\nF,9,400,80\nM,9,"5,000","1,600"\n'
    )
    advice = command("audit", path, "--by", "sex", "--prediction", "hired").err.splitlines()[1]
    flags = shlex.split(advice.partition(", use ")[2].replace(", and give", ""))
    assert re.search(r"20% .* against 32%", command("audit", path, "--by", "sex", *flags).out, re.S)


def test_counts_beside_a_label_are_never_offered_as_positive(tmp_path):
    (path := tmp_path / "a.csv").write_text("g,y,p\nF,120,80\nM,150,160\n")
    error = command("audit", path, *FLAGS.split()).err
    assert "counts of people" in error
    assert not re.search(r"positive \d", error)
