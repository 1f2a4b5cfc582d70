"""The mail reader's kernels against slow, obvious twins."""

import re
import sys

from hypothesis import example, given
from hypothesis import strategies as st

from streamer.text import links
from streamer.text.blanks import collapse
from streamer.text.mail_headers import read_headers
from streamer.text.mail_trait_list import MAX_TRAITS, host_traits, listed, route_traits
from streamer.text.tokens import rewrite_tokens

BLANKS = [c for c in map(chr, range(sys.maxunicode + 1)) if c.isspace()]
LATIN_BLANKS = [" ", " ", "\t", "\x1c", "\x85", "\xa0"]


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=40).map("".join)


@given(made_of(*BLANKS, *"aà\0中\ud800😀" * 4))
@example("a".join(BLANKS))
def test_collapsing_is_splitting_and_joining(text):
    assert collapse(text) == " ".join(text.split())


def slow_headers(head):
    headers, strays = {}, ""
    for line in re.sub(r"\n[ \t]", " ", head).split("\n"):
        if found := re.fullmatch(r"(?=[^:]{1,99}:)([!-9;-~]+)\s*:(?!//)(.*)", line):
            headers.setdefault(found[1].lower(), []).append(found[2].strip(" \t"))
        elif line:
            strays += line + "\n"
    return headers, strays.encode("latin-1")


@given(made_of(*LATIN_BLANKS, *"\n\n::/aZ@[~\x7f\0É", "\nTo:", "\nto: ", "\n ", "//", "x" * 98))
@example(f"{'a' * 99}:b\n{'a' * 99} :b\nhttp://a\nA\n :\n\tb \nA:\n")
def test_headers_are_cut_as_by_a_pattern(head):
    head = re.sub(r"\n+", "\n", head).lstrip("\n")  # A blank line ends a head.
    assert read_headers(head.encode("latin-1")) == slow_headers(head)


def slow_host(kind, host):
    labels = ("".join(host.split()).strip(".") or "none").split(".")
    if len(labels) == 4 and all(map(str.isdigit, labels)):
        return [f"{kind}:ip", *(f"{kind}:{'.'.join(labels[:n])}." for n in (1, 2, 3))]
    above = (labels[-count:] for count in range(1, min(len(labels), 4)))
    return [f"{kind}:{'.'.join(names)}" for names in (labels, *above)]


@given(st.lists(made_of(*"..a1 \t\v²中", "1.", "1.2.3.4", "example.org"), max_size=5))
@example(["1.2.3.4", "1.².3.4", "1..3.4", "1.2.3.a", "1.2.3.4.5", "", "a.b", "c.a.b"])
def test_a_host_gives_the_domains_above_it_or_its_networks(hosts):
    expected = dict.fromkeys(trait for host in hosts for trait in slow_host("link", host))
    assert listed([host_traits("link", host) for host in hosts]) == " ".join(expected)


def slow_hop(hop):
    traits = []
    for word in hop.partition(";")[0].partition(" id ")[0][:300].lower().split()[:20]:
        for token in re.findall(r"[a-z0-9][a-z0-9._-]*", word)[:3]:
            if token.isalpha():
                traits.append("received:" + token[:30])
            elif "." in token and (token[-1].isalpha() or token.count(".") == 3):
                traits += slow_host("received", token[-100:])
    return list(dict.fromkeys(traits))[:40]


HOP = made_of(*LATIN_BLANKS, *"..,(-_aB1É", " id ", " i", "1.2.3.4", "mx.example.org", "x" * 99)


@given(st.lists(HOP | st.tuples(HOP, HOP).map(";".join), max_size=4))
@example([" ".join(f"a.b.c.{n}x" for n in range(20)), "a...b," * 3, "a...b " * 20, " i"])
@example([" ".join("abcdefghijklmnopqrstuvwxyz"), f"{'1' * 293} by id a", f"{'1' * 298} by"])
def test_a_route_gives_each_hops_names_and_hosts(hops):
    assert route_traits(hops).split() == [trait for hop in hops for trait in slow_hop(hop)]


def test_only_the_first_distinct_traits_are_listed():
    traits = [f"a:{number % 7 and number}" for number in range(3 * MAX_TRAITS)]
    assert listed(["", *traits]).split(" ") == list(dict.fromkeys(traits))[:MAX_TRAITS]


@given(
    made_of(*" \n\t\u3000/\\%?.:a中", "http://", "a.org", "?u=b.org", "HTTP://0x7f.1", "x" * 290)
)
def test_the_kernel_finds_every_word_that_unwrapping_changes(text):
    tails = re.compile(r"[/\\%?]\S+")
    assert links.unwrap_links(text) == rewrite_tokens(tails, links._unwrapped, text)
