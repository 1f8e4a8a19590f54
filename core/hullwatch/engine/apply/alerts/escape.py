"""An *escape*: the vote has left the convex hull of the forecasts (Parunak et al. 2013).

It opens beyond the margin and closes only back inside the hull, so that it does not flap.
"""

from hullwatch import pools
from hullwatch._native.arrays import Floats
from hullwatch._native.compiled import hot, view
from hullwatch.engine.state import crowd
from hullwatch.engine.state.layout import NONE, STILL_OPEN, Question, State, reason
from hullwatch.events import TOLERANCE

_RETURNED, _SWITCHED = reason("returned"), reason("switched")


@hot
def opens_towards(state: State, question: Question) -> int:
    vote = _vote(state, question)
    favourite, margin = pools.sole_favourite(vote), state.control[0].margin
    if favourite >= 0 and crowd.is_beyond(state, question, vote, margin + TOLERANCE):
        return favourite
    return NONE


@hot
def reason_to_close(state: State, question: Question, outcome: int) -> int:
    vote = _vote(state, question)
    if not crowd.is_beyond(state, question, vote, TOLERANCE):
        return _RETURNED
    return _SWITCHED if vote[outcome] <= pools.favourite_floor(vote) else STILL_OPEN


@view
def _vote(state: State, question: Question) -> Floats:
    vote = state.scratch[0].alert_pool[: question.width]
    pools.read_pool(crowd.tally_of(state, question), pools.VOTE, vote)
    return vote
