"""Forecasts as the events that are written."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from datetime import datetime

import msgspec
import numpy as np

from hullwatch import times
from hullwatch_worker.tables.entries import TableForecast
from hullwatch_worker.tables.layouts import Estimate


class Line(msgspec.Struct, gc=False, omit_defaults=True):
    """A forecast or a withdrawal."""

    type: str
    question_id: str
    forecaster_id: str
    probabilities: msgspec.Raw | dict[str, float] | list[float] | None = None
    weight: float | None = None
    group: str | None = None
    ts: datetime | None = None
    expires_at: datetime | None = None
    quantiles: msgspec.Raw | None = None
    cdf: msgspec.Raw | None = None
    samples: msgspec.Raw | None = None
    value: msgspec.Raw | None = None


def lines(entries: Sequence[TableForecast]) -> list[Line]:
    # Rows of the same cells share an estimate, which is then worth encoding only once.
    shared = 2 * len({id(entry.estimate) for entry in entries}) < len(entries)
    by_name = _encoded if shared else _by_name
    made = [
        Line("forecast", e.question.id, e.forecaster, by_name(e.estimate), e.weight, e.group, ts)
        for e, ts in zip(entries, _stamps([entry.time for entry in entries]), strict=False)
    ]
    for line, entry in zip(made, entries, strict=True):
        if entry.until is not None:
            line.expires_at = times.as_datetime(entry.until)
        if numeric := entry.numeric:
            line.probabilities = None
            setattr(line, numeric.field, msgspec.Raw(numeric.json))
        elif not entry.estimate[0]:
            line.type = "withdraw"
            line.probabilities = line.weight = line.group = line.expires_at = None
        elif entry.listed:
            chances = _by_name(entry.estimate)
            line.probabilities = [chances.get(n, 0.0) for n in entry.question.outcomes.values()]
    return made


def _stamps(stamps: list[int | None]) -> Iterator[datetime | None]:
    if not stamps or stamps[0] is None:
        return itertools.repeat(None)
    return map(times.EPOCH.__add__, np.array(stamps, np.int64).view("m8[us]").tolist())


def _by_name(estimate: Estimate) -> dict[str, float]:
    """So that a later sheet in another order cannot change their meaning."""
    return dict(zip(*estimate))  # noqa: B905 - a keyword makes it slower


@functools.lru_cache(maxsize=1 << 14)
def _encoded(estimate: Estimate) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(_by_name(estimate)))
