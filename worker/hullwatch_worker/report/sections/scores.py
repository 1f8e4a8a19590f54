"""Every pool's scores, and its gain over the average."""

import msgspec
import numpy as np

from hullwatch.records import PoolScores, Scores
from hullwatch_worker.common.terminal import counted
from hullwatch_worker.report.blocks import (
    NOTHING,
    Block,
    Cell,
    Section,
    Table,
    Text,
    cell,
    decimal,
    phrase,
    signed,
)
from hullwatch_worker.report.intervals import Estimate
from hullwatch_worker.report.sections import NO_OUTCOMES
from hullwatch_worker.report.study import Pair, Study

# Whatever the engine scores is reported.
POOLS = [field.name for field in msgspec.structs.fields(Scores) if field.type is PoolScores]
# A vote gains a little on most questions and loses much on a few, which a short run can miss.
FEWEST_FOR_VERDICT = 20
WHEN = {"daily": "Over each question’s days", "final": "At the end"}


class Scored(msgspec.Struct):
    brier: Estimate
    gain: Estimate  # the average's Brier score less this pool's, question by question
    accuracy: Estimate
    rps: Estimate


def scored(study: Study, pool: str, when: str) -> Scored:
    def mean(score: str, most: float) -> Estimate:
        values = study.scores(pool, when, score)
        return study.questions.where(np.isfinite(values)).mean(values, (0, most))

    gains = study.gains(pool, when)
    gain = study.questions.where(np.isfinite(gains)).mean(gains, (-2, 2))
    return Scored(mean("brier", 2), gain, mean("accuracy", 1), mean("rps", np.inf))


def section(pair: Pair) -> Section:
    data = {
        side: {pool: {when: scored(study, pool, when) for when in WHEN} for pool in POOLS}
        for side, study in pair._asdict().items()
    }
    vote = data["real"]["vote"]["daily"]
    if vote.brier.value is None:
        unknown = ["No question has resolved, so nothing here says which pool is right."]
        return Section("scores", "Scores", [NO_OUTCOMES], data, unknown if pair.real.finals else [])
    ordered = vote.rps.questions
    ranked = ["Ranked score"] * bool(ordered)
    columns = ["", "Brier score", "Gain", "Accuracy", *ranked, "Twin’s Brier", "Twin’s gain"]
    rows = []
    for when, span in WHEN.items():
        rows.append([Cell(span)])
        for pool in POOLS:
            real, twin = (_cells(pool, side[pool][when]) for side in data.values())
            rows.append([Cell(pool.capitalize()), *real[: 3 + len(ranked)], *twin[:2]])
    note = (
        f"Means over {counted(vote.brier.questions, 'resolved question')}, each scored from its "
        "first forecast on. The Brier score runs from 0 (best) to 2. A positive gain is a lower "
        "Brier score than the average’s on the same questions. Accuracy is 1 when perfect and 0.5 "
        "for a uniform forecast. It can reward overconfidence, so compare pools by Brier score."
    )
    if ordered:
        note += f" The ranked probability score, best at 0, covers the {ordered:,} ordered ones."
    if (pair.real.width == 2).all():
        note += " With two outcomes, Borda is the vote."
    blocks: list[Block] = [Text(note), Table(columns, rows)]
    verdict = {
        1: "The vote scored better than the average, as the paper expects of an interpreted crowd.",
        0: "This log does not show whether the vote or the average scores better.",
        -1: "The average scored better than the vote.",
    }[vote.gain.sign if vote.gain.questions >= FEWEST_FOR_VERDICT else 0]
    average = cell(data["real"]["average"]["daily"].brier, decimal).text
    finding = (
        f"{verdict} Daily Brier scores: {decimal(vote.brier.value)} for the vote and {average} for "
        f"the average, a gain for the vote of {phrase(vote.gain, signed)}."
    )
    learned = data["real"]["consensus"]["daily"]
    beside = f"The consensus scored {cell(learned.brier, decimal).text}, a gain of"
    findings = [f"{finding} {beside} {phrase(learned.gain, signed)}."]
    return Section("scores", "Scores", blocks, data, findings)


def _cells(pool: str, scores: Scored) -> list[Cell]:
    gain = Cell(NOTHING) if pool == "average" else cell(scores.gain, signed)
    brier, accuracy, rps = (cell(e, decimal) for e in (scores.brier, scores.accuracy, scores.rps))
    return [brier, gain, accuracy, rps]
