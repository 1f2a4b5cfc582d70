"""What a report is about: a model, and its verdicts on rows whose labels it had not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bootstrap.corpus import Row
from bootstrap.evaluate import Run
from bootstrap.examples import seed_examples
from bootstrap.seed import Trial, trial
from bootstrap.summary import verdicts_for
from streamer.compiled import Floats
from streamer.errors import UsageError
from streamer.quality.evidence import Evidence
from streamer.quality.figures import membership
from streamer.task import Label, Task, Truth
from streamer.training.example import Example
from streamer.training.model import Model
from streamer.verdict import Verdict, label_of


@dataclass(frozen=True)
class Study:
    model: Model
    earlier: Sequence[Example]  # learnt before the first verdict
    scored: Sequence[Example]
    verdicts: Sequence[Verdict]
    in_order: bool  # each scored row came before the next, and might be learnt by then
    trial: Trial  # the last point of the learning curve
    evidence: Evidence | None = None  # from audits, which only a stream has

    @property
    def task(self) -> Task:
        return self.model.task

    @property
    def learnt(self) -> Sequence[Example]:
        return [*self.earlier, *self.scored] if self.in_order else self.earlier

    @cached_property
    def truths(self) -> list[Truth]:
        return [example.truth or "" for example in self.scored]

    @cached_property
    def labels(self) -> list[Label]:
        return list(map(label_of, self.verdicts))

    @cached_property
    def true(self) -> Floats:
        return membership(self.truths, self.task)

    @cached_property
    def said(self) -> Floats:
        return membership(self.labels, self.task)

    @cached_property
    def right(self) -> np.ndarray:
        return np.asarray(((self.said == self.true) | np.isnan(self.true)).all(axis=1))

    @cached_property
    def abusive(self) -> np.ndarray:
        return np.array(list(map(self.task.is_flagged, self.truths)))

    @cached_property
    def scores(self) -> Floats:
        return np.array([verdict["score"] for verdict in self.verdicts])

    @cached_property
    def class_scores(self) -> Floats:
        return np.array([list(verdict["scores"].values()) for verdict in self.verdicts])


def of_trial(tried: Trial) -> Study:
    if not (tried.test and tried.model.ready):
        raise UsageError("too few rows to hold some out for a report: add more, or drop --report")
    verdicts = verdicts_for(tried.model, tried.test)
    return Study(tried.model, tried.train, tried.test, verdicts, in_order=False, trial=tried)


def of_run(run: Run, rows: Sequence[Row]) -> Study:
    examples = [Example(at, row.document, row.truth) for at, row in enumerate(rows)]
    seeds, model = len(rows) - len(run.rows), run.model
    tried = trial([example for _, example in seed_examples(rows)], model.task, model.settings)
    return Study(model, examples[:seeds], examples[seeds:], run.verdicts, True, tried, run.evidence)
