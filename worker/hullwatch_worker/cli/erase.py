from typing import Annotated

from typer import Option

from hullwatch_worker.cli import options
from hullwatch_worker.common.errors import HullwatchError, UsageError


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
    import io
    import json

    from hullwatch import times
    from hullwatch.ingest.logs import read_log
    from hullwatch_worker.commands.sending import Sender
    from hullwatch_worker.common import settings
    from hullwatch_worker.common.terminal import safe, say

    ids = {"forecaster": forecaster, "question": question}
    named = {noun: name for noun, name in ids.items() if name is not None}
    if not named:
        raise UsageError("say what to erase, with --forecaster ID, --question ID or both")
    event = {f"{noun}_id": name for noun, name in named.items()}
    line = json.dumps({"type": "erase", **event, "ts": times.as_text(times.now())}).encode()
    chunk = next(read_log(io.BytesIO(line)))
    for unusable in chunk.batch.unusable().values():
        raise UsageError(f"cannot erase that: {unusable.detail}")

    # Not created if missing: an erasure sent to a mistyped namespace must not seem to have worked.
    with Sender(settings.load(config, kafka=kafka, namespace=namespace), create=False) as sender:
        for refused in sender.send(chunk):
            raise HullwatchError(refused.detail)
    what = " on ".join(f"{noun} {name!r}" for noun, name in named.items())
    print(safe(f"Sent the erasure of {what} to {sender.inlet.topic}"))
    say("the events, alerts and dead-letters topics keep their own records until those are deleted")
