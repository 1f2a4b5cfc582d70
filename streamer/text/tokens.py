"""Rewrite only the few words of a text that have some character, without visiting the others."""

import re
from collections.abc import Callable

_LONGEST_START = 300


def rewrite_tokens(tail: re.Pattern[str], rewrite: Callable[[str], str], text: str) -> str:
    """`tail` matches from such a character to the next blank. A pattern that starts with a set of
    characters is sought ten times as fast as one that must try every word."""
    pieces, done = [], 0
    for found in tail.finditer(text):
        before = text[max(done, found.start() - _LONGEST_START) : found.start()]
        start = found.start() - len(before) + max(before.rfind(" "), before.rfind("\n")) + 1
        token = text[start : found.end()]
        if (new := rewrite(token)) != token:
            pieces += [text[done:start], new]
            done = found.end()
    return "".join([*pieces, text[done:]]) if pieces else text
