"""`bootstrap --starter`."""

import json
from pathlib import Path

import pytest

from bootstrap.sample import MESSAGES
from tests.cli.conftest import lines
from tests.store.rig import SAMPLE

SCAM = "@everyone free nitro for the first 50 people, claim yours at https://gifts.example/x1"
INSULT, CHAT = "shut up you pathetic idiot, nobody likes you", "anyone up for a game later?"


@pytest.fixture
def run(streamer, monkeypatch):
    monkeypatch.setenv("STREAMER_MODEL__HASH_BITS", "20")

    def run(*arguments, stdin=""):
        ran = streamer(*arguments, "--json", stdin=stdin)
        assert ran.code == 0, ran.err
        return json.loads(ran.out)

    return run


def verdicts(run):
    return [run("explain", text) for text in (SCAM, INSULT, CHAT)]


def own_file(normal, other, field="label"):
    rows = ({"text": r["text"], field: normal if r["label"] == "ham" else other} for r in SAMPLE)
    Path("own.jsonl").write_text(lines(*rows))
    return "own.jsonl", "--tune-seconds", 0


def test_it_flags_from_the_first_message_measures_nothing_and_is_undone_as_a_unit(run, streamer):
    assert "--starter" in streamer("status").err
    done = run("bootstrap", "--starter", "spam,abuse")
    assert done["task"]["classes"] == ["ham", "spam", "abuse"] and done["held_out"] is None
    said = [(v["label"], v["action"]) for v in verdicts(run)]
    assert said == [("spam", "review"), ("abuse", "review"), ("ham", "allow")]
    status = run("status")
    assert (status["labels"]["starter"], status["labels"]["seed"]) == (done["starter_rows"], 0)
    assert status["reference_rows"] == 0 and status["blocking"]["threshold"] is None
    assert {basis["labels"] for basis in status["quality"].values()} == {0}
    assert streamer("labels", "export").out == ""
    assert run("bootstrap", "--starter", "spam")["added"] == 0
    assert run("labels", "undo", "--seed", "starter", "--yes")["undone"] == done["starter_rows"]
    assert "not ready" in (shown := streamer("status").out) and "--starter spam,abuse" in shown


def test_it_is_learnt_first_whenever_it_was_added_and_undoing_it_is_exact(run, monkeypatch):
    def scores():
        return [(verdict["score"], verdict["models"]) for verdict in verdicts(run)]

    alone = run("bootstrap", MESSAGES, "--tune-seconds", 0)
    before = scores()
    run("bootstrap", "--starter", "spam")
    added_later = scores()
    run("labels", "undo", "--seed", "starter", "--yes")
    assert scores() == before != added_later
    monkeypatch.setenv("STREAMER_STATE", "other")
    together = run("bootstrap", MESSAGES, "--starter", "spam", "--tune-seconds", 0)
    assert scores() == added_later
    assert together["held_out"]["rows"] == alone["held_out"]["rows"]


def test_a_later_file_is_still_the_first_seed_and_the_starter_cannot_refuse_it(run):
    run("bootstrap", "--starter", "spam")
    assert run("bootstrap", *own_file("spam", "ham"))["first_seed"]


@pytest.mark.parametrize(
    ("normal", "other", "choice", "expected"),
    [
        ("clean", "Insult", "abuse=insult", "Insult"),
        ("ham", "spam", " Abuse ", "abuse"),
        ("ok", "ad", "abuse=abuse", "abuse"),
        ([], ["ad", "insult"], "abuse=insult", ["insult"]),
    ],
)
def test_it_teaches_a_class_of_the_users_task(run, normal, other, choice, expected):
    field = "labels" if normal == [] else "label"
    run("bootstrap", *own_file(normal, other, field), "--starter", choice)
    said = run("explain", INSULT)[field]
    assert said == expected if field == "label" else set(expected) <= set(said)


def test_a_class_that_it_does_not_teach_is_never_given(run):
    run("bootstrap", "--starter", "spam")
    run("labels", "add-class", "offtopic")
    assert run("explain", SCAM)["label"] == "spam"


def test_a_file_of_nothing_but_spam_joins_it_and_does_not_tip_it(run):
    Path("deleted.jsonl").write_text(lines(*(row for row in SAMPLE if row["label"] == "spam")))
    run("bootstrap", "deleted.jsonl", "--starter", "spam", "--starter", "abuse")
    assert [verdict["label"] for verdict in verdicts(run)] == ["spam", "abuse", "ham"]
    assert run("status")["reference_rows"] == 0


def test_in_a_multilabel_task_a_second_set_leaves_the_first_at_work(run, monkeypatch):
    monkeypatch.setenv("STREAMER_TASK", '{"classes": ["spam", "abuse"], "kind": "multilabel"}')
    for name in ("spam", "abuse"):
        assert run("bootstrap", "--starter", name)["relabelled"] == 0
    assert [verdict["labels"] for verdict in verdicts(run)] == [["spam"], ["abuse"], []]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--starter", "scam"], "Give spam, abuse or spam,abuse"),
        (["--starter", "spam", "abuse"], "with a comma"),
        (["--starter", "abuse"], "as in --starter abuse=insult"),
        (["--starter", "abuse=insolt"], "no class 'insolt'"),
        (["--starter", "abuse=clean"], "cannot teach the normal label"),
        (["--starter", "abuse=insult", "--no-normal"], "needs a task with a normal label"),
    ],
)
def test_what_is_ambiguous_is_refused(streamer, flags, cause):
    ran = streamer("bootstrap", *own_file("clean", "insult"), *flags)
    assert ran.code == 2 and cause in ran.err
    assert not Path("streamer-state").exists()


def test_evaluate_can_start_from_it_and_learn_from_silence(run, monkeypatch):
    flags = "evaluate", MESSAGES, "--starter", "spam", "--feedback", "positives"
    deletes = run(*flags)
    assert (deletes["rows"], deletes["not_ready"]) == (len(SAMPLE), 0) and deletes["auc"] > 0.95
    monkeypatch.setenv("STREAMER_POLICY__SILENCE_HOURS", "1")
    assert run(*flags)["labels"] > deletes["labels"] + 50
