"""Choose the learning rate, loss and n-gram range by cross-validation, within a time budget."""

import time
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from bootstrap.examples import seeded_model
from bootstrap.splits import folds_of
from streamer.compiled import Floats
from streamer.models.trees import TEXT_MODELS
from streamer.quality.figures import membership
from streamer.settings import ModelSettings
from streamer.task import Task
from streamer.training.example import Example

MOST_ROWS, FEWEST_ROWS, MANY_CLASSES = 6000, 300, 20
# A row's cost grows with the classes. So rows times classes are bounded too, unless that would
# leave each class too few.
MOST_ANSWERS, ROWS_A_CLASS = 200_000, 30
CANDIDATES: tuple[dict[str, Any], ...] = (
    {"ngram_min": 2, "ngram_max": 5},
    {"learning_rate": 0.3},
    {"learning_rate": 1.2},
    {"loss": "hinge"},
    {"ngram_min": 1, "ngram_max": 3},
    {"ngram_min": 5, "ngram_max": 6},
)
# "Clearly" better: by this share of the error, and by this many standard errors.
LEAST_GAIN, LEAST_SIGMAS = 0.02, 3.0


class Tuning(NamedTuple):
    settings: ModelSettings
    changes: dict[str, Any]
    tried: int
    out_of_time: bool = False


def tune(
    examples: Sequence[Example],
    task: Task,
    start: ModelSettings,
    fixed: set[str],
    seconds: float,
    progress: Callable[[int], None] = lambda _: None,
    clock: Callable[[], float] = time.monotonic,
) -> Tuning:
    """Settings named in `fixed` were chosen by a person, and are left alone."""
    best = Tuning(start, {}, 0)
    if seconds <= 0 or len(examples) < FEWEST_ROWS:
        return best
    # Compiling the kernels, on a first run, must not use up the budget.
    seeded_model(task, start, examples[:50]).warm_up()
    classes = len(task.classes)
    rows = min(MOST_ROWS, max(MOST_ANSWERS // classes, ROWS_A_CLASS * classes))
    folds = _Folds(examples[:rows], task, seconds, clock)
    try:
        for change in (change for change in CANDIDATES if not fixed & set(change)):
            settings = best.settings.model_copy(update=change)
            if folds.clearly_better(settings, best.settings):
                best = Tuning(settings, best.changes | change, best.tried)
            best = best._replace(tried=best.tried + 1)
            progress(best.tried)
    except TimeoutError:
        return best._replace(out_of_time=True)
    return best


def _to_try(settings: ModelSettings, task: Task) -> ModelSettings:
    """No candidate changes the second opinion, nor the trees, which with many classes take half
    the time."""
    settings = settings.without_pretrained()
    hashed = tuple(name for name in settings.enabled if name in TEXT_MODELS)
    is_decided_by_text = hashed and settings.decider in ("ensemble", *TEXT_MODELS)
    if len(task.classes) <= MANY_CLASSES or not is_decided_by_text:
        return settings
    return settings.model_copy(update={"enabled": hashed})


class _Folds:
    def __init__(
        self, sample: Sequence[Example], task: Task, seconds: float, clock: Callable[[], float]
    ) -> None:
        self._sample, self._task, self._clock = sample, task, clock
        self._folds = folds_of(sample, seed=1)
        self._deadline, self._last_took = clock() + seconds, 0.0
        self._known: dict[tuple[str, int], Floats] = {}

    def clearly_better(self, new: ModelSettings, old: ModelSettings) -> bool:
        before = gains = np.zeros(0)
        for fold in np.unique(self._folds).tolist():
            errors = self._errors(old, fold)
            before, gains = np.r_[before, errors], np.r_[gains, errors - self._errors(new, fold)]
            if gains.mean() <= 0:
                return False  # Its other folds' time is better spent on the next candidate.
        noise = gains.std() / np.sqrt(len(gains))
        return bool(gains.mean() > max(LEAST_GAIN * before.mean(), LEAST_SIGMAS * noise))

    def _errors(self, settings: ModelSettings, fold: int) -> Floats:
        key = settings.model_dump_json(), fold
        if key not in self._known:
            began = self._clock()
            if began + self._last_took > self._deadline:
                raise TimeoutError
            self._known[key] = self._brier_scores(settings, fold)
            self._last_took = self._clock() - began
        return self._known[key]

    def _brier_scores(self, settings: ModelSettings, fold: int) -> Floats:
        """Of each row in the fold, from a model that learnt the other folds."""
        rest = list(compress(self._sample, self._folds != fold))
        held = list(compress(self._sample, self._folds == fold))
        model = seeded_model(self._task, _to_try(settings, self._task), rest)
        _, classes = model.heads.scores(model.assess([row.document for row in held]).mixed)
        true = membership([row.truth or "" for row in held], self._task)
        return np.asarray(np.nansum((classes - true) ** 2, axis=1))
