"""The state of the service, as plain values. It holds no secret and no message text."""

import time
from typing import Any

from streamer.service.model_manager import current_model
from streamer.service.scoring import ScoringService
from streamer.settings import Settings
from streamer.store import roster
from streamer.store.labels import outcomes
from streamer.store.store import Store


def describe_service(store: Store, settings: Settings) -> dict[str, Any]:
    replayer = current_model(store, settings.state)
    model = replayer.model
    scoring = ScoringService(store, settings.policy)
    blocking = scoring.blocking(replayer, time.time())
    (stored, counts), moderators = store.counts(), outcomes.moderators(store)
    running = [holder for holder in roster.holders(store) if holder.is_running(time.time())]
    workers = [holder for holder in running if not holder.is_review_server]
    return {
        "store": store.db.name,
        "schema_version": store.schema_version,
        "task": model.task.model_dump(),
        "model_version": replayer.version,
        "model_settings": model.settings.model_dump(),
        "ready": model.ready,
        "messages": stored,
        "labels": counts,
        "reference_rows": len(model.reference.scores),
        "policy": scoring.policy.model_dump(),
        "blocking": {
            "threshold": min(blocking.thresholds.values(), default=None),
            **blocking._asdict(),
        },
        "drift_events": model.drifts,
        "workers": [{"host": h.host, "generation": h.generation} for h in workers],
        "review_servers": len(running) - len(workers),
        "quality": _plain(outcomes.window(store, settings.metrics.window).quality()),
        "moderators": list(map(_plain, moderators)),
    }


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    return {key: _plain(item) for key, item in value.items()} if isinstance(value, dict) else value
