"""Choosing and describing labels, and undoing or restoring them."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from streamer.errors import UsageError
from streamer.events import as_name
from streamer.store.labels import undoing
from streamer.store.labels.chain import LogRow, unpack_truth
from streamer.store.labels.seed_files import STARTER, list_seed_files, name_of
from streamer.store.labels.undoing import Choice
from streamer.store.store import Store
from streamer.task import label_field
from streamer.times import iso_time
from streamer.verdict import decode_served

_SHOWN = 10
# Gets the newest chosen labels, their total, and the number that wait. It raises to refuse.
Confirm = Callable[[list[LogRow], int, int], None]


def choose(
    store: Store,
    id: str | None,
    moderator: str | None,
    seed: str | None,
    since: float | None,
    community: str | None,
) -> Choice:
    full_name = None if seed is None else _seed_named(store, seed)
    scope = None if community is None else (as_name(community),)
    id, moderator = id and as_name(id), moderator and as_name(moderator)
    return Choice(id, moderator, since, full_name, scope=scope)


def set_undone(store: Store, choice: Choice, undone: bool, confirm: Confirm | None) -> int:
    """Returns how many labels changed."""
    choice = choice._replace(undone=not undone)
    total, newest = undoing.latest(store, choice, _SHOWN)
    waiting = undoing.still_waiting(store, choice)
    if confirm and (total or waiting):
        confirm(newest, total, len(waiting))
    # Labels that arrived meanwhile were not confirmed.
    choice = choice._replace(up_to=newest[0].position if newest else 0)
    return undoing.set_undone(store, choice, undone, time.time(), waiting)


def describe_label(row: LogRow, with_verdict: bool = False) -> dict[str, Any]:
    truth = unpack_truth(row.truth)
    facts: dict[str, Any] = {
        "position": row.position,
        "id": row.message_id,
        label_field(truth): truth,
        "status": row.status,
        "source": "seed" if row.seed else "audit" if row.audit else "feedback",
        "seed": name_of(row.source, row.recorded_at) if row.seed else None,
        "automatic": row.automatic,
        "moderator": row.moderator,
        "timestamp": iso_time(row.labelled_at),
        "author": row.author,
        "channel": row.channel,
        "community": row.community,
        "text": row.text,
        "traits": row.traits,
    }
    if with_verdict:
        # A label that brought its own text was scored only for the quality figures.
        served = decode_served(row.served) if row.served_at else None
        facts["revision"] = row.revision
        facts["verdict"] = served and {
            "score": served.score,
            "action": served.final_action or served.action,
        }
    return facts


def _seed_named(store: Store, wanted: str) -> str:
    """The full name of the one seed that has this path, or whose name ends with it."""
    names = [file.name for file in list_seed_files(store)]
    if wanted == STARTER and any(name.startswith(f"{STARTER}:") for name in names):
        return STARTER
    path, ending = as_name(os.path.abspath(wanted)), as_name(f"/{Path(wanted)}")  # noqa: PTH100
    found = [path] if path in names else [name for name in names if f"/{name}".endswith(ending)]
    if not found:
        raise UsageError(f"no seed is called {wanted!r}: `streamer labels seeds` lists them")
    if len(found) > 1:
        raise UsageError(f"say which seed you mean: {', '.join(found[:_SHOWN])}")
    return found[0]
