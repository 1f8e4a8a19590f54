from typing import Annotated

from typer import Argument

from hullwatch_worker.cli import options


def rename_outcome(
    question: Annotated[str, Argument(metavar="QUESTION")],
    old: Annotated[str, Argument(metavar="OLD")],
    new: Annotated[str, Argument(metavar="NEW")],
    kafka: options.Kafka = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Give one of a question's outcomes a new name.

    Forecasts and history keep their meaning. It waits until a worker has taken it.
    """
    from hullwatch_worker.commands.administering import carry_out
    from hullwatch_worker.common import settings
    from hullwatch_worker.common.terminal import safe

    event: dict[str, object] = {"type": "question", "question_id": question, "renames": {old: new}}
    chosen = settings.load(config, kafka=kafka, namespace=namespace)
    version = carry_out(chosen, event, "rename that").version
    print(safe(f"Renamed {old!r} to {new!r} in question {question!r}, now at version {version}"))
