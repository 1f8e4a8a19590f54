"""No topic may have a policy under which Kafka drops records that are still needed."""

import asyncio
import logging

import pytest

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.kafka import lookups
from tests.stack import Stack, wait_until
from tests.topics.helpers import NAMES, count_risks, make, own_config, prepare, printed, settings_of

COMPACTED = "aggregates", "scores", "changelog", "lessons"


@pytest.fixture
def empty(kafka, redis, namespace, tmp_path):
    return Stack(kafka, redis, namespace, tmp_path, partitions=0)


@pytest.mark.parametrize("name", NAMES)
def test_a_topic_made_with_the_wrong_policy_is_refused_by_name(empty, name):
    wrong, right = ("delete", "compact") if name in COMPACTED else ("compact", "delete")
    empty.create(name, 1, cleanup_policy=wrong)
    with pytest.raises(
        HullwatchError, match=rf"\.{name} has cleanup.policy={wrong}; it must be {right}"
    ):
        prepare(empty, partitions=1)


def test_an_aggregates_topic_made_with_no_policy_is_given_ours(empty):
    make(empty, "aggregates", 1)
    prepare(empty, partitions=1)
    assert own_config(empty, "aggregates")["cleanup.policy"] == "compact"


def test_many_groups_and_pools_need_room_in_the_aggregates_topic(empty):
    empty.create("aggregates", 1, cleanup_policy="compact", max_message_bytes=1 << 19)
    prepare(empty, partitions=1)
    with pytest.raises(HullwatchError, match=r"aggregates has max\.message\.bytes=524288"):
        prepare(empty, partitions=1, publish_groups=("people", "bots"))


def test_commands_write_to_no_topic_that_would_drop_their_records(empty):
    empty.create("events", 1, cleanup_policy="compact,delete")
    empty.create("notified", 1, cleanup_policy="compact,delete")
    with pytest.raises(HullwatchError, match=r"events has cleanup\.policy=compact,delete"):
        asyncio.run(lookups.find_inlet(settings_of(empty), create=True))
    with pytest.raises(HullwatchError, match=r"notified has cleanup\.policy=compact,delete"):
        asyncio.run(lookups.ensure_compacted(settings_of(empty), empty.topic("notified")))


def test_the_topics_made_are_those_printed_and_leave_no_policy_to_the_broker(empty, caplog):
    prepare(empty)
    lines = printed("--namespace", empty.namespace, "--replicas", "1")
    for name, line in zip(NAMES, lines, strict=False):
        config = own_config(empty, name)
        command, *settings = line.split(" --config ")
        count = len(empty.partitions(name))
        assert command.endswith(f" {empty.topic(name)} --partitions {count} --replication-factor 1")
        assert dict(setting.split("=") for setting in settings) == config
        assert config["cleanup.policy"] == ("compact" if name in COMPACTED else "delete")
    assert count_risks(empty) == 0
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_a_retention_that_nobody_chose_is_a_risk(empty, caplog):
    make(empty, "events", 2)
    assert prepare(empty).homes == 2
    assert "fewer partitions (2) than the partitions setting (4)" in caplog.text
    assert count_risks(empty) == 1
    assert "events has the broker's retention.ms=604800000" in caplog.text
    empty.configure("events", retention_ms=604800000)
    wait_until(lambda: count_risks(empty) == 0, "the chosen retention to be accepted")


def test_retention_settings_apply_to_new_and_old_topics_and_change_nothing_else(empty):
    def kept(name):
        return own_config(empty, name)["retention.ms"]

    empty.create("events", 4, max_message_bytes=2_000_000)
    prepare(empty, keep_alerts="2h")
    assert (kept("events"), kept("alerts")) == ("-1", "7200000")
    assert own_config(empty, "alerts")["segment.ms"] == "86400000"

    prepare(empty, keep_events="30d")
    expected = {"retention.ms": "2592000000", "segment.ms": "86400000"}
    expected["max.message.bytes"] = "2000000"
    wait_until(lambda: own_config(empty, "events") == expected, "the new retention")
    assert kept("alerts") == "7200000"
    assert count_risks(empty) == 0
