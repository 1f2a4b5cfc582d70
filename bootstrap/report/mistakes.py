"""The worst mistakes, grouped by their likely cause."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from bootstrap.report.study import Study
from bootstrap.summary import normalised_texts
from streamer.decisions.explain import WORD, words_of
from streamer.task import classes_in
from streamer.text.normalise import DISGUISES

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
    said: list[str]
    score: float


class Group(NamedTuple):
    cause: str
    advice: str
    rows: int
    worst: list[Mistake]


def mistakes_by_cause(study: Study) -> list[Group]:
    gaps = np.nanmax(abs(study.class_scores - study.true), axis=1)
    found: dict[str, list[int]] = {cause: [] for cause in CAUSES}
    for row, cause in _causes(study):
        found[cause].append(row)
    return [
        Group(cause, CAUSES[cause], len(rows), _worst(study, sorted(rows, key=lambda r: -gaps[r])))
        for cause, rows in found.items()
    ]


def _worst(study: Study, rows: Sequence[int]) -> list[Mistake]:
    shown: dict[str, Mistake] = {}
    for row in rows:
        text, told = study.scored[row].document.text, (study.truths[row], study.labels[row])
        truth, said = map(classes_in, told)
        shown.setdefault(text, Mistake(text, truth, said, float(study.scores[row])))
        if len(shown) == SHOWN:
            break
    return list(shown.values())


def _causes(study: Study) -> Iterator[tuple[int, str]]:
    earlier, scored = (
        normalised_texts(rows, study.model.settings) for rows in (study.earlier, study.scored)
    )
    labels: dict[str, set[frozenset[str]]] = defaultdict(set)
    for text, example in zip(earlier + scored, chain(study.earlier, study.scored), strict=True):
        labels[text].add(frozenset(classes_in(example.truth or "")))
    seen = set(chain.from_iterable(map(words_of, earlier)))
    for row, text in enumerate(scored):
        if not study.right[row]:
            yield row, MISLABELLED if len(labels[text]) > 1 else _cause(study, row, text, seen)
        if study.in_order:
            seen.update(words_of(text))


def _cause(study: Study, row: int, text: str, seen: set[str]) -> str:
    if study.model.featurise([study.scored[row].document]).style[0, DISGUISES]:
        return DISGUISE
    if len(WORD.findall(text)) <= SHORT_WORDS:
        return SHORT
    words = words_of(text)
    if sum(word not in seen for word in words) >= UNSEEN_SHARE * max(len(words), 1):
        return UNSEEN
    sure_of_another = study.class_scores[row][study.true[row] == 0].max(initial=0) >= SURE
    sure_of_normal = study.abusive[row] and study.scores[row] <= 1 - SURE
    return MISLABELLED if sure_of_another or sure_of_normal else OTHER
