"""Try it: score a text without storing it."""

from fastapi import APIRouter, Request, Response

from streamer.decisions.explain import strength
from streamer.errors import Unavailable
from streamer.intake.reader import Incoming
from streamer.text.document import Document
from streamer.verdict import label_of
from streamer.web import cards
from streamer.web.context import Context
from streamer.web.rendering import page
from streamer.web.sessions import Form, SignedIn

MOST_CHARACTERS = 40_000
_TOO_LONG = f"The text is over the limit of {MOST_CHARACTERS:,} characters."

router = APIRouter()


@router.get("/try")
def blank(request: Request, _: SignedIn) -> Response:
    return _show(request, "")


@router.post("/try")
def judge(request: Request, context: Context, moderator: SignedIn, form: Form) -> Response:
    # Browsers send every line break as CR LF.
    text = form.get("text", "").replace("\r\n", "\n")
    if len(text) > MOST_CHARACTERS:
        return _show(request, text, 413, problem=_TOO_LONG)
    # A limited token is never shown how a text fares outside its communities.
    document = Document(text, "", next(iter(moderator.view or ()), None))
    try:
        verdict = context.scorer.explain(Incoming("", document))
        words = context.scorer.telling_words(document, label_of(verdict))
    except Unavailable as problem:
        return _show(request, text, 503, problem=str(problem))
    pieces, approved = cards.mark(text, dict(words)), verdict["approved"]
    told = [(word, strength(weight)) for word, weight in words]
    return _show(request, text, verdict=verdict, words=told, pieces=pieces, approved=approved)


def _show(request: Request, text: str, status: int = 200, **values: object) -> Response:
    shared = {"text": text, "verdict": None, "most": MOST_CHARACTERS, "too_long": _TOO_LONG}
    return page(request, "try", status, **shared | values)
