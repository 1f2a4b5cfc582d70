"""spamd, with SpamAssassin's own client, and with the bytes that Exim sends."""

import re
import shutil
import socket
import stat
import subprocess
import tempfile
import zlib
from pathlib import Path

import pytest

from streamer.api.appeals import look_up
from streamer.api.classes import remove_class, rename_class
from streamer.errors import UsageError
from streamer.store.labels.undoing import Choice, latest
from streamer.store.review import search
from streamer.task import Task
from tests.rules.serving import add_rule
from tests.support.kafka_fixtures import missing
from tests.web.rig import HAM, SPAM, TAGS, everything_stored

EX_DATAERR, EX_PROTOCOL, EX_NOPERM = 65, 76, 77


def mail(text, id="1", headers=""):
    return f"{headers}From: a@example.org\nMessage-ID: <{id}@example.org>\n\n{text}\n".encode()


def start(rig, *task, **spamd):
    return rig.start(*task, broker=False, spamd=spamd if "socket" in spamd else {"port": 0} | spamd)


def spamc(rig, *flags, mail=b""):
    """Its exit code and its output. With -x it fails if the server does."""
    if not shutil.which("spamc"):
        missing("there is no `spamc` on the PATH")
    host, _, port = rig.spamd.partition(":")
    where = ["-d", host, "-p", port] if port else ["-U", rig.spamd]
    command = ["spamc", "-x", "-F", "/dev/null", "-u", "ann", *where, *flags]
    done = subprocess.run(command, input=mail, capture_output=True, timeout=120, check=False)
    return done.returncode, done.stdout


def exchange(rig, request):
    host, _, port = rig.spamd.partition(":")
    with socket.create_connection((host, int(port)), 120) as connection:
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()


def points(rig, text):
    return float(spamc(rig, "-c", mail=mail(text))[1].split(b"/")[0])


def test_it_is_off_until_it_is_asked_for(rig):
    assert rig.start(broker=False).spamd is None


def test_spamc_gets_a_flagged_and_a_normal_verdict_and_nothing_is_stored(rig):
    assert start(rig).spamd.startswith("127.0.0.1:")
    assert points(rig, HAM) < 1
    before = everything_stored(rig.store)
    assert spamc(rig, "-K") == (0, b"SPAMD/1.5 0\n")
    (code, said), (other, _) = (spamc(rig, "-c", mail=mail(text)) for text in (SPAM, HAM))
    assert (code, other) == (1, 0) and re.fullmatch(rb"[5-9]\.\d/5\.0\n", said)
    # Debian builds spamc without its -z.
    packed = b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + zlib.compress(mail(SPAM))
    assert b"Spam: True ; " + said[:3] in exchange(rig, packed)
    assert spamc(rig, "-y", mail=mail(SPAM)) == (0, b"STREAMER_SPAM")
    assert b"Streamer model" in spamc(rig, "-R", mail=mail(HAM))[1]
    assert [b"Streamer" in spamc(rig, "-r", mail=mail(t))[1] for t in (SPAM, HAM)] == [True, False]
    assert everything_stored(rig.store) == before


def test_only_a_block_reaches_the_points_at_which_mail_is_refused(rig):
    start(rig)
    add_rule(rig.store, "phrase", "pedals")
    add_rule(rig.store, "phrase", "saddle", "review")
    assert points(rig, HAM) >= 15 > points(rig, SPAM) > points(rig, "thanks for the saddle") >= 5
    assert b"pedals" not in spamc(rig, "-R", mail=mail(HAM))[1]


@pytest.mark.parametrize(("text", "label"), [(HAM, b"HAM"), (SPAM, b"SPAM")])
def test_an_allowed_mailing_to_many_is_no_spam_for_being_a_raid(rig, text, label):
    rig.start(broker=False, spamd={"port": 0}, policy={"actions": {"spam": "allow"}})
    answers = [spamc(rig, "-y", "-E", mail=mail(text, id=n)) for n in range(12)]
    assert answers[-1] == (0, b"STREAMER_%b,STREAMER_RAID" % label)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("flags", [[], ["--headers"]], ids=["PROCESS", "HEADERS"])
def test_a_mail_comes_back_whole_with_only_our_spam_headers(rig, flags, newline):
    start(rig)
    envelope, forged = (
        b"From a@example.org Sat Jan  2\n",
        "X-Spam-Status: No,\n\tforged\nx-spam-flag: NO\n",
    )
    plain, sent = (
        (envelope + mail(f"{SPAM}\nX-Spam-Flag: stays", headers=headers) + b"\xff").replace(
            b"\n", newline
        )
        for headers in ("", forged)
    )
    first, *lines = spamc(rig, *flags, mail=sent)[1].split(newline)
    assert newline.join([first, *lines[4:]]) == plain
    assert lines[0] == b"X-Spam-Flag: YES" and lines[2].startswith(b"X-Spam-Status: Yes, score=")
    marked = spamc(rig, *flags, mail=mail(HAM))[1]
    assert b"X-Spam-Status: No" in marked and b"X-Spam-Flag" not in marked


def test_exim_finds_the_spam_header_where_it_looks(rig):
    start(rig)
    sent = b"From MAILER-DAEMON Sat Jan  2\nX-Envelope-From: <a@example.org>\n" + mail(SPAM)
    request = b"REPORT SPAMC/1.2\r\nUser: nobody\r\nContent-length: %d\r\n\r\n%b" % (
        len(sent),
        sent,
    )
    expected = rb"SPAMD/1\.1 0 EX_OK\r\nSpam: True ; \d\.\d / 5\.0\r\n\r\nStreamer model"
    assert re.match(expected, exchange(rig, request))


def test_tell_needs_its_own_setting(rig):
    start(rig, remember=True)
    assert spamc(rig, "-L", "spam", mail=mail(HAM))[0] != 0
    assert b" 77 EX_NOPERM: TELL is off" in exchange(rig, b"TELL SPAMC/1.3\r\nSet: local\r\n\r\n")
    assert search.history(rig.store)[0] == []


@pytest.mark.parametrize("task", [(), TAGS], ids=["two", "multilabel"])
def test_spamc_teaches_corrects_and_forgets(rig, task):
    start(rig, *task, tell=True, remember=True)
    text = "zorblat quux frobnicates the wibbling snark"
    assert points(rig, text) < 5
    spamc(rig, "-L", "forget", mail=mail("never labelled", id=2))
    assert look_up(rig.store, "2@example.org") is None
    delivered = spamc(rig, mail=mail(text))[1]
    told = [spamc(rig, "-L", "spam", mail=delivered)[1] for _ in range(2)]
    assert told == [b"Message successfully un/learned\n", b"Message was already un/learned\n"]
    assert points(rig, text) >= 5
    spamc(rig, "-L", "ham", mail=delivered)
    assert points(rig, text) < 5
    spamc(rig, "-L", "forget", mail=delivered)
    found = look_up(rig.store, "1@example.org")
    assert [message["author"] for message in found["messages"]] == ["a@example.org"]
    assert [(label["moderator"], label["status"]) for label in found["labels"]] == [
        ("spamd:ann", status) for status in ("retraction", "replaced", "no effect", "replaced")
    ]


def test_junk_is_never_taught_as_normal(rig):
    task = Task.of(["ham", "spam", "abuse", "threat"], "ham")
    start(rig, task, tell=True)
    rename_class(rig.store, "spam", "ham", None)
    request = b"TELL SPAMC/1.3\r\nMessage-class: spam\r\nSet: local\r\n\r\n" + mail(SPAM)
    assert b"no class for spam" in exchange(rig, request)


def test_with_spam_removed_junk_teaches_the_class_that_is_left(rig):
    rig.start(None, broker=False, spamd={"port": 0, "tell": True})
    rig.store.add_class("abuse", 0.0)
    remove_class(rig.store, "spam")
    rig.close()
    rig.start(None, broker=False, spamd={"port": 0, "tell": True})
    assert spamc(rig, "-L", "spam", mail=mail(SPAM))[0] == 0
    assert [row.truth for row in latest(rig.store, Choice(), 2)[1]] == [b'"abuse"']


def test_bad_requests_are_told_why(rig):
    rig.start(broker=False, spamd={"port": 0, "tell": True}, input={"max_record_bytes": 2000})
    check, large = b"CHECK SPAMC/1.5\r\n", b"a" * 3_000_000
    cases = [
        (b"POST / HTTP/1.1\r\n\r\n" + check, EX_PROTOCOL, "first line"),
        (b"FETCH SPAMC/1.5\r\n\r\n", EX_PROTOCOL, "no command"),
        (check + b"Content-length: -1\r\n\r\n", EX_PROTOCOL, "a number"),
        (check + b"Content-length: 9\r\n\r\nshort", EX_PROTOCOL, "shorter"),
        (check + b"A: b\r\n" * 200, EX_PROTOCOL, "at most 100"),
        (check + b"Compress: zlib\r\n\r\nplain", EX_PROTOCOL, "zlib"),
        (
            check + b"Compress: zlib\r\n\r\n" + zlib.compress(large[:9999]),
            EX_DATAERR,
            "2,000 bytes",
        ),
        (check + b"Content-length: 3000000\r\n\r\n" + large, EX_DATAERR, "2,000 bytes"),
        (check + b"\r\n" + large, EX_DATAERR, "2,000 bytes"),
        (b"TELL SPAMC/1.3\r\nSet: local\r\n\r\nhi", EX_PROTOCOL, "Message-class"),
    ]
    for request, code, cause in cases:
        answer = exchange(rig, request).decode()
        assert re.fullmatch(rf"SPAMD/1.1 {code} EX_\w+: .*{cause}.*\r\n", answer), answer
    assert exchange(rig, b"") == exchange(rig, b"SKIP SPAMC/1.5\r\n\r\n") == b""


def test_a_socket_is_for_its_group_and_replaces_only_a_dead_one(rig):
    # A socket's path must be short.
    path = Path(rig.enter_context(tempfile.TemporaryDirectory())) / "spamd"
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(path))
        other.listen()
        with pytest.raises(UsageError, match="cannot serve spamd"):
            start(rig, socket=path)
    start(rig, socket=path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o660
    assert spamc(rig, "-c", mail=mail(SPAM))[0] == 1
