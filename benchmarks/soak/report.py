"""The table of counts: what was done to the service, what was sent, and what went wrong."""

from benchmarks.soak.faults import KINDS


def table(outcome, failures):
    yield "What", "Count"
    for name, count in counts(outcome).items():
        yield name, f"{count:,}"
    for name, cases in failures.items():
        yield f"**{name}**", f"{len(cases):,}"


def counts(outcome):
    messages, labels = outcome.messages, outcome.labels
    return {
        "Seconds": round(outcome.seconds),
        **{f"Workers {kind}": outcome.worker_faults[kind] for kind in KINDS},
        **{f"Brokers {kind}": outcome.broker_faults[kind] for kind in KINDS},
        "Longest recovery from a fault, in seconds": round(outcome.longest_recovery),
        "Messages": sum(message.revision == 1 for message in messages),
        "Edits": sum(message.revision > 1 for message in messages),
        "Labels": len(labels),
        "Labels with their own text": sum(bool(label.text) for label in labels),
        "Labels that name a revision": sum(bool(label.revision) for label in labels),
        "Labels sent before their text": sum(e.at < outcome.meant_by(e).at for e in labels),
        "Labels sent before an edit": sum(e.at < _last_edit_at(outcome, e.id) for e in labels),
        "Labels sent twice": sum(label.copies > 1 for label in labels),
        "Labels that changed another": sum(row.replaces is not None for row in outcome.log),
        "Verdicts published again": len(outcome.verdicts) - len(outcome.published),
        "Verdicts scored again from the log": len(outcome.rescored),
    }


def _last_edit_at(outcome, id):
    return max((edit.at for edit in outcome.revisions[id][1:]), default=0)
