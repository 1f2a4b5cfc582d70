"""From which score each class is blocked, and why the others are not."""

from typing import NamedTuple

from streamer.quality.evidence import AUDITS_KEPT, MIN_BLOCK_SCORE, Evidence
from streamer.settings import PolicySettings
from streamer.task import Task


class Blocking(NamedTuple):
    """Where blocking stands, as `status` and the Quality page tell it."""

    thresholds: dict[str, float]  # for each class that is blocked
    answers_needed: dict[str, int | None]  # for each class that lacks evidence
    missing: list[str]  # why the others are not


def block_thresholds(task: Task, policy: PolicySettings, evidence: Evidence) -> dict[str, float]:
    if policy.shadow:
        return {}
    if policy.block_threshold is not None:
        return dict.fromkeys(task.flagged_classes, policy.block_threshold)
    return evidence.earned


def describe_blocking(task: Task, policy: PolicySettings, evidence: Evidence) -> Blocking:
    if not task.flags:
        return Blocking({}, {}, ["a task with no normal label blocks nothing"])
    missing = ["policy.shadow is on"] if policy.shadow else []
    needed = {}
    if policy.block_threshold is None:
        unproven = [name for name in task.flagged_classes if name not in evidence.earned]
        needed = {name: evidence.answers_needed(name) for name in unproven}
        missing += [_what_is_missing(name, evidence, count) for name, count in needed.items()]
        if unproven and not policy.audit_flagged:
            missing.append("policy.audit_flagged is 0, so no such audit is asked")
    return Blocking(block_thresholds(task, policy, evidence), needed, missing)


def _what_is_missing(label: str, evidence: Evidence, needed: int | None) -> str:
    right, wrong, passed_over = evidence.tally(label)
    if needed is None:
        takes = f"over {AUDITS_KEPT:,} answers, as policy.false_positive_budget is so tight"
    elif not right + wrong + passed_over:
        takes = f"at least {needed:,} answers, and more the more of the traffic is flagged"
    else:
        takes = f"about {needed:,} more answer{'s' * (needed != 1)}, if none is a mistake"
    return (
        f"{label} takes {takes}. Of its audits that scored {MIN_BLOCK_SCORE} or more, "
        f"{right:,} were right, {wrong:,} wrong and {passed_over:,} passed over, "
        "which counts as wrong"
    )
