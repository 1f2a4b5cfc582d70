"""The OpenAPI document, and a page rendered from it that needs no script."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.openapi.utils import get_openapi

from streamer.events import Feedback, Message
from streamer.verdict import Verdict
from streamer.web import api
from streamer.web.rendering import page
from streamer.web.schemas import schema_of

Schema = dict[str, Any]

_PROBLEMS = {
    "400": "The body is not JSON.",
    "401": "The token is missing, unknown or revoked.",
    "403": "The token is limited to communities, and a record is outside them.",
    "413": f"The body is too large, or has more than {api.MOST_RECORDS:,} records.",
    "422": "A record is invalid.",
    "503": "The store, the model or Kafka cannot serve now. Send the request again.",
}
_EXAMPLES = {
    "Message": {"id": "m1", "text": "free coins", "author": "u7"},
    "Feedback": {"id": "m1", "label": "spam", "moderator": "mod-3"},
}

router = APIRouter()


@router.get("/openapi.json")
def document() -> Schema:
    spec = get_openapi(
        title="Streamer", version=version("streamer-classifier"), routes=api.router.routes
    )
    accepted, problem = _object("accepted", "integer"), _object("detail", "string")
    bodies = {
        "/v1/score": ("Message", "200", "The verdict, or a list of them.", _one_or_many("Verdict")),
        "/v1/feedback": ("Feedback", "202", "How many labels are on the topic.", accepted),
    }
    for path, (record, status, meaning, answer) in bodies.items():
        operation = spec["paths"][path]["post"]
        content = _json(_one_or_many(record), example=_EXAMPLES[record])
        operation["requestBody"] = {"required": True, **content}
        operation["responses"] = {
            status: {"description": meaning, **_json(answer)},
            **{code: {"description": why, **_json(problem)} for code, why in _PROBLEMS.items()},
        }
    spec["components"]["schemas"] = {r.__name__: schema_of(r) for r in (Message, Feedback, Verdict)}
    return spec


@router.get("/docs")
def docs(request: Request) -> Response:
    return page(request, "docs", spec=document(), type_of=_type_of)


def _one_or_many(record: str) -> Schema:
    one = {"$ref": f"#/components/schemas/{record}"}
    return {"oneOf": [one, {"type": "array", "items": one, "maxItems": api.MOST_RECORDS}]}


def _object(field: str, kind: str) -> Schema:
    return {"type": "object", "properties": {field: {"type": kind}}, "required": [field]}


def _json(schema: Schema, **more: Any) -> Schema:
    return {"content": {"application/json": {"schema": schema, **more}}}


def _type_of(schema: Schema) -> str:
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(map(_type_of, choices))
    if "items" in schema:
        return f"list of {_type_of(schema['items'])}"
    if "additionalProperties" in schema:
        return f"map of {_type_of(schema['additionalProperties'])}"
    return " or ".join(schema.get("enum") or [schema.get("type") or schema["$ref"].split("/")[-1]])
