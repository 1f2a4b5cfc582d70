"""Which words weigh most for a label."""

from collections.abc import Sequence

import numpy as np
import regex

from streamer.task import Label
from streamer.text.document import Document
from streamer.training.model import Model

# Scripts that are written without spaces are taken two characters at a time.
_DENSE = r"\p{Han}\p{Hiragana}\p{Katakana}"
WORD = regex.compile(rf"[{_DENSE}]{{1,2}}|[^\s{_DENSE}]{{1,60}}")
_EDGES = ".,;:!?\"'()[]<>，。！？"


def words_of(text: str, limit: int = 3000) -> list[str]:
    """The distinct words at the start and the end, as they were written."""
    if len(text) > limit:
        text = f"{text[: limit - limit // 3]} {text[-(limit // 3) :]}"
    return list(dict.fromkeys(filter(None, (w.strip(_EDGES) for w in WORD.findall(text)))))


def word_weights(model: Model, words: Sequence[str], label: Label) -> list[float]:
    """How far each word, on its own, moves the lead model's log odds towards the label."""
    by_model = model.assess([Document(text) for text in ("", *words)]).by_model
    lead = next(iter(by_model.values()))[:, model.heads.heads_of(label)]
    moves = lead[1:] - lead[0]
    towards = 1 if model.task.is_flagged(label) or not model.task.flags else -1
    weights: list[float] = (towards * np.mean(moves, axis=1)).tolist()
    return weights


def telling_words(model: Model, text: str, label: Label, most: int = 5) -> list[tuple[str, float]]:
    words = words_of(text, model.settings.max_characters)
    weighed = sorted(
        zip(words, word_weights(model, words, label), strict=True), key=lambda w: -w[1]
    )
    return [(word, round(weight, 3)) for word, weight in weighed[:most] if weight > 0.01]
