"""A message as a Python program gives it: a text, or a dict with the fields of a message record."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any

import numpy as np

from streamer.api.records import with_id
from streamer.errors import Unreadable
from streamer.events import Message, storable
from streamer.intake.reader import Incoming, incoming
from streamer.text.document import Document

TextOrDict = str | Mapping[str, Any]
_new = tuple.__new__  # A named tuple's own constructor takes twice as long.


def read_message(message: TextOrDict, default_id: str = "-") -> Incoming:
    if isinstance(message, str):
        return Incoming(default_id, Document(storable(message)))
    if not isinstance(message, Mapping):
        raise Unreadable(f"a message is a string or a dict, not {type(message).__name__}")
    return incoming(Message.model_validate(plain_fields(with_id(message, default_id))))


def plain_documents(given: Any) -> list[Document] | None:
    """For a text or a list of texts, which need little reading. Otherwise None."""
    if type(given) is str:
        return [_new(Document, (storable(given), "", None))]
    if type(given) is not list or set(map(type, given)) != {str}:
        return None
    texts = map(storable, given)
    return list(map(_new, repeat(Document), zip(texts, repeat(""), repeat(None))))


def plain_fields(record: Mapping[str, Any]) -> dict[str, Any]:
    """With Python's own numbers in place of NumPy's, which a data frame gives."""
    return {
        key: v.item() if isinstance(v, np.number | np.bool_) else v for key, v in record.items()
    }
