"""People who quote a message to report it, and spammers who forge that."""

from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.decisions import quoting
from streamer.decisions.quoting import MAX_REPEATS
from streamer.decisions.word_pairs import WordPairs, sample_of_pairs
from streamer.store.messages import quoted
from streamer.text.document import Document
from streamer.text.quotes import comparable, own_words
from streamer.verdict import Served
from tests.learning.made import SEEDS, example, taught
from tests.rules.serving import Worker, add_rule
from tests.store.rig import HAM, SAMPLE, fixed_judge

SPAM = "WINNER! Claim your FREE prize now, click here to get your cash reward"
OWN = "thanks, can someone look at this"
REPORT = f"> {SPAM}\n\n{OWN}"


@pytest.fixture
def worker(rig):
    return Worker(rig, block_threshold=0.5, raids=False)


def by(author, text, **more):
    return {"author": author, "text": text, **more}


def outcome(worker, *messages):
    verdict = worker.serve(*messages)[-1]
    return verdict["action"], verdict.get("quote")


@pytest.mark.parametrize(
    "report",
    [
        REPORT,
        f"{OWN}\n>>> {SPAM}",
        f"&gt; {SPAM}\n{OWN}",
        f"> winner! claim your **free** prize now,\n> click here to get your cash\n\n{OWN}",
    ],
)
def test_a_quote_of_anothers_message_does_not_count(worker, report):
    assert outcome(worker, by("a", SPAM)) == ("block", None)
    (verdict,) = worker.serve(by("b", report))
    assert (verdict["action"], verdict["quote"]) == ("allow", "excused")
    assert verdict["score"] == worker.serve(by("c", OWN))[0]["score"]


@pytest.mark.parametrize(
    "form", ["> <@a:example.org> {}\n", "> a: {}\n", '[quote="a, post:1, topic:4"]\n{}\n[/quote]']
)
def test_a_quote_may_name_its_author(worker, form):
    assert outcome(worker, by("a", SPAM), by("b", f"{form.format(SPAM)}\n{OWN}")) == (
        "allow",
        "excused",
    )


@pytest.mark.parametrize("form", ["> thanks [quote={}]", "[quote {}]thanks[/quote]"])
def test_nothing_can_ride_in_a_quotes_marks(worker, form):
    assert outcome(worker, by("a", HAM), by("b", form.format(SPAM)))[0] == "block"


def test_only_whole_words_and_emoji_are_a_quote():
    assert comparable("> ass") not in comparable("great class today")
    assert comparable("> great 🖕") not in comparable("great class today")
    assert comparable("> 傻逼") in comparable("你是傻逼吧")


def test_the_message_may_be_earlier_in_the_batch_or_far_back(worker, monkeypatch):
    assert outcome(worker, by("a", SPAM), by("b", REPORT)) == ("allow", "excused")
    monkeypatch.setattr(quoted, "SLICE", 7)
    monkeypatch.setattr(quoted, "MOST_OF_A_SLICE", 2)
    monkeypatch.setattr(quoted, "SCAN_SECONDS", 60)
    worker.serve(*[by("d", "a winner was found")] * 10, *[HAM] * 20)
    assert outcome(worker, by("c", REPORT)) == ("allow", "excused")


def test_a_message_that_only_shares_a_word_is_folded_once(worker, monkeypatch):
    other, folded = f"the winner of the raffle is {uuid4()}", []
    monkeypatch.setattr(quoting, "comparable", lambda text: folded.append(text) or comparable(text))
    worker.serve(by("a", other))
    for author in "bcd":
        assert outcome(worker, by(author, REPORT)) == ("review", "counted")
    assert folded.count(other) == 1


@given(st.lists(st.sampled_from(["a", "b", "ab", "傻", "🖕"]), max_size=60), st.integers(0, 20))
def test_word_pairs_never_rule_out_a_stretch_of_the_text(words, start):
    text, quote = " ".join(words), " ".join(words[start : start * 3])
    assert WordPairs(1000).may_have(text, lambda: text, sample_of_pairs(quote))


def test_word_pairs_forget_the_text_that_was_asked_about_longest_ago():
    pairs, read = WordPairs(room=700), []
    for text in ("a b", "c d", "a b", "e f", "a b", "c d"):
        assert not pairs.may_have(text, lambda t=text: read.append(t) or t, sample_of_pairs("b a"))
    assert read == ["a b", "c d", "e f", "c d"]


def test_a_mail_may_quote_a_mail(worker):
    worker.serve({"email": f"From: a@example.org\nSubject: hi\n\n{SPAM}"})
    reply = {"email": f"From: b@example.org\nSubject: hi\n\n{OWN}\n\n> {SPAM}"}
    assert worker.serve(reply)[0]["quote"] == "excused"


@pytest.mark.parametrize(
    "earlier",
    [
        [],
        [by("b", SPAM)],
        [by("a", SPAM, community="another")],
        [by("a", REPORT)],
        [by("a", f"> {SPAM}")],
        [by("a", SPAM[:40])],
        [by("a", SPAM), *[by("b", REPORT)] * MAX_REPEATS],
    ],
    ids=[
        "forged",
        "their own",
        "elsewhere",
        "only quoted",
        "bare",
        "added to",
        "repeated",
    ],
)
def test_any_other_quote_is_read_and_never_blocked(worker, earlier):
    for message in earlier:
        worker.serve(message)
    assert outcome(worker, by("b", REPORT)) == ("review", "counted")


@pytest.mark.parametrize("quoting", ["> {}\n", "[quote]{}[/quote]"])
def test_a_report_may_be_quoted_whole(worker, quoting):
    report = f"{quoting.format(SPAM)}{OWN}"
    nested = quoting.format(report.replace("\n", "\n> "))
    replies = by("b", report), by("c", f"{nested}\n{HAM}")
    assert outcome(worker, by("a", SPAM), *replies) == ("allow", "excused")


def test_a_quote_with_a_flagged_link_counts(worker):
    text = f"{SPAM} http://parcel-fee.example"
    assert outcome(worker, by("a", text), by("b", f"> {text}\n\n{OWN}")) == ("review", "counted")


def test_a_quote_is_no_cover_for_ones_own_words(worker):
    assert outcome(worker, by("a", HAM), by("b", f"> {HAM}\n\n{SPAM}"))[0] == "block"


def test_rules_and_raids_read_an_excused_quote(rig):
    worker = Worker(rig)
    verdicts = worker.serve(by("a", SPAM), *(by(f"b{n}", REPORT) for n in range(9)))
    assert verdicts[-1]["quote"] == "excused" and "campaign" in verdicts[-1]
    add_rule(rig.store, "phrase", "cash reward")
    assert outcome(Worker(rig, raids=False), by("c", REPORT)) == ("block", "excused")


@pytest.mark.parametrize("is_stored", [True, False])
def test_approving_a_report_does_not_approve_what_it_quotes(rig, worker, is_stored):
    def score():
        return rig.model().assess([Document(SPAM)]).mixed[0, 0]

    rig.seed(SAMPLE)
    before = score()
    worker.serve(*[by("a", SPAM)] * is_stored, by("b", REPORT, id="report"))
    assert rig.label("report", "ham") == "learnt"
    assert score() == pytest.approx(before, abs=0.1)


@pytest.mark.parametrize("labels", [("spam", "ham"), ("ham", "spam"), ("ham", None)])
def test_a_changed_label_on_a_bare_quote_takes_back_just_what_it_taught(labels):
    served, model = Served("spam", 0.9, "review", {}, quote="counted"), taught(SEEDS)
    before, (old, new) = model.planner.standing.copy(), labels
    first = example(f"> {SPAM}", old, served=served)
    model.learn([first, first._replace(truth=new, replaces=old)])
    assert model.planner.standing.total() == before.total() + (new == "spam")
    assert model.planner.standing[0] == before[0]


@pytest.mark.parametrize(("quote", "learnt"), [("counted", 1), ("excused", 0)])
def test_a_long_quote_is_learnt_unless_it_was_excused(quote, learnt):
    served, model = Served("spam", 0.9, "review", {}, quote=quote), taught(SEEDS)
    before = model.planner.labels
    model.learn([example(f"> {HAM * 30}", "ham", served=served)])
    assert model.planner.labels == before + learnt


def test_nested_tags_are_one_quote_and_an_unclosed_one_is_none():
    assert own_words(Document("a [quote]b [QUOTE=x]c[/quote] d[/quote]e")).text == "a xe"
    assert own_words(Document("[quote]a")).text == "[quote]a"


def test_a_blank_message_is_neither_flagged_nor_learnt(rig, worker):
    rig.seed(SAMPLE)
    before = rig.learnt()
    worker.serve(*(by("a", " ", id=n) for n in range(3)))
    assert [rig.label(n, "spam") for n in range(3)] == ["learnt"] * 3
    changed = {part for part, digest in rig.learnt().items() if digest != before[part]}
    assert changed == {"reputations", "approvals"}
    model = fixed_judge().model
    strict = Worker(rig, communities={"c": {"threshold": 1e-6}}, raids=False)
    assert model.ready and strict.actions(
        by("z", "", community="c"), by("z", "ok", community="c")
    ) == [
        "allow",
        "review",
    ]
