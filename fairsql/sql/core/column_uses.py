"""Whether the user's SQL treats a column as a number or as text."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

_ON_TEXT = (
    *(exp.Like, exp.ILike, exp.SimilarTo, exp.DPipe, exp.Concat, exp.Replace, exp.Translate),
    *(exp.RegexpLike, exp.RegexpFullMatch, exp.RegexpReplace, exp.RegexpExtract, exp.Trim),
    *(exp.Substring, exp.Left, exp.Right, exp.Split, exp.SplitPart, exp.StartsWith, exp.EndsWith),
    *(exp.Contains, exp.StrPosition, exp.Length, exp.Lower, exp.Upper, exp.Anonymous),
)
_ON_NUMBERS = (
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Abs, exp.Ln, exp.Round, exp.Ordered),
    *(exp.GT, exp.GTE, exp.LT, exp.LTE, exp.EQ, exp.NEQ, exp.Between, exp.In),
    *(exp.AggFunc, exp.Greatest, exp.Least),
)


def _uses(tree: exp.Expr) -> Iterator[tuple[exp.Column, exp.Expr]]:
    for column in tree.find_all(exp.Column):
        use = column.parent
        while isinstance(use, exp.Paren | exp.Coalesce):
            use = use.parent
        if use:
            yield column, use


def _is_on_text(use: exp.Expr) -> bool:
    operands = list(use.iter_expressions())
    # As text, $100 differs from €100.
    is_match = isinstance(use, exp.EQ | exp.NEQ) and all(type(x) is exp.Column for x in operands)
    is_with_string = isinstance(use, exp.Predicate) and any(x.is_string for x in operands)
    return isinstance(use, _ON_TEXT) or is_match or is_with_string


def as_text(tree: exp.Expr) -> list[str]:
    return [column.name for column, use in _uses(tree) if _is_on_text(use)]


def _sorted_by_place(tree: exp.Expr) -> Iterator[str]:
    """The outputs that ORDER BY 2 or ORDER BY ALL may mean. Among them, * is any column."""
    for select in tree.find_all(exp.Select):
        order, names = select.args.get("order"), select.named_selects
        for key in (each.this for each in order.expressions) if order else ():
            if key.name.upper() == "ALL" or (key.is_int and "*" in names):
                yield from names
            elif key.is_int:
                yield from (x.alias_or_name for x in select.selects[: key.to_py()][-1:])


def as_number(tree: exp.Expr) -> list[str]:
    """The columns that it computes with, compares or sorts, under every name that it gives them."""
    found: set[str] = set()
    renamings = []
    for column, use in _uses(tree):
        if isinstance(use, exp.Alias):
            renamings.append({column.name.lower(), use.alias.lower()})
        elif isinstance(use, _ON_NUMBERS) and not (_is_on_text(use) or isinstance(use, exp.Count)):
            found.add(column.name.lower())
            if isinstance(use.parent, exp.Alias):
                found.add(use.parent.alias.lower())
    found.update(name.lower() for name in _sorted_by_place(tree))
    while linked := [names for names in renamings if names & found and names - found]:
        found = found.union(*linked)
    return sorted(found)
