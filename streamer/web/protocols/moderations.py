"""OpenAI's moderations."""

import secrets
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from streamer.errors import Unreadable, UsageError
from streamer.intake.reader import Incoming
from streamer.settings import Settings
from streamer.store.review.tokens import Token
from streamer.task import Task, classes_in
from streamer.verdict import Verdict, label_of
from streamer.web.callers import check_count, off_the_loop_if_long, received
from streamer.web.protocols.attributes import Attributes, attribute_key
from streamer.web.protocols.texts import as_message, read_request

PATH = "/v1/moderations"
CATEGORIES = (
    "harassment", "harassment/threatening", "hate", "hate/threatening", "illicit",
    "illicit/violent", "self-harm", "self-harm/instructions", "self-harm/intent", "sexual",
    "sexual/minors", "violence", "violence/graphic",
)  # fmt: skip
_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}

router = APIRouter()


class ModerationRequest(BaseModel):
    """Its `model` is ignored: a store has one."""

    input: Any


@router.post(PATH)
async def moderations(request: Request) -> Response:
    context, caller, body = await received(request)
    settings = context.settings.moderations
    batch = await off_the_loop_if_long(partial(_messages, caller), body)
    answers = await context.scorer.judge(batch, settings.remember)
    served = Attributes(answers[0].task, settings.categories)
    judged = {name: classes for name in CATEGORIES if (classes := served.classes_of(name))}
    results = [
        _result(
            answer.verdict,
            answer.is_objectionable,
            served,
            {} if message.document.is_blank else judged,
        )
        for message, answer in zip(batch, answers, strict=True)
    ]
    if settings.remember:
        results = [r | {"streamer_id": m.id} for r, m in zip(results, batch, strict=True)]
    model = f"streamer-{answers[0].verdict['model_version']}"
    return JSONResponse({"id": f"modr-{secrets.token_hex(12)}", "model": model, "results": results})


def problem(status: int, message: str) -> tuple[int, dict[str, Any]]:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    error = {"message": message, "type": kind, "param": None, "code": _CODES.get(status)}
    return 400 if status == 422 else status, {"error": error}


def check_settings(settings: Settings, task: Task) -> None:
    categories = settings.moderations.categories
    if {*map(attribute_key, categories)} - {*map(attribute_key, CATEGORIES)}:
        raise UsageError(f"moderations.categories may name only: {', '.join(CATEGORIES)}")
    Attributes(task, categories).check("moderations.categories")


def _messages(caller: Token, body: bytes) -> list[Incoming]:
    return [
        as_message(text, caller) for text in _texts(read_request(ModerationRequest, body).input)
    ]


def _texts(given: Any) -> list[str]:
    """One for each result. A list of typed parts is one message."""
    check_count(parts := [given] if isinstance(given, str) else given)
    if isinstance(parts, list) and parts:
        if all(isinstance(part, str) for part in parts):
            return parts
        kinds = [part.get("type") if isinstance(part, dict) else None for part in parts]
        if "image_url" in kinds:
            # An answer of `flagged: false` would read as if the image had been checked.
            raise Unreadable("Streamer reads no images: send only the text")
        if kinds == ["text"] * len(parts) and all(isinstance(p.get("text"), str) for p in parts):
            return ["\n".join(part["text"] for part in parts)]
    raise Unreadable("`input` takes a string, or a list of one or more strings or text parts")


def _result(
    verdict: Verdict, is_objectionable: bool, served: Attributes, judged: dict[str, list[str]]
) -> dict[str, Any]:
    """A category that was not judged is null, since false and 0 would read as clean."""
    judged, unjudged = judged if verdict["ready"] else {}, dict.fromkeys(CATEGORIES)
    found = set(classes_in(label_of(verdict)) if is_objectionable else ())
    is_found = {name: bool(found & {*served.covered(classes)}) for name, classes in judged.items()}
    scores = {name: served.score(verdict, classes) for name, classes in judged.items()}
    return {
        "flagged": is_objectionable,
        "categories": unjudged | is_found,
        "category_scores": unjudged | scores,
        "category_applied_input_types": {c: ["text"] if c in judged else [] for c in CATEGORIES},
    }
