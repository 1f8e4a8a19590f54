"""What a real cluster does to its clients: quotas, slow links, changed limits, lost markers."""

import asyncio
import contextlib
import socket
import struct
import threading
import time
import uuid

from tests.stack import wait_until

LOOPBACK = "127.0.0.1"


@contextlib.contextmanager
def quota(rig, **rates):
    """As `producer_byte_rate=262144`, on the namespace's client id."""
    _alter_quotas(rig, rates, remove=False)
    try:
        yield
    finally:
        _alter_quotas(rig, rates, remove=True)


def _alter_quotas(rig, rates, remove):
    """AlterClientQuotas, version 0, which librdkafka lacks."""

    def text(string):
        return struct.pack(">h", len(string)) + string.encode()

    one = struct.pack(">i", 1)
    entity = one + text("client-id") + text(f"hullwatch-{rig.namespace}")
    changes = b"".join(text(key) + struct.pack(">d?", rate, remove) for key, rate in rates.items())
    body = one + entity + struct.pack(">i", len(rates)) + changes + b"\0"
    request = struct.pack(">hhi", 49, 0, 1) + text("tests") + body
    with socket.create_connection((LOOPBACK, _port(rig.kafka)), timeout=30) as connection:
        connection.sendall(struct.pack(">i", len(request)) + request)
        reply = connection.makefile("rb").read(18)
    assert reply[16:] == b"\0\0", f"Kafka refused the quota: {reply}"


def _port(kafka):
    return int(kafka.address.rpartition(":")[2])


class Link:
    """A way to a lone broker, on which all connections share `rate` bytes a second each way."""

    def __init__(self, kafka, rate=None):
        self.rate, self._broker = rate, _port(kafka)
        self._listener = socket.create_server((LOOPBACK, 0), backlog=512)
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32 << 10)
        self._port = self._listener.getsockname()[1]
        self.address = f"{LOOPBACK}:{self._port}"
        self._free_at, self._relays = {"up": 0.0, "down": 0.0}, set()

    def __enter__(self):
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[self._serve()])
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()
        self._loop.close()

    def cut(self):
        """Drop every connection. New ones are taken."""
        self._loop.call_soon_threadsafe(lambda: [relay.cancel() for relay in self._relays])

    async def _serve(self):
        server = await asyncio.start_server(self._relay, sock=self._listener, limit=8 << 10)
        await self._closing.wait()
        server.close()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

    async def _relay(self, from_client, to_client):
        async def up():
            while data := await from_client.read(8 << 10):
                await self._carry(data, to_broker, "up")
            raise EOFError

        async def down():
            """The broker's address in a reply becomes ours, or clients would go round us."""
            theirs, ours = (LOOPBACK.encode() + p.to_bytes(4) for p in (self._broker, self._port))
            while True:
                size = await from_broker.readexactly(4)
                reply = await from_broker.readexactly(int.from_bytes(size))
                await self._carry(size + reply.replace(theirs, ours), to_client, "down")

        self._relays.add(asyncio.current_task())
        with (
            contextlib.suppress(OSError, ExceptionGroup, asyncio.CancelledError),
            contextlib.closing(to_client),
        ):
            from_broker, to_broker = await asyncio.open_connection(LOOPBACK, self._broker)
            with contextlib.closing(to_broker):
                async with asyncio.TaskGroup() as both:
                    both.create_task(up())
                    both.create_task(down())
        self._relays.discard(asyncio.current_task())

    async def _carry(self, data, writer, way):
        for start in range(0, len(data), 4096):
            packet = data[start : start + 4096]
            if rate := self.rate:
                now = time.monotonic()
                self._free_at[way] = max(self._free_at[way], now - 0.02) + len(packet) / rate
                await asyncio.sleep(self._free_at[way] - now)
            writer.write(packet)
            await writer.drain()


@contextlib.contextmanager
def silent_address():
    """It accepts connections, and never answers."""
    with socket.create_server((LOOPBACK, 0), backlog=512) as server:
        yield f"{LOOPBACK}:{server.getsockname()[1]}"


@contextlib.contextmanager
def lowered_limit(rig, name, limit=512 << 10):
    """The default is the least that a worker takes."""
    rig.configure(name, max_message_bytes=limit)
    try:
        yield
    finally:
        rig.configure(name, max_message_bytes=4 << 20)


def delete_aggregates(rig):
    """Returns once a worker has made the topic anew."""
    topic = rig.topic("aggregates")
    rig.admin.delete_topics([topic])[topic].result()
    time.sleep(0.2)  # for the broker to hear of it from the controller
    wait_until(lambda: rig.partitions("aggregates"), "the aggregates topic to be made anew")


@contextlib.contextmanager
def open_transaction(rig):
    """A producer's, on every partition of the events. It is aborted at the end."""
    producer = rig.producer(transactional_id=uuid.uuid4().hex, transaction_timeout_ms=600_000)
    producer.init_transactions(60)
    producer.begin_transaction()
    for where in rig.partitions("events"):
        producer.produce(where.topic, b"never committed", partition=where.partition)
    assert producer.flush(60) == 0
    try:
        yield
    finally:
        producer.abort_transaction(60)


def lose_markers(rig, *names):
    """Restart a lone broker without the marker that ends each of these topics' partitions.

    It is left so when killed between a transaction's end and its markers: its coordinator comes
    back before the partitions have a leader, and takes them for deleted.
    """

    def last_marker(log):
        at, found = 0, None
        while at < len(log):
            length, attributes = struct.unpack_from(">8xi9xh", log, at)
            at, found = at + 12 + length, at if attributes & 0x20 else None
        return found

    def segments():
        for name in names:
            yield from rig.kafka.directory.glob(f"*/data/{rig.topic(name)}-*/*.log")

    def marked():
        return all(last_marker(log) for log in (s.read_bytes() for s in segments()) if log)

    wait_until(marked, "the markers")
    time.sleep(0.5)  # for the coordinator to note that the transaction is complete
    rig.kafka.kill()
    try:
        for segment in segments():
            log = segment.read_bytes()
            segment.write_bytes(log[: last_marker(log)])
    finally:
        rig.kafka.start()
