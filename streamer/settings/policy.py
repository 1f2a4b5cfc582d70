"""What is done with a score: blocking, review, audits and raids."""

from typing import Annotated, Any

from pydantic import (
    Field,
)

from streamer.errors import UsageError
from streamer.settings.section import Section, Share
from streamer.task import Action, Task, label_key


class CommunitySettings(Section):
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = Field(
        None, description="The score that flags there, in place of `model.threshold`"
    )
    block_threshold: Share | None = Field(None, description="In place of `policy.block_threshold`")
    shadow: bool = Field(False, description="Never block there")
    actions: dict[str, Action] = Field({}, description="Over `policy.actions`")


class PolicySettings(Section):
    false_positive_budget: float = Field(
        0.005, gt=0, lt=1, description="Share of normal messages that blocking may hit"
    )
    block_precision: float = Field(
        0.95, gt=0, lt=1, description="Precision that audits must prove before any block"
    )
    block_threshold: Share | None = Field(
        None, description="Block flagged messages from this score up, without asking for evidence"
    )
    review_budget: Share = Field(
        0.02, description="Share of traffic sent to review for being uncertain"
    )
    shadow: bool = Field(False, description="Publish verdicts and never block")
    actions: dict[str, Action] = Field(
        {}, description="The strongest action that the model may take on each class; else `block`"
    )
    communities: dict[str, CommunitySettings] = Field(
        {},
        description="By name: its own `threshold`, `block_threshold`, `shadow` and `actions`",
    )
    reasons: bool = Field(False, description="Quote the telling words in flagged verdicts")
    audit_flagged: Share = Field(0.1, description="Share of flagged verdicts audited")
    audit_other: Share = Field(0.01, description="Share of other verdicts audited")
    audits_per_hour: int = Field(
        1000, ge=1, description="Both shares shrink when traffic would ask for more than this"
    )
    pretrained_share: Share = Field(
        0.3,
        description="Share of a busy worker's time for the second opinion",
    )
    silence_hours: float | None = Field(
        None, gt=0, description="Take a sample of messages not removed in this long as normal"
    )
    silence_share: Share = Field(0.5, description="The size of that sample")
    silence_per_hour: int = Field(
        100, ge=1, description="The sample shrinks when traffic would make it larger than this"
    )
    raids: bool = Field(True, description="Send raids to review")
    raid_authors: int = Field(
        5, ge=2, le=100, description="Authors of near-identical text that make a raid"
    )
    raid_flood: int = Field(10, ge=2, le=100, description="Copies from one author that make one")
    raid_minutes: float = Field(5, gt=0, le=1440, description="Within this time")
    raid_letters: int = Field(
        24, ge=4, le=500, description="A text with fewer letters and no link is never a raid"
    )
    raid_hours: float = Field(
        24, gt=0, le=8760, description="How long a decision on a campaign holds for its copies"
    )

    def in_community(self, name: str | None) -> "PolicySettings":
        """With that community's own values. `shadow` holds if either has it."""
        if (own := self.communities.get(name or "")) is None:
            return self
        changes: dict[str, Any] = {"shadow": self.shadow or own.shadow}
        changes["actions"] = self.actions | own.actions
        if own.block_threshold is not None:
            changes["block_threshold"] = own.block_threshold
        return self.model_copy(update=changes)

    def strongest_actions(self, task: Task) -> dict[str, Action]:
        """For each class that can be flagged."""
        given = {label_key(name): action for name, action in task.per_class(self.actions).items()}
        return {name: given.get(label_key(name), "block") for name in task.flagged_classes}

    def check_against(self, task: Task) -> None:
        named = [
            *task.per_class(self.actions),
            *(name for own in self.communities.values() for name in task.per_class(own.actions)),
        ]
        known = {*map(label_key, task.flagged_classes)}
        if unknown := [name for name in named if label_key(name) not in known]:
            raise UsageError(
                f"the policy has an action for {unknown[0]!r}, but the classes that can be flagged "
                f"are: {', '.join(task.flagged_classes) or 'none'}"
            )
