"""The whole model: a pure function of the task, the settings and the label log."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress, groupby

import numpy as np

from streamer.compiled import Floats
from streamer.models.heads import Heads
from streamer.models.learner import CONTEXT, SENDER_SIGNALS, Batch, Targets
from streamer.models.registry import PRETRAINED
from streamer.models.state import Saved, from_arrays, to_arrays
from streamer.settings import ModelSettings
from streamer.task import Label, Task, Truth
from streamer.text.document import Document
from streamer.text.features import Featuriser, Normalised
from streamer.text.quotes import own_words
from streamer.text.windows import LONG
from streamer.training.approvals import Approvals
from streamer.training.conditional_logit import fit_choices
from streamer.training.ensemble import Ensemble
from streamer.training.example import NO_SIGNALS, Example, Signals
from streamer.training.hidden_links import count_hidden_links
from streamer.training.lexicon import Lexicon
from streamer.training.mixing import Mix
from streamer.training.one_message import OneMessage
from streamer.training.passages import Passages
from streamer.training.planner import READY_LABELS, Planner
from streamer.training.reference import fitting_weights
from streamer.training.rows import TrainingRow, answers_of, batch_of, logits_before
from streamer.training.senders import Reputations
from streamer.training.spelling import Speller
from streamer.training.starter import StarterWeights
from streamer.training.trainer import Trainer
from streamer.training.vocabulary import Vocabulary

EARLY_REFITS = 20  # labels between refits, at first
# A longer text whose quote was not found is more often honest forwarded mail, and is learnt whole.
LONGEST_REPORT = 1000
SEEN_BY_A_NETWORK = 400  # characters, which are about the 128 tokens that it reads
_FEWEST_AT_ONCE, _CHARACTERS_AT_ONCE = 16, 100_000


@dataclass(slots=True)
class Assessment:
    """Log odds for some messages."""

    names: Sequence[str]  # of the models
    logits: Floats  # by model, row and head
    mixed: Floats  # by row and head
    # The rows that got a second opinion. For the others, PRETRAINED's log odds mean nothing.
    read: Sequence[int] = ()

    @property
    def by_model(self) -> dict[str, Floats]:
        return dict(zip(self.names, self.logits, strict=True))


class Model(Saved):
    saved = (
        "ensemble",
        "_trainer",
        "planner",
        "reputations",
        "approvals",
        "vocabulary",
        "lexicon",
        "passages",
        "_answer_counts",
        "_starter",
        "_is_seeding",
    )

    def __init__(self, task: Task, settings: ModelSettings) -> None:
        settings.check_against(task)
        self.task, self.settings, self.heads = task, settings, Heads(task)
        self.lexicon = Lexicon()
        self.speller = partial(Speller, self.lexicon)  # by community
        self.featurise = Featuriser(settings, self.speller)
        self.ensemble = Ensemble(self.heads, settings)
        self.mix = self.ensemble.mix
        self._trainer = Trainer(self.ensemble, self.heads)
        self.planner = Planner(self._trainer, self.heads, settings)
        self.reputations, self.approvals = Reputations(), Approvals(task)
        self.vocabulary = Vocabulary()
        self._answer_counts = np.zeros((self.heads.count, 2))  # by head: of no, and of yes
        self._starter = StarterWeights(self.ensemble, self.heads)
        self.passages = Passages(self.ensemble, self.heads, self.featurise)
        self._one_message = OneMessage(self.featurise, self.ensemble, self.heads, self.passages)
        self._is_seeding = False

    @property
    def ready(self) -> bool:
        return self.planner.ready

    @property
    def drifts(self) -> list[float]:
        """The time of each label at which the error was seen to rise."""
        return self._trainer.drift.times

    def assess(
        self, documents: Sequence[Document], signals: Sequence[Signals] | None = None
    ) -> Assessment:
        """A document that has a vector gets a second opinion."""
        names, second = self.ensemble.names, self.ensemble.second
        if len(documents) == 1 and (
            alone := self._one_message(documents[0], signals[0] if signals else NO_SIGNALS)
        ):
            logits, mixed, fingerprint = alone
            self._trainer.corrections.apply_to((fingerprint,), mixed, self.mix.offsets)
            return Assessment(names, logits, mixed)
        if len(documents) <= (size := self._rows_at_once(documents)):
            logits, mixed = self._logits(documents, signals)
        else:
            cuts = (slice(start, start + size) for start in range(0, len(documents), size))
            parts = [self._logits(documents[rows], signals and signals[rows]) for rows in cuts]
            logits = np.concatenate([own for own, _ in parts], axis=1)
            mixed = np.concatenate([mix for _, mix in parts])
        if second and (read := [row for row, d in enumerate(documents) if d.vector is not None]):
            logits = np.concatenate([logits[: len(names)], second.alone(logits)[None]])
            return Assessment([*names, PRETRAINED], logits, mixed, read)
        return Assessment(names, logits[: len(names)], mixed)

    def _rows_at_once(self, documents: Sequence[Document]) -> int:
        """Few enough that their arrays stay in the processor's cache."""
        if len(documents) <= _FEWEST_AT_ONCE:
            return _FEWEST_AT_ONCE
        sample = documents[:: len(documents) // _FEWEST_AT_ONCE]
        length = sum(len(document.text) for document in sample) // len(sample)
        fitting = _CHARACTERS_AT_ONCE // (length + 1)
        return max(_FEWEST_AT_ONCE, min(fitting, self.ensemble.batch_rows))

    def _logits(
        self, documents: Sequence[Document], signals: Sequence[Signals] | None
    ) -> tuple[Floats, Floats]:
        """The mix's inputs, and its output."""
        text, batch = self._batch(documents, signals)
        logits = self.ensemble.logits(batch)
        unseen = self._read_further(documents, text, batch, logits)
        mixed = self.mix(logits)
        self._trainer.corrections.apply(batch, mixed, self.mix.offsets)
        if second := self.ensemble.second:
            second.overrule(batch, logits, mixed, unseen, self.mix.offsets)
        return logits, mixed

    def _read_further(
        self, documents: Sequence[Document], text: Normalised, batch: Batch, logits: Floats
    ) -> list[int]:
        """Raise `logits` for passages and hidden links. Returns the rows that were raised for
        something that a pretrained network does not see."""
        unseen = []
        if worst := self.passages.worst(text, batch.context):
            rows, _, ends = worst.spans.only(self.passages.raise_to(worst, logits))
            unseen += rows[ends - text.bounds[rows] > SEEN_BY_A_NETWORK].tolist()
        if text.disguised and self.task.flags:
            read_by = self.ensemble, self.featurise
            unseen += count_hidden_links(*read_by, documents, text, batch.context, logits)
        return unseen

    def deciding_passage(self, document: Document, signals: Signals = NO_SIGNALS) -> str | None:
        """Normalised. None unless the text is long, and that passage makes its score."""
        text, batch = self._batch([document], [signals])
        worst = self.passages.worst(text, batch.context)
        if not (worst and len(self.passages.raise_to(worst, self.ensemble.logits(batch)))):
            return None
        return text.texts(worst.spans)[0]

    def mix_for(self, was_read: bool) -> Mix:
        """The mix that scores a message with a second opinion, or one without."""
        second = self.ensemble.second
        return second.mix if was_read and second else self.mix

    def _past_thresholds(self, assessment: Assessment) -> Floats:
        """The log odds, shifted so that their sign decides."""
        logits = assessment.mixed + self.mix.offsets
        if (read := assessment.read) and (second := self.ensemble.second):
            logits[read] = assessment.mixed[read] + second.mix.offsets
        return logits

    def certainty(self, assessment: Assessment) -> Floats:
        """For each message, a number that is lowest where its label could most easily differ."""
        logits = self._past_thresholds(assessment)
        return abs(logits[:, 0]) if self.task.flags else self.heads.score(logits)

    def decide(
        self, assessment: Assessment, thresholds: Mapping[int, float] | None = None
    ) -> list[Label]:
        """`thresholds` has, for some rows, a score that flags in place of the model's own."""
        logits = self._past_thresholds(assessment)
        if thresholds:
            own = list(thresholds), slice(self.heads.independent)
            scores = np.array(list(thresholds.values()))[:, None]
            logits[own] = assessment.mixed[own] - np.log(scores / (1 - scores))
        if self.task.is_multilabel:
            # A label that has only ever been seen present would be given to every message.
            no, yes = self._answer_counts.T
            logits[:, (yes < 1) | (no < READY_LABELS)] = -np.inf
        return self.heads.labels(logits)

    def is_approved(self, document: Document) -> bool:
        return self.approvals.is_approved(document)

    def warm_up(self) -> None:
        """Compile or load the kernels now, and not under the first message or label."""
        self.deciding_passage(Document("a*b\u200b " * LONG + "fr\u0435e"))  # with a Cyrillic e
        self.heads.scores(self.assess([Document("")]).mixed)
        self._trainer.corrections.warm_up()
        self.vocabulary.add(np.zeros(0, np.uint32))
        self._warm_up_learning()
        self.lexicon.add(self.featurise.normalise([Document("")]), [False], 0)

    def _warm_up_learning(self) -> None:
        """On no rows, which teach nothing."""
        answers = np.zeros((0, self.heads.count), np.int8)
        _, batch = self._batch([], None)
        self.ensemble.learn(batch, Targets(answers, np.zeros(0, bool)))
        fit_choices(np.zeros((0, 2, 1)), np.zeros(0, int), np.zeros(0), np.zeros(1), np.ones(1))

    def learn(self, examples: Sequence[Example]) -> None:
        """Starter rows first, then seeds, `settle`, and feedback. How they are batched changes
        nothing."""
        kept = chain.from_iterable(map(self._to_learn, examples))
        for is_starter, rows in groupby(kept, key=lambda example: example.starter):
            if not is_starter:
                self._finish_starter()
            self._starter.is_learning = is_starter
            self._learn_between_refits(list(rows))

    def settle(self) -> None:
        """Fit the mix after the last seed row."""
        for _ in self.settle_in_steps():
            pass

    def settle_in_steps(self) -> Iterator[None]:
        """`settle` in short steps, between which a worker goes on serving."""
        self._finish_starter()
        if not self._is_seeding:
            return
        if not self.task.flags:
            yield from self.planner.finish_routing_seed(self.ensemble.batch_rows)
        self._is_seeding = False
        self._refit()

    def snapshot(self) -> dict[str, np.ndarray]:
        return to_arrays(self.dump())

    def load(self, snapshot: Mapping[str, np.ndarray]) -> None:
        """Into a new model of the same task and settings."""
        self.restore(from_arrays(snapshot))
        self._one_message.drop_tables()

    def _to_learn(self, example: Example) -> list[Example]:
        if (screened := self.approvals.screen(example)) is None:
            return []
        quote, length = screened.served and screened.served.quote, len(screened.document.text)
        is_report = quote == "excused" or (quote == "counted" and length <= LONGEST_REPORT)
        if not (is_report or screened.document.is_blank):
            return [screened]
        parts = self._apart_from_quotes(screened) if is_report else [screened]
        self._count_for_authors(part for part in parts if part.document.is_blank)
        return [part for part in parts if not part.document.is_blank]

    def _apart_from_quotes(self, example: Example) -> list[Example]:
        """To approve a report is not to approve what it quotes. So the label that it takes back and
        the one that it gives may have been on different texts."""

        def text_for(truth: Truth | None) -> Document:
            is_flagged = truth is not None and self.task.is_flagged(truth)
            return example.document if is_flagged else own_words(example.document)

        old, new = example.replaces, example.truth
        if old is None or new is None or old == new:
            return [example._replace(document=text_for(old if new is None else new))]
        taken_back = example._replace(document=text_for(old), truth=None)
        return [taken_back, example._replace(document=text_for(new), replaces=None)]

    def _learn_between_refits(self, examples: list[Example]) -> None:
        start = 0
        while start < len(examples):
            due = _next_refit(self._rows_counted())
            size = min(due - self._rows_counted(), self.ensemble.batch_rows)
            block, start = examples[start : start + size], start + size
            self._is_seeding = block[-1].seed
            self._learn_block(block)
            if self._rows_counted() == due:
                self._refit()

    def _learn_block(self, block: list[Example]) -> None:
        documents = [example.document for example in block]
        text, batch = self._batch(documents, [example.signals for example in block])
        long = (at for at, document in enumerate(documents) if len(document.text) > LONG)
        normal = {at for at in long if self._is_newly_normal(block[at])}
        self.planner.learn(block, batch, normal, partial(self.passages.note_normal, text, batch))
        is_flagged = self.task.is_flagged
        flagged = [example.truth is not None and is_flagged(example.truth) for example in block]
        self.lexicon.add(text, flagged, self.settings.max_characters)
        self.vocabulary.add(batch.hashes)
        self._count_for_authors(block)
        if self.task.is_multilabel or self._starter.is_learning:
            for example in block:
                self._count_answers(example)

    def _is_newly_normal(self, example: Example) -> bool:
        if example.starter or example.truth is None:
            return False
        return self.task.is_normal(example.truth) and example.truth != example.replaces

    def _rows_counted(self) -> int:
        """Refits are frequent again for the first real labels."""
        return self.planner.all_rows if self._starter.is_learning else self.planner.labels

    def _finish_starter(self) -> None:
        if self._starter.is_learning:
            self._starter.is_learning = False
            self._one_message.drop_tables()
            self._trainer.fade()  # so that real labels count for more
            self._trainer.refresh()
            self._starter.apply(real_labels=0)

    def _batch(
        self, documents: Sequence[Document], signals: Sequence[Signals] | None
    ) -> tuple[Normalised, Batch]:
        text = self.featurise.normalise(documents)
        hashes, bounds = self.featurise.hash(text, text.whole)
        context = np.zeros((len(documents), len(CONTEXT)))
        context[:, : -len(SENDER_SIGNALS)] = text.style
        if signals and any(row is not NO_SIGNALS for row in signals):
            values = np.fromiter(chain.from_iterable(signals), float)
            context[:, -len(SENDER_SIGNALS) :] = values.reshape(len(context), -1)
        vectors = [document.vector for document in documents] if self.ensemble.second else ()
        return text, Batch(hashes, bounds, context, vectors=vectors)

    def _count_answers(self, example: Example) -> None:
        if example.starter and example.truth is not None:
            self._starter.note(self.heads.answers(example.truth))
        for truth, times in _changes(example) if self.task.is_multilabel else ():
            self._answer_counts += times * (self.heads.answers(truth)[:, None] == (0, 1))

    def _count_for_authors(self, examples: Iterable[Example]) -> None:
        add, is_flagged = self.reputations.add, self.task.is_flagged
        for example in examples:
            if example.author is not None:
                if example.replaces is not None:
                    add(example.author, is_flagged(example.replaces), -1)
                if example.truth is not None:
                    add(example.author, is_flagged(example.truth), 1)

    def _refit(self) -> None:
        self._one_message.drop_tables()
        self._trainer.refresh()
        self.lexicon.refresh()
        self.passages.refit(self.planner, self._trainer.false_alarms)
        self._starter.apply(self.planner.labels)
        rows = [row for row in self.planner.reference if row.weight]
        if self._is_seeding or not rows:
            return
        logits, weights = self._unseen_logits(rows), fitting_weights(rows)
        answers = answers_of(rows)
        for mix in self.ensemble.mixes:
            mix.fit(logits, answers, weights)

    def _unseen_logits(self, rows: list[TrainingRow]) -> Floats:
        """A withheld row's from now, and a learnt row's from before it was learnt."""
        is_learnt = np.array([row.logits_before is not None for row in rows])
        withheld, size = list(compress(rows, (~is_learnt).tolist())), self.ensemble.batch_rows
        batches = (batch_of(withheld[at : at + size]) for at in range(0, len(withheld), size))
        parts = list(map(self.ensemble.logits, batches))
        if learnt := list(compress(rows, is_learnt.tolist())):
            parts.append(logits_before(learnt).swapaxes(0, 1))
        back_in_order = np.argsort(is_learnt, kind="stable").argsort()
        return np.ascontiguousarray(np.concatenate(parts, axis=1).take(back_in_order, axis=1))


def _changes(example: Example) -> list[tuple[Truth, int]]:
    """The label that it takes back and the one that it gives, each with what it adds to a count."""
    pairs = (example.replaces, -1), (example.truth, 1)
    return [(truth, times) for truth, times in pairs if truth is not None]


def _next_refit(labels: int) -> int:
    """Often while each label changes much, and seldom once it changes little."""
    every = EARLY_REFITS if labels < 200 else 100 if labels < 5000 else 500
    return (labels // every + 1) * every
