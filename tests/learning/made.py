"""Examples from the synthetic sample, and small models."""

import json
import random

import numpy as np

from bootstrap.sample import MESSAGES
from streamer.settings import ModelSettings
from streamer.store.keys import digest
from streamer.task import DEFAULT_TASK
from streamer.text.document import Document
from streamer.training import state
from streamer.training.example import Example
from streamer.training.model import Model


def example(text, truth, **rest):
    return Example(rest.pop("key", digest(text)), Document(text), truth, **rest)


_ROWS = [json.loads(line) for line in MESSAGES.read_text().splitlines()]
random.Random(0).shuffle(_ROWS)
EXAMPLES = [example(row["text"], row["label"]) for row in _ROWS[:330]]
SEEDS = [each._replace(seed=True) for each in EXAMPLES]
UNSEEN = [example(row["text"], row["label"]) for row in _ROWS[330:]]


def taught(examples, task=DEFAULT_TASK, **settings):
    model = Model(task, ModelSettings(**{"hash_bits": 18} | settings))
    model.learn([each for each in examples if each.seed])
    model.settle()
    model.learn([each for each in examples if not each.seed])
    return model


def reloaded(model):
    fresh = Model(model.task, model.settings)
    state.restore(fresh, state.dump(model))
    return fresh


def assessed(model, examples=UNSEEN):
    return model.assess([each.document for each in examples])


def logits(model, examples=UNSEEN):
    each, mixed = assessed(model, examples)
    return np.concatenate([each.ravel(), mixed.ravel()]).tolist()


def said(model, examples):
    return model.decide(assessed(model, examples))


def accuracy(model, examples=UNSEEN):
    return np.mean([a == b.truth for a, b in zip(said(model, examples), examples, strict=True)])
