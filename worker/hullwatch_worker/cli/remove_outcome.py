from typing import Annotated

from typer import Argument, Option

from hullwatch_worker.cli import options


def remove_outcome(
    question: Annotated[str, Argument(metavar="QUESTION")],
    outcome: Annotated[str, Argument(metavar="OUTCOME")],
    into: Annotated[str, Option(metavar="HEIR", help="The outcome that takes its probability.")],
    kafka: options.Kafka = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Remove one of a question's outcomes, and give its probability to another.

    This cannot be undone. It waits until a worker has taken it.
    """
    from hullwatch_worker.commands.administering import carry_out
    from hullwatch_worker.common import settings
    from hullwatch_worker.common.terminal import safe

    removes = {outcome: into}
    event: dict[str, object] = {"type": "question", "question_id": question, "removes": removes}
    chosen = settings.load(config, kafka=kafka, namespace=namespace)
    version = carry_out(chosen, event, "remove that").version
    done = f"Merged {outcome!r} into {into!r} in question {question!r}, now at version {version}"
    print(safe(done))
