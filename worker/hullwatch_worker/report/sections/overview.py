"""The paper's headline figures, for the log and its twin."""

import msgspec

from hullwatch.events import TOLERANCE
from hullwatch.learning.findings import FEWEST_FOR_VERDICT
from hullwatch_worker.common.terminal import counted
from hullwatch_worker.common.wording import fine_percent
from hullwatch_worker.report import coverage
from hullwatch_worker.report.blocks import (
    NOTHING,
    Absent,
    Block,
    Cell,
    Section,
    Table,
    Text,
    cell,
    phrase,
)
from hullwatch_worker.report.intervals import Estimate
from hullwatch_worker.report.study import SIDES, Pair, Study

TITLE = "Beside the paper"


class Overview(msgspec.Struct):
    """Counts of question-days, and shares of them. Right and wrong count resolved ones only."""

    questions: int
    days: int
    escape_days: int
    alerts: int
    escaped: Estimate
    beyond_margin: Estimate
    escape_right: Estimate
    escape_average_said: Estimate
    escape_surprise: Estimate  # escape_right less escape_average_said
    vote_wrong: Estimate
    average_wrong: Estimate
    vote_more_extreme: Estimate
    disagree: Estimate
    vote_wins_disagreement: Estimate


# Each field's label, and the paper's figures for its real crowd and its generated one.
ROWS = {
    "questions": ("Questions", "99", "85"),
    "days": ("Question-days", "7,038", "2,347"),
    "escape_days": ("Days on which the vote escaped the hull", "8", "6"),
    "escaped": ("… as a share of all days", "0.1%", "0.3%"),
    "beyond_margin": ("… or counting only those beyond the alerts’ margin", NOTHING, NOTHING),
    "escape_right": ("The escaped vote’s favourite happened", "8 of 8", "5 of 6"),
    "escape_average_said": ("… and the average had given it", NOTHING, NOTHING),
    "vote_wrong": ("The vote’s favourite was wrong", "26%", "10%"),
    "average_wrong": ("The average’s favourite was wrong", NOTHING, NOTHING),
    "vote_more_extreme": ("The vote was the more extreme", "almost all", NOTHING),
    "disagree": ("Vote and average disagreed", "12%", NOTHING),
    "vote_wins_disagreement": ("… and when one was right, it was the vote", "half", "about half"),
    "alerts": ("Escape alerts opened, checking after every event", NOTHING, NOTHING),
}


def measure(study: Study) -> Overview:
    days, resolved = study.days, study.days.where(study.resolved)
    escapes = resolved.where(study.escaped)
    either = study.vote_right + study.average_right
    right, said = escapes.share(study.vote_right), escapes.mean(study.average_said, (0, 1))
    decided = resolved.where(study.disagree * either)
    return Overview(
        questions=len(study.finals),
        days=round(days.total()),
        escape_days=round(days.total(study.escaped)),
        alerts=len(study.escape_alerts),
        escaped=days.share(study.escaped),
        beyond_margin=days.share(study.beyond_margin),
        escape_right=right,
        escape_average_said=said,
        # The share's interval, moved: a mean's would shrink to nothing on a few lucky escapes.
        escape_surprise=right.less(said.value or 0),
        vote_wrong=resolved.share(1 - study.vote_right),
        average_wrong=resolved.share(1 - study.average_right),
        vote_more_extreme=days.share(study.entropy_gap < -TOLERANCE),
        disagree=days.share(study.disagree),
        vote_wins_disagreement=decided.share(study.vote_right > 0),
    )


def section(pair: Pair) -> Section:
    real, twin = map(measure, pair)
    data = {"real": real, "twin": twin}
    if not real.days:
        return Section("overview", TITLE, [Absent(coverage.none_counted(pair.real))], data)
    rows = [
        [Cell(label), _shown(getattr(real, name)), _shown(getattr(twin, name)), *map(Cell, paper)]
        for name, (label, *paper) in ROWS.items()
    ]
    blocks: list[Block] = [
        Text(
            "An average always lies inside the hull, but the vote can escape it. A paper by "
            "Parunak and others (2013) argues that this helps when forecasters see different "
            "evidence, and not when they hold noisy copies of one signal. The rest of this report "
            "repeats its analysis."
        ),
        Text(
            "The generated twin is such a crowd of copies. It has this log’s questions, outcomes "
            "and timing, and draws each forecast from the question’s mean and variance, with "
            "added noise. That noise widens its hull, which alone can make its escapes rarer."
        ),
        Text(
            "A question-day is one question at the end of one day, quiet days included. Only days "
            f"with {coverage.crowd(pair.real)} count. Right and wrong are of resolved "
            "questions."
        ),
        Text(_summary(real)),
        Table(["", *SIDES, "The paper’s crowd", "The paper’s twin"], rows),
    ]
    return Section("overview", TITLE, blocks, data, coverage.all_counted(pair.real))


def _shown(figure: int | Estimate) -> Cell:
    return Cell(f"{figure:,}") if isinstance(figure, int) else cell(figure)


def _summary(real: Overview) -> str:
    summary = (
        f"The vote escaped the hull on {real.escape_days:,} of "
        f"{counted(real.days, 'question-day')}, or {cell(real.escaped).text}."
    )
    if (said := real.escape_average_said.value) is not None:
        verdict = {
            1: "That is more often than the average allowed for.",
            0: "This log does not show that an escape adds anything to the average.",
            -1: "That is less often than the average allowed for.",
        }[real.escape_surprise.sign]
        if real.escape_right.questions < FEWEST_FOR_VERDICT:
            verdict = "That is too few questions to judge by."
        summary += (
            f" When it escaped, on {counted(real.escape_right.questions, 'resolved question')}, "
            f"its favourite happened {phrase(real.escape_right)} of the time, where the average "
            f"had said {fine_percent(said)}. {verdict}"
        )
    return summary
