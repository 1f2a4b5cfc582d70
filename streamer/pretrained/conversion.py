"""From a Transformers checkpoint of the BERT family to a CTranslate2 model in 8-bit numbers.

CTranslate2's own converter needs torch, and so the weights are put into place here.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import common_spec, transformer_spec
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from streamer.errors import UsageError
from streamer.intake.normal_label import infer_normal
from streamer.pretrained.tokenizing import read_json, tokenizer_of

FAMILIES = "bert", "roberta", "xlm-roberta"
_ACTIVATIONS = {"gelu": "GELU", "gelu_new": "GELUTanh", "relu": "RELU"}
# Checkpoints differ in a prefix, and old ones in what they call a layer norm's two arrays.
_PREFIX, _OLD_NAMES = re.compile(r"^(bert|roberta)\."), {"gamma": "weight", "beta": "bias"}

Weights = dict[str, np.ndarray]


def convert(name: str, source: Path, target: Path) -> None:
    """Writes the network, `tokenizer.json` and, for a classifier, `head.safetensors`."""
    try:
        if not (source / "config.json").is_file():
            raise ValueError("it has no config.json")
        config = read_json(source / "config.json")
        if (family := config.get("model_type")) not in FAMILIES:
            raise ValueError(f"it is of type {family}, and not BERT, RoBERTa or XLM-R")
        if config.get("position_embedding_type", "absolute") != "absolute":
            raise ValueError("its position embeddings are not absolute")
        if not (source / "model.safetensors").is_file():
            raise ValueError("it has no model.safetensors, and pickled weights are never loaded")
        tokenizer_of(source).save(str(target / "tokenizer.json"))
        weights = _read_weights(source / "model.safetensors")
        if head := _head(config, weights):
            save_file(head, target / "head.safetensors")
        spec = _encoder(config, weights)
        spec.validate()
        spec.optimize("int8")
        spec.save(str(target))
    except (FileNotFoundError, ValueError, KeyError, TypeError, SafetensorError) as error:
        cause = f"it lacks or does not support {error}" if isinstance(error, KeyError) else error
        raise UsageError(f"cannot use the pretrained model {name}: {cause}") from None


def _read_weights(file: Path) -> Weights:
    weights = {}
    for name, array in load_file(file).items():
        layer, _, part = _PREFIX.sub("", name).rpartition(".")
        weights[f"{layer}.{_OLD_NAMES.get(part, part)}"] = array.astype(np.float32, copy=False)
    return weights


def _encoder(config: dict[str, Any], weights: Weights) -> Any:
    encoder = transformer_spec.TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=common_spec.Activation[_ACTIVATIONS[config["hidden_act"]]],
        layernorm_embedding=True,
    )

    def set_linear(spec: Any, *names: str) -> None:
        spec.weight = np.concatenate([weights.pop(f"{name}.weight") for name in names])
        spec.bias = np.concatenate([weights.pop(f"{name}.bias") for name in names])

    def set_norm(spec: Any, name: str) -> None:
        spec.gamma, spec.beta = (weights[f"{name}.LayerNorm.{p}"] for p in ("weight", "bias"))

    words, positions, segments = (
        weights[f"embeddings.{kind}_embeddings.weight"]
        for kind in ("word", "position", "token_type")
    )
    # RoBERTa and XLM-R count positions from just past the padding token's id.
    first = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
    encoder.scale_embeddings, encoder.embeddings[0].weight = False, words
    # A text is all one segment, so that segment's embedding can go in with the positions.
    encoder.position_encodings.encodings = positions[first:] + segments[0]
    set_norm(encoder.layernorm_embedding, "embeddings")
    for number, layer in enumerate(encoder.layer):
        at, attention = f"encoder.layer.{number}", layer.self_attention
        projections = (f"{at}.attention.self.{part}" for part in ("query", "key", "value"))
        set_linear(attention.linear[0], *projections)
        set_linear(attention.linear[1], f"{at}.attention.output.dense")
        set_norm(attention.layer_norm, f"{at}.attention.output")
        set_linear(layer.ffn.linear_0, f"{at}.intermediate.dense")
        set_linear(layer.ffn.linear_1, f"{at}.output.dense")
        set_norm(layer.ffn.layer_norm, f"{at}.output")
    spec = transformer_spec.TransformerEncoderModelSpec(encoder)
    spec.config.layer_norm_epsilon = config.get("layer_norm_eps", 1e-12)
    spec.register_vocabulary(list(map(str, range(len(words)))))  # It is given ids, not tokens.
    return spec


def _head(config: dict[str, Any], weights: Weights) -> Weights:
    """A text classifier's last two layers, cut down to one output. Empty for other models."""
    if not any("SequenceClassification" in kind for kind in config.get("architectures") or ()):
        return {}
    is_bert = config["model_type"] == "bert"
    dense = "pooler.dense" if is_bert else "classifier.dense"
    output = "classifier" if is_bert else "classifier.out_proj"
    chosen = _chosen_output(config, len(weights[f"{output}.bias"]))
    return {
        "dense": weights[f"{dense}.weight"],
        "dense_bias": weights[f"{dense}.bias"],
        "output": chosen @ weights[f"{output}.weight"],
        "output_bias": np.array([chosen @ weights[f"{output}.bias"]]),
    }


def _chosen_output(config: dict[str, Any], outputs: int) -> np.ndarray:
    """Weights on a classifier's outputs: the first of independent ones, and otherwise the rest
    against its normal class. The labels show later what this is worth, and which way it points."""
    one_hot = np.eye(outputs, dtype=np.float32)
    if outputs == 1 or config.get("problem_type") == "multi_label_classification":
        return np.asarray(one_hot[0])
    names = [config.get("id2label", {}).get(str(at), str(at)) for at in range(outputs)]
    try:
        normal = one_hot[names.index(infer_normal(names) or names[0])]
    except UsageError:
        normal = one_hot[0]
    return np.asarray((1 - normal) / (outputs - 1) - normal)
