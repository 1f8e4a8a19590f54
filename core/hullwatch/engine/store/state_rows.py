"""A STATE_ROW: the words of a question's StoredQuestion and then its watch, less the blank ones.

Most are blank, and a busy question is saved again and again. So each 64 words become a mask, with a
bit from the lowest up for each that is not blank, followed by just those.
"""

from hullwatch._native.arrays import Integers
from hullwatch._native.compiled import hot, inner, whole
from hullwatch.engine.state.stored_layout import STORED_WORDS, StoredQuestion
from hullwatch.times import NEVER, NO_TIME

_BITS = 64


def _blank_question() -> Integers:
    blank = StoredQuestion.zeros(1)
    for field in "closes_at", "resolved_at":
        blank[field][:] = NEVER
    for field in "reveal_at", "clock":
        blank[field][:] = NO_TIME
    return blank.view("i8")


_BLANK = _blank_question()  # a watch's blank is 0


@hot
def _blank(position: int) -> int:
    return whole(_BLANK[position] if position < STORED_WORDS else 0)


@inner
def pack(question: Integers, watch: Integers, payload: Integers) -> int:
    """Return its size."""
    at = size = mask_at = 0
    for position in range(STORED_WORDS + len(watch)):
        if position % _BITS == 0:
            payload[at], mask_at, at = 0, at, at + 1
        word = question[position] if position < STORED_WORDS else watch[position - STORED_WORDS]
        if word != _blank(position):
            payload[mask_at] |= whole(1) << position % _BITS
            payload[at], at, size = word, at + 1, at + 1
    return size


@inner
def unpack(payload: Integers, first: int, target: Integers) -> bool:
    """Fill the target with the words from this position on. Say whether any more are not blank."""
    at = mask = position = 0
    while position < first + len(target) or at < len(payload):
        if position % _BITS == 0:
            mask, at = payload[at] if at < len(payload) else 0, at + 1
        word = _blank(position)
        if mask >> position % _BITS & 1 and at < len(payload):
            if position >= first + len(target):
                return True
            word, at = payload[at], at + 1
        if first <= position < first + len(target):
            target[position - first] = word
        position += 1
    return False
