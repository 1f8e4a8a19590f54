"""A real Prometheus, with the shipped configuration, scrapes a real worker and a real notify."""

import json
import math
import re
import sys
from string import Template
from urllib.parse import urlencode

import pytest
import yaml

from hullwatch.learning.findings import FEWEST_FOR_VERDICT
from hullwatch_worker.local import Child, free_port, scratch_directory
from tests.deploy.tools import DEPLOY, ROOT, RULES, RULES_FILE, output, promtool, tool
from tests.notify.receiver import SECRET
from tests.stack import HULLWATCH, Probed, Stack, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="process metrics need /proc")

DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/hullwatch.json").read_text())
PANEL_QUERIES = {
    f"{panel['title']} {target['refId']}": target["expr"]
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", [])
}


def write_config(path, targets):
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config["rule_files"] = [str(RULES_FILE)]
    config["scrape_configs"] = [
        {"job_name": job["job_name"], "static_configs": [{"targets": [target]}]}
        for job, target in zip(config["scrape_configs"], targets, strict=True)
    ]
    path.write_text(yaml.safe_dump(config))


def traffic():
    """One question with an open alert, enough resolved ones for a regime, and dead letters."""
    resolved = [f"q{n}" for n in range(FEWEST_FOR_VERDICT)]
    events = [
        {"question_id": question, "forecaster_id": f"f{n}", "probability": 0.6}
        for question in ("open", *resolved)
        for n in range(5)
    ]
    events += [{"type": "resolve", "question_id": q, "outcome": "yes"} for q in resolved]
    events += [{"question_id": "open", "forecaster_id": "f0", "probability": 60}] * 5
    return [json.dumps(event).encode() for event in events]


class Prometheus(Child, Probed):
    def __init__(self, directory, worker, notify):
        self.http, self.worker = f"127.0.0.1:{free_port()}", worker
        write_config(directory / "prometheus.yml", [worker.http, notify])
        command = [
            tool("prometheus"),
            f"--config.file={directory}/prometheus.yml",
            f"--storage.tsdb.path={directory}/data",
            f"--web.listen-address={self.http}",
        ]
        super().__init__(command, directory / "prometheus.log")

    def api(self, path, **parameters):
        status, body = self.get(f"/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, body
        return json.loads(body)["data"]

    def values(self, query):
        return [float(sample["value"][1]) for sample in self.api("query", query=query)["result"]]


@pytest.fixture(scope="module")
def scraped(kafka, redis):
    notify = f"127.0.0.1:{free_port()}"
    with (
        scratch_directory() as directory,
        Stack(kafka, redis, "test-scrape", directory) as stack,
        Prometheus(directory, stack.worker(), notify) as prometheus,
    ):
        nobody = f"http://127.0.0.1:{free_port()}/"
        stack.worker(
            [*HULLWATCH, "notify", "--http", notify], notify_url=nobody, notify_secret=SECRET
        )
        prometheus.wait_for_output("Server is ready to receive web requests", "Prometheus")
        prometheus.worker.wait_ready()
        wait_until(lambda: prometheus.values("hullwatch_events_total"), "a sample to rise from")
        stack.send(traffic())
        counted = f'sum(hullwatch_events_total{{result!="forwarded"}}) == {len(traffic())}'
        wait_until(lambda: prometheus.values(counted), "the events to be scraped")
        wait_until(lambda: prometheus.values("hullwatch_regime_exponent"), "the lessons")
        wait_until(lambda: prometheus.values("hullwatch_notify_kafka_up == 1"), "notify")
        rising = "rate(hullwatch_notify_messages_total[5m])"
        wait_until(lambda: prometheus.values(rising), "two samples of notify")
        yield prometheus


@pytest.mark.parametrize("panel", PANEL_QUERIES)
def test_every_dashboard_query_returns_numbers(scraped, panel):
    query = Template(PANEL_QUERIES[panel]).substitute(job="hullwatch", __rate_interval="5m")
    values = scraped.values(query)
    assert values
    assert all(map(math.isfinite, values))


@pytest.mark.parametrize(
    ("panel", "expected"),
    [("Workers", 1), ("Partitions served", 4), ("Open questions", 1), ("Open alerts", 1)],
)
def test_the_headline_figures_are_right(scraped, panel, expected):
    query = PANEL_QUERIES[f"{panel} A"].replace("$job", "hullwatch")
    wait_until(lambda: scraped.values(query) == [expected], f"{panel} to be {expected}", 20)


def test_the_dashboard_finds_the_job(scraped):
    (variable,) = (v for v in DASHBOARD["templating"]["list"] if v["name"] == "job")
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    assert scraped.api(f"label/{label}/values", **{"match[]": metric}) == ["hullwatch"]


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_every_rule_would_fire_on_these_metrics_but_for_its_threshold(scraped, rule):
    for branch in re.split(r"\s(?:or|unless)\s", rule["expr"]):
        query = re.sub(r"(>|==) [\d.]+", ">= 0", branch).replace("absent(", "(")
        assert scraped.values(query), query


def test_the_rules_see_the_dead_letter_and_nothing_else_wrong(scraped):
    def rules():
        (group,) = scraped.api("rules")["groups"]
        return group["rules"]

    def active():
        return [rule["name"] for rule in rules() if rule["state"] != "inactive"]

    wait_until(lambda: active() == ["HullwatchDeadLetters"], "that one alert", 20)
    assert [rule["health"] for rule in rules()] == ["ok"] * len(RULES)


def test_the_metrics_follow_the_naming_conventions(scraped):
    output(promtool(), "check", "metrics", input=scraped.worker.get("/metrics")[1])


def test_the_manual_lists_exactly_the_metrics_that_are_served(scraped):
    manual = (ROOT / "docs/metrics.md").read_text()
    listed = re.findall(r"^\| `(hullwatch_\w+)` \| (\w+) ", manual, re.MULTILINE)
    _, page = scraped.worker.get("/metrics")
    assert set(listed) == set(re.findall(r"^# TYPE (\w+) (\w+)$", page, re.MULTILINE))
