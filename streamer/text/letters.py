"""The Latin letter that another character passes for: by Unicode's names, or else by decancer."""

import re
import unicodedata
from functools import lru_cache

import decancer_py

_NAMED_LETTER = re.compile(
    r"(?:LATIN (?:SMALL |CAPITAL )?LETTER (?:SMALL CAPITAL )?|SYMBOL LETTER )([A-Z])(?: WITH .+)?$"
)
# Fonts go by these shapes, and both sources by something else.
_BY_SHAPE = {"ƚ": "t", "ɬ": "t", "∂": "d"}
_AS_LETTERS = str.maketrans("056~", "osbs")


def named(pattern: str) -> dict[str, re.Match[str]]:
    """The characters of the Latin and symbol blocks whose whole names match."""
    characters = map(chr, (*range(0x180, 0x2B0), *range(0x1D00, 0x2C80), *range(0xA720, 0xA800)))
    matches = {c: re.fullmatch(pattern, unicodedata.name(c, "")) for c in characters}
    return {character: match for character, match in matches.items() if match}


@lru_cache(1 << 15)
def latin_twin(character: str) -> str:
    """In lower case. It is empty if there is none."""
    if character in _BY_SHAPE:
        return _BY_SHAPE[character]
    if named := _NAMED_LETTER.search(unicodedata.name(character, "")):
        return named[1].lower()
    twin = str(decancer_py.parse(character)).translate(_AS_LETTERS)
    return twin if len(twin) == 1 and "a" <= twin <= "z" else ""
