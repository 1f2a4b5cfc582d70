"""All that Streamer takes from river's private modules: its Rust tree and ADWIN.

The public classes wrap these, but can be saved only by pickling, and list a tree's nodes only as a
pandas frame. Scoring through them would cost a worker over 15% more CPU than flattened trees do.
tests/learning/test_river_native.py fails if a release of river changes what is used here.
"""

from collections.abc import Callable
from typing import cast

from river._river_rust.drift import AdaptiveWindowing
from river._river_rust.tree import NativeHoeffdingTreeClassifier

# The two text scores are always nearly as good to split on, and a tree must not wait for a winner.
TIE_THRESHOLD = 0.16
GRACE_PERIOD, SPLIT_DELTA = 100, 0.01

# Its feature (-1 at a leaf), threshold, left and right children, and counts of no and yes.
Node = tuple[int, float, int, int, list[float]]


class Tree:
    """A Hoeffding tree on rows of numbers, for a yes-or-no question."""

    def __init__(self, width: int) -> None:
        # Only majority-class leaves can be flattened exactly. The depth bounds the memory.
        self._tree = NativeHoeffdingTreeClassifier(
            width,
            grace_period=GRACE_PERIOD,
            delta=SPLIT_DELTA,
            tau=TIE_THRESHOLD,
            max_depth=8,
            leaf_prediction="mc",
        )
        self.learn_one, self.predict_one = self._tree.learn_one, self._tree.predict_one

    def nodes(self) -> list[Node]:
        """The root comes first."""
        return [fields[:5] for fields in self._tree.nodes()] or [(-1, 0.0, 0, 0, [0.0, 0.0])]

    def dump(self) -> bytes:
        return self._tree.__getstate__()

    def restore(self, state: bytes) -> None:
        self._tree.__setstate__(state)


class RiseDetector:
    """ADWIN, reporting only a rise. It drops the old part of its window at any change, and the
    window's mean then shows which way the change went."""

    def __init__(self) -> None:
        self._window = AdaptiveWindowing()

    @property
    def window(self) -> tuple[float, float]:
        """The sum of its errors, and how many there are."""
        return self._window.get_total(), self._window.get_width()

    @property
    def changes(self) -> Callable[[float], bool]:
        """Adds an error, and returns whether the mean has changed in either direction."""
        return cast(Callable[[float], bool], self._window.update)

    def rose(self, error: float) -> bool:
        before = self.window
        return self.changes(error) and self.restart_if_above(*before)

    def restart_if_above(self, total: float, width: float) -> bool:
        """After a change, given the `window` from just before it. Returns whether it was a rise."""
        new_total, new_width = self.window
        if is_above := new_total * width > total * new_width:
            self._window = AdaptiveWindowing()
        return is_above

    def dump(self) -> bytes:
        return self._window.__getstate__()

    def restore(self, state: bytes) -> None:
        self._window.__setstate__(state)
