"""What can be asked of an engine, live or at the end of a replay."""

from collections.abc import Iterable

from msgspec.structs import asdict

from hullwatch import engine
from hullwatch.api.results import Records
from hullwatch.events import Name, quoted
from hullwatch.records import (
    Aggregate,
    Day,
    Ranking,
    Regime,
    StandingForecast,
    Threshold,
)
from hullwatch.standings import ForecasterScore, Profile


class QuestionThreshold(Threshold, gc=False):
    question_id: str
    version: int


class Queries:
    """A question that is unknown, erased or retired raises KeyError."""

    _engine: engine.Engine

    def _aggregates(self) -> Iterable[Aggregate]:
        raise NotImplementedError

    def aggregate(self, question_id: Name) -> Aggregate:
        """One question as it now stands."""
        return self._engine.aggregate(self._known(question_id))

    def history(self, question_id: Name) -> Records[Day]:
        """Its numbers at the end of each UTC day on which it had events."""
        question = self.aggregate(question_id)
        return Records(Day, self._engine.history(question.question_id), question)

    def standing(self, question_id: Name) -> Records[StandingForecast]:
        """The forecasts that count on it, oldest first. No rule or embargo hides these."""
        question = self.aggregate(question_id)
        return Records(StandingForecast, self._engine.standing(question.question_id), question)

    def thresholds(self) -> Records[QuestionThreshold]:
        """The thresholds of the numeric questions among the aggregates."""
        rows = (
            QuestionThreshold(**asdict(threshold), question_id=one.question_id, version=one.version)
            for one in self._aggregates()
            for threshold in (one.numeric.thresholds if one.numeric else ())
        )
        return Records(QuestionThreshold, rows)

    def scores(self, question_id: Name | None = None) -> Records[ForecasterScore]:
        """Each forecaster's scores on one resolved question, or on all."""
        name = None if question_id is None else self._known(question_id)
        return Records(ForecasterScore, self._engine.scores(name))

    def leaderboard(self, tag: str | None = None) -> Records[Ranking]:
        """The forecasters, best first, over all resolved questions or those with a tag."""
        return Records(Ranking, self._engine.leaderboard(tag))

    def forecaster(self, forecaster_id: Name, tag: str | None = None) -> Profile | None:
        """Their rank, form and calibration; None if they are not on the leaderboard."""
        return self._engine.forecaster(f"{forecaster_id}", tag)

    def regime(self) -> Regime:
        """Whether the crowd behaves as an interpreted or a generated one."""
        return self._engine.regime()

    def _known(self, question_id: Name) -> str:
        if (name := f"{question_id}") not in self._engine:
            raise KeyError(f"there is no question {quoted(name)}")
        return name
