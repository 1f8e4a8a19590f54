"""What the worker takes from the insides of Faust and aiokafka, so that an upgrade fails here.

An override of a method that has been renamed would otherwise never be called, and say nothing.
"""

import asyncio
import inspect

import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import AIOKafkaConnection, AIOKafkaProtocol
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.errors import UnknownError
from faust.stores import STORES
from faust.transport.drivers import TRANSPORTS

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.kafka.client import Client
from hullwatch_worker.service import transport
from hullwatch_worker.service.app import create_app
from hullwatch_worker.service.owners import Owners
from hullwatch_worker.service.table import EngineStore

OVERRIDDEN = {
    transport.BatchConsumer: [
        "subscribe",
        "on_partitions_revoked",
        "on_partitions_assigned",
        "perform_seek",
        "verify_all_partitions_active",
        "getmany",
    ],
    transport.BatchApp: ["_create_directories"],
    transport.PromptTables: ["on_start"],
    transport.PassThrough: ["loads_value"],
}


@pytest.mark.parametrize(
    ("ours", "name"), [(ours, name) for ours, names in OVERRIDDEN.items() for name in names]
)
def test_an_override_fits_a_method_that_faust_still_has(ours, name):
    mine, theirs = vars(ours)[name], getattr(ours.__mro__[1], name)
    assert inspect.iscoroutinefunction(mine) == inspect.iscoroutinefunction(theirs)
    assert inspect.isasyncgenfunction(mine) == inspect.isasyncgenfunction(theirs)
    inspect.signature(mine).bind(
        *(p for p in inspect.signature(theirs).parameters.values() if p.kind < p.KEYWORD_ONLY)
    )


def test_faust_builds_the_app_from_our_parts_and_writes_no_directory(tmp_path, monkeypatch):
    async def check():
        async with Client(settings := Settings(namespace="ns")) as kafka:
            app = create_app(Owners(settings, kafka, None))
        app.finalize()
        await app.on_first_start()
        assert TRANSPORTS.by_name("batched") is transport.BatchTransport
        assert STORES.by_name("engines") is EngineStore
        assert isinstance(app.tables["forecasts"].data, EngineStore)
        assert isinstance(app.tables, transport.PromptTables)
        assert inspect.iscoroutinefunction(app.tables._update_channels)
        assert app.tables.changelog_topics == {"ns.changelog"}
        assert not app.boot_strategy.kafka_producer()
        assert (app.rebalancing, app.consumer_generation_id, app.crash_reason) == (False, 0, None)

        consumer, thread = app.consumer, app.consumer._thread
        assert isinstance(consumer, transport.BatchConsumer)
        assert isinstance(thread.thread_loop, asyncio.AbstractEventLoop)
        assert thread._consumer is None
        thread._consumer = member = object()
        assert thread._ensure_consumer() is member
        thread.thread_loop.close()

    monkeypatch.chdir(tmp_path)
    asyncio.run(check())
    assert not list(tmp_path.iterdir())


def test_aiokafkas_coordinator_holds_an_error_until_it_is_taken(stack):
    async def check():
        options = {"bootstrap_servers": stack.kafka.address, "group_id": stack.namespace}
        consumer = AIOKafkaConsumer(**options)
        assert consumer._coordinator is None
        async with consumer:
            coordinator = consumer._coordinator
            assert isinstance(coordinator, GroupCoordinator)
            assert inspect.iscoroutinefunction(coordinator._send_req)
            assert {"generation", "member_id"} <= vars(coordinator).keys()
            assert await coordinator.fetch_committed_offsets([]) == {}
            held_up = coordinator._push_error_to_user(UnknownError())
            with pytest.raises(UnknownError):
                coordinator.check_errors()
            await asyncio.wait_for(held_up, 60)

    asyncio.run(check())


def test_aiokafkas_connection_has_the_parts_that_ours_watches_and_sets():
    async def check():
        parts = {"_reader", "_writer", "_requests", "_versions", "_last_action", "_on_close_cb"}
        assert parts <= vars(AIOKafkaConnection("127.0.0.1", 0)).keys()
        assert "reader.feed_data(data)" in inspect.getsource(AIOKafkaProtocol.data_received)

    asyncio.run(check())
    login = inspect.getsource(AIOKafkaConnection._do_sasl_handshake)
    assert "self.send(SaslAuthenticateRequest" in login
    assert inspect.iscoroutinefunction(AIOKafkaAdminClient._send_request)
