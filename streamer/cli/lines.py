"""`streamer score`, `feedback` and `explain`: the service's work without Kafka."""

import codecs
import os
import stat
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from io import BufferedIOBase
from itertools import chain
from pathlib import Path
from typing import Annotated, BinaryIO, cast

import typer

from streamer.cli.options import Json, State, settings_with
from streamer.errors import Unreadable, UsageError

_BLANK = "\ufeff \t\r".encode()
Lines = Annotated[Path | None, typer.Argument(help="JSON Lines.  [default: standard input]")]


def score(file: Lines = None, state: State = None, as_json: Json = False) -> None:
    """Message lines in, verdict lines out, in order. Changes nothing."""
    import orjson

    from streamer.cli.output import note
    from streamer.intake.reader import Reader
    from streamer.service.model_manager import current_model
    from streamer.service.scoring import ScoringService
    from streamer.store.store import Store

    settings, unreadable = settings_with(state), 0
    reader = Reader(settings.input.model_copy(update={"format": "json"}))
    with _opened(file) as stream, Store(settings, create=False) as store:
        replayer = current_model(store, settings.state)
        scoring = ScoringService(store, settings.policy)
        for lines in _batches(stream):
            batch = []
            for number, line in lines:
                try:
                    batch.append(reader.message(line, key=str(number).encode()))
                except Unreadable as problem:
                    note(f"line {number}: {problem}")
                    unreadable += 1
            judged = scoring.preview(replayer, list(filter(None, batch)), is_traffic=True)
            for verdict in judged.verdicts:
                sys.stdout.buffer.write(orjson.dumps(verdict, option=orjson.OPT_APPEND_NEWLINE))
            sys.stdout.buffer.flush()
    if unreadable:
        raise UsageError(
            f"{unreadable:,} of the lines got no verdict. "
            'Each line must be a JSON message, such as {"id": "m1", "text": "hello"}'
        )


def feedback(file: Lines = None, state: State = None, as_json: Json = False) -> None:
    """Put feedback lines into the label log, without Kafka."""
    from streamer.cli.output import note, print_json, say
    from streamer.intake.reader import Reader
    from streamer.service.model_manager import current_model
    from streamer.service.scoring import ScoringService
    from streamer.store.labels.submission import COMMAND, Source
    from streamer.store.snapshots import Snapshots
    from streamer.store.store import Store

    settings = settings_with(state)
    reader, began = Reader(settings.input), time.time()
    fates = Counter(dict.fromkeys(("learnt", "waiting", "repeated", "erased", "refused"), 0))
    with _opened(file) as stream, Store(settings) as store:
        store.configure(settings.task.declared(), settings.model, began)
        replayer = current_model(store, settings.state)
        scoring, origin = ScoringService(store, settings.policy), f"{COMMAND} {_edition(stream)}"
        for lines in _batches(stream):
            batch, problems = [], {}
            for number, line in lines:
                source = Source(origin, 0, number, time.time(), None, line)
                try:
                    batch.append((*reader.feedback(line), source))
                except Unreadable as problem:
                    problems[number] = str(problem)
            fates["refused"] += len(problems)
            for start in range(0, len(batch), 100):
                part = batch[start : start + 100]
                for (*_, source), receipt in zip(
                    part, scoring.take_labels(replayer, part, time.time()), strict=True
                ):
                    fates[receipt.fate] += 1
                    if receipt.fate == "refused":
                        problems[source.offset] = receipt.reason
                while replayer.advance():
                    pass
            for number, reason in sorted(problems.items()):
                note(f"line {number}: {reason}")
        replayer.save(Snapshots(settings.state))
        store.tidy(time.time())
        version = current_model(store, settings.state, save=True).version
    if as_json:
        return print_json({**fates, "model_version": version})
    told = {fate: count for fate, count in fates.items() if count or fate != "erased"}
    return say(
        ", ".join(f"{count:,} {fate}" for fate, count in told.items()) + f"; model {version}"
    )


def explain(text: str, state: State = None, as_json: Json = False) -> None:
    """Show the verdict on a text, each model's score, and the words that weighed most."""
    from streamer.cli.output import print_json, print_table, say
    from streamer.decisions.explain import telling_words
    from streamer.events import storable
    from streamer.intake.reader import Incoming
    from streamer.service.model_manager import current_model
    from streamer.service.scoring import ScoringService
    from streamer.store.store import Store
    from streamer.text.document import Document

    settings, text = settings_with(state), storable(text)
    with Store(settings, create=False) as store:
        replayer = current_model(store, settings.state)
        message = Incoming("explain", Document(text))
        judged = ScoringService(store, settings.policy).preview(replayer, [message])
    model, verdict = replayer.model, judged.verdicts[0]
    label = judged.served(0, model.task).label
    words, (read_as,) = telling_words(model, text, label, 10), model.featurise.normalised([text])
    if as_json:
        reasons = {"reasons": [word for word, _ in words], "weights": dict(words)}
        return print_json(verdict | reasons | {"normalised": read_as})
    shown = label if isinstance(label, str) else ", ".join(label) or "no label"
    say(f"{shown}: score {verdict['score']:.3f}, {verdict['action']} (model {replayer.version})")
    if not model.ready:
        say("The model is not ready: it has too few labels.")
    if model.is_approved(message.document):
        say("A person has labelled this exact text normal, so it is allowed whatever its score.")
    say(f"Read as: {read_as}")
    print_table(["model", "score"], verdict["models"].items())
    if not words:
        return say(f"No word weighs for {shown}.")
    return print_table(["word", f"weight for {shown}"], words)


def _opened(file: Path | None) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdin.buffer) if file is None or str(file) == "-" else file.open("rb")


def _edition(stream: BinaryIO) -> str:
    """The same for a file until it is written again. A pipe is new every time."""
    with suppress(OSError):
        facts = os.fstat(stream.fileno())
        if stat.S_ISREG(facts.st_mode):
            return f"{facts.st_mtime_ns}-{facts.st_size}"
    return str(time.time_ns())


def _chunks(stream: BinaryIO) -> Iterator[bytes]:
    """UTF-8, even from the UTF-16 that PowerShell's `>` writes."""
    start = stream.read(2)
    chunks = chain([start], iter(lambda: cast(BufferedIOBase, stream).read1(1 << 18), b""))
    if start not in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return chunks
    return map(str.encode, codecs.iterdecode(chunks, "utf-16", "replace"))


def _batches(stream: BinaryIO) -> Iterator[list[tuple[int, bytes]]]:
    """The numbered lines that are not blank, as soon as they arrive."""
    number, pending = 0, bytearray()
    for chunk in chain(_chunks(stream), [b"\n"]):
        pending += chunk
        if b"\n" in chunk:
            *lines, rest = bytes(pending).split(b"\n")
            yield [(n, line) for n, line in enumerate(lines, number + 1) if line.strip(_BLANK)]
            number, pending = number + len(lines), bytearray(rest)
