"""Seed rows into the label log.

Each file has its own row for each of its texts, and the last of a text's rows stands. So when a
file is undone, what the other files said comes back.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass

from sqlalchemy import Connection, select

from streamer.errors import UsageError
from streamer.settings import PRETRAINED_FIELDS, ModelSettings, PolicySettings, Settings
from streamer.store import generations
from streamer.store.bulk import among
from streamer.store.generations import fixed_task
from streamer.store.labels import log
from streamer.store.labels.chain import LogRow, pack_truth
from streamer.store.labels.log import IS_OWN_SEED, IS_SEED
from streamer.store.labels.precedence import LEARNT, is_learnt, link
from streamer.store.labels.seed_files import name_of, seed_files
from streamer.store.labels.seed_origins import subjects_of
from streamer.store.origins import write_aliases
from streamer.store.schema import labels
from streamer.store.store import NoStore, Store
from streamer.store.tombstones import erased_rows
from streamer.task import Task
from streamer.training.example import Example

_CHUNK = 10_000

Seed = tuple[str | None, Example]  # the row's id in its file, if any, and its example


@dataclass
class Seeded:
    added: int = 0
    relabelled: int = 0
    present: int = 0
    erased: int = 0


def seeded_so_far(settings: Settings) -> tuple[Task | None, ModelSettings, bool]:
    """The task that is fixed, the model settings, and whether a file's seed stands. Creates
    nothing."""
    try:
        with Store(settings, create=False) as store, store.db.read() as connection:
            newest = generations.newest(connection).settings
            if (task := fixed_task(connection)) is None:
                untuned = generations.before_any_label(connection).settings
                return (
                    None,
                    untuned.model_copy(update=newest.model_dump(include=PRETRAINED_FIELDS)),
                    False,
                )
            seed = connection.scalar(select(labels.c.position).where(IS_OWN_SEED, LEARNT).limit(1))
            return task, newest, seed is not None
    except NoStore:
        return None, ModelSettings(), False


def policy_in_force(settings: Settings) -> PolicySettings:
    """The workers' policy, if any have run. Creates nothing."""
    try:
        with Store(settings, create=False) as store:
            return store.policy() or settings.policy
    except NoStore:
        return settings.policy


def standing_labels(
    store: Store, examples: Sequence[Example], sources: Sequence[str]
) -> dict[int, bytes]:
    """By its key, the packed label that stands for each of these seeds that has one."""
    query = select(labels.c.subject, labels.c.truth).where(IS_SEED, LEARNT)
    found: dict[int, bytes] = {}
    with store.db.read() as connection:
        subjects, _ = subjects_of(connection, examples, sources)
        for start in range(0, len(subjects), _CHUNK):
            same = among(labels.c.subject, subjects[start : start + _CHUNK])
            found |= {row.subject: row.truth for row in connection.execute(query.where(same))}
    pairs = zip(examples, subjects, strict=True)
    return {example.key: found[subject] for example, subject in pairs if subject in found}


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
        if (fixed := fixed_task(connection)) and not _extends(task, fixed):
            raise UsageError("the store's labels changed while the files were read: try again")
        subjects, aliases = subjects_of(connection, [example for _, example in seeds], names)
        write_aliases(connection, aliases)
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
            generations.begin(
                connection, "new seed" if seeder.changed else "new settings", now, task, settings
            )
    return seeder.tally


def _extends(task: Task, fixed: Task) -> bool:
    """A task that was read before a merge would bring the merged class back."""
    return task.includes(fixed) and fixed.names.items() <= task.names.items()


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
        stored = log.of_subjects(self._connection, (row.subject for row in rows))
        chains = log.chains_of(map(copy, stored))
        log.number(self._connection, [r for r in rows if self._merge(r, chains[r.subject])])
        for chain in chains.values():
            if len(chain) > 1:
                link(chain)
        merged = [row for chain in chains.values() for row in chain]
        log.save(self._connection, stored, merged)
        before, after = _standing(stored), _standing(merged)
        added = len(after.keys() - before.keys())
        relabelled = sum(after.get(subject) != truth for subject, truth in before.items())
        self.tally.added += added
        self.tally.relabelled += relabelled
        self.tally.present += len(rows) - added - relabelled
        self.changed |= bool(added or relabelled)

    def _merge(self, row: LogRow, chain: list[LogRow]) -> bool:
        """Work a seed into what files have said of its text. Returns whether it was appended."""
        own = next((old for old in chain if row.source and old.source == row.source), None)
        last = next((old for old in reversed(chain) if not old.undone), None)
        if own and _agree(own, row) and (own.undone or _agree(last, row)):
            return False  # Its file has said so before, and no later file has said otherwise.
        self.changed |= own is not None
        if own and own is last:
            # Mending it in place gives the same model as if the file had always been right.
            own.truth, own.automatic = row.truth, row.automatic
            return False
        for old in chain:
            # The new row must outrank the old, even if this machine's clock is behind.
            row.labelled_at = max(row.labelled_at, old.labelled_at)
            row.undone |= self._was_undone_alone(old) and _agree(old, row)
        if own:
            chain.remove(own)
        chain.append(row)
        return True

    def _was_undone_alone(self, row: LogRow) -> bool:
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
                community=example.document.community,
                text=example.document.text,
                traits=example.document.traits or None,
                source=sources[at],
                automatic=example.automatic,
                starter=example.starter,
            )
            for at, (id, example) in enumerate(seeds)
            if at not in erased
        ]


def _standing(rows: Sequence[LogRow]) -> dict[int, bytes | None]:
    return {row.subject: row.truth for row in rows if is_learnt(row)}


def _agree(one: LogRow | None, other: LogRow) -> bool:
    return one is not None and (one.truth, one.automatic) == (other.truth, other.automatic)
