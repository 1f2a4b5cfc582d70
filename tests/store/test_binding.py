"""A label lands on the text that it meant, and stays there."""

import json
import random
from itertools import permutations
from types import SimpleNamespace

import pytest

from streamer.service.replayer import LogReplayer
from streamer.store import erasing, schema
from streamer.store.labels import log, precedence
from streamer.store.labels.chain import unpack_truth
from streamer.store.labels.submission import Source
from streamer.task import Task
from tests.store.lasting import stored
from tests.store.rig import DAY, HAM, OTHER_HAM, OTHER_SPAM, SAMPLE, SMALL, SPAM, START, digests
from tests.support.label_log import logged


def expire(rig):
    rig.now += 8 * DAY
    assert rig.store.expire_messages(rig.now)


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("lag", [False, True])
def test_an_id_that_comes_again_after_it_expired_is_a_new_revision(rig, named, lag):
    rig.send("m", SPAM)
    rig.label("m", "spam")
    expire(rig)
    sent = rig.now
    record = rig.record("m", "ham", revision=2 if named else None)
    if lag:
        rig.deliver(record)
    assert rig.send("m", HAM, sent=sent)["revision"] == 2
    rig.deliver(record)
    assert rig.standing() == [("m", SPAM, "spam"), ("m", HAM, "ham")]
    rig.label("m", None, revision=1)
    assert rig.standing() == [("m", HAM, "ham")]


def test_a_labelled_text_keeps_its_revision_and_its_label_when_it_is_replayed(rig):
    texts = [{"id": "m", "text": text} for text in (SPAM, OTHER_SPAM, HAM)]
    rig.serve(texts[1:], sent=START)
    rig.label("m", "spam")
    expire(rig)
    replayed = rig.serve(texts, sent=START).verdicts
    assert [json.loads(verdict)["revision"] for verdict in replayed] == [3, 1, 4]
    assert rig.standing() == [("m", OTHER_SPAM, "spam")]


def test_nothing_is_kept_of_an_expired_id_that_has_no_label(rig):
    rig.serve([{"id": "m", "text": text} for text in (HAM, SPAM)])
    expire(rig)
    assert (rig.count(schema.revisions), rig.count(schema.tracked_ids)) == (0, 0)
    assert rig.send("m", OTHER_HAM)["revision"] == 1


def test_a_label_moves_to_the_edit_that_was_sent_before_it(rig):
    rig.send("m", OTHER_SPAM, sent=START)
    rig.now += 100
    rig.label("m", "spam", audit=True)
    assert [message.queued for message in stored(rig.store, ["m"])] == [False]
    rig.send("m", SPAM, sent=START + 50, audit=True)
    (row,) = rig.log()
    assert (row.text, row.revision, row.answer, row.status) == (SPAM, 2, True, "stands")
    assert [message.queued for message in stored(rig.store, ["m"])] == [True, False]


def test_a_label_ignores_an_edit_that_was_sent_after_it(rig):
    rig.serve([{"id": id, "text": HAM} for id in "ab"])
    prompt, late = rig.record("a", "ham"), rig.record("b", "ham")
    rig.deliver(prompt)
    rig.serve([{"id": id, "text": SPAM} for id in "ab"])
    rig.deliver(late)
    assert rig.standing() == [("a", HAM, "ham"), ("b", HAM, "ham")]


def test_a_move_is_undone_in_the_serving_model_and_exact_in_the_next(rig, open_rig):
    prompt = open_rig(other=True)
    for each in (rig, prompt):
        each.seed(SAMPLE[:60])
        each.send("m", HAM, sent=START)
        each.label("m", "ham", timestamp=START + 1)
        each.now += 100
    prompt.send("m", SPAM, sent=START + 50)
    for each in (rig, prompt):
        each.label("m", "spam", timestamp=START + 60)
    generation = rig.store.head().generation
    rig.send("m", SPAM, sent=START + 50)
    with rig.store.db.read() as connection:
        read = log.page(connection, generation, "feedback", 0, limit=100).examples
    assert [(e.document.text, e.replaces, e.truth) for e in read] == [
        (HAM, None, "ham"),
        (HAM, "ham", "spam"),
        (HAM, "spam", "ham"),
        (SPAM, None, "spam"),
    ]
    rig.store.tidy(rig.now)
    assert rig.store.head().generation.floor == generation.floor
    assert rig.learnt() == prompt.learnt()


def test_an_audit_is_answered_even_if_a_later_label_came_first(rig):
    rig.send("m", SPAM, audit=True)
    answer, later = rig.record("m", "ham", audit=True), rig.record("m", "spam")
    rig.fates(later)
    rig.fates(answer)
    (row,) = logged(rig.store, precedence.STANDS)
    assert (unpack_truth(row.truth), row.answer) == ("spam", True)


def traffic(chance, ids):
    """Posts, edits and labels of every kind, each topic in the order of its records' times."""
    texts, messages, records = (HAM, OTHER_HAM, SPAM, OTHER_SPAM), [], []
    for second in range(8 * ids):
        id, at = str(chance.randrange(ids)), START + second
        if chance.random() < 0.4:
            messages.append(({"id": id, "text": chance.choice(texts)}, at))
            continue
        optional = {
            "revision": chance.randint(1, 3),
            "text": chance.choice(texts),
            "timestamp": at - chance.randrange(4 * ids),
            "learn": False,
            "automatic": True,
        }
        fields = {name: value for name, value in optional.items() if chance.random() < 0.2}
        if "text" in fields:
            fields.pop("revision", None)  # It would be at odds with the messages' own numbers.
        else:
            fields["audit"] = chance.random() < 0.4
        value = {"id": id, "label": chance.choice(["ham", "spam", "spam", None]), **fields}
        records.append(Source("feedback", 0, second, at, None, json.dumps(value).encode()))
    return messages, records


def play(rig, messages, records, chance, messages_share, after_each=lambda: None):
    """Reads both topics in batches, and now and then goes back as after a crash."""
    rig.now = START + DAY
    topics = [SimpleNamespace(records=topic, offset=0) for topic in (messages, records)]
    while unread := [topic for topic in topics if topic.offset < len(topic.records)]:
        topic = unread[0] if chance.random() < messages_share else unread[-1]
        start = max(0, topic.offset - chance.choice([0, 0, 0, 5]))
        topic.offset += chance.randint(1, 12)
        batch = topic.records[start : topic.offset]
        if topic is topics[0]:
            rig.serve([fields for fields, _ in batch], audit=True, sent=[at for _, at in batch])
        else:
            rig.deliver(*batch)
        after_each()


def outcome(rig):
    def chosen(condition):
        rows = logged(rig.store, condition)
        return sorted((row.message_id, row.text, row.truth, row.automatic) for row in rows)

    return {
        "bound": sorted((row.source_offset, row.text) for row in rig.log()),
        "stands": chosen(precedence.STANDS),
        "answers": chosen(precedence.STANDS & schema.labels.c.answer),
        "learnt": chosen(precedence.LEARNT),
        "waiting": rig.count(schema.waiting),
    }


@pytest.mark.parametrize("seed", range(2))
def test_the_labels_do_not_depend_on_how_the_topics_interleave(rig, open_rig, seed):
    chance = random.Random(seed)
    topics = traffic(chance, ids=40)
    play(prompt := open_rig(other=True), *topics, chance, messages_share=1)
    expected = outcome(prompt)
    assert len({row[:2] for row in expected["stands"]}) == len(expected["stands"]) > 30
    for lagging, share in ((rig, 0.25), (open_rig(other=True), 0)):
        play(lagging, *topics, chance, share)
        assert outcome(lagging) == expected


def test_what_a_worker_has_read_of_the_log_never_changes(rig):
    chance, readers = random.Random(7), {}

    def read(generation, after):
        examples = []
        with rig.store.db.read() as connection:
            while not (page := log.page(connection, generation, "feedback", after, 25)).is_last:
                examples, after = examples + page.examples, page.position
        return examples + page.examples

    def follow():
        if chance.random() < 0.3:
            rig.store.tidy(rig.now)
        head = rig.store.head()
        readers.setdefault(head.generation.number, (head.generation, 0, []))
        for number, (generation, position, examples) in readers.items():
            readers[number] = generation, head.position, examples + read(generation, position)
        serving.advance()

    serving = LogReplayer(rig.store, rig.store.head().generation)
    play(rig, *traffic(chance, ids=25), chance, 0.25, follow)
    assert len(readers) > 2 and rig.count(schema.former_labels) > 20
    learnt = {row.subject: unpack_truth(row.truth) for row in logged(rig.store, precedence.LEARNT)}
    for generation, _, examples in readers.values():
        assert examples == read(generation, 0)
        known = {}
        for example in examples:
            assert known.pop(example.key, None) == example.replaces
            known |= {example.key: example.truth} if example.truth else {}
        assert known == learnt
    rebuilt = LogReplayer(rig.store, serving.generation)
    while serving.advance() | rebuilt.advance():
        pass
    assert digests(serving.model) == digests(rebuilt.model)


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize("clock", ["timestamp", "record"])
def test_a_label_from_the_future_can_be_corrected_and_is_known_again(rig, clock, waits):
    stamp = {"timestamp": "2999-01-01"} if clock == "timestamp" else {}
    future = rig.record("m", "spam", **stamp)
    future = future if stamp else future._replace(timestamp=1e10)
    if waits:
        rig.deliver(future)
    rig.send("m", HAM)
    rig.deliver(future)
    assert rig.label("m", "ham") == "learnt"
    rig.now += DAY
    assert rig.fates(future) == ["repeated"]
    assert (rig.standing(), len(rig.log())) == ([("m", HAM, "ham")], 2)


def test_a_label_from_the_future_loses_to_its_correction_in_a_backlog(rig):
    rig.send("m", HAM)
    backlog = rig.record("m", "spam", timestamp="2999-01-01"), rig.record("m", "ham")
    rig.now += DAY
    rig.deliver(*backlog)
    assert rig.standing() == [("m", HAM, "ham")]


@pytest.mark.parametrize("label_first", [False, True])
def test_a_label_that_brings_its_text_learns_who_wrote_the_message(rig, label_first):
    steps = [lambda: rig.send("m", SPAM, author="u1"), lambda: rig.label("m", "spam", text=SPAM)]
    for step in reversed(steps) if label_first else steps:
        step()
    assert [message.queued for message in stored(rig.store, ["m"])] == [False]
    expire(rig)
    assert erasing.erase(rig.store, None, "u1", rig.now).labels == 1


def test_the_text_that_a_label_left_expires_like_any_other(rig):
    rig.send("m", HAM, sent=START)
    rig.now += 100
    rig.label("m", "spam")
    rig.send("m", SPAM, sent=START + 5)
    rig.store.tidy(rig.now)
    rig.store.expire_messages(rig.now)
    assert rig.count(schema.former_labels)
    expire(rig)
    assert not rig.count(schema.former_labels)


def test_a_waiting_label_from_the_future_is_chosen_by_when_it_came(rig):
    rig.label("m", "spam", timestamp="2999-01-01")
    assert (rig.undo(since=rig.now + 600), rig.undo(since=rig.now - 600)) == (0, 1)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_retraction_takes_an_audits_answer_with_it(rig, order):
    rig.send("m", SPAM, audit=True)
    records = rig.record("m", "ham", audit=True), rig.record("m", None), rig.record("m", "spam")
    for at in order:
        rig.deliver(records[at])
    (row,) = logged(rig.store, precedence.STANDS)
    assert (unpack_truth(row.truth), row.answer) == ("spam", False)
    assert [message.queued for message in stored(rig.store, ["m"])] == [True]


@pytest.mark.parametrize("lag", [False, True])
def test_approving_a_post_whose_spam_was_edited_out_does_not_approve_the_spam(rig, lag):
    rig.send("m", SPAM, sent=START)
    rig.now += 100
    record = rig.record("m", "ham")
    if lag:
        rig.deliver(record)
    rig.send("m", HAM, sent=START + 50)
    rig.deliver(record)
    assert rig.standing() == [("m", HAM, "ham")]


@pytest.mark.parametrize("date", ["20260102", 20260102, 202601020304])
def test_a_date_in_digits_is_not_a_moment_of_the_1970s(rig, date):
    rig.send("m", HAM)
    rig.label("m", "spam")
    rig.now += 2 * DAY
    assert rig.label("m", "ham", timestamp=date) == "learnt"


def test_a_label_that_clears_only_some_classes_takes_the_newest_text_too(rig):
    rig.serve([{"id": "m", "text": text} for text in (SPAM, HAM)])
    rig.store.configure(Task(kind="multilabel", classes=("spam", "insult")), SMALL, rig.now)
    for found in (False, True):
        rig.label("m", None, labels={"spam": found})
    assert rig.standing() == [("m", HAM, {"spam": False}), ("m", SPAM, {"spam": True})]
