"""Rules and raids act after the model. They change a verdict's action, and leave its label and
scores as they are, so that they neither teach the model nor flatter its figures."""

from collections.abc import Callable, Mapping, Sequence

from streamer.decisions.judgement import Judgement
from streamer.decisions.raids import campaign_id
from streamer.decisions.rules.rulebook import Ruling
from streamer.settings import PolicySettings
from streamer.task import Action
from streamer.text.document import Document


def apply_rules(
    judgement: Judgement,
    rulings: Mapping[int, Ruling],
    documents: Sequence[Document],
    policy: PolicySettings,
    actions_on: Callable[[list[int], list[Document]], list[Action]],
) -> None:
    """`actions_on` gives the model's actions if these rows had these documents instead."""
    verdicts, excused = judgement.verdicts, {}
    for row, ruling in rulings.items():
        if ruling.rules:
            verdicts[row]["rules"] = list(dict.fromkeys(rule.name for rule in ruling.rules))
            judgement.rules[row] = ruling.rules
        if ruling.action == "block" and policy.in_community(documents[row].community).shadow:
            _overrule(judgement, row, "review")
        elif ruling.action:
            _overrule(judgement, row, ruling.action)
        elif ruling.remainder and verdicts[row]["action"] != "allow":
            excused[row] = ruling.remainder
    if excused:
        for row, action in zip(excused, actions_on([*excused], [*excused.values()]), strict=True):
            if action != "block":
                _overrule(judgement, row, action)


def leave_rule_blocks_out_of_queue(
    judgement: Judgement, rulings: Mapping[int, Ruling], draws: Sequence[float], share: float
) -> None:
    """A person has decided these already. That share of a written rule's blocks is still shown,
    since its precision comes from their labels."""
    for row, ruling in rulings.items():
        verdict = judgement.verdicts[row]
        if ruling.action == verdict["action"] == "block" and not verdict["audit"]:
            is_copy = any(rule.kind == "copies" for rule in ruling.rules)
            if is_copy or draws[row] >= share:
                judgement.unqueued.add(row)


def join_campaign(
    judgement: Judgement, row: int, number: int, size: tuple[int, int] | None
) -> None:
    """`size` is its messages and authors so far. An early copy has none: its verdict is from before
    the raid was seen.

    A raid is no sample of the traffic, and its audits would be so many more items in the queue.
    """
    verdict = judgement.verdicts[row]
    verdict["audit"], judgement.audit_chances[row], judgement.candidates[row] = False, None, None
    judgement.campaigns[row] = number
    if size:
        verdict["campaign"] = {"id": campaign_id(number), "messages": size[0], "authors": size[1]}
        if verdict["action"] == "allow":
            _overrule(judgement, row, "review")
            judgement.only_for_raid.add(row)


def _overrule(judgement: Judgement, row: int, action: Action) -> None:
    verdict = judgement.verdicts[row]
    if action != verdict["action"]:
        judgement.model_actions.setdefault(row, verdict["action"])
        verdict["action"] = action
