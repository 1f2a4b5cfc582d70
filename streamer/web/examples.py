"""Example requests and answers for the API's docs, in the task's own labels. The numbers are made
up: the page needs no token, so it must not tell what the model makes of any text."""

from typing import Any, NamedTuple

from streamer.settings import Settings
from streamer.task import Task
from streamer.web.protocols import moderations
from streamer.web.protocols.attributes import Attributes

Record = dict[str, Any]

_TIME = "2027-01-02T03:04:05+00:00"


class OtherProtocol(NamedTuple):
    name: str
    path: str
    body: Record
    served: dict[str, list[str]]  # the classes behind each name that is judged


def _class(task: Task) -> str:
    return (task.flagged_classes or task.classes)[0]


def _text(name: str) -> str:
    """Someone will paste the examples, so they must teach the model nothing false."""
    return f"An example of {name}"


def message(task: Task) -> Record:
    return {"id": "m1", "text": _text(_class(task)), "author": "u7", "channel": "general"}


def verdict(task: Task) -> Record:
    rest = round(0.03 / max(1, len(task.classes) - 1), 6)
    return {
        "id": "m1",
        "revision": 1,
        task.label_field: task.label_for(_class(task)),
        "score": 0.97,
        "action": "review" if task.flags else "allow",
        "audit": False,
        "ready": True,
        "scores": dict.fromkeys(task.classes, rest) | {_class(task): 0.97},
        "model_version": "2.405",
        "models": {"logistic": 0.96, "naive_bayes": 0.99},
    }


def feedback(task: Task) -> Record:
    return {"id": "m1", task.label_field: task.label_for(_class(task)), "moderator": "mod-3"}


def lookup(task: Task) -> Record:
    served = verdict(task)
    stored = {
        "id": "m1",
        "revision": 1,
        "timestamp": _TIME,
        "author": "u7",
        "channel": "general",
        "community": None,
        "text": _text(_class(task)),
        "traits": None,
        "verdict": served,
        "model_action": served["action"],
        "thresholds": {"flag": 0.5, "review": 0.2, "block": None},
        "rules": [],
        "campaign": None,
        "unanswered_audit": False,
        "why": [f"Model 2.405 said {_class(task)}, with a score of 0.97."],
    }
    return {"id": "m1", "messages": [stored], "labels": []}


def other_protocols(task: Task, settings: Settings) -> list[OtherProtocol]:
    given = settings.perspective.attributes
    names = "TOXICITY", *(name.upper() for name in (*given, *task.classes))
    attributes = _served(Attributes(task, given), names)
    categories = _served(Attributes(task, settings.moderations.categories), moderations.CATEGORIES)
    first = next(iter(attributes), "TOXICITY")
    comment: Record = {"comment": {"text": _text(first.lower())}}
    asked: Record = comment | {"requestedAttributes": {first: {}}}
    suggested = comment | {"attributeScores": {first: {"summaryScore": {"value": 1}}}}
    return [
        OtherProtocol("Perspective", "/v1alpha1/comments:analyze", asked, attributes),
        OtherProtocol("Perspective's labels", "/v1alpha1/comments:suggestscore", suggested, {}),
        OtherProtocol(
            "OpenAI's moderations", moderations.PATH, {"input": message(task)["text"]}, categories
        ),
    ]


def _served(attributes: Attributes, names: tuple[str, ...]) -> dict[str, list[str]]:
    return {name: classes for name in names if (classes := attributes.classes_of(name))}
