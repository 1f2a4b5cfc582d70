"""The words that weigh most towards each class."""

from collections import Counter, defaultdict

from bootstrap.report.data import ReportData
from streamer.decisions.explain import word_weights
from streamer.task import classes_in
from streamer.text.written import words_of

_MOST_ROWS, _CANDIDATES, _FEWEST_ROWS, _LEAST_WEIGHT = 20_000, 1000, 3, 0.1


def top_words(data: ReportData, most: int) -> dict[str, list[tuple[str, float]]]:
    """Words and their weights by class. The name "" is for multi-label rows with no label."""
    task = data.model.task
    learnt = data.train + data.test if data.is_stream else data.train
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for example in learnt[:_MOST_ROWS]:
        for name in classes_in(example.truth or []) or [""]:
            counts[name].update(words_of(example.document.text.lower()))
    labels = {name: task.label_for(name) for name in task.classes}
    if task.is_multilabel:
        labels[""] = task.normal_label
    top = {}
    for name, label in labels.items():
        words = [w for w, rows in counts[name].most_common(_CANDIDATES) if rows >= _FEWEST_ROWS]
        weighed = zip(words, word_weights(data.model, words, label), strict=True)
        heaviest = sorted(weighed, key=lambda pair: -pair[1])[:most]
        top[name] = [(word, weight) for word, weight in heaviest if weight > _LEAST_WEIGHT]
    return top
