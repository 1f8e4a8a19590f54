"""`hullwatch.Engine`."""

from collections.abc import Iterable, Iterator, Mapping

from hullwatch import engine
from hullwatch._native.allocator import collector_slowed
from hullwatch._native.spans import Spans
from hullwatch.api import dicts, values
from hullwatch.api.feeding import applied, checked
from hullwatch.api.queries import Queries
from hullwatch.api.results import Receipts, Records, lone_receipt
from hullwatch.api.sources import Event, Reader, Source
from hullwatch.events import RefusalError
from hullwatch.records import Aggregate, Alert, Receipt
from hullwatch.rules import Rules
from hullwatch.times import NO_TIME


class Engine(Queries):
    """The worker's engine in your own process, with no servers. Use it from one thread at a time.

    >>> engine = Engine()
    >>> engine.submit({"question_id": "rain", "forecaster_id": "ana", "probability": 0.7}).result
    'accepted'
    >>> engine.aggregate("rain").average
    [0.7, 0.3]
    """

    def __init__(self, rules: Rules | None = None) -> None:
        rules = checked(rules)
        self._engine, self._reader = engine.Engine(rules), Reader(strict=rules.strict)
        self._alerts: list[Alert] = []
        self._latest = NO_TIME

    def submit(self, event: Event) -> Receipt:
        """Take one event. If it cannot be used, raise RefusalError, with its reason."""
        if not isinstance(event, dict | Mapping):
            kind = type(event).__name__
            raise TypeError(f"`submit` takes one dict, not {kind}; `submit_all` takes many")
        batch = self._reader.batch(Spans.of([dicts.as_text(event)]))
        verdicts = self._engine.apply(batch)
        self._latest = max(self._latest, batch.latest_time())
        self._engine.tidy()
        self._take_news()
        for _, reason, detail in verdicts.refusals:
            raise RefusalError(reason, detail)
        return lone_receipt(batch, verdicts)

    def submit_all(self, events: Source) -> Receipts:
        """Take dicts, a DataFrame or a log file, in order. A refusal shows in its receipt."""
        receipts = Receipts()
        with collector_slowed():
            for chunk, verdicts in applied(self._engine, self._reader.chunks(events)):
                receipts._add(chunk, verdicts)
                self._latest = max(self._latest, chunk.batch.latest_time())
                self._take_news()
        return receipts

    def advance(self, until: values.When | None = None) -> None:
        """Pass every deadline up to a time, or else up to the latest of the events so far."""
        if until is None:
            self._engine.tick(self._latest)
        else:
            self._engine.tick(time := values.microseconds(until, "until"))
            self._reader.earliest = max(self._reader.earliest, time)
        self._take_news()

    @property
    def aggregates(self) -> Records[Aggregate]:
        """Every question as it now stands."""
        return Records(Aggregate, self._aggregates())

    @property
    def alerts(self) -> Records[Alert]:
        """Every opening and closing, in order, that `take_alerts` has not taken."""
        return Records(Alert, self._alerts)

    def take_alerts(self) -> Records[Alert]:
        """The same, which the engine then forgets."""
        alerts, self._alerts = self.alerts, []
        return alerts

    def __contains__(self, question_id: object) -> bool:
        return f"{question_id}" in self._engine

    def __iter__(self) -> Iterator[str]:
        """The questions' ids."""
        return iter(list(self._engine))

    def _aggregates(self) -> Iterable[Aggregate]:
        self._engine.republish(0, 2**31)
        with collector_slowed():
            return [aggregate for some in self._engine.last_aggregates() for aggregate in some]

    def _take_news(self) -> None:
        self._engine.take_retired()
        self._alerts += self._engine.take_news(latest=False).alerts
