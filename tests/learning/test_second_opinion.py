"""The second opinion, on made-up vectors: it needs no network."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from bootstrap.compare import online
from bootstrap.compare.results import Split
from bootstrap.report.curves import head_thresholds
from streamer.decisions.audits import Auditor
from streamer.decisions.explain import UNKNOWN_WORDS, remarks
from streamer.decisions.judge import Judge
from streamer.decisions.policy import describe_blocking
from streamer.decisions.quoting import Quoting
from streamer.models import discriminant
from streamer.models.discriminant import Discriminant
from streamer.models.heads import Heads
from streamer.quality.evidence import Audit, Evidence
from streamer.quality.figures import labelled_quality
from streamer.quality.outcomes import Outcome, Traffic
from streamer.service.reading_time import MAX_SECONDS, ReadingTime
from streamer.settings import PolicySettings
from streamer.store.keys import digest
from streamer.task import DEFAULT_TASK, agrees
from streamer.text.document import VECTOR_STEP, Document, encoded
from streamer.training.example import NO_SIGNALS
from streamer.verdict import Served
from tests.learning.made import SEEDS, UNSEEN, assessed, example, logits, reloaded, said, taught
from tests.learning.test_laws import KINDS, history

ON = {"pretrained": "made/up"}


def meaning(each, truth=None):
    """The example, with a vector that tells its label through some noise."""
    centre = np.random.default_rng(digest(truth or each.truth)).normal(size=9)
    noisy = (centre + np.random.default_rng(each.key).normal(0, 0.4, 9)) / 4
    vector = np.float16(np.round(noisy / VECTOR_STEP) * VECTOR_STEP)
    return each._replace(document=encoded(each.document, vector))


def judged(model, examples, judge=None, audits=None):
    documents, blanks = [each.document for each in examples], [""] * len(examples)
    judge = judge or Judge(PolicySettings())
    return judge(model, "", blanks, documents, [NO_SIGNALS] * len(blanks), audits)


@pytest.fixture(scope="module")
def model():
    return taught(list(map(meaning, SEEDS)), **ON)


@pytest.mark.parametrize("kind", KINDS)
def test_it_obeys_the_laws_and_leaves_unread_messages_as_they_were(kind):
    task, plain = history(kind)
    examples, probes = list(map(meaning, plain)), list(map(meaning, UNSEEN))
    whole, piecemeal = taught(examples, task, **ON), taught(examples[:150], task, **ON)
    for at, each in enumerate(examples[150:]):
        piecemeal = reloaded(piecemeal) if at == 65 else piecemeal
        piecemeal.learn([each])
    assert logits(piecemeal, probes) == logits(whole, probes)
    one_by_one = [assessed(whole, [each]).mixed[0].tolist() for each in probes]
    assert one_by_one == assessed(whole, probes).mixed.tolist()
    assert logits(whole) == logits(taught(plain, task))


def test_an_unread_message_is_reviewed_just_as_it_would_be_with_no_second_opinion():
    other = {"ham": "spam", "spam": "ham"}
    noisy = [e._replace(truth=other[e.truth]) if e.key % 4 == 0 else e for e in SEEDS]
    models = taught(list(map(meaning, noisy)), **ON), taught(noisy)
    with_it, without = (judged(model, UNSEEN * 3).verdicts for model in models)
    assert with_it == without


def test_a_classifier_of_abuse_counts_in_full_beside_spam_that_it_calls_harmless():
    learner = Discriminant(heads := Heads(KINDS["multiclass"][0]))
    labels = ["ham"] * 60 + ["spam"] * 30 + ["worst"] * 10
    outputs = [(4 if name == "worst" else -4) + n % 5 - 2 for n, name in enumerate(labels)]
    vectors = np.column_stack([outputs, np.ones(100)])
    assert learner.logits(vectors)[1, -1, 0] > 0  # It is taken at its word before any label.
    learner.learn(vectors, np.array(list(map(heads.answers, labels))))
    learner.refresh()
    harmless, toxic = learner.logits(np.array([[-6.0, 1], [4.0, 1]]))[1, :, 0]
    assert -1 < harmless < 0 and toxic > 10 and learner.output_separation == 0


@pytest.mark.parametrize("kind", KINDS)
def test_it_learns_what_the_words_do_not_show(kind):
    task, rows = history(kind)
    blank = [meaning(e._replace(document=Document(f"n{e.key}"), seed=True)) for e in rows]
    model, test = taught(blank[:280], task, **ON), blank[280:]
    assert np.mean(list(map(agrees, said(model, test), (each.truth for each in test)))) > 0.85


def test_with_no_shrinkage_the_direction_is_scikit_learns(monkeypatch):
    monkeypatch.setattr(discriminant, "SHRINKAGE", 0.0)
    vectors = np.array([meaning(each).document.vector for each in SEEDS], float)
    spam = np.array([each.truth == "spam" for each in SEEDS])
    ours = Discriminant(Heads(DEFAULT_TASK))
    ours.learn(vectors, np.int8(spam)[:, None])
    ours.refresh()
    unit, own = ours.logits(vectors)[:, :, 0]
    theirs = LinearDiscriminantAnalysis(priors=[0.5, 0.5]).fit(vectors[:, 1:], spam)
    assert np.corrcoef(unit, theirs.decision_function(vectors[:, 1:]))[0, 1] > 0.9999
    assert [unit[~spam].mean(), unit[spam].mean()] == pytest.approx([-2, 2], abs=0.01)
    assert own[spam].mean() > 0 > own[~spam].mean()


def test_shrinkage_lets_a_few_rows_of_many_dimensions_teach(monkeypatch):
    def accuracy():
        random, spam = np.random.default_rng(0), np.arange(1000) % 2
        vectors = random.normal(size=(1000, 61)) + 0.4 * spam[:, None]
        learner = Discriminant(Heads(DEFAULT_TASK))
        learner.learn(vectors[:64], np.int8(spam[:64, None]))
        learner.refresh()
        return np.mean((learner.logits(vectors[64:])[0, :, 0] > 0) == spam[64:])

    shrunk = accuracy()
    monkeypatch.setattr(discriminant, "SHRINKAGE", 0.0)
    assert shrunk > accuracy() + 0.15


def test_a_label_that_is_taken_back_leaves_the_sums_as_they_were(model):
    changed, new = reloaded(model), meaning(UNSEEN[0])
    changed.learn([new, new._replace(truth=None, replaces=new.truth)])
    before, after = (m.ensemble.second.discriminant.dump()["_products"] for m in (model, changed))
    assert (before == after).all()


@pytest.mark.parametrize("answers_audit", [False, True])
def test_a_correction_holds_against_it(answers_audit):
    """The hashed models have these right, so an audit's answer may be withheld from them."""
    model = taught([meaning(e._replace(document=Document("same"))) for e in SEEDS], **ON)
    misleading = [meaning(each, "spam") for each in UNSEEN if each.truth == "ham"]
    assert said(model, misleading).count("spam") > 20
    served = Served("spam", 0.9, "review", {}, 0.1) if answers_audit else None
    model.learn([each._replace(served=served, answer=answers_audit) for each in misleading])
    assert set(said(model, misleading)) == {"ham"}


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_it_is_in_a_verdict_and_in_the_figures_only_where_it_was_used(kind):
    task, rows = history(kind)
    model, probes = taught(list(map(meaning, rows)), task, **ON), rows[:40]
    judgement = judged(model, [*map(meaning, probes[:10]), *probes[10:]])
    assert ["pretrained" in v["models"] for v in judgement.verdicts] == [True] * 10 + [False] * 30
    outcomes = [Outcome(judgement.served(at, task), each.truth) for at, each in enumerate(probes)]
    models = labelled_quality(outcomes, task, Traffic(20, 20)).models
    assert (models["pretrained"].micro.support, models["logistic"].micro.support) == (10, 40)


@pytest.mark.parametrize("earns", [0, 1])
def test_blocking_is_earned_apart_with_it_and_without(model, earns):
    plain = example("WINNER! Claim your FREE prize now at http://prize.example", "spam")
    both, policy = [plain, meaning(plain)], PolicySettings()
    audits = Auditor(policy, [], Traffic(), 0.0), np.zeros(1)
    (candidate,) = judged(model, [both[earns]], audits=audits).candidates
    answered = [
        Audit(candidate._replace(text_hash=n), n, 0, 0.01, False, 1, True) for n in range(400)
    ]
    judge = Judge(policy)
    judge.evidence = Evidence(answered, policy, 2.0)
    actions = [verdict["action"] for verdict in judged(model, both, judge).verdicts]
    assert (actions[earns], actions[1 - earns]) == ("block", "review")
    unproven = describe_blocking(model, policy, judge.evidence).answers_needed
    assert list(unproven) == [["spam (second opinion)", "spam"][earns]]


def test_reasons_say_when_it_decided_and_when_no_word_is_known():
    model = taught([meaning(e._replace(document=Document("the same"))) for e in SEEDS], **ON)
    odd = meaning(example("Zyzzyva quokka, 42!", "spam"))
    (verdict,) = judged(model, [odd], Judge(PolicySettings(reasons=True))).verdicts
    assert verdict["reasons"][-2:] == [
        UNKNOWN_WORDS,
        "The second opinion decided: on its words alone it would be ham.",
    ]
    assert (
        remarks(model, meaning(example("THE quokka", "ham")).document, verdict, NO_SIGNALS, [])
        == []
    )


def test_it_cannot_clear_a_passage_that_it_did_not_read(model):
    padding = " ".join([each.document.text for each in SEEDS if each.truth == "ham"][:20])
    spam = "WINNER! Claim your free prize now, click here to get your cash reward"
    padded = [meaning(example(text, "ham")) for text in (f"{padding} {spam}", padding)]
    assert said(model, padded) == ["spam", "ham"]


def test_a_quote_does_not_switch_it_off(model):
    def encode(documents):
        return [meaning(example(d.text, "spam")).document for d in documents]

    spam = "WINNER! Claim your free prize now"
    batch = [meaning(example(text, "spam")) for text in (spam, f"> {spam}\nzzz")]
    quoting = Quoting(["a", "b"], lambda _: iter(()), encode)
    inputs = ["1", "2"], [each.document for each in batch], [NO_SIGNALS] * 2
    judge = Judge(PolicySettings())
    verdict = judge(model, "", *inputs, is_traffic=False, quoting=quoting).verdicts[1]
    assert verdict["quote"] == "excused" and "pretrained" in verdict["models"]


class SlowEncoder:
    """Takes 40 ms a text, on a clock of its own."""

    def __init__(self):
        self.now = 0.0

    def read(self, documents):
        self.now += 0.04 * len(documents)
        return [encoded(document, np.zeros(9, np.float16)) for document in documents]


def test_under_load_it_reads_the_least_certain_within_its_share_of_the_time(model):
    encoder, documents = SlowEncoder(), [each.document for each in UNSEEN]
    budget, read = ReadingTime(lambda: encoder.now), 0
    first = budget.read(model, encoder, documents, 0.3)
    chosen = [row for row, document in enumerate(first) if document.vector is not None]
    assert chosen == sorted(abs(assessed(model).mixed[:, 0]).argsort()[:4])
    for _ in range(500):
        encoder.now += 0.02
        read += sum(d.vector is not None for d in budget.read(model, encoder, documents[:9], 0.3))
    assert 0.04 * read / encoder.now == pytest.approx(0.3, abs=0.01)


def test_with_time_to_spare_it_reads_all_but_never_saves_up_much(model):
    encoder, documents = SlowEncoder(), [each.document for each in UNSEEN]
    budget = ReadingTime(lambda: encoder.now)
    for document in documents:
        budget.add_spare(0.05)
        assert budget.read(model, encoder, [document], share=0)[0].vector is not None
    budget.add_spare(3600)
    started = encoder.now
    budget.read(model, encoder, documents, 0.3)
    assert encoder.now - started < MAX_SECONDS + 0.04


def test_reports_and_comparisons_use_the_thresholds_of_the_mix_that_decides():
    seeds, unseen = list(map(meaning, SEEDS)), list(map(meaning, UNSEEN))
    model = taught(seeds, threshold="best_f1", **ON)
    second = model.ensemble.second
    assert head_thresholds(model) == pytest.approx(1 / (1 + np.exp(second.mix.offsets)))
    assert second.mix.offsets != model.mix.offsets

    second.mix.offsets[:] = 50  # The whole mix would flag everything.
    alone = assessed(model, unseen).by_model["pretrained"] + second.alone.offsets
    right = np.mean(
        [(at > 0) == (e.truth == "spam") for (at,), e in zip(alone, unseen, strict=True)]
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(online, "seeded_model", lambda *_: model)
        result = online.run_online(Split(model.task, seeds, unseen), "pretrained", model.settings)
    assert result.accuracy == pytest.approx(right)
