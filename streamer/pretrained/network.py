"""A converted network, which turns texts into vectors."""

import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from itertools import chain, groupby
from pathlib import Path

import ctranslate2
import numpy as np
from huggingface_hub import cached_assets_path
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from streamer.events import storable
from streamer.pretrained.conversion import convert
from streamer.pretrained.sources import fetch
from streamer.text.document import VECTOR_STEP, Vector

# Stores hold vectors. If a change here or in `conversion` alters them, raise `encoder.READING`.
FIRST_TOKENS, LAST_TOKENS = 85, 43
_CHARACTERS_A_TOKEN = 12  # ample, so that a long text need not be tokenized whole
_TOKENS_A_BATCH = 512
_CORES = os.cpu_count() or 1


class Network:
    def __init__(self, folder: Path) -> None:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        threads = {"intra_threads": 1, "inter_threads": _CORES}
        self._layers = ctranslate2.Encoder(str(folder), compute_type="int8", **threads)
        head = folder / "head.safetensors"
        self._head = load_file(head) if head.exists() else None

    def vectors(self, texts: Sequence[str]) -> list[Vector]:
        """Only texts with equally many tokens share a batch. Padding would shift their numbers, and
        so a text's vector would depend on its neighbours."""
        tokens = [tuple(self._tokens(text)) for text in texts]
        batches = []
        for length, group in groupby(sorted(set(tokens), key=len), key=len):
            rows, size = list(group), _TOKENS_A_BATCH // length
            batches += [rows[start : start + size] for start in range(0, len(rows), size)]
        with ThreadPoolExecutor(_CORES) as pool:
            states = chain.from_iterable(pool.map(self._forward, batches))
            vectors = dict(zip(chain.from_iterable(batches), states, strict=True))
        return [vectors[row] for row in tokens]

    def _forward(self, batch: list[tuple[int, ...]]) -> list[Vector]:
        output = self._layers.forward_batch(list(map(list, batch)))
        return list(map(self._vector, np.array(output.last_hidden_state)))

    def _vector(self, states: np.ndarray) -> Vector:
        mean, output = states.mean(axis=0), np.zeros(1)
        if head := self._head:
            pooled = np.tanh(head["dense"] @ states[0] + head["dense_bias"])
            output = head["output"] @ pooled + head["output_bias"]
        numbers = np.concatenate([output, mean / np.linalg.norm(mean)])
        return (np.round(numbers / VECTOR_STEP) * VECTOR_STEP).astype(np.float16)

    def _tokens(self, text: str) -> list[int]:
        """Those of its start and its end."""
        first, last = (count * _CHARACTERS_A_TOKEN for count in (FIRST_TOKENS, LAST_TOKENS))
        if len(text) > first + last:
            text = f"{text[:first]} {text[-last:]}"
        ids = self._tokenizer.encode(storable(text), encode_special_tokens=True).ids
        return ids[:FIRST_TOKENS] + ids[FIRST_TOKENS:][-LAST_TOKENS:]


@lru_cache(1)
def load(name: str, revision: str, reading: int) -> Network:
    """The first time, this fetches and converts the model. After that it needs no network."""
    cache = cached_assets_path("streamer", subfolder=str(reading))
    if not (folder := cache / revision).exists():
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            (made := Path(scratch, "model")).mkdir()
            convert(name, fetch(name, revision), made)
            with suppress(OSError):  # Another process was quicker.
                made.rename(folder)
    return Network(folder)
