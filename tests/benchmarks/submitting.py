"""`POST /api/events`, one forecast a request, with all the servers and this on one machine."""

import asyncio
import json
import statistics
import time
import uuid

import psutil
import uvloop

from tests.benchmarks.servers import stacks
from tests.benchmarks.tables import heading, row
from tests.platforms.posting import WRITE_TOKEN, WritingServer, forecast

SECONDS = 10
RATES = 100, 2000, None  # None is as many as CONNECTIONS can carry
CONNECTIONS = 400
HEAD = (
    f"POST /api/events HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {WRITE_TOKEN}\r\n"
    "Content-Length: %d\r\n\r\n"
).encode()


async def load(port, rate, seconds):
    """Each request's latency from when it was due, so that a slow server cannot hide its queue."""
    idle, latencies, run = asyncio.Queue(), [], uuid.uuid4().hex
    for _ in range(CONNECTIONS):
        idle.put_nowait(await asyncio.open_connection("127.0.0.1", port))

    async def ask(connection, number, due):
        reader, writer = connection
        event = forecast(f"q{number % 199}", number % 97 / 97, number % 1009)
        body = json.dumps(event | {"event_id": f"{run}-{number}"}).encode()
        writer.write(HEAD % len(body) + body)
        answer = await reader.readuntil(b"}")
        assert answer.startswith(b"HTTP/1.1 200"), answer
        assert b'"accepted"' in answer, answer
        latencies.append(time.perf_counter() - due)
        idle.put_nowait(connection)

    began, number = time.perf_counter(), 0
    async with asyncio.TaskGroup() as tasks:
        while (now := time.perf_counter()) < began + seconds:
            due = began + number / rate if rate else now
            if due > now:
                await asyncio.sleep(due - now)
            tasks.create_task(ask(await idle.get(), number, min(due, time.perf_counter())))
            number += 1
    elapsed = time.perf_counter() - began
    while not idle.empty():
        idle.get_nowait()[1].close()
    return latencies, elapsed


def main():
    cpu = [f"{name}, µs of CPU" for name in ("serve", "worker", "broker")]
    heading("requests/s offered", "answered", "median, ms", "99th percentile, ms", *cpu)
    with stacks() as fresh, fresh() as stack:
        worker = stack.worker().wait_ready()
        with WritingServer(stack) as server:
            uvloop.run(load(server.wait_ready().port, 1000, SECONDS))  # for the broker's compiler
            children = server, worker, *stack.kafka.processes.values()
            processes = [psutil.Process(child.pid) for child in children]
            for rate in RATES:
                before = list(map(used, processes))
                latencies, elapsed = uvloop.run(load(server.port, rate, SECONDS))
                count, cuts = len(latencies), statistics.quantiles(latencies, n=100)
                costs = [(used(p) - b) / count for p, b in zip(processes, before, strict=True)]
                row(
                    f"{rate:,}" if rate else "unlimited",
                    f"{count / elapsed:,.0f}",
                    *(f"{1000 * cuts[at]:.1f}" for at in (49, 98)),
                    *(f"{1e6 * cost:,.0f}" for cost in costs),
                )


def used(process):
    return sum(process.cpu_times()[:2])
