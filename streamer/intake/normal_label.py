"""Which label means that nothing is wrong."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from streamer.errors import UsageError
from streamer.intake.label_spelling import class_key, is_missing

# With more classes than this, and none plainly normal, the task is taken for routing.
FEW_CLASSES = 5

_NORMAL = frozenset(
    {"ham", "none", "ok", "okay", "clean", "safe", "normal", "benign", "legit", "legitimate"}
    | {"innocent", "harmless", "acceptable", "appropriate", "allow", "allowed", "neither"}
    | {"notspam", "nonspam", "nospam"}
)
# These mean normal only among a few classes. Among many they may be topic 0, or the intent "no".
# Taggers write O for "outside any class".
_MAYBE_NORMAL = frozenset({"0", "false", "no", "not", "o", "good", "inbox", "approved", "civil"})
_YES_OR_NO = ({"0", "1"}, {"false", "true"}, {"no", "yes"}, {"n", "y"})
_NEGATION = re.compile(r"(?:(?i:not|non|no)[\s_-]+|(?:[Nn]ot|[Nn]on)(?=[A-Z]))(.+)")


def is_plainly_normal(label: str) -> bool:
    return class_key(label) in _NORMAL


def is_usual_label(label: str) -> bool:
    key = class_key(label)
    return key in _NORMAL or key in _MAYBE_NORMAL or key in ("spam", "junk", "true", "yes")


def are_verdicts(values: Iterable[str]) -> bool:
    """Whether these values can only be labels. `none`, or 0, 1 and 2, could be anything."""
    counts = Counter(value for value in values if not is_missing(value))
    labels = [label for label, count in counts.items() if count > 1] or list(counts)
    keys = set(map(class_key, labels))
    if keys and any(keys <= pair for pair in _YES_OR_NO):
        return True
    negated = (_NEGATION.fullmatch(label) for label in labels)
    has_both = any(negation and class_key(negation[1]) in keys for negation in negated)
    return has_both or not keys.isdisjoint({"spam", *_NORMAL} - {"none", "neither"})


def asks_if_normal(column: str) -> bool:
    """Whether a yes in a column of this name, such as `is_safe`, means that nothing is wrong."""
    name = re.sub(r"^(?:(?i:is)[\s_-]+|[Ii]s(?=[A-Z]))", "", column.strip(" ?"))
    return class_key(name) in ("keep", "valid", "fine") or _is_normal(name, set())


def check_for_unnamed_normal(rows: Counter[tuple[str, ...]]) -> None:
    """`rows` counts each list of labels. If no list is empty, some label may mean normal."""
    if () in rows:
        return
    joined = {class_key(name) for names in rows if len(names) > 1 for name in names}
    for names, count in rows.most_common():
        if joined and class_key(names[0]) not in joined and count >= max(10, rows.total() / 10):
            raise UsageError(
                f"every row has a label, and {names[0][:50]!r} never stands beside another. "
                "If it marks a normal message, name it with --normal; "
                "if not, give --multi-label --no-normal"
            )


def infer_normal(classes: Sequence[str]) -> str | None:
    """None for a routing task."""
    keys = {class_key(name) for name in classes}
    found = [name for name in classes if _is_normal(name, keys)]
    if len(found) == 1:
        return found[0]
    if not found and len(classes) > FEW_CLASSES:
        return None
    raise UsageError(
        f"cannot tell which of the labels {', '.join(found or classes)} marks a normal message. "
        "Name it with --normal, or give --no-normal to sort messages without flagging any"
    )


def _is_normal(label: str, keys: set[str]) -> bool:
    key, few = class_key(label), len(keys) <= FEW_CLASSES
    if key == "0":
        # Numbered classes come in any order: one much-used data set has 0 for hate speech.
        return keys <= {"0", "1"}
    if key in _NORMAL or (few and key in _MAYBE_NORMAL):
        return True
    negation = _NEGATION.fullmatch(label)
    if negation:
        denied = class_key(negation[1])
        return (few or denied in keys) and denied not in _NORMAL | _MAYBE_NORMAL
    return key[:3] in ("not", "non") and key[3:] in keys - _NORMAL - _MAYBE_NORMAL
