"""How numbers and records are put to people. The page's scripts are held to this by a test."""

import math
from collections.abc import Sequence
from datetime import timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

from hullwatch.events import AFFIRMATIVE
from hullwatch.records import Alert
from hullwatch.times import EARLIEST, EPOCH, LATEST, SECOND

BILLION = 10**9  # a difference under 10⁻⁹ is a tie, here as in the engine
DATE = "date"  # the unit of a question whose values are Unix seconds
FEWEST_DIGITS, MOST_DIGITS = 3, 12  # significant ones
DAY_SECONDS = 86_400
ENDINGS = {
    "erased": "the question was erased",
    "resolved": "the question was resolved",
    "annulled": "the question was annulled",
    "crowd": "too few forecasters remained",
    "returned": "the vote came back within the range of the forecasts",
    "switched": "the vote changed its favourite",
    "withheld": "the question's numbers were withheld",
    "retired": "the question was retired",
    "settled": "it had run its course",
    "disabled": "that kind of alert was switched off",
    "removed": "its threshold or outcome was removed",
}


def percent(share: float, decimals: int = 0) -> str:
    """A share from 0 to 1. A half rounds up, and only a certainty shows as 0% or 100%."""
    billionths = math.floor(share * BILLION + 0.5)  # as a float, 0.575 is a little under 57.5%
    whole = 100 * 10**decimals
    steps = (billionths * whole + BILLION // 2) // BILLION
    bound = ""
    if steps == 0 and billionths > 0:
        bound, steps = "<", 1
    elif steps == whole and billionths < BILLION:
        bound, steps = ">", whole - 1
    return f"{bound}{steps / 10**decimals:.{decimals}f}%"


def fine_percent(share: float) -> str:
    """For a rate, which may be tiny: up to two decimals near either end."""
    nearest_end = min(share, 1 - share)
    if nearest_end * BILLION < 0.5 or 0.1 <= share <= 0.99:
        return percent(share)
    return percent(share, 1 if nearest_end >= 0.001 else 2)


def amounts(values: Sequence[float], unit: str | None = None) -> list[str]:
    """Values of one numeric question, with just enough digits to tell them apart, and no unit."""
    gaps = [
        min((abs(v - other) for other in values if other != v), default=math.inf) for v in values
    ]
    timed = any(gap < DAY_SECONDS for gap in gaps)
    return [
        _date(value, unit, timed=timed) or _number(value, _digits(value, gap))
        for value, gap in zip(values, gaps, strict=True)
    ]


def exact(value: float, unit: str | None = None) -> str:
    """A threshold or a resolution, in full and with its unit."""
    date = _date(value, unit, timed=value % DAY_SECONDS != 0)
    return date or with_unit(_number(value, MOST_DIGITS), unit)


def with_unit(text: str, unit: str | None) -> str:
    if not unit or unit == DATE:
        return text
    return f"{text}{'' if unit == '%' else ' '}{unit}"


def _digits(value: float, gap: float) -> int:
    """So many that the last is worth no more than the gap."""
    if gap == math.inf:
        return FEWEST_DIGITS
    needed = Decimal(value).adjusted() - Decimal(f"{gap:.2e}").adjusted() + 1
    return min(max(needed, FEWEST_DIGITS), MOST_DIGITS)


def _number(value: float, digits: int) -> str:
    """As 0.0123, 1234, 12,345, 1.23M or 4e46."""
    size = Decimal(value).adjusted()
    if size < 6:
        digits = max(digits, size + 1)
    rounded = Context(digits, ROUND_HALF_UP).normalize(Decimal(value + 0.0))
    size = rounded.adjusted()
    if not -5 < size < 15:
        return f"{rounded:e}".replace("+", "")
    if size >= 6 and digits <= 6:
        return f"{rounded.scaleb(size % 3 - size):f}{'MBT'[size // 3 - 2]}"
    return f"{rounded:,f}" if size >= 4 else f"{rounded:f}"


def _date(value: float, unit: str | None, *, timed: bool) -> str | None:
    if unit != DATE or not EARLIEST <= value * SECOND <= LATEST:
        return None
    time = EPOCH + timedelta(seconds=value)
    return f"{time.date()} {time:%H:%M}Z" if timed else str(time.date())


def alert_outcome(alert: Alert) -> str:
    """What an alert points to: an outcome, or a side of a threshold, such as "above 500 beds"."""
    if alert.threshold is None:
        return alert.outcome
    return side_of(alert.outcome, alert.threshold, alert.unit)


def side_of(side: str, threshold: float, unit: str | None) -> str:
    """`side` is one of `records.THRESHOLD_SIDES`."""
    return f"{side.replace('above', 'after') if unit == DATE else side} {exact(threshold, unit)}"


def ending(reason: str | None, kind: str = "escape") -> str:
    """Why an alert closed, as a clause. A newer worker may give a reason that we do not know."""
    if (reason, kind) == ("switched", "move"):
        return "a further move replaced it"
    return ENDINGS.get(reason or "", "it no longer holds")


def headline(outcomes: Sequence[str], chances: Sequence[float] | None) -> int:
    """The position of the outcome that sums a question up: its "yes", or else the likeliest.

    Pass as `chances` the numbers that will be shown beside it.
    """
    affirmative = [at for at, name in enumerate(outcomes) if name.lower() in AFFIRMATIVE]
    if len(outcomes) == 2 and len(affirmative) == 1:
        return affirmative[0]
    return chances.index(max(chances)) if chances else 0
