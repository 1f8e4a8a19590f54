from typing import Annotated

from typer import Option

from hullwatch_worker.cli import options
from hullwatch_worker.common.errors import UsageError


def erase(
    forecaster: Annotated[
        str | None, Option(metavar="ID", help="Erase this forecaster's forecasts.")
    ] = None,
    question: Annotated[
        str | None, Option(metavar="ID", help="Erase this question, or the forecaster only on it.")
    ] = None,
    kafka: options.Kafka = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Remove a forecaster or a question from all state.

    This cannot be undone. It sends an erasure, which a running worker carries out.
    """
    from hullwatch_worker.commands import administering
    from hullwatch_worker.common import settings
    from hullwatch_worker.common.terminal import safe, say

    ids = {"forecaster": forecaster, "question": question}
    named = {noun: name for noun, name in ids.items() if name is not None}
    if not named:
        raise UsageError("say what to erase, with --forecaster ID, --question ID or both")
    event = {f"{noun}_id": name for noun, name in named.items()}
    chunk = administering.checked({"type": "erase", **event}, "erase that")
    topic = administering.store(settings.load(config, kafka=kafka, namespace=namespace), chunk)
    what = " on ".join(f"{noun} {name!r}" for noun, name in named.items())
    print(safe(f"Sent the erasure of {what} to {topic}"))
    say("events, alerts, receipts and dead letters stay on their topics until Kafka deletes them")
