"""The model with no store, which both classifiers wrap. It learns as `streamer evaluate` does."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from pydantic import ValidationError

from streamer.api.records import read_each
from streamer.compiled import Floats
from streamer.decisions.judge import Judge
from streamer.errors import Unreadable, UsageError
from streamer.intake.reader import Incoming
from streamer.library.classes import Classes, name_of
from streamer.library.messages import plain_documents, read_message
from streamer.pretrained.encoder import encoder_of, pinned
from streamer.settings import ModelSettings, PolicySettings, describe
from streamer.store.keys import subject_of
from streamer.task import Label, Truth
from streamer.text.document import Document
from streamer.training.example import NO_SIGNALS, Example, Signals
from streamer.training.model import Model

_VERSION = version("streamer-classifier")
Inputs = tuple[list[Document], list[Signals]]


class InMemoryModel:
    def __init__(self, classes: Classes, settings: ModelSettings) -> None:
        try:
            self.model = Model(classes.task, pinned(settings))
        except UsageError as problem:
            raise ValueError(str(problem)) from None
        self.classes, self._encoder = classes, encoder_of(self.model.settings)
        self._judge = Judge(PolicySettings(review_budget=0))
        self._rows_learnt = 0

    def learn(self, messages: Sequence[Incoming], truths: Sequence[Truth]) -> None:
        examples: list[Example] = []
        for message, document, truth in zip(messages, self.read(messages), truths, strict=True):
            if message.author is not None and examples:
                # An author's signals count their earlier labels, so those are learnt first.
                self.model.learn(examples)
                examples = []
            key = subject_of(f"0:{self._rows_learnt}", document)
            (signals,) = self.model.reputations.signals([message.author])
            examples.append(Example(key, document, truth, signals, message.author))
            self._rows_learnt += 1
        self.model.learn(examples)

    def probabilities(self, inputs: Inputs) -> Floats:
        """By message, and by class in the task's order."""
        return self.model.heads.scores(self.model.assess(*inputs).mixed)[1]

    def verdict_labels(self, inputs: Inputs) -> list[Label]:
        """As in a worker's verdicts, which are all normal until the model is ready."""
        return self._judge.labels(self.model, *inputs)

    def likeliest_labels(self, inputs: Inputs) -> list[Label]:
        return self.model.decide(self.model.assess(*inputs))

    def read(self, messages: Sequence[Incoming]) -> list[Document]:
        """Their documents, with vectors if the settings name a pretrained model."""
        documents = [message.document for message in messages]
        return self._encoder.read(documents) if self._encoder else documents

    def inputs(self, given: Any) -> Inputs:
        """For one message or a list, as the caller gave them."""
        if not self._encoder and (documents := plain_documents(given)):
            return documents, [NO_SIGNALS] * len(documents)
        messages = read_messages(given)
        return self.read(messages), self.model.reputations.signals([m.author for m in messages])

    def __getstate__(self) -> dict[str, Any]:
        """The model's tables are mostly zeros, and its snapshot leaves those out."""
        return {
            "version": _VERSION,
            "classes": self.classes,
            "settings": self.model.settings,
            "rows_learnt": self._rows_learnt,
            "snapshot": self.model.snapshot(),
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        if saved["version"] != _VERSION:
            raise ValueError(
                f"this model was saved by Streamer {saved['version']}, and {_VERSION} may read "
                "texts differently: train it again"
            )
        InMemoryModel.__init__(self, saved["classes"], saved["settings"])
        if self.model.settings != saved["settings"]:
            raise ValueError("the pretrained model's files have changed since this one was saved")
        self._rows_learnt = saved["rows_learnt"]
        self.model.load(saved["snapshot"])


def model_settings(given: Mapping[str, Any], fair_feedback: bool) -> ModelSettings:
    values = {"fair_feedback": fair_feedback, **given}
    if isinstance(weights := values.get("class_weights"), Mapping):
        values["class_weights"] = {name_of(label): weight for label, weight in weights.items()}
    try:
        return ModelSettings(**values)
    except ValidationError as error:
        raise ValueError(f"bad setting: {describe(error)}") from None


def read_messages(messages: Any) -> list[Incoming]:
    """One message or a list. Users of river and scikit-learn expect ValueError for bad input."""
    try:
        return read_each(messages, read_message)
    except Unreadable as problem:
        raise ValueError(str(problem)) from None
