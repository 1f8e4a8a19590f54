"""The table of error codes agrees with the protocol guide, as the broker's own jar prints it."""

import errno
import re
import subprocess

import pytest
from aiokafka.errors import KafkaError

from hullwatch_worker.kafka.errors import CODES, EXIT, RECOVER, REFRESH, check, describe, treatment
from hullwatch_worker.local.fetch import java, kafka_jars

# Where we do not wait though the guide would, or do though it would not.
OUR_OWN = {
    "CORRUPT_MESSAGE",  # retried too, by recoveries, but not for ever
    "BROKER_NOT_AVAILABLE",
    "OPERATION_NOT_ATTEMPTED",
    "ILLEGAL_GENERATION",  # these four pass once the group has been joined again
    "UNKNOWN_MEMBER_ID",
    "REBALANCE_IN_PROGRESS",
    "MEMBER_ID_REQUIRED",
    "REBOOTSTRAP_REQUIRED",
}


def test_names_codes_and_what_is_retried_are_the_guides():
    command = [java(), "-cp", kafka_jars() / "*", "org.apache.kafka.common.protocol.Errors"]
    page = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = re.findall(r"<td>(\w+)</td><td>(-?\d+)</td><td>(\w+)</td>", page)
    guide = {int(code): (name, retriable == "True") for name, code, retriable in rows}
    for code, (name, cure) in CODES.items():
        assert guide[code] == (name, cure.is_waiting != (name in OUR_OWN))


@pytest.mark.parametrize(
    ("code", "cure", "words"),
    [
        (6, REFRESH, "NOT_LEADER_OR_FOLLOWER: ns.alerts"),
        (87, EXIT, "INVALID_RECORD: ns.alerts"),  # which aiokafka does not know
        (999, RECOVER, "error 999: ns.alerts"),
    ],
)
def test_a_code_becomes_an_error_with_its_name_and_treatment(code, cure, words):
    with pytest.raises(KafkaError) as caught:
        check(code, "ns.alerts")
    assert (treatment(caught.value), describe(caught.value)) == (cure, words)


def test_running_out_of_files_is_not_taken_for_an_outage():
    error = OSError(errno.EMFILE, "Too many open files")
    assert treatment(error) is EXIT
    assert "ulimit" in describe(error)
