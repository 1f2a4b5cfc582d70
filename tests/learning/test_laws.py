"""What holds for every model, and every kind of task."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.models.chances import sigmoid, softmax
from streamer.models.heads import Heads
from streamer.models.registry import LEARNERS
from streamer.models.river_native import RiseDetector
from streamer.models.state import Saved
from streamer.task import DEFAULT_TASK, Task
from streamer.text.document import Document
from streamer.training.example import NO_SIGNALS
from streamer.training.rows import batch_of, targets_of
from streamer.verdict import Served
from tests.learning.made import (
    EXAMPLES,
    SEEDS,
    UNSEEN,
    accuracy,
    assessed,
    example,
    logits,
    reloaded,
    said,
    taught,
)


def _graded(each):
    return "ham" if each.truth == "ham" else "worst" if "http" in each.document.text else "spam"


THREE = ("ham", "spam", "worst")
KINDS = {
    "binary": (DEFAULT_TASK, lambda each: each.truth),
    "multiclass": (Task(kind="multiclass", classes=THREE, normal="ham"), _graded),
    "routing": (Task(kind="multiclass", classes=THREE), _graded),
    "ordinal": (Task(kind="ordinal", classes=THREE, normal="ham"), _graded),
    "ordinal routing": (Task(kind="ordinal", classes=THREE), _graded),
    "multilabel": (
        Task(kind="multilabel", classes=("spam", "link")),
        lambda each: {"spam": each.truth == "spam", "link": "http" in each.document.text},
    ),
}
CASES = [("binary", name) for name in LEARNERS] + [(kind, "ensemble") for kind in KINDS]


def history(kind):
    task, relabel = KINDS[kind]
    return task, [each._replace(truth=relabel(each)) for each in SEEDS[:150] + EXAMPLES[150:]]


@pytest.mark.parametrize(("kind", "decider"), CASES)
def test_a_restored_model_goes_on_learning_identically(kind, decider):
    task, examples = history(kind)
    original = taught(examples[:215], task, decider=decider)
    restored = reloaded(original)
    assert logits(restored) == logits(original)
    before = logits(original)
    for model in (original, restored):
        model.learn(examples[215:])
    assert logits(restored) == logits(original) != before


@pytest.mark.parametrize(("kind", "decider"), CASES)
def test_the_size_of_batches_changes_nothing(kind, decider):
    task, examples = history(kind)
    piecemeal = taught(examples[:150], task, decider=decider)
    for each in examples[150:]:
        piecemeal.learn([each])
    whole = taught(examples, task, decider=decider)
    assert logits(piecemeal) == logits(whole)
    one_by_one = [assessed(whole, [each]).mixed[0].tolist() for each in UNSEEN]
    assert one_by_one == assessed(whole).mixed.tolist()


@pytest.mark.parametrize("kind", ["binary", "multiclass", "ordinal", "multilabel"])
def test_the_laws_hold_after_a_starter_set(kind):
    task, examples = history(kind)
    copies = [e._replace(key=e.key + n, starter=True) for n in range(1, 8) for e in examples[:150]]
    whole, piecemeal = taught(copies + examples[150:200], task), taught(copies, task)
    for each in examples[150:200]:
        piecemeal = reloaded(piecemeal) if each in examples[150:156] else piecemeal
        piecemeal.learn([each])
    assert logits(piecemeal) == logits(whole)


@pytest.mark.parametrize("name", LEARNERS)
def test_each_model_can_decide(name):
    model = taught(SEEDS, decider=name)
    by_model, mixed = (assessment := assessed(model)).by_model, assessment.mixed
    assert np.corrcoef(by_model[name][:, 0], mixed[:, 0])[0, 1] == pytest.approx(1)
    assert accuracy(model) > 0.8


@pytest.mark.parametrize("name", LEARNERS)
def test_each_model_can_be_switched_off(name):
    others = [other for other in LEARNERS if other != name]
    model = taught(SEEDS, enabled=others)
    assert list(assessed(model).by_model) == others
    assert accuracy(model) > 0.8


def test_hinge_loss_is_another_model_that_also_learns():
    hinge = taught(SEEDS, loss="hinge")
    assert logits(hinge) != logits(taught(SEEDS))
    assert accuracy(hinge) > 0.8


@pytest.mark.parametrize("kind", KINDS)
def test_scores_are_probabilities(kind):
    task, examples = history(kind)
    model = taught(examples, task)
    score, classes = model.heads.scores(assessed(model).mixed)
    assert ((classes >= 0) & (classes <= 1)).all()
    if kind != "multilabel":
        assert classes.sum(axis=1) == pytest.approx(1)
        assert score == pytest.approx(1 - classes[:, 0] if task.normal else classes.max(axis=1))


@pytest.mark.parametrize("kind", KINDS)
def test_the_kernel_gives_the_chances_that_their_formulas_do(kind):
    task = KINDS[kind][0]
    heads = Heads(task)
    odds = np.random.default_rng(0).normal(0, 20, (200, heads.count))
    if task.is_multilabel:
        expected = sigmoid(odds[:, 1:])
    elif task.is_ordinal:
        expected = -np.diff(np.minimum.accumulate(sigmoid(odds), axis=1), prepend=1, append=0)
    elif task.normal:
        flagged = sigmoid(odds[:, :1])
        expected = np.c_[1 - flagged, flagged * softmax(odds[:, 1 - len(task.classes) :])]
    else:
        expected = softmax(odds)
    scores, classes = heads.scores(odds)
    assert classes == pytest.approx(expected, abs=1e-14)
    assert scores == pytest.approx(sigmoid(odds[:, 0]) if task.flags else expected.max(axis=1))
    rounded = [each.tolist() for each in heads.scores(odds, digits=6)]
    assert rounded == [scores.round(6).tolist(), classes.round(6).tolist()]


def test_the_normal_class_may_stand_anywhere():
    odds = np.array([[1.0, 2.0, -1.0]])
    (ham, *others) = Heads(Task.of(THREE, "ham")).scores(odds)[1][0].tolist()
    between = Heads(Task.of(["spam", "ham", "worst"], "ham")).scores(odds)[1][0].tolist()
    assert between == [others[0], ham, others[1]]


@pytest.fixture(scope="module")
def corrected():
    """A model that holds a correction, and has a community with norms of its own."""
    own = [e._replace(document=Document(e.document.text, "", "a"), truth="ham") for e in EXAMPLES]
    return taught([*SEEDS, *own[:60], example("win a prize", "ham")])


_PIECES = ["win a prize", " ", "FREE", "fr*e", "a.b.c.d", "é", "，", "http://a.bc/", "x" * 90, "1"]


@given(
    st.text() | st.lists(st.sampled_from(_PIECES), max_size=5).map("".join),
    st.sampled_from([None, "a"]),
    st.sampled_from([NO_SIGNALS, [0, 1, 2.5, 0, 1]]),
)
def test_a_message_scores_alone_as_it_does_in_a_batch(corrected, text, community, signals):
    document = Document(text, "", community)
    alone, twice = (corrected.assess([document] * n, [signals] * n) for n in (1, 2))
    assert alone.logits.tolist() == twice.logits[:, :1].tolist()
    assert alone.mixed.tolist() == twice.mixed[:1].tolist()


def test_one_message_is_scored_by_the_model_as_it_stands():
    model, loaded = taught([e._replace(starter=True) for e in SEEDS[:60]]), taught([])
    for start in range(60, 200, 10):
        model.learn(EXAMPLES[start : start + 10])
        if start == 100:
            loaded.load(model.snapshot())
        for each in (model, loaded):
            assert assessed(each, UNSEEN[:1]).mixed[0] == assessed(each, UNSEEN[:2]).mixed[0]


@given(st.lists(st.tuples(st.text(), st.sampled_from(["ham", "spam"])), max_size=30))
def test_no_labelled_text_leads_to_nan(pairs):
    odd = [example(text, label, key=at) for at, (text, label) in enumerate(pairs)]
    model = taught(SEEDS[:60] + odd, hash_bits=10)
    assert np.isfinite(logits(model, odd + UNSEEN[:3])).all()


def test_a_label_is_given_only_once_it_has_been_seen_on_both_sides():
    task = Task(kind="multilabel", classes=("spam", "threat"))
    model = taught([each._replace(truth={"spam": each.truth == "spam"}) for each in SEEDS], task)
    assert {name for label in said(model, UNSEEN) for name in label} == {"spam"}
    threat, harmless = example("watch your back", {"threat": True}), UNSEEN[:10]
    model.learn([threat])
    assert not any("threat" in label for label in said(model, SEEDS))
    model.learn([each._replace(truth={"threat": False}) for each in harmless] + [threat])
    assert "threat" in said(model, [threat])[0]
    assert sum("threat" in label for label in said(model, SEEDS)) < 10


@pytest.mark.parametrize("kind", KINDS)
def test_audit_answers_count_alike_in_any_batches_and_after_a_restore(kind):
    task, examples = history(kind)
    asked = [Served("ham", 0.1, "allow", {}, chance) for chance in (0.5, 1.0, 0.1)]
    answers = [
        each._replace(seed=False, served=asked[at % 3], answer=True)
        for at, each in enumerate(examples)
    ]
    piecemeal, whole = taught([], task), taught(answers, task)
    for at, each in enumerate(answers):
        piecemeal = reloaded(piecemeal) if at == 215 else piecemeal
        piecemeal.learn([each])
    assert logits(piecemeal) == logits(whole)
    watched = [model.dump()["_trainer"]["drift"] for model in (piecemeal, whole)]
    assert watched[0] == watched[1]
    assert watched[0]["_detectors"] != [RiseDetector().dump()] * 2


@pytest.mark.parametrize("name", LEARNERS)
def test_learning_returns_the_log_odds_from_just_before_each_row(name):
    model = taught(SEEDS[:200], enabled=[name])
    rows, expected = list(model.planner.pools)[::7], []
    twin = reloaded(model).ensemble
    for row in rows:
        expected.append(twin.logits(batch_of([row])).item())
        twin.learn(batch_of([row]), targets_of([row]))
    assert model.ensemble.learn(batch_of(rows), targets_of(rows)).ravel().tolist() == expected


@pytest.mark.parametrize(("kind", "decider"), CASES)
def test_retractions_count_alike_in_any_batches(kind, decider):
    task, examples = history(kind)
    later = [each._replace(truth=None, replaces=each.truth) for each in examples[200:220]]
    piecemeal, whole = (
        taught(rows, task, decider=decider) for rows in (examples, examples + later)
    )
    before = logits(piecemeal)
    for each in later:
        piecemeal.learn([each])
    assert logits(piecemeal) == logits(whole) != before


def test_a_saved_dict_with_other_keys_than_strings_is_refused():
    part = Saved()
    part.saved, part.counts = ("counts",), {1: 2}
    with pytest.raises(TypeError, match="string keys"):
        part.dump()
