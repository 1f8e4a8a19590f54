"""Requests, and versions of them, that aiokafka lacks. The schemas are Kafka's own."""

from io import BytesIO
from typing import Any

from aiokafka.errors import IncompatibleBrokerVersion
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactString,
    Int16,
    Int32,
    Int64,
    Schema,
    TaggedFields,
)

_TEXT, _NUMBERS, _TAGS = CompactString("utf-8"), CompactArray(Int32), ("tags", TaggedFields)


class _Uuid:
    encode = bytes

    @staticmethod
    def decode(data: BytesIO) -> bytes:
        return data.read(16)


class _TopicIdResponse(Response):  # type: ignore[misc]
    """Only as far as the first topic's id."""

    API_KEY, API_VERSION = 3, 10
    _BROKER = ("node_id", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), _TAGS
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", CompactArray(*_BROKER)),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        ("topics", CompactArray(("error_code", Int16), ("name", _TEXT), ("topic_id", _Uuid))),
    )


class _TopicIdRequest(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, FLEXIBLE_VERSION, RESPONSE_TYPE = 3, 10, True, _TopicIdResponse
    SCHEMA = Schema(
        ("topics", CompactArray(("topic_id", _Uuid), ("name", _TEXT), _TAGS)),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_authorized_operations", Boolean),
        ("include_topic_authorized_operations", Boolean),
        _TAGS,
    )


class TopicIdRequest(Request[_TopicIdRequest]):  # type: ignore[misc]
    """Metadata, in the first version that has topic ids (Kafka 2.8)."""

    API_KEY = 3

    def __init__(self, topic: str) -> None:
        self._topic = topic

    def build(self, version: Any) -> Any:
        return version([(bytes(16), self._topic, {})], False, False, False, {})


class _DescribeTransactionsResponse(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 65, 0
    _STATE = (
        ("error_code", Int16),
        ("transactional_id", _TEXT),
        ("transaction_state", _TEXT),
        ("transaction_timeout_ms", Int32),
        ("transaction_start_time_ms", Int64),
        ("producer_id", Int64),
        ("producer_epoch", Int16),
        ("topics", CompactArray(("topic", _TEXT), ("partitions", _NUMBERS), _TAGS)),
        _TAGS,
    )
    SCHEMA = Schema(("throttle_time_ms", Int32), ("states", CompactArray(*_STATE)), _TAGS)


class _DescribeTransactionsRequest(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, FLEXIBLE_VERSION = 65, 0, True
    RESPONSE_TYPE = _DescribeTransactionsResponse
    SCHEMA = Schema(("transactional_ids", CompactArray(_TEXT)), _TAGS)


class DescribeTransactionsRequest(Request[_DescribeTransactionsRequest]):  # type: ignore[misc]
    """Kafka 3.0 and later."""

    API_KEY = 65

    def __init__(self, transactional_id: str) -> None:
        self._id = transactional_id

    def build(self, version: Any) -> Any:
        return version([self._id], {})


# What aiokafka raises if the broker lacks a request, or our version of it.
UNSUPPORTED = IncompatibleBrokerVersion, NotImplementedError
