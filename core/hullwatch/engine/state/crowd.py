"""A question's standing forecasts, and what is kept up as they come and go.

That is its `tallies` and its `boxes`, and for a large numeric crowd, its `sorted_crowd`.
"""

import numpy as np

from hullwatch import hull, pools
from hullwatch._native.arrays import Floats, fill
from hullwatch._native.compiled import hot, inner, view, whole
from hullwatch.engine.state import (
    archive,
    blocks,
    boxes,
    expiry,
    members,
    seats,
    sorted_crowd,
    tallies,
)
from hullwatch.engine.state.layout import (
    NONE,
    SEAT_WORDS,
    Question,
    Seat,
    State,
    cutoff_of,
    estimate_words,
    part_width,
)
from hullwatch.engine.state.members import EVERYONE
from hullwatch.engine.state.tallies import has_proof, proof_of, tally_of
from hullwatch.engine.state.weighing import group_of, weight_of


@view
def pool_for_alert(state: State, question: Question, part: int, pool: int) -> Floats:
    """It lasts until the next is asked for."""
    pooled = state.scratch[0].alert_pool[: part_width(question)]
    tally = tally_of(state, question, EVERYONE)
    pools.read_pool(tallies.of_part(question, tally, part), pool, pooled)
    return pooled


@hot
def words_to_grow(question: Question, width: int) -> int:
    """An upper bound on the blocks that the crowd takes at this width with twice the slots."""
    words = int(question.slots) * (2 * SEAT_WORDS + 2 + width // 2)
    return words + _words_to_pool(question) if question.pooled else words


@inner
def _words_to_pool(question: Question) -> int:
    size = question.seated + 1
    # Users' own pools get copies: of a day's end and of an aggregate, whole and by group.
    copies = 4 * size * (estimate_words(question) + 2)
    indexes = sorted_crowd.words_for(size, question.grouped) if question.numeric else 0
    return max(members.words_for(size) + indexes, copies)  # which go in an array of their own


@inner
def build(state: State, question: Question) -> None:
    """Give a question whose width and seats are set its sums and boxes, and count its crowd."""
    question.pooled = question.numeric or state.control[0].pools > 0
    question.grouped = state.control[0].groups > 0
    question.sums_at = blocks.allocate(state, question, tallies.block_words(state, question))
    boxes.allocate(state, question, cutoff_of(question))
    recount(state, question)


@inner
def dismantle(state: State, question: Question) -> None:
    sorted_crowd.drop(state, question)
    blocks.release(state, question.boxes_at)
    blocks.release(state, question.sums_at)
    question.sums_at = question.boxes_at = 0


@hot
def unpack(state: State, question: Question) -> None:
    """Call before using a question's sums or boxes, and `pack_away` afterwards."""
    if not question.sums_at:
        build(state, question)


@hot
def pack_away(state: State, question: Question) -> None:
    """A lone forecast's sums and boxes are quicker to work out again than they are worth."""
    if question.seated <= 1:
        dismantle(state, question)


@inner
def row_to_stand(state: State, question: Question, seat: Seat) -> int:
    """A seat's last row by the cutoff, unless that has expired; or NONE."""
    row = archive.latest_by(state, question, seat, cutoff_of(question))
    return expiry.unless_expired(state, question, row)


@inner
def reconsider(state: State, question: Question, leaf: int) -> None:
    """Let the right row stand in each of a leaf's seats, once the cutoff or clock has moved."""
    table = seats.seats_of(state, question)
    for slot in range(leaf * boxes.LEAF_SLOTS, min((leaf + 1) * boxes.LEAF_SLOTS, len(table))):
        row = row_to_stand(state, question, table[slot])
        if row != table[slot].standing:
            replace(state, question, slot, row)
    if question.expiring:
        expiry.refit(state, question, leaf)


@inner
def grow(state: State, question: Question) -> None:
    """Make room for more seats."""
    blocks.release(state, question.boxes_at)
    seats.rehash(state, question, seats.slots_for(_entries(state, question) * 3 // 2))
    boxes.allocate(state, question, cutoff_of(question))
    _refit_all(state, question)


@hot
def _entries(state: State, question: Question) -> int:
    table, entries = seats.seats_of(state, question), 0
    for slot in range(len(table)):
        entries += table[slot].forecaster not in (seats.FREE, seats.VACATED)
    return entries


@inner
def recount(state: State, question: Question) -> None:
    """Work out from scratch who stands, as the cutoff now is."""
    table = seats.seats_of(state, question)
    fill(state.blocks[question.sums_at :][: tallies.block_words(state, question)], 0.0)
    sorted_crowd.drop(state, question)
    question.crowd = 0
    for slot in range(len(table)):
        row = row_to_stand(state, question, table[slot])
        weight = weight_of(state, question, row)
        table[slot].standing = row if weight else NONE
        if weight:
            _count(state, question, row, weight, whole(1))
    _refit_all(state, question)


@hot
def replace(state: State, question: Question, slot: int, row: int) -> None:
    """Let a row stand in a slot, in place of whatever did. NONE or a withdrawal empties it."""
    seat, width = seats.seats_of(state, question)[slot], int(question.width)
    old, weight = whole(seat.standing), weight_of(state, question, row)
    seat.standing = row if weight else NONE
    if question.expiring:
        expiry.note_replaced(state, question, slot, old, whole(seat.standing))
    if weight:
        forecast = state.numbers[row : row + width]
        _count(state, question, row, weight, whole(1))
        boxes.add(state, question, slot, forecast)
        if has_proof(question):
            hull.note_arrival(proof_of(state, question), forecast)
    if old >= 0:
        cancelled = _count(state, question, old, weight_of(state, question, old), whole(-1))
        boxes.remove(state, question, slot, state.numbers[old : old + width])
        if has_proof(question):
            hull.note_departure(proof_of(state, question), slot)
        if cancelled:
            recount(state, question)


@inner
def _count(state: State, question: Question, row: int, weight: float, sign: int) -> bool:
    """Count a row in, or with a sign of -1, out. True if the crowd has to be recounted."""
    question.crowd += sign
    tallies.count(state, question, row, tally_of(state, question, EVERYONE), sign * weight)
    tallies.count_plainly(state, question, row, sign)
    if question.ranks_at:
        sorted_crowd.note(state, question, row, weight, sign)
    cancelled = tallies.settle(state, question, EVERYONE)
    group = group_of(state, question, row) if state.control[0].groups else NONE
    if group != NONE:
        state.cells[tallies.start_of(question, group) - 1] += sign
        tallies.count(state, question, row, tally_of(state, question, group), sign * weight)
        cancelled |= tallies.settle(state, question, group)
    return cancelled


@inner
def _refit_all(state: State, question: Question) -> None:
    boxes.refit_all(state, question)
    for leaf in range(boxes.leaves_of(question) if question.expiring else 0):
        expiry.refit(state, question, leaf)
    if has_proof(question):
        hull.forget(proof_of(state, question))


@hot
def _distance_of_two(state: State, question: Question, part: int, vote: Floats) -> float:
    ranges = boxes.boxes_of(state, question)[2 * part :]
    return hull.interval_distance(vote[0], ranges[0], ranges[question.width])


@inner
def distance(state: State, question: Question, part: int, vote: Floats, enough: float) -> float:
    """The vote's distance from the hull; or, where that is under `enough`, a bound under it."""
    if not has_proof(question):
        return _distance_of_two(state, question, part, vote)
    first, tree = question.seats_at // SEAT_WORDS, boxes.boxes_of(state, question)
    cloud = hull.Cloud(state.numbers, state.standing[first : first + question.slots], tree)
    workspace = state.scratch[0].solver[:]
    return hull.nearest(cloud, vote, proof_of(state, question), workspace, np.float64(enough))


@hot
def is_beyond(state: State, question: Question, part: int, vote: Floats, least: float) -> bool:
    """Whether the vote is at least this far from the hull. The last proof mostly settles it."""
    if not has_proof(question):
        return _distance_of_two(state, question, part, vote) >= least
    proof = proof_of(state, question)
    if hull.upper_bound(proof, vote) < least:
        return False
    if hull.lower_bound(proof, vote) >= least:
        return True
    # Going on to half as far leaves an anchor that outlasts many more events.
    return distance(state, question, part, vote, least / 2) >= least
