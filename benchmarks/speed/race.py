"""Time contenders side by side. They take turns, round after round."""

import time
from resource import RUSAGE_CHILDREN, getrusage

import numpy as np

HEADER = "job", "contender", "CPU µs", "wall µs", "rate ÷ the peer's"


def race(job, count, contenders, rounds=7):
    """Each contender is a function that sets up, and returns the work to be timed, on `count`
    messages. The first is the peer."""
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, prepare in contenders.items():
            work, start = prepare(), clocks()
            work()
            times[name].append((clocks() - start) * 1e6 / count)
    medians = {name: np.median(each, axis=0) for name, each in times.items()}
    peer, _ = next(iter(medians.values()))
    for name, (cpu, wall) in medians.items():
        yield job, name, f"{cpu:.1f}", f"{wall:.1f}", f"{peer / cpu:.2f}"


def clocks():
    """Seconds of CPU time, with that of finished child processes, and of wall time."""
    return np.array([time.process_time() + sum(getrusage(RUSAGE_CHILDREN)[:2]), time.monotonic()])
