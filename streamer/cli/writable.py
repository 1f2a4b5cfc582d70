"""Sends libraries' temporary files and caches to the state folder if they have nowhere else, as
with a read-only root or a user who has no home."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def find_places_to_write(state: Callable[[], Path]) -> None:
    """Call this before SQLite, numba and the others are imported, which is when they look."""
    if os.path.expanduser("~") == "~":  # noqa: PTH111
        os.environ["HOME"] = "/"  # or they make a folder named ~ in the working folder
    if not (variables := _without_a_place()):
        return
    cache = state().absolute() / "cache"
    # If this fails too, the kernels are compiled in memory, and the store names the problem.
    with suppress(OSError):
        for variable, name in variables.items():
            for folder in (cache.parent, cache, cache / name):
                folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            if variable == "NUMBA_CACHE_DIR" and os.environ.get(variable):
                _copy_kernels(Path(os.environ[variable]), cache / name)
            os.environ[variable] = str(cache / name)


def _without_a_place() -> dict[str, str]:
    """Each variable that must be set, with a name for its folder."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    usual = {
        ("TMPDIR", "tmp"): [Path("/tmp")],
        ("NUMBA_CACHE_DIR", "numba"): [Path(__file__).parent, user_cache],
        ("MPLCONFIGDIR", "matplotlib"): [user_cache],
    }
    # Models that were put in an image are used where they are, and need no writing.
    if not (os.environ.get("HF_HOME") or os.path.isdir(user_cache / "huggingface")):  # noqa: PTH112
        usual["HF_HOME", "huggingface"] = [user_cache]
    lacking = {}
    for (variable, name), folders in usual.items():
        given = os.environ.get(variable)
        if not any(map(_is_writable, [Path(given)] if given else folders)):
            lacking[variable] = name
    return lacking


def _is_writable(folder: Path) -> bool:
    """Or could be made."""
    nearest = next(filter(os.path.exists, [folder, *folder.absolute().parents]))
    return os.access(nearest, os.W_OK | os.X_OK)


def _copy_kernels(source: Path, target: Path) -> None:
    """An image brings them compiled, but numba reads no cache that it cannot write to."""
    for file in source.glob("*/*.nb[ic]"):
        if not (copy := target / file.relative_to(source)).exists():
            copy.parent.mkdir(exist_ok=True)
            # Renamed into place, since half a file would stop every later start.
            Path(shutil.copyfile(file, f"{copy}.{os.urandom(4).hex()}")).replace(copy)
