"""Rows with a pretrained model's vectors, which are kept on disk between runs."""

import hashlib
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from streamer.pretrained.encoder import Encoder, pinned
from streamer.settings import ModelSettings
from streamer.text.document import encoded
from streamer.text.folded import fold

TOXIC_BERT = "unitary/toxic-bert"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@cache
def settings_with(name: str | None) -> ModelSettings:
    return pinned(ModelSettings(pretrained=name))


def read_by(name: str | None, rows: list) -> list:
    if name is None:
        return rows
    encoder, texts = Encoder(settings_with(name)), [row.document.text for row in rows]
    as_read = [fold(text).text for text in texts]
    digest = hashlib.sha256(ascii([encoder.id, as_read]).encode()).hexdigest()
    file = Path(tempfile.gettempdir(), "streamer-benchmark-vectors", f"{digest}.npy")
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        np.save(file, encoder.encode(texts))
    pairs = zip(rows, np.load(file), strict=True)
    return [row._replace(document=encoded(row.document, vector)) for row, vector in pairs]
