"""The use case behind `streamer backtest`. It only reads the store."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from bootstrap.backtest.comparison import Aspect, Basis, Comparison, compare
from bootstrap.backtest.proposal import (
    Setup,
    as_toml,
    communities_concerned,
    differences,
    proposed_setup,
)
from bootstrap.backtest.replay import Judged, Replay
from bootstrap.reading import Output
from streamer.errors import UsageError
from streamer.events import Scope
from streamer.pretrained.encoder import pinned
from streamer.quality.evidence import Evidence
from streamer.settings import PRETRAINED_FIELDS, PolicySettings
from streamer.store import settings_history
from streamer.store.labels.log import Head
from streamer.store.settings_history import Change
from streamer.store.store import Store
from streamer.task import Task


class Backtest(NamedTuple):
    """The fields are the keys that `--json` prints."""

    changes: dict[str, Change]
    communities: Scope  # if the figures are only for these
    bases: dict[Basis, Comparison]
    decided_by: Basis | None  # the best fair sample that supports a rate
    clear: bool
    toml: list[str]  # the lines that apply the change
    reverted: dict[str, int]  # the keys whose value workers ignore, with the entry that has it
    evidence_lapses: bool
    in_shadow: bool  # so that some of the blocks that are counted would not happen yet


def backtest(
    store: Store, own_policy: PolicySettings, assignments: Sequence[str], output: Output
) -> Backtest:
    head = store.head()
    task, policy = head.generation.task, store.policy() or own_policy
    current = Setup(head.generation.settings, _without_shadow(policy))
    proposed = _proposed(current, assignments, task)
    changes = differences(current, proposed)
    scope = communities_concerned(list(changes))
    aspects: set[Aspect] = {
        "is_blocked" if key.endswith(".block_threshold") else "label" for key in changes
    }
    bases = {}
    for basis, rows in _replayed(store, head, current, proposed, scope, output).items():
        if rows:
            traffic = store.traffic_since(min(row.served_at or time.time() for row in rows), scope)
            is_fair = current.model.fair_feedback
            bases[basis] = compare(basis, rows, task, traffic, is_fair, aspects)
    if not bases:
        where = f" in {', '.join(scope)}" if scope else ""
        raise UsageError(
            f"there is nothing to measure by: the store has no labels by people{where}, beyond "
            "those that a model needs to get ready. Starter rows, machines' labels and bulk labels "
            "are no measure of the truth"
        )
    decided_by = next((name for name, b in bases.items() if b.is_fair and b.has_rates), None)
    clear = decided_by is not None and any(f.is_clear for f in bases[decided_by].figures)
    new = {k: c.after for k, c in settings_history.changes(current.model, proposed.model).items()}
    reverted = settings_history.reverted_from(settings_history.entries(store.db), new)
    toml, lapses = as_toml(changes), bool(new) and task.flags
    places = [policy, *map(policy.in_community, scope or policy.communities)]
    in_shadow = "is_blocked" in aspects and any(place.shadow for place in places)
    return Backtest(changes, scope, bases, decided_by, clear, toml, reverted, lapses, in_shadow)


def _without_shadow(policy: PolicySettings) -> PolicySettings:
    """A block threshold is usually chosen in shadow, where no threshold would block anything."""
    off = {"shadow": False}
    communities = {name: own.model_copy(update=off) for name, own in policy.communities.items()}
    return policy.model_copy(update={**off, "communities": communities})


def _proposed(current: Setup, assignments: Sequence[str], task: Task) -> Setup:
    model, policy = proposed_setup(current, assignments)
    (model := model.for_task(task)).check_against(task)
    if settings_history.changes(current.model, model).keys() & PRETRAINED_FIELDS:
        model = pinned(model)
    if policy != current.policy and not task.flags:
        raise UsageError("a task with no normal label flags nothing, so it has no policy to try")
    if not differences(current, proposed := Setup(model, policy)):
        raise UsageError(
            "those are the store's settings already: `streamer status --json` has them"
        )
    return proposed


def _replayed(
    store: Store, head: Head, current: Setup, proposed: Setup, scope: Scope, output: Output
) -> dict[Basis, list[Judged]]:
    """The best sample comes first."""
    audits, now = store.blocking_audits(head.generation.number), time.time()
    # With new model settings, the evidence for blocking lapses.
    setups = [
        (setup, Evidence(audits if setup.model == current.model else [], setup.policy, now))
        for setup in (current, proposed)
    ]
    counts, task = store.counts()[1], head.generation.task
    with output.progress("Replaying labels") as advance:
        replay = Replay(store, head, setups, scope, advance)
        feedback = replay.feedback() if counts["feedback"] else []
        seeds = replay.seeds() if counts["seed"] else []
    samples: dict[Basis, list[Judged]] = {"audits": [], "feedback": [], "seed": seeds}
    for row in feedback:
        is_weighed = row.is_audit and row.served and row.served.fits(task)
        samples["audits" if is_weighed else "feedback"].append(row)
    return samples
