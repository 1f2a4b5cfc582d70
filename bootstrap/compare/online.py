"""Streamer's own models, each seeded and deciding alone, and their mix."""

from typing import Any

from scipy.special import log_softmax

from bootstrap.compare.results import Result, timed
from bootstrap.compare.split import Split
from bootstrap.examples import seeded_model
from streamer.models.registry import LEARNERS
from streamer.settings import ModelSettings

MIX = "the mix"
ONLINE: dict[str, dict[str, Any]] = {
    MIX: {},
    **{name: {"enabled": (name,), "decider": name, "loss": "log"} for name in LEARNERS},
    "logistic, hinge loss": {"enabled": ("logistic",), "decider": "logistic", "loss": "hinge"},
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
