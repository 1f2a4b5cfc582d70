"""Judge a long text by its worst passage too, so that padding cannot dilute what is bad in it.

Among many windows, some look bad by chance. So a window's log odds pay a penalty: half the log of
how many it was chosen from, and a part that is fitted to the normal texts that have been labelled.
"""

from typing import NamedTuple

import numpy as np

from streamer.compiled import Floats, Ints, kernel, kernel_part
from streamer.models.chances import sigmoid
from streamer.models.heads import Heads
from streamer.models.learner import Batch
from streamer.models.state import Saved
from streamer.text.features import Featuriser, Normalised, Spans
from streamer.text.normalise import LENGTH
from streamer.text.windows import LONG, segments_of, worst_windows
from streamer.training.ensemble import Ensemble
from streamer.training.mixing import MixTables, mixed_logit, mixed_logits
from streamer.training.planner import Planner
from streamer.training.starter import WEIGHTS_HALF_LIFE

# Passages may add this share to the model's other false alarms, and this many more.
EXTRA_SHARE, EXTRA_ALARMS = 0.08, 1.5
MIN_PENALTY = 0.5
# Added after a starter set, whose short rows say little of long texts. Normal labels wear it off.
STARTER_PENALTY = 2.0
# Under biased feedback the lead learner's log odds rise, and only the mix corrects for that.
MAX_TOWARDS_LEAD = 0.5
MAX_CHOICES = 100  # With no limit, enough padding would outweigh any passage.
HALF_LIFE = 10_000  # labels
# Normal texts' worst margins are counted in a histogram.
_STEP, _STEPS = 0.05, 300
_MARGINS = np.arange(_STEPS) * _STEP - 2.0  # Lower ones are too far from any penalty to count.
_PENALTIES = _MARGINS[_MARGINS >= MIN_PENALTY]
# A text near a penalty counts in part on both sides of it, which steadies the fit.
_SHARES_OVER = sigmoid(2 * (_MARGINS - _PENALTIES[:, None]))


class Worst(NamedTuple):
    """The worst passage of each long text. Its log odds are by text and head."""

    spans: Spans
    mixed: Floats
    margins: Floats  # how far past the thresholds, before the fitted penalty


class Passages(Saved):
    saved = ("penalty", "_normal_margins", "_false_alarms", "_counts_at_refit")

    def __init__(self, ensemble: Ensemble, heads: Heads, featuriser: Featuriser) -> None:
        self._ensemble, self._heads, self._featuriser = ensemble, heads, featuriser
        self.penalty = MIN_PENALTY
        self._normal_margins, self._false_alarms = np.zeros(_STEPS), 0.0
        self._counts_at_refit = 0, 0

    def worst(self, text: Normalised, context: Floats, least: float | None = None) -> Worst | None:
        """None unless some window's margin is over `least`, which is the penalty by default."""
        if len(text.codes) <= LONG or not self._heads.task.flags:
            return None
        if not len((segments := segments_of(text)).rows):
            return None
        brief = Batch(*self._featuriser.hash(text, segments, is_brief=True), context)
        if (evidence := self._ensemble.evidence(brief)) is None:
            return None
        windows, choices = worst_windows(segments, evidence)
        if not len(rows := windows.rows):
            return None
        batch = Batch(*self._featuriser.hash(text, windows), context[rows])
        batch.context[:, LENGTH] = np.log(windows.ends - windows.starts)
        logits, least = (
            self._ensemble.passage_logits(batch),
            self.penalty if least is None else least,
        )
        saturating, mix = self._ensemble.saturating, self._ensemble.mix.tables
        best, mixed, margins = worst_of_each(logits, rows, choices, saturating, mix, least)
        return Worst(windows.only(best), mixed, margins) if len(best) else None

    def raise_to(self, worst: Worst, logits: Floats) -> Ints:
        """Where a passage is past a threshold and worse than its text, raise the lead learner's
        log odds, in place, until the mix says so. Returns those places in `worst`."""
        passages = worst.spans.rows, worst.mixed, worst.margins
        mix, independent = self._ensemble.mix.tables, self._heads.independent
        return raise_lead(logits, *passages, self.penalty, mix, independent)

    def note_normal(self, text: Normalised, batch: Batch, row: int) -> bool:
        """For a row with a normal label that is about to be learnt. Returns whether a passage flags
        it."""
        start, end = batch.bounds[row : row + 2].tolist()
        alone = Batch(batch.hashes[start:end], np.array([0, end - start]), batch.context[row, None])
        worst = self.worst(text.only(row), alone.context, _MARGINS[0])
        mix = self._ensemble.mix
        if worst and mix(self._ensemble.hashed_logits(alone))[0, 0] + mix.offsets[0] <= 0:
            self._normal_margins[_MARGINS[:-1].searchsorted(worst.margins[0, 0])] += 1
        return bool(worst and worst.margins[0, 0] > self.penalty)

    def refit(self, planner: Planner, false_alarms: int) -> None:
        """Take the lowest penalty at which passages would have added few enough false alarms.
        `false_alarms` counts those on whole texts, from the first label on."""
        labels_before, alarms_before = self._counts_at_refit
        self._counts_at_refit = planner.labels, false_alarms
        kept = round(0.5 ** ((planner.labels - labels_before) / HALF_LIFE), 6)
        self._normal_margins *= kept
        self._false_alarms = (self._false_alarms + false_alarms - alarms_before) * kept
        added = (_SHARES_OVER @ self._normal_margins).round(6)
        too_low = np.count_nonzero(added[:-1] > EXTRA_SHARE * self._false_alarms + EXTRA_ALARMS)
        self.penalty = float(_PENALTIES[too_low])
        if planner.starter:
            share = WEIGHTS_HALF_LIFE / (WEIGHTS_HALF_LIFE + planner.standing[0])
            self.penalty = max(self.penalty, MIN_PENALTY + share * STARTER_PENALTY)


@kernel
def worst_of_each(
    logits: Floats,
    rows: Ints,
    choices: Floats,
    saturating: np.ndarray,
    mix: MixTables,
    least: float,
) -> tuple[Ints, Floats, Floats]:
    """From the learners' log odds for some windows, in order of their `rows`: the place of each
    row's worst, if its margin is over `least`, with its mixed log odds and its margins."""
    voters, weights, offsets = mix
    lead, mixed = logits[voters[0]], np.empty((len(rows), len(weights)))
    # A passage counts only at very high odds, so any weight on a learner that saturates would
    # weaken them all. Such a learner is taken to agree with the lead, after calibration.
    _stand_in(logits, saturating, lead)
    mixed_logits(logits, voters, weights, mixed)
    _stand_in(logits, saturating, mixed)
    mixed_logits(logits, voters, weights, mixed)
    best, margins, count = np.empty(len(rows), np.int64), np.empty(mixed.shape), 0
    for window in range(len(rows)):
        for_chance = np.log(min(choices[window], MAX_CHOICES)) / 2
        margin = _log_odds(mixed[window, 0], lead[window, 0]) - for_chance + offsets[0]
        has_rival = count > 0 and rows[best[count - 1]] == rows[window]
        if margin <= least or (has_rival and margin < margins[count - 1, 0]):
            continue
        count += not has_rival
        best[count - 1] = window
        for head in range(len(weights)):
            log_odds = _log_odds(mixed[window, head], lead[window, head])
            margins[count - 1, head] = log_odds - for_chance + offsets[head]
            mixed[count - 1, head] = mixed[window, head]
    return best[:count], mixed[:count], margins[:count]


@kernel_part
def _stand_in(logits: Floats, learners: np.ndarray, others: Floats) -> None:
    for learner in range(len(learners)):
        for row in range(len(others) if learners[learner] else 0):
            for head in range(others.shape[1]):
                logits[learner, row, head] = others[row, head]


@kernel_part
def _log_odds(mixed: float, lead: float) -> float:
    """The mix is fitted on whole texts. Halfway to the lead learner's, its odds vary far less."""
    return mixed + min((lead - mixed) / 2, MAX_TOWARDS_LEAD)


@kernel
def raise_lead(
    logits: Floats,
    rows: Ints,
    mixed: Floats,
    margins: Floats,
    penalty: float,
    mix: MixTables,
    independent_heads: int,
) -> Ints:
    """See `Passages.raise_to`."""
    voters, weights, offsets = mix
    places, count = np.empty(len(rows), np.int64), 0
    for place in range(len(rows)):
        for head in range(len(weights)):
            whole = mixed_logit(logits, voters, weights, rows[place], head)
            wanted, over = mixed[place, head], margins[place, head] - penalty
            if head < independent_heads:
                # A passage is weaker evidence than its odds suggest, so the score stays near the
                # threshold.
                wanted = max(whole, np.log1p(over) / 2 - offsets[head]) if over > 0 else whole
            if head == 0:
                if wanted <= whole:
                    break
                places[count], count = place, count + 1
            if weights[head, 0] > 0:
                logits[voters[0], rows[place], head] += (wanted - whole) / weights[head, 0]
    return places[:count]
