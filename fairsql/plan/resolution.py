"""From a spec to its Question. This is where a feature's fields are read."""

from __future__ import annotations

from dataclasses import replace

from fairsql.errors import SpecError
from fairsql.plan import tables
from fairsql.plan.axes import Axis
from fairsql.plan.columns import Column
from fairsql.plan.inputs import Outcomes, RowSelection, Sampling, ScoreScale, Timeline
from fairsql.plan.membership import Attributes, ListedGroup, Membership, Reference
from fairsql.plan.question import Question
from fairsql.plan.subjects import Checklist, ChoiceRule, Subjects
from fairsql.plan.tasks import TASKS
from fairsql.spec import checklist, choice, combinations, places, problems, resolve
from fairsql.spec.direction import Direction
from fairsql.spec.fields import UTC_NAMES
from fairsql.spec.models import Models
from fairsql.spec.parts import changed_rules
from fairsql.spec.schema import Fields
from fairsql.values import slug, unused_name


def question_of(spec: Fields) -> Question:
    attributes, membership = _attributes(spec), _membership(spec)
    question = Question(
        task=TASKS[spec.task](spec.classes or ()),
        rows=RowSelection(places.table_name(spec), spec.query, spec.where, spec._folders),
        outcomes=Outcomes(
            spec.label,
            spec.positive,
            spec.predicted_positive,
            spec.missing or (),
            spec.classes or (),
        ),
        models=Models.of(spec),
        scale=ScoreScale(spec.score_range, spec.bins),
        amounts=spec.amounts,
        attributes=attributes,
        membership=membership,
        reference=_reference(spec, membership),
        per_axes=tuple(
            Axis(attributes.keys[name], Column(name, "text", f"The value of {name}."), (), name)
            for name in spec.per
        ),
        timeline=Timeline(
            *(spec.time, spec.period, spec.since, spec.until, spec.time_format, spec.label_delay),
            reach=checklist.reach(spec),
            zone=None if spec.timezone in UTC_NAMES else spec.timezone,
        ),
        sampling=Sampling(spec.weight, spec.weight_type, spec.unit),
        control=spec.control,
        covariates=spec.adjust,
        pair=spec.pair,
        subjects=_subjects(spec),
        rules=changed_rules(spec),
        direction=Direction.of(spec),
        checklist=_checklist(spec),
        choice=_choice(spec),
        suppress_below=spec.suppress_below,
        wording=spec.wording,
        features=combinations.features(spec),
        given_fields=frozenset(spec.model_fields_set),
    )
    problems.refuse(list(tables.clashing_metrics(question)))
    return replace(question, per_axes=tables.distinct_per_axes(question)) if spec.per else question


def _attributes(spec: Fields) -> Attributes:
    keys: dict[str, str] = {}
    others = (*spec.control, *spec.adjust)
    # Sorted, so that names which clash get the same numbers however the spec orders them.
    for name in sorted({*resolve.attribute_names(spec), *spec.per, *others}):
        role = "per" if name in spec.per else "in" if name in others else "by"
        keys[name] = unused_name(f"{role}_{slug(name)}", keys.values())
    return Attributes(keys, spec.attributes, spec.normalize_groups)


def _membership(spec: Fields) -> Membership:
    groupings = {resolve.grouping_name(grouping): grouping for grouping in resolve.groupings(spec)}
    attributes = tuple(resolve.attribute_names(spec))
    references, listed = resolve.named_references(spec), list[ListedGroup]()
    for name in (name for name in attributes if name in spec.attributes):
        own = spec.attributes[name]
        for group, column in own.group_columns.items():
            number, is_estimated = len(listed) + 1, bool(own.probabilities)
            listed.append(
                ListedGroup(name, group, column, number, is_estimated, references.get(name))
            )
    unknown = spec.unknown or ()
    return Membership(attributes, groupings, unknown, spec.max_groups, listed=tuple(listed))


def _reference(spec: Fields, membership: Membership) -> Reference:
    if isinstance(spec.reference, str):
        return Reference(spec.reference)
    listed = membership.listed_attributes
    return Reference(named={n: group for n, group in spec.reference.items() if n not in listed})


def _subjects(spec: Fields) -> Subjects:
    return Subjects(
        resolve.declared_metrics(spec),
        tuple(resolve.asked_metrics(spec)),
        tuple(resolve.asked_criteria(spec)),
        spec.select,
        tuple(resolve.selected_names(spec)),
    )


def _checklist(spec: Fields) -> Checklist:
    given = Checklist(checklist.has_checks(spec), spec.checks, spec.expect.unique or ())
    try:
        runnable = tuple(checklist.checklist(spec))
        return replace(given, runnable=runnable, of_history=checklist.default_age(spec, runnable))
    except SpecError as error:
        return replace(given, problem=str(error))


def _choice(spec: Fields) -> ChoiceRule:
    return ChoiceRule(
        choice.utility(spec),
        bool(spec.utility),
        tuple(choice.gap_metrics(spec)),
        choice.is_on_ratio(spec),
        choice.small_share(spec),
        choice.missing_for_frontier(spec),
    )
