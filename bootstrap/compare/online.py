"""Streamer's own models, each seeded and deciding alone; their mix; and its ablations."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, get_args

from scipy.special import log_softmax
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from bootstrap.compare.results import Ablation, Result, Split, timed
from bootstrap.examples import seeded_model
from streamer.models.registry import LEARNERS, PRETRAINED
from streamer.settings import FeatureGroup, ModelSettings, NormalisingStep

HASH_BITS = (14, 16, 18, 20, 22, 24)
ONLINE: dict[str, dict[str, Any]] = {
    "the mix": {},
    **{name: {"enabled": (name,), "decider": name, "loss": "log"} for name in LEARNERS},
    "logistic, hinge loss": {"enabled": ("logistic",), "decider": "logistic", "loss": "hinge"},
}
_GROUPS = {
    "words": ("words", "bigrams", "skip_bigrams", "traits"),
    "characters": ("characters", "traits"),
}


def with_features(settings: ModelSettings, choice: str) -> ModelSettings:
    return settings.model_copy(update={"features": _GROUPS.get(choice, settings.features)})


def online_models(mix: ModelSettings) -> dict[str, ModelSettings]:
    hashed = mix.without_pretrained()
    models = {name: hashed.model_copy(update=change) for name, change in ONLINE.items()}
    if not mix.pretrained:
        return models
    others = {"the mix, no second opinion": models.pop("the mix"), **models, PRETRAINED: mix}
    return {"the mix": mix, **others}


def run_online(
    split: Split, name: str, settings: ModelSettings, encoding: tuple[float, float] = (0.0, 0.0)
) -> Result:
    """`encoding` is the seconds that the pretrained model took on the training and test rows."""
    result = Result(name, "online", train_rows=len(split.train))
    model, result.train_seconds = timed(seeded_model, split.task, settings, split.train)
    assessment, assessing = timed(model.assess, [example.document for example in split.test])
    if name == PRETRAINED and (second := model.ensemble.second):
        # `decide` adds the offsets of the whole mix, and this model has thresholds of its own.
        alone = assessment.by_model[PRETRAINED] + second.alone.offsets - second.mix.offsets
        assessment = replace(assessment, mixed=alone)
    labels, deciding = timed(model.decide, assessment)
    result.score_seconds = assessing + deciding
    if settings.pretrained:
        result.train_seconds += encoding[0]
        result.score_seconds += encoding[1]
    # Log odds, since probabilities near 0 and 1 would tie. The first head is "is it abuse?".
    logits = assessment.mixed
    scores = logits[:, :1] if split.task.flags else log_softmax(logits, axis=1)
    result.measure(split, labels, scores)
    return result


class Variant(NamedTuple):
    setting: str
    change: str
    value: Any


def variants(settings: ModelSettings) -> Iterator[Variant]:
    for setting, parts in (("normalise", NormalisingStep), ("features", FeatureGroup)):
        used = getattr(settings, setting)
        for part in get_args(parts):
            if part not in used:
                yield Variant(setting, f"with {part}", (*used, part))
            elif len(used) > 1 or setting == "normalise":
                yield Variant(setting, f"without {part}", tuple(p for p in used if p != part))
    for bits in HASH_BITS:
        if bits != settings.hash_bits:
            yield Variant("hash_bits", str(bits), bits)
    english = {"stemming": "english", "stop_words": tuple(sorted(ENGLISH_STOP_WORDS))}
    for setting, value in english.items():
        if getattr(settings, setting):
            yield Variant(setting, "none", ModelSettings.model_fields[setting].default)
        else:
            yield Variant(setting, "english", value)


def ablate(split: Split, settings: ModelSettings, variant: Variant, mix: Result) -> Ablation:
    changed = settings.model_copy(update={variant.setting: variant.value})
    new = run_online(split, variant.change, changed)
    f1_change, auc_change = _difference(new.f1, mix.f1), _difference(new.auc, mix.auc)
    return Ablation(variant.setting, variant.change, new.f1, f1_change, new.auc, auc_change)


def _difference(new: float | None, old: float | None) -> float | None:
    return None if new is None or old is None else new - old
