"""A small tournament's whole back end. The people and bots in it are made up.

It needs a worker and `hullwatch serve`, both started with these variables:

    HULLWATCH_PUBLISH_GROUPS=people,bots
    HULLWATCH_SERVE_LEADERBOARD=true
    HULLWATCH_SERVE_WRITE_TOKEN=...      # which this reads too

Run it as `python tournament.py [URL]`.
"""

import os
import sys
import time
import uuid
from datetime import UTC, datetime, timedelta

from hullwatch_worker.client import Client, NotFoundError, RefusedError

PEOPLE = {"ana": 0.8, "ben": 0.6, "cho": 0.7, "troll": 0.02}
BOTS = {"bot-1": 0.55, "bot-2": 0.45, "bot-3": 65}  # the last has sent a percentage
SEASON = f"season-{uuid.uuid4().hex[:6]}"
QUESTION = {"question_id": f"{SEASON}/ferry"}


def take_forecast(client: Client, name: str, group: str, probability: float) -> None:
    forecast = {"forecaster_id": name, "group": group, "probability": probability}
    try:
        receipt = client.submit(QUESTION | forecast)
    except RefusedError as error:
        print(f"  {name}: {error}")
    else:
        print(f"  {name}: {receipt.result}")


def show_crowds(client: Client, version: int | None) -> None:
    aggregate = client.aggregate(QUESTION["question_id"], version=version)
    for name, crowd in aggregate.by_group.items():
        chance = f"{crowd.average[0]:.0%}" if crowd.average else "withheld"
        print(f"  {name}: {chance}")


def show_score(client: Client, name: str) -> None:
    for _ in range(600):  # scores reach the server a moment after the resolution
        try:
            row = client.forecaster(name, tag=SEASON).ranking
        except NotFoundError:
            time.sleep(0.1)
        else:
            print(f"  {name}: rank {row.rank}, Brier score {row.brier:.2f}")
            return
    sys.exit(f"{name} has no score")


def main(url: str = "http://127.0.0.1:8066") -> None:
    with Client(url, write_token=os.environ["HULLWATCH_SERVE_WRITE_TOKEN"]) as client:
        declaration = {
            "type": "question",
            "title": "Will the ferry run on Monday?",
            "outcomes": ["yes", "no"],
            "tags": [SEASON],
            "reveal_at": datetime.now(UTC) + timedelta(days=7),
        }
        opened = client.submit(QUESTION | declaration)

        print("Forecasts")
        for group, members in ("people", PEOPLE), ("bots", BOTS):
            for name, probability in members.items():
                take_forecast(client, name, group, probability)

        print("Under the embargo")
        show_crowds(client, opened.version)

        print("Once it is lifted")
        lifted = client.submit(QUESTION | {"type": "question", "reveal_at": None})
        show_crowds(client, lifted.version)

        print("Once the troll is banned and the question resolved")
        client.submit({"type": "forecaster", "forecaster_id": "troll", "factor": 0})
        resolved = client.submit(QUESTION | {"type": "resolve", "outcome": "yes"})
        show_crowds(client, resolved.version)

        print("Scores")
        for name in "ana", "ben", "cho", "bot-1", "bot-2":
            show_score(client, name)
        client.submit({"type": "forecaster", "forecaster_id": "troll", "factor": None})  # pardoned


if __name__ == "__main__":
    main(*sys.argv[1:])
