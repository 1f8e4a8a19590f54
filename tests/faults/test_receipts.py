"""Receipts and scores, while workers are killed."""

import json
import signal

import pytest

from tests.faults.test_workers import trapped


@pytest.mark.slow
def test_a_kill_within_a_commit_loses_and_repeats_no_receipt_or_score(rig):
    rig.env["HULLWATCH_PUBLISH_SCORES"] = "true"
    rig.feed(3000)
    with rig.feeding():
        for step in "half sent", "sent", "committed":
            # It goes to every partition. Its order is not defined, so it names nobody in a crowd.
            ban = {"type": "forecaster", "forecaster_id": "nobody", "factor": 0, "event_id": step}
            rig.sent.append(line := json.dumps(ban | {"ts": 1}).encode())
            rig.send([line])
            assert trapped(rig, step, "kill").wait() == -signal.SIGKILL
    rig.worker()
    rig.assert_equals_replay(rig.sent)
    assert len(rig.read("scores")) > 10
    assert len(rig.read("receipts")) > 500
