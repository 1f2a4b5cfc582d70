"""Google's Perspective: scores for a comment, suggested scores, and the discovery document."""

import json
from collections.abc import Iterable
from functools import partial
from typing import Any

from anyio import to_thread
from fastapi import APIRouter, HTTPException, Request, Response

from streamer.errors import Unavailable, Unreadable
from streamer.events import Feedback
from streamer.intake.reader import Incoming
from streamer.settings import Settings
from streamer.store.review.tokens import Token
from streamer.task import Task, Truth, label_field
from streamer.web.callers import admit, bearer, off_the_loop_if_long, received, signed
from streamer.web.context import WebContext
from streamer.web.guard import public_url
from streamer.web.protocols.attributes import Attributes
from streamer.web.protocols.perspective_requests import (
    AnalyzeRequest,
    AttributeParameters,
    CommentRequest,
    SuggestedScores,
    SuggestRequest,
)
from streamer.web.protocols.texts import as_message, read_request

PREFIXES = "/v1alpha1/", "/$discovery/"
_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}

router = APIRouter()


async def _caller(request: Request) -> Token:
    key = request.query_params.get("key") or request.headers.get("x-goog-api-key")
    return await admit(
        request, key or bearer(request), "send a Streamer token as the API key: ?key=TOKEN"
    )


@router.post("/v1alpha1/comments:analyze")
async def analyze(request: Request) -> Response:
    context, caller, body = await received(request, _caller)
    asked, message = await off_the_loop_if_long(partial(_comment, caller), body)
    given, wanted = context.settings.perspective.attributes, asked.requested_attributes
    if not asked.drop_unsupported_attributes:
        # The store is asked only if the model's task, which may be older, would refuse.
        task = context.scorer.serving_task
        if not (task and all(map(Attributes(task, given).classes_of, wanted))):
            _refuse_unjudged(
                Attributes(await to_thread.run_sync(lambda: context.task), given), wanted
            )
    (judged,) = await context.scorer.judge([message], remember=not asked.do_not_store)
    verdict, served, scores = judged.verdict, Attributes(judged.task, given), {}
    if not verdict["ready"]:
        raise Unavailable("the model has too few labels to give a score: seed it")
    span = {"begin": 0, "end": len(asked.comment.text.encode("utf-16-le", "surrogatepass")) // 2}
    for name, parameters in wanted.items():
        if classes := served.classes_of(name):
            value = served.score(verdict, classes)
            if value >= (parameters or AttributeParameters()).score_threshold:
                score = {"value": value, "type": "PROBABILITY"}
                scores[name] = {"spanScores": [{**span, "score": score}], "summaryScore": score}
    # `und` is the code for a language that was not determined.
    return _answer(asked, message, attributeScores=scores, languages=asked.languages or ["und"])


@router.post("/v1alpha1/comments:suggestscore")
async def suggestscore(request: Request) -> Response:
    return await to_thread.run_sync(_suggest, *await received(request, _caller))


def _suggest(context: WebContext, caller: Token, body: bytes) -> Response:
    asked = read_request(SuggestRequest, body)
    served = Attributes(context.task, context.settings.perspective.attributes)
    _refuse_unjudged(served, asked.attribute_scores)
    message, truth = _message(asked, caller), _truth(served, asked.attribute_scores)
    text, _, community = message.document
    fields = {"id": message.id, "text": text, "community": community, label_field(truth): truth}
    context.scorer.teach_one(signed(Feedback.model_validate(fields), caller), message.document)
    return _answer(asked, message, requestedLanguages=asked.languages)


@router.get("/$discovery/rest")
def discovery(request: Request, version: str = "v1alpha1") -> Response:
    """What Google's clients build themselves from. They send the key to its `rootUrl`."""
    if version != "v1alpha1":
        raise HTTPException(404, "the only version is v1alpha1")
    calls = {"analyze": "AnalyzeComment", "suggestscore": "SuggestCommentScore"}
    methods = {
        name: {
            "id": f"commentanalyzer.comments.{name}",
            "path": f"v1alpha1/comments:{name}",
            "httpMethod": "POST",
            "parameters": {},
            "request": {"$ref": f"{call}Request"},
            "response": {"$ref": f"{call}Response"},
        }
        for name, call in calls.items()
    }
    bodies = [call + part for call in calls.values() for part in ("Request", "Response")]
    document = {
        "kind": "discovery#restDescription",
        "discoveryVersion": "v1",
        "id": "commentanalyzer:v1alpha1",
        "name": "commentanalyzer",
        "version": "v1alpha1",
        "protocol": "rest",
        "rootUrl": f"{public_url(request)}/",
        "servicePath": "",
        "parameters": {"key": {"type": "string", "location": "query"}},
        "schemas": {name: {"id": name, "type": "object", "properties": {}} for name in bodies},
        "resources": {"comments": {"methods": methods}},
    }
    return Response(json.dumps(document), media_type="application/json")


def problem(status: int, message: str) -> tuple[int, dict[str, Any]]:
    status = status if status in _STATUSES else 404 if status == 405 else 400
    return status, {"error": {"code": status, "message": message, "status": _STATUSES[status]}}


def check_settings(settings: Settings, task: Task) -> None:
    Attributes(task, settings.perspective.attributes).check("perspective.attributes")


def _comment(caller: Token, body: bytes) -> tuple[AnalyzeRequest, Incoming]:
    asked = read_request(AnalyzeRequest, body)
    return asked, _message(asked, caller)


def _message(asked: CommentRequest, caller: Token) -> Incoming:
    message = as_message(asked.comment.as_shown(), caller, asked.community)
    if message.document.is_blank:
        raise Unreadable("comment.text must not be empty")
    return message


def _refuse_unjudged(served: Attributes, names: Iterable[str]) -> None:
    if unjudged := [name for name in names if not served.classes_of(name)]:
        raise Unreadable(
            f"the attribute {unjudged[0][:50]!r} is not judged here. The classes are "
            f"{', '.join(served.task.classes)}, and perspective.attributes can map it to one"
        )


def _truth(served: Attributes, suggested: dict[str, SuggestedScores]) -> Truth:
    """A score of 0.5 or more says that the attribute's first class is present."""
    task = served.task
    values = {name: scores.summary_score.value for name, scores in suggested.items()}
    present = {served.classes_of(name)[0]: at for name, at in values.items() if at >= 0.5}
    if task.is_multilabel:
        absent = [c for name, at in values.items() if at < 0.5 for c in served.classes_of(name)]
        return dict.fromkeys(absent, False) | dict.fromkeys(present, True)
    if present:
        return max(present, key=task.classes.index if task.is_ordinal else present.__getitem__)
    if task.normal is None:
        raise Unreadable("this task has no normal class, so one score must be 0.5 or more")
    return task.normal


def _answer(asked: CommentRequest, message: Incoming, **fields: Any) -> Response:
    if asked.client_token:
        fields["clientToken"] = asked.client_token
    # In ASCII, since what is echoed may hold half of a surrogate pair.
    headers = {"Streamer-Id": message.id}
    return Response(json.dumps(fields), headers=headers, media_type="application/json")
