"""Ending a long command cleanly when it is told to."""

import signal
import threading


def stop_on_signals(*also: str) -> threading.Event:
    """An event that SIGINT and SIGTERM set, and those named in `also` that this system has."""
    stop = threading.Event()
    for number in signal.Signals:
        if number.name in ("SIGINT", "SIGTERM", *also):
            # In a thread: the signal may come while `stop.wait` holds the lock that `set` needs.
            signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop
