"""The public topics as an AsyncAPI 3 document. Its actions are the worker's."""

from hullwatch.events import REASONS
from hullwatch_worker.commands.redriving import NO_EVENT
from hullwatch_worker.kafka.routing import TIME_HEADER
from hullwatch_worker.schemas.payloads import Schema, definitions

HOME = "#/components/schemas/"

# A topic's payload, and what a client must know of it.
TOPICS = {
    "events": (
        "Event",
        "Key each event by question_id, so that a question's events stay in order. "
        "Any partitioner works.",
    ),
    "aggregates": (
        "Aggregate",
        "Compacted. Each record replaces the last for its question, and versions may be skipped. "
        "A null value says that the question was erased.",
    ),
    "alerts": ("Alert", "Each alert has one record when it opens, and one when it closes."),
    "receipts": ("Receipt", "One for each event that has an event_id, with that event's headers."),
    "scores": (
        "ForecasterScore",
        "Compacted, and empty unless publish_scores is on. A null value takes a score back.",
    ),
    "dead-letters": (None, "Each refused event, with its key, value and headers as they came."),
}
KEYS = {
    "Receipt": "The event_id, in UTF-8.",
    "ForecasterScore": "A JSON array of the question_id and the forecaster_id.",
}


def asyncapi() -> Schema:
    schemas: Schema = {}
    channels, operations = {}, {}
    for topic, (root, description) in TOPICS.items():
        schemas |= definitions(root, HOME) if root else {}
        channels[topic] = {
            "address": f"{{namespace}}.{topic}",
            "description": description,
            "parameters": {"namespace": {"default": "hullwatch"}},
            "messages": {root or "DeadLetter": _keyed_json(root) if root else _dead_letter()},
        }
        action = "receive" if topic == "events" else "send"
        operations[f"{action}-{topic}"] = {
            "action": action,
            "channel": {"$ref": f"#/channels/{topic}"},
        }
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "hullwatch",
            "version": "1",
            "description": "What a hullwatch worker receives and sends. Subscribers must read "
            "with isolation.level=read_committed, and ignore fields that they do not know.",
        },
        "servers": {"local": {"host": "localhost:9092", "protocol": "kafka"}},
        "channels": channels,
        "operations": operations,
        "components": {"schemas": schemas},
    }


def _keyed_json(root: str) -> Schema:
    return {
        "contentType": "application/json",
        "payload": {"$ref": f"{HOME}{root}"},
        "bindings": {"kafka": {"key": _text(KEYS.get(root, "The question_id, in UTF-8."))}},
    }


def _dead_letter() -> Schema:
    headers = {
        "reason": {"type": "string", "enum": [*REASONS, *NO_EVENT]},
        "detail": _text("A sentence that names the field and the cause."),
        "source": _text("Where the event was: topic:partition:offset."),
        TIME_HEADER: _text("The time that counts if the event has no ts."),
        "truncated": _text("The event's size in bytes, if it had to be cut to fit."),
    }
    return {
        "contentType": "application/octet-stream",
        "headers": {
            "type": "object",
            "properties": headers,
            "required": ["reason", "detail", "source"],
        },
    }


def _text(description: str) -> Schema:
    return {"type": "string", "description": description}
