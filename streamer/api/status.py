"""The state of the service, as plain values. It holds no secret and no message text."""

import time
from typing import Any

import orjson

from streamer.api.use_cases import UseCases
from streamer.store import roster
from streamer.store.labels import outcomes
from streamer.store.store import Store


def running_workers(store: Store, now: float) -> list[roster.Holder]:
    """Review servers and open library handles hold a model too, but read no topic."""
    return [h for h in roster.holders(store) if h.is_running(now) and h.name.startswith("worker-")]


def describe_service(cases: UseCases) -> dict[str, Any]:
    store, now = cases.store, time.time()
    messages, labels = store.counts()
    running = [holder for holder in roster.holders(store) if holder.is_running(now)]
    workers = running_workers(store, now)
    quality = outcomes.window(store, cases.settings.metrics.window).quality()
    moderators = outcomes.moderators(store)
    with cases.replayer() as replayer:
        model, blocking = replayer.model, cases.scoring.blocking(replayer, now)
        facts = {
            "store": store.db.name,
            "schema_version": store.schema_version,
            "task": model.task.model_dump(),
            "model_version": replayer.version,
            "model_settings": model.settings.model_dump(),
            "ready": model.ready,
            "messages": messages,
            "labels": labels,
            "reference_rows": len(model.mix.reference.scores),
            "policy": cases.scoring.policy.model_dump(),
            "blocking": {
                "threshold": min(blocking.thresholds.values(), default=None),
                **blocking._asdict(),
            },
            "drift_events": list(model.drifts),
            "workers": [{"host": h.host, "generation": h.generation} for h in workers],
            "review_servers": sum(holder.is_review_server for holder in running),
            "quality": quality,
            "moderators": moderators,
        }
    # Through JSON, so that named tuples become dicts at any depth.
    as_json = orjson.dumps(facts, lambda row: row._asdict(), orjson.OPT_SERIALIZE_NUMPY)
    return dict(orjson.loads(as_json))
