from pathlib import Path

from tests.cli.conftest import lines
from tests.store.rig import SAMPLE, SPAM


def test_a_merge_shows_what_it_will_do_and_asks(streamer, seeded):
    streamer("labels", "add-class", "scam")
    streamer("feedback", stdin=lines({"id": "m", "text": SPAM, "label": "scam"}))
    assert "1 label has it" in streamer("labels", "remove-class", "scam").refusal
    declined = streamer("labels", "rename", "scam", "spam", stdin="n\n")
    assert "nothing was merged" in declined.refusal
    assert "scam (1 labels) will become part of spam" in declined.err
    merged = streamer("labels", "rename", "scam", "spam", "--json", stdin="y\n").json
    assert (merged["merged"], merged["evidence_kept"], merged["labels"]) == (True, False, 1)
    assert (merged["task"]["kind"], merged["task"]["classes"]) == ("binary", ["ham", "spam"])
    assert "scam" not in streamer("labels", "export").out.replace(SPAM, "")


def test_an_unused_class_is_removed(streamer, seeded):
    streamer("labels", "add-class", "scam")
    assert "normal class" in streamer("labels", "remove-class", "ham").refusal
    assert "The labels are now: ham, spam\n" in streamer("labels", "remove-class", "scam").out
    assert "fewer than two" in streamer("labels", "remove-class", "spam").refusal


def test_a_repeated_bootstrap_does_not_bring_a_removed_class_back(streamer):
    streamer("bootstrap", "--starter", "spam,abuse")
    streamer("labels", "undo", "--seed", "starter:abuse", "--yes")
    assert streamer("labels", "remove-class", "abuse").code == 0
    assert "abuse=abuse" in streamer("bootstrap", "--starter", "spam,abuse").refusal
    assert "ham, spam, abuse" in streamer("bootstrap", "--starter", "abuse=abuse").out


def test_the_same_files_and_settings_seed_nothing_new_after_a_rename(streamer):
    rows = [{"text": row["text"], "label": row["label"]} for row in SAMPLE[:60]]
    disputed = [{"text": "is this an advert", "label": label} for label in ("ham", "spam")]
    Path("rows.jsonl").write_text(lines(*rows, *disputed))
    Path("streamer.toml").write_text("[model]\nclass_weights = { spam = 2 }\n")
    seed = "bootstrap", "rows.jsonl", "--normal", "ham", "--starter", "spam", "--json"
    first = streamer(*seed).json
    streamer("labels", "rename", "ham", "fine")
    renamed = streamer("labels", "rename", "spam", "ads", "--json").json
    again = streamer(*seed).json
    assert (again["added"], again["relabelled"], again["present"]) == (0, 0, first["added"])
    assert again["model_version"].split(".")[0] == renamed["model_version"].split(".")[0]
    assert "former name of 'ads'" in streamer("labels", "add-class", "spam").refusal
