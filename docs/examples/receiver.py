"""A webhook that checks each message's signature, and prints it."""

import os
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

WEBHOOK = Webhook(os.environ["HULLWATCH_NOTIFY_SECRET"])


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            message = WEBHOOK.verify(body, dict(self.headers))
        except WebhookVerificationError:
            self.send_error(401)
            return
        alert = message["data"]
        print(message["type"], [alert.get(key) for key in ("kind", "question_id", "outcome")])
        self.send_response(204)
        self.end_headers()


HTTPServer(("127.0.0.1", 8099), Receiver).serve_forever()
