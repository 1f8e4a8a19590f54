"""An event log gives the same events however it was saved, and however it arrives."""

import gzip
import io
import json

import pytest

from hullwatch import times
from hullwatch.ingest.logs import read_log
from hullwatch.replays import replay
from tests.core.driving import forecast
from tests.streams import START

LINES = [json.dumps(forecast(who, 0.5, ts=START)).encode() for who in ("ana", "bo", "cy")]
BOM = b"\xef\xbb\xbf"


class Trickle(io.BytesIO):
    """Hands out a few bytes at a time, as a pipe may."""

    def __init__(self, data, step):
        super().__init__(data)
        self.step = step

    def read1(self, size):
        return super().read1(min(size, self.step))


def read(data, step):
    """Each line's number, its forecaster or the reason for refusing it, and its time."""
    return [
        (int(number), getattr(event, "reason", event.forecaster_id), int(time) // times.SECOND)
        for batch, numbers, _ in read_log(Trickle(data, step))
        for number, event, time in zip(numbers, batch, batch.times, strict=True)
    ]


@pytest.mark.parametrize("step", [1, 2, 50, 10**6])
@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("start", [b"", BOM])
def test_line_ends_blank_lines_and_a_byte_order_mark_change_nothing(start, end, step):
    text = start + end.join([LINES[0], b"", b" \t", LINES[1], LINES[2]])
    for ending in b"", end, end * 2:
        assert read(text + ending, step) == [(1, "ana", START), (4, "bo", START), (5, "cy", START)]


@pytest.mark.parametrize("step", [1, 10**6])
def test_joined_files_may_each_begin_with_a_byte_order_mark(step):
    text = b"".join(BOM + line + b"\n" for line in [LINES[0], b"", LINES[1]])
    assert read(text, step) == [(1, "ana", START), (3, "bo", START)]


@pytest.mark.parametrize("text", [b"", b"\n", BOM, b" \r\n\r"])
def test_an_empty_log_has_no_events(text):
    assert read(text, 100) == []


@pytest.mark.parametrize("step", [70_000, 10**7])
@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_a_huge_line_is_refused_alone_and_is_not_held_whole(end, step):
    text = end.join([LINES[0], b"x" * 5_000_000, LINES[1]])
    assert [line[:2] for line in read(text, step)] == [(1, "ana"), (2, "too_large"), (3, "bo")]
    chunks = read_log(Trickle(text, step))
    assert max(len(line) for chunk in chunks for line in chunk.batch.values) < 1_300_000


@pytest.mark.parametrize("step", [1, 10**6])
def test_an_event_with_no_time_takes_the_last_usable_one_or_else_now(step):
    stamps = [None, START, None, START - 5, "2999-01-01T00:00:00Z", None]
    text = "\n".join(json.dumps(forecast("ana", 1, ts=ts)) for ts in stamps).encode()
    before = times.now() // times.SECOND
    (_, _, first), *rest = read(text, step)
    assert before <= first <= times.now() // times.SECOND
    assert [time - START for _, who, time in rest if who == "ana"] == [0, 0, -5, -5]
    assert rest[3][1] == "future"


def test_a_correction_with_no_ts_takes_the_time_at_which_it_was_received():
    log = b"""{"type":"resolve","question_id":"q","outcome":"a","ts":1,"received_at":5}
              {"type":"resolve","question_id":"q","outcome":"b","received_at":7}
              {"type":"resolve","question_id":"q","outcome":"c","received_at":"by post"}
"""
    [chunk] = read_log(io.BytesIO(log))
    assert (chunk.batch.times // 10**6).tolist() == [1, 7, 1]


def test_replay_joins_plain_and_compressed_logs_and_points_at_refused_lines(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(LINES[0])
    (tmp_path / "b.jsonl.GZ").write_bytes(gzip.compress(LINES[1] + b"\n\noops\n" + LINES[2]))
    result = replay(tmp_path / "a.jsonl", tmp_path / "b.jsonl.GZ")
    assert [aggregate.forecasters for aggregate in result.aggregates] == [3]
    assert [letter[:3] for letter in result.dead_letters] == [(3, b"oops", "malformed")]
    assert result.counts == {("forecast", "accepted"): 3, ("unknown", "refused"): 1}
