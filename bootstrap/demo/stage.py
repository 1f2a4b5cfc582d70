"""The demo's own broker, store, worker and review page. None of them outlives it."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeVar

from bootstrap.demo.script import Script
from bootstrap.examples import seed_examples, seeded_model
from streamer.errors import UsageError
from streamer.kafka.embedded import embedded_broker
from streamer.service.model_manager import current_model
from streamer.service.replayer import LogReplayer
from streamer.service.retry import Stopped
from streamer.service.worker import Worker
from streamer.settings import MetricsSettings, ModelSettings, PolicySettings, Settings, WebSettings
from streamer.store.labels.seeds import add_seeds
from streamer.store.store import Store
from streamer.web.server import Review, serve_review

T = TypeVar("T")
# At the usual rates, a run this short would have too few audits to show.
POLICY = PolicySettings(audit_flagged=0.4, audit_other=0.2, audits_per_hour=10_000)

# By basis, then class, then `precision` or `recall`.
Rolling = dict[str, dict[str, dict[str, float]]]


class Running(NamedTuple):
    worker: Worker
    outcome: Future[None]


class Stage:
    def __init__(self, settings: Settings, running: Running, review: Review) -> None:
        self.settings, self.review = settings, review
        self._worker, self._outcome = running
        self.metrics_url = f"{self._worker.metrics_url}/metrics"

    def check(self) -> None:
        """Raises whatever has stopped the worker."""
        if self._outcome.done():
            self._outcome.result()

    def labels_taken(self) -> int:
        (counter,) = self._worker.metrics.feedback.collect()
        return int(sum(s.value for s in counter.samples if s.name == "streamer_feedback_total"))

    def rolling(self) -> Rolling:
        """The verdict's figures, as the worker exports them."""
        figures: Rolling = {"labelled": {}, "audit": {}}
        for family in self._worker.metrics.registry.collect():
            name = family.name.removeprefix("streamer_")
            for sample in family.samples:
                labels = sample.labels
                if name in ("precision", "recall") and labels["model"] == "ensemble":
                    figures[labels["basis"]].setdefault(labels["label"], {})[name] = sample.value
        return figures


def compile_kernels(script: Script) -> None:
    examples = [example for _, example in seed_examples(script.seeds[:50])]
    seeded_model(script.task, ModelSettings(), examples).warm_up()


def seed(store: Store, script: Script, settings: Settings, stop: threading.Event) -> LogReplayer:
    """With a snapshot, or the worker and the review server would each learn the seeds again."""

    def unless_stopped(_: int) -> None:
        if stop.is_set():
            raise Stopped

    seeds, sources = seed_examples(script.seeds), ["demo"] * len(script.seeds)
    add_seeds(store, seeds, script.task, settings.model, time.time(), sources=sources)
    return current_model(store, settings.state, save=True, progress=unless_stopped)


@contextmanager
def open_stage(script: Script, stop: threading.Event) -> Iterator[Stage]:
    with ExitStack() as stack:
        state = Path(stack.enter_context(TemporaryDirectory(prefix="streamer-demo-")))
        kafka = stack.enter_context(embedded_broker())
        # Constructed, not loaded: no variable or streamer.toml may point the demo at real data.
        settings = Settings.model_construct(state=state, kafka=kafka, policy=POLICY)
        with Store(settings) as store:
            seed(store, script, settings, stop)
        running = _listening(stack, _running_worker, settings)
        yield Stage(settings, running, _listening(stack, serve_review, settings))


def _listening(
    stack: ExitStack, start: Callable[[Settings], AbstractContextManager[T]], settings: Settings
) -> T:
    """On its usual port, or on any if that is taken."""
    try:
        return stack.enter_context(start(settings))
    except UsageError:
        anywhere = {"metrics": MetricsSettings(port=0), "web": WebSettings(port=0)}
        return stack.enter_context(start(settings.model_copy(update=anywhere)))


@contextmanager
def _running_worker(settings: Settings) -> Iterator[Running]:
    stop = threading.Event()
    worker = Worker(settings, stop)
    with ThreadPoolExecutor(1, "worker") as thread:
        outcome = thread.submit(worker.run)
        try:
            while worker.metrics_url is None and not outcome.done():
                time.sleep(0.01)
            if outcome.done():
                outcome.result()
            yield Running(worker, outcome)
        finally:
            stop.set()
    outcome.result()
