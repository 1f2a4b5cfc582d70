"""From a checkpoint to vectors."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from streamer.errors import UsageError
from streamer.pretrained import encoder
from streamer.pretrained.encoder import Encoder, pinned
from streamer.settings import ModelSettings
from tests.learning.made import EXAMPLES
from tests.pretrained.checkpoints import forward, write_checkpoint

pytestmark = pytest.mark.usefixtures("extra")
TOKENS = ["[CLS]", "h", "##i", "y", "##o", "##u", "!", "[SEP]"]


def encode(name, *texts):
    return np.array(Encoder(pinned(ModelSettings(pretrained=str(name)))).encode(texts), float)


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta"])
def test_the_network_computes_what_the_checkpoint_defines(tmp_path, family):
    weights = write_checkpoint(tmp_path, family, labels=["toxic", "clean"])
    states, (toxic, clean) = forward(weights, family, TOKENS)
    ((own, *unit),) = encode(tmp_path, "Hi you!")
    mean = states.mean(axis=0)
    assert unit == pytest.approx(mean / np.linalg.norm(mean), abs=0.01)
    assert own == pytest.approx(toxic - clean, abs=0.05)


def test_of_independent_outputs_the_first_is_taken_and_an_encoder_has_none(tmp_path):
    kind = {"labels": ["toxic", "threat", "male"], "problem_type": "multi_label_classification"}
    weights = write_checkpoint(tmp_path / "classifier", **kind)
    write_checkpoint(tmp_path / "encoder")
    first = forward(weights, "bert", TOKENS)[1][0]
    assert encode(tmp_path / "classifier", "Hi you!")[0, 0] == pytest.approx(first, abs=0.05)
    assert encode(tmp_path / "encoder", "Hi you!")[0, 0] == 0


def test_old_names_and_half_precision_are_read(tmp_path):
    from safetensors.numpy import load_file, save_file

    write_checkpoint(tmp_path)
    before, file = encode(tmp_path, "hello"), tmp_path / "model.safetensors"
    old = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): np.float16(w)
        for name, w in load_file(file).items()
    }
    save_file(old, file)
    assert encode(tmp_path, "hello") == pytest.approx(before, abs=0.01)


def test_a_long_text_is_read_at_both_ends_and_any_text_is_read(tiny_model):
    long = "a b " * 50_000
    plain, start, end, middle = encode(
        tiny_model, long + long, f"z {long}{long}", f"{long}{long} z", f"{long}z {long}"
    )
    assert (plain == middle).all() and (plain != start).any() and (plain != end).any()
    assert np.isfinite(encode(tiny_model, "", " ", "\0\ud800", "😀" * 9999)).all()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "pickled weights"),
        (lambda f: (f / "model.safetensors").write_bytes(b"version https://"), "header"),
        (lambda f: (f / "vocab.txt").unlink(), "no tokenizer.json"),
        (lambda f: (f / "tokenizer.json").write_text("{"), "EOF"),
        (lambda f: (f / "config.json").unlink(), "no config.json"),
        (lambda f: write_checkpoint(f, "gpt2"), "of type gpt2"),
        (lambda f: write_checkpoint(f, num_hidden_layers=3), "lacks .*layer.2"),
    ],
)
def test_an_unusable_model_is_one_plain_error(tmp_path, damage, cause):
    write_checkpoint(tmp_path)
    damage(tmp_path)
    with pytest.raises(UsageError, match=f"^cannot use the pretrained model .*{cause}"):
        encode(tmp_path, "hello")


def test_code_that_a_checkpoint_names_is_never_run(tmp_path):
    write_checkpoint(tmp_path, auto_map={"AutoModel": "own.Model"})
    (tmp_path / "own.py").write_text("raise SystemExit('it ran')")
    assert encode(tmp_path, "hello").shape == (1, 33)


def test_a_missing_extra_is_named(monkeypatch, tiny_model):
    monkeypatch.setattr(encoder, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"streamer-classifier\[pretrained\]"):
        encode(tiny_model, "hello")


def test_a_folder_is_pinned_by_its_files(tmp_path):
    write_checkpoint(Path("model"), seed=1)
    first = pinned(ModelSettings(pretrained="model"))
    assert first.pretrained == str(tmp_path / "model")
    write_checkpoint(Path("model"), seed=2)
    assert pinned(first).pretrained_revision != first.pretrained_revision
    never_converted = first.model_copy(update={"pretrained_revision": "0" * 40})
    with pytest.raises(UsageError, match="not those that the store's model was built with"):
        Encoder(never_converted).load()


def test_naming_another_model_drops_the_old_ones_revision():
    stored = ModelSettings(pretrained="one/model", pretrained_revision="a" * 40)
    assert ModelSettings(pretrained="one/model").over(stored) == stored
    assert ModelSettings(pretrained="other/model").over(stored).pretrained_revision is None
    assert ModelSettings(pretrained="None").over(stored) == ModelSettings()


def test_a_hub_model_knows_meanings_and_ignores_a_texts_neighbours(hub_model):
    insult, alike, other = encode(hub_model, "you are an idiot", "what a moron", "the bus is late")
    assert insult @ alike > insult @ other + 0.3
    texts = [example.document.text for example in EXAMPLES[:60]]
    assert (encode(hub_model, *texts) == [encode(hub_model, text)[0] for text in texts]).all()


def test_a_hub_model_is_pinned_and_then_works_offline(hub_model):
    revision = pinned(ModelSettings(pretrained=hub_model)).pretrained_revision
    code = (
        "from streamer.pretrained.encoder import *; import sys\n"
        "print(pinned(ModelSettings(pretrained=sys.argv[1])).pretrained_revision)"
    )
    offline = {"env": os.environ | {"HF_HUB_OFFLINE": "1"}, "capture_output": True, "text": True}
    assert len(revision) == 40
    assert subprocess.run([sys.executable, "-c", code, hub_model], **offline).stdout.split() == [
        revision
    ]
    refusal = subprocess.run([sys.executable, "-c", code, "nobody/nothing"], **offline).stderr
    assert "UsageError: nobody/nothing is no folder here, and could not be fetched" in refusal


@pytest.mark.parametrize(
    ("name", "files"),
    [(None, ["vocab.txt"]), ("FacebookAI/roberta-base", ["vocab.json", "merges.txt"])],
)
def test_vocabulary_files_give_the_same_tokens_as_tokenizer_json(hub_model, tmp_path, name, files):
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    from streamer.pretrained.tokenizing import tokenizer_of

    for file in files:
        (tmp_path / file).symlink_to(hf_hub_download(name or hub_model, file))
    whole = json.loads(Path(hf_hub_download(name or hub_model, "tokenizer.json")).read_bytes())
    theirs = Tokenizer.from_str(json.dumps(whole | {"padding": None, "truncation": None})).compile()
    ours = tokenizer_of(tmp_path).compile()
    for text in ["Héllo,  WORLD! 你好 😀 it's\n#1", *(e.document.text for e in EXAMPLES[:40])]:
        assert ours.encode(text).ids == theirs.encode(text).ids
