"""A checkpoint's tokenizer, from `tokenizer.json` or from the older vocabulary files."""

import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer


def tokenizer_of(folder: Path) -> Tokenizer:
    if (folder / "tokenizer.json").is_file():
        return Tokenizer.from_file(str(folder / "tokenizer.json"))
    if (folder / "vocab.txt").is_file():
        parts, ends = _word_pieces(folder), ("[CLS]", "[SEP]")
    elif (folder / "merges.txt").is_file():
        parts, ends = _byte_pairs(folder), ("<s>", "</s>")
    else:
        raise ValueError("it has no tokenizer.json, vocab.txt or merges.txt")
    first, last = ([token, parts["model"]["vocab"][token]] for token in ends)
    framing = {"type": "BertProcessing", "cls": first, "sep": last}
    return Tokenizer.from_str(json.dumps({"version": "1.0", "post_processor": framing, **parts}))


def read_json(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{file.name} is no JSON object: {error}") from None


def _word_pieces(folder: Path) -> dict[str, Any]:
    file = folder / "tokenizer_config.json"
    options = read_json(file) if file.is_file() else {}
    return {
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": options.get("tokenize_chinese_chars", True),
            "strip_accents": options.get("strip_accents"),
            "lowercase": options.get("do_lower_case", True),
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {token: id for id, token in enumerate(_lines(folder / "vocab.txt"))},
        },
    }


def _byte_pairs(folder: Path) -> dict[str, Any]:
    merges = [line for line in _lines(folder / "merges.txt") if not line.startswith("#version")]
    vocabulary = read_json(folder / "vocab.json")
    return {
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True},
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges},
    }


def _lines(file: Path) -> list[str]:
    """Not `splitlines`, which also cuts at characters that some vocabularies hold."""
    return file.read_text(encoding="utf-8").removesuffix("\n").split("\n")
