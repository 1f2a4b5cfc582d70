"""What the demo looks like: a live view in a terminal, and plain lines anywhere else."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import fmean

from rich import box
from rich.console import Group
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from bootstrap.demo.player import View
from bootstrap.demo.service import RollingFigures
from bootstrap.demo.totals import Totals
from bootstrap.demo.traffic import ScoredPost, Update
from streamer.cli.output import cell, console, say, table
from streamer.task import Task, label_text
from streamer.verdict import label_of

_CLASSES_SHOWN, _VERDICTS_SHOWN, _TEXT_SHOWN = 6, 10, 80
_FRAME_SECONDS, _LINE_SECONDS = 0.2, 2.0
_FIGURES = [(basis, name) for basis in ("labelled", "audit") for name in ("precision", "recall")]
_STYLES = {"MISSED": "bold red", "CAUGHT": "bold green", "RAID": "bold green", "wrong": "yellow"}


@contextmanager
def open_view(task: Task, stderr: bool) -> Iterator[View]:
    screen = console(stderr)
    if screen.is_interactive:
        with Live(console=screen, auto_refresh=False, transient=True) as live:
            yield _LiveView(task, live)
    else:
        yield _PlainView(task, lambda line: screen.print(line, soft_wrap=True))


class _LiveView:
    def __init__(self, task: Task, live: Live) -> None:
        self._task, self._live, self._drawn_at = task, live, 0.0
        self._recent: deque[ScoredPost] = deque(maxlen=_VERDICTS_SHOWN)

    def __call__(self, update: Update, totals: Totals, rolling: RollingFigures) -> None:
        self._recent += update.scored
        if time.monotonic() < self._drawn_at + _FRAME_SECONDS:
            return
        self._drawn_at = time.monotonic()
        stories = [Text(story, style="bold") for story in _stories(totals)]
        tables = self._verdicts(), figures_table(self._task, rolling)
        self._live.update(Group(*tables, Text(totals_line(totals)), *stories), refresh=True)

    def _verdicts(self) -> Table:
        widths = {"label": 12, "score": 5, "action": 6, "": 6}
        columns = [Column(name, width=width, no_wrap=True) for name, width in widths.items()]
        message = Column("message", ratio=1, no_wrap=True)
        verdicts = Table(*columns, message, box=box.SIMPLE_HEAD, pad_edge=False, expand=True)
        for scored in self._recent:
            verdicts.add_row(*_cells(scored), style=_STYLES.get(_remark(scored)))
        return verdicts


class _PlainView:
    """Prints every verdict on the campaign and the raid, and at times another, and the figures."""

    def __init__(self, task: Task, write: Callable[[str], None]) -> None:
        self._task, self._write, self._due = task, write, 0.0

    def __call__(self, update: Update, totals: Totals, rolling: RollingFigures) -> None:
        due = bool(update.scored) and time.monotonic() > self._due
        for scored in update.scored:
            if scored.post.campaign or scored.post.raid or (due and scored is update.scored[-1]):
                self._write("{:<12} {} {:<6} {:<6} {}".format(*_cells(scored)))
        for scored in update.labelled:
            if scored.post.campaign and not scored.correct:
                self._write(f"  the moderator corrects: {_excerpt(scored)}")
        if due:
            self._due = time.monotonic() + _LINE_SECONDS
            figures = (
                f"; {name} precision {cell(precision)}, recall {cell(recall)}"
                for name, precision, recall, *_ in _figures(self._task, rolling)
            )
            self._write(
                f"  {totals.messages:,} verdicts, {totals.labels:,} labels{''.join(figures)}"
            )


def show_totals(task: Task, totals: Totals, rolling: RollingFigures) -> None:
    console().print(figures_table(task, rolling))
    for line in (totals_line(totals), *_stories(totals)):
        say(line)


def totals_line(totals: Totals) -> str:
    actions = ", ".join(f"{count:,} {action}" for action, count in totals.actions.items())
    return (
        f"{totals.messages:,} verdicts ({actions}), {totals.correct:,} right; "
        f"{totals.labels:,} labels, {totals.audits:,} of them audits."
    )


def _stories(totals: Totals) -> Iterator[str]:
    if campaign := totals.campaign_counts():
        line = "New spam campaign: {missed} missed, {corrected} corrected, {caught} caught"
        streak = ", the last {caught_since_last_miss} in a row." if totals.campaign[-1] else "."
        yield (line + streak).format(**campaign)
    if caught := sum(totals.raid):
        yield (
            f"Raid by {len(totals.raid)} new accounts: {caught} held on arrival, with no label. "
            "It waits in the queue as one item."
        )


def figures_table(task: Task, rolling: RollingFigures) -> Table:
    headers = ["rolling", "precision", "recall", "audit precision", "audit recall"]
    return table(headers, _figures(task, rolling))


def _figures(task: Task, rolling: RollingFigures) -> list[list[object]]:
    classes = [name for name in task.classes if name != task.normal]
    groups = {cell(name): [name] for name in classes}
    if len(classes) > _CLASSES_SHOWN:
        groups = {"mean over classes": classes}
    return [
        [title, *(_mean(rolling[basis], names, figure) for basis, figure in _FIGURES)]
        for title, names in groups.items()
    ]


def _mean(classes: dict[str, dict[str, float]], names: list[str], figure: str) -> float | None:
    known = [classes[name][figure] for name in names if figure in classes.get(name, {})]
    return fmean(known) if known else None


def _cells(scored: ScoredPost) -> list[str]:
    verdict = scored.verdict
    label, score = cell(label_text(label_of(verdict))), cell(verdict["score"])
    return [label, score, verdict["action"], _remark(scored), _excerpt(scored)]


def _remark(scored: ScoredPost) -> str:
    if scored.post.raid:
        return "RAID" if "campaign" in scored.verdict else ""
    if scored.post.campaign:
        return "CAUGHT" if scored.correct else "MISSED"
    return "wrong" if not scored.correct else "audit" if scored.verdict["audit"] else ""


def _excerpt(scored: ScoredPost) -> str:
    return cell(scored.post.text)[:_TEXT_SHOWN]
