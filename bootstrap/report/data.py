"""What a report is about: a model, and its verdicts on rows whose labels it had not seen."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from bootstrap.corpus import Row
from bootstrap.evaluate import Run
from bootstrap.splits import Trial, trial
from bootstrap.summary import ScoredPredictions
from streamer.errors import UsageError
from streamer.quality.evidence import Evidence
from streamer.store.labels.seed_rows import examples_of
from streamer.training.example import Example
from streamer.training.model import Model


class ReportData(NamedTuple):
    model: Model
    train: list[Example]  # learnt before the first verdict
    test: list[Example]
    predictions: ScoredPredictions  # on the test rows
    trial: Trial  # the last point of the learning curve
    is_stream: bool = False  # each test row was scored, and then might be learnt
    evidence: Evidence | None = None  # from a stream's audits

    @classmethod
    def of_trial(cls, tried: Trial) -> Self:
        if not (tried.test and tried.model.ready):
            raise UsageError(
                "too few rows to hold some out for a report: add more, or drop --report"
            )
        predictions = ScoredPredictions.of_model(tried.model, tried.test)
        return cls(tried.model, tried.train, tried.test, predictions, tried)

    @classmethod
    def of_run(cls, run: Run, rows: Sequence[Row]) -> Self:
        examples = [Example(at, row.document, row.truth) for at, row in enumerate(rows)]
        model, seeds = run.model, len(rows) - len(run.rows)
        predictions = ScoredPredictions(model.task, run.verdicts, [row.truth for row in run.rows])
        tried = trial(examples_of(rows), model.task, model.settings)
        train, test = examples[:seeds], examples[seeds:]
        return cls(model, train, test, predictions, tried, is_stream=True, evidence=run.evidence)
