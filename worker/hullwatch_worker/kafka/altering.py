"""Change some of a topic's settings. aiokafka's own request resets all the others."""

from collections.abc import Mapping
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.protocol.admin import AlterConfigsResponse_v0
from aiokafka.protocol.api import Request, RequestStruct
from aiokafka.protocol.types import Array, Boolean, Int8, Schema, String

from hullwatch_worker.kafka.errors import check

INCREMENTAL_ALTER_CONFIGS = 44
SET = 0
_TEXT = String("utf-8")


class _ResponseV0(AlterConfigsResponse_v0):  # type: ignore[misc]
    API_KEY = INCREMENTAL_ALTER_CONFIGS


class _RequestV0(RequestStruct):  # type: ignore[misc]
    API_KEY = INCREMENTAL_ALTER_CONFIGS
    API_VERSION = 0
    RESPONSE_TYPE = _ResponseV0
    _CHANGES = Array(("name", _TEXT), ("operation", Int8), ("value", _TEXT))
    SCHEMA = Schema(
        ("resources", Array(("type", Int8), ("name", _TEXT), ("changes", _CHANGES))),
        ("validate_only", Boolean),
    )


class _Request(Request[_RequestV0]):  # type: ignore[misc]
    API_KEY = INCREMENTAL_ALTER_CONFIGS

    def __init__(self, topic: str, config: Mapping[str, object]) -> None:
        changes = [(key, SET, str(value)) for key, value in config.items()]
        self._resources = [(ConfigResourceType.TOPIC, topic, changes)]

    def build(self, request_struct_class: Any) -> Any:
        return request_struct_class(self._resources, False)


async def set_config(admin: AIOKafkaAdminClient, topic: str, config: Mapping[str, object]) -> None:
    ((code, message, _, _),) = (await admin._send_request(_Request(topic, config))).resources
    check(code, message or topic)
