"""Hold what the service did against what was sent. The rules are those of docs/records.md."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from benchmarks.soak.models import differing_arrays
from streamer.store.labels.chain import LogRow

NORMAL = "ham"
SCORES = "score", "scores", "models"


@dataclass
class Outcome:
    # What the brokers acknowledged, in the order of sending.
    messages: list
    labels: list
    # What the service made of it.
    verdicts: list[dict]
    dead_letters: list[dict]
    log: list[LogRow]
    exits: list[str]
    # From models rebuilt from the log: verdicts by version and text, and for each worker its own
    # arrays and the rebuilt ones.
    rescored: dict
    models: list[tuple[dict, dict]]
    # How many faults there were of each kind, and times in seconds.
    broker_faults: Counter = field(default_factory=Counter)
    worker_faults: Counter = field(default_factory=Counter)
    longest_recovery: float = 0
    seconds: float = 0

    @cached_property
    def published(self):
        """By id and revision, each verdict as often as it was published."""
        return _grouped(self.verdicts, lambda verdict: (verdict["id"], verdict["revision"]))

    @cached_property
    def revisions(self):
        return _grouped(self.messages, lambda message: message.id)

    @cached_property
    def rows(self):
        """By moderator, which is to say by label."""
        return _grouped(self.log, lambda row: row.moderator)

    def meant_by(self, label):
        """The message whose text the label belongs to."""
        revisions = self.revisions[label.id]
        if label.text or label.revision:
            return next(
                m for m in revisions if m.text == label.text or m.revision == label.revision
            )
        sent = [message for message in revisions if message.at <= label.at] or revisions[:1]
        flagged = [m for m in sent if label.label != NORMAL and self._is_flagged(m)]
        return (flagged or sent)[-1]

    def _is_flagged(self, message):
        return any(v["label"] != NORMAL for v in self.published.get(message[:2], ()))


def _grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def verdicts_missing(outcome):
    return [m for m in outcome.messages if (m.id, m.revision) not in outcome.published]


def verdicts_on_nothing_sent(outcome):
    return sorted(outcome.published.keys() - {(m.id, m.revision) for m in outcome.messages})


def verdicts_that_changed(outcome):
    return [each for each in outcome.published.values() if any(v != each[0] for v in each)]


def labels_lost(outcome):
    def is_logged(label):
        return any(
            json.loads(r.truth) == label.label for r in outcome.rows.get(label.moderator, ())
        )

    return [label for label in outcome.labels if not is_logged(label)]


def labels_logged_twice(outcome):
    return [rows for rows in outcome.rows.values() if len(rows) > 1]


def labels_learnt_twice(outcome):
    """A label that only agrees with the one that stands is logged, but must have no effect."""
    chains = _grouped((row for row in outcome.log if row.effective), lambda row: row.text)
    pairs = (pair for chain in chains.values() for pair in pairwise(chain))
    return [later for earlier, later in pairs if earlier.truth == later.truth]


def labels_on_the_wrong_text(outcome):
    return [
        (label, meant, row)
        for label, meant in ((label, outcome.meant_by(label)) for label in outcome.labels)
        for row in outcome.rows.get(label.moderator, ())
        if (row.message_id, row.revision, row.text) != (meant.id, meant.revision, meant.text)
    ]


def texts_with_the_wrong_label(outcome):
    """Of the labels on a text the latest stands, and no other."""
    latest = {outcome.meant_by(label).text: [label.label] for label in outcome.labels}
    rows = _grouped((row for row in outcome.log if row.status == "stands"), lambda row: row.text)
    standing = {text: [json.loads(row.truth) for row in rows[text]] for text in rows}
    return [text for text in latest | standing if latest.get(text) != standing.get(text)]


def scores_unlike_the_logs(outcome):
    """A kill discards a worker's model, so only its verdicts show whether that one was right."""
    return [
        (verdict, again)
        for message in outcome.messages
        if message.author is None
        for verdict in outcome.published.get((message.id, message.revision), ())[:1]
        for again in [outcome.rescored[verdict["model_version"], message.text]]
        if any(verdict[name] != again[name] for name in SCORES)
    ]


def models_unlike_the_logs(outcome):
    return [names for pair in outcome.models if (names := differing_arrays(*pair))]


CHECKS = {
    "Verdicts missing": verdicts_missing,
    "Verdicts on a revision that was never sent": verdicts_on_nothing_sent,
    "Verdicts that changed when published again": verdicts_that_changed,
    "Labels lost": labels_lost,
    "Labels logged twice": labels_logged_twice,
    "Labels learnt twice": labels_learnt_twice,
    "Labels on the wrong text": labels_on_the_wrong_text,
    "Texts on which the wrong label stands": texts_with_the_wrong_label,
    "Scores unlike those of a model rebuilt from the log": scores_unlike_the_logs,
    "Final models unlike one rebuilt from the log": models_unlike_the_logs,
    "Dead letters": lambda outcome: outcome.dead_letters,
    "Workers that exited by themselves": lambda outcome: outcome.exits,
}


def failures(outcome):
    """The cases that fail each check."""
    return {name: check(outcome) for name, check in CHECKS.items()}
