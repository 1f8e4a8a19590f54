"""What to do about each error that Kafka can give. Nothing else in the package decides that."""

import errno
import socket
import ssl
from enum import Enum

from aiokafka import errors

# All that a Kafka call raises when the server, or the way to it, is at fault.
KAFKA_ERRORS = (errors.KafkaError, OSError, TimeoutError)


class Treatment(Enum):
    RETRY = "send the same request again"
    REFRESH = "look up the leader or coordinator anew, then retry"
    SHRINK = "ask for less"
    RECOVER = "drop what is in memory, and start again from the changelog"
    EXIT = "say why, and stop"

    @property
    def is_waiting(self) -> bool:
        """Kafka is expected to get over it, so there is no limit to the attempts."""
        return self in (Treatment.RETRY, Treatment.REFRESH)


RETRY, REFRESH, SHRINK, RECOVER, EXIT = Treatment

# Codes and names are those of Kafka's protocol guide. The comments give the requests that get
# each; "transactions" are InitProducerId, AddPartitionsToTxn, EndTxn and DescribeTransactions, and
# "partitions" are Fetch, ListOffsets, Produce and DeleteRecords. EndTxn is never sent twice, so
# for it RETRY and REFRESH mean a recovery. A code that is not here counts as -1.
CODES = {
    -1: ("UNKNOWN_SERVER_ERROR", RECOVER),  # any
    1: ("OFFSET_OUT_OF_RANGE", RECOVER),  # Fetch, where the reader reports a gap; DeleteRecords
    2: ("CORRUPT_MESSAGE", RECOVER),  # Fetch, Produce; a damaged segment does not mend
    3: ("UNKNOWN_TOPIC_OR_PARTITION", REFRESH),  # Metadata, partitions, AddPartitionsToTxn
    5: ("LEADER_NOT_AVAILABLE", REFRESH),  # Metadata, partitions
    6: ("NOT_LEADER_OR_FOLLOWER", REFRESH),  # partitions
    7: ("REQUEST_TIMED_OUT", REFRESH),  # any
    8: ("BROKER_NOT_AVAILABLE", REFRESH),  # Metadata, partitions
    9: ("REPLICA_NOT_AVAILABLE", REFRESH),  # Metadata, partitions
    10: ("MESSAGE_TOO_LARGE", SHRINK),  # Produce
    12: ("OFFSET_METADATA_TOO_LARGE", EXIT),  # OffsetCommit
    13: ("NETWORK_EXCEPTION", REFRESH),  # Produce, when the leader cannot reach the coordinator
    14: ("COORDINATOR_LOAD_IN_PROGRESS", RETRY),  # transactions, Produce, group
    15: ("COORDINATOR_NOT_AVAILABLE", REFRESH),  # FindCoordinator, transactions, Produce, group
    16: ("NOT_COORDINATOR", REFRESH),  # transactions, Produce, group
    17: ("INVALID_TOPIC_EXCEPTION", EXIT),  # Metadata, Produce
    18: ("RECORD_LIST_TOO_LARGE", SHRINK),  # Produce
    19: ("NOT_ENOUGH_REPLICAS", RETRY),  # Produce
    20: ("NOT_ENOUGH_REPLICAS_AFTER_APPEND", RETRY),  # Produce
    21: ("INVALID_REQUIRED_ACKS", EXIT),  # Produce
    22: ("ILLEGAL_GENERATION", RETRY),  # group, which aiokafka then joins again
    23: ("INCONSISTENT_GROUP_PROTOCOL", EXIT),  # group
    24: ("INVALID_GROUP_ID", EXIT),  # group
    25: ("UNKNOWN_MEMBER_ID", RETRY),  # group
    26: ("INVALID_SESSION_TIMEOUT", EXIT),  # group
    27: ("REBALANCE_IN_PROGRESS", RETRY),  # group
    28: ("INVALID_COMMIT_OFFSET_SIZE", EXIT),  # OffsetCommit
    29: ("TOPIC_AUTHORIZATION_FAILED", EXIT),  # Metadata, partitions, AddPartitionsToTxn, group
    30: ("GROUP_AUTHORIZATION_FAILED", EXIT),  # FindCoordinator, group
    31: ("CLUSTER_AUTHORIZATION_FAILED", EXIT),  # InitProducerId, Produce
    32: ("INVALID_TIMESTAMP", EXIT),  # Produce: this clock is too far from the broker's
    33: ("UNSUPPORTED_SASL_MECHANISM", EXIT),  # SaslHandshake
    34: ("ILLEGAL_SASL_STATE", EXIT),  # SaslHandshake, SaslAuthenticate
    35: ("UNSUPPORTED_VERSION", EXIT),  # any
    41: ("NOT_CONTROLLER", REFRESH),  # CreateTopics, CreatePartitions
    42: ("INVALID_REQUEST", EXIT),  # any
    43: ("UNSUPPORTED_FOR_MESSAGE_FORMAT", EXIT),  # Produce, ListOffsets
    44: ("POLICY_VIOLATION", EXIT),  # DeleteRecords, CreateTopics
    45: ("OUT_OF_ORDER_SEQUENCE_NUMBER", RECOVER),  # Produce
    46: ("DUPLICATE_SEQUENCE_NUMBER", RECOVER),  # Produce
    47: ("INVALID_PRODUCER_EPOCH", RECOVER),  # Produce, transactions: fenced, or timed out
    48: ("INVALID_TXN_STATE", RECOVER),  # Produce, transactions
    49: ("INVALID_PRODUCER_ID_MAPPING", RECOVER),  # Produce, transactions
    50: ("INVALID_TRANSACTION_TIMEOUT", SHRINK),  # InitProducerId
    51: ("CONCURRENT_TRANSACTIONS", RETRY),  # transactions, Produce
    53: ("TRANSACTIONAL_ID_AUTHORIZATION_FAILED", EXIT),  # FindCoordinator, transactions, Produce
    55: ("OPERATION_NOT_ATTEMPTED", RETRY),  # AddPartitionsToTxn, beside the real error
    56: ("KAFKA_STORAGE_ERROR", REFRESH),  # partitions
    58: ("SASL_AUTHENTICATION_FAILED", EXIT),  # SaslAuthenticate
    59: ("UNKNOWN_PRODUCER_ID", RECOVER),  # Produce
    70: ("FETCH_SESSION_ID_NOT_FOUND", RETRY),  # Fetch
    71: ("INVALID_FETCH_SESSION_EPOCH", RETRY),  # Fetch
    72: ("LISTENER_NOT_FOUND", REFRESH),  # Metadata
    74: ("FENCED_LEADER_EPOCH", REFRESH),  # Fetch, ListOffsets
    75: ("UNKNOWN_LEADER_EPOCH", REFRESH),  # Fetch, ListOffsets
    76: ("UNSUPPORTED_COMPRESSION_TYPE", EXIT),  # Fetch, Produce
    78: ("OFFSET_NOT_AVAILABLE", REFRESH),  # Fetch, ListOffsets: a new leader is catching up
    79: ("MEMBER_ID_REQUIRED", RETRY),  # group
    81: ("GROUP_MAX_SIZE_REACHED", EXIT),  # group
    87: ("INVALID_RECORD", EXIT),  # Produce: as a record with no key, for a compacted topic
    88: ("UNSTABLE_OFFSET_COMMIT", RETRY),  # OffsetFetch
    89: ("THROTTLING_QUOTA_EXCEEDED", RETRY),  # CreateTopics, CreatePartitions
    90: ("PRODUCER_FENCED", RECOVER),  # transactions
    100: ("UNKNOWN_TOPIC_ID", REFRESH),  # Metadata, Fetch
    103: ("INCONSISTENT_TOPIC_ID", REFRESH),  # Fetch
    105: ("TRANSACTIONAL_ID_NOT_FOUND", RECOVER),  # DescribeTransactions, where it means a new id
    120: ("TRANSACTION_ABORTABLE", RECOVER),  # Produce, transactions
    129: ("REBOOTSTRAP_REQUIRED", REFRESH),  # Metadata
}

_GUARDED = {
    errors.TopicAuthorizationFailedError: "topic",
    errors.GroupAuthorizationFailedError: "group",
    errors.TransactionalIdAuthorizationFailed: "transactional id",
    errors.ClusterAuthorizationFailedError: "cluster",
}
KAFKA_REFUSALS = tuple(_GUARDED)  # an ACL is missing
_OUT_OF_FILES = errno.EMFILE, errno.ENFILE


def check(code: int, subject: object) -> None:
    if code:
        error = errors.for_code(code)(subject)
        error.errno = code  # aiokafka has no class for the later ones
        raise error


def treatment(error: BaseException) -> Treatment:
    if isinstance(error, errors.BrokerResponseError):
        return CODES.get(error.errno, CODES[-1])[1]
    if isinstance(error, errors.IncompatibleBrokerVersion | ssl.SSLCertVerificationError):
        return EXIT
    if isinstance(error, OSError):  # which a timeout is too
        return EXIT if error.errno in _OUT_OF_FILES else REFRESH
    if isinstance(error, errors.CommitFailedError | errors.IllegalStateError):
        return RETRY  # the group is between two generations
    return REFRESH if getattr(error, "retriable", False) else RECOVER


def describe(error: BaseException) -> str:
    """An error as a short phrase on one line."""
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if isinstance(error, ConnectionRefusedError) or "Connect call failed" in str(error):
        return "connection refused"
    if isinstance(error, socket.gaierror):
        return "its host name is not known"
    if isinstance(error, OSError) and error.errno in _OUT_OF_FILES:
        return "too many open files; raise the limit (ulimit -n)"
    if kind := _GUARDED.get(type(error)):
        subject = " ".join(map(str, (kind, *error.args)))
        return f"not authorized: an ACL is missing for the {subject}"
    text = str(error) or type(error).__name__
    if isinstance(error, errors.BrokerResponseError):
        name = CODES[error.errno][0] if error.errno in CODES else f"error {error.errno}"
        text = ": ".join(map(str, (name, *error.args)))
    return " ".join(text.split())[:300]
