"""The connections that all of a process's readers and writers share, and what they have seen."""

import asyncio
import contextlib
import math
import resource
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

from aiokafka.conn import CloseReason

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka import connections
from hullwatch_worker.kafka.allowance import Allowance
from hullwatch_worker.kafka.connections import Address
from hullwatch_worker.kafka.errors import KAFKA_ERRORS
from hullwatch_worker.kafka.wire import TICK_SECONDS, Connection

IDLE_MS = 230_000  # load balancers forget a quiet connection after four minutes or more
HEAD_START = 0.25  # seconds that one broker has to answer, before the next is asked too
REQUEST_SECONDS = 2.0
# A consumer quota never lets a batch through that is larger than ten seconds' worth of it.
SMALLEST_BATCH, FIRST_BATCH, LARGEST_BATCH = 16 << 10, 128 << 10, 1 << 20


def _nothing() -> None:
    pass


class Brokers:
    """A broker answers one connection's requests in turn, so each request borrows its own."""

    _shared: ClassVar[dict[tuple[int, asyncio.AbstractEventLoop], Self]] = {}

    def __init__(self, settings: Settings) -> None:
        self._settings, self._users = settings, 0
        self._options = connections.connection_options(settings)
        self.addresses: dict[int, Address] = {}  # by node, as last advertised
        self._favourite: list[Address] = []  # the last that was first to answer
        self._idle = defaultdict[Address, list[Connection]](list)
        self._open: set[Connection] = set()
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self.most_connections = 1 << 20 if files == resource.RLIM_INFINITY else files // 3
        self._slots, self._long_polls = asyncio.Semaphore(self.most_connections), 0

        self.batch_bytes = Allowance(FIRST_BATCH, SMALLEST_BATCH, LARGEST_BATCH, REQUEST_SECONDS)
        self.batch_ceilings: dict[str, int] = {}  # for topics that have refused a larger batch
        self.disruptions = 0  # connections that broke: while this stands, no broker has restarted
        self.reachable = False
        self.troubled_at = -math.inf  # when Kafka last made a request wait, by the monotonic clock
        self.throttled_seconds = defaultdict[str, float](float)  # by request
        self.record_bytes = Counter[str]()  # "sent" and "received"

    @classmethod
    def join(cls, settings: Settings) -> Self:
        key = id(settings), asyncio.get_running_loop()
        brokers = cls._shared[key] = cls._shared.get(key) or cls(settings)
        brokers._users += 1
        return brokers

    def leave(self) -> None:
        self._users -= 1
        if not self._users:
            del self._shared[id(self._settings), asyncio.get_running_loop()]
            for connection in list(self._open):
                connection.close()

    async def ask(
        self,
        address: Address,
        request: Any,
        on_progress: Callable[[], None] = _nothing,
        before_sending: Callable[[], None] = _nothing,
        grace: float = 0,
    ) -> Any:
        """Return the reply, once any throttle that came with it is over."""
        async with self._slots:
            connection = await self._borrow(address)
            try:
                before_sending()
                reply = await connection.ask(request, on_progress, grace)
                self.reachable = True
                if milliseconds := getattr(reply, "throttle_time_ms", 0):
                    await self._obey(request, milliseconds / 1000, on_progress)
            except TimeoutError:
                connection.close(CloseReason.CONNECTION_TIMEOUT)
                raise
            except BaseException:
                connection.close()
                raise
            self._idle[address].append(connection)
            return reply

    async def ask_any(self, request: Any) -> Any:
        """The bootstrap addresses count too, in case all the brokers have moved."""
        given = connections.bootstrap_addresses(self._settings)
        addresses = dict.fromkeys([*self._favourite, *self.addresses.values(), *given])
        try:
            first, reply = await connections.first_to_answer(
                addresses, lambda address: self.ask(address, request), HEAD_START
            )
        except KAFKA_ERRORS:
            self.reachable = False
            raise
        self._favourite = [first]
        return reply

    @contextlib.contextmanager
    def long_poll(self) -> Iterator[bool]:
        """Whether a fetch may wait at the broker. Half the connections are kept for other uses."""
        allowed = self._long_polls < self.most_connections // 2
        self._long_polls += allowed
        try:
            yield allowed
        finally:
            self._long_polls -= allowed

    async def _obey(self, request: Any, seconds: float, on_progress: Callable[[], None]) -> None:
        """The broker reads nothing from the connection meanwhile, and a second one would cheat."""
        name = type(request).__name__.removesuffix("Request")
        while seconds > 0:
            await asyncio.sleep(step := min(seconds, TICK_SECONDS))
            self.throttled_seconds[name] += step
            seconds -= step
            on_progress()

    async def _borrow(self, address: Address) -> Connection:
        while self._idle[address]:
            if (connection := self._idle[address].pop()).is_usable:
                return connection
            connection.close()
        for others in self._idle.values():
            while others and len(self._open) >= self.most_connections:
                others.pop(0).close()
        connection = Connection(*address, **self._options, max_idle_ms=IDLE_MS)
        await connection.open()
        connection._on_close_cb = self._closed  # only now: one that never opened is no disruption
        self._open.add(connection)
        return connection

    def _closed(self, connection: Connection, reason: CloseReason | None) -> None:
        self._open.discard(connection)
        if reason not in (None, CloseReason.IDLE_DROP):
            self.disruptions += 1
            for other in self._idle.pop((connection.host, connection.port), ()):
                other.close()  # each would take as long to fail
