"""Runs the docs' examples and builds their reference tables.

`python -m tools.documentation` rewrites both in place. A `yaml` block that starts with a file's
name in a comment is saved as that file, and a `console` block's commands are run beside it.
"""

import contextlib
import os
import re
import runpy
import shlex
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from fairsql import Spec, limits
from fairsql.metrics import METRICS, Higher, tasks
from fairsql.metrics.criteria import CRITERIA
from fairsql.metrics.formula import COUNTS
from fairsql.plan import question_of
from fairsql.plan.columns import DIRECTION, OF_ADJUSTED, OF_CHECKS, OF_STRATIFIED_IMPACT, OF_TOP
from fairsql.plan.tables import TABLES
from fairsql.spec.parts import Amount, Rules
from tests.support import ROOT, command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A page would otherwise be out of date on the next day.
TODAY = re.compile(r"(?<=It was run on )[\d-]+")
TABLE = re.compile(r"(<!-- table: (\w+) -->\n)(?:\|.*\n)*")


def markdown(header, rows):
    return "".join(
        "| " + " | ".join(row) + " |\n" for row in [header, ["---"] * len(header), *rows]
    )


def reference_table(name):
    if name in METRIC_TABLES:
        metrics = METRIC_TABLES[name].values()
        rows = [(f"`{m.name}`", f"`{m.formula}`", m.meaning, m.other_names) for m in metrics]
        return markdown(["Metric", "Formula", "Meaning", "Other names"], rows)
    if name in CRITERION_TABLES:
        rows = [
            (f"`{c.name}`", ", ".join(f"`{m}`" for m in c.metrics), c.question, c.other_names)
            for c in CRITERION_TABLES[name].values()
        ]
        return markdown(["Criterion", "Metrics", "Question", "Other names"], rows)
    if name == "sides":
        rows = [
            (
                ", ".join(f"`{m.name}`" for m in tasks.every_metric().values() if m.higher is side),
                words,
            )
            for side, words in SIDES.items()
        ]
        return markdown(["Metrics", "A higher value is"], rows)
    if name == "direction":
        rows = [(f"`{c.name}`", c.meaning) for c in DIRECTION.values()]
        return markdown(["Column", "Meaning"], rows)
    if name == "counts":
        return markdown(["Name", "Rows"], [(f"`{n}`", c.meaning) for n, c in COUNTS.items()])
    if name == "fields":
        rows = [(f"`{n}`", field.description) for n, field in Spec.model_fields.items()]
        n_rules = len(Rules.model_fields)
        return markdown(["Field", "Meaning"], rows[n_rules:] + rows[:n_rules])
    if name == "amount":
        rows = [(f"`{n}`", field.description) for n, field in Amount.model_fields.items()]
        return markdown(["Field", "Meaning"], rows)
    if name == "limits":
        return markdown(
            ["What", "Most"], [(w, f"{getattr(limits, n):,}") for n, w in LIMITS.items()]
        )
    shown = ["attribute", "group_name", "group_key", *(METRICS if name == "groups" else ())]
    shown += (
        [c.name for c in TABLES["disparities"].columns(question_of(Spec()))]
        if name in ("findings", "checks")
        else []
    )
    columns = TABLES[name].columns(question_of(Spec()))
    columns += [c for each in OF_CHECKS.values() for c in each.values()] * (name == "checks")
    columns += [OF_ADJUSTED["expected"]] * (name == "checks")
    columns += [*OF_STRATIFIED_IMPACT.values()] * (name == "impact")
    columns += [*OF_TOP.values()] * (name == "groups")
    if name in ("adjusted", "pairs"):
        usual = TABLES["disparities"].columns(question_of(Spec()))
        columns = [c for c in columns if c not in usual]
    rows = [(f"`{c.name}`", c.meaning) for c in columns if c.name not in shown]
    return markdown(["Column", "Meaning"], rows)


METRIC_TABLES = {"metrics": METRICS, "regression_metrics": tasks.OF_REGRESSION}
CRITERION_TABLES = {"definitions": CRITERIA, "regression_criteria": tasks.CRITERIA_OF_REGRESSION}
SIDES = {
    Higher.LEANS_POSITIVE: "Adverse with `favourable: negative`, and favourable with `positive`",
    Higher.LEANS_NEGATIVE: "Adverse with `favourable: positive`, and favourable with `negative`",
    Higher.LEANS_HIGHER: "Adverse with `favourable: lower`, and favourable with `higher`",
    Higher.LEANS_LOWER: "Adverse with `favourable: higher`, and favourable with `lower`",
    Higher.IS_WORSE: "Adverse",
    Higher.IS_BETTER: "Favourable",
    None: "Neither",
}
LIMITS = {
    "MAX_GROUPS": "Groups, unless `max_groups` says otherwise",
    "MAX_GROUPINGS": "Attributes and intersections",
    "MAX_SLICE_VALUES": "Values in one `per` or `control` column",
    "MAX_SLICES": "Slices from `per` and `period` together",
    "MAX_OUTCOME_VALUES": "Distinct labels, or predictions",
    "MAX_SCAN_CELLS": "Combinations of all the columns that the scan groups by",
    "MAX_TALLY_ROWS": "Tally rows",
    "MAX_COMPARISONS": "Rows of `disparities`, or of `drivers` in an audit",
    "MAX_SMALL_CELLS": "Combinations of slice and attributes that are under `suppress_below`",
    "MAX_THRESHOLDS": "Thresholds",
    "MAX_TOPS": "Values of `top`",
    "MAX_MODELS": "Models",
    "MAX_CLASSES": "Classes",
    "MAX_AMOUNTS": "Amounts",
    "MAX_FLAGS": "Groups in one attribute's `flags`",
    "MAX_PROBABILITIES": "Groups in one attribute's `probabilities`",
    "MAX_COVARIATES": "Covariates in `adjust`",
    "MAX_LEVELS": "Levels of one covariate that is a category",
    "MAX_MODEL_TERMS": "Terms in one regression: its numbers, levels and groups",
    "MAX_COEFFICIENTS": "Terms in the regressions of all slices together",
    "MAX_MODEL_SUMS": "Sums that one pass of `adjust` returns",
    "MAX_PASSES": "Passes of a logistic regression, after which its gaps are `undefined`",
    "MAX_BINS": "Score bins, or edges of an attribute",
    "MAX_CHECKS": "Checks",
    "MAX_WINDOW": "Periods in a `lag` or a `window`",
    "MAX_USER_METRICS": "Metrics of your own",
    "MAX_FORMULA_DEPTH": "Nesting of a formula, with the metrics it names written out",
    "MAX_FORMULA_TERMS": "Terms in such a formula",
    "MAX_SPEC_BYTES": "Bytes in a spec file",
    "MAX_SPEC_NODES": "Values in a spec file, with YAML aliases expanded",
    "MAX_SPEC_DEPTH": "Nesting of a spec file, and files in a chain of `extends`",
}


@contextlib.contextmanager
def checkout_copy():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(
            ROOT / "fixtures",
            "fixtures",
            ignore=shutil.ignore_patterns("fairness", "tests", "macros"),
        )
        with mock.patch.dict(os.environ, COLUMNS="80", NO_COLOR="1"):
            yield


def commands(script):
    return [found[0] for found in re.finditer(r"^\$ (?:.*\\\n)*.*\n", script, re.MULTILINE)]


def _rerun(block):
    language, text = block.groups()
    if language == "yaml" and (name := re.match(r"# (\S+\.yml)\n", text)):
        Path(name[1]).parent.mkdir(exist_ok=True)
        Path(name[1]).write_text(text)
    if language != "console":
        return block[0]
    transcript = ""
    for line in commands(text):
        if line.startswith("$ python "):
            runpy.run_path(line.split()[2], run_name="__main__")
            transcript += line
            continue
        if line.startswith("$ cat "):
            transcript += line + TODAY.sub("2026-01-15", Path(line.split()[2]).read_text())
            continue
        ran = command(*shlex.split(line.replace("\\\n", ""))[2:])
        transcript += line + ran.out + re.sub(r"(?m)^\w+\.\.\. \d+ s\n", "", ran.err)
    return f"```console\n{transcript}```"


def up_to_date(text):
    """The page, with its commands' real output. Call it inside `checkout_copy`."""
    return TABLE.sub(lambda table: table[1] + reference_table(table[2]), BLOCK.sub(_rerun, text))


if __name__ == "__main__":
    for page in PAGES:
        with checkout_copy():
            page.write_text(up_to_date(page.read_text()))
