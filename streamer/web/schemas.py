"""JSON Schemas of the records. `python -m streamer.web.schemas FOLDER` writes them."""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from streamer.events import DeadLetter, Feedback, Message
from streamer.verdict import Verdict

FILES: dict[str, type] = {
    "message.json": Message,
    "feedback.json": Feedback,
    "verdict.json": Verdict,
    "dead-letter.json": DeadLetter,
}

# The rules that the models check in code, where pydantic's generator cannot see them.
_ONE_IS_NEEDED: dict[type, tuple[str, ...]] = {
    Message: ("text", "email", "email_base64"),
    Feedback: ("label", "labels"),
    Verdict: ("label", "labels"),
}


def schema_of(record: type) -> dict[str, Any]:
    schema = TypeAdapter(record).json_schema()
    if fields := _ONE_IS_NEEDED.get(record):
        schema["anyOf"] = [{"required": [field]} for field in fields]
    if record is Message:
        for choice in schema["anyOf"]:
            choice["properties"] = {choice["required"][0]: {"type": "string"}}
    return schema


def published() -> dict[str, str]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        name: json.dumps(dialect | schema_of(record), indent=2) + "\n"
        for name, record in FILES.items()
    }


if __name__ == "__main__":
    for name, text in published().items():
        Path(sys.argv[1], name).write_text(text, encoding="utf-8")
