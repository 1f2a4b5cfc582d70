"""Pretrained models for tests: a tiny one in a folder, and the smallest real one from the hub."""

import os
from importlib.util import find_spec

import pytest

from tests.pretrained.checkpoints import write_checkpoint
from tests.support.kafka_fixtures import missing

SMALLEST = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="session")
def extra(tmp_path_factory):
    """The extra's packages, with converted models kept out of the user's own cache."""
    if not find_spec("ctranslate2"):
        missing("the `pretrained` extra is not installed")
    from huggingface_hub import constants

    with pytest.MonkeyPatch.context() as patch:
        cache = str(tmp_path_factory.mktemp("converted"))
        patch.setenv("HF_ASSETS_CACHE", cache)
        patch.setattr(constants, "HF_ASSETS_CACHE", cache)
        yield


@pytest.fixture(scope="session")
def tiny_model(extra, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    write_checkpoint(folder, labels=["ok", "toxic"])
    return str(folder)


@pytest.fixture(scope="session")
def hub_model(extra):
    if not (os.environ.get("TEST_DOWNLOADS") or os.environ.get("TEST_REQUIRE_ALL")):
        pytest.skip("it downloads a model: set TEST_DOWNLOADS=1")
    return SMALLEST


@pytest.fixture
def encoded_texts(extra, monkeypatch):
    """Every text that a network in this process reads from now on."""
    from streamer.pretrained.network import Network

    texts, vectors = [], Network.vectors

    def noting(network, batch):
        texts.extend(batch)
        return vectors(network, batch)

    monkeypatch.setattr(Network, "vectors", noting)
    return texts
