import base64
import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from river import base, compose, evaluate, metrics

import streamer
from tests.library.conftest import (
    GRADES,
    HAM,
    IS_SPAM,
    LABELS,
    SMALL,
    SPAM,
    TAGS,
    TEXTS,
    WITH_AUTHORS,
    write_labelled,
)


def taught(labels=LABELS, messages=TEXTS, **parameters):
    model = streamer.Classifier(**SMALL | parameters)
    for message, label in zip(messages, labels, strict=True):
        model.learn_one(message, label)
    return model


def scores_while_learning(model):
    scores = []
    for message, label in zip(WITH_AUTHORS[100:], LABELS[100:], strict=True):
        scores.append(model.predict_proba_one(message))
        model.learn_one(message, label)
    return scores


@pytest.mark.parametrize(
    ("labels", "parameters", "flags"),
    [
        (LABELS, {"classes": ["spam", "ham"], "normal": "ham"}, []),
        (GRADES, {"classes": ["ham", "link", "spam"]}, []),
        (GRADES, {"classes": ["ham", "link", "spam"], "kind": "routing"}, ["--no-normal"]),
        (
            GRADES,
            {"classes": ["ham", "spam", "link"], "kind": "ordinal"},
            ["--order=ham,spam,link"],
        ),
        (TAGS, {"classes": ["link", "spam"], "kind": "multilabel"}, []),
    ],
    ids=["binary", "multiclass", "routing", "ordinal", "multilabel"],
)
def test_it_gives_the_scores_and_labels_of_evaluate(command, labels, parameters, flags):
    command("evaluate", write_labelled(WITH_AUTHORS, labels), "--predictions", "out.jsonl", *flags)
    verdicts = map(json.loads, Path("out.jsonl").read_text().splitlines())
    model = streamer.Classifier(**parameters, **SMALL)
    for message, label, verdict in zip(WITH_AUTHORS, labels, verdicts, strict=True):
        assert model.predict_proba_one(message) == pytest.approx(verdict["scores"], abs=1e-6)
        assert model.predict_one(message) == verdict.get("label", verdict.get("labels"))
        assert model.ready == verdict["ready"]
        model.learn_one(message, label)


@pytest.mark.parametrize(
    ("metric", "least", "most"),
    [
        (metrics.Accuracy, 0.75, 1),
        (metrics.F1, 0.6, 1),
        (metrics.ROCAUC, 0.8, 1),
        (metrics.LogLoss, 0, 0.6),
    ],
)
def test_progressive_validation_drives_it(metric, least, most):
    model = streamer.Classifier(classes=[False, True], **SMALL)
    result = evaluate.progressive_val_score(zip(TEXTS, IS_SPAM, strict=True), model, metric())
    assert least < result.get() <= most


def test_it_ends_a_river_pipeline_with_delayed_labels():
    pipeline = compose.Renamer({"body": "text"}) | streamer.Classifier(**SMALL)
    stream = [({"body": text}, spam) for text, spam in zip(TEXTS, IS_SPAM, strict=True)]
    assert evaluate.progressive_val_score(stream, pipeline, metrics.ROCAUC(), delay=3).get() > 0.8
    assert pipeline.predict_one({"body": SPAM}) is True
    assert pipeline.clone().predict_one({"body": SPAM}) is None


@pytest.mark.parametrize(
    ("good", "bad"),
    [(False, True), (0, 1), (-1, 1), ("Fine", "Awful"), (np.int64(0), np.int64(1)), (0.0, 1.0)],
)
def test_labels_come_back_as_they_were_given(good, bad):
    model = taught([bad if spam else good for spam in IS_SPAM])
    predicted = [model.predict_one(HAM), model.predict_one(SPAM)]
    assert predicted == [good, bad] and {*map(type, predicted)} == {type(good)}
    chances = model.predict_proba_one(SPAM)
    assert {*map(type, chances)} == {type(good)} and chances[bad] > 0.5 > chances[good]


def test_with_no_arguments_it_starts_empty_and_takes_classes_as_they_come():
    model = streamer.Classifier()
    assert isinstance(model, base.Classifier)
    assert (model.predict_one(SPAM), model.predict_proba_one(SPAM)) == (None, {})
    model.learn_one(SPAM, "spam")
    assert (model.predict_one(HAM), model.predict_proba_one(HAM)) == ("spam", {"spam": 1.0})
    declared = taught(GRADES, WITH_AUTHORS, classes=["ham", "link", "spam"], normal="ham")
    assert scores_while_learning(taught(GRADES, WITH_AUTHORS)) == scores_while_learning(declared)


def test_classes_that_were_not_given_are_fixed_after_the_first_rows(monkeypatch):
    monkeypatch.setattr("streamer.library.classifier.OPEN_ROWS", 50)
    model = taught()
    with pytest.raises(ValueError, match="unknown label 'scam'; the labels are: ham, spam"):
        model.learn_one(SPAM, "scam")
    assert TEXTS[0].encode() not in pickle.dumps(model)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
@pytest.mark.parametrize("classes", [None, ["ham", "spam"]])
def test_a_copy_goes_on_learning_identically_and_on_its_own(duplicate, classes):
    original = taught(LABELS[:100], WITH_AUTHORS[:100], classes=classes)
    twin = duplicate(original)
    assert scores_while_learning(twin) == scores_while_learning(original)


def test_a_pickle_of_another_version_is_refused(monkeypatch):
    saved = pickle.dumps(streamer.Classifier(["ham", "spam"]))
    assert len(saved) < 100_000
    monkeypatch.setattr("streamer.library.in_memory._VERSION", "99")
    with pytest.raises(ValueError, match="train it again"):
        pickle.loads(saved)


def test_a_clone_keeps_the_settings_and_nothing_learnt():
    parameters = {"classes": ["ham", "spam"], "ngram_max": 5}
    clone = taught(**parameters).clone()
    assert "'ngram_max': 5" in repr(clone) and not clone.ready
    fresh = scores_while_learning(streamer.Classifier(**parameters, **SMALL))
    assert scores_while_learning(clone) == fresh
    assert scores_while_learning(clone.clone({"ngram_max": 4})) != fresh
    assert scores_while_learning(clone.clone({"fair_feedback": False})) != fresh


def test_class_weights_are_keyed_by_the_labels_as_given():
    def flagged(weight):
        model = taught(
            IS_SPAM[:60], TEXTS[:60], classes=[False, True], class_weights={True: weight}
        )
        return sum(map(model.predict_one, TEXTS[60:]))

    assert flagged(100) > flagged(0.01)


def test_every_form_of_a_message_is_read():
    model, mail = taught(), f"From: shop@example.org\nSubject: Prize\n\n{SPAM}"
    score = model.predict_proba_one
    assert score(SPAM) == score({"text": SPAM, "id": None, "other": 1}) == score(f"{SPAM}\0")
    assert score({"email": mail}) == score({"email_base64": base64.b64encode(mail.encode())})
    assert model.predict_one({"email": mail}) == "spam"
    assert score("\ud800") == score("\ufffd")


@pytest.mark.parametrize(
    ("message", "label", "cause"),
    [
        ({"body": SPAM}, "spam", "needs `text`"),
        (None, "spam", "a string or a dict, not NoneType"),
        ([SPAM], "spam", "a string or a dict, not list"),
        (SPAM, None, "a label cannot be None"),
        (SPAM, float("nan"), "a label cannot be nan"),
        (SPAM, ["spam"], "kind='multilabel'"),
        (SPAM, "SPAM", "differ by more than case"),
    ],
)
def test_a_bad_row_is_named_and_teaches_nothing(message, label, cause):
    model, untouched = taught(LABELS[:30], TEXTS[:30]), taught(LABELS[:30], TEXTS[:30])
    with pytest.raises(ValueError, match=cause):
        model.learn_one(message, label)
    assert scores_while_learning(model) == scores_while_learning(untouched)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"classes": ["ham"]}, "2 to 256 classes"),
        ({"classes": "ab"}, "not one string"),
        ({"classes": ["a", "b"], "normal": "c"}, "must be one of: a, b"),
        ({"classes": ["a", "b"], "kind": "tags"}, "not 'tags'"),
        ({"classes": ["a", "b"], "kind": "routing", "normal": "a"}, "no normal label"),
        ({"classes": ["a", "b"], "class_weights": {"c": 2}}, "may name only"),
        ({"kind": "ordinal"}, "give the classes"),
        ({"ngram": 3}, "ngram: unknown key"),
    ],
)
def test_bad_parameters_are_named(parameters, cause):
    with pytest.raises(ValueError, match=cause):
        streamer.Classifier(**parameters)


def test_a_normal_label_that_never_comes_gets_a_warning():
    model = streamer.Classifier(normal="legit", **SMALL)
    with pytest.warns(UserWarning, match="none of the first 100 labels is the normal one, 'legit'"):
        for text, label in zip(TEXTS, LABELS, strict=True):
            model.learn_one(text, label)
