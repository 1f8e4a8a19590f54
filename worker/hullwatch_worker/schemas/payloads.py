"""The structs as JSON Schema, with the rules that the decoder checks by hand put back in."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import inspect

from hullwatch import times
from hullwatch.events import (
    ESTIMATES,
    MAX_EVENT_BYTES,
    MAX_NAME,
    MAX_OUTCOMES,
    MAX_VALUE,
    TOLERANCE,
    TYPES,
)
from hullwatch.records import Aggregate, Alert, Receipt
from hullwatch.standings import ForecasterScore
from hullwatch_worker.schemas.meanings import meaning

Schema = dict[str, Any]

DIALECT = "https://json-schema.org/draft/2020-12/schema"
RECORDS = {
    "Aggregate": Aggregate,
    "Alert": Alert,
    "Receipt": Receipt,
    "ForecasterScore": ForecasterScore,
}
PROBABILITY = {"minimum": -TOLERANCE, "maximum": 1 + TOLERANCE}
VALUE = {"minimum": -MAX_VALUE, "maximum": MAX_VALUE}
NAME = {"minLength": 1, "maxLength": MAX_NAME}
LEVEL_TEXT = r"^(0?\.[0-9]*[1-9][0-9]*|[1-9](\.[0-9]*)?[Ee]-[0-9]+)$"
# Not the format date-time, which demands an offset.
TIME_TEXT = (
    "^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])[Tt ]"
    r"([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]+)?([Zz]|[+-]([01][0-9]|2[0-3]):?[0-5][0-9])?$"
)
TIME_NUMBER = {"minimum": times.EARLIEST // times.SECOND, "maximum": times.LATEST // 1000}


def json_schema(root: str) -> Schema:
    found = definitions(root, "#/$defs/")
    return {"$schema": DIALECT, **found.pop(root), **({"$defs": found} if found else {})}


def definitions(root: str, home: str) -> dict[str, Schema]:
    """`root` and all that it refers to, by name. `home` is where references will find them."""
    if root in RECORDS:
        return _generated([RECORDS[root]], home, {"format": "date-time"})
    found = _generated(list(TYPES.values()), home, {"pattern": TIME_TEXT})
    for name, struct in TYPES.items():
        _tighten_event(name, found[struct.__name__])
    _tighten_distributions(found["Cdf"]["properties"], found["Bins"]["properties"])
    event = {
        "title": root,
        "description": f"One JSON object of at most {MAX_EVENT_BYTES:,} bytes. "
        "Unknown fields are ignored, unless the rule `strict` is on.",
        "oneOf": [{"$ref": f"{home}{struct.__name__}"} for struct in TYPES.values()],
    }
    return {root: event, **found}


def _generated(structs: list[type], home: str, time_text: Schema) -> dict[str, Schema]:
    _, found = msgspec.json.schema_components(structs, ref_template=home + "{name}")
    for struct in _structs_within(inspect.multi_type_info(structs)):
        schema = found[struct.cls.__name__]
        if "description" in schema:  # later paragraphs are about the code
            schema["description"] = " ".join(schema["description"].split("\n\n")[0].split())
        for field in struct.fields:
            described = schema["properties"][field.encode_name]
            if words := meaning(struct.cls.__name__, field.encode_name):
                described["description"] = words
            kinds = getattr(field.type, "types", [field.type])
            if any(isinstance(kind, inspect.DateTimeType) for kind in kinds):
                _restrict(described, "string", time_text)
                _restrict(described, "number", TIME_NUMBER)
    return found


def _structs_within(node: object) -> Iterator[inspect.StructType]:
    if isinstance(node, inspect.StructType):
        yield node
    if isinstance(node, inspect.Type | inspect.Field):
        node = msgspec.structs.astuple(node)
    for part in node if isinstance(node, tuple) else ():
        yield from _structs_within(part)


def _tighten_event(name: str, schema: Schema) -> None:
    fields = schema["properties"]
    for field, described in fields.items():
        described.pop("default", None)  # they serve the decoder, and mean "not given"
        for form in _forms(described):
            for part in described, form.get("items", {}), form.get("additionalProperties", {}):
                if any(one.get("type") == "integer" for one in _forms(part)):  # a name
                    may_be_empty = field in ("group", "event_id")
                    _restrict(part, "string", {"maxLength": MAX_NAME} if may_be_empty else NAME)
    if name == "forecast":
        _tighten_forecast(schema)
        return
    schema["properties"] = {"type": {"const": name}, **fields}
    schema["required"] = ["type", *schema.get("required", [])]
    if name == "question":
        for field in "outcomes", "tags", "thresholds":
            _restrict(fields[field], "array", {"uniqueItems": True})
        for field in "renames", "removes":
            _restrict(fields[field], "object", {"propertyNames": NAME})
        schema["not"] = {"allOf": [_given("outcomes"), _given("numeric")]}
    elif name == "resolve":
        schema["anyOf"] = [{"required": ["outcome"]}, {"required": ["value"]}]
    elif name == "forecaster":
        schema["properties"]["question_id"] = {"type": "null"}
    elif name == "erase":
        schema["anyOf"] = [_given("question_id"), _given("forecaster_id")]


def _tighten_forecast(schema: Schema) -> None:
    fields, number = schema["properties"], {"type": "number", **PROBABILITY}
    several = {"minItems": 2, "maxItems": MAX_OUTCOMES}
    by_name = {"minProperties": 1, "maxProperties": MAX_OUTCOMES, "additionalProperties": number}
    values = {"type": "number", **VALUE}
    by_level = {"minProperties": 1, "propertyNames": {"pattern": LEVEL_TEXT}}
    fields["type"] = {"enum": ["forecast", None]}
    _restrict(fields["probability"], "number", PROBABILITY)
    _restrict(fields["probabilities"], "array", several | {"items": number})
    _restrict(fields["probabilities"], "object", by_name | {"propertyNames": NAME})
    _restrict(fields["ranking"], "array", several | {"uniqueItems": True})
    _restrict(fields["quantiles"], "object", by_level | {"additionalProperties": values})
    _restrict(fields["samples"], "array", {"minItems": 1, "items": values})
    _restrict(fields["value"], "number", VALUE)
    schema["required"] = ["question_id", "forecaster_id"]
    schema["oneOf"] = [_given(estimate) for estimate in ESTIMATES]


def _tighten_distributions(cdf: Schema, bins: Schema) -> None:
    for field, fewest, limits in (
        (cdf["x"], 2, VALUE),
        (cdf["p"], 2, PROBABILITY),
        (bins["edges"], 2, VALUE),
        (bins["p"], 1, {"minimum": -TOLERANCE, "maximum": MAX_VALUE}),
    ):
        field["minItems"] = fewest
        _restrict(field["items"], "number", limits)


def _given(field: str) -> Schema:
    return {"required": [field], "properties": {field: {"not": {"type": "null"}}}}


def _forms(schema: Schema) -> list[Schema]:
    return list(schema.get("anyOf", [schema]))


def _restrict(schema: Schema, kind: str, limits: Schema) -> None:
    for form in _forms(schema):
        if form.get("type") == kind:
            form.update(limits)
