"""The store behind the Faust table: a view of the shards, which keep themselves in Redis."""

from collections.abc import Iterator
from typing import Any

from faust.stores.base import Store

from hullwatch.records import StandingForecast

Crowd = dict[str, StandingForecast]


class RedisStore(Store[str, Crowd]):
    """`table[question_id]` maps each forecaster to their standing forecast, on this worker.

    It is written only by applying events, so that it and the outputs change in one transaction.
    """

    def __getitem__(self, question_id: str) -> Crowd:
        for engine in self._engines():
            if question_id in engine:
                return {
                    forecast.forecaster_id: forecast for forecast in engine.standing(question_id)
                }
        raise KeyError(question_id)

    def __contains__(self, question_id: object) -> bool:
        return any(question_id in engine for engine in self._engines())

    def __iter__(self) -> Iterator[str]:
        return iter([question_id for engine in self._engines() for question_id in engine])

    def __len__(self) -> int:
        return sum(map(len, self._engines()))

    def _engines(self) -> list[Any]:
        shards = self.app.owners.shards()  # type: ignore[attr-defined]
        for shard in shards:
            shard.finish_batch()
        return [shard.engine for shard in shards]

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise TypeError("the forecasts table changes only through events")

    __setitem__ = __delitem__ = apply_changelog_batch = reset_state = _refuse
    backup_partition = restore_backup = _refuse
