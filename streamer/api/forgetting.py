"""Erasure from end to end: rows, files, snapshots, and every model that is running."""

import time
from collections.abc import Callable
from pathlib import Path

from streamer.errors import Unavailable
from streamer.events import as_name
from streamer.service.model_manager import current_model
from streamer.store import erasing, roster
from streamer.store.erasing import Erased
from streamer.store.snapshots import Snapshots
from streamer.store.store import Store


def forget(
    store: Store,
    state: Path,
    id: str | None,
    author: str | None,
    wait_seconds: float,
    abandon_stopped: bool = False,
    say: Callable[[str], None] = lambda _: None,
) -> Erased:
    """Returns only when the erasure is complete. After `Unavailable`, calling again finishes it."""
    id, author = (as_name(name) if name else None for name in (id, author))
    erased = erasing.erase(store, id, author, time.time())
    if deleted := erased.describe():
        say(f"deleted {deleted}")
    else:
        say("nothing matches; going on, in case an earlier run deleted it and did not finish")
    snapshots = Snapshots(state)
    snapshots.keep_only(erased.generation, store.head().generation.number)
    say("rewriting the database's files")
    erasing.scrub(store)
    say("rebuilding the model")
    current_model(store, state, save=True)
    say("waiting for running workers to switch")
    deadline = time.monotonic() + wait_seconds
    while behind := [h for h in roster.holders(store) if h.generation < erased.generation]:
        running = [holder for holder in behind if holder.is_running(time.time())]
        if not running:
            break
        if time.monotonic() > deadline:
            raise Unavailable(
                f"not finished: the text is gone from the store, but workers on {_hosts(running)} "
                "still serve the old model. Run this again."
            )
        time.sleep(0.2)
    snapshots.keep_only(erased.generation)
    elsewhere = [holder for holder in behind if holder.place != snapshots.place()]
    if elsewhere and not abandon_stopped:
        raise Unavailable(
            f"not finished: stopped workers on {_hosts(elsewhere)} may have left snapshots of the "
            "old model. Start them and run this again, or delete their state folders and add "
            "--abandon-stopped."
        )
    roster.dismiss(store, [holder.name for holder in behind])
    return erased


def _hosts(holders: list[roster.Holder]) -> str:
    return ", ".join(sorted({holder.host for holder in holders}))
