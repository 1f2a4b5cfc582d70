"""The classes that a moderator chooses from, in the order that the page offers them."""

from typing import NamedTuple

from streamer.task import Task, Truth, classes_in
from streamer.verdict import Verdict, current_verdict

KEYS = 9
# Up to this many classes fit on a phone, and each keeps its place from one item to the next.
FEW = 6
LIKELY = 3


class Choice(NamedTuple):
    name: str
    key: int | None  # from the task's order, so that it means the same on every item
    chosen: bool


def choices(task: Task, verdict: Verdict | None, truth: Truth | None) -> list[Choice]:
    """Of many classes, the chosen, the likeliest and the normal one come first. An open audit has
    no verdict here, so the order does not give it away."""
    chosen = [name for name in task.classes if name in classes_in(truth or [])]
    keys = {name: key for key, name in enumerate(task.classes[:KEYS], 1)}
    # A task with one label to a message has a list for the rest.
    names = list(task.classes if task.is_multilabel else keys)
    if len(task.classes) > FEW:
        scores = current_verdict(verdict, task)["scores"] if verdict else {}
        likely = sorted(scores, key=scores.__getitem__, reverse=True)[:LIKELY]
        # A verdict from before the first seed has another task's classes.
        first = [name for name in (*chosen, *likely, task.normal) if name in task.classes]
        names = list(dict.fromkeys([*first, *names]))
    return [Choice(name, keys.get(name), name in chosen) for name in names]
