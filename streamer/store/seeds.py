"""Seed rows into the label log."""

from collections.abc import Callable, Sequence

from sqlalchemy import Connection, bindparam, select

from streamer.errors import UsageError
from streamer.learning.example import Example
from streamer.settings import ModelSettings, Settings
from streamer.store import generations
from streamer.store.chain import LogRow, as_tuple, pack_truth
from streamer.store.generations import fixed_task
from streamer.store.log import IS_SEED
from streamer.store.schema import counters, labels
from streamer.store.store import NoStore, Store
from streamer.store.tombstones import erased_rows
from streamer.task import Task

_CHUNK = 10_000


class Seeded:
    def __init__(self) -> None:
        self.added = self.relabelled = self.present = self.erased = 0


def seeded_so_far(settings: Settings) -> tuple[Task | None, ModelSettings, bool]:
    """The task that is fixed, the model settings, and whether there are seeds. Creates nothing."""
    try:
        with Store(settings, create=False) as store, store.db.read() as connection:
            seed = connection.execute(select(labels.c.position).where(IS_SEED).limit(1)).first()
            return fixed_task(connection), generations.newest(connection).settings, bool(seed)
    except NoStore:
        return None, ModelSettings(), False


def add_seeds(
    store: Store,
    seeds: Sequence[tuple[str | None, Example]],
    task: Task,
    settings: ModelSettings,
    now: float,
    progress: Callable[[int], None] = lambda _: None,
) -> Seeded:
    """All or nothing. Each seed is its file's own id, if any, and its example. A seed that is
    there already is left alone, unless its label has been mended in the file."""
    tally = Seeded()
    with store.db.write() as connection:
        if fixed_task(connection) not in (None, task):
            raise UsageError("the store's labels changed while the files were read: try again")
        for start in range(0, len(seeds), _CHUNK):
            _add(store, connection, seeds[start : start + _CHUNK], now, tally)
            progress(min(start + _CHUNK, len(seeds)))
        current = generations.newest(connection)
        if tally.added or tally.relabelled or (task, settings) != (current.task, current.settings):
            generations.begin(connection, "new seed", now, task, settings)
    return tally


def _add(
    store: Store,
    connection: Connection,
    seeds: Sequence[tuple[str | None, Example]],
    now: float,
    tally: Seeded,
) -> None:
    db = store.db
    same = db.among(labels.c.subject, (example.key for _, example in seeds))
    stored = connection.execute(select(labels.c.subject, labels.c.truth, IS_SEED).where(same))
    present = {row[0]: row[1] for row in stored if row[2]}
    hashed = store.keys.of_ids(id or "" for id, _ in seeds).tolist()
    keys = [key if id else None for key, (id, _) in zip(hashed, seeds, strict=True)]
    authors = [example.author for _, example in seeds]
    erased = erased_rows(db, connection, store.keys, keys, authors, [0.0] * len(seeds))
    position = connection.execute(select(counters.c.last_label)).scalar_one()
    rows, mended = [], []
    for at, ((id, example), key) in enumerate(zip(seeds, keys, strict=True)):
        truth = pack_truth(example.truth)
        if at in erased:
            tally.erased += 1
        elif example.key not in present:
            position += 1
            row = LogRow(
                position=position,
                fingerprint=example.key,
                subject=example.key,
                message_key=key,
                message_id=id,
                seed=True,
                truth=truth,
                labelled_at=now,
                recorded_at=now,
                effective=True,
                author=example.author,
                text=example.document.text,
                traits=example.document.traits or None,
            )
            rows.append(as_tuple(row))
        elif present[example.key] == truth:
            tally.present += 1
        else:
            mended.append({"of": example.key, "truth": truth})
    db.insert_rows(connection, labels, rows)
    connection.execute(counters.update().values(last_label=position))
    if mended:
        connection.execute(labels.update().where(labels.c.subject == bindparam("of")), mended)
    tally.added += len(rows)
    tally.relabelled += len(mended)
