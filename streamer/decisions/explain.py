"""The reasons for a verdict: the words that weighed most, and remarks on what else did."""

from collections.abc import Sequence

import numpy as np
import regex

from streamer.task import Label, classes_in
from streamer.text.document import Document
from streamer.training.example import Signals
from streamer.training.model import Model

# Scripts that are written without spaces are taken two characters at a time.
_DENSE = r"\p{Han}\p{Hiragana}\p{Katakana}"
WORD = regex.compile(rf"[{_DENSE}]{{1,2}}|[^\s{_DENSE}]{{1,60}}")
_EDGES = ".,;:!?\"'()[]<>，。！？"
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")

UNKNOWN_WORDS = "The labels so far have none of this text's words."
SECOND_OPINION = "The second opinion decided: on its words alone it would be {}."


def words_of(text: str, limit: int = 3000) -> list[str]:
    """The distinct words at the start and the end, as they were written."""
    if len(text) > limit:
        text = f"{text[: limit - limit // 3]} {text[-(limit // 3) :]}"
    return list(dict.fromkeys(filter(None, (w.strip(_EDGES) for w in WORD.findall(text)))))


def word_weights(
    model: Model, words: Sequence[str], label: Label, community: str | None = None
) -> list[float]:
    """How far each word, on its own, moves the lead model's log odds towards the label."""
    by_model = model.assess([Document(text, "", community) for text in ("", *words)]).by_model
    lead = next(iter(by_model.values()))[:, model.heads.heads_of(label)]
    moves = lead[1:] - lead[0]
    towards = 1 if model.task.is_flagged(label) or not model.task.flags else -1
    weights: list[float] = (towards * np.mean(moves, axis=1)).tolist()
    return weights


def telling_words(
    model: Model, document: Document, label: Label, most: int = 5
) -> list[tuple[str, float]]:
    words = words_of(document.text, model.settings.max_characters)
    weights = word_weights(model, words, label, document.community)
    weighed = sorted(zip(words, weights, strict=True), key=lambda w: -w[1])
    return [(word, round(weight, 3)) for word, weight in weighed[:most] if weight > 0.01]


def remarks(model: Model, document: Document, signals: Signals) -> list[str]:
    """Whole sentences, which follow the words in `reasons`."""
    if not model.ready:
        return []
    found = [UNKNOWN_WORDS] if _knows_no_word(model, document.text) else []
    if document.vector is not None and not model.is_approved(document):
        both = [document, Document(*document)]
        label, hashed = model.decide(model.assess(both, [signals, signals]))
        if label != hashed:
            found.append(SECOND_OPINION.format(", ".join(classes_in(hashed)) or "normal"))
    return found


def _knows_no_word(model: Model, text: str) -> bool:
    """Punctuation, digits and links say too little to count as words that it knows."""
    (normalised,) = model.featurise.normalised([text])
    words = _LETTERS.findall(normalised.replace("<link>", "").replace("<address>", ""))
    if not words or "words" not in model.settings.features:
        return False
    return not model.vocabulary.has(model.featurise([Document(" ".join(words))]).hashes).any()
