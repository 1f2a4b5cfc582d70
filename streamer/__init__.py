"""A moderation filter that learns from moderators one label at a time.

`Classifier` is the model for river, `Estimator` the model for scikit-learn, and `open` works on a
store. Each is imported when it is first used, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from streamer.errors import Unavailable, Unreadable, UsageError

__all__ = [
    "Classifier",
    "Estimator",
    "Explanation",
    "FeedbackCounts",
    "Filter",
    "Status",
    "Unavailable",
    "Unreadable",
    "UsageError",
    "Verdict",
    "open",
]

if TYPE_CHECKING:
    from streamer.api.use_cases import Explanation
    from streamer.library.classifier import Classifier
    from streamer.library.estimator import Estimator
    from streamer.library.filter import Filter, open
    from streamer.library.results import FeedbackCounts, Status
    from streamer.verdict import Verdict
else:
    _MODULES = {
        "Classifier": "library.classifier",
        "Estimator": "library.estimator",
        "Explanation": "api.use_cases",
        "FeedbackCounts": "library.results",
        "Filter": "library.filter",
        "Status": "library.results",
        "Verdict": "verdict",
        "open": "library.filter",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'streamer' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"streamer.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
