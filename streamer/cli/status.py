"""`streamer status`."""

from typing import Any

from streamer.cli.options import Cases, Json
from streamer.cli.output import print_json, print_table, say


def status(cases: Cases, as_json: Json = False) -> None:
    """Show the model, its quality, whether it may block, and the moderators."""
    from streamer.api.status import describe_service

    facts = describe_service(cases, cases.model_summary())
    (print_json if as_json else _show)(facts)


def _show(facts: dict[str, Any]) -> None:
    from streamer.store.labels.outcomes import RECORD_LABELS
    from streamer.store.store import HOW_TO_SEED

    task, labels, blocking = facts["task"], facts["labels"], facts["blocking"]
    say(f"Store     {facts['store']}: {facts['messages']:,} recent messages")
    say(f"Task      {task['kind']}: {', '.join(task['classes'])} (normal: {task['normal'] or '-'})")
    if facts["ready"]:
        say(f"Model     {facts['model_version']}, ready")
    else:
        from streamer.training.planner import READY_LABELS

        needs = f"it needs {READY_LABELS} labels in each of two classes"
        say(f"Model     {facts['model_version']}, not ready: {needs}")
        say(f"          Seed it with {HOW_TO_SEED}.")
    if (model := facts["model_settings"])["pretrained"]:
        say("          Second opinion: {pretrained}, at {pretrained_revision:.12}".format(**model))
    say("Labels    " + ", ".join(f"{count:,} {kind}" for kind, count in labels.items()))
    say(f"Workers   {len(facts['workers'])} running; review servers: {facts['review_servers']}")
    say(f"Drift     {len(facts['drift_events'])} rises in the error")
    blocked = (f"{name} from a score of {at:.3f}" for name, at in blocking["thresholds"].items())
    say(f"Blocking  {', '.join(blocked) or 'off'}")
    for reason in blocking["missing"]:
        say(f"          - {reason}")
    rows = [
        [basis, quality["labels"], name, _range(f, "precision"), _range(f, "recall"), f["f1"]]
        for basis, quality in facts["quality"].items()
        for name, f in quality["models"].get("ensemble", {}).get("classes", {}).items()
    ]
    if rows:
        print_table(["basis", "labels", "class", "precision (95%)", "recall (95%)", "F1"], rows)
    for basis, quality in facts["quality"].items():
        for reason in quality["withheld"]:
            say(f"On the {basis} basis, {reason}.")
    if facts["moderators"]:
        if labels["feedback"] > RECORD_LABELS:
            say(f"Moderators, on the messages of the latest {RECORD_LABELS:,} labels:")
        headers = ["moderator", "labels", "against model", "shared", "against others"]
        print_table(headers, (list(moderator.values()) for moderator in facts["moderators"]))


def _range(figures: dict[str, Any], name: str) -> str | None:
    if figures[name] is None:
        return None
    low, high = figures[f"{name}_interval"]
    return f"{figures[name]:.3f} ({low:.2f}-{high:.2f})"
