"""What workers and review servers both count. No string from a record becomes a metric label."""

from collections import Counter as Tally
from collections.abc import Collection, Sequence
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, ProcessCollector, disable_created_metrics

from streamer.metrics.quality import QualityCollector, ReadQuality
from streamer.models.registry import PRETRAINED
from streamer.task import Action
from streamer.verdict import Verdict

LATENCY_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class Counters:
    def __init__(self, quality: ReadQuality, communities: Collection[str]) -> None:
        """`communities` are those that the settings name. Only they become labels."""
        disable_created_metrics()  # type: ignore[no-untyped-call]
        # `public` has those of `registry` that name no community, and need no read of the store.
        self.registry, self.public = CollectorRegistry(), CollectorRegistry()
        self._communities = communities
        self.registry.register(QualityCollector(quality, communities))
        self.registry.register(ProcessCollector(registry=self.public))
        self.messages = self._counter(
            "messages", "Messages judged for the first time", action=get_args(Action)
        )
        self._by_community = Counter(
            "streamer_community_messages",
            "The same, in each named community",
            ["community", "action"],
            registry=self.registry,
        )
        self._by_rules = self._counter(
            "rule_messages", "Messages that a rule matched", action=get_args(Action)
        )
        self._campaigns = self._counter("campaigns", "Raids that this process was the first to see")
        self._in_campaigns = self._counter("campaign_messages", "Messages judged part of a raid")
        self.feedback = self._counter(
            "feedback",
            "Labels; one that waits is counted again when it is learnt",
            outcome=("learnt", "reported", "waiting", "repeated", "erased", "refused"),
        )
        self._redelivered = self._counter("redelivered", "Messages whose verdict was sent again")
        self._second_opinions = self._counter(
            "pretrained_messages",
            "Messages by whether the pretrained model read them",
            read=("yes", "no"),
        )

    def judged(
        self, fresh: Sequence[Verdict], redelivered: int = 0, campaigns: int = 0, joined: int = 0
    ) -> None:
        """`campaigns` began in the batch, and `joined` labels had waited for its messages."""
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
        self._redelivered.inc(redelivered)
        self.feedback.labels("learnt").inc(joined)
        read = sum(PRETRAINED in verdict["models"] for verdict in fresh)
        self._second_opinions.labels("yes").inc(read)
        self._second_opinions.labels("no").inc(len(fresh) - read)

    def _counter(self, name: str, meaning: str, **labels: Sequence[str]) -> Counter:
        counter = Counter(f"streamer_{name}", meaning, list(labels), registry=self.public)
        self.registry.register(counter)
        # Export each known series from 0, or PromQL's `increase` would miss its first event.
        for value in next(iter(labels.values()), ()):
            counter.labels(value)
        return counter
