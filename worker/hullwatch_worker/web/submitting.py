"""`POST /api/events`: from a request's body to events, and from their receipts to an answer."""

import hashlib
import secrets
from typing import Annotated, Literal

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import Meta, Raw

from hullwatch.events import MAX_NAME, Name
from hullwatch.records import Result
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.web.api import JSON, NOT_READY
from hullwatch_worker.web.guard import RequestError, check_token, read_query
from hullwatch_worker.web.publisher import Publisher, Submission
from hullwatch_worker.web.receipts import DIGEST_LENGTH
from hullwatch_worker.web.shapes import Query

PATH = "/api/events"
MOST_BODY_BYTES, MOST_EVENTS = 4 << 20, 10_000
TOO_LONG = f"the body has more than the limit of {MOST_BODY_BYTES:,} bytes"

Fields = dict[str, Raw]  # of an event. Their values are for the worker to judge.


class SubmitQuery(Query):
    wait: Annotated[
        float, Meta(ge=0, le=60, description="Seconds to wait for receipts, once all is stored.")
    ] = 5


class Pending(msgspec.Struct):
    """Stands for the receipt of an event that is stored, and that no worker has yet applied."""

    event_id: str
    result: Literal["pending"]


class _Outcome(msgspec.Struct):
    result: Result


_read_body = msgspec.json.Decoder(Fields | list[Raw]).decode
_read_fields = msgspec.json.Decoder(Fields).decode
_read_id = msgspec.json.Decoder(Name | None).decode
_read_outcome = msgspec.json.Decoder(_Outcome).decode
_encode = msgspec.json.Encoder().encode
_encode_sorted = msgspec.json.Encoder(order="deterministic").encode


def submitter(settings: Settings, publisher: Publisher | None) -> Handler:
    async def submit(request: web.Request) -> web.Response:
        if not (publisher and settings.serve_write_token):
            raise RequestError(403, "this server takes no events; serve_write_token turns that on")
        check_token(request, settings.serve_write_token, "write token")
        query = read_query(request, SubmitQuery)
        if cause := NOT_READY.get(publisher.state):
            raise RequestError(503, cause)
        events, is_lone = _parse(await _body(request), publisher.largest_event)
        await publisher.store(events)
        receipts = await publisher.receipts.wait_for([e.digest for e in events], query.wait)
        status = 200 if all(receipts) else 202
        if is_lone and status == 200 and _read_outcome(receipts[0]).result == "refused":
            status = 422
        texts = [
            receipt or _encode(Pending(event.event_id, "pending"))
            for event, receipt in zip(events, receipts, strict=True)
        ]
        body = texts[0] if is_lone else b"[%b]" % b",".join(texts)
        return web.Response(status=status, body=body, content_type=JSON)

    return submit


async def _body(request: web.Request) -> bytes:
    if (request.content_length or 0) > MOST_BODY_BYTES:
        raise RequestError(413, TOO_LONG)
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise RequestError(413, TOO_LONG) from None
    except web.RequestPayloadError:
        raise RequestError(400, "the body is not encoded as its headers say") from None


def _parse(body: bytes, largest: int) -> tuple[list[Submission], bool]:
    """The events, and whether there was one by itself. On any error here, none is stored."""
    what = "the body"
    try:
        body.decode()  # msgspec does not check the values that it leaves raw
        if isinstance(given := _read_body(body), dict):
            return [_submission(given, "the event", largest)], True
        if len(given) > MOST_EVENTS:
            raise RequestError(413, f"the array has more than the limit of {MOST_EVENTS:,} events")
        events = []
        for i, raw in enumerate(given):
            what = f"the event at index {i}"
            events.append(_submission(_read_fields(raw), what, largest))
        return events, False
    except UnicodeDecodeError:
        raise RequestError(400, "the body is not UTF-8 text") from None
    except RecursionError:
        raise RequestError(400, f"{what} nests too deep") from None
    except msgspec.DecodeError as error:
        raise RequestError(400, f"{what} cannot be read: {error}") from None


def _submission(fields: Fields, what: str, largest: int) -> Submission:
    event_id = given_id = _given_id(fields, what)
    if not event_id:
        event_id = secrets.token_hex(16)
        fields["event_id"] = Raw(_encode(event_id))
    if len(value := _encode(fields)) > largest:
        raise RequestError(413, f"{what} has more than the limit of {largest:,} bytes")
    digest = hashlib.blake2b(_encode_sorted(fields), digest_size=DIGEST_LENGTH // 2).hexdigest()
    return Submission(event_id, value, digest.encode(), bool(given_id))


def _given_id(fields: Fields, what: str) -> str:
    try:
        given = _read_id(fields.get("event_id", b"null"))
        if len(text := "" if given is None else f"{given}") <= MAX_NAME:
            return text
    except msgspec.DecodeError:
        pass
    raise RequestError(
        400, f"the `event_id` of {what} must be an integer, or text of up to {MAX_NAME} characters"
    )
