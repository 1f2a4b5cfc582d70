"""`streamer score` and `feedback`: the service's work without Kafka."""

import os
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, BinaryIO

import orjson
import typer

from streamer.cli.options import Cases, Json, State, settings_with
from streamer.cli.output import answer, note
from streamer.cli.streams import chunks_of, line_batches, opened
from streamer.errors import Unreadable

Lines = Annotated[Path | None, typer.Argument(help="JSON Lines.  [default: standard input]")]


def score(
    cases: Cases,
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="JSON Lines, .eml files or mboxes.  [default: standard input]"),
    ] = None,
    show_source: Annotated[
        bool, typer.Option("--show-source", help="Add each message's file and line, as `source`.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Message lines or mails in, verdict lines out, in order. Changes nothing."""
    from streamer.cli.messages import MessageFiles

    inputs = MessageFiles(cases.settings.input, files or [Path("-")])
    for sources, messages in inputs.batches():
        verdicts = cases.preview(messages, is_traffic=True)
        sourced = ({"source": s, **verdict} for s, verdict in zip(sources, verdicts, strict=True))
        # Each of orjson's results holds on to spare room, so they are not all kept at once.
        lines = bytearray()
        for line in sourced if show_source else verdicts:
            lines += orjson.dumps(line, None, orjson.OPT_APPEND_NEWLINE)
        sys.stdout.buffer.write(lines)
        sys.stdout.buffer.flush()
    inputs.raise_if_any_failed()


def feedback(file: Lines = None, state: State = None, as_json: Json = False) -> None:
    """Put feedback lines into the label log, without Kafka."""
    from streamer.api.use_cases import FATES, UseCases
    from streamer.intake.reader import Reader
    from streamer.service.configuring import wanted_model
    from streamer.store.labels.submission import COMMAND, Source
    from streamer.store.store import Store

    settings, counts = settings_with(state), dict.fromkeys(FATES, 0)
    model = wanted_model(settings)
    with opened(file) as stream, Store(settings) as store:
        cases, origin = UseCases(store, settings), f"{COMMAND} {_input_version(stream)}"
        reader = Reader(settings.input)
        store.configure(settings.task.declared(), model, time.time())
        for lines in line_batches(chunks_of(stream)):
            batch, problems = {}, {}
            for number, line in lines:
                source = Source(origin, 0, number, time.time(), None, line)
                try:
                    batch[number] = (*reader.feedback(line), source)
                except Unreadable as problem:
                    problems[number] = str(problem)
            counts["refused"] += len(problems)
            for number, receipt in zip(batch, cases.feedback(list(batch.values())), strict=True):
                counts[receipt.fate] += 1
                if receipt.fate == "refused":
                    problems[number] = receipt.reason
            for number, reason in sorted(problems.items()):
                note(f"line {number}: {reason}")
        version = cases.rebuild()
    told = (
        f"{count:,} {fate}"
        for fate, count in counts.items()
        if count or fate not in ("erased", "reported")
    )
    answer(as_json, {**counts, "model_version": version}, f"{', '.join(told)}; model {version}")


def _input_version(stream: BinaryIO) -> str:
    """The same for a file until it is written again. A pipe gets a new one every time."""
    with suppress(OSError):
        facts = os.fstat(stream.fileno())
        if stat.S_ISREG(facts.st_mode):
            return f"{facts.st_mtime_ns}-{facts.st_size}"
    return str(time.time_ns())
