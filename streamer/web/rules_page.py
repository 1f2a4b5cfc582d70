"""Rules: see what each has hit, try one on the stored messages, and change them."""

import time
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from starlette.datastructures import ImmutableMultiDict

from streamer.api.rules import expiry_time, written_rule
from streamer.decisions.rules.rule import WRITTEN_KINDS, Rule
from streamer.errors import Forbidden, Unreadable
from streamer.events import MAX_ID_LENGTH, in_scope, storable
from streamer.store.rules import hits, table
from streamer.store.rules.editing import Editing, chosen
from streamer.web import cards
from streamer.web.context import Context, WebContext
from streamer.web.forms import LAST_NUMBER
from streamer.web.rendering import page, see_other
from streamer.web.sessions import Form, Moderator, SignedIn, on_this_server

PAGE, CHANGES_SHOWN, EXCERPT_CHARACTERS = 50, 20, 280
PREVIEW_SECONDS = 2.0
_FIELDS = "kind", "entry", "action", "where", "expires", "shadow"

router = APIRouter(prefix="/rules")


@router.get("")
def show_rules(
    request: Request,
    context: Context,
    moderator: SignedIn,
    q: Annotated[str, Query(max_length=MAX_ID_LENGTH)] = "",
    start: Annotated[int, Query(ge=0, le=LAST_NUMBER)] = 0,
) -> Response:
    return _show(request, context, moderator, storable(q).strip(), start)


@router.get("/preview")
def preview(request: Request, context: Context, moderator: SignedIn) -> Response:
    """Of a new rule or, with `name`, of a stored one."""
    asked = {key: storable(value) for key, value in request.query_params.items()}
    try:
        if "name" in asked:
            listed = table.listed(context.store.db, moderator.scope)
            named = [rule for rule in listed if rule.name == asked["name"]]
            (rule,) = chosen(named, "has that name", asked.get("where") or None)
        else:
            rule = _new_rule(ImmutableMultiDict(asked))
    except Unreadable as problem:
        return _show(request, context, moderator, problem=str(problem), typed=asked)
    if rule.community and not in_scope(rule.community, moderator.scope):
        raise Forbidden
    letters = context.policy.raid_letters
    found = hits.preview(context.store.db, rule, moderator.scope, letters, PREVIEW_SECONDS)
    sought = rule.entries[0] if rule.kind in ("phrase", "domain") else ""
    return page(
        request,
        "rule_preview",
        rule=rule,
        found=found,
        examples=[(cards.excerpt(m, sought, EXCERPT_CHARACTERS), t) for m, t in found.examples],
        typed={name: asked.get(name, "") for name in _FIELDS},
        back=on_this_server(asked.get("back", "/rules")),
        may_change=moderator.may_change_rules and in_scope(rule.community, moderator.scope),
    )


@router.post("")
def add(context: Context, moderator: SignedIn, form: Form) -> Response:
    _editing(context, moderator).add(_new_rule(form))
    return see_other(on_this_server(form.get("back", "/rules")))


@router.post("/change")
def change(context: Context, moderator: SignedIn, form: Form) -> Response:
    editing, rule = _editing(context, moderator), (form.get("name", ""), form.get("where") or None)
    if "remove" in form:
        editing.remove(*rule)
    else:
        editing.change(*rule, shadow="shadow" in form)
    return see_other("/rules")


def _editing(context: WebContext, moderator: Moderator) -> Editing:
    if not moderator.may_change_rules:
        raise HTTPException(403, "Changing rules takes a token with the role `admin`.")
    return Editing(context.store.db, moderator.name, moderator.scope)


def _new_rule(form: ImmutableMultiDict[str, str]) -> Rule:
    kind, entry, action, where, expires, shadow = (form.get(name, "") for name in _FIELDS)
    expires_at = expiry_time(expires, time.time())
    return written_rule(kind, [entry], action, None, where, expires_at, bool(shadow))


def _show(
    request: Request,
    context: WebContext,
    moderator: Moderator,
    q: str = "",
    start: int = 0,
    problem: str | None = None,
    typed: dict[str, str] | None = None,
) -> Response:
    db, sought = context.store.db, q.casefold()
    found = [
        rule
        for rule in reversed(table.listed(db, moderator.scope))
        if not q or any(sought in text.casefold() for text in (rule.name, *rule.entries))
    ]
    shown = found[start : start + PAGE]
    return page(
        request,
        "rules",
        422 if problem else 200,
        rules=list(zip(shown, hits.tallies(db, shown, moderator.scope), strict=True)),
        more=start + PAGE if len(found) > start + PAGE else None,
        changes=table.changes(db, moderator.scope, CHANGES_SHOWN),
        kinds=WRITTEN_KINDS,
        typed=dict.fromkeys(_FIELDS, "") | (typed or {}),
        now=time.time(),
        q=q,
        problem=problem,
    )
