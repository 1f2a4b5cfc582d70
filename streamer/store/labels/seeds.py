"""Seed rows into the label log.

Each file has its own row for each of its texts, and the last of a text's rows stands. So when a
file is undone, what the other files said comes back.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from streamer.errors import UsageError
from streamer.settings import ModelSettings, PolicySettings, Settings
from streamer.store import generations
from streamer.store.bulk import among
from streamer.store.generations import fixed_task
from streamer.store.labels import log
from streamer.store.labels.chain import LogRow, pack_truth
from streamer.store.labels.log import IS_SEED
from streamer.store.labels.precedence import LEARNT
from streamer.store.labels.seed_files import name_of, seed_files
from streamer.store.labels.seed_origins import subjects_of
from streamer.store.schema import labels
from streamer.store.store import NoStore, Store
from streamer.store.tombstones import erased_rows
from streamer.task import Task
from streamer.training.example import Example

_CHUNK = 10_000

Seed = tuple[str | None, Example]  # the row's id in its file, if any, and its example


class Stored(NamedTuple):
    """The columns of a row in the log that decide what a new seed does."""

    position: int
    subject: int
    seed: bool
    source: str | None
    truth: bytes | None
    automatic: bool
    undone: bool
    labelled_at: float
    recorded_at: float


_STORED = select(*labels.c[Stored._fields]).order_by(labels.c.position)


class Seeded:
    def __init__(self) -> None:
        self.added = self.relabelled = self.present = self.erased = 0


def seeded_so_far(settings: Settings) -> tuple[Task | None, ModelSettings, bool]:
    """The task that is fixed, the model settings, and whether any seed stands. Creates nothing."""
    try:
        with Store(settings, create=False) as store, store.db.read() as connection:
            if (task := fixed_task(connection)) is None:
                return None, generations.before_any_label(connection).settings, False
            seed = connection.scalar(select(labels.c.position).where(IS_SEED, LEARNT).limit(1))
            return task, generations.newest(connection).settings, seed is not None
    except NoStore:
        return None, ModelSettings(), False


def policy_in_force(settings: Settings) -> PolicySettings:
    """The workers' policy, if any have run. Creates nothing."""
    try:
        with Store(settings, create=False) as store:
            return store.policy() or settings.policy
    except NoStore:
        return settings.policy


def standing_labels(store: Store, keys: Sequence[int]) -> dict[int, bytes]:
    with store.db.read() as connection:
        return seed_labels(connection, keys)


def seed_labels(connection: Connection, keys: Sequence[int]) -> dict[int, bytes]:
    """The packed label that stands for each of these seeds that has one."""
    query = select(labels.c.subject, labels.c.truth).where(IS_SEED, LEARNT)
    found: dict[int, bytes] = {}
    for start in range(0, len(keys), _CHUNK):
        same = among(labels.c.subject, keys[start : start + _CHUNK])
        found |= {row.subject: row.truth for row in connection.execute(query.where(same))}
    return found


def add_seeds(
    store: Store,
    seeds: Sequence[Seed],
    task: Task,
    settings: ModelSettings,
    now: float,
    progress: Callable[[int], None] = lambda _: None,
    sources: Sequence[str] | None = None,
) -> Seeded:
    """Store all of the seeds or none. `sources` names each one's file. Seeds that change no label,
    as when a file is renamed, leave no rows."""
    names = [None] * len(seeds) if sources is None else sources
    with store.db.write() as connection:
        if fixed_task(connection) not in (None, task):
            raise UsageError("the store's labels changed while the files were read: try again")
        subjects = subjects_of(connection, [example for _, example in seeds], names)
        with connection.begin_nested() as writing:
            seeder = _Seeder(store, connection, now)
            seeder.drop_undone(set(sources or ()))
            for start in range(0, len(seeds), _CHUNK):
                chunk = slice(start, start + _CHUNK)
                seeder.add(seeder.rows(seeds[chunk], subjects[chunk], names[chunk]))
                progress(min(start + _CHUNK, len(seeds)))
            if not seeder.changed:
                writing.rollback()
        current = generations.newest(connection)
        if seeder.changed or (task, settings) != (current.task, current.settings):
            generations.begin(connection, "new seed", now, task, settings)
    return seeder.tally


class _Seeder:
    """Adds seeds within one transaction."""

    def __init__(self, store: Store, connection: Connection, now: float) -> None:
        self._keys, self._connection, self._now = store.keys, connection, now
        self._undone_files = {f.name for f in seed_files(connection) if f.undone == f.rows}
        self.tally = Seeded()
        self.changed = False

    def drop_undone(self, sources: set[str]) -> None:
        """A file that was undone starts afresh: it may now be read in another way."""
        for source in sources & self._undone_files:
            self._connection.execute(labels.delete().where(labels.c.source == source))
        self._undone_files -= sources

    def add(self, rows: Sequence[LogRow]) -> None:
        kept = len(rows)
        chains = self._chains(rows)
        rows = [row for row in rows if not _is_stored(row, chains[row.subject])]
        known = [row.subject for row in rows if chains[row.subject]]
        before = seed_labels(self._connection, known)
        self._write(rows, chains)
        log.relink(self._connection, known)
        after = seed_labels(self._connection, known)
        added = len(rows) - len(known) + len(after.keys() - before.keys())
        relabelled = sum(after.get(key) != truth for key, truth in before.items())
        self.tally.added += added
        self.tally.relabelled += relabelled
        self.tally.present += kept - added - relabelled
        self.changed |= bool(added or relabelled)

    def _chains(self, rows: Sequence[LogRow]) -> dict[int, list[Stored]]:
        """What earlier files said of each text, in log order."""
        same = among(labels.c.subject, (row.subject for row in rows))
        chains = defaultdict(list)
        for old in map(Stored._make, self._connection.execute(_STORED.where(same))):
            if old.seed:
                chains[old.subject].append(old)
        return chains

    def _write(self, rows: Sequence[LogRow], chains: dict[int, list[Stored]]) -> None:
        connection = self._connection
        new, outdated, mended = [], [], []
        for row in rows:
            chain = chains[row.subject]
            if own := _own(row, chain):
                if own is _last(chain):
                    # Mending it in place gives the same model as if the file had always been right.
                    mended.append(
                        {"at": own.position, "truth": row.truth, "automatic": row.automatic}
                    )
                    continue
                outdated.append(own.position)
            for old in chain:
                # The new row must outrank the old, even if this machine's clock is behind.
                row.labelled_at = max(row.labelled_at, old.labelled_at)
                row.undone |= self._was_undone_alone(old) and _agree(old, row)
            new.append(row)
        connection.execute(labels.delete().where(among(labels.c.position, outdated)))
        if mended:
            connection.execute(labels.update().where(labels.c.position == bindparam("at")), mended)
        log.number(connection, new)
        log.insert(connection, new)
        self.changed |= bool(mended or outdated)

    def _was_undone_alone(self, row: Stored) -> bool:
        return row.undone and name_of(row.source, row.recorded_at) not in self._undone_files

    def rows(
        self, seeds: Sequence[Seed], subjects: Sequence[int], sources: Sequence[str | None]
    ) -> list[LogRow]:
        """The seeds as rows of the log, without those of an erased id or author."""
        hashed = self._keys.of_ids(id or "" for id, _ in seeds).tolist()
        keys = [key if id else None for key, (id, _) in zip(hashed, seeds, strict=True)]
        authors, sent = [example.author for _, example in seeds], [0.0] * len(seeds)
        erased = erased_rows(self._connection, self._keys, keys, authors, sent)
        self.tally.erased += len(erased)
        return [
            LogRow(
                fingerprint=subjects[at],
                subject=subjects[at],
                message_key=keys[at],
                message_id=id,
                seed=True,
                truth=pack_truth(example.truth),
                labelled_at=self._now,
                recorded_at=self._now,
                effective=True,
                author=example.author,
                channel=example.channel,
                text=example.document.text,
                traits=example.document.traits or None,
                source=sources[at],
                automatic=example.automatic,
            )
            for at, (id, example) in enumerate(seeds)
            if at not in erased
        ]


def _is_stored(row: LogRow, chain: Sequence[Stored]) -> bool:
    """Whether its file has said so before, and no later file has said otherwise."""
    own = _own(row, chain)
    return own is not None and _agree(own, row) and (own.undone or _agree(_last(chain), row))


def _own(row: LogRow, chain: Sequence[Stored]) -> Stored | None:
    return next((old for old in chain if row.source and old.source == row.source), None)


def _last(chain: Sequence[Stored]) -> Stored | None:
    return next((old for old in reversed(chain) if not old.undone), None)


def _agree(one: Stored | None, other: LogRow) -> bool:
    return one is not None and (one.truth, one.automatic) == (other.truth, other.automatic)
