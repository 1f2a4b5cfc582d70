"""The words that speak most for each class."""

from collections import Counter, defaultdict
from typing import NamedTuple

from bootstrap.report.study import Study
from streamer.decisions.explain import word_weights, words_of
from streamer.task import Label, Task, classes_in

_MOST_ROWS, _CANDIDATES, _FEWEST_SIGHTINGS = 20_000, 1000, 3


class Telling(NamedTuple):
    name: str | None  # None for the rows of a multi-label task that have no label
    words: list[tuple[str, float]]


def telling_by_class(study: Study, most: int) -> list[Telling]:
    task = study.task
    sightings: dict[str | None, Counter[str]] = defaultdict(Counter)
    for example in study.learnt[:_MOST_ROWS]:
        words = words_of(example.document.text.lower())
        names: list[str | None] = [*classes_in(example.truth or "")]
        for name in names or [None]:
            sightings[name].update(words)
    telling = []
    for name in (*task.classes, None) if task.kind == "multilabel" else task.classes:
        words = [w for w, n in sightings[name].most_common(_CANDIDATES) if n >= _FEWEST_SIGHTINGS]
        weighed = zip(words, word_weights(study.model, words, _label(name, task)), strict=True)
        best = sorted(weighed, key=lambda pair: -pair[1])[:most]
        telling.append(Telling(name, [(word, weight) for word, weight in best if weight > 0.1]))
    return telling


def _label(name: str | None, task: Task) -> Label:
    if name is None:
        return []
    return [name] if task.kind == "multilabel" else name
