"""The Faust table `forecasts`, by which the rest of the worker reads the crowds that it holds."""

from collections.abc import Iterator, Mapping
from typing import Any

from faust.stores.base import Store

from hullwatch.engine import Census, Engine
from hullwatch.records import StandingForecast
from hullwatch_worker.service.shard import Shard

Crowd = dict[str, StandingForecast]


class EngineStore(Store[str, Crowd]):
    """`table[question_id]` maps each forecaster to their standing forecast, on this worker.

    It is a view of the engines. They change only by applying events, and their owners store them,
    so that state and outputs change in one transaction.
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

    # Those of Faust's base class read a dict, which this store does not have.
    keys, values, items = Mapping.keys, Mapping.values, Mapping.items

    def censuses(self) -> list[Census]:
        """Each partition's counts, without building a crowd or waiting for a batch."""
        return [shard.census() for shard in self._shards()]

    def _shards(self) -> list[Shard]:
        owners = self.app.owners.held.values()  # type: ignore[attr-defined]
        return [owner.shard for owner in owners if owner.shard]

    def _engines(self) -> Iterator[Engine]:
        for shard in self._shards():
            shard.finish_batch()
            yield shard.engine

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise TypeError("the forecasts table changes only through events")

    # Faust requires the last four of a store. It calls them only to recover a table itself.
    __setitem__ = __delitem__ = _refuse
    apply_changelog_batch = reset_state = backup_partition = restore_backup = _refuse
