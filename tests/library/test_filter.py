import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import streamer
from streamer.service.replayer import LogReplayer
from streamer.settings import PolicySettings, Settings
from streamer.store import policies
from streamer.store.store import Store
from tests.library.conftest import HAM, ROWS, SMALL, SPAM, TEXTS, write_lines
from tests.support.verdicts import checked

NO_AUDITS = {"audit_flagged": 0, "audit_other": 0}


@pytest.fixture
def opened(command):
    command("bootstrap", write_lines("rows.jsonl", ROWS[:100]), "--tune-seconds=0")
    with streamer.open(policy=NO_AUDITS) as made:
        yield made


def spam_score(opened):
    return opened.score(SPAM, remember=False)["score"]


def test_one_message_gets_one_verdict_and_any_iterable_a_list(opened):
    assert checked(opened.score(SPAM))["label"] == "spam"
    assert opened.score({"id": 7, "text": HAM})["id"] == "7"
    messages = [SPAM, {"text": HAM}, SPAM]
    for many in (messages, tuple(messages), iter(messages), pd.Series(messages)):
        verdicts = opened.score(many)
        assert [verdict["label"] for verdict in verdicts] == ["spam", "ham", "spam"]
        assert len({verdict["id"] for verdict in verdicts}) == 3
    assert opened.score([]) == opened.explain([]) == []
    assert [bool(why["weights"]) for why in opened.explain([SPAM, {"text": ""}])] == [True, False]
    long = [{"id": str(number), "text": HAM} for number in range(2500)]
    assert [verdict["id"] for verdict in opened.score(long)] == [m["id"] for m in long]


def test_results_are_the_json_of_the_commands(opened, command, monkeypatch):
    monkeypatch.setenv("STREAMER_POLICY", json.dumps(NO_AUDITS))
    scored = command("score", write_lines("messages.jsonl", ROWS[100:])).splitlines()
    assert opened.score(ROWS[100:], remember=False) == list(map(json.loads, scored))
    counts = opened.feedback(ROWS[100:], moderator="one")
    assert counts["learnt"] == 100 and counts.keys() == streamer.FeedbackCounts.__required_keys__
    nothing = json.loads(command("feedback", write_lines("none.jsonl", []), "--json"))
    assert opened.feedback([]) == nothing
    why, status = opened.explain(SPAM), opened.status()
    assert why == json.loads(command("explain", SPAM, "--json"))
    assert why.keys() >= streamer.Explanation.__required_keys__
    assert status == json.loads(command("status", "--json", f"--state={Path.cwd()}/streamer-state"))
    assert status.keys() == streamer.Status.__required_keys__
    assert (status["messages"], status["workers"], status["review_servers"]) == (0, [], 0)


@pytest.mark.parametrize(
    "correct",
    [
        lambda opened, verdict: opened.feedback(verdict["id"], "ham"),
        lambda opened, verdict: opened.feedback(verdict, label="HAM"),
        lambda opened, verdict: opened.feedback([verdict], "ham"),
        lambda opened, verdict: opened.feedback(id=verdict["id"], label="ham"),
        lambda opened, verdict: opened.feedback({"id": verdict["id"], "label": "ham"}),
        lambda opened, verdict: opened.feedback(text=SPAM, label="ham"),
    ],
    ids=["id", "verdict", "verdicts", "keywords", "record", "text"],
)
def test_feedback_changes_the_next_score(opened, correct):
    verdict = opened.score(SPAM)
    counts, later = correct(opened, verdict), opened.score(SPAM)
    assert (counts["learnt"], counts["model_version"]) == (1, later["model_version"])
    assert later["score"] < 0.5 < verdict["score"]


def test_labels_stand_in_their_order_can_wait_and_can_be_retracted(opened):
    assert opened.feedback(id="m", label="ham")["waiting"] == 1
    assert opened.score({"id": "m", "text": SPAM})["label"] == "spam"
    assert opened.explain(SPAM)["approved"]
    opened.feedback([{"id": "m", "label": label} for label in ("spam", "ham", "spam")])
    assert not opened.explain(SPAM)["approved"]
    assert [opened.feedback("m", label)["learnt"] for label in ("ham", "spam", None)] == [1, 1, 1]
    assert opened.status()["labels"]["feedback"] == 0


def test_feedback_on_a_verdict_answers_its_audit(opened):
    with streamer.open(policy={"audit_flagged": 1, "audit_other": 1}) as auditing:
        auditing.feedback(auditing.score(HAM), "ham")
        assert auditing.status()["quality"]["audit"]["labels"] == 1


def test_it_follows_labels_undos_and_erasures_of_other_processes(opened, command):
    before = spam_score(opened)
    label = write_lines("label.jsonl", [{"id": "m", "text": SPAM, "label": "ham"}])
    subprocess.run([sys.executable, "-m", "streamer", "feedback", label], check=True)
    assert spam_score(opened) < 0.5 < before
    command("labels", "undo", "--id=m", "--yes")
    assert spam_score(opened) == before
    command("labels", "restore", "--id=m", "--yes")
    assert spam_score(opened) < 0.5
    with ThreadPoolExecutor() as pool:
        forgetting = pool.submit(command, "forget", "--id=m")
        while not forgetting.done():
            spam_score(opened)
            time.sleep(0.05)
    assert "1 label." in forgetting.result() and spam_score(opened) == before


def test_threads_that_share_it_leave_the_model_of_the_log(opened, command):
    def moderate(row):
        return opened.feedback(opened.score(row["text"])["id"], row["label"])["learnt"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(moderate, ROWS[100:160])) == [1] * 60
    for snapshot in Path().glob("streamer-state/snapshots/*.npz"):
        snapshot.unlink()
    assert opened.explain(SPAM) == json.loads(command("explain", SPAM, "--json"))


def test_a_model_that_was_interrupted_while_learning_is_loaded_again(opened, command):
    def interrupted(replayer):
        replayer.position += 1
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LogReplayer, "advance", interrupted)
        opened.feedback(text=SPAM, label="ham")
    assert spam_score(opened) < 0.5


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda f: f.score([SPAM, {"body": HAM}]), "record 1: a message needs `text`"),
        (lambda f: f.score(None), "a string or a dict, not NoneType"),
        (lambda f: f.score(b"bytes"), "a string or a dict, not bytes"),
        (lambda f: f.score(pd.DataFrame({"text": TEXTS})), "data frame"),
        (lambda f: f.feedback(SPAM, "spam"), "no stored message has this id"),
        (lambda f: f.feedback([SPAM], "spam"), "record 0: feedback is a dict"),
        (lambda f: f.feedback(text=SPAM), "needs `label`"),
        (lambda f: f.feedback(text=SPAM, label="spam", moderater="x"), "no field `moderater`"),
        (lambda f: f.feedback([ROWS[150], {"id": 1, "label": "eggs"}]), "record 1: unknown label"),
        (lambda f: f.feedback(f.score(SPAM, remember=False)), "this is a verdict"),
        (lambda f: f.feedback(f.score(SPAM, remember=False), "ham"), "no stored message"),
    ],
)
def test_bad_input_is_named_and_nothing_is_stored(opened, call, cause):
    before = opened.status()
    with pytest.raises(streamer.Unreadable, match=cause):
        call(opened)
    assert opened.status() == before


def test_filters_with_their_own_folders_share_a_postgresql_store(postgres_url):
    with (
        streamer.open("one", create=True, store=postgres_url, model=SMALL) as one,
        streamer.open("two", store=postgres_url) as two,
    ):
        one.feedback(ROWS[:100])
        assert two.score({"id": "m", "text": SPAM})["label"] == "spam"
        one.feedback("m", "ham")
        assert spam_score(two) == spam_score(one) < 0.5


def test_a_label_that_the_store_refuses_is_an_error():
    with (
        streamer.open(create=True, retention={"max_waiting": 0}) as opened,
        pytest.raises(streamer.Unreadable, match="max_waiting"),
    ):
        opened.feedback(id="m", label="ham")


def test_a_missing_store_and_bad_settings_are_named():
    with pytest.raises(streamer.UsageError, match=r"no store at .*typo.*create=True"):
        streamer.open("typo")
    with pytest.raises(streamer.UsageError, match="polcy: unknown key"):
        streamer.open("typo", create=True, polcy={})
    assert not Path("typo").exists()


def test_a_closed_filter_says_so_and_its_labels_last(opened):
    opened.feedback(text=SPAM, label="ham")
    learnt = spam_score(opened)
    opened.close()
    for call in (lambda: opened.score(SPAM), lambda: opened.feedback(ROWS[0]), opened.status):
        with pytest.raises(streamer.UsageError, match="closed"):
            call()
    with streamer.open() as again:
        assert spam_score(again) == learnt


def test_settings_come_from_arguments_then_variables_then_the_file(monkeypatch, tmp_path):
    Path("streamer.toml").write_text(
        'state = "own"\n[policy]\nshadow = true\nreview_budget = 0.1\naudit_other = 0.1'
    )
    monkeypatch.setenv("STREAMER_POLICY", '{"review_budget": 0.2, "audit_other": 0.2}')
    task = {"classes": ["link", "spam"], "kind": "multilabel"}
    with streamer.open(create=True, task=task, model=SMALL, policy={"audit_other": 0.3}) as opened:
        Path("elsewhere").mkdir()
        os.chdir("elsewhere")
        assert opened.feedback(opened.score(SPAM), ["spam"])["learnt"] == 1
        status = opened.status()
    policy = status["policy"]
    assert (policy["shadow"], policy["review_budget"], policy["audit_other"]) == (True, 0.2, 0.3)
    assert status["model_settings"]["hash_bits"] == SMALL["hash_bits"]
    assert (tmp_path / "own" / "streamer.db").exists() and not list(Path().iterdir())


@pytest.mark.parametrize(("had_a_worker", "kept"), [(False, 1), (True, 2)])
def test_old_messages_are_deleted_unless_workers_see_to_it(opened, monkeypatch, had_a_worker, kept):
    if had_a_worker:
        with Store(Settings()) as store:
            policies.adopt(store.db, PolicySettings())
    opened.score(SPAM)
    later = time.time() + 8 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    opened.score(HAM)
    assert opened.status()["messages"] == kept


def test_a_label_on_a_bare_text_can_be_changed_and_retracted(opened):
    opened.feedback(text=HAM, label="ham")
    opened.feedback(text=HAM, label="spam")
    assert opened.status()["labels"]["feedback"] == 1
    assert opened.score(HAM, remember=False)["label"] == "spam"
    assert opened.feedback(text=HAM, label=None)["learnt"] == 1
    assert opened.status()["labels"]["feedback"] == 0
    assert opened.score(HAM, remember=False)["label"] == "ham"


def test_a_data_frames_row_is_one_message_and_its_numbers_are_ids(opened):
    frame = pd.DataFrame({"id": [5, 6], "text": [SPAM, HAM], "author": ["u1", None]})
    assert opened.score(frame.iloc[1])["id"] == "6"
    assert opened.score({"id": frame.id[0], "text": SPAM})["id"] == "5"
    assert opened.feedback(frame.id[0], "spam")["learnt"] == 1
    assert len(opened.score(frame.text)) == 2
