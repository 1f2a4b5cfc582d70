"""Text that is stored backwards: under right-to-left controls, or upside down."""

import re

import regex
from bidi import get_display

from streamer.text.letters import named

REORDERING = r"[\u061c\u200f\u202b\u202d\u202e\u2067\u2068]"
_REORDERS, _OVERRIDES = regex.compile(REORDERING).search, regex.compile(r"[\u202d\u202e]").search
_RIGHT_TO_LEFT = r"[^\P{Bidi_Class=R}\p{Cf}]|[^\P{Bidi_Class=AL}\p{Cf}]"
_RIGHT_TO_LEFT_RUN = regex.compile(rf"(?:{_RIGHT_TO_LEFT})(?:\P{{L}}{{0,9}}(?:{_RIGHT_TO_LEFT}))*+")
_FORMATTING, _WORD = regex.compile(r"\p{Cf}+"), regex.compile(r"\p{L}+")
# The algorithm takes quadratic time in a paragraph's controls, so a long line is taken in pieces.
_LINE = regex.compile(r".{1,4000}")

_TURNED_NAME = r"(?:LATIN \w+ LETTER TURNED|TURNED (?:SANS-SERIF )?CAPITAL) ([A-Z])"
# Those that Unicode names so, each with the letter that it is the right way up.
TURNED = {c: name[1].lower() if c.islower() else name[1] for c, name in named(_TURNED_NAME).items()}
_HAS_TURNED = re.compile(f"[{''.join(TURNED)}]").search
# Unicode has no turned form of these, so the characters of that shape stand in.
_STAND_INS = dict(
    zip(
        "qbdpnuɔɟƃᵷɓɾıןʃꞁ∀ᗺƆᗡƎſꓘ⋊˥ԀΌꝹꓤᴚ⊥┴∩ΛMW¡¿˙‾⅋ƖᄅƐㄣϛㄥ96(),'",
        "bqpduncfgggjilllABCDEJKKLPQQRRTTUVWM!?._&12345769)(',",
        strict=True,
    )
)
_UPRIGHT = str.maketrans(_STAND_INS | TURNED)
# A word with one of these letters is the right way up.
_NEVER_UPSIDE_DOWN = frozenset("acefghijkrtvy")
_TOKEN = regex.compile(r"\S+|\n")


def as_displayed(text: str) -> tuple[str, int]:
    """Each line in the order that it is read in, and how many lines that changed."""
    changed = 0

    def reorder(match: regex.Match) -> str:
        nonlocal changed
        line: str = match[0]
        has_own_direction = _RIGHT_TO_LEFT_RUN.search(line)
        if not (_OVERRIDES(line) if has_own_direction else _REORDERS(line)):
            return line
        shown = _FORMATTING.sub("", get_display(line, base_dir="L"))
        shown = _RIGHT_TO_LEFT_RUN.sub(lambda run: run[0][::-1], shown)
        before, after = _WORD.findall(_FORMATTING.sub("", line)), _WORD.findall(shown)
        if before == after or (has_own_direction and sorted(before) == sorted(after)):
            return line
        changed += 1
        return str(shown)

    return (_LINE.sub(reorder, text), changed) if _REORDERS(text) else (text, 0)


def upright(text: str) -> str:
    return text[::-1].translate(_UPRIGHT)


def turn_upright(text: str) -> tuple[str, int]:
    """Turns each run of upside-down words, and returns how many runs there were."""
    if not _HAS_TURNED(text):
        return text, 0
    pieces, done = [], 0
    for start, end in _possible_runs(text):
        odd = {letter for letter in text[start:end] if ord(letter) in _UPRIGHT}
        odd -= set(map(chr, range(128)))
        # Several languages of Africa write ǝ and ɔ.
        if len(odd) > 1 and odd & TURNED.keys() - {"ǝ"}:
            pieces += [text[done:start], upright(text[start:end])]
            done = end
    return "".join([*pieces, text[done:]]), len(pieces) // 2


def _possible_runs(text: str) -> list[list[int]]:
    """The spans of the runs of words that have no letter that is the right way up."""
    runs: list[list[int]] = []
    is_open = False
    for token in _TOKEN.finditer(text):
        foreign = (c for c in token[0] if c > "\x7f" and c.isalpha() and ord(c) not in _UPRIGHT)
        is_phonetic = token[0][0] in "/[" and token[0].rstrip(".,")[-1:] in "/]"
        if (
            token[0] == "\n"
            or is_phonetic
            or not _NEVER_UPSIDE_DOWN.isdisjoint(token[0])
            or any(foreign)
        ):
            is_open = False
        elif is_open:
            runs[-1][1] = token.end()
        else:
            runs.append(list(token.span()))
            is_open = True
    return runs
