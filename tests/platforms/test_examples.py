"""The programs under docs/examples, run as they are."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from hullwatch_worker.local import Child
from tests.platforms.posting import WRITE_TOKEN, forecast

DOCS = Path(__file__).parents[2] / "docs"


def test_the_tournament_prints_what_the_manual_shows(site):
    script = DOCS / "examples" / "tournament.py"
    assert len(script.read_text(encoding="utf-8").splitlines()) < 100
    env = os.environ | {"HULLWATCH_SERVE_WRITE_TOKEN": WRITE_TOKEN, "PYTHONUTF8": "1"}
    command = [sys.executable, script, site.server.url]
    run = subprocess.run(command, env=env, capture_output=True, encoding="utf-8")
    assert (run.returncode, run.stderr) == (0, "")
    page = (DOCS / "platforms.md").read_text(encoding="utf-8")
    (shown,) = re.findall(r"(?s)\$ python docs/examples/tournament.py\n(.*?)```", page)
    assert re.fullmatch(re.escape(shown).replace(r"\.\.\.", "(?s:.*)"), run.stdout), run.stdout


@pytest.mark.slow
def test_a_users_faust_app_sees_all_that_is_committed_and_nothing_else(site, client, q, tmp_path):
    command = [sys.executable, DOCS / "examples" / "subscriber.py", "--datadir", tmp_path, "worker"]
    with Child(command, tmp_path / "log", site.env | {"PYTHONUNBUFFERED": "1"}) as app:
        doomed = site.producer(transactional_id=q)
        doomed.init_transactions(60)
        doomed.begin_transaction()
        for where in site.partitions("aggregates"):
            value = json.dumps({"average": "rolled back"})
            doomed.produce(where.topic, value, q, where.partition)
        assert doomed.flush(60) == 0
        doomed.abort_transaction(60)

        client.submit_many(forecast(q, who=n) for n in range(5))
        app.wait_for_output(f"{q} has the average [0.6, 0.4]", "the app")
        app.wait_for_output(f"alert {q}:5 opened for yes", "the app")
        client.submit({"type": "erase", "question_id": q})
        app.wait_for_output(f"{q} is gone", "the app")
        assert "rolled back" not in app.output()
        assert "Traceback" not in app.output()
