"""The hashing kernel: from normalised code points to each row's set of 32-bit features."""

import numpy as np

from streamer.compiled import Bytes, Codes, Floats, Ints, kernel, kernel_part
from streamer.text.alphabet import DIGIT, LAST, SPACE, WIDE
from streamer.text.normalise import BLANK, DISGUISES

GROUPS = {"characters": 1, "words": 2, "bigrams": 4, "skip_bigrams": 8, "traits": 16}
CHARACTERS, WORDS, BIGRAMS, SKIP_BIGRAMS, TRAITS = GROUPS.values()
DISGUISED, COMMUNITY, UNACCENTED = 32, 64, 128

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
# A feature's lowest bit marks a whole word. Models index their weights by the highest bits.
WHOLE_WORD = np.uint64(1)
# An ideograph or syllable counts for this many letters of an n-gram.
WIDE_WIDTH = 3
_USUAL_GRAM = 4


@kernel_part
def extend(state: np.uint64, value: np.uint64) -> np.uint64:
    return (state ^ (state >> _HALF) ^ value) * MULTIPLIER


@kernel_part
def _seed(group: int) -> np.uint64:
    return np.uint64(group) * MULTIPLIER


@kernel_part
def _feature(state: np.uint64) -> np.uint64:
    return (state >> _HALF) & ~WHOLE_WORD


@kernel_part
def _is_ascii(text: Codes) -> bool:
    highest = np.uint32(0)
    for at in range(len(text)):
        highest |= text[at]
    return bool(highest < 128)


@kernel_part
def _characters(
    text: Codes, kinds: Bytes, shortest: int, longest: int, out: Codes, size: int
) -> int:
    if shortest == longest == _USUAL_GRAM and _is_ascii(text):
        # With no branch in it, the processor does several grams at once.
        grams = out[size : size + max(0, len(text) - _USUAL_GRAM + 1)]
        for start in range(len(grams)):
            state = _seed(CHARACTERS)
            for step in range(_USUAL_GRAM):
                state = extend(state, np.uint64(text[np.uint64(start + step)]))
            grams[start] = _feature(state)
        return size + len(grams)
    for start in range(len(text)):
        state, width = _seed(CHARACTERS), 0
        for at in range(start, len(text)):
            code = text[at]
            state = extend(state, np.uint64(code))
            width += WIDE_WIDTH if code > 127 and kinds[min(code, LAST)] == WIDE else 1
            if width >= shortest:
                out[size] = _feature(state)
                size += 1
                if width >= longest:
                    break
    return size


@kernel_part
def _split(text: Codes, kinds: Bytes, words: np.ndarray) -> int:
    """Fills `words` with their hashes, and returns how many there are. A word is a run of letters
    and digits, or any other single character but a blank. No branch here depends on the text."""
    count, word, is_in_word = 0, _seed(WORDS), False
    for code in text:
        kind = kinds[np.uint64(min(code, LAST))]
        goes_on, is_in_word = is_in_word & (kind >= DIGIT), kind >= DIGIT
        count -= goes_on
        words[np.uint64(count)] = word = extend(word if goes_on else _seed(WORDS), np.uint64(code))
        count += kind != SPACE
    return count


@kernel_part
def _words(words: np.ndarray, groups: int, out: Codes, size: int) -> int:
    last = before_last = phrase = _seed(WORDS)
    for word in words:
        if groups & WORDS:
            out[size] = _feature(word) | WHOLE_WORD
            size += 1
        if groups & BIGRAMS:
            out[size] = _feature(extend(extend(_seed(BIGRAMS), last), word))
            size += 1
        if groups & SKIP_BIGRAMS:
            out[size] = _feature(extend(extend(_seed(SKIP_BIGRAMS), before_last), word))
            size += 1
        last, before_last, phrase = word, last, extend(phrase, word)
    if groups & BIGRAMS:
        # One feature for the whole text, so that a short line of common words has a unique one.
        out[size] = _feature(phrase)
        size += 1
    return size


@kernel_part
def _traits(traits: Codes, out: Codes, size: int) -> int:
    state = _seed(TRAITS)
    for at in range(len(traits)):
        if traits[at] != BLANK:
            state = extend(state, np.uint64(traits[at]))
            if at + 1 == len(traits) or traits[at + 1] == BLANK:
                out[size] = _feature(state)
                size += 1
                state = _seed(TRAITS)
    return size


@kernel_part
def _keep_distinct(out: Codes, start: int, end: int, seen: Codes) -> int:
    """Drops repeated features. `seen` is an open-addressed hash set, where 0 is a free slot."""
    slots = 64
    while slots < 8 * (end - start):
        slots *= 2
    for slot in range(slots):
        seen[slot] = 0
    mask, size = np.uint64(slots - 1), start
    for feature in out[start:end]:
        place = (np.uint64(feature) >> np.uint64(1)) & mask
        while (seen[place] != 0) & (seen[place] != feature):
            place = (place + np.uint64(1)) & mask
        out[np.uint64(size)] = feature
        size += seen[place] != feature
        seen[place] = feature
    return size


@kernel_part
def _cross(out: Codes, start: int, end: int, community: np.uint32) -> int:
    """Adds each feature again, as the community's own. Those copies learn how its norms differ."""
    state = extend(_seed(COMMUNITY), np.uint64(community))
    for at in range(start, end):
        out[end + at - start] = _feature(extend(state, np.uint64(out[at])))
    return 2 * end - start


@kernel_part
def _write_both_ends(text: Codes, room: Codes) -> None:
    size = len(room)
    for at in range(size):
        room[at] = text[at if at < size - size // 3 else at + len(text) - size]


@kernel_part
def _write_unaccented(text: Codes, plain: Codes, room: Codes) -> int:
    """Returns its length, or 0 if it is the text itself. `room` may be the text's own array."""
    size, differs = 0, False
    for at in range(0 if _is_ascii(text) else len(text)):
        code = text[at]
        room[size] = new = plain[code] if code < LAST else code
        size, differs = size + (new != 0), differs | (new != code)
    return size if differs else 0


@kernel_part
def _text_features(
    text: Codes,
    kinds: Bytes,
    groups: int,
    shortest: int,
    longest: int,
    words: np.ndarray,
    out: Codes,
    size: int,
) -> int:
    if groups & CHARACTERS:
        size = _characters(text, kinds, shortest, longest, out, size)
    return _words(words[: _split(text, kinds, words)], groups, out, size)


@kernel
def hash_batch(
    text: Codes,
    spans: tuple[Ints, Ints, Ints],
    traits: Codes,
    trait_bounds: Ints,
    communities: Codes,
    style: Floats,
    kinds: Bytes,
    plain: Codes,
    groups: int,
    sizes: tuple[int, int, int],
) -> tuple[Codes, Ints]:
    """For each span: see `features.Spans`. One that is longer than `limit` gives its start and its
    end. One that has accents gives its features both with and without them."""
    (rows, starts, ends), (shortest, longest, limit) = spans, sizes
    count, per_character, most, room = len(rows), 2 * (longest - shortest + 4), 0, 0
    for span, row in enumerate(rows):
        trait_size = trait_bounds[row + 1] - trait_bounds[row] if groups & TRAITS else 0
        size = per_character * min(ends[span] - starts[span], limit) + trait_size + 3
        most, room = max(most, size), room + size * (2 if communities[row] else 1)
    out = np.empty(room, np.uint32)
    seen, copy = np.empty(16 * most + 64, np.uint32), np.empty(most, np.uint32)
    words, bounds = np.empty(most, np.uint64), np.zeros(count + 1, np.int64)
    for span, row in enumerate(rows):
        form = text[starts[span] : ends[span]]
        if len(form) > limit:
            _write_both_ends(form, copy[:limit])
            form = copy[:limit]
        size = _text_features(form, kinds, groups, shortest, longest, words, out, bounds[span])
        length = _write_unaccented(form, plain, copy) if groups & UNACCENTED else 0
        if length:
            size = _text_features(copy[:length], kinds, groups, shortest, longest, words, out, size)
        if groups & TRAITS:
            size = _traits(traits[trait_bounds[row] : trait_bounds[row + 1]], out, size)
        if groups & DISGUISED and style[row, DISGUISES]:
            out[size] = _feature(_seed(DISGUISED))
            size += 1
        size = _keep_distinct(out, bounds[span], size, seen)
        if communities[row]:
            size = _cross(out, bounds[span], size, communities[row])
        bounds[span + 1] = size
    return out[: bounds[count]], bounds
