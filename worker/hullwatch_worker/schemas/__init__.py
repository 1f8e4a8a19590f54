"""JSON Schemas and an AsyncAPI document, generated from the structs that the engine uses."""

import json

from hullwatch_worker.schemas.asyncapi import asyncapi
from hullwatch_worker.schemas.payloads import json_schema

ROOTS = {
    "event": "Event",
    "aggregate": "Aggregate",
    "alert": "Alert",
    "receipt": "Receipt",
    "score": "ForecasterScore",
}
NAMES = [*ROOTS, "asyncapi"]


def render(name: str) -> str:
    document = json_schema(ROOTS[name]) if name in ROOTS else asyncapi()
    return json.dumps(document, indent=2) + "\n"
