"""Signing in and out, and reading a signed-in moderator's forms."""

import hmac
import re
import time
from collections.abc import Sequence
from typing import Annotated, NamedTuple
from urllib.parse import parse_qsl, quote, unquote

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from starlette.datastructures import ImmutableMultiDict

from streamer.api.status import running_workers
from streamer.errors import Forbidden
from streamer.events import Scope, as_optional_name, in_scope, storable
from streamer.store.messages.stored import StoredMessage
from streamer.store.review import claims, search, tokens
from streamer.store.store import Store
from streamer.web.context import Context
from streamer.web.guard import is_cross_site, read_body
from streamer.web.rendering import page, see_other

MAX_FORM_BYTES, _COMMUNITIES_OFFERED = 500_000, 50

Fields = ImmutableMultiDict[str, str]
router = APIRouter()


class Moderator(NamedTuple):
    name: str
    proof: str  # goes in every form, to show that it came from a page of this session
    may_change_rules: bool
    scope: Scope  # their token's
    filter: str | None  # the one community that they have chosen to look at
    communities: Sequence[str]  # some to choose from

    @property
    def view(self) -> Scope:
        return self.narrowed_to(self.filter)

    @property
    def only_community(self) -> str | None:
        return view[0] if (view := self.view) and len(view) == 1 else None

    def check_may_see(self, batch: Sequence[StoredMessage]) -> None:
        if not all(in_scope(message.community, self.scope) for message in batch):
            raise Forbidden

    def narrowed_to(self, community: str | None) -> Scope:
        if community and not in_scope(community, self.scope):
            raise Forbidden
        return (community,) if community else self.scope


def cookie_name(store: Store) -> str:
    """Browsers share cookies between the ports of a host, where each task may have a server."""
    return f"streamer_session_{store.keys.of_id('cookie') & 0xFFFFFFFF:08x}"


def _moderator(request: Request, context: Context) -> Moderator:
    session, now = request.cookies.get(cookie_name(context.store), ""), time.time()
    if (token := tokens.of_session(context.store, session, now)) is None:
        raise HTTPException(401, "Sign in first.")
    proof, scope = hmac.new(session.encode(), b"form", "sha256").hexdigest(), token.communities
    choices = scope or search.communities(context.store, _COMMUNITIES_OFFERED)
    # The filter is in a cookie, since to keep it in the store would make a page view write.
    # It starts with a mark of its session, so that it ends with that.
    filter_cookie, mark = f"{cookie_name(context.store)}_filter", f"{proof[:8]}."
    kept = request.cookies.get(filter_cookie, "")
    chosen = as_optional_name(unquote(kept.removeprefix(mark))) if kept.startswith(mark) else None
    moderator = Moderator(token.name, proof, token.role == "admin", scope, chosen, choices)
    request.state.moderator, request.state.is_admitted = moderator, True
    request.state.lacks_worker = context.settings.web.kafka and not running_workers(
        context.store, now
    )
    if (asked := request.query_params.get("community")) is not None:
        chosen = as_optional_name(asked.strip())
        moderator.narrowed_to(chosen)
        request.state.cookie = filter_cookie, mark + quote(chosen or "", safe="")
        request.state.moderator = moderator = moderator._replace(filter=chosen)
    return moderator


SignedIn = Annotated[Moderator, Depends(_moderator)]


async def _fields(request: Request) -> Fields:
    if is_cross_site(request):
        raise HTTPException(403, "This form came from another site.")
    body = (await read_body(request, MAX_FORM_BYTES)).decode(errors="replace")
    return Fields([(name, storable(value)) for name, value in parse_qsl(body)])


async def _proven_fields(request: Request, moderator: SignedIn) -> Fields:
    fields = await _fields(request)
    if not hmac.compare_digest(fields.get("proof", "").encode(), moderator.proof.encode()):
        raise HTTPException(403, "This form is from another session. Load the page again.")
    return fields


Form = Annotated[Fields, Depends(_proven_fields)]


@router.get("/sign-in")
def sign_in_page(request: Request, next: str = "/") -> Response:
    return page(request, "sign_in", target=on_this_server(next))


@router.post("/sign-in")
def sign_in(
    request: Request, context: Context, form: Annotated[Fields, Depends(_fields)]
) -> Response:
    secret, target = form.get("token", ""), on_this_server(form.get("next", "/"))
    token = tokens.of_secret(context.store, secret)
    if token is None:
        problem = "That token is unknown or revoked."
        return page(request, "sign_in", 401, problem=problem, target=target)
    if token.role == "client":
        problem = "That is an API client's token, which cannot read messages."
        return page(request, "sign_in", 403, problem=problem, target=target)
    response = see_other(target)
    response.set_cookie(
        cookie_name(context.store),
        tokens.open_session(context.store, secret, time.time()),
        max_age=tokens.SESSION_SECONDS,
        # The Origin header gives the scheme that the browser used, even behind a proxy.
        secure=request.headers.get("origin", "").startswith("https:"),
        httponly=True,
        # Sent with a link from another site, and not with its forms.
        samesite="lax",
    )
    return response


def on_this_server(address: str) -> str:
    """Browsers read `//` and `/\\` as the start of another server's name, and drop controls."""
    return address if re.fullmatch(r"/(?![/\\])[!-~]*", address) else "/"


@router.post("/sign-out")
def sign_out(request: Request, context: Context, moderator: SignedIn, _: Form) -> Response:
    claims.release(context.store.db, moderator.name)
    tokens.close_session(context.store, request.cookies[cookie_name(context.store)])
    response = see_other("/sign-in")
    response.delete_cookie(cookie_name(context.store))
    return response
