"""An erasure rewrites the tables in steps, between which the store is in use."""

import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest
from sqlalchemy import make_url, select, text

from streamer.errors import Unavailable
from streamer.store import database, erasing, schema
from streamer.store.rewriting import rewriter, steps
from streamer.store.rewriting.rewriter import Rewriter
from tests.store.rig import HAM, SPAM
from tests.store.test_copying import rows_of
from tests.store.test_schema import definitions

SECRET = "zebra-crossing-7731"
on_postgres = pytest.mark.parametrize("settings", ["postgresql"], indirect=True)
on_sqlite = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(steps, "_FIRST_SIZE", 7)


def fill(rig):
    rig.serve([{"id": f"m{n}", "text": f"{SPAM} {n}", "author": f"u{n % 3}"} for n in range(60)])
    rig.deliver(*(rig.record(f"m{n}", "spam") for n in range(0, 60, 2)))
    rig.label("early", "ham")


def shape(rig):
    with rig.store.db.read() as connection:
        return definitions(connection)


def between_steps(monkeypatch, action):
    class Interrupted(steps.Pace):
        def step(self, transaction):
            self.size = 20
            action()
            return super().step(transaction)

    monkeypatch.setattr(rewriter, "Pace", Interrupted)


def test_the_rows_and_the_schema_are_as_they_were(open_released):
    rig = open_released("streamer.db")
    fill(rig)
    before = rows_of(rig.store), shape(rig)
    erasing.scrub(rig.store)
    assert (rows_of(rig.store), shape(rig)) == before
    if rig.store.db.is_sqlite:
        assert rig.store.db.values(text("PRAGMA integrity_check")) == ["ok"]


def test_what_changes_meanwhile_is_kept(rig, open_rig, monkeypatch):
    fill(rig)
    other, numbers, latest = open_rig(), count(), {}

    def change():
        n = next(numbers)
        other.send(f"new{n}", HAM, author=f"new{n}")
        for id in (f"m{n}", f"m{59 - n}"):
            other.label(id, "ham")
        gone = schema.messages.c.id.in_([f"m{20 + n}", f"m{n - 1}"])
        other.store.db.execute(schema.messages.delete().where(gone))
        latest.update(rows_of(other.store))

    between_steps(monkeypatch, change)
    erasing.scrub(rig.store)
    assert next(numbers) > 5
    assert rows_of(other.store) == latest
    assert other.send("new0", SPAM)["revision"] == 2


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_rewrite_that_stops_half_way_is_finished_by_the_next(rig, monkeypatch, is_killed):
    fill(rig)
    before, turns = shape(rig), count()

    def interrupt():
        if next(turns) == 2:
            if is_killed:
                patched.setattr(Rewriter, "_drop_twins", lambda *_: None)
            raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        between_steps(patched, interrupt)
        erasing.scrub(rig.store)
    assert (shape(rig) == before) != is_killed
    rig.send("later", HAM)
    rows = rows_of(rig.store)
    erasing.scrub(rig.store)
    assert (rows_of(rig.store), shape(rig)) == (rows, before)


def test_two_erasures_at_once_both_finish(rig, open_rig):
    fill(rig)
    rows = rows_of(rig.store)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(erasing.scrub, [rig.store, open_rig().store]))
    assert rows_of(rig.store) == rows


def test_an_author_with_many_ids_is_erased_in_steps(rig):
    fill(rig)
    erased = erasing.erase(rig.store, None, "u0", rig.now)
    assert (erased.messages, erased.labels) == (20, 10)
    assert set(rig.store.db.values(select(schema.messages.c.author))) == {"u1", "u2"}
    assert len(rig.standing()) == 20


@pytest.mark.parametrize("last_write", range(2, 7))
def test_an_interrupted_erasure_is_finished_by_the_next(rig, monkeypatch, last_write):
    """A seed's row and the stored spelling of an address are found only through the messages."""
    monkeypatch.setattr(steps, "_FIRST_SIZE", 1)
    first, _, last = ids = sorted("abc", key=rig.store.keys.of_id)
    rig.seed([{"id": last, "text": f"{SPAM} {first}", "label": "spam"}])
    rig.serve([{"id": id, "text": f"{SPAM} {id}", "author": "Bob@Example.org"} for id in ids])
    write, writes = rig.store.db.write, count(1)

    def interrupted(**options):
        if next(writes) > last_write:
            raise KeyboardInterrupt
        return write(**options)

    with monkeypatch.context() as patched, suppress(KeyboardInterrupt):
        patched.setattr(rig.store.db, "write", interrupted)
        erasing.erase(rig.store, None, "bob@example.org", rig.now)
    erasing.erase(rig.store, None, "bob@example.org", rig.now)
    assert [rig.count(t) for t in (schema.messages, schema.labels, schema.authors)] == [0, 0, 0]


def holds_the_secret(rig):
    # In another process: closing a file here would drop the locks that SQLite holds on it.
    return not subprocess.run(["grep", "-rqF", SECRET, rig.settings.state]).returncode


@on_sqlite
def test_the_stray_copies_that_zeroing_leaves_are_gone(rig):
    chance, db = random.Random(0), rig.store.db
    texts, seqs = schema.messages.c.text, list(range(1, 4001))
    rig.serve([{"id": n, "text": f"{SECRET * (n % 4 == 0)} {HAM}"} for n in seqs])
    chance.shuffle(seqs)
    # Rows that grow push their neighbours into other pages.
    growing = (schema.messages.update().where(schema.messages.c.seq == seq) for seq in seqs)
    db.execute(*(each.values(channel="y" * chance.randrange(900)) for each in growing))
    db.execute(schema.messages.delete().where(texts.contains(SECRET)))
    with db.connect() as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
    assert not db.count(select(texts).where(texts.contains(SECRET)))
    assert holds_the_secret(rig)
    erasing.scrub(rig.store)
    assert not holds_the_secret(rig)


@on_sqlite
def test_what_the_first_release_left_in_free_pages_is_gone(open_released):
    rig = open_released(
        "streamer.db",
        "PRAGMA secure_delete = OFF",
        f"CREATE TABLE spare AS SELECT '{SECRET}' || hex(zeroblob(3000)) FROM labels",
        "DROP TABLE spare",
    )
    erasing.scrub(rig.store)
    assert not holds_the_secret(rig)


@on_postgres
def test_a_reader_from_before_the_copy_ended_stops_the_swap(rig, open_rig, monkeypatch):
    fill(rig)
    monkeypatch.setattr(database, "LOCK_SECONDS", 0.5)
    with open_rig().store.db.read() as reader:
        between_steps(monkeypatch, lambda: reader.execute(select(schema.counters)))
        with pytest.raises(Unavailable, match="older transaction"):
            erasing.scrub(rig.store)
        assert len(reader.execute(select(schema.messages)).all()) == 60


@on_postgres
@pytest.mark.parametrize(
    ("addition", "question"),
    [
        ("CREATE INDEX own ON messages (author)", "SELECT indexdef FROM pg_indexes"),
        ("CREATE VIEW own AS SELECT id FROM messages", "SELECT * FROM own"),
        ("CREATE PUBLICATION own FOR TABLE labels", "SELECT tablename FROM pg_publication_tables"),
        ("CREATE POLICY own ON messages USING (true)", "SELECT tablename FROM pg_policies"),
        (
            "CREATE ROLE {role}; GRANT SELECT, INSERT ON messages TO {role}; "
            "ALTER TABLE labels OWNER TO {role}, SET (fillfactor = 80)",
            "SELECT (relname, relowner, relacl, reloptions) FROM pg_class",
        ),
        (
            "CREATE ROLE {role}; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {role}, PUBLIC",
            "SELECT has_table_privilege(current_database(), oid, 'SELECT') FROM pg_class",
        ),
        ("SELECT", "SELECT (attname, attstattarget) FROM pg_attribute WHERE attname = 'text'"),
    ],
)
def test_what_an_administrator_added_is_kept(rig, addition, question):
    fill(rig)
    db, role = rig.store.db, make_url(rig.settings.store.get_secret_value()).database
    question = question.replace("pg_class", "pg_class WHERE relname IN ('messages', 'labels')")
    db.execute(text(addition.format(role=role)))
    before = sorted(map(str, db.values(text(question))))
    erasing.scrub(rig.store)
    assert sorted(map(str, db.values(text(question)))) == before != []


@on_postgres
def test_a_plain_table_is_never_locked_for_its_whole_rewrite(rig, monkeypatch):
    copied = []
    original = Rewriter._copy
    monkeypatch.setattr(Rewriter, "_copy", lambda *a: (copied.append(a[1]), original(*a)))
    erasing.scrub(rig.store)
    assert copied == list(schema.ERASABLE)
