"""What has happened so far, counted from the verdicts that were really published."""

from collections import Counter
from typing import Any

from bootstrap.demo.traffic import Moment


class Tally:
    def __init__(self) -> None:
        self.actions: Counter[str] = Counter(allow=0, review=0, block=0)
        self.right = self.labels = self.audits = self.corrected = 0
        self.campaign: list[bool] = []  # whether each of its messages was caught

    @property
    def messages(self) -> int:
        return self.actions.total()

    def add(self, moment: Moment) -> None:
        for judged in moment.judged:
            self.actions[judged.verdict["action"]] += 1
            self.right += judged.right
            if judged.post.campaign:
                self.campaign.append(judged.right)
        for judged in moment.labelled:
            self.labels += 1
            self.audits += judged.verdict["audit"]
            self.corrected += judged.post.campaign and not judged.right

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

    def facts(self) -> dict[str, Any]:
        return {
            "messages": self.messages,
            "right": self.right,
            "actions": dict(self.actions),
            "labels": self.labels,
            "audits_answered": self.audits,
            "campaign": self.campaign_counts(),
        }
