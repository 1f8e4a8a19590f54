"""Settings: flags, then HULLWATCH_* variables, then a TOML file."""

import difflib
import logging
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec

from hullwatch import times
from hullwatch.records import AlertKind, Level
from hullwatch.rules import POOLS, Duration, Rules, load_pool
from hullwatch_worker.common.errors import UsageError

PREFIX = "HULLWATCH_"
log = logging.getLogger("hullwatch")

Seconds = Annotated[float, msgspec.Meta(ge=0)]
Count = Annotated[int, msgspec.Meta(ge=0)]
Format = Literal["standard", "slack"]
Kinds = Annotated[tuple[AlertKind, ...], msgspec.Meta(min_length=1)]
Tags = Annotated[tuple[Annotated[str, msgspec.Meta(min_length=1)], ...], msgspec.Meta(min_length=1)]
# Given as text, their items are separated by commas.
LISTS = "alert_kinds", "publish_groups", "pools", "notify_kinds", "notify_tags"


class ReceiverTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One `[[receivers]]` of `notify`. What it leaves out comes from the `notify_*` settings."""

    name: str
    url: str | None = None
    url_variable: str | None = None
    secret: str | None = None
    secret_variable: str | None = None
    format: Format | None = None
    level: Level | None = None
    kinds: Kinds | None = None
    tags: Tags | None = None
    cooldown: Seconds | None = None
    max_age: Seconds | None = None
    closings: bool | None = None
    max_per_hour: Count | None = None
    page_url: str | None = None

    def __repr__(self) -> str:
        return f"ReceiverTable(name={self.name!r})"


class Settings(Rules, frozen=True, kw_only=True, forbid_unknown_fields=True):
    kafka: str = "localhost:9092"
    redis: str = "redis://localhost:6379/0"
    namespace: str = "hullwatch"
    http: str = "127.0.0.1:6066"
    partitions: Annotated[int, msgspec.Meta(ge=1, le=4096)] = 4
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    keep_events: Duration | None = None
    keep_alerts: Duration | None = None

    kafka_tls: bool = False
    kafka_ca_file: str | None = None
    kafka_cert_file: str | None = None
    kafka_key_file: str | None = None
    kafka_key_password: str | None = None
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    kafka_username: str | None = None
    kafka_password: str | None = None
    redis_password: str | None = None
    redis_ca_file: str | None = None
    redis_cert_file: str | None = None
    redis_key_file: str | None = None

    redis_mode: Literal["standalone", "sentinel", "cluster"] = "standalone"
    redis_nodes: str | None = None
    redis_sentinel_username: str | None = None
    redis_sentinel_password: str | None = None

    receivers: tuple[ReceiverTable, ...] = ()
    notify_url: str | None = None
    notify_secret: str | None = None
    notify_name: str | None = None
    notify_format: Format = "standard"
    notify_level: Level = "warning"
    notify_kinds: Kinds | None = None
    notify_tags: Tags | None = None
    notify_cooldown: Seconds = 3600
    notify_max_age: Seconds = 86_400
    notify_closings: bool = True
    notify_max_per_hour: Count = 60
    notify_page_url: str | None = None
    notify_http: str | None = None  # no default port, as several may run on one host

    serve_listen: str = "127.0.0.1:8066"
    serve_token: str | None = None
    serve_write_token: str | None = None
    serve_leaderboard: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", self.namespace):
            raise ValueError("namespace must be 1 to 200 letters, digits, dots, dashes or _")
        self.retention_ms("events")
        self.retention_ms("alerts")
        for server in self.kafka_servers:
            _address("kafka", server)
        _address("http", self.http)
        _address("serve_listen", self.serve_listen)
        if self.notify_http:
            _address("notify_http", self.notify_http)
        _check_redis(self.redis, self.redis_ca_file or self.redis_cert_file)
        self._check_redis_mode()
        sasl = self.kafka_sasl_mechanism, self.kafka_username, self.kafka_password
        if any(sasl) and not all(sasl):
            raise ValueError("kafka_sasl_mechanism, kafka_username and kafka_password go together")
        if not self.kafka_tls and (self.kafka_ca_file or self.kafka_cert_file):
            raise ValueError("kafka_ca_file and kafka_cert_file need kafka_tls = true")
        if self.kafka_key_file and not self.kafka_cert_file:
            raise ValueError("kafka_key_file needs kafka_cert_file")
        if self.redis_key_file and not self.redis_cert_file:
            raise ValueError("redis_key_file needs redis_cert_file")

    def _check_redis_mode(self) -> None:
        mode, url = self.redis_mode, urlsplit(self.redis)
        if mode != "sentinel" and (self.redis_sentinel_username or self.redis_sentinel_password):
            raise ValueError('a user name or password for Sentinel needs redis_mode = "sentinel"')
        if self.redis_node_addresses and mode == "standalone":
            raise ValueError('redis_nodes needs redis_mode = "sentinel" or "cluster"')
        if mode != "standalone" and (url.scheme == "unix" or not url.hostname):
            raise ValueError(f'redis_mode = "{mode}" needs a redis:// or rediss:// URL with a host')
        if mode == "sentinel" and (url.port or not self.redis_nodes):
            raise ValueError(
                'redis_mode = "sentinel" needs the Sentinels in redis_nodes, and their name for '
                "the primary as the host of redis, with no port: redis://mymaster/0"
            )
        if mode == "cluster" and url.path.strip("/0"):
            raise ValueError("a Redis Cluster has only database 0; end redis in /0")

    def __repr__(self) -> str:
        return f"Settings(namespace={self.namespace!r})"  # the rest may hold secrets

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        return [("namespace", self.namespace)]

    def retention_ms(self, topic: Literal["events", "alerts"]) -> int | None:
        """How long the topic is to keep its records, if that is set."""
        given = getattr(self, name := f"keep_{topic}")
        return None if given is None else times.duration(given, name) // 1000

    @property
    def kafka_servers(self) -> list[str]:
        return [server.strip() for server in self.kafka.split(",")]

    @property
    def http_address(self) -> tuple[str, int]:
        return _address("http", self.http)

    @property
    def notify_address(self) -> tuple[str, int] | None:
        return _address("notify_http", self.notify_http) if self.notify_http else None

    @property
    def serve_address(self) -> tuple[str, int]:
        return _address("serve_listen", self.serve_listen)

    @property
    def redis_node_addresses(self) -> list[tuple[str, int]]:
        nodes = self.redis_nodes.split(",") if self.redis_nodes else []
        return [_address("redis_nodes", node.strip()) for node in nodes]

    @property
    def redis_address(self) -> str:
        """Where Redis is, with no credentials, for messages."""
        url = urlsplit(self.redis)
        return url.netloc.rpartition("@")[2] or url.path


def load(config: Path | None = None, **flags: object) -> Settings:
    """Merge the three sources. A flag that is None was not given."""
    variables = {
        name.removeprefix(PREFIX).lower(): value
        for name, value in os.environ.items()
        if name.startswith(PREFIX) and value
    }
    named_file = variables.pop("config", None)
    known = set(Settings.__struct_fields__) - {"weights", "receivers"}  # tables go in the file
    for name in sorted(variables.keys() - known):
        log.warning("ignoring the unknown variable %s%s", PREFIX, name.upper())
        del variables[name]
    path = config or (Path(named_file) if named_file else None)
    given = {name: value for name, value in flags.items() if value is not None}
    for name, value in (variables | given).items():
        if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
            raise UsageError(f"invalid setting: {name} is not UTF-8 text")
    merged = (_read(path) if path else {}) | variables | given
    for name in LISTS:
        if isinstance(text := merged.get(name), str):
            merged[name] = [item.strip() for item in text.split(",")]
    try:
        return msgspec.convert(merged, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"invalid setting: {str(error).replace('`$.', '`')}") from None


def load_for_engine(config: Path | None = None, **flags: object) -> Settings:
    """For a command that aggregates. Only there do the user's own pools have to be importable."""
    settings = load(config, **flags)
    for name in set(settings.pools) - set(POOLS):
        try:
            load_pool(name)
        except ValueError as error:
            raise UsageError(f"invalid setting: {error}") from None
    return settings


def _read(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    for key in table.keys() - set(Settings.__struct_fields__):
        near = difflib.get_close_matches(key.lower(), Settings.__struct_fields__, n=1)
        hint = f"; did you mean {near[0]}?" if near else ""
        raise UsageError(f"{path} has the unknown key {key!r}{hint}")
    return table


def _address(setting: str, text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):([0-9]{1,5})", text)
    if not match or int(match[3]) > 65535:
        raise ValueError(f"{setting} must be HOST:PORT")  # not echoed: it may hold a password
    return match[1] or match[2], int(match[3])


def _check_redis(text: str, tls_file: str | None) -> None:
    try:
        url = urlsplit(text)
        _ = url.port
    except ValueError:
        raise ValueError("redis is not a valid URL; percent-encode its password") from None
    if url.scheme not in ("redis", "rediss", "unix"):
        raise ValueError("redis must be a redis://, rediss:// or unix:// URL")
    if url.scheme != "unix" and ("@" in url.query + url.fragment or not _is_database(url.path)):
        raise ValueError("redis must end in a database number; percent-encode its password")
    if tls_file and url.scheme != "rediss":
        raise ValueError("redis_ca_file and redis_cert_file need a rediss:// URL")


def _is_database(path: str) -> bool:
    return re.fullmatch(r"/?[0-9]*", path) is not None
