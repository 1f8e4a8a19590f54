"""What a user can tell us about their tables, where the tables do not say."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, tzinfo
from typing import Literal

PresetName = Literal["fatebook", "gjp", "hubverse", "metaculus"]
DateOrder = Literal["dmy", "mdy", "ymd"]
Scale = Literal["fraction", "percent", "odds"]
DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True)
class QuantityHints:
    """Of every numeric question. Giving any says that a doubtful column holds amounts."""

    min: float | None = None
    max: float | None = None
    scale: Literal["linear", "log"] | None = None
    unit: str | None = None
    thresholds: tuple[float, ...] = ()


@dataclass(frozen=True)
class Hints:
    columns: Sequence[tuple[str, str]] = ()  # a role, and the name of a column that has it
    preset: PresetName | None = None
    sheets: Sequence[str] = ()
    encoding: str | None = None
    date_order: DateOrder | None = None
    timezone: tzinfo | None = None
    scale: Scale | None = None
    decimal: DecimalMark | None = None
    quantity: QuantityHints | None = None
    interval: float | None = None  # the chance, in per cent, of a value between low and high
    round: date | None = None  # of a hub: use only the target data that was known before it


NO_HINTS = Hints()
