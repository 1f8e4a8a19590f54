"""First starts on clusters that refuse settings, create topics unasked, or lack a broker."""

import pytest

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.local import Kafka, scratch_directory
from tests.faults.rig import Rig
from tests.stack import Stack, wait_until
from tests.topics.helpers import NAMES, count_risks, listed, make, own_config, prepare

pytestmark = pytest.mark.slow


@pytest.fixture
def on_managed(managed, redis, namespace, tmp_path):
    def rig(rule):
        return Rig(managed, redis, f"{rule}-{namespace}", tmp_path, seed=0, partitions=0)

    return rig


def test_only_the_setting_that_is_refused_is_left_out(on_managed, caplog):
    rig = on_managed("bounded")
    prepare(rig)
    wanted = listed(rig, "--replicas", "1")
    del wanted["lessons"]["configs"]["segment.bytes"]
    for name in NAMES:
        assert own_config(rig, name) == wanted[name]["configs"]
    (warning,) = caplog.messages
    assert warning.startswith(f"made {rig.topic('lessons')} without segment.bytes")
    assert "segment.bytes=16777216 is not allowed" in warning


def test_a_worker_is_exact_with_only_the_essential_settings(on_managed):
    with on_managed("basic") as rig:
        rig.worker().wait_ready()
        rig.feed(1000)
        rig.check()
        wanted = listed(rig, "--essential")
        for name in NAMES:
            assert own_config(rig, name) == wanted[name]["configs"]


def test_a_refusal_of_every_topic_points_to_the_list(on_managed):
    with pytest.raises(HullwatchError, match="by the platform team; `hullwatch topics` lists"):
        prepare(on_managed("closed"))


def test_topics_made_by_hand_from_the_list_will_do(on_managed):
    rig = on_managed("open")
    for name, row in listed(rig, "--partitions", "3", "--replicas", "1").items():
        make(rig, name, row["partitions"], row["replicas"], row["configs"])
    assert prepare(rig, partitions=3).homes == 3
    assert count_risks(rig) == 0


def test_a_topic_that_a_producer_caused_fixes_no_layout_unless_that_is_asked_for(on_managed):
    rig = on_managed("open")
    rig.feed(10)
    with pytest.raises(HullwatchError, match="events has one partition and the broker's defaults"):
        prepare(rig)
    assert rig.offsets("layout") == [0]
    assert prepare(rig, partitions=1).homes == 1
    assert prepare(rig).homes == 1
    assert count_risks(rig) == 1  # its retention


@pytest.mark.long
def test_a_broker_that_is_down_at_the_first_start_still_gets_its_replicas(redis, tmp_path, caplog):
    with scratch_directory() as directory, Kafka(directory, 3) as cluster:
        stack = Stack(cluster, redis, "first", tmp_path, partitions=0)
        weak = Stack(cluster, redis, "weak", tmp_path, partitions=0)
        forever = {"retention.ms": "-1"}
        make(weak, "events", 1, 2, forever)
        make(weak, "alerts", 1, 3, forever | {"min.insync.replicas": "1"})
        wait_until(lambda: count_risks(weak) == 2, "every broker to know of both")
        assert "weak.events has a replication factor of 2 on 3 brokers" in caplog.text
        assert "weak.alerts has min.insync.replicas=1" in caplog.text

        cluster.kill(2)
        wait_until(lambda: len(stack.admin.list_topics(timeout=30).brokers) == 2, "it to be missed")
        prepare(stack)
        for name in NAMES:
            topic = stack.admin.list_topics(timeout=30).topics[stack.topic(name)]
            assert {len(partition.replicas) for partition in topic.partitions.values()} == {3}
            assert own_config(stack, name)["min.insync.replicas"] == "2"


def test_a_worker_counts_risks_and_exits_when_a_policy_is_changed_under_it(on_managed):
    with on_managed("open") as rig:
        make(rig, "events", 2)
        worker = rig.worker(constants={"kafka.topics.CHECK_INTERVAL": 0.2}).wait_ready()
        wait_until(lambda: worker.metric("topic_warnings") == 1, "the retention to be noticed")
        rig.configure("events", retention_ms=-1)
        wait_until(lambda: worker.metric("topic_warnings") == 0, "the risk to end")
        assert worker.output().count("has the broker's retention.ms") == 1
        rig.configure("dead-letters", cleanup_policy="compact")
        assert worker.wait() == 1
        assert "dead-letters has cleanup.policy=compact" in worker.output().splitlines()[-1]
