"""The tables as they are today. Every change needs a migration beside it, even a change to the
fields of a class that gives a table its columns."""

from typing import get_type_hints

from sqlalchemy import ColumnElement, Index, Table, exists, func, true

from streamer.events import Scope
from streamer.quality.outcomes import Traffic
from streamer.store.labels.chain import LogRow
from streamer.store.labels.submission import WaitingLabel
from streamer.store.messages.stored import Revision, StoredMessage
from streamer.store.tables import partial_index, table

VERSION = "2"


def within(table: Table, scope: Scope) -> ColumnElement[bool]:
    return true() if scope is None else table.c.community.in_(scope)


# One row. A label's position is never used twice, even after an erasure.
counters = table(
    "counters",
    secret=bytes,
    last_message=int,  # see `streamer.store.messages.numbering`
    last_label=int,
    waiting=int,
    stale_since=float | None,
    policy=str | None,  # that of the worker that started last
    silence_seq=int | None,  # see `streamer.store.labels.silence`
    thinned_seq=int | None,  # see `streamer.store.messages.expiry`
    copy_id=str | None,  # see `streamer.store.roster.store_id`
)

generations = table(
    "generations",
    primary_key="number",
    number=int,
    token=str,
    cutoff=int,
    floor=int,
    task=str,
    settings=str,
    reason=str,
    created_at=float,
)

messages = table("messages", primary_key="seq", **get_type_hints(StoredMessage))
partial_index("messages_queued", messages.c.seq, where=messages.c.queued)
SENT_AT = func.coalesce(messages.c.sent_at, messages.c.received_at)
AUDITED = messages.c.audit_chance.is_not(None)
# Without `flagged`, SQLite would rate it no better than the other for finding a flagged audit.
partial_index("messages_audited", *messages.c["flagged", "seq"], where=messages.c.queued & AUDITED)
WAITS_IN_CAMPAIGN = (messages.c.queued == true()) & messages.c.campaign.is_not(None)
# In the order of `seq`. By campaign, a batch would write to a page for each one. Without `queued`,
# SQLite would not see that it covers a query, and would read every waiting message.
partial_index(
    "messages_in_campaigns",
    *messages.c["seq", "campaign", "audit_chance", "community", "queued"],
    where=WAITS_IN_CAMPAIGN,
)

# Always empty once committed: see `streamer.store.locks.holding`.
held_ids = table("held_ids", primary_key="key", key=int)
# To shorten its file, autovacuum would stop every writer.
held_ids.dialect_options["postgresql"]["with"] = {"vacuum_truncate": "false"}

# See `streamer.store.messages.message_index`.
new_keys = table("new_keys", primary_key="key seq", rowid=False, key=int, seq=int)
settled_keys = table("settled_keys", primary_key="key seq", rowid=False, key=int, seq=int)

# See `streamer.store.messages.revisions` for these three.
tracked_ids = table("tracked_ids", primary_key="key", key=int, last_number=int)
# The message's id has been labelled or edited.
TRACKED = exists().where(tracked_ids.c.key == messages.c.key)

revisions = table("revisions", primary_key="subject", **get_type_hints(Revision))
Index("revisions_by_number", *revisions.c["key", "number"])
Index("revisions_by_time", *revisions.c["key", "state", "sent_at", "number", "subject"])
Index("revisions_by_age", *revisions.c["state", "seq"])
partial_index("revisions_of_unknown_origin", revisions.c.key, where=revisions.c.origin_unknown)

aliases = table("aliases", primary_key="alias", alias=int, subject=int)
Index("ix_aliases_subject", aliases.c.subject)

labels = table("labels", primary_key="position", **get_type_hints(LogRow))
Index("ix_labels_fingerprint", labels.c.fingerprint)
Index("ix_labels_subject", labels.c.subject)
Index("labels_by_message", *labels.c["message_key", "rebinds_until"])
# Partial, since SQLite would prefer an index that starts with a flag to one on an id.
partial_index("labels_seeds", labels.c.position, where=labels.c.seed)
partial_index("labels_starter", labels.c.position, where=labels.c.starter)
partial_index("labels_feedback", labels.c.position, where=~labels.c.seed)
# Few rows: those that are undone or do not stand. See `streamer.store.counting`.
FALLEN = labels.c.undone | ~labels.c.effective | labels.c.outranked
FALLEN |= labels.c.superseded_at.is_not(None) | labels.c.truth.is_(None)
partial_index("labels_fallen", labels.c.position, where=FALLEN)
partial_index(
    "labels_by_moderator", *labels.c["moderator", "position"], where=labels.c.moderator.is_not(None)
)
partial_index("labels_answers", labels.c.position, where=labels.c.answer)
partial_index(
    "labels_by_community", *labels.c["community", "position"], where=labels.c.community.is_not(None)
)

# Labels as they were before they moved. A generation reads one if its cutoff is at least
# `rewritten_at` and less than `until`: see `streamer.store.labels.log`.
former_labels = table(
    "former_labels", primary_key="until position", until=int, **get_type_hints(LogRow)
)

vectors = table("vectors", primary_key="subject encoder", subject=int, encoder=str, vector=bytes)

waiting = table("waiting", primary_key="fingerprint", **get_type_hints(WaitingLabel))
waiting.c.source_value.nullable = False  # A record with no value is no label.
Index("ix_waiting_message_key", waiting.c.message_key)
Index("ix_waiting_received_at", waiting.c.received_at)

# With `texts_unknown`, the store could not recognise the erased texts, so it bars the whole id.
tombstones = table("tombstones", primary_key="key", key=int, erased_at=float, texts_unknown=bool)

# The evidence for blocking. The last five columns are a `quality.evidence.BlockingAudit`.
audits = table(
    "audits",
    primary_key="since_generation number",
    since_generation=int,
    number=int,
    message_key=int,
    subject=int,
    asked_at=float,
    flagged_odds=float,
    skipped=bool,
    text_hash=int,
    label=str,
    score=float,
    chance=float,
    earned=float | None,
)

traffic = table("traffic", primary_key="minute", minute=int, **get_type_hints(Traffic))

community_traffic = table(
    "community_traffic",
    primary_key="community hour",
    rowid=False,
    community=str,
    hour=int,
    **get_type_hints(Traffic),
)

authors = table("authors", primary_key="key", key=int, first_at=float)

# See `streamer.store.messages.raids` and `campaigns`.
sightings = table(
    "sightings",
    primary_key="number",
    number=int,
    total=int,  # how many entries there have been, up to and with its own
    written_at=float,
    entries=bytes,
    campaigns=bytes | None,  # the one that each entry joined on arrival, if any did
)
campaigns = table(
    "campaigns",
    primary_key="number",
    number=int,
    merged_into=int | None,
    messages=int,
    authors=int,
    last_at=float,
)
partial_index(
    "campaigns_merged", campaigns.c.merged_into, where=campaigns.c.merged_into.is_not(None)
)

# A row is a `decisions.rules.rule.Rule`, with one entry to a line.
rules = table(
    "rules",
    primary_key="number",
    number=int,
    name=str,
    kind=str,
    action=str,
    community=str | None,
    expires_at=float | None,
    shadow=bool,
    changed_by=str,
    changed_at=float,
    entries=str,
)
# Apart from the rule, whose row may be megabytes that each update would write again.
rule_totals = table("rule_totals", primary_key="rule", rule=int, hits=int)
rule_hits = table("rule_hits", primary_key="rule seq", rowid=False, rule=int, seq=int)
Index("ix_rule_hits_seq", rule_hits.c.seq)
rule_changes = table(
    "rule_changes",
    primary_key="number",
    number=int,
    at=float,
    changed_by=str,
    rule=str,
    community=str | None,
    what=str,
)

workers = table(
    "workers",
    primary_key="name",
    name=str,
    host=str,
    place=str,
    generation=int,
    seen_at=float,
    kafka_group=str | None,  # none for a review server
)

# The rest are the review page's: see `streamer.store.review`.
tokens = table(
    "tokens",
    primary_key="digest",
    digest=str,
    name=str,
    role=str,
    created_at=float,
    revoked_at=float | None,
    communities=bytes | None,  # a JSON list, if it is limited to those
)
sessions = table("sessions", primary_key="digest", digest=str, token=str, expires_at=float)

reports = table("reports", primary_key="seq reporter", rowid=False, seq=int, reporter=int)
lookups = table(
    "lookups", primary_key="message_key subject", rowid=False, message_key=int, subject=int, seq=int
)
claims = table("claims", primary_key="seq", seq=int, moderator=str, since=float)
skips = table("skips", seq=int, moderator=str, since=float)
Index("ix_skips_seq", skips.c.seq)
ungrouped = table("ungrouped", seq=int, since=float)

outbox = table(
    "outbox",
    primary_key="seq moderator decided_at is_undo",
    seq=int,
    moderator=str,
    decided_at=float,
    is_undo=bool,
    label=bytes,
    previous=bytes,
    dequeues=bool,
    arrived=bool,  # Kafka has confirmed it, or it has been seen in the log
    confirmed=bool,  # by Kafka
)

# These hold people's texts or names, or something made from those. An erasure rewrites them.
ERASABLE = (
    *(messages, labels, former_labels, waiting, rules, rule_changes),
    *(vectors, reports, sightings, authors),
)
