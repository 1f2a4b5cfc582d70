"""A worker's own counters and gauges."""

from collections.abc import Collection, Sequence
from functools import partial

from prometheus_client import Gauge, Histogram

from streamer.metrics.counters import LATENCY_BUCKETS, Counters
from streamer.metrics.quality import ReadQuality

_DELAY_BUCKETS = (1, 10, 60, 300, 1800, 3600, 4 * 3600, 86400, 7 * 86400)
_SAMPLE_EVERY = 16  # observing the latency of every message would be slow


class Instruments(Counters):
    def __init__(self, quality: ReadQuality, communities: Collection[str]) -> None:
        super().__init__(quality, communities)
        sources = ("messages", "feedback")
        self.dead_letters = self._counter("dead_letters", "Dead letters sent", source=sources)
        self.skipped = self._counter("skipped", "Records passed over", source=(), reason=())
        histogram = partial(Histogram, namespace="streamer", registry=self.registry)
        self._latency = histogram(
            "verdict_latency_seconds",
            f"From a record's timestamp to its confirmed verdict, for one in {_SAMPLE_EVERY}",
            buckets=LATENCY_BUCKETS,
        )
        self.label_delay = histogram(
            "label_delay_seconds", "From a verdict to its label", buckets=_DELAY_BUCKETS
        )
        self._until_sample = 0
        gauge = partial(Gauge, namespace="streamer", registry=self.registry)
        self.lag = gauge("consumer_lag", "Records not yet handled here", ["source"])
        self.generation = gauge("model_generation", "The generation in use")
        self.position = gauge("model_position", "The log position in use")
        self.behind = gauge("model_labels_behind", "Labels logged and not yet learnt here")
        self.ready = gauge("model_ready", "1 once the model has learnt enough to flag")
        self.blocking = gauge("model_blocking", "1 while any class has a block threshold")
        self.drifts = gauge("drift_events", "Rises in the error on fair labels, in all")
        self.last_drift = gauge("drift_last_timestamp_seconds", "The last rise's time, or 0")

    def confirmed(self, sent: Sequence[float], now: float) -> None:
        """`sent` has the time of each record whose verdict Kafka has just confirmed."""
        for at in sent[self._until_sample :: _SAMPLE_EVERY]:
            self._latency.observe(max(0.0, now - at))
        self._until_sample = (self._until_sample - len(sent)) % _SAMPLE_EVERY
