import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.text.css import MAX_CSS_CHARACTERS, Styles, _parse_inline
from streamer.text.html import HtmlReader


def seen(markup):
    return " ".join(HtmlReader().read(markup).text.split())


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("V<b>ia</b>gra", "Viagra"),
        ("V<!-- x -->ia<made-up>g</made-up>ra", "Viagra"),
        ("V<div style='display:none'>zz z</div>iagra", "Viagra"),
        ("V<span style='font-size:0'> </span>iagra", "Viagra"),
        ("<p>one</p>two<br>three<table><td>four<td>five</table>", "one two three four five"),
        ("<title>t</title><style>p{}</style><script>s()</script>caf&eacute; &#86;", "café V"),
    ],
)
def test_blocks_part_words_and_inline_elements_do_not(markup, text):
    assert seen(markup) == text


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<p>one\n  two</p><div><p>three<br>four</div>", "one two\nthree\nfour"),
        ("a<blockquote>b\nc<p>d</p></blockquote>e", "a\n> b c\n> d\n\ne"),
        ("<blockquote>a<blockquote>b</blockquote>c</blockquote>d", "> a\n> b\n> c\n\nd"),
        ("<blockquote>a</blockquote><blockquote>b</blockquote>", "> a\n\n> b\n"),
        ("<mx-reply><blockquote>a<br>b</blockquote></mx-reply>c", "> a\n> b\n\nc"),
        ("<mx-reply>a</mx-reply>b", "> a\n\nb"),
        ("a<blockquote> </blockquote>b<blockquote hidden>c</blockquote>d", "a\nbd"),
        ("<p>5\n&gt; 4\r&gt; 3&#10;&gt; 2\u2028> 1\0> 0&#0;", "5 > 4 > 3 > 2 > 1> 0\ufffd"),
        ("<pre>&gt; a\nb</pre>c\nd", "> a\nb\nc d"),
        ("<blockquote><pre>a\nb</pre></blockquote>c\nd", "> a\n> b\n\nc d"),
    ],
)
def test_blocks_are_lines_and_quotes_are_marked(markup, text):
    assert HtmlReader().read(markup).text == text


@pytest.mark.parametrize(
    ("markup", "how"),
    [
        ("<p hidden>decoy</p>", "display"),
        ("<p style='DISPLAY : /**/ None !important'><b>decoy</b></p>", "display"),
        ("<img style='display:none'><p style='visibility:hidden'>decoy</p>", "visibility"),
        ("<p style='opacity:0'>decoy</p>", "opacity"),
        ("<p style='font-size:1px'>decoy</p>", "size"),
        ("<p style='font:0/0 a'><b style='font-size:2em'>decoy</b></p>", "size"),
        ("<p style='max-height:0;overflow:hidden'>decoy</p>", "size"),
        ("<p style='position:absolute;left:-9999px'>decoy</p>", "position"),
        ("<font color=#FFFFFE>decoy</font>", "colour"),
        ("<font color=FFFFFF>decoy</font>", "colour"),
        ("<p style='color:rgba(0,0,0,0)'>decoy</p>", "colour"),
        ("<p style='color:rgb(255 255 255)'>decoy</p>", "colour"),
        ("<p style='color:hsl(0,0%,100%)'>decoy</p>", "colour"),
        ("<p style='color:teal;background:#008080'>decoy</p>", "colour"),
        (r"<p style='d\69splay:n\6f ne'>decoy</p>", "display"),
        ("<style>p{content:'}';display:none}</style><p>decoy</p>", "display"),
        ("<style>#a{display:none}p.b{display:block}</style><p id=a class=b>decoy</p>", "display"),
        ("<table bgcolor=navy><td><p style='color:rgb(0,0,128)'>decoy</table>", "colour"),
        ("<style>.a, p.b {display:none}</style><p class='x B'>decoy</p>", "display"),
        ("<style><!-- #a {color:#fff} --></style><p id=a>decoy</p>", "colour"),
        ("<style>p{display:none!important}</style><p style='display:block'>decoy</p>", "display"),
    ],
)
def test_hidden_text_is_left_out_and_noted(markup, how):
    page = HtmlReader().read(markup + "offer")
    assert (page.text.split(), page.hidden) == (["offer"], [how])


@pytest.mark.parametrize(
    "markup",
    [
        "<div style='font-size:0'><p style='font-size:14px'>offer</p></div>",
        "<div style='visibility:hidden'><p style='visibility:visible'>offer</p></div>",
        "<p style='display:none;display:block'>offer</p>",
        "<p hidden style='display:block'>offer</p>",
        "<body bgcolor=black text=white>offer",
        "<p style='color:#fff;background:url(x.png)'>offer</p>",
        "<p style='color:#fff;background-color:rebeccapurple'>offer</p>",
        "<body bgcolor=black><p style='color:#fff;background:rgba(255,255,255,.1)'>offer",
        "<p style='color:color();background:lab(0 0 0)'>offer</p>",
        "<p style='font-family:\";display:none;\"'>offer</p>",
        "<p style='font:700 12px/0 a'>offer</p>",
        "<font color=white><a href=x>offer</a></font>",
        "<style>.a{display:none}.b{display:block}</style><p class='b a'>offer</p>",
        "<style>@media print{.a{display:none}}</style><p class=a>offer</p>",
        "<style>.a{display:none}@media all{.a{display:block}}</style><p class=a>offer</p>",
        "<style>div .a{background:#000}</style><div><p class=a style='color:#fff'>offer</div>",
        "<style>*{background:#000}</style><p style='color:#fff'>offer</p>",
    ],
)
def test_text_that_may_show_is_kept(markup):
    assert seen(markup) == "offer"


@pytest.mark.parametrize(
    "padding",
    [
        "<div>" * 20_000,
        "".join(f"<b id={n}><p>" for n in range(5000)),
        "<p " + " ".join(f"a{n}" for n in range(50_000)) + ">",
        "<title><a </title>" + " " * 20_000,
    ],
    ids=["depth", "formatting", "attributes", "false tag"],
)
def test_text_behind_costly_markup_is_read(padding):
    assert seen(padding + "V<b>ia</b>gra<p hidden>decoy") == "Viagra"


@pytest.mark.parametrize(
    "padding",
    [" " * MAX_CSS_CHARACTERS, "b{" * 5000 + "}" * 5000, f"b{{top:{'9' * 5000}}}"],
    ids=["size", "depth", "digits"],
)
def test_css_that_cannot_be_parsed_hides_nothing(padding):
    sheets = f"<style>p{{display:none}}</style><style>{padding}p{{display:block}}</style>"
    assert seen(sheets + "<p>offer") == "offer"


def test_a_stylesheet_applies_only_to_its_own_part():
    reader = HtmlReader()
    assert reader.read("<style>p{display:none}</style><p>decoy").text.split() == []
    assert reader.read("<p>offer").text.split() == ["offer"]


@given(
    st.lists(st.sampled_from(["font-size:", "color:", "rgb(", "-", ".", "9", "em", ";", "{", "}"]))
)
def test_no_style_is_an_error(pieces):
    css = "".join(pieces)
    assert seen(f"<style>i{{{css}</style>offer<i style='{css}'></i>") == "offer"


PIECES = ["margin:0", "display:none", "display:block", ";", ";", " ", "\n", "/*", "*/", *"'\\(){}"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_dropping_other_properties_before_parsing_changes_nothing(css):
    def plain(declarations):
        return [declaration for declaration in declarations if declaration.value.isalpha()]

    assert plain(Styles().inline(css)) == plain(_parse_inline(css))


@pytest.mark.parametrize(
    "markup",
    [
        "<select><selectedcontent></selectedcontent><option selected><table><td>" * 12,
        "<SELECT><option selected><table><td>" * 50
        + "<select><selectedcontent></selectedcontent><option selected>",
    ],
)
def test_nested_lists_do_not_multiply_their_chosen_option(markup):
    assert seen(markup + "word") == "word"
