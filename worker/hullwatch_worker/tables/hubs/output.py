"""Aggregates as a hub's model output: its own task columns, output types, levels and bounds."""

import csv
import io
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np
from scipy.special import ndtri

from hullwatch.numeric import library
from hullwatch.numeric.levels import LEVELS, MASSES, MIDDLE, SCORES
from hullwatch.records import Aggregate
from hullwatch_worker.tables import numbers
from hullwatch_worker.tables.entries import TableForecast
from hullwatch_worker.tables.hubs.config import Choices, Config, OutputType, Values
from hullwatch_worker.tables.questions import TableQuestion

Pool = Literal["consensus", "average", "median"]
Output = tuple[str, object, float]  # the type, its id and the value

_NONE = "NA"
_NUMERIC_TYPES = ("quantile", "cdf", "median", "mean")  # that a pooled distribution can give
_FORMULA = re.compile(r"[=+@]|-(?![\d.]+$)")  # a hub's ids cannot be marked as text


class NoOutputError(Exception):
    """Why a task has no rows. It follows "left out 3 tasks"."""


class ModelOutput:
    """Of one round. `add` each aggregate, and then take the `text`."""

    def __init__(self, forecasts: Iterable[TableForecast], config: Config | None, pool: Pool):
        self._config, self._pool = config, pool
        self._members = defaultdict[str, list[TableForecast]](list)
        for forecast in forecasts:
            self._members[forecast.question.id].append(forecast)
        self._rows: dict[str, list[Output]] = {}
        self.left_out = defaultdict[str, list[str]](list)  # questions, by the reason
        self.lacks_samples = False

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, aggregate: Aggregate) -> None:
        if members := self._members.get(aggregate.question_id):
            try:
                self._rows[aggregate.question_id] = [*self._outputs(aggregate, members)]
            except NoOutputError as reason:
                self.left_out[str(reason)].append(aggregate.question_id)

    def text(self) -> bytes:
        tasks = {name: self._members[name][0].question.task or {} for name in sorted(self._rows)}
        columns = [*dict.fromkeys(column for task in tasks.values() for column in task)]
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow([*columns, "output_type", "output_type_id", "value"])
        for name, task in tasks.items():
            cells = [task.get(column) or _NONE for column in columns]
            writer.writerows([*cells, kind, at, f"{x:.12g}"] for kind, at, x in self._rows[name])
        return text.getvalue().encode()

    def _outputs(self, aggregate: Aggregate, members: list[TableForecast]) -> Iterator[Output]:
        question, pooled = members[0].question, _pooled(aggregate, self._pool)
        if pooled is None:
            raise NoOutputError("whose crowd is empty or withheld")
        if self._config:
            types = self._accepted(question, self._config)
        elif any(map(_FORMULA.match, [*(question.task or {}).values(), *aggregate.outcomes])):
            raise NoOutputError("with an id that a spreadsheet would run")
        else:
            types = _as_submitted(members)
        for kind, output in types.items():
            if kind == "pmf":
                yield from _pmf(aggregate.outcomes, pooled, output.output_type_id)
            else:
                yield from _numeric(kind, np.array(pooled), output)

    def _accepted(self, question: TableQuestion, config: Config) -> dict[str, OutputType]:
        """The richest output type that the hub takes for the task, and any that it requires."""
        taken = {k: v for task in config.model_tasks(question) for k, v in task.output_type.items()}
        kinds = [k for k in (_NUMERIC_TYPES if question.quantity else ["pmf"]) if k in taken]
        if not kinds:
            raise NoOutputError("for which tasks.json lists no output that can be pooled")
        self.lacks_samples |= "sample" in taken and taken["sample"].required
        return {kind: taken[kind] for kind in kinds if kind == kinds[0] or taken[kind].required}


def _pooled(aggregate: Aggregate, pool: Pool) -> list[float] | None:
    if pool == "median" and not aggregate.numeric:
        return aggregate.pools.get(pool)
    values: list[float] | None = getattr(aggregate.numeric or aggregate, pool)
    return values


def _as_submitted(members: Sequence[TableForecast]) -> dict[str, OutputType]:
    """With no word from the hub: the levels that most models gave, and below 0 only if one was."""
    estimates = [member.numeric for member in members if member.numeric]
    if not estimates:
        return {"pmf": OutputType()}
    given = Counter(estimate.levels for estimate in estimates if estimate.levels)
    levels = given.most_common(1)[0][0] if given else LEVELS.tolist()
    least = 0.0 if min(estimate.least for estimate in estimates) >= 0 else None
    return {"quantile": OutputType(Choices([*levels]), value=Values(minimum=least))}


def _pmf(outcomes: Sequence[str], chances: list[float], ids: Choices) -> Iterator[Output]:
    by_name = {name.casefold(): chance for name, chance in zip(outcomes, chances, strict=True)}
    listed = [name for name in ids.texts if name] or outcomes
    required = Choices(ids.required).texts
    kept = {
        n: by_name.get(n.casefold(), 0.0)
        for n in listed
        if n.casefold() in by_name or n in required
    }
    if not (total := sum(kept.values())):
        raise NoOutputError("whose categories are not those of tasks.json")
    return (("pmf", name, chance / total) for name, chance in kept.items())


def _numeric(kind: str, pooled: np.ndarray, output: OutputType) -> Iterator[Output]:
    if kind in ("median", "mean"):
        value = pooled[MIDDLE] if kind == "median" else MASSES @ pooled
        return iter([(kind, _NONE, _allowed(value, output.value))])
    ids = {
        name: found[0] for name in output.output_type_id.texts if (found := numbers.number(name))
    }
    if not ids:
        raise NoOutputError(f"for which tasks.json lists no number as a {kind}'s id")
    names = sorted(ids, key=ids.__getitem__)
    at = np.array([ids[name] for name in names])
    if kind == "cdf":
        values = (1 - library.probability_above(pooled, at)).tolist()
    else:
        values = [_allowed(value, output.value) for value in _at_levels(pooled, at)]
    return ((kind, name, value) for name, value in zip(names, values, strict=True))


def _at_levels(pooled: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """On straight lines in the normal score, as forecasts are read. 0 and 1 take the outermost."""
    scores = ndtri(np.where((levels > 0) & (levels < 1), levels, np.nan))
    scores = np.where(levels <= 0, np.nanmin([*scores, SCORES[0]]), scores)
    scores = np.where(levels >= 1, np.nanmax([*scores, SCORES[-1]]), scores)
    k = np.searchsorted(SCORES, scores).clip(1, len(SCORES) - 1)
    along = ((scores - SCORES[k - 1]) / (SCORES[k] - SCORES[k - 1])).round(9)
    return np.maximum.accumulate((1 - along) * pooled[k - 1] + along * pooled[k])


def _allowed(value: float, values: Values) -> float:
    least = -math.inf if values.minimum is None else values.minimum
    most = math.inf if values.maximum is None else values.maximum
    return min(max(round(value) if values.type == "integer" else value, least), most) + 0.0
