"""Who may ask, and the headers that keep a browser to this server's own code."""

import hmac
import ipaddress
import re

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from hullwatch_worker.common.errors import UsageError
from hullwatch_worker.common.settings import Settings
from hullwatch_worker.web.shapes import Problem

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
    if token is not None and not re.fullmatch(rf"[!-~]{{{SHORTEST_TOKEN},}}", token):
        raise UsageError(
            f"serve_token must be {SHORTEST_TOKEN} or more ASCII characters, with no white space"
        )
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
                _check_token(request.headers.get("Authorization", ""), settings.serve_token)
            return await handler(request)
        except RequestError as error:
            return _problem(error.status, error.cause)
        except web.HTTPNotFound:
            return _problem(404, "there is no such path; /api/openapi.json lists them")
        except web.HTTPMethodNotAllowed:
            return _problem(405, "this server is read-only: use GET")

    return admit


def public(handler: Handler) -> Handler:
    """Mark a handler that serves no data, and so needs no token."""
    handler.public = True  # type: ignore[attr-defined]
    return handler


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def _check_host(header: str) -> None:
    """Or a site that points its own name at 127.0.0.1 could read us through a visitor's browser."""
    match = re.fullmatch(r"(?:\[(.+)\]|([^:]+))(?::[0-9]+)?", header)
    if not match or not _is_loopback(match[1] or match[2]):
        raise RequestError(421, "without a token, the Host must be localhost or a loopback address")


def _check_token(header: str, token: str) -> None:
    scheme, _, given = header.partition(" ")
    if scheme.lower() != "bearer" or not (given.isascii() and hmac.compare_digest(given, token)):
        raise RequestError(401, "send this server's token as `Authorization: Bearer TOKEN`")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _problem(status: int, cause: str) -> web.Response:
    extra = {401: {"WWW-Authenticate": "Bearer"}, 405: {"Allow": "GET"}, 503: {"Retry-After": "1"}}
    body = msgspec.json.encode(Problem(cause))
    return web.Response(
        status=status, body=body, content_type="application/json", headers=extra.get(status)
    )
