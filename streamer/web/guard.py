"""Protections for every request: security headers, a size limit and a cross-site check."""

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = (
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; "
        b"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
)


def with_safe_headers(app: ASGIApp) -> ASGIApp:
    """Wraps the whole application: its own middleware would miss the page for a crash."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        caching = b"no-cache" if scope["path"].startswith("/static/") else b"no-store"

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS, (b"cache-control", caching)]
            await send(message)

        await app(scope, receive, send_guarded)

    return guarded


async def read_body(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"the request is over the limit of {limit:,} bytes")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "the request ended early") from None
    return bytes(body)


def public_url(request: Request) -> str:
    """Where the caller reached this server, and may be told to send a token. With no port in the
    address a proxy is likely in front, so that is HTTPS unless the proxy says otherwise."""
    usual = "http" if request.url.port else "https"
    is_plain = request.headers.get("x-forwarded-proto", usual).partition(",")[0].strip() == "http"
    return f"{'http' if is_plain else 'https'}://{request.url.netloc}"


def is_cross_site(request: Request) -> bool:
    """Browsers send Sec-Fetch-Site over HTTPS and to loopback, and Origin everywhere."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
