"""How the alerts turned out."""

from typing import get_args

import msgspec
import numpy as np

from hullwatch.evaluation import cutoff
from hullwatch.learning.evidence import LITTLE
from hullwatch.learning.findings import FEWEST_FOR_VERDICT
from hullwatch.records import Alert, Level
from hullwatch.times import microseconds
from hullwatch_worker.common.terminal import counted
from hullwatch_worker.common.wording import fine_percent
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
)
from hullwatch_worker.report.intervals import Estimate, Sample
from hullwatch_worker.report.study import Pair, Study

TITLE = "The alerts’ record"
QUESTION = "Can you trust the alerts?"
COLUMNS = ["Alerts", "Opened", "Resolved", "Right", "The average said", "The consensus said"]


class Outcomes(msgspec.Struct):
    """Of some alerts. What was said is as of each one's opening."""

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


def _first_alerts(study: Study) -> list[Alert]:
    """Each question's first, unless a backdated resolution shows that it came with hindsight."""
    cutoffs = {final.question_id: cutoff(final) for final in study.finals}
    firsts = {alert.question_id: alert for alert in reversed(study.alerts)}.values()
    return [a for a in firsts if microseconds(a.ts, "ts") <= cutoffs[a.question_id]]


def section(pair: Pair) -> Section:
    study = pair.real
    firsts = outcomes(study, _first_alerts(study))
    levels = {
        level: outcomes(study, [alert for alert in study.alerts if alert.level == level])
        for level in get_args(Level)
    }
    data = {"track_record": study.log.learned.track_record, "first": firsts} | levels
    covers = coverage.all_counted(study)
    if not study.alerts:
        why = f"No alert opened on {covers}." if study.finals else coverage.none_counted(study)
        answer = Answer(QUESTION, "There are none to judge.", why)
        return Section("alerts", TITLE, [Absent(why)], data, answer=answer)
    note = (
        "An alert is right if its outcome happened, however it closed. It is a warning until "
        "earlier ones show that escapes are commonplace here, or add little to the average, and "
        "then it is routine. What the pools said is the chance that they gave its outcome as it "
        "opened. One question can have several alerts, so the first row counts each question once."
    )
    rows = [_row("Each question’s first", firsts)]
    rows += [_row(f"Every {level} alert", found) for level, found in levels.items()]
    blocks: list[Block] = [Text(note), Table(COLUMNS, rows)]
    return Section("alerts", TITLE, blocks, data, covers, _answer(firsts))


def _answer(firsts: Outcomes) -> Answer:
    right, said = firsts.right.value, firsts.average_said
    if right is None or said is None:
        reason = "No question has both had an alert while it was open and since resolved."
        return Answer(QUESTION, "It is too early to say.", reason)
    reason = (
        f"Of the {counted(firsts.resolved, 'resolved question')} that had an alert, the first "
        f"alert came true on {round(right * firsts.resolved):,}, or {fine_percent(right)}. "
        f"The average had given those outcomes {fine_percent(said)}."
    )
    if firsts.resolved < FEWEST_FOR_VERDICT:
        return Answer(QUESTION, "Too few to judge by.", reason)
    sign = firsts.right.less(said).sign
    if sign < 0:
        short = "No: they came true less often than the average expected."
    elif sign == 0:
        short = "They are not shown to add anything to the average."
    elif right - said < LITTLE:
        short = "They add little to the average."
    else:
        short = "They are worth heeding: they beat the average’s odds."
    return Answer(QUESTION, short, reason)


def _row(label: str, found: Outcomes) -> list[Cell]:
    said = (
        NOTHING if x is None else fine_percent(x)
        for x in (found.average_said, found.consensus_said)
    )
    counts = Cell(f"{found.opened:,}"), Cell(f"{found.resolved:,}")
    return [Cell(label), *counts, cell(found.right), *map(Cell, said)]
