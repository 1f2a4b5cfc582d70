import json
import random
from pathlib import Path

import pytest

from tests.batch.made import KINDS, corpus, rows, write


def verdicts(streamer, messages, *flags):
    lines = write([{"id": at, "text": row["text"]} for at, row in enumerate(messages)], "in.jsonl")
    return list(map(json.loads, streamer("score", lines, *flags).out.splitlines()))


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_seeded_and_then_scores_new_rows(streamer, kind):
    seeded = streamer("bootstrap", *corpus(kind, 280), "--json").json
    assert seeded["task"]["kind"] == kind.replace("routing", "multiclass")
    assert seeded["added"] == 280
    assert seeded["held_out"]["accuracy"] > 0.9
    assert seeded["held_out"]["rows"] + seeded["held_out"]["train_rows"] == 280
    fresh, field = rows(KINDS[kind][0], 40, seed=1), "labels" if kind == "multilabel" else "label"
    pairs = zip(verdicts(streamer, fresh), fresh, strict=True)
    assert sum(verdict[field] == row[field] for verdict, row in pairs) >= 36


def test_a_second_run_adds_nothing(streamer):
    first = streamer("bootstrap", write(rows()), "--json").json
    again = streamer("bootstrap", write(rows()[::-1], "renamed.jsonl"), "--json").json
    assert (again["added"], again["present"]) == (0, 150)
    assert (first["first_seed"], again["first_seed"]) == (True, False)
    assert again["model_version"] == first["model_version"]


def test_a_mended_label_gives_the_model_of_a_file_that_was_always_right(streamer):
    right = rows()
    streamer("bootstrap", write([right[0] | {"label": "spam"}, *right[1:]]))
    before = verdicts(streamer, right[:5])
    mended = streamer("bootstrap", write(right), "--json").json
    assert (mended["added"], mended["relabelled"]) == (0, 1)
    streamer("bootstrap", write(right), "--state", "clean")
    after, clean = verdicts(streamer, right[:5]), verdicts(streamer, right[:5], "--state", "clean")
    assert [v["score"] for v in after] == [v["score"] for v in clean]
    assert after[0]["score"] < before[0]["score"]


def test_a_file_sorted_by_class_seeds_the_same_model_as_a_shuffled_one(streamer):
    by_class = sorted(rows(), key=lambda row: row["label"])
    streamer("bootstrap", write(by_class), "--state", "a")
    streamer("bootstrap", write(random.Random(0).sample(by_class, 150)), "--state", "b")
    a, b = (verdicts(streamer, rows(count=20, seed=1), "--state", state) for state in "ab")
    assert len({verdict["score"] for verdict in a}) > 2
    assert a == b


@pytest.mark.parametrize(
    ("made", "cause"), [(rows(["spam"]), "spam"), (rows(count=12), "too few rows")]
)
def test_one_class_or_too_few_rows_leave_the_store_as_it_was(streamer, made, cause):
    assert cause in streamer("bootstrap", write(made)).refusal
    assert not Path("streamer-state").exists()


def test_a_new_class_is_seeded_only_once_it_is_added_and_the_old_ones_stay(streamer):
    streamer("bootstrap", write(rows()))
    assert "add-class" in streamer("bootstrap", write(rows(["insult"], 60))).refusal
    assert "add-class" in streamer("bootstrap", write(rows(["ham", "insult"], 4, seed=2))).err
    streamer("labels", "add-class", "insult")
    assert streamer("bootstrap", write(rows(["insult"], 60)), "--json").json["added"] == 60
    fresh = rows(["ham", "spam", "insult"], 12, seed=1)
    assert [v["label"] for v in verdicts(streamer, fresh)] == [row["label"] for row in fresh]


def test_a_refused_file_leaves_a_seeded_store_as_it_was(streamer):
    streamer("bootstrap", write(rows()))
    before = verdicts(streamer, rows(count=4))
    assert "unknown label" in streamer("bootstrap", write(rows(["x", "y"]))).refusal
    few = write(rows(count=6, seed=2))
    assert "too few rows" in streamer("bootstrap", few, "--report", "r.html").refusal
    assert verdicts(streamer, rows(count=4)) == before != []


@pytest.mark.parametrize("command", ["bootstrap", "evaluate", "compare"])
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv"], "no such file"),
        (["rows.jsonl", "--normal", "ham", "--no-normal"], "not both"),
        (["rows.jsonl", "--text-column", "absent"], "absent"),
    ],
)
def test_bad_use_exits_2_with_one_message(streamer, command, arguments, cause):
    write(rows())
    assert cause in streamer(command, *arguments).refusal


def test_a_refused_evaluation_keeps_the_last_predictions(streamer):
    arguments = "evaluate", write(rows()), "--predictions", "out.jsonl"
    assert streamer(*arguments).code == 0
    assert "--seed-rows" in streamer(*arguments, "--seed-rows", 150).refusal
    assert len(Path("out.jsonl").read_text().splitlines()) == 150


def test_predictions_replace_earlier_ones_and_no_other_file(streamer):
    source, other = write(rows()), write(rows(seed=1), "other.jsonl")
    labelled = Path(other).read_bytes()
    assert "would replace" in streamer("evaluate", "--predictions", other, source).refusal
    assert Path(other).read_bytes() == labelled
    for seed_rows, left in (("0", 150), ("100", 50)):
        streamer("evaluate", "--predictions", "out.jsonl", "--seed-rows", seed_rows, source)
        assert len(Path("out.jsonl").read_text().splitlines()) == left


@pytest.mark.parametrize("flags", [[], ["--seed-rows", 60, "--feedback", "flagged"]])
def test_a_file_sorted_by_label_is_evaluated_shuffled_and_told_so(streamer, flags):
    by_label = write(sorted(rows(count=300), key=lambda row: row["label"]))
    ran = streamer("evaluate", by_label, "--json", "--predictions", "out.jsonl", *flags)
    assert ran.json["shuffled"] and ran.json["classes"]["spam"]["recall"] > 0.85
    assert "sorted by label" in ran.err and "--keep-order" in ran.err
    verdicts = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    places = [int(verdict["id"]) for verdict in verdicts]
    assert places == sorted(places)
    assert {v["label"] for v in verdicts if int(v["id"]) <= 150} == {"ham"}


def test_rows_that_came_before_the_model_was_ready_are_counted(streamer):
    by_label = write(rows(["spam"], 100) + rows(["ham"], 100))
    ran = streamer("evaluate", by_label, "--keep-order")
    assert "110 rows were scored before the model had 10 labels in each of two classes" in ran.out


def test_a_stream_with_a_wave_of_spam_keeps_its_order(streamer):
    wave = rows(count=100) + rows(["spam"], 100, seed=1) + rows(count=100, seed=2)
    assert not streamer("evaluate", write(wave), "--json").json["shuffled"]


def test_seed_rows_that_hold_every_label_are_never_scored(streamer):
    train, test = (rows(["ham"], 60, seed) + rows(["spam"], 60, seed) for seed in (1, 2))
    files = write(train), write(test, "test.jsonl")
    streamer("evaluate", *files, "--seed-rows", 120, "--predictions", "out.jsonl")
    ids = [json.loads(line)["id"] for line in Path("out.jsonl").read_text().splitlines()]
    assert ids == [str(place) for place in range(121, 241)]


@pytest.mark.parametrize("command", ["bootstrap", "evaluate"])
def test_the_commands_take_a_threshold_and_an_encoding(streamer, command):
    lines = [f"{row['text']} да,{0.7 if row['label'] == 'spam' else 0.2}\n" for row in rows()]
    Path("scores.csv").write_text("".join(["text,label\n", *lines]), encoding="utf-16-be")
    ran = streamer(command, "scores.csv", "--threshold", 0.5, "--encoding", "utf-16-be", "--json")
    assert ran.json["task"]["classes"] == ["0", "1"]


@pytest.mark.parametrize(("automatic", "action"), [(False, "allow"), (True, "review")])
def test_in_a_stream_only_a_person_approves_a_text(streamer, monkeypatch, automatic, action):
    monkeypatch.setenv("STREAMER_POLICY__REVIEW_BUDGET", "1")
    spam = rows(["spam"], 1, seed=5)[0]
    file = write([*rows(), spam | {"label": "ham", "automatic": automatic}, spam])
    assert streamer("evaluate", file, "--predictions", "out.jsonl").code == 0
    assert json.loads(Path("out.jsonl").read_text().splitlines()[-1])["action"] == action
