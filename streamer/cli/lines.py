"""`streamer score`, `feedback` and `explain`: the service's work without Kafka."""

import codecs
import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from io import BufferedIOBase
from itertools import chain
from pathlib import Path
from typing import Annotated, BinaryIO, cast

import orjson
import typer
import webencodings

from streamer.cli.options import Cases, Json, State, settings_with
from streamer.cli.output import answer, note, print_json, print_table, say
from streamer.errors import Unreadable, UsageError

_BLANK = "\ufeff \t\r".encode()
Lines = Annotated[Path | None, typer.Argument(help="JSON Lines.  [default: standard input]")]

# Damage becomes the byte FF, which no UTF-8 has, so that the reader refuses just that line.
codecs.register_error("mark-damage", lambda error: ("\udcff", cast(UnicodeDecodeError, error).end))


def score(cases: Cases, file: Lines = None, as_json: Json = False) -> None:
    """Message lines in, verdict lines out, in order. Changes nothing."""
    from streamer.intake.reader import Reader

    unreadable = 0
    with _opened(file) as stream:
        reader = Reader(cases.settings.input.model_copy(update={"format": "json"}))
        for lines in _batches(stream):
            batch = []
            for number, line in lines:
                try:
                    batch.append(reader.message(line, key=str(number).encode()))
                except Unreadable as problem:
                    note(f"line {number}: {problem}")
                    unreadable += 1
            for verdict in cases.preview(list(filter(None, batch)), is_traffic=True):
                sys.stdout.buffer.write(orjson.dumps(verdict, option=orjson.OPT_APPEND_NEWLINE))
            sys.stdout.buffer.flush()
    if unreadable:
        raise UsageError(
            f"{unreadable:,} of the lines got no verdict. "
            'Each line must be a JSON message, such as {"id": "m1", "text": "hello"}'
        )


def feedback(file: Lines = None, state: State = None, as_json: Json = False) -> None:
    """Put feedback lines into the label log, without Kafka."""
    from streamer.api.use_cases import FATES, UseCases
    from streamer.intake.reader import Reader
    from streamer.service.configuring import wanted_model
    from streamer.store.labels.submission import COMMAND, Source
    from streamer.store.store import Store

    settings, counts = settings_with(state), dict.fromkeys(FATES, 0)
    model = wanted_model(settings)
    with _opened(file) as stream, Store(settings) as store:
        cases, origin = UseCases(store, settings), f"{COMMAND} {_input_version(stream)}"
        reader = Reader(settings.input)
        store.configure(settings.task.declared(), model, time.time())
        for lines in _batches(stream):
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


def explain(
    cases: Cases,
    text: str,
    community: Annotated[
        str | None, typer.Option(help="By this community's norms and rules.")
    ] = None,
    author: Annotated[str | None, typer.Option(help="As this author's message.")] = None,
    as_json: Json = False,
) -> None:
    """Show the verdict on a text, each model's score, and the words that weighed most."""
    from streamer.events import Message
    from streamer.intake.reader import incoming
    from streamer.task import label_text
    from streamer.verdict import label_of

    why = cases.explain(
        incoming(Message(id="explain", text=text, author=author, community=community))
    )
    if as_json:
        return print_json(why)
    label = label_text(label_of(why) or None)
    say(f"{label}: score {why['score']:.3f}, {why['action']} (model {why['model_version']})")
    if not why["ready"]:
        say("The model is not ready: it has too few labels.")
    if "rules" in why:
        say(f"Rules that match: {', '.join(why['rules'])}")
    if why["approved"]:
        say("A person has labelled this exact text normal, so the model allows it at any score.")
    for remark in why["reasons"][len(why["weights"]) :]:
        say(remark)
    say(f"Read as: {why['normalised']}")
    print_table(["model", "score"], why["models"].items())
    if not why["weights"]:
        return say(f"No word weighs for {label}.")
    return print_table(["word", f"weight for {label}"], why["weights"].items())


def _opened(file: Path | None) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdin.buffer) if file is None or str(file) == "-" else file.open("rb")


def _input_version(stream: BinaryIO) -> str:
    """The same for a file until it is written again. A pipe gets a new one every time."""
    with suppress(OSError):
        facts = os.fstat(stream.fileno())
        if stat.S_ISREG(facts.st_mode):
            return f"{facts.st_mtime_ns}-{facts.st_size}"
    return str(time.time_ns())


def _batches(stream: BinaryIO) -> Iterator[list[tuple[int, bytes]]]:
    """The numbered lines that are not blank, in UTF-8, as soon as they arrive."""
    chunks = iter(lambda: cast(BufferedIOBase, stream).read1(1 << 18), b"")
    texts, _ = webencodings.iter_decode(chunks, "utf-8", "mark-damage")
    number, pending = 0, bytearray()
    for text in chain(texts, ["\n"]):
        pending += text.encode(errors="surrogateescape")
        if "\n" in text:
            *lines, rest = bytes(pending).split(b"\n")
            yield [(n, line) for n, line in enumerate(lines, number + 1) if line.strip(_BLANK)]
            number, pending = number + len(lines), bytearray(rest)
