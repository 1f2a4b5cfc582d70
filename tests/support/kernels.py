"""Importing this compiles the kernels, or loads them from numba's cache."""

from streamer.settings import ModelSettings
from streamer.task import DEFAULT_TASK
from streamer.training.model import Model

Model(DEFAULT_TASK, ModelSettings(hash_bits=10)).warm_up()
