"""river's Rust classes."""

from river._river_rust.drift import AdaptiveWindowing


class RiseDetector:
    """ADWIN drops the old part of its window at any change. The mean then shows which way."""

    def __init__(self) -> None:
        self._window = AdaptiveWindowing()

    def rose(self, error: float) -> bool:
        window = self._window
        total, width = window.get_total(), window.get_width()
        if not window.update(error) or window.get_total() * width <= total * window.get_width():
            return False
        self._window = AdaptiveWindowing()
        return True

    def __getstate__(self) -> bytes:
        return self._window.__getstate__()

    def __setstate__(self, state: bytes) -> None:
        self._window.__setstate__(state)
