"""What the demo looks like: a live view in a terminal, and plain lines anywhere else."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import fmean

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from bootstrap.demo.show import Viewer
from bootstrap.demo.stage import Rolling
from bootstrap.demo.tally import Tally
from bootstrap.demo.traffic import Judged, Moment
from streamer.cli.output import cell, console, table
from streamer.task import Task

_CLASSES_SHOWN, _VERDICTS_SHOWN, _TEXT_SHOWN = 6, 10, 80
_FRAME_SECONDS, _LINE_SECONDS = 0.2, 2.0
_FIGURES = [(basis, name) for basis in ("labelled", "audit") for name in ("precision", "recall")]
_STYLES = {"MISSED": "bold red", "CAUGHT": "bold green", "wrong": "yellow"}


@contextmanager
def viewing(task: Task, stderr: bool) -> Iterator[Viewer]:
    screen = console(stderr)
    if screen.is_interactive:
        with Live(console=screen, auto_refresh=False, transient=True) as live:
            yield _LiveView(task, live)
    else:
        yield _PlainView(task, lambda line: screen.print(line, soft_wrap=True))


class _LiveView:
    def __init__(self, task: Task, live: Live) -> None:
        self._task, self._live, self._drawn_at = task, live, 0.0
        self._recent: deque[Judged] = deque(maxlen=_VERDICTS_SHOWN)

    def __call__(self, moment: Moment, tally: Tally, rolling: Rolling) -> None:
        self._recent += moment.judged
        if time.monotonic() < self._drawn_at + _FRAME_SECONDS:
            return
        self._drawn_at = time.monotonic()
        lines = Text(counts(tally)), Text(campaign_line(tally), style="bold")
        parts = self._verdicts(), figures_table(self._task, rolling), *lines
        self._live.update(Group(*parts), refresh=True)

    def _verdicts(self) -> Table:
        widths = {"label": 12, "score": 5, "action": 6, "": 6}
        columns = [Column(name, width=width, no_wrap=True) for name, width in widths.items()]
        message = Column("message", ratio=1, no_wrap=True)
        made = Table(*columns, message, box=box.SIMPLE_HEAD, pad_edge=False, expand=True)
        for judged in self._recent:
            made.add_row(*_cells(judged), style=_STYLES.get(_remark(judged)))
        return made


class _PlainView:
    """Every verdict on the campaign, and every so often the latest other one and the figures."""

    def __init__(self, task: Task, write: Callable[[str], None]) -> None:
        self._task, self._write, self._due = task, write, 0.0

    def __call__(self, moment: Moment, tally: Tally, rolling: Rolling) -> None:
        due = bool(moment.judged) and time.monotonic() > self._due
        for judged in moment.judged:
            if judged.post.campaign or (due and judged is moment.judged[-1]):
                self._write("{:<12} {} {:<6} {:<6} {}".format(*_cells(judged)))
        for judged in moment.labelled:
            if judged.post.campaign and not judged.right:
                self._write(f"  the moderator corrects: {_excerpt(judged)}")
        if due:
            self._due = time.monotonic() + _LINE_SECONDS
            figures = (
                f"; {name} precision {cell(precision)}, recall {cell(recall)}"
                for name, precision, recall, *_ in _figures(self._task, rolling)
            )
            self._write(f"  {tally.messages:,} verdicts, {tally.labels:,} labels{''.join(figures)}")


def summarise(screen: Console, task: Task, tally: Tally, rolling: Rolling) -> None:
    screen.print(figures_table(task, rolling))
    for line in filter(None, (counts(tally), campaign_line(tally))):
        screen.print(line, soft_wrap=True)


def counts(tally: Tally) -> str:
    actions = ", ".join(f"{count:,} {action}" for action, count in tally.actions.items())
    return (
        f"{tally.messages:,} verdicts ({actions}), {tally.right:,} right; "
        f"{tally.labels:,} labels, {tally.audits:,} of them audits."
    )


def campaign_line(tally: Tally) -> str:
    if not (campaign := tally.campaign_counts()):
        return ""
    line = "New spam campaign: {missed} missed, {corrected} corrected, {caught} caught"
    streak = ", the last {caught_since_last_miss} in a row." if tally.campaign[-1] else "."
    return (line + streak).format(**campaign)


def figures_table(task: Task, rolling: Rolling) -> Table:
    headers = ["rolling", "precision", "recall", "audit precision", "audit recall"]
    return table(headers, _figures(task, rolling))


def _figures(task: Task, rolling: Rolling) -> list[list[object]]:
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


def _cells(judged: Judged) -> list[str]:
    label, verdict = judged.label, judged.verdict
    name = label if isinstance(label, str) else ",".join(label) or "-"
    return [
        cell(name),
        cell(verdict["score"]),
        verdict["action"],
        _remark(judged),
        _excerpt(judged),
    ]


def _remark(judged: Judged) -> str:
    if judged.post.campaign:
        return "CAUGHT" if judged.right else "MISSED"
    return "wrong" if not judged.right else "audit" if judged.verdict["audit"] else ""


def _excerpt(judged: Judged) -> str:
    return cell(judged.post.text)[:_TEXT_SHOWN]
