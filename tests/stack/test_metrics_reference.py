import re

from streamer.metrics.instruments import Instruments
from streamer.metrics.requests import ServerCounters
from streamer.quality.figures import audit_quality, labelled_quality
from streamer.quality.outcomes import Outcome, Traffic
from streamer.task import DEFAULT_TASK
from streamer.verdict import Served
from tests.stack.files import ROOT, RULES

REFERENCE = (ROOT / "docs" / "metrics.md").read_text()


def exported():
    """Every family's type and labels, from a worker and a server that have seen a bit of all."""
    outcomes = [
        Outcome(Served(label, 0.5, action, {"logistic": label}, 0.1), label)
        for label, action in (("spam", "block"), ("ham", "allow"))
    ]
    quality = {
        "labelled": labelled_quality(outcomes, DEFAULT_TASK, Traffic(10, 10, 2, 1)),
        "audit": audit_quality(outcomes, DEFAULT_TASK, Traffic(10, 10, 2, 1)),
    }
    metrics = Instruments(lambda _: quality, ["named"])
    metrics.judged([{"action": "allow", "community": "named", "models": {}}])
    server = ServerCounters(lambda _: {}, ())
    server.answered("score", 200, 0.0)
    metrics.lag.labels("messages").set(0)
    metrics.skipped.labels("messages", "tombstone").inc()
    return {
        family.name + "_total" * (family.type == "counter"): (
            family.type,
            set(family.samples[0].labels) - {"le"},
        )
        for family in (*server.public.collect(), *metrics.registry.collect())
        if family.name.startswith("streamer_")
    }


def test_the_reference_gives_every_metric_its_type_and_labels():
    rows = re.findall(r"^\| `(streamer_\w+)` \| (\w+) \|([^|]*)\|", REFERENCE, re.MULTILINE)
    documented = {name: (kind, set(re.findall(r"\w+", labels))) for name, kind, labels in rows}
    assert documented == exported()


def test_the_reference_gives_every_alert():
    documented = re.findall(r"^\| `(Streamer\w+)`", REFERENCE, re.MULTILINE)
    assert documented == [rule["alert"] for rule in RULES if "alert" in rule]
