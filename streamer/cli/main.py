"""The `streamer` command. Each command imports what it needs when it runs, so --help is quick."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from streamer.cli import (
    backtest,
    bootstrap,
    compare,
    copy,
    demo,
    evaluate,
    explain,
    export,
    forget,
    labels,
    lines,
    model,
    review,
    rules,
    run,
    status,
)
from streamer.cli.options import with_shared_flags
from streamer.cli.output import printable
from streamer.errors import Unavailable, UsageError

app = typer.Typer(
    help="A moderation filter that learns from moderators one label at a time.",
    no_args_is_help=True,
    subcommand_metavar="COMMAND [ARGS]...",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
COMMANDS: tuple[Callable[..., None], ...] = (
    demo.demo,
    demo.demo_seed,
    demo.demo_traffic,
    bootstrap.bootstrap,
    evaluate.evaluate,
    compare.compare,
    backtest.backtest,
    run.run,
    lines.score,
    lines.feedback,
    explain.explain,
    status.status,
    export.export,
    forget.forget,
    copy.copy,
    review.review,
)
for command in COMMANDS:
    app.command()(command)
app.add_typer(labels.app, name="labels")
app.add_typer(model.app, name="model")
app.add_typer(rules.app, name="rules")
app.add_typer(review.tokens_app, name="tokens")
for group in (app, labels.app, model.app, rules.app, review.tokens_app):
    for registered in group.registered_commands:
        registered.callback = registered.callback and with_shared_flags(registered.callback)


@app.callback(invoke_without_command=True)
def _show_version(
    asked: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if asked:
        from importlib.metadata import version

        print(version("streamer-classifier"))
        raise typer.Exit


def main() -> None:
    # The matrices here are tiny: more threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and little garbage. A full collection of them all takes 0.1 s, for
    # which every request to a server would wait.
    gc.set_threshold(10_000, 20, 100)
    atexit.register(gc.freeze)  # Or the interpreter would end with such a collection.
    try:
        app(prog_name="streamer")
    except UsageError as problem:
        _fail(str(problem), 2)
    except Unavailable as problem:
        _fail(str(problem), 1)
    except OSError as error:
        if error.filename is None:
            raise
        _fail(f"{error.filename}: {error.strerror}", 2)


def _fail(message: str, code: int) -> None:
    print(f"streamer: {printable(message)}", file=sys.stderr)
    sys.exit(code)
