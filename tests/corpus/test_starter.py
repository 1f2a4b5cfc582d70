"""The starter sets' own rows, and what they are worth on the public corpora."""

import json
import re
from functools import cache

import numpy as np
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from bootstrap.corpus import read_corpus
from bootstrap.evaluate import Regime, evaluate
from bootstrap.examples import seeded_model
from bootstrap.starter import NORMAL, SETS, starter_rows, texts_of
from streamer.settings import ModelSettings, PolicySettings
from streamer.task import DEFAULT_TASK
from streamer.text.document import Document
from tests.learning.made import EXAMPLES, UNSEEN, said

TEXTS = {name: texts_of(name) for name in (*SETS, NORMAL)}
ALL = [text for texts in TEXTS.values() for text in texts]
SPAM = [example for _, example in starter_rows({"spam": None}, DEFAULT_TASK)]
_LABELS = r"(?:[a-z0-9-]+\.)+"
HOST = re.compile(
    rf"(?i)(?:https?://|www\.|\w@)({_LABELS}[a-z]{{2,}})|({_LABELS}(?:com|net|org|io|gg|ru|ly))\b(?![.-]\w)"
)


@cache
def spam_model():
    return seeded_model(DEFAULT_TASK, ModelSettings(), SPAM)


def test_the_rows_are_many_distinct_and_mostly_normal():
    assert len(set(ALL)) == len(ALL) and all(text.strip() for text in ALL)
    assert len(TEXTS[NORMAL]) > len(TEXTS["spam"]) + len(TEXTS["abuse"]) > 3000


def test_every_host_is_reserved_for_examples():
    hosts = {"".join(groups).lower() for text in ALL for groups in HOST.findall(text)}
    is_reserved = re.compile(r".*\.example|(.*\.)?example\.(com|net|org)").fullmatch
    assert len(hosts) > 500 and [host for host in hosts if not is_reserved(host)] == []


def test_no_row_shares_ten_words_in_a_row_with_a_corpus(corpora):
    def runs(text):
        words = re.findall(r"[^\W\d]+", text.lower())
        return {tuple(words[at : at + 10]) for at in range(len(words) - 9)}

    ours = set().union(*map(runs, ALL))
    lines = [line for file in corpora.glob("*/*.jsonl") for line in file.read_bytes().splitlines()]
    assert len(lines) > 100_000
    assert [run for line in lines for run in runs(json.loads(line).get("text", "")) & ours] == []


@pytest.mark.parametrize(("name", "least"), [("sms", 0.98), ("youtube", 0.93), ("enron1", 0.90)])
def test_the_spam_set_alone_catches_real_spam(corpora, name, least):
    rows = read_corpus([str(corpora / name / "stream.jsonl")]).rows
    logits = spam_model().assess([row.document for row in rows]).mixed[:, 0]
    spam = np.array([row.truth == "spam" for row in rows])
    assert roc_auc_score(spam, logits) >= least
    assert np.mean(logits[spam] > 0) >= 0.6 and np.mean(logits[~spam] > 0) <= 0.1


@pytest.mark.parametrize("name", ["irc", "dota"])
def test_the_spam_set_alone_leaves_real_chat_alone(corpora, name):
    lines = (corpora / name / "stream.jsonl").read_bytes().splitlines()
    documents = [Document(json.loads(line)["text"]) for line in lines]
    assert np.mean(spam_model().assess(documents).mixed[:, 0] > 0) <= 0.01


def test_deletes_and_silence_are_enough(corpora):
    rows = read_corpus([str(corpora / "youtube" / "stream.jsonl")]).rows
    settings = ModelSettings(), PolicySettings(silence_hours=24), Regime(0, 50, "positives")
    run, last = evaluate(rows, DEFAULT_TASK, *settings, starter=SPAM), len(rows) // 5
    labels = [served.label for served in run.served[-last:]]
    assert f1_score([row.truth for row in rows[-last:]], labels, pos_label="spam") >= 0.9


def test_real_labels_take_over_from_it():
    """This community welcomes what the starter calls spam."""
    model = seeded_model(DEFAULT_TASK, ModelSettings(), SPAM)
    adverts = [each for each in UNSEEN if each.truth == "spam"]
    assert said(model, adverts).count("spam") > 0.8 * len(adverts)
    model.learn([each._replace(truth="ham") for each in EXAMPLES])
    assert said(model, adverts).count("spam") < 0.3 * len(adverts)
    assert {row.pool for row in model.planner.pools if row.is_starter} == {2}
