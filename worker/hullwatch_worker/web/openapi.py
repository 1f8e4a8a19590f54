"""The API as an OpenAPI 3.1 document, generated from its endpoints and their structs."""

import inspect
import re
from collections.abc import Iterator

import msgspec

from hullwatch.records import Receipt
from hullwatch_worker.schemas.payloads import RECORDS, Schema, definitions
from hullwatch_worker.web import shapes, submitting
from hullwatch_worker.web.api import ENDPOINTS, JSON, Endpoint

HOME = "#/components/schemas/"
IN_PATH = {
    "in": "path",
    "required": True,
    "description": "Percent-encoded. Slashes may be left as they are.",
    "schema": {"type": "string"},
}


def openapi() -> Schema:
    replies = [endpoint.reply for endpoint in ENDPOINTS if isinstance(endpoint.reply, type)]
    structs = [*replies, shapes.Erased, shapes.Problem, submitting.Pending]
    _, schemas = msgspec.json.schema_components(structs, ref_template=HOME + "{name}")
    for root in *RECORDS, "Event":  # as the topics' own schemas describe them
        schemas |= definitions(root, HOME)
    paths = {endpoint.path: {"get": _operation(endpoint)} for endpoint in ENDPOINTS}
    bearer = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "hullwatch",
            "version": "1",
            "description": "What `hullwatch serve` answers. Ignore fields that you do not know.",
        },
        "security": [{}, {"token": []}],
        "paths": paths | {submitting.PATH: {"post": _submission()}},
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": bearer, "write_token": bearer},
        },
    }


def _operation(endpoint: Endpoint) -> Schema:
    words = inspect.getdoc(endpoint.handler) or ""
    return {
        "operationId": endpoint.handler.__name__,
        "description": words,
        "parameters": list(_parameters(endpoint.path, endpoint.query)),
        "responses": {
            "200": _response(words.splitlines()[0], endpoint.reply),
            "default": _response("Why there is no answer.", shapes.Problem),
        },
    }


def _submission() -> Schema:
    def one_or_many(*names: str, **limits: int) -> Schema:
        one = {"anyOf": [{"$ref": f"{HOME}{name}"} for name in names]}
        return {JSON: {"schema": {"anyOf": [one, {"type": "array", "items": one, **limits}]}}}

    events = one_or_many("Event", maxItems=submitting.MOST_EVENTS)
    return {
        "operationId": "submit",
        "description": "Store an event, or an array of them in order, and give their receipts.",
        "security": [{"write_token": []}],
        "parameters": list(_parameters(submitting.PATH, submitting.SubmitQuery)),
        "requestBody": {"required": True, "content": events},
        "responses": {
            "200": {
                "description": "All are stored and applied. In an array, some may be refused.",
                "content": one_or_many("Receipt"),
            },
            "202": {
                "description": "All are stored, and some are not yet applied.",
                "content": one_or_many("Receipt", "Pending"),
            },
            "422": _response("The lone event was refused.", Receipt),
            "default": _response("Why there is no answer.", shapes.Problem),
        },
    }


def _parameters(path: str, query: type[shapes.Query]) -> Iterator[Schema]:
    for name in re.findall(r"{(\w+)}", path):
        yield {"name": name, **IN_PATH}
    fields = msgspec.json.schema(query)["$defs"][query.__name__]["properties"]
    for name, field in fields.items():
        # A parameter is left out rather than null.
        schema = next(form for form in field.get("anyOf", [field]) if form.get("type") != "null")
        described = {"description": schema.pop("description")} if "description" in schema else {}
        yield {"name": name, "in": "query", **described, "schema": schema}


def _response(description: str, reply: type | str) -> Schema:
    if isinstance(reply, str):
        return {"description": description, "content": {reply: {"schema": {"type": "string"}}}}
    schema = {"$ref": f"{HOME}{reply.__name__}"}
    return {"description": description, "content": {JSON: {"schema": schema}}}
