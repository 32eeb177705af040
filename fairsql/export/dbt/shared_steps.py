"""Moves each run of steps that several models have, word for word, into a macro."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import groupby

from fairsql.values import unused_name

_AFTER_STEP = re.compile(r"(?<=\n\))(?:, (?=\w+ AS )|\n(?=SELECT))")
_REF = re.compile(r"\{\{ (ref\('\w+'\)\.render\(\)) \}\}")
# The macro parameter that names the model which the macro's steps read.
STORED = "stored"


def factored(models: Mapping[str, str], prefix: str) -> tuple[dict[str, str], dict[str, str]]:
    """The models with shared steps replaced by macro calls, and each macro's body by name."""
    parts = {name: sql.partition("WITH ") for name, sql in models.items()}
    pieces = {name: _AFTER_STEP.split(steps) for name, (_, _, steps) in parts.items()}
    owners = defaultdict(set)
    for name, (*steps, _) in pieces.items():
        for step in steps:
            owners[step].add(name)
    runs = {
        name: [tuple(run) for _, run in groupby(steps, owners.__getitem__)]
        for name, (*steps, _) in pieces.items()
    }
    texts, macros = {}, dict[str, str]()
    for run, n_models in Counter(run for own in runs.values() for run in own).items():
        texts[run] = ", ".join(run)
        refs = set(_REF.findall(texts[run]))
        if n_models > 1 and len(refs) <= 1:
            first, last = (step.split()[0] for step in (run[0], run[-1]))
            name = unused_name(prefix + (f"{first}_to_{last}" if run[1:] else first), macros)
            macros[name] = _REF.sub(f"{{{{ {STORED} }}}}", texts[run])
            texts[run] = f"{{{{ {name}({''.join(refs)}) }}}}"
    written = {
        name: "".join(parts[name][:2])
        + ",\n".join(texts[run] for run in own)
        + f"\n{pieces[name][-1]}"
        for name, own in runs.items()
    }
    return written, macros
