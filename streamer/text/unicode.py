"""The normalising steps that short ASCII text never needs."""

import unicodedata
from collections.abc import Collection

import regex

from streamer.text.lookalikes import fold_lookalikes

_ACCENT = r"[\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20e2\ufe20-\ufe2f]"
_ALPHABETIC = r"[\p{Latin}\p{Cyrillic}\p{Greek}]"
INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\u2800]+")
# Not disguises: joiners in Persian, Hindi and emoji, and soft hyphens.
_HIDDEN_IN_A_WORD = regex.compile(
    rf"(?<={_ALPHABETIC})[^\P{{Default_Ignorable_Code_Point}}\xad]++(?={_ALPHABETIC})"
)
_FANCY_WORD = regex.compile(r"[\U0001d400-\U0001d7cb\u24b6-\u24e9\U0001f130-\U0001f149]{2,}")
# Unicode normalisation takes quadratic time over a run of marks. U+FF9E and U+FF9F become marks.
_ENDLESS_MARKS = regex.compile(r"([\p{M}\uff9e\uff9f]{8})[\p{M}\uff9e\uff9f]+")
_BLANKS = regex.compile(r"[\s\p{Cc}]{3,}")
_LOOSE_ACCENT = regex.compile(_ACCENT)
_STACKED = regex.compile(rf"{_ACCENT}{{2}}|[\u0332-\u0338]")
_TOKEN = regex.compile(r"\S+")


def _shorten(text: str, room: int) -> str:
    """Keeps a long text's start and end, to bound the cost. Runs of blanks are shrunk first."""
    if len(text) > room and len(text := _BLANKS.sub("  ", text)) > room:
        return f"{text[: room // 2]} {text[-(room // 2) :]}"
    return text


def fold_unicode(text: str, steps: Collection[str], room: int) -> tuple[str, int]:
    """The text as a reader sees it, and how many disguises were undone."""
    disguises = 0
    if "invisible" in steps and INVISIBLE.search(text):
        disguises += len(_HIDDEN_IN_A_WORD.findall(text))
        text = INVISIBLE.sub("", text)
    text = _ENDLESS_MARKS.sub(r"\1", _shorten(text, room))
    if "compatibility" in steps and not unicodedata.is_normalized("NFKC", text):
        disguises += len(_FANCY_WORD.findall(text))
        text = _shorten(unicodedata.normalize("NFKC", text), room)
    if "accents" in steps and _LOOSE_ACCENT.search(text):
        disguises += len(_STACKED.findall(text))
        text = _TOKEN.sub(_without_loose_accents, text)
    if "lookalikes" in steps:
        text, mixed = fold_lookalikes(text)
        disguises += mixed
    return text, disguises


def _without_loose_accents(token: regex.Match) -> str:
    """Normal accents are part of their letters by now. A word with any others loses them all."""
    word: str = token[0]
    if not _LOOSE_ACCENT.search(word):
        return word
    return unicodedata.normalize("NFC", _LOOSE_ACCENT.sub("", unicodedata.normalize("NFD", word)))
