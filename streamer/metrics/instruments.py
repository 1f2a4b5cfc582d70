"""A worker's own counters and gauges. No string from a record ever becomes a metric label."""

from collections import Counter as Tally
from collections.abc import Collection, Sequence
from functools import partial
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from streamer.metrics.quality import QualityCollector, ReadQuality
from streamer.task import Action
from streamer.verdict import Verdict

_LATENCY_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)
_DELAY_BUCKETS = (1, 10, 60, 300, 1800, 3600, 4 * 3600, 86400, 7 * 86400)
_SAMPLE_EVERY = 16  # observing the latency of every message would be slow


class Instruments:
    def __init__(self, quality: ReadQuality, communities: Collection[str]) -> None:
        """`communities` are those that the settings name. Only they become labels."""
        self.registry, self._communities = CollectorRegistry(), communities
        self.registry.register(QualityCollector(quality, communities))
        ProcessCollector(registry=self.registry)
        sources = ("messages", "feedback")
        self.messages = self._counter(
            "messages", "Messages judged for the first time", action=get_args(Action)
        )
        self._by_community = self._counter(
            "community_messages", "The same, in each named community", community=(), action=()
        )
        self._by_rules = self._counter(
            "rule_messages", "Messages that a rule matched", action=get_args(Action)
        )
        self._campaigns = self._counter("campaigns", "Raids that this worker was the first to see")
        self._in_campaigns = self._counter("campaign_messages", "Messages judged part of a raid")
        self.feedback = self._counter(
            "feedback",
            "Labels; one that waits is counted again when it is learnt",
            outcome=("learnt", "reported", "waiting", "repeated", "erased", "refused"),
        )
        self.dead_letters = self._counter("dead_letters", "Dead letters sent", source=sources)
        self.skipped = self._counter("skipped", "Records passed over", source=(), reason=())
        self._redelivered = self._counter("redelivered", "Messages whose verdict was sent again")
        self._second_opinions = self._counter(
            "pretrained_messages",
            "Messages by whether the pretrained model read them",
            read=("yes", "no"),
        )
        histogram = partial(Histogram, namespace="streamer", registry=self.registry)
        self._latency = histogram(
            "verdict_latency_seconds",
            f"From a record's timestamp to its confirmed verdict, for one in {_SAMPLE_EVERY}",
            buckets=_LATENCY_BUCKETS,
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

    def served(
        self, fresh: Sequence[Verdict], campaigns: int, sent: Sequence[float], now: float
    ) -> None:
        """`sent` is for the whole batch, with its redeliveries. `campaigns` began in it."""
        for action, count in Tally(verdict["action"] for verdict in fresh).items():
            self.messages.labels(action).inc(count)
        for action, count in Tally(v["action"] for v in fresh if "rules" in v).items():
            self._by_rules.labels(action).inc(count)
        if named := self._communities:
            pairs = Tally(
                (v["community"], v["action"]) for v in fresh if v.get("community") in named
            )
            for labels, count in pairs.items():
                self._by_community.labels(*labels).inc(count)
        self._campaigns.inc(campaigns)
        self._in_campaigns.inc(sum("campaign" in verdict for verdict in fresh))
        self._redelivered.inc(len(sent) - len(fresh))
        for at in sent[self._until_sample :: _SAMPLE_EVERY]:
            self._latency.observe(max(0.0, now - at))
        self._until_sample = (self._until_sample - len(sent)) % _SAMPLE_EVERY

    def second_opinions(self, read: int, messages: int) -> None:
        self._second_opinions.labels("yes").inc(read)
        self._second_opinions.labels("no").inc(messages - read)

    def _counter(self, name: str, meaning: str, **labels: Sequence[str]) -> Counter:
        counter = Counter(f"streamer_{name}", meaning, list(labels), registry=self.registry)
        # Export each known series from 0, or PromQL's `increase` would miss its first event.
        for value in next(iter(labels.values()), ()):
            counter.labels(value)
        return counter
