import base64
import tomllib

import pytest
import yaml

from hullwatch_worker.common import settings
from tests.deploy.tools import ROOT, RULES, output, run, tool
from tests.deploy.values import CHART, EVERYTHING, LEAST, MOST, NOTIFY, PAGE


@pytest.fixture
def helm(tmp_path):
    def command(*arguments, values):
        (tmp_path / "values.yaml").write_text(yaml.safe_dump(values))
        values_flag = f"--values={tmp_path}/values.yaml"
        return tool("helm", "kubernetes-helm"), *arguments, CHART, values_flag, "--namespace=prod"

    return command


@pytest.fixture
def render(helm):
    def manifests(values):
        text = output(*helm("template", "crowd", values=values))
        return {manifest["kind"]: manifest for manifest in yaml.safe_load_all(text)}

    return manifests


def pod(manifests):
    return manifests["Deployment"]["spec"]["template"]


@pytest.mark.parametrize(
    "values", [LEAST, MOST, PAGE, NOTIFY], ids=["least", "most", "page", "notify"]
)
def test_the_chart_passes_lint(helm, values):
    assert "0 chart(s) failed" in output(*helm("lint", "--strict", values=values))


def test_the_default_image_tag_is_the_version_of_the_project(render):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert pod(render(LEAST))["spec"]["containers"][0]["image"].endswith(f":{version}")


def test_the_pod_is_probed_bounded_and_unprivileged(render):
    spec = pod(render(LEAST))["spec"]
    (worker,) = spec["containers"]
    assert worker["startupProbe"]["httpGet"]["path"] == "/healthz"
    assert worker["livenessProbe"]["httpGet"]["path"] == "/healthz"
    assert worker["readinessProbe"]["httpGet"]["path"] == "/readyz"
    assert spec["securityContext"]["runAsNonRoot"]
    for container in worker, *spec["initContainers"]:
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"]["limits"]["memory"]


def test_the_worker_reads_back_the_settings_secrets_and_certificates(render, tmp_path, monkeypatch):
    manifests = render(MOST)
    (tmp_path / "hullwatch.toml").write_text(manifests["ConfigMap"]["data"]["hullwatch.toml"])
    for name, value in manifests["Secret"]["data"].items():
        monkeypatch.setenv(name, base64.b64decode(value).decode())
    loaded = settings.load(tmp_path / "hullwatch.toml")
    assert loaded.min_crowd == 2_000_000
    assert loaded.weights.forecasters == MOST["settings"]["weights"]["forecasters"]
    assert (loaded.kafka_password, loaded.redis_password) == ("hunter2: {é}", "hunter3")

    spec = pod(manifests)["spec"]
    (worker,) = spec["containers"]
    secrets = [source["secretRef"]["name"] for source in worker["envFrom"]]
    assert secrets == ["mine", manifests["Secret"]["metadata"]["name"]]
    mounts = {mount["name"]: mount["mountPath"] for mount in worker["volumeMounts"]}
    volumes = {volume["name"]: volume for volume in spec["volumes"]}
    assert mounts.keys() == volumes.keys()
    config = {"name": "HULLWATCH_CONFIG", "value": f"{mounts['settings']}/hullwatch.toml"}
    assert config in worker["env"]
    assert [
        f"{mounts['tls']}/{item['path']}"
        for source in volumes["tls"]["projected"]["sources"]
        for item in source["secret"]["items"]
    ] == [
        getattr(loaded, f"{server}_{kind}_file")
        for server in ("kafka", "redis")
        for kind in ("ca", "cert", "key")
    ]
    assert "hunter" not in str(manifests)


def test_the_page_has_its_own_pods_behind_a_service_and_needs_a_token(helm, render):
    found = list(yaml.safe_load_all(output(*helm("template", "crowd", values=PAGE))))
    worker, page = (m["spec"]["template"] for m in found if m["kind"] == "Deployment")
    others = {manifest["kind"]: manifest for manifest in found}

    def selected(labels):
        return [p for p in (worker, page) if labels.items() <= p["metadata"]["labels"].items()]

    assert selected(others["Service"]["spec"]["selector"]) == [page]
    assert selected(others["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"]) == [worker]
    (container,) = page["spec"]["containers"]
    port = container["ports"][0]["containerPort"]
    assert container["args"] == ["serve", "--listen", f"0.0.0.0:{port}"]
    assert container["envFrom"] == [{"secretRef": {"name": others["Secret"]["metadata"]["name"]}}]
    token = base64.b64decode(others["Secret"]["data"]["HULLWATCH_SERVE_TOKEN"]).decode()
    assert token == PAGE["secrets"]["serveToken"]
    writing = render(LEAST | {"secrets": {"serveWriteToken": "w"}})["Secret"]["data"]
    assert writing == {"HULLWATCH_SERVE_WRITE_TOKEN": "dw=="}
    assert "Service" not in render(LEAST)
    assert "the page needs a token" in run(*helm("template", values=PAGE | {"secrets": {}})).stderr


def test_notify_runs_only_if_asked_and_apart_from_the_workers(helm, render):
    found = list(yaml.safe_load_all(output(*helm("template", "crowd", values=NOTIFY))))
    worker, notify = (manifest for manifest in found if manifest["kind"] == "Deployment")
    names = [deployment["metadata"]["name"] for deployment in (worker, notify)]
    assert names == ["crowd-hullwatch", "crowd-hullwatch-notify"]
    template = notify["spec"]["template"]
    selector = worker["spec"]["selector"]["matchLabels"]
    assert not selector.items() <= template["metadata"]["labels"].items()
    (container,) = template["spec"]["containers"]
    port = container["ports"][0]["containerPort"]
    assert container["args"] == ["notify", "--http", f"0.0.0.0:{port}"]
    assert container["envFrom"] == [{"secretRef": {"name": "mine"}}]
    assert container["livenessProbe"]["httpGet"] == {"path": "/healthz", "port": "http"}
    assert pod(render(LEAST))["spec"]["containers"][0]["args"] == ["worker"]
    assert "needs a receiver" in run(*helm("template", values=NOTIFY | {"secrets": {}})).stderr


def test_changed_settings_replace_the_pods(render):
    changed = LEAST | {"settings": LEAST["settings"] | {"margin": 0.1}}
    assert pod(render(LEAST)) == pod(render(LEAST)) != pod(render(changed))


def test_a_release_alerts_on_its_own_jobs(helm):
    found = list(yaml.safe_load_all(output(*helm("template", "crowd", values=EVERYTHING))))
    jobs = {
        spec["podMetricsEndpoints"][0]["relabelings"][0]["replacement"]: [
            d["spec"]["template"]["spec"]["containers"][0]["name"]
            for d in found
            if d["kind"] == "Deployment" and d["spec"]["selector"] == spec["selector"]
        ]
        for spec in (manifest["spec"] for manifest in found if manifest["kind"] == "PodMonitor")
    }
    assert jobs == {"prod/crowd-hullwatch": ["worker"], "prod/crowd-hullwatch-notify": ["notify"]}
    ((group,),) = (m["spec"]["groups"] for m in found if m["kind"] == "PrometheusRule")
    assert group["rules"] == [
        rule | {"expr": rule["expr"].replace('"hullwatch', '"prod/crowd-hullwatch')}
        for rule in RULES
    ]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"kafka": ""}, "settings.kafka is required"),
        ({"kafka_password": "hunter2"}, "settings.kafka_password would put a secret"),
        ({"kafka_key_password": "hunter2"}, "settings.kafka_key_password would put a secret"),
        ({"serve_token": "hunter2"}, "settings.serve_token would put a secret"),
        ({"serve_write_token": "hunter2"}, "settings.serve_write_token would put a secret"),
        ({"notify_url": "https://hooks.example/hunter2"}, "settings.notify_url would put a secret"),
        ({"redis": "redis://:hunter2@redis/0"}, "settings.redis must hold no password"),
        ({"redis": "redis://redis/0?password=hunter2"}, "settings.redis must hold no password"),
    ],
)
def test_bad_settings_are_refused_by_name(helm, change, cause):
    result = run(*helm("template", values=LEAST | {"settings": LEAST["settings"] | change}))
    assert result.returncode
    assert cause in result.stderr
    assert "hunter2" not in result.stdout + result.stderr


def test_a_misspelt_value_is_refused(helm):
    result = run(*helm("template", values=LEAST | {"tls": {"kafkaCA": "ca"}}))
    assert result.returncode
    assert "kafkaCA" in result.stderr
