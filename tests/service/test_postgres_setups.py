"""PostgreSQL as people have it: behind PgBouncer, and in encodings other than UTF-8."""

import subprocess

import pytest
from sqlalchemy import NullPool, create_engine, inspect, make_url, text

from streamer.errors import Unavailable, UsageError
from streamer.settings import Settings
from streamer.store import database as database_module
from streamer.store import erasing
from streamer.store.database import Database
from streamer.store.store import Store
from tests.service.rig import one_client
from tests.service.test_undo_and_erasure import SECRET, files_with_the_secret
from tests.store.rig import Rig as StoreRig
from tests.support.kafka_fixtures import missing
from tests.support.postgres import binaries, fresh_database, pgbouncer, pgbouncer_binary

ANY_TEXT = "café, привет, 你好 🙂"


@pytest.fixture
def pooled_url(postgres, postgres_url):
    if not pgbouncer_binary():
        missing("PgBouncer is not installed")
    with pgbouncer(postgres_url) as url:
        yield url


@pytest.fixture
def pooled(pooled_url, tmp_path, monkeypatch):
    monkeypatch.setattr(database_module, "LOCK_SECONDS", 1)
    with Store(Settings(state=tmp_path / "state", store=pooled_url)) as store:
        yield store


@one_client
def test_a_worker_and_the_commands_work_through_pgbouncer(pooled_url, rig, request):
    rig.change(store=pooled_url)
    rig.seed()
    rig.create_topics()
    rig.start(kafka={"batch_size": 10})
    rig.send_traffic(100)
    rig.assert_consistent()
    assert rig.command("labels", "undo", "--id", "m0", "--yes")["undone"]
    rig.send([{"id": "gone", "text": f"{SECRET} {ANY_TEXT}"}])
    rig.label([{"id": "gone", "label": "spam"}])
    rig.settle()
    assert files_with_the_secret(rig, request)
    assert rig.command("forget", "--id", "gone")["labels"] == 1
    assert files_with_the_secret(rig, request) == []


@pytest.mark.parametrize("transaction", [Database.read, Database.write])
def test_every_transaction_has_its_time_limits_through_pgbouncer(pooled, transaction):
    names = "lock_timeout", "idle_in_transaction_session_timeout"
    with transaction(pooled.db) as connection:
        assert [connection.scalar(text(f"SHOW {name}")) for name in names] == ["1s", "2min"]


def test_a_writer_gives_up_waiting_for_another_through_pgbouncer(pooled):
    with pooled.db.write(), pytest.raises(Unavailable, match="lock timeout"), pooled.db.write():
        pass


def test_an_erasure_gives_up_waiting_for_a_table_through_pgbouncer(pooled):
    # Waiting for this lock holds up every worker. The holder has no snapshot to wait for.
    with pooled.db.read() as holder:
        holder.execute(text("LOCK messages IN ACCESS SHARE MODE"))
        with pytest.raises(Unavailable, match="lock timeout"):
            erasing.scrub(pooled)


def test_an_erasure_by_another_user_names_the_owner(postgres, postgres_url, tmp_path):
    role = make_url(postgres_url).database
    with Store(Settings(state=tmp_path, store=postgres_url)) as store, store.db.write() as owner:
        owner.execute(text(f"CREATE ROLE {role} LOGIN IN ROLE pg_read_all_data, pg_write_all_data"))
    url = make_url(postgres_url).set(username=role).render_as_string()
    with (
        Store(Settings(state=tmp_path, store=url)) as store,
        pytest.raises(UsageError, match="as the owner of the table messages"),
    ):
        erasing.scrub(store)


def test_the_clients_encoding_is_always_utf8(postgres_url, tmp_path, monkeypatch):
    monkeypatch.setenv("PGCLIENTENCODING", "LATIN1")
    rig = StoreRig(Settings(state=tmp_path, store=postgres_url))
    with rig.store:
        rig.send("m", ANY_TEXT)
        rig.label("m", "ham")
        assert rig.standing() == [("m", ANY_TEXT, "ham")]


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_another_encoding_is_refused_untouched(postgres, tmp_path, encoding):
    with fresh_database(postgres.url, encoding) as url:
        with pytest.raises(UsageError, match=f"{encoding}.*createdb.*pg_dump"):
            Store(Settings(state=tmp_path, store=url))
        assert inspect(plain_engine(url)).get_table_names() == []


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_store_in_another_encoding_moves_whole_with_pg_dump(
    postgres, postgres_url, tmp_path, encoding
):
    def copy(source, target):
        source, target = (url.replace("+psycopg", "") for url in (source, target))
        dump = subprocess.check_output([binaries() / "pg_dump", "--dbname", source])
        psql = [binaries() / "psql", "--dbname", target, "--set", "ON_ERROR_STOP=1"]
        subprocess.run(psql, input=dump, check=True, stdout=subprocess.DEVNULL)

    rig = StoreRig(Settings(state=tmp_path, store=postgres_url))
    with rig.store:
        rig.label("m", "ham", text="déjà vu")
    with fresh_database(postgres.url, encoding) as old, fresh_database(postgres.url) as new:
        copy(postgres_url, old)
        copy(old, new)
        rig = StoreRig(Settings(state=tmp_path, store=new))
        with rig.store:
            rig.label("n", "ham", text=ANY_TEXT)
            assert rig.standing() == [("m", "déjà vu", "ham"), ("n", ANY_TEXT, "ham")]


def plain_engine(url):
    return create_engine(url, poolclass=NullPool, client_encoding="utf8")
