"""Find the questions on which a forecaster has a seat, without searching them all.

Each forecaster has a linked list of questions, in one array with a fixed amount of room. Links are
never removed, so a listed question has to be checked. Once the array has overflowed it is built
anew when next needed, with room for as many again; an engine that never erases has none.
"""

import numpy as np

from hullwatch._native.arrays import Flags, Integers
from hullwatch._native.compiled import kernel
from hullwatch.engine.state import seats
from hullwatch.engine.state.layout import State
from hullwatch.engine.state.memory import Memory


def questions_of(memory: Memory, forecaster: int) -> Integers:
    """In order of their numbers."""
    if memory.control.seat_links > len(memory.state.seat_links):
        memory.renew_seat_links(2 * int(memory.forecasters["seats"].sum()))
        memory.control.seat_links = memory.forecasters["links"][:] = 0
        _link_all(memory.state)
    listed = np.empty(memory.forecasters[forecaster].links, np.int64)
    _follow(memory.state, forecaster, listed)
    return seated_on(memory, forecaster, np.unique(listed))


def seated_on(memory: Memory, forecaster: int, numbers: Integers) -> Integers:
    """Those of these questions where the forecaster has a seat."""
    seated = np.zeros(len(numbers), np.bool_)
    _find_seats(memory.state, forecaster, numbers, seated)
    return numbers[seated]


@kernel
def _link_all(state: State) -> None:
    for number in range(len(state.questions)):
        table = seats.seats_of(state, state.questions[number])
        for slot in range(len(table)):
            if table[slot].forecaster > 0:
                seats.note_seat(state, state.questions[number], int(table[slot].forecaster))


@kernel
def _follow(state: State, forecaster: int, listed: Integers) -> None:
    at = state.forecasters[forecaster].last_link
    for i in range(len(listed)):
        listed[i], at = state.seat_links[at].question, state.seat_links[at].previous


@kernel
def _find_seats(state: State, forecaster: int, numbers: Integers, seated: Flags) -> None:
    for i in range(len(numbers)):
        table = seats.seats_of(state, state.questions[numbers[i]])
        if len(table):
            seated[i] = table[seats.find(table, forecaster)].forecaster == forecaster
