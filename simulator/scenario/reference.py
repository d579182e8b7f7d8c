"""The JSON Schema and the key reference, both read off the scenario model."""

import inspect
import json
from collections.abc import Iterator
from typing import Any, get_args, get_origin

from pydantic.fields import FieldInfo

from simulator.base.settings import Component, Settings
from simulator.scenario.model import Kinds, Scenario

_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_WORDS = {"string": "text", "boolean": "true or false", "object": "mapping", "array": "list"}
_INTRODUCTION = """# Scenario keys

`simulate schema --markdown` prints this page, and `simulate schema` the same as a JSON Schema for editors.
[Scenarios](scenarios.md) explains durations, columns and files.
"""


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Scenario.model_json_schema()}


def key_reference() -> str:
    return "\n".join([_INTRODUCTION, *_sections(Scenario, "", "Top level", set())])


def _sections(
    model: type[Settings], prefix: str, title: str, shown: set[Any], base: type[Settings] = Component
) -> Iterator[str]:
    yield f"## {title}\n"
    if model is not Scenario and model.__doc__:
        yield f"{inspect.cleandoc(model.__doc__)}\n"
    properties = model.model_json_schema()["properties"]
    fields = {name: field for name, field in model.model_fields.items() if name not in base.model_fields}
    if fields:
        yield "| Key | Type | Default | Meaning |\n| --- | --- | --- | --- |"
        for name, field in fields.items():
            kinds = _kinds(field)
            form = ", ".join(f"`{kind}`" for kind in kinds.classes()) if kinds else _type(properties[name])
            yield f"| `{prefix}{name}` | {form} | {_default(field)} | {field.description or ''} |"
        yield ""
    for name, field in fields.items():
        key = prefix + name
        if (kinds := _kinds(field)) and kinds not in shown:
            shown.add(kinds)
            if kinds.base.key_names():
                yield from _sections(kinds.base, f"{key}.", f"`{key}`, of any kind", shown)
            for kind, chosen in kinds.classes().items():
                yield from _sections(chosen, f"{key}.", f"`{key}: {kind}`", shown, kinds.base)
        for inner in (field.annotation, *get_args(field.annotation)):
            if not kinds and isinstance(inner, type) and issubclass(inner, Settings) and inner not in shown:
                shown.add(inner)
                place = f"{key}.NAME" if get_origin(field.annotation) is dict else key
                yield from _sections(inner, f"{place}.", f"`{place}`", shown)


def _kinds(field: FieldInfo) -> Kinds | None:
    return next((note for note in field.metadata if isinstance(note, Kinds)), None)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    return (
        "" if default in (None, {}) else f"`{default if isinstance(default, str) else json.dumps(default)}`"
    )


def _type(schema: dict[str, Any]) -> str:
    if options := schema.get("anyOf", schema.get("oneOf")):
        return " or ".join(_type(option) for option in options if option.get("type") != "null")
    if isinstance(schema.get("type"), list) and "title" not in schema:
        return " or ".join(_type(schema | {"type": each}) for each in schema["type"])
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{word}`" for word in schema.get("enum", [schema.get("const")]))
    if schema.get("title") in ("duration", "column", "file"):
        return schema["title"]
    bounds = ", ".join(f"{sign} {schema[name]:,}" for name, sign in _BOUNDS.items() if name in schema)
    return f"{_WORDS.get(schema.get('type', 'object'), schema.get('type'))} {bounds}".strip()
