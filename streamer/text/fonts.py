"""Letters in boxes, and "fonts" that are put together from small capitals or several scripts."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache

import regex

from streamer.text.letters import latin_twin, named

INDICATOR = r"[\U0001f1e6-\U0001f1ff]"
# Compatibility normalisation undoes the other circled and squared letters.
ENCLOSED = r"[\u249c-\u24b5\U0001f110-\U0001f129\U0001f150-\U0001f169\U0001f170-\U0001f189]"
_HAS_ENCLOSED = regex.compile(f"{ENCLOSED}|{INDICATOR}").search
_INDICATORS = regex.compile(f"{INDICATOR}+")
_ENCLOSED_RUN = regex.compile(rf"(?:{ENCLOSED}\ufe0f?)+")
_BLOOD_TYPE = regex.compile(r"(?:\p{Emoji}\ufe0f?){1,2}")
_LETTER = regex.compile(r"\p{Latin}")
_WORD = regex.compile(r"(?:[\p{L}\p{Sc}]|[^\p{ASCII}\p{Emoji}\p{Z}\p{C}\p{Common}]|[∂℘ℓ])+")
EAST_ASIAN = r"[\p{scx=Han}\p{scx=Kana}\p{scx=Hira}\p{Hangul}]"
# Any character but Latin's commonest, punctuation, emoji, and the bulk of Chinese and Korean.
_MAY_BE_MIXED = re.compile(
    r"[^\0-\u017f\u2000-\u206f\u2600-\u27bf\u3000-\u30ff\u4e00-\u9fff\uac00-\ud7a3\uff00-\uff20"
    r"\U0001f300-\U0001faff]"
).search
_SMALL_CAPITAL = re.compile(f"[{''.join(named('LATIN LETTER SMALL CAPITAL [A-Z]'))}]")
_MIN_LETTERS = 3
# Some words of a font happen to be in one script, the short ones most often. They are folded if
# enough of the rest are.
_SHORT_WORD = 4


def fold_enclosed(text: str) -> tuple[str, int]:
    """Also returns how many runs of them there were. Flags, and emoji such as 🅰️, stay."""
    if not _HAS_ENCLOSED(text):
        return text, 0
    has_lettering = any(not _BLOOD_TYPE.fullmatch(run) for run in _ENCLOSED_RUN.findall(text))
    runs = 0

    def spelt(run: str) -> str:
        nonlocal runs
        runs += 1
        return "".join(map(latin_twin, run))

    def unless_emoji(run: regex.Match) -> str:
        start, end = run.span()
        is_in_word = _LETTER.search(text[max(0, start - 1) : start] + text[end : end + 1])
        return spelt(run[0]) if has_lettering or is_in_word else str(run[0])

    text = _ENCLOSED_RUN.sub(unless_emoji, text)
    text = _INDICATORS.sub(lambda run: run[0] if _are_flags(run[0]) else spelt(run[0]), text)
    return text, runs


def _are_flags(indicators: str) -> bool:
    import emoji

    return all(emoji.is_emoji(indicators[at : at + 2]) for at in range(0, len(indicators), 2))


def fold_small_capitals(text: str) -> tuple[str, int]:
    return _fold_words(text, _is_in_small_capitals) if _SMALL_CAPITAL.search(text) else (text, 0)


def fold_fonts(text: str) -> tuple[str, int]:
    return _fold_words(text, _is_in_a_font) if _MAY_BE_MIXED(text) else (text, 0)


def _fold_words(text: str, is_in_font: Callable[[str], bool]) -> tuple[str, int]:
    """Puts the words of the font into Latin letters. Also returns how many there were."""
    words = [word for word in _WORD.findall(text) if not word.isascii()]
    in_font = {word for word in set(words) if is_in_font(word)}
    if not in_font:
        return text, 0
    share = sum(len(word) for word in words if word in in_font) / sum(map(len, words))

    def fold(match: regex.Match) -> str:
        word: str = match[0]
        if word in in_font or share >= (1 / 3 if len(word) <= _SHORT_WORD else 1 / 2):
            return word if word in "£€" else in_latin(word)
        return word

    return _WORD.sub(fold, text), sum(word in in_font for word in words)


def words_in_a_font(text: str) -> list[regex.Match]:
    words = _WORD.finditer(text) if _MAY_BE_MIXED(text) else ()
    return [word for word in words if _is_in_a_font(word[0])]


def in_latin(word: str) -> str:
    return "".join(c if c.isascii() else latin_twin(c) or c for c in word)


def _is_in_small_capitals(word: str) -> bool:
    """A few real languages have one. Unicode long had none for F and Q, so those are borrowed."""
    odd = {letter for letter in word if script_of(letter) and letter not in "ғǫ"}
    return len(word) >= _MIN_LETTERS and len(odd) > 1 and all(map(_SMALL_CAPITAL.match, odd))


def _is_in_a_font(word: str) -> bool:
    """Whether it mixes scripts as no language does, and nearly all its letters pass for Latin."""
    odd = {letter: script for letter in set(word) if (script := script_of(letter))}
    if len(word) < _MIN_LETTERS or len(odd) < 2:
        return False
    scripts = list(odd.values())
    # A price may touch a word of any other script.
    has_signs = scripts.count("CURRENCY") > 1 or {"CURRENCY", "LATIN"} <= set(scripts)
    is_mixed = len(set(scripts) - {"CURRENCY"}) > 1 or (has_signs and any(map(str.isalpha, word)))
    return is_mixed and sum(not latin_twin(c) for c in odd) * 4 <= len(odd)


@lru_cache(1 << 15)
def script_of(character: str) -> str:
    """Empty for what honest words of other scripts may have: marks, and everyday Latin letters."""
    base, category = unicodedata.normalize("NFKD", character)[0], unicodedata.category(character)
    if base < "\u0180" or base in "əƏ€" or category in ("Lm", "Mn", "Mc", "Me"):
        return ""
    if category == "Sc":
        return "CURRENCY"
    return (
        "CJK" if regex.match(EAST_ASIAN, base) else unicodedata.name(base, "CJK").partition(" ")[0]
    )
