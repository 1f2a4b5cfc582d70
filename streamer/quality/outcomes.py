"""What the quality figures are computed from."""

from typing import NamedTuple

from streamer.task import Truth
from streamer.verdict import Served


class Outcome(NamedTuple):
    """A verdict as it was served, and the label that its message got."""

    served: Served
    truth: Truth


class Traffic(NamedTuple):
    """Verdicts served and audits asked, over some time."""

    flagged: int = 0
    other: int = 0
    audits: int = 0
    other_audits: int = 0  # those on verdicts that were not flagged

    @property
    def flagged_odds(self) -> float:
        return self.flagged / max(self.other, 1)
