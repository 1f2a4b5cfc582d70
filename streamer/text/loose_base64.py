"""Reading base64 that a strict decoder refuses."""

import binascii
import re

FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_BASE64_RUN = re.compile(rb"([^=]*)(=*)")
_UPPER_CASE = bytes(range(ord("A"), ord("Z") + 1))
_NOT_BASE64 = bytes(b for b in range(256) if not (bytes([b]).isalnum() or b in b"+/="))


def salvage_base64(body: bytes) -> bytes:
    """Decode base64 that has stray characters or padding. Paragraphs of plain words, such as a
    list's footer or a body that was never encoded, are kept as they are."""
    content = []
    digits = bytearray()
    for paragraph in body.split(b"\n\n"):
        if _is_prose(paragraph):
            content += [decode_digits(digits), b"\n", paragraph, b"\n"]
            digits.clear()
            continue
        for run in _BASE64_RUN.finditer(paragraph.translate(None, _NOT_BASE64)):
            digits += run[1]
            if 0 < -len(digits) % 4 <= min(len(run[2]), 2):
                content.append(decode_digits(digits))
                digits.clear()
    return b"".join(content) + decode_digits(digits)


def decode_digits(digits: bytes | bytearray) -> bytes:
    """With no padding. One digit left over is less than a byte, and is dropped."""
    return binascii.a2b_base64((digits[:-1] if len(digits) % 4 == 1 else digits) + b"==")


def _is_prose(paragraph: bytes) -> bool:
    """Base64 mixes the two cases about evenly, and words do not."""
    if b" " not in paragraph.strip():
        return False
    upper = len(paragraph) - len(paragraph.translate(None, _UPPER_CASE))
    lower = len(paragraph) - len(paragraph.translate(None, _UPPER_CASE.lower()))
    return min(upper, lower) * 5 <= upper + lower
