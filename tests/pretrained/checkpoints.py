"""Tiny checkpoints with random weights, and the slow, obvious way to run one."""

import json
import string

import numpy as np
from scipy.special import erf, softmax

WIDTH, HEADS, LAYERS = 32, 4, 2
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *string.ascii_lowercase, *string.digits, *".,!?:/"]
WORDS += [f"##{letter}" for letter in string.ascii_lowercase + string.digits]


def write_checkpoint(folder, family="bert", labels=(), seed=0, **config):
    """Returns the weights, under the names of a bare encoder."""
    from safetensors.numpy import save_file

    random, weights = np.random.default_rng(seed), {}

    def layer(name, *shape):
        weights[f"{name}.weight"] = random.normal(0, shape[-1] ** -0.5, shape)
        weights[f"{name}.bias"] = random.normal(0, 0.1, shape[0])

    for kind, rows in (("word", len(WORDS)), ("position", 140), ("token_type", 2)):
        weights[f"embeddings.{kind}_embeddings.weight"] = random.normal(0, 1, (rows, WIDTH))
    norms = ["embeddings"]
    for at in (f"encoder.layer.{number}" for number in range(LAYERS)):
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            layer(f"{at}.attention.{part}", WIDTH, WIDTH)
        layer(f"{at}.intermediate.dense", 2 * WIDTH, WIDTH)
        layer(f"{at}.output.dense", WIDTH, 2 * WIDTH)
        norms += [f"{at}.attention.output", f"{at}.output"]
    for name in norms:
        layer(f"{name}.LayerNorm", WIDTH)
        weights[f"{name}.LayerNorm.weight"] += 1
    if labels:
        dense, output = head_names(family)
        layer(dense, WIDTH, WIDTH)
        layer(output, len(labels), WIDTH)
        config |= {
            "architectures": ["ForSequenceClassification"],
            "id2label": dict(enumerate(labels)),
        }
    prefix = "bert." if family == "bert" else "roberta."
    named = {("" if n.startswith("classifier") else prefix) + n: w for n, w in weights.items()}
    folder.mkdir(parents=True, exist_ok=True)
    save_file({n: w.astype(np.float32) for n, w in named.items()}, folder / "model.safetensors")
    shape = {"num_hidden_layers": LAYERS, "num_attention_heads": HEADS, "hidden_act": "gelu"}
    config = {"model_type": family, "pad_token_id": 1, **shape, **config}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "vocab.txt").write_text("\n".join(WORDS) + "\n")
    return weights


def head_names(family):
    if family == "bert":
        return "pooler.dense", "classifier"
    return "classifier.dense", "classifier.out_proj"


def forward(weights, family, tokens):
    """The last states, and a classifier's outputs, as Transformers defines them."""

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    positions = np.arange(len(tokens)) + (0 if family == "bert" else 2)
    rows = {"word": list(map(WORDS.index, tokens)), "position": positions, "token_type": 0}
    x = norm("embeddings", sum(weights[f"embeddings.{k}_embeddings.weight"][rows[k]] for k in rows))
    for at in (f"encoder.layer.{number}" for number in range(LAYERS)):
        query, key, value = (
            linear(f"{at}.attention.self.{part}", x).reshape(len(x), HEADS, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        heed = softmax(query @ key.swapaxes(1, 2) / np.sqrt(WIDTH / HEADS), axis=2)
        attended = (heed @ value).swapaxes(0, 1).reshape(x.shape)
        x = norm(f"{at}.attention.output", x + linear(f"{at}.attention.output.dense", attended))
        wide = linear(f"{at}.intermediate.dense", x)
        wide = wide * (1 + erf(wide / np.sqrt(2))) / 2
        x = norm(f"{at}.output", x + linear(f"{at}.output.dense", wide))
    dense, output = head_names(family)
    has_head = f"{output}.bias" in weights
    return x, linear(output, np.tanh(linear(dense, x[0]))) if has_head else None
