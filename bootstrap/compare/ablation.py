"""What each normalising step, feature group and hash size is worth to the mix."""

from collections.abc import Iterator
from typing import Any, NamedTuple, get_args

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from bootstrap.compare.online import run_online
from bootstrap.compare.results import Ablation, Result
from bootstrap.compare.split import Split
from streamer.settings import FeatureGroup, ModelSettings, NormalisingStep

HASH_BITS = (14, 16, 18, 20, 22, 24)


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
