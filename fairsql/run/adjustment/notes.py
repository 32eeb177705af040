"""Notes on what the models of `adjust` left out, and on the covariates that did not serve."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from fairsql.errors import listing
from fairsql.plan import Question
from fairsql.run.adjustment.model import SliceModel
from fairsql.run.note import Note
from fairsql.run.notes.groups import near_duplicates

_MOST_NAMES = 5
# By chance, a few rows of any group lie outside the reference's range.
_NOTABLE_SHARE = 0.1
_FEW_ALIKE, _THIN_OVERLAP = 30, 0.25


def on_models(question: Question, models: Sequence[SliceModel]) -> Iterator[Note]:
    for metric in question.adjusted_metrics:
        own = [model for model in models if model.metric is metric]
        yield from _on_lacking_rows(f"the adjusted gap in {metric.title}", own)
        yield from _on_range(f"the adjusted gap in {metric.title}", own)
        yield from _on_overlap(f"the adjusted gap in {metric.title}", own)
    for first in models[:1]:
        for name, levels in zip(first.question.control, first.cells.names[1:], strict=False):
            yield from near_duplicates(question, name, levels)
    sound = [model for model in models if not model.failure]
    yield from _on_dropped(sound)
    if levels := _listed(name for model in sound for name in model.separating):
        yield Note(
            f"the decision is always the same at {levels}. Those rows are expected to have that "
            "decision, whatever their group."
        )
    if levels := _listed(name for model in sound for name in model.left_out):
        yield Note(
            f"the decision is always the same at {levels}, where the reference has no rows. That "
            "may itself be unequal treatment, and the adjusted gap leaves those rows out."
        )
    if exact := _listed(model.metric.name for model in sound if model.is_exact):
        yield Note(
            f"the covariates and the group determine {exact} exactly.",
            "If a covariate is that amount in another form, take it out of adjust.",
        )
    if quantiles := [f"the {metric.title}" for metric in question.metrics if metric.quantile]:
        yield Note(f"only means are adjusted, and not {' or '.join(quantiles)}.")


def _listed(names: Iterable[str]) -> str:
    return listing(dict.fromkeys(names), _MOST_NAMES)


def _shares(parts: Mapping[str, float], wholes: Mapping[str, float], *, is_weighted: bool) -> str:
    def share(name: str) -> str:
        percent = f"{parts[name] / wholes[name] * 100:.2g}%".replace("1e+02", "100")
        count = "" if is_weighted else f"{parts[name]:,.0f}, "
        return f"{name} ({count}{percent})"

    return _listed(map(share, sorted(parts, key=lambda name: -parts[name] / wholes[name])))


def _groups(models: Iterable[SliceModel]) -> Iterator[tuple[SliceModel, str, str]]:
    """Each model's groups, with their keys and names. Intersections would repeat the others."""
    every = list(models)
    sizes = [len(model.question.membership.attributes) for model in every]
    for model in (each for each, size in zip(every, sizes, strict=True) if size == min(sizes)):
        attribute = model.question.membership.finest_name
        yield from (
            (model, key, f"{attribute} = {name}") for key, name in model.cells.titles.items()
        )


def _on_lacking_rows(subject: str, models: Sequence[SliceModel]) -> Iterator[Note]:
    parts, wholes, covariates = Counter[str](), Counter[str](), Counter[str]()
    for model, key, name in _groups(models):
        wholes[name] += model.cells.sizes[key]
        parts += Counter({name: model.cells.lacking[key].total()})
        covariates += model.cells.lacking[key]
    if parts:
        shares = _shares(parts, wholes, is_weighted=bool(models[0].sampling.weight))
        names = listing((name for name, _ in covariates.most_common()), _MOST_NAMES)
        yield Note(
            f"{subject} leaves out the rows that lack a covariate ({names}): {shares}.",
            "To keep them, fill in the missing values in a query.",
        )


def _on_range(subject: str, models: Sequence[SliceModel]) -> Iterator[Note]:
    parts, wholes = defaultdict[str, float](float), defaultdict[str, float](float)
    covariates = list[str]()
    for model, key, name in _groups(model for model in models if not model.failure):
        if key not in model.groups:
            continue
        own, cells, apart = model.groups[key], model.cells, model.at_other_levels(key)
        outside = model.weight_unlike_reference(key)
        wholes[name] += cells.weights[own].sum()
        if outside >= _NOTABLE_SHARE * cells.weights[own].sum():
            parts[name] += outside
            is_beyond = np.ravel(model.is_beyond_range()[own].any(axis=(0, 1)))
            numbers = zip(model.rows.numbers, is_beyond, strict=True)
            covariates += [each.name for each, is_found in numbers if is_found]
            covariates += [each for each, found in apart.items() if found.any()]
    if parts:
        shares = _shares(parts, wholes, is_weighted=bool(models[0].sampling.weight))
        yield Note(
            f"some rows lie outside the reference's range or levels of {_listed(covariates)}: "
            f"{shares}. For them, {subject} rests on the model alone."
        )


def _on_overlap(subject: str, models: Sequence[SliceModel]) -> Iterator[Note]:
    thin = []
    for model, key, name in _groups(model for model in models if not model.failure):
        overlap = model.overlap(key)
        size = overlap * model.size(model.groups[model.cells.reference_key])
        if overlap < _THIN_OVERLAP and size < _FEW_ALIKE:
            thin.append(f"{name} (about {max(size, 1):.0f})")
    if thin:
        yield Note(
            f"few of the reference's rows are like those of {_listed(thin)}, and {subject} rests "
            "on those few.",
            "Use fewer covariates, or merge their levels with map.",
        )


def _on_dropped(models: Sequence[SliceModel]) -> Iterator[Note]:
    """Names each covariate that adds nothing to some model, unless it separates the outcome."""
    dropped = defaultdict(list)
    for model in models:
        for name, terms in model.design.of_covariate.items():
            levels = (*model.separating, *model.left_out)
            separates = any(each.startswith(f'{name} "') for each in levels)
            if not (model.design.is_kept[terms].any() or separates):
                dropped[name].append(model)
    for name, own in dropped.items():
        where = "" if len(own) == len(models) else f" in {len(own):,} of the {len(models):,} models"
        yield Note(
            f"the covariate {name} is constant, or follows from those before it{where}, and so "
            "adds nothing."
        )
