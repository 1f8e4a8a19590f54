"""A real `hullwatch serve`, and the events that the tests show it."""

import http.client
import json
import random
import re
import time
from statistics import NormalDist
from urllib.parse import quote, urlencode

from hullwatch_worker.local import Child
from hullwatch_worker.web.server import LISTENING
from tests.stack import HULLWATCH, wait_until

DAY = 86_400
HOSTILE = '<img src=x onerror="window.ran=1"><script>window.ran=1</script> &amp; \u202egnirts'


class Server(Child):
    def __init__(self, stack, *flags, port=0, **settings):
        env = stack.env | {f"HULLWATCH_{k.upper()}": str(v) for k, v in settings.items()}
        command = [*HULLWATCH, "serve", "--listen", f"127.0.0.1:{port}", *flags]
        super().__init__(command, stack.directory / f"serve-{time.monotonic_ns()}.log", env)
        self.wait_for_output(LISTENING, "serve")
        self.url, port = re.search(r"http://127.0.0.1:(\d+)/", self.output()).group(0, 1)
        self.port = int(port)

    def wait_ready(self):
        wait_until(lambda: self.ask("/readyz")[0] == 200, "serve to be ready")
        return self

    def open(self, path, headers=None, method="GET", **query):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        headers = {"Connection": "close"} | (headers or {})
        connection.request(method, path + (f"?{urlencode(query)}" if query else ""), None, headers)
        return connection.getresponse()

    def ask(self, path, headers=None, method="GET", **query):
        with self.open(path, headers, method, **query) as reply:
            return reply.status, reply.read().decode()

    def get(self, path, **query):
        status, body = self.ask(f"/api/{path}", **query)
        assert status == 200, body
        return json.loads(body)

    def question(self, question_id):
        """Its aggregate, or {}."""
        status, body = self.ask(f"/api/questions/{quote(question_id, safe='')}")
        return json.loads(body) if status == 200 else {}


def events_of(reply):
    """A stream's events, as (id, name, data)."""
    fields = {}
    for line in reply:
        if line == b"\n":
            yield fields["id"], fields["event"], json.loads(fields["data"])
        else:
            name, _, value = line.decode().rstrip("\n").partition(": ")
            fields[name] = value


def lines(events):
    return [json.dumps(event).encode() for event in events]


def escape(question_id, title=None, ts=None, crowd=5):
    """A question whose fifth forecast opens an alert: all favour yes, and none by over 80%."""
    head = {"question_id": question_id, "ts": ts or time.time()}
    yield head | {"type": "question", "outcomes": ["yes", "no"], "title": title}
    for i in range(crowd):
        yield head | {"forecaster_id": f"member-{i}", "probability": 0.8 - 0.02 * (i % 10)}


def drifting(question_id, title, outcomes, *, days=12, crowd=14, seed=0):
    """A crowd that starts undecided, and comes round to the first outcome."""
    rng, start = random.Random(seed), time.time() - days * DAY
    head = {"question_id": question_id}
    yield head | {"type": "question", "outcomes": outcomes, "title": title, "ts": start}
    for step in range(steps := 5 * crowd):
        odds = [rng.gammavariate(9, 1) / (1 + j / 3) for j in range(len(outcomes))]
        odds[0] *= 0.5 + 2.8 * step / steps
        yield head | {
            "forecaster_id": f"member-{step % crowd}",
            "probabilities": [share / sum(odds) for share in odds],
            "ts": start + days * DAY * step / steps,
        }


def normal(middle, spread=20):
    bell = NormalDist(middle, spread)
    return {"quantiles": {str(level): bell.inv_cdf(level) for level in (0.05, 0.5, 0.95)}}


def numeric(question_id, estimates, *, ts=None, gap=0, groups=(None,), **declared):
    """A numeric question, and a forecast from a new member every `gap` seconds until now."""
    head, start = {"question_id": question_id}, ts or time.time() - gap * len(estimates)
    yield head | {"type": "question", "numeric": {}, "ts": start} | declared
    for i, estimate in enumerate(estimates):
        who = {"forecaster_id": f"member-{i}", "group": groups[i % len(groups)]}
        yield head | who | estimate | {"ts": start + gap * i}


def beds(question_id="beds", **more):
    """All put it above 500 and 505, and none is sure, so both thresholds escape."""
    declared = {"numeric": {"min": 0, "unit": "beds"}, "thresholds": [500, 505, 900]} | more
    return numeric(question_id, [normal(510 + i) for i in range(6)], **declared)
