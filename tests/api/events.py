"""One small tournament with every type of event and form of estimate."""

import json

DAY = 86_400
START = 1_700_000_000


def forecast(who, day=0, question="rain", **estimate):
    return {"question_id": question, "forecaster_id": who, "ts": START + day * DAY, **estimate}


def event(kind, day=0, **fields):
    return {"type": kind, "ts": START + day * DAY, **fields}


CROWD = [forecast(who, probability=p) for who, p in enumerate([0.6, 0.6, 0.7, 0.8, 0.8])]
TOURNAMENT = [
    event("question", question_id="rain", outcomes=["yes", "no"], title="Rain?\n", tags=["sky"]),
    event("question", question_id="cup", outcomes=["a", "b", "c"], ordered=True),
    event("question", question_id="cup", outcomes=["a", "b", "c"], closes_at=START + 9 * DAY),
    *CROWD,
    forecast(5, 1, probability=70.0),
    forecast(0, 1, "cup", probabilities={"a": 0.25, "b": 0.75}, weight=2.0, group="bots"),
    forecast(1, 1, "cup", probabilities={"c": 1.0}, event_id=7),
    forecast(2, 1, "cup", choice="b", expires_at=START + 2 * DAY),
    forecast(3, 1, "cup", ranking=["c", "a", "b"]),
    forecast(3, 0, "cup", choice="a"),
    forecast(4, 1, "cup", choice="a"),
    event("withdraw", 2, question_id="cup", forecaster_id=4),
    forecast(0, 2, "void", probability=0.5),
    event("resolve", 3, question_id="void", outcome=None),
    event("resolve", 4, question_id="rain", outcome="yes"),
    event("erase", 5, forecaster_id=3, question_id="cup"),
    event("tick", 10),
]
NUMBERS = [
    event("question", question_id="beds", numeric={"min": 0, "unit": "beds"}, thresholds=[500.0]),
    event("question", question_id="beds", numeric={"max": 9000}),
    forecast(0, 0, "beds", quantiles={"0.05": 310.0, "0.5": 420.0, "0.95": 640.0}),
    forecast(1, 0, "beds", quantiles={"0.25": 350.0, "0.75": 450.0}),
    forecast(2, 0, "beds", cdf={"x": [400.0, 500.0], "p": [0.25, 0.75]}),
    forecast(3, 1, "beds", bins={"edges": [None, 400.0, 460.0, None], "p": [0.25, 0.5, 0.25]}),
    forecast(4, 1, "beds", samples=[300.0, 410.0, 600.0]),
    forecast(5, 1, "beds", value=420.0, group="bots"),
    event("forecaster", 2, forecaster_id=5, factor=0.0),
    event("forecaster", 2, forecaster_id=5, factor=None),
    event("resolve", 3, question_id="beds", value=455.0),
]


def as_log(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def outcome_of(result):
    refusals = [(dead.line_number, dead.reason, dead.detail) for dead in result.dead_letters]
    return result.aggregates, result.alerts, refusals, result.counts
