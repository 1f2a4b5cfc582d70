"""A batch's verdicts, and for each what the store keeps beside it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from streamer.quality.evidence import BlockingAudit
from streamer.task import Action, Label, Task
from streamer.training.example import Signals
from streamer.verdict import Served, Verdict

if TYPE_CHECKING:
    from streamer.decisions.rules.rule import Rule


@dataclass(slots=True)
class Judgement:
    verdicts: list[Verdict]
    signals: Sequence[Signals]
    flagged: list[bool]
    audit_chances: list[float | None]
    votes: Sequence[dict[str, Label] | None]  # see `Served.of`
    candidates: list[BlockingAudit | None]  # the audits that are evidence for blocking
    grounds: Sequence[bytes] = ()  # encoded, and only for verdicts that are to be stored
    # The rest are by row, and only for the rows that a rule or a raid concerns.
    rules: dict[int, list[Rule]] = field(default_factory=dict)
    model_actions: dict[int, Action] = field(default_factory=dict)  # where it was overruled
    unqueued: set[int] = field(default_factory=set)  # blocked, and need no moderator
    campaigns: dict[int, int] = field(default_factory=dict)  # the number of each one's
    only_for_raid: set[int] = field(default_factory=set)  # sent to review for that reason alone

    def is_objectionable(self, row: int) -> bool:
        """Whether the model or a rule objects to it. This is the answer for a caller that
        knows only yes and no: an uncertain message or a raid asks for a look, and no more."""
        by_rule = any(
            rule.action != "allow" and not rule.shadow for rule in self.rules.get(row, ())
        )
        is_allowed = self.verdicts[row]["action"] == "allow" or row in self.only_for_raid
        return not is_allowed and (self.flagged[row] or by_rule)

    def served(self, row: int, task: Task) -> Served:
        served = Served.of(self.verdicts[row], self.votes[row], self.audit_chances[row], task)
        return served.with_model_action(self.model_actions.get(row))
