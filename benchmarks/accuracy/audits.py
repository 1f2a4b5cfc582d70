"""Audit-basis precision and recall against the truth, over 100 audit keys.

One run of the learning model gives the verdicts. Each key then draws its own audits from them,
with the store's keyed hash, and its own silent moderators.
"""

import numpy as np

from benchmarks import corpora
from benchmarks.accuracy.runs import play
from streamer.quality.figures import audit_quality
from streamer.quality.outcomes import Outcome, Traffic
from streamer.settings import PolicySettings
from streamer.store.keys import Keys, audit_draws

KEYS, WINDOW = 100, 1000


def audits():
    yield (
        "stream", "feedback", "answered", "answers", "bias P / R", "mean absolute error P / R",
        "coverage P / R", "width P / R", "withheld",
    )  # fmt: skip
    for name in ("dota", "sms"):
        for mode in ("flagged", "corrections", "positives"):
            run = play(corpora.stream(name), seed_rows=1000, feedback=mode, audits=True)
            for answered in (1.0, 0.5):
                yield name, mode, f"{answered:.0%}", *_over_keys(run, answered, 1.0)
            if name == "dota":
                yield name, mode, "100%, rates × 1.7", *_over_keys(run, 1.0, 1.7)


def _over_keys(run, answered, scale):
    policy, ids = PolicySettings(), [str(at) for at in range(len(run.rows))]
    flagged = np.array([served.label == "abuse" for served in run.served])
    abusive = np.array([row.truth == "abuse" for row in run.rows])
    chances = scale * np.where(flagged, policy.audit_flagged, policy.audit_other)
    counts, errors, covered, widths = [], [], [], []
    for key in range(KEYS):
        asked = audit_draws(Keys(key.to_bytes(32)).of_ids(ids)) < chances
        answers = np.flatnonzero(asked & (np.random.default_rng(key).random(len(ids)) < answered))
        answers = answers[-WINDOW:]
        span = slice(answers[0], None)
        outcomes = [
            Outcome(run.served[at]._replace(audit_chance=chances[at], votes={}), run.rows[at].truth)
            for at in answers
        ]
        traffic = Traffic(
            *(rows[span].sum() for rows in (flagged, ~flagged, asked, asked & ~flagged))
        )
        said = audit_quality(outcomes, corpora.TWO_CLASSES, traffic).models["ensemble"]
        said, hits = said.classes["abuse"], (flagged & abusive)[span].sum()
        if said.precision is None or said.recall is None:
            continue
        truth = np.array([hits / flagged[span].sum(), hits / abusive[span].sum()])
        low, high = np.transpose([said.precision_interval, said.recall_interval])
        counts.append(len(answers))
        errors.append([said.precision, said.recall] - truth)
        covered.append((low <= truth) & (truth <= high))
        widths.append(high - low)
    means = (np.mean(each, axis=0) for each in (errors, np.abs(errors), covered, widths))
    figures = (f"{precision:.3f} / {recall:.3f}" for precision, recall in means)
    return round(np.mean(counts)), *figures, KEYS - len(counts)
