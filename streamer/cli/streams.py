"""A file or standard input, read as it arrives."""

import codecs
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from io import BufferedIOBase
from itertools import chain
from pathlib import Path
from typing import BinaryIO, cast

import webencodings

_BLANK = "\ufeff \t\r".encode()

# Damage becomes the byte FF, which no UTF-8 has, so that the reader refuses just that line.
codecs.register_error("mark-damage", lambda error: ("\udcff", cast(UnicodeDecodeError, error).end))


def opened(file: Path | None) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdin.buffer) if file is None or str(file) == "-" else file.open("rb")


def chunks_of(stream: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: cast(BufferedIOBase, stream).read1(1 << 18), b"")


def line_batches(chunks: Iterable[bytes]) -> Iterator[list[tuple[int, bytes]]]:
    """The numbered lines that are not blank, in UTF-8, as soon as they arrive."""
    texts, _ = webencodings.iter_decode(chunks, "utf-8", "mark-damage")
    number, pending = 0, bytearray()
    for text in chain(texts, ["\n"]):
        pending += text.encode(errors="surrogateescape")
        if "\n" in text:
            *lines, rest = bytes(pending).split(b"\n")
            yield [(n, line) for n, line in enumerate(lines, number + 1) if line.strip(_BLANK)]
            number, pending = number + len(lines), bytearray(rest)


def private_output(file: Path | None) -> AbstractContextManager[BinaryIO]:
    """Standard output, or a file that only its owner can read."""
    if file is None:
        return nullcontext(sys.stdout.buffer)
    return os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb")
