"""The paper's headline figures, for the log and its twin."""

import msgspec

from hullwatch.events import TOLERANCE
from hullwatch_worker.common.terminal import counted
from hullwatch_worker.report.blocks import (
    NOTHING,
    Cell,
    Section,
    Table,
    Text,
    cell,
    percent,
    phrase,
)
from hullwatch_worker.report.intervals import Estimate
from hullwatch_worker.report.study import SIDES, Pair, Study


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
    "alerts": ("Alerts opened, checking after every event", NOTHING, NOTHING),
}


def measure(study: Study) -> Overview:
    days, resolved = study.days, study.days.where(study.resolved)
    escapes = resolved.where(study.escaped)
    either = study.vote_right + study.average_right
    decided = resolved.where(study.disagree * either)
    return Overview(
        questions=len(study.finals),
        days=round(days.total()),
        escape_days=round(days.total(study.escaped)),
        alerts=len(study.alerts),
        escaped=days.share(study.escaped),
        beyond_margin=days.share(study.beyond_margin),
        escape_right=escapes.share(study.vote_right),
        escape_average_said=escapes.mean(study.average_said, (0, 1)),
        escape_surprise=_surprise(study),
        vote_wrong=resolved.share(1 - study.vote_right),
        average_wrong=resolved.share(1 - study.average_right),
        vote_more_extreme=days.share(study.entropy_gap < -TOLERANCE),
        disagree=days.share(study.disagree),
        vote_wins_disagreement=decided.share(study.vote_right > 0),
    )


def section(pair: Pair) -> Section:
    real, twin = map(measure, pair)
    rows = [
        [Cell(label), _shown(getattr(real, name)), _shown(getattr(twin, name)), *map(Cell, paper)]
        for name, (label, *paper) in ROWS.items()
    ]
    blocks: list[Text | Table] = [
        Text(
            "An average always lies inside the hull of the forecasts, the range that they span. "
            "The vote, which counts each forecaster’s favourite outcome, can escape it. The paper "
            "argues that this helps when forecasters see different evidence, and not when they "
            "hold noisy copies of one signal."
        ),
        Text(
            "The generated twin is such a crowd of copies. It has this log’s questions, outcomes "
            "and timing, and draws each forecast from the question’s mean and variance, with "
            "added noise. That noise widens its hull, which alone can make its escapes rarer. As "
            "in the paper, a question counts once for each day of its life, quiet days included."
        ),
        Table(["", *SIDES, "The paper’s crowd", "The paper’s twin"], rows),
    ]
    data = {"real": real, "twin": twin}
    return Section("overview", "Beside the paper", blocks, data, _findings(real))


def _surprise(study: Study) -> Estimate:
    """How much more often an escape came true than the average said.

    Its interval is the share's, moved: a mean's would shrink to nothing on a few lucky escapes.
    """
    escapes = study.days.where(study.resolved & study.escaped)
    right, said = escapes.share(study.vote_right), escapes.mean(study.average_said).value or 0
    bounds = (None if x is None else x - said for x in (right.value, right.low, right.high))
    value, low, high = bounds
    return Estimate(value, low, high, right.questions)


def _shown(figure: int | Estimate) -> Cell:
    return Cell(f"{figure:,}") if isinstance(figure, int) else cell(figure)


def _findings(real: Overview) -> list[str]:
    if real.escaped.value is None:
        return ["No question has a large enough crowd to analyse. A lower --min-crowd counts more."]
    findings = [
        f"The vote escaped the hull on {real.escape_days:,} of "
        f"{counted(real.days, 'question-day')}, or {percent(real.escaped.value)}. "
        "In the paper it did so on 8 of 7,038."
    ]
    if (said := real.escape_average_said.value) is not None:
        verdict = {
            1: "That is more often than the average allowed for.",
            0: "This log does not show that an escape adds anything to the average.",
            -1: "That is less often than the average allowed for.",
        }[real.escape_surprise.sign]
        findings.append(
            f"When it escaped, on {counted(real.escape_right.questions, 'resolved question')}, its "
            f"favourite happened {phrase(real.escape_right)} of the time, where the average had "
            f"said {percent(said)}. {verdict}"
        )
    return findings
