"""Take over a transactional id, and begin and end its transactions.

A coordinator skips the marker of a partition that has no leader, as when a lone broker comes back
from a kill. That transaction's records then stay undecided, and share the fate of the id's *next*
transaction there. So no transaction begins until the last one's markers are known to be written.
If they are not, a *repair* writes them: an empty transaction that ends as the last one did.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

from aiokafka import TopicPartition
from aiokafka.client import CoordinationType
from aiokafka.errors import (
    InvalidTransactionTimeout,
    KafkaConnectionError,
    KafkaError,
    OperationNotAttempted,
)
from aiokafka.protocol.coordination import FindCoordinatorRequest
from aiokafka.protocol.transaction import (
    AddPartitionsToTxnRequest,
    EndTxnRequest,
    InitProducerIdRequest,
)

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.client import READ_UNCOMMITTED, Client, by_topic
from hullwatch_worker.kafka.connections import Address
from hullwatch_worker.kafka.errors import check
from hullwatch_worker.kafka.requests import UNSUPPORTED, DescribeTransactionsRequest

# What an epoch is for. The coordinator stores nothing else that we choose, so this is written in
# the milliseconds of its timeout, where a successor finds it.
RECORDS, REPAIR_BY_COMMIT, REPAIR_BY_ABORT = 0, 1, 2
REPAIR_AFTER, RECOVER_AFTER = 0.25, 5.0  # seconds without the markers, in a takeover and in service
TRANSACTIONAL_ID_NOT_FOUND = 105
FENCED = 47, 90  # INVALID_PRODUCER_EPOCH and PRODUCER_FENCED, by the version of the request
log = logging.getLogger("hullwatch")


class MarkersLostError(KafkaError):  # type: ignore[misc]
    pass


class _Description(NamedTuple):
    state: str
    purpose: int
    producer: tuple[int, int]


class Transactions(Client):
    """After any error it must not be used again: only a new one can settle what is in doubt."""

    def __init__(self, settings: Settings, transactional_id: str, timeout: int) -> None:
        super().__init__(settings)
        self.id, self.timeout = transactional_id, timeout  # seconds; less if Kafka wants less
        self._coordinator: Address | None = None
        self._producer = -1, -1  # id and epoch
        self._added: set[TopicPartition] = set()  # to the open transaction
        self._unconfirmed: dict[TopicPartition, int] = {}  # where the last one's records end
        self._disruptions = 0  # as counted before it ended
        self.may_have_ended = False  # the latest transaction: EndTxn is sent, and was not refused

    async def fence(self, partitions: Collection[TopicPartition]) -> None:
        """Shut out every earlier writer with this id, once its last transaction is decided.

        `partitions` are all that it may have written to.
        """
        if (last := await self.retrying(self._enter_repair)).purpose:
            await self._repair(last, partitions)
        await self.retrying(lambda: self._begin_epoch(RECORDS))

    @property
    def is_open(self) -> bool:
        return bool(self._added)

    async def open(self, partitions: Iterable[TopicPartition]) -> None:
        """Begin the next transaction ahead of its records. Until it has any, it holds nobody up."""

        def refuse_if_in_doubt() -> None:
            if self._is_in_doubt:
                raise KafkaConnectionError("a broker may have restarted")

        async def attempt() -> None:
            if self._is_in_doubt:
                if await self._undecided(self._unconfirmed, RECOVER_AFTER):
                    raise MarkersLostError("the last commit is still undecided on some partition")
                self._unconfirmed = {}
            for topic, results in (await self._ask(request, refuse_if_in_doubt)).errors:
                for _, code in results:
                    if code != OperationNotAttempted.errno:  # another has the real error
                        check(code, topic)

        if missing := set(partitions) - self._added:
            topics = by_topic((topic, number) for topic, number in missing)
            request = AddPartitionsToTxnRequest(self.id, *self._producer, topics)
            await self.retrying(attempt)
            self._added |= missing
            self._unconfirmed = {}  # Kafka begins no transaction before the last has its markers

    async def end(self, ends: dict[TopicPartition, int], *, commit: bool = True) -> None:
        """`ends` are the offsets after the transaction's records."""
        self._unconfirmed, self._disruptions = ends, self.brokers.disruptions
        # Never sent twice: a copy delayed on its way could commit half of the next transaction.
        self.may_have_ended = True
        reply = await self._ask(EndTxnRequest(self.id, *self._producer, commit))
        self.may_have_ended = reply.error_code not in FENCED
        check(reply.error_code, self.id)
        self._added.clear()

    def forget_routes(self) -> None:
        super().forget_routes()
        self._coordinator = None

    @property
    def _is_in_doubt(self) -> bool:
        return bool(self._unconfirmed) and self._disruptions != self.brokers.disruptions

    async def _enter_repair(self) -> _Description:
        """Take an epoch that records how the last transaction ended, if there has been one."""
        last = await self._describe()
        if last.purpose:  # a new epoch would abort the repair of a worker that is still at it
            self._producer = last.producer
        elif last.state != "Empty":
            committed = last.state in ("PrepareCommit", "CompleteCommit")
            await self._begin_epoch(purpose := REPAIR_BY_COMMIT if committed else REPAIR_BY_ABORT)
            return _Description("Empty", purpose, self._producer)
        return last

    async def _repair(self, last: _Description, partitions: Collection[TopicPartition]) -> None:
        commit, disruptions = last.purpose == REPAIR_BY_COMMIT, self.brokers.disruptions
        if last.state == "Ongoing":  # its worker may have died
            await self.end({}, commit=commit)
        elif commit and last.state.endswith("Abort"):
            log.error("%s: Kafka aborted a repair, so one commit's output may be lost", self.id)
        # This also waits for each leader, without which the marker would be skipped again.
        ends = await self.offsets(partitions, isolation=READ_UNCOMMITTED)
        if undecided := await self._undecided(ends, REPAIR_AFTER):
            await self.open(undecided)
            await self.end({}, commit=commit)
            # This returns once the markers are written.
            await self.retrying(lambda: self._begin_epoch(last.purpose))
            if self.brokers.disruptions != disruptions:
                raise KafkaConnectionError("a broker may have restarted during a repair")

    async def _undecided(
        self, ends: Mapping[TopicPartition, int], patience: float
    ) -> list[TopicPartition]:
        """Another writer's open transaction also puts a partition here, which costs only time."""
        deadline = 0.0
        while True:
            stable = await self.offsets(ends)
            undecided = [where for where, end in ends.items() if stable[where] < end]
            deadline = deadline or time.monotonic() + patience
            if not undecided or time.monotonic() > deadline:
                return undecided
            await asyncio.sleep(patience / 20)

    async def _describe(self) -> _Description:
        try:
            [found] = (await self._ask(DescribeTransactionsRequest(self.id))).states
        except UNSUPPORTED:
            return _Description("Empty", RECORDS, self._producer)
        code, _, state, timeout_ms, _, producer, epoch, *_ = found
        if code == TRANSACTIONAL_ID_NOT_FOUND:
            return _Description("Empty", RECORDS, self._producer)
        check(code, self.id)
        return _Description(state, -timeout_ms % 1000, (producer, epoch))

    async def _begin_epoch(self, purpose: int) -> None:
        while True:
            reply = await self._ask(InitProducerIdRequest(self.id, self.timeout * 1000 - purpose))
            if reply.error_code != InvalidTransactionTimeout.errno or self.timeout == 1:
                break
            self.timeout //= 2  # only an admin may read transaction.max.timeout.ms
        check(reply.error_code, self.id)
        self._producer = reply.producer_id, reply.producer_epoch

    async def _ask(self, request: Any, before_sending: Callable[[], None] = lambda: None) -> Any:
        if self._coordinator is None:
            lookup = FindCoordinatorRequest(self.id, CoordinationType.TRANSACTION)
            reply = await self.brokers.ask_any(lookup)
            check(reply.error_code, self.id)
            self._coordinator = reply.host, reply.port
        return await self.brokers.ask(self._coordinator, request, self.on_progress, before_sending)
