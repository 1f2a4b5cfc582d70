"""The queue, decisions, search and tokens on both databases."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from streamer.errors import UsageError
from streamer.store import erasing, schema
from streamer.store.labels import precedence, undoing
from streamer.store.review import claim_table, claims, decisions, queue, search, tokens
from streamer.web import grouping
from tests.support.label_log import logged
from tests.web.floor import NOW
from tests.web.rig import HAM, OTHER_SPAM, SPAM


def test_moderators_who_ask_at_once_get_different_items(floor):
    floor.arrive(audit=True, **{f"m{n}": f"text {n}" for n in range(4)})
    floor.arrive(label="ham", action="allow", fine=HAM)
    together = threading.Barrier(5)

    def take(name):
        together.wait()
        return [message.id for message in grouping.next_group(floor.store, name, NOW)]

    with ThreadPoolExecutor(5) as pool:
        assert sorted(pool.map(take, "abcde")) == [[], ["m0"], ["m1"], ["m2"], ["m3"]]


def test_flagged_audits_come_first_from_the_oldest_and_then_the_rest_from_the_newest(floor):
    floor.arrive(audit=True, first=SPAM)
    floor.arrive(old=SPAM)
    floor.arrive(audit=True, label="ham", action="allow", harmless=HAM)
    floor.arrive(audit=True, second=SPAM)
    floor.arrive(new=OTHER_SPAM)
    order = ["first", "second", "new", "harmless", "old"]
    assert list(map(floor.ids, "uvwxyz")) == [*([id] for id in order), []]


def answers(floor):
    return [row.truth for row in logged(floor.store, precedence.STANDS) if row.answer]


def test_undo_leaves_an_audit_answered_only_if_it_was_before(floor):
    floor.arrive(audit=True, a=SPAM)
    floor.report("a", "spam", moderator="reporter")
    floor.label("one", "ham")
    floor.work()
    floor.undo("one")
    floor.work()
    assert (answers(floor), floor.ids("one")) == ([], ["a"])
    floor.label("one", "spam")
    floor.work()
    floor.correct("two", "a", "ham")
    floor.work()
    floor.undo("two")
    floor.work()
    assert (answers(floor), floor.ids("two")) == ([b'"spam"'], [])


def test_an_answer_from_the_page_that_is_undone_by_command_waits_again(floor):
    floor.arrive(audit=True, a=SPAM)
    floor.label("one", "ham")
    floor.work()
    undoing.set_undone(floor.store, undoing.Choice(since=0), True, floor.tick())
    assert floor.ids("one") == ["a"]


def test_an_item_stays_claimed_until_it_is_skipped_or_left(floor):
    floor.arrive(a=SPAM)
    (held,) = floor.take("one")
    floor.arrive(b=OTHER_SPAM)
    assert floor.ids("one") == ["a"]
    claims.skip(floor.store.db, "one", [held.seq], floor.now)
    assert (floor.ids("one"), floor.ids("two"), floor.ids("three")) == (["b"], ["a"], [])
    floor.tick(claim_table.CLAIM_SECONDS)
    assert (floor.ids("three"), floor.ids("one")) == (["b"], [])


def test_a_labelled_item_stays_away_however_late_the_worker_is(floor):
    floor.arrive(a=SPAM)
    floor.label("one", "spam")
    floor.tick(86400)
    assert floor.ids("one") == floor.ids("two") == []
    assert queue.length(floor.store.db, 10) == 0
    floor.work()
    assert floor.ids("one") == []
    assert claims.claimed_by(floor.store.db, "one") == []
    assert floor.store.db.count(select(schema.outbox)) == 0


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
    assert [change.label.truth for _ in range(2) for change in floor.undo("one")] == ["ham", "spam"]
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


def test_an_erased_message_leaves_the_claims_and_the_undo_stack(floor):
    floor.arrive(author="u1", a=SPAM, b=OTHER_SPAM)
    floor.label("one", "spam")
    assert floor.ids("one") == ["a"]
    erasing.erase(floor.store, None, "u1", floor.now)
    assert decisions.next_to_undo(floor.store.db, "one", floor.now) is None
    assert floor.ids("one") == []


def test_an_edited_message_waits_under_its_newest_text(floor):
    floor.arrive(a=SPAM, copy=SPAM)
    assert floor.ids("one") == ["copy", "a"]
    floor.arrive(a=OTHER_SPAM)
    floor.arrive(label="ham", action="allow", a=HAM)
    assert floor.ids("one") == ["copy"]
    assert [(m.id, m.text) for m in floor.take("two")] == [("a", HAM)]
    assert queue.length(floor.store.db, 10) == 2
    floor.label("two", "ham")
    floor.work()
    assert (floor.ids("two"), queue.length(floor.store.db, 10)) == ([], 1)


def test_the_newest_text_is_the_one_sent_last_whenever_it_arrives(floor):
    floor.arrive(a=SPAM)
    floor.arrive(label="ham", action="allow", late=60, a=HAM)
    assert [message.text for message in floor.take("one")] == [SPAM]


def test_a_label_on_either_text_of_an_edited_message_ends_its_wait(floor):
    floor.arrive(a=SPAM, b=OTHER_SPAM)
    floor.label("one", "spam")
    floor.arrive(label="ham", action="allow", a=HAM, b=HAM)
    floor.report("a", "ham", revision=2)
    assert (floor.ids("one"), queue.length(floor.store.db, 10)) == ([], 0)


def test_an_audit_is_answered_on_its_own_text_after_an_edit(floor):
    floor.arrive(audit=True, a=SPAM)
    floor.arrive(a=OTHER_SPAM)
    floor.label("one", "spam")
    floor.label("one", "spam")
    assert [(f.revision, f.audit) for f in floor.topic.unread] == [(1, True), (2, False)]


def test_search_takes_any_quotation_mark_or_spacing_for_another(floor):
    floor.arrive(a="You\u2019ve WON a\r\n  “prize”", b="you've won\xa0a prize", c="youve wona")
    floor.arrive(d="Это\nПРИЗ", e="you and they've won")
    expected = {
        "you've": "ba", "you\u2019ve won": "ba", "won a": "ba", 'a "prize"': "a", "won  a p": "b",
        "это приз": "d", "'": "eba", "you won": "",
    }  # fmt: skip
    found = {words: search.by_text(floor.store, words).messages for words in expected}
    assert {words: "".join(m.id for m in each) for words, each in found.items()} == expected


def test_search_takes_an_authors_whole_name_in_any_case(floor):
    for id, author in {"a": "Zoë@Example.org", "b": "ZOË@EXAMPLE.ORG", "c": "U_1 "}.items():
        floor.arrive(author=author, **{id: HAM})
    expected = {"zoë@example.org": "ba", "u_1 ": "c", "zoë": "", "u%": "", "zoë@example.or.": ""}
    found = {name: search.by_author(floor.store, name).messages for name in expected}
    assert {name: "".join(m.id for m in each) for name, each in found.items()} == expected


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
