import time
from typing import Annotated, Literal

from typer import Option

from hullwatch_worker.common.errors import HullwatchError, UsageError
from hullwatch_worker.common.terminal import say


def local(
    kafka_port: Annotated[
        int | None, Option(min=1, max=65535, metavar="PORT", help="Default: 9092, or a free one.")
    ] = None,
    redis_port: Annotated[
        int | None, Option(min=1, max=65535, metavar="PORT", help="Default: 6379, or a free one.")
    ] = None,
    kafka_version: Annotated[Literal["3.9", "4.3"] | None, Option(help="Default: 4.3.")] = None,
) -> None:
    """Run a throwaway Kafka and Redis on this machine.

    Prints their settings, then runs until Ctrl-C, which deletes their data.
    """
    from hullwatch_worker.local import Kafka, Redis, exit_on_signals, free_port, scratch_directory

    if kafka_port and kafka_port == redis_port:
        raise UsageError("--kafka-port and --redis-port must differ")
    with (
        exit_on_signals(),
        scratch_directory() as directory,
        Redis(directory / "redis", redis_port or free_port(6379)) as redis,
        Kafka(
            directory / "kafka", port=kafka_port or free_port(9092), version=kafka_version
        ) as kafka,
    ):
        print(f"export HULLWATCH_KAFKA={kafka.address}")
        print(f"export HULLWATCH_REDIS={redis.url}", flush=True)
        say("Kafka and Redis are up; Ctrl-C deletes their data")
        while kafka.running and redis.running:
            time.sleep(0.25)
        name, server = ("Kafka", kafka.processes[0]) if redis.running else ("Redis", redis.process)
        assert server
        raise HullwatchError(f"{name} stopped with status {server.wait()}: {server.complaint()}")
