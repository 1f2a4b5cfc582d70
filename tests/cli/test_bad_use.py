from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("score missing.jsonl", "missing.jsonl: No such file"),
        ("feedback .", "Is a directory"),
        ("labels undo", "--id, --moderator, --seed, --since or --community"),
        ("labels restore --yes", "--id, --moderator, --seed, --since or --community"),
        ("labels undo --yes --since yesterday", "--since takes"),
        ("labels undo --yes --since 2026", "--since takes"),
        ("labels undo --yes --since 1.5", "--since takes"),
        ("labels undo --yes --seed absent.csv", "`streamer labels seeds`"),
        ("labels export nowhere/labels.csv", "No such file"),
        ("labels export labels.xlsx", ".jsonl or .csv"),
        ("labels export streamer-state/streamer.db", ".jsonl or .csv"),
        ("labels add-class SPAM", "differ by more than case"),
        ("labels add-class _", "must be named"),
        ("forget", "--author or --id"),
    ],
)
def test_bad_use_exits_with_2_and_one_message(streamer, seeded, command, cause):
    ran = streamer(*command.split())
    assert cause in ran.refusal and ran.err.count("\n") == 1


@pytest.mark.parametrize(
    "command", ["score", "explain hi", "status", "labels list", "labels export", "forget --id 1"]
)
def test_a_missing_store_is_named_and_not_made(streamer, command):
    assert "no store at typo" in streamer(*command.split(), "--state", "typo").refusal
    assert not Path("typo").exists()


def test_feedback_makes_no_store_for_a_missing_file(streamer):
    assert "missing.jsonl" in streamer("feedback", "missing.jsonl").refusal
    assert not Path("streamer-state").exists()


def test_a_damaged_store_is_named(streamer, seeded):
    (seeded / "streamer.db").write_text("no database at all\n" * 100)
    assert "restore it from a backup" in streamer("status").refusal


def test_a_state_folder_that_is_a_file_is_named(streamer):
    Path("taken").touch()
    assert "taken" in streamer("feedback", "--state", "taken").refusal


@pytest.mark.parametrize(
    ("path", "cause"),
    [("text && nope(text)", "Unknown function: nope"), ("a[?length(b, c)][1:]", "length()")],
)
def test_a_bad_function_in_any_branch_is_refused_at_the_start(streamer, monkeypatch, path, cause):
    monkeypatch.setenv("STREAMER_INPUT__ONLY", path)
    assert cause in streamer("feedback").refusal
