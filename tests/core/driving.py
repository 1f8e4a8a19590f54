"""Short ways to write events and feed them to an engine."""

import json

from hullwatch.engine import Engine
from hullwatch.ingest.batches import decode
from hullwatch.times import NO_TIME, SECOND
from tests.streams import START

DAY = 86_400


def feed(engine, *events, received=START):
    """Apply dicts or raw bytes as one batch. Those with no `ts` take `received`, in seconds."""
    batch = decode([e if isinstance(e, bytes) else json.dumps(e).encode() for e in events])
    missing = batch.times == NO_TIME
    batch.times[:] = batch.times * ~missing + missing * received * SECOND
    return engine.apply(batch)


def fed(*events, rules=None, every="end"):
    """A new engine that has refused none of these."""
    engine = Engine(rules, every)
    assert feed(engine, *events).refusals == []
    return engine


def latest(engine):
    return engine.take_news().aggregates[-1]


def question(outcomes=("yes", "no"), **fields):
    return {"type": "question", "question_id": "q", "outcomes": outcomes} | fields


def forecast(who="ana", probability=None, **fields):
    estimate = {} if probability is None else {"probability": probability}
    return {"question_id": "q", "forecaster_id": who} | estimate | fields


def withdraw(who="ana", **fields):
    return {"type": "withdraw", "question_id": "q", "forecaster_id": who} | fields


def resolve(outcome="yes", **fields):
    return {"type": "resolve", "question_id": "q", "outcome": outcome} | fields


def reopen(**fields):
    return {"type": "reopen", "question_id": "q"} | fields


def factor(who, given, **fields):
    return {"type": "forecaster", "forecaster_id": who, "factor": given} | fields


def erase(**fields):
    return {"type": "erase"} | fields
