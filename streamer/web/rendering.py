"""Templates. They escape every value, and none is ever marked safe."""

import re
from datetime import UTC, datetime
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from streamer.plurals import counted
from streamer.store.labels.chain import unpack_truth
from streamer.store.review.tokens import SESSION_SECONDS
from streamer.task import label_text

# Control characters, and those that change the direction in which text is shown.
_HIDDEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def visible(text: str) -> str:
    return _HIDDEN.sub(lambda match: f"⟨U+{ord(match[0]):04X}⟩", text)


def when(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M UTC")


def percent(share: float | None, digits: int = 0) -> str:
    return "–" if share is None else f"{share:.{digits}%}"


def unconfirmed(what: str, cause: Exception) -> str:
    return (
        f"Your {what} was not confirmed, though it may still arrive. Send it again to be sure: "
        f"it will count once. ({cause})"
    )


_templates = Environment(
    loader=PackageLoader("streamer.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_FILTERS = visible, label_text, when, percent, counted, unpack_truth
_templates.filters.update({each.__name__: each for each in _FILTERS})


def page(request: Request, name: str, status: int = 200, **values: Any) -> HTMLResponse:
    shared = {key: getattr(request.state, key, None) for key in ("moderator", "lacks_worker")}
    shared |= {"page": name, "problem": None}
    response = HTMLResponse(_templates.get_template(f"{name}.html").render(shared | values), status)
    if cookie := getattr(request.state, "cookie", None):
        key, value = cookie
        response.set_cookie(key, value, max_age=SESSION_SECONDS, httponly=True, samesite="lax")
    return response


def see_other(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303)
