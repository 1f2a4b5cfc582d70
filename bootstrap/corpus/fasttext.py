"""fastText's lines: a message, with words such as `__label__spam` among its own."""

import json
import re
from collections.abc import Iterator

from bootstrap.corpus.encoding import Text
from bootstrap.corpus.records import Entry, Skipped
from streamer.text.document import Document

# A comma ends a label too: fastText's own examples put one before the text.
_LABEL = re.compile(r"(?<!\S)__label__([^\s,]+)\s*,?\s*")


def is_fasttext(text: Text) -> bool:
    return _LABEL.search(next(filter(str.strip, text), "")) is not None


def read_fasttext(name: str, text: Text, label: str | None) -> Iterator[Entry | Skipped]:
    """`label` stands for every line's."""
    for number, line in enumerate(text, 1):
        if not line.strip():
            continue
        where, message = f"{name}:{number}", _LABEL.sub("", line).strip()
        labels = [label] if label else list(dict.fromkeys(_LABEL.findall(line)))
        if labels and message:
            cell = labels[0] if len(labels) == 1 else json.dumps(labels)
            yield Entry(None, Document(message), cell, None, where)
        else:
            yield Skipped(where, "no text" if labels else "no label")
