"""A Faust app that follows aggregates and alerts. Run it as `python subscriber.py worker`."""

import os

import faust

NAMESPACE = os.environ.get("HULLWATCH_NAMESPACE", "hullwatch")

app = faust.App(
    f"{NAMESPACE}-subscriber",
    broker="kafka://" + os.environ.get("HULLWATCH_KAFKA", "localhost:9092"),
    # Faust has no setting for the isolation level. This alone makes it read_committed, and
    # without it the app would see records of transactions that were rolled back.
    processing_guarantee="exactly_once",
    key_serializer="raw",
    topic_allow_declare=False,  # the worker makes the topics
    topic_disable_leader=True,
    web_enabled=False,
)


@app.agent(app.topic(f"{NAMESPACE}.aggregates", key_type=str))
async def show_aggregates(aggregates):
    async for event in aggregates.events():
        if event.value is None:  # a tombstone: the question was erased or retired
            print(f"{event.key} is gone")
        else:
            print(f"{event.key} has the average {event.value['average']}")


@app.agent(app.topic(f"{NAMESPACE}.alerts"))
async def show_alerts(alerts):
    async for alert in alerts:
        print(f"alert {alert['alert_id']} {alert['state']} for {alert['outcome']}")


if __name__ == "__main__":
    app.main()
