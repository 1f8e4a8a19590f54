import contextlib

from hullwatch_worker.cli import options
from hullwatch_worker.cli.table_flags import takes_tables
from hullwatch_worker.tables.hints import Hints


@takes_tables
def send(
    logs: options.Logs,
    hints: Hints,
    kafka: options.Kafka = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Publish logs or tables to the events topic.

    Lines that are wrong whatever the state are reported, and not sent.
    """
    from hullwatch_worker.commands.logfiles import Logs
    from hullwatch_worker.commands.sending import Sender
    from hullwatch_worker.common import settings
    from hullwatch_worker.common.terminal import counted
    from hullwatch_worker.kafka.bulk import prepare_for_bulk

    chosen = settings.load(config, kafka=kafka, namespace=namespace)
    source = Logs(logs, hints)
    prepare_for_bulk()
    with Sender(chosen) as sender, contextlib.closing(source.chunks("Sending")) as chunks:
        for chunk in chunks:
            source.refuse(sender.send(chunk))
    source.report()
    print(f"Sent {counted(sender.events, 'event')} to {sender.inlet.topic}")
