"""What a user can tell us about their tables, where the tables do not say."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Literal

PresetName = Literal["fatebook", "gjp", "hubverse", "metaculus"]
DateOrder = Literal["dmy", "mdy", "ymd"]
Scale = Literal["fraction", "percent", "odds"]
DecimalMark = Literal["point", "comma"]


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


NO_HINTS = Hints()
