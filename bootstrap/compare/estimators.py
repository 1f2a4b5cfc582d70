"""The batch models. Each is a function from training rows to a fitted classifier."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.extmath import safe_sparse_dot

from streamer.compiled import Floats, Ints

MOST_ROWS, SLOW_ROWS, GRID_ROWS = 20_000, 5000, 2000
COSTS, GAMMAS = (0.3, 1.0, 3.0, 10.0, 30.0), (0.1, 0.3, 1.0)

# The rows have unit length, so every kernel is a function of their dot products.
KERNELS: dict[str, Callable[[Floats, float], Floats]] = {
    "rbf": lambda dots, gamma: np.exp(2 * gamma * (dots - 1)),
    "polynomial": lambda dots, gamma: (gamma * dots + 1) ** 3,
    "sigmoid": lambda dots, gamma: np.tanh(gamma * dots),
}


class Training(NamedTuple):
    rows: Any
    targets: np.ndarray
    folds: Ints  # duplicates share a fold

    def only(self, which: slice | np.ndarray) -> "Training":
        return Training(self.rows[which], self.targets[which], self.folds[which])


class Fitted(NamedTuple):
    """`scores` gives margins or log probabilities, by row and class."""

    scores: Callable[[Any], Floats]
    chosen: dict[str, Any] | None = None


class BatchModel(NamedTuple):
    name: str
    fit: Callable[[Training], Fitted]
    most_rows: int = MOST_ROWS
    reduced: bool = False  # it reads the SVD of the terms


def _scores(estimator: Any, rows: Any) -> Floats:
    if hasattr(estimator, "decision_function"):
        margins: Floats = estimator.decision_function(rows)
        return np.c_[-margins, margins] / 2 if margins.ndim == 1 else margins
    if isinstance(estimator, MultinomialNB):
        return np.asarray(estimator.predict_log_proba(rows))
    return np.asarray(np.log(estimator.predict_proba(rows) + 1e-12))


def _fit(estimator: Any, training: Training) -> Fitted:
    return Fitted(partial(_scores, clone(estimator).fit(training.rows, training.targets)))


def _cross_validate(estimator: Any, training: Training) -> float:
    """Macro-F1. A fold counts as wrong if the other folds hold only one class to train on."""
    rows, classes, folds = training.rows, training.targets, training.folds
    predicted = np.full(len(classes), -1)
    for fold in np.unique(folds):
        held, rest = folds == fold, folds != fold
        if len(np.unique(classes[rest])) > 1:
            # A precomputed kernel has a column for each training row.
            columns = rows[:, rest] if isinstance(estimator, SVC) else rows
            predicted[held] = estimator.fit(columns[rest], classes[rest]).predict(columns[held])
    return float(f1_score(classes, predicted, average="macro"))


def _fit_best_cost(estimator: Any, costs: tuple[float, ...], training: Training) -> Fitted:
    sample = training.only(slice(GRID_ROWS))
    tried = (clone(estimator).set_params(C=cost) for cost in costs)
    best = max(tried, key=lambda candidate: _cross_validate(candidate, sample))
    return _fit(best, training)._replace(chosen={"C": best.C})


def kernel_svm(name: str, training: Training) -> Fitted:
    """The dot products are computed once for the whole grid; libsvm would redo them each fit."""
    kernel, rows = KERNELS[name], training.rows
    dots = safe_sparse_dot(rows, rows.T, dense_output=True)
    sample, f1_scores = training.only(slice(GRID_ROWS)), {}
    for gamma in GAMMAS:
        sample = sample._replace(rows=kernel(dots[:GRID_ROWS, :GRID_ROWS], gamma))
        for cost in COSTS:
            f1_scores[cost, gamma] = _cross_validate(SVC(kernel="precomputed", C=cost), sample)
    cost, gamma = max(f1_scores, key=f1_scores.__getitem__)
    svm = SVC(kernel="precomputed", C=cost).fit(kernel(dots, gamma), training.targets)

    def scores(new: Any) -> Floats:
        return _scores(svm, kernel(safe_sparse_dot(new, rows.T, dense_output=True), gamma))

    return Fitted(scores, {"C": cost, "gamma": gamma})


def _boosted_trees(training: Training) -> Fitted:
    # A tree of depth 1 can predict only two classes, so more classes need deeper trees.
    depth = int(np.ceil(np.log2(len(np.unique(training.targets))))) + 1
    tree = DecisionTreeClassifier(max_depth=depth, max_features=0.1)
    return _fit(AdaBoostClassifier(tree, n_estimators=100, random_state=0), training)


def _boosted_svms(training: Training) -> Fitted:
    # AdaBoost's row weights sum to one, which divides C by the number of rows.
    svm = LinearSVC(C=0.1 * len(training.targets), dual=False, tol=1e-2)
    return _fit(AdaBoostClassifier(svm, n_estimators=10, random_state=0), training)


def _quadratic(training: Training) -> Fitted:
    if np.unique(training.targets, return_counts=True)[1].min() < 2:
        raise ValueError("a class with one training row has no covariance")
    return _fit(QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.5), training)


def laplace_naive_bayes(training: Training) -> Fitted:
    """Each feature is Laplace-distributed in each class, about the class's median."""
    groups = [training.rows[training.targets == each] for each in np.unique(training.targets)]
    centres = [np.median(group, axis=0) for group in groups]
    # Add-one smoothing, or a tiny class would have no spread and give certain scores.
    spreads = [
        (abs(group - centre).sum(axis=0) + 1) / (len(group) + 1)
        for group, centre in zip(groups, centres, strict=True)
    ]

    def scores(rows: Floats) -> Floats:
        joint = [
            np.log(len(group)) - (abs(rows - centre) / spread + np.log(2 * spread)).sum(axis=1)
            for group, centre, spread in zip(groups, centres, spreads, strict=True)
        ]
        return np.asarray(log_softmax(np.array(joint).T, axis=1))

    return Fitted(scores)


BATCH = (
    BatchModel(
        "logistic regression",
        partial(_fit_best_cost, LogisticRegression(), (3.0, 10.0, 30.0, 100.0)),
    ),
    BatchModel(
        "SVM, linear", partial(_fit_best_cost, LinearSVC(random_state=0), (0.1, *COSTS[:4]))
    ),
    BatchModel("SVM, RBF", partial(kernel_svm, "rbf"), SLOW_ROWS),
    BatchModel("SVM, polynomial", partial(kernel_svm, "polynomial"), SLOW_ROWS),
    BatchModel("SVM, sigmoid", partial(kernel_svm, "sigmoid"), SLOW_ROWS),
    BatchModel("multinomial Naive Bayes", partial(_fit, MultinomialNB(alpha=0.03))),
    BatchModel("decision tree", partial(_fit, DecisionTreeClassifier(random_state=0)), SLOW_ROWS),
    BatchModel("random forest", partial(_fit, RandomForestClassifier(random_state=0)), SLOW_ROWS),
    BatchModel("extra trees", partial(_fit, ExtraTreesClassifier(random_state=0)), SLOW_ROWS),
    BatchModel("AdaBoost over trees", _boosted_trees, SLOW_ROWS),
    BatchModel("AdaBoost over SVMs", _boosted_svms, SLOW_ROWS),
    BatchModel("linear discriminant", partial(_fit, LinearDiscriminantAnalysis()), reduced=True),
    BatchModel("quadratic discriminant", _quadratic, reduced=True),
    BatchModel("Laplace Naive Bayes", laplace_naive_bayes, reduced=True),
)
