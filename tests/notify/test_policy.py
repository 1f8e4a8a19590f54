import json
import time

import pytest

from hullwatch_worker.notify.messages import read_notice
from hullwatch_worker.notify.policy import (
    DIGEST_DELAY,
    DIGEST_INTERVAL,
    LONGEST_PAUSE,
    PATIENCE,
    HourlyLimit,
    QuestionState,
)
from tests.notify.receiver import alert, receiver

NOON = 1_800_000_000


def after(records, question=None, reason=None, **options):
    """A question after records, each (minute published, version, state, kind), from offset 0."""
    question = question or QuestionState()
    for offset, (minute, version, state, kind) in enumerate(records):
        record = alert("q", version, state, ts="2027-01-15T08:00:00Z", kind=kind, reason=reason)
        record["alert_id"] += "" if kind == "escape" else f":{kind}"
        notice = read_notice(json.dumps(record))
        question.take(notice, offset, NOON + 60 * minute, receiver(**options))
    return question


def heard(minutes, **options):
    """After an opening, a closing, an opening and so on, published at these minutes."""
    states = "opened", "closed"
    return after([(m, n // 2, states[n % 2], "escape") for n, m in enumerate(minutes)], **options)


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


def test_alerts_at_different_thresholds_neither_hold_back_nor_close_one_another():
    question = QuestionState()
    for offset, (version, state, at) in enumerate(
        [(5, "opened", 500), (5, "opened", 600), (5, "closed", 500), (9, "opened", 500)]
    ):
        record = alert("q", version, state, alert_id=f"q:{version}:{at}", threshold=at)
        question.take(read_notice(json.dumps(record)), offset, time.time(), receiver())
    assert question.outbox == [0, 1, 2]
    assert [one.held for one in question.open_alerts.values()] == [None, 3]


@pytest.mark.parametrize(("tags", "told"), [(["flu", "uk"], True), (["us"], False), ([], False)])
def test_a_receiver_with_tags_hears_of_questions_with_one_and_of_their_closing(tags, told):
    question, wanted = QuestionState(), receiver(tags=("uk", "eu"))
    for offset, record in enumerate([alert("q", tags=tags), alert("q", state="closed")]):
        question.take(read_notice(json.dumps(record)), offset, time.time(), wanted)
    assert question.outbox == [0, 1] * told


def test_with_no_cooldown_all_is_told_even_if_a_workers_clock_is_behind():
    assert heard([5, 5, 4, 4], cooldown=0).outbox == [0, 1, 2, 3]


def test_a_question_is_forgotten_only_when_nothing_is_owed_and_the_cooldown_is_over():
    still_open, closed = heard([0]), heard([0, 1])
    assert not closed.spent(NOON + 9999, receiver())
    for question in still_open, closed:
        while question.outbox:
            question.settle()
    assert not still_open.spent(NOON + 9999, receiver())
    assert not closed.spent(NOON + 3599, receiver())
    assert closed.spent(NOON + 3600, receiver())


def test_a_refused_message_waits_longer_each_time_until_patience_ends():
    question, now, pauses = heard([0]), NOON, []
    while not question.hopeless(now):
        assert question.sendable(now)
        question.set_aside(now)
        assert not question.sendable(now)
        pauses.append(question.due(receiver()) - now)
        now += pauses[-1]
    assert pauses[:5] == [1, 1, 2, 4, 8]
    assert max(pauses) == LONGEST_PAUSE
    assert PATIENCE < sum(pauses) <= PATIENCE + LONGEST_PAUSE


def test_alerts_of_different_kinds_are_open_together_and_each_is_closed():
    kinds = "escape", "shift", "move"
    records = [(0, 5, state, kind) for state in ("opened", "closed") for kind in kinds]
    assert after(records).outbox == [0, 1, 2, 3, 4, 5]


def test_a_receiver_hears_only_of_its_kinds_and_keeps_nothing_of_the_others():
    opened = [(0, 5, "opened", kind) for kind in ("escape", "shift", "move")]
    question = after(opened, kinds=("shift",))
    assert (question.outbox, list(question.last_opening)) == ([1], ["shift"])
    closed = [(1, 5, "closed", kind) for kind in ("shift", "escape", "move")]
    assert after(closed, question, kinds=("move",)).outbox == [1, 0]  # it is still owed


@pytest.mark.parametrize(
    ("kind", "reason", "told_in_slack"),
    [
        ("move", "settled", [0]),
        ("move", "switched", [0]),
        ("move", "resolved", [0, 1]),
        ("shift", "settled", [0, 1]),
    ],
)
def test_people_are_not_told_that_a_move_has_aged_but_programs_are(kind, reason, told_in_slack):
    records = [(0, 5, "opened", kind), (60, 5, "closed", kind)]
    question = after(records, reason=reason, format="slack")
    assert (question.outbox, question.open_alerts) == (told_in_slack, {})
    assert after(records, reason=reason).outbox == [0, 1]


def test_a_closing_is_owed_only_for_its_own_alert():
    question = after([(0, 1, "opened", "escape"), (1, 0, "closed", "shift")])
    assert question.outbox == [0]
    assert len(question.open_alerts) == 1


def test_another_kinds_records_leave_a_held_alert_held():
    flap = [(0, 1, "opened", "escape"), (1, 1, "closed", "escape"), (2, 2, "opened", "escape")]
    question = after([*flap, (3, 3, "opened", "move"), (4, 3, "closed", "move")])
    assert question.outbox == [0, 1, 3, 4]
    question.release(NOON + 3600, receiver())
    assert question.outbox == [0, 1, 3, 4, 2]


def test_open_alerts_of_one_kind_are_released_a_cooldown_apart():
    question = after([(0, version, "opened", "escape") for version in range(3)])
    for hours, told in enumerate([[0], [0, 1], [0, 1, 2]]):
        question.release(NOON + 3600 * hours, receiver())
        assert question.outbox == told


def test_no_hour_has_more_messages_than_the_limit():
    limit, sent, default = HourlyLimit(), [], receiver()
    for now in range(NOON + 59, NOON + 4 * 3600, 7):
        if not limit.reached(now, default):
            limit.count(now)
            sent.append(now)
    assert len(sent) == 4 * 60
    assert all(later - sooner >= 3600 for sooner, later in zip(sent, sent[60:], strict=False))
    assert len(limit.delivered) <= 61
    assert not limit.reached(sent[-1], receiver(max_per_hour=0))


def test_the_first_digest_comes_soon_and_the_next_after_an_interval():
    assert HourlyLimit().digest_due(NOON) == NOON + DIGEST_DELAY
    assert HourlyLimit(last_digest=NOON).digest_due(NOON + 1) == NOON + DIGEST_INTERVAL
