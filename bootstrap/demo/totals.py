"""What has happened so far, counted from the verdicts that were really published."""

from collections import Counter
from typing import Any

from bootstrap.demo.traffic import Update


class Totals:
    def __init__(self) -> None:
        self.actions: Counter[str] = Counter(allow=0, review=0, block=0)
        self.correct = self.labels = self.audits = self.corrected = 0
        self.campaign: list[bool] = []  # whether each of its messages was caught
        self.raid: list[bool] = []  # whether each of its messages was seen as part of one

    @property
    def messages(self) -> int:
        return self.actions.total()

    def add(self, update: Update) -> None:
        for scored in update.scored:
            self.actions[scored.verdict["action"]] += 1
            self.correct += scored.correct
            if scored.post.campaign:
                self.campaign.append(scored.correct)
            if scored.post.raid:
                self.raid.append("campaign" in scored.verdict)
        for scored in update.labelled:
            self.labels += 1
            self.audits += scored.verdict["audit"]
            self.corrected += scored.post.campaign and not scored.correct

    def campaign_counts(self) -> dict[str, int] | None:
        if not self.campaign:
            return None
        return {
            "messages": len(self.campaign),
            "missed": self.campaign.count(False),
            "corrected": self.corrected,
            "caught": self.campaign.count(True),
            "caught_since_last_miss": [*self.campaign[::-1], False].index(False),
        }

    def as_dict(self) -> dict[str, Any]:
        return {
            "messages": self.messages,
            "right": self.correct,
            "actions": dict(self.actions),
            "labels": self.labels,
            "audits_answered": self.audits,
            "campaign": self.campaign_counts(),
            "raid": {"messages": len(self.raid), "caught": sum(self.raid)} if self.raid else None,
        }
