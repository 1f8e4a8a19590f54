"""The Faust table answers inside a real worker, before and after its state is recovered."""

import json

import msgspec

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
            crowds = {question_id: table[question_id] for question_id in table}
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
