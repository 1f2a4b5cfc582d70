import base64
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from selectolax.lexbor import LexborHTMLParser

from bootstrap.corpus import read_corpus
from bootstrap.examples import seeded_model
from bootstrap.report.curves import curves, learning_curve, thresholds
from bootstrap.report.data import ReportData
from bootstrap.report.mistakes import mistakes_by_cause
from bootstrap.splits import Trial
from streamer.settings import ModelSettings, PolicySettings
from streamer.store.labels.seed_rows import examples_of
from streamer.text.document import Document
from streamer.training.example import Example
from tests.batch.made import KINDS, corpus, rows, words, write

PARTS = {
    "Learning curve", "Precision and recall", "ROC", "Calibration", "Confusion matrix",
    "Most telling words", "Worst mistakes",
}  # fmt: skip


def report(streamer, *arguments):
    ran = streamer(*arguments, "--report", "r.html")
    assert ran.code == 0, ran.err
    return LexborHTMLParser(Path("r.html").read_text(encoding="utf-8"))


def texts(page, selector):
    return [node.text().strip() for node in page.css(selector)]


def report_data(test):
    read = read_corpus([write(rows(count=300))])
    train = examples_of(read.rows)
    model = seeded_model(read.task, ModelSettings(hash_bits=18), train)
    held = [Example(0, Document(row["text"]), row["label"]) for row in test]
    return ReportData.of_trial(Trial(model, train, held))


@pytest.mark.parametrize(
    ("command", "kind"),
    [*(("bootstrap", kind) for kind in KINDS), ("evaluate", "multilabel"), ("compare", "binary")],
)
def test_the_page_has_every_part(streamer, command, kind):
    page = report(streamer, command, *corpus(kind))
    assert set(texts(page, "h2")) >= PARTS
    assert len(page.css("img")) == 4
    assert ("Batch models" in texts(page, "h2")) == (command == "compare")
    for row in page.css("#words tr"):
        if (name := row.css_first("th").text()) != "no label":
            assert row.css_first(".word bdi").text() in words(name)


def test_the_matrix_has_true_labels_in_its_rows(streamer):
    wrong = [row | {"label": "spam"} for row in rows(["ham"], 3, seed=1)]
    file = write([*rows(), *wrong, *rows(count=20, seed=2)])
    page = report(streamer, "evaluate", file, "--seed-rows", 150)
    assert texts(page, ".matrix tbody th") == ["ham", "spam"]
    assert texts(page, ".matrix tbody td") == ["10", "0", "3", "10"]


def test_many_classes_get_a_compact_matrix_and_no_legend(streamer):
    names = [f"topic{n}" for n in range(20)]
    page = report(streamer, "evaluate", write(rows(names, 400)), "--no-normal")
    assert len(page.css(".matrix.many tbody td")) == 400
    assert "Most confused" in texts(page, "h2")
    assert not page.css(".legend")


def test_a_chart_with_too_few_rows_says_so(streamer):
    page = report(streamer, "evaluate", write(rows(count=12)))
    assert "Too few rows to draw it." in texts(page, ".hint")
    assert len(page.css("img")) == 3


def test_mistakes_are_grouped_by_cause():
    spam = " ".join(words("spam"))
    expected = {
        "Probably mislabelled": spam,
        "Disguise": f"{spam} m0rtgage",
        "Very short": " ".join(words("spam")[:3]),
        "Unseen words": f"{spam} {' '.join(words('new'))}",
    }
    test = [*rows(count=20, seed=1), *({"text": t, "label": "ham"} for t in expected.values())]
    groups = mistakes_by_cause(report_data(test))
    assert {g.cause: m.text for g in groups for m in g.worst} == expected


def test_the_marked_threshold_is_where_the_verdicts_stand():
    data = report_data([*rows(count=40, seed=1), *({**r, "label": "ham"} for r in rows(count=10))])
    (curve,) = curves(data.predictions)
    marks, _ = thresholds(data, PolicySettings(block_threshold=0.99))
    points = {mark.action: mark.rates for mark in marks}
    assert set(points) == {"review", "flag", "block"}
    assert points["flag"] == curve.verdicts == pytest.approx((20 / 25, 1, 5 / 30))
    assert np.isclose(np.transpose(curve.line), curve.verdicts).all(axis=1).any()


def test_the_learning_curve_keeps_training_and_held_out_rows_apart():
    flipped = [{**r, "label": "spam" if r["label"] == "ham" else "ham"} for r in rows(seed=1)]
    steps = learning_curve(report_data(flipped).trial)
    assert [step.rows for step in steps][-3:] == [75, 150, 300]
    assert steps[-1].held_out < 0.1 < 0.9 < steps[-1].training


def test_in_a_browser_text_stays_text_and_nothing_is_loaded(streamer):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    names = ["ham", '<b title="x">$\\frac{1}$', "广告"]
    markup = "<script>document.title='ran'</script><img src=local.png>"
    wrong = {"text": f"{markup} {' '.join(words('ham'))}\u202e", "label": names[1]}
    parsed = report(streamer, "evaluate", write([*rows(names), wrong]), "--normal", "ham")
    for image in parsed.css("img"):
        assert b"frac" not in base64.b64decode(image.attributes["src"].partition(",")[2])
    with sync_playwright() as playwright:
        page, loads, complaints = (
            playwright.chromium.launch(executable_path=chromium).new_page(),
            [],
            [],
        )
        page.on("request", lambda request: loads.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(url := Path("r.html").resolve().as_uri())
        assert (loads, complaints) == ([url], [])
        mistakes = page.inner_text("#mistakes")
        assert markup in mistakes and "\u202e" not in mistakes
        assert set(page.locator(".legend li").all_inner_texts()) == set(names[1:])
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 4
        with pytest.raises(Exception, match="Content Security Policy"):
            page.add_script_tag(content="document.title = 'ran'")
        assert page.title() == "Streamer evaluate report"


def test_the_file_is_private_even_where_it_replaces_a_public_one(streamer):
    Path("r.html").touch(0o644)
    report(streamer, "evaluate", write(rows()))
    assert Path("r.html").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("command", ["bootstrap", "evaluate", "compare"])
@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("absent/r.html", "does not exist"),
        ("empty", "is a folder"),
        ("rows.jsonl", "files to read"),
        ("link.html", "files to read"),
        ("spam.html", "files to read"),
        ("mail/r.html", "files to read"),
        ("other.csv", "would replace"),
        pytest.param(
            "locked/r.html",
            "permission denied",
            marks=pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere"),
        ),
    ],
)
def test_a_bad_path_is_refused_before_any_work(streamer, command, path, cause):
    for name in ("rows.jsonl", "spam.html", "other.csv"):
        write(rows(), name)
    for name, mode in (("empty", 0o700), ("mail", 0o700), ("locked", 0o500)):
        Path(name).mkdir(mode)
    Path("link.html").symlink_to("rows.jsonl")
    before = {file: file.stat().st_mtime_ns for file in Path().rglob("*")}
    ran = streamer(command, "rows.jsonl", "spam=spam.html", "mail", "--report", path)
    assert ran.err.strip() == ran.refusal and cause in ran.refusal
    assert {file: file.stat().st_mtime_ns for file in Path().rglob("*")} == before
