"""Access control: other accounts and origins can neither read the page's data nor receive requests from it."""

import asyncio
import hmac
import re
import time
from urllib.parse import quote, urlencode
from weakref import WeakKeyDictionary

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from midsag.transport.local_account import is_own_connection
from midsag_services.security.access import Access

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "media-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
COOKIE_SECONDS = 12 * 3600
_OTHER_ACCOUNT = (
    "midsag shows this page only to the account that started it. Open it in that account, or serve it with keys: "
    "see `midsag keys`.\n"
)
_own_connections: WeakKeyDictionary[asyncio.Task[None], bool] = WeakKeyDictionary()  # one task serves a connection


def create_access_middleware(access: Access) -> Middleware:
    @web.middleware
    async def check_access(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "").lower()
        name = re.sub(r":[0-9]{1,5}\Z", "", host)
        if name not in access.hosts:
            raise web.HTTPForbidden(text="midsag does not answer at this name. See `midsag keys --host`.\n")
        if any(origin.lower() != f"{request.scheme}://{host}" for origin in request.headers.getall("Origin", ())):
            raise web.HTTPForbidden(text="midsag answers only its own page.\n")
        # Prometheus has an account of its own, so without TLS, /metrics gives its numbers to every account.
        if request.path == "/healthz" or (request.path == "/metrics" and not access.tls):
            return await handler(request)
        if access.own_account_only and not await is_owner(request):
            raise web.HTTPForbidden(text=_OTHER_ACCOUNT)
        if not access.token:
            return await handler(request)
        # Ports share their cookies. Safari stores a Secure cookie, which the prefix requires, only over TLS.
        cookie = "__Host-" * request.secure + "midsag" + host.removeprefix(name).replace(":", "-")
        if _is_equal(request.query.get("token", ""), access.token):
            return _exchange_token_for_cookie(request, cookie, access.token)
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if _is_valid_cookie(request, request.cookies.get(cookie, ""), access.token) or _is_equal(bearer, access.token):
            return await handler(request)
        source = "`midsag keys` printed" if access.tls else "`docker compose logs viewer` shows"
        raise web.HTTPUnauthorized(
            text=f"midsag needs its token. Open the link that {source}, which ends in ?token= and the token.\n",
            headers={"WWW-Authenticate": "Bearer"},
        )

    return check_access


async def is_owner(request: web.Request) -> bool:
    """Whether the request comes from this account, or over TLS, where the middleware has checked the token."""
    if request.secure:
        return True
    if request.task not in _own_connections:
        client, server = (request.get_extra_info(name, ("0.0.0.0", 0))[:2] for name in ("peername", "sockname"))
        _own_connections[request.task] = await asyncio.to_thread(is_own_connection, client, server)
    return _own_connections[request.task]


def _is_equal(text: str, secret: str) -> bool:
    return hmac.compare_digest(text.encode(errors="replace"), secret.encode())


def _sign_cookie(request: web.Request, expiry: str, token: str) -> str:
    """Browsers send a cookie to every HTTPS port of the host, so it holds only for a while, and for one address."""
    return f"{expiry}.{hmac.digest(token.encode(), f'{expiry} {request.remote}'.encode(), 'sha256').hex()}"


def _is_valid_cookie(request: web.Request, value: str, token: str) -> bool:
    match = re.match(r"[0-9]{1,12}(?=\.)", value)
    return bool(match and _is_equal(value, _sign_cookie(request, match[0], token)) and int(match[0]) > time.time())


def _exchange_token_for_cookie(request: web.Request, cookie: str, token: str) -> web.Response:
    """Remove the token from the URL. SameSite=Lax, since Strict would break a link followed from an email."""
    query = urlencode([pair for pair in request.query.items() if pair[0] != "token"])
    current = "/" + quote(request.path.lstrip("/"), errors="replace") + f"?{query}" * bool(query)
    response = web.Response(status=303, headers={"Location": current})
    value = _sign_cookie(request, str(int(time.time()) + COOKIE_SECONDS), token)
    response.set_cookie(cookie, value, max_age=COOKIE_SECONDS, secure=request.secure, httponly=True, samesite="Lax")
    return response


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
