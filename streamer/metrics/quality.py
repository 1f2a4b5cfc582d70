"""Rolling quality, read from the shared store at each scrape, and so the same on every worker."""

from collections.abc import Callable, Iterator, Mapping

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from streamer.quality.figures import Quality

_BY_CLASS, _AVERAGED = ["model", "label", "basis"], ["model", "average", "basis"]
_BOUNDED = ["label", "basis", "bound"]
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
}

Sample = tuple[str, list[str], float | None]


class QualityCollector(Collector):
    def __init__(self, read: Callable[[], Mapping[str, Quality]]) -> None:
        self._read = read

    def collect(self) -> list[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(f"streamer_{name}", meaning, labels=labels)
            for name, (meaning, labels) in _FAMILIES.items()
        }
        for basis, quality in self._read().items():
            for name, labels, value in _samples(basis, quality):
                if value is not None:
                    families[name].add_metric(labels, value)
        return list(families.values())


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
