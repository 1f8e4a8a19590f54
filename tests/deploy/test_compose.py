import json
import re
import sys
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hullwatch_worker.common import settings
from hullwatch_worker.local import program
from hullwatch_worker.local.fetch import JARS
from hullwatch_worker.notify.receivers import receivers_of
from hullwatch_worker.web.guard import check_settings
from tests.deploy.tools import DEPLOY, ROOT, output
from tests.notify.receiver import SECRET

DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
PROMETHEUS = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
JOBS = {job["job_name"]: job for job in PROMETHEUS["scrape_configs"]}


def configured(*flags):
    compose = program("docker-compose")  # not from PATH, where it may be the old Python one
    return json.loads(output(compose, *flags, "config", "--format", "json", cwd=ROOT))["services"]


def settings_of(service, monkeypatch):
    mounts = {volume["target"]: volume["source"] for volume in service["volumes"]}
    for name, value in service["environment"].items():
        monkeypatch.setenv(name, mounts.get(value, value))
    return settings.load()


@pytest.fixture(scope="module")
def services():
    return configured()


def test_every_port_is_published_on_loopback_only(services):
    assert {port["host_ip"] for s in services.values() for port in s["ports"]} == {"127.0.0.1"}


def test_every_service_restarts_and_has_a_health_check_and_a_volume(services):
    assert services.keys() == {"kafka", "redis", "worker", "page", "prometheus", "grafana"}
    for service in services.values():
        assert service["restart"] == "unless-stopped"
        assert "HEALTHCHECK" in DOCKERFILE if "build" in service else service["healthcheck"]["test"]
        assert any(volume["type"] == "volume" for volume in service["volumes"])


def test_every_image_is_pinned_and_kafka_to_the_tested_version(services):
    images = [service["image"] for service in services.values() if "image" in service]
    for image in images + re.findall(r"^FROM (\S+:\S+)", DOCKERFILE, re.MULTILINE):
        assert re.search(r":v?\d+\.\d+\.\d+", image)
    assert f":kafka_2.13:{services['kafka']['image'].split(':')[1]} " in JARS["4.3"].read_text()


def test_every_mounted_file_exists_and_is_read_only(services):
    binds = [v for service in services.values() for v in service["volumes"] if v["type"] == "bind"]
    assert binds
    for bind in binds:
        assert Path(bind["source"]).exists()
        assert bind["read_only"]


def test_the_services_point_at_each_other(services, monkeypatch):
    loaded = settings_of(services["worker"], monkeypatch)

    def address(name):
        return f"{name}:{services[name]['ports'][0]['target']}"

    advertised = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(",")
    published = "{host_ip}:{published}".format(**services["kafka"]["ports"][0])
    assert [urlsplit(listener).netloc for listener in advertised] == [loaded.kafka, published]
    assert loaded.redis_address == address("redis")
    assert JOBS["hullwatch"]["static_configs"] == [{"targets": [address("worker")]}]
    sources = (DEPLOY / "grafana/provisioning/datasources/prometheus.yml").read_text()
    assert yaml.safe_load(sources)["datasources"][0]["url"] == f"http://{address('prometheus')}"


def test_the_page_makes_itself_a_private_token_and_keeps_it(services, tmp_path, monkeypatch):
    page = services["page"]
    *shell, script = page["entrypoint"]
    script = script.replace("$$", "$").replace("/var/cache/hullwatch", str(tmp_path))
    script = script.replace("hullwatch serve", "printenv HULLWATCH_SERVE_TOKEN")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    token = output(*shell, script).strip()
    assert output(*shell, script).strip() == token
    assert (tmp_path / "token").stat().st_mode & 0o077 == 0
    listen = page["environment"]["HULLWATCH_SERVE_LISTEN"]
    chosen = settings.load(serve_listen=listen, serve_token=token)
    check_settings(chosen)
    assert chosen.serve_address[1] == page["ports"][0]["target"]
    for name in "HULLWATCH_KAFKA", "HULLWATCH_CONFIG":
        assert page["environment"][name] == services["worker"]["environment"][name]


def test_notify_is_in_a_profile_and_takes_its_receiver_from_the_shell(services, monkeypatch):
    with monkeypatch.context() as shell:
        shell.setenv("HULLWATCH_NOTIFY_URL", "http://127.0.0.1/hook")
        shell.setenv("HULLWATCH_NOTIFY_SECRET", SECRET)
        notify = configured("--profile", "notify")["notify"]
    assert "notify" not in services
    (scraped,) = JOBS["hullwatch-notify"]["dns_sd_configs"]
    assert scraped["names"] == ["notify"]
    assert notify["command"] == ["notify", "--http", f"0.0.0.0:{scraped['port']}"]
    assert f":{scraped['port']}/healthz" in notify["healthcheck"]["test"][-1]
    loaded = settings_of(notify, monkeypatch)
    assert loaded.kafka == services["worker"]["environment"]["HULLWATCH_KAFKA"]
    assert [str(receiver.url) for receiver in receivers_of(loaded)] == ["http://127.0.0.1/hook"]


def test_the_image_does_not_run_as_root():
    assert int(re.findall(r"^USER (\d+)", DOCKERFILE, re.MULTILINE)[-1]) > 0


def test_the_image_pins_every_dependency_to_a_version_that_the_project_allows():
    lines = (DEPLOY / "constraints.txt").read_text().splitlines()
    pins = dict(line.split(" ;")[0].split("==") for line in lines if not line.startswith("#"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"]):
        name = canonicalize_name(wanted.name)
        assert name in pins, "regenerate deploy/constraints.txt with the command at its top"
        assert pins[name] in wanted.specifier
