"""Let a question's first forecast describe it, if that is a valid one."""

import functools

import numpy as np

from hullwatch._native import packing
from hullwatch._native.arrays import Flags, Floats, Integers, copy
from hullwatch._native.compiled import kernel
from hullwatch.checks import normalise
from hullwatch.engine.apply import outcomes, quantities
from hullwatch.engine.state.catalog import Axis, Description, Naming, index
from hullwatch.events import MAX_OUTCOMES, Forecast, RefusalError
from hullwatch.ingest import columns
from hullwatch.ingest.batches import Batch
from hullwatch.ingest.parsing import check_name
from hullwatch.numeric import levels

# A description's fields after its id.
Template = tuple[tuple[str, ...], None, bool, None, Naming, bytes, int, tuple[()], Axis | None]


def _template(names: tuple[str, ...], naming: Naming, axis: Axis | None = None) -> Template:
    return index(names).outcomes, None, False, None, naming, b"", 0, (), axis


_YES_OR_NO, _NUMERIC = _template(("yes", "no"), "named"), _template((), "declared", Axis())


@functools.cache
def _numbered(count: int) -> Template:
    return _template(tuple(map(str, range(count))), "numbered")


def _named(names: list[str]) -> Template:
    return _template(tuple([check_name(name, "probabilities' outcome") for name in names]), "named")


def describe(question_id: str, first: Forecast) -> Description:
    """RefusalError if it cannot."""
    if numeric := quantities.estimate(first):
        form, numbers = numeric
        if fault := quantities.fault_in(
            form, np.array(numbers, np.float64), np.empty(levels.COUNT)
        ):
            raise quantities.invalid(form, fault)
        return Description(question_id, *_NUMERIC)
    given = first.probabilities or ()
    if len(given) > MAX_OUTCOMES:
        detail = f"`probabilities` has {len(given):,} outcomes, over {MAX_OUTCOMES}"
        raise RefusalError("too_large", detail)
    if first.probability is not None:
        template = _YES_OR_NO
    else:
        template = _named(list(given)) if isinstance(given, dict) else _numbered(len(given))
    if len(template[0]) < 2:
        raise outcomes.unknown_question(question_id)
    text = Description(question_id, *template)
    if not normalise(np.array(outcomes.estimate(first, text))):
        raise outcomes.invalid(first)
    return text


def templates(batch: Batch, chosen: Integers) -> dict[int, Template]:
    """By position, for those of these events whose columns show that they can be a first forecast.

    Their numbers are already in the order of the outcomes that they give.
    """
    table, _, numbers = batch.columns
    valid = np.empty(len(chosen), np.bool_)
    _check(table, chosen, numbers, np.empty(MAX_OUTCOMES), valid)
    chosen, found, names = chosen[valid], {}, batch.names
    given = chosen.tolist(), batch.forms[chosen].tolist(), table[columns.LENGTH, chosen].tolist()
    for i, form, count in zip(*given, strict=True):
        if form == _LISTED:
            found[i] = _numbered(count)
        elif form != _NAMED:
            found[i] = _YES_OR_NO if form == _AFFIRMED else _NUMERIC
        elif template := _packed_names(names[i], count):
            found[i] = template
    return found


_LISTED, _AFFIRMED, _NAMED = map(int, [columns.LISTED, columns.AFFIRMED, columns.NAMED])


@functools.lru_cache(maxsize=256)
def _packed_names(names: bytes, count: int) -> Template | None:
    try:
        return _named(packing.unpack_array(names, count))
    except RefusalError:
        return None


@kernel
def _check(table: Integers, chosen: Integers, numbers: Floats, spare: Floats, valid: Flags) -> None:
    for at in range(len(chosen)):
        event = table[:, chosen[at]]
        form, given = (
            event[columns.FORM],
            numbers[event[columns.ESTIMATE] :][: event[columns.LENGTH]],
        )
        if form in (columns.LISTED, columns.AFFIRMED, columns.NAMED):
            valid[at] = 2 <= len(given) <= MAX_OUTCOMES
            if valid[at]:
                copy(given, spare)
                valid[at] = normalise(spare[: len(given)])
        else:
            valid[at] = form < columns.AFFIRMED and not quantities.fault_in(form, given, spare)
