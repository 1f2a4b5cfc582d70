"""The reasons for a verdict: the words that weighed most, and remarks on what else did."""

from collections.abc import Sequence

import numpy as np
import regex

from streamer.decisions.disguises import describe, readings
from streamer.task import Label, classes_in
from streamer.text.document import Document
from streamer.text.folded import unread
from streamer.text.quotes import own_words
from streamer.text.survey import MAX_CHARACTERS
from streamer.text.written import words_of
from streamer.training.example import Signals
from streamer.training.model import Model
from streamer.verdict import Verdict

_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
_SHOWN_OF_A_PASSAGE = 200
CLEARLY, STRONGLY = 0.7, 2.0  # weights that multiply the odds by 2 and by 7

UNKNOWN_WORDS = "The labels so far have none of this text's words."
SECOND_OPINION = "The second opinion decided: on its words alone it would be {}."
NO_TEXT = "The message has no text that can be read, so the model does not judge it."
PASSAGE = 'One passage of this long text decided, which was read as "{}".'
UNREAD = "The model read this text's first and last {:,} characters. The {:,} between went unread."
QUOTE = {
    "excused": "It quotes another author's message, which does not count against it.",
    "counted": "Only what it quotes is flagged, and the model never blocks on a quote.",
}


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


def strength(weight: float) -> str:
    """A word's weight, for people."""
    return "strongly" if weight >= STRONGLY else "clearly" if weight >= CLEARLY else "slightly"


def as_judged(document: Document, verdict: Verdict) -> Document:
    return own_words(document) if verdict.get("quote") == "excused" else document


def telling_words(
    model: Model, document: Document, label: Label, most: int = 5
) -> list[tuple[str, float]]:
    """As they were written. Where a passage decided, they are from that."""
    passage = model.deciding_passage(document) if model.task.is_flagged(label) else None
    limit = MAX_CHARACTERS if passage else model.settings.max_characters
    words = readings(model, document, words_of(document.text, limit))
    if passage:
        normalised = model.featurise.normalised([w.plain for w in words], document.community)
        words = [word for word, read in zip(words, normalised, strict=True) if read in passage]
    weights = word_weights(model, [word.plain for word in words], label, document.community)
    heaviest = sorted(zip(words, weights, strict=True), key=lambda pair: -pair[1])[:most]
    return [(word.written, round(weight, 3)) for word, weight in heaviest if weight > 0.01]


def remarks(
    model: Model, document: Document, verdict: Verdict, signals: Signals, words: Sequence[str]
) -> list[str]:
    """Whole sentences, which follow the telling `words` in `reasons`."""
    found = unread_remark(document)
    if not model.ready:
        return found
    if "quote" in verdict:
        found.append(QUOTE[verdict["quote"]])
    elif document.is_blank:
        return [NO_TEXT]
    read = readings(model, document, words)
    found += filter(None, (describe(model, reading, document.community) for reading in read))
    if passage := model.deciding_passage(document, signals):
        is_cut = len(passage) > _SHOWN_OF_A_PASSAGE
        found.append(PASSAGE.format(passage[:_SHOWN_OF_A_PASSAGE] + "…" * is_cut))
    if _knows_no_word(model, document):
        found.append(UNKNOWN_WORDS)
    if document.vector is not None and not model.is_approved(document):
        both = [document, Document(*document)]
        label, hashed = model.decide(model.assess(both, [signals, signals]))
        if label != hashed:
            found.append(SECOND_OPINION.format(", ".join(classes_in(hashed)) or "normal"))
    return found


def unread_remark(document: Document) -> list[str]:
    count = unread(document.text)
    return [UNREAD.format(MAX_CHARACTERS // 2, count)] if count else []


def _knows_no_word(model: Model, document: Document) -> bool:
    """Punctuation, digits and links say too little to count as words that it knows."""
    (normalised,) = model.featurise.normalised([document.text], document.community)
    words = _LETTERS.findall(normalised.replace("<link>", "").replace("<address>", ""))
    if not words or "words" not in model.settings.features:
        return False
    return not model.vocabulary.has(model.featurise([Document(" ".join(words))]).hashes).any()
