"""The queue, decisions, search and tokens on both databases. The tests play the worker, so that
they choose when it reads each label."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from streamer.errors import UsageError
from streamer.events import Feedback
from streamer.intake.reader import Incoming
from streamer.learning.example import NO_SIGNALS
from streamer.learning.judge import Judgement
from streamer.settings import Settings
from streamer.store import decisions, erasing, queue, schema, search, tokens
from streamer.store.joining import Source, Submission
from streamer.store.store import Store
from streamer.text.document import Document
from streamer.web import grouping, labelling
from streamer.web.desk import Desk
from tests.web.rig import HAM, OTHER_SPAM, SPAM

NOW = 1_800_000_000.0


class Topic:
    def __init__(self):
        self.unread, self.offset = [], 0

    def deliver(self, topic, records, timeout):
        self.unread += [Feedback.model_validate_json(value) for _, value in records]
        return {}


class Floor:
    def __init__(self, settings, store):
        self.store, self.topic, self.now = store, Topic(), NOW
        self.desk = Desk(settings, store, None, self.topic)

    def tick(self, seconds=1):
        self.now += seconds
        return self.now

    def arrive(self, audit=False, label="spam", action="review", author=None, **texts):
        batch = [Incoming(id, Document(text), author) for id, text in texts.items()]
        said = {"label": label, "score": 0.9, "action": action, "audit": audit, "models": {}}
        n = len(batch)
        beside = [NO_SIGNALS] * n, [label == "spam"] * n, [0.1 if audit else None] * n, [None] * n
        judged = Judgement([{"id": id, "revision": 1, **said} for id in texts], *beside)
        keys = self.store.keys.of_ids(texts).tolist()
        self.store.remember(batch, keys, [self.now] * n, judged, self.now)

    def take(self, moderator):
        return grouping.next_group(self.store, moderator, self.tick())

    def ids(self, moderator):
        return [message.id for message in self.take(moderator)]

    def label(self, moderator, truth):
        labelling.label(self.desk, moderator, self.take(moderator), truth, self.tick(), True)

    def correct(self, moderator, id, truth):
        found = search.by_id(self.store, id).messages
        labelling.label(self.desk, moderator, found, truth, self.tick(), False)

    def undo(self, moderator):
        decision = decisions.latest(self.store, moderator, self.now)
        return labelling.undo(self.desk, moderator, decision, self.tick())

    def report(self, id, label, ahead=0, **more):
        stamp = datetime.fromtimestamp(self.tick() + ahead, UTC)
        self.topic.unread.append(Feedback(id=id, label=label, timestamp=stamp, **more))
        self.work()

    def work(self, most=None):
        due = self.topic.unread[:most]
        del self.topic.unread[:most]
        for feedback in due:
            self.topic.offset += 1
            source = Source("feedback", 0, self.topic.offset, self.now, None, b"")
            self.store.submit([Submission(feedback, source)], self.now)

    def standing(self, id):
        rows = search.history(self.store, id=id)[0]
        return [(r.truth, r.learn) for r in rows if r.status in ("stands", "metrics only")]


@pytest.fixture(params=["sqlite", "postgres"])
def floor(request, tmp_path):
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else None
    settings = Settings(state=tmp_path / "state", store=url)
    with Store(settings) as store:
        yield Floor(settings, store)


def test_moderators_who_ask_at_once_get_different_items(floor):
    floor.arrive(audit=True, **{f"m{n}": f"text {n}" for n in range(4)})
    floor.arrive(label="ham", action="allow", fine=HAM)
    together = threading.Barrier(5)

    def take(name):
        together.wait()
        return [message.id for message in grouping.next_group(floor.store, name, NOW)]

    with ThreadPoolExecutor(5) as pool:
        assert sorted(pool.map(take, "abcde")) == [[], ["m0"], ["m1"], ["m2"], ["m3"]]


def test_audits_come_first_from_the_oldest_and_then_the_rest_from_the_newest(floor):
    floor.arrive(audit=True, first=SPAM)
    floor.arrive(old=SPAM)
    floor.arrive(audit=True, label="ham", action="allow", second=HAM)
    floor.arrive(new=OTHER_SPAM)
    assert list(map(floor.ids, "vwxyz")) == [["first"], ["second"], ["new"], ["old"], []]


def test_an_item_stays_in_hand_until_it_is_skipped_or_left(floor):
    floor.arrive(a=SPAM)
    (held,) = floor.take("one")
    floor.arrive(b=OTHER_SPAM)
    assert floor.ids("one") == ["a"]
    queue.skip(floor.store, "one", [held.seq], floor.now)
    assert (floor.ids("one"), floor.ids("two"), floor.ids("three")) == (["b"], ["a"], [])
    floor.tick(queue.HOLD_SECONDS)
    assert (floor.ids("three"), floor.ids("one")) == (["b"], [])


def test_a_labelled_item_stays_away_however_late_the_worker_is(floor):
    floor.arrive(a=SPAM)
    floor.label("one", "spam")
    floor.tick(86400)
    assert floor.ids("one") == floor.ids("two") == []
    assert queue.length(floor.store, 10) == 0
    floor.work()
    assert floor.ids("one") == []
    with floor.store.db.read() as connection:
        assert connection.execute(select(schema.leases)).all() == []


@pytest.mark.parametrize("audit", [False, True])
@pytest.mark.parametrize("read_before_undo", [0, 1])
def test_an_undone_item_returns_whenever_the_worker_reads(floor, audit, read_before_undo):
    floor.arrive(audit=audit, a=SPAM)
    floor.label("one", "ham")
    floor.work(read_before_undo)
    floor.undo("one")
    for _ in range(3):
        assert (floor.ids("two"), floor.ids("one")) == ([], ["a"])
        floor.work(1)
    assert floor.standing("a") == []
    floor.label("one", "spam")
    floor.work()
    assert (floor.ids("one"), floor.standing("a")) == ([], [(b'"spam"', True)])


def test_undo_steps_back_through_labels_that_no_worker_has_read(floor):
    floor.arrive(a=SPAM)
    floor.report("a", "spam", learn=False)
    floor.correct("one", "a", "ham")
    floor.correct("one", "a", "spam")
    assert [change.said.truth for _ in range(2) for change in floor.undo("one")] == ["ham", "spam"]
    floor.work()
    assert (floor.standing("a"), floor.ids("one")) == ([(b'"spam"', False)], [])


def test_undo_leaves_a_later_label_by_someone_else(floor):
    floor.arrive(a=SPAM)
    floor.label("one", "spam")
    floor.report("a", "spam", moderator="two")
    assert floor.undo("one") == []
    floor.work()
    assert (floor.standing("a"), floor.ids("one")) == ([(b'"spam"', True)], [])


def test_a_correction_outranks_a_label_from_a_fast_clock(floor):
    floor.arrive(a=SPAM)
    floor.report("a", "spam", ahead=3600)
    floor.correct("one", "a", "ham")
    floor.work()
    assert floor.standing("a") == [(b'"ham"', True)]


def test_only_the_queue_answers_an_audit(floor):
    floor.arrive(audit=True, a=SPAM)
    floor.correct("one", "a", "spam")
    floor.label("two", "spam")
    assert [(sent.moderator, sent.audit) for sent in floor.topic.unread] == [
        ("one", False),
        ("two", True),
    ]


def test_a_group_holds_like_texts_with_one_verdict_and_no_audit(floor):
    floor.arrive(audit=True, audited=SPAM)
    floor.arrive(label="ham", unsure=SPAM)
    floor.arrive(other=OTHER_SPAM, same=SPAM, loud=f"{SPAM.upper()} 4471", first=SPAM)
    assert (floor.ids("one"), floor.ids("two")) == (["audited"], ["first", "loud", "same"])


def test_a_long_text_is_grouped_only_with_its_exact_copies(floor):
    start = SPAM * 100
    floor.arrive(a=f"{start} one", other=f"{start} two", b=f"{start} one", c=" ", d=" ", e=SPAM)
    assert list(map(floor.ids, "vwxyz")) == [["e"], ["d"], ["c"], ["b", "a"], ["other"]]


def test_an_erased_message_leaves_the_hand_and_the_undo(floor):
    floor.arrive(author="u1", a=SPAM, b=OTHER_SPAM)
    floor.label("one", "spam")
    assert floor.ids("one") == ["a"]
    erasing.erase(floor.store, None, "u1", floor.now)
    assert decisions.latest(floor.store, "one", floor.now) is None
    assert floor.ids("one") == []


def test_search_takes_text_literally_and_in_any_case(floor):
    floor.arrive(a="100% FREE_gift", b="1000 free gift", c="ПРИЗ [a*b]^? \\ Été", d="приз ab")
    expected = {
        "0% free_": "a", "FREE": "ba", "%": "a", "'; --": "", "\\": "c", "Приз": "dc",
        "приз [A*B]^? \\": "c", "приз *": "", "приз .": "", "éTÉ": "c",
        "[a*b]^? \\ é": "c", "]^? \\ é": "c", "*é": "", "?é": "",
    }  # fmt: skip
    found = {words: search.by_text(floor.store, words).messages for words in expected}
    assert {words: "".join(m.id for m in each) for words, each in found.items()} == expected


def test_search_goes_on_from_where_it_stopped(floor, monkeypatch):
    monkeypatch.setattr(search, "SLICE", 40)
    monkeypatch.setattr(search, "SCAN_SECONDS", 0)
    floor.arrive(author="u1", **{f"a{n}": "hello" for n in range(30)})
    floor.arrive(author="u10", **{f"b{n}": "hello" for n in range(50)})
    pages = [search.by_author(floor.store, "u1")]
    while pages[-1].older:
        pages.append(search.by_author(floor.store, "u1", pages[-1].older))
    assert [len(page.messages) for page in pages] == [0, 25, 5]
    assert [m.id for page in pages for m in page.messages] == [f"a{n}" for n in range(30)][::-1]
    monkeypatch.setattr(search, "SCAN_SECONDS", 600)
    assert search.by_author(floor.store, "u1", 10**18) == pages[1]
    assert search.by_author(floor.store, "nobody") == search.Found([])


def test_history_pages_through_one_moderators_labels(floor):
    floor.arrive(**{f"m{n}": "hello" for n in range(28)})
    for n in range(28):
        floor.report(f"m{n}", "ham", moderator="one" if n else "two")
    _, older = search.history(floor.store, moderator="one")
    rest, end = search.history(floor.store, older, "one")
    assert ([row.message_id for row in rest], end) == (["m2", "m1"], None)


def test_tokens_and_sessions_are_stored_hashed_and_end(floor):
    store = floor.store
    secret = tokens.create(store, "Zoë", "moderator", NOW)
    session = tokens.open_session(store, f" {secret}\n", NOW)
    with store.db.read() as connection:
        kept = str([connection.execute(select(t)).all() for t in (schema.tokens, schema.sessions)])
    assert secret not in kept and session not in kept
    assert tokens.of_session(store, session, NOW).name == "Zoë"
    assert tokens.of_session(store, session, NOW + tokens.SESSION_SECONDS) is None
    for refused in ("ZOË", "api:forum", ""):
        with pytest.raises(UsageError):
            tokens.create(store, refused, "client", NOW)
    tokens.revoke(store, "Zoë", NOW)
    tokens.create(store, "Zoë", "client", NOW)
    assert tokens.of_secret(store, secret) is tokens.of_session(store, session, NOW) is None
    assert tokens.create_first(store, NOW) is None
