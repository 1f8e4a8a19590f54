"""The Faust table answers inside a real worker, before and after its state is recovered."""

import json
import re

import msgspec
import pytest

from hullwatch_worker.service import process
from tests.faults.rig import STEADY
from tests.stack import plain


def table_printed_on_leaving():
    create_app = process.create_app

    def create(owners):
        app, close = create_app(owners), owners.close

        async def print_and_close():
            table = app.tables["forecasts"]
            try:
                table.data["q0-0"] = {}  # past Faust, which has a refusal of its own
            except TypeError as error:
                refusal = str(error)
            crowds = dict(table.items())
            facts = [crowds, len(table), "nowhere" in table, table.get("nowhere"), refusal]
            print("table:", msgspec.json.encode(facts).decode(), flush=True)
            await close()

        owners.close = print_and_close
        return app

    process.create_app = create


def test_the_table_gives_each_forecasters_standing_forecast_and_takes_no_writes(rig):
    rig.feed(1500)
    for _ in range(2):
        worker = rig.worker(table_printed_on_leaving, STEADY).wait_ready()
        rig.wait_drained()
        assert worker.stop() == 0
        printed = worker.output().partition("table:")[2].splitlines()[0]
        crowds, size, *absent, refusal = json.loads(printed)
        assert crowds == plain(rig.expected_forecasts())
        assert size == len(crowds) > 50
        assert absent == [False, None]
        assert "only through events" in refusal


@pytest.mark.slow
def test_crowds_that_are_all_too_small_are_remarked_on(rig):
    line = b'{"question_id":%d,"forecaster_id":%d,"probability":0.6}'
    rig.send([line % (question, question + n) for question in range(10) for n in range(2)])
    first = rig.worker()
    rig.wait_drained()
    first.stop()
    worker = rig.worker(constants=STEADY | {"service.process.QUIET_CROWD_SECONDS": 0.1})
    worker.wait_for_output("the largest crowd was 2")
    assert re.search(r"a sample of \d+ questions? has \d+ forecasters in all", worker.output())
