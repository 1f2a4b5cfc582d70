"""Reading all the sources into one corpus."""

import math
from collections import Counter, deque
from collections.abc import Callable, Sequence

from bootstrap.corpus.labels import Labels
from bootstrap.corpus.records import Corpus, Entry, Hints, Row, Skipped
from bootstrap.corpus.sources import Reader, full_path
from bootstrap.corpus.spelling import class_key
from streamer.errors import UsageError
from streamer.events import as_name, storable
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
    files: list[tuple[str, deque[Entry | Skipped]]] = []
    count = 0
    for source in sources:
        entries: deque[Entry | Skipped] = deque()
        files.append((full_path(source), entries))
        for entry in reader.read(source):
            entries.append(entry)
            count += 1
            if progress and count % _PROGRESS_STEP == 0:
                progress(count)
    if progress:
        progress(count)
    cells = Counter(e.label for _, entries in files for e in entries if isinstance(e, Entry))
    if not cells:
        raise _nothing_usable(
            [e for _, entries in files for e in entries if isinstance(e, Skipped)]
        )
    try:
        labels = Labels(cells, hints, task)
    except UsageError as problem:
        raise UsageError(". ".join(filter(None, [str(problem), reader.first_table]))) from None
    corpus = Corpus([], labels.task, [], reader.notes + labels.notes)
    # Entries are let go one by one, so that the corpus is never held twice.
    for path, entries in files:
        while entries:
            _add(entries.popleft(), path, labels, corpus)
    if not corpus.rows:
        raise _nothing_usable(corpus.skipped)
    return corpus


def _add(entry: Entry | Skipped, path: str, labels: Labels, corpus: Corpus) -> None:
    if isinstance(entry, Skipped):
        corpus.skipped.append(entry)
    elif entry.label in labels.causes:
        corpus.skipped.append(Skipped(entry.where, labels.causes[entry.label]))
    else:
        id, document, label, author, where, automatic, channel, timestamp = entry
        # PostgreSQL cannot hold a NUL, which fixed-width exports leave.
        if "\0" in document.text:
            document = document._replace(text=storable(document.text))
        id, author = id and as_name(id), author and as_name(author)
        truth, sent = labels.truths[label], (channel and as_name(channel), timestamp)
        corpus.rows.append(Row(id, document, truth, author, where, path, automatic, *sent))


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
    order = list(map(class_key, task.classes)) if task.kind == "ordinal" else []
    given = class_key(hints.normal or "")
    clashes = {
        # In a multi-label task, any word that is no class may stand for the empty list.
        "--normal": given in map(class_key, task.classes)
        if task.kind == "multilabel"
        else hints.normal is not None and given != class_key(task.normal or ""),
        "--no-normal": hints.no_normal and task.normal is not None,
        "--order": bool(hints.order) and list(map(class_key, hints.order)) != order,
        "--multi-label": hints.multilabel and task.kind != "multilabel",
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
    where, cause = skipped[0]
    return UsageError(f"no row is usable ({len(skipped):,} skipped). The first, {where}: {cause}")
