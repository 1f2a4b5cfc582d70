"""Seeded faults. Each worker has its own series and the brokers share one, so faults overlap but
at most one broker is out."""

import logging
import os
import random
import signal
import time
from contextlib import suppress
from typing import NamedTuple

log = logging.getLogger("soak")

KINDS = "killed", "frozen briefly", "frozen past the session timeout"
KILL, SHORT_FREEZE, LONG_FREEZE = KINDS
# Both the consumer group and the brokers' controller give up on a silent member after this long.
SESSION_SECONDS = 3
SECONDS_OUT = {
    KILL: (0, 1),
    SHORT_FREEZE: (0.2, SESSION_SECONDS / 2),
    LONG_FREEZE: (SESSION_SECONDS + 1, SESSION_SECONDS + 3),
}
LONGEST_CALM = 2.0


class Fault(NamedTuple):
    kind: str
    calm: float  # seconds from the last recovery to this fault
    seconds: float


def plan(total, series, seed):
    """`total` faults, dealt into this many series. Each three in a row are one of each kind."""
    chance, planned = random.Random(f"faults {seed}"), []
    for number in range(series):
        size, kinds = len(range(number, total, series)), []
        while len(kinds) < size:
            kinds += chance.sample(KINDS, len(KINDS))
        planned.append(
            [
                Fault(kind, chance.uniform(0, LONGEST_CALM), chance.uniform(*SECONDS_OUT[kind]))
                for kind in kinds[:size]
            ]
        )
    return planned


def inflict(faults, target, stop):
    """Returns each fault that was done, with the seconds from its end until the target was at work
    again. The next waits for that, since one that hit an idle process would prove little."""
    done = []
    target.await_recovery(stop)
    for fault in faults:
        if stop.wait(fault.calm):
            break
        victim = target.victim()
        log.info("%s %s for %.1f s", target, fault.kind, fault.seconds)
        if fault.kind == KILL:
            victim.kill()
            time.sleep(fault.seconds)
            victim.start()
        else:
            _freeze(victim.pid, fault.seconds)
        ended = time.monotonic()
        target.await_recovery(stop)
        done.append((fault, time.monotonic() - ended))
        log.info("%s is at work again", target)
    return done


def _freeze(pid, seconds):
    # A worker that has just exited by itself is counted by its `await_recovery`.
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
        time.sleep(seconds)
        os.kill(pid, signal.SIGCONT)
