"""An erasure reaches Redis after a failover, however Redis is run."""

import asyncio
import contextlib
import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from hullwatch_worker.common import settings
from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.service.redis_client import REDIS_ERRORS, redis_client
from hullwatch_worker.service.redis_copy import MARK, Copy, Mark, engine_holding
from tests.faults.redis_setups import PASSWORD, Cluster, Sentinel, failed_over
from tests.faults.rig import standing
from tests.formats.samples import HERE, Sample
from tests.security.servers import Certificates
from tests.stack import wait_until

WHO = {"question_id": "kept", "forecaster_id": "leaves-no-trace"}
FORECAST, ERASURE = WHO | {"probability": 0.5, "ts": 1}, WHO | {"type": "erase", "ts": 2}
QUICK = {"service.redis_client.CONNECTION_LIFETIME": 0.5}


def send(rig, event):
    rig.sent.append(json.dumps(event).encode())
    rig.send(rig.sent[-1:])


def keys_naming_the_forecaster(contents):
    name = WHO["forecaster_id"].encode()
    return [key for node in contents for key in node if name in b"".join(node[key].values())]


@pytest.mark.slow
def test_a_new_primary_at_the_same_address_gets_an_erasure(side_by_side):
    def play(rig, choices):
        def holders():
            everything = {key: rig.cache.hgetall(key) for key in rig.cache.scan_iter()}
            return keys_naming_the_forecaster([everything])

        rig.worker(constants=QUICK)
        send(rig, FORECAST)
        rig.feed(1000)
        rig.check()
        with failed_over(rig, demoted=choices[0]):
            assert holders()
            send(rig, ERASURE)
            wait_until(lambda: not holders(), "the erasure to reach the new primary")
            rig.feed(500)
            rig.check()

    side_by_side(play, [True, False], lanes=2)


@pytest.mark.slow
@pytest.mark.parametrize("valkey", [False, True], ids=["Redis with TLS and ACLs", "Valkey"])
def test_sentinel_and_cluster_get_an_erasure_after_the_primary_dies(new_rig, tmp_path, valkey):
    def play(rig, setup):
        def copied():
            contents = [node.contents() for node in setup.primaries()]
            found = {key: fields for node in contents for key, fields in node.items()}
            if sorted(found) == rig.copy_keys():  # and no other
                return standing({k: v for k, v in f.items() if k != MARK} for f in found.values())
            return None

        def holders():
            return keys_naming_the_forecaster(setup.contents())

        setup.start()
        rig.copied = lambda: _unless_down(copied)
        worker = rig.worker(**setup.settings)
        send(rig, FORECAST)
        rig.feed(1000)
        rig.check()
        wait_until(lambda: len(holders()) == 2, "the replica to have it too")
        key = holders()[0]
        if isinstance(setup, Cluster):
            setup.switch_over(key)
        send(rig, FORECAST | {"forecaster_id": "stays", "ts": 3})
        rig.check()

        with setup.primary_killed(key):
            send(rig, ERASURE)
        rig.feed(500)
        rig.check()
        wait_until(lambda: not holders(), "the erasure")
        chosen = settings.load(namespace=rig.namespace, **setup.settings)
        assert [
            f.forecaster_id for f in asyncio.run(engine_holding(chosen, "kept")).standing("kept")
        ] == ["stays"]

        assert worker.stop() == 0
        assert (
            rig.worker(**setup.settings)
            .wait_ready()
            .metric("recovery_records_total", source="redis")
        )
        assert not any(PASSWORD in each.output() for each in rig.workers)
        for changes, words in mistakes(setup):
            wrong = settings.load(namespace=rig.namespace, **setup.settings | changes)
            with pytest.raises(HullwatchError, match=words) as caught:
                asyncio.run(engine_holding(wrong, "kept"))
            assert PASSWORD not in str(caught.value)

    certificates = None if valkey else Certificates(tmp_path)
    rigs = new_rig(), new_rig()
    with contextlib.ExitStack() as started, ThreadPoolExecutor() as pool:
        setups = [
            started.enter_context(kind(tmp_path, rig.namespace, valkey, certificates))
            for kind, rig in zip((Sentinel, Cluster), rigs, strict=True)
        ]
        list(pool.map(play, rigs, setups))


def _unless_down(read):
    with contextlib.suppress(*REDIS_ERRORS):
        return read()


def mistakes(setup):
    """Changes to its settings, each with what the error must say."""
    url, running = setup.settings["redis"], [node for node in setup.nodes if node.running]
    if "redis_password" in setup.settings:
        yield {"redis_password": f"{PASSWORD}!", **_seeds(setup, running)}, "see redis_password"
        yield {"redis_ca_file": None, **_seeds(setup, running)}, "see redis_ca_file"
        if isinstance(setup, Sentinel):
            yield {"redis_sentinel_password": f"{PASSWORD}!"}, "Sentinel refused us"
    elif isinstance(setup, Sentinel):
        yield {"redis": url.lower()}, "no Sentinel at .* answered with a working primary of that"
        alone = {"redis": running[0].url, "redis_mode": "cluster", "redis_nodes": None}
        yield alone, "not part of a Cluster"
    else:
        replica = next(node for node in running if not node.is_primary)
        alone = {"redis": replica.url, "redis_mode": "standalone", "redis_nodes": None}
        yield alone, 'set redis_mode = "cluster"'


def _seeds(setup, running):
    """Only nodes that answer, since the client reports the last that it tried."""
    if isinstance(setup, Sentinel):
        return {}
    return {"redis": f"rediss://hullwatch@{running[0].address}", "redis_nodes": None}


def test_a_copy_of_0_1_0_opens_and_a_new_one_leaves_no_other_key(redis, namespace):
    packed = gzip.decompress((HERE / "version-1.msgpack.gz").read_bytes())
    stored = msgspec.msgpack.decode(packed, type=Sample).stored

    async def upgrade():
        async with redis_client(settings.load(redis=redis.url)) as client:
            for partition in 0, 9, 40:  # the last two are of a time when there were more
                key = f"{namespace}:forecasts:{partition}"
                await client.hset(key, mapping=stored | {b"mark": b"abc:7"})
            copy = Copy(client, namespace, 0)
            assert await copy.load() == (Mark("abc", 7), stored)
            assert await copy.advance(Mark("abc", 7), {}, Mark("abc", 8))
            await copy.replace(stored, Mark("new", 1))
            return await client.keys(f"*{namespace}*")

    assert asyncio.run(upgrade()) == [f"{namespace}:forecasts:0".encode()]
