"""Patch a worker, inside its own process, so that it dies, freezes or fails at a chosen step."""

import asyncio
import functools
import os
import signal
from dataclasses import dataclass

from aiokafka.errors import RequestTimedOutError
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.protocol.transaction import EndTxnRequest
from redis.asyncio.client import Pipeline

from hullwatch_worker.kafka.brokers import Brokers
from hullwatch_worker.kafka.transactions import Transactions
from hullwatch_worker.kafka.writing import Writer
from hullwatch_worker.service.mirror import Mirror
from hullwatch_worker.service.recovery import Recovery
from hullwatch_worker.service.redis_copy import Copy
from hullwatch_worker.service.sharing import Sharing

COMMIT_STEPS = "cut", "begun", "half sent", "sent", "ending", "committed", "ahead", "copying"
FENCING_STEPS = "claimed", "fenced", "both fenced", "barrier sent"
RECOVERY_STEPS = *FENCING_STEPS, "loaded", "restored", "naming", "rewriting"
SPRUNG = "the trap has sprung"


@dataclass
class Trap:
    """Springs once, after letting `passes` arrivals at its step go by."""

    step: str
    action: str  # "kill", "freeze", or "time out": as if the reply never came
    passes: int = 0

    def __call__(self):
        repairing = self._at_id("repairing")
        _wrap(Transactions, "end", lambda client, ends: not ends and repairing(client))
        self._set_in_commits()
        _wrap(Writer, "fence", self._at("claimed"), self._at("fenced"))
        _wrap(Sharing, "fence", after=self._at("both fenced"))
        _wrap(Sharing, "writer", after=self._at("naming"))
        _wrap(Transactions, "_begin_epoch", after=self._at_id("aborted"))  # whatever was open
        _wrap(Mirror, "save", self._at("converting"))  # first called after a conversion's part
        _wrap(Copy, "load", after=self._at("loaded"))
        _wrap(Recovery, "run", after=self._at("restored"))
        _wrap(Copy, "advance", self._at("copying"))

        def before_rename(pipeline, *_):
            if any(command[0] == "RENAME" for command, _ in pipeline.command_stack):
                self._reach("rewriting")

        _wrap(Pipeline, "execute", before_rename)

    def _set_in_commits(self):
        """Only a commit with aggregates counts: an empty one has nothing to lose or repeat."""
        send, ask = Writer._send, Writer._ask

        def note_contents(writer, records):
            topics = [where.topic for where, some in records.items() if some]
            writer.has_news = any(topic.endswith(".aggregates") for topic in topics)
            writer.is_between = False
            writer.is_barrier = len(records) == 1  # other commits name their outputs, even if empty

        def note_end(writer, *_):
            writer.has_news, writer.is_between = False, True

        def with_news(step):
            return lambda writer, *_: writer.has_news and self._reach(step)

        async def send_in_halves(writer, unsent):
            half = {where: unsent.pop(where) for where in list(unsent)[::2]}
            offsets = await send(writer, half)
            with_news("half sent")(writer)
            return offsets | await send(writer, unsent)

        async def ask_and_leave(writer, request, *rest):
            if not isinstance(request, EndTxnRequest):
                return await ask(writer, request, *rest)
            reply = asyncio.ensure_future(ask(writer, request))
            for _ in range(3):  # turns of the loop, for the request to reach the socket
                await asyncio.sleep(0)
            with_news("ending")(writer)
            return await reply

        def after_request(_client, _node, request, *_):
            if isinstance(request, ProduceRequest):
                self._reach("produced")

        Writer.has_news = Writer.is_between = Writer.is_barrier = False
        Writer._send, Writer._ask = send_in_halves, ask_and_leave
        _wrap(Writer, "commit", note_contents, note_end)
        _wrap(Writer, "open", with_news("cut"), with_news("begun"))
        _wrap(Writer, "open", after=lambda writer, *_: writer.is_between and self._reach("ahead"))
        _wrap(Writer, "end", with_news("sent"), with_news("committed"))
        _wrap(Writer, "end", lambda writer, *_: writer.is_barrier and self._reach("barrier sent"))
        _wrap(Brokers, "ask", after=after_request)

    def _at(self, step):
        return lambda *_: self._reach(step)

    def _at_id(self, step):
        """Either "own" or "shared" comes before such a step's name."""
        return lambda client, *_: self._reach(
            f"{'shared' if '-shared-' in client.id else 'own'} {step}"
        )

    def _reach(self, step):
        if step != self.step:
            return
        self.passes -= 1
        if self.passes == -1:
            print(f"{SPRUNG}: {self.action} at {step}", flush=True)
            if self.action == "time out":
                raise RequestTimedOutError
            os.kill(os.getpid(), {"kill": signal.SIGKILL, "freeze": signal.SIGSTOP}[self.action])


def _wrap(owner, name, before=None, after=None):
    original = getattr(owner, name)

    @functools.wraps(original)
    async def wrapped(*arguments, **options):
        if before:
            before(*arguments)
        result = await original(*arguments, **options)
        if after:
            after(*arguments)
        return result

    setattr(owner, name, wrapped)
