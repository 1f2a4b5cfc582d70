"""Fold look-alike letters, but only where a message mixes scripts to hide a word."""

from functools import cache

import regex

_WORD = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{Armenian}\p{Cherokee}]+")
LATIN = regex.compile(r"\p{Latin}")
FOREIGN = regex.compile(r"[\p{Cyrillic}\p{Greek}\p{Armenian}\p{Cherokee}]")
_CYRILLIC = regex.compile(r"\p{Cyrillic}")
_GREEK = regex.compile(r"\p{Greek}")
_OTHER = regex.compile(r"[\p{Armenian}\p{Cherokee}]")
# Ordinary words that mix scripts: kΩ and TNFα, or a Latin brand with a case ending.
_SYMBOL = regex.compile(r"[μΔ]\p{Latin}{1,3}|\p{Latin}{1,3}[αβγδΩ]")
_INFLECTED = regex.compile(r"\p{Latin}{3,}[\p{Cyrillic}\p{Armenian}]{1,4}")


@cache
def _to_latin() -> dict[int, str]:
    from confusable_homoglyphs.confusables import confusables_data

    table = {}
    for latin in "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ":
        for twin in (entry["c"] for entry in confusables_data.get(latin, ())):
            if len(twin) == 1 and FOREIGN.match(twin):
                # Unicode lists every vertical stroke as a look-alike of l, but capitals mean I.
                table[ord(twin)] = "I" if latin == "l" and twin.isupper() else latin
    for code, latin in list(table.items()):
        if len(lower := chr(code).lower()) == 1:
            table.setdefault(ord(lower), latin.lower())
    return table


@cache
def _from_latin(script: regex.Pattern) -> dict[int, str]:
    table: dict[int, str] = {}
    # Each script's everyday letters come first in Unicode.
    for code, latin in sorted(_to_latin().items()):
        if script.match(chr(code)) and 0x391 <= code <= 0x456:
            table.setdefault(ord(latin), chr(code))
    return table


def fold_lookalikes(text: str) -> tuple[str, int]:
    """The text with each word in one script, and how many words had mixed two."""
    if not (FOREIGN.search(text) and LATIN.search(text)):
        return text, 0
    to_latin = _to_latin()
    reads_as_latin = not FOREIGN.search(text.translate(to_latin))
    mixed = 0

    def fold(match: regex.Match) -> str:
        nonlocal mixed
        word: str = match[0]
        if not FOREIGN.search(word) or _SYMBOL.fullmatch(word):
            return word
        if not reads_as_latin and _INFLECTED.fullmatch(word):
            return word
        as_latin = word.translate(to_latin)
        if not LATIN.search(word):
            return as_latin if reads_as_latin else word
        as_foreign = word.translate(_from_latin(_CYRILLIC if _CYRILLIC.search(word) else _GREEK))
        could_be_foreign = not (LATIN.search(as_foreign) or _OTHER.search(word))
        if not FOREIGN.search(as_latin) and (reads_as_latin or not could_be_foreign):
            mixed += 1
            return as_latin
        # Ukrainian is often typed with a Latin i.
        mixed += could_be_foreign and not set(LATIN.findall(word)) <= {"i", "I"}
        return as_foreign if could_be_foreign else word

    folded = _WORD.sub(fold, text)
    return (folded, mixed) if mixed or not reads_as_latin else (text, 0)
