import random
from itertools import count
from pathlib import Path

from bootstrap import tune as tuning_module
from bootstrap.corpus import read_corpus
from bootstrap.tune import CANDIDATES, tune
from streamer.settings import ModelSettings, Settings
from streamer.store.labels.seed_rows import seed_examples
from streamer.store.labels.seeds import seeded_so_far
from tests.batch.made import rows, write


def noise():
    chance = random.Random(0)
    return [row | {"label": chance.choice(["ham", "spam"])} for row in rows(count=600)]


def told_by_pairs():
    """Only two letters in a row tell the classes apart, and no word comes twice."""
    chance = random.Random(0)

    def text(pair):
        parts = ("".join(chance.choices("cdefghijklmnoprstuvw", k=3)) for _ in range(3))
        return pair.join(parts)

    pairs = {"ham": "ab", "spam": "xz"}
    return [{"text": text(pairs[label]), "label": label} for label in ["ham", "spam"] * 200]


def tuned(made, seconds, **more):
    corpus = read_corpus([write(made)])
    examples = [example for _, example in seed_examples(corpus.rows)]
    return tune(examples, corpus.task, ModelSettings(hash_bits=16), set(), seconds, **more)


def test_noise_keeps_the_defaults_where_nothing_is_clearly_better():
    tuning = tuned(noise(), 1e9)
    assert (tuning.changes, tuning.tried) == ({}, len(CANDIDATES))


def test_a_clear_win_is_taken_and_stored_and_outlives_later_files(streamer):
    chosen = streamer("bootstrap", write(told_by_pairs()), "--json").json["tuned"]
    assert chosen["ngram_min"] <= 2
    assert streamer("bootstrap", write(rows(count=400)), "--json").json["tuned"] == {}
    assert seeded_so_far(Settings())[1].model_dump().items() >= chosen.items()


def test_a_setting_that_a_person_fixed_is_left_alone(streamer):
    Path("streamer.toml").write_text(f"[model]\nngram_min = {ModelSettings().ngram_min}\n")
    assert "ngram_min" not in streamer("bootstrap", write(told_by_pairs()), "--json").json["tuned"]
    assert seeded_so_far(Settings())[1].ngram_min == ModelSettings().ngram_min


def test_trees_left_out_of_the_folds_are_kept_in_the_choice(monkeypatch):
    monkeypatch.setattr(tuning_module, "MANY_CLASSES", 1)
    chosen = tuned(told_by_pairs(), 1e9).settings
    assert chosen.ngram_min <= 2
    assert chosen.enabled == ModelSettings().enabled


def test_tuning_stops_within_its_budget():
    ticks = count()
    assert 0 < tuned(noise(), 13, clock=ticks.__next__).tried < len(CANDIDATES)
    assert next(ticks) <= 14


def test_a_win_that_there_is_no_time_to_confirm_is_not_taken():
    assert tuned(told_by_pairs(), 6, clock=count().__next__).changes == {}
    assert tuned(told_by_pairs(), 0).tried == 0


def test_the_command_says_why_nothing_was_tuned(streamer):
    assert "too few" in streamer("bootstrap", write(rows()), "--state", "small").out
    assert "out of time" in streamer("bootstrap", write(noise()), "--tune-seconds", 1e-9).out
    assert "seeded already" in streamer("bootstrap", write(noise())).out
