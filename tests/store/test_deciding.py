"""What the store lends to a decision: audits, the shared policy, approvals and sender signals."""

import json
from string import ascii_lowercase

import pytest
from sqlalchemy import select

from streamer.api.status import blocking_now
from streamer.decisions.audits import MAX_UNANSWERED
from streamer.errors import Unavailable
from streamer.intake.reader import Incoming
from streamer.service.model_manager import current_model
from streamer.service.scoring import ScoringService
from streamer.settings import ModelSettings, PolicySettings
from streamer.store import erasing, policies, schema
from streamer.store.labels import outcomes
from streamer.store.messages.stored import unpack_signals
from streamer.store.review import claims, queue
from streamer.task import Task
from streamer.text.document import Document
from streamer.training.text_set import TextSet, text_digest
from streamer.web.tradeoffs import tradeoffs
from tests.store.rig import HAM, OTHER_SPAM, SAMPLE, SMALL, SPAM

# The sample is small: these make any flagged share, and the sampled audits, play no part.
POLICY = PolicySettings(false_positive_budget=0.9, audit_flagged=1e-9, audit_other=0)


class Service:
    def __init__(self, rig, policy=POLICY):
        self.rig, self.scoring, self.sent = rig, ScoringService(rig.store, policy), 0

    def replayer(self):
        return current_model(self.rig.store, self.rig.settings.state)

    def serve(self, *texts, author=None, ids=None):
        ids = ids or [f"m{self.sent + at}" for at in range(len(texts))]
        self.sent += len(texts)
        self.rig.now += 2
        batch = [Incoming(id, Document(text), author) for id, text in zip(ids, texts, strict=True)]
        times = [self.rig.now] * len(batch)
        stored = self.scoring.serve(self.replayer(), batch, times, self.rig.now)[1]
        return list(map(json.loads, stored.verdicts))

    def wave(self, count):
        """Spam whose texts differ, even once they are normalised, among some normal messages."""
        numbers = range(self.sent, self.sent + count)
        names = ("".join(ascii_lowercase[int(digit)] + "z" for digit in str(n)) for n in numbers)
        return self.serve(*(f"{SPAM} {OTHER_SPAM} {name}" for name in names), *[HAM] * count)[
            :count
        ]

    def answer(self, verdicts, label="spam", **fields):
        asked = [v["id"] for v in verdicts if v["audit"]]
        self.rig.deliver(*(self.rig.record(id, label, audit=True, **fields) for id in asked))

    def blocking(self):
        store = self.rig.store
        policy = store.policy() or self.scoring.policy
        return blocking_now(store, store.head().generation, policy, now=self.rig.now)


@pytest.fixture
def service(rig):
    rig.seed(SAMPLE)
    return Service(rig)


def said(verdicts):
    return {(verdict["action"], verdict["audit"]) for verdict in verdicts}


def test_answered_audits_earn_blocking_for_every_process(service, rig):
    first = service.wave(150)
    assert said(first) == {("review", True)}
    service.answer(first[:50])
    more = service.blocking().answers_needed["spam"]
    assert f"about {more} more answers" in service.blocking().missing[0] and more < 100
    service.answer(first[50:])
    assert said(service.wave(5)) == said(Service(rig).serve(f"{SPAM} {OTHER_SPAM}", ids=["x"]))
    assert said(service.wave(5)) == {("block", False)}


def test_unanswered_audits_are_bounded_and_copies_are_not_asked_twice(service):
    assert [v["audit"] for v in service.serve(SPAM, SPAM.lower(), SPAM)] == [True, False, False]
    asked = service.wave(150) + service.wave(150) + service.wave(10)
    assert sum(verdict["audit"] for verdict in asked) == MAX_UNANSWERED - 1
    service.answer(asked[:10])
    assert sum(verdict["audit"] for verdict in service.wave(50)) == 10


def test_audits_per_hour_caps_them(service, rig):
    capped = Service(rig, POLICY.model_copy(update={"audits_per_hour": 30}))
    asked = []
    for _ in range(3):
        capped.answer(verdicts := capped.wave(20))
        asked += [verdict["audit"] for verdict in verdicts]
    assert 20 < sum(asked) <= 30


@pytest.mark.parametrize("how", ["left", "automatic"])
def test_answers_for_bad_messages_alone_never_earn_blocking(service, how):
    for _ in range(3):
        verdicts = service.wave(160)
        service.answer([v for at, v in enumerate(verdicts) if at % 8])
        if how == "automatic":
            service.answer(verdicts[::8], automatic=True)
    assert said(service.wave(5)) == {("review", True)}
    assert "420 were right, 0 wrong and 60 passed over" in service.blocking().missing[0]


def test_a_skipped_audit_is_a_mistake_until_someone_answers_it(service, rig):
    verdicts = service.serve(SPAM, OTHER_SPAM, ids=["edited"] * 2)[:1]
    claims.claim(rig.store.db, "one", [1], rig.now)
    claims.skip(rig.store.db, "one", [1, 2], rig.now)
    assert "1 passed over" in service.blocking().missing[0]
    service.answer(verdicts, revision=1)
    assert "1 were right, 0 wrong and 0 passed over" in service.blocking().missing[0]


@pytest.mark.parametrize("change", ["settings", "seed", "undo", "tidy"])
def test_evidence_lapses_with_its_model_or_its_answers(service, rig, change):
    service.answer(service.wave(150), moderator="one")
    assert service.blocking().thresholds
    if change == "settings":
        rig.store.configure(None, ModelSettings(learning_rate=0.5), rig.now)
    elif change == "seed":
        rig.seed([{"id": "new", "text": "a further row", "label": "ham"}])
    elif change == "undo":
        rig.undo(moderator="one")
    else:
        rig.label("other", "spam", text=HAM), rig.label("other", "ham", text=HAM)
        rig.store.tidy(rig.now)
    assert bool(service.blocking().thresholds) == (change == "tidy")


def test_audits_whose_answers_are_undone_wait_again(service, rig):
    service.answer(service.wave(5), moderator="one")
    lengths = [queue.length(rig.store.db, 99)]
    for undone in (True, False):
        rig.undo(undone, moderator="one")
        lengths.append(queue.length(rig.store.db, 99))
    assert lengths == [0, 5, 0]


def test_a_restored_label_on_another_tasks_verdict_is_in_no_figure(rig):
    rig.send("m", SPAM)
    rig.label("m", "ham", moderator="one")
    rig.undo(moderator="one")
    rig.store.configure(Task(kind="binary", classes=("ham", "rude"), normal="ham"), SMALL, rig.now)
    assert rig.undo(False, moderator="one") == 1
    assert outcomes.window(rig.store, 10).quality()["labelled"].labels == 0


def test_an_erased_message_is_no_passed_over_audit(service, rig):
    service.answer(service.wave(3))
    erasing.erase(rig.store, "m0", None, rig.now)
    assert "2 were right, 0 wrong and 0 passed over" in service.blocking().missing[0]


def test_the_workers_policy_holds_in_a_process_that_has_another(service, rig, caplog):
    other = Service(rig, PolicySettings(shadow=True))
    assert other.serve(SPAM)[0]["action"] == "review"
    policies.adopt(rig.store.db, PolicySettings(block_threshold=0.6))
    assert other.serve(SPAM)[0]["action"] == "block"
    assert other.blocking().thresholds == {"spam": 0.6}
    assert "policy.shadow = False" in caplog.text


def test_trying_a_text_out_neither_spends_nor_needs_review_credit(service, rig):
    scoring, replayer = (
        ScoringService(rig.store, PolicySettings(review_budget=0.5)),
        service.replayer(),
    )
    words = [Incoming("", Document(w)) for row in SAMPLE[:80] for w in row["text"].split()]
    tried = scoring.preview(replayer, words).verdicts
    unsure = [
        w
        for w, v in zip(words, tried, strict=True)
        if v["action"] == "review" and v["label"] == "ham"
    ]

    def action(is_traffic):
        return scoring.preview(replayer, unsure[:1], is_traffic).verdicts[0]["action"]

    steps = [False, True, False, False, False, True]
    assert list(map(action, steps)) == ["review", "allow", *["review"] * 4]


def test_verdicts_from_before_the_model_was_ready_flagged_nothing(rig):
    Service(rig).serve(SPAM, HAM)
    rig.label("m0", "spam"), rig.label("m1", "ham")
    (row,) = tradeoffs(outcomes.window(rig.store, 10), [0.5])["labelled"]
    assert (row.passing, row.caught, row.cost) == (0, 0, 0)


def test_a_machines_labels_are_in_no_figure(service, rig):
    service.serve(SPAM, HAM)
    rig.label("m0", "spam", automatic=True), rig.label("m1", "ham")
    assert outcomes.window(rig.store, 10).quality()["labelled"].labels == 1


HONEST = f"{SPAM} Call 0123 today"


def test_a_text_that_a_person_approved_is_allowed_while_that_label_stands(service, rig):
    def verdict(text=HONEST):
        (served,) = service.serve(text)
        return served["action"], served["label"]

    assert verdict() == ("review", "spam")
    rig.label("m0", "ham", moderator="one")
    assert verdict() == ("allow", "ham")
    # Links and digits are hashed alike, so these teach the model that very text.
    twins = [HONEST.replace("0123", f"{n:04}") for n in range(30)]
    rig.deliver(*(rig.record(f"t{at}", "spam", text=text) for at, text in enumerate(twins)))
    rig.label("bot", "spam", text=HONEST, automatic=True)
    assert verdict() == ("allow", "ham")
    assert (
        verdict(twins[0]) == verdict(HONEST.replace("example", "example/x")) == ("review", "spam")
    )
    rig.undo(moderator="one")
    assert verdict() == ("review", "spam")


@pytest.mark.parametrize(
    "later", [("m0", None, {}), ("m0", "spam", {}), ("other", "spam", {"text": HONEST})]
)
def test_an_approval_ends_at_once_with_a_persons_later_word(service, rig, later):
    service.serve(HONEST)
    rig.label("m0", "ham")
    assert rig.model(save=True).is_approved(Document(HONEST))
    assert rig.model().is_approved(Document(HONEST))
    id, label, fields = later
    rig.label(id, label, **fields)
    assert not rig.model().is_approved(Document(HONEST))


@pytest.mark.parametrize("fields", [{"automatic": True}, {"learn": False}])
def test_only_a_persons_label_that_teaches_approves(service, rig, fields):
    rig.label("m0", "ham", text=HONEST, **fields)
    assert not rig.model().is_approved(Document(HONEST))


def test_approvals_are_a_set_however_they_are_packed(monkeypatch):
    monkeypatch.setattr("streamer.training.text_set._MOST_CHANGES", 7)
    approved, expected, texts = (
        TextSet(),
        set(),
        [text_digest(Document(str(n))) for n in range(600)],
    )
    for turn in range(3000):
        text, yes = texts[turn * 7 % 600], turn % 11 > 3
        approved.set(text, yes)
        (expected.add if yes else expected.discard)(text)
    restored = TextSet()
    restored.restore(approved.dump())
    for each in (approved, restored):
        assert {text for text in texts if text in each} == expected


def recent(rig):
    """The author's recent messages and repeats, as stored with the last message."""
    query = select(schema.messages.c.signals).order_by(schema.messages.c.seq.desc())
    with rig.store.db.read() as connection:
        logs = unpack_signals(connection.scalar(query.limit(1)))[2:4]
    return [round(2.718282**value - 1) for value in logs]


def test_a_batch_that_the_store_refused_is_not_counted_against_its_author(
    service, rig, monkeypatch
):
    def refuse(*_):
        raise Unavailable("locked")

    service.serve(HAM, author="u1")
    with monkeypatch.context() as patch:
        patch.setattr(rig.store, "remember", refuse)
        for _ in range(5):
            with pytest.raises(Unavailable):
                service.serve(HAM, author="u1", ids=["again"])
    service.serve(HAM, author="u1", ids=["again"])
    assert recent(rig) == [1, 1]


def test_edits_redeliveries_and_empty_texts_are_not_counted(service, rig):
    service.serve("a", "b", "b", author="u1", ids=["m"] * 3)
    service.serve("c", "a", author="u1", ids=["m"] * 2)
    service.serve("", " ", "", author="u1")
    assert recent(rig) == [1, 0]
    service.serve("a", author="u1")
    assert recent(rig) == [1, 1]


def test_recent_messages_and_repeats_are_forgotten_after_two_minutes(service, rig):
    start, seen = rig.now, []
    for text, later in (("a", 0), ("a", 1), ("b", 61), ("b", 57), ("a", 200)):
        rig.now = start + later
        service.serve(text, author="u1")
        seen.append(recent(rig))
    assert seen == [[0, 0], [1, 1], [2, 0], [3, 1], [0, 0]]


def test_an_id_that_another_worker_stores_meanwhile_is_still_seen(service, rig, monkeypatch):
    look_up, other = rig.store.known_keys, Service(rig)

    def overtaken(keys):
        known = look_up(keys)
        other.serve(HAM, ids=["same"])
        return known

    monkeypatch.setattr(rig.store, "known_keys", overtaken)
    (edit,) = service.serve(SPAM, author="u1", ids=["same"])
    assert edit["revision"] == 2
