import gzip
import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.conftest import lines
from tests.store.rig import HAM, SPAM
from tests.support.verdicts import checked

pytestmark = pytest.mark.usefixtures("seeded")

MESSAGES = lines({"id": 9, "text": SPAM}, {"id": "é", "text": f"{HAM} 🙂"}, {"text": ""})
LABELS = lines(
    {"id": "a", "text": SPAM, "label": "spam", "moderator": "one"},
    {"id": "a", "label": "ham", "moderator": "two"},
    {"id": "early", "label": "ham"},
    {"id": "b", "label": "junk"},
    {"id": "c"},
)


def verdicts(ran):
    return [checked(line) for line in ran.out.splitlines()]


def counts(ran):
    return [ran.json[fate] for fate in ("learnt", "waiting", "repeated", "refused")]


def test_score_answers_in_order_and_changes_nothing(streamer, seeded):
    def files():
        return {file: file.read_bytes() for file in seeded.rglob("*") if file.is_file()}

    before, ran = files(), streamer("score", stdin=MESSAGES)
    assert [(v["id"], v["label"]) for v in verdicts(ran)] == [
        ("9", "spam"),
        ("é", "ham"),
        ("3", "ham"),
    ]
    assert (ran.code, ran.err, files()) == (0, "", before)
    assert streamer("score", "-", "--json", stdin=MESSAGES.rstrip()) == ran
    assert streamer("score") == (0, "", "")


def test_score_keeps_long_input_whole(streamer):
    many = lines(*({"id": n, "text": "é" * (300_000 if n == 5 else 200)} for n in range(1000)))
    assert [v["id"] for v in verdicts(streamer("score", stdin=many))] == list(map(str, range(1000)))


def test_score_names_bad_lines_and_goes_on(streamer):
    ran = streamer("score", stdin=f'not json\n\n[1]\n{{"id": "x"}}\n{MESSAGES}')
    assert (ran.code, len(verdicts(ran))) == (2, 3)
    starts = [line.partition(":")[0] for line in ran.err.splitlines()]
    assert starts == ["line 1", "line 3", "line 4", "streamer"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_files_saved_on_windows_are_read(streamer, encoding):
    for name, text in {"messages": MESSAGES, "labels": LABELS}.items():
        Path(name).write_text(f"\ufeff{text}\n", encoding=encoding, newline="\r\n")
    assert streamer("score", "messages") == streamer("score", stdin=MESSAGES)
    assert counts(streamer("feedback", "labels", "--json")) == [2, 1, 0, 2]


@pytest.mark.parametrize(
    ("encoding", "damage"),
    [
        ("utf-8", b"\xe9"),
        ("utf-16-le", b"\x00\xd8"),
        ("utf-16-le", b"\x80\xdc"),
        ("utf-16-be", b"\xd8\x80"),
    ],
)
def test_a_line_with_damaged_bytes_is_refused_and_no_other(streamer, encoding, damage):
    said = lines(*({"id": text, "text": text, "label": "ham"} for text in ("a", "b@", "c")))
    Path("labels").write_bytes(damage.join(p.encode(encoding) for p in f"\ufeff{said}".split("@")))
    ran = streamer("feedback", "labels", "--json")
    assert counts(ran) == [2, 0, 0, 1] and ran.err.startswith("line 2: the value is not UTF-8")
    stored = streamer("labels", "list", "--since", "1h", "--json").json["labels"]
    assert [row["text"] for row in stored] == ["c", "a"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_score_answers_each_line_while_the_pipe_is_open(encoding):
    command = [sys.executable, "-m", "streamer", "score"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as score:
        score.stdin.write("\ufeff".encode(encoding))
        for id in ("a", "b"):
            score.stdin.write(lines({"id": id, "text": SPAM}).encode(encoding))
            score.stdin.flush()
            assert json.loads(score.stdout.readline())["id"] == id
    assert score.returncode == 0


def mail(text, id=None):
    return (f"Message-ID: <{id}@example.org> (relay)\n" if id else "") + f"Subject: \n\n{text}\n"


def mbox(*mails):
    return "".join(f"From a@example.org Mon Jan  1 00:00:00 2024\n{one}\n" for one in mails)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_score_reads_saved_mails(streamer, encoding):
    Path("a.EML").write_text(mail(SPAM, 1), encoding=encoding, newline="\r\n")
    Path("b.eml").write_text(mail(HAM))
    ran = streamer("score", "a.EML", "b.eml")
    assert [(v["id"], v["label"]) for v in verdicts(ran)] == [
        ("<1@example.org>", "spam"),
        (hashlib.sha256(mail(HAM).encode()).hexdigest(), "ham"),
    ]
    assert (ran.code, ran.err) == (0, "")
    Path("c.Mbox").write_text(mbox(mail(SPAM, 1), mail(HAM, 2)), encoding=encoding, newline="\r\n")
    assert [v["label"] for v in verdicts(streamer("score", "c.Mbox"))] == ["spam", "ham"]


def test_score_can_say_where_each_message_was(streamer):
    Path("in.mbox.gz").write_bytes(gzip.compress(mbox(mail(SPAM, 1), mail(HAM, 2)).encode()))
    Path("1700000000.M1").write_text(mail(HAM, 3))
    Path("one.eml").write_text(mbox(mail(HAM, 4), mail(HAM, 5)))
    names = "in.mbox.gz", "1700000000.M1", "one.eml", "-"
    ran = streamer("score", "--show-source", *names, stdin=lines({"id": "m", "text": HAM}))
    assert [(v["source"], v["id"][:2]) for v in map(json.loads, ran.out.splitlines())] == [
        ("in.mbox.gz:1", "<1"),
        ("in.mbox.gz:7", "<2"),
        ("1700000000.M1", "<3"),
        ("one.eml", "<4"),
        ("-:1", "m"),
    ]


def test_score_names_unreadable_mails_and_goes_on(streamer):
    Path("in.mbox").write_text(mbox("Content-Type: message/rfc822\n\n" * 40, mail(HAM, 1)))
    Path("empty.eml").write_text("")
    Path("bad.jsonl").write_text(f"error: none\n{MESSAGES}")
    ran = streamer("score", "gone.eml", "gone.jsonl", "empty.eml", "in.mbox", "bad.jsonl")
    assert (ran.code, len(verdicts(ran))) == (2, 4)
    starts = [line.partition(": ")[0] for line in ran.err.splitlines()]
    assert starts == ["gone.eml", "gone.jsonl", "empty.eml", "in.mbox:1", "bad.jsonl", "streamer"]


def test_standard_input_may_be_mail_if_the_topic_is(streamer, monkeypatch):
    as_json = streamer("score", stdin=f"not json\n{MESSAGES}")
    assert streamer("score", stdin=mail(SPAM, 1)).code == 2
    monkeypatch.setenv("STREAMER_INPUT__FORMAT", "email")
    assert streamer("score", stdin=f"not json\n{MESSAGES}") == as_json
    assert streamer("score") == (0, "", "")
    for raw in (mail(SPAM, 1), "\ufeff" + mail(SPAM, 1), mbox(mail(SPAM, 1))):
        assert [v["id"] for v in verdicts(streamer("score", stdin=raw))] == ["<1@example.org>"]


def test_a_preset_does_not_apply_to_saved_mail(streamer, monkeypatch):
    monkeypatch.setenv("STREAMER_INPUT__PRESET", "slack")
    Path("a.eml").write_text(mail(SPAM, 1))
    assert [v["label"] for v in verdicts(streamer("score", "a.eml"))] == ["spam"]


def test_feedback_says_what_became_of_each_line(streamer):
    ran = streamer("feedback", stdin=LABELS)
    assert ran.out.startswith("2 learnt, 1 waiting, 0 repeated, 2 refused; model ")
    assert "line 4: unknown label 'junk'" in ran.err and "line 5: feedback needs" in ran.err
    (verdict,) = verdicts(streamer("score", stdin=lines({"text": SPAM})))
    assert (verdict["label"], verdict["model_version"]) == ("ham", ran.out.split()[-1])


def test_the_same_file_again_changes_nothing_and_revives_nothing(streamer):
    Path("labels.jsonl").write_text(LABELS)
    streamer("feedback", "labels.jsonl")
    streamer("labels", "undo", "--moderator", "two", "--yes")
    before = streamer("status", "--json").json
    assert counts(streamer("feedback", "labels.jsonl", "--json")) == [0, 0, 3, 2]
    assert streamer("status", "--json").json == before


@pytest.mark.parametrize("source", ["-", "labels.jsonl"])
def test_a_pipe_or_a_rewritten_file_can_change_a_label_back(streamer, source):
    for second, label in enumerate(("spam", "ham", "spam")):
        line = lines({"id": "a", "text": HAM, "label": label})
        Path("labels.jsonl").write_text(line)
        os.utime("labels.jsonl", (second, second))
        assert counts(streamer("feedback", source, "--json", stdin=line)) == [1, 0, 0, 0]


def test_feedback_starts_a_store_with_the_declared_task(streamer):
    Path("streamer.toml").write_text(
        'state = "new"\n[task]\nclasses = ["ok", "rude"]\nnormal = "ok"'
    )
    line = lines({"id": 1, "text": "go away", "label": "Rude"})
    assert counts(streamer("feedback", "--json", stdin=line)) == [1, 0, 0, 0]
    (verdict,) = verdicts(streamer("score", stdin=line))
    assert (verdict["label"], verdict["ready"], verdict["action"]) == ("ok", False, "allow")
    assert "not ready" in streamer("explain", "go away").out


def test_explain_gives_the_verdict_of_score_and_words_from_the_text(streamer):
    explained = streamer("explain", SPAM, "--json").json
    scored = json.loads(streamer("score", stdin=lines({"id": "explain", "text": SPAM})).out)
    assert scored.items() <= explained.items()
    assert explained["reasons"] and all(w.lower() in SPAM.lower() for w in explained["reasons"])
    shown = streamer("explain", SPAM).out
    assert shown.startswith("spam: score") and "naive_bayes" in shown
    assert "No word weighs" in streamer("explain", "").out


def test_forget_says_when_nothing_matched(streamer):
    streamer("feedback", stdin=lines({"id": "a", "text": HAM, "label": "ham", "author": "U7"}))
    missed = streamer("forget", "--author", "u7")
    assert "Nothing was erased: the store holds nothing by the author 'u7'" in missed.out
    assert "Erased 0" not in missed.out
    assert missed.err.startswith("nothing matches")
    assert "Nothing was erased" in streamer("forget", "--id", "b", "--json").err
    assert streamer("forget", "--author", "U7").out.startswith("Erased 0 messages and 1 label.")
    assert streamer("forget", "--author", "U7").code == 0


def test_an_interrupted_forget_says_what_went_and_that_it_is_not_finished(streamer, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    streamer("feedback", stdin=lines({"id": "a", "text": HAM, "label": "ham"}))
    monkeypatch.setattr("streamer.store.erasing.scrub", interrupt)
    stopped = streamer("forget", "--id", "a")
    assert stopped.code == 130
    assert "deleted 0 messages and 1 label" in stopped.err and "not finished" in stopped.err
