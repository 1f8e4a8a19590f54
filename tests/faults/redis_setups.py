"""Redis and Valkey as they are run in production, each with a way to fail over."""

import contextlib
import re
import time
from pathlib import Path

import redis

from hullwatch_worker.local import Redis, free_port, program
from hullwatch_worker.local.ports import HOST
from tests.security.grants import redis_rules
from tests.stack import wait_until

PASSWORD, ADMIN_PASSWORD = "hunter2-user", "hunter2-admin"
MANUAL = Path(__file__).parents[2] / "docs" / "settings.md"
PRIMARY_NAME = "MainOne"  # Sentinel minds its case, and a URL's host does not
HASTY, PATIENT = 1000, 60_000  # ms before a node counts as dead; a busy machine stalls them


@contextlib.contextmanager
def failed_over(rig, demoted=True):
    """The address of the rig's Redis now leads to a new primary, as when a DNS name is moved.

    Open connections stay on the old one, which is `demoted` to a replica or has heard nothing.
    """
    with redis.Redis.from_url(rig.redis.url, single_connection_client=True) as old:
        old.save()  # what the new primary starts with
        old.config_set("port", free_port())
        old_process, rig.redis.process = rig.redis.process, None
        try:
            rig.redis.start()
            rig.cache.connection_pool.disconnect()
            if demoted:
                old.replicaof(HOST, rig.redis.port)
            yield
        finally:
            old_process.kill()


def extra_rules(where):
    row = re.search(rf"\| {where} \| `(.*)` \|", MANUAL.read_text(encoding="utf-8"))
    return row[1].replace("\\|", "|").split()


class Node(Redis):
    """With `certificates` it wants TLS and a password, and has a user with only `rules`."""

    def __init__(self, directory, valkey, certificates, rules, lines=(), sentinel=False):
        super().__init__(directory)
        self._valkey, self._sentinel, self._options = valkey, sentinel, {}
        lines = list(lines) if sentinel else [*lines, "repl-diskless-sync-delay 0"]
        if certificates:
            self.arguments = ["--port", "0", "--tls-port", str(self.port)]
            lines += [
                f"tls-cert-file {certificates.server}",
                f"tls-key-file {certificates.server}",
                f"tls-ca-cert-file {certificates.ca}",
                "tls-replication yes",
                "tls-cluster yes",
                f"requirepass {ADMIN_PASSWORD}",
                f"masterauth {ADMIN_PASSWORD}",
                f"user hullwatch on >{PASSWORD} {' '.join(rules)}",
            ]
            self._options = {
                "password": ADMIN_PASSWORD,
                "ssl": True,
                "ssl_ca_certs": certificates.ca,
                "ssl_certfile": certificates.server,
            }
        if sentinel:
            self.ready_text = r"monitor master"
        self.directory.mkdir(parents=True)
        self._config = self.directory / "redis.conf"
        self._config.write_text("\n".join(lines) + "\n")
        self.admin = redis.Redis(HOST, self.port, **self._options)
        self.address = f"{HOST}:{self.port}"

    def command(self):
        server = [program("valkey-server")] if self._valkey else super().command()
        return [*server, self._config, *["--sentinel"] * self._sentinel]

    @property
    def is_primary(self):
        return self.running and self.admin.info("replication")["role"] == "master"

    def wait_in_step(self):
        def linked():
            return self.admin.info("replication").get("master_link_status") == "up"

        wait_until(linked, "a replica to catch up")

    def contents(self):
        """Every key's fields. A replica in a cluster answers only after READONLY."""
        with self.admin.client() as one:
            if one.info("cluster")["cluster_enabled"]:
                one.execute_command("READONLY")
            return {key.decode(): one.hgetall(key) for key in one.scan_iter()}


class Setup(contextlib.ExitStack):
    """`settings` are hullwatch's for it. Secured, they give a user with the manual's rules."""

    def __init__(self, directory, namespace, valkey=False, certificates=None):
        super().__init__()
        self._directory, self._valkey, self._certificates = directory, valkey, certificates
        self._rules = [rule for rules in redis_rules(namespace).values() for rule in rules]
        self.nodes = []

    def _start(self, rules, *lines, sentinel=False):
        directory = self._directory / f"node-{free_port()}"
        node = Node(directory, self._valkey, self._certificates, rules, lines, sentinel)
        self.callback(node.admin.close)
        return self.enter_context(node)

    def _settings(self, host, mode, nodes):
        settings = {"redis": f"redis://{host}/0", "redis_mode": mode, "redis_nodes": nodes}
        if self._certificates:
            settings |= {
                "redis": f"rediss://hullwatch@{host}/0",
                "redis_password": PASSWORD,
                "redis_ca_file": self._certificates.ca,
                "redis_cert_file": self._certificates.clients["worker"],
            }
        return settings

    def contents(self):
        """Of each node that runs, replicas too."""
        return [node.contents() for node in self.nodes if node.running]

    def primaries(self):
        return [node for node in self.nodes if node.is_primary]

    @contextlib.contextmanager
    def primary_killed(self, key):
        """Kill the one that holds the key. On leaving, wait for its replica to be promoted."""
        primaries = self.primaries()
        next(node for node in primaries if key in node.contents()).kill()
        self._set_patience(HASTY)
        yield
        wait_until(lambda: len(self.primaries()) == len(primaries), "a replica's promotion")
        self._set_patience(PATIENT)


class Sentinel(Setup):
    """A primary, a replica and a Sentinel. The first Sentinel in the settings is down."""

    def start(self):
        primary = self._start(self._rules)
        replica = self._start(self._rules, f"replicaof {HOST} {primary.port}")
        replica.wait_in_step()
        self.nodes = [primary, replica]
        lines = [
            f"sentinel monitor {PRIMARY_NAME} {HOST} {primary.port} 1",
            f"sentinel down-after-milliseconds {PRIMARY_NAME} {PATIENT}",
            f"sentinel failover-timeout {PRIMARY_NAME} 5000",
        ]
        if self._certificates:
            lines.append(f"sentinel auth-pass {PRIMARY_NAME} {ADMIN_PASSWORD}")
        self._sentinel = sentinel = self._start(extra_rules("Sentinels"), *lines, sentinel=True)
        wait_until(lambda: sentinel.admin.sentinel_slaves(PRIMARY_NAME), "it to find the replica")
        nodes = f"{HOST}:{free_port()}, {sentinel.address}"
        self.settings = self._settings(PRIMARY_NAME, "sentinel", nodes)
        if self._certificates:
            login = {"redis_sentinel_username": "hullwatch", "redis_sentinel_password": PASSWORD}
            self.settings |= login

    def _set_patience(self, ms):
        self._sentinel.admin.sentinel_set(PRIMARY_NAME, "down-after-milliseconds", ms)


class Cluster(Setup):
    """Three primaries, each with a replica. The node in the URL is down."""

    def start(self):
        rules, buses = [*self._rules, *extra_rules("Cluster nodes")], {}
        lines = "cluster-enabled yes", "cluster-node-timeout 4000"
        for _ in range(6):
            bus = free_port()
            node = self._start(rules, *lines, f"cluster-port {bus}")
            node.admin.config_set("cluster-replica-validity-factor", 0)
            buses[node] = bus
        self.nodes = nodes = list(buses)
        edges = 0, 5461, 10922, 16384
        for n, node in enumerate(nodes[:3]):
            node.admin.execute_command("CLUSTER ADDSLOTSRANGE", edges[n], edges[n + 1] - 1)
            node.admin.execute_command("CLUSTER SET-CONFIG-EPOCH", n + 1)
        for n, node in enumerate(nodes):
            for other in nodes[:n]:
                node.admin.execute_command("CLUSTER MEET", HOST, other.port, buses[other])
        self._wait_for(lambda view: all(one["flags"] != "handshake" for one in view), "to meet")
        for primary, replica in zip(nodes[:3], nodes[3:], strict=True):
            identity = primary.admin.execute_command("CLUSTER MYID")
            replica.admin.execute_command("CLUSTER REPLICATE", identity)
        self._wait_in_step()
        self._set_patience(PATIENT)
        seeds = ",".join(node.address for node in nodes[:2])
        self.settings = self._settings(f"{HOST}:{free_port()}", "cluster", seeds)

    def switch_over(self, key):
        """As for maintenance: the key's replica takes over, and the old primary redirects."""
        replica = next(n for n in self.nodes if not n.is_primary and key in n.contents())

        def promoted():
            if not replica.is_primary:
                with contextlib.suppress(redis.ResponseError):  # it has just been promoted
                    replica.admin.execute_command("CLUSTER FAILOVER")
                time.sleep(1)  # asking again starts it over
            return replica.is_primary and len(self.primaries()) == 3

        wait_until(promoted, "the replica to take over")
        self._wait_in_step()

    def _wait_in_step(self):
        for node in self.nodes:
            if not node.is_primary:
                node.wait_in_step()
        self._wait_for(lambda view: sum("slave" in one["flags"] for one in view) == 3, "to agree")

    def _set_patience(self, ms):
        for node in self.nodes:
            if node.running:
                node.admin.config_set("cluster-node-timeout", ms)

    def _wait_for(self, condition, what):
        def everywhere():
            views = [node.admin.execute_command("CLUSTER NODES").values() for node in self.nodes]
            states = {n.admin.execute_command("CLUSTER INFO")["cluster_state"] for n in self.nodes}
            return states == {"ok"} and all(len(v) == 6 and condition(v) for v in views)

        wait_until(everywhere, f"the cluster's nodes {what}")
