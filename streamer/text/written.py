"""A text's words as they were written, for showing to people."""

from collections.abc import Iterator

import regex

from streamer.text.fonts import words_in_a_font

_DENSE = r"\p{Han}\p{Hiragana}\p{Katakana}"
_HAS_DENSE = regex.compile(f"[{_DENSE}]").search
_PIECE = regex.compile(
    rf"(?P<dense>[{_DENSE}]+)"
    rf"|(?<!\S)[^\W{_DENSE}](?: [^\W{_DENSE}]){{3,40}}(?!\w)|[^\s{_DENSE}]{{1,200}}"
)
_PUNCTUATION = ".,;:!?\"'，。！？\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
_BRACKETS = "()[]<>"
_HAS_MARKUP = regex.compile(r"\]\(|\||</|\[/").search


def placed_words(text: str) -> Iterator[tuple[str, int]]:
    """Each word, and where it starts. S p a c e d letters are one word. In Chinese and Japanese a
    word may start at any character, so every pair of them is one."""
    done = 0
    for word in words_in_a_font(text):
        if _HAS_DENSE(word[0]):  # Its characters only pass for Latin letters.
            yield from _pieces(text, done, word.start())
            yield word[0], word.start()
            done = word.end()
    yield from _pieces(text, done, len(text))


def _pieces(text: str, start: int, end: int) -> Iterator[tuple[str, int]]:
    for piece in _PIECE.finditer(text, start, end):
        written: str = piece[0]
        if piece["dense"]:
            for at in range(max(1, len(written) - 1)):
                yield written[at : at + 2], piece.start() + at
        elif word := written.strip(_PUNCTUATION + ("" if _HAS_MARKUP(written) else _BRACKETS)):
            yield word, piece.start() + written.index(word)


def words_of(text: str, limit: int = 3000) -> list[str]:
    """The distinct words at the start and the end."""
    if len(text) > limit:
        text = f"{text[: limit - limit // 3]} {text[-(limit // 3) :]}"
    return list(dict.fromkeys(word for word, _ in placed_words(text)))
