"""Streamer's own models, each seeded and deciding alone, and their mix."""

from typing import Any

from scipy.special import log_softmax

from bootstrap.compare.results import Result, timed
from bootstrap.compare.split import Split
from bootstrap.examples import seeded_model
from streamer.models.forest import TREE_MODELS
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


def with_features(settings: ModelSettings, choice: str) -> ModelSettings:
    return settings.model_copy(update={"features": _GROUPS.get(choice, settings.features)})


def run_online(split: Split, name: str, settings: ModelSettings) -> Result:
    result = Result(name, "online", train_rows=len(split.train))
    model, result.train_seconds = timed(seeded_model, split.task, settings, split.train)
    assessment, assessing = timed(model.assess, [example.document for example in split.test])
    labels, deciding = timed(model.decide, assessment)
    result.score_seconds = assessing + deciding
    # Log odds, since probabilities near 0 and 1 would tie. The first head is "is it abuse?".
    logits = assessment.mixed
    scores = logits[:, :1] if split.task.flags else log_softmax(logits, axis=1)
    result.measure(split, labels, scores)
    return result
