"""Randomness keyed on a row's identity, so that every replay of the log draws the same."""

import numpy as np
from numpy.typing import NDArray

from streamer.compiled import Floats


def uniform(keys: NDArray[np.uint64], draws: int, purpose: int) -> Floats:
    """`draws` numbers in [0, 1) for each key, by SplitMix64. Each `purpose` gets its own."""
    steps = np.arange(1, draws + 1, dtype=np.uint64) + np.uint64(purpose << 16)
    state = keys[:, None] + steps * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((state ^ (state >> np.uint64(31))) >> np.uint64(11)) / float(1 << 53)


def evenly(turn: int) -> float:
    """Steps of the golden ratio cover [0, 1) without the gaps and clusters that chance leaves."""
    return turn * 0.6180339887498949 % 1
