"""With many heads the text models take them all at once. Their twins take one head each."""

import numpy as np
import pytest

from streamer.models import naive_bayes
from streamer.models.hashed_table import FEW_HEADS
from streamer.models.learner import CONTEXT, Batch, Targets
from streamer.models.logistic import Logistic
from streamer.models.naive_bayes import NaiveBayes
from streamer.settings import ModelSettings

HEADS, ROWS, FEATURES = 2 * FEW_HEADS + 3, 60, 12


def logits_while_and_after_learning(heads, settings, hashes, answers, goals):
    batch = Batch(hashes, np.arange(ROWS + 1) * FEATURES, np.zeros((ROWS, len(CONTEXT))))
    targets = Targets(answers.copy(), np.arange(ROWS) % 3 == 0, goals.copy())
    bayes, logistic = NaiveBayes(heads, settings), Logistic(heads, settings)
    counts, _, shift = bayes.tables
    counts[hashes[0] >> shift :][:heads] = len(naive_bayes._LOGS) - 3  # soon past the listed logs
    during = [learner.learn(batch, targets) for learner in (bayes, logistic)]
    return np.array([*during, bayes.logits(batch), logistic.logits(batch)])


@pytest.mark.parametrize("loss", ["log", "hinge"])
def test_many_heads_learn_as_each_would_alone(loss):
    draw, settings = np.random.default_rng(0), ModelSettings(hash_bits=12, loss=loss)
    # So far apart that no two features share a slot.
    words = (np.arange(30) << 26 | np.arange(30) % 2).astype(np.uint32)
    hashes = np.concatenate([draw.choice(words, FEATURES, replace=False) for _ in range(ROWS)])
    answers = draw.integers(-1, 2, (ROWS, HEADS), np.int8)
    goals = draw.choice([np.nan, np.nan, 0.5], answers.shape)
    together = logits_while_and_after_learning(HEADS, settings, hashes, answers, goals)
    for head in range(HEADS):
        own = answers[:, head, None], goals[:, head, None]
        alone = logits_while_and_after_learning(1, settings, hashes, *own)
        assert together[..., head].tolist() == alone[..., 0].tolist()
