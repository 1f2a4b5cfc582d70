"""Which messages may be taken as normal because nobody removed them."""

from streamer.settings import PolicySettings
from streamer.verdict import Verdict, needs_moderator

SILENCE = "silence"  # the `moderator` of such labels


def may_be_taken_as_normal(verdict: Verdict, text: str) -> bool:
    """Silence says nothing of a message that was held back, or that waits for a moderator. Nor may
    a rule teach the model, by letting one through."""
    return not (needs_moderator(verdict) or "rules" in verdict) and bool(text.strip())


def sampled_share(policy: PolicySettings, allowed_an_hour: float) -> float:
    return min(policy.silence_share, policy.silence_per_hour / max(allowed_an_hour, 1.0))
