import base64
import gzip
import json
import mailbox
from pathlib import Path

import pytest

from bootstrap.corpus import read_corpus
from streamer.errors import UsageError
from streamer.text.mail import parse_mail

HAM = b"From: one@example.com\nSubject: Lunch\n\nShall we?\n\nFrom noon I am free.\n"
SPAM = b"From: win@prizes.example\nSubject: Prize\n\nClaim it now.\n"
ONE_HEADER = (Path(__file__).parents[1] / "inputs/mail/one-header.mbox").read_bytes()
EXPECTED = [(parse_mail(HAM).document, "ham"), (parse_mail(SPAM).document, "spam")]


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)


def pairs(*sources):
    return [(row.document, row.truth) for row in read_corpus(sources).rows]


@pytest.mark.parametrize(
    "sources", [["mail"], ["mail/easy_ham", "mail/spam_2"], ["ham=mail/easy_ham", "mail/spam_2"]]
)
def test_folders_are_named_for_their_label(sources):
    write("mail/easy_ham/1.eml", HAM)
    write("mail/spam_2/2026/0001.gz", gzip.compress(SPAM))
    write("mail/spam_2/.DS_Store", b"\0\0\0\1")
    assert pairs(*sources) == EXPECTED


def test_label_folders_are_found_below_other_folders():
    write("all/part1/ham/a.txt", b"Note: see you")
    write("all/part2/spam/a.txt", b"buy now")
    write("all/README", b"about")
    corpus = read_corpus(["all"])
    assert [(row.document.text, row.truth) for row in corpus.rows] == [
        ("Note: see you", "ham"),
        ("buy now", "spam"),
    ]
    assert [skip.where for skip in corpus.skipped] == ["all/README"]


@pytest.mark.parametrize(("kind", "ending"), [(mailbox.mbox, ".mbox"), (mailbox.Maildir, "")])
def test_mailboxes(kind, ending):
    Path("boxes").mkdir()
    for name, messages in (("ham", [HAM, HAM]), ("spam", [SPAM])):
        box = kind(f"boxes/{name}{ending}")
        for message in messages:
            box.add(message)
        box.close()
    assert pairs("boxes") == [EXPECTED[0], *EXPECTED]
    assert pairs(f"boxes/ham{ending}", f"junk=boxes/spam{ending}")[1:] == [
        EXPECTED[0],
        (parse_mail(SPAM).document, "junk"),
    ]


@pytest.mark.parametrize("name", ["ham.mbox", "ham.MBOX", "ham/0001", "ham/mbox"])
@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_an_mbox_of_one_message_with_one_header(name, start, ending):
    write(name, start + ONE_HEADER.replace(b"\n", ending))
    write("spam/1.eml", SPAM)
    for source in (name, f"ham={name}", name.partition("/")[0]):
        texts = [(document.text, label) for document, label in pairs(source, "spam")]
        assert texts == [
            ("hi\nok From now on we meet at ten", "ham"),
            ("Prize\nClaim it now.", "spam"),
        ]


def test_an_mbox_may_have_no_dates():
    write("ham.mbox", b"From x\n" + HAM + b"\nFrom x\n" + HAM)
    write("spam.mbox", b"From -\n" + SPAM)
    assert pairs("ham.mbox", "spam.mbox") == [EXPECTED[0], *EXPECTED]


def test_rows_may_carry_mail():
    rows = [
        {"email": HAM.decode(), "label": "ham"},
        {"email_base64": base64.b64encode(SPAM).decode(), "label": "spam"},
        {"email_base64": "not base64!", "label": "spam"},
    ]
    write("rows.jsonl", "\n".join(map(json.dumps, rows)).encode())
    assert pairs("rows.jsonl") == EXPECTED


def test_a_labelled_text_file_holds_a_message_a_line():
    write("good.txt", b"hello, you\n\nsee you\n")
    write("a=b.csv", b"text,label\nbuy now,spam\n")
    rows = pairs("ham=good.txt", "a=b.csv")
    assert [(document.text, label) for document, label in rows] == [
        ("hello, you", "ham"),
        ("see you", "ham"),
        ("buy now", "spam"),
    ]


def test_a_missing_path_is_named():
    with pytest.raises(UsageError, match="nowhere: no such file"):
        read_corpus(["spam=nowhere"])


def test_a_table_in_a_folder_does_not_take_the_folders_label():
    write("all/spam/a.csv", b"text\nbuy it now\nwin a prize\n")
    with pytest.raises(UsageError, match=r"a\.csv: found no column of labels.*LABEL=PATH"):
        read_corpus(["all"])
