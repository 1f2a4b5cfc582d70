"""Streamer's own models, each seeded and deciding alone, and their mix."""

import time
from typing import Any

from scipy.special import log_softmax

from bootstrap.compare.contest import Answers, Contest, FeatureChoice, Result
from bootstrap.examples import seeded_model
from streamer.models.forest import TREE_MODELS
from streamer.quality.figures import membership
from streamer.settings import ModelSettings

MIX = "the mix"
_HASHED = ("logistic", "naive_bayes")
ONLINE: dict[str, dict[str, Any]] = {
    MIX: {},
    "logistic": {"enabled": ("logistic",), "decider": "logistic", "loss": "log"},
    "logistic, hinge loss": {"enabled": ("logistic",), "decider": "logistic", "loss": "hinge"},
    "naive_bayes": {"enabled": ("naive_bayes",), "decider": "naive_bayes"},
    # The trees read the hashed models' scores.
    **{name: {"enabled": (*_HASHED, name), "decider": name} for name in TREE_MODELS},
}
_GROUPS = {
    "words": ("words", "bigrams", "skip_bigrams", "traits"),
    "characters": ("characters", "traits"),
}


def with_features(settings: ModelSettings, choice: FeatureChoice) -> ModelSettings:
    return settings.model_copy(update={"features": _GROUPS.get(choice, settings.features)})


def warm_up(contest: Contest, settings: ModelSettings) -> None:
    """Loading the kernels must not count as the first model's time."""
    seeded_model(contest.task, settings, contest.train[:100]).warm_up()


def run_online(contest: Contest, name: str, settings: ModelSettings) -> Result:
    began = time.process_time()
    model = seeded_model(contest.task, settings, contest.train)
    trained = time.process_time()
    assessment = model.assess([example.document for example in contest.test])
    labels = model.decide(assessment)
    scored = time.process_time()
    logits = assessment.mixed
    ranks = logits[:, :1] if contest.task.flags else log_softmax(logits, axis=1)
    result = contest.mark(name, "online", Answers(membership(labels, contest.task), ranks))
    return result._replace(
        train_seconds=trained - began, score_seconds=scored - trained, train_rows=len(contest.train)
    )
