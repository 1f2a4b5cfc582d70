import re
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from streamer.metrics.instruments import Instruments
from streamer.settings import MetricsSettings
from tests.stack.files import (
    COMPOSE,
    DOCKERFILE,
    PROMETHEUS,
    QUERIES,
    ROOT,
    RULES,
    run,
    services,
    tool,
)

SERVICES = COMPOSE["services"]


@pytest.mark.parametrize(("store", "workers"), [("sqlite", 1), ("postgres", 3)])
def test_compose_accepts_the_file_and_every_service_shares_one_store(store, workers):
    resolved = services(store)
    (worker,) = [service for service in resolved.values() if service.get("command") == ["run"]]
    stores = {resolved[n]["environment"]["STREAMER_STORE"] for n in ("seed", "worker", "review")}
    assert int(worker["deploy"]["replicas"]) == workers
    assert [url.startswith("postgresql://") for url in stores] == [store == "postgres"]


def test_images_are_pinned_and_ports_are_on_loopback():
    images = [service["image"] for service in SERVICES.values() if "image" in service]
    images += re.findall(r"^FROM (\S+:\S+)", DOCKERFILE, re.MULTILINE)
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert len(images) == 5
    assert all(re.search(r":v?\d+\.\d+", image) for image in images)
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_no_stage_of_the_image_ends_as_root():
    base, *later = DOCKERFILE.split("\nFROM base")
    for stage in later:
        assert re.findall(r"^USER (\S+)", base + stage, re.MULTILINE)[-1] == "10001"


def test_mounted_files_exist():
    mounts = [mount for service in SERVICES.values() for mount in service.get("volumes", ())]
    local = [ROOT / mount.split(":")[0] for mount in mounts if mount.startswith(".")]
    assert len(local) == 3
    assert all(map(Path.exists, local))


def test_prometheus_looks_for_workers_and_the_review_server_where_they_listen():
    (job,) = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())["scrape_configs"]
    lookups = [(SERVICES[name], c["port"]) for c in job["dns_sd_configs"] for name in c["names"]]
    (worker, metrics_port), (review, web_port) = lookups
    assert (worker["command"], metrics_port) == (["run"], MetricsSettings().port)
    assert (review["command"][0], review["command"][-1]) == ("review", str(web_port))
    run(tool("promtool"), "check", "config", PROMETHEUS / "prometheus.yml")


def test_every_alert_fires_when_it_should():
    cases = Path(__file__).with_name("alerts_test.yml")
    checks = [c for t in yaml.safe_load(cases.read_text())["tests"] for c in t["alert_rule_test"]]
    fired = {check["alertname"] for check in checks if check.get("exp_alerts")}
    assert fired == {rule["alert"] for rule in RULES if "alert" in rule}
    run(tool("promtool"), "test", "rules", cases)


def test_queries_name_real_metrics_and_sum_only_what_workers_divide():
    kinds = {
        family.name: family.type for family in Instruments(lambda _: {}, ()).registry.collect()
    }
    for expression in [text for _, text in QUERIES] + [rule["expr"] for rule in RULES]:
        for name in re.findall(r"(?<!:)streamer_\w+", expression):
            kind = kinds[re.sub(r"_(total|bucket)$", "", name)]
            divided = kind != "gauge" or name == "streamer_consumer_lag"
            assert bool(re.search(r"\bsum\b", expression)) == divided, expression


def test_the_constraints_pin_every_dependency_within_its_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    for text in project["project"]["dependencies"] + project["dependency-groups"]["dev"]:
        wanted = Requirement(text)
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier
