"""Every pool's scores, and its gain over the average."""

import msgspec
import numpy as np

from hullwatch.learning.findings import FEWEST_FOR_VERDICT
from hullwatch_worker.common.terminal import counted
from hullwatch_worker.report import coverage
from hullwatch_worker.report.blocks import (
    NOTHING,
    Absent,
    Answer,
    Block,
    Cell,
    Section,
    Table,
    Text,
    cell,
    decimal,
    signed,
)
from hullwatch_worker.report.intervals import Estimate
from hullwatch_worker.report.study import POOLS, Pair, Study

QUESTION = "Which pool should you use?"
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

    gain = study.gain(pool, when)
    return Scored(mean("brier", 2), gain, mean("accuracy", 1), mean("rps", np.inf))


def section(pair: Pair) -> Section:
    data = {
        side: {pool: {when: scored(study, pool, when) for when in WHEN} for pool in POOLS}
        for side, study in pair._asdict().items()
    }
    vote = data["real"]["vote"]["daily"]
    if vote.brier.value is None:
        why = coverage.none_scored(pair.real)
        answer = Answer(QUESTION, "This log cannot say.", why)
        return Section("scores", "Scores", [Absent(why)], data, answer=answer)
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
        "Each question weighs the same, and is scored from its first forecast on, small crowd or "
        "not. The Brier score runs from 0 (best) to 2. A positive gain is a lower "
        "Brier score than the average’s on the same questions. Accuracy is 1 when perfect and 0.5 "
        "for a uniform forecast. It can reward overconfidence, so compare pools by Brier score."
    )
    if ordered:
        covered = counted(ordered, "ordered question")
        note += f" The ranked probability score, best at 0, covers only the {covered}."
    if (pair.real.width == 2).all():
        note += " With two outcomes, Borda is the vote."
    verdict = {
        1: "Over their days, the vote scored better than the average.",
        0: "This log does not show whether the vote or the average scores better.",
        -1: "Over their days, the average scored better than the vote.",
    }[vote.gain.sign]
    if vote.gain.questions < FEWEST_FOR_VERDICT:
        verdict = "These questions are too few to show whether the vote or the average is better."
    blocks: list[Block] = [Text(note), Table(columns, rows), Text(verdict)]
    daily = {pool: found["daily"] for pool, found in data["real"].items()}
    covers = coverage.scored(pair.real)
    return Section("scores", "Scores", blocks, data, covers, _answer(pair.real, daily))


def _answer(study: Study, daily: dict[str, Scored]) -> Answer:
    """Another pool displaces the average only by beating it clearly."""
    questions = coverage.scored(study)
    if len(study.ranking) < FEWEST_FOR_VERDICT:
        reason = f"A verdict takes {FEWEST_FOR_VERDICT}, and the scores cover only {questions}."
        return Answer(QUESTION, "Too few questions to say.", reason)
    better = [pool for pool in POOLS if daily[pool].gain.sign > 0]
    if not better:
        reason = f"No other pool clearly beat it, day by day, on {questions}."
        return Answer(QUESTION, "The average will do.", reason)
    best = max(better, key=lambda pool: round(daily[pool].gain.value or 0, 9))
    ours, average = (cell(daily[pool].brier, decimal).text for pool in (best, "average"))
    reason = (
        f"It clearly beat the average, day by day, on {questions}. Its Brier score was {ours} "
        f"against {average}, and lower is better."
    )
    others = (pool for pool in POOLS if pool not in (best, "average"))
    if close := [_name(pool) for pool in others if study.gain(best, "daily", pool).sign <= 0]:
        reason += f" It was not clearly ahead of {' or '.join(close)}."
    name = _name(best)
    return Answer(QUESTION, f"{name[0].upper()}{name[1:]}.", reason)


def _name(pool: str) -> str:
    return "Borda" if pool == "borda" else f"the {pool}"


def _cells(pool: str, scores: Scored) -> list[Cell]:
    gain = Cell(NOTHING) if pool == "average" else cell(scores.gain, signed)
    brier, accuracy, rps = (cell(e, decimal) for e in (scores.brier, scores.accuracy, scores.rps))
    return [brier, gain, accuracy, rps]
