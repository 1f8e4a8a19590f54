"""An *escape*: the vote has left the convex hull of the forecasts (Parunak et al. 2013).

It opens beyond the margin and closes only back inside the hull, so that it does not flap.
"""

from hullwatch import pools
from hullwatch._native.compiled import hot
from hullwatch.engine.state import crowd
from hullwatch.engine.state.layout import NONE, STILL_OPEN, Question, State, reason
from hullwatch.events import TOLERANCE

_RETURNED, _SWITCHED = reason("returned"), reason("switched")


@hot
def opens_towards(state: State, question: Question, part: int) -> int:
    vote = crowd.pool_for_alert(state, question, part, pools.VOTE)
    favourite, margin = pools.sole_favourite(vote), state.control[0].margin
    if favourite >= 0 and crowd.is_beyond(state, question, part, vote, margin + TOLERANCE):
        return favourite
    return NONE


@hot
def reason_to_close(state: State, question: Question, part: int, outcome: int) -> int:
    vote = crowd.pool_for_alert(state, question, part, pools.VOTE)
    if not crowd.is_beyond(state, question, part, vote, TOLERANCE):
        return _RETURNED
    return _SWITCHED if vote[outcome] <= pools.favourite_floor(vote) else STILL_OPEN
