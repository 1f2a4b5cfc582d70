"""Find phrases as whole words, with one Aho-Corasick pass over a batch."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick, Implementation

from streamer.errors import Unreadable
from streamer.text.alphabet import SAME_IN_CAPITALS, pack
from streamer.text.folded import ALL_STEPS, FoldedBatch
from streamer.text.unicode import fold_unicode
from streamer.text.words import Words, words_of_batch

# A letter that comes twice may make another word, as in "god" and "good". This often, it cannot.
STRETCHED = 3
MAX_SPANS = 100  # for one phrase in one message
# The letters that a phrase needs to match when it is spelt out, as in "s c u m"; and to do so even
# amid other single letters, where a short one would be found in "c l a s s".
MIN_SPELT_OUT, MIN_AMID_LETTERS = 3, 6
_WORDS_OF_ONE_LETTER = "aiu"
_PUNCTUATION = ".,;:!?\"'‘’“”«»()¿¡-–—…。、"
_SPELT_OUT = re.compile(rf"( [^\W\d\u0e00-\U0010ffff]){{{MIN_SPELT_OUT},{MIN_AMID_LETTERS - 1}}} ")
_WILDCARD = re.compile(r"^\*\w|\w\*$")
_HAS_SYMBOL = re.compile(rf"[^\w\s{re.escape(_PUNCTUATION)}/\u0300-\u1fff]").search


class PhraseHit(NamedTuple):
    row: int
    phrase: int  # its place in the list that the matcher was given
    span: tuple[int, int] | None  # in the folded text; None stands for all past MAX_SPANS


def check_phrase(phrase: str) -> None:
    if _WILDCARD.search(phrase):
        raise Unreadable("a phrase matches whole words, and has no wildcards: use a regex")
    if not words_of_batch(*pack([_plain(phrase)])).text.strip():
        raise Unreadable("it has no letter, digit or emoji: use a regex")


class PhraseMatcher:
    def __init__(self, phrases: Sequence[str]) -> None:
        folded = [_plain(phrase) for phrase in phrases]
        # The words have no symbols, so those of `c++` or `f*ck` are sought in the text itself.
        self._with_symbols = {
            at: [word.strip(_PUNCTUATION) for word in phrase.lower().split() if _HAS_SYMBOL(word)]
            for at, phrase in enumerate(folded)
            if _HAS_SYMBOL(phrase)
        }
        self._is_plain = [phrase.isascii() for phrase in folded]
        forms = [*enumerate(folded)]
        # In capitals, Turkish ı is written like i, and Greek has no stress marks.
        capitals = ((at, phrase.translate(SAME_IN_CAPITALS)) for at, phrase in enumerate(folded))
        forms += [(at, form) for at, form in capitals if form != folded[at]]
        self._dotless = {at for at, phrase in enumerate(folded) if "ı" in phrase}
        forms += [
            (at, " ".join(phrase))
            for at, phrase in enumerate(folded)
            if sum(map(str.isalpha, phrase)) >= MIN_SPELT_OUT
        ]
        words = words_of_batch(*pack([form for _, form in forms]), undisguise=False)
        # By the text to seek: the phrases that read so, each with the repeats of its letters.
        sought: dict[str, list[tuple[int, bytes]]] = defaultdict(list)
        repeats = words.repeats[: len(words.text)].clip(max=255).astype("u1").tobytes()
        for (at, _), (start, end) in zip(forms, pairwise([0, *words.ends.tolist()]), strict=True):
            sought[words.text[start : end - 1]].append((at, repeats[start : end - 1]))
        self._phrases = list(sought.values())
        self._short_and_spelt_out = {
            at for at, text in enumerate(sought) if _SPELT_OUT.fullmatch(text)
        }
        self._automaton = AhoCorasick(
            list(sought), store_patterns=False, implementation=Implementation.ContiguousNFA
        )

    def hits(self, batch: FoldedBatch) -> Iterator[PhraseHit]:
        words = words_of_batch(*batch.packed)
        found = self._automaton.find_matches_as_indexes(words.text, overlapping=True)
        rows = words.ends.searchsorted([end for _, _, end in found]).tolist()
        texts: dict[int, str] = {}
        counts: Counter[tuple[int, int]] = Counter()
        for row, (pattern, start, end) in zip(rows, found, strict=True):
            phrases = [each for each in self._phrases[pattern] if counts[row, each[0]] <= MAX_SPANS]
            repeats = words.repeats[start:end].tolist() if phrases else []
            for phrase, wanted in phrases:
                if not all(map(_is_enough, repeats, wanted)):
                    continue
                if pattern in self._short_and_spelt_out and _is_amid_letters(words, start, end):
                    continue
                first = int(words.sources[start + 1]) - repeats[1] + 1
                last = int(words.sources[end - 2]) + 1
                texts[row] = texts.get(row) or batch.text(row)
                if not self._is_same_word(phrase, texts[row][first:last]):
                    continue
                if symbols := self._with_symbols.get(phrase):
                    reach = max(map(len, symbols))
                    near = texts[row][max(0, first - reach) : last + reach].lower()
                    if not all(word in near for word in symbols):
                        continue
                counts[row, phrase] += 1
                yield PhraseHit(
                    row, phrase, (first, last) if counts[row, phrase] <= MAX_SPANS else None
                )

    def _is_same_word(self, phrase: int, found: str) -> bool:
        """One accent often makes another word, as in Spanish `año`. Several are a disguise."""
        if phrase in self._dotless:
            return "i" not in found or found.count("ı") > 0
        if found.isascii() or not self._is_plain[phrase]:
            return True
        return sum(c > "\x7f" and c.isalpha() and c != "İ" for c in found) != 1


def _plain(phrase: str) -> str:
    """What looks like markup in a phrase is meant as it stands."""
    return fold_unicode(phrase, ALL_STEPS)[0]


def _is_amid_letters(words: Words, start: int, end: int) -> bool:
    """Whether the spelt-out match, which has a blank at each end, goes on to either side with gaps
    no wider than its own. A lone "a" beside it is a word."""
    text, sources = words.text, words.sources
    gap = int(sources[start + 3]) - int(sources[start + 1])

    def goes_on(own: int, step: int) -> bool:
        beside = own + step
        if not _is_single(text, beside) or abs(int(sources[beside]) - int(sources[own])) > gap:
            return False
        return text[beside] not in _WORDS_OF_ONE_LETTER or _is_single(text, beside + step)

    return goes_on(start + 1, -2) or goes_on(end - 2, 2)


def _is_single(text: str, at: int) -> bool:
    return 0 < at < len(text) - 1 and text[at].isalpha() and text[at - 1] == text[at + 1] == " "


def _is_enough(repeats: int, wanted: int) -> bool:
    return repeats == wanted or repeats >= max(wanted, STRETCHED)
