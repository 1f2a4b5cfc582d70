"""The numbers behind the charts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import confusion_matrix_at_thresholds

from bootstrap.examples import seeded_model
from bootstrap.report.study import Study
from bootstrap.seed import Trial
from streamer.compiled import Floats
from streamer.decisions.policy import describe_blocking, review_threshold
from streamer.models.heads import sigmoid
from streamer.quality.evidence import Evidence
from streamer.quality.figures import class_quality, membership
from streamer.settings import PolicySettings
from streamer.training.example import Example
from streamer.training.model import Model

_HALVINGS, _MARKED_ROWS, _MOST_POINTS = 6, 4000, 400


class Step(NamedTuple):
    """Macro-F1 after this many rows."""

    rows: int
    training: float
    held_out: float


class Point(NamedTuple):
    """Precision is NaN where nothing is picked."""

    precision: float
    recall: float
    false_positive_rate: float


class Curve(NamedTuple):
    name: str | None  # a class, or None for not normal against normal
    points: Floats  # a row for each threshold, with the columns of Point
    verdicts: Point  # where the verdicts stand


class Cut(NamedTuple):
    action: str
    score: float
    point: Point


class Bin(NamedTuple):
    score: float
    share: float
    rows: int


def learning_curve(tried: Trial) -> list[Step]:
    steps: list[Step] = []
    model = tried.model
    for halvings in range(_HALVINGS if tried.test else 0):
        train = tried.train[: len(tried.train) >> halvings]
        model = seeded_model(model.task, model.settings, train) if halvings else model
        if not model.ready:
            break
        withheld = {lesson.key for lesson in model.planner.reference if not lesson.is_learnt}
        learnt = [example for example in train if example.key not in withheld]
        steps.append(Step(len(train), _macro_f1(model, learnt), _macro_f1(model, tried.test)))
    return steps[::-1]


def _macro_f1(model: Model, examples: Sequence[Example]) -> float:
    rows, task = examples[:: len(examples) // _MARKED_ROWS + 1], model.task
    said = membership(model.decide(model.assess([row.document for row in rows])), task)
    true = membership([row.truth or "" for row in rows], task)
    return class_quality(said, true, task, np.ones(len(rows))).macro.f1 or 0.0


def curves(study: Study) -> list[Curve]:
    """A class that all the rows have, or none, has no curve."""
    task = study.task
    questions: list[tuple[str | None, np.ndarray, Floats, np.ndarray]] = []
    if task.flags:
        flagged = np.array(list(map(task.is_flagged, study.labels)))
        questions.append((None, study.abusive, study.scores, flagged))
    for at, name in enumerate(task.classes):
        if name != task.normal and not (task.flags and task.kind == "binary"):
            known = ~np.isnan(study.true[:, at])
            yes, picked = study.true[known, at] == 1, study.said[known, at] == 1
            questions.append((name, yes, study.class_scores[known, at], picked))
    return [
        Curve(name, _points(yes, scores), _point(yes, picked))
        for name, yes, scores, picked in questions
        if yes.any() and not yes.all()
    ]


def _points(yes: np.ndarray, scores: Floats) -> Floats:
    _, false_alarms, _, hits, _ = confusion_matrix_at_thresholds(yes, scores)
    points = np.c_[hits / (hits + false_alarms), hits / hits[-1], false_alarms / false_alarms[-1]]
    # Even steps along the curve, so that its steep start keeps its shape.
    way = points[:, 1:].sum(axis=1)
    kept = np.unique(np.searchsorted(way, np.linspace(0, 2, _MOST_POINTS)))
    return np.vstack([[points[0, 0], 0, 0], points[kept]])


def _point(yes: np.ndarray, picked: np.ndarray) -> Point:
    precision = float(yes[picked].mean()) if picked.any() else np.nan
    return Point(precision, float(picked[yes].mean()), float(picked[~yes].mean()))


def cuts(study: Study, policy: PolicySettings) -> tuple[list[Cut], list[str]]:
    """The model's thresholds on `score`, and why it blocks nothing, if it does not."""
    if not study.task.flags or study.abusive.all() or not study.abusive.any():
        return [], []
    evidence = study.evidence or Evidence([], policy, 0.0)
    thresholds, _, missing = describe_blocking(study.task, policy, evidence)
    block = min(thresholds.values(), default=None)
    review = review_threshold(study.model, policy.review_budget)
    scores = {"review": review, "flag": class_cuts(study)[0], "block": block}
    if study.task.kind == "multilabel":
        del scores["flag"]
    return [
        Cut(action, score, _point(study.abusive, study.scores >= score))
        for action, score in scores.items()
        if score is not None
    ], missing


def class_cuts(study: Study) -> list[float]:
    """The probability past which each head says yes."""
    return list(sigmoid(-study.model.mix.offsets).tolist())


def calibration(study: Study) -> list[Bin]:
    yes = study.abusive if study.task.flags else study.right
    bins = np.minimum((study.scores * 10).astype(int), 9)
    return [
        Bin(float(study.scores[rows].mean()), float(yes[rows].mean()), int(rows.sum()))
        for rows in (bins == each for each in np.unique(bins))
    ]
