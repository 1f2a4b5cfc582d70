"""Files and folders: what they hold, and the labels that their names give."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from streamer.errors import Unreadable
from streamer.intake.normal_label import is_usual_label

MAX_FILE_BYTES = 2**30
_CLUTTER = re.compile(r"(?i)[.~].*|__MACOSX|thumbs\.db|desktop\.ini|cmds|.*\.msf")
_NUMBERED_SET = re.compile(r"(?i)(?:\d+[_ -])?(?:easy|hard)?[_ -]?(ham|spam)[_ -]?\d*")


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


def is_maildir(folder: Path) -> bool:
    return (folder / "cur").is_dir() and ((folder / "new").is_dir() or (folder / "tmp").is_dir())


def walk(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    if folder.resolve() in ancestors:  # a link that loops
        return
    try:
        children = sorted(folder.iterdir(), key=lambda child: _natural_order(child.name))
    except OSError as problem:
        raise Unreadable(f"{folder}: {problem.strerror}") from None
    if is_maildir(folder):
        children = [child for child in children if child.name in ("cur", "new")]
    for child in children:
        if _CLUTTER.fullmatch(child.name):
            continue
        if child.is_dir():
            yield from walk(child, (*ancestors, folder.resolve()))
        elif child.is_file() or not child.exists():
            yield child


def label_depth(root: Path, files: list[Path]) -> int | None:
    """How deep the folders named for labels are. None if the root itself is named for one."""
    places = {file.relative_to(root).parts[:-1] for file in files}
    if is_maildir(root) or not any(places):
        return None
    usual = [at for parts in places for at, part in enumerate(parts) if _is_usual(part)]
    if usual:
        return min(usual)
    return None if _is_usual(root.resolve().name) else 0


def folder_label(name: str) -> str:
    """Mail collections often have several folders for a label, such as easy_ham and spam_2."""
    numbered = _NUMBERED_SET.fullmatch(name)
    return numbered[1].lower() if numbered else name.lstrip(".")


def file_label(path: Path) -> str:
    # Apple Mail exports a folder, Junk.mbox, which holds a file called mbox.
    named = path.resolve().parent if path.name == "mbox" else path
    return folder_label(without_gz(named).stem)


def _is_usual(name: str) -> bool:
    return not name.isdecimal() and is_usual_label(folder_label(name))


def _natural_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
