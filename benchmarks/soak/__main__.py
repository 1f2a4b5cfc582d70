import argparse
import logging
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from benchmarks.sections import print_table
from benchmarks.soak.checks import failures
from benchmarks.soak.report import table
from benchmarks.soak.run import soak

EXAMPLES_SHOWN = 5

parser = argparse.ArgumentParser(
    prog="python -m benchmarks.soak",
    description="Kill and freeze workers and brokers under traffic, and check what came of it.",
)
parser.add_argument("--faults", type=int, default=200, help="how many (default: %(default)s)")
parser.add_argument("--seed", type=int, default=0, help="of the faults and the traffic")
parser.add_argument("--sqlite", action="store_true", help="use SQLite in place of PostgreSQL")
options = parser.parse_args()
if options.faults < 0:
    parser.error("--faults must not be negative")

# Python's own answer to SIGTERM would leave the servers running, or frozen.
signal.signal(signal.SIGTERM, signal.default_int_handler)
folder = Path(tempfile.mkdtemp(prefix="streamer-soak-"))
print(f"The logs are in {folder}, which is kept only after a failure.", file=sys.stderr)
logging.basicConfig(filename=folder / "faults.log", format="%(asctime)s %(message)s", level="INFO")
outcome = soak(folder, options.faults, options.seed, options.sqlite)
found = failures(outcome)
print_table(table(outcome, found))
for name, cases in found.items():
    for case in cases[:EXAMPLES_SHOWN]:
        print(f"{name}: {case}", file=sys.stderr)
if any(found.values()):
    sys.exit(1)
shutil.rmtree(folder)
