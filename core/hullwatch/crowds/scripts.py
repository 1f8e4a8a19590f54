"""Simulated questions as event logs: their titles, their times, and their lines in time order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain

import msgspec
import numpy as np

from hullwatch._native.arrays import Floats, Integers
from hullwatch._native.compiled import kernel, whole
from hullwatch._native.printing import DECIMALS, put, put_decimal
from hullwatch._native.spans import Bytes, Spans
from hullwatch.crowds.models import Crowd, check_count, seeded
from hullwatch.ingest.objects import members, objects, packed, time_values
from hullwatch.records import Kind
from hullwatch.times import DAY, SECOND, as_datetime, since_epoch

DAYS = 90
END = datetime(2025, 1, 1, tzinfo=UTC)  # fixed, so that a seed always gives the same bytes
LONGEST_LIFE = 21  # days

_CHUNK = 16_384
_NUMBER_BYTES = DECIMALS + 6
_encode = msgspec.json.Encoder().encode_lines
PLACES = (
    "Alder Bay", "Brackenford", "Cinder Hill", "Dunmarsh", "Eastmere", "Foxholt", "Gullhaven",
    "Highfen", "Ironreach", "Juniper Falls", "Kelpwick", "Larkmoor", "Millstrand", "Northgarth",
)  # fmt: skip
_YES_NO = "yes", "no"
# A by-date question's last outcome is that nothing happened in time.
_TEMPLATES: tuple[tuple[Kind, str, tuple[str, ...]], ...] = (
    ("by_date", "Will the {} ferry strike end by {}?", _YES_NO),
    ("by_date", "Will {} pass its budget by {}?", _YES_NO),
    ("by_date", "Will the {} bridge reopen by {}?", _YES_NO),
    ("by_date", "Will the mayor of {} resign by {}?", _YES_NO),
    ("on_date", "Will it rain in {} on {}?", _YES_NO),
    ("on_date", "Will {} win its match on {}?", _YES_NO),
    ("on_date", "Will the {} reservoir be half full on {}?", _YES_NO),
    ("on_date", "Will {} vote for a tram line on {}?", _YES_NO),
    ("by_date", "What will become of the {} budget by {}?", ("passed", "rejected", "pending")),
    ("by_date", "How will the {} strike end by {}?", ("a deal", "a ruling", "not at all")),
    ("on_date", "Who will win the {} election on {}?", ("Reds", "Greens", "Blues")),
    ("on_date", "How will the {} match end on {}?", ("win", "draw", "loss")),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Script:
    """All that happens to one question. Each forecaster answers once."""

    question_id: str
    title: str | None
    outcomes: Sequence[str]
    ordered: bool = False
    kind: Kind | None
    opened_at: datetime
    closes_at: datetime | None
    resolved_at: datetime | None
    outcome: str | None  # None with a `resolved_at` annuls
    forecasters: Integers  # numbers that mean the same person on every question
    times: Integers  # microseconds since 1970
    forecasts: Floats


def event_lines(
    crowd: Crowd, *, days: int = DAYS, end: datetime = END, seed: int = 0
) -> Iterator[bytes]:
    """The crowd as an event log, in time order: one JSON event an item, with no line end.

    The questions open, are forecast and resolve within the `days` before `end`.

    >>> from hullwatch.crowds import interpreted_crowd
    >>> lines = list(event_lines(interpreted_crowd(questions=2, forecasters=5)))
    >>> len(lines), lines[-1][:17]
    (14, b'{"type":"resolve"')
    """
    random = seeded(seed, stream=1)
    questions, forecasters, width = crowd.forecasts.shape
    templates = [template for template in _TEMPLATES if len(template[2]) == width]
    opened, closes = schedule(questions, days, end, random)
    titles = np.asarray(random.integers(len(templates), size=questions))
    places = np.asarray(random.integers(len(PLACES), size=questions))
    # A by-date question that comes true does so before its deadline.
    by_date = np.array([kind == "by_date" for kind, _, _ in templates])[titles]
    early = by_date & (crowd.happened < width - 1)
    lived = np.where(early, random.uniform(0.5, 1, questions), 1)
    lasts = np.asarray((closes - opened) * lived, dtype=np.int64)
    delays = random.beta(0.8, 2, (questions, forecasters)) * lasts[:, None]  # most answer early
    times = (opened[:, None] + np.asarray(delays, dtype=np.int64)) * SECOND
    everyone = np.arange(forecasters)

    def script(question: int) -> Script:
        kind, title, outcomes = templates[titles[question]]
        closes_at = as_datetime(int(closes[question]) * SECOND)
        return Script(
            question_id=f"q{question + 1}",
            title=title.format(PLACES[places[question]], f"{closes_at.day} {closes_at:%B %Y}"),
            outcomes=outcomes,
            kind=kind,
            opened_at=as_datetime(int(opened[question]) * SECOND),
            closes_at=closes_at,
            resolved_at=as_datetime(int(opened[question] + lasts[question]) * SECOND),
            outcome=outcomes[crowd.happened[question]],
            forecasters=everyone,
            times=times[question],
            forecasts=crowd.forecasts[question],
        )

    return script_lines([script(question) for question in range(questions)])


def schedule(
    questions: int, days: int, end: datetime, random: np.random.Generator
) -> tuple[Integers, Integers]:
    """When each question opens and closes, in Unix seconds."""
    check_count("days", days, 1, 3650)
    end = end if end.tzinfo else end.replace(tzinfo=UTC)
    if not datetime(1980, 1, 1, tzinfo=UTC) <= end <= datetime.now(UTC):
        raise ValueError(f"end must be between 1980 and now, not {end:%Y-%m-%d %H:%M}")
    last, day = int(end.timestamp()), DAY // SECOND
    longest = min(days, LONGEST_LIFE) * day
    life = np.asarray(random.integers(longest // 4, longest, questions))
    opened = np.sort(np.asarray(random.integers(last - days * day, last - life)))
    return opened, np.minimum(opened + life, last)


def script_lines(scripts: Sequence[Script]) -> Iterator[bytes]:
    """The events of all the scripts, merged in time order."""
    return chain.from_iterable(script_texts(scripts))


def script_texts(scripts: Sequence[Script]) -> Iterator[Spans]:
    """The same, some thousands at a time."""
    if not scripts:
        return
    sizes = np.array([len(script.times) for script in scripts])
    asked = np.arange(len(scripts)).repeat(sizes)
    people, who = np.unique(np.concatenate([s.forecasters for s in scripts]), return_inverse=True)
    widths = np.array([script.forecasts.shape[-1] for script in scripts])[asked]
    numbers = np.concatenate([script.forecasts.ravel() for script in scripts]).round(6)
    starts = widths.cumsum() - widths
    question_ids = members("question_id", _encode([script.question_id for script in scripts]))
    forecaster_ids = members("forecaster_id", _encode([f"f{n + 1}" for n in people.tolist()]))
    forecast = members("type", _encode(["forecast"]))

    # The steps are every declaration, then every forecast, and then every resolution.
    ends = [(at, script.resolved_at) for at, script in enumerate(scripts) if script.resolved_at]
    resolved = np.array([at for at, _ in ends], np.int64)
    owners = np.concatenate([np.arange(len(scripts)), asked, resolved])
    times = np.concatenate(
        [
            [since_epoch(script.opened_at) for script in scripts],
            *(script.times for script in scripts),
            np.array([since_epoch(time) for _, time in ends], np.int64),
        ]
    )
    order = np.lexsort((owners, times))  # at equal times, a question's own order holds
    for first in range(0, len(order), _CHUNK):
        steps = order[first : first + _CHUNK]
        is_forecast = (steps >= len(scripts)) & (steps < len(scripts) + len(asked))
        rows, others = np.flatnonzero(is_forecast), np.flatnonzero(~is_forecast)
        said = steps[rows] - len(scripts)
        out = np.empty(_NUMBER_BYTES * widths[said].sum(), np.uint8)
        lists = out[: _print_lists(numbers, starts[said], widths[said], out)].tobytes()
        rest = [
            _declaration(scripts[owner]) if step < len(scripts) else _resolution(scripts[owner])
            for step, owner in np.column_stack([steps, owners[steps]])[others].tolist()
        ]
        yield objects(
            len(steps),
            [
                (rows, forecast.select(np.zeros_like(rows))),
                (rows, packed(question_ids.select(asked[said]))),
                (rows, packed(forecaster_ids.select(who[said]))),
                (rows, members("probabilities", lists)),
                (others, Spans.of([b"," + msgspec.json.encode(event)[1:-1] for event in rest])),
                (np.arange(len(steps)), members("ts", time_values(times[steps]))),
            ],
        )


def _declaration(script: Script) -> dict[str, object]:
    details = {
        "title": script.title,
        "outcomes": script.outcomes,
        "ordered": script.ordered,
        "kind": script.kind,
        "closes_at": script.closes_at,
    }
    given = {name: value for name, value in details.items() if value}
    return {"type": "question", "question_id": script.question_id, **given}


def _resolution(script: Script) -> dict[str, object]:
    return {"type": "resolve", "question_id": script.question_id, "outcome": script.outcome}


@kernel
def _print_lists(numbers: Floats, starts: Integers, widths: Integers, out: Bytes) -> int:
    at = whole(0)
    for i in range(len(starts)):
        at = put(out, at, b"[")
        for j in range(widths[i]):
            at = put(out, put_decimal(out, at, numbers[starts[i] + j]), b",")
        at = put(out, at - 1, b"]\n")
    return at
