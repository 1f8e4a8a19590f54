"""Schemathesis, from the server's own document, against that server."""

import subprocess
import sys

import pytest

from tests.platforms.posting import WRITE_TOKEN, forecast

# An event that fits its schema may still be refused, and one that does not is refused in an
# array's receipts, under a 200. So a status cannot say whether a body was valid.
CONFIG = """
[checks]
positive_data_acceptance.expected-statuses = ["2xx", "404", "422"]

[[operations]]
include-path = "/api/events"
checks.negative_data_rejection.enabled = false

[[operations]]
include-path = "/api/stream"  # which never ends
enabled = false
"""


@pytest.mark.slow
def test_schemathesis_finds_nothing(site, client, q, tmp_path, request):
    client.submit_many(forecast(q, who=n) for n in range(5))
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    long = request.config.option.long
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{site.server.url}api/openapi.json"),
        *("--header", f"Authorization: Bearer {WRITE_TOKEN}", "--seed", "1"),
        *("--phases", "coverage,fuzzing" if long else "fuzzing", "--suppress-health-check", "all"),
        *("--max-examples", "100" if long else "10", "--request-timeout", "90"),
    ]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Traceback" not in site.server.output()
