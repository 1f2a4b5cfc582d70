"""Judge a long text by its worst passage too, so that padding cannot dilute what is bad in it.

Among many windows, some look bad by chance. So a window's log odds pay a penalty: half the log of
how many it was chosen from, and a part that is fitted to the normal texts that have been labelled.
"""

from typing import NamedTuple

import numpy as np

from streamer.compiled import Floats, Ints
from streamer.models.chances import sigmoid
from streamer.models.heads import Heads
from streamer.models.learner import Batch
from streamer.models.state import Saved
from streamer.text.features import Featuriser, Normalised, Spans
from streamer.text.normalise import LENGTH
from streamer.text.windows import LONG, segments_of, worst_windows
from streamer.training.ensemble import Ensemble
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
        batch, mix = Batch(*self._featuriser.hash(text, windows), context[rows]), self._ensemble.mix
        batch.context[:, LENGTH] = np.log(windows.ends - windows.starts)
        mixed = mix(self._ensemble.passage_logits(batch))
        # The mix is fitted on whole texts. Halfway to the lead learner's, its odds vary far less.
        log_odds = mixed + np.minimum((batch.logits[mix.voters[0]] - mixed) / 2, MAX_TOWARDS_LEAD)
        for_chance = np.log(np.minimum(choices, MAX_CHOICES))[:, None] / 2
        margins = log_odds - for_chance + mix.offsets
        if margins[:, 0].max() <= (self.penalty if least is None else least):
            return None
        # Each row's last window in this order is its worst.
        order = np.lexsort((margins[:, 0], rows))
        best = np.array([*dict(zip(rows[order].tolist(), order.tolist(), strict=True)).values()])
        return Worst(windows.only(best), mixed[best], margins[best])

    def raise_to(self, worst: Worst, logits: Floats) -> Ints:
        """Where a passage is past a threshold and worse than its text, raise the lead learner's
        log odds, in place, until the mix says so. Returns those places in `worst`."""
        mix, rows, over = self._ensemble.mix, worst.spans.rows, worst.margins - self.penalty
        whole, independent = mix(logits)[rows], self._heads.independent
        # A passage is weaker evidence than its odds suggest, so the score stays near the threshold.
        raised = np.where(over > 0, np.log1p(over.clip(0)) / 2 - mix.offsets, -np.inf)
        wanted = np.maximum(whole, raised)
        wanted[:, independent:] = worst.mixed[:, independent:]
        (places,) = (wanted[:, 0] > whole[:, 0]).nonzero()
        mix.move(logits, rows[places], (wanted - whole)[places])
        return places

    def note_normal(self, text: Normalised, batch: Batch) -> bool:
        """For the first row, which has a normal label that is about to be learnt. Returns whether
        a passage flags it."""
        first = Batch(batch.hashes[: batch.bounds[1]], batch.bounds[:2], batch.context[:1])
        worst = self.worst(text._replace(bounds=text.bounds[:2]), first.context, _MARGINS[0])
        mix = self._ensemble.mix
        if worst and mix(self._ensemble.hashed_logits(first))[0, 0] + mix.offsets[0] <= 0:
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
