"""The spec file's JSON Schema, with which an editor completes and checks it."""

from __future__ import annotations

from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from fairsql.metrics import tasks
from fairsql.spec.parts import PARTS, Part
from fairsql.spec.schema import ALIASES, Fields

_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum"}


class _Generator(GenerateJsonSchema):
    def nullable_schema(self, schema: core_schema.NullableSchema) -> dict[str, Any]:
        # An empty field is allowed, but is nothing that an editor should offer.
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    schema = Fields.model_json_schema(schema_generator=_Generator)
    parts: dict[type[Part], Any] = {part: schema["$defs"][part.__name__] for part in PARTS.values()}
    parts[Fields] = schema
    for model, described in parts.items():
        for name, field in model.model_fields.items():
            entry = described["properties"][name]
            if field.default is None:
                del entry["default"]
            # Pydantic drops or misnames the bounds of a type that has its own JSON schema.
            for bound, keyword in _BOUNDS.items():
                entry.pop(bound, None)
                for constraint in field.metadata:
                    if hasattr(constraint, bound):
                        entry[keyword] = getattr(constraint, bound)
    schema["properties"] |= {alias: schema["properties"][name] for alias, name in ALIASES.items()}
    column = {"type": "string"}
    amounts = schema["properties"]["amounts"]
    each = {"anyOf": [amounts.pop("additionalProperties"), column, {"type": "null"}]}
    amounts |= {
        "type": ["object", "array", "string"],
        "additionalProperties": each,
        "items": column,
    }
    check = schema["$defs"]["Check"]["properties"]
    check["criterion"]["enum"] = list(tasks.every_criterion())
    check["metric"]["examples"] = list(tasks.every_metric())
    return {"$schema": _Generator.schema_dialect, **schema, "title": "fairsql spec"}
