"""Which names of files are text. That of a picture, a film or a sound says nothing of it, and
`image.png` would become a spam word."""

import re

from streamer.intake.presets.fields import string

_MEDIA_TYPES = "image/", "video/", "audio/"
_MEDIA_ENDING = re.compile(
    r"\.(?:a?png|jpe?g|jfif|jxl|gifv?|web[pm]|avif|hei[cf]|bmp|tiff?|svg|ico|tgs|lottie"
    r"|mp[34]|m4[av]|mov|mkv|avi|wmv|flv|mpe?g|3gp|og[agv]|opus|wav|flac|aac|amr|aiff?|wma)\Z",
    re.IGNORECASE,
)


def is_media_name(name: str) -> bool:
    return _MEDIA_ENDING.search(name[-8:]) is not None and "/" not in name and "\n" not in name


def file_name(name: object, content_type: object = None) -> str:
    """The name, if it counts as text."""
    text = string(name)
    return "" if string(content_type).startswith(_MEDIA_TYPES) or is_media_name(text) else text


def alt_text(description: object, name: object = None) -> str:
    """A file's description, unless a client has filled it in with the file's name."""
    text, name = string(description), string(name)
    is_name = text in (name, name.rpartition(".")[0]) or (is_media_name(text) and " " not in text)
    return "" if is_name else text
