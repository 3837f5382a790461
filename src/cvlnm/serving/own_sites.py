"""Keeps the pages of other sites, which run in the user's own browser, away from the service."""

from collections.abc import Iterable
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


class OwnSitesOnly:
    """This middleware refuses a request whose Host or Origin has none of the given names.

    Ports are not compared, since a tunnel changes them. Starlette's TrustedHostMiddleware would
    check no Origin, and its refusal names no remedy.
    """

    def __init__(self, app: ASGIApp, names: Iterable[str]) -> None:
        self._app, self._names = app, set(map(_host_name, names))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reason = scope["type"] == "http" and self._refusal(Headers(scope=scope))
        answer = JSONResponse({"detail": reason}, HTTPStatus.FORBIDDEN) if reason else self._app
        await answer(scope, receive, send)

    def _refusal(self, headers: Headers) -> str | None:
        # A proxy may rewrite Host alone. The browser then still says that the page is our own.
        is_own_page = headers.get("Sec-Fetch-Site") == "same-origin"
        for header in ("Host",) if is_own_page else ("Host", "Origin"):
            if header in headers and _host_name(headers[header]) not in self._names:
                return (
                    f"The request's {header} is {headers[header]}, which is not this service. "
                    "If that site is yours, give its name to `cvlnm serve --allow-host`."
                )
        return None


def _host_name(address: str) -> str:
    """Return the name alone, in lower case, of an address that may have a scheme and a port."""
    try:
        return urlsplit(address if "://" in address else f"//{address}").hostname or address
    except ValueError:
        return address
