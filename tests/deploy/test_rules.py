import re

import yaml

from tests.deploy.tools import DEPLOY, ROOT, RULES, output, promtool

UNIT_TESTS = DEPLOY / "prometheus/rules.test.yml"
ALERTS = {rule["alert"] for rule in RULES}


def test_promtool_accepts_the_configuration_and_its_rules():
    report = output(promtool(), "check", "config", DEPLOY / "prometheus/prometheus.yml")
    assert f"{len(RULES)} rules found" in report


def test_the_rules_pass_their_unit_tests():
    assert "SUCCESS" in output(promtool(), "test", "rules", UNIT_TESTS)


def test_every_alert_is_tested_both_firing_and_silent():
    tests = yaml.safe_load(UNIT_TESTS.read_text())["tests"]
    cases = {(c["alertname"], "exp_alerts" in c) for test in tests for c in test["alert_rule_test"]}
    assert cases == {(alert, firing) for alert in ALERTS for firing in (True, False)}


def test_every_alert_has_a_runbook_entry():
    runbook = (ROOT / "docs/runbook.md").read_text()
    assert set(re.findall(r"^## (Hullwatch\w+)$", runbook, re.MULTILINE)) == ALERTS


def test_every_selector_names_the_job_as_the_chart_expects():
    for rule in RULES:
        assert not re.search(r'\b(up|hullwatch_\w+)\b(?!\{job="hullwatch(-notify)?")', rule["expr"])
