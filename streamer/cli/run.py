"""`streamer run`."""

import gc
from typing import Annotated

import typer

from streamer.cli.options import Servers, State, settings_with
from streamer.cli.output import log_to_stderr
from streamer.cli.stopping import stop_on_signals


def run(
    servers: Servers = None,
    client: Annotated[str | None, typer.Option(help="kafka-python or confluent.")] = None,
    metrics_port: Annotated[int | None, typer.Option(help="The port of /metrics.")] = None,
    state: State = None,
) -> None:
    """Run one worker: messages in, verdicts out, learning from feedback."""
    stop = stop_on_signals()
    kafka = {"servers": servers, "client": client}
    settings = settings_with(state, kafka=kafka, metrics={"port": metrics_port})

    from streamer.service.worker import Worker

    log_to_stderr()
    # Collect garbage seldom: a batch makes thousands of short-lived objects, and no cycles.
    gc.set_threshold(100_000, 20, 100)
    Worker(settings, stop).run()
