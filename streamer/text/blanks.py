"""Collapsing white space, without making a string of every word."""

import numpy as np

from streamer.compiled import kernel

# By code point, as `str.split` and `re` see it. The last entry stands for all higher ones.
IS_BLANK = np.array([chr(code).isspace() for code in range(0x3002)])
_WIDE_BLANKS = [chr(code) for code in IS_BLANK.nonzero()[0] if code > 127]
_SPACE = ord(" ")


def collapse(text: str) -> str:
    """The same as `" ".join(text.split())`."""
    if not text.isascii():
        for blank in _WIDE_BLANKS:
            text = text.replace(blank, " ")
    utf8 = bytearray(text, "utf-8", "surrogatepass")
    del utf8[_collapse(utf8) :]
    return utf8.decode("utf-8", "surrogatepass")


@kernel
def _collapse(utf8: bytearray) -> int:
    """In place. Returns the new length."""
    size, follows_blank = 0, True
    for byte in utf8:
        is_blank = IS_BLANK[byte] & (byte < 128)
        utf8[size] = _SPACE if is_blank else byte
        size += not (is_blank & follows_blank)
        follows_blank = is_blank
    return size - (follows_blank and size > 0)
