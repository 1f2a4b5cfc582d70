"""Decide what each label does: it is learnt with a replay, withheld, or taken back."""

from collections import Counter
from collections.abc import Callable, Container, Iterator

import numpy as np

from streamer.models.heads import Heads
from streamer.models.learner import Batch
from streamer.models.randomness import evenly, uniform
from streamer.models.state import Saved, State
from streamer.settings import ModelSettings
from streamer.task import Truth
from streamer.training.corrections import fingerprints
from streamer.training.drift import Sample
from streamer.training.example import Example
from streamer.training.reference import ReferenceSet
from streamer.training.replay import ReplayPools
from streamer.training.rows import TrainingRow, dump_rows, features_by_row, restore_rows
from streamer.training.trainer import Trainer

READY_LABELS = 10
ROUTING_PASSES = 2
EARLY_SHARE = 2  # times the usual share is withheld while the reference set is small
_RECENT_TEXTS = 1 << 20


class Planner(Saved):
    saved = ("labels", "all_rows", "_learnt_texts")

    def __init__(self, trainer: Trainer, heads: Heads, settings: ModelSettings) -> None:
        self._trainer, self._heads, self._task, self._settings = (
            trainer,
            heads,
            heads.task,
            settings,
        )
        self.pools = ReplayPools(
            len(self._task.classes), self._task.flags, self._task.is_multilabel
        )
        self.reference = ReferenceSet()
        self.labels = self.all_rows = 0  # how many have come: without starter rows, and with them
        self.standing: Counter[int] = Counter()  # by pool: how many have not been taken back
        self.starter: Counter[int] = Counter()  # by pool: the starter rows
        self._learnt_texts = np.zeros(_RECENT_TEXTS, np.int64)  # fingerprints, hashed into slots
        self.ready = self.has_enough_own_labels = False

    def learn(
        self,
        examples: list[Example],
        batch: Batch,
        watched: Container[int],
        is_flagged_by_passage: Callable[[int], bool],
    ) -> None:
        """`batch` holds the examples' features. Once the model is ready, it asks the last argument
        about each `watched` place, when all the labels before that one have been learnt."""
        keys = np.array([example.key for example in examples], np.uint64)
        draws, trainer = uniform(keys, 3, purpose=1).tolist(), self._trainer
        texts = fingerprints(batch.hashes, batch.bounds).tolist()
        trainer.flagged_by_passage = None
        for at, features in enumerate(zip(texts, *features_by_row(batch), strict=True)):
            example = examples[at]
            if at in watched and self.ready:
                trainer.flush()
                trainer.flagged_by_passage = example.key if is_flagged_by_passage(at) else None
            truth, replaces = example.truth, example.replaces
            if truth is not None and truth == replaces:
                self._confirm(example, truth)
                continue
            if replaces is not None:
                self._take_back(self._row(example, replaces, *features))
            if truth is not None:
                row = self._row(example, truth, *features)
                self.all_rows += 1
                if example.starter:
                    self._add_starter(row, draws[at])
                else:
                    self._add(example, row, draws[at])
        trainer.flush()

    def finish_routing_seed(self, rows_a_step: int) -> Iterator[None]:
        """Learn the withheld rows, and go over all rows again. Yields after each short step.

        Routing has few rows for each class, and this pays. On noisy abuse labels it does harm.
        """
        for held in self.reference:
            for row in self.reference.release(held.fingerprint):
                self._learn(row, uniform(np.array([row.key], np.uint64), 2, purpose=1)[0].tolist())
                self._trainer.flush()
                yield
        rows = list(self.pools)
        draws = uniform(np.array([row.key for row in rows], np.uint64), ROUTING_PASSES, purpose=2)
        shuffled = np.argsort(draws.T, kind="stable").ravel().tolist()
        for start in range(0, len(shuffled), rows_a_step):
            self._trainer.replay([rows[index] for index in shuffled[start : start + rows_a_step]])
            self._trainer.flush()
            yield

    def _row(
        self, example: Example, truth: Truth, fingerprint: int, hashes: bytes, context: bytes
    ) -> TrainingRow:
        key, vector = example.key, example.document.vector
        pool, answers = self._heads.pool(truth, key), self._heads.answers(truth)
        return TrainingRow(key, fingerprint, pool, self.all_rows, hashes, context, answers, vector)

    def _add_starter(self, row: TrainingRow, draws: list[float]) -> None:
        """It is no sample of the traffic, and so never joins the reference set."""
        row.is_starter = True
        self._count(self.starter, row.pool, 1)
        self._learn(row, draws)

    def _add(self, example: Example, row: TrainingRow, draws: list[float]) -> None:
        withheld = self._offer_to_reference(example, row, draws[2])
        self.labels += 1
        self._count(self.standing, row.pool, 1)
        if not withheld:
            # Withheld copies of this text would no longer be unseen.
            for copy in self.reference.release(row.fingerprint):
                self._learn(copy, draws)
            if example.seed or not self.ready:
                self._trainer.learn(row)
            else:
                self._trainer.learn_feedback(row, self._as_sample(example))
            self._replay_after(row, draws)
        elif sample := self._as_sample(example):
            self._trainer.drift.add(sample, wrong=False)
            self._trainer.withhold(row)
        for expired in self.reference.expire(self.all_rows):
            self._learn(expired, draws)

    def _offer_to_reference(self, example: Example, row: TrainingRow, draw: float) -> bool:
        """Put a share of the fair rows into the reference set. Returns whether it is withheld."""
        if chance := self._audit_chance(example):
            # A label on an audited message weighs nothing unless it is the audit's answer.
            row.weight, row.audited = 1 / chance if example.answer else 0.0, True
        all_are_fair = self._settings.fair_feedback
        if not (all_are_fair or example.seed or chance):
            return False
        if example.seed:
            # Evenly within each class, or luck would shift the fitted intercept.
            draw = evenly(self.standing[row.pool] + 1)
        share = self._settings.reference_share * (EARLY_SHARE if self.reference.is_small else 1)
        is_drawn = all_are_fair or draw < share
        if not (is_drawn and self.has_enough_own_labels) or self.reference.get(row.key):
            return False
        is_new_text = self._learnt_texts[row.fingerprint % _RECENT_TEXTS] != row.fingerprint
        withhold = bool(not all_are_fair and row.weight and is_new_text)
        # An answer that corrects the model is learnt at once.
        if withhold and example.answer and self._trainer.is_mistaken(row):
            withhold = False
        self.reference.add(row, withhold)
        return withhold

    def _learn(self, row: TrainingRow, draws: list[float]) -> None:
        self._trainer.learn(row)
        self._replay_after(row, draws)

    def _replay_after(self, row: TrainingRow, draws: list[float]) -> None:
        """Replay two earlier rows, and then add this one to them."""
        self._trainer.replay(self.pools.sample(row.number, draws))
        if self.starter and not row.is_starter:
            self.pools.displace_starter_rows(row.pool)
        self.pools.add(row)
        self._learnt_texts[row.fingerprint % _RECENT_TEXTS] = row.fingerprint

    def _confirm(self, example: Example, truth: Truth) -> None:
        """The label is learnt already. This one may add that it answers an audit."""
        if self._settings.fair_feedback:
            return
        learnt = self.pools.find(example.key, self._heads.pool(truth, example.key))
        if learnt and self.ready and (sample := self._as_sample(example)):
            self._trainer.drift.add(sample, self._trainer.is_mistaken(learnt))
        row = self.reference.get(example.key)
        if row and row.audited and (chance := self._audit_chance(example)):
            row.weight = 1 / chance if example.answer else 0.0

    def _take_back(self, old: TrainingRow) -> None:
        """Approximately: the next generation, which never sees the old label, makes it exact."""
        self._count(self.standing, old.pool, -1)
        held = self.reference.get(old.key)
        if held and self.reference.remove(held):
            self._trainer.end_corrections(old)
            return
        self._trainer.unlearn(self.pools.find(old.key, old.pool) or old, old.vector)
        self.pools.remove(old.key, old.pool)

    def _count(self, by_pool: Counter[int], pool: int, change: int) -> None:
        by_pool[pool] = count = by_pool[pool] + change
        if count <= READY_LABELS:
            self._check_readiness()

    def _check_readiness(self) -> None:
        self.has_enough_own_labels = _are_enough(self.standing)
        self.ready = self.has_enough_own_labels or _are_enough(self.starter)

    def _audit_chance(self, example: Example) -> float | None:
        if example.served is None or self._settings.fair_feedback:
            return None
        return example.served.audit_chance

    def _as_sample(self, example: Example) -> Sample | None:
        """None unless the label is feedback, and a fair sample of the traffic."""
        is_fair = example.answer or self._settings.fair_feedback
        if example.seed or example.truth is None or not is_fair:
            return None
        weight = 1 / (self._audit_chance(example) or 1.0)
        return Sample(self._task.is_flagged(example.truth), weight, example.at)

    def dump(self) -> State:
        pooled = list(self.pools)
        # A row may be both in a pool and in the reference set.
        places = {row: at for at, row in enumerate(dict.fromkeys([*pooled, *self.reference]))}
        return super().dump() | {
            "rows": dump_rows(list(places)),
            "pooled": len(pooled),
            "reference": [places[row] for row in self.reference],
            "standing": list(self.standing.items()),
            "starter": list(self.starter.items()),
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        rows = restore_rows(state["rows"])
        for row in rows[: state["pooled"]]:
            self.pools.add(row)
        for place in state["reference"]:
            self.reference.add(rows[place], withhold=not rows[place].is_learnt)
        self.standing, self.starter = (Counter(dict(state[n])) for n in ("standing", "starter"))
        self._check_readiness()


def _are_enough(by_pool: Counter[int]) -> bool:
    return len(by_pool) > 1 and sorted(by_pool.values())[-2] >= READY_LABELS
