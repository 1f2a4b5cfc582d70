"""The learners that the settings enable, and the mix that turns their log odds into one."""

from collections.abc import Iterable
from itertools import compress
from pkgutil import resolve_name

import numpy as np

from streamer.compiled import Floats
from streamer.models.heads import Heads
from streamer.models.learner import Batch, Learner, Targets
from streamer.models.registry import LEARNERS
from streamer.models.state import Saved
from streamer.settings import ModelSettings
from streamer.training.mixing import Mix
from streamer.training.second_opinion import SecondOpinion

ROWS_AT_ONCE = 512


class Ensemble(Saved):
    """Its arrays of log odds are indexed by learner, row and head. The learners are in the order of
    `names`, and any second opinion's inputs follow them."""

    saved = ("learners", "mix", "second")

    def __init__(self, heads: Heads, settings: ModelSettings) -> None:
        self.names = [name for name in LEARNERS if name in settings.enabled]
        classes = _with_requirements(self.names)
        self._running_order = list(classes)
        self.learners = [make(heads.count, settings) for make in classes.values()]
        self.mix = Mix(self.names, heads, settings)
        lead = self.mix.voters[0]
        self.saturating = np.array([classes[n].saturates and n != lead for n in self.names])
        needed = _with_requirements(compress(self.names, ~self.saturating))
        by_name = zip(classes, self.learners, strict=True)
        self._for_passages = [(name, learner) for name, learner in by_name if name in needed]
        self.second = SecondOpinion(self.names, heads, settings) if settings.pretrained else None
        # Small batches stay in the processor's cache, and bound the memory.
        self.batch_rows = max(16, ROWS_AT_ONCE // heads.count)

    @property
    def mixes(self) -> list[Mix]:
        """The last is the one that decides when every message is read."""
        return [self.mix, self.second.alone, self.second.mix] if self.second else [self.mix]

    def logits(self, batch: Batch) -> Floats:
        return self._with_second(self.hashed_logits(batch), batch)

    def hashed_logits(self, batch: Batch) -> Floats:
        """Without the second opinion's inputs."""
        for name, learner in zip(self._running_order, self.learners, strict=True):
            batch.logits[name] = learner.logits(batch)
        return self._gathered(batch)

    def passage_logits(self, batch: Batch) -> Floats:
        """A learner that is `saturating` is not asked, and has the lead's."""
        for name, learner in self._for_passages:
            batch.logits[name] = learner.logits(batch)
        lead = batch.logits[self.mix.voters[0]]
        return np.array([batch.logits.get(name, lead) for name in self.names])

    def evidence(self, batch: Batch) -> Floats | None:
        """That of the last learner that has any, which builds on the others."""
        found = [each for learner in self.learners if (each := learner.evidence(batch)) is not None]
        return found[-1] if found else None

    def learn(self, batch: Batch, targets: Targets, goals: Floats | None = None) -> Floats:
        """Returns each learner's log odds from before it learnt each row. `goals` are for the mix,
        as distances past its thresholds, and the lead learner is asked to meet them."""
        for name, learner in zip(self._running_order, self.learners, strict=True):
            own = targets
            if goals is not None and name == self.mix.voters[0]:
                own = targets._replace(goals=self.mix.needed_from_lead(goals, batch.logits))
            batch.logits[name] = learner.learn(batch, own)
        if self.second:
            pairs = zip(batch.vectors, targets.is_replay, strict=True)
            self.second.learn(
                [None if again else vector for vector, again in pairs], targets.answers
            )
        return self._with_second(self._gathered(batch), batch)

    def unlearn(self, batch: Batch, targets: Targets, logits_before: Floats | None) -> None:
        self.logits(batch)  # A learner may read those that it requires.
        before = {} if logits_before is None else dict(zip(self.names, logits_before, strict=False))
        for name, learner in zip(self._running_order, self.learners, strict=True):
            learner.unlearn(batch, targets._replace(goals=before.get(name)))

    def _gathered(self, batch: Batch) -> Floats:
        return np.array([batch.logits[name] for name in self.names])

    def _with_second(self, logits: Floats, batch: Batch) -> Floats:
        return (
            np.concatenate([logits, self.second.logits(batch.vectors)]) if self.second else logits
        )


def _with_requirements(names: Iterable[str]) -> dict[str, type[Learner]]:
    """Each learner's class comes after those that it requires, enabled or not."""
    classes: dict[str, type[Learner]] = {}
    for name in names:
        learner: type[Learner] = resolve_name(LEARNERS[name])
        classes |= _with_requirements(learner.requires) | {name: learner}
    return classes
