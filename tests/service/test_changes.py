"""Copying a store and reverting its settings, with workers running."""

from tests.service.rig import PROBES, one_client, scores
from tests.service.test_groups import SHORT_SESSION, assert_refused
from tests.support.kafka_helpers import unique


@one_client
def test_a_copy_cannot_join_the_group_until_the_service_moves(real_broker, postgres_url, seeded):
    seeded.start()
    seeded.send_traffic()
    seeded.settle()
    before, staging = scores(seeded.ask(PROBES)), unique("staging")
    seeded.command("copy", staging)
    assert_refused(seeded.start(state=staging, kafka=SHORT_SESSION), "another store")
    seeded.stop()
    seeded.command("copy", postgres_url)
    seeded.change(store=postgres_url)
    del seeded.store  # so that the rig opens the new one
    seeded.start()
    assert scores(seeded.ask(PROBES)) == before
    seeded.send_traffic()
    seeded.assert_consistent()


@one_client
def test_a_revert_holds_when_a_worker_restarts_with_its_old_settings(seeded):
    seeded.start(model={"learning_rate": 0.1})
    changed = scores(seeded.ask(PROBES))
    seeded.command("model", "revert")
    seeded.settle()
    reverted = scores(seeded.ask(PROBES))
    seeded.stop()
    seeded.start(model={"learning_rate": 0.1})
    assert scores(seeded.ask(PROBES)) == reverted != changed
