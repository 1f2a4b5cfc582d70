"""The host names in a text, bare or in links."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

import numpy as np
import regex

from streamer.compiled import Codes, Ints, kernel
from streamer.text.document import Document
from streamer.text.folded import FoldedBatch
from streamer.text.links import UNSPACED, unwrap_links
from streamer.text.markup import render
from streamer.text.normalise import DOT, ZERO
from streamer.text.unicode import fold_unicode

MAX_HOST = 253
# Look-alike letters are not folded: a host that has one belongs to someone else.
_STEPS = frozenset({"invisible", "compatibility"})
_NAMES = re.compile(r"[^\W_][\w-]*+(?:\.[^\W_][\w-]*+)*+")
# UNSPACED has only the main blocks, and folding moves letters such as ㅋ out of them.
_UNSPACED = regex.compile(rf"[{UNSPACED}\p{{Han}}\p{{Hangul}}\p{{Hiragana}}\p{{Katakana}}]+")
_PERCENT, _IDEOGRAPHIC_STOP = map(ord, "%。")  # Browsers read the second as a dot.


class TopLevels:
    """Tells at little cost which texts cannot have a host under any of some domains, by the first
    two characters of the domains' last names."""

    def __init__(self, domains: Iterable[str]) -> None:
        self._starts = np.zeros((128, 128), bool)
        for name in {domain.rpartition(".")[2] for domain in domains}:
            if name.isascii():
                self._starts[tuple(name[:2].encode())] = True
            else:  # Folding may change such a name, so any text with a dot may have it.
                self._starts[:] = True

    def possible_rows(self, batch: FoldedBatch) -> set[int]:
        mails = (row for row, document in enumerate(batch.documents) if document.traits)
        return {
            *_possible_rows(*batch.packed, self._starts).tolist(),
            *mails,
            *batch.folded.disguised,
        }


@kernel
def _possible_rows(codes: Codes, bounds: Ints, starts: np.ndarray) -> Ints:
    is_possible = np.zeros(len(bounds) - 1, np.bool_)
    for row in range(len(is_possible)):
        last = bounds[row + 1] - 1
        for at in range(bounds[row], last):
            code = codes[at]
            if code == DOT or code == _IDEOGRAPHIC_STOP:  # noqa: SIM109
                first, second = codes[at + 1] | 32, codes[min(at + 2, last)] | 32
                is_possible[row] |= starts[min(first, 127), min(second, 127)]
            elif code == _PERCENT:
                is_possible[row] |= ZERO <= codes[at + 1] < 128
    return is_possible.nonzero()[0]


def hosts_of(document: Document) -> list[str]:
    """With those of a mail's links, images and sender."""
    text = document.text + document.left_out
    shown = text if document.traits else render(text).text  # Markup may split a host.
    return hosts_in(f"{text} {'' if shown == text else shown} {document.links}")


def hosts_in(text: str) -> list[str]:
    return plain_hosts(unwrap_links(text))


def plain_hosts(text: str) -> list[str]:
    """Lower-case, in order. A file's name in a link's path is no host, and nor is a mailbox's."""
    plain = unquote(text).replace("[.]", ".")
    text = " ".join(token for token in plain.split() if "." in token or not token.isascii())
    if not text.isascii():
        text = fold_unicode(text, _STEPS)[0].replace("。", ".")
        text += " " + _UNSPACED.sub(" ", text) if _UNSPACED.search(text) else ""
    hosts: list[str] = []
    for token in text.lower().split():
        if "." not in token:
            continue
        before = len(hosts)
        for match in _NAMES.finditer(token):
            if "." not in (name := match[0]):
                continue
            start, end = match.span()
            follows_one_slash = token[start - 1] == "/" and token[start - 2] != "/"
            in_path = len(hosts) > before and follows_one_slash
            is_mailbox = token[end : end + 1] == "@" and token[end + 1 : end + 2].isalnum()
            if not (in_path or is_mailbox):
                hosts.append(name.rstrip("-_")[-MAX_HOST - 1 :])
    return hosts
