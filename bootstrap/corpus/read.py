"""Reading all the sources into one corpus."""

import math
from collections import Counter, deque
from collections.abc import Callable, Sequence
from itertools import chain

from bootstrap.corpus.labels import Labels
from bootstrap.corpus.records import Corpus, Hints, Skipped
from bootstrap.corpus.sources import Reader
from streamer.errors import UsageError
from streamer.intake.label_spelling import class_key
from streamer.store.labels.seed_rows import Row
from streamer.task import MAX_CLASSES, Task

_NO_HINTS = Hints()
_PROGRESS_STEP = 1000


def read_corpus(
    sources: Sequence[str],
    hints: Hints = _NO_HINTS,
    task: Task | None = None,
    progress: Callable[[int], None] | None = None,
) -> Corpus:
    """Each source is PATH or LABEL=PATH. `progress` is told how many rows were read so far."""
    _check_hints(hints)
    if task:
        _check_agreement(hints, task)
    reader = Reader(hints, notes=[])
    found: deque[Row | Skipped] = deque()
    for item in chain.from_iterable(map(reader.read, sources)):
        found.append(item)
        if progress and len(found) % _PROGRESS_STEP == 0:
            progress(len(found))
    if progress:
        progress(len(found))
    cells = Counter(str(item.truth) for item in found if isinstance(item, Row))
    if not cells:
        raise _nothing_usable([item for item in found if isinstance(item, Skipped)])
    try:
        labels = Labels(cells, hints, task)
    except UsageError as problem:
        raise UsageError(". ".join(filter(None, [str(problem), reader.first_table]))) from None
    corpus = Corpus([], labels.task, [], reader.notes + labels.notes)
    # Popped one by one, so that the corpus is never in memory twice.
    while found:
        item = found.popleft()
        if isinstance(item, Skipped):
            corpus.skipped.append(item)
        elif (truth := labels.truths.get(str(item.truth))) is None:
            corpus.skipped.append(Skipped(item.where, labels.causes[str(item.truth)]))
        else:
            corpus.rows.append(item if truth == item.truth else item._replace(truth=truth))
    if not corpus.rows:
        raise _nothing_usable(corpus.skipped)
    return corpus


def _check_hints(hints: Hints) -> None:
    if hints.normal is not None and hints.no_normal:
        raise UsageError("give --normal or --no-normal, not both")
    if hints.threshold is not None and not math.isfinite(hints.threshold):
        raise UsageError("--threshold takes a number, such as 0.5")
    if not hints.order:
        return
    if hints.multilabel:
        raise UsageError("give --order or --multi-label, not both")
    keys = [class_key(name) for name in hints.order]
    if not 2 <= len(keys) <= MAX_CLASSES or "" in keys or len(set(keys)) < len(keys):
        raise UsageError(f"--order takes 2 to {MAX_CLASSES} different labels, mildest first")
    if hints.normal is not None and class_key(hints.normal) != keys[0]:
        raise UsageError("the --normal label must come first in --order")


def _check_agreement(hints: Hints, task: Task) -> None:
    classes = {class_key(name): now for name, now in task.names.items()}
    normal_key, order = class_key(hints.normal or ""), task.classes if task.is_ordinal else ()
    given_order = tuple(dict.fromkeys(classes.get(class_key(name)) for name in hints.order))
    # In a multi-label task, any word that is not a class may stand for the empty list.
    is_wrong_normal = classes.get(normal_key, normal_key) != (task.normal or "")
    if task.is_multilabel:
        is_wrong_normal = normal_key in classes
    clashes = {
        "--normal": hints.normal is not None and is_wrong_normal,
        "--no-normal": hints.no_normal and task.normal is not None,
        "--order": bool(hints.order) and given_order != order,
        "--multi-label": hints.multilabel and not task.is_multilabel,
    }
    for flag in filter(clashes.get, clashes):
        normal = f"the normal label {task.normal!r}" if task.normal else "no normal label"
        raise UsageError(
            f"{flag} contradicts the existing task, which is {task.kind} with {normal}. "
            "To start again, take back every label (`streamer labels undo --seed FILE`), or seed "
            "a new store with another --state or STREAMER_STORE"
        )


def _nothing_usable(skipped: Sequence[Skipped]) -> UsageError:
    if not skipped:
        return UsageError("found no rows to read")
    first = f"{skipped[0].where}: {skipped[0].cause}"
    return UsageError(f"no row is usable ({len(skipped):,} skipped). The first, {first}")
