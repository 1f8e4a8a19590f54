"""The programs that check the deployment files: from PATH, or else fetched once."""

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.local import fetch

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
RULES_FILE = DEPLOY / "prometheus/rules.yml"
RULES = [
    rule for group in yaml.safe_load(RULES_FILE.read_text())["groups"] for rule in group["rules"]
]


def tool(name, package=None):
    try:
        return shutil.which(name) or fetch.program(name, package)
    except HullwatchError as error:
        if "No candidates were found" not in str(error):
            raise
        pytest.skip(f"{name} is not on PATH, and conda-forge has no build for this platform")


def promtool():
    """conda-forge's Prometheus leaves promtool out, so it comes from Debian's."""
    if found := shutil.which("promtool"):
        return found
    if not shutil.which("apt-get"):
        pytest.skip("promtool is not on PATH; it comes with Prometheus")
    return fetch.cached("promtool", "promtool with apt", _unpack_promtool) / "usr/bin/promtool"


def _unpack_promtool(into):
    """With package lists of its own, so that it needs no root and installs nothing."""
    (into / "lists/partial").mkdir(parents=True)
    apt = ["apt-get", "-o", f"Dir::State::Lists={into}/lists", "-o", f"Dir::Cache={into}/lists"]
    output(*apt, "update")
    if run(*apt, "download", "promtool", cwd=into).returncode:
        output(*apt, "download", "prometheus", cwd=into)  # older releases have it in there
    (package,) = into.glob("*.deb")
    output("dpkg", "--extract", package, into)
    package.unlink()
    shutil.rmtree(into / "lists")


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def output(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
