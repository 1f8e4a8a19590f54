"""How numbers and records are put to people. The page's words.js is held to this by a test."""

import math
from collections.abc import Sequence

BILLION = 10**9  # a difference under 10⁻⁹ is a tie, here as in the engine
AFFIRMATIVES = {"yes", "true", "1"}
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


def ending(reason: str | None, kind: str = "escape") -> str:
    """Why an alert closed, as a clause. A newer worker may give a reason that we do not know."""
    if (reason, kind) == ("switched", "move"):
        return "a further move replaced it"
    return ENDINGS.get(reason or "", "it no longer holds")


def headline(outcomes: Sequence[str], chances: Sequence[float] | None) -> int:
    """The position of the outcome that sums a question up: its "yes", or else the likeliest.

    Pass as `chances` the numbers that will be shown beside it.
    """
    affirmative = [at for at, name in enumerate(outcomes) if name.lower() in AFFIRMATIVES]
    if len(outcomes) == 2 and len(affirmative) == 1:
        return affirmative[0]
    return chances.index(max(chances)) if chances else 0
