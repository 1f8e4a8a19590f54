"""Who may ask, how a request is refused, and the headers that keep a browser to our own code."""

import hmac
import ipaddress
import re
from typing import TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from hullwatch_worker.common.errors import UsageError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.web.shapes import Problem, Query

Q = TypeVar("Q", bound=Query)

SHORTEST_TOKEN = 16
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "Server": "hullwatch",
}


class RequestError(Exception):
    """A request that cannot be answered, and a sentence that says why."""

    def __init__(self, status: int, cause: str) -> None:
        self.status, self.cause = status, cause


def check_settings(settings: Settings) -> None:
    token, (host, _) = settings.serve_token, settings.serve_address
    for name, given in ("serve_token", token), ("serve_write_token", settings.serve_write_token):
        if given is not None and not re.fullmatch(rf"[!-~]{{{SHORTEST_TOKEN},}}", given):
            raise UsageError(
                f"{name} must be {SHORTEST_TOKEN} or more ASCII characters, with no white space"
            )
    if token is not None and token == settings.serve_write_token:
        raise UsageError("serve_write_token must differ from serve_token, which readers are given")
    if token is None and not _is_loopback(host):
        raise UsageError(
            f"{host} is not a loopback address, so others could reach it: "
            "set HULLWATCH_SERVE_TOKEN, for instance to the output of `openssl rand -hex 24`"
        )


def guard(settings: Settings) -> Middleware:
    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if settings.serve_token is None:
                _check_host(request.headers.get("Host", ""))
            elif not getattr(request.match_info.handler, "public", False):
                check_token(request, settings.serve_token, "token")
            return await handler(request)
        except RequestError as error:
            return _problem(error.status, error.cause)
        except web.HTTPNotFound:
            return _problem(404, "there is no such path; /api/openapi.json lists them")
        except web.HTTPMethodNotAllowed as error:
            allowed = ", ".join(sorted(error.allowed_methods))
            problem = _problem(405, f"this path takes only {allowed}")
            problem.headers["Allow"] = allowed
            return problem

    return admit


def read_query(request: web.Request, shape: type[Q]) -> Q:
    if twice := [name for name in request.query if len(request.query.getall(name)) > 1]:
        raise RequestError(400, f"`{twice[0]}` is given more than once")
    try:
        query = msgspec.convert(dict(request.query), shape, strict=False)
    except msgspec.ValidationError as error:
        raise RequestError(400, str(error).replace("`$.", "`")) from None
    if nulls := [name for name in request.query if getattr(query, name) is None]:
        raise RequestError(400, f"`{nulls[0]}` cannot be null: leave it out")
    return query


def public(handler: Handler) -> Handler:
    """Mark a handler that serves no data, or checks a token of its own."""
    handler.public = True  # type: ignore[attr-defined]
    return handler


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def _check_host(header: str) -> None:
    """Or a site that points its own name at 127.0.0.1 could read us through a visitor's browser."""
    match = re.fullmatch(r"(?:\[(.+)\]|([^:]+))(?::[0-9]+)?", header)
    if not match or not _is_loopback(match[1] or match[2]):
        raise RequestError(421, "without a token, the Host must be localhost or a loopback address")


def check_token(request: web.Request, token: str, name: str) -> None:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not (given.isascii() and hmac.compare_digest(given, token)):
        raise RequestError(401, f"send this server's {name} as `Authorization: Bearer TOKEN`")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _problem(status: int, cause: str) -> web.Response:
    extra = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
    body = msgspec.json.encode(Problem(cause))
    return web.Response(
        status=status, body=body, content_type="application/json", headers=extra.get(status)
    )
