"""Messages and feedback that come as dicts, from the HTTP API or the library."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import ValidationError

from streamer.errors import Unreadable
from streamer.events import Feedback
from streamer.intake.reader import document_of
from streamer.settings import describe
from streamer.task import Task

T = TypeVar("T")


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
