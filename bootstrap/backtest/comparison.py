"""The figures of one sample of labels, under the current and the proposed settings."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np

from bootstrap.backtest.replay import Judged
from bootstrap.summary import Predictions
from streamer.quality.coverage import coverage
from streamer.quality.figures import Interval, audit_weights
from streamer.quality.outcomes import Outcome, Traffic
from streamer.quality.paired import paired_difference
from streamer.task import Task

FEWEST_ROWS = 20
_FEW = f"rates need {FEWEST_ROWS} messages with the label, and {FEWEST_ROWS} without"
_LOPSIDED = 2  # the most that flagged messages may be over- or under-represented among labels

Basis = Literal["audits", "feedback", "seed"]
Aspect = Literal["label", "is_blocked"]  # the fields of an `Answer`


class Figure(NamedTuple):
    """The counts are plain facts about the labels. The rest is None unless they support a rate."""

    name: str
    label: str | None  # the class, unless the figure is for the whole task
    rows: int
    current_count: int
    proposed_count: int
    current: float | None = None
    proposed: float | None = None
    difference: float | None = None
    interval: Interval | None = None
    finding: Literal["better", "worse", "unclear"] | None = None

    @property
    def title(self) -> str:
        return f"{self.name} for {self.label}" if self.label else self.name

    @property
    def is_clear(self) -> bool:
        return self.finding in ("better", "worse")


class Comparison(NamedTuple):
    labels: int
    is_fair: bool  # nobody chose which messages got these labels
    stands_for: int | None  # how many messages, if the labels are weighted
    disagreements: int  # labels on which the two setups' verdicts differ
    figures: list[Figure]
    withheld: list[str]  # why some rates are absent

    @property
    def has_rates(self) -> bool:
        """Accuracy alone does not count where a task flags: flagging nothing may score well."""
        return any(f.finding for f in self.figures if f.label or f is self.figures[0])


class _Rate(NamedTuple):
    """Each array has a row for each label."""

    name: str
    among: np.ndarray
    current: np.ndarray
    proposed: np.ndarray
    higher_is_better: bool = True


def compare(
    basis: Basis,
    rows: Sequence[Judged],
    task: Task,
    traffic: Traffic,
    fair_feedback: bool,
    aspects: set[Aspect],
) -> Comparison:
    """`aspects` are what the change can alter. An audit must have its verdict as served."""
    outcomes = [Outcome(r.served, r.truth) for r in rows if r.served and r.served.fits(task)]
    is_audit, is_fair = basis == "audits", basis != "feedback" or fair_feedback
    weights, strata = np.ones(len(rows)), np.zeros(len(rows), int)
    if is_audit:
        weights = audit_weights(outcomes, task, traffic)
        # Until blocking is earned, some flagged messages are audited for certain.
        served = [outcome.served for outcome in outcomes]
        strata = np.array([2 * task.is_flagged(s.label) + (s.audit_chance == 1) for s in served])
    bias = coverage(outcomes, task, traffic, is_audit).reasons if is_audit or not is_fair else []
    if not (bias or is_fair):
        bias = _lopsided(outcomes, task, traffic)
    figures, are_few = [], False
    for label, group in _rates(rows, task, aspects):
        # Either rate of a pair alone would favour flagging everything, or nothing.
        is_enough = all(rate.among.sum() >= FEWEST_ROWS for rate in group)
        are_few |= not is_enough
        # Among the rates of many classes, some would otherwise seem to have changed by chance.
        family = 1 if label is None else 2 * (len(task.classes) - (task.normal is not None))
        for rate in group:
            current, proposed = rate.current[rate.among], rate.proposed[rate.among]
            figure = Figure(rate.name, label, len(current), int(current.sum()), int(proposed.sum()))
            if is_enough and not bias:
                figure = _with_rates(figure, rate, weights, strata, family)
            figures.append(figure)
    said = attrgetter(*aspects)
    differing = sum(said(row.current) != said(row.proposed) for row in rows)
    stands_for = round(weights.sum()) if is_audit else None
    withheld = bias or ([_FEW] if are_few else [])
    return Comparison(len(rows), is_fair, stands_for, differing, figures, withheld)


def _lopsided(outcomes: Sequence[Outcome], task: Task, traffic: Traffic) -> list[str]:
    """Labels on what was flagged hide the misses, and what other settings would newly flag."""
    flagged = sum(task.is_flagged(outcome.served.label) for outcome in outcomes)
    odds = flagged * traffic.other, (len(outcomes) - flagged) * traffic.flagged
    if max(odds) <= _LOPSIDED * min(odds):
        return []
    return [
        f"{flagged / len(outcomes):.0%} of these labels are on flagged messages, against "
        f"{traffic.flagged / (traffic.flagged + traffic.other):.0%} of the traffic"
    ]


def _with_rates(
    figure: Figure, rate: _Rate, weights: np.ndarray, strata: np.ndarray, family: int
) -> Figure:
    found = paired_difference(rate.current, rate.proposed, rate.among, weights, strata, family)
    low, high = found.interval
    is_better = (low > 0) == rate.higher_is_better
    return figure._replace(
        **found._asdict(),
        difference=found.proposed - found.current,
        finding="unclear" if low <= 0 <= high else "better" if is_better else "worse",
    )


def _rates(
    rows: Sequence[Judged], task: Task, aspects: set[Aspect]
) -> Iterator[tuple[str | None, list[_Rate]]]:
    """In groups that are given or withheld together, each with its class if it has one."""
    truths = [row.truth for row in rows]
    one = Predictions(task, [row.current.label for row in rows], truths)
    other = Predictions(task, [row.proposed.label for row in rows], truths)
    bad, normal = one.abusive, np.array(list(map(task.is_normal, truths)))
    if task.flags and "label" in aspects:
        yield None, _pair("", bad, normal, one.flagged, other.flagged)
    if "is_blocked" in aspects:
        blocks = np.array([(row.current.is_blocked, row.proposed.is_blocked) for row in rows])
        yield None, _pair(" of blocks", bad, normal, *blocks.T)
    if task.sole_flagged_class or "label" not in aspects:
        return
    yield None, [_Rate("accuracy", np.ones(len(rows), bool), one.correct, other.correct)]
    for at, name in enumerate(task.classes):
        if name != task.normal:
            true, said = one.true[:, at], (each.predicted[:, at] == 1 for each in (one, other))
            yield name, _pair("", true == 1, true == 0, *said)


def _pair(suffix: str, present: np.ndarray, absent: np.ndarray, *said: np.ndarray) -> list[_Rate]:
    current, proposed = said
    return [
        _Rate(f"recall{suffix}", present, current, proposed),
        _Rate(f"false positives{suffix}", absent, current, proposed, higher_is_better=False),
    ]
