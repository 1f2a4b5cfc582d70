"""Messages and feedback that come as dicts, from the HTTP API or the library."""

import secrets
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any, TypeVar

from pydantic import ValidationError

from streamer.errors import Unreadable
from streamer.events import Feedback
from streamer.intake.reader import document_of
from streamer.settings import describe
from streamer.store.keys import digest
from streamer.task import Task

BODY_FIELDS = "text", "email", "email_base64"
T = TypeVar("T")


def new_ids() -> Iterator[str]:
    """One random part for all, since drawing it takes a system call."""
    prefix = secrets.token_hex(12)
    return (f"{prefix}-{number}" for number in count())


def with_id(record: Mapping[str, Any], default: str) -> Mapping[str, Any]:
    return {**record, "id": default} if record.get("id") is None else record


def id_from_content(record: Mapping[str, Any]) -> str:
    """The same for the same text, author and community, so a later label replaces an earlier."""
    named = (*BODY_FIELDS, "author", *["community"] * bool(record.get("community")))
    return f"text-{digest(*(ascii(record.get(field)) for field in named)):x}"


def read_each(records: Any, read: Callable[[Any], T]) -> list[T]:
    """Read one record or a list. If any is invalid, raise `Unreadable` and say which."""
    is_list, batch = isinstance(records, list), []
    for index, record in enumerate(records if is_list else [records]):
        try:
            batch.append(read(record))
        except (Unreadable, ValidationError) as error:
            reason = describe(error) if isinstance(error, ValidationError) else str(error)
            raise Unreadable(f"record {index}: {reason}" if is_list else reason) from None
    return batch


def valid_feedback(fields: dict[str, Any], task: Task) -> Feedback:
    """Raises now for an unknown label or a broken email, which a worker would refuse later."""
    feedback = Feedback.model_validate(fields)
    if feedback.given is not None:
        task.resolve(feedback.given)
    if feedback.has_body:
        document_of(feedback)
    return feedback
