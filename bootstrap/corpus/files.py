"""From a path to bytes."""

import gzip
import io
import zlib
from pathlib import Path

from streamer.errors import Unreadable

MAX_FILE_BYTES = 2**30


def load(path: Path) -> bytes:
    """The file's bytes, unpacked if it is gzipped."""
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            content = io.BytesIO()
            while chunk := stream.read(2**20):
                content.write(chunk)
                check_size(max(content.tell(), path.stat().st_size))
            return content.getvalue()
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise Unreadable("the gzip data is damaged or cut short") from None
    except OSError as problem:
        raise Unreadable(problem.strerror or "it cannot be read") from None


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Unreadable("it holds more than 1 GiB; split it into several files")


def without_gz(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def suffix(path: Path) -> str:
    return without_gz(path).suffix.lower()
