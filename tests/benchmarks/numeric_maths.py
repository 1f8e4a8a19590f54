"""The compiled mathematics of numeric questions, without the engine around it."""

from functools import partial

import numpy as np

from hullwatch import numeric
from hullwatch._native.compiled import kernel
from hullwatch.learning import numeric as learning
from hullwatch.numeric import conversions, pools
from tests.benchmarks.tables import heading, row, seconds, short
from tests.numeric.driving import Index, make_crowd, members_of, workspace_for


@kernel
def convert_each(form, stack, out):
    for i in range(len(stack)):
        conversions.convert(form, stack[i], 0.0, np.inf, False, out)


@kernel
def each_crowd(everyone, size, teach, workspace, out, sums):
    numbers, starts, ones, _ = everyone
    for first in range(0, len(starts), size):
        members = pools.Members(numbers, starts[first : first + size], ones[:size], ones[:size])
        if teach:
            learning.lesson(members, ones, 0.5, workspace, sums, sums[learning.TOTALS :])
        else:
            pools.pool(members, ones, workspace, out)


def best_on_copies(work, array):
    return min(seconds(partial(work, array.copy())) for _ in range(4))


def main():
    random, out = np.random.default_rng(0), np.empty(pools.POOLED)
    heading("numeric forecast", "to convert")
    for name, form, given in (
        ("23 quantiles", conversions.QUANTILES, np.repeat(numeric.LEVELS, 2)),
        ("3 quantiles", conversions.QUANTILES, np.repeat([0.1, 0.5, 0.9], 2)),
        ("a CDF of 201 points", conversions.CDF, np.tile(np.linspace(0, 1, 201), 2)),
        ("4,000 samples", conversions.SAMPLES, random.random(4000)),
    ):
        stack = np.tile(given, (400_000 // len(given), 1))
        row(name, short(best_on_copies(partial(convert_each, form, out=out), stack) / len(stack)))

    crowd = make_crowd("normal", 100_000, random)
    heading("numeric crowd", "to pool", "to learn from")
    for size in 8, 40, 1000, 100_000:
        sums = np.zeros(learning.TOTALS + size * learning.CREDIT, np.int64)
        work = partial(each_crowd, members_of(crowd), size)
        took = (seconds(partial(work, t, workspace_for(size), out, sums), 3) for t in (False, True))
        row(f"{size:,}", *(short(t * size / len(crowd)) for t in took))

    heading("index of 100,000", "to build", "to note a forecast", "to pool after 10,000 of those")
    index, more, ones = Index(crowd), make_crowd("normal", 10_000, random), np.ones(10_000)
    index.note(more[:0], ones, ones, 1)
    build, note = seconds(index.build, 3), seconds(partial(index.note, more, ones, ones, 1))
    row("", short(build), short(note / len(more)), short(seconds(index.pool, 5)))
