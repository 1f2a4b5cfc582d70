"""The exact texts that a person has approved or rejected, each in its own community."""

from streamer.models.state import Saved
from streamer.task import Task
from streamer.text.document import Document
from streamer.training.example import Example
from streamer.training.text_set import TextSet, text_digest


class Approvals(Saved):
    saved = ("_approved", "_rejected", "labels_by_people")

    def __init__(self, task: Task) -> None:
        self._task = task
        self._approved, self._rejected = TextSet(), TextSet()
        self.labels_by_people = 0

    def is_approved(self, document: Document) -> bool:
        """An approval with no community holds in all that have not rejected the text."""
        if not self._approved:
            return False
        if (digest := text_digest(document)) in self._approved:
            return True
        if document.community is None or digest in self._rejected:
            return False
        return text_digest(document._replace(community=None)) in self._approved

    def is_ruled_on(self, document: Document) -> bool:
        digest = text_digest(document)
        return digest in self._approved or digest in self._rejected

    def screen(self, example: Example) -> Example | None:
        """Note a person's label on its exact text. Drop a machine's label that contradicts one,
        even if that was on another message."""
        self.labels_by_people += not example.automatic and example.truth is not None
        if example.seed or not self._task.flags:
            return example
        truth, digest = example.truth, text_digest(example.document)
        is_flagged = truth is not None and self._task.is_flagged(truth)
        opposite = self._approved if is_flagged else self._rejected
        if example.automatic:
            return None if truth is not None and digest in opposite else example
        if example.replaces == truth and digest in opposite:
            # It confirms a machine's label that was dropped, and so is new to the model.
            example = example._replace(replaces=None)
        self._approved.set(digest, truth is not None and self._task.is_normal(truth))
        self._rejected.set(digest, is_flagged)
        return example
