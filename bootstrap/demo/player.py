"""Play posts to the demo's service, and keep count of what happens."""

import threading
import time
from collections.abc import Callable, Iterable
from itertools import chain, takewhile

from bootstrap.demo.scenario import Post, Scenario
from bootstrap.demo.service import DemoService, RollingFigures
from bootstrap.demo.totals import Totals
from bootstrap.demo.traffic import Traffic, Update
from streamer.errors import Unavailable

TRICKLE_RATE = 0.5
_REFRESH_SECONDS, _SILENCE_SECONDS = 1.0, 120.0

View = Callable[[Update, Totals, RollingFigures], None]


class Player:
    def __init__(self, service: DemoService, traffic: Traffic, stop: threading.Event) -> None:
        self._service, self._traffic, self._stop = service, traffic, stop
        self._last_verdict_at = time.monotonic()

    def play_scenario(self, scenario: Scenario, view: View) -> Totals:
        """Returns once the worker has taken every label."""
        end = time.monotonic() + scenario.seconds
        posts = takewhile(lambda _: time.monotonic() < end, scenario.posts)
        totals = self.play(chain(posts, scenario.raid), scenario.rate, view)
        while self._service.labels_taken() < totals.labels and not self._stop.wait(0.05):
            self._check_worker()
        return totals

    def play(self, posts: Iterable[Post], rate: float, view: View) -> Totals:
        totals, refresh_at = Totals(), 0.0
        for update in self._traffic.play(posts, rate):
            if update.scored:
                self._last_verdict_at = time.monotonic()
            self._check_worker()
            totals.add(update)
            if time.monotonic() >= refresh_at:
                rolling, refresh_at = self._service.rolling(), time.monotonic() + _REFRESH_SECONDS
            view(update, totals, rolling)
        return totals

    def _check_worker(self) -> None:
        if self._service.worker_run.done():
            self._service.worker_run.result()  # raises whatever stopped the worker
        if time.monotonic() > self._last_verdict_at + _SILENCE_SECONDS:
            raise Unavailable(f"the demo's worker has been silent for {_SILENCE_SECONDS:.0f} s")
