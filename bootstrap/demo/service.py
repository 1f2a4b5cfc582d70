"""The demo's own broker, store, worker and review page. None of them outlives it."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bootstrap.demo.scenario import Scenario
from bootstrap.examples import seeded_model
from streamer.kafka.embedded import embedded_broker
from streamer.service import screening
from streamer.service.model_manager import current_model
from streamer.service.retry import Retry, Stopped
from streamer.service.worker import Worker
from streamer.settings import MetricsSettings, ModelSettings, PolicySettings, Settings, WebSettings
from streamer.store.labels.seed_rows import examples_of, seed_examples
from streamer.store.labels.seeds import add_seeds
from streamer.store.store import Store
from streamer.web.server import Review, serve_review

# At the usual rates, a run this short would have too few audits to show.
POLICY = PolicySettings(audit_flagged=0.4, audit_other=0.2, audits_per_hour=10_000)

# By basis, then class, then `precision` or `recall`.
RollingFigures = dict[str, dict[str, dict[str, float]]]


class DemoService(NamedTuple):
    settings: Settings
    worker: Worker
    worker_run: Future[None]
    review: Review

    def labels_taken(self) -> int:
        (counter,) = self.worker.metrics.feedback.collect()
        return int(sum(s.value for s in counter.samples if s.name == "streamer_feedback_total"))

    def rolling(self) -> RollingFigures:
        """The verdict's figures, as the worker exports them."""
        figures: RollingFigures = {"labelled": {}, "audit": {}}
        for family in self.worker.metrics.registry.collect():
            name = family.name.removeprefix("streamer_")
            for sample in family.samples:
                labels = sample.labels
                if name in ("precision", "recall") and labels["model"] == "ensemble":
                    figures[labels["basis"]].setdefault(labels["label"], {})[name] = sample.value
        return figures


def compile_kernels(scenario: Scenario) -> None:
    seeded_model(scenario.task, ModelSettings(), examples_of(scenario.seeds[:50])).warm_up()
    screening.warm_up()


def seed_if_empty(scenario: Scenario, settings: Settings, stop: threading.Event) -> str | None:
    """Returns the model's version, or None if the store had labels already."""

    def raise_if_stopped(_: int) -> None:
        if stop.is_set():
            raise Stopped

    with Retry(stop).call(lambda: Store(settings)) as store:
        if store.head().position:
            return None
        seeds, sources = seed_examples(scenario.seeds), ["demo"] * len(scenario.seeds)
        add_seeds(store, seeds, scenario.task, settings.model, time.time(), sources=sources)
        # Save a snapshot, or the worker and the review server would each learn the seeds again.
        replayer = current_model(store, settings.state, save=True, progress=raise_if_stopped)
        replayer.model.warm_up()
        return replayer.version


@contextmanager
def start_service(scenario: Scenario, stop: threading.Event) -> Iterator[DemoService]:
    with TemporaryDirectory(prefix="streamer-demo-") as state, embedded_broker() as kafka:
        # Constructed, not loaded: no variable or streamer.toml may point the demo at real data.
        # Port 0 is any free port, which leaves the usual ones to a real service.
        settings = Settings.model_construct(
            state=Path(state),
            kafka=kafka,
            policy=POLICY,
            metrics=MetricsSettings(port=0),
            web=WebSettings(port=0),
        )
        seed_if_empty(scenario, settings, stop)
        stop_worker = threading.Event()
        worker = Worker(settings, stop_worker)
        with ThreadPoolExecutor(1, "worker") as thread:
            worker_run = thread.submit(worker.run)
            try:
                while worker.metrics_url is None and not worker_run.done():
                    time.sleep(0.01)
                if worker_run.done():
                    worker_run.result()
                with serve_review(settings) as review:
                    yield DemoService(settings, worker, worker_run, review)
            finally:
                stop_worker.set()
        worker_run.result()  # raises whatever stopped the worker
