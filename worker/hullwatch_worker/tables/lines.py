"""Forecasts as the events that are written. Many are made at once, a field at a time, for speed."""

import itertools
import operator
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import msgspec
import numpy as np

from hullwatch import times
from hullwatch_worker.tables.entries import TableForecast


class Line(msgspec.Struct, gc=False, omit_defaults=True):
    """A forecast or a withdrawal."""

    type: str
    question_id: str
    forecaster_id: str
    probabilities: dict[str, float] | list[float] | None = None
    weight: float | None = None
    group: str | None = None
    ts: datetime | None = None
    expires_at: datetime | None = None
    quantiles: msgspec.Raw | None = None
    cdf: msgspec.Raw | None = None
    samples: msgspec.Raw | None = None
    value: msgspec.Raw | None = None


def lines(entries: Sequence[TableForecast]) -> list[Line]:
    def each(field: str) -> Iterator[Any]:
        return map(operator.attrgetter(field), entries)

    made = [
        *map(
            Line,
            itertools.repeat("forecast"),
            each("question.id"),
            each("forecaster"),
            # By name, so that a later sheet in another order cannot change their meaning.
            map(dict, itertools.starmap(zip, each("estimate"))),
            each("weight"),
            each("group"),
            _stamps([*each("time")]),
        )
    ]
    for line, entry in zip(made, entries, strict=True):
        if entry.until is not None:
            line.expires_at = times.as_datetime(entry.until)
        if numeric := entry.numeric:
            line.probabilities = None
            setattr(line, numeric.field, msgspec.Raw(numeric.json))
        elif not line.probabilities:
            line.type = "withdraw"
            line.probabilities = line.weight = line.group = line.expires_at = None
        elif entry.listed:
            by_name = dict(zip(*entry.estimate, strict=True))
            line.probabilities = [by_name.get(n, 0.0) for n in entry.question.outcomes.values()]
    return made


def _stamps(stamps: list[int | None]) -> Iterator[datetime | None]:
    if not stamps or stamps[0] is None:
        return itertools.repeat(None)
    return map(times.EPOCH.__add__, np.array(stamps, np.int64).view("m8[us]").tolist())
