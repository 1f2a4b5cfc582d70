"""Page views beside a writer that holds the lock."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamer.decisions import teaching
from streamer.store import database, roster
from streamer.store.review import lookups, search, upkeep
from streamer.store.store import Store
from streamer.web import grouping
from tests.rules.serving import raid
from tests.web.rig import HAM, OTHER_SPAM, SAMPLE, SPAM, Moderator

PAGES = (
    "/", "/?community=kids", "/?community=", "/find?q=prize", "/find?by=id&q=a", "/messages/1",
    "/history", "/quality", "/rules", "/try", "/docs", "/sign-in", "/readyz", "/metrics",
)  # fmt: skip


@pytest.fixture(params=["sqlite", "postgres"])
def served(request, rig, monkeypatch):
    monkeypatch.setattr(database, "LOCK_SECONDS", 300)  # so that a view that waits never answers
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else None
    return rig.start(broker=False, store=url, web={"port": 0, "kafka": False})


def test_every_page_answers_and_no_two_moderators_get_one_item(served, monkeypatch):
    served.score(a=SPAM, b=OTHER_SPAM)
    served.api.post("/v1/score", json=raid(10)).raise_for_status()
    one, two, three = (served.moderator(name, "admin") for name in ("one", "two", "three"))
    for moderator in (one, two, three):
        moderator.http.post("/unskip", data={"proof": _proof(moderator)}, follow_redirects=False)
    monkeypatch.setattr(roster, "BEAT_SECONDS", 0.0)  # The server's own report waits meanwhile.
    monkeypatch.delattr(upkeep, "attempt")
    with served.store.db.write():
        assert "10 messages" in three.open().text("#raid")
        assert OTHER_SPAM in two.open().text() and SPAM in one.open().text()
        for path in PAGES:
            assert one.open(path).response.status_code == 200, path


def test_every_page_answers_while_a_request_with_the_model_waits_for_the_store(served, monkeypatch):
    served.score(a=SPAM)
    moderator, remember = served.moderator("one"), Store.remember
    waiting, may_go_on = threading.Event(), threading.Event()

    def stalled(*arguments, **more):
        waiting.set(), may_go_on.wait()
        return remember(*arguments, **more)

    monkeypatch.setattr(Store, "remember", stalled)
    with ThreadPoolExecutor(1) as client:
        scoring = client.submit(served.score, b=HAM)
        try:
            assert waiting.wait(60)
            assert SPAM in moderator.open().text()
            for path in PAGES:
                assert moderator.open(path).response.status_code == 200, path
        finally:
            may_go_on.set()
    assert scoring.result()[0]["label"] == "ham"


def test_a_message_that_would_teach_is_offered_once_the_lock_is_free(served, monkeypatch):
    moderator = served.moderator("one")
    served.score(a=HAM)
    monkeypatch.setattr(teaching, "FEW_LABELS", len(SAMPLE) + 1)
    monkeypatch.setattr(upkeep, "WAIT_SECONDS", 0.01)
    with served.store.db.write():
        assert "Nothing for you" in moderator.open().text()
    monkeypatch.setattr(upkeep, "WAIT_SECONDS", 60)
    assert HAM in moderator.open().text()


def test_upkeep_that_finds_the_lock_held_is_left_to_a_later_view(floor, monkeypatch):
    monkeypatch.setattr(upkeep, "WAIT_SECONDS", 0.01)
    floor.arrive(old=SPAM)
    floor.label("one", "spam")
    floor.work()
    floor.tick(86400)  # The decision's rows are spent.
    floor.arrive(a=SPAM)
    floor.arrive(action="allow", a=HAM)
    with floor.store.db.write():
        assert [message.text for message in floor.take("one")] == [SPAM]
    assert [message.text for message in floor.take("one")] == [HAM]


@pytest.mark.parametrize("floor", ["postgres"], indirect=True)
def test_postgresql_notes_an_appeal_against_an_audit_without_the_lock(floor):
    floor.arrive(audit=True, a=SPAM)
    found = search.by_id(floor.store, "a").messages
    with floor.store.db.write():
        lookups.note(floor.store.db, found)
    assert lookups.seqs_among(floor.store.db, found) == {found[0].seq}


def test_moderators_who_ask_at_the_same_moment_get_different_items(floor):
    floor.arrive(audit=True, **{f"m{n}": f"text {n}" for n in range(8)})
    together = threading.Barrier(8)

    def take(name):
        together.wait()
        return grouping.next_group(floor.store, name, floor.now)

    with ThreadPoolExecutor(8) as moderators:
        groups = list(moderators.map(take, "abcdefgh"))
    assert sorted(message.id for (message,) in groups) == [f"m{n}" for n in range(8)]


def test_the_community_filter_holds_until_its_session_ends(rig):
    rig.start(broker=False)
    moderator = Moderator(rig.client(), token := rig.token("one"))
    moderator.open("/find", community="дети; a")
    assert moderator.open("/history").page.css_first("#community").attributes["value"] == "дети; a"
    assert not Moderator(moderator.http, token).page.css("#community")


def _proof(moderator):
    return moderator.page.css_first("[name=proof]").attributes["value"]
