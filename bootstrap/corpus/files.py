"""From a path to bytes."""

import gzip
import io
import zlib
from pathlib import Path

from streamer.errors import Unreadable

MAX_FILE_BYTES = 2**30
TOO_LARGE = "it holds more than 1 GiB; split it into several files"


def load(path: Path) -> bytes:
    """The file's bytes, unpacked if it is gzipped."""
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            content = io.BytesIO()
            while chunk := stream.read(2**20):
                content.write(chunk)
                if max(content.tell(), path.stat().st_size) > MAX_FILE_BYTES:
                    raise Unreadable(TOO_LARGE)
            return content.getvalue()
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise Unreadable("the gzip data is damaged or cut short") from None
    except OSError as problem:
        raise Unreadable(problem.strerror or "it cannot be read") from None


def plain_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def suffix(path: Path) -> str:
    return plain_name(path).suffix.lower()
