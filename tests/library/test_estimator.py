import json
import pickle
import random

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer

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


def estimator(**parameters):
    return streamer.Estimator(**SMALL | parameters)


@pytest.mark.parametrize(
    ("labels", "parameters", "flags"),
    [
        (LABELS, {"normal": "ham"}, []),
        (GRADES, {}, []),
        (GRADES, {"kind": "routing"}, ["--no-normal"]),
        (
            GRADES,
            {"kind": "ordinal", "classes": ["ham", "spam", "link"]},
            ["--order=ham,spam,link"],
        ),
    ],
    ids=["binary", "multiclass", "routing", "ordinal"],
)
def test_fit_gives_the_model_of_bootstrap_in_any_order(command, labels, parameters, flags):
    command("bootstrap", write_labelled(WITH_AUTHORS, labels), "--tune-seconds=0", *flags)
    verdicts = list(map(json.loads, command("score", "rows.jsonl").splitlines()))
    rows = list(zip(WITH_AUTHORS, labels, strict=True))
    random.Random(0).shuffle(rows)
    model = estimator(**parameters).fit(*zip(*rows, strict=True))
    expected = [[verdict["scores"][name] for name in model.classes_] for verdict in verdicts]
    assert model.predict_proba(WITH_AUTHORS) == pytest.approx(np.array(expected), abs=1e-6)
    assert model.predict(WITH_AUTHORS).tolist() == [verdict["label"] for verdict in verdicts]


@pytest.mark.parametrize(("scoring", "jobs"), [("roc_auc", 1), ("f1", 1), ("roc_auc", 2)])
def test_cross_validation_drives_it(scoring, jobs):
    options = {"scoring": scoring, "cv": 3, "n_jobs": jobs, "error_score": "raise"}
    assert cross_val_score(estimator(), TEXTS, IS_SPAM, **options).min() > 0.75


def test_a_search_varies_its_settings_inside_a_pipeline():
    bodies = FunctionTransformer(lambda posts: [post["body"] for post in posts])
    pipeline = Pipeline([("bodies", bodies), ("model", estimator(normal="ham"))])
    grid = {"model__ngram_max": np.array([4, 6])}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=2, error_score="raise")
    search.fit([{"body": text} for text in TEXTS], LABELS)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert search.predict([{"body": HAM}, {"body": SPAM}]).tolist() == ["ham", "spam"]


def test_a_clone_has_the_parameters_and_is_not_fitted():
    model = estimator(normal="ham", ngram_max=5).fit(TEXTS, LABELS)
    twin = clone(model)
    assert is_classifier(twin) and twin.get_params() == model.get_params()
    assert repr(twin) == "Estimator(hash_bits=14, ngram_max=5, normal='ham')"
    for method in (twin.predict, twin.predict_proba):
        with pytest.raises(NotFittedError):
            method([SPAM])
    with pytest.raises(ValueError, match="Invalid parameter 'ngram'"):
        twin.set_params(ngram=3)


@pytest.mark.parametrize(
    "shaped",
    [
        np.array,
        lambda texts: np.array(texts, object)[:, None],
        lambda texts: pd.Series(texts, index=range(len(texts), 0, -1)),
        lambda texts: pd.Series([{"text": text} for text in texts]),
        lambda texts: pd.DataFrame({"comment": texts}),
        lambda texts: pd.DataFrame({"author": np.nan, "text": texts, "email": pd.NA}),
    ],
    ids=["array", "column", "series", "series of dicts", "frame of one", "frame of fields"],
)
def test_every_container_gives_the_same_model(shaped):
    expected = estimator().fit(TEXTS, LABELS).predict_proba(TEXTS)
    model = estimator().fit(shaped(TEXTS), pd.Series(LABELS, dtype="category"))
    assert np.array_equal(model.predict_proba(shaped(TEXTS)), expected)


@pytest.mark.parametrize(
    ("good", "bad", "normal"),
    [(False, True, None), (0, 1, None), (1, -1, None), (7, 3, 7), ("keep", "drop", "keep")],
)
def test_labels_come_back_as_given_and_columns_follow_classes(good, bad, normal):
    y = np.where(IS_SPAM, bad, good)
    model = estimator(normal=normal).fit(TEXTS, y)
    predicted = model.predict([HAM, SPAM])
    assert (predicted.tolist(), predicted.dtype) == ([good, bad], y.dtype)
    assert model.classes_.tolist() == sorted([good, bad])
    assert model.classes_[model.predict_proba([HAM, SPAM]).argmax(axis=1)].tolist() == [good, bad]
    assert (model.decision_function([HAM, SPAM]) > 0).tolist() == [good > bad, bad > good]


def test_a_matrix_of_labels_is_a_multi_label_task():
    y = MultiLabelBinarizer().fit_transform(TAGS)
    model = estimator().fit(TEXTS, y)
    assert model.predict(TEXTS).shape == y.shape and (model.predict(TEXTS) == y).mean() > 0.9
    assert model.predict([HAM, SPAM])[:, 1].tolist() == [0, 1]
    assert cross_val_score(model, TEXTS, y, cv=2, scoring="roc_auc").min() > 0.7


def test_partial_fit_learns_as_the_classifier_does_however_it_is_batched():
    messages = [*TEXTS[:100], *WITH_AUTHORS[100:]]
    online, batched = streamer.Classifier(["ham", "spam"], **SMALL), estimator()
    for message, label in zip(messages, LABELS, strict=True):
        online.learn_one(message, label)
    for part in (slice(1), slice(1, 130), slice(130, None)):
        batched.partial_fit(messages[part], LABELS[part], classes=["spam", "ham"])
    assert batched.predict_proba([SPAM]).tolist() == [[*online.predict_proba_one(SPAM).values()]]
    with pytest.raises(ValueError, match="cannot change"):
        batched.partial_fit([SPAM], ["spam"], classes=["spam", "scam"])


def test_partial_fit_corrects_a_fitted_model_and_fit_starts_again():
    model = estimator().fit(TEXTS, LABELS)
    before = model.predict_proba([SPAM])
    assert model.partial_fit([SPAM], ["ham"]).predict([SPAM]) == ["ham"]
    assert np.array_equal(model.fit(TEXTS, LABELS).predict_proba([SPAM]), before)


def test_a_saved_model_goes_on_identically():
    model = estimator().fit(TEXTS[:100], LABELS[:100])
    joblib.dump(model, "model.joblib")
    twins = [model, pickle.loads(pickle.dumps(model)), joblib.load("model.joblib", mmap_mode="r")]
    first, *others = (t.partial_fit(TEXTS[100:], LABELS[100:]).predict_proba(TEXTS) for t in twins)
    assert all(np.array_equal(first, other) for other in others)


def test_with_too_few_rows_it_warns_and_still_tells_them_apart():
    with pytest.warns(UserWarning, match="too few rows"):
        model = estimator().fit([HAM, SPAM], ["ham", "spam"])
    assert model.predict([HAM, SPAM]).tolist() == ["ham", "spam"]


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        (SPAM, ["spam"], "a list of texts or dicts"),
        ([], [], "no messages"),
        (np.zeros((2, 3)), [0, 1], "a list of texts or dicts"),
        ([SPAM, np.nan], [0, 1], "record 1: a message is a string or a dict, not float"),
        (pd.DataFrame({"a": ["x", "y"], "b": 1}), [0, 1], "needs `text`"),
        ([SPAM, HAM], [1], "inconsistent numbers"),
        ([SPAM, HAM], [1, 1], "two classes"),
        ([SPAM, HAM], [0.5, 0.1], "continuous"),
        ([SPAM, HAM], [[0, 2], [1, 3]], "only 0 and 1"),
    ],
)
def test_bad_data_is_named(X, y, cause):
    with pytest.raises(ValueError, match=cause):
        estimator().fit(X, y)


@pytest.mark.parametrize("missing", [None, float("nan")])
def test_a_missing_label_is_refused_and_is_no_class(missing):
    with pytest.raises(ValueError, match="a label cannot be"):
        streamer.Estimator(**SMALL).fit(TEXTS, [*LABELS[:-1], missing])
