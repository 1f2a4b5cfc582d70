"""The files under a folder, and the label that each one's folder gives it."""

import re
from collections.abc import Iterator
from pathlib import Path

from bootstrap.corpus.files import without_gz
from bootstrap.corpus.normal import is_usual_label
from streamer.errors import Unreadable

_CLUTTER = re.compile(r"(?i)[.~].*|__MACOSX|thumbs\.db|desktop\.ini|cmds|.*\.msf")
_NUMBERED_SET = re.compile(r"(?i)(?:\d+[_ -])?(?:easy|hard)?[_ -]?(ham|spam)[_ -]?\d*")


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
