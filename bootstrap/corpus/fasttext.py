"""fastText's format: one message a line, labelled by words such as `__label__spam`."""

import json
import re
from collections.abc import Iterator

from bootstrap.corpus.encoding import Text
from bootstrap.corpus.records import Line

# A comma ends a label too: fastText's own examples put one before the text.
_LABEL = re.compile(r"(?<!\S)__label__([^\s,]+)\s*,?\s*")


def is_fasttext(text: Text) -> bool:
    return _LABEL.search(next(filter(str.strip, text), "")) is not None


def read_fasttext(name: str, text: Text) -> Iterator[Line]:
    """A table of two columns: the text and the label."""
    for number, line in enumerate(text, 1):
        if line.strip():
            labels = list(dict.fromkeys(_LABEL.findall(line)))
            label = json.dumps(labels) if len(labels) > 1 else "".join(labels)
            yield Line(f"{name}:{number}", [_LABEL.sub("", line).strip() or None, label or None])
