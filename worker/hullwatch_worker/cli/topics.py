from typing import Annotated

from typer import Option

from hullwatch_worker.cli import options


def topics(
    namespace: options.Namespace = None,
    partitions: Annotated[int | None, Option(help="Of the events topic. Default: 4.")] = None,
    replicas: Annotated[int, Option(min=1, help="The replication factor.")] = 3,
    essential: Annotated[
        bool, Option("--essential", help="Leave out the settings that a managed Kafka may refuse.")
    ] = False,
    json: Annotated[bool, Option("--json", help="Print JSON Lines, for other tools.")] = False,
    config: options.Config = None,
) -> None:
    """Print the commands that make a namespace's topics by hand."""
    import msgspec

    from hullwatch_worker.common import settings
    from hullwatch_worker.kafka.topic_specs import JOURNAL, JOURNALS, topic_specs

    chosen = settings.load(config, namespace=namespace, partitions=partitions)
    specs = topic_specs(chosen, chosen.partitions, chosen.partitions)
    specs |= {f"{chosen.namespace}.{name}": JOURNAL for name in JOURNALS}
    for topic, spec in specs.items():
        configs = list(spec.configs(replicas))[-1 if essential else 0]
        if json:
            row = {"topic": topic, "partitions": spec.partitions, "replicas": replicas}
            print(msgspec.json.encode(row | {"configs": configs}).decode())
        else:
            print(
                f'kafka-topics.sh --bootstrap-server "$KAFKA" --create --topic {topic}',
                f"--partitions {spec.partitions} --replication-factor {replicas}",
                *(f"--config {key}={value}" for key, value in configs.items()),
            )
