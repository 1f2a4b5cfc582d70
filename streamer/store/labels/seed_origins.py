"""Recognise seeds that are stored already: a mail, whatever text today's reader makes of it, and
the copies of a text, whatever their classes are called today."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection, exists, select

from streamer.store.bulk import among
from streamer.store.keys import digest
from streamer.store.labels.chain import pack_truth
from streamer.store.labels.log import IS_SEED
from streamer.store.labels.seed_rows import community_of
from streamer.store.origins import closest, read_aliases
from streamer.store.schema import aliases, labels
from streamer.text.document import Document
from streamer.training.example import Example

# 0.1 got few words right in such mails, so only their other traits can identify them.
_MISREAD = {"broken:charset", "type:text/calendar"}
_DECODED = ("subject", "from-name:", "broken:", "charset:", "link:", "extension:", "alternatives:")


def subjects_of(
    connection: Connection, examples: Sequence[Example], sources: Sequence[str | None]
) -> tuple[list[int], dict[int, int]]:
    """Each example's own key, or for a mail that was seeded before, the subject that it got then.

    Also returns the aliases to store, for the mails whose origins are new.
    """
    subjects, new_aliases = _by_origin(connection, examples, sources)
    _keep_copies_in_place(connection, examples, subjects)
    return subjects, new_aliases


def _keep_copies_in_place(
    connection: Connection, examples: Sequence[Example], subjects: list[int]
) -> None:
    """Copies of a text are numbered in the order of their labels' names, which a rename changes.
    Where the store has the same labels on them, give each copy the subject that has its label."""
    first = {example.document: example.truth for example in examples}
    contested = {e.document for e in examples if e.truth != first[e.document]}
    copies = defaultdict(list)
    for at, example in enumerate(examples if contested else ()):
        if example.document in contested:
            copies[example.document].append(at)
    theirs = among(labels.c.subject, (subjects[at] for each in copies.values() for at in each))
    query = select(*labels.c["subject", "truth"]).where(theirs).order_by(labels.c.position)
    stored = {row.subject: row.truth for row in connection.execute(query)}
    for places in copies.values():
        given = sorted((pack_truth(examples[at].truth), at) for at in places)
        held = sorted((stored.get(subjects[at]) or b"", at, subjects[at]) for at in places)
        if [each[0] for each in given] == [each[0] for each in held]:
            for (_, at), (*_, subject) in zip(given, held, strict=True):
                subjects[at] = subject


def _by_origin(
    connection: Connection, examples: Sequence[Example], sources: Sequence[str | None]
) -> tuple[list[int], dict[int, int]]:
    subjects = [example.key for example in examples]
    if not (origins := _origins(examples)):
        return subjects, {}
    known = read_aliases(connection, origins.values())
    taken = {subject for at, subject in enumerate(subjects) if at not in origins}
    new = {}
    for at, origin in origins.items():
        if origin in known and known[origin] not in taken:
            subjects[at] = known[origin]
            taken.add(known[origin])
        else:
            new[at] = examples[at]
    matched = _match_by_text(connection, new) if new else {}
    # Mails in one thread resemble each other too. So a match counts only in a file that is plainly
    # being read again: one where most mails have a match.
    matches, totals = (Counter(sources[at] for at in places) for places in (matched, origins))
    for at in new:
        if at in matched and 2 * matches[sources[at]] > totals[sources[at]]:
            subjects[at] = matched[at]
        if subjects[at] in taken:
            subjects[at] = origins[at]
        taken.add(subjects[at])
    return subjects, {origins[at]: subjects[at] for at in new}


def _origins(examples: Sequence[Example]) -> dict[int, int]:
    """By place, a hash of each mail's origin and of which copy of that mail it is."""
    mails = [at for at, example in enumerate(examples) if example.document.origin is not None]
    copies: Counter[tuple[object, ...]] = Counter()
    origins = {}
    for at in sorted(mails, key=lambda at: pack_truth(examples[at].truth) or b""):
        origin = examples[at].document.origin, *community_of(examples[at].document)
        origins[at] = digest("seed", *origin, copies[origin])
        copies[origin] += 1
    return origins


def _match_by_text(connection: Connection, new: dict[int, Example]) -> dict[int, int]:
    """Pair mails, one to one, with stored seed mails whose origin is unknown."""
    has_origin = exists().where(aliases.c.subject == labels.c.subject)
    query = select(*labels.c["subject", "text", "traits"]).where(IS_SEED, ~has_origin)
    rows = connection.execute(query.where(labels.c.traits.is_not(None)).order_by(labels.c.position))
    unpaired = {row.subject: Document(row.text, row.traits) for row in rows}
    matched = {at: example.key for at, example in new.items() if unpaired.pop(example.key, None)}
    by_clue = defaultdict(list)
    for subject, document in unpaired.items():
        for clue in _clues(document):
            by_clue[clue].append(subject)
    for at in sorted(new.keys() - matched.keys()):
        document = new[at].document
        alike = (subject for clue in _clues(document) for subject in by_clue[clue])
        candidates = {subject: unpaired[subject] for subject in alike if subject in unpaired}
        if candidates and (match := closest(document, candidates)):
            matched[at] = match
            del unpaired[match]
    misread = defaultdict(list)
    for subject, document in unpaired.items():
        if "\ufffd" in document.text or not _MISREAD.isdisjoint(document.traits.split()):
            misread[_envelope(document)].append(subject)
    for at in sorted(new.keys() - matched.keys()):
        if subjects := misread.get(_envelope(new[at].document)):
            matched[at] = subjects.pop(0)
    return matched


def _envelope(mail: Document) -> tuple[str, ...]:
    """The traits that do not depend on how its texts were decoded."""
    return tuple(trait for trait in mail.traits.split() if not trait.startswith(_DECODED))


def _clues(mail: Document) -> tuple[str, str]:
    """Its subject line and its traits. A better reader seldom changes both."""
    return mail.text.partition("\n")[0], mail.traits
