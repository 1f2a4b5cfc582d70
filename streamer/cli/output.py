"""Printing. Reports go to standard output, and progress and notes to standard error."""

import json
import logging
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

# rich is imported where it is used, since it would slow --help.
if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

# Escape sequences and direction overrides in a message must not drive the terminal.
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PLAIN_PROGRESS_SECONDS = 5.0


def printable(text: str) -> str:
    return _CONTROLS.sub(" ", text)


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else 160
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


def say(text: str = "") -> None:
    console().print(printable(text), soft_wrap=True)


def note(text: str) -> None:
    console(stderr=True).print(printable(text), soft_wrap=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def answer(as_json: bool, facts: Any, sentence: str) -> None:
    return print_json(facts) if as_json else say(sentence)


def cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if type(value) is int else " ".join(printable(str(value)).split())


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> "Table":
    from rich import box
    from rich.table import Table

    made = Table(*headers, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        made.add_row(*map(cell, row))
    return made


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    console().print(table(headers, rows))


@contextmanager
def progress(what: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes the count so far. With no terminal it prints a line at times."""
    if sys.stderr.isatty():
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

        columns = what, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        with Progress(*columns, console=console(stderr=True), transient=True) as bar:
            task = bar.add_task(what, total=total)
            yield lambda done: bar.update(task, completed=done)
        return
    due = time.monotonic() + _PLAIN_PROGRESS_SECONDS

    def report(done: int) -> None:
        nonlocal due
        if time.monotonic() > due:
            note(f"{what}: {done:,}" + (f" of {total:,}" if total else ""))
            due = time.monotonic() + _PLAIN_PROGRESS_SECONDS

    yield report


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logger = logging.getLogger("streamer")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
