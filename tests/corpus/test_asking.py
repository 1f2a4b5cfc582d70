"""Where a reading is not certain, the reader shows the columns and names the flag."""

from pathlib import Path

import pytest

from bootstrap.corpus import Hints, read_corpus
from streamer.errors import UsageError
from streamer.task import DEFAULT_TASK, Task
from tests.corpus.test_tables import ROWS, pairs, read, table


def labelled(labels, header=("text", "label")):
    return table([(f"message number {n}", label) for n, label in enumerate(labels)], header)


def truths(corpus):
    return [row.truth for row in corpus.rows]


@pytest.mark.parametrize("labels", [(0, 1, 2), (-1, 0, 1), (0, 4)])
def test_zero_is_normal_only_beside_one(labels):
    content = labelled(labels * 5, ("tweet", "class"))
    with pytest.raises(UsageError, match=r"--normal.*the columns are: 1 tweet, 2 class"):
        read(content)
    assert read(content, normal=str(labels[-1])).task.normal == str(labels[-1])


@pytest.mark.parametrize(
    "scores",
    [
        ["0", "0.2", "0.5", "1"],
        ["0,0", "0,25", "0,5", "1,0"],
        ["-2.5", "1e-05", ".75", "3.25"],
        ["0%", "49%", "50%", "100%"],
    ],
)
@pytest.mark.parametrize("options", [{}, {"normal": "0"}, {"task": DEFAULT_TASK}])
def test_scores_need_a_threshold(scores, options):
    content = labelled([*scores * 5, "n/a"])
    with pytest.raises(UsageError, match=r"--threshold.*the columns are"):
        read(content, **options)
    corpus = read(content, threshold=0.5)
    assert (truths(corpus), corpus.task.normal) == (["0", "0", "1", "1"] * 5, "0")
    assert corpus.skipped == [("data.csv:22", "no label")]


def test_scores_are_seen_at_the_end_of_a_sorted_file_and_when_all_differ():
    for scores in ([0] * 2500 + [0.5, 0.7] * 5 + [1] * 9, [n / 2000 for n in range(2000)]):
        with pytest.raises(UsageError, match="--threshold"):
            read(labelled(scores))


def test_scores_join_a_task_of_two_classes():
    corpus = read(labelled([0.1, 0.9, "high"]), task=DEFAULT_TASK, threshold=0.5)
    assert truths(corpus) == ["ham", "spam"]
    assert "'high' is not a number" in corpus.skipped[0].cause


def test_scores_in_several_columns_make_a_multi_label_task():
    content = "text,insult,threat\nyou fool,0.8,0.1\nhello there,0,0\nwatch out,0.2,1\n"
    with pytest.raises(UsageError, match="--threshold"):
        read(content, label_column="insult,threat")
    found = truths(read(content, label_column="insult,threat", threshold=0.5))
    assert [tuple(truth.values()) for truth in found] == [(1, 0), (0, 0), (0, 1)]


def test_a_high_score_that_may_be_good_is_asked_about():
    content = labelled([0.1, 0.9], ("text", "safe"))
    with pytest.raises(UsageError, match="--normal"):
        read(content, label_column="safe", threshold=0.5)


def test_numbered_rules_can_be_classes():
    rules = ("0", "1.1", "1.2")
    assert read(labelled(rules * 3), order=rules).task.classes == rules
    task = Task(kind="multiclass", classes=rules, normal="0")
    assert truths(read(labelled(rules * 3), task=task)) == [*rules] * 3
    assert read(labelled(["ok", "ok", "1.1", "1.2"] * 3)).task.classes == ("ok", "1.1", "1.2")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("target", ["none", "women", "migrants"]),
        ("target", list("abcdefg")),
        ("to", [f"list-{n}@example.org" for n in range(7)]),
        ("language", ["no", "sv", "da"]),
    ],
)
def test_a_column_is_not_the_label_just_for_having_few_values(name, values):
    content = labelled(values * 4, ("text", name))
    with pytest.raises(UsageError, match=f"{values[0]}.*1 text, 2 {name}.*--label-column"):
        read(content)
    assert len(read(content, label_column=name, no_normal=True).task.classes) == len(values)


@pytest.mark.parametrize(
    ("header", "values"),
    [
        (("text", "target"), ["0", "1"]),
        (("text", "kind"), ["clean", "toxic"]),
        (("text", "category"), list("abcdefg")),
        (None, list("abcdefg")),
    ],
)
def test_a_column_that_plainly_holds_labels_needs_no_flag(header, values):
    assert truths(read(labelled(values * 4, header))) == values * 4


def test_a_flag_is_not_taken_for_the_label_beside_another_likely_column():
    rows = [(text, n % 2, ("mild", "severe")[n < 3]) for n, (text, _) in enumerate(ROWS)]
    with pytest.raises(UsageError, match="any of edited, harm"):
        read(table(rows, ("text", "edited", "harm")))


def test_the_longer_of_two_columns_of_prose_is_not_taken_for_the_text():
    rows = [(f"my reply {n}", text * 3, label) for n, (text, label) in enumerate(ROWS)]
    with pytest.raises(UsageError, match="--text-column"):
        read(table(rows, ("reply", "parent", "label")))


@pytest.mark.parametrize(
    "header",
    [
        ("댓글 내용", "이 댓글은 악성 댓글입니까 (예=1, 아니오=0)"),
        ("문장", "[분류]"),
        ("टिप्पणी", "श्रेणी"),
    ],
)
@pytest.mark.parametrize("labels", [["0", "1"], ["ham", "spam"]])
def test_a_header_in_any_language_is_no_row(header, labels):
    corpus = read(labelled(labels * 3, header))
    assert (truths(corpus), corpus.skipped) == (labels * 3, [])


def test_a_header_that_names_a_usual_label_is_no_row():
    rows = [(f"문장 번호 {n}", n % 2, 0, 1 - n % 2) for n in range(8)]
    content = table(rows, ("문장", "욕설", "광고", "clean"))
    with pytest.raises(UsageError, match="1 문장, 2 욕설, 3 광고, 4 clean"):
        read(content)
    corpus = read(content, label_column="2,3")
    assert (corpus.task.classes, corpus.skipped) == (("광고", "욕설"), [])


def test_a_file_with_no_header_keeps_its_first_row_and_shows_it():
    content = table([("hi", 0.15), ("you fool", 0.9), ("see you", 0.2)], None)
    with pytest.raises(UsageError, match=r"1 \('hi'\), 2 \('0.15'\)"):
        read(content, text_column="1", label_column="3")
    assert pairs(read(content, label_column="2", threshold=0.5))[0] == ("hi", "0")


def test_a_threshold_that_is_no_number_is_refused():
    Path("data.csv").write_text(labelled([0.1, 0.9]))
    with pytest.raises(UsageError, match="--threshold"):
        read_corpus(["data.csv"], Hints(threshold=float("nan")))


def test_one_stray_value_settles_nothing_about_a_column():
    assert len(read(labelled(["0", "1"] * 10 + ["maybe"], ("text", "insult"))).rows) == 20
    with pytest.raises(UsageError, match="--label-column"):
        read(labelled([*"abcdef"] * 3 + ["ok"], ("text", "to")))


def test_scores_may_be_typed_in_full_width():
    assert truths(read(labelled(["０．２", "０．８"]), threshold=0.5)) == ["0", "1"]
