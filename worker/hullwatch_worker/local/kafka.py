"""A local Apache Kafka, each broker also a KRaft controller."""

import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

from hullwatch_worker.common.errors import HullwatchError
from hullwatch_worker.local.fetch import java, kafka_jars
from hullwatch_worker.local.ports import HOST, free_port, require_free
from hullwatch_worker.local.processes import Child

JAVA_OPTIONS = [
    "-Xms256m",
    "-Xmx1g",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",  # it leaves a file in /tmp after SIGKILL
    "--enable-native-access=ALL-UNNAMED",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",  # says when it is up
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
]

# Limits that clients meet (message size, session and transaction timeouts) stay at Kafka's
# defaults, so that what works here works on a stock cluster.
PROPERTIES: dict[str, object] = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.coordinator.append.linger.ms": 0,
    "add.partitions.to.txn.retry.backoff.ms": 2,
    "log.cleaner.dedupe.buffer.size": 16 << 20,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 5000,  # a killed broker cannot rejoin sooner
}


class Kafka:
    """A cluster on loopback, up inside a `with` block, with its data and logs in `directory`.

    `address` is its plaintext bootstrap string, and `port` the first broker's port in it.
    `properties` override each broker's. `listeners` adds listeners by name and security protocol,
    as in `{"SECURE": "SASL_SSL"}`; `addresses["SECURE"]` is then that one's bootstrap string.
    `scram_users` are names and passwords for both SCRAM mechanisms. With an authorizer, make
    `User:ANONYMOUS` a super user: the brokers talk to each other in plaintext. `version` is one
    of `fetch.JARS`, and `plugins` is a directory of classes that `properties` may name.
    """

    def __init__(
        self,
        directory: Path,
        brokers: int = 1,
        port: int | None = None,
        properties: Mapping[str, object] | None = None,
        *,
        listeners: Mapping[str, str] | None = None,
        scram_users: Mapping[str, str] | None = None,
        version: str | None = None,
        plugins: Path | None = None,
    ) -> None:
        if brokers < 1:
            raise ValueError("brokers must be at least 1")
        self.directory = Path(directory).absolute()
        self.brokers = brokers
        self.properties = dict(properties or {})
        self.processes: dict[int, Child] = {}
        self._version, self._plugins = version, [plugins] if plugins else []
        self._scram_users = dict(scram_users or {})
        self._protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self._ports = {name: [free_port() for _ in range(brokers)] for name in self._protocols}
        if port:
            self._ports["PLAINTEXT"][0] = port
        self.addresses = {
            name: ",".join(f"{HOST}:{port}" for port in ports)
            for name, ports in self._ports.items()
        }
        self.address = self.addresses["PLAINTEXT"]

    def __enter__(self) -> Self:
        try:
            self._start(range(self.brokers))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for broker in self.processes:
            self.kill(broker)  # a clean stop takes seconds, and the logs recover without one

    @property
    def running(self) -> bool:
        """Whether every broker is."""
        return all(self._is_running(broker) for broker in range(self.brokers))

    def start(self, broker: int = 0) -> None:
        """Start a broker again, on the same data and ports, and wait until it serves.

        It can serve only once most of the brokers are running. Its node id is `broker`.
        """
        self._start([broker])

    def kill(self, broker: int = 0) -> None:
        """SIGKILL."""
        self.processes[broker].kill()

    def _is_running(self, broker: int) -> bool:
        return broker in self.processes and self.processes[broker].poll() is None

    def _start(self, brokers: Iterable[int]) -> None:
        stopped = [broker for broker in brokers if not self._is_running(broker)]
        for broker in stopped:
            for ports in self._ports.values():
                require_free(ports[broker], "Kafka")
            self._configure(broker)
        self._format(stopped)
        for broker in stopped:
            self.processes[broker] = self._java(broker, "kafka.Kafka", self._config(broker))
        if 2 * sum(map(self._is_running, range(self.brokers))) > self.brokers:
            for broker, process in self.processes.items():
                if broker in stopped or self._is_running(broker):
                    process.wait_for_output("Kafka Server started", "Kafka")

    def _home(self, broker: int) -> Path:
        return self.directory / f"broker-{broker}"

    def _config(self, broker: int) -> Path:
        return self._home(broker) / "server.properties"

    def _configure(self, broker: int) -> None:
        replicas = min(self.brokers, 3)
        in_sync = max(replicas - 1, 1)
        listeners = ",".join(f"{name}://{HOST}:{at[broker]}" for name, at in self._ports.items())
        properties = PROPERTIES | {
            "node.id": broker,
            "log.dirs": self._home(broker) / "data",
            "listeners": listeners,
            "advertised.listeners": listeners,
            "listener.security.protocol.map": ",".join(map(":".join, self._protocols.items())),
            "controller.quorum.voters": ",".join(
                f"{node}@{HOST}:{port}" for node, port in enumerate(self._ports["CONTROLLER"])
            ),
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": in_sync,
            **self.properties,
        }
        self._home(broker).mkdir(parents=True, exist_ok=True)
        self._config(broker).write_text(
            "".join(f"{key}={_escaped(value)}\n" for key, value in properties.items()),
            encoding="ascii",
        )

    def _format(self, brokers: list[int]) -> None:
        cluster_file = self.directory / "cluster-id"
        if not cluster_file.exists():
            cluster_file.write_text(uuid.uuid4().hex[:21] + "A")  # 16 bytes in base 64
        arguments = ["format", f"--cluster-id={cluster_file.read_text()}"]
        for name, password in self._scram_users.items():
            for bits in 256, 512:
                arguments += ["--add-scram", f"SCRAM-SHA-{bits}=[name={name},password={password}]"]
        new = [b for b in brokers if not (self._home(b) / "data" / "meta.properties").exists()]
        for broker in new:
            self.processes[broker] = self._java(
                broker, "kafka.tools.StorageTool", *arguments, "--config", self._config(broker)
            )
        for broker in new:
            if self.processes[broker].wait():
                cause = self.processes[broker].complaint()
                raise HullwatchError(f"Kafka stopped while preparing its storage: {cause}")

    def _java(self, broker: int, *arguments: str | Path) -> Child:
        home = self._home(broker)
        options = [*JAVA_OPTIONS, f"-Djava.io.tmpdir={home}", f"-XX:ErrorFile={home}/crash.log"]
        classes = ":".join(map(str, [kafka_jars(self._version) / "*", *self._plugins]))
        return Child([java(), *options, "-cp", classes, *arguments], home / "kafka.log")


def _escaped(value: object) -> str:
    """A value for a Java properties file, which is read as Latin-1 with UTF-16 escapes."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    units = memoryview(text.encode("utf-16")[2:]).cast("H")
    return "".join(chr(u) if 32 <= u < 127 and chr(u) != "\\" else f"\\u{u:04x}" for u in units)
