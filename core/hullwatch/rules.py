"""The settings that shape aggregates and alerts."""

import hashlib
import pkgutil
import re
from collections.abc import Callable
from typing import Any

import msgspec

from hullwatch import times
from hullwatch.events import MAX_OUTCOMES
from hullwatch.records import ALERT_KINDS, AlertKind

Duration = float | str  # seconds, or text such as "90s", "2h" or "30d"
POOLS = "median", "trimmed", "geometric"
MAX_POOLS, MAX_GROUP_LISTS = 16, 128
_FUNCTION = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*")


class Weights(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Factors on each forecast's own weight. A factor of 0 excludes, from the hull too."""

    certainty: bool = False
    recency: bool = False
    accuracy: bool = False
    groups: dict[str, float] = {}
    forecasters: dict[str, float] = {}

    def __post_init__(self) -> None:
        for table, factors in ("groups", self.groups), ("forecasters", self.forecasters):
            for name, factor in factors.items():
                if not 0 <= factor <= 1:
                    raise ValueError(f"{table}: {name!r} needs a factor from 0 to 1, not {factor}")


class Rules(msgspec.Struct, frozen=True, kw_only=True):
    """When an alert opens, how forecasts are weighed, what may be shown, and what time does."""

    min_crowd: int = 5
    margin: float = 0.02
    withhold_below: int = 0
    weights: Weights = Weights()
    expire_after: Duration | None = None
    close_after: Duration | None = None
    close_at_crowd: int | None = None
    retire_after: Duration | None = None
    move: float = 0.2
    alert_kinds: tuple[AlertKind, ...] = ALERT_KINDS
    publish_groups: tuple[str, ...] = ()
    pools: tuple[str, ...] = ()  # of POOLS, or "package.module:function"
    publish_scores: bool = False
    strict: bool = False
    late_after: Duration | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.weights, Weights):
            raise ValueError("weights must be a hullwatch.Weights(...)")
        self.durations()
        if not 0.001 <= self.move <= 1:
            raise ValueError(f"move must be from 0.001 to 1, not {self.move}")
        if not set(self.alert_kinds) <= set(ALERT_KINDS):
            raise ValueError(f"alert_kinds must be a list of some of {', '.join(ALERT_KINDS)}")
        for name, names in ("pools", self.pools), ("publish_groups", self.publish_groups):
            if isinstance(names, str) or len(set(names) - {""}) < len(names):
                raise ValueError(f"{name} must be a list of different names")
        for pool in self.pools:
            if pool not in POOLS and not _FUNCTION.fullmatch(f"{pool}"):
                choices = f'{", ".join(POOLS)} or "package.module:function"'
                raise ValueError(f"pools must each be {choices}, not {pool!r}")
        if len(self.pools) > MAX_POOLS or self._group_lists > MAX_GROUP_LISTS:
            raise ValueError(
                f"there may be up to {MAX_POOLS} pools, and (publish_groups + 1) × (pools + 4) may "
                f"be up to {MAX_GROUP_LISTS}, so that an aggregate fits in a Kafka record"
            )
        if self.close_at_crowd is not None and not 1 <= self.close_at_crowd < 2**31:
            limit, given = 2**31 - 1, self.close_at_crowd
            raise ValueError(f"close_at_crowd must be from 1 to {limit}, not {given}")
        if not 1 <= self.min_crowd < 2**31:
            raise ValueError(f"min_crowd must be from 1 to {2**31 - 1}, not {self.min_crowd}")
        if not 0 <= self.margin < 1:
            raise ValueError(f"margin must be at least 0 and below 1, not {self.margin}")
        if not 0 <= self.withhold_below < 2**31:
            limit, given = 2**31 - 1, self.withhold_below
            raise ValueError(f"withhold_below must be from 0 to {limit}, not {given}")

    def durations(self) -> dict[str, int]:
        """Those that are set, in microseconds."""
        names = "expire_after", "close_after", "retire_after", "late_after"
        given = {name: getattr(self, name) for name in names}
        return {name: times.duration(d, name) for name, d in given.items() if d is not None}

    @property
    def _group_lists(self) -> int:
        return (len(self.publish_groups) + 1) * (len(self.pools) + 4)

    @property
    def group_text_bytes(self) -> int:
        """The most that `by_group` and `pools` add to an aggregate, beside their numbers."""
        section = 100 + sum(len(name.encode()) + 10 for name in self.pools)
        names = 6 * sum(map(len, self.publish_groups))  # if every character is escaped
        return section * (len(self.publish_groups) + 1) + names

    @property
    def group_bytes(self) -> int:
        """The same with their numbers, on a question with the most outcomes; 0 with neither."""
        numbers = self._group_lists * MAX_OUTCOMES * len("0.123456789012,")
        return numbers + self.group_text_bytes if self.pools or self.publish_groups else 0

    @property
    def alert_crowd(self) -> int:
        """The smallest crowd that can raise an alert, which would give a withheld vote away."""
        return max(self.min_crowd, self.withhold_below)

    @property
    def fingerprint(self) -> str:
        """Eight hex digits that differ when any rule does."""
        later: dict[str, object] = {  # than 0.1.0, whose fingerprints hold while these are unset
            **self.durations(),
            "close_at_crowd": self.close_at_crowd,
            "move": self.move != Rules().move and float(self.move),
            "kinds_off": sorted(set(ALERT_KINDS) - set(self.alert_kinds)),
            "strict": self.strict,
        }
        given = [(name, value) for name, value in later.items() if value]
        return _digest(self.min_crowd, float(self.margin), self.numbers_fingerprint, *given)

    @property
    def numbers_fingerprint(self) -> str:
        """The same, for just the rules that change an aggregate's numbers."""
        weights = self.weights
        factors = [
            {name: float(factor) for name, factor in table.items()}
            for table in (weights.groups, weights.forecasters)
        ]
        switches = weights.certainty, weights.recency, weights.accuracy
        expiry = self.durations().get("expire_after")
        later: list[object] = [expiry] if expiry else []
        if self.pools or self.publish_groups:
            later += [self.pools, self.publish_groups]
        return _digest(self.withhold_below, switches, factors, *later)


def load_pool(name: str) -> Callable[[Any, Any], Any]:
    """A user's own pool, by its "package.module:function"."""
    try:
        function = pkgutil.resolve_name(name)
    except Exception as error:
        raise ValueError(f"pools: {name} cannot be imported: {error!r}") from None
    if not callable(function):
        raise ValueError(f"pools: {name} is not a function")
    return function  # type: ignore[no-any-return]


def _digest(*parts: Any) -> str:
    return hashlib.blake2b(msgspec.json.encode(parts, order="sorted"), digest_size=4).hexdigest()
