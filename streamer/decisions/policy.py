"""What is done with a flagged message: from which score each class is blocked, and why the
others are not."""

from __future__ import annotations

import math
from typing import NamedTuple, Protocol

from streamer.compiled import Floats
from streamer.plurals import counted
from streamer.quality.evidence import AUDITS_KEPT, MIN_BLOCK_SCORE, Evidence
from streamer.settings import ModelSettings, PolicySettings
from streamer.task import Action, Label, Task, classes_in


class Configured(Protocol):
    """A model, or the generation that it is built for."""

    @property
    def task(self) -> Task: ...
    @property
    def settings(self) -> ModelSettings: ...


class Blocking(NamedTuple):
    """Where blocking stands, as `status` and the Quality page tell it."""

    thresholds: dict[str, float]  # for each class that is blocked
    answers_needed: dict[str, int | None]  # for each class that lacks evidence
    missing: list[str]  # why the others are not


def evidence_class(name: str, was_read: bool) -> str:
    """Verdicts with a second opinion and verdicts without earn blocking apart, as if they were of
    two classes: their scores come from different mixes."""
    return f"{name} (second opinion)" if was_read else name


def _evidence_classes(model: Configured, policy: PolicySettings) -> list[str]:
    """Of the classes that the policy lets the model block."""
    ways = (True, False) if model.settings.pretrained else (False,)
    names = [name for name, most in policy.strongest_actions(model.task).items() if most == "block"]
    return [evidence_class(name, read) for read in ways for name in names]


def block_thresholds(
    model: Configured, policy: PolicySettings, evidence: Evidence
) -> dict[str, float]:
    if policy.shadow:
        return {}
    if policy.block_threshold is not None:
        return dict.fromkeys(_evidence_classes(model, policy), policy.block_threshold)
    if not policy.actions:
        return evidence.earned
    allowed = _evidence_classes(model, policy)
    return {name: at for name, at in evidence.earned.items() if name in allowed}


class Limits:
    """How far the model may go under one policy."""

    def __init__(self, model: Configured, policy: PolicySettings, evidence: Evidence) -> None:
        self._task, self._thresholds = model.task, block_thresholds(model, policy, evidence)
        self._strongest = policy.strongest_actions(model.task) if policy.actions else {}

    def action_on(
        self, label: Label, score: float, class_scores: Floats, was_read: bool
    ) -> tuple[Action, str | None]:
        """For a flagged message. Also returns its `evidence_class`, if its class may be blocked."""
        if self._strongest:
            most = {name: self._strongest[name] for name in classes_in(label)}
            if not (blockable := [name for name in most if most[name] == "block"]):
                return "review" if "review" in most.values() else "allow", None
            label = blockable
        name = evidence_class(self._task.likeliest(label, class_scores), was_read)
        return "block" if score >= self._thresholds.get(name, math.inf) else "review", name


def describe_blocking(model: Configured, policy: PolicySettings, evidence: Evidence) -> Blocking:
    if not model.task.flags:
        return Blocking({}, {}, ["a task with no normal label blocks nothing"])
    missing = ["policy.shadow is on"] if policy.shadow else []
    missing += [
        f"policy.actions has `{most}` for {name}"
        for name, most in policy.strongest_actions(model.task).items()
        if most != "block"
    ]
    needed = {}
    if policy.block_threshold is None:
        unproven = [
            name for name in _evidence_classes(model, policy) if name not in evidence.earned
        ]
        needed = {name: evidence.answers_needed(name) for name in unproven}
        missing += [_what_is_missing(name, evidence, count) for name, count in needed.items()]
        if unproven and not policy.audit_flagged:
            missing.append("policy.audit_flagged is 0, so no such audit is asked")
    return Blocking(block_thresholds(model, policy, evidence), needed, missing)


def _what_is_missing(label: str, evidence: Evidence, needed: int | None) -> str:
    right, wrong, passed_over = evidence.tally(label)
    if needed is None:
        takes = f"over {AUDITS_KEPT:,} answers, as policy.false_positive_budget is so tight"
    elif not right + wrong + passed_over:
        takes = f"at least {needed:,} answers to audits, and more if much traffic is flagged"
    else:
        takes = f"about {counted(needed, 'more answer')}, if none is a mistake"
    return (
        f"{label} takes {takes}. Of its audits that scored {MIN_BLOCK_SCORE} or more, "
        f"{right:,} were right, {wrong:,} wrong and {passed_over:,} passed over, "
        "which counts as wrong"
    )
