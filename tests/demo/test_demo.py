import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sklearn.metrics import precision_score, recall_score

from bootstrap.demo.scenario import sample_scenario
from streamer.settings import KafkaSettings, MetricsSettings, WebSettings
from tests.demo import quick
from tests.support.kafka_helpers import read_json, wait_until

STREAMER = [sys.executable, "-m", "streamer"]
QUICK_STREAMER = [sys.executable, quick.__file__]


@contextmanager
def demo(command, tmp_path, *arguments, env=(), **streams):
    """On leaving, the demo must have ended and left nothing behind."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    streams = streams or {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    env = os.environ | {"TMPDIR": str(scratch)} | dict(env)
    with subprocess.Popen([*command, "demo", *arguments], env=env, **streams) as process:
        try:
            yield process
            assert process.poll() is not None
        finally:
            process.kill()
    assert not list(scratch.iterdir())


def get(url):
    return httpx.get(url, trust_env=False, timeout=30)


def read_report(process):
    lines = []
    while (line := process.stdout.readline()) not in ("}\n", ""):
        lines.append(line)
    assert line, process.stderr.read()
    return json.loads("".join([*lines, line]))


def test_the_report_is_what_the_topics_hold_and_the_users_settings_are_ignored(tmp_path):
    (tmp_path / "streamer.toml").write_text('state = "mine"\n[topics]\nverdicts = "theirs"\n')
    with ExitStack() as stack:
        theirs = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        env = {
            "STREAMER_KAFKA__SERVERS": f"127.0.0.1:{theirs.getsockname()[1]}",
            "STREAMER_STORE": f"sqlite:///{tmp_path / 'mine.db'}",
            "STREAMER_MISSPELT": "1",
        }
        process = stack.enter_context(demo(QUICK_STREAMER, tmp_path, "--stay", "--json", env=env))
        report = read_report(process)
        kafka, scenario = KafkaSettings(servers=report["broker"]), sample_scenario()
        wait_until(lambda: len(read_json(kafka, "verdicts")) > report["messages"] + 5)
        messages, verdicts, feedback = (
            {record["id"]: record for record in read_json(kafka, topic)}
            for topic in ("messages", "verdicts", "feedback")
        )
        scraped = list(text_string_to_metric_families(get(report["metrics"]).text))
        assert get(report["review"].rstrip("/") + "/healthz").status_code == 200
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
        notes = process.stderr.read()
        assert not select.select([theirs], [], [], 0)[0]

    assert {file.name for file in tmp_path.iterdir()} == {"streamer.toml", "scratch"}
    assert "synthetic and model-labelled" in notes
    assert report["token"] in notes
    assert httpx.URL(report["metrics"]).port != MetricsSettings().port
    assert httpx.URL(report["review"]).port != WebSettings().port
    assert "Traceback" not in notes
    # What came after the scenario is left for the newcomer.
    assert len(feedback) == report["labels"] == len(scenario.posts)
    assert report["messages"] == len(scenario.posts) + len(scenario.raid)
    raid = [verdicts[id] for id, message in messages.items() if "newcomer" in message["author"]]
    held = [verdict for verdict in raid if "campaign" in verdict]
    assert report["raid"] == {"messages": len(raid), "caught": len(held)}
    assert [verdict["action"] for verdict in held] == ["review"] * (len(raid) - 4)
    assert all(label["audit"] == verdicts[id]["audit"] for id, label in feedback.items())
    assert report["audits_answered"] == sum(label["audit"] for label in feedback.values()) > 0

    truth, predicted = ([labels[id]["label"] for id in feedback] for labels in (feedback, verdicts))
    expected = {
        "precision": precision_score(truth, predicted, pos_label="spam"),
        "recall": recall_score(truth, predicted, pos_label="spam"),
    }
    assert report["rolling"]["labelled"]["spam"] == pytest.approx(expected)
    assert any(family.name == "streamer_recall" and family.samples for family in scraped)

    in_order = sorted(feedback, key=lambda id: int(id.rpartition("-")[2]))
    campaign = [verdicts[id]["label"] for id in in_order if "Velvet" in messages[id]["text"]]
    counts = report["campaign"]
    assert campaign[0] == "ham"
    assert campaign[-5:] == ["spam"] * 5
    assert counts["missed"] == counts["corrected"] == campaign.count("ham")
    assert counts["caught"] == campaign.count("spam")


def test_a_multi_label_file_plays_to_its_end_in_plain_lines(demo_in_process, tmp_path):
    rows = [
        {"text": f"[bold]\x1b[2J {text} {n}", "labels": labels}
        for n in range(20)
        for text, labels in (("nice day", []), ("you oaf", ["rude"]), ("buy, oaf", ["rude", "ad"]))
    ]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    code, out, err = demo_in_process("rows.jsonl")
    assert code == 0, err
    assert re.search(r"^30 verdicts .* 30 labels", out, re.MULTILINE)
    assert re.search(r"^ *rude +[01]\.\d{3} +[01]\.\d{3}", out, re.MULTILINE)
    assert "[bold]" in out
    assert "\x1b" not in out
    assert "synthetic" not in out


def test_ctrl_c_in_a_terminal_restores_it_and_sums_up(tmp_path):
    pty = pytest.importorskip("pty")
    ours, its = pty.openpty()
    env, seen = {"TERM": "xterm", "COLUMNS": "100"}, b""
    with demo(STREAMER, tmp_path, env=env, stdin=its, stdout=its, stderr=its) as process:
        os.close(its)
        while not re.search(rb"[1-9]\d* labels", seen):
            seen += os.read(ours, 65536)
        process.send_signal(signal.SIGINT)
        with suppress(OSError):
            while more := os.read(ours, 65536):
                seen += more
        assert process.wait() == 130
    os.close(ours)
    during, shown_again, after = seen.decode().rpartition("\x1b[?25h")
    assert "score" in during
    assert shown_again
    assert "verdicts" in after
    assert "Traceback" not in during + after


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["absent.csv"], "absent.csv"), (["few.csv"], "too few rows"), (["--no-normal"], "FILE")],
)
def test_bad_use_gets_one_plain_message(demo_in_process, tmp_path, arguments, cause):
    (tmp_path / "few.csv").write_text("text,label\nhello,ham\nbuy now,spam\n")
    assert cause in demo_in_process(*arguments).refusal
