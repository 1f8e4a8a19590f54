"""A real `hullwatch serve` that takes events."""

import http.client
import json

from tests.web.serving import Server

WRITE_TOKEN = "a-write-token-for-these-tests"
RULES = {"publish_groups": "people,bots", "publish_scores": True}


class WritingServer(Server):
    def __init__(self, stack, **settings):
        super().__init__(stack, "--leaderboard", serve_write_token=WRITE_TOKEN, **settings)

    def post(self, body, wait=60, token=WRITE_TOKEN, headers=()):
        return post(self.port, body, wait, token, headers)


def post(port, body, wait=60, token=WRITE_TOKEN, headers=()):
    """The status, and the answer as JSON."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=90)
    data = json.dumps(body).encode() if isinstance(body, dict | list) else body
    given = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        connection.request("POST", f"/api/events?wait={wait}", data, given | dict(headers))
        reply = connection.getresponse()
        return reply.status, json.load(reply)
    finally:
        connection.close()


def forecast(question, probability=0.6, who="ana", **more):
    return {"question_id": question, "forecaster_id": who, "probability": probability} | more


def receipts_of(stack, prefix):
    """The records whose event ids begin so."""
    return [r for r in stack.read("receipts") if r.key().startswith(prefix.encode())]
