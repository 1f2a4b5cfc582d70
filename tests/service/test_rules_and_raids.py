"""Rules and raids, with two workers on a broker."""

import pytest

from tests.rules.serving import LINE, add_rule, raid
from tests.service.test_several_workers import join


@pytest.mark.parametrize("database", ["postgresql"])
def test_two_workers_see_one_raid_and_follow_a_new_rule(real_broker, seeded):
    policy = {"communities": {"named": {}}}
    workers = [join(seeded, name, policy=policy) for name in ("first", "second")]
    seeded.wait(lambda: len(shares := seeded.partitions_per_member()) == 2 and all(shares))
    for number, message in enumerate(raid(40)):
        community = {"community": "named" if number % 4 else "unnamed"}
        seeded.send([message | community], partition=number % seeded.kafka.partitions)
    seeded.drain()
    held = [verdict["campaign"] for verdict in seeded.verdicts() if "campaign" in verdict]
    assert len({campaign["id"] for campaign in held}) == 1
    assert sorted(campaign["authors"] for campaign in held) == list(range(5, 41))

    def total(name):
        return [sum(s.value for s in w.samples(f"streamer_{name}_total")) for w in workers]

    assert all(total("campaign_messages"))
    names = "campaigns", "campaign_messages", "community_messages"
    assert [sum(total(name)) for name in names] == [1, 36, 30]
    assert not any("unnamed" in s.labels.values() for w in workers for s in w.samples())

    add_rule(seeded.store, "phrase", "copper kettle")
    for partition in range(seeded.kafka.partitions):
        seeded.wait(lambda: seeded.ask([LINE], partition=partition)[0]["action"] == "block")  # noqa: B023
    assert all(total("rule_messages"))
