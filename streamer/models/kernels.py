"""Scoring and learning a batch with all four models, compiled."""

from typing import NamedTuple

import numpy as np

from streamer.compiled import Codes, Floats, Ints, kernel
from streamer.models.forest import Flat, tree_logit
from streamer.models.heads import UNKNOWN, Targets
from streamer.models.linear import Linear, count, descend, fetch, margins, push, undo_push
from streamer.settings import MODELS
from streamer.text.normalise import DISGUISES

# What a step of a lesson plan does with its row.
# HEED is LEARN for a moderator's report, which is no fair sample.
LOOK, LEARN, HEED, REPLAY, STICK, COUNT, UNCOUNT = range(7)

MODEL_COUNT = len(MODELS)
HASHED = 2  # The first two models read the text. The trees read their scores, then the context.
# A replayed row has already been counted, so its error is small: a longer step makes up for it.
REPLAY_PACE = 2.0
# Each disguise, up to a few, adds to the log odds of abuse, even if none has been labelled yet.
DISGUISE_ODDS, MOST_DISGUISES = 0.6, 4.0
# Mistakes are often borderline or mislabelled. If nothing else comes, steps shrink by this share.
CAUTION, RECENT_REPORTS = 0.75, 50
MOST_PUSHES = 20
# A correction goes this far past the threshold, so that the next few labels do not undo it.
STICK_MARGIN = 0.4


class Mix(NamedTuple):
    weights: Floats  # for each head: a weight for each model, then an intercept
    offsets: Floats  # for each head: what the threshold adds before the sign is taken
    rivals: int
    shown: Floats  # for each hashed model: 1, or 0 when it is switched off


@kernel
def _lean(mix: Mix, head: int, dense: Floats) -> float:
    judges_abuse = head == 0 and mix.rivals > 0
    return float(judges_abuse * DISGUISE_ODDS * min(dense[HASHED + DISGUISES], MOST_DISGUISES))


@kernel
def _look(
    linear: Linear, flat: Flat, mix: Mix, row: Codes, head: int, dense: Floats, scales: Floats,
    out: Floats,
) -> float:  # fmt: skip
    """Each model's log odds into `out`; returns the mix's. `dense` already holds the context."""
    logistic, bayes, _ = margins(linear, row, head, scales)
    out[0] = dense[0] = (logistic + _lean(mix, head, dense)) * mix.shown[0]
    out[1] = dense[1] = bayes * mix.shown[1]
    mixed = mix.weights[head, MODEL_COUNT]
    for model in range(MODEL_COUNT):
        if model >= HASHED:
            out[model] = tree_logit(flat, head, model - HASHED, dense)
        mixed += mix.weights[head, model] * out[model]
    return float(mixed)


@kernel
def _stick(
    linear: Linear, flat: Flat, mix: Mix, row: Codes, targets: Targets, dense: Floats,
    scales: Floats, out: Floats,
) -> None:  # fmt: skip
    """Push the logistic model until the verdict agrees with the label."""
    best_rival = -np.inf
    for head in range(mix.rivals, len(targets)):
        if targets[head] == 0:
            mixed = _look(linear, flat, mix, row, head, dense, scales, out[head])
            best_rival = max(best_rival, mixed + mix.offsets[head])
    for head in range(len(targets)):
        slope, is_rival = mix.weights[head, 0], head >= mix.rivals
        if targets[head] == UNKNOWN or (is_rival and targets[head] == 0) or slope <= 0:
            continue
        sign, bar = 2.0 * targets[head] - 1, best_rival if is_rival else 0.0
        for _ in range(MOST_PUSHES):
            mixed = _look(linear, flat, mix, row, head, dense, scales, out[head])
            lead = sign * (mixed + mix.offsets[head] - bar)
            if lead > STICK_MARGIN / 2:
                break
            # The trees follow the logistic score, so go part of the way and look again.
            push(linear, row, head, sign * min(1.5, (STICK_MARGIN - lead) / slope), scales)


@kernel
def run_steps(
    linear: Linear, flat: Flat, mix: Mix, hashes: Codes, bounds: Ints, context: Floats,
    steps: Ints, targets: Targets,
) -> tuple[Floats, Floats]:  # fmt: skip
    """Carry out each row's step in order. Up to HEED, returns what each model and the mix
    made of the row beforehand."""
    heads, longest = len(mix.weights), 0
    for at in range(len(steps)):
        longest = max(longest, bounds[at + 1] - bounds[at])
    scales, dense = np.empty(longest), np.empty(HASHED + context.shape[1])
    each, mixed = np.zeros((len(steps), heads, MODEL_COUNT)), np.zeros((len(steps), heads))
    for at in range(len(steps)):
        row, step = hashes[bounds[at] : bounds[at + 1]], steps[at]
        fetch(linear, row)
        for column in range(context.shape[1]):
            dense[HASHED + column] = context[at, column]
        if step == STICK:
            _stick(linear, flat, mix, row, targets[at], dense, scales, each[at])
            continue
        for head in range(heads):
            if step <= HEED:
                mixed[at, head] = _look(linear, flat, mix, row, head, dense, scales, each[at, head])
            if step == LOOK or targets[at, head] == UNKNOWN:
                continue
            if step == HEED and head == 0:
                # Not by the verdict as served, in which an undone label may have had a part.
                wrong = (mixed[at, 0] + mix.offsets[0] > 0) != (targets[at, 0] == 1)
                linear.mistaken[0] += (wrong - linear.mistaken[0]) / RECENT_REPORTS
            if step in (LEARN, HEED, UNCOUNT):
                # A push lasts until the text's next label. Honest texts get conflicting labels,
                # and one stray label must not leave "gg" near the threshold for long.
                undo_push(linear, row, head, scales)
            if step <= REPLAY:
                pace = (REPLAY_PACE if step == REPLAY else 1.0) * (1 - CAUTION * linear.mistaken[0])
                lean = _lean(mix, head, dense)
                descend(linear, row, head, targets[at, head], lean, pace, scales)
            if step != REPLAY:
                count(linear, row, head, targets[at, head], -1.0 if step == UNCOUNT else 1.0)
    return each, mixed
