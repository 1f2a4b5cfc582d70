"""The state of the service, as plain values. It holds no secret and no message text."""

import time
from typing import Any

import orjson

from streamer.api.use_cases import UseCases
from streamer.decisions.policy import Blocking, describe_blocking
from streamer.quality.evidence import Evidence
from streamer.service.model_summary import ModelSummary, summarise
from streamer.settings import PolicySettings
from streamer.store import roster
from streamer.store.generations import Generation
from streamer.store.labels import outcomes
from streamer.store.store import Store


def running_workers(store: Store, now: float) -> list[roster.Holder]:
    """Review servers and open library handles hold a model too, but read no topic."""
    return [h for h in roster.holders(store) if h.is_running(now) and h.name.startswith("worker-")]


def policy_in_force(cases: UseCases, generation: Generation) -> PolicySettings:
    if (policy := cases.store.policy()) is None:
        (policy := cases.settings.policy).check_against(generation.task)
    return policy


def blocking_now(
    store: Store,
    generation: Generation,
    policy: PolicySettings,
    community: str | None = None,
    now: float | None = None,
) -> Blocking:
    evidence = Evidence(store.blocking_audits(generation.number), policy, now or time.time())
    return describe_blocking(generation, policy.in_community(community), evidence)


def describe_service(cases: UseCases, model: ModelSummary | None = None) -> dict[str, Any]:
    """With no summary given, it tells of the model that `cases` holds."""
    if model is None:
        with cases.replayer() as replayer:
            model = summarise(replayer)
    store, now, generation = cases.store, time.time(), model.generation
    messages, labels = store.counts()
    running = [holder for holder in roster.holders(store) if holder.is_running(now)]
    workers = running_workers(store, now)
    policy = policy_in_force(cases, generation)
    blocking = blocking_now(store, generation, policy)
    facts = {
        "store": store.db.name,
        "schema_version": store.schema_version,
        "task": generation.task.model_dump(),
        "model_version": f"{generation.number}.{model.position}",
        "model_settings": generation.settings.model_dump(),
        "ready": model.ready,
        "messages": messages,
        "labels": labels,
        "reference_rows": model.reference_rows,
        "policy": policy.model_dump(),
        "blocking": {
            "threshold": min(blocking.thresholds.values(), default=None),
            **blocking._asdict(),
        },
        "drift_events": model.drifts,
        "workers": [{"host": h.host, "generation": h.generation} for h in workers],
        "review_servers": sum(holder.is_review_server for holder in running),
        "quality": outcomes.window(store, cases.settings.metrics.window).quality(),
        "moderators": outcomes.moderators(store),
    }
    # Through JSON, so that named tuples become dicts at any depth.
    as_json = orjson.dumps(facts, lambda row: row._asdict(), orjson.OPT_SERIALIZE_NUMPY)
    return dict(orjson.loads(as_json))
