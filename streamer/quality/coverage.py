"""Which figures the labels can support.

If moderators label only spam, precision is 100% whatever the model does. Such a figure is withheld.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from streamer.quality.outcomes import Outcome, Traffic
from streamer.task import Task

# Moderators who only delete still give a normal label now and then, as after an appeal. Labels
# count as one-sided if misses and unanswered audits outnumber the normal ones this many times.
_STRAYS = 10
# Calibrated scores say how many false alarms to expect. If the labels show this many times fewer,
# they are not a fair sample.
_SHORTFALL = 3


class Coverage(NamedTuple):
    """The classes whose precision and recall are known, and why the others' are not."""

    precision: frozenset[str]
    recall: frozenset[str]
    reasons: list[str]


def coverage(outcomes: Sequence[Outcome], task: Task, traffic: Traffic, audited: bool) -> Coverage:
    """`audited` says that the outcomes answer audits, so that the unanswered can be counted."""
    everything, bad = frozenset(task.classes), frozenset(task.flagged_classes)
    normal, nothing = everything - bad, frozenset[str]()
    cells = Counter((task.is_flagged(o.served.label), task.is_flagged(o.truth)) for o in outcomes)
    hits, false_alarms = cells[True, True], cells[True, False]
    misses, true_normals = cells[False, True], cells[False, False]
    unanswered_flagged = (
        max(0, traffic.audits - traffic.other_audits - hits - false_alarms) * audited
    )
    unanswered_other = max(0, traffic.other_audits - misses - true_normals) * audited
    selective = not audited or bool(unanswered_flagged or unanswered_other)
    unlabelled_flagged = unanswered_flagged if audited else traffic.flagged - hits - false_alarms
    expected = sum(1 - o.served.score for o in outcomes if task.is_flagged(o.served.label))
    limits: list[Coverage] = []

    def limit(precision: frozenset[str], recall: frozenset[str], reason: str) -> None:
        limits.append(Coverage(precision, recall, [reason]))

    if not outcomes:
        return Coverage(everything, everything, [])
    if not task.flags:
        if selective and all(outcome.truth == outcomes[0].truth for outcome in outcomes):
            limit(nothing, everything, "all labels name one class, so no precision could be low")
    elif selective and (false_alarms + true_normals) * _STRAYS < max(1, misses + unanswered_other):
        limit(
            bad if audited and false_alarms >= unanswered_flagged else nothing,
            nothing if audited else bad,
            f"{false_alarms + true_normals:,} of {len(outcomes):,} labels call a message normal, "
            "so false alarms would not show. Label the harmless messages too",
        )
    elif selective and not hits + misses:
        limit(
            normal if audited and not unanswered_other else nothing,
            nothing if audited else normal,
            "every label calls its message normal, so misses would not show",
        )
    elif false_alarms < unlabelled_flagged and (false_alarms + 1) * _SHORTFALL < expected:
        limit(
            nothing,
            nothing if audited else bad,
            f"{false_alarms:,} flagged messages are labelled normal where their scores foretell "
            f"{expected:,.0f}, so false alarms would not show. Label the harmless messages too",
        )
    if traffic.other and not misses + true_normals:
        limit(bad, nothing, "no message that was let through has a label, so misses would not show")
    if traffic.flagged and not hits + false_alarms:
        limit(normal, nothing, "no flagged message has a label, so false alarms would not show")
    return Coverage(
        everything.intersection(*(each.precision for each in limits)),
        everything.intersection(*(each.recall for each in limits)),
        [reason for each in limits for reason in each.reasons],
    )
