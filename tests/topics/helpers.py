"""Make, change and look at topics through librdkafka."""

import asyncio
import json

from confluent_kafka.admin import ConfigResource, NewTopic
from typer.testing import CliRunner

from hullwatch_worker import cli
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka import topics
from hullwatch_worker.kafka.topic_specs import topic_specs
from tests.stack import wait_until

NAMES = [name.rpartition(".")[2] for name in topic_specs(Settings(), 1, 1)]


def settings_of(stack, **changes):
    return Settings(kafka=stack.kafka.address, namespace=stack.namespace, **changes)


def prepare(stack, **changes):
    return asyncio.run(topics.prepare(settings_of(stack, **changes)))


def count_risks(stack):
    """What one round of the worker's check reports."""

    async def first_round():
        counted = asyncio.get_running_loop().create_future()
        watch = asyncio.create_task(topics.watch_topics(settings_of(stack), counted.set_result))
        (ended,), _ = await asyncio.wait([counted, watch], return_when=asyncio.FIRST_COMPLETED)
        watch.cancel()
        return ended.result()

    return asyncio.run(first_round())


def printed(*flags):
    result = CliRunner().invoke(cli.build(), ["topics", *flags], catch_exceptions=False)
    return result.stdout.splitlines()


def listed(stack, *flags):
    """What `hullwatch topics` says, by name within the namespace."""
    rows = map(json.loads, printed("--json", "--namespace", stack.namespace, *flags))
    return {row["topic"].rpartition(".")[2]: row for row in rows}


def make(stack, name, partitions, replicas=1, config=()):
    """With no settings but those given, unlike `Stack.create`."""
    topic = NewTopic(stack.topic(name), partitions, replicas, config=dict(config))
    stack.admin.create_topics([topic])[topic.topic].result()
    wait_until(lambda: stack.partitions(name), f"the {name} topic")


def own_config(stack, name):
    resource = ConfigResource("topic", stack.topic(name))
    entries = stack.admin.describe_configs([resource])[resource].result().values()
    return {entry.name: entry.value for entry in entries if entry.source == topics.SET_ON_TOPIC}
