"""`streamer.open`: the use cases on a store, with Python values as arguments and results."""

import os
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from numbers import Integral
from types import EllipsisType
from typing import Any, Self, cast, overload

from streamer.api.records import BODY_FIELDS, id_from_content, new_ids, read_each, valid_feedback
from streamer.api.status import describe_service
from streamer.api.use_cases import FATES, Explanation
from streamer.errors import Unreadable, UsageError
from streamer.events import Feedback
from streamer.intake.reader import Reader
from streamer.library.following import FollowingUseCases
from streamer.library.messages import TextOrDict, plain_fields, read_message
from streamer.library.results import FeedbackCounts, Status
from streamer.service.configuring import wanted_model
from streamer.service.scoring import Arrival
from streamer.settings import Settings, load_settings
from streamer.store.labels.submission import COMMAND, Source
from streamer.store.store import NoStore, Store
from streamer.task import Task, label_field
from streamer.verdict import Verdict, decode_verdict

# Other threads and processes get their turn at the model and the store between batches.
_BATCH = 1000
_Label = str | int | list[str] | dict[str, bool] | None


def open(
    state: str | os.PathLike[str] | None = None, *, create: bool = False, **settings: Any
) -> "Filter":
    """Open the store in the folder `state`. With `create`, an empty one is made if there is none.

    `settings` are sections such as `policy={"shadow": True}`. They override the STREAMER_*
    variables, which override ./streamer.toml.
    """
    found = load_settings(**settings, **({"state": state} if state else {}))
    # The program may change its working folder later.
    found.state = found.state.absolute()
    return Filter(found, create, configure=create or "task" in settings or "model" in settings)


class Filter:
    """An open store, made by `streamer.open`. Threads may share it."""

    def __init__(self, settings: Settings, create: bool, configure: bool) -> None:
        self._reader = Reader(settings.input)
        model = wanted_model(settings) if configure else None
        with ExitStack() as stack:
            try:
                store = stack.enter_context(Store(settings, create))
            except NoStore as problem:
                raise UsageError(f"{problem}. To start an empty one, pass create=True") from None
            if model:
                store.configure(settings.task.declared(), model, time.time())
            self._cases = stack.enter_context(closing(FollowingUseCases(store, settings)))
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Save a snapshot, which shortens the next start. Labels are stored even without this."""
        self._resources.close()

    # A string is also an iterable of strings. The first overload that matches is the right one.
    @overload
    def score(self, messages: TextOrDict, *, remember: bool = True) -> Verdict: ...  # type: ignore[overload-overlap]
    @overload
    def score(self, messages: Iterable[TextOrDict], *, remember: bool = True) -> list[Verdict]: ...
    def score(
        self, messages: TextOrDict | Iterable[TextOrDict], *, remember: bool = True
    ) -> Verdict | list[Verdict]:
        """The verdict on one message, or a list of verdicts in the order of the messages.

        Each message is stored, so that feedback can name its id, unless `remember` is false.
        A message with no id gets a random one.
        """
        given, ids = _one_or_list(messages), new_ids()
        batch = read_each(given, lambda message: read_message(message, next(ids)))
        verdicts: list[Verdict] = []
        for start in range(0, len(batch), _BATCH):
            part = batch[start : start + _BATCH]
            if remember:
                verdicts += map(decode_verdict, self._cases.serve(part))
                self._cases.expire_messages(time.time())
            else:
                verdicts += self._cases.preview(part, is_traffic=True)
        return verdicts if isinstance(given, list) else verdicts[0]

    def feedback(
        self,
        about: str | int | Mapping[str, Any] | Iterable[Mapping[str, Any]] | None = None,
        /,
        label: _Label | EllipsisType = ...,
        **fields: Any,
    ) -> FeedbackCounts:
        """Store and learn labels. If any is invalid, none is stored.

        `about` is the id or the verdict of a scored message, a feedback record, or a list of
        records. `label` and `fields` are added to each record. A label of None retracts.
        """
        self._cases.check_open()
        if unknown := fields.keys() - Feedback.model_fields:
            raise Unreadable(f"feedback has no field `{min(unknown)}`")
        if label is not ...:
            fields = {"label": None, "labels": None, label_field(cast(Any, label)): label} | fields
        task, call = self._cases.store.head().generation.task, f"{COMMAND} {next(new_ids())}"
        is_id = isinstance(about, str | Integral)
        given = {"id": about} if is_id else _one_or_list({} if about is None else about)
        encoded = read_each(given, lambda record: self._encoded(record, fields, task, is_id))
        batch: list[Arrival] = [
            (*self._reader.feedback(value), Source(call, 0, index, time.time(), None, value))
            for index, value in enumerate(encoded)
        ]
        counts = dict.fromkeys(FATES, 0)
        receipts = self._cases.feedback(batch)
        for index, receipt in enumerate(receipts):
            if receipt.fate == "refused":
                raise Unreadable(f"record {index} was refused, and others kept: {receipt.reason}")
            counts[receipt.fate] += 1
        with self._cases.replayer() as replayer:
            return cast(FeedbackCounts, {**counts, "model_version": replayer.version})

    @overload
    def explain(self, messages: TextOrDict) -> Explanation: ...  # type: ignore[overload-overlap]
    @overload
    def explain(self, messages: Iterable[TextOrDict]) -> list[Explanation]: ...
    def explain(
        self, messages: TextOrDict | Iterable[TextOrDict]
    ) -> Explanation | list[Explanation]:
        """The verdict with the words that weighed most, or a list of them. It stores nothing."""
        given = _one_or_list(messages)
        batch = read_each(given, lambda message: read_message(message, "explain"))
        explained = list(map(self._cases.explain, batch))
        return explained if isinstance(given, list) else explained[0]

    def status(self) -> Status:
        """The model, its quality, whether it may block, and the moderators."""
        self._cases.check_open()
        return cast(Status, describe_service(self._cases))

    def _encoded(self, record: Any, fields: dict[str, Any], task: Task, is_id: bool) -> bytes:
        """One label as the JSON that a topic would carry, which the store keeps while it waits."""
        if not isinstance(record, Mapping):
            raise Unreadable(f"feedback is a dict, not {type(record).__name__}")
        is_verdict, store = "model_version" in record and "action" in record, self._cases.store
        if is_verdict and not (fields.keys() & {"label", "labels"} or fields.get("report")):
            raise Unreadable("this is a verdict: say what is true with feedback(verdict, label)")
        if is_verdict and fields.get("report"):
            record = {"id": record["id"]}  # without the verdict's own label
        record = {**record, **fields}
        record = plain_fields(record)
        if record.get("id") is None and record.keys() & BODY_FIELDS:
            record["id"] = id_from_content(record)
        feedback = valid_feedback(record, task)
        # Otherwise a text that was passed in place of an id would wait, and teach nothing.
        must_be_stored = (is_id or is_verdict) and not feedback.has_body
        if must_be_stored and not store.known_keys([store.keys.of_id(feedback.id)]).keys:
            raise Unreadable(
                "no stored message has this id. To label a text, call feedback(text=..., "
                "label=...), and for a message that is not stored, feedback(id=..., label=...)"
            )
        return feedback.as_record()


def _one_or_list(given: Any) -> Any:
    is_many = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)
    if is_many and hasattr(given, "columns"):
        raise Unreadable("iterating over a data frame gives no rows: pass a column, or row dicts")
    if is_many and hasattr(given, "to_dict") and any(field in given for field in BODY_FIELDS):
        return given.dropna().to_dict()  # one row of a data frame
    return list(given) if is_many else given
