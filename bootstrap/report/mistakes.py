"""The worst mistakes, grouped by their likely cause."""

from collections import defaultdict
from itertools import chain
from typing import NamedTuple

import numpy as np

from bootstrap.report.data import ReportData
from bootstrap.splits import normalised_texts
from streamer.task import classes_in
from streamer.text.normalise import DISGUISES
from streamer.text.written import placed_words, words_of

SHOWN, SHORT_WORDS, UNSEEN_SHARE, SURE = 8, 3, 1 / 3, 0.97
CAUSES = {
    "Probably mislabelled": "The same text has another label elsewhere, or the model is sure and "
    "sees nothing odd. Read these first, mend the wrong labels in the file, and bootstrap again.",
    "Disguise": "Look-alike, hidden or spaced-out letters, or digits for letters. "
    "More labelled examples of the same trick help.",
    "Very short": f"{SHORT_WORDS} words or fewer, which may mean little without their context. "
    "Moderators' corrections help most.",
    "Unseen words": "A third or more of the words are in no earlier row. "
    "Seed with more, or newer, messages.",
    "No clear cause": "Borderline messages, and those whose meaning is not in their words.",
}
MISLABELLED, DISGUISE, SHORT, UNSEEN, OTHER = CAUSES


class Mistake(NamedTuple):
    text: str
    truth: list[str]
    predicted: list[str]
    score: float


class Group(NamedTuple):
    cause: str
    advice: str
    rows: int
    worst: list[Mistake]


def mistakes_by_cause(data: ReportData) -> list[Group]:
    rows = _rows_by_cause(data)
    return [
        Group(cause, advice, len(rows[cause]), _worst(data, rows[cause]))
        for cause, advice in CAUSES.items()
    ]


def _worst(data: ReportData, rows: list[int]) -> list[Mistake]:
    """The most confident mistakes, with each text once."""
    predictions = data.predictions
    errors = np.nanmax(abs(predictions.class_scores - predictions.true), axis=1)
    shown: dict[str, Mistake] = {}
    for row in sorted(rows, key=lambda row: -errors[row]):
        text, score = data.test[row].document.text, float(predictions.scores[row])
        truth, predicted = classes_in(predictions.truths[row]), classes_in(predictions.labels[row])
        shown.setdefault(text, Mistake(text, truth, predicted, score))
    return list(shown.values())[:SHOWN]


def _rows_by_cause(data: ReportData) -> dict[str, list[int]]:
    train, test = (normalised_texts(rows, data.model.settings) for rows in (data.train, data.test))
    labels_of_text = defaultdict(set)
    for text, example in zip(train + test, data.train + data.test, strict=True):
        labels_of_text[text].add(frozenset(classes_in(example.truth or [])))
    seen_words = set(chain.from_iterable(map(words_of, train)))
    rows = defaultdict(list)
    for row, text in enumerate(test):
        if not data.predictions.correct[row]:
            is_disputed = len(labels_of_text[text]) > 1
            rows[MISLABELLED if is_disputed else _cause(data, row, text, seen_words)].append(row)
        if data.is_stream:
            seen_words.update(words_of(text))
    return rows


def _cause(data: ReportData, row: int, text: str, seen_words: set[str]) -> str:
    if data.model.featurise([data.test[row].document]).style[0, DISGUISES]:
        return DISGUISE
    if len(list(placed_words(text))) <= SHORT_WORDS:
        return SHORT
    words, predictions = words_of(text), data.predictions
    if sum(word not in seen_words for word in words) >= UNSEEN_SHARE * max(len(words), 1):
        return UNSEEN
    sure_of_another = any(predictions.class_scores[row][predictions.true[row] == 0] >= SURE)
    sure_of_normal = predictions.abusive[row] and predictions.scores[row] <= 1 - SURE
    return MISLABELLED if sure_of_another or sure_of_normal else OTHER
