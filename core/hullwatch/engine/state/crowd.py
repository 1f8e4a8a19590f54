"""A question's standing forecasts, and what is kept up as they come and go.

That is the running sums of `pools` (its tally) and of `consensus` (its panel), its `boxes`, and,
past two outcomes, the proof that the last hull solve left.
"""

import numpy as np

from hullwatch import hull, pools, weights
from hullwatch._native.arrays import Floats, Integers, fill
from hullwatch._native.compiled import hot, inner, view, whole
from hullwatch.engine.state import archive, blocks, boxes, expiry, seats
from hullwatch.engine.state.layout import (
    HEADER,
    NONE,
    SEAT_WORDS,
    WITHDRAWAL_ROW,
    Question,
    Seat,
    State,
    cutoff_of,
    version_of,
)
from hullwatch.learning import consensus, skill
from hullwatch.times import SECOND

SECONDS, VERSIONS = range(2)
PLAIN_UNIT = 2.0**-40  # the largest crowd's sums still fit in 63 bits
LIGHTEST = 1e-280  # keeps weight × probability clear of underflow
CANCELLED = 1e-14  # a tally this far below its peak weight has too few digits left


@view
def tally_of(state: State, question: Question) -> Floats:
    """The sums block is the tally's peak weight, the tally, panel and plain sums, and the proof."""
    first = question.sums_at + 1
    return state.blocks[first : first + tally_words(question.width)]


@view
def plain_sums_of(state: State, question: Question) -> Integers:
    """Unweighted sums over the standing forecasts, as whole numbers and so exact.

    They are the SECONDS and VERSIONS at which they came, and then for each outcome, in units of
    PLAIN_UNIT, their probabilities and the squares of those.
    """
    first = question.sums_at + 1 + tally_words(question.width)
    return state.cells[first : first + _plain_sums_words(question.width)]


@hot
def _plain_sums_words(width: int) -> int:
    return 2 + 2 * width


@hot
def _count_plainly(state: State, question: Question, row: int, sign: int) -> None:
    plain_sums, header = plain_sums_of(state, question), state.rows[row]
    plain_sums[SECONDS] += sign * (header.ts // SECOND)
    plain_sums[VERSIONS] += sign * version_of(question, header)
    for j in range(question.width):
        probability = state.numbers[row + j]
        plain_sums[2 + 2 * j] += sign * whole(probability / PLAIN_UNIT)
        plain_sums[3 + 2 * j] += sign * whole(probability * probability / PLAIN_UNIT)


@view
def pool_for_alert(state: State, question: Question, pool: int) -> Floats:
    """It lasts until the next is asked for."""
    pooled = state.scratch[0].alert_pool[: question.width]
    pools.read_pool(tally_of(state, question), pool, pooled)
    return pooled


@view
def proof_of(state: State, question: Question) -> hull.Proof:
    width = question.width
    anchor = question.sums_at + 1 + tally_words(width) + _plain_sums_words(width)
    normal, support = anchor + width, anchor + 2 * width + 1
    return hull.Proof(
        state.blocks[anchor:normal],
        state.blocks[normal:support],
        state.cells[support : support + width + 2],
    )


@hot
def tally_words(width: int) -> int:
    return pools.tally_size(width) + consensus.panel_size(width)


@hot
def sums_words(width: int) -> int:
    return 1 + tally_words(width) + _plain_sums_words(width) + (3 * width + 3 if width > 2 else 0)


@hot
def words_to_grow(question: Question, width: int) -> int:
    """An upper bound on the blocks that the crowd takes at this width with twice the slots."""
    return int(question.slots) * (2 * SEAT_WORDS + 2 + width // 2)


@inner
def build(state: State, question: Question) -> None:
    """Give a question whose width and seats are set its sums and boxes, and count its crowd."""
    question.sums_at = blocks.allocate(state, question, sums_words(question.width))
    boxes.allocate(state, question, cutoff_of(question))
    recount(state, question)


@inner
def dismantle(state: State, question: Question) -> None:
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
    tally, table = tally_of(state, question), seats.seats_of(state, question)
    fill(
        state.blocks[question.sums_at + 1 :][: len(tally) + _plain_sums_words(question.width)], 0.0
    )
    question.crowd = 0
    for slot in range(len(table)):
        row = row_to_stand(state, question, table[slot])
        counted = count(state, question, row, tally, whole(1))
        table[slot].standing = row if counted else NONE
        if counted:
            question.crowd += 1
            _count_plainly(state, question, row, whole(1))
    state.blocks[question.sums_at] = pools.total_weight(tally)
    _refit_all(state, question)


@hot
def replace(state: State, question: Question, slot: int, row: int) -> None:
    """Let a row stand in a slot, in place of whatever did. NONE or a withdrawal empties it."""
    seat, width = seats.seats_of(state, question)[slot], int(question.width)
    tally, old = tally_of(state, question), int(seat.standing)
    counted = count(state, question, row, tally, whole(1))
    seat.standing = row if counted else NONE
    if question.expiring:
        expiry.note_replaced(state, question, slot, whole(old), whole(seat.standing))
    if counted:
        forecast = state.numbers[row : row + width]
        question.crowd += 1
        _count_plainly(state, question, row, whole(1))
        boxes.add(state, question, slot, forecast)
        if width > 2:
            hull.note_arrival(proof_of(state, question), forecast)
    peak = max(state.blocks[question.sums_at], pools.total_weight(tally))
    state.blocks[question.sums_at] = peak
    if old >= 0:
        forecast = state.numbers[old : old + width]
        count(state, question, old, tally, whole(-1))
        question.crowd -= 1
        _count_plainly(state, question, whole(old), whole(-1))
        boxes.remove(state, question, slot, forecast)
        if width > 2:
            hull.note_departure(proof_of(state, question), slot)
        if question.crowd == 0:
            fill(state.blocks[question.sums_at : question.sums_at + 1 + len(tally)], 0.0)
        elif pools.total_weight(tally) < CANCELLED * peak:
            recount(state, question)


@inner
def count(state: State, question: Question, row: int, tally: Floats, sign: int) -> bool:
    """Count a row into a tally and panel, or with a sign of -1, out. False if it does not count."""
    weight = sign * weight_of(state, question, row)
    if weight:
        forecast = state.numbers[row : row + question.width]
        pools.count(tally, forecast, weight)
        panel = tally[pools.tally_size(question.width) :]
        consensus.count(panel, forecast, weight, state.rows[row].stamp)
    return weight != 0


@hot
def weight_of(state: State, question: Question, row: int) -> float:
    """A row's weight under the rules: the same every time, and 0 if it is not to be counted."""
    if row < 0 or state.rows[row].kind == WITHDRAWAL_ROW:
        return 0.0
    header, width, control = state.rows[row], question.width, state.control[0]
    weight, factor = 1.0, state.forecasters[header.forecaster].factor
    if header.size >= HEADER + width + 2:
        weight = state.numbers[row + width]
        factor *= _group_factor(state.groups, state.numbers[row + width + 1])
    if factor == 0:
        return 0.0
    if control.certainty:
        factor *= weights.certainty_of(state.numbers[row : row + width])
    if control.recency:
        factor *= weights.recency_of((header.ts - question.opened_at) / SECOND)
    if control.accuracy:
        factor *= skill.accuracy_factor(header.stamp)
    return float(max(weight * factor, LIGHTEST))


@inner
def _group_factor(groups: Floats, group: float) -> float:
    low, high = 0, len(groups) // 2
    while low < high:
        middle = (low + high) // 2
        if groups[2 * middle] == group:
            return float(groups[2 * middle + 1])
        if groups[2 * middle] < group:
            low = middle + 1
        else:
            high = middle
    return 1.0


@inner
def _refit_all(state: State, question: Question) -> None:
    boxes.refit_all(state, question)
    for leaf in range(boxes.leaves_of(question) if question.expiring else 0):
        expiry.refit(state, question, leaf)
    if question.width > 2:
        hull.forget(proof_of(state, question))


@inner
def distance(state: State, question: Question, vote: Floats, enough: float) -> float:
    """The vote's distance from the hull; or, where that is under `enough`, a bound under it."""
    tree = boxes.boxes_of(state, question)
    if question.width == 2:
        return hull.interval_distance(vote[0], tree[0], tree[2])
    first = question.seats_at // SEAT_WORDS
    cloud = hull.Cloud(state.numbers, state.standing[first : first + question.slots], tree)
    workspace = state.scratch[0].solver[:]
    return hull.nearest(cloud, vote, proof_of(state, question), workspace, np.float64(enough))


@hot
def is_beyond(state: State, question: Question, vote: Floats, threshold: float) -> bool:
    """Whether the vote is at least this far from the hull. The last proof mostly settles it."""
    if question.width == 2:
        tree = boxes.boxes_of(state, question)
        return hull.interval_distance(vote[0], tree[0], tree[2]) >= threshold
    proof = proof_of(state, question)
    if hull.upper_bound(proof, vote) < threshold:
        return False
    if hull.lower_bound(proof, vote) >= threshold:
        return True
    # Going on to half the threshold leaves an anchor that outlasts many more events.
    return distance(state, question, vote, threshold / 2) >= threshold
