"""How often each token may call one server."""

import threading

from streamer.settings import WebSettings

_MINUTE = 60.0


class RateLimit:
    """A token bucket for each name, which holds a minute's requests."""

    def __init__(self, settings: WebSettings) -> None:
        self._default = settings.rate_limit
        self._own = {name.casefold(): limit for name, limit in settings.rate_limits.items()}
        self._buckets: dict[str, tuple[float, float]] = {}  # the requests left, and when
        self._lock = threading.Lock()

    def take(self, name: str, now: float) -> float:
        """Count a request. Returns 0, or else the seconds until one would be let through."""
        if (limit := self._own.get(name.casefold(), self._default)) is None:
            return 0.0
        with self._lock:
            left, then = self._buckets.get(name, (limit, now))
            left = min(limit, left + max(0.0, now - then) * limit / _MINUTE)
            self._buckets[name] = left - (left >= 1), now
        return max(0.0, (1 - left) * _MINUTE / limit)
