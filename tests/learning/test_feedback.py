"""Corrections, biased labels and the reference set."""

import pytest

from bootstrap.sample import campaign
from streamer.decisions.explain import telling_words
from streamer.task import Task
from streamer.text.document import Document
from streamer.training.example import NO_SIGNALS
from streamer.verdict import Served
from tests.learning.made import (
    EXAMPLES,
    SEEDS,
    UNSEEN,
    accuracy,
    assessed,
    example,
    logits,
    said,
    taught,
)

OTHER = {"ham": "spam", "spam": "ham"}


def served(label, chance=None):
    return Served(label, 0.9 if label == "spam" else 0.1, "allow", {}, chance)


@pytest.mark.parametrize("correction", ["ham", None])
def test_a_changed_or_retracted_label_takes_effect_at_once(correction):
    model = taught(SEEDS)
    wrong = example("see you all at practice tomorrow evening", "spam", served=served("ham"))
    model.learn([wrong])
    assert said(model, [wrong]) == ["spam"]
    model.learn([wrong._replace(truth=correction, replaces="spam")])
    assert said(model, [wrong]) == ["ham"]
    assert wrong.key not in {row.key for row in model.planner.pools if row.pool}


def test_five_labels_catch_a_templated_campaign():
    model, variants = taught(SEEDS), [example(text, "spam") for text in campaign(105)]
    assert accuracy(model, variants[5:]) < 0.5
    model.learn(variants[:5])
    assert accuracy(model, variants[5:]) >= 0.9


def test_the_reference_set_is_withheld_until_its_text_is_labelled_again():
    model = taught(SEEDS)
    withheld = [row for row in model.planner.reference if not row.is_learnt]
    assert 30 < len(withheld) < 90
    assert model.ensemble.learners[0].dump()["_totals"].sum() == len(SEEDS) - len(withheld)
    twin = next(each for each in EXAMPLES if each.key == withheld[0].key)
    model.learn([twin._replace(key=1)])
    assert withheld[0].is_learnt


def test_an_audit_answer_that_corrects_the_model_is_never_withheld():
    model, withheld = taught(SEEDS[:150]), {True: [], False: []}
    for at, each in enumerate(EXAMPLES[150:]):
        (verdict,) = said(model, [each])
        corrects = at % 3 == 0
        truth = OTHER[verdict] if corrects else verdict
        model.learn([each._replace(truth=truth, served=served(truth, 0.1), answer=True)])
        withheld[corrects].append(each.key not in {row.key for row in model.planner.pools})
    assert any(withheld[False]) and not any(withheld[True])


def test_ready_takes_ten_labels_in_each_of_two_classes():
    ham, spam = ([each for each in EXAMPLES if each.truth == name] for name in OTHER)
    assert not taught(ham + spam[:9]).ready
    assert taught(ham[:10] + spam[:10]).ready


def test_class_weights_and_thresholds_move_the_decision():
    def flagged(**settings):
        return said(taught(SEEDS, **settings), UNSEEN).count("spam")

    assert flagged(class_weights={"SPAM": 50}) > flagged() > flagged(threshold=0.999)


def test_reasons_are_the_words_that_were_learnt():
    labels = [example(f"{each.document.text} zorblax", "spam") for each in UNSEEN[:10]]
    words = telling_words(
        taught(SEEDS + labels), Document("thanks for the Zorblax, see you later"), "spam"
    )
    assert words[0][0] == "Zorblax"


def test_an_authors_labels_are_counted_and_taken_back():
    label = example("hello", "spam", author="u1")
    model = taught([label])
    signals = model.reputations.signals(["u2", None, "u1"], recent=[3, 1, 0, 0])
    assert signals == [(0, 0, 1.386, 0.693, 0), NO_SIGNALS, (0.693, 0, 0, 0, 0)]
    model.learn([label._replace(truth=None, replaces="spam")])
    assert model.reputations.signals(["u1"]) == [NO_SIGNALS]


@pytest.mark.parametrize("chance", [None, 0.1])
def test_what_was_served_plays_no_part_in_learning(chance):
    """It may have come from labels that have been undone since."""
    one, other = (
        taught(
            SEEDS[:150]
            + [
                each._replace(served=served(label, chance), answer=bool(chance))
                for each in EXAMPLES[150:]
            ]
        )
        for label in OTHER
    )
    assert logits(one) == logits(other)


@pytest.mark.parametrize("persons", OTHER)
def test_a_machines_label_on_a_copy_does_not_undo_a_persons(persons):
    text = "claim your free library book today"
    machines = example(text, OTHER[persons], key=1, automatic=True)
    alone, model = (taught([*SEEDS, example(text, persons), *more]) for more in ([], [machines]))
    assert logits(model, [machines]) == logits(alone, [machines])
    model.learn([machines._replace(automatic=False, replaces=machines.truth)])
    assert said(model, [machines]) == [machines.truth]


def test_ruling_out_one_class_does_not_clear_a_message_of_the_others():
    task = Task(kind="multilabel", classes=("spam", "threat"))
    truths = [{"spam": each.truth == "spam", "threat": False} for each in SEEDS]
    model = taught([each._replace(truth=t) for each, t in zip(SEEDS, truths, strict=True)], task)
    spam = max(UNSEEN, key=lambda each: assessed(model, [each]).mixed[0, 0])
    model.learn([spam._replace(truth={"threat": False})])
    assert model.heads.score(assessed(model, [spam]).mixed) > 0.8


def test_a_retraction_does_not_bring_back_a_verdict_from_before_the_model_knew():
    spam = next(each for each in UNSEEN if each.truth == "spam")
    early = spam._replace(key=1, served=served("ham"))
    model = taught([*SEEDS, spam, early, early._replace(truth=None, replaces="spam")])
    assert said(model, [spam]) == ["spam"]
