"""Words for the questions that a section covers, and for why it may have none.

Most sections count only questions with a crowd large enough for an alert. The leaderboard and the
regime come from the engine, which learns from smaller crowds too.
"""

from hullwatch.learning.consensus import FEWEST
from hullwatch_worker.common.terminal import counted
from hullwatch_worker.report.replayed import Replayed
from hullwatch_worker.report.study import NumericStudy, Study


def unless_embargoed(log: Replayed) -> str:
    return " outside an embargo" if log.embargoed else ""


def crowd(study: Study | NumericStudy) -> str:
    return f"at least {counted(study.log.rules.alert_crowd, 'forecaster')}"


def _with_outcomes(log: Replayed) -> str:
    return " with outcomes" if log.numeric else ""


def with_crowd(study: Study, count: int, noun: str = "question") -> str:
    questions = counted(count, noun) + _with_outcomes(study.log)
    return f"the {questions} that ended a day with {crowd(study)}"


def all_counted(study: Study) -> str:
    return with_crowd(study, len(study.finals))


def scored(study: Study) -> str:
    return with_crowd(study, len(study.ranking), "resolved question")


def learned(study: Study) -> str:
    questions = counted(study.log.regime.questions, "resolved question")
    return (
        f"the {questions} with {'outcomes and ' * bool(study.log.numeric)}{_crowd_to_learn(study)}"
    )


def ranked(study: Study) -> str:
    return f"the resolved questions, on the days when they had {_crowd_to_learn(study)}"


def none_counted(study: Study) -> str:
    return (
        f"No {_question(study.log)} ended a day with {crowd(study)}. "
        "A lower --min-crowd counts smaller crowds."
    )


def none_scored(study: Study) -> str:
    needs = f"a day that ended with {crowd(study)} (see --min-crowd), and forecasts at the close"
    return _none_has(study, needs)


def none_ranked(study: Study) -> str:
    log = study.log
    if not (resolved := log.resolved + log.resolved_numeric):
        return f"No question{unless_embargoed(log)} has resolved."
    needs = f"a day with {_crowd_to_learn(study)} before its result came"
    return f"{counted(resolved, 'question')} resolved, but to count here one needs {needs}."


def none_learned(study: Study) -> str:
    return _none_has(study, f"{_crowd_to_learn(study)} before its result came")


def _crowd_to_learn(study: Study) -> str:
    return f"at least {max(FEWEST, study.log.rules.withhold_below):,} forecasters"


def _none_has(study: Study, needs: str) -> str:
    if not (resolved := study.log.resolved):
        return f"No {_question(study.log)} has resolved."
    questions = counted(resolved, "question") + _with_outcomes(study.log)
    return f"{questions} resolved, but to count here one needs {needs}."


def _question(log: Replayed) -> str:
    return f"question{_with_outcomes(log)}{unless_embargoed(log)}"
