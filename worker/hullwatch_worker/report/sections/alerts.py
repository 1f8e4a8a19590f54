"""How the alerts turned out."""

from typing import get_args

import msgspec
import numpy as np

from hullwatch.records import Alert, Level
from hullwatch_worker.common.terminal import counted
from hullwatch_worker.report.blocks import (
    NOTHING,
    Absent,
    Block,
    Cell,
    Section,
    Table,
    Text,
    cell,
    percent,
)
from hullwatch_worker.report.intervals import Estimate, Sample
from hullwatch_worker.report.study import Pair, Study

TITLE = "The alerts’ record"
COLUMNS = ["Level", "Opened", "Resolved", "Right", "The average said", "The consensus said"]


class Outcomes(msgspec.Struct):
    """Of the alerts of one level. What was said is as of each one's opening."""

    opened: int
    resolved: int
    right: Estimate
    average_said: float | None
    consensus_said: float | None


def outcomes(study: Study, alerts: list[Alert]) -> Outcomes:
    numbers = {final.question_id: number for number, final in enumerate(study.finals)}
    judged = [alert for alert in alerts if study.outcome[numbers[alert.question_id]] >= 0]
    question = np.array([numbers[alert.question_id] for alert in judged], np.int64)
    sample = Sample(question, study.questions.batch[question], np.ones(len(judged)))
    right = [a.outcome == study.finals[numbers[a.question_id]].outcome for a in judged]
    average = [a.average[a.outcomes.index(a.outcome)] for a in judged if a.average]
    consensus = np.array([alert.probability for alert in judged], np.float64)
    said = sample.mean(average).value, sample.mean(consensus).value
    return Outcomes(len(alerts), len(judged), sample.share(right), *said)


def section(pair: Pair) -> Section:
    study, record = pair.real, pair.real.learned.track_record
    levels = {
        level: outcomes(study, [alert for alert in study.alerts if alert.level == level])
        for level in get_args(Level)
    }
    data = {"track_record": record} | levels
    if not study.alerts:
        return Section("alerts", TITLE, [Absent("No alert opened on these questions.")], data)
    note = (
        "An alert is a warning until earlier ones show that escapes are commonplace here, or add "
        "little to the average. It is right if its outcome happened, however it closed."
    )
    if record.expected is not None:
        note += (
            " The next alert would carry this record, in which a question counts by its first "
            f"alert: {record.right:,} right on {counted(record.resolved, 'question')}, or "
            f"{percent(record.right / record.resolved)}, where the average had said "
            f"{percent(record.expected)}."
        )
    rows = [_row(level, found) for level, found in levels.items()]
    blocks: list[Block] = [Text(note), Table(COLUMNS, rows)]
    return Section("alerts", TITLE, blocks, data)


def _row(level: str, found: Outcomes) -> list[Cell]:
    said = (
        NOTHING if x is None else percent(x) for x in (found.average_said, found.consensus_said)
    )
    counts = Cell(f"{found.opened:,}"), Cell(f"{found.resolved:,}")
    return [Cell(level.capitalize()), *counts, cell(found.right), *map(Cell, said)]
