"""The thresholds and rules by which a message was judged. They change as labels come, so they are
stored with it, for an appeal to show."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import orjson

from streamer.decisions.judgement import Judgement
from streamer.decisions.policy import block_thresholds
from streamer.decisions.review import ReviewBudget
from streamer.decisions.rules.rule import Kind
from streamer.models.chances import sigmoid
from streamer.quality.evidence import Evidence
from streamer.settings import PolicySettings
from streamer.task import Action
from streamer.training.model import Model

# What kept the model from blocking at any score.
Obstacle = Literal["shadow", "actions", "quote", "evidence"]


class MatchedRule(NamedTuple):
    name: str
    kind: Kind
    action: Action
    shadow: bool


class Grounds(NamedTuple):
    # One threshold for all classes, or one for each that can be flagged. Empty in a routing task.
    flag: Sequence[float]
    review: float | None  # None if no message was reviewed for being uncertain
    block: float | None = None  # for a flagged message whose class could be blocked
    obstacle: Obstacle | None = None
    rules: Sequence[MatchedRule] = ()


class Criteria(NamedTuple):
    """All that a batch was judged by."""

    model: Model
    policy: PolicySettings
    evidence: Evidence
    budget: ReviewBudget

    def grounds(
        self,
        judgement: Judgement,
        read: Sequence[int],
        blockable: Mapping[int, str | None],
        without_quotes: Mapping[int, str | None],
    ) -> list[bytes]:
        """`read` has the rows with a second opinion. The last two have each flagged row's
        `evidence_class`, or None where it cannot be blocked. `blockable` is by the whole text, and
        `without_quotes` by what is left once its quotes are cut."""
        verdicts, named, was_read = judgement.verdicts, self.policy.communities, set(read)
        usual = self._before_blocking(None, False)
        unusual = {*blockable, *judgement.rules, *was_read}
        if named:
            unusual.update(row for row, v in enumerate(verdicts) if v.get("community") in named)
        encoded = [encode_grounds(usual)] * len(verdicts)
        by_case: dict[tuple[object, ...], Grounds] = {}
        for row in unusual:
            community = name if (name := verdicts[row].get("community")) in named else None
            classes = (blockable[row], without_quotes[row]) if row in blockable else None
            if (grounds := by_case.get(case := (community, row in was_read, classes))) is None:
                grounds = self._before_blocking(community, row in was_read)
                if classes and not grounds.obstacle:
                    grounds = self._with_blocking(grounds, community, *classes)
                by_case[case] = grounds
            if rules := judgement.rules.get(row):
                matched = (MatchedRule(r.name, r.kind, r.action, r.shadow) for r in rules)
                grounds = grounds._replace(rules=tuple(matched))
            encoded[row] = encode_grounds(grounds)
        return encoded

    def _before_blocking(self, community: str | None, was_read: bool) -> Grounds:
        model, share = self.model, self.policy.review_budget
        # A multi-label task's first head asks for any label, and flags nothing itself.
        heads = slice(1 if model.task.is_multilabel else 0, model.heads.independent)
        flag, review = _thresholds(model.mix_for(was_read).offsets[heads].tobytes()), None
        if flag and share:
            review = round(self.budget.threshold(model, was_read, share), 6)
        if flag and community and (own := self.policy.communities[community].threshold):
            flag = (own,)
        is_shadow = self.policy.in_community(community).shadow
        return Grounds(flag, review, obstacle="shadow" if is_shadow else None)

    def _with_blocking(
        self, grounds: Grounds, community: str | None, name: str | None, without_quotes: str | None
    ) -> Grounds:
        thresholds = block_thresholds(
            self.model, self.policy.in_community(community), self.evidence
        )
        if name is None or name not in thresholds:
            return grounds._replace(obstacle="actions" if name is None else "evidence")
        return grounds._replace(
            block=thresholds[name], obstacle=None if without_quotes else "quote"
        )


@lru_cache(16)
def _thresholds(offsets: bytes) -> tuple[float, ...]:
    each = tuple(sigmoid(-np.frombuffer(offsets)).round(6).tolist())
    return each[:1] if len(set(each)) == 1 else each


@lru_cache(1024)
def encode_grounds(grounds: Grounds) -> bytes:
    """Nearly every message has the same, and stores them, so the empty fields are left off."""
    fields = list(grounds)
    while len(fields) > 2 and fields[-1] in (None, ()):
        fields.pop()
    return orjson.dumps(fields, tuple)


def decode_grounds(encoded: bytes) -> Grounds:
    grounds = Grounds(*orjson.loads(encoded))
    return grounds._replace(rules=list(map(MatchedRule._make, grounds.rules)))
