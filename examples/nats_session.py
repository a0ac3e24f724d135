"""Reads a page over NATS, pauses the session, and finds the page again.

pip install nats-py
NATS_URL=nats://127.0.0.1:4222 NATS_TOKEN=… python examples/nats_session.py https://example.com
"""

import asyncio
import json
import os
import sys
import uuid
from typing import Any

import nats
from nats.aio.client import Client

NAMESPACE = os.environ.get("NAMESPACE", "default")
# Above any batch's own timeout: a client that stops waiting cancels nothing.
TIMEOUT_SECONDS = 120


async def command(connection: Client, subject: str, **body: object) -> Any:
    # With the same key, a request can be sent again and nothing runs twice.
    headers = {"Idempotency-Key": str(uuid.uuid4())}
    payload = json.dumps(body).encode()
    message = await connection.request(f"drover.v1.{NAMESPACE}.{subject}", payload, TIMEOUT_SECONDS, headers=headers)
    reply = json.loads(message.data)
    # A Session or a Job may have an `error` of its own, but also has an `id`.
    if "error" in reply and "id" not in reply:
        raise SystemExit(f"{reply['error']['code']}: {reply['error']['message']}")
    return reply


async def run(connection: Client, session_id: str, *actions: dict[str, object]) -> Any:
    """Runs a batch, and gives the value of its last action."""
    last = (await command(connection, f"session.{session_id}.actions", actions=actions))["results"][-1]
    if not last["ok"]:
        raise SystemExit(f"{last['action']}: {last['code']}: {last['error']}")
    return last.get("value")


async def main(url: str) -> None:
    async with await nats.connect(
        os.environ["NATS_URL"],
        token=os.environ.get("NATS_TOKEN"),
        user=os.environ.get("NATS_USER"),
        password=os.environ.get("NATS_PASSWORD"),
    ) as connection:
        session_id = (await command(connection, "session.create"))["id"]
        try:
            page = await run(connection, session_id, {"action": "goto", "url": url}, {"action": "content"})
            print(page["content"])
            print((await command(connection, f"session.{session_id}.pause"))["status"])
            # A batch resumes it, on whichever worker has room.
            title = await run(connection, session_id, {"action": "evaluate", "expression": "document.title"})
            print(f"Still on: {title}")
        finally:
            await command(connection, f"session.{session_id}.release")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
