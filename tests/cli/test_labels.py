import csv
import io
import json
from collections import Counter
from pathlib import Path

import pytest

from tests.cli.conftest import lines
from tests.store.rig import HAM, OTHER_HAM, SAMPLE, SPAM

AWKWARD = [
    *("=1+1", "+SUM(A1)", "-2", "@cmd", "\t=1", "\r=1", " =1", "'=quoted", "''=twice", "'plain"),
    *('a,"b";=c\td', "two\nlines\r\nthree", " padded ", "0012", "null", "N/A", "a\\nb"),
    *("line\u2028break\x85", "Grüße 🙂 你好", "\ufeffmarked", "\x1b[2J[bold]", "<b>&amp;</b>"),
    *("twin", "twin"),
]
EMAIL = "From: shop@example.org\nSubject: Prize\nContent-Type: text/html\n\n<b>Claim it</b> now"


@pytest.fixture
def labelled(streamer, seeded):
    labels = lines(
        {"id": "a", "text": SPAM, "label": "spam", "moderator": "one", "timestamp": "2020-01-02"},
        {"id": "a", "label": "ham", "moderator": "two"},
        {"id": "b", "text": HAM, "label": "spam", "moderator": "two", "author": "u7"},
        {"id": "c", "text": OTHER_HAM, "label": "ham", "learn": False},
    )
    assert streamer("feedback", "--json", stdin=labels).json["learnt"] == 4


@pytest.fixture
def listed(streamer):
    def listed(*flags):
        rows = streamer("labels", "list", "--json", *flags).json["labels"]
        return [f"{row['id']} {row['status']}" for row in rows]

    return listed


def test_list_shows_the_newest_first_and_chooses(streamer, labelled, listed):
    assert listed("--limit", 4) == ["c metrics only", "b stands", "a stands", "a replaced"]
    assert listed("--id", "a", "--moderator", "one") == ["a replaced"]
    assert [len(listed("--since", since)) for since in ("2h", "2020-01-02", "2999-01-01")] == [
        3,
        4,
        0,
    ]
    assert "2 of 104 labels" in streamer("labels", "list", "--limit", 2).out


@pytest.mark.parametrize("answer", ["", "\n", "no\n"])
def test_undo_previews_and_does_nothing_without_a_yes(streamer, labelled, listed, answer):
    ran = streamer("labels", "undo", "--moderator", "two", stdin=answer)
    assert ran.code == 2 and "--yes" in ran.err
    assert HAM in ran.out and "2 of 2 labels" in ran.out
    assert listed("--moderator", "two") == ["b stands", "a stands"]


def test_undo_and_restore_change_the_verdicts_and_back(streamer, labelled, listed):
    def scores():
        return streamer("explain", SPAM, "--json").json["scores"]

    misled = scores()
    assert (
        streamer("labels", "undo", "--moderator", "two", "--json", stdin="y\n").json["undone"] == 2
    )
    assert listed("--id", "a") == ["a undone", "a stands"]
    assert misled["spam"] < 0.5 < scores()["spam"]
    assert streamer("labels", "restore", "--since", "1h", "--yes", "--json").json["restored"] == 2
    assert scores() == misled
    assert streamer("labels", "restore", "--id", "a").out.startswith("0 labels restored")


def test_undo_asks_about_waiting_labels_too(streamer, seeded):
    streamer("feedback", stdin=lines({"id": "early", "label": "ham", "moderator": "two"}))
    ran = streamer("labels", "undo", "--moderator", "two", "--json", stdin="yes")
    assert "and 1 that wait" in ran.err and ran.json["undone"] == 1


def test_a_class_is_added_without_losing_what_was_learnt(streamer, seeded):
    assert streamer("labels", "add-class", "scam", "--json").json["classes"][-1] == "scam"
    line = lines({"id": 1, "text": "wire the fee", "label": "scam"})
    assert streamer("feedback", "--json", stdin=line).json["learnt"] == 1
    assert streamer("explain", SPAM, "--json").json["label"] == "spam"


def test_forget_leaves_the_text_in_no_file(streamer, labelled, seeded):
    def holders():
        return [f for f in seeded.rglob("*") if f.is_file() and HAM.encode() in f.read_bytes()]

    assert holders()
    assert streamer("forget", "--author", "u7", "--json").json["labels"] == 1
    assert not holders()
    again = lines({"id": "b", "text": HAM, "label": "spam"})
    assert "1 erased" in streamer("feedback", stdin=again).out


def test_export_holds_only_what_is_learnt(streamer, labelled):
    ran = streamer("labels", "export", "-", "--since", "2020-01-01")
    rows = map(json.loads, ran.out.splitlines())
    assert [(row["id"], row["label"]) for row in rows] == [("a", "ham"), ("b", "spam")]
    assert streamer("labels", "export", "all.jsonl", "--json").json == {"exported": 102}
    assert Path("all.jsonl").stat().st_mode & 0o077 == 0


def test_no_exported_cell_can_run_as_a_formula(streamer):
    labels = [
        {"id": text, "text": text, "author": text, "moderator": text, "label": "spam"}
        for text in AWKWARD[:7]
    ]
    streamer("feedback", stdin=lines(*labels))
    exported = streamer("labels", "export", "--csv").out.removeprefix("\ufeff")
    rows = list(csv.reader(io.StringIO(exported, newline="")))
    assert len(rows) == 8
    assert not [cell for row in rows for cell in row if cell.strip().startswith(tuple("=+-@"))]


@pytest.mark.parametrize("name", ["labels.jsonl", "labels.csv"])
@pytest.mark.parametrize("kind", ["binary", "multilabel"])
def test_an_export_seeds_a_new_store_with_the_same_texts_and_labels(streamer, name, kind):
    def held(state):
        rows = streamer("labels", "list", "--limit", 999, "--json", "--state", state).json["labels"]
        fields = "id", "text", "traits", "author", "channel", "label", "labels"
        return Counter(json.dumps([row.get(field) for field in fields]) for row in rows)

    rows = [*SAMPLE[:60], *({"text": text, "label": "spam", "author": "=u"} for text in AWKWARD)]
    rows = [{**row, "id": n} for n, row in enumerate([*rows, {"email": EMAIL, "label": "spam"}])]
    rows[0]["channel"], rows[1]["channel"] = "-100", "general"
    if kind == "multilabel":
        Path("streamer.toml").write_text('[task]\nkind = "multilabel"\nclasses = ["rude", "spam"]')
        for n, row in enumerate(rows):
            is_spam = row.pop("label") == "spam"
            row["labels"] = {"spam": is_spam} if n % 9 == 0 else ["rude", "spam"] * is_spam
    assert streamer("feedback", "--json", stdin=lines(*rows)).json["learnt"] == len(rows)
    Path("streamer.toml").unlink(missing_ok=True)
    streamer("labels", "export", name)
    seeding = streamer("bootstrap", name, "--state", "new", "--tune-seconds", 0, "--json")
    assert seeding.json["skipped"] == []
    assert held("new") == held("streamer-state")
    (first,) = streamer("labels", "list", "--id", 0, "--json", "--state", "new").json["labels"]
    assert first["channel"] == "-100"


@pytest.mark.parametrize("name", ["labels.jsonl", "labels.csv"])
def test_a_machines_labels_stay_marked_in_lists_exports_and_new_stores(streamer, name):
    def automatic(*flags):
        rows = streamer("labels", "list", "--limit", 99, "--json", *flags).json["labels"]
        return sorted(row["id"] for row in rows if row["automatic"])

    rows = [row | {"automatic": n < 2} for n, row in enumerate(SAMPLE[:60])]
    Path("rows.jsonl").write_text(lines(*rows), encoding="utf-8")
    streamer("bootstrap", "rows.jsonl")
    assert streamer("labels", "list", "--limit", 99).out.count("(automatic)") == 2
    streamer("labels", "export", name)
    streamer("bootstrap", name, "--state", "new")
    assert automatic() == automatic("--state", "new") == sorted(row["id"] for row in rows[:2])
