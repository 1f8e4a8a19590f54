"""Call the pools that users have written, on the crowds that `groups` has copied for them."""

import logging
from collections import Counter

import numpy as np

from hullwatch._native.arrays import Floats
from hullwatch.checks import normalise
from hullwatch.engine.publish.groups import COPY_HEADER
from hullwatch.engine.state.memory import Memory
from hullwatch.numeric.levels import LARGEST
from hullwatch.rules import POOLS, Rules, load_pool

log = logging.getLogger("hullwatch")


class OwnPools:
    """One that raises or returns nonsense is counted, logged the first time, and left as null."""

    def __init__(self, rules: Rules) -> None:
        named = [(i, name) for i, name in enumerate(rules.pools) if name not in POOLS]
        self._pools = [(i, name, load_pool(name)) for i, name in named]
        self._logged: set[str] = set()
        self.failures = Counter[str]()

    def answer(self, memory: Memory) -> None:
        at, end = 0, memory.control.crowd_words
        while at < end:
            target, size, length, numeric = map(int, memory.crowds[at : at + COPY_HEADER])
            at += COPY_HEADER
            crowd = memory.crowds[at : at + size * (2 + length)].reshape(size, -1)
            at += crowd.size
            crowd = crowd[crowd[:, 0].argsort()]  # as they arrived, wherever their seats are
            for i, name, function in self._pools:
                try:
                    answer = function(crowd[:, 2:].copy(), crowd[:, 1].copy())
                    pooled = _checked(answer, length, numeric=bool(numeric))
                    memory.figures[target + i * length :][:length] = pooled
                except (Exception, SystemExit) as error:
                    self._note_failure(name, error)
        memory.control.crowd_words = 0

    def _note_failure(self, name: str, error: BaseException) -> None:
        self.failures[name] += 1
        if name not in self._logged:
            self._logged.add(name)
            log.warning("the pool %s failed, and is null where it does: %.300r", name, error)


def _checked(answer: object, length: int, *, numeric: bool) -> Floats:
    pooled = np.array(answer, np.float64)
    if pooled.shape != (length,):
        raise ValueError(f"it returned the shape {pooled.shape}, and not {length} numbers")
    if numeric and not ((np.abs(pooled) <= LARGEST).all() and (np.diff(pooled) >= 0).all()):
        raise ValueError("it returned values that fall, or are not finite")
    if not numeric and not normalise(pooled):
        raise ValueError("it returned numbers that are not probabilities with a sum of 1")
    return pooled
