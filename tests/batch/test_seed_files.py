"""Seed files as units: one that contradicts the model is refused, and any can be taken back."""

import json
from pathlib import Path

import pytest

from tests.batch.made import KINDS, rows, write
from tests.batch.test_bootstrap import verdicts

SWAPS = {
    "binary": {"ham": "spam", "spam": "ham"},
    "multiclass": {"spam": "insult", "insult": "spam"},
    "routing": {"billing": "cards", "cards": "loans", "loans": "billing"},
    "multilabel": {"rude": "scam", "scam": "rude"},
    "ordinal": {"none": "severe", "severe": "none"},
}


def swapped(made, swap=SWAPS["binary"]):
    return [
        row | {"label": swap.get(row["label"], row["label"])}
        if "label" in row
        else row | {"labels": [swap[name] for name in row["labels"]]}
        for row in made
    ]


def scores(streamer, *flags):
    return [verdict["score"] for verdict in verdicts(streamer, rows(count=20, seed=9), *flags)]


def listed(streamer):
    seeds = streamer("labels", "seeds", "--json").json["seeds"]
    return [(Path(s["name"]).name, s["rows"], s["standing"], s["undone"]) for s in seeds]


def undo(streamer, name, *flags):
    return streamer("labels", "undo", "--seed", name, "--yes", "--json", *flags).json["undone"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_with_swapped_labels_is_refused_and_a_right_one_is_not(streamer, kind):
    labels, flags = KINDS[kind]
    streamer("bootstrap", write(rows(labels, 280)), *flags)
    later = rows(labels, 120, seed=1)
    refusal = streamer("bootstrap", write(swapped(later, SWAPS[kind]), "wrong.jsonl")).refusal
    assert "contradicts" in refusal and "wrong.jsonl" in refusal and "--force" in refusal
    assert listed(streamer) == [("rows.jsonl", 280, 280, 0)]
    assert streamer("bootstrap", write(later, "right.jsonl"), "--json").json["added"] == 120


@pytest.mark.parametrize(
    "files",
    [
        {"one_class.jsonl": swapped(rows(["spam"], 40, seed=1))},
        {"same_texts.jsonl": swapped(rows())},
        {"rows.jsonl": rows() + swapped(rows(count=40, seed=1))},
        {"right.jsonl": rows(count=200, seed=2), "wrong.jsonl": swapped(rows(count=40, seed=1))},
        {f"{at}.jsonl": [row] for at, row in enumerate(swapped(rows(count=40, seed=1)))},
    ],
    ids=["one class", "the same texts", "a file that grew", "beside a right file", "small files"],
)
def test_a_contradiction_is_found_wherever_it_lies(streamer, files):
    streamer("bootstrap", write(rows()))
    names = [write(made, name) for name, made in files.items()]
    assert "contradicts" in streamer("bootstrap", *names).refusal


def test_a_file_that_mends_a_few_labels_is_not_refused(streamer):
    right = rows(count=300)
    streamer("bootstrap", write(right), "--tune-seconds", 0)
    mended = write(swapped(right[:30]) + right[30:])
    assert streamer("bootstrap", mended, "--json").json["relabelled"] == 30


def test_real_messages_of_another_kind_are_taken_and_inverted_ones_are_not(streamer, corpora):
    def read(name):
        return list(map(json.loads, (corpora / name / "stream.jsonl").read_bytes().splitlines()))

    sms = read("sms")
    streamer("bootstrap", write(sms[:1000]), "--tune-seconds", 0)
    assert "contradicts" in streamer("bootstrap", write(swapped(sms[1000:2000]), "b.jsonl")).refusal
    assert streamer("bootstrap", write(read("youtube")[:600], "c.jsonl")).code == 0


def test_a_forced_file_is_listed_undone_and_restored_as_a_unit(streamer):
    streamer("bootstrap", write(rows()))
    before, wrong = scores(streamer), write(swapped(rows(count=200, seed=1)), "wrong.jsonl")
    forced = streamer("bootstrap", wrong, "--force")
    assert "The model in use agrees with 0% of 200" in forced.out
    misled = scores(streamer)
    assert misled != before
    assert streamer("bootstrap", wrong, "--json").json["present"] == 200
    assert streamer("labels", "list", "--seed", wrong, "--json").json["total"] == 200
    assert wrong in streamer("labels", "seeds").out
    assert undo(streamer, wrong) == 200
    assert listed(streamer) == [("rows.jsonl", 150, 150, 0), (wrong, 200, 0, 200)]
    assert scores(streamer) == before
    assert streamer("labels", "restore", "--seed", f"./{wrong}", "--yes").code == 0
    assert scores(streamer) == misled


def test_files_of_one_run_and_of_one_name_are_told_apart(streamer):
    for year in ("2025", "2026"):
        Path(year).mkdir()
        write(rows(seed=int(year)), f"{year}/rows.jsonl")
    streamer("bootstrap", "2025/rows.jsonl", "2026/rows.jsonl", "--tune-seconds", 0)
    assert "2025/rows.jsonl" in streamer("labels", "undo", "--seed", "rows.jsonl").refusal
    assert undo(streamer, "2026/rows.jsonl") == 150
    streamer("bootstrap", "2025/rows.jsonl", "--state", "clean")
    assert scores(streamer) == scores(streamer, "--state", "clean")


def test_undoing_the_only_seed_frees_the_task_and_its_settings(streamer, monkeypatch):
    monkeypatch.setenv("STREAMER_MODEL__CLASS_WEIGHTS", '{"spam": 2}')
    streamer("bootstrap", write(rows()))
    monkeypatch.delenv("STREAMER_MODEL__CLASS_WEIGHTS")
    other = write(rows(KINDS["multilabel"][0]), "other.jsonl")
    assert "labels undo --seed" in streamer("bootstrap", other, "--multi-label").refusal
    undo(streamer, "rows.jsonl")
    assert streamer("bootstrap", other, "--json").json["task"]["classes"] == ["rude", "scam"]
    streamer("bootstrap", other, "--state", "clean")
    assert scores(streamer) == scores(streamer, "--state", "clean")
    for command in ("status", "labels list --limit 999", "labels export"):
        assert streamer(*command.split()).code == 0
    assert "task" in streamer("labels", "restore", "--seed", "rows.jsonl", "--yes").refusal
    assert listed(streamer) == [("rows.jsonl", 150, 0, 150), (other, 150, 150, 0)]


def test_a_file_that_was_misread_is_undone_and_read_again(streamer):
    streamer("bootstrap", write(rows()), "--normal", "spam")
    undo(streamer, "rows.jsonl")
    again = streamer("bootstrap", "rows.jsonl", "--json").json
    assert (again["task"]["normal"], again["added"]) == ("ham", 150)
    assert listed(streamer) == [("rows.jsonl", 150, 150, 0)]
    streamer("bootstrap", "rows.jsonl", "--state", "clean")
    assert scores(streamer) == scores(streamer, "--state", "clean")


def mails(count=60):
    return [
        {"email": f"From: {row['label']}@example.org\nSubject: {at}\n\n{row['text']}\n"}
        | {"label": row["label"]}
        for at, row in enumerate(rows(count=count))
    ]


@pytest.mark.parametrize("source", ["mail", "rows.jsonl"])
def test_seed_mail_is_erased_by_its_sender(streamer, source):
    write(made := mails())
    for at, row in enumerate(made):
        Path("mail", row["label"]).mkdir(parents=True, exist_ok=True)
        Path("mail", row["label"], f"{at}.eml").write_text(row["email"])
    streamer("bootstrap", source)
    streamer("forget", "--author", "Spam@example.org")
    left = streamer("labels", "list", "--json", "--limit", 100).json["labels"]
    assert [row["author"] for row in left] == ["ham@example.org"] * 30


def test_mail_that_now_reads_differently_is_not_checked_as_new(streamer, monkeypatch):
    streamer("bootstrap", write(mails()))
    monkeypatch.setattr("streamer.text.mail_layout._collapse", str.upper)
    again = streamer("bootstrap", "rows.jsonl", "--json").json
    assert (again["present"], again["agreement"]) == (60, None)
