"""A broker that creates topics unasked, like stock Kafka, and polices them, like a managed one."""

import subprocess
from pathlib import Path

import pytest

from hullwatch_worker.local import Kafka, fetch, scratch_directory
from tests.faults.rig import BROKER

COMPILER = (  # the Java that runs Kafka comes without one
    "org.eclipse.jdt:ecj:3.43.0 c786468c65e906498e7e36ece4e0d04c6d3dd34c9a61b34a3a5b512801911a82"
)
PROPERTIES = BROKER | {
    "auto.create.topics.enable": True,
    "create.topic.policy.class.name": "ManagedPolicy",
}


@pytest.fixture(scope="package")
def managed():
    (compiler,) = fetch.jars("ecj", "Eclipse's Java compiler", COMPILER).glob("*.jar")
    (clients,) = fetch.kafka_jars().glob("kafka-clients-*.jar")
    source = Path(__file__).with_name("ManagedPolicy.java")
    with scratch_directory() as directory:
        plugins = directory / "plugins"
        options = ["-17", "-proc:none", "-cp", clients, "-d", plugins]
        subprocess.run([fetch.java(), "-jar", compiler, *options, source], check=True)
        with Kafka(directory, properties=PROPERTIES, plugins=plugins) as server:
            yield server
