"""The encoder that some model settings name. Only its use needs the `pretrained` extra."""

import re
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from streamer.errors import UsageError
from streamer.settings import ModelSettings
from streamer.text.document import Document, Vector, encoded
from streamer.text.folded import fold

if TYPE_CHECKING:
    from streamer.pretrained.network import Network

READING = 1  # the version of the way from a text to its vector
_EXTRA = "ctranslate2", "huggingface_hub", "safetensors", "tokenizers"
_COMMIT = re.compile("[0-9a-f]{40}")
# A text is often read again soon: for its label, or because it is a copy.
_REMEMBERED = 2000
_PROGRESS_STEP = 1000


def pinned(settings: ModelSettings) -> ModelSettings:
    """The settings with the model's exact revision. If the model cannot be used, this says so."""
    name, revision = settings.pretrained, settings.pretrained_revision
    if name is None:
        return settings.without_pretrained() if revision else settings
    _check_the_extra()
    from streamer.pretrained.sources import revision_of

    if Path(name).is_absolute() or not _COMMIT.fullmatch(revision or ""):
        settings = settings.model_copy(update={"pretrained_revision": revision_of(name, revision)})
    Encoder(settings).load()
    return settings


def encoder_of(settings: ModelSettings) -> "Encoder | None":
    return Encoder(settings) if settings.pretrained else None


class Encoder:
    def __init__(self, settings: ModelSettings) -> None:
        """The settings must be `pinned`."""
        assert settings.pretrained and settings.pretrained_revision
        self._name, self._revision = settings.pretrained, settings.pretrained_revision
        self.id = f"{self._revision}.{READING}"
        self._network: Network | None = None
        self._recent: dict[int, Vector] = {}  # by the hash of the text, from the oldest

    def load(self) -> "Network":
        if self._network is None:
            _check_the_extra()
            from streamer.pretrained.network import load

            self._network = load(self._name, self._revision, READING)
        return self._network

    def encode(self, texts: Sequence[str]) -> list[Vector]:
        """One text takes one core, and several take all."""
        recent = self._recent
        if new := [text for text in texts if hash(text) not in recent]:
            vectors = self.load().vectors([fold(text).text for text in new])
            recent.update(zip(map(hash, new), vectors, strict=True))
        vectors = [recent[hash(text)] for text in texts]
        for key in list(recent)[:-_REMEMBERED]:
            del recent[key]
        return vectors

    def read(
        self, documents: Sequence[Document], progress: Callable[[int], None] = lambda _: None
    ) -> list[Document]:
        """The documents, each with its vector."""
        done: list[Document] = []
        for start in range(0, len(documents), _PROGRESS_STEP):
            part = documents[start : start + _PROGRESS_STEP]
            done += map(encoded, part, self.encode([document.text for document in part]))
            progress(len(done))
        return done


def _check_the_extra() -> None:
    if not all(map(find_spec, _EXTRA)):
        raise UsageError(
            "a pretrained model needs the extra: pip install 'streamer-classifier[pretrained]'"
        )
