"""Snapshot files. They only shorten start-up: any doubt about one means a rebuild from the log."""

import logging
import math
import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

log = logging.getLogger("streamer.snapshots")


class Snapshots:
    def __init__(self, state: Path) -> None:
        self._state, self._folder = state, state / "snapshots"

    def place(self) -> str:
        """An id for this state folder, the same for all who share it."""
        self._make_folder()
        if not any(self._folder.glob("place-*")):
            (self._folder / f"place-{secrets.token_hex(8)}").touch(mode=0o600)
        return min(self._folder.glob("place-*")).name

    def generations(self) -> list[int]:
        """Newest first."""
        names = (file.stem for file in self._folder.glob("*.npz"))
        return sorted((int(name) for name in names if name.isdecimal()), reverse=True)

    def write(self, generation: int, arrays: Mapping[str, np.ndarray]) -> None:
        draft = self._folder / f"{generation}.{secrets.token_hex(4)}.draft"
        try:
            self._make_folder()
            for abandoned in self._folder.glob("*.draft"):
                abandoned.unlink(missing_ok=True)
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                np.savez(file, allow_pickle=False, **arrays)
            # Another worker may have deleted this draft, and then saves its own snapshot.
            with suppress(FileNotFoundError):
                draft.replace(self._folder / f"{generation}.npz")
        except OSError as error:
            log.warning("no snapshot was saved, so the next start is slower: %s", error)
            with suppress(OSError):
                draft.unlink()

    def read(self, generation: int) -> dict[str, np.ndarray] | None:
        """The zip format checksums every array."""
        try:
            path = self._folder / f"{generation}.npz"
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                return dict(arrays)
        except FileNotFoundError:
            return None
        except Exception as error:  # Damage can surface as nearly any error of zip or numpy.
            log.warning("a snapshot is damaged (%s): rebuilding from the log", type(error).__name__)
            return None

    def keep_only(self, oldest: int, newest: float = math.inf) -> None:
        """Delete other generations. One newer than the store's is left from before a restore."""
        for file in self._folder.glob("*.*"):
            number = file.name.partition(".")[0]
            if number.isdecimal() and not oldest <= int(number) <= newest:
                file.unlink(missing_ok=True)

    def _make_folder(self) -> None:
        for folder in (self._state, self._folder):
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
