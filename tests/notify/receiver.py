"""A webhook receiver on loopback, and alerts to send it."""

import base64
import json
import threading
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from hullwatch_worker.common.settings import Settings
from hullwatch_worker.notify.receivers import receivers_of

SECRET = "whsec_" + base64.b64encode(b"thirty-two bytes of signing key!").decode()
TOKEN = "T0KEN-in-the-url"


def alert(question, version=1, state="opened", age=0, **fields):
    return {
        "alert_id": f"{question}:{version}",
        "state": state,
        "question_id": question,
        "version": version,
        "ts": (datetime.now(UTC) - timedelta(seconds=age)).isoformat(),
        "title": None,
        "outcomes": ["yes", "no"],
        "outcome": "yes",
        "forecasters": 5,
        "average": [0.69, 0.31],
        "vote": [1.0, 0.0],
        "level": "warning",
    } | fields


def receiver(**options):
    given = {"url": "http://127.0.0.1/", "secret": SECRET} | options
    return receivers_of(Settings(**{f"notify_{name}": value for name, value in given.items()}))[0]


class Request(NamedTuple):
    headers: dict
    body: bytes
    status: int
    at: float

    @property
    def what(self):
        body = json.loads(self.body)
        if "blocks" in body:
            return body["text"]
        names = [
            f"{a['alert_id']} {a['state']}" for a in body["data"].get("alerts", [body["data"]])
        ]
        return tuple(names) if body["type"] == "digest" else names[0]


class Hooks(ThreadingHTTPServer):
    """Each name has a URL. `answers[name](body)` gives a status, or (status, headers[, body])."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests, self.answers = defaultdict(list), {}
        self.scheme = "https" if tls else "http"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def url(self, name):
        return f"{self.scheme}://127.0.0.1:{self.server_port}/{TOKEN}/{name}"

    def taken(self, name):
        return [request.what for request in self.requests[name] if request.status < 300]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        name = self.path.rpartition("/")[2]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.answers.get(name, lambda _: 204)(body)
        status, headers, *reply = answer if isinstance(answer, tuple) else (answer, {})
        reply = b"".join(reply)
        self.server.requests[name].append(Request(dict(self.headers), body, status, time.time()))
        self.send_response(status, f"about {self.path}")
        for pair in headers.items():
            self.send_header(*pair)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass
