"""From the labels that a file uses to a task, and to each label's truth in it."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from bootstrap.corpus.normal import check_none_is_normal, infer_normal, is_plainly_normal
from bootstrap.corpus.records import Hints
from bootstrap.corpus.spelling import (
    as_number,
    class_key,
    find_typos,
    is_fraction,
    is_missing,
    parse_label,
    split_labels,
    tidy,
)
from streamer.errors import Unreadable, UsageError
from streamer.task import MAX_CLASSES, Given, Kind, Task, Truth

NEEDS_THRESHOLD = (
    "the labels are scores, not classes: give --threshold X, and a score from X up becomes the "
    "label 1, and any other 0"
)
# A label on a single row is a stray remark or a total, unless such rows are this common.
_LONE_SHARE = 1 / 8


class Labels:
    """`cells` counts the rows under each label cell, so the order of the rows cannot matter."""

    def __init__(self, cells: Counter[str], hints: Hints, task: Task | None) -> None:
        self.notes: list[str] = []
        self.causes: dict[str, str] = {}
        self._cells = cells
        self._hints = hints
        self._check_for_scores(task)
        self._refused: dict[str, str] = {}
        self._given: dict[str, Given] = {}
        for cell in cells:
            try:
                self._given[cell] = parse_label(cell)
            except Unreadable as problem:
                self.causes[cell] = str(problem)
        self._multilabel = task.kind == "multilabel" if task else self._is_multilabel()
        self._drop_missing(lists_allowed=self._multilabel, task=task)
        if not (task or self._multilabel):
            for cell in self._joined_cells():
                self.causes[cell] = "several labels in one cell; --multi-label reads such cells"
                del self._given[cell]
        self.task = task or self._infer()
        self.truths = self._resolve()

    def _check_for_scores(self, task: Task | None) -> None:
        """Rules such as 1.2 are classes where a task or --order names them, or words abound."""
        named = {class_key(name) for name in (task.classes if task else self._hints.order)}
        cells = {cell: n for cell, n in self._cells.items() if not is_missing(cell)}
        numbers = {cell: n for cell, n in cells.items() if as_number(cell) is not None}
        fractions = [cell for cell in numbers if is_fraction(cell) and class_key(cell) not in named]
        if self._hints.multilabel or (task and task.kind == "multilabel"):
            fractions = [cell for cell in fractions if "," not in cell]
        if sum(map(numbers.__getitem__, fractions)) > 1 and sum(numbers.values()) > 0.9 * sum(
            cells.values()
        ):
            raise UsageError(
                f"{NEEDS_THRESHOLD}. If {fractions[0].strip()!r} is a class, give --order; "
                "if it is two, --multi-label"
            )

    def _is_multilabel(self) -> bool:
        if self._hints.multilabel or not all(isinstance(g, str) for g in self._given.values()):
            return True
        # An undecided "ham, spam", or a single slip, does not change the kind of task.
        joined = sum(self._cells[c] for c in self._joined_cells() if not self._names_normal(c))
        return joined >= max(2, self._cells.total() / 100)

    def _joined_cells(self) -> list[str]:
        """The cells that list several labels which other cells give alone."""
        if self._hints.order or self._hints.no_normal:
            return []
        alone = {class_key(cell) for cell in self._given}
        lists = {cell: split_labels(tidy(cell)) for cell in self._given}
        return [
            cell
            for cell, parts in lists.items()
            if len(parts) > 1 and all(class_key(part) in alone for part in parts)
        ]

    def _names_normal(self, cell: str) -> bool:
        return any(map(self._means_none, split_labels(tidy(cell))))

    def _drop_missing(self, lists_allowed: bool, task: Task | None) -> None:
        known = {class_key(name) for name in (task.classes if task else self._named_in_hints())}
        # Where normal is written out, as [] or as a word, an empty cell has not been labelled.
        blank_is_normal = lists_allowed and all(
            isinstance(given, str) and not self._names_normal(cell)
            for cell, given in self._given.items()
        )
        for cell, given in list(self._given.items()):
            unlabelled = isinstance(given, str) and is_missing(given)
            if unlabelled and class_key(cell) not in known and (given or not blank_is_normal):
                self.causes[cell] = "no label"
                del self._given[cell]
            elif lists_allowed and not isinstance(given, dict):
                parts = split_labels(cell) if isinstance(given, str) else given
                kept = known if task else set()
                self._given[cell] = [
                    part for part in parts if class_key(part) in kept or not self._means_none(part)
                ]

    def _means_none(self, label: str) -> bool:
        normal = self._hints.normal
        return class_key(label) == class_key(normal) if normal else is_plainly_normal(label)

    def _named_in_hints(self) -> list[str]:
        return [*self._hints.order, *filter(None, [self._hints.normal])]

    def _infer(self) -> Task:
        classes = self._classes()
        if not classes:
            cause = next(iter(self.causes.values()), "no row names a class")
            raise UsageError(f"found no labels to learn from: {cause}")
        if self._multilabel:
            return self._several(classes)
        if len(classes) == 1:
            raise UsageError(
                f"every usable row is labelled {classes[0][:50]!r}. Learning needs examples of "
                f"at least two labels: add a file, as LABEL=PATH if it has none{self._on_blanks()}"
            )
        return self._ordinal(classes) if self._hints.order else self._nominal(classes)

    def _on_blanks(self) -> str:
        blanks = self._cells[""]
        hint = f". If the {blanks:,} rows with no label are normal, give --multi-label"
        return hint if blanks else ""

    def _several(self, classes: list[str]) -> Task:
        if self._hints.order:
            raise UsageError("rows have several labels, so --order does not apply")
        if not (self._hints.no_normal or dict in map(type, self._given.values())):
            lists = Counter[tuple[str, ...]]()
            for cell, given in self._given.items():
                lists[tuple(given)] += self._cells[cell]
            check_none_is_normal(lists)
        self.notes.append(f"A multi-label task; normal is a row with none of: {_few(classes)}")
        return Task(kind="multilabel", classes=tuple(classes))

    def _classes(self) -> list[str]:
        spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for cell, given in self._given.items():
            for name in filter(class_key, [given] if isinstance(given, str) else given):
                spellings[class_key(name)][name] += self._cells[cell]
        if len(spellings) > 4 * MAX_CLASSES:
            raise _too_many(len(spellings))
        counts = Counter({key: seen.total() for key, seen in spellings.items()})
        names = {key: _commonest(seen) for key, seen in spellings.items()}
        spared = {class_key(name) for name in self._named_in_hints()}
        for key, meant in find_typos(counts, spared).items():
            self._refused[key] = f"the label {names[key]!r} looks like a typo for {names[meant]!r}"
        lone = {key for key, count in counts.items() if count == 1} - spared
        strays = len(lone) <= counts.total() * _LONE_SHARE and len(counts) - len(lone) > 1
        if strays and not self._multilabel:
            for key in lone:
                self._refused.setdefault(key, f"no other row has the label {names[key][:50]!r}")
        kept = sorted(names.keys() - self._refused.keys(), key=_numbers_first)
        if len(kept) > MAX_CLASSES:
            raise _too_many(len(kept))
        return [names[key] for key in kept]

    def _ordinal(self, classes: list[str]) -> Task:
        found = {class_key(name): name for name in classes}
        keys = [class_key(name) for name in self._hints.order]
        if left_out := [name for key, name in found.items() if key not in keys]:
            raise UsageError(f"--order leaves out these labels: {_few(left_out)}")
        order = [found.get(class_key(name), tidy(name)) for name in self._hints.order]
        normal = None if self._hints.no_normal else order[0]
        self.notes.append(f"An ordinal task: {' < '.join(order)}")
        return Task(kind="ordinal", classes=tuple(order), normal=normal)

    def _nominal(self, classes: list[str]) -> Task:
        normal = None
        if self._hints.normal is not None:
            normal = next((c for c in classes if class_key(c) == class_key(self._hints.normal)), "")
            if not normal:
                raise UsageError(
                    f"--normal {self._hints.normal!r} is none of the labels: {_few(classes)}"
                )
        elif not self._hints.no_normal:
            try:
                normal = infer_normal(classes)
            except UsageError as problem:
                raise UsageError(f"{problem}{self._on_blanks()}") from None
            self.notes.append(
                f"The normal label is {normal!r} (change it with --normal)"
                if normal
                else f"None of the {len(classes)} labels looks normal, so this is a routing task "
                "that flags nothing (name one with --normal)"
            )
        kind: Kind = "binary" if len(classes) == 2 else "multiclass"
        ordered = sorted(classes, key=lambda name: name != normal)
        return Task(kind=kind, classes=tuple(ordered), normal=normal)

    def _resolve(self) -> dict[str, Truth]:
        spellings = {class_key(name): name for name in self.task.classes}
        if self._hints.threshold is not None and self.task.kind == "binary" and self.task.normal:
            normal_first = sorted(self.task.classes, key=self.task.is_flagged)
            spellings = dict(zip("01", normal_first, strict=True)) | spellings

        def spell(name: str) -> str:
            if class_key(name) in self._refused:
                raise Unreadable(self._refused[class_key(name)])
            return spellings.get(class_key(name), name)

        truths = {}
        for cell, given in self._given.items():
            try:
                if isinstance(given, dict):
                    spelt: Given = {spell(name): flag for name, flag in given.items()}
                else:
                    spelt = spell(given) if isinstance(given, str) else list(map(spell, given))
                truths[cell] = self.task.resolve(spelt)
            except Unreadable as problem:
                self.causes[cell] = str(problem)
        return truths


def _commonest(spellings: Counter[str]) -> str:
    """Ties go to lower case."""
    return max(spellings, key=lambda name: (spellings[name], name))


def _numbers_first(key: str) -> tuple[float, str]:
    return (float(key), key) if key.removeprefix("-").isdecimal() else (float("inf"), key)


def _few(labels: Iterable[str]) -> str:
    names = [name[:50] for name in labels]
    return ", ".join(names[:20]) + (f" and {len(names) - 20} more" if len(names) > 20 else "")


def _too_many(count: int) -> UsageError:
    return UsageError(
        f"found {count:,} different labels, and a task has at most {MAX_CLASSES}. "
        "Check --label-column, or give --multi-label if a cell holds several"
    )
