import csv
import gzip
import io
import json
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bootstrap.corpus import Hints, escape_cell, files, read_corpus
from bootstrap.corpus.cells import unescape_cell
from streamer.errors import UsageError
from streamer.task import DEFAULT_TASK
from streamer.text.document import Document

ROWS = [
    ("Grüße from the café, see you at five", "ham"),
    ("WIN £900 now; call today", "spam"),
    ('She said "hello" and left', "ham"),
    ("two lines\nof text here", "ham"),
    ("cheap pills | best price", "spam"),
    ("thanks a lot for the help", "ham"),
]
SECONDS = 1_767_366_245  # 2026-01-02 15:04:05 UTC


def table(rows=ROWS, header=("text", "label"), **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([header, *rows] if header else rows)
    return out.getvalue()


def read(content, name="data.csv", task=None, **hints):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_corpus([name], Hints(**hints), task)


def pairs(corpus):
    return [(row.document.text, row.truth) for row in corpus.rows]


OBJECTS = [{"text": text, "label": label} for text, label in ROWS]
SAVED = {
    "clean": table(),
    "semicolons": table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "bars": table(delimiter="|"),
    "no header": table(header=None),
    "upper-case header": table(header=("TEXT ", "Label")),
    "unusual header": table(header=("Nachricht", "Klasse")),
    "title": "Export of March\n\n" + table(),
    "title with a comma": "Exported on, Monday\n" + table(),
    "separator line": "sep=;\n" + table(delimiter=";"),
    "empty rows": table([ROWS[0], (), ("", ""), *ROWS[1:]]),
    "joined files": "\ufeff" + table(ROWS[:3]) + "\ufeff" + table(ROWS[3:]),
    "index column": table([(n, *row) for n, row in enumerate(ROWS)], ("", "text", "label")),
    "utf-16": table().encode("utf-16"),
    "windows-1252": table().encode("cp1252"),
    "gzip": gzip.compress(table().encode()),
    "json lines": "\n\n".join(map(json.dumps, OBJECTS)),
    "json array": json.dumps(OBJECTS, indent=2),
    "indented objects": "\n".join(json.dumps(item, indent=2) for item in OBJECTS),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(form):
    corpus = read(SAVED[form], "data")
    assert (pairs(corpus), corpus.task, corpus.skipped) == (ROWS, DEFAULT_TASK, [])


def test_a_workbook_is_read_past_its_notes_and_title():
    book = openpyxl.Workbook()
    book.active.append(["Notes on this export"])
    sheet = book.create_sheet("Data")
    for row in [["March"], [], ["Text", "Label"], *ROWS]:
        sheet.append(row)
    book.save("data.xlsx")
    corpus = read_corpus(["data.xlsx"])
    assert pairs(corpus) == ROWS
    assert corpus.rows[0].where == "data.xlsx[Data]:4"
    assert "data.xlsx[Sheet] was not read" in corpus.notes[0]


def test_untidy_utf8_is_not_taken_for_another_encoding():
    text = "£££!!! ►►► W1N ◄◄◄ \x92\x96 ¡¡¡"
    assert pairs(read(table([(text, "spam"), ("hi", "ham")])))[0] == (text, "spam")


@pytest.mark.parametrize("mark", ["\t", ","])
def test_a_stray_quote_swallows_no_rows(mark):
    rows = [("ham", '"so it begins'), ("spam", "buy it now"), ("ham", '"Well" she said')]
    corpus = read("".join(f"{label}{mark}{text}\n" for label, text in rows))
    assert pairs(corpus) == [(text, label) for label, text in rows]


def test_two_stray_quotes_in_a_tsv_do_not_pair_up():
    assert len(read('ham\t"so it begins\nspam\tbuy it now\nham\tit is 6"\n').rows) == 3


@pytest.mark.parametrize(
    "content",
    [
        "label,text\nham,well, well, well\nspam,buy now\nham,fine by me\n",
        "text,label\nwell, well, well,ham\nbuy now,spam\nfine by me,ham\n",
    ],
)
def test_text_that_spilled_is_put_back(content):
    assert pairs(read(content))[0] == ("well, well, well", "ham")


def test_a_single_column_keeps_its_commas():
    Path("a.csv").write_text("text\nhello, you\nwell, well\nbye\n")
    corpus = read_corpus(["ham=a.csv"], task=DEFAULT_TASK)
    assert [text for text, _ in pairs(corpus)] == ["hello, you", "well, well", "bye"]


def test_backslashes_and_quotes_in_a_cell_are_kept():
    rows = [(r'"see C:\new\table"', "ham"), (r'"buy\xa0now"', "spam")]
    assert pairs(read(table(rows))) == rows


@pytest.mark.parametrize("delimiter", ",;|\t")
@pytest.mark.parametrize("header", [("text", "label"), None])
def test_long_texts_full_of_other_delimiters_do_not_hide_the_real_one(delimiter, header):
    rows = [(f"{text}\n" + "a, b; c | d\te\n" * 300, label) for text, label in ROWS]
    assert pairs(read(table(rows, header, delimiter=delimiter))) == rows


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@pytest.mark.parametrize(
    "time",
    [
        {"timestamp": "2026-01-02T15:04:05Z"},
        {"timestamp": SECONDS * 1000, "date": "2020-01-01"},
        {"Date": "2026-01-02 16:04:05+01:00"},
        {"time": SECONDS},
        {"date": "2026-01-02", "time": "15:04:05"},
    ],
)
def test_rows_carry_their_channel_and_time(form, time):
    objects = [{**OBJECTS[0], "Channel": "general", **time}, OBJECTS[1]]
    content = "\n".join(map(json.dumps, objects))
    if form == "csv":
        content = table([item.values() for item in objects], list(objects[0]))
    corpus = read(content, f"data.{form}")
    assert [(row.channel, row.timestamp) for row in corpus.rows] == [
        ("general", SECONDS),
        (None, None),
    ]
    assert "times are ignored" not in corpus.notes[0]


def test_a_workbook_carries_the_channel_and_time():
    book, when = openpyxl.Workbook(), datetime(2026, 1, 2, 15, 4, 5)
    book.active.append(["text", "label", "channel", "date", "time"])
    book.active.append(["see you", "ham", "general", when.date(), when.time()])
    book.save("data.xlsx")
    (row,) = read_corpus(["data.xlsx"], task=DEFAULT_TASK).rows
    assert (row.channel, row.timestamp) == ("general", SECONDS)


def test_an_ambiguous_date_is_ignored_with_a_note():
    corpus = read(table([(*row, "01/02/2026") for row in ROWS], ("text", "label", "date")))
    assert {row.timestamp for row in corpus.rows} == {None}
    assert "times are ignored" in corpus.notes[0]


def test_a_subject_joins_its_body_and_an_address_is_not_a_mail():
    rows = [("a@example.com", "Hi", "see you", "ham"), ("b@example.com", "Buy", "", "spam")]
    corpus = read(table(rows, ("email", "subject", "body", "label")))
    assert pairs(corpus) == [("Hi\nsee you", "ham"), ("Buy", "spam")]


def test_several_likely_label_columns_are_asked_about():
    content = table([(*row, row[1]) for row in ROWS], ("comments", "bias", "hate"))
    content = content.replace("spam", "hate").replace("ham", "none")
    with pytest.raises(UsageError, match=r"any of bias, hate.*--label-column"):
        read(content)
    for column in ("BIAS", "2"):
        assert read(content, label_column=column).task.classes == ("none", "hate")


@pytest.mark.parametrize("name", ["approved", "is_safe", "IsHam", "Keep?", "not spam"])
def test_a_column_whose_yes_is_good_is_asked_about(name):
    rows = [(text, "yes" if label == "ham" else "no") for text, label in ROWS]
    with pytest.raises(UsageError, match=r"'yes' seems to mark a normal.*--normal"):
        read(table(rows, ("text", name)))
    assert read(table(rows, ("text", name)), normal="yes").task.normal == "yes"
    assert read(table(rows, ("text", "is_spam"))).task.normal == "no"


def test_notes_under_a_usual_name_are_not_taken_for_the_text():
    content = table(
        [(text, "all done", label) for text, label in ROWS], ("said", "review", "label")
    )
    with pytest.raises(UsageError, match="--text-column"):
        read(content)
    assert pairs(read(content, text_column="said")) == ROWS


def test_the_target_of_abuse_is_not_taken_for_the_decision():
    rows = [(text, ("none", "group")[n % 2], label) for n, (text, label) in enumerate(ROWS)]
    assert pairs(read(table(rows, ("text", "target", "decision")))) == ROWS


def test_bad_rows_are_skipped_with_line_and_cause():
    lines = [*map(json.dumps, OBJECTS), "{oops", "3", '{"text": "x"}', '{"label": "ham"}']
    corpus = read("\n".join(lines), "d.jsonl")
    assert pairs(corpus) == ROWS
    assert [(where, cause.split(":")[0]) for where, cause in corpus.skipped] == [
        ("d.jsonl:7", "not valid JSON"),
        ("d.jsonl:8", "not a JSON object"),
        ("d.jsonl:9", "no label"),
        ("d.jsonl:10", "no text"),
    ]


def test_half_an_emoji_is_replaced():
    corpus = read('{"text": "cut \\ud83d", "label": "ham"}', task=DEFAULT_TASK)
    assert pairs(corpus) == [("cut \ufffd", "ham")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"text,label\n", "no rows"),
        (gzip.compress(table().encode())[:-9], "cut short"),
        (b"PK\x03\x04 not really", "xlsx"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\r", "not text"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(16), "old or locked Office file"),
        (b"ham/1.eml".ljust(257, b"\0") + b"ustar", "Unpack an archive"),
        (b"text\nhello there\nbuy now\n", "LABEL=PATH"),
    ],
)
def test_an_unusable_file_gets_its_cause(content, cause):
    with pytest.raises(UsageError, match=f"data.csv: .*{cause}"):
        read(content)


def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    with pytest.raises(UsageError, match="split it"):
        read(gzip.compress(b"a" * 2000))


@given(st.text("'=+-@ \t\r\na"))
def test_escaping_disarms_formulas_and_is_undone_exactly(text):
    cell = escape_cell(text)
    assert not cell.lstrip().startswith(("=", "+", "-", "@"))
    assert unescape_cell(cell) == text


def test_an_export_seeds_the_same_rows():
    texts = ["=1+1", "'=1+1", "'tis", " padded ", '"a\\nb"', "a\r\nb", "-5, really", "@you"]
    header = ("id", "text", "traits", "label", "labels", "author", "moderator", "timestamp")
    rows = [
        (f"-{n}", text, "from:example.org", ("ham", "spam")[n % 2], "", "@one", "two", "2026-01-02")
        for n, text in enumerate(texts)
    ]
    corpus = read(table([map(escape_cell, row) for row in rows], header))
    assert [row[:4] for row in corpus.rows] == [
        (id_, Document(text, traits), label, author)
        for id_, text, traits, label, _, author, *_ in rows
    ]


def test_progress_ends_at_the_number_of_rows():
    Path("a.csv").write_text(table(ROWS * 200))
    counts = []
    read_corpus(["a.csv"], progress=counts.append)
    assert counts == [1000, 1200]
