"""Judge the store's labelled texts under two setups, each before a model has learnt it."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from bootstrap.backtest.proposal import Setup
from streamer.decisions.judge import Judge
from streamer.errors import UsageError
from streamer.events import Scope, in_scope
from streamer.pretrained.encoder import encoder_of
from streamer.quality.evidence import Evidence
from streamer.settings import ModelSettings
from streamer.store.labels import standing, vectors
from streamer.store.labels.log import Head, Part
from streamer.store.labels.standing import Standing
from streamer.store.store import Store
from streamer.task import Label, Truth
from streamer.text.document import Document, Vector, encoded
from streamer.text.quotes import own_words
from streamer.training.example import Example
from streamer.training.model import Model
from streamer.training.text_set import text_digest
from streamer.verdict import Served, label_of

SEED_FOLDS, ENOUGH_SEEDS = 3, 10_000
# Feedback is judged a block at a time, which is quicker, and then learnt. A block has one row for
# every so many that the model knows, so that a label is never much later than it was.
_KNOWN_ROWS_A_BLOCK_ROW = 100


class Answer(NamedTuple):
    label: Label
    is_blocked: bool


class Judged(NamedTuple):
    truth: Truth
    current: Answer
    proposed: Answer
    served: Served | None
    served_at: float | None
    is_audit: bool


class Replay:
    def __init__(
        self,
        store: Store,
        head: Head,
        setups: Sequence[tuple[Setup, Evidence]],
        scope: Scope,
        progress: Callable[[int], None],
    ) -> None:
        """`setups` has the current and the proposed, each with its evidence for blocking. Every
        label is learnt, and only those in `scope` are judged."""
        self._store, self._head, self._scope, self._progress = store, head, scope, progress
        # Setups that differ only in policy share a model.
        by_settings = {
            setup.model.model_dump_json(): _Contender(store, head, setup.model)
            for setup, _ in setups
        }
        self._contenders, self._judges = list(by_settings.values()), []
        for setup, evidence in setups:
            judge = Judge(setup.policy)
            judge.evidence = evidence
            self._judges.append((judge, by_settings[setup.model.model_dump_json()]))
        self._seen: set[bytes] = set()  # the texts that have been learnt or judged
        self._rows_read = 0

    def feedback(self) -> list[Judged]:
        """In the order of the log, by models that have learnt the seeds and the earlier labels."""
        self._seed()
        judged = []
        for page in self._pages("feedback"):
            while page:
                size = 1 + self._contenders[0].model.planner.all_rows // _KNOWN_ROWS_A_BLOCK_ROW
                block, page = page[:size], page[size:]
                judged += self._judge(block)
                self._learn(block)
        return judged

    def seeds(self) -> list[Judged]:
        """Each fold by models that were seeded with the others. Seeds cannot be judged as they
        come, since a model fits its mix and its thresholds only after the last."""
        judged: list[Judged] = []
        for fold in range(SEED_FOLDS):
            held_out = self._seed(without_fold=fold)
            for start in range(0, len(held_out), 1000):
                judged += self._judge(held_out[start : start + 1000])
            if len(judged) >= ENOUGH_SEEDS:
                break
        return judged

    def _seed(self, without_fold: int | None = None) -> list[Standing]:
        """Start new models. Returns the rows that were held out. Copies of a text share a fold."""
        for contender in self._contenders:
            contender.restart()
        self._seen, held_out = set(), []
        for part in ("starter", "seed"):
            for page in self._pages(part):
                kept = []
                for row in page:
                    digest = text_digest(row.example.document)
                    if part == "seed" and int.from_bytes(digest) % SEED_FOLDS == without_fold:
                        held_out.append(row)
                    else:
                        kept.append(row)
                        self._seen.add(digest)
                self._learn(kept)
        for contender in self._contenders:
            contender.model.settle()
        return held_out

    def _pages(self, part: Part) -> Iterator[list[Standing]]:
        for page in standing.pages(self._store.db, part, self._head.position):
            if self._store.head().generation.task != self._head.generation.task:
                raise UsageError("the store's classes changed during the backtest: run it again")
            yield page
            self._rows_read += len(page)
            self._progress(self._rows_read)

    def _learn(self, rows: list[Standing]) -> None:
        examples = [row.example for row in rows if row.is_learnt]
        for contender in self._contenders:
            contender.model.learn(contender.with_vectors(examples))

    def _judge(self, block: list[Standing]) -> list[Judged]:
        rows = [row for row in block if self._is_a_measure(row)]
        if not (rows and all(contender.model.ready for contender in self._contenders)):
            return []
        examples = [row.example for row in rows]
        current, proposed = (
            contender.answers(judge, examples) for judge, contender in self._judges
        )
        return [
            Judged(e.truth, one, other, e.served, row.served_at, e.answer)
            for row, e, one, other in zip(rows, examples, current, proposed, strict=True)
            if e.truth is not None
        ]

    def _is_a_measure(self, row: Standing) -> bool:
        """Whether to judge it. A copy of a known text is too easy, and is left out, unless it
        answers an audit: those stand for the traffic, copies and all. An answer that is only for
        the metrics is left out too, as the model may have just learnt that very message."""
        example, digest = row.example, text_digest(row.example.document)
        counts = digest not in self._seen or (example.answer and row.is_learnt)
        self._seen.add(digest)
        return counts and row.is_truth and in_scope(example.document.community, self._scope)


class _Contender:
    """A model in memory. Vectors that the store lacks are kept here, and never written to it."""

    def __init__(self, store: Store, head: Head, settings: ModelSettings) -> None:
        self._db, self._encoder = store.db, encoder_of(settings)
        self._vectors: dict[int, Vector] = {}
        self.model = Model(head.generation.task, settings)

    def restart(self) -> None:
        self.model = Model(self.model.task, self.model.settings)

    def with_vectors(self, examples: list[Example]) -> list[Example]:
        if not (self._encoder and examples):
            return examples
        known = self._vectors
        known |= vectors.read(
            self._db, self._encoder.id, {e.key for e in examples if e.key not in known}
        )
        missing = {e.key: e.document.text for e in examples if e.key not in known}
        known.update(zip(missing, self._encoder.encode(list(missing.values())), strict=True))
        return [e._replace(document=encoded(e.document, known[e.key])) for e in examples]

    def answers(self, judge: Judge, examples: list[Example]) -> list[Answer]:
        documents = list(map(self._as_served, self.with_vectors(examples)))
        ids, signals = [""] * len(examples), [example.signals for example in examples]
        verdicts = judge(self.model, "", ids, documents, signals, is_traffic=False).verdicts
        return [Answer(label_of(verdict), verdict["action"] == "block") for verdict in verdicts]

    def _as_served(self, example: Example) -> Document:
        """The message that a quote was found in may be gone, so take the verdict's word for it."""
        if not (example.served and example.served.quote == "excused"):
            return example.document
        words = own_words(example.document)
        return self._encoder.read([words])[0] if self._encoder else words
