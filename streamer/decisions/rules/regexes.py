"""Regular expressions, run by RE2, whose time is linear in the text whatever the pattern."""

from collections.abc import Iterator, Sequence
from typing import Any

import re2

from streamer.errors import Unreadable
from streamer.text.folded import FoldedBatch
from streamer.text.mail import keep_ends

# At worst, the time is the text's length times the size of the patterns. So both have limits.
MAX_CHARACTERS = 10_000
MAX_SIZE, MAX_TOTAL_SIZE = 10_000, 50_000  # in RE2's instructions

_OPTIONS = re2.Options()
_OPTIONS.case_sensitive = _OPTIONS.log_errors = False
_OPTIONS.max_mem = 64 << 20


def compiled(pattern: str) -> Any:
    try:
        return re2.compile(pattern, _OPTIONS)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise Unreadable(f"{cause} (RE2's syntax has no lookaround or backreferences)") from None


def check_regex(pattern: str) -> None:
    regex = compiled(pattern)
    if regex.programsize > MAX_SIZE:
        raise Unreadable("it is too large to run quickly: use smaller counts in {}, or split it")
    if regex.search("") and regex.search("any text"):
        raise Unreadable("it would match every message")


def check_together(patterns: Sequence[str]) -> None:
    if sum(compiled(pattern).programsize for pattern in patterns) > MAX_TOTAL_SIZE:
        raise Unreadable(
            "together, the regular expressions would be too large to run quickly. Make phrases of "
            "those that are plain words"
        )
    try:
        RegexMatcher(patterns)
    except re2.error:
        raise Unreadable("RE2 cannot run all these regular expressions together") from None


class RegexMatcher:
    def __init__(self, patterns: Sequence[str]) -> None:
        self._set = re2.Set.SearchSet(_OPTIONS)
        for pattern in patterns:
            self._set.Add(pattern)
        self._set.Compile()

    def hits(self, batch: FoldedBatch) -> Iterator[tuple[int, int]]:
        """Each row, and the place of a pattern that matches its text as written or as folded."""
        for row, written in enumerate(batch.written):
            folded = batch.text(row)
            for text in (written,) if written == folded else (written, folded):
                for pattern in self._set.Match(keep_ends(text, MAX_CHARACTERS).encode()) or ():
                    yield row, pattern
