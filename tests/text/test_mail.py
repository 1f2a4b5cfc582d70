import base64
import email
import json
import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.errors import Unreadable
from streamer.text.mail import parse_mail
from streamer.text.mail_parts import MAX_DEPTH, MAX_PARTS, MimeReader
from streamer.text.mail_trait_list import MAX_TRAITS

MAIL = b"""Return-Path: <bounce@bulk.example.net>
Received: from relay.example.net ([203.0.113.9])
\tby mx.example.org with ESMTP id 4F2A; Fri, 2 Jan 2026 03:04:05 +0000
From: "Prize Desk" <Win@mail.example.com>
Reply-To: claims@example.info
To: ana@example.org, bo@example.org
Subject: =?utf-8?q?=C3=89t=C3=A9?= =?utf-8?b?IG9mZmVy?=
Date: Fri, 2 Jan 2026 03:04:05 +0000
Message-ID: <123.abc@mail.example.com>
X-Mailer: Bulk Sender
Content-Type: multipart/mixed; boundary="cut"

--cut
Content-Type: text/html; charset=iso-8859-1
Content-Transfer-Encoding: quoted-printable

<p>Cl=
aim <a href=3D"https://bank.example@go.example.biz/x">caf=E9</a><i hidden>decoy</i>
<img src=3D"http://198.51.100.7/p.gif">
--cut
Content-Type: application/zip; name="bill.pdf.zip"
Content-Transfer-Encoding: base64

UEsDBA==
--cut--
"""
HTML = b"Content-Type: text/html\n\n"
BASE64 = b"Content-Transfer-Encoding: base64\n\n"
PITCH = b"Claim your free prize before midnight"
ENCODED = base64.b64encode(PITCH)


def read_mail(raw):
    return parse_mail(raw).document


def multipart(kind, *parts, boundary=b"cut"):
    head = b"Content-Type: multipart/%s; boundary=%s\n\n" % (kind, boundary)
    return head + b"".join(b"--%s\n%s\n" % (boundary, part) for part in parts)


def test_a_mail_gives_its_visible_text_and_traits():
    text, traits, _ = read_mail(MAIL)
    assert text == "Été offer\nClaim café"
    assert set(traits.split()) >= {
        "subject:été", "from:win@mail.example.com", "from:example.com", "from-name:prize",
        "mismatch:reply-to", "return-path:example.net", "to:example.org", "recipients:2",
        "received:relay.example.net", "received:203.0.113.", "message-id-shape:9.a",
        "x-mailer:bulk", "header:reply-to", "type:text/html", "charset:iso-8859-1",
        "encoding:base64", "link:go.example.biz", "image:ip", "tag:img", "hidden:display",
        "attachment:application/zip", "extension:pdf", "extension:zip",
    }  # fmt: skip
    assert "mismatch:message-id" not in traits


@pytest.mark.parametrize(
    "raw",
    [
        MAIL.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + MAIL,
        b"From win@example.com  Fri Jan  2 03:04:05 2026\n" + MAIL,
        MAIL.replace(b"Fri, 2 Jan 2026 03", b"Mon, 9 Mar 2015 11"),
        MAIL.replace(b"Subject: ", b"Subject: [SPAM] "),
        MAIL.replace(b"Subject: ", b"Subject: ***SPAM*** "),
        b"X-Spam-Status: Yes,\n\tscore=9\nX-Bogosity: Spam\nX-Rspamd-Score: 9\nStatus: RO\n"
        b"X-MS-Exchange-Organization-SCL: 9\nX-Forefront-Antispam-Report: x\nX-UID: 4\n"
        b"X-Gmail-Labels: Spam\nX-Status: A\nX-Keywords: Junk\n" + MAIL,
    ],
    ids=["crlf", "bom", "mbox", "date", "brackets", "stars", "filters"],
)
def test_saving_or_filtering_a_mail_changes_nothing(raw):
    assert read_mail(raw) == read_mail(MAIL)


@pytest.mark.parametrize(
    ("raw", "fault"),
    [
        (BASE64 + ENCODED[:9] + b"*!" + ENCODED[9:], "base64"),
        (BASE64 + ENCODED[:9] + b"=\n\n" + ENCODED[9:], "base64"),
        (BASE64 + ENCODED.rstrip(b"="), "base64"),
        (BASE64 + base64.b64encode(PITCH[:4]) + base64.b64encode(PITCH[4:]), "base64"),
        (BASE64 + ENCODED + b"\n\nSent to the list", "base64"),
        (BASE64 + PITCH, "base64"),
        (b"Content-Type: multipart/mixed; boundary=never\n\n" + PITCH, "boundary"),
        (b"Content-Type: text/plain; charset=punycode\n\n" + PITCH, "charset"),
        (b"Content-Type: text/plain; charset=base64\n\n" + PITCH, "charset"),
        (b"Subject: no blank line\n" + PITCH, "headers"),
        (b"To: (team):\nstray line\n" + BASE64 + ENCODED, "headers"),
        (PITCH, "headers"),
    ],
)
def test_a_broken_mail_gives_what_can_be_read(raw, fault):
    text, traits, _ = read_mail(raw)
    assert PITCH.decode() in text
    assert f"broken:{fault}" in traits.split()


@pytest.mark.parametrize("encoding", ["koi8-r", "utf-8"])
def test_raw_bytes_are_read_in_the_declared_charset_or_as_utf8(encoding):
    raw = (
        "Subject: Привет\nContent-Type: text/plain; charset=koi8-r\n"
        "Content-Transfer-Encoding: quoted-printable\n\nмир"
    )
    assert read_mail(raw.encode(encoding)).text == "Привет\nмир"


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("iso-8859-1", "cp1252", "“€5”"),
        ("gb2312", "gbk", "免費"),
        ("ks_c_5601-1987", "cp949", "똠방"),
        ("x-sjis", "cp932", "①番"),
        ("windows-874", "cp874", "ฟรี"),
        ("utf-16", "utf-16-be", "\ufeffПривет"),
        ("UTF-7", "utf-7", "Привет, <£5>"),
        ("iso-2022-kr", "iso2022_kr", "무료"),
        ("hz-gb-2312", "hz", "免费"),
        ("ibm850", "cp850", "Grüße"),
    ],
)
def test_a_charset_is_read_as_a_mail_client_reads_it(label, codec, text):
    head = f"Content-Type: text/plain; charset={label}\n".encode()
    document = read_mail(head + BASE64 + base64.b64encode(text.encode(codec)))
    assert document.text == "\n" + text.removeprefix("\ufeff")
    assert "broken:charset" not in document.traits


def test_a_character_cut_between_two_encoded_words_is_whole():
    assert read_mail(b"Subject: =?utf-8?q?caf=C3?=\n =?utf-8?q?=A9?= x\n\n").text == "café x\n"


def test_a_mail_gives_its_time_zone_and_who_vouches_for_it():
    head = b"Authentication-Results: mx; SPF=fail\nDKIM-Signature: v=1; d=example.net; s=a\n"
    traits = set(read_mail(head + MAIL).traits.split())
    assert traits >= {"authentication:spf=fail", "signer:example.net", "zone:+0000"}


def test_a_display_name_cannot_pose_as_the_sender():
    traits = read_mail(b'From: "<help@bank.example>" <x@bulk.example>\n\n').traits.split()
    assert "from:bulk.example" in traits
    assert "from:bank.example" not in traits


@pytest.mark.parametrize("address", ["Jörg@Example.org", "o'neil@example.org", "a&b/c@example.org"])
@pytest.mark.parametrize("form", ["{}", "Sales <{}>", '"x@bank.example" <{}>', "{} (Sales)"])
def test_the_sender_is_the_whole_address(address, form):
    assert parse_mail(f"From: {form.format(address)}\n\n".encode()).sender == address.lower()


def test_equal_alternatives_are_read_once():
    raw = multipart(b"alternative", b"\n" + PITCH, HTML + b"<p>" + PITCH)
    assert read_mail(raw).text == "\n" + PITCH.decode()


def test_a_decoy_alternative_gets_little_room():
    text, traits, _ = read_mail(multipart(b"alternative", b"\n" + b"minutes " * 9000, HTML + PITCH))
    assert text.startswith(f"\n{PITCH.decode()} minutes")
    assert len(text) < 400
    assert "alternatives:differ" in traits


def test_rules_still_get_the_whole_of_an_unseen_alternative_and_nothing_else():
    decoy = b"minutes " * 500 + b"middle " + b"minutes " * 500 + b"end"
    document = read_mail(multipart(b"alternative", b"\n" + decoy, HTML + PITCH))
    assert "middle" not in document.text
    assert document.left_out == "\n" + decoy.decode()
    assert read_mail(b"\n" + decoy * 10).left_out == ""


def test_long_parts_and_a_long_subject_are_read_whole():
    padded = b"padding " * 9000 + PITCH + b" padding" * 9000
    raw = b"Subject: " + padded + b"\n" + multipart(b"mixed", b"\n" + padded, HTML + padded + b"s")
    assert read_mail(raw).text == "{0}\n{0} {0}s".format(padded.decode())


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        (
            b"\nAna wrote:\n> a  b \n>\n>>c\nNo,\nthanks",
            "\nAna wrote:\n> a b\n>\n>>c\n\nNo, thanks",
        ),
        (b"\n> a\n\n> b\n", "\n> a\n\n> b"),
        (BASE64 + base64.b64encode(b"a\r\n> b\r\n> c\r\nd"), "\na\n> b\n> c\n\nd"),
        (b"\n5\n > 4 \x0b> 3", "\n5 > 4 > 3"),
        (HTML + b"a<br>b<blockquote>c<br>d</blockquote>e\n&gt; f", "\na b\n> c d\n\ne > f"),
        (multipart(b"mixed", b"\na", b"\n> b", b"\nc", b"\n > d"), "\na\n> b\n\nc > d"),
        (b"Subject: > a\n\n > b", " > a\n > b"),
        (b"Subject: =?utf-8?q?a=0A>_b?=\n\n> c\n > d", "a > b\n> c\n\n > d"),
    ],
)
def test_only_quotes_are_on_lines_that_start_with_the_mark(raw, text):
    assert read_mail(raw).text == text


@given(st.lists(st.sampled_from([">", "> ", "\n", " ", "word"]), max_size=40).map("".join))
def test_plain_text_keeps_its_words_and_marks_and_which_are_quoted(body):
    def quoted(text):
        return [line.split() for line in text.split("\n") if line.startswith(">")]

    text = read_mail(b"To: a@b\n\n" + body.encode()).text
    assert (text.split(), quoted(text)) == (body.split(), quoted(body))


@pytest.mark.parametrize("is_quoted", [True, False])
def test_cutting_an_unseen_alternative_neither_makes_nor_ends_a_quote(is_quoted):
    plain = b"\n" + (b"> " if is_quoted else b"") + b"x>>>>>>" * 200
    lines = read_mail(multipart(b"alternative", plain, HTML + PITCH)).text.split("\n")
    assert {line.startswith(">") for line in lines if "x" in line} == {is_quoted}


HOSTILE = {
    "comments": (b"Content-Type: text/plain; ", b"(a)(", b""),
    "parameters": (b"Content-Type: text/plain; ", b'a b=c d*1*="\\" ', b""),
    "spaces": (b"Content-Type: multipart/mixed; boundary=a", b" ", b"b"),
    "encoded words": (b"Subject: ", b"=?utf-8?q?aaaaaaaa?= ", b""),
    "broken words": (b"Subject: ", b"=?a?q?", b""),
    "padding": (b"Content-Transfer-Encoding: quoted-printable\n\n=", b" ", b"x"),
    "flowed": (b"Content-Type: text/plain; format=flowed\n\n", b"> word \n", b""),
    "quotes": (b"\n", b"> a\nb\n", b""),
    "blockquotes": (HTML, b"<blockquote>a", b""),
    "meta": (HTML, b"<meta <!--", b""),
    "japanese": (b"Content-Type: text/plain; charset=iso-2022-jp\n\n\x1b$B", b"-!\x0e", b""),
    "calendar": (b"Content-Type: text/calendar\n\nSUMMARY;", b'a="', b""),
}


@pytest.mark.parametrize(("start", "unit", "end"), HOSTILE.values(), ids=HOSTILE)
def test_a_hostile_mail_takes_linear_time(start, unit, end):
    began = time.process_time()
    read_mail(start + unit * (1_000_000 // len(unit)) + end)
    assert time.process_time() - began < 10  # under a second if linear, and minutes if not


def test_padding_does_not_hide_a_boundary():
    raw = multipart(b"mixed; x=" + b"y" * 9000, BASE64 + ENCODED)
    assert read_mail(raw).text == "\n" + PITCH.decode()


def test_invisible_padding_takes_no_room():
    padding = "\u200c\xa0".encode() * 30_000
    assert read_mail(b"To: a@b\n\n" + padding + PITCH + padding).text == "\n" + PITCH.decode()


def test_a_forwarded_mail_is_read():
    raw = multipart(
        b"mixed", b"\nsee this", b"Content-Type: message/rfc822\n\n" + MAIL.replace(b"cut", b"cut2")
    )
    assert read_mail(raw).text == "\nsee this Été offer Claim café"


def test_depth_and_parts_are_limited():
    raw = b"\n" + PITCH
    for depth in range(MAX_DEPTH):
        raw = multipart(b"mixed", raw, boundary=b"b%d" % depth)
    assert PITCH.decode() in read_mail(raw).text
    with pytest.raises(Unreadable, match="nest"):
        read_mail(multipart(b"mixed", raw))
    assert read_mail(multipart(b"mixed", *[b"\nx"] * (MAX_PARTS - 1))).text == "\nx"
    with pytest.raises(Unreadable, match="parts"):
        read_mail(multipart(b"mixed", *[b"\nx"] * MAX_PARTS))


def assert_well_formed(document):
    assert b"\0" not in (document.text + document.traits).encode()
    assert document.traits == document.traits.lower()
    traits = document.traits.split(" ")
    assert len(traits) <= MAX_TRAITS
    assert [trait for trait in traits if not re.fullmatch(r"[a-z-]+:\S{1,200}", trait)] == []


DAMAGE = st.binary(max_size=6) | st.sampled_from(
    [b"\0", b"\n", b"\n\n", b"=?utf-7?q?+2D0-?=", b"=?x?b?A?=", b"\xa0", b"\x1c", b"%20", b'"']
)


@given(st.lists(st.tuples(st.integers(0, len(MAIL)), st.integers(0, 9), DAMAGE), max_size=30))
def test_a_damaged_mail_is_always_read(edits):
    raw = MAIL
    for start, length, damage in edits:
        raw = raw[:start] + damage + raw[start + length :]
    assert_well_formed(read_mail(raw))


def test_real_mail_is_read_and_cut_as_the_standard_library_cuts_it(corpora):
    lines = (corpora / "spamassassin" / "stream.jsonl").read_bytes().splitlines()
    assert len(lines) == 6046
    for line in lines:
        raw = base64.b64decode(json.loads(line)["email_base64"])
        assert_well_formed(read_mail(raw))
        mime = MimeReader()
        ours = [part.media_type for part in mime.parse(raw).walk()]
        if len(ours) > 1 and not mime.faults and "message/delivery-status" not in ours:
            theirs = [part.get_content_type() for part in email.message_from_bytes(raw).walk()]
            assert ours.count("text/html") == theirs.count("text/html")
            assert ours.count("text/plain") >= theirs.count("text/plain")
