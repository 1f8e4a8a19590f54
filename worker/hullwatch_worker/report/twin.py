"""The generated twin of a replayed log's questions with outcomes."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np

from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.spans import Spans
from hullwatch.crowds.models import MOST_NOISE
from hullwatch.crowds.scripts import Script, script_lines, script_texts
from hullwatch.crowds.twin import Original, generated_twin
from hullwatch.evaluation import cutoff
from hullwatch.ingest.batches import decode
from hullwatch.ingest.logs import Chunk, reading_ahead
from hullwatch.times import as_datetime
from hullwatch_worker.report.journal import Journal, paired, untimed
from hullwatch_worker.report.replayed import Replayed, replayed
from hullwatch_worker.report.runs import Runs


def twin_lines(real: Replayed, *, noise: float = MOST_NOISE, seed: int = 0) -> Iterator[bytes]:
    """The twin's event log. Its forecasters are numbered, not named."""
    return script_lines(generated_twin(_originals(real), noise=noise, seed=seed))


def replayed_twin(real: Replayed, seed: int) -> Replayed:
    """The twin, over the same days. It has the same rules, but its closing times are declared."""
    texts = script_texts(generated_twin(_originals(real), seed=seed))
    chunks = (Chunk(decode(some), np.arange(len(some))) for some in texts)
    # The excluded are already gone, and the twin's ids are not those that the factors name.
    weights = msgspec.structs.replace(real.rules.weights, groups={}, forecasters={})
    escapes = tuple(
        kind for kind in real.rules.alert_kinds if kind == "escape"
    )  # all that is shown
    rules = msgspec.structs.replace(untimed(real.rules), weights=weights, alert_kinds=escapes)
    twin = replayed(reading_ahead(chunks), rules, is_twin=True)
    places = {final.question_id: place for place, final in enumerate(real.finals)}
    return replace(twin, last_days=real.last_days[[places[f.question_id] for f in twin.finals]])


def _originals(real: Replayed) -> list[Original]:
    """Each question's timing, and the mean and variance of its crowd on an average day."""
    runs = real.runs.select(real.runs.forecasters >= max(real.rules.withhold_below, 1))
    means, variances = _means(runs), _variances(runs, len(real.finals))
    question, forecasters, times = _members(real, runs)
    bounds = np.searchsorted(question, np.arange(len(real.finals) + 1)).tolist()
    originals = []
    for place in np.unique(question).tolist():
        final, mean, own = real.finals[place], means[place], slice(*bounds[place : place + 2])
        script = Script(
            question_id=final.question_id,
            title=final.title,
            outcomes=final.outcomes,
            ordered=final.ordered,
            kind=final.kind,
            opened_at=as_datetime(int(times[own].min())),
            closes_at=final.closes_at,
            resolved_at=final.resolved_at,
            outcome=final.outcome,
            forecasters=forecasters[own],
            times=times[own],
            forecasts=mean,  # until they are drawn
        )
        originals.append(Original(script, mean, variances[place]))
    return originals


def _members(real: Replayed, runs: Runs) -> tuple[Integers, Integers, Integers]:
    """By question: its place, each member's number in the twin, and when they first answered."""
    assert isinstance(real.past, Journal)
    reader, arrivals = real.past.without_leaving(), real.past.arrivals()
    numbers = reader.question_numbers(real.ids)
    places = np.intersect1d(runs.question, np.flatnonzero(numbers >= 0))
    asked, forecaster, standing_at = reader.standing(numbers[places])
    question, ids = places[asked], reader.forecaster_ids
    own_numbers = real.reader.forecaster_numbers(Spans.of([name.encode() for name in ids]))
    pairs = paired(real.numbers[question], own_numbers[forecaster])
    found = np.searchsorted(arrivals.pairs, pairs).clip(max=len(arrivals.pairs) - 1)
    times = np.minimum(arrivals.ts[found], standing_at)
    cutoffs = np.array([cutoff(final) for final in real.finals], np.int64)
    kept = (arrivals.pairs[found] == pairs) & (times <= cutoffs[question])
    question, forecaster, times = question[kept], forecaster[kept], times[kept]

    # They are numbered by their first question, then by when they answered it, and then by id.
    first_question = np.full(len(ids), len(real.finals))
    np.minimum.at(first_question, forecaster, question)
    debuts = np.flatnonzero(first_question[forecaster] == question)
    names = [ids[number] for number in forecaster[debuts].tolist()]
    keys = list(zip(question[debuts].tolist(), times[debuts].tolist(), names, strict=True))
    renumbered = np.zeros(len(ids), np.int64)
    ranked = np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)
    renumbered[forecaster[debuts[ranked]]] = np.arange(len(ranked))
    order = np.argsort(paired(question, renumbered[forecaster]))
    return question[order], renumbered[forecaster[order]], times[order]


def _means(runs: Runs) -> dict[int, Floats]:
    means: dict[int, Floats] = {}
    for rows in runs.by_width():
        places, firsts = np.unique(runs.question[rows], return_index=True)
        spans = runs.span[rows, None]
        sums = np.add.reduceat(spans * runs.stacked("average", rows), firsts)
        pooled = (sums / np.add.reduceat(spans, firsts)).clip(0, 1)
        means.update(zip(places.tolist(), pooled, strict=True))
    return means


def _variances(runs: Runs, questions: int) -> list[float]:
    """The sample variance, summed over the outcomes. A lone forecaster has none."""
    runs = runs.select(runs.forecasters > 1)
    unbiased = runs.variance * runs.forecasters / (runs.forecasters - 1)
    days = np.bincount(runs.question, runs.span, questions).clip(1)
    return list(np.bincount(runs.question, runs.span * unbiased, questions) / days)
