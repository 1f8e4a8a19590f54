"""Outcomes by name: what an estimate means, and how a question's outcomes may change."""

import functools
from array import array
from collections.abc import Sequence

import numpy as np
from msgspec import UNSET

from hullwatch._native import packing
from hullwatch.checks import normalise, why_invalid
from hullwatch.engine.apply import quantities
from hullwatch.engine.state.catalog import Description, Naming, index
from hullwatch.events import (
    MAX_OUTCOMES,
    NEGATIVE,
    Forecast,
    Name,
    Question,
    RefusalError,
    Resolve,
    quoted,
)
from hullwatch.ingest.parsing import check_name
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
            detail = "`outcome` does not fit a question that is numeric: send `value`"
            raise RefusalError("invalid_field", detail)
        return _resolved_as(text, event.outcome), ()
    if isinstance(event.value, float):
        detail = "`value` does not fit a question that has outcomes: send `outcome`"
        raise RefusalError("invalid_field", detail)
    return -1, ()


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
            raise no_order(text)
        return given
    if (p := event.probability) is not None:
        affirmative = text.forms.affirmative
        if affirmative < 0:
            raise no_affirmative(text)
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


@functools.lru_cache(maxsize=4096)
def sources(names: bytes, count: int, outcomes: tuple[str, ...], naming: Naming) -> bytes:
    """For each outcome, which of these packed names is its own, from 1, or 0; in 16 bits each."""
    given = packing.unpack_array(names, count)
    numbered = Forecast(probabilities={name: i for i, name in enumerate(given, 1)})
    return array(
        "H", map(int, estimate(numbered, Description("", outcomes, naming=naming)))
    ).tobytes()


def no_order(text: Description) -> RefusalError:
    detail = f"`probabilities` is a list, but earlier forecasts named the outcomes {_listed(text)}"
    return RefusalError("invalid_estimate", f"{detail} in no certain order: {_DECLARE}")


def no_affirmative(text: Description) -> RefusalError:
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


def describe_undeclared(question_id: str, first: Forecast) -> Description:
    """Let a question's first forecast name its outcomes, if it is a valid one."""
    if numeric := quantities.estimate(first):
        return quantities.describe_undeclared(question_id, *numeric)
    given = first.probabilities or ()
    if len(given) > MAX_OUTCOMES:
        detail = f"`probabilities` has {len(given):,} outcomes, over {MAX_OUTCOMES}"
        raise RefusalError("too_large", detail)
    if first.probability is not None:
        names: tuple[str, ...] = ("yes", "no")
    elif isinstance(given, dict):
        names = tuple([check_name(name, "probabilities' outcome") for name in given])
    else:
        names = tuple(map(str, range(len(given))))
    if len(names) < 2:
        raise unknown_question(question_id)
    naming: Naming = "numbered" if isinstance(first.probabilities, tuple) else "named"
    text = Description(question_id, index(names).outcomes, naming=naming)
    if not normalise(np.array(estimate(first, text))):
        raise invalid(first)
    return text


def describe(question_id: str, event: Question, before: Description | None) -> Description:
    # Names have been text since decoding.
    outcomes: tuple[str, ...] | None = event.outcomes  # type: ignore[assignment]
    tags: tuple[str, ...] = event.tags or ()  # type: ignore[assignment]
    if before is None and not outcomes and not event.numeric:
        raise unknown_question(question_id)
    kept = before or _BLANK
    is_numeric = bool(before.numeric if before else event.numeric)
    _check_kind(event, is_numeric=is_numeric)
    return Description(
        question_id,
        index(outcomes).outcomes if outcomes else kept.outcomes,
        kept.title if event.title is UNSET else event.title,
        kept.ordered if event.ordered is UNSET else bool(event.ordered),
        kept.kind if event.kind is UNSET else event.kind,
        "declared" if outcomes else kept.naming,
        erased_version=kept.erased_version,
        tags=kept.tags if event.tags is UNSET else tags,
        numeric=quantities.describe(event, kept.numeric) if is_numeric else None,
    )


def _check_kind(event: Question, *, is_numeric: bool) -> None:
    """A question never changes between having outcomes and being numeric."""
    for field in ("outcomes", "renames", "removes") if is_numeric else ("numeric", "thresholds"):
        if getattr(event, field):
            kind = "is numeric" if is_numeric else "has outcomes"
            raise RefusalError(
                "outcomes_conflict", f"`{field}` does not fit a question that {kind}"
            )


_BLANK = Description("", ())


def moves(before: Description, outcomes: tuple[str, ...]) -> tuple[list[int], list[int]]:
    """Where each outcome goes among the new ones: for forecasts, and for YES_ROWs.

    The two differ only when names take over from numbers, where a YES_ROW's yes was "1".
    """
    old, new = before.outcomes, index(outcomes)
    stay = list(range(len(old)))
    if before.naming == "numbered":
        if len(outcomes) == len(old):
            return stay, [1, 0] if new.affirmative == 0 else stay
        needs = f"number {len(old)}, as the question's forecasts do"
    elif before.naming == "named":
        if all(name in new.positions for name in old):
            by_name = [new.positions[name] for name in old]
            return by_name, by_name
        needs = f"include {quoted(list(old))}, which the question's forecasts use"
    else:
        if outcomes[: len(old)] == old:
            return stay, stay
        needs = f"begin with those already declared, {quoted(list(old))}"
    raise RefusalError("outcomes_conflict", f"`outcomes` must {needs}")
