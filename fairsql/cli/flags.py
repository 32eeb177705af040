"""A flag for each field of the spec, and the spec that a command line amounts to."""

from __future__ import annotations

import csv
from collections.abc import Container, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fairsql import addresses
from fairsql.cli import completion, sections
from fairsql.errors import SpecError

if TYPE_CHECKING:
    from fairsql.spec import Spec

# The source is the argument, and the others nest too deeply for a flag.
_WITHOUT_FLAG = ("source", "attributes", "models", "checks")
_FOR_READING = ("table", "query", "dialect", "timeout", "delimiter", "encoding", "decimal", "sheet")
_REPEATED = (
    "by",
    "reference",
    "threshold",
    "top",
    "amounts",
    "positive",
    "predicted_positive",
    "missing",
    "unknown",
    "per",
    "control",
    "adjust",
    "metrics",
    "select",
    "wording",
    "expect",
)
# Each takes NAME=VALUE.
_EXAMPLE_PAIRS = {
    "metrics": "'cost=(5*fn + fp) / n'",
    "reference": "race=White",
    "wording": "people=applicants",
    "expect": "min_rows=1000",
}
_OTHER_FLAGS = {"metrics": ["--metric"], "amounts": ["--amount"], "favourable": ["--favorable"]}
_PLACEHOLDERS = {
    "COLUMN": (
        "label",
        "prediction",
        "score",
        "weight",
        "unit",
        "pair",
        "time",
        "per",
        "control",
        "adjust",
        "amounts",
    ),
    "SPEC.yml": ("extends",),
    "URL|FILE": ("store",),
    "NAME": ("name", "table", "dialect", "encoding", "sheet"),
    "SQL": ("query", "where"),
    "VALUE": ("positive", "predicted_positive", "missing", "unknown"),
    "A[,B]": ("by", "select"),
    "SHARE|N": ("top",),
    "LOWEST,...": ("classes",),
    "KIND": ("task",),
    "METRIC": ("utility",),
    "LOW,HIGH": ("score_range",),
    "N|EDGES": ("bins",),
    "RULE|A=GROUP": ("reference",),
    "NAME=FORMULA": ("metrics",),
    "DATE|SPAN": ("since", "until"),
    "interval|estimate": ("decide_by",),
    "frequency|sampling": ("weight_type",),
    "SIDE": ("favourable",),
    "PART=WORDS": ("wording",),
    "NAME=VALUE": ("expect",),
    "ZONE": ("timezone",),
    "SHARE": ("min_share",),
    "UNIT": ("period",),
    "SPAN": ("max_age", "label_delay"),
    "TEXT": ("delimiter", "decimal", "time_format"),
}


def flag_name(field: str) -> str:
    return "--" + field.replace("_", "-")


class SpecCommand(click.Command):
    """Takes a source or a spec file, and the flags. They are made lazily, for a quick --help."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if not any(parameter.name == "target" for parameter in self.params):
            self.params += self._spec_parameters()
        return super().get_params(ctx)

    def _spec_parameters(self) -> list[click.Parameter]:
        target = click.Argument(
            ["target"], False, metavar="[SOURCE|SPEC.yml]", shell_complete=completion.files
        )
        return [target, *_options(sections.UNUSED[self.name or ""])]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from fairsql.spec.parts import Rules

        every = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        for title, options in sections.by_job(every, Rules.model_fields.keys()):
            if rows := [row for option in options if (row := option.get_help_record(ctx))]:
                with formatter.section(title):
                    formatter.write_dl(rows)


class SourceCommand(SpecCommand):
    """Takes a source, and only the flags that say how to read it."""

    def _spec_parameters(self) -> list[click.Parameter]:
        source = click.Argument(["target"], metavar="SOURCE", shell_complete=completion.files)
        return [source, *(option for option in _options() if option.name in _FOR_READING)]


def _options(hidden: Container[str] = ()) -> Iterator[click.Option]:
    from fairsql.spec.schema import Fields

    for name, field in Fields.model_fields.items():
        flag = flag_name(name)
        if field.annotation is bool:
            switch = f"{flag}/--no-{flag[2:]}"
            yield click.Option(
                [switch, name], default=None, help=field.description, hidden=name in hidden
            )
        elif name not in _WITHOUT_FLAG:
            yield click.Option(
                [flag, *_OTHER_FLAGS.get(name, ()), name],
                multiple=True,
                hidden=name in hidden,
                metavar=next((p for p, names in _PLACEHOLDERS.items() if name in names), "N"),
                help=f"{field.description} Repeatable." if name in _REPEATED else field.description,
                shell_complete=completion.of_field(name),
            )


def is_folder_of_specs(target: str | None, flags: dict[str, Any]) -> bool:
    """A folder of data files has no spec of its own, so the flags must say what to audit in it."""
    has_model = any(flags.get(name) for name in ("prediction", "score", "amounts"))
    if not (target and Path(target).is_dir()) or "by" not in flags or (flags["by"] and has_model):
        return False
    return not flags["extends"] or _holds_specs(target)


def _holds_specs(folder: str) -> bool:
    return any(addresses.is_spec_file(path.name) for path in Path(folder).glob("*"))


def read(target: str | None, flags: dict[str, Any]) -> tuple[Spec | None, dict[str, Any]]:
    """The spec file, if one is named, and the fields that override it."""
    from fairsql.spec import Spec

    if target and is_folder_of_specs(target, flags) and _holds_specs(target):
        raise SpecError(
            f"{target} holds specs, and only fairsql check takes many. Name one of them."
        )
    fields = {name: _field(name, given) for name, given in flags.items() if given not in (None, ())}
    if target and addresses.is_spec_file(target):
        spec = Spec.load(target)
        # A flag overrides one entry of a mapping, and the spec file's other entries are kept.
        for name in {"metrics", "reference"} & set(fields):
            if isinstance(fields[name], dict) and isinstance(getattr(spec, name), dict):
                kept = getattr(spec, name) if name == "metrics" or "by" not in fields else {}
                fields[name] = kept | fields[name]
        if "amounts" in fields:
            fields["amounts"] = Spec(amounts=fields["amounts"]).amounts | spec.amounts
        for name in {"wording", "expect"} & set(fields):
            fields[name] = getattr(spec, name).model_dump(exclude_unset=True) | fields[name]
        return spec, fields
    return None, fields | ({"source": target} if target else {})


def _columns(written: str) -> list[str]:
    return next(csv.reader([written], skipinitialspace=True), [])


def _field(name: str, given: bool | tuple[str, ...]) -> Any:
    from fairsql.spec.yaml_file import as_yaml_line

    if isinstance(given, bool):
        return given
    if name not in _REPEATED and len(set(given)) > 1:
        problem = f"{flag_name(name)} is given twice, and takes one value. Keep one."
        if name in ("score", "prediction"):
            both = {"champion": {name: given[0]}, "challenger": {name: given[-1]}}
            problem += f" To compare them, put this in a spec file: {as_yaml_line('models', both)}"
        raise SpecError(problem)
    if name == "by":
        return [_columns(names) for names in given]
    is_rule = name == "reference" and len(given) == 1 and "=" not in given[0]
    if name in _EXAMPLE_PAIRS and not is_rule:
        if not all("=" in pair for pair in given):
            example = _EXAMPLE_PAIRS[name]
            raise SpecError(f"{flag_name(name)} takes NAME=VALUE here, as in {example}.")
        pairs = [pair.split("=", 1) for pair in given]
        if len(named := {key.strip(): value for key, value in pairs}) < len(pairs):
            raise SpecError(f"{flag_name(name)} gives one name two values. Keep one.")
        if name == "expect" and "unique" in named:
            return named | {"unique": _columns(named["unique"])}
        return named
    return list(given) if len(given) > 1 and name in _REPEATED else given[0]
