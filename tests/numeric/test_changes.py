"""What a change of scale, or a busy group, must leave as it was."""

import numpy as np
import pytest

from hullwatch.engine.state import sorted_crowd
from hullwatch.engine.state.members import EVERYONE
from hullwatch.numeric import ranks
from hullwatch.rules import Rules
from tests.core.driving import fed, feed, forecast


@pytest.mark.parametrize("value", [3, 5, 9, 10, 0.1, 2.3e-7, 500, 1767225600, 4e15])
def test_a_value_at_a_threshold_is_still_there_after_leaving_a_log_scale(value):
    declare = {"type": "question", "question_id": "q"}
    engine = fed(
        declare | {"numeric": {"scale": "log"}, "thresholds": [value]},
        *(forecast(who, value=value) for who in "abc"),
        declare | {"numeric": {"scale": "linear"}},
        {"type": "resolve", "question_id": "q", "value": value},
    )
    numeric = engine.aggregate("q").numeric
    assert numeric.thresholds[0].average == 0
    assert numeric.scores.median.wis == 0
    assert numeric.scores.median.covered == {"50": True, "90": True}


def test_a_busy_group_does_not_have_the_whole_crowd_sorted_again():
    few, most = sorted_crowd.WORTH_AN_INDEX, 2000
    values = np.random.default_rng(0).normal(size=most + few + 600).tolist()
    bots = {who: values.pop() for who in range(few)}
    engine = fed(
        *(forecast(f"human {who}", value=values.pop()) for who in range(most)),
        *(forecast(who, value=value, group="bots") for who, value in bots.items()),
        rules=Rules(publish_groups=("bots",)),
    )
    engine.aggregate("q")

    def join_and_revise(people):
        said = {who: values.pop() for who in people}
        bots.update(said)
        feed(engine, *(forecast(who, value=value, group="bots") for who, value in said.items()))
        median = engine.aggregate("q").by_group["bots"].median
        assert median == pytest.approx([np.median(list(bots.values()))] * len(median))
        state = engine._context.memory.state
        question = state.questions[0]
        offsets = (state.cells[question.ranks_at + 2 * (1 + group)] for group in (EVERYONE, 0))
        return [state.cells[question.ranks_at + at + ranks._BUILT_WITH] for at in offsets]

    assert join_and_revise(range(few - 100, few + 20)) == [most + few, few + 20]
    assert join_and_revise(range(few + 20, few + 420)) == [most + few + 420, few + 420]  # no room
