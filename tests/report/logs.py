"""Small event logs, written by hand."""

import io
import json
from datetime import UTC, datetime, timedelta

from hullwatch.ingest.logs import read_log
from hullwatch.rules import Rules
from hullwatch_worker.report.document import analyse
from hullwatch_worker.report.replayed import replayed

START = datetime(2024, 3, 1, tzinfo=UTC)


def at(day):
    return (START + timedelta(day)).isoformat()


def event(kind, question, day, **fields):
    return {"type": kind, "question_id": question, "ts": at(day), **fields}


def declare(question, outcomes=("yes", "no"), day=0, **fields):
    return [event("question", question, day, outcomes=outcomes) | fields]


def crowd(question, day, *forecasts, first=0, **fields):
    """A forecast each from forecasters `first`, `first` + 1 and so on. A number is for yes."""
    rows = [f if isinstance(f, list) else [f, 1 - f] for f in forecasts]
    return [
        event("forecast", question, day, forecaster_id=f"person-{i}", probabilities=row, **fields)
        for i, row in enumerate(rows, first)
    ]


def resolve(question, day, outcome):
    return [event("resolve", question, day, outcome=outcome)]


def as_bytes(events):
    return b"".join((e if isinstance(e, bytes) else json.dumps(e).encode()) + b"\n" for e in events)


def run(events, **rules):
    return replayed(read_log(io.BytesIO(as_bytes(events))), Rules(**rules))


def report_on(events, **rules):
    return analyse(run(events, **rules), name="<i>log</i>")
