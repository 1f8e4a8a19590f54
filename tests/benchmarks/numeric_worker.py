"""One worker on numeric questions: a backlog of small crowds, and revisions in a huge one."""

import time

import numpy as np

from hullwatch.numeric.levels import LEVELS, SCORES
from tests.benchmarks import inputs
from tests.benchmarks.servers import stacks
from tests.benchmarks.tables import heading, row, short
from tests.benchmarks.worker import applied, drain
from tests.stack import wait_until

REVISIONS, PAUSE = 1000, 0.005


def forecasts(questions, forecasters, seed=0):
    """23 quantiles each, as a forecast hub has them."""
    rng, levels = np.random.default_rng(seed), list(map(str, LEVELS))
    middles, spreads = rng.normal(500, 50, (len(questions), 1)), rng.uniform(10, 80, len(questions))
    values = (middles + np.outer(spreads, SCORES)).round(2)
    return inputs.lines(
        {
            "question_id": f"q{question}",
            "forecaster_id": f"f{forecaster}",
            "quantiles": dict(zip(levels, given.tolist(), strict=True)),
        }
        for question, forecaster, given in zip(questions, forecasters, values, strict=True)
    )


def crowds_of_forty(size):
    """A hub's round: each model in turn forecasts all of the round's 1,000 questions."""
    rounds, place = np.divmod(np.arange(size), 40_000)
    return forecasts(1000 * rounds + place % 1000, place // 1000)


def mean_delay(stack, crowd):
    """From a revision's record to the end of its commit, while they come 200 a second."""
    stack.send(forecasts([0] * crowd, range(crowd)))
    worker, producer = stack.worker(), stack.producer()
    wait_until(lambda: applied(worker) == crowd, "the crowd")
    totals = "end_to_end_latency_seconds_sum", "end_to_end_latency_seconds_count"
    before = np.array(list(map(worker.metric, totals)))
    for line in forecasts([0] * REVISIONS, np.arange(REVISIONS) * 7919 % crowd, seed=1):
        stack.send([line], producer=producer)
        time.sleep(PAUSE)
    wait_until(lambda: applied(worker) == crowd + REVISIONS, "the revisions")
    seconds, commits = list(map(worker.metric, totals)) - before
    return seconds / commits


def main():
    with stacks() as fresh:
        heading("worker, 23 quantiles in crowds of 40", "events/s")
        for size in 120_000, 1_200_000:
            with fresh() as stack:
                rate, _ = drain(stack, crowds_of_forty(size), "murmur2_random")
            row(f"{size:,}", f"{round(rate, -3):,.0f}")
        heading("worker, revisions in a numeric crowd", "mean delay")
        for crowd in 40, 100_000:
            with fresh(1) as stack:
                row(f"{crowd:,}", short(mean_delay(stack, crowd)))
