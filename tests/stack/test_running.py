import os
import time

import pytest

from tests.stack.files import DASHBOARD, QUERIES, tool
from tests.stack.local import LocalStack, get, query
from tests.support.kafka_fixtures import missing
from tests.support.kafka_helpers import wait_until
from tests.support.kafka_server import can_run_kafka, free_port


def assert_every_query_has_data(prometheus, check=lambda: None):
    deadline = time.monotonic() + 150
    while empty := [title for title, expression in QUERIES if not query(prometheus, expression)]:
        check()
        assert time.monotonic() < deadline, f"no data for {empty}"
        time.sleep(2)


def panel(stack, title):
    return query(stack.prometheus, next(text for name, text in QUERIES if name == title))


@pytest.mark.slow
@pytest.mark.parametrize(("store", "workers"), [("sqlite", 1), ("postgres", 3)])
def test_the_stacks_own_commands_fill_the_dashboard(store, workers, tmp_path, request):
    tool("prometheus")
    if not can_run_kafka():
        missing("Apache Kafka needs Java and Maven")
    database = request.getfixturevalue("postgres_url") if store == "postgres" else None
    with LocalStack(tmp_path, store, database) as stack:
        stack.up()
        assert_every_query_has_data(stack.prometheus, stack.check)
        wait_until(lambda: panel(stack, "Workers") == [workers])
        assert all(map(stack.is_healthy, [*stack.worker_ports, stack.review_port]))
        assert not stack.is_healthy(free_port())
        assert (tmp_path / "streamer" / store / "streamer.db").exists() == (store == "sqlite")

        stack.processes["traffic"].terminate()
        assert stack.processes["traffic"].wait() == 0
        learnt = 'sum(streamer_feedback_total{outcome="learnt"})'
        labels = "Labels behind them (labelled)"
        wait_until(lambda: panel(stack, labels) == query(stack.prometheus, learnt) != [0])
        assert all(0 <= value <= 1 for value in panel(stack, "Recall (labelled)"))
        assert query(stack.prometheus, "sum(streamer_dead_letters_total)") == [0]

        assert stack.start("seed").wait() == 0
        assert "left as it is" in stack.log("seed")
        for name in ("review", *(f"worker-{number}" for number in range(workers))):
            stack.processes[name].terminate()
            assert stack.processes[name].wait() == 0, stack.log(name)


def container(variable):
    return os.environ.get(variable) or pytest.skip("this runs only in the compose `test` profile")


def test_the_containers_fill_the_dashboard():
    assert_every_query_has_data(container("TEST_PROMETHEUS_URL"))


def test_grafana_shows_the_dashboard_and_has_no_administrator():
    grafana = container("TEST_GRAFANA_URL")
    url = f"{grafana}/api/dashboards/uid/{DASHBOARD['uid']}"
    wait_until(lambda: (response := get(url)) and response.is_success)
    assert len(get(url).json()["dashboard"]["panels"]) == len(DASHBOARD["panels"])
    assert get(f"{grafana}/api/admin/settings", auth=("admin", "admin")).status_code in (401, 403)
