"""Infers a task from the label cells, and finds what each cell means in that task."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from bootstrap.corpus.records import Hints
from streamer.errors import Unreadable, UsageError
from streamer.intake.label_spelling import (
    as_number,
    class_key,
    find_typos,
    is_fraction,
    is_missing,
    parse_label,
    split_labels,
    tidy,
)
from streamer.intake.normal_label import check_for_unnamed_normal, infer_normal, is_plainly_normal
from streamer.task import MAX_CLASSES, Given, Task, Truth

NEEDS_THRESHOLD = (
    "the labels are scores, not classes: give --threshold X, and a score from X up becomes the "
    "label 1, and any other 0"
)
# A label that only one row has is taken for a stray remark, unless such rows are this common.
_MAX_STRAY_SHARE = 1 / 8


class Labels:
    """`cells` counts the rows that have each label cell, so the rows' order cannot matter.

    Each cell ends up either in `truths` or, with the reason for skipping it, in `causes`.
    """

    def __init__(self, cells: Counter[str], hints: Hints, task: Task | None) -> None:
        self.notes: list[str] = []
        self.causes: dict[str, str] = {}
        self._cells = cells
        self._hints = hints
        self._check_for_scores(task)
        self._rejected: dict[str, str] = {}
        self._given: dict[str, Given] = {}
        for cell in cells:
            try:
                self._given[cell] = parse_label(cell)
            except Unreadable as problem:
                self.causes[cell] = str(problem)
        self._multilabel = task.is_multilabel if task else self._is_multilabel()
        self._drop_missing_and_normal(task)
        if not (task or self._multilabel):
            for cell in self._joined_cells():
                self.causes[cell] = "several labels in one cell; --multi-label reads such cells"
                del self._given[cell]
        self.task = task or self._infer()
        self.truths = self._resolve()

    def _check_for_scores(self, task: Task | None) -> None:
        """Numbers such as 1.2 are classes only if they are named, or other labels are words."""
        named = {class_key(name) for name in (task.names if task else self._hints.order)}
        present = [cell for cell in self._cells if not is_missing(cell)]
        numbers = [cell for cell in present if as_number(cell) is not None]
        fractions = [cell for cell in numbers if is_fraction(cell) and class_key(cell) not in named]
        if self._hints.multilabel or (task and task.is_multilabel):
            fractions = [cell for cell in fractions if "," not in cell]
        if self._rows(fractions) > 1 and self._rows(numbers) > 0.9 * self._rows(present):
            raise UsageError(
                f"{NEEDS_THRESHOLD}. If {fractions[0].strip()!r} is a class, give --order; "
                "if it is two, --multi-label"
            )

    def _rows(self, cells: Iterable[str]) -> int:
        return sum(self._cells[cell] for cell in cells)

    def _is_multilabel(self) -> bool:
        if self._hints.multilabel or not all(isinstance(g, str) for g in self._given.values()):
            return True
        # An undecided "ham, spam", or a single mistake, does not change the kind of task.
        joined = self._rows(
            cell for cell in self._joined_cells() if not self._has_normal_word(cell)
        )
        return joined >= max(2, self._cells.total() / 100)

    def _joined_cells(self) -> list[str]:
        """The cells, such as `insult;threat`, whose parts are each a label in other cells."""
        if self._hints.order or self._hints.no_normal:
            return []
        alone = {class_key(cell) for cell in self._given}
        lists = {cell: split_labels(tidy(cell)) for cell in self._given}
        return [
            cell
            for cell, parts in lists.items()
            if len(parts) > 1 and all(class_key(part) in alone for part in parts)
        ]

    def _has_normal_word(self, cell: str) -> bool:
        return any(map(self._is_normal_word, split_labels(tidy(cell))))

    def _drop_missing_and_normal(self, task: Task | None) -> None:
        known = {class_key(name) for name in (task.names if task else self._named_in_hints())}
        # Where normal is written out, as [] or as a word, an empty cell has not been labelled.
        blank_is_normal = self._multilabel and all(
            isinstance(given, str) and not self._has_normal_word(cell)
            for cell, given in self._given.items()
        )
        for cell, given in list(self._given.items()):
            unlabelled = isinstance(given, str) and is_missing(given)
            if unlabelled and class_key(cell) not in known and (given or not blank_is_normal):
                self.causes[cell] = "no label"
                del self._given[cell]
            elif self._multilabel and not isinstance(given, dict):
                parts = split_labels(cell) if isinstance(given, str) else given
                kept = known if task else set()
                self._given[cell] = [
                    part
                    for part in parts
                    if class_key(part) in kept or not self._is_normal_word(part)
                ]

    def _is_normal_word(self, label: str) -> bool:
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
            return self._multilabel_task(classes)
        if len(classes) == 1:
            raise UsageError(
                f"every usable row is labelled {classes[0][:50]!r}. Learning needs examples of "
                f"at least two labels: add a file, as LABEL=PATH if it has none{self._advice()}"
            )
        return self._ordinal_task(classes) if self._hints.order else self._unordered_task(classes)

    def _advice(self) -> str:
        """An ending for errors that a sheet with only its violations labelled would cause."""
        blanks = self._cells[""]
        hint = f". If the {blanks:,} rows with no label are normal, give --multi-label"
        return hint if blanks else ""

    def _multilabel_task(self, classes: list[str]) -> Task:
        if self._hints.order:
            raise UsageError("rows have several labels, so --order does not apply")
        if not (self._hints.no_normal or dict in map(type, self._given.values())):
            lists = Counter[tuple[str, ...]]()
            for cell, given in self._given.items():
                lists[tuple(given)] += self._cells[cell]
            check_for_unnamed_normal(lists)
        self.notes.append(f"A multi-label task; normal is a row with none of: {_listed(classes)}")
        return Task.of(classes, None, "multilabel")

    def _classes(self) -> list[str]:
        spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for cell, given in self._given.items():
            for name in filter(class_key, [given] if isinstance(given, str) else given):
                spellings[class_key(name)][name] += self._cells[cell]
        if len(spellings) > 4 * MAX_CLASSES:
            raise _too_many(len(spellings))
        counts = Counter({key: seen.total() for key, seen in spellings.items()})
        names = {key: _commonest(seen) for key, seen in spellings.items()}
        protected = {class_key(name) for name in self._named_in_hints()}
        for key, meant in find_typos(counts, protected).items():
            self._rejected[key] = f"the label {names[key]!r} looks like a typo for {names[meant]!r}"
        lone = {key for key, count in counts.items() if count == 1} - protected
        strays = len(lone) <= counts.total() * _MAX_STRAY_SHARE and len(counts) - len(lone) > 1
        if strays and not self._multilabel:
            for key in lone:
                self._rejected.setdefault(key, f"no other row has the label {names[key][:50]!r}")
        kept = sorted(names.keys() - self._rejected.keys(), key=_numbers_first)
        if len(kept) > MAX_CLASSES:
            raise _too_many(len(kept))
        return [names[key] for key in kept]

    def _ordinal_task(self, classes: list[str]) -> Task:
        found = {class_key(name): name for name in classes}
        keys = [class_key(name) for name in self._hints.order]
        if left_out := [name for key, name in found.items() if key not in keys]:
            raise UsageError(f"--order leaves out these labels: {_listed(left_out)}")
        order = [found.get(class_key(name), tidy(name)) for name in self._hints.order]
        normal = None if self._hints.no_normal else order[0]
        self.notes.append(f"An ordinal task: {' < '.join(order)}")
        return Task.of(order, normal, "ordinal")

    def _unordered_task(self, classes: list[str]) -> Task:
        normal = None
        if self._hints.normal is not None:
            normal = next((c for c in classes if class_key(c) == class_key(self._hints.normal)), "")
            if not normal:
                raise UsageError(
                    f"--normal {self._hints.normal!r} is none of the labels: {_listed(classes)}"
                )
        elif not self._hints.no_normal:
            try:
                normal = infer_normal(classes)
            except UsageError as problem:
                raise UsageError(f"{problem}{self._advice()}") from None
            self.notes.append(
                f"The normal label is {normal!r} (change it with --normal)"
                if normal
                else f"None of the {len(classes)} labels looks normal, so this is a routing task "
                "that flags nothing (name one with --normal)"
            )
        return Task.of(sorted(classes, key=lambda name: name != normal), normal)

    def _resolve(self) -> dict[str, Truth]:
        spellings = {class_key(name): name for name in self.task.names}
        if self._hints.threshold is not None and self.task.normal and self.task.sole_flagged_class:
            spellings = {"0": self.task.normal, "1": self.task.sole_flagged_class} | spellings

        def spell(name: str) -> str:
            if class_key(name) in self._rejected:
                raise Unreadable(self._rejected[class_key(name)])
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


def _listed(labels: Iterable[str]) -> str:
    names = [name[:50] for name in labels]
    return ", ".join(names[:20]) + (f" and {len(names) - 20} more" if len(names) > 20 else "")


def _too_many(count: int) -> UsageError:
    return UsageError(
        f"found {count:,} different labels, and a task has at most {MAX_CLASSES}. "
        "Check --label-column, or give --multi-label if a cell holds several"
    )
