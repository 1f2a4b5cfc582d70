"""The review server's own counters."""

from collections.abc import Collection

from prometheus_client import Histogram

from streamer.metrics.counters import LATENCY_BUCKETS, Counters
from streamer.metrics.quality import ReadQuality


class ServerCounters(Counters):
    def __init__(self, quality: ReadQuality, communities: Collection[str]) -> None:
        super().__init__(quality, communities)
        self._requests = self._counter("requests", "Requests to the APIs", api=(), status=())
        self._seconds = Histogram(
            "streamer_request_seconds",
            "The time that they took",
            ["api"],
            registry=self.public,
            buckets=LATENCY_BUCKETS,
        )
        self.registry.register(self._seconds)

    def answered(self, api: str, status: int | str, seconds: float) -> None:
        self._requests.labels(api, status).inc()
        self._seconds.labels(api).observe(seconds)
