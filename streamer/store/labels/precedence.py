"""Which of the labels on one subject take effect. Every rule of precedence is here.

All labels are logged, even one that loses or merely agrees: undoing another may make it count.
"""

import math
from collections.abc import Iterable
from operator import attrgetter

from sqlalchemy import and_

from streamer.decisions.silence import SILENCE
from streamer.store.labels.chain import LogRow
from streamer.store.schema import labels, messages

# The columns that `link` sets, and conditions on them that each match at most one row of a subject.
DERIVED = "effective", "answer", "replaces", "superseded_at", "outranked"
_IN_FORCE = and_(labels.c.effective, labels.c.superseded_at.is_(None), labels.c.truth.is_not(None))
STANDS = and_(_IN_FORCE, ~labels.c.outranked)  # the label that the quality figures count
LEARNT = and_(_IN_FORCE, labels.c.learn)  # the label that the model learns
ANSWERS_AUDIT = and_(STANDS, labels.c.answer)
# Joins a message to the label that stands for it, if a person gave that.
PERSONS_LABEL = and_(
    labels.c.message_key == messages.c.key,
    labels.c.revision == messages.c.revision,
    ~labels.c.seed & ~labels.c.automatic & STANDS,
    ~labels.c.limited | (labels.c.community == messages.c.community),
)

# A person outranks a machine, and a machine silence. Otherwise the later label wins, with ties
# broken by these columns.
_TIME_ORDER = "labelled_at", "source_partition", "source_offset", "position"
TIME_ORDER = labels.c[_TIME_ORDER]
_time_order = attrgetter(*_TIME_ORDER)
_stated = attrgetter("truth", "learn", "automatic")


def _rank(row: LogRow) -> tuple[float, ...]:
    is_silence = row.automatic and row.moderator == SILENCE
    return not row.automatic, not is_silence, *_time_order(row)


def is_learnt(row: LogRow) -> bool:
    return row.status == "stands"


def link(rows: Iterable[LogRow]) -> None:
    """Set the derived columns of one subject's rows, given in log order.

    The highest-ranking row counts in the figures. The model learns the highest that has `learn`,
    but no machine's label once a person has given one.
    """
    best: LogRow | None = None
    best_to_learn: LogRow | None = None
    # The rows in force. A row that only repeats one of them does not take its place.
    counted: LogRow | None = None
    learnt: LogRow | None = None
    # The ranks of the latest audit answer, and of the latest retraction.
    last_answer: tuple[float, ...] = (-math.inf,)
    last_retraction = last_answer
    for row in rows:
        row.effective = row.answer = row.outranked = False
        row.replaces = row.superseded_at = None
        if row.undone:
            continue
        if row.truth is None:
            last_retraction = max(last_retraction, _rank(row))
        elif row.audit:
            last_answer = max(last_answer, _rank(row))
        answered = last_answer > last_retraction
        best = max(best or row, row, key=_rank)
        if row.learn:
            best_to_learn = max(best_to_learn or row, row, key=_rank)
        if best_to_learn and best_to_learn.automatic and not best.automatic:
            best_to_learn = None
        # Whether this row changes what the model must know, and what the figures count.
        teaches = _label(best_to_learn) != _label(learnt)
        # An audit's answer counts even if the same label is given again with a later time.
        answers = answered and counted is not None and bool(counted.truth) and not counted.answer
        counts = _stated(row) == _stated(best) and (
            teaches or answers or _label(row) != _label(counted)
        )
        if counted and not counts:
            # The standing label was logged earlier but stamped later, so it becomes the answer.
            counted.answer = answered and counted.truth is not None
        if not (counts or teaches):
            continue
        row.effective, row.answer = True, answered and row.truth is not None
        if counts:
            if counted and counted is not learnt:
                counted.superseded_at = row.position
            elif counted and not (teaches or row.learn):
                counted.outranked = True
            counted = row
        row.outranked = not counts
        if teaches or row.learn:
            if learnt:
                learnt.superseded_at, row.replaces = row.position, learnt.truth
            learnt = row if row.learn else None


def _label(row: LogRow | None) -> object:
    """Equal for two rows if neither adds to the other. A retraction equals no row at all."""
    return _stated(row) if row and row.truth else None
