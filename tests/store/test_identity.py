"""A message is known by what was received, whatever text a later reader gets from it."""

import base64
import json
from pathlib import Path

import pytest

from bootstrap.corpus import read_corpus
from streamer.intake.presets import discord
from streamer.store import erasing, schema
from streamer.store.keys import digest
from streamer.store.review import search
from streamer.task import DEFAULT_TASK
from streamer.text import mail as mail_module
from streamer.text.document import Document
from tests.store import first_run as run
from tests.store.first_run import EVENT, SEED_MAILS, STAMP, mail, revision
from tests.store.rig import DAY, HAM, SAMPLE, SMALL, SPAM

both = pytest.mark.parametrize("used", ["new", "migrated"], indirect=True)
new_only = pytest.mark.parametrize("used", ["new"], indirect=True)
migrated_only = pytest.mark.parametrize("used", ["migrated"], indirect=True)


@pytest.fixture
def used(request, settings):
    """A store after `first_run`, by today's code or by the release."""
    if request.param == "migrated":
        return request.getfixturevalue("open_released")("first_run.db")
    rig = request.getfixturevalue("rig")
    run.first_run(rig)
    return rig


@pytest.fixture
def change_readers(monkeypatch):
    """Each call makes the mail reader and the Discord preset read more."""

    def change(rewrite=lambda text: f"{text} more"):
        mark = mail_module.extracted

        def read_more(read, *received):
            return mark(Document(rewrite(read.text), f"{read.traits} x:y"), *received)

        monkeypatch.setattr(mail_module, "extracted", read_more)
        parts = discord._message
        monkeypatch.setattr(discord, "_message", lambda event: [*parts(event), event["poll"]])

    return change


def feedback_labels(rig, id):
    return [label for of, _, label in rig.standing() if of == id]


def test_plain_text_keeps_its_subjects_and_seed_keys(rig):
    rig.serve([{"id": "m", "text": text} for text in (SPAM, HAM, HAM)])
    rig.label("m", "spam", text=SPAM)
    ((_, seed),) = run.seed_examples([run.Row(None, Document(HAM), "ham", None, "")])
    assert (rig.log()[0].subject, seed.key) == (digest("m", SPAM, ""), digest("seed", HAM, ""))
    assert rig.count(schema.aliases) == 0


@both
def test_a_redelivery_gets_its_first_verdict(used, change_readers):
    ids = "mail", "labelled", "event"
    first = [search.by_id(used.store, id).messages[0].verdict for id in ids]
    for _ in range(2):
        change_readers()
        again = [run.send_mail(used, id, STAMP) for id in ids[:2]]
        again.append(run.send_event(used, sent=STAMP))
        assert [(each.verdicts, each.fresh) for each in again] == [([v], []) for v in first]


@new_only
def test_a_mail_is_known_when_it_is_sent_again_later_with_other_line_endings(used, change_readers):
    change_readers(str.upper)
    again = {"id": "mail", "email": mail("mail").replace("\n", "\r\n")}
    assert used.serve([again]).fresh == []


@both
def test_a_change_outside_the_text_is_no_edit_and_stays_none(used, change_readers):
    pinned = EVENT | {"pinned": True}
    relayed = {"id": "mail", "email": mail("mail").replace("Subject: ", "Subject:  ")}
    for _ in range(2):
        assert run.send_event(used, pinned).fresh == used.serve([relayed]).fresh == []
        change_readers()


@both
def test_a_real_edit_is_still_one(used, change_readers):
    change_readers()
    assert revision(run.send_event(used, EVENT | {"content": "Vote here today"})) == 2
    assert revision(used.serve([{"id": "mail", "email": mail("mail", f"{SPAM} too")}])) == 2
    assert revision(run.send_event(used, sent=STAMP)) == 1


@migrated_only
def test_an_edit_that_the_release_had_not_read_yet_is_one(used):
    assert revision(run.send_event(used, EVENT | {"content": "Buy here"}, STAMP)) == 2
    run.send_event(used, sent=STAMP)
    assert revision(run.send_event(used, EVENT | {"content": "Vote here now"}, STAMP)) == 3


@both
def test_a_label_that_brings_its_mail_counts_once(used, change_readers):
    change_readers()
    assert used.fates(run.own_mail_label(used)) == ["repeated"]
    for id in ("own", "labelled"):
        assert used.label(id, "ham", email=mail(id)) == "learnt"
        assert feedback_labels(used, id) == ["ham"]


@both
def test_a_label_that_brings_another_mail_is_about_that_one(used):
    used.label("labelled", "ham", email=mail("Minutes", HAM, "ann@club.example"))
    assert feedback_labels(used, "labelled") == ["spam", "ham"]


@both
def test_an_undone_label_is_not_revived_by_its_record(used, change_readers):
    used.undo(moderator="one")
    change_readers()
    run.send_mail(used, "own", STAMP)
    assert used.fates(run.own_mail_label(used)) == ["repeated"]
    assert feedback_labels(used, "own") == []


@both
@pytest.mark.parametrize("id", ["own", "labelled"])
def test_a_mail_that_only_a_label_holds_joins_that_label(used, change_readers, id):
    used.now += 8 * DAY
    used.store.expire_messages(used.now)
    change_readers()
    assert revision(run.send_mail(used, id, STAMP)) == 1
    used.label(id, "ham")
    assert feedback_labels(used, id) == ["ham"]
    assert run.send_mail(used, id).fresh == []


@both
def test_what_was_erased_does_not_come_back(used, change_readers):
    for id in ("mail", "own", "event") * 2:
        erasing.erase(used.store, id, None, used.now)
    change_readers(str.upper)
    run.send_mail(used, "mail")
    run.send_event(used)
    assert used.label("own", "spam", email=mail("own")) == "erased"
    assert [search.by_id(used.store, id).messages for id in ("mail", "event")] == [[], []]


@migrated_only
def test_seed_mail_from_the_release_is_erased_by_its_sender(used):
    assert sum(row.seed for row in used.log()) == len(SEED_MAILS)
    erasing.erase(used.store, None, "shop@example.org", used.now)
    assert not any(row.seed for row in used.log())


@both
def test_seeds_that_are_read_again_add_nothing(used, change_readers):
    before = used.log()
    for _ in range(2):
        change_readers()
        tally = run.seed_mails(used, sources=["folder"] * len(SEED_MAILS))
        assert (tally.added, tally.present, used.log()) == (0, len(SEED_MAILS), before)


@pytest.mark.parametrize("source", ["spam=one.eml", "spam.mbox", "raw.jsonl", "base64.jsonl"])
def test_a_file_of_mail_that_is_read_again_adds_nothing(rig, change_readers, source):
    raw = mail("Prize")
    Path("one.eml").write_text(raw)
    Path("spam.mbox").write_text(f"From shop Fri Jan  2 03:04:05 2026\n{raw}")
    Path("raw.jsonl").write_text(json.dumps({"email": raw, "label": "spam"}))
    encoded = base64.b64encode(raw.encode()).decode()
    Path("base64.jsonl").write_text(json.dumps({"email_base64": encoded, "label": "spam"}))
    added, texts = [], set()
    for _ in range(2):
        seeds = run.seed_examples(read_corpus([source], task=DEFAULT_TASK).rows)
        added.append(run.add_seeds(rig.store, seeds, DEFAULT_TASK, SMALL, rig.now).added)
        texts.add(seeds[0][1].document.text)
        change_readers(str.upper)
    assert (added, len(texts)) == ([1, 0], 2)


@both
def test_a_seed_folder_may_have_grown_and_been_mended(used, change_readers):
    change_readers()
    raw, label = SEED_MAILS[5]
    mails = [*SEED_MAILS, (mail("Minutes", HAM, "ann@club.example"), "ham")]
    mails[5] = raw, "spam" if label == "ham" else "ham"
    tally = run.seed_mails(used, mails)
    assert (tally.added, tally.relabelled) == (1, 1)


@both
def test_new_seed_mails_are_not_taken_for_old_ones_that_they_quote(used):
    replies = [(f"{raw}Thanks!\n", label) for raw, label in SEED_MAILS[1:4]]
    others = [(mail(r["id"], r["text"], "ann@club.example"), r["label"]) for r in SAMPLE[30:40]]
    assert run.seed_mails(used, replies + others).added == 13


def test_two_seed_mails_that_read_alike_stay_two(rig, change_readers):
    twins = [(mail("one"), "spam"), (mail(" one"), "spam")]
    assert [run.seed_mails(rig, each).added for each in (twins[:1], twins[1:], twins)] == [1, 0, 1]
    change_readers()
    assert run.seed_mails(rig, twins).added == 0


def test_aliases_expire_with_their_messages(rig):
    for event in (EVENT, EVENT | {"pinned": True}):
        run.send_event(rig, event)
    assert rig.count(schema.aliases) == 2
    rig.store.expire_messages(rig.now + 8 * DAY)
    assert rig.count(schema.aliases) == 0


def test_a_seed_mail_that_the_release_garbled_is_not_added_again(rig):
    raw = "From: a@example.org\nSubject: =?x-sjis?B?lrOXvw==?=\n\n"
    assert run.seed_mails(rig, [(raw, "spam")]).added == 1
    with rig.store.db.write() as connection:
        traits = schema.labels.c.traits + " broken:charset subject:a subject:b"
        connection.execute(
            schema.labels.update().values(text="–³—¿ x y z", traits=traits, subject=1)
        )
        connection.execute(schema.aliases.delete())
    assert run.seed_mails(rig, [(raw, "spam")]).added == 0
