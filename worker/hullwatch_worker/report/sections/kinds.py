"""By-date questions against on-date ones (the paper's §4.3)."""

import msgspec
import numpy as np

from hullwatch._native.arrays import Flags
from hullwatch.records import Aggregate
from hullwatch_worker.report import coverage
from hullwatch_worker.report.blocks import Absent, Block, Cell, Section, Table, Text, cell, signed
from hullwatch_worker.report.intervals import Estimate
from hullwatch_worker.report.study import SIDES, Pair, Study

TITLE = "By-date and on-date questions"
KINDS = {
    "by_date_early": "By date, resolved early",
    "by_date": "By date, the rest",
    "on_date": "On date",
    "unstated": "No kind given",
}
COLUMNS = [
    "",
    "Questions",
    "Days escaped",
    "Days the vote was wrong",
    "In the least accurate tenth",
    "Lower quartile of the gap",
    "Vote’s gain in Brier score",
]


class Kind(msgspec.Struct):
    questions: int
    escaped: Estimate
    vote_wrong: Estimate
    least_accurate_tenth: Estimate
    lower_quartile: Estimate
    vote_gain: Estimate


def measure(study: Study) -> dict[str, Kind]:
    kinds = np.array([_kind(final) for final in study.finals], dtype=str)
    return {kind: _measure(study, kinds == kind) for kind in KINDS if kind in kinds}


def section(pair: Pair) -> Section:
    data = {side: measure(study) for side, study in pair._asdict().items()}
    if not pair.real.runs:
        return Section("kinds", TITLE, [Absent(coverage.none_counted(pair.real))], data)
    blocks: list[Block] = [
        Text(
            "A by-date question asks whether something happens before a deadline, so it can "
            "resolve early. An on-date question asks how things stand on a set day. Where the "
            "paper’s crowd was sure and wrong, it was always on a by-date question that resolved "
            "early."
        )
    ]
    if data["real"].keys() <= {"unstated"}:
        blocks.append(
            Absent(
                "None of these questions says which it is. To compare them, give question events "
                "a “kind” of by_date or on_date, and a “closes_at”."
            )
        )
    else:
        rows = []
        for side, kinds in zip(SIDES, data.values(), strict=True):
            rows += [[Cell(side)], *(_row(name, kind) for name, kind in kinds.items())]
        resolved_only = Text("Wrong days, accuracy and gain are of those that have resolved.")
        blocks += [Table(COLUMNS, rows), resolved_only]
    return Section("kinds", TITLE, blocks, data, coverage.all_counted(pair.real))


def _kind(final: Aggregate) -> str:
    early = final.resolved_at and final.closes_at and final.resolved_at < final.closes_at
    if final.kind == "by_date" and final.status == "resolved" and early:
        return "by_date_early"
    return final.kind or "unstated"


def _measure(study: Study, chosen: Flags) -> Kind:
    questions, days = study.questions.where(chosen), study.days.where(chosen[study.question])
    return Kind(
        int(chosen.sum()),
        days.share(study.escaped),
        days.where(study.resolved).share(1 - study.vote_right),
        questions.where(study.tenth >= 0).share(study.tenth == 0),
        study.mean_lower_quartile(chosen),
        study.gain("vote", "daily", chosen=chosen),
    )


def _row(name: str, kind: Kind) -> list[Cell]:
    shares = map(cell, (kind.escaped, kind.vote_wrong, kind.least_accurate_tenth))
    means = cell(kind.lower_quartile, signed), cell(kind.vote_gain, signed)
    return [Cell(KINDS[name]), Cell(f"{kind.questions:,}"), *shares, *means]
