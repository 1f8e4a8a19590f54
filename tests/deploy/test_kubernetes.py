"""Kubernetes' own API server judges what the chart renders."""

import json

import pytest
import yaml

from hullwatch_worker.local import scratch_directory
from tests.deploy.kubernetes import ApiServer
from tests.deploy.values import CHART, EVERYTHING, LEAST, PAGE

pytestmark = pytest.mark.slow
STRICTLY = "--validate=strict", "--warnings-as-errors", "--filename=-"


def operator_kind(kind):
    """Stands in for one of the Prometheus Operator's, so only the metadata is judged."""
    group, plural = "monitoring.coreos.com", f"{kind.lower()}s"
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version | {"schema": {"openAPIV3Schema": anything}}],
        },
    }


def succeeded(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def cluster():
    """Its default namespace admits only pods that meet the strictest security standard."""
    with scratch_directory() as directory, ApiServer(directory) as server:
        kinds = yaml.safe_dump_all(map(operator_kind, ["PodMonitor", "PrometheusRule"]))
        succeeded(server.kubectl("create", "--filename=-", input=kinds))
        succeeded(server.kubectl("wait", "--for=condition=established", "crd", "--all"))
        standard = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        succeeded(server.kubectl("label", "namespace", "default", *standard))
        succeeded(server.kubectl("create", "serviceaccount", "default"))
        yield server


@pytest.fixture
def helm(cluster, tmp_path):
    def command(*arguments, values):
        (tmp_path / "values.yaml").write_text(yaml.safe_dump(values))
        return succeeded(cluster.helm(*arguments, CHART, f"--values={tmp_path}/values.yaml"))

    return command


def submit(cluster, manifests):
    """With a pod of each Deployment, since some rules apply only to pods."""
    pods = [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": template["metadata"] | {"generateName": "pod-"},
            "spec": template["spec"],
        }
        for template in (m["spec"]["template"] for m in manifests if m["kind"] == "Deployment")
    ]
    text = yaml.safe_dump_all([*manifests, *pods])
    return cluster.kubectl("create", "--dry-run=server", *STRICTLY, input=text)


@pytest.mark.parametrize(
    ("release", "values"),
    [("least", LEAST), ("page", PAGE), ("everything", EVERYTHING), ("x" * 53, EVERYTHING)],
    ids=["least", "page", "everything", "longest name"],
)
def test_every_manifest_and_pod_is_admitted(cluster, helm, release, values):
    manifests = list(yaml.safe_load_all(helm("template", release, values=values)))
    assert succeeded(submit(cluster, manifests)).count("created") > len(manifests)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"livenessProbe": {"periodSecs": 1}}, "unknown field"),
        ({"securityContext": {"allowPrivilegeEscalation": True}}, "violates PodSecurity"),
    ],
)
def test_the_server_does_refuse_what_is_wrong(cluster, helm, change, complaint):
    manifests = list(yaml.safe_load_all(helm("template", "wrong", values=LEAST | change)))
    assert complaint in submit(cluster, manifests).stderr


def test_a_release_installs_upgrades_and_goes(cluster, helm):
    def deployments():
        found = json.loads(succeeded(cluster.kubectl("get", "deployments", "--output=json")))
        return {d["metadata"]["name"]: d["metadata"]["generation"] for d in found["items"]}

    helm("install", "crowd", values=LEAST)
    assert deployments() == {"crowd-hullwatch": 1}
    helm("upgrade", "crowd", values=EVERYTHING)
    assert deployments() == {
        "crowd-hullwatch": 2,
        "crowd-hullwatch-notify": 1,
        "crowd-hullwatch-page": 1,
    }
    succeeded(cluster.helm("uninstall", "crowd"))
    assert not deployments()
