"""One row of the label log, as the model sees it."""

from typing import NamedTuple

from streamer.task import Task, Truth
from streamer.text.document import Document

# The author's earlier flagged and normal labels, recent messages, and recent repeats of this text.
Signals = tuple[float, float, float, float]
NO_SIGNALS: Signals = (0.0, 0.0, 0.0, 0.0)

# One class, or the classes present in a multi-label task.
Label = str | list[str]


class Served(NamedTuple):
    """What a verdict said. `votes` holds each model's own label."""

    label: Label
    score: float
    action: str
    votes: dict[str, Label]
    audit_chance: float | None = None  # set when the verdict asked for an audit
    ready: bool = True

    def fits(self, task: Task) -> bool:
        return all(map(task.has_label, (self.label, *self.votes.values())))


class Outcome(NamedTuple):
    served: Served
    truth: Truth


class Example(NamedTuple):
    key: int  # the identity of the labelled text, on which all randomness is keyed
    document: Document
    truth: Truth | None  # None retracts
    signals: Signals = NO_SIGNALS
    author: str | None = None
    seed: bool = False
    served: Served | None = None
    answer: bool = False  # it answers an audit, and so is a fair sample
    replaces: Truth | None = None  # the label that this one corrects
    at: float = 0.0
    automatic: bool = False  # a machine gave the label


def agrees(label: Label, truth: Truth) -> bool:
    if isinstance(truth, str):
        return label == truth
    return all((name in label) == present for name, present in truth.items())
