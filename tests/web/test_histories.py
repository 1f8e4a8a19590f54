"""Days read from the stored records are those that the engine itself gives."""

import random

import msgspec
import pytest

from hullwatch.engine import Engine
from hullwatch.engine.state import stored_layout
from hullwatch.engine.store import format
from hullwatch.engine.store.histories import Histories
from tests.core.driving import DAY, fed, feed, forecast
from tests.streams import SHAPES, some_rules, stream


def taking(records, histories=None):
    histories = histories or Histories()
    for key, value in records.items():
        histories.take(key, value)
    return histories


def days(histories, question_id="q", outcomes=("yes", "no"), withhold_below=0):
    return list(histories.days(question_id, outcomes, withhold_below=withhold_below))[::-1]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(2))
def test_days_equal_the_engines_after_every_commit_and_after_compaction(shape, seed):
    rules, events = some_rules(seed), stream(seed, SHAPES[shape])
    engine, following, stored, latest, compared = Engine(rules), Histories(), {}, {}, 0
    for start in range(0, len(events), 25):
        feed(engine, *({"ts": now} | event for event, now in events[start : start + 25]))
        latest |= {a.question_id: a for a in engine.take_news().aggregates}
        stored |= (changes := engine.take_changes())
        taking(changes, following)
        others = [pair for pair in stored.items() if pair[0] != format.MANIFEST]
        late = taking(dict(random.Random(start).sample(others, len(others))))
        for question_id, aggregate in latest.items():
            if aggregate.embargoed:  # the engine hides these days itself; in serve, the view does
                continue
            names = aggregate.outcomes
            expected = engine.history(question_id)[:-1] if question_id in engine else []
            compared += len(expected)
            for histories in following, late:
                assert days(histories, question_id, names, rules.withhold_below) == expected
    assert compared


def test_only_the_days_that_the_engine_keeps_are_given_even_from_before_1970():
    engine, histories = Engine(), Histories()
    for start in range(-500, stored_layout.MAX_DAYS, 500):
        feed(engine, *(forecast("ana", 0.6, ts=d * DAY) for d in range(start, start + 500)))
        taking(engine.take_changes(), histories)
        assert days(histories) == engine.history("q")[:-1]
    assert len(days(histories)) == stored_layout.MAX_DAYS


def test_a_commit_shows_only_once_it_is_whole():
    engine = fed(forecast("ana", 0.6, ts=DAY))
    histories = taking(engine.take_changes())
    feed(engine, forecast("ana", 0.7, ts=2 * DAY))
    changes = engine.take_changes()
    manifest = {format.MANIFEST: changes.pop(format.MANIFEST)}
    assert days(taking(changes, histories)) == []
    assert [day.average for day in days(taking(manifest, histories))] == [[0.6, 0.4]]


def test_an_altered_record_and_a_newer_format_are_refused():
    page = fed(forecast("ana", 0.6)).take_changes()[b"2p0"]
    with pytest.raises(format.DamagedStateError, match="checksum"):
        Histories().take(b"2p0", b"\xff" + page[1:])
    with pytest.raises(format.NewerFormatError, match="upgrade"):
        Histories().take(format.MANIFEST, msgspec.msgpack.encode({"format": format.FORMAT + 1}))
