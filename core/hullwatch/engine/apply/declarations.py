"""What a question event makes of a description, and where each outcome's numbers then go."""

from msgspec import UNSET

from hullwatch.engine.apply import outcomes, quantities
from hullwatch.engine.state.catalog import Description, Naming, index
from hullwatch.events import Question, RefusalError, quoted

Names = tuple[str, ...]
_BLANK = Description("", ())


def describe(
    question_id: str, event: Question, before: Description | None
) -> tuple[Description, list[int]]:
    """With it come the numbers for `rewrite.rearrange`, if the question's rows have to change."""
    # Names have been text since decoding.
    names: Names = event.outcomes or ()  # type: ignore[assignment]
    tags: Names = event.tags or ()  # type: ignore[assignment]
    kept, axis, moves = before or _BLANK, None, list[int]()
    naming: Naming = "declared" if names else kept.naming
    if kept.numeric if before else event.numeric:
        _refuse_any(event, ("outcomes", "renames", "removes"), "is numeric")
        axis = quantities.describe(event, kept.numeric)
    elif not (before or names):
        raise outcomes.unknown_question(question_id)
    elif event.numeric or event.thresholds:
        _refuse_any(event, ("numeric", "thresholds"), "has outcomes")
    elif before and (event.renames or event.removes or names not in ((), before.outcomes)):
        names, moves = _change(before, event, names)
        naming = "declared" if naming == "numbered" else naming
    after = Description(
        question_id,
        index(names).outcomes if names else kept.outcomes,
        kept.title if event.title is UNSET else event.title,
        kept.ordered if event.ordered is UNSET else bool(event.ordered),
        kept.kind if event.kind is UNSET else event.kind,
        naming,
        b"",
        kept.erased_version,
        kept.tags if event.tags is UNSET else tags,
        axis,
    )
    return after, moves


def _refuse_any(event: Question, fields: Names, kind: str) -> None:
    """A question never changes between having outcomes and being numeric."""
    for field in fields:
        if getattr(event, field):
            detail = f"`{field}` does not fit a question that {kind}"
            raise RefusalError("outcomes_conflict", detail)


def _change(before: Description, event: Question, declared: Names) -> tuple[Names, list[int]]:
    """The new outcomes. Then where each old one goes among them: for forecasts, and for YES_ROWs.

    The two differ only when names take over from numbers, where a YES_ROW's yes was "1".
    """
    staying = successors = before.outcomes
    if event.renames or event.removes:
        staying, successors = _succeed(before, event)
    new = index(declared or staying)
    places = _places(before.naming, staying, new.outcomes)
    if unknown := [name for name in successors if name not in places]:
        detail = f"`removes` gives to {quoted(unknown[0])}, but the outcomes that stay are"
        raise RefusalError("unknown_outcome", f"{detail} {quoted(list(new.outcomes))}")
    if len(new.outcomes) < 2:
        raise RefusalError("outcomes_conflict", "`removes` must leave two outcomes or more")
    moves = affirmations = [places[name] for name in successors]
    if before.naming == "numbered" and len(moves) == 2 and new.affirmative == 0:
        affirmations = [1, 0]
    stays = moves == affirmations == list(range(len(new.outcomes)))
    return new.outcomes, [] if stays else moves + affirmations


def _places(naming: Naming, staying: Names, names: Names) -> dict[str, int]:
    """Of the new outcomes, and of any numbers that they take over from."""
    places = index(names).positions
    if naming == "numbered":
        if len(names) == len(staying):
            return places | index(staying).positions
        needs = f"number {len(staying)}, as the question's forecasts do"
    elif naming == "named":
        if all(name in places for name in staying):
            return places
        needs = f"include {quoted(list(staying))}, which the question's forecasts use"
    else:
        if names[: len(staying)] == staying:
            return places
        needs = f"begin with those already declared, {quoted(list(staying))}"
    hint = "`renames` and `removes` change them"
    raise RefusalError("outcomes_conflict", f"`outcomes` must {needs}; {hint}")


def _succeed(before: Description, event: Question) -> tuple[Names, Names]:
    """The outcomes that stay, by their new names; and the name that each old one's numbers go to.

    No new name may be in use, so the same event sent twice cannot swap two outcomes back.
    """
    renames: dict[str, str] = event.renames or {}  # type: ignore[assignment]
    removes: dict[str, str] = event.removes or {}  # type: ignore[assignment]
    old = index(before.outcomes).positions
    for name, new in renames.items():
        if new not in old:  # or else it may have been done already
            outcomes.position(before, name, "renames")
        elif name in old and name != new:
            detail = f"`renames` gives {quoted(new)}, which is in use; to merge, use `removes`"
            raise RefusalError("outcomes_conflict", detail)
    for name, heir in removes.items():
        if not event.outcomes:  # which would show whether it has been done already
            outcomes.position(before, name, "removes")
        if name in renames or heir in removes:
            detail = f"`removes` has {quoted(name if name in renames else heir)}, which must then"
            raise RefusalError("outcomes_conflict", f"{detail} be neither renamed nor an heir")
    staying = tuple([renames.get(name, name) for name in old if name not in removes])
    if len(set(staying)) < len(staying):
        raise RefusalError("outcomes_conflict", "`renames` gives two outcomes the same name")
    heirs = [removes.get(name, name) for name in old]
    return staying, tuple([renames.get(name, name) for name in heirs])
