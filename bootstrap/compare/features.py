"""The batch models' input: TF-IDF of the normalised text, and its SVD."""

from typing import Any, NamedTuple

import numpy as np
import regex
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

from bootstrap.compare.results import timed
from bootstrap.splits import normalised_texts
from streamer.settings import ModelSettings
from streamer.training.example import Example

DIMENSIONS = 100
_TEXT_COLUMN, _TRAITS_COLUMN = 0, 1
# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = regex.compile(r"[^\W\p{Han}\p{Hiragana}\p{Katakana}]+|\S")
_COUNTERS = {
    "words": CountVectorizer(
        lowercase=False, tokenizer=_WORD.findall, token_pattern=None, ngram_range=(1, 2)
    ),
    "characters": CountVectorizer(lowercase=False, analyzer="char_wb", ngram_range=(2, 5)),
}


class Features(NamedTuple):
    """The training and test rows, and the CPU time that each has taken so far."""

    train: Any
    test: Any
    train_seconds: float = 0.0
    score_seconds: float = 0.0

    def through(self, transformer: Any) -> "Features":
        """Fits the transformer on the training rows alone, and applies it to both."""
        train, fitting = timed(transformer.fit_transform, self.train)
        test, scoring = timed(transformer.transform, self.test)
        return Features(train, test, self.train_seconds + fitting, self.score_seconds + scoring)


def tf_idf(examples: Features, settings: ModelSettings, choice: str, vocabulary: int) -> Features:
    def as_columns(rows: list[Example]) -> np.ndarray:
        traits = [row.document.traits for row in rows]
        return np.array([normalised_texts(rows, settings), traits], object).T

    groups = [(name, c, _TEXT_COLUMN) for name, c in _COUNTERS.items() if choice in (name, "both")]
    if any(example.document.traits for example in examples.train):
        groups.append(
            ("traits", CountVectorizer(lowercase=False, analyzer=str.split), _TRAITS_COLUMN)
        )
    counter = ColumnTransformer(groups, sparse_threshold=1)
    counts = examples.through(FunctionTransformer(as_columns)).through(counter)
    rows_with_term = np.ravel((counts.train > 0).sum(axis=0))
    frequent = np.argsort(-rows_with_term, kind="stable")[:vocabulary]
    # Each group is scaled on its own, or the many character n-grams would drown the words.
    weighers = [
        (name, TfidfTransformer(sublinear_tf=True), np.intersect1d(frequent, np.r_[columns]))
        for name, columns in counter.output_indices_.items()
        if name != "remainder"
    ]
    return counts.through(ColumnTransformer(weighers, sparse_threshold=1)).through(Normalizer())


def reduced(terms: Features) -> Features:
    dimensions = min(DIMENSIONS, min(terms.train.shape) - 1)
    if dimensions < 1:
        raise ValueError("one term cannot be reduced")
    return terms.through(TruncatedSVD(dimensions, random_state=0)).through(StandardScaler())
