"""The normalising steps that ASCII text never needs."""

import unicodedata
from collections.abc import Callable, Collection

import regex

from streamer.text.direction import as_displayed, turn_upright
from streamer.text.fonts import fold_enclosed, fold_fonts, fold_small_capitals
from streamer.text.lookalikes import fold_lookalikes

_ACCENT = r"[\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20e2\ufe20-\ufe2f]"
_ALPHABETIC = r"[\p{Latin}\p{Cyrillic}\p{Greek}]"
INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\u2800]+")
# Not disguises: joiners in Persian, Hindi and emoji, and soft hyphens.
_HIDDEN_IN_A_WORD = regex.compile(
    rf"(?<={_ALPHABETIC})[^\P{{Default_Ignorable_Code_Point}}\xad]++(?={_ALPHABETIC})"
)
FANCY = r"[\U0001d400-\U0001d7cb\u24b6-\u24e9\U0001f130-\U0001f149]"
_FANCY_WORD = regex.compile(FANCY + "{2,}")
# Unicode normalisation takes quadratic time over a run of marks. U+FF9E and U+FF9F become marks.
_ENDLESS_MARKS = regex.compile(r"([\p{M}\uff9e\uff9f]{8})[\p{M}\uff9e\uff9f]+")
# A keycap is an accent on a letter, and an emoji on a digit.
_LOOSE_ACCENT = regex.compile(rf"{_ACCENT}|[\u20e4-\u20f0]|(?<=\p{{L}})\u20e3")
# Yoruba and Navajo, among others, put a tone on a letter that already has a mark.
_TONE = regex.compile(r"(?<=[^\p{ASCII}\P{Latin}])[\u0300\u0301\u0304](?!\p{M})")
# Faces such as (•̥́) stack accents too, but on signs.
_STACKED = regex.compile(rf"(?<=[\p{{L}}\d]\p{{M}}{{0,8}})(?:{_ACCENT}{{2}}|[\u0332-\u0338])")
_TOKEN = regex.compile(r"\S+")

BACKWARDS, UPSIDE_DOWN, DECORATIVE = "written backwards", "upside down", "decorative letters"
BOXED, SMALL_CAPITALS, FONT = "letters in boxes", "small capitals", "a look-alike font"


def fold_unicode(text: str, steps: Collection[str]) -> tuple[str, list[str]]:
    """The text as a reader sees it, and the name of a disguise for each time that it was undone."""
    disguises: list[str] = []
    for step, name, undo in _STEPS:
        if step in steps and not text.isascii():
            text, count = undo(text)
            disguises += [name] * count
    return text, disguises


def _without_invisible(text: str) -> tuple[str, int]:
    if not INVISIBLE.search(text):
        return text, 0
    return INVISIBLE.sub("", text), len(_HIDDEN_IN_A_WORD.findall(text))


def _compatible(text: str) -> tuple[str, int]:
    text = _ENDLESS_MARKS.sub(r"\1", text)
    if unicodedata.is_normalized("NFKC", text):
        return text, 0
    return unicodedata.normalize("NFKC", text), len(_FANCY_WORD.findall(text))


def _without_loose_accents(text: str) -> tuple[str, int]:
    """Normal accents are part of their letters by now. A word with any others loses them all."""
    if not _LOOSE_ACCENT.search(text):
        return text, 0
    return _TOKEN.sub(_bare, _ENDLESS_MARKS.sub(r"\1", text)), len(_STACKED.findall(text))


def _bare(token: regex.Match) -> str:
    word: str = token[0]
    if not _LOOSE_ACCENT.search(_TONE.sub("", word)):
        return word
    return unicodedata.normalize("NFC", _LOOSE_ACCENT.sub("", unicodedata.normalize("NFD", word)))


# Each has its step in `model.normalise`, and its name in a verdict's reasons. The first two need
# the invisible characters, and the next three the letters that compatibility would replace.
_STEPS: list[tuple[str, str, Callable[[str], tuple[str, int]]]] = [
    ("invisible", BACKWARDS, as_displayed),
    ("lookalikes", BOXED, fold_enclosed),
    ("invisible", "invisible characters", _without_invisible),
    ("lookalikes", UPSIDE_DOWN, turn_upright),
    ("lookalikes", SMALL_CAPITALS, fold_small_capitals),
    ("lookalikes", FONT, fold_fonts),
    ("compatibility", DECORATIVE, _compatible),
    ("accents", "stacked accents", _without_loose_accents),
    ("lookalikes", "look-alike letters", fold_lookalikes),
]
