"""Charsets, named and read as mail clients name and read them."""

import codecs
import re
from contextlib import suppress
from encodings.aliases import aliases
from functools import cache, lru_cache
from typing import cast

import webencodings

_PUNCTUATION = re.compile(r"[^a-z0-9]")
_CODE_PAGE = re.compile(r"\A(?:windows|win|mswin|ms|dos|ibm|cp)+0*(?=\d)")
_SHIFTED_OUT = re.compile(rb"\x0e([ -_]*+)\x0f?")
_TO_KATAKANA = bytes.maketrans(bytes(range(0x21, 0x60)), bytes(range(0xA1, 0xE0)))
_EURO_SIGNS = {"gb18030": b"\x80", "big5hkscs": b"\xa3\xe1"}
_BYTE_ORDER_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

# Senders name a standard and write their vendor's larger set.
_SUPERSETS = {
    "ascii": "cp1252", "latin_1": "cp1252", "iso8859_9": "cp1254", "iso8859_11": "cp874",
    "tis_620": "cp874", "shift_jis": "cp932", "euc_kr": "cp949", "big5": "big5hkscs",
    "gb2312": "gb18030", "gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext",
    "iso2022_jp_1": "iso2022_jp_ext",
}  # fmt: skip
_NOT_CHARSETS = {"mbcs", "rot_13", *(name for name in aliases.values() if name.endswith("_codec"))}
_CODECS_WITH_NO_ALIAS = (
    "cp720", "cp737", "cp856", "cp874", "koi8_t", "mac_arabic", "mac_croatian", "mac_farsi",
    "mac_romanian",
)  # fmt: skip
# Names from Windows, Java and PHP that neither browsers nor Python know.
_OTHER_NAMES = {
    "iso2022_jp": ("cp50220", "cp50221", "cp50222", "iso2022jpms", "jis"),
    "euc_jp": ("cp51932", "cp20932", "eucjpms", "eucjpwin", "euc"),
    "cp932": ("sjiswin", "cswindows31j", "mscp932"),
    "cp949": ("cp51949", "ksc56011992"),
    "gb18030": ("cp54936", "csgbk", "cngb"),
    "koi8_r": ("cp20866",),
    "mac_latin2": ("macce",),
    "utf_7": ("cp65000", "unicode20utf7", "csunicode11utf7"),
}


def from_utf16(raw: bytes) -> bytes:
    """A file that was saved as UTF-16, in UTF-8. Any other stays as it is."""
    return raw.decode("utf-16", "replace").encode() if raw.startswith(_BYTE_ORDER_MARKS) else raw


def decode(content: bytes, charset: str) -> str:
    """Never raises. An unknown charset is read as Windows-1252."""
    # Bytes that are valid UTF-8 are hardly ever anything else, and a mail that travelled as a
    # JSON string is UTF-8 whatever its headers still say.
    if not content.isascii():
        with suppress(UnicodeDecodeError):
            return content.decode().removeprefix("\ufeff")
    codec = codec_of(charset) or "cp1252"
    if codec in ("cp1252", "utf_8") and content.isascii() and b"\x1b" not in content:
        return content.decode()  # the usual case, and much faster
    if content.startswith(codecs.BOM_UTF8):
        codec = "utf_8_sig"
    elif content.startswith(_BYTE_ORDER_MARKS) and not codec.startswith("utf_32"):
        codec = "utf_16"
    elif codec == "cp1252" and b"\x1b$B" in content:
        codec = "iso2022_jp_ext"  # Japanese mail often names no charset, above all for a subject
    if codec.startswith("iso2022_jp"):
        eight_bit = _SHIFTED_OUT.sub(lambda run: run[1].translate(_TO_KATAKANA), content)
        try:
            return eight_bit.decode(codec, "windows-jis")
        except RuntimeError:  # iso2022_jp_2 raises this on a shift to a set that it lacks
            return eight_bit.decode("iso2022_jp_ext", "windows-jis")
    is_extended = codec == "euc_jp" or codec in _EURO_SIGNS
    return content.decode(codec, "windows-extras" if is_extended else "replace")


@lru_cache(maxsize=1024)
def codec_of(charset: str) -> str | None:
    """Python's name for it, whatever its case, punctuation, `x-` or word for a code page."""
    known, key = _codecs(), _key(charset)
    codec = known.get(key) or known.get(_key(key.removeprefix("x")))
    return codec and _SUPERSETS.get(codec, codec)


def _key(charset: str) -> str:
    return _CODE_PAGE.sub("cp", _PUNCTUATION.sub("", charset.lower()))


@cache
def _codecs() -> dict[str, str]:
    """A closed list, since Python also has codecs, such as punycode, that take quadratic time."""
    names = aliases | {codec: codec for codec in (*aliases.values(), *_CODECS_WITH_NO_ALIAS)}
    known = {_key(name): codec for name, codec in names.items() if codec not in _NOT_CHARSETS}
    known |= {name: codec for codec, others in _OTHER_NAMES.items() for name in others}
    browsers = {}
    for label, name in webencodings.LABELS.items():
        # Browsers refuse a few old charsets, such as ISO-2022-KR, that some mail clients show.
        if name not in ("replacement", "x-user-defined"):
            codec = webencodings.PYTHON_NAMES.get(name, name)
            browsers[_key(label)] = known.get(_key(codec), codec)
    return known | browsers | {"userdefined": "cp1252"}


def _mend_iso_2022_jp(error: UnicodeError) -> tuple[str, int]:
    error = cast(UnicodeDecodeError, error)
    at = error.start
    first, *rest = error.object[at : at + 2]
    if 0xA1 <= first <= 0xDF:
        return chr(first - 0xA1 + 0xFF61), at + 1  # half-width katakana
    if first == 0x20:
        return " ", at + 1
    is_pair = (error.end - at == 2 and 0x21 <= first <= 0x7E) or 0x93 <= first <= 0x97
    if is_pair and rest and 0x21 <= rest[0] <= 0x7E:
        return _windows_character(first - 0x21, rest[0] - 0x21), at + 2
    return "\ufffd", at + 1


def _mend_others(error: UnicodeError) -> tuple[str, int]:
    """Reads the characters that Windows has added to a charset, and replaces other damage."""
    error = cast(UnicodeDecodeError, error)
    at = error.start
    pair = error.object[at : at + 2]
    if error.encoding == "euc_jp" and len(pair) == 2 and 0xA1 <= min(pair) <= max(pair) <= 0xFE:
        return _windows_character(pair[0] - 0xA1, pair[1] - 0xA1), at + 2
    if (euro := _EURO_SIGNS.get(error.encoding)) and pair.startswith(euro):
        return "€", at + len(euro)
    return "\ufffd", error.end


@cache
def _windows_character(row: int, cell: int) -> str:
    """NEC and IBM filled empty rows of JIS X 0208, with ① and 髙 among others. Python has them
    only in Windows' Shift JIS, which holds two rows under each lead byte."""
    lead, trail = divmod(row * 94 + cell, 188)
    pair = lead + (0x81 if lead < 0x1F else 0xC1), trail + (0x40 if trail < 0x3F else 0x41)
    return bytes(pair).decode("cp932", "replace")[0]


codecs.register_error("windows-jis", _mend_iso_2022_jp)
codecs.register_error("windows-extras", _mend_others)
