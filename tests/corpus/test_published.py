import csv
import json
from collections import Counter

import pytest

from bootstrap.corpus import Hints, read_corpus
from streamer.errors import UsageError


@pytest.mark.parametrize(
    ("name", "column", "count", "twin"),
    [
        ("SMSSpamCollection", None, 5574, "sms/stream.jsonl"),
        ("Youtube01-Psy.csv", None, 350, "youtube/stream.jsonl"),
        ("korean_dev.tsv", "hate", 471, "korean/test.jsonl"),
    ],
)
def test_a_published_file_gives_the_texts_of_its_clean_twin(corpora, name, column, count, twin):
    corpus = read_corpus([str(corpora / "as_published" / name)], Hints(label_column=column))
    with (corpora / twin).open(encoding="utf-8") as file:
        clean = {json.loads(line)["text"].strip() for line in file}
    assert len(corpus.rows) == count
    assert sum(row.document.text.strip() not in clean for row in corpus.rows) == 0


def test_a_published_file_of_escaped_texts_gives_its_cells_as_written(corpora):
    path = corpora / "as_published/insults_train.csv"
    with path.open(encoding="utf-8", newline="") as file:
        cells = [(row["Comment"], row["Insult"]) for row in csv.DictReader(file)]
    assert len(cells) == 3947
    assert [(row.document.text, row.truth) for row in read_corpus([str(path)]).rows] == cells


def test_the_korean_file_must_be_asked_about(corpora):
    with pytest.raises(UsageError, match="contain_gender_bias, bias, hate"):
        read_corpus([str(corpora / "as_published/korean_dev.tsv")])


@pytest.mark.parametrize(
    ("path", "ham", "spam"),
    [
        ("as_published/spam.csv", 4825, 747),
        pytest.param("spamassassin/mail", 4150, 1896, marks=pytest.mark.slow),
    ],
)
def test_every_message_is_found(corpora, path, ham, spam):
    rows = read_corpus([str(corpora / path)]).rows
    assert Counter(row.truth for row in rows) == {"ham": ham, "spam": spam}


@pytest.mark.parametrize(
    ("path", "kind", "classes", "normal"),
    [
        ("banking77/train.jsonl", "multiclass", 77, None),
        ("native_language/train.jsonl", "multiclass", 10, None),
        ("told_br/test.jsonl", "multilabel", 6, None),
        ("dota/stream.jsonl", "multiclass", 4, "O"),
        ("offenseval/test.jsonl", "binary", 2, "not-offensive"),
    ],
)
def test_the_task_is_inferred(corpora, path, kind, classes, normal):
    corpus = read_corpus([str(corpora / path)])
    task = corpus.task
    assert (task.kind, len(task.classes), task.normal) == (kind, classes, normal)
    assert not corpus.skipped
