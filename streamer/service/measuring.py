"""What a worker and the review server both report to Prometheus."""

from streamer.decisions.judgement import Judgement
from streamer.errors import Unavailable
from streamer.events import Scope
from streamer.metrics.counters import Counters
from streamer.quality.figures import Quality
from streamer.store.labels import outcomes
from streamer.store.messages.recent import Remembered
from streamer.store.store import Store


def count_served(counters: Counters, judged: Judgement, stored: Remembered) -> None:
    fresh = [judged.verdicts[row] for row in stored.fresh]
    counters.judged(fresh, len(stored.verdicts) - len(fresh), stored.campaigns, stored.joined)


def current_quality(store: Store, window: int, scope: Scope) -> dict[str, Quality]:
    """Empty while the store is down, so that the metrics show no stale figure."""
    try:
        return outcomes.window(store, window, scope).quality()
    except Unavailable:
        return {}
