"""The main findings again, for the questions that have each tag."""

from collections import defaultdict

import msgspec
import numpy as np

from hullwatch.evaluation import numeric_scores
from hullwatch.records import Aggregate, Ranking
from hullwatch_worker.common.terminal import safe
from hullwatch_worker.report import coverage
from hullwatch_worker.report.blocks import (
    NOTHING,
    Block,
    Cell,
    Section,
    Table,
    Text,
    cell,
    gain,
    signed,
)
from hullwatch_worker.report.intervals import Estimate, Sample
from hullwatch_worker.report.replayed import Replayed, last_days
from hullwatch_worker.report.study import Pair

TITLE = "By tag"
SHOWN = 20
MOST_TAGS = 1000
LEADERS = 10


class Tag(msgspec.Struct):
    """A gain is the share of the daily score that the consensus saves."""

    questions: int
    resolved: int
    gain: Estimate  # of the average's Brier score
    numeric_gain: Estimate  # of the median's scaled WIS
    ranked: int
    leaders: list[Ranking]  # the first of its own leaderboard


def measure(log: Replayed, tag: str, finals: list[Aggregate]) -> Tag:
    crowded = [final for final in finals if final.forecasters >= log.rules.alert_crowd]
    briers = [
        (f, s.consensus.daily.brier, s.average.daily.brier) for f in crowded if (s := f.scores)
    ]
    losses = [
        (f, n.consensus.daily_scaled_wis or 0, n.median.daily_scaled_wis or 0)
        for f in crowded
        if (n := numeric_scores(f))
    ]
    standings = log.engine.standings(tag)
    resolved = sum(final.status == "resolved" for final in finals)
    leaders = standings.page(0, LEADERS)
    return Tag(len(finals), resolved, _saving(briers), _saving(losses), len(standings), leaders)


def section(pair: Pair) -> Section:
    log, tagged = pair.real.log, defaultdict[str, list[Aggregate]](list)
    for final in *log.finals, *log.numeric:
        for tag in final.tags:
            tagged[tag].append(final)
    commonest = sorted(tagged, key=lambda tag: (-len(tagged[tag]), tag))[:MOST_TAGS]
    data = {tag: measure(log, tag, tagged[tag]) for tag in commonest}
    if not data:
        return Section("tags", TITLE, [], data)
    shown = {tag: data[tag] for tag in commonest[:SHOWN]}
    gains = {
        label: field
        for label, field in (
            ("Gain on the average", "gain"),
            ("Gain on the median", "numeric_gain"),
        )
        if any(getattr(found, field).value is not None for found in shown.values())
    }
    rows = [
        [
            Cell(safe(tag)),
            Cell(f"{found.questions:,}", f"{found.resolved:,} resolved"),
            *(cell(getattr(found, field), gain) for field in gains.values()),
            _leader(found),
        ]
        for tag, found in shown.items()
    ]
    note = (
        "A gain is the share that the consensus saved, day by day, of the average’s Brier score, "
        "or on numeric questions of the median’s scaled WIS. It is of those that resolved with "
        f"{coverage.crowd(pair.real)}. Each tag has a leaderboard of its own."
    )
    if len(tagged) > SHOWN:
        note += f" These are the {SHOWN} commonest of {len(tagged):,}; the JSON has {len(data):,}."
    blocks: list[Block] = [Text(note), Table(["Tag", "Questions", *gains, "Ranks first"], rows)]
    return Section("tags", TITLE, blocks, data)


def _saving(rows: list[tuple[Aggregate, float, float]]) -> Estimate:
    losses, base = np.array([row[1:] for row in rows]).reshape(-1, 2).T
    return Sample.of_questions(last_days([row[0] for row in rows])).saving(losses, base)


def _leader(found: Tag) -> Cell:
    if not found.leaders:
        return Cell(NOTHING)
    first, tied = found.leaders[0], len(found.leaders) > 1 and found.leaders[1].rank == 1
    detail = f"{signed(first.score)}, {'tied, ' * tied}of {found.ranked:,}"
    return Cell(safe(first.forecaster_id), detail)
