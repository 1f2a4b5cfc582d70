"""One row of the label log, as the model sees it."""

from typing import NamedTuple

from streamer.task import Truth
from streamer.text.document import Document
from streamer.verdict import Served

# A value for each name in `models.learner.SENDER_SIGNALS`.
Signals = tuple[float, float, float, float, float]
NO_SIGNALS: Signals = (0.0, 0.0, 0.0, 0.0, 0.0)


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
    channel: str | None = None
    starter: bool = False  # a synthetic seed row, from a starter set
