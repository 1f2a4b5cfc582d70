"""The batch models' input: TF-IDF of the normalised text, and its SVD. Fitted on training rows."""

import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import regex
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

from bootstrap.compare.contest import FeatureChoice
from bootstrap.summary import normalised_texts
from streamer.settings import ModelSettings
from streamer.training.example import Example

DIMENSIONS = 100
_DENSE = r"\p{Han}\p{Hiragana}\p{Katakana}"
_TOKEN = regex.compile(rf"[^\W{_DENSE}]+|\S")
_COUNTERS: dict[str, dict[str, Any]] = {
    "words": {"tokenizer": _TOKEN.findall, "token_pattern": None, "ngram_range": (1, 2)},
    "characters": {"analyzer": "char_wb", "ngram_range": (2, 5)},
    "traits": {"analyzer": str.split},
}


class Unfit(Exception):
    """This model cannot be trained on these rows: show the cause, and go on."""


class View(NamedTuple):
    train: Any
    test: Any
    train_seconds: float
    score_seconds: float


class Matrices:
    def __init__(
        self,
        train: Sequence[Example],
        test: Sequence[Example],
        settings: ModelSettings,
        choice: FeatureChoice,
        vocabulary: int,
    ) -> None:
        self._train, self._test, self._settings = train, test, settings
        self._vocabulary = vocabulary
        self._groups: list[str] = ["words", "characters"] if choice == "both" else [choice]
        if any(example.document.traits for example in train):
            self._groups.append("traits")

    @cached_property
    def terms(self) -> View:
        """Each group is weighed apart, or the many character n-grams would drown the words."""
        began = time.process_time()
        counters = [CountVectorizer(lowercase=False, **_COUNTERS[g]) for g in self._groups]
        counts = [
            counter.fit_transform(texts)
            for counter, texts in zip(counters, self._texts(self._train), strict=True)
        ]
        kept = _most_frequent(counts, self._vocabulary)
        used = [at for at, columns in enumerate(kept) if columns.any()]
        weighers = {at: TfidfTransformer(sublinear_tf=True) for at in used}
        train = _join([weighers[at].fit_transform(counts[at][:, kept[at]]) for at in used])
        fitted, texts = time.process_time(), self._texts(self._test)
        test = _join(
            [weighers[at].transform(counters[at].transform(texts[at])[:, kept[at]]) for at in used]
        )
        return View(train, test, fitted - began, time.process_time() - fitted)

    @cached_property
    def reduced(self) -> View:
        terms, began = self.terms, time.process_time()
        dimensions = min(DIMENSIONS, min(terms.train.shape) - 1)
        if dimensions < 1:
            raise Unfit("one term cannot be reduced")
        reducer = make_pipeline(TruncatedSVD(dimensions, random_state=0), StandardScaler())
        train = reducer.fit_transform(terms.train)
        fitted = time.process_time()
        test = reducer.transform(terms.test)
        scoring = time.process_time() - fitted
        return View(
            train, test, terms.train_seconds + fitted - began, terms.score_seconds + scoring
        )

    def _texts(self, examples: Sequence[Example]) -> list[list[str]]:
        texts = normalised_texts(examples, self._settings)
        traits = [example.document.traits for example in examples]
        return [traits if group == "traits" else texts for group in self._groups]


def _most_frequent(counts: list[Any], most: int) -> list[np.ndarray]:
    """For each group, which of its terms are among those that the most rows hold."""
    rows = np.concatenate([count.getnnz(axis=0) for count in counts])
    kept = np.zeros(len(rows), bool)
    kept[np.argsort(-rows, kind="stable")[:most]] = True
    return np.split(kept, np.cumsum([count.shape[1] for count in counts])[:-1])


def _join(groups: list[Any]) -> Any:
    return normalize(sparse.hstack(groups, format="csr"))
