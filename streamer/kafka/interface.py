"""The inbox and the outbox, by the names that the demo uses."""

from streamer.kafka.inbox import GroupInbox as Inbox
from streamer.kafka.outbox import ConfirmingOutbox as Outbox

__all__ = ["Inbox", "Outbox"]
