"""A model crowd that forecasts numbers."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import msgspec
import numpy as np

from hullwatch._native.arrays import Floats
from hullwatch.crowds.models import FORECASTERS, QUESTIONS, check_size, seeded
from hullwatch.crowds.scripts import DAYS, END, PLACES, schedule
from hullwatch.numeric.levels import LEVELS, SCORES

_GIVEN = np.isin(LEVELS, [0.05, 0.25, 0.5, 0.75, 0.95])
GIVEN_LEVELS = LEVELS[_GIVEN]
CHANCE = 0.15  # the standard deviation of what nobody can know, in logarithms


@dataclass(frozen=True, eq=False)
class NumericCrowd:
    forecasts: Floats  # (questions, forecasters, GIVEN_LEVELS)
    best: Floats  # (questions, GIVEN_LEVELS): the distribution that the value is drawn from
    happened: Floats  # (questions,)


def numeric_crowd(
    questions: int = QUESTIONS, forecasters: int = FORECASTERS, *, seed: int = 0
) -> NumericCrowd:
    """Each value is log-normal. Each member has their own size of error, and of interval.

    >>> numeric_crowd(questions=10, forecasters=7).forecasts.shape
    (10, 7, 5)
    """
    check_size(questions, forecasters)
    random, scores = seeded(seed), SCORES[_GIVEN]
    centres = random.normal(6, 1, (questions, 1))
    errors, widths = random.uniform(0.2, 2, forecasters), random.uniform(0.4, 1.2, forecasters)
    guesses = centres + CHANCE * errors * random.normal(size=(questions, forecasters))
    return NumericCrowd(
        np.exp(guesses[..., None] + CHANCE * widths[:, None] * scores),
        np.exp(centres + CHANCE * scores),
        np.exp(centres[:, 0] + CHANCE * random.normal(size=questions)),
    )


def numeric_lines(
    crowd: NumericCrowd, *, days: int = DAYS, end: datetime = END, seed: int = 0
) -> Iterator[bytes]:
    """As `event_lines`. Each question has one threshold, drawn as its value is."""
    random = seeded(seed, stream=1)
    questions, forecasters, _ = crowd.forecasts.shape
    opened, closes = schedule(questions, days, end, random)
    delays = random.beta(0.8, 2, (questions, forecasters)) * (closes - opened)[:, None]
    times = np.column_stack([opened, opened[:, None] + delays.astype(np.int64), closes])
    thresholds = crowd.best[:, 2] * np.exp(CHANCE * random.normal(size=questions))
    levels, said = list(map(str, GIVEN_LEVELS.tolist())), crowd.forecasts.round(1)

    def line(question: int, step: int) -> bytes:
        if step == 0:
            kind, fields = "question", {
                "title": f"How many will visit the {PLACES[question % len(PLACES)]} fair?",
                "numeric": {"min": 0, "unit": "visitors"},
                "thresholds": [round(thresholds[question])],
                "closes_at": closes.item(question),
            }  # fmt: skip
        elif step > forecasters:
            kind, fields = "resolve", {"value": round(crowd.happened[question])}
        else:
            quantiles = dict(zip(levels, said[question, step - 1].tolist(), strict=True))
            kind, fields = "forecast", {"forecaster_id": f"f{step}", "quantiles": quantiles}
        head = {"type": kind, "question_id": f"n{question + 1}"}
        return msgspec.json.encode(head | fields | {"ts": times.item(question, step)})

    order = np.argsort(times.ravel(), kind="stable")
    return (line(*divmod(int(place), forecasters + 2)) for place in order)
