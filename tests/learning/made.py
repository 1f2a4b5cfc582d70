"""Examples from the synthetic sample, and small models."""

import json
import random

import numpy as np

from bootstrap.sample import MESSAGES
from streamer.models.learner import CONTEXT, Batch, Targets
from streamer.settings import ModelSettings
from streamer.store.keys import digest
from streamer.task import DEFAULT_TASK
from streamer.text.document import Document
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
    fresh.load(model.snapshot())
    return fresh


def assessed(model, examples=UNSEEN):
    return model.assess([each.document for each in examples])


def logits(model, examples=UNSEEN):
    assessment = assessed(model, examples)
    return np.ravel([*assessment.logits, assessment.mixed]).tolist()


def said(model, examples):
    return model.decide(assessed(model, examples))


def accuracy(model, examples=UNSEEN):
    return np.mean([a == b.truth for a, b in zip(said(model, examples), examples, strict=True)])


BITS = 10


def hashed_batch(slots, answers, whole_words=False):
    """Rows of features that fall in these slots of a table of BITS bits, and their targets."""
    hashes = np.uint32(np.concatenate(slots) << (32 - BITS) | whole_words)
    bounds, count = np.cumsum([0, *map(len, slots)]), len(slots)
    batch = Batch(hashes, bounds, np.zeros((count, len(CONTEXT))))
    batch.count_ratios = np.zeros((len(hashes), 1), np.float32)
    return batch, Targets(np.int8(answers)[:, None], np.zeros(count, bool))
