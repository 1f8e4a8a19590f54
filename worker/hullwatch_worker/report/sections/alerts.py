"""How each kind of alert turned out."""

import enum

import msgspec
import numpy as np

from hullwatch.evaluation import average_said, came_true, first_alerts, has_thresholds, lead_days
from hullwatch.learning.evidence import LITTLE
from hullwatch.learning.findings import FEWEST_FOR_VERDICT
from hullwatch.records import ALERT_KINDS, Alert, AlertKind, TrackRecord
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
    listed,
)
from hullwatch_worker.report.intervals import Estimate, Sample
from hullwatch_worker.report.study import NumericStudy, Pair, Study

TITLE = "The alerts’ record"
QUESTION = "Can you trust the alerts?"
THRESHOLDS_TITLE = "Alerts at thresholds"
THRESHOLDS_QUESTION = "Can you trust the alerts at thresholds?"
COLUMNS = ["Alerts", "Opened", "Resolved", "Right", "The average said", "The consensus said"]
MEANINGS: dict[AlertKind, str] = {
    "escape": "In an escape, the vote leaves the range of the forecasts.",
    "shift": "In a shift, the newest forecasts leave the older crowd.",
    "move": "In a move, the average has risen far: that is a fact, and not meant as a prediction.",
}


class Outcomes(msgspec.Struct):
    """Of some alerts. What was said is as of each one's opening."""

    opened: int
    resolved: int
    right: Estimate
    average_said: float | None
    consensus_said: float | None


class Record(msgspec.Struct):
    """Of one kind. `share` and `lead_days` are of the first alerts on resolved questions."""

    track_record: TrackRecord
    first: Outcomes
    warning: Outcomes
    routine: Outcomes
    share: float | None
    lead_days: float | None


Records = dict[AlertKind, Record]


class Verdict(enum.Enum):
    """What is said of a kind, the best first."""

    HEED = "are worth heeding"
    LITTLE = "add little to the average"
    UNSHOWN = "are not shown to add anything to the average"
    WORSE = "came true less often than the average expected"
    FEW = "are too few to judge by"


def outcomes(study: Study | NumericStudy, alerts: list[Alert]) -> Outcomes:
    numbers = study.position
    judged = [
        alert for alert in alerts if study.finals[numbers[alert.question_id]].status == "resolved"
    ]
    question = np.array([numbers[alert.question_id] for alert in judged], np.int64)
    sample = Sample(question, study.questions.batch[question], np.ones(len(judged)))
    right = [came_true(alert, study.finals[numbers[alert.question_id]]) for alert in judged]
    consensus = np.array([alert.probability for alert in judged], np.float64)
    said = sample.mean([*map(average_said, judged)]).value, sample.mean(consensus).value
    return Outcomes(len(alerts), len(judged), sample.share(right), *said)


def record(study: Study | NumericStudy, kind: AlertKind) -> Record:
    alerts = [alert for alert in study.alerts if alert.kind == kind]
    firsts = first_alerts(alerts, study.finals)
    resolved = {
        final.question_id: final
        for final in study.finals
        if final.status == "resolved" and (final.outcomes or has_thresholds(final))
    }
    leads = [lead_days(a, resolved[a.question_id]) for a in firsts if a.question_id in resolved]
    return Record(
        track_record=study.log.engine.track_record(kind, numeric=isinstance(study, NumericStudy)),
        first=outcomes(study, firsts),
        warning=outcomes(study, [alert for alert in alerts if alert.level == "warning"]),
        routine=outcomes(study, [alert for alert in alerts if alert.level == "routine"]),
        share=len(resolved.keys() & {a.question_id for a in firsts}) / len(resolved)
        if resolved
        else None,
        lead_days=float(np.median(leads)) if leads else None,
    )


def section(pair: Pair) -> Section:
    study = pair.real
    records = {kind: record(study, kind) for kind in ALERT_KINDS}
    # The escape's fields are at the top, where programs have always found them.
    data = msgspec.structs.asdict(records["escape"]) | {k: records[k] for k in ALERT_KINDS[1:]}
    covers = coverage.all_counted(study)
    if not study.alerts:
        why = f"No alert opened on {covers}." if study.finals else coverage.none_counted(study)
        answer = Answer(QUESTION, "There are none to judge.", why)
        return Section("alerts", TITLE, [Absent(why)], data, answer=answer)
    raised = _raised(study, records)
    blocks = _blocks(raised, "question")
    return Section("alerts", TITLE, blocks, data, covers, _answer(QUESTION, raised, "question"))


def thresholds_section(study: NumericStudy) -> Section:
    name, records = "threshold_alerts", {kind: record(study, kind) for kind in ALERT_KINDS}
    if not any(map(has_thresholds, study.log.numeric)) and not study.alerts:
        why = "No numeric question declares “thresholds”, and only those can raise an alert."
        return Section(name, THRESHOLDS_TITLE, [Absent(why)], records)
    if not study.alerts:
        why = "No alert opened at a threshold."
        answer = Answer(THRESHOLDS_QUESTION, "There are none to judge.", why)
        return Section(name, THRESHOLDS_TITLE, [Absent(why)], records, answer=answer)
    raised = _raised(study, records)
    what = Text("Each threshold is a yes-or-no question: will the value be above it?")
    questions = counted(sum(map(has_thresholds, study.finals)), "numeric question")
    covers = f"the {questions} with thresholds and {coverage.crowd(study)}"
    answer = _answer(THRESHOLDS_QUESTION, raised, "threshold")
    blocks = [what, *_blocks(raised, "threshold")]
    return Section(name, THRESHOLDS_TITLE, blocks, records, covers, answer)


def _raised(study: Study | NumericStudy, records: Records) -> Records:
    return {kind: one for kind, one in records.items() if kind in study.log.rules.alert_kinds}


def _blocks(raised: Records, unit: str) -> list[Block]:
    note = (
        "An alert is right if its outcome happened, however it closed. It is a warning until "
        "earlier ones show that its kind is commonplace here, or adds little to the average, and "
        "then it is routine. What the pools said is the chance that they gave its outcome as it "
        f"opened. One {unit} can have several alerts, so a kind’s first row counts each once."
    )
    rows: list[list[Cell]] = []
    for kind, found in raised.items():
        rows += [[Cell(f"{kind.capitalize()}s")], _row(f"Each {unit}’s first", found.first)]
        levels = {"warning": found.warning, "routine": found.routine}
        rows += [_row(f"Every {level} alert", one) for level, one in levels.items() if one.opened]
    meanings = " ".join(MEANINGS[kind] for kind in raised)
    blocks: list[Block] = [Text(meanings), Text(note), Table(COLUMNS, rows)]
    blocks += [Text(_reach(kind, found)) for kind, found in raised.items() if found.first.resolved]
    return blocks


def _reach(kind: AlertKind, found: Record) -> str:
    return (
        f"{kind.capitalize()}s opened on {fine_percent(found.share or 0)} of the resolved "
        f"questions, the first a median of {found.lead_days:,.1f} days before the resolution."
    )


def _answer(question: str, records: Records, unit: str) -> Answer:
    verdicts = {kind: _verdict(one.first) for kind, one in records.items() if one.first.resolved}
    if not verdicts:
        reason = "No question has both had an alert while it was open and since resolved."
        return Answer(question, "It is too early to say.", reason)
    sentences = [
        f"{listed(kinds).capitalize()} {verdict.value}."
        for verdict in Verdict
        if (kinds := [f"{kind}s" for kind in verdicts if verdicts[kind] is verdict])
    ]
    reasons = [_reason(kind, one.first, unit) for kind, one in records.items()]
    return Answer(question, " ".join(sentences), " ".join(reasons))


def _verdict(firsts: Outcomes) -> Verdict:
    lift = firsts.right.less(firsts.average_said or 0)
    if lift.value is None or firsts.right.questions < FEWEST_FOR_VERDICT:
        return Verdict.FEW
    if lift.sign <= 0:
        return Verdict.WORSE if lift.sign else Verdict.UNSHOWN
    return Verdict.LITTLE if lift.value < LITTLE else Verdict.HEED


def _reason(kind: AlertKind, firsts: Outcomes, unit: str) -> str:
    right, said = firsts.right.value, firsts.average_said
    if right is None or said is None:
        return f"There is no {kind} to judge."
    return (
        f"A {unit}’s first {kind} came true on {round(right * firsts.resolved):,} of "
        f"{firsts.resolved:,}, or {fine_percent(right)}, where the average had said "
        f"{fine_percent(said)}."
    )


def _row(label: str, found: Outcomes) -> list[Cell]:
    said = (
        NOTHING if x is None else fine_percent(x)
        for x in (found.average_said, found.consensus_said)
    )
    counts = Cell(f"{found.opened:,}"), Cell(f"{found.resolved:,}")
    return [Cell(label), *counts, cell(found.right), *map(Cell, said)]
