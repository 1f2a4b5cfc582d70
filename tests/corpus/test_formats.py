"""Encodings, Parquet and fastText."""

import gzip
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bootstrap.corpus import read_corpus
from streamer.errors import UsageError
from streamer.task import DEFAULT_TASK
from tests.corpus.test_tables import OBJECTS, ROWS, SECONDS, pairs, read, table

TEXTS = {
    "cp1252": ["Grüße aus dem Café", "WIN £900 – call now", "Não sei, até amanhã"],
    "cp1251": ["Привет, как у тебя дела?", "Вы выиграли приз, звоните", "Спасибо за помощь"],
    "cp932": ["こんにちは、元気ですか", "今すぐ無料で登録してください", "明日駅で会いましょう"],
    "cp949": ["안녕하세요, 잘 지내세요?", "지금 무료로 가입하세요", "내일 역에서 만나요"],
    "gb18030": ["你好，最近过得怎么样", "现在免费注册就送礼品", "明天我们在车站见面"],
}


def rows_of(texts):
    return list(zip(texts, ["ham", "spam", "ham"], strict=True))


@pytest.mark.parametrize("legacy", TEXTS)
@pytest.mark.parametrize("unicode", [None, "utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_the_usual_encodings_need_no_flag(legacy, unicode):
    rows = rows_of(TEXTS[legacy])
    assert pairs(read(table(rows).encode(unicode or legacy))) == rows


def test_an_encoding_is_found_far_into_a_file():
    rows = [("plain words " * 100, "ham")] * 300 + rows_of(TEXTS["cp1251"])
    assert pairs(read(table(rows).encode("cp1251"))) == rows


@pytest.mark.parametrize("language", TEXTS)
@pytest.mark.parametrize("damage", [b"\xff", b"\x92", b"\xe2\x80"])
def test_damaged_utf8_is_still_utf8(language, damage):
    rows = rows_of(TEXTS[language])
    corpus = read(table(rows).encode() + b"cut " + damage + b",spam\r\n")
    assert pairs(corpus) == [*rows, ("cut \ufffd", "spam")]
    assert "line 5" in corpus.notes[0] and "--encoding" in corpus.notes[0]


def test_damage_long_before_the_first_sound_character_is_still_damage():
    rows = [("plain words " * 100, "ham")] * 300 + rows_of(TEXTS["cp949"])
    assert pairs(read(table(rows).encode().replace(b"plain", b"pl\xe1in", 1)))[1:] == rows[1:]


def test_utf16_with_half_an_emoji_is_still_utf16():
    corpus = read((table() + "cut \ud83d,spam").encode("utf-16", "surrogatepass"))
    assert pairs(corpus) == [*ROWS, ("cut \ufffd", "spam")]
    assert "line 9" in corpus.notes[0]


def test_a_replacement_character_in_a_valid_file_is_not_reported_as_damage():
    assert "--encoding" not in " ".join(read(table([*ROWS, ("cut \ufffd", "spam")])).notes)


def test_utf16_with_no_mark_is_told_its_flag():
    with pytest.raises(UsageError, match="--encoding"):
        read(table().encode("utf-16-le"))


@pytest.mark.parametrize("encoding", ["koi8-r", "utf-16-be", "utf-32-le"])
def test_any_other_encoding_can_be_named(encoding):
    rows = rows_of(TEXTS["cp1251"])
    assert pairs(read(table(rows).encode(encoding), encoding=encoding)) == rows


@pytest.mark.parametrize("encoding", ["klingon", "base64", "utf-16", "idna"])
def test_an_encoding_that_cannot_serve_is_refused(encoding):
    with pytest.raises(UsageError, match="--encoding"):
        read(table(), encoding=encoding)


def parquet(columns, name="data.parquet", **metadata):
    pq.write_table(pa.table(columns, metadata=metadata), name)
    return name


def test_parquet_is_a_table_whatever_its_other_columns():
    texts, labels = zip(*ROWS, strict=True)
    columns = {
        "id": range(6),
        "text": texts,
        "label": pa.array(labels).dictionary_encode(),
        "created": pa.array(range(6), pa.timestamp("ns", "UTC")),
        "history": pa.array([[n] for n in range(6)], pa.list_(pa.timestamp("ns"))),
        "avatar": [b"\xff\x00"] * 6,
    }
    corpus = read_corpus([parquet(columns)])
    assert pairs(corpus) == ROWS
    assert (corpus.rows[1].id, corpus.rows[1].where) == ("1", "data.parquet, row 2")


@pytest.mark.parametrize("unit", ["ms", "ns"])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_parquet_carries_the_channel_and_time(unit, zone):
    time = pa.array([SECONDS], pa.timestamp("s", zone)).cast(pa.timestamp(unit, zone))
    columns = {"text": ["see you"], "label": ["ham"], "channel": [7], "timestamp": time}
    (row,) = read_corpus([parquet(columns)], task=DEFAULT_TASK).rows
    assert (row.channel, row.timestamp) == ("7", SECONDS)


def test_parquet_holds_lists_nulls_and_text_as_bytes():
    columns = {"text": ["Grüße".encode(), b"a b", b"c d"], "labels": [["ad", "rude"], [], None]}
    corpus = read_corpus([parquet(columns)])
    assert pairs(corpus) == [
        ("Grüße", {"ad": True, "rude": True}),
        ("a b", {"ad": False, "rude": False}),
    ]
    assert corpus.skipped == [("data.parquet, row 3", "no label")]


def test_parquet_from_hugging_face_names_its_numbered_classes():
    features = {"label": {"names": ["hate", "offensive", "neither"], "_type": "ClassLabel"}}
    columns = {"text": [f"message {n}" for n in range(7)], "label": [0, 1, 2, 0, 1, 2, -1]}
    corpus = read_corpus(
        [parquet(columns, huggingface=json.dumps({"info": {"features": features}}))]
    )
    assert (corpus.rows[0].truth, corpus.task.normal) == ("hate", "neither")
    assert corpus.skipped == [("data.parquet, row 7", "no label")]


def test_a_folder_of_parquet_files_is_read():
    Path("shards").mkdir()
    for at in (0, 3):
        pq.write_table(pa.Table.from_pylist(OBJECTS[at : at + 3]), f"shards/{at}.parquet")
    assert pairs(read_corpus(["shards"])) == ROWS


def test_a_parquet_file_that_was_cut_short_gets_its_cause():
    whole = Path(parquet({"text": ["a b"], "label": ["ham"]})).read_bytes()
    with pytest.raises(UsageError, match="not a valid Parquet file"):
        read(whole[:-20], "data.parquet")


@pytest.mark.parametrize("name", ["data.train", "data.txt.gz", "data.csv"])
def test_fasttext_lines(name):
    lines = "__label__ham well, hello\n\n__label__spam\tbuy  now\nsee you __label__ham\nstray\n"
    corpus = read(gzip.compress(lines.encode()) if name.endswith("gz") else lines, name)
    assert pairs(corpus) == [("well, hello", "ham"), ("buy  now", "spam"), ("see you", "ham")]
    assert (corpus.task, corpus.skipped) == (DEFAULT_TASK, [(f"{name}:5", "no label")])


def test_fasttext_scores_take_a_threshold():
    corpus = read("__label__0.9 buy it\n__label__0.1 hello\n", "data.txt", threshold=0.5)
    assert pairs(corpus) == [("buy it", "1"), ("hello", "0")]


def test_fasttext_lines_with_several_labels_make_a_multi_label_task():
    corpus = read("__label__ad __label__rude buy it, fool\n__label__ok hello\n", "data.txt")
    assert [row.truth for row in corpus.rows] == [
        {"ad": True, "rude": True},
        {"ad": False, "rude": False},
    ]


def test_a_nul_is_dropped_as_it_is_from_a_message():
    rows = [("7\0", "one\0", "see\0 you", "ham")]
    (row,) = read(table(rows, ("id", "author", "text", "label")), task=DEFAULT_TASK).rows
    assert (row.id, row.author, row.document.text) == ("7\\u0000", "one\\u0000", "see you")
