"""Score one message in a single call to compiled code.

A batch takes a call for each step, with arrays made for each, and for one message that would be
most of the cost. This calls the same kernels in the same order, for the default learners:
keep it in step with `Model` and `Passages.worst`, as the tests check.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from streamer.compiled import Codes, Floats, compiled_for, kernel
from streamer.models import logistic, naive_bayes, trees
from streamer.models.hashed_table import HashedTables
from streamer.models.heads import Heads
from streamer.models.learner import CONTEXT
from streamer.text.alphabet import NO_CODES, code_points
from streamer.text.document import Document
from streamer.text.features import NO_COMMUNITY, Featuriser, community_hash
from streamer.text.hashing import hash_batch
from streamer.text.normalise import DISGUISES, STYLE, normalise_batch
from streamer.text.survey import is_plain
from streamer.text.windows import LONG, choose_windows, cut_segments
from streamer.training.bundle import Bundle, bundle
from streamer.training.corrections import fingerprints
from streamer.training.ensemble import Ensemble
from streamer.training.example import NO_SIGNALS, Signals
from streamer.training.mixing import MixTables, mixed_logits
from streamer.training.passages import Passages, raise_lead, worst_of_each

USUAL_LEARNERS = ["logistic", "naive_bayes", "hoeffding_tree", "adwin_bagging"]
_LOGISTIC, _BAYES, _TREE, _BAG = range(len(USUAL_LEARNERS))
_SIGNALS_START = len(STYLE)
_UNFOLDED = -1  # in place of a folded text's count of disguises
_Tables = tuple[Any, HashedTables, HashedTables, trees.Tables, trees.Tables, MixTables, Any]


class OneMessage:
    def __init__(
        self, featuriser: Featuriser, ensemble: Ensemble, heads: Heads, passages: Passages
    ) -> None:
        self._featuriser, self._ensemble, self._passages = featuriser, ensemble, passages
        self._shapes = (len(USUAL_LEARNERS), 1, heads.count), (1, heads.count)
        self._independent_heads = heads.independent if heads.task.flags else 0
        has_usual_learners = ensemble.names == ensemble.mix.voters == USUAL_LEARNERS
        self._is_usual = has_usual_learners and not (ensemble.second or featuriser.rewords)
        self._score: Callable[..., int] | None = None

    def drop_tables(self) -> None:
        """Call this whenever the model replaces an array, or its passages' penalty."""
        self._score = None

    def __call__(self, document: Document, signals: Signals) -> tuple[Floats, Floats, int] | None:
        """The learners' log odds, the mix's before any correction, and the text's fingerprint.
        None if the message must be scored as a batch."""
        if not self._is_usual:
            return None
        (text, traits, community), (by_learner, by_head) = document, self._shapes
        score, logits, mixed = self._score or self._bind(), np.empty(by_learner), np.empty(by_head)
        rest = (
            code_points(traits) if traits else NO_CODES,
            community_hash(community) if community else NO_COMMUNITY,
            tuple(signals),
            logits,
            mixed,
        )
        if not (fingerprint := score(code_points(text), _UNFOLDED, *rest)):
            codes, _, disguised, _ = self._featuriser.fold([text], [traits], [community])
            if disguised and disguised[0].hidden_links:
                return None
            fingerprint = score(codes, len(disguised[0].disguises) if disguised else 0, *rest)
        return logits, mixed, fingerprint

    def _bind(self) -> Callable[..., int]:
        learners: list[Any] = self._ensemble.learners  # each after those that it requires
        passages = self._independent_heads, float(self._passages.penalty)
        tables = self._featuriser.tables, *(each.tables for each in learners)
        model = bundle((*tables, self._ensemble.mix.tables, passages))
        outputs = map(np.empty, self._shapes)
        code = compiled_for(_score, model, NO_CODES, 0, NO_CODES, 0, NO_SIGNALS, *outputs)
        self._score = score = partial(code, model)
        return score


@kernel
def _score(
    model: Bundle,
    text: Codes,
    disguises: int,
    traits: Codes,
    community: int,
    signals: Signals,
    logits: Floats,
    mixed: Floats,
) -> int:
    """Fills the last two, and returns the fingerprint, or 0 if the text must be folded first."""
    tables: _Tables = model.contents
    reading, bayes, lead, tree, bag, mix, (independent_heads, penalty) = tables
    bits, kinds, caseless, plain, steps, groups, brief_groups, sizes = reading
    if disguises == _UNFOLDED and not is_plain(text, bits):
        return 0
    (lead_table, _, lead_shift), (voters, mix_weights, _) = lead, mix
    # The kernels take batches. These are the bounds of one text and of its traits, in one array.
    lengths, communities = np.zeros(4, np.int64), np.empty(1, np.uint32)
    lengths[1], lengths[3], communities[0] = len(text), len(traits), community
    first_row, text_bounds, trait_bounds = lengths[:1], lengths[:2], lengths[2:]
    context = np.zeros((1, len(CONTEXT)))
    context[0, DISGUISES] = max(0, disguises)
    for at in range(len(signals)):
        context[0, _SIGNALS_START + at] = signals[at]
    codes, ends = normalise_batch(text, text_bounds, kinds, caseless, steps, context)
    rest = traits, trait_bounds, communities, context, kinds, plain

    hashes, bounds = hash_batch(codes, (first_row, ends[:1], ends[1:]), *rest, groups, sizes)
    fingerprint, heads = fingerprints(hashes, bounds)[0], mixed.shape[1]
    ratios = np.empty((len(hashes), heads), np.float32)
    naive_bayes.score(*bayes, hashes, bounds, ratios, logits[_BAYES])
    logistic.score(*lead, hashes, bounds, ratios, logits[_LOGISTIC])
    trees.score(*tree, logits[_LOGISTIC], logits[_BAYES], context, logits[_TREE])
    trees.score(*bag, logits[_LOGISTIC], logits[_BAYES], context, logits[_BAG])

    if ends[1] > LONG and independent_heads:  # which is 0 in a task that flags nothing
        segments = cut_segments(codes, ends, kinds)
        hashes, bounds = hash_batch(codes, segments, *rest, brief_groups, sizes)
        ratios = np.empty((len(hashes), heads), np.float32)
        naive_bayes.score(*bayes, hashes, bounds, ratios, np.empty((len(bounds) - 1, heads)))
        evidence = logistic.products(lead_table, lead_shift, hashes, bounds, ratios)
        windows, choices = choose_windows(*segments, evidence)
        hashes, bounds = hash_batch(codes, windows, *rest, groups, sizes)
        ratios = np.empty((len(hashes), heads), np.float32)
        own = np.empty((len(logits), len(choices), heads))
        naive_bayes.score(*bayes, hashes, bounds, ratios, own[_BAYES])
        logistic.score(*lead, hashes, bounds, ratios, own[_LOGISTIC])
        saturating = np.zeros(len(logits), np.bool_)
        saturating[_TREE] = saturating[_BAG] = True
        best, worst, margins = worst_of_each(own, windows[0], choices, saturating, mix, penalty)
        raise_lead(logits, first_row[: len(best)], worst, margins, penalty, mix, independent_heads)

    mixed_logits(logits, voters, mix_weights, mixed)
    return int(fingerprint)
