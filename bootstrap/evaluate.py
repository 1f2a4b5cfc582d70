"""Score-then-learn over rows in order, with the service's own judge and model."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from bootstrap.corpus import Row
from bootstrap.examples import seeded_model
from streamer.decisions.audits import Auditor
from streamer.decisions.judge import Judge
from streamer.decisions.judgement import Judgement
from streamer.decisions.silence import may_be_taken_as_normal
from streamer.errors import UsageError
from streamer.models.randomness import uniform
from streamer.quality.evidence import AUDITS_KEPT, Audit, Evidence
from streamer.quality.outcomes import Traffic
from streamer.settings import ModelSettings, PolicySettings
from streamer.store.keys import digest, subject_of
from streamer.store.labels.seed_rows import as_example, seed_examples
from streamer.task import Task, Truth, agrees
from streamer.training.example import Example, Signals
from streamer.training.model import Model
from streamer.training.senders import Activity
from streamer.verdict import Served, Verdict

_REFRESH_ROWS = 50  # as a worker reads the evidence every so often

FeedbackMode = Literal["all", "flagged", "corrections", "positives", "none"]


@dataclass(frozen=True)
class Regime:
    """How labels reach the model."""

    seed_rows: int = 0
    delay: int = 0
    feedback: FeedbackMode = "all"
    audits: bool = False  # moderators also answer every audit
    key: int = 0  # varies all that is random
    answers: Callable[[int, Truth], bool] = lambda row, truth: True  # or only these audits
    notices: Callable[[int], bool] = lambda row: True  # or feedback comes only on these rows

    @property
    def is_fair(self) -> bool:
        return self.feedback == "all" and not self.seed_rows

    def reports(self, task: Task, served: Served, truth: Truth) -> bool:
        return {
            "all": True,
            "none": False,
            "flagged": task.is_flagged(served.label),
            "corrections": not agrees(served.label, truth),
            "positives": task.is_flagged(truth),
        }[self.feedback]


class Run(NamedTuple):
    """The rows that were scored, which leaves out the seed."""

    model: Model
    rows: Sequence[Row]
    verdicts: list[Verdict]
    served: list[Served]
    labels: int
    evidence: Evidence


def evaluate(
    rows: Sequence[Row],
    task: Task,
    settings: ModelSettings,
    policy: PolicySettings,
    regime: Regime,
    progress: Callable[[int], None] = lambda _: None,
    starter: Sequence[Example] = (),
) -> Run:
    """With `policy.silence_hours`, silence comes as late as a label, and has no hourly cap."""
    if regime.seed_rows >= len(rows):
        raise UsageError(f"--seed-rows leaves none of the {len(rows):,} rows to score")
    if regime.feedback in ("flagged", "positives") and not task.flags:
        raise UsageError(f"--feedback {regime.feedback} needs a task with a normal label")
    policy.check_against(task)
    settings = settings.model_copy(update={"fair_feedback": regime.is_fair})
    seeds = [example for _, example in seed_examples(rows[: regime.seed_rows])]
    if regime.key:
        seeds = sorted(seed._replace(key=digest(regime.key, seed.key)) for seed in seeds)
    seeds = [*starter, *seeds]
    model, judge = seeded_model(task, settings, seeds), Judge(policy)
    stream = rows[regime.seed_rows :]
    keys = [subject_of(f"{regime.key}:{at}", row.document) for at, row in enumerate(stream)]
    draws = uniform(np.array(keys, np.uint64), 2, purpose=4)
    verdicts, all_served, labels, audit_log = [], [], 0, _AuditLog()
    senders = _Senders(model)
    silence_share = policy.silence_share if policy.silence_hours and task.flags else 0.0
    pending: deque[tuple[int, Example]] = deque()
    for at, row in enumerate(stream):
        while pending and pending[0][0] + regime.delay < at:
            of_row, example = pending.popleft()
            model.learn([example])
            labels += 1
            if example.answer:
                audit_log.answer(of_row, task.is_flagged(stream[of_row].truth), at)
        if regime.audits and at % _REFRESH_ROWS == 0:
            asked = audit_log.kept()
            judge.evidence = Evidence(asked, policy, at)
            auditor = Auditor(policy, asked, Traffic(), at)
        id, version = row.id or str(regime.seed_rows + at + 1), f"1.{len(seeds) + labels}"
        signals = senders.signals(row, at)
        audits = (auditor, draws[at, :1]) if regime.audits else None
        judged = judge(model, version, [id], [row.document], [signals], audits)
        audit_log.note(at, judged)
        served = judged.served(0, task)
        verdicts.append(judged.verdicts[0])
        all_served.append(served)
        answer = served.audit_chance is not None and regime.answers(at, row.truth)
        example = as_example(keys[at], row)._replace(
            seed=False, signals=signals, served=served, answer=answer, at=at
        )
        if answer or (regime.reports(task, served, row.truth) and regime.notices(at)):
            pending.append((at, example))
        elif draws[at, 1] < silence_share and may_be_taken_as_normal(
            verdicts[-1], row.document.text
        ):
            normal = task.resolve(task.normal_label)
            pending.append((at, example._replace(truth=normal, automatic=True)))
        if at % 100 == 0:
            progress(at)
    evidence = Evidence(audit_log.kept(), policy, len(stream))
    return Run(model, stream, verdicts, all_served, labels, evidence)


class _Senders:
    def __init__(self, model: Model) -> None:
        self._model, self._activity = model, Activity()
        self._first_seen: dict[str, float] = {}

    def signals(self, row: Row, place: int) -> Signals:
        """As a worker would work them out. A row with no time has only its author's labels."""
        if row.timestamp is None or row.author is None:
            return self._model.reputations.signals([row.author])[0]
        age = row.timestamp - self._first_seen.setdefault(row.author, row.timestamp)
        message = [row.author], [row.document.text], [row.timestamp], [place]
        with self._activity.counting(*message, known_ids=set()) as rates:
            return self._model.reputations.signals([row.author], rates, [age])[0]


class _AuditLog:
    """What a store keeps of audits. Row numbers stand in for times, and there is no hourly cap."""

    def __init__(self) -> None:
        self._audits: dict[int, Audit] = {}
        self._flagged = 0

    def note(self, row: int, judged: Judgement) -> None:
        self._flagged += judged.flagged[0]
        if candidate := judged.candidates[0]:
            odds = Traffic(self._flagged, row + 1 - self._flagged).flagged_odds
            self._audits[row] = Audit(candidate, len(self._audits), row, odds)

    def answer(self, row: int, abusive: bool, now: int) -> None:
        if audit := self._audits.get(row):
            self._audits[row] = audit._replace(answered_at=now, abusive=abusive)

    def kept(self) -> list[Audit]:
        return list(self._audits.values())[-AUDITS_KEPT:]
