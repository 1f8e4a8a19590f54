"""What an ensemble's namespace takes after 200,000 resolved questions, and after 2 million."""

import json
import time

import redis

from tests.benchmarks.capacity import MILLION, resident, settle
from tests.benchmarks.servers import stacks
from tests.benchmarks.tables import heading, row
from tests.stack import wait_until
from tests.streams import START
from tests.web.serving import Server

MODELS, PER_SECOND, AT_ONCE = 4, 200, 20_000
FORECAST = b'{"question_id":"q%d","forecaster_id":"m%d","probability":0.%d,"ts":%d}'
RESOLVE = b'{"question_id":"q%d","type":"resolve","outcome":"%b","ts":%d}'
TICK = b'{"type":"tick","ts":%d}'


def ensemble(first):
    for q in range(first, first + AT_ONCE):
        now = START + q // PER_SECOND
        yield from (FORECAST % (q, m, (q + 13 * m) % 89 + 10, now) for m in range(MODELS))
        yield RESOLVE % (q, b"yes" if q % 3 else b"no", now)


def main():
    heading("retiring, in MB", "worker", "serve", "Redis")
    with stacks() as fresh, fresh() as stack:
        worker = stack.worker(retire_after="60s").wait_ready()
        server, producer = Server(stack), stack.producer()
        stack.workers.append(server.wait_ready())  # so that it is stopped with them
        for first in range(0, 2 * MILLION, AT_ONCE):
            stack.send(ensemble(first), lambda line: line.split(b'"', 4)[3], producer)
            stack.wait_drained()
            stack.send([TICK % (START + (first + AT_ONCE) // PER_SECOND)], producer=producer)
            if first + AT_ONCE in (200_000, 2 * MILLION):
                stack.wait_drained()
                wait_until(lambda: worker.metric("questions") == 0, "all to retire")
                wait_until(
                    lambda: json.loads(server.ask("/api/questions")[1])["total"] == 0, "serve", 900
                )
                settle(worker)
                time.sleep(65)  # for which serve tells resumed streams of what has gone
                in_redis = redis.Redis.from_url(stack.redis.url).info("memory")["used_memory"]
                sizes = resident(worker), resident(server), in_redis
                row(f"after {first + AT_ONCE:,}", *(f"{size / MILLION:.1f}" for size in sizes))
