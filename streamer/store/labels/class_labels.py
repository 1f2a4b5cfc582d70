"""The labels that name a class: counting them, and rewriting them when it is renamed.

The log and the review page's outbox always have today's names. Stored verdicts, audits and waiting
labels keep the names that they came with, and are read through the task's former names.
"""

from collections import Counter
from contextlib import suppress
from functools import cache

import orjson
from sqlalchemy import Connection, func, select

from streamer.errors import Unreadable
from streamer.store.bulk import update_rows
from streamer.store.labels import waiting_labels
from streamer.store.labels.chain import pack_truth, unpack_truth
from streamer.store.review.decisions import pack_label, unpack_label
from streamer.store.review.queue import KEEPS_OUT_OF_QUEUE, QUEUED
from streamer.store.schema import former_labels, labels, messages, outbox, waiting
from streamer.task import Task, Truth, classes_in
from streamer.verdict import decode_served, encode_served

_PAGE = 10_000


def counts(connection: Connection) -> Counter[str]:
    """By class, the labels that are not undone. A replaced one counts: an undo may revive it."""
    query = select(labels.c.truth, func.count()).where(~labels.c.undone).group_by(labels.c.truth)
    found: Counter[str] = Counter()
    for truth, count in connection.execute(query):
        found.update(dict.fromkeys(_classes_of(unpack_truth(truth)), count))
    return found


def count_unlogged(connection: Connection, task: Task, name: str) -> int:
    """The class's labels that wait for their messages, or are on their way from the review page."""
    sent = select(outbox.c.label).where(KEEPS_OUT_OF_QUEUE, outbox.c.seq == messages.c.seq, QUEUED)
    truths = [unpack_label(label).truth for label in connection.scalars(sent)]
    for label in waiting_labels.read(connection, ~waiting.c.undone):
        if (given := label.submission.feedback.given) is not None:
            with suppress(Unreadable):
                truths.append(task.resolve(given))
    return sum(name in _classes_of(truth) for truth in truths)


def _classes_of(truth: Truth | None) -> list[str]:
    """A label that speaks of only one class has it even if it says no: it is nothing without it."""
    if isinstance(truth, dict) and len(truth) == 1:
        return list(truth)
    return classes_in(truth or [])


def rewrite(connection: Connection, task: Task, old: str) -> set[int]:
    """Replace a former name in every label, undone ones too. Returns the subjects whose truths
    have changed."""
    quoted, subjects = orjson.dumps(old), set()

    @cache
    def truth_now(packed: bytes | None) -> bytes | None:
        return pack_truth(task.current(unpack_truth(packed)))

    def served_now(packed: bytes | None) -> bytes | None:
        served = decode_served(packed) if packed and quoted in packed else None
        return encode_served(served.with_names(task.names)) if served else packed

    names = "truth", "replaces", "served"
    for table in (labels, former_labels):
        query = select(table.c.subject, *table.c[names], *table.primary_key)
        for page in connection.execute(query.execution_options(yield_per=_PAGE)).partitions():
            changed = []
            for subject, truth, replaces, served, *key in page:
                new = truth_now(truth), truth_now(replaces), served_now(served)
                if new != (truth, replaces, served):
                    changed.append((*new, *key))
                if new[0] != truth:
                    subjects.add(subject)
            update_rows(connection, table, names, changed)
    _rewrite_outbox(connection, task)
    return subjects


def _rewrite_outbox(connection: Connection, task: Task) -> None:
    names = "label", "previous"
    rows = [
        (*(pack_label(unpack_label(each), task) for each in (label, previous)), *key)
        for label, previous, *key in connection.execute(
            select(*outbox.c[names], *outbox.primary_key)
        )
    ]
    update_rows(connection, outbox, names, rows)
