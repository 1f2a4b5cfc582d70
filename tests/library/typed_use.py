"""Checked by mypy, not run: the types that a program sees through `import streamer`."""

from typing import assert_type

import streamer
from streamer.compiled import Floats


def use_the_library(texts: list[str]) -> None:
    with streamer.open("state", policy={"shadow": True}) as opened:
        assert_type(opened, streamer.Filter)
        verdict = assert_type(opened.score("hello"), streamer.Verdict)
        assert_type(opened.score({"id": 1, "text": "hello"})["score"], float)
        assert_type(opened.score(texts), list[streamer.Verdict])
        assert_type(opened.feedback(verdict, "spam")["learnt"], int)
        assert_type(opened.explain("hello")["weights"], dict[str, float])
        assert_type(opened.status()["ready"], bool)
    classifier = streamer.Classifier(classes=["ham", "spam"], normal="ham")
    classifier.learn_one("hello", "ham")
    assert_type(classifier.predict_proba_one({"text": "hello"})["spam"], float)
    assert_type(streamer.Estimator().fit(texts, [0, 1]).predict_proba(texts), Floats)
    streamer.Classifer()  # type: ignore[attr-defined]
