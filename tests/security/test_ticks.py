import json
import time

import pytest

from tests.security.grants import Grant


@pytest.mark.slow
def test_a_worker_that_may_not_record_a_tick_says_which_acl_it_needs(
    servers, connect, namespace, tmp_path
):
    events = f"{namespace}.events"
    servers.grant(namespace, without=[Grant("worker", "TOPIC", events, "WRITE")])
    question = {"type": "question", "question_id": "q", "outcomes": ["no", "yes"]}
    now = time.time()
    (tmp_path / "log").write_text(json.dumps(question | {"ts": now, "closes_at": now + 1}))
    with connect("PLAIN", "password", log_level="error") as commands:
        commands.run("send", str(tmp_path / "log"))
        worker = commands.start("worker")
        assert worker.wait(180) == 1
        assert f"needs an ACL to Write to the topic {events}" in worker.output()
