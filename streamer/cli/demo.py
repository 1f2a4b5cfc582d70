"""`streamer demo`, and its seed and traffic on their own for the compose stack."""

import signal
import sys
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from streamer.cli import corpus_flags as flags
from streamer.cli.options import Json, State, settings_with
from streamer.cli.stopping import stop_on_signals
from streamer.errors import UsageError

if TYPE_CHECKING:
    from bootstrap.demo.script import Script

_SYNTHETIC = "The sample is synthetic and model-labelled: it shows the loop, and measures nothing."
_INTERRUPTED, _REPORT_SECONDS = 130, 60.0


def demo(
    files: Annotated[
        list[str] | None, typer.Argument(help="Labelled files to replay in place of the sample.")
    ] = None,
    stay: Annotated[
        bool, typer.Option("--stay", help="Keep running, to moderate by hand.")
    ] = False,
    normal: flags.Normal = None,
    no_normal: flags.NoNormal = False,
    order: flags.Order = None,
    multi_label: flags.MultiLabel = False,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    threshold: flags.Threshold = None,
    encoding: flags.Encoding = None,
    as_json: Json = False,
) -> None:
    """Watch the whole loop on an embedded broker. It reads no settings and keeps nothing."""
    from bootstrap.corpus import Hints
    from bootstrap.demo.script import corpus_script, sample_script
    from streamer.cli.output import note, say
    from streamer.service.retry import Stopped

    tell = note if as_json else say
    hints = flags.hints_from(
        text_column, label_column, normal, no_normal, order, multi_label, threshold, encoding
    )
    if files:
        corpus = flags.read_files(files, hints, None)
        script = corpus_script(corpus)
        if any(row.document.traits for row in corpus.rows):
            tell("Mail is replayed as its subject and text. The service also reads its headers.")
        del corpus
    elif hints != Hints():
        raise UsageError("the flags for labels and columns need a FILE")
    else:
        script = sample_script()
        tell(_SYNTHETIC)
    tell(f"Seeding with {len(script.seeds):,} rows. The first run also compiles the model's code.")
    _compile(script)
    try:
        _perform(script, not files, stay, as_json)
    except Stopped:
        raise typer.Exit(_INTERRUPTED) from None


def _compile(script: "Script") -> None:
    # The compiler cannot be interrupted cleanly, and there is nothing to clear up yet.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from bootstrap.demo.stage import compile_kernels

    compile_kernels(script)


def _perform(script: "Script", synthetic: bool, stay: bool, as_json: bool) -> None:
    from bootstrap.demo.show import Show
    from bootstrap.demo.stage import open_stage
    from bootstrap.demo.traffic import open_traffic
    from streamer.cli.demo_view import summarise, viewing
    from streamer.cli.output import console, note, print_json, say

    tell, stop = note if as_json else say, stop_on_signals("SIGHUP")
    with (
        open_stage(script, stop) as stage,
        open_traffic(stage.settings.kafka, stage.settings.topics, stop) as traffic,
    ):
        broker, review = stage.settings.kafka.servers, stage.review
        sign_in = f"Review   {review.url}  (sign in with {review.first_token})"
        tell(f"\nBroker   {broker}\nMetrics  {stage.metrics_url}\n{sign_in}\n")
        show = Show(stage, traffic, stop)
        with viewing(script.task, as_json) as viewer:
            show.perform(script, viewer)
        if as_json:
            where = {"broker": broker, "metrics": stage.metrics_url, "review": review.url}
            about = {
                "token": review.first_token,
                "synthetic": synthetic,
                "seeds": len(script.seeds),
            }
            figures = {"task": script.task.model_dump(), "rolling": show.rolling}
            print_json(where | about | show.tally.facts() | figures)
            sys.stdout.flush()
        else:
            summarise(console(), script.task, show.tally, show.rolling)
        if stop.is_set():
            raise typer.Exit(_INTERRUPTED)
        if not stay:
            return tell("\nWith --stay it keeps running, and you can moderate by hand.")
        tell(f"\nThe moderator has left the next messages to you. Ctrl-C ends it all.\n{sign_in}\n")
        with viewing(script.task, as_json) as viewer:
            return show.linger(script, viewer)


def demo_seed(state: State = None) -> None:
    """Seed an empty store with the demo's synthetic sample."""
    settings = settings_with(state)

    from bootstrap.demo.script import sample_script
    from bootstrap.demo.stage import seed
    from streamer.cli.output import log_to_stderr, say
    from streamer.service.retry import Retry
    from streamer.store.store import Store

    log_to_stderr()
    script, never = sample_script(), threading.Event()
    with Retry(never).call(lambda: Store(settings)) as store:
        if store.head().position:
            return say("The store has labels already, and was left as it is.")
        replayer = seed(store, script, settings, never)
        replayer.model.warm_up()
    return say(f"Seeded {len(script.seeds)} rows; model {replayer.version}. {_SYNTHETIC}")


def demo_traffic(
    servers: Annotated[str, typer.Option(help="The brokers. Never those of a real service.")],
    rate: Annotated[float, typer.Option(min=0.1, max=1000, help="Messages a second.")] = 5,
) -> None:
    """Play the demo's platform and moderator to running workers, until stopped."""
    stop = stop_on_signals("SIGHUP")
    settings = settings_with(None, kafka={"servers": servers})

    from bootstrap.demo.script import sample_script
    from bootstrap.demo.tally import Tally
    from bootstrap.demo.traffic import open_traffic
    from streamer.cli.demo_view import counts
    from streamer.cli.output import log_to_stderr, say
    from streamer.service.retry import Stopped

    log_to_stderr()
    say(_SYNTHETIC)
    tally, due = Tally(), time.monotonic() + _REPORT_SECONDS
    with suppress(Stopped), open_traffic(settings.kafka, settings.topics, stop) as traffic:
        for moment in traffic.play(sample_script().endless(), rate):
            tally.add(moment)
            if time.monotonic() > due:
                say(f"In the last minute: {counts(tally)}")
                tally, due = Tally(), time.monotonic() + _REPORT_SECONDS
