"""A namespace of many questions, and what each request costs while more forecasts stream in.

    uv run python -m tests.web.large [QUESTIONS]

The server runs in this process. A figure is the CPU time of its thread from request to reply, so it
includes the client and whatever reading of Kafka came between, but not other programs' load.
"""

import asyncio
import itertools
import random
import statistics
import sys
import threading
import time

import aiohttp
import psutil
import uvloop

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.common.tasks import dismiss
from hullwatch_worker.local import Kafka, Redis, exit_on_signals, scratch_directory
from hullwatch_worker.web.feeds import Feeds
from hullwatch_worker.web.server import listening
from hullwatch_worker.web.view import View
from tests.stack import Stack
from tests.web.serving import DAY, drifting, lines, normal, numeric

START = 1_750_000_000
CROWD, FORECASTERS, UPDATES_A_SECOND, REPEATS = 5, 10_000, 2000, 30
FORECAST = b'{"question_id":"q%d","forecaster_id":"f%d","probability":%.2f,"ts":%d}'


def _forecast(rng, question, seat, ts):
    who = (question * 7 + seat) % FORECASTERS
    return FORECAST % (question, who, rng.uniform(0.35, 0.95), ts)


def event_lines(questions):
    """Each has five forecasts over three days. A quarter raise an alert, and a tenth resolve.

    One tag is everyone's and one its own, which is the worst case for a filter.
    """
    rng = random.Random(0)
    for n in range(questions):
        head = {"question_id": f"q{n}", "ts": START + n}
        title = f"Will the council of district {rng.randrange(10**6)} pass its budget by June?"
        about = {"title": title, "tags": ["all", f"region-{n % 50}", f"own-{n}"]}
        yield from lines([head | {"type": "question", "outcomes": ["yes", "no"]} | about])
        for seat in range(CROWD):
            yield _forecast(rng, n, seat, START + n + seat * DAY // 2)
        if n % 10 == 9:
            resolution = {"type": "resolve", "outcome": "yes", "ts": START + n + 3 * DAY}
            yield from lines([head | resolution])
    yield from lines(drifting("old", None, ["yes", "no"], days=4200, crowd=900))
    yield from lines(drifting("wide", None, [f"{n}" for n in range(256)], days=100, crowd=20))
    yield from lines(numeric("fan", [normal(n) for n in range(600)], gap=DAY))


def update_lines(questions):
    """Endless revisions on the open questions, and on the one with the longest history."""
    rng = random.Random(1)
    while True:
        for _ in range(99):
            n = rng.randrange(questions // 10) * 10 + rng.randrange(9)
            yield _forecast(rng, n, rng.randrange(CROWD), time.time())
        yield from lines([{"question_id": "old", "forecaster_id": "f", "probability": 0.5}])


def requests(questions):
    return [
        *("status", "learned", "leaderboard", "questions/q7", "questions?limit=200"),
        f"questions?sort=forecasters&offset={questions // 2}",
        "questions?sort=distance&status=open&alert=true",
        *("questions?search=12345", "questions?search=budget", "questions?search=will+the+june"),
        *("history/q7", "history/old", "history/wide", "history/fan"),
        *("tags", "questions?tag=all", "questions?tag=region-7", "alerts?tag=all"),
        *("leaderboard?tag=region-9", "forecasters/f63", "stream?tag=all"),
        *("alerts?limit=200", "alerts?state=open&level=warning", "alerts?question_id=q7"),
        *("stream", "questions.csv"),  # to the first events, or the first rows
    ]


async def measure(stack, questions):
    settings = Settings(
        kafka=stack.kafka.address,
        namespace=stack.namespace,
        serve_listen="127.0.0.1:0",
        serve_leaderboard=True,
    )
    feeds, stop, began = Feeds(View(settings)), threading.Event(), time.thread_time()
    before = psutil.Process().memory_info().rss
    following = asyncio.create_task(feeds.run())
    while feeds.state != "live":
        if (await asyncio.wait([following], timeout=0.1))[0]:
            following.result()
    memory = (psutil.Process().memory_info().rss - before) / 1e6
    print(f"loaded in {time.thread_time() - began:.1f} s of CPU; {memory:.0f} MB more resident")
    updating = asyncio.create_task(asyncio.to_thread(_update, stack, questions, stop))
    try:
        async with listening(feeds) as url, aiohttp.ClientSession(url + "api/") as client:
            await asyncio.sleep(2)
            loaded = feeds.view.revision
            resume = {"Last-Event-ID": f"{feeds.view.run}-{loaded}"}
            for path in requests(questions):
                costs = [await _cost(client, path, resume) for _ in range(REPEATS)]
                print(
                    f"{path:50} median {statistics.median(costs):5.1f}  most {max(costs):5.1f} ms"
                )
            print(f"{feeds.view.revision - loaded:,} aggregates and alerts came meanwhile")
    finally:
        stop.set()
        await updating
        await dismiss(following)


async def _cost(client, path, headers):
    await asyncio.sleep(0.02)
    began = time.thread_time()
    async with client.get(path, headers=headers, raise_for_status=True) as reply:
        await (reply.read() if reply.content_length else reply.content.readexactly(4096))
    return 1000 * (time.thread_time() - began)


def _update(stack, questions, stop):
    producer, updates = stack.producer(), update_lines(questions)
    while not stop.wait(0.05):
        stack.send(itertools.islice(updates, UPDATES_A_SECOND // 20), producer=producer)


def main(questions=200_000):
    with (
        exit_on_signals(),
        scratch_directory() as directory,
        Kafka(directory / "kafka") as kafka,
        Redis(directory / "redis") as redis,
        Stack(kafka, redis, "large", directory) as stack,
    ):
        worker = stack.worker()
        stack.send(event_lines(questions))
        worker.wait_ready()
        stack.wait_drained(timeout=600)
        uvloop.run(measure(stack, questions))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
