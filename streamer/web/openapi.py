"""The OpenAPI document, and a page rendered from it that needs no script."""

import json
import shlex
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.openapi.utils import get_openapi

from streamer.events import Feedback, Message
from streamer.task import Task
from streamer.verdict import Verdict
from streamer.web import api, examples
from streamer.web.callers import MOST_RECORDS
from streamer.web.context import Context
from streamer.web.guard import public_url
from streamer.web.rendering import page
from streamer.web.schemas import schema_of

Schema = dict[str, Any]

_PROBLEMS = {
    "401": "The token is missing, unknown or revoked.",
    "422": "The request is invalid.",
    "429": "The token is over its rate limit. Retry-After says how long to wait.",
    "503": "The store, the model or Kafka cannot serve now. Send the request again.",
}
_WITH_A_BODY = {
    "400": "The body is not JSON.",
    "403": "The token is limited to communities, and a record is outside them.",
    "413": f"The body is too large, or has more than {MOST_RECORDS:,} records.",
}
_WITH_AN_ID = {"403": "The token is a client's.", "404": "Nothing is stored under the id."}
_BEARER = {
    "type": "http",
    "description": "A token from `streamer tokens create`",
    "scheme": "bearer",
}

router = APIRouter()


@router.get("/openapi.json")
def document(context: Context) -> Schema:
    return _document(context.task)


@router.get("/docs")
def docs(request: Request, context: Context) -> Response:
    task, url = context.task, public_url(request)
    return page(
        request,
        "docs",
        spec=_document(task),
        task=task,
        others=examples.other_protocols(task, context.settings),
        type_of=_type_of,
        curl=lambda path, body: _curl(url + path, body),
        pretty=lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    )


def _document(task: Task) -> Schema:
    spec = get_openapi(
        title="Streamer", version=version("streamer-classifier"), routes=api.router.routes
    )
    score, feedback = (spec["paths"][f"/v1/{name}"]["post"] for name in ("score", "feedback"))
    score["requestBody"] = _body("Message", examples.message(task))
    verdicts = _json(_one_or_many("Verdict"), example=examples.verdict(task))
    score["responses"] = _responses("200", "The verdict, or a list.", verdicts, _WITH_A_BODY)
    feedback["requestBody"] = _body("Feedback", examples.feedback(task))
    accepted = _json(_object("accepted", "integer"), example={"accepted": 1})
    feedback["responses"] = _responses("202", "The labels on the topic.", accepted, _WITH_A_BODY)
    found = _json(_object("messages", "array"), example=examples.lookup(task))
    explain = spec["paths"]["/v1/explain"]["get"]
    explain["responses"] = _responses("200", "The texts and the labels.", found, _WITH_AN_ID)
    schemas = {record.__name__: schema_of(record) for record in (Message, Feedback, Verdict)}
    schemas["Message"]["required"].remove("id")
    spec["components"] = {"schemas": schemas, "securitySchemes": {"HTTPBearer": _BEARER}}
    for operation in (score, feedback, explain):
        operation["security"] = [{"HTTPBearer": []}]
    return spec


def _body(record: str, example: Schema) -> Schema:
    return {"required": True, **_json(_one_or_many(record), example=example)}


def _responses(status: str, meaning: str, content: Schema, problems: dict[str, str]) -> Schema:
    problem = _json(_object("detail", "string"))
    failures = {
        code: {"description": why, **problem} for code, why in (_PROBLEMS | problems).items()
    }
    return {status: {"description": meaning, **content}, **dict(sorted(failures.items()))}


def _one_or_many(record: str) -> Schema:
    one = {"$ref": f"#/components/schemas/{record}"}
    return {"oneOf": [one, {"type": "array", "items": one, "maxItems": MOST_RECORDS}]}


def _object(field: str, kind: str) -> Schema:
    return {"type": "object", "properties": {field: {"type": kind}}, "required": [field]}


def _json(schema: Schema, **more: Any) -> Schema:
    return {"content": {"application/json": {"schema": schema, **more}}}


def _curl(url: str, body: Schema | None) -> str:
    lines = [f'curl {shlex.quote(url)} -H "Authorization: Bearer $TOKEN"']
    if body:
        data = shlex.quote(json.dumps(body, ensure_ascii=False))
        lines += "-H 'Content-Type: application/json'", f"-d {data}"
    return " \\\n  ".join(lines)


def _type_of(schema: Schema) -> str:
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(map(_type_of, choices))
    if "items" in schema:
        return f"list of {_type_of(schema['items'])}"
    if "additionalProperties" in schema:
        return f"map of {_type_of(schema['additionalProperties'])}"
    return " or ".join(schema.get("enum") or [schema.get("type") or schema["$ref"].split("/")[-1]])
