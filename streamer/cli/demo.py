"""`streamer demo`, and its seed and traffic on their own for the compose stack."""

import signal
import sys
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from streamer.cli import output
from streamer.cli.corpus_flags import CorpusFlags
from streamer.cli.options import Json, State, settings_with
from streamer.cli.output import log_to_stderr, note, print_json, say
from streamer.cli.stopping import stop_on_signals
from streamer.errors import UsageError
from streamer.service.retry import Stopped

if TYPE_CHECKING:
    from bootstrap.demo.scenario import Scenario

_SYNTHETIC = "The sample is synthetic and model-labelled: it shows the loop, and measures nothing."
_INTERRUPTED, _REPORT_SECONDS = 130, 60.0


def demo(
    hints: CorpusFlags,
    files: Annotated[
        list[str] | None, typer.Argument(help="Labelled files to replay in place of the sample.")
    ] = None,
    stay: Annotated[
        bool, typer.Option("--stay", help="Keep running, to moderate by hand.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Watch the whole loop on an embedded broker. It reads no settings and keeps nothing."""
    from bootstrap.corpus import Hints
    from bootstrap.demo.scenario import corpus_scenario, sample_scenario
    from bootstrap.reading import read_files

    tell = note if as_json else say
    if files:
        corpus = read_files(files, hints, None, output)
        scenario = corpus_scenario(corpus)
        if any(row.document.traits for row in corpus.rows):
            tell("Mail is replayed as its subject and text. The service also reads its headers.")
        del corpus
    elif hints != Hints():
        raise UsageError("the flags for labels and columns need a FILE")
    else:
        scenario = sample_scenario()
        tell(_SYNTHETIC)
    tell(
        f"Seeding with {len(scenario.seeds):,} rows. The first run also compiles the model's code."
    )
    # Ctrl-C kills outright: the compiler cannot stop cleanly, and there is nothing to clear up yet.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from bootstrap.demo.service import compile_kernels

    compile_kernels(scenario)
    try:
        _play(scenario, not files, stay, as_json)
    except Stopped:
        raise typer.Exit(_INTERRUPTED) from None


def _play(scenario: "Scenario", synthetic: bool, stay: bool, as_json: bool) -> None:
    from bootstrap.demo.player import TRICKLE_RATE, Player
    from bootstrap.demo.service import start_service
    from bootstrap.demo.traffic import open_traffic
    from streamer.cli.demo_view import open_view, show_totals

    tell, stop = note if as_json else say, stop_on_signals("SIGHUP")
    with (
        start_service(scenario, stop) as service,
        open_traffic(service.settings.kafka, service.settings.topics, stop) as traffic,
    ):
        broker, metrics = service.settings.kafka.servers, f"{service.worker.metrics_url}/metrics"
        review, token = service.review.url, service.review.first_token
        sign_in = f"Review   {review}  (sign in with {token})"
        tell(f"\nBroker   {broker}\nMetrics  {metrics}\n{sign_in}\n")
        player = Player(service, traffic, stop)
        with open_view(scenario.task, as_json) as view:
            totals = player.play_scenario(scenario, view)
        if as_json:
            where = {"broker": broker, "metrics": metrics, "review": review, "token": token}
            about = {"synthetic": synthetic, "seeds": len(scenario.seeds)}
            figures = {"task": scenario.task.model_dump(), "rolling": service.rolling()}
            print_json(where | about | totals.as_dict() | figures)
            sys.stdout.flush()
        else:
            show_totals(scenario.task, totals, service.rolling())
        if stop.is_set():
            raise typer.Exit(_INTERRUPTED)
        if not stay:
            tell("\nWith --stay it keeps running, and you can moderate by hand.")
            return
        tell(f"\nThe moderator has left the next messages to you. Ctrl-C ends it all.\n{sign_in}\n")
        with open_view(scenario.task, as_json) as view:
            player.play(scenario.trickle(), TRICKLE_RATE, view)


def demo_seed(state: State = None) -> None:
    """Seed an empty store with the demo's synthetic sample."""
    from bootstrap.demo.scenario import sample_scenario
    from bootstrap.demo.service import seed_if_empty

    log_to_stderr()
    scenario = sample_scenario()
    if version := seed_if_empty(scenario, settings_with(state), stop=threading.Event()):
        say(f"Seeded {len(scenario.seeds)} rows; model {version}. {_SYNTHETIC}")
    else:
        say("The store has labels already, and was left as it is.")


def demo_traffic(
    servers: Annotated[str, typer.Option(help="The brokers. Never those of a real service.")],
    rate: Annotated[float, typer.Option(min=0.1, max=1000, help="Messages a second.")] = 5,
) -> None:
    """Play the demo's platform and moderator to running workers, until stopped."""
    stop = stop_on_signals("SIGHUP")
    settings = settings_with(None, kafka={"servers": servers})

    from bootstrap.demo.scenario import sample_scenario
    from bootstrap.demo.totals import Totals
    from bootstrap.demo.traffic import open_traffic
    from streamer.cli.demo_view import totals_line

    log_to_stderr()
    say(_SYNTHETIC)
    totals, due = Totals(), time.monotonic() + _REPORT_SECONDS
    with suppress(Stopped), open_traffic(settings.kafka, settings.topics, stop) as traffic:
        for update in traffic.play(sample_scenario().endless(), rate):
            totals.add(update)
            if time.monotonic() > due:
                say(f"In the last minute: {totals_line(totals)}")
                totals, due = Totals(), time.monotonic() + _REPORT_SECONDS
