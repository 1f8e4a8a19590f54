"""Outcomes by name: what an estimate or a resolution means."""

from collections.abc import Sequence

import msgspec
from msgspec import UNSET

from hullwatch.checks import why_invalid
from hullwatch.engine.apply import quantities
from hullwatch.engine.state.catalog import Description, index
from hullwatch.events import (
    NEGATIVE,
    Forecast,
    Name,
    RefusalError,
    Resolve,
    Value,
    quoted,
)
from hullwatch.pools import borda_share

_TRUTHS = {"1": True, "true": True, "0": False, "false": False}
_DECLARE = "declare the question, with its outcomes in order"


def _listed(text: Description) -> str:
    return quoted(list(text.outcomes))


def position(text: Description, name: Name, field: str) -> int:
    try:
        return index(text.outcomes).positions[f"{name}"]
    except KeyError:
        detail = f"`{field}` names {quoted(name)}, but the outcomes are {_listed(text)}"
        hint = f"; {_DECLARE}" if text.naming == "numbered" else ""
        raise RefusalError("unknown_outcome", detail + hint) from None


def resolution(event: Resolve, text: Description) -> tuple[int, tuple[float, ...]]:
    """A RESOLVE's outcome and numbers."""
    if text.numeric and isinstance(event.value, float):
        return 0, quantities.resolved(text.numeric, event.value)
    if event.outcome is not None and event.outcome is not UNSET:
        if text.numeric:
            return 0, quantities.resolved(text.numeric, _as_value(event.outcome))
        return _resolved_as(text, event.outcome), ()
    if isinstance(event.value, float):
        detail = "`value` does not fit a question that has outcomes: send `outcome`"
        raise RefusalError("invalid_field", detail)
    return -1, ()


def _as_value(outcome: Name | bool) -> float:
    """A table of resolutions cannot know which of its questions are numeric."""
    try:
        return msgspec.json.decode(f"{outcome}", type=Value)
    except msgspec.DecodeError:
        detail = "`outcome` does not fit a question that is numeric: send `value`"
        raise RefusalError("invalid_field", detail) from None


def _resolved_as(text: Description, given: Name | bool) -> int:
    """On a yes-or-no question, 1 and true stand for yes, and 0 and false for no."""
    name = f"{given}".lower() if isinstance(given, bool) else f"{given}"
    if name not in text.outcomes and (truth := _TRUTHS.get(name.lower())) is not None:
        yes = text.forms.affirmative
        if yes >= 0 and text.outcomes[1 - yes].lower() in NEGATIVE:
            return yes if truth else 1 - yes
    return position(text, name, "outcome")


def estimate(event: Forecast, text: Description) -> Sequence[float]:
    """Any form of estimate as a number for each outcome, not yet checked."""
    given, outcomes = event.probabilities, text.outcomes
    if isinstance(given, tuple):
        if not text.forms.takes_lists:
            raise _no_order(text)
        return given
    if (p := event.probability) is not None:
        affirmative = text.forms.affirmative
        if affirmative < 0:
            raise _no_affirmative(text)
        return (1 - p, p) if affirmative else (p, 1 - p)
    if given is not None and tuple(given) == outcomes:
        return tuple(given.values())
    numbers = [0.0] * len(outcomes)
    if given is not None:
        for name, number in given.items():
            numbers[position(text, name, "probabilities")] = number
    elif event.choice is not None:
        numbers[position(text, event.choice, "choice")] = 1.0
    else:
        order = [position(text, name, "ranking") for name in event.ranking or ()]
        if not len(order) == len(set(order)) == len(outcomes):
            detail = f"`ranking` must name each of the {len(outcomes)} outcomes once"
            raise RefusalError("invalid_estimate", detail)
        for rank, j in enumerate(reversed(order)):
            numbers[j] = borda_share(float(rank), len(outcomes))
    return numbers


def _no_order(text: Description) -> RefusalError:
    detail = f"`probabilities` is a list, but earlier forecasts named the outcomes {_listed(text)}"
    return RefusalError("invalid_estimate", f"{detail} in no certain order: {_DECLARE}")


def _no_affirmative(text: Description) -> RefusalError:
    if text.naming == "numbered" and len(text.outcomes) == 2:
        detail = "`probability` is that of yes, but earlier forecasts were lists that name no yes"
        return RefusalError("invalid_estimate", f"{detail}: {_DECLARE}")
    needs = "`probability` needs two outcomes, one of them called yes, true or 1"
    return RefusalError("invalid_estimate", f"{needs}, not {_listed(text)}")


def invalid(event: Forecast) -> RefusalError:
    """Explain an estimate whose numbers are out of range or do not sum to 1."""
    if (p := event.probability) is not None:
        hint = "; it looks like a percentage" if 1 < p <= 100 else ""
        detail = f"`probability` must be from 0 to 1, not {str(p).removesuffix('.0')}{hint}"
    else:
        given = event.probabilities or ()
        numbers = list(given.values() if isinstance(given, dict) else given)
        detail = f"`probabilities` {why_invalid(numbers)}"
    return RefusalError("invalid_estimate", detail)


def unknown_question(question_id: str) -> RefusalError:
    return RefusalError(
        "unknown_question",
        f"`question_id` {quoted(question_id)} has no outcomes yet: declare it with `outcomes` "
        "or `numeric`, or send a forecast that gives two outcomes or more, or a number",
    )
