"""The interface that every model implements, and the batches that it is given.

A task is put to a learner as a few yes-or-no questions, called heads: see `heads`.
"""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from streamer.compiled import Codes, Floats, Ints
from streamer.models.heads import Answers
from streamer.models.state import State
from streamer.settings import ModelSettings
from streamer.text.normalise import STYLE

SENDER_SIGNALS = ("flagged_labels", "normal_labels", "recent_messages", "recent_repeats")
CONTEXT = (*STYLE, *SENDER_SIGNALS)

Float32s = NDArray[np.float32]


@dataclass(slots=True)
class Batch:
    """Some messages. Row i has the distinct hashed features `hashes[bounds[i]:bounds[i + 1]]`."""

    hashes: Codes
    bounds: Ints
    context: Floats  # a column for each name in CONTEXT
    # By learner: its log odds for these rows. Those that a learner `requires` are there in time.
    logits: dict[str, Floats] = field(default_factory=dict)
    # Left by Naive Bayes: the log-count ratio of each feature, by head and place in `hashes`.
    count_ratios: Float32s = field(init=False)

    def __len__(self) -> int:
        return len(self.context)


class Targets(NamedTuple):
    """The labels of a batch."""

    answers: Answers  # by row and head: 1, 0 or UNKNOWN
    weights: Floats  # how large a step each row deserves, for a learner that takes steps
    is_replay: NDArray[np.bool_]  # the row was learnt before: a learner that counts must skip it


class Learner(Protocol):
    """Workers must agree to the last bit. So a learner uses no clock and no unseeded randomness,
    and gives the same results however the rows are cut into batches."""

    requires: ClassVar[tuple[str, ...]] = ()  # the learners whose results it reads from a batch

    def __init__(self, heads: int, settings: ModelSettings) -> None: ...

    def logits(self, batch: Batch) -> Floats:
        """The log odds of yes, by row and head."""

    def learn(self, batch: Batch, targets: Targets) -> Floats:
        """Learn the rows in order. Returns each row's log odds from just before it was learnt."""

    def dump(self) -> State:
        """All that it has learnt."""

    def restore(self, state: State) -> None:
        """Take what `dump` gave, into a new learner with the same heads and settings."""

    # The rest are optional.

    def refresh(self) -> None:
        """Called every so many labels, for work that costs too much to do at each."""
        return

    def unlearn(self, batch: Batch, targets: Targets) -> None:
        """These labels were taken back. The next rebuild forgets them in any case."""
        return

    def fade(self, recent: Batch, targets: Targets) -> None:
        """Drift was detected: give less weight to all but these recent labels."""
        return
