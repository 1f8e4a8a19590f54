"""Call the compiled mathematics from Python, and make crowds to call it with."""

import numpy as np

from hullwatch._native.compiled import kernel
from hullwatch.learning import numeric as learning
from hullwatch.numeric import pools, ranks
from hullwatch.numeric.library import _pool_members
from hullwatch.numeric.pools import Members
from hullwatch.rules import POOLS
from tests.numeric import plain

SHAPES = "normal", "points", "counts", "wild", "one value", "magnitudes"


def make_crowd(shape, size, random):
    centres, widths = random.normal(size=(size, 1)), random.lognormal(size=(size, 1))
    crowd = centres + widths * plain.Z
    if shape == "points":
        return np.round(3 * centres) + 0 * crowd + 0.0
    if shape == "counts":
        return np.round(np.maximum(2 * crowd, 0))
    if shape == "wild":
        return crowd * random.choice([1, 1, 1, 1, 1000, 4e46], (size, 1))
    if shape == "one value":
        return 7 + crowd * (random.random((size, 1)) < 0.1)
    return 10 ** np.clip(20 * crowd, -300, 100) if shape == "magnitudes" else crowd


def members_of(crowd, weights=None, skills=None):
    ones = np.ones(len(crowd))
    weights, skills = (ones if x is None else np.array(x, float) for x in (weights, skills))
    return Members(np.ravel(crowd), np.arange(len(crowd)) * np.shape(crowd)[1], weights, skills)


def workspace_for(size):
    return np.full(pools.workspace_size(size), np.nan)


def pool(crowd, weights=None, skills=None, blend=(0.0,) * 6):
    out = np.empty(pools.POOLED)
    _pool_members(
        members_of(crowd, weights, skills), workspace_for(len(crowd)), np.array(blend), out
    )
    return out.reshape(5, -1)


@kernel
def _lesson(members, value, workspace, totals, credits, blend, log_skills):
    taught = learning.lesson(members, blend, value, workspace, totals, credits)
    learning.fit(totals, blend)
    for i in range(len(log_skills)):
        log_skills[i] = learning.log_skill(credits[i * learning.CREDIT :])
    return taught


def lesson(crowd, value, weights=None, skills=None):
    """The totals and credits, and the blend and log skills that they alone give; or None."""
    n, members = len(crowd), members_of(crowd, weights, skills)
    totals, credits = np.full(learning.TOTALS, -1), np.full(n * learning.CREDIT, -1)
    blend, log_skills = np.zeros(6), np.empty(n)
    if _lesson(members, float(value), workspace_for(n), totals, credits, blend, log_skills):
        return totals, credits.reshape(n, -1), blend, log_skills
    return None


@kernel
def _build(block, cells, members, workspace):
    ranks.build(block, cells, members, workspace)


@kernel
def _note(block, cells, crowd, weights, skills, sign):
    for i in range(len(crowd)):
        ranks.note(block, cells, crowd[i], weights[i], skills[i], sign)
    return ranks.is_stale(cells)


@kernel
def _read(block, cells, blend, out):
    ranks.pool(block, cells, blend, out)


class Index:
    def __init__(self, crowd, weights=None, skills=None):
        self.members = members_of(crowd, weights, skills)
        self.block, self.workspace = (
            np.full(ranks.size(len(crowd)), np.nan),
            workspace_for(len(crowd)),
        )
        self.build()

    def build(self):
        _build(self.block, self.block.view(np.int64), self.members, self.workspace)

    def note(self, crowd, weights, skills, sign):
        """Whether it is then stale."""
        return _note(self.block, self.block.view(np.int64), crowd, weights, skills, sign)

    def pool(self, blend=(0.0,) * 6):
        out = np.empty(pools.POOLED)
        _read(self.block, self.block.view(np.int64), np.array(blend), out)
        return out.reshape(5, -1)


@kernel
def _extra_pool(which, members, is_numeric, log, workspace, out):
    pools.extra_pool(which, members, len(out), is_numeric, log, workspace, out)


def extra_pool(name, crowd, weights, is_numeric, log=False):
    out, members = np.empty(crowd.shape[1]), members_of(crowd, weights)
    _extra_pool(POOLS.index(name), members, is_numeric, log, workspace_for(len(crowd)), out)
    return out
