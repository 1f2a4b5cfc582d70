import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

import pytest
from sqlalchemy import select

from streamer.api.use_cases import UseCases
from streamer.errors import UsageError
from streamer.settings import PolicySettings, Settings
from streamer.store import erasing, migrate, policies, roster, schema
from streamer.store.copying import source
from streamer.store.copying.transfer import copy_store
from streamer.store.database import Database
from streamer.store.messages.expiry import last_seq
from streamer.store.review import tokens
from streamer.store.store import NoStore, Store, store_url
from streamer.store.tables import metadata
from tests.rules.serving import Worker, add_rule, raid
from tests.store.conftest import load_into_postgres
from tests.store.rig import HAM, OTHER_HAM, OTHER_SPAM, SAMPLE, SPAM, VERSION_1, Rig
from tests.support.postgres import fresh_database

ODD_VALUES = {int: 2**31 - 1, float: 0.1 + 0.2, bool: True, str: "é\t\\N\n🙂", bytes: b"\0\xff"}


@pytest.fixture
def new_place(postgres_url, tmp_path):
    """Makes the settings of a place that has no store yet."""
    numbers = count()
    with ExitStack() as stack:

        def new_place(kind):
            url = stack.enter_context(fresh_database(postgres_url)) if kind != "sqlite" else None
            return Settings(state=tmp_path / f"place-{next(numbers)}", store=url)

        yield new_place


@pytest.fixture(params=["sqlite", "postgresql"], ids=["to sqlite", "to postgresql"])
def place(request, tmp_path):
    if request.param == "sqlite":
        return Settings(state=tmp_path / "place")
    return request.getfixturevalue("new_place")(request.param)


def name_of(place):
    return store_url(place) if place.store else str(place.state)


def copy(settings, place, **more):
    return copy_store(settings, name_of(place), **more)


def enrich(rig):
    """Returns a token's secret."""
    rig.seed(SAMPLE[:100])
    add_rule(rig.store, "phrase", "copper kettle", "review", community="chess")
    Worker(rig).serve(*raid(6, community="chess"))
    for id, text in {"spam": SPAM, "ham": HAM, "undone": OTHER_SPAM, "erased": "Ann's"}.items():
        rig.send(id, text, audit=True, author=id, community="chess")
        rig.label(id, "spam" if text != HAM else "ham", moderator="mod-1", audit=True)
    rig.send("ham", OTHER_HAM, author="ham")
    rig.label("ham", None, report=True, reporter="bo")
    rig.label("early", "spam")
    rig.undo(id="undone")
    erasing.erase(rig.store, "erased", None, rig.now)
    policies.adopt(rig.store.db, PolicySettings(communities={"chess": {"threshold": 0.2}}))
    return tokens.create(rig.store, "mod-1", "moderator", rig.now, ("chess",))


def rows_of(store):
    """Every table, but for what a copy is meant to change."""
    apart = "copy_id", "last_message"
    found = {
        name: sorted(
            map(tuple, store.db.rows(select(*(c for c in table.c if c.name not in apart)))),
            key=repr,
        )
        for name, table in metadata.tables.items()
    }
    found["settled_keys"] = sorted(found.pop("new_keys") + found["settled_keys"])
    return found | {"last_message": last_seq(store.db)}


def test_there_and_back_gives_the_same_labels_rules_tokens_and_scores(new_place):
    first, middle, last = map(new_place, ("sqlite", "postgresql", "sqlite"))
    rig = Rig(first)
    with rig.store:
        secret = enrich(rig)
        texts = [{"text": row["text"], "community": "chess"} for row in SAMPLE[100:150]]
        texts += raid(1, community="chess")
        batch = [rig.reader.message(json.dumps({"id": "x"} | m).encode()) for m in texts]
        rows, scores = rows_of(rig.store), UseCases(rig.store, first).preview(batch)
    filled = "labels rules tokens revisions waiting tombstones campaigns reports audits"
    assert all(rows[name] for name in filled.split()) and scores[-1]["rules"]
    for origin, place in ((first, middle), (middle, last)):
        copy(origin, place)
        with Store(place, create=False) as store:
            assert rows_of(store) == rows
            assert UseCases(store, place).preview(batch) == scores
            assert tokens.of_secret(store, secret).communities == ("chess",)


def test_every_column_of_every_table_survives(rig, place):
    """The rows are made from the schema, so a new table is tested too."""
    with rig.store.db.write() as connection:
        for table in metadata.tables.values():
            if table.name not in ("counters", "generations", "workers", "new_keys"):
                full = {c.name: ODD_VALUES[c.type.python_type] for c in table.c}
                bare = {c.name: None if c.nullable else c.type.python_type() for c in table.c}
                connection.execute(table.insert(), [full, bare])
    copy(rig.settings, place)
    with Store(place, create=False) as store:
        assert rows_of(store) == rows_of(rig.store)


def test_work_goes_on_in_the_copy(rig, place):
    enrich(rig)
    first = rig.send("late", OTHER_SPAM)
    copy(rig.settings, place)
    moved = Rig(place)
    with moved.store:
        moved.now = rig.now
        for each in (rig, moved):
            assert each.send("late", OTHER_SPAM) == first
            each.label("late", "spam")
            each.send("early", "its label was waiting")
        assert {"late", "early"} <= {id for id, *_ in moved.standing()}
        assert moved.learnt() == rig.learnt()


def test_it_is_of_one_moment_and_holds_up_no_writer(rig, place):
    enrich(rig)
    before, ids = rows_of(rig.store), count()
    copy(rig.settings, place, progress=lambda _: rig.label(f"n{next(ids)}", "ham", text="new"))
    with Store(place, create=False) as store:
        assert rows_of(store) == before != rows_of(rig.store)


def test_long_texts_make_short_batches(rig, monkeypatch):
    monkeypatch.setattr(source, "BATCH_BYTES", 10_000)
    rig.serve([{"id": n, "text": f"{n} " + "long " * 1200} for n in range(10)])
    batches = source.read_tables(rig.store.db, [schema.messages])
    assert [len(rows) for _, rows in batches if rows] == [2] * 5


def test_the_copy_is_not_the_store_of_the_originals_workers(rig, place):
    now = time.time()
    roster.enrol(rig.store, roster.Holder("worker-1", "host", "place", 1, now, "production"))
    assert copy(rig.settings, place).source_in_use
    with Store(place, create=False) as store:
        assert roster.holders(store) == []
        roster.enrol(store, roster.Holder("worker-2", "host", "other", 1, now, "staging"))
        # With the original's secret, only the location would tell them apart, and two servers
        # may number their databases alike.
        own = roster.store_id(store)
        store.db.execute(schema.counters.update().values(copy_id=None))
        assert own not in (roster.store_id(store), roster.store_id(rig.store))


def test_a_killed_copy_leaves_no_store_and_can_be_run_again(rig, place):
    enrich(rig)
    script = """
import os, sys
from streamer.settings import Settings
from streamer.store.copying.transfer import copy_store
settings = Settings(state=sys.argv[1], store=sys.argv[2])
copy_store(settings, sys.argv[3], lambda rows: rows > 120 and os.kill(os.getpid(), 9))
"""
    places = rig.settings.state, store_url(rig.settings), name_of(place)
    assert subprocess.run([sys.executable, "-c", script, *places]).returncode == -signal.SIGKILL
    with pytest.raises(NoStore):
        Store(place, create=False)
    assert not copy(rig.settings, place).source_in_use
    with Store(place, create=False) as store:
        assert rows_of(store) == rows_of(rig.store)


def test_a_row_that_the_destination_refuses_leaves_nothing_and_is_not_quoted(new_place):
    rig, place = Rig(new_place("sqlite")), new_place("postgresql")
    with rig.store:
        rig.send("m1", HAM)
        rig.store.db.execute(schema.messages.update().values(text="private\0words"))
    with pytest.raises(UsageError, match="nothing was copied") as refusal:
        copy(rig.settings, place)
    assert "private" not in str(refusal.value)
    with pytest.raises(NoStore):
        Store(place, create=False)


def test_a_store_of_the_first_release_is_copied_whole_and_left_as_it_is(settings, place):
    settings.state.mkdir()
    file = shutil.copy(VERSION_1 / "streamer.db", settings.state)
    if settings.store:
        load_into_postgres(file, store_url(settings))
    copy(settings, place)
    with closing(Database(store_url(settings))) as db, db.read() as connection:
        assert migrate.version_of(connection) == "1"
    with Store(place, create=False) as copied, Store(settings) as upgraded:
        for store in (copied, upgraded):  # Each has the time of its own upgrade.
            store.db.execute(schema.counters.update().values(stale_since=None))
        assert copied.counts()[1]["feedback"]
        assert rows_of(copied) == rows_of(upgraded) | {"workers": []}


def test_columns_are_matched_by_name(rig, place):
    rig.send("m1", HAM, author="ann")
    with rig.store.db.write() as connection:
        for change in ("DROP author", "ADD author TEXT DEFAULT 'bo'"):
            connection.exec_driver_sql(f"ALTER TABLE messages {change}")
    copy(rig.settings, place)
    with Store(place, create=False) as store:
        assert store.db.rows(select(*schema.messages.c["author", "text"])) == [("bo", HAM)]


def test_the_source_and_another_store_are_refused(rig, place):
    with pytest.raises(UsageError, match="is the store that is being copied"):
        copy(rig.settings, rig.settings)
    with Store(place) as other:
        before = rows_of(other)
        with pytest.raises(UsageError, match="not empty: it holds a store"):
            copy(rig.settings, place)
        assert rows_of(other) == before


def test_other_files_and_tables_are_refused_and_left_alone(rig):
    settings = rig.settings
    Path("folder").mkdir(mode=0o755)
    Path("folder/notes.txt").write_text("mine")
    with closing(sqlite3.connect("shop.db")) as database:
        database.execute("CREATE TABLE orders (id)")
    paths = Path("folder"), Path("folder/notes.txt"), Path("shop.db")
    before = [(path.stat().st_mode, path.stat().st_mtime_ns) for path in paths]
    for to, said in {
        "folder": "holds notes.txt",
        "sqlite:///folder/notes.txt": "no database",
        "sqlite:///shop.db": "holds orders",
    }.items():
        with pytest.raises(UsageError, match=said):
            copy_store(settings, to)
    assert [(path.stat().st_mode, path.stat().st_mtime_ns) for path in paths] == before


def test_the_files_are_private(rig):
    Path("open").mkdir(mode=0o755)
    for to in ("open", "sqlite:///new/store.db"):
        copy_store(rig.settings, to)
    paths = "open", "open/streamer.db", "new", "new/store.db"
    assert [Path(path).stat().st_mode & 0o077 for path in paths] == [0] * 4


def test_nothing_is_made_if_there_is_no_store(settings):
    with pytest.raises(NoStore):
        copy_store(settings, "new")
    assert not (Path("new").exists() or settings.state.exists())
