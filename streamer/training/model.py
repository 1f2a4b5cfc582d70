"""The four models and their mix: a pure function of the task, the settings and the label log."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from streamer.compiled import Floats
from streamer.models.forest import Forest
from streamer.models.heads import Heads, sigmoid
from streamer.models.kernels import COUNT, HASHED, HEED, LEARN, LOOK, REPLAY, run_steps
from streamer.models.linear import NO, YES, fade, new_linear
from streamer.settings import MODELS, ModelSettings
from streamer.task import Label, Task, Truth, agrees
from streamer.text.document import Document
from streamer.text.features import Features, Featuriser
from streamer.text.normalise import STYLE
from streamer.training.drift import DriftWatch
from streamer.training.example import NO_SIGNALS, Example, Signals
from streamer.training.memory import TrainingRow, reference_weights
from streamer.training.mixing import Mixer
from streamer.training.planner import READY_LABELS, Planner, TrainingPlan
from streamer.training.senders import Reputations
from streamer.training.text_set import TextSet, text_digest

KEPT_AT_DRIFT = 200
REHEARSALS = 2
_SCORING_ROWS, _REHEARSAL_ROWS = 256, 50
_NO_TARGETS = np.zeros((1, 1), np.int8)


class Assessment(NamedTuple):
    """Log odds for a batch."""

    each: Floats  # by row, head and model
    mixed: Floats  # by row and head


class ReferenceScores(NamedTuple):
    """The reference set as it was last scored."""

    scores: Floats
    weights: Floats


class Model:
    def __init__(self, task: Task, settings: ModelSettings) -> None:
        settings.check_against(task)
        self.task, self.settings = task, settings
        self.heads = Heads(task)
        self.featurise = Featuriser(settings)
        self.linear = new_linear(settings, self.heads.count)
        width = HASHED + len(STYLE) + len(NO_SIGNALS)
        self.forest = Forest(self.heads.count, width, settings.enabled)
        self.flat = self.forest.flatten()
        self._mixer = Mixer(self.heads, settings)
        self.mix = self._mixer.unfitted()
        self.planner = Planner(self.heads, settings)
        self.reputations = Reputations()
        self.reference = ReferenceScores(np.zeros(0), np.zeros(0))
        # The exact texts that a person last labelled normal, and not normal.
        self.approved, self.rejected = TextSet(), TextSet()
        self.drift = DriftWatch()
        self.drifts: list[float] = []  # the time of each label at which the error was seen to rise
        self.adapted = 0  # how many of those have been acted on
        self.seeding = False

    @property
    def ready(self) -> bool:
        return self.planner.ready

    def assess(
        self, documents: Sequence[Document], signals: Sequence[Signals] | None = None
    ) -> Assessment:
        parts = []
        # A few rows at a time keep the features in the processor's cache, and memory bounded.
        for start in range(0, max(len(documents), 1), _SCORING_ROWS):
            rows = slice(start, start + _SCORING_ROWS)
            features = self.featurise(documents[rows])
            context = _context(features, signals and signals[rows])
            steps = np.full(len(context), LOOK)
            scorer = self.linear, self.flat, self.mix
            parts.append(run_steps(*scorer, *features[:2], context, steps, _NO_TARGETS))
        return Assessment(*map(np.concatenate, zip(*parts, strict=True)))

    def warm_up(self) -> None:
        """Compile or load the kernels now, and not under the first message."""
        self.assess([Document("")])

    def decide(self, assessment: Assessment) -> list[Label]:
        logits = assessment.mixed + self.mix.offsets
        if self.task.kind == "multilabel":
            # A label that has been seen on one side only would be given to every message.
            seen = self.linear.totals[1:]
            logits[:, 1:][:, (seen[:, YES] == 0) | (seen[:, NO] < READY_LABELS)] = -np.inf
        return self.heads.labels(logits)

    def is_approved(self, document: Document) -> bool:
        return text_digest(document) in self.approved

    def own_logits(self, assessment: Assessment) -> dict[str, Floats]:
        """Each enabled model's own log odds, by row and head."""
        enabled = self.settings.enabled
        return {name: assessment.each[..., at] for at, name in enumerate(MODELS) if name in enabled}

    def learn(self, examples: Sequence[Example]) -> None:
        """Seeds first, then `settle`, then feedback. How they are batched changes nothing."""
        examples = [heeded for example in examples if (heeded := self._people_first(example))]
        start = 0
        while start < len(examples):
            before = self.planner.labels
            due = _next_refit(before)
            block = list(examples[start : start + min(due - before, _SCORING_ROWS)])
            start += len(block)
            self.seeding = block[-1].seed
            features = self.featurise([example.document for example in block])
            context = _context(features, [example.signals for example in block])
            self._follow(self.planner.plan(block, features, context, self._is_mistaken))
            for example in block:
                self._note_author(example)
            if self.planner.labels == due:
                self._refit()

    def settle(self) -> None:
        """Fit the mix after the last seed row."""
        for _ in self.settling():
            pass

    def settling(self) -> Iterator[None]:
        """`settle` in short steps, between which a worker goes on serving."""
        if not self.seeding:
            return
        if not self.task.flags:
            # Routing has few rows a class and blocks nothing, so no row stays withheld, and
            # going over them again pays. Noisy abuse labels lose by it.
            for plan in self.planner.release_all():
                self._follow(plan)
                yield
            lessons = self.planner.rehearsal(REHEARSALS)
            for start in range(0, len(lessons), _REHEARSAL_ROWS):
                part = lessons[start : start + _REHEARSAL_ROWS]
                self._run([REPLAY] * len(part), part)
                yield
        self.seeding = False
        self._refit()

    def _run(self, steps: list[int], lessons: list[TrainingRow]) -> Floats:
        hashes = [lesson.hashes for lesson in lessons]
        bounds = np.fromiter((0, *map(len, hashes)), np.int64, len(hashes) + 1).cumsum()
        context = _stacked([lesson.context for lesson in lessons])
        targets = _stacked([lesson.targets for lesson in lessons])
        rows = _concatenated(hashes), bounds, context, np.array(steps), targets
        return run_steps(self.linear, self.flat, self.mix, *rows)[0]

    def _follow(self, plan: TrainingPlan) -> None:
        if plan.steps:
            each = self._run(plan.steps, plan.lessons)
            for at, step in enumerate(plan.steps):
                if step in (LEARN, HEED):
                    plan.lessons[at].before = each[at].copy()
        if plan.for_trees:
            self._teach_trees(plan.for_trees)
        for example, lesson in plan.fair:
            self._watch_for_drift(example, None if lesson is None else lesson.before)
        plan.clear()

    def _teach_trees(self, keyed: list[tuple[TrainingRow, int]]) -> None:
        # Scores from before learning: the trees must see the mistakes made on new text.
        lessons, keys = zip(*keyed, strict=True)
        before = _stacked([lesson.before for lesson in lessons])[..., :HASHED]
        context = _stacked([lesson.context for lesson in lessons])[:, None]
        rows = np.concatenate([before, context.repeat(self.heads.count, axis=1)], axis=2)
        self.forest.learn(rows, _stacked([lesson.targets for lesson in lessons]), np.array(keys))

    def _is_mistaken(self, plan: TrainingPlan, lesson: TrainingRow, truth: Truth) -> bool:
        self._follow(plan)
        return self._disagrees(self._run([LOOK], [lesson])[0], truth)

    def _disagrees(self, each: Floats, truth: Truth) -> bool:
        """`each` is one row's log odds, by head and model. Learning goes by these and never by
        the verdict as served, in which a label that has been undone may have had a part."""
        weights = self.mix.weights
        logits = (each * weights[:, :-1]).sum(axis=1) + weights[:, -1] + self.mix.offsets
        return not agrees(self.heads.labels(logits[None])[0], truth)

    def _watch_for_drift(self, example: Example, before: Floats | None) -> None:
        truth, served = example.truth, example.served
        assert truth is not None
        chance = served.audit_chance if served and not self.settings.fair_feedback else None
        wrong = before is not None and self._disagrees(before, truth)
        if self.drift.rose(self.task.is_flagged(truth), wrong, 1 / (chance or 1.0)):
            self.drifts.append(example.at)

    def _note_author(self, example: Example) -> None:
        if example.author is not None:
            for label, times in ((example.replaces, -1), (example.truth, 1)):
                if label is not None:
                    self.reputations.add(example.author, self.task.is_flagged(label), times)

    def _people_first(self, example: Example) -> Example | None:
        """Note a person's label on its exact text. Drop a machine's that contradicts one, even
        if that was on another message."""
        if example.seed or not self.task.flags:
            return example
        truth, digest = example.truth, text_digest(example.document)
        is_flagged = truth is not None and self.task.is_flagged(truth)
        opposite = self.approved if is_flagged else self.rejected
        if example.automatic:
            return None if truth is not None and digest in opposite else example
        if example.replaces == truth and digest in opposite:
            example = example._replace(replaces=None)  # It confirms a label that was dropped.
        self.approved.set(digest, truth is not None and self.task.is_normal(truth))
        self.rejected.set(digest, is_flagged)
        return example

    def _adapt(self) -> None:
        """Fade the past, but not the latest labels, which tell of the change."""
        fade(self.linear)
        recent = self.planner.pools.newest(KEPT_AT_DRIFT // len(self.task.classes) + 1)
        self._run([COUNT] * len(recent), recent)
        self.adapted = len(self.drifts)

    def _refit(self) -> None:
        if len(self.drifts) > self.adapted:
            self._adapt()
        self.flat = self.forest.flatten()
        lessons = [lesson for lesson in self.planner.reference if lesson.weight]
        if self.seeding or not lessons:
            return
        withheld = [lesson for lesson in lessons if lesson.before is None]
        fresh = iter(self._run([LOOK] * len(withheld), withheld) if withheld else ())
        each = np.array([next(fresh) if row.before is None else row.before for row in lessons])
        targets = np.array([lesson.targets for lesson in lessons])
        weights = reference_weights(lessons)
        self.mix = self._mixer.fit(each, targets, weights)
        scores = sigmoid(each[:, 0] @ self.mix.weights[0, :-1] + self.mix.weights[0, -1])
        known = targets[:, 0] >= 0
        self.reference = ReferenceScores(scores[known], weights[known])


def _context(features: Features, signals: Sequence[Signals] | None) -> Floats:
    context = np.zeros((len(features.style), len(STYLE) + len(NO_SIGNALS)))
    context[:, : len(STYLE)] = features.style
    if signals and any(row is not NO_SIGNALS for row in signals):
        values = np.fromiter(chain.from_iterable(signals), float)
        context[:, len(STYLE) :] = values.reshape(len(context), -1)
    return context


def _concatenated(rows: list[np.ndarray]) -> np.ndarray:
    """`np.concatenate`, in a third of its time for many short rows."""
    return np.frombuffer(bytearray().join(rows), rows[0].dtype)  # type: ignore[arg-type]


def _stacked(rows: list[np.ndarray]) -> np.ndarray:
    return _concatenated(rows).reshape(len(rows), *rows[0].shape)


def _next_refit(labels: int) -> int:
    """Often while each label changes much, and seldom once it changes little."""
    every = 20 if labels < 200 else 100 if labels < 5000 else 500
    return (labels // every + 1) * every
