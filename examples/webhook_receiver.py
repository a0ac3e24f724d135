"""Receives webhooks on loopback, checks their signatures, and handles each event once.

pip install standardwebhooks
WEBHOOK_SECRET=$(drover webhook-secret) python examples/webhook_receiver.py 8000
"""

import os
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

# An event has at most 1 MiB.
LARGEST_BODY = 1 << 20

verifier = Webhook(os.environ["WEBHOOK_SECRET"])
# An event may come more than once. A real receiver keeps these ids in its database, for a day or longer.
handled: set[str] = set()


class Receiver(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self) -> None:
        self.send_response(self.receive())
        self.end_headers()

    def receive(self) -> HTTPStatus:
        try:
            length = int(self.headers.get("content-length", ""))
            if not 0 <= length <= LARGEST_BODY:
                return HTTPStatus.REQUEST_ENTITY_TOO_LARGE
            # The signature covers the bytes as they came, and a timestamp, so an old request is refused too.
            event = verifier.verify(self.rfile.read(length), dict(self.headers))
        except (ValueError, WebhookVerificationError):
            return HTTPStatus.BAD_REQUEST
        if event["id"] not in handled:
            print(event["type"], event["data"].get("id", ""), flush=True)
            handled.add(event["id"])
        # Only now: any other answer, or none, has Drover send it again.
        return HTTPStatus.NO_CONTENT


if __name__ == "__main__":
    with HTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver) as server:
        print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
