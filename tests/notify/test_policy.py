import json

import pytest

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.notify.messages import read_notice
from hullwatch_worker.notify.policy import LONGEST_PAUSE, PATIENCE, Case
from hullwatch_worker.notify.receivers import receivers_of
from tests.notify.receiver import alert

NOON = 1_800_000_000


def receiver(**options):
    given = {f"notify_{name}": value for name, value in options.items()}
    url = "http://127.0.0.1/"
    return receivers_of(Settings(notify_url=url, notify_format="slack", **given))[0]


def heard(minutes, **options):
    """A case after an opening, a closing, an opening and so on, published at these minutes."""
    case = Case()
    for offset, minute in enumerate(minutes):
        record = alert("q", state="closed" if offset % 2 else "opened", ts="2027-01-15T08:00:00Z")
        case.hear(read_notice(json.dumps(record)), offset, NOON + 60 * minute, receiver(**options))
    return case


@pytest.mark.parametrize(
    ("minutes", "told"),
    [
        ([0, 1, 2, 3, 4, 5], [0, 1]),
        ([0, 1, 60, 61], [0, 1, 2, 3]),
        ([0, 1, 2, 59, 60], [0, 1, 4]),
        ([0, 1, 2, 70], [0, 1, 2, 3]),  # still open when the cooldown ended
        ([0, 1, 2, 70, 119], [0, 1, 2, 3]),  # which began the next one
        ([0, 1, 2, 70, 120], [0, 1, 2, 3, 4]),
    ],
)
def test_a_question_opens_once_a_cooldown_and_each_told_opening_is_closed(minutes, told):
    assert heard(minutes).outbox == told


def test_with_no_cooldown_all_is_told_even_if_a_workers_clock_is_behind():
    assert heard([5, 5, 4, 4], cooldown=0).outbox == [0, 1, 2, 3]


def test_a_case_is_forgotten_only_when_nothing_is_owed_and_the_cooldown_is_over():
    still_open, closed = heard([0]), heard([0, 1])
    assert not closed.spent(NOON + 9999, receiver())
    for case in still_open, closed:
        while case.outbox:
            case.settle()
    assert not still_open.spent(NOON + 9999, receiver())
    assert not closed.spent(NOON + 3599, receiver())
    assert closed.spent(NOON + 3600, receiver())


def test_a_refused_message_waits_longer_each_time_until_patience_ends():
    case, now, pauses = heard([0]), NOON, []
    while not case.hopeless(now):
        assert case.sendable(now)
        case.set_aside(now)
        assert not case.sendable(now)
        pauses.append(case.due(receiver()) - now)
        now += pauses[-1]
    assert pauses[:5] == [1, 1, 2, 4, 8]
    assert max(pauses) == LONGEST_PAUSE
    assert PATIENCE < sum(pauses) <= PATIENCE + LONGEST_PAUSE
