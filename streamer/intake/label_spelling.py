"""Reading a label cell: its spelling, its number or list, and whether it is a typo."""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from difflib import SequenceMatcher

from streamer.errors import Unreadable
from streamer.task import Given, label_key

_WHOLE_NUMBER = re.compile(r"(?:\+|(-))?0*(\d+)(?:[.,]0+)?(?:[eE]\+?0+)?")
_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?) ?(%?)")
_MISSING = re.compile(r"[?-]*|#?n/a|nan|-?inf|null|unlabell?ed|#[a-z/0]+[!?]")
_FLAGS = dict.fromkeys(("1", "true", "yes", "y", "x"), True) | dict.fromkeys(
    ("0", "false", "no", "n"), False
)


def tidy(label: str) -> str:
    """The label without padding, and a whole number in its shortest form."""
    number = _WHOLE_NUMBER.fullmatch(label.strip())
    return f"{number[1] or ''}{number[2]}" if number else " ".join(label.split())


def class_key(label: str) -> str:
    return label_key(tidy(label.rstrip(". ")))


def is_missing(label: str) -> bool:
    return _MISSING.fullmatch(class_key(label)) is not None


def as_flag(cell: str) -> bool | None:
    return _FLAGS.get(class_key(cell))


def as_number(cell: str) -> float | None:
    """With a decimal point or comma, or as a spreadsheet shows a percentage: 35% is 0.35."""
    number = _NUMBER.fullmatch(unicodedata.normalize("NFKC", cell).strip())
    return number and float(number[1].replace(",", ".")) / (100 if number[2] else 1)


def is_fraction(cell: str) -> bool:
    return not (as_number(cell) or 0.0).is_integer()


def split_labels(cell: str) -> list[str]:
    return [tidy(part) for part in re.split(r"[,;|]", cell) if part.strip()]


def parse_label(cell: str) -> Given:
    """One label, or a list or map in JSON or as pandas writes it."""
    if not cell.lstrip().startswith(("[", "{")):
        return tidy(cell)
    value = _literal(cell.strip())
    if isinstance(value, list) and all(isinstance(item, str | int | float) for item in value):
        return [tidy(str(item)) for item in value if str(item).strip()]
    if isinstance(value, dict):
        flags = {tidy(str(k)): as_flag(str(flag)) for k, flag in value.items() if flag is not None}
        if None not in flags.values():
            return {name: bool(flag) for name, flag in flags.items()}
    if value is None:
        return tidy(cell)
    raise Unreadable("`labels` must be a list of names, or a map of names to true or false")


def _literal(cell: str) -> object:
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def find_typos(counts: Counter[str], protected: Collection[str]) -> dict[str, str]:
    """Maps each very rare label to the common label that it nearly spells."""
    common = counts.most_common(256)
    typos = {}
    for rare, count in counts.items():
        near = [
            (-many, key)
            for key, many in common
            if many >= 3 * count and count <= max(2, many // 50) and _is_near(rare, key)
        ]
        if near and rare not in protected:
            typos[rare] = min(near)[1]
    return typos


def _is_near(rare: str, common: str) -> bool:
    # level1 and level2, A and B, and safe and unsafe are different on purpose.
    if len(common) < 3 or re.sub(r"\d", "", rare) == re.sub(r"\d", "", common):
        return False
    if abs(len(rare) - len(common)) > 1 and (rare.endswith(common) or common.endswith(rare)):
        return False
    if len(rare) == len(common):
        changed = sum(a != b for a, b in zip(rare, common, strict=True))
        if changed == 1 or (changed == 2 and sorted(rare) == sorted(common)):
            return True
    return abs(len(rare) - len(common)) <= 2 and SequenceMatcher(None, rare, common).ratio() >= 0.8
