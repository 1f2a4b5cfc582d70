from pathlib import Path

import pytest
from sqlalchemy import create_engine, make_url

from tests.cli.conftest import lines
from tests.store.rig import HAM, SPAM
from tests.support.kafka_fixtures import missing
from tests.support.kafka_server import free_port
from tests.support.postgres import pgbouncer, pgbouncer_binary

MESSAGES = lines({"id": "1", "text": SPAM}, {"id": "2", "text": HAM})


def test_a_store_moves_through_a_pooler_and_back(streamer, seeded, postgres_url, monkeypatch):
    if not pgbouncer_binary():
        missing("PgBouncer is not installed")
    scores = streamer("score", stdin=MESSAGES).out
    with pgbouncer(postgres_url) as pooled, monkeypatch.context() as patch:
        url = make_url(pooled).set(password="hunter2").render_as_string(hide_password=False)
        there = streamer("copy", url)
        assert "0 messages and 100 labels" in there.out and "kafka.group" in there.err
        patch.setenv("STREAMER_STORE", url)
        back = streamer("copy", "back", "--json")
    assert back.json["rows"]["labels"] == 100 and "hunter2" not in f"{there}{back}"
    assert scores and streamer("score", "--state", "back", stdin=MESSAGES).out == scores


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter2@127.0.0.1:{port}/name",
        "postgresql://ann:a@hunter2@127.0.0.1:{port}/name",
        "postgresql://ann:hunter2/name",
        "postgresql:/ann:hunter2@127.0.0.1/name",
        "postgresql//ann:hunter2@127.0.0.1/name",
        "postgresql//127.0.0.1/name",
        "ann.b:a/hunter2@127.0.0.1/name",
        "postgresql://127.0.0.1:{port}/name?password=a&hunter2=b",
        "postgresql://ann:hunter2@127.0.0.1:{port}/name?sslmod=require",
        "postgresql://ann:x@y?hunter2=z@127.0.0.1/name",
        "mysql://ann:hunter2@127.0.0.1/name",
        "host=127.0.0.1 password=hunter2",
    ],
)
def test_a_bad_url_shows_no_password_and_makes_no_folder(streamer, seeded, url):
    ran = streamer("copy", url.format(port=free_port()))
    assert ran.code and ran.err.startswith("streamer: ") and "hunter2" not in str(ran)
    assert list(Path().iterdir()) == [seeded]


@pytest.mark.parametrize("start", ["postgresql://", '"postgresql://', "postgresql//", ""])
def test_a_url_given_as_the_state_folder_is_refused_unseen(streamer, start):
    ran = streamer("bootstrap", "--starter", "spam", "--state", f"{start}ann:a/hunter2@db/name")
    assert "STREAMER_STORE" in ran.refusal and "hunter2" not in str(ran)
    assert not list(Path().iterdir())


def test_a_misspelt_option_gets_a_hint(streamer, seeded):
    assert "sslmode" in streamer("copy", "postgresql://127.0.0.1/name?sslmod=require").refusal


def test_a_user_who_may_not_create_tables_is_told_so(streamer, seeded, postgres_url):
    url = make_url(postgres_url)
    engine = create_engine(url, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE ROLE {url.database} LOGIN PASSWORD 'hunter2'")
        connection.exec_driver_sql("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
        guest = url.set(username=url.database, password="hunter2")
        ran = streamer("copy", guest.render_as_string(hide_password=False))
        connection.exec_driver_sql(f"DROP ROLE {url.database}")
    engine.dispose()
    assert "nothing was copied" in ran.refusal and "permission denied" in ran.refusal
