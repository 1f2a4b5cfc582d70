"""Decide what each label does: learn it, withhold it, replay others, make it stick."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from streamer.compiled import Codes, Floats
from streamer.models.heads import Heads
from streamer.models.kernels import HEED, LEARN, REPLAY, STICK, UNCOUNT
from streamer.models.randomness import evenly, uniform
from streamer.settings import ModelSettings
from streamer.task import Truth
from streamer.text.features import Features
from streamer.training.example import Example
from streamer.training.memory import Pools, Reference, TrainingRow

READY_LABELS = 10
_RECENT_TEXTS = 1 << 20


class TrainingPlan:
    """Steps for the kernel, and then the rows that the trees learn."""

    def __init__(self) -> None:
        self.steps: list[int] = []
        self.lessons: list[TrainingRow] = []
        self.for_trees: list[tuple[TrainingRow, int]] = []
        # Fair labels, which tell of drift. One that is withheld was right, and needs no lesson.
        self.fair: list[tuple[Example, TrainingRow | None]] = []

    def add(self, step: int, lesson: TrainingRow) -> None:
        self.steps.append(step)
        self.lessons.append(lesson)

    def clear(self) -> None:
        for part in (self.steps, self.lessons, self.for_trees, self.fair):
            part.clear()


# Carries out the plan so far, and then says whether the model gets this row's label wrong.
MistakeCheck = Callable[[TrainingPlan, TrainingRow, Truth], bool]


class Planner:
    def __init__(self, heads: Heads, settings: ModelSettings) -> None:
        self._heads, self._settings = heads, settings
        self.pools = Pools(len(heads.task.classes) + 1, heads.task.flags)
        self.reference = Reference()
        self.learnt_texts = np.zeros(_RECENT_TEXTS, np.int64)
        self.sides: Counter[int] = Counter()
        self.labels = 0

    @property
    def ready(self) -> bool:
        return len(self.sides) > 1 and sorted(self.sides.values())[-2] >= READY_LABELS

    def plan(
        self,
        examples: list[Example],
        features: Features,
        context: Floats,
        is_mistaken: MistakeCheck,
    ) -> TrainingPlan:
        plan = TrainingPlan()
        keys = np.array([example.key for example in examples], np.uint64)
        sums = np.concatenate([[0], features.hashes.cumsum(dtype=np.int64)])[features.bounds]
        rows = zip(
            examples, (np.diff(sums) + 1).tolist(), uniform(keys, 3, 1).tolist(), strict=True
        )
        for at, (example, fingerprint, draws) in enumerate(rows):
            # Copies, or one pooled row would keep its whole batch in memory.
            row = fingerprint, features.row(at).copy(), context[at].copy()
            if example.replaces is not None and example.replaces == example.truth:
                self._confirm(example, plan)
                continue
            if example.replaces is not None:
                self._take_back(self._lesson(example.key, example.replaces, *row), example, plan)
            if example.truth is not None:
                lesson = self._lesson(example.key, example.truth, *row)
                self._admit(lesson, example, draws, plan, is_mistaken)
        return plan

    def _lesson(
        self, key: int, truth: Truth, fingerprint: int, hashes: Codes, context: Floats
    ) -> TrainingRow:
        side, targets = self._heads.side(truth, key), self._heads.targets(truth)
        return TrainingRow(key, fingerprint, side, hashes, context, targets, self.labels)

    def _admit(
        self,
        lesson: TrainingRow,
        example: Example,
        draws: list[float],
        plan: TrainingPlan,
        is_mistaken: MistakeCheck,
    ) -> None:
        served, fair = example.served, self._settings.fair_feedback
        assert example.truth is not None
        chance = served.audit_chance if served and not fair else None
        if chance:
            # A mere report weighs nothing, until the audit's answer confirms it.
            lesson.weight, lesson.audited = example.answer / chance, True
        share = self._settings.reference_share * (2 if self.reference.is_small else 1)
        # Seeds are drawn evenly within each class, or luck would shift the fitted intercept.
        draw = evenly(self.sides[lesson.side] + 1) if example.seed else draws[2]
        drawn = bool(example.seed or chance) and draw < share
        withhold = False
        if (fair or drawn) and self.ready and not self.reference.get(lesson.key):
            withhold = bool(lesson.weight) and not (fair or self._is_learnt(lesson))
            if withhold and example.answer:
                # An answer that corrects the model is learnt at once.
                withhold = not is_mistaken(plan, lesson, example.truth)
            self.reference.add(lesson, withhold)
        if self.ready and not example.seed and (fair or example.answer):
            plan.fair.append((example, None if withhold else lesson))
        self.labels += 1
        self.sides[lesson.side] += 1
        if not withhold:
            for twin in self.reference.release_twins(lesson.fingerprint):
                self._teach(twin, draws, plan)
            is_report = not (fair or example.seed or example.answer)
            recalled = self._teach(lesson, draws, plan, HEED if is_report else LEARN)
            if is_report:
                # The trees too must meet the side that moderators do not report.
                plan.for_trees += [(old, lesson.key) for old in recalled if old.side != lesson.side]
        for old in self.reference.expire(self.labels):
            self._teach(old, draws, plan)
        if not (withhold or example.seed) and self.ready:
            plan.add(STICK, lesson)

    def _is_learnt(self, lesson: TrainingRow) -> bool:
        return bool(self.learnt_texts[lesson.fingerprint % _RECENT_TEXTS] == lesson.fingerprint)

    def _teach(
        self, lesson: TrainingRow, draws: list[float], plan: TrainingPlan, step: int = LEARN
    ) -> list[TrainingRow]:
        plan.add(step, lesson)
        plan.for_trees.append((lesson, lesson.key))
        recalled = self.pools.recall(lesson.born, draws)
        for old in recalled:
            plan.add(REPLAY, old)
        self.pools.add(lesson)
        self.learnt_texts[lesson.fingerprint % _RECENT_TEXTS] = lesson.fingerprint
        return recalled

    def _confirm(self, example: Example, plan: TrainingPlan) -> None:
        """The label is learnt already. This one may add that it answers an audit."""
        assert example.truth is not None
        if example.answer and self.ready and not self._settings.fair_feedback:
            side = self._heads.side(example.truth, example.key)
            if reported := self.pools.find(example.key, side):
                plan.fair.append((example, reported))
        lesson = self.reference.get(example.key)
        if lesson and lesson.audited and example.served and example.served.audit_chance:
            lesson.weight = example.answer / example.served.audit_chance

    def _take_back(self, old: TrainingRow, example: Example, plan: TrainingPlan) -> None:
        """Approximately: the next generation, which never sees the old label, makes it exact."""
        self.sides[old.side] -= 1
        held = self.reference.get(old.key)
        if held and self.reference.remove(held):
            return
        self.pools.remove(old.key, old.side)
        plan.add(UNCOUNT, old)
        if example.truth is None and example.served:
            old.targets = self._heads.targets(self._heads.task.resolve(example.served.label))
            plan.add(STICK, old)

    def release_all(self) -> Iterator[TrainingPlan]:
        for held in self.reference:
            for lesson in self.reference.release_twins(held.fingerprint):
                plan = TrainingPlan()
                draws = uniform(np.array([lesson.key], np.uint64), 2, 1)
                self._teach(lesson, draws[0].tolist(), plan)
                yield plan

    def rehearsal(self, passes: int) -> list[TrainingRow]:
        lessons = list(self.pools)
        draws = uniform(np.array([lesson.key for lesson in lessons], np.uint64), passes, 2)
        return [lessons[index] for index in np.argsort(draws.T, kind="stable").ravel().tolist()]
