"""The Faust app: one topic in, one table, one agent."""

from collections.abc import AsyncIterable

from hullwatch_worker.service.inbox import Inbox
from hullwatch_worker.service.owners import Owners
from hullwatch_worker.service.transport import BatchApp, PassThrough


def create_app(owners: Owners) -> BatchApp:
    topics = owners.topics
    app = BatchApp(owners)

    # forecasts[question_id] is each forecaster's standing forecast. The owners write its changelog.
    app.Table("forecasts", changelog_topic=app.topic(topics.changelog))

    async def aggregate(stream: AsyncIterable[Inbox]) -> None:
        """Each delivery is a batch of one partition, whose owner then commits what came of it."""
        async for inbox in stream:
            async for delivery in inbox:
                with delivery as shard:
                    if shard:
                        delivery.rest = shard.take(delivery.topic, delivery.reading)

    app.agent(app.topic(topics.events, schema=PassThrough(), acks=False))(aggregate)
    return app
