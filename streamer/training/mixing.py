"""The mix of the learners, which also calibrates the score, and the thresholds that go with it."""

from typing import NamedTuple

import numpy as np

from streamer.compiled import Floats, Ints, kernel, kernel_part
from streamer.models.chances import sigmoid
from streamer.models.heads import UNKNOWN, Answers, Heads
from streamer.models.state import Saved
from streamer.settings import ModelSettings
from streamer.training.conditional_logit import fit_choices

# Ridge penalties, which hold each weight near its start. The lead learner's and the intercept's are
# loose, so that they calibrate. The others' are firm, so that they count only on good evidence.
LEAD_PENALTY, OTHER_PENALTY, INTERCEPT_PENALTY = 10.0, 30.0, 0.25

Voters = dict[str, tuple[float, float]]  # by input: the weight that it starts at, and its penalty
MixTables = tuple[Ints, Floats, Floats]  # the voters' places, the weights and the offsets


def hashed_voters(names: list[str], settings: ModelSettings, lead_weight: float = 1.0) -> Voters:
    lead, *others = names if settings.decider == "ensemble" else [settings.decider]
    return {lead: (lead_weight, LEAD_PENALTY)} | dict.fromkeys(others, (0.0, OTHER_PENALTY))


class ReferenceScores(NamedTuple):
    """The reference set as a mix last scored it."""

    scores: Floats
    weights: Floats


class Mix(Saved):
    """A logistic regression on the learners' log odds. By default it starts as the lead alone."""

    saved = ("weights", "offsets", "reference", "_start")

    def __init__(
        self, names: list[str], heads: Heads, settings: ModelSettings, voters: Voters | None = None
    ) -> None:
        self._heads, self._settings = heads, settings
        voters = voters or hashed_voters(names, settings)
        self.voters = list(voters)
        self._places = np.array([names.index(name) for name in voters])
        self._penalties = np.array([*(firm for _, firm in voters.values()), INTERCEPT_PENALTY])
        # For each head: a weight for each voter, and then an intercept.
        self.usual_start = np.array([*(start for start, _ in voters.values()), 0.0])
        self._start = np.tile(self.usual_start, (heads.count, 1))
        self.weights = self._start.copy()
        # For each head: what is added to the log odds before their sign decides the label.
        self.offsets = self._offsets_from_settings()
        self.reference = ReferenceScores(np.zeros(0), np.zeros(0))

    @property
    def tables(self) -> MixTables:
        return self._places, self.weights, self.offsets

    def __call__(self, logits: Floats) -> Floats:
        """From log odds by learner, row and head, to the mix's by row and head."""
        mixed = np.empty(logits.shape[1:])
        mixed_logits(logits, self._places, self.weights, mixed)
        return mixed

    def needed_from_lead(self, goals: Floats, others: dict[str, Floats]) -> Floats:
        """The lead learner's log odds at which the mix is `goals` past its thresholds, given the
        log odds of some other learners. The rest are taken to say nothing."""
        rest = goals - self.offsets - self.weights[:, -1]
        for at, name in enumerate(self.voters):
            if name in others:
                rest -= self.weights[:, at] * others[name]
        # A lead learner with no say cannot help.
        needed: Floats = rest / np.where(self.weights[:, 0] > 0, self.weights[:, 0], np.nan)
        return needed

    def move(self, logits: Floats, rows: Ints, by: Floats) -> None:
        """Change the lead learner's log odds, in place, so that the mix's change by this much."""
        lead = self.weights[:, 0]
        logits[self._places[0], rows] += by / np.where(lead > 0, lead, np.inf)

    def restart(self, heads: list[int], start: Floats) -> None:
        """Give these heads these weights, and hold their later fits near them."""
        self._start[heads] = self.weights[heads] = start.round(4)

    def fit(self, logits: Floats, answers: Answers, weights: Floats) -> None:
        """`logits` must be from before the learners had learnt these rows."""
        heads, rule = self._heads, self._settings.threshold
        known, votes = answers != UNKNOWN, logits[self._places]
        for head in range(heads.independent):
            rows = known[:, head].nonzero()[0]
            self.weights[head] = self._fitted(votes, rows, head, answers[:, head], weights)
        if heads.independent < heads.count:
            rows, first = known[:, -1].nonzero()[0], heads.independent
            winners = answers[:, first:].argmax(axis=1)
            self.weights[first:] = self._fitted(votes, rows, slice(first, None), winners, weights)
        mixed, self.offsets = self(logits), self._offsets_from_settings()
        self.reference = ReferenceScores(sigmoid(mixed[known[:, 0], 0]), weights[known[:, 0]])
        for group in heads.sharing_a_fitted_threshold(rule):
            cells = known[:, group]
            cell_weights = weights[cells.nonzero()[0]]
            self.offsets[group] -= _best_f1_logit(mixed[:, group][cells], cell_weights)

    def _offsets_from_settings(self) -> Floats:
        offsets = self._heads.offsets(self._settings.class_weights)
        if isinstance(threshold := self._settings.threshold, float):
            offsets[: self._heads.independent] -= np.log(threshold / (1 - threshold))
        return offsets

    def _fitted(
        self, votes: Floats, rows: Ints, heads: int | slice, chosen: np.ndarray, weights: Floats
    ) -> Floats:
        """One head is a choice between no, whose inputs are all 0, and yes. Several are a choice
        among them."""
        is_yes_or_no = isinstance(heads, int)
        own = np.moveaxis(votes[:, rows][:, :, heads], 0, -1)
        choices = np.zeros((len(rows), 2 if is_yes_or_no else own.shape[1], len(votes) + 1))
        inputs = choices[:, 1] if is_yes_or_no else choices
        inputs[..., :-1], inputs[..., -1] = own, 1.0
        start = self._start[heads if is_yes_or_no else -1]
        return fit_choices(choices, chosen[rows].astype(int), weights[rows], start, self._penalties)


@kernel
def mixed_logits(logits: Floats, voters: np.ndarray, weights: Floats, mixed: Floats) -> None:
    for row in range(len(mixed)):
        for head in range(len(weights)):
            mixed[row, head] = mixed_logit(logits, voters, weights, row, head)


@kernel_part
def mixed_logit(logits: Floats, voters: Ints, weights: Floats, row: int, head: int) -> float:
    mixed: float = weights[head, -1]
    for at in range(len(voters)):
        mixed += weights[head, at] * logits[voters[at], row, head]
    return mixed


def _best_f1_logit(logits: Floats, weights: Floats) -> float:
    """The threshold with the best F1 that the calibrated scores predict. On a rare label this is
    far steadier than the best F1 that a few rows happen to show."""
    if not len(logits):
        return 0.0
    order = np.argsort(-logits, kind="stable")
    hits = np.cumsum(weights[order] * sigmoid(logits[order]))
    f1 = 2 * hits / (np.cumsum(weights[order]) + hits[-1])
    threshold = f1.max() / 2
    return round(float(np.log(threshold / (1 - threshold))), 4)
