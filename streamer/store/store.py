"""The store, as the worker and the web server use it."""

from __future__ import annotations

import logging
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from sqlalchemy import URL, Connection, select

from streamer.decisions.judgement import Judgement
from streamer.errors import UsageError
from streamer.events import Scope
from streamer.quality.evidence import Audit
from streamer.quality.outcomes import Traffic
from streamer.settings import ModelSettings, PolicySettings, Settings
from streamer.store import counting, generations, migrate, policies
from streamer.store.bulk import among
from streamer.store.database import Database
from streamer.store.generations import Generation, fixed_task
from streamer.store.keys import Keys
from streamer.store.labels import classes, log, waiting_labels
from streamer.store.labels.joining import Joiner, Receipt, join_arrived
from streamer.store.labels.submission import Source, Submission
from streamer.store.messages import audits, numbering, recent, traffic
from streamer.store.messages.authors import FirstSeen
from streamer.store.messages.edits import Edits, KnownKeys, known_keys
from streamer.store.messages.recent import Remembered
from streamer.store.schema import VERSION, counters, labels, messages, waiting
from streamer.store.tombstones import erased_rows
from streamer.task import DEFAULT_TASK, Task
from streamer.verdict import needs_moderator

if TYPE_CHECKING:
    from streamer.decisions.raids import Candidates
    from streamer.intake.reader import Incoming
    from streamer.store.messages.raids import RaidWatch

logger = logging.getLogger("streamer.store")

HOW_TO_SEED = "`streamer bootstrap --starter spam,abuse` or `streamer bootstrap FILE`"


class NoStore(UsageError):
    """Nothing has been stored here yet."""


class Store:
    schema_version = VERSION

    def __init__(self, settings: Settings, create: bool = True, upgrade: bool = True) -> None:
        self._retention = settings.retention
        self.db = Database(store_url(settings))
        if self.db.file and not (create or self.db.file.exists()):
            raise no_store(self.db)
        if create:
            make_private(settings.state)
            self.db.prepare_file()
        with self.db.read() as connection:
            version = migrate.version_of(connection)
        if version is None and not create:
            raise no_store(self.db)
        if version != VERSION and not upgrade:
            raise UsageError(
                f"the store at {self.db.name} is an older Streamer's, and this command changes "
                "nothing. Upgrade the store, or use a copy: `streamer copy` makes an upgraded one"
            )
        if version == "1":
            # 0.1 may have left deleted text in any page, and an erasure rewrites only some.
            self.db.vacuum()
        if version != VERSION:
            with self.db.write() as connection:
                _set_up(connection, settings)
        self.keys = Keys(self.db.values(select(counters.c.secret))[0])
        self.first_seen = FirstSeen(self.db, self.keys)
        self._summaries_due = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    @cached_property
    def raids(self) -> RaidWatch:
        """Imported late, like all that needs a kernel: most commands start faster without numba."""
        from streamer.store.messages.raids import RaidWatch

        return RaidWatch(self.db)

    def head(self) -> log.Head:
        with self.db.read() as connection:
            return log.head(connection)

    def generation(self, number: int) -> Generation | None:
        with self.db.read() as connection:
            return generations.numbered(connection, number)

    def read_log(
        self, generation: Generation, part: log.Part, after: int, limit: int
    ) -> tuple[log.Head, log.Page]:
        """The next rows of one part, and where the log ended when they were read."""
        with self.db.read() as connection:
            return log.head(connection), log.page(connection, generation, part, after, limit)

    def log_stamp(self, position: int) -> tuple[object, ...]:
        """Identifies the last row up to this position. A log that was restored from a backup and
        has grown again gives another stamp."""
        query = select(*labels.c["position", "fingerprint", "recorded_at"])
        query = query.where(labels.c.position <= position).order_by(labels.c.position.desc())
        return next(map(tuple, self.db.rows(query.limit(1))), ())

    def policy(self) -> PolicySettings | None:
        """The policy of the worker that started last."""
        with self.db.read() as connection:
            return policies.stored(connection)

    def may_have_workers(self) -> bool:
        """A worker stores its policy. One of 0.1 did not, nor when its messages were sent."""
        oldest = self.db.values(select(messages.c.sent_at).order_by(messages.c.seq).limit(1))
        return oldest == [None] or self.policy() is not None

    def blocking_audits(self, generation: int) -> list[Audit]:
        with self.db.read() as connection:
            return audits.read(connection, generation)

    def counts(self) -> tuple[int, dict[str, int]]:
        """How many messages there are, and how many labels of each kind."""
        with self.db.read() as connection:
            return counting.counts(connection)

    def announce(self) -> None:
        """Log which store is in use. An empty one may mean a start in the wrong folder."""
        with self.db.read() as connection:
            has_labels = fixed_task(connection) is not None
        where = self.db.file.absolute() if self.db.file else self.db.name
        if has_labels:
            logger.info("the store is %s", where)
        else:
            logger.warning(
                "the store %s has no labels, so every message is allowed until some come. Seed it "
                "with %s. If yours is elsewhere, stop this and set STREAMER_STATE or "
                "STREAMER_STORE",
                where,
                HOW_TO_SEED,
            )

    def configure(self, declared: Task | None, wanted: ModelSettings, now: float) -> Generation:
        """Start a generation if the settings ask for another model than the store's."""
        with self.db.write() as connection:
            current = generations.newest(connection)
            task, settings = current.task, wanted.over(current.settings)
            if declared and not task.includes(declared):
                if fixed_task(connection):
                    raise UsageError(
                        f"the store's labels are {', '.join(task.classes)} (normal: "
                        f"{task.normal}). Add one with `streamer labels add-class`, or use "
                        "another state folder"
                    )
                task = declared
            if (task, settings.for_task(task)) == (current.task, current.settings):
                return current
            return generations.begin(connection, "new settings", now, task, settings)

    def add_class(self, name: str, now: float) -> Task:
        with self.db.write() as connection:
            return classes.add(connection, name, now)

    def tidy(self, now: float) -> None:
        """Start a generation that learns only the standing labels, if any label has changed."""
        with self.db.write() as connection:
            if log.head(connection).stale_since is not None:
                generations.begin(connection, generations.TIDY, now)

    def remember(
        self,
        batch: Sequence[Incoming],
        keys: list[int],
        known: KnownKeys,
        sent: Sequence[float],
        judgement: Judgement,
        generation: int,
        now: float,
        raids: tuple[Candidates, PolicySettings] | None = None,
    ) -> Remembered:
        """Messages that turn out to be part of a raid have their verdicts changed first."""
        if raids:
            self.raids.load(raids[1])
        with (
            self.raids.undone_on_failure(),
            self.first_seen.undone_on_failure(),
            self.db.write(lock=None, ids=keys) as connection,
        ):
            authors = [message.author for message in batch]
            erased = erased_rows(connection, self.keys, keys, authors, sent)
            self.first_seen.save(connection, erased)
            edits, not_kept = Edits(connection, batch, keys, known), self._not_kept(judgement)
            # Any that could be part of a raid may be kept after all, and so needs a `seq`.
            left_out = not_kept - set(raids[0].rows.tolist()) if raids and not_kept else not_kept
            left_out = left_out | erased | edits.repeats(batch, keys, sent)
            seqs, new_campaigns = numbering.for_batch(connection, len(batch), left_out), 0
            if raids:
                new_campaigns = self.raids.observe(connection, *raids, seqs, judgement, now)
            for at in not_kept - judgement.campaigns.keys():
                seqs.pop(at, None)
            stored = recent.insert(
                connection, batch, keys, edits, sent, judgement, seqs, generation, now
            )
            joined = join_arrived(connection, self.keys, keys, edits.arrived, now)
            return stored._replace(campaigns=new_campaigns, joined=joined)

    def _not_kept(self, judgement: Judgement) -> set[int]:
        """The places of the messages that `retention.keep` leaves out."""
        if self._retention.keep != "reviewed":
            return set()
        return {at for at, verdict in enumerate(judgement.verdicts) if not needs_moderator(verdict)}

    def submit(self, batch: Sequence[Submission], now: float) -> list[Receipt]:
        keys = self.keys.of_ids(item.feedback.id for item in batch).tolist()
        with self.db.write(ids=keys) as connection:
            return Joiner(connection, self.keys, now).submit(batch, self._retention.max_waiting)

    def known_keys(self, keys: Sequence[int]) -> KnownKeys:
        with self.db.read() as connection:
            return known_keys(connection, keys)

    def traffic_since(self, since: float, scope: Scope = None) -> Traffic:
        with self.db.read() as connection:
            return traffic.since(connection, since, scope)

    def expired_before(self, now: float) -> float:
        return now - self._retention.days * 86400

    def appeals_expired_before(self, now: float) -> float:
        return now - (self._retention.appeal_days or self._retention.days) * 86400

    def expire_messages(self, now: float) -> int:
        """Returns how many it dealt with, which is `EXPIRY_STEP` if more may be due."""
        from streamer.store.messages import expiry

        before, appeals_before = self.expired_before(now), self.appeals_expired_before(now)
        expiry.drop_former_labels(self.db, now)
        if now >= self._summaries_due:
            expiry.expire_summaries(self.db, before, appeals_before, now)
            self._summaries_due = now + 3600
        thinned = expiry.thin(self.db, before) if appeals_before < before else 0
        return max(thinned, expiry.expire(self.db, appeals_before))

    def overdue_labels(self, now: float) -> dict[int, Source]:
        """Some labels whose message never came. They stay until `drop_waiting`."""
        due = waiting.c.received_at < self.expired_before(now)
        with self.db.read() as connection:
            return {
                row.fingerprint: row.source for row in waiting_labels.read(connection, due, 500)
            }

    def drop_waiting(self, fingerprints: Sequence[int]) -> None:
        with self.db.write() as connection:
            waiting_labels.drop(connection, among(waiting.c.fingerprint, fingerprints))


def no_store(db: Database) -> NoStore:
    return NoStore(
        f"there is no store at {db.name} yet: seed one with {HOW_TO_SEED}, "
        "or set STREAMER_STATE to the folder that holds yours"
    )


def store_url(settings: Settings) -> str:
    return settings.store.get_secret_value() if settings.store else sqlite_url(settings.state)


def sqlite_url(state: Path) -> str:
    return URL.create("sqlite", database=str(state / "streamer.db")).render_as_string()


def make_private(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    if folder.stat().st_mode & 0o077:
        # A mounted volume may belong to another user. The files in it are private all the same.
        with suppress(PermissionError):
            folder.chmod(0o700)


def _set_up(connection: Connection, settings: Settings) -> None:
    migrate.upgrade(connection)
    log.relink_all(connection, time.time())
    if connection.execute(select(counters)).first() is None:
        start = {"last_message": 0, "last_label": 0, "waiting": 0}
        connection.execute(counters.insert().values(secret=secrets.token_bytes(32), **start))
        numbering.start_after(connection, 0)
        task = settings.task.declared() or DEFAULT_TASK
        generations.begin(connection, "new store", time.time(), task, ModelSettings())
