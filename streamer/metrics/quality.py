"""Rolling quality, read from the shared store at each scrape, and so the same on every worker."""

from collections.abc import Callable, Collection, Iterator, Mapping

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from streamer.events import Scope
from streamer.quality.figures import Quality

_BY_CLASS, _AVERAGED = ["model", "label", "basis"], ["model", "average", "basis"]
_BOUNDED, _BY_COMMUNITY = ["label", "basis", "bound"], ["community", "label", "basis"]
_FAMILIES = {
    "precision": ("Rolling precision of verdicts as served", _BY_CLASS),
    "recall": ("Rolling recall of verdicts as served", _BY_CLASS),
    "f1": ("Rolling F1 of verdicts as served", _BY_CLASS),
    "precision_average": ("Precision over all classes, macro or micro", _AVERAGED),
    "recall_average": ("Recall over all classes, macro or micro", _AVERAGED),
    "f1_average": ("F1 over all classes, macro or micro", _AVERAGED),
    "precision_interval": ("The verdict's 95% interval, lower or upper", _BOUNDED),
    "recall_interval": ("The verdict's 95% interval, lower or upper", _BOUNDED),
    "block_precision": ("Share of blocked messages that were not normal", ["basis"]),
    "window_labels": ("Labels behind the rolling figures", ["basis"]),
    "window_class_labels": ("Those of them that name each class", ["label", "basis"]),
    "audit_response_rate": ("Share of audits that were answered", []),
    "community_precision": ("The verdicts' precision in each named community", _BY_COMMUNITY),
    "community_recall": ("Their recall there", _BY_COMMUNITY),
}

Sample = tuple[str, list[str], float | None]
ReadQuality = Callable[[Scope], Mapping[str, Quality]]  # by basis


class QualityCollector(Collector):
    def __init__(self, read: ReadQuality, communities: Collection[str]) -> None:
        self._read, self._communities = read, communities

    def collect(self) -> list[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(f"streamer_{name}", meaning, labels=labels)
            for name, (meaning, labels) in _FAMILIES.items()
        }
        for name, labels, value in self._all_samples():
            if value is not None:
                families[name].add_metric(labels, value)
        return list(families.values())

    def _all_samples(self) -> Iterator[Sample]:
        for basis, quality in self._read(None).items():
            yield from _samples(basis, quality)
        for community in self._communities:
            for basis, quality in self._read((community,)).items():
                verdict = quality.models.get("ensemble")
                for label, figures in verdict.classes.items() if verdict else ():
                    yield "community_precision", [community, label, basis], figures.precision
                    yield "community_recall", [community, label, basis], figures.recall


def _samples(basis: str, quality: Quality) -> Iterator[Sample]:
    yield "window_labels", [basis], quality.labels
    yield "block_precision", [basis], quality.block_precision
    yield "audit_response_rate", [], quality.response_rate
    for model, of_model in quality.models.items():
        for name in ("precision", "recall", "f1"):
            for average in ("macro", "micro"):
                figures = getattr(of_model, average)
                yield f"{name}_average", [model, average, basis], getattr(figures, name)
            for label, figures in of_model.classes.items():
                yield name, [model, label, basis], getattr(figures, name)
    verdict = quality.models.get("ensemble")
    for label, figures in verdict.classes.items() if verdict else ():
        yield "window_class_labels", [label, basis], figures.support
        for name in ("precision_interval", "recall_interval"):
            for bound, value in zip(("lower", "upper"), getattr(figures, name) or (), strict=False):
                yield name, [label, basis, bound], value
