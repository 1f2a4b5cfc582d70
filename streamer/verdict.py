"""A verdict: as it is published, and the part of it that is kept with a label."""

from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple, NotRequired, Self, cast

import orjson
from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from streamer.task import Action, Label, Task, label_field, with_names


@with_config(ConfigDict(extra="forbid"))
class Campaign(TypedDict):
    """The raid that a message is part of, and its size so far."""

    id: str
    messages: int
    authors: int


# A plain dict, since building a pydantic model would cost more than scoring the message.
@with_config(ConfigDict(extra="forbid"))
class Verdict(TypedDict):
    """What the service made of a message. It never holds the message's text."""

    id: str
    revision: int
    label: NotRequired[str]
    labels: NotRequired[
        Annotated[list[str], Field(description="In place of `label` in multi-label tasks")]
    ]
    score: Annotated[
        float, Field(ge=0, le=1, description="The probability that the message is not normal")
    ]
    action: Action
    audit: Annotated[
        bool, Field(description="Label this whatever it says, and answer with `audit: true`")
    ]
    ready: bool
    scores: dict[str, float]
    model_version: str
    models: dict[str, float]
    reasons: NotRequired[
        Annotated[list[str], Field(description="If enabled: the telling words, then any remarks")]
    ]
    quote: NotRequired[
        Annotated[
            Literal["excused", "counted"],
            Field(description="A quote was left out of the score, or is all that is flagged"),
        ]
    ]
    community: NotRequired[str]
    rules: NotRequired[
        Annotated[list[str], Field(description="The names of the rules that matched, if any did")]
    ]
    campaign: NotRequired[Campaign]


def label_of(verdict: Verdict) -> Label:
    return verdict["labels"] if "labels" in verdict else verdict["label"]


def needs_moderator(verdict: Verdict) -> bool:
    return verdict["audit"] or verdict["action"] != "allow"


def decode_verdict(encoded: bytes) -> Verdict:
    return cast(Verdict, orjson.loads(encoded))


def current_verdict(verdict: Verdict, task: Task) -> Verdict:
    """A stored verdict keeps the class names that it was published with. This copy has today's."""
    if not task.former_names:
        return verdict
    scores: dict[str, float] = {}
    for old, score in verdict["scores"].items():
        so_far = scores.get(name := task.current(old), 0.0)
        scores[name] = max(so_far, score) if task.is_multilabel else min(so_far + score, 1.0)
    label = task.current(label_of(verdict))
    return cast(Verdict, {**verdict, label_field(label): label, "scores": scores})


class Served(NamedTuple):
    """What a label keeps of the verdict on its message, for the quality figures."""

    label: Label
    score: float
    action: str
    votes: dict[str, Label]  # the label that each model would have given alone
    audit_chance: float | None = None  # set if the verdict asked for an audit
    ready: bool = True
    final_action: str | None = None  # set if a rule or a raid overruled the model's `action`
    quote: str | None = None  # the verdict's

    @classmethod
    def of(
        cls, verdict: Verdict, votes: dict[str, Label] | None, chance: float | None, task: Task
    ) -> Self:
        """With one class to flag, `votes` is None: each model's score gives its label."""
        if votes is None:
            flagged = next(name for name in task.classes if name != task.normal)
            normal, scores = task.normal or flagged, verdict["models"]
            votes = {name: flagged if score > 0.5 else normal for name, score in scores.items()}
        label, ready = label_of(verdict), verdict["ready"]
        return cls(
            label,
            verdict["score"],
            verdict["action"],
            votes,
            chance,
            ready,
            None,
            verdict.get("quote"),
        )

    def with_model_action(self, action: str | None) -> Self:
        """The figures count what the model would have done, had nothing overruled it."""
        return self._replace(action=action, final_action=self.action) if action else self

    def with_names(self, names: Mapping[str, str]) -> Self:
        votes = {model: with_names(vote, names) for model, vote in self.votes.items()}
        return self._replace(label=with_names(self.label, names), votes=votes)

    def fits(self, task: Task) -> bool:
        return all(map(task.has_label, (self.label, *self.votes.values())))


def encode_served(served: Served | None) -> bytes | None:
    return None if served is None else orjson.dumps(tuple(served))


def decode_served(encoded: bytes | None) -> Served | None:
    return None if encoded is None else Served(*orjson.loads(encoded))


def decode_votes(encoded: bytes | None) -> dict[str, Label] | None:
    return orjson.loads(encoded) if encoded else None
