"""The state of the service, as plain values. It holds no secret and no message text."""

import time
from typing import Any

from sqlalchemy import func, select

from streamer.service.classifier import Classifier
from streamer.service.keeper import current_model
from streamer.settings import Settings
from streamer.store import outcomes, roster
from streamer.store.log import IS_FEEDBACK, IS_SEED, STANDS
from streamer.store.schema import VERSION, labels, messages, waiting
from streamer.store.store import Store


def describe_service(store: Store, settings: Settings) -> dict[str, Any]:
    follower = current_model(store, settings.state)
    model, count = follower.model, select(func.count())
    classifier = Classifier(store, settings.policy)
    blocking = classifier.blocking(follower, time.time())
    kinds = {"seed": IS_SEED & STANDS, "feedback": IS_FEEDBACK & STANDS, "undone": labels.c.undone}
    with store.db.read() as connection:
        counts = {kind: connection.scalar(count.where(where)) for kind, where in kinds.items()}
        counts["waiting"] = connection.scalar(count.select_from(waiting))
        stored = connection.scalar(count.select_from(messages))
        moderators = outcomes.moderators(connection)
    running = [holder for holder in roster.holders(store) if holder.is_running(time.time())]
    workers = [holder for holder in running if not holder.is_review_server]
    return {
        "store": store.db.name,
        "schema_version": VERSION,
        "task": model.task.model_dump(),
        "model_version": follower.version,
        "model_settings": model.settings.model_dump(),
        "ready": model.ready,
        "messages": stored,
        "labels": counts,
        "reference_rows": len(model.reference.scores),
        "policy": classifier.policy.model_dump(),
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
