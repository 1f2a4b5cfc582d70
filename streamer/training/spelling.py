"""Reads `m***n` as `moron`, and mends words out of a look-alike font, by the known words."""

import re
from collections.abc import Callable
from functools import partial

from streamer.text.markup import MASKS, stars_that_mask_nothing, without_escapes
from streamer.text.tokens import rewrite_tokens
from streamer.training.lexicon import Lexicon

MAX_LOOKUPS = 200  # distinct words of one text
_MIN_MASKED = 3  # characters
_SHORT_WORD = 3  # So few letters often spell a known word by chance, as those of `bit**` do.
_MAX_TOKEN = 100  # The search for masked words takes quadratic time in a token's length.
_MASK = f"[{re.escape(MASKS)}@$]"
_MASKED_TAIL = re.compile(rf"[{re.escape(MASKS)}\\](?<=[^\W\d_].)\S*+")
# Masks between letters, or stars after them: `sh!t`, `f***`. No part of a path or a dotted name.
_MASKED = re.compile(
    rf"(?<![\w/*])(?<!\w\.)[^\W\d_]++(?:(?:{_MASK}++[^\W\d_]++)++|(?=\*))\**+(?![\w/]|\.\w)"
)
_WORD = re.compile(r"(?<![\w./])[a-z]{1,12}(?!\w|\.\w)", re.IGNORECASE)  # and no part of a host


class Speller:
    """Knows the words that one community may see."""

    def __init__(self, lexicon: Lexicon, community: str | None) -> None:
        self._find = partial(lexicon.nearest, community)

    def unmasked(self, text: str) -> str:
        """Each masked word becomes the commonest that fits it, if any does."""
        fill = _within_limit(self._filled)

        def unmask(token: str) -> str:
            if len(token) > _MAX_TOKEN:
                return token
            bare = without_escapes(token).replace("＊", "*")
            return token if (filled := _MASKED.sub(fill, bare)) == bare else filled

        pieces, done = [], 0
        for start, end in stars_that_mask_nothing(text):
            pieces += [rewrite_tokens(_MASKED_TAIL, unmask, text[done:start]), text[start:end]]
            done = end
        return "".join([*pieces, rewrite_tokens(_MASKED_TAIL, unmask, text[done:])])

    def respelt(self, text: str, written: str) -> str:
        """For a text out of a look-alike font, of which a few letters may have been misread.
        An upright stroke is read as l, and may be i. Words that were `written` plainly stay."""
        plain = set(_WORD.findall(written))
        respell = _within_limit(self._mended)
        return _WORD.sub(lambda word: word[0] if word[0] in plain else respell(word), text)

    def count_known(self, text: str) -> int:
        """The known words among the first 200 characters."""
        return sum(len(w) > 2 and self._find(w)[1] > 0 for w in _WORD.findall(text[:200]))

    def _mended(self, word: str) -> str:
        nearest, _ = self._find(word, mistakes=len(word) // 4, l_is_i=True)
        return nearest or word

    def _filled(self, word: str) -> str:
        """The word as it is, if none fits or its marks are more likely something else."""
        if len(word) < _MIN_MASKED:
            return word
        filled, count = self._find(re.sub(_MASK, "\0", word))
        bare = re.sub("[*_]", "", word)
        # People star a whole word to correct a slip, or for a footnote.
        is_starred = word == f"{bare}*" or (word.endswith("*") and len(bare) > _SHORT_WORD)
        if is_starred and self._find(bare)[1]:
            return word
        may_be_markup = len(re.findall(r"[*_]+", word)) > 1 or ("**" in word and not count)
        if may_be_markup and len(bare) > _SHORT_WORD and self._find(bare)[1] > count:
            return bare
        return filled or word


def _within_limit(replace: Callable[[str], str]) -> Callable[[re.Match[str]], str]:
    known: dict[str, str] = {}

    def replacement(match: re.Match[str]) -> str:
        if match[0] not in known and len(known) < MAX_LOOKUPS:
            known[match[0]] = replace(match[0])
        return known.get(match[0], match[0])

    return replacement
