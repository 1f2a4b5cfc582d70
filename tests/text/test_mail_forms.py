"""The many ways to write one mail, all of which a client shows alike."""

import base64
from encodings.aliases import aliases
from pathlib import Path

import pytest
import webencodings
from hypothesis import given
from hypothesis import strategies as st

from streamer.intake.reader import Reader
from streamer.settings import InputSettings
from streamer.text.mail import parse_mail
from streamer.text.mail_charsets import codec_of, decode
from tests.text.test_mail import HTML, assert_well_formed, multipart, read_mail

INPUTS = Path(__file__).parents[1] / "inputs" / "mail"
PITCH = "Claim your free prize now"
ENCODED = b"Content-Transfer-Encoding: base64\n\n" + base64.b64encode(PITCH.encode())


def body_of(raw):
    return read_mail(raw).text.partition("\n")[2]


def part(content_type, content):
    head = f"Content-Type: {content_type}\nContent-Transfer-Encoding: base64\n\n"
    return head.encode() + base64.encodebytes(content)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("rfc2231-boundary", PITCH),
        ("cte-comment", PITCH),
        ("qp-padding", PITCH),
        ("format-flowed", PITCH),
        ("charset-windows-31j", "無料です"),
        ("iso-2022-jp-nec", "①無料ですｾｰﾙ当選"),
        (
            "invite-application-ics",
            "See attached. Reminder Congratulations, you have won a free prize! "
            "Call now to claim your cash reward",
        ),
    ],
)
def test_the_sample_mails(name, body):
    assert body_of((INPUTS / f"{name}.eml").read_bytes()) == body


def test_the_sample_with_a_comment_in_its_id():
    raw = (INPUTS / "msgid-comment.eml").read_bytes()
    assert Reader(InputSettings(format="email")).message(raw).id == "<1@example.org>"
    assert parse_mail(raw).message_id_header == "<1@example.org> (added by relay.example)"


@pytest.mark.parametrize(
    ("header", "bare"),
    [
        ("(by <2@b> (nested \\) ) ) <1@a>", "<1@a>"),
        ("\n <1@\n a>\n\t(folded)", "<1@a>"),
        ("<1(obsolete)@a> <2@b>", "<1@a>"),
        ("<1@a><2@b>", "<1@a>"),
        ('"<2@b>" <"x (y) >"@a>', '<"x (y) >"@a>'),
        ("<1@a> (never closed", "<1@a>"),
        ("1@a (no brackets)", "1@a"),
        ("(nothing)", ""),
    ],
)
def test_a_message_id_is_bare(header, bare):
    mail = parse_mail(f"Message-ID: {header}\n\n".encode())
    assert mail.message_id == bare
    assert mail.document == read_mail(f"Message-ID: {bare}\n\n".encode())


@pytest.mark.parametrize(
    ("content_type", "boundary"),
    [
        ('multipart/mixed; boundary*1="def"; BOUNDARY*0=abc', "abcdef"),
        ("multipart/mixed; boundary*=us-ascii'en'abc%20def", "abc def"),
        ("multipart/mixed; boundary*0*=''%61bc; boundary*1=%64; boundary*2*=%65", "abc%64e"),
        (
            "multipart/mixed; " + ";".join(f"boundary*{n}={n % 10}" for n in range(11)),
            "01234567890",
        ),
        ('multipart/mixed; x="; boundary=no"; xboundary=no; boundary=abc', "abc"),
        ('multipart/mixed; x="\\"; boundary=no"; boundary="a\\bc"', "abc"),
        ('(a) multipart (b) / mixed (boundary=no "); boundary (c) = (d) abc(e)', "abc"),
        ('multipart/mixed; boundary="a(b);c"', "a(b);c"),
        ("multipart/mixed; boundary=a(b)c", "a(b)c"),
        ("multipart/mixed\n boundary=--=_a charset=utf-8", "--=_a"),
        ("multipart/mixed (never closed; boundary=abc", "abc"),
        ("multipart/mixed; boundary*0=no; boundary=abc", "abc"),
    ],
)
def test_a_boundary_is_found(content_type, boundary):
    head = f"Content-Type: {content_type}\n\n--{boundary}\n".encode()
    assert body_of(head + ENCODED + f"\n--{boundary}--\n".encode()) == PITCH


@pytest.mark.parametrize(
    "parameters",
    [
        "charset*0=koi; charset*1=8-r",
        "charset*=''koi8%2Dr",
        'name="charset=utf-16"; charset="koi8\\-r"',
        "(charset=utf-16) x-charset=utf-16; charset = (a) 'KOI8-R' (b)",
    ],
)
def test_a_charset_is_found(parameters):
    assert body_of(part(f"text/plain; {parameters}", "Привет".encode("koi8-r"))) == "Привет"


@pytest.mark.parametrize(
    "name", ["(a (b)) BASE64", '"base64";', "base64(a)", f"({'a' * 5000}) base64"]
)
def test_a_transfer_encoding_is_found(name):
    raw = ENCODED.replace(b"base64", name.encode())
    assert read_mail(raw) == read_mail(ENCODED)


@pytest.mark.parametrize(
    "parameters",
    [
        'filename*1=".exe"; filename*0="bill"',
        "filename*0*=utf-8''%D1%81%D1; filename*1*=%87%2Eexe; filename=a.txt",
        "filename*=utf-16be''%00a%00.%00e%00x%00e",
        'x="filename=a.txt"; (filename=a.txt) filename="=?utf-8?b?YS5leGU=?="',
        "filename=my bill (1).exe",
    ],
)
def test_a_filename_is_found(parameters):
    raw = f"Content-Type: a/b\nContent-Disposition: (a) attachment; {parameters}\n\n".encode()
    assert [t for t in read_mail(raw).traits.split() if "extension" in t] == ["extension:exe"]


@pytest.mark.parametrize(
    ("parameters", "lines", "body"),
    [
        ("", "fr= \t \nee=20 \nx= ", "free x"),
        ("; format=flowed; delsp=yes", "fr=20\t\nee \nx", "free x"),
    ],
)
def test_transport_padding_is_no_part_of_quoted_printable(parameters, lines, body):
    head = f"Content-Type: text/plain{parameters}\nContent-Transfer-Encoding: quoted-printable\n\n"
    assert body_of((head + lines).encode()) == body


@pytest.mark.parametrize(
    ("parameters", "lines", "body"),
    [
        ("format=flowed", "a \nb\n> c \n> d\n>> e \n> f \ng", "a b\n> c d\n>> e\n> f\n\ng"),
        ('Format="Flowed"; DelSp=Yes', "fr \n ee  \nx\n>pri \n> ze \n>> y", "free x\n>prize\n>> y"),
        ("format*0=flo; format*1=wed; delsp*=''%79es", "fr \nee", "free"),
        ("format=flowed; delsp=yes", "a \n-- \nb", "a -- b"),
        ("format=flowed; delsp=yes", "> a\n > b \nc", "> a\n\n > bc"),
        ("format=flowed; delsp=no", "fr \nee", "fr ee"),
        ('x="format=flowed"; delsp=yes', "fr \nee", "fr ee"),
    ],
)
def test_flowed_lines_are_joined(parameters, lines, body):
    assert body_of(part(f"text/plain; {parameters}", lines.replace("\n", "\r\n").encode())) == body


@pytest.mark.parametrize(
    ("labels", "content", "text"),
    [
        (
            "windows-31j x-sjis cp932 MS_932 x-ms-cp932 sjis-win",
            "①無料です".encode("cp932"),
            "①無料です",
        ),
        (
            "x-gbk gb_2312-80 cp936 windows-936 x-euc-cn",
            "免費𠀀".encode("gb18030") + b"\x80",
            "免費𠀀€",
        ),
        ("windows-949 x-windows-949 ks_c_5601 euc_kr uhc", "똠방각하".encode("cp949"), "똠방각하"),
        ("big5 x-x-big5 windows-950", "免費€".encode("cp950"), "免費€"),
        ("x-euc-jp eucJP-win cp51932", b"\xad\xa1\xfc\xe2" + "無料ｾ".encode("euc_jp"), "①髙無料ｾ"),
        ("cp-850 ibm-850 IBM00850 x-cp850", "Grüße".encode("cp850"), "Grüße"),
        ("cp-1251 win-1251 windows_1251 windows-cp1251", "Привет".encode("cp1251"), "Привет"),
        ("latin-1 ISO_8859_1 us", "“€5”".encode("cp1252"), "“€5”"),
        ("cp874 tis620", "ฟรี…".encode("cp874"), "ฟรี…"),
        ("x-mac-ce", "żółw".encode("mac_latin2"), "żółw"),
        ("iso-2022-jp csISO2022JP cp50221", b"\x1b$B-j|b\x93!L5\x1b(I>0Y\x1b(Bx", "㈱髙ⅰ無ｾｰﾙx"),
        ("iso-2022-jp cp50222", b"\x1b$@L5\x0e>0\x0fL5\x1b(J\xd9x", "無ｾｰ無ﾙx"),
    ],
)
def test_a_charset_has_many_names_wherever_it_is_named(labels, content, text):
    for label in labels.split():
        word = f"Subject: =?{label}*ja?B?{base64.b64encode(content).decode()}?=\n"
        raws = [word.encode(), part(f"text/plain; charset={label}", content)]
        raws += [
            part("text/html", meta.encode() + content)
            for meta in (
                f"<!-- <meta charset=koi8-r> -->{' ' * 2000}<META CHARSET='{label}'/>",
                '<meta name=a content="charset=koi8-r">'
                f'<meta content="text/html; charset={label}" http-equiv=Content-Type>',
            )
        ]
        for raw in raws:
            document = read_mail(raw)
            assert (document.text.strip(), "broken" in document.traits) == (text, False), raw


def test_a_page_that_can_be_read_as_ascii_is_not_in_utf16():
    assert body_of(HTML + b"<meta charset=utf-16>" + PITCH.encode()) == PITCH


def test_iso_2022_jp_needs_no_name():
    written = "無料".encode("iso2022_jp")
    assert read_mail(b"Subject: %s\n\n%s" % (written, written)).text == "無料\n無料"


def test_every_name_that_browsers_know_is_known():
    refused = {label for label in webencodings.LABELS if not codec_of(label)}
    assert refused == {"iso-2022-cn", "iso-2022-cn-ext", "replacement"}


ESCAPES = st.sampled_from([b"\x1b$B", b"\x1b(I", b"\x1b.J", b"\x1bN", b"\x1b$(", b"\x0e", b"\x1b"])


@given(st.lists(st.binary(max_size=3) | ESCAPES).map(b"".join))
def test_no_bytes_are_an_error_in_any_charset(content):
    for charset in {*aliases.values(), *webencodings.LABELS.values()}:
        decode(content, charset)


INVITATION = (
    b"BEGIN:VCALENDAR\r\nBEGIN:VEVENT\r\nUID:1@example.org\r\nDTSTART:20260301T100000Z\r\n"
    b'ORGANIZER;CN="Desk: prizes";ROLE=CHAIR:mailto:a@example.org\r\n'
    b"summary;LANGUAGE=fr:Caf\xc3\r\n \xa9\r\n"
    b'DESCRIP\r\n\tTION;ALTREP="cid:a":one\\, two\\nthree\\; C:\\\\new\r\n'
    b"LOCATION:https://evil.example/x\r\nATTACH;ENCODING=BASE64;VALUE=BINARY:AAAA\r\n"
    b"X-ALT-DESC;FMTTYPE=text/html:<p>V<b>ia</b>gra<i hidden>decoy</i>\r\n"
    b"END:VEVENT\r\nEND:VCALENDAR\r\n"
)
SHOWN = "Desk: prizes Café one, two three; C:\\new https://evil.example/x Viagra"


@pytest.mark.parametrize(
    "content_type",
    [
        "text/calendar; method=REQUEST",
        "application/ics",
        'application/octet-stream; name="Invite.ICS"',
        "application/octet-stream\nContent-Disposition: attachment; filename*=utf-8''a%2Eics",
        "text/plain; name=a.ics\nContent-Disposition: attachment",
    ],
)
def test_an_invitation_gives_what_a_person_sees(content_type):
    document = read_mail(part(content_type, INVITATION))
    assert document.text == "\n" + SHOWN
    assert "link:evil.example" in document.traits.split()


def test_an_invitation_is_shown_beside_the_body_and_once():
    body = multipart(b"alternative", b"\nhi", HTML + b"hi", part("text/calendar", INVITATION))
    raw = multipart(b"mixed", body, part("application/ics", INVITATION), boundary=b"outer")
    assert body_of(raw) == f"hi {SHOWN}"


@pytest.mark.parametrize("content_type", ["text/plain; name=a.ics", "text/html; name=a.ics"])
def test_posing_as_an_invitation_hides_no_text(content_type):
    assert PITCH in body_of(part(content_type, INVITATION + PITCH.encode()))


PIECES = [
    "charset",
    "boundary",
    "name",
    "*",
    "*0",
    "=",
    "'",
    "%e9",
    "é",
    "utf-7",
    "+2D0-",
    *'";()\\ ',
]


@given(st.sampled_from(["text/html", "multipart/mixed"]), st.lists(st.sampled_from(PIECES)))
def test_no_structured_header_is_an_error(media_type, pieces):
    said = "".join(pieces)
    head = f"Content-Type: {media_type};{said}\nMessage-ID: <{said}>\nContent-Disposition: {said}"
    assert_well_formed(read_mail(f"{head}\n\n<meta {said}>".encode()))
    assert_well_formed(read_mail(part("text/calendar", f"ORGANIZER;CN{said}:a".encode())))
