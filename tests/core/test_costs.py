"""An event touches only what it changes, and its output is bounded. Nothing here is timed."""

import random

import msgspec
import pytest

from hullwatch.engine import Engine
from hullwatch.engine.apply import forecasters
from hullwatch.engine.state import rollback, seat_index
from hullwatch.ingest.batches import decode
from hullwatch.ingest.logs import Chunk
from hullwatch.replays import replay, replay_chunks
from tests.core.driving import erase, fed, feed, forecast, latest, question, resolve
from tests.learning.crowds import posted, sums
from tests.streams import START


def resolved_crowds():
    rng = random.Random(0)
    for q in range(20):
        yield from (forecast(f"f{n}", rng.random(), question_id=q) for n in range(30))
        yield resolve(rng.choice(["yes", "no"]), question_id=q)


def test_erasures_between_other_events_reteach_each_question_a_bounded_number_of_times(monkeypatch):
    events = [
        e for n in range(15) for e in (erase(forecaster_id=f"f{n}"), forecast(f"new{n}", 0.7))
    ]
    exact, deferring = fed(*resolved_crowds()), fed(*resolved_crowds())
    feed(exact, *events, received=START + 1)
    monkeypatch.setattr(forecasters, "FORECASTS_RETAUGHT", 1000)
    control = deferring._context.memory.control
    lessons = control.edition  # which rises each time that one is added or taken out
    feed(deferring, *events, received=START + 1)
    assert control.edition - lessons <= 4 * 20 + 1

    assert sums(posted(deferring)) == sums(posted(exact))
    for engine in exact, deferring:
        feed(engine, *(forecast(f"f{n}", n / 30, question_id="next") for n in range(15, 30)))
    assert latest(deferring).consensus == latest(exact).consensus


def test_a_forecasters_questions_are_found_from_their_own_list():
    engine = fed(*(forecast("many", 0.5, question_id=q) for q in range(500)))
    feed(engine, *(forecast("few", 0.5, question_id=q) for q in (7, 3)))
    context = engine._context
    few = context.forecasters.numbers["few"]
    assert seat_index.questions_of(context.memory, few).tolist() == [3, 7]
    feed(engine, erase(question_id=7), forecast("few", 0.5, question_id=9))
    assert seat_index.questions_of(context.memory, few).tolist() == [3, 9]
    assert context.memory.forecasters[few].links == 3
    feed(engine, *(forecast(n, 0.5) for n in range(2000)), forecast("few", 0.5))  # which overflows
    assert seat_index.questions_of(context.memory, few).tolist() == [3, 9, 500]


def test_moving_a_deadline_visits_only_the_forecasts_that_it_passes():
    engine = fed(question(), *(forecast(n, n / 5000, ts=START + n) for n in range(5000)))
    for second in 2500, 2497, 2503:
        feed(engine, question(closes_at=START + second), received=START + 6000)
        aggregate = latest(engine)
        assert (aggregate.forecasters, aggregate.hull.high[0]) == (second + 1, second / 5000)
    state, leaves, leaf = engine._context.memory.state, 0, -1
    next_affected = getattr(rollback.next_affected, "py_func", rollback.next_affected)
    with pytest.MonkeyPatch.context() as patch:
        for name in "leaf_times", "leaves_of", "_tree_words":
            function = getattr(rollback.boxes, name)
            patch.setattr(rollback.boxes, name, getattr(function, "py_func", function))
        cutoff = (START + 2500) * 10**6
        while (leaf := next_affected(state, state.questions[0], cutoff, leaf + 1)) >= 0:
            leaves += 1
    assert 1 <= leaves <= 3


def test_short_events_that_cause_long_alerts_are_applied_a_few_at_a_time():
    names = [f"outcome {j}" for j in range(200)]
    engine = fed(
        question(names),
        *(forecast(n, probabilities={names[0]: 0.6, names[1]: 0.4}) for n in range(5)),
    )
    flapping = [
        forecast(0, choice=names[0]),
        forecast(0, probabilities={names[0]: 0.6, names[1]: 0.4}),
    ]
    batch = decode([msgspec.json.encode(e | {"ts": START}) for e in flapping * 2000])
    some = batch.select(batch.types.argsort(stable=True)[: engine.events_within(8 << 20, batch)])
    engine.apply(some)
    pending = engine.pending_bytes
    size = sum(int(texts.values.lengths.sum()) for texts in engine.take_texts()[2])
    assert 100 < len(some) < 1000
    assert size < pending < 8 << 20
    parts = list(replay_chunks(engine, [Chunk(batch, batch.types)]))
    assert len(parts) > 2
    assert sum(len(part.alerts) for part in parts) == 4000


def test_every_aggregate_can_be_published_again_in_parts():
    engine = fed(*(forecast("ana", 0.5, question_id=q) for q in range(7)), erase(question_id=2))
    expected, again, first = engine.take_news().aggregates, [], 0
    while first is not None:
        first = engine.republish(first, 3)
        again += engine.take_news().aggregates
    assert again == expected


def test_a_restore_can_use_up_its_records():
    records = fed(*resolved_crowds()).dump()
    assert len(Engine.restore(records, consume=True)) == 20
    assert records == {}


@pytest.mark.parametrize("name", ["x.csv", "x.CSV.gz", "x.xlsx"])
def test_the_library_refuses_a_table_and_an_unknown_period(name):
    with pytest.raises(ValueError, match="hullwatch import"):
        replay(name)
    with pytest.raises(ValueError, match="end, event, 1d, not 'day'"):
        replay(every="day")
