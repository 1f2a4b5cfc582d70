"""Notice when the model's error on fair labels rises."""

from typing import NamedTuple

from streamer.models.river_native import RiseDetector
from streamer.models.state import Saved

# Audit chances change with the traffic, so the heaviest weight is slowly forgotten.
_HEAVIEST_KEPT = 0.999


class Sample(NamedTuple):
    """A label that is a fair sample of the traffic."""

    abusive: bool
    weight: float  # how many messages it stands for
    time: float = 0.0


class DriftWatch(Saved):
    """Watches the error on normal messages and on the others apart, so that a wave of spam at
    the usual rates of misses and false alarms is no drift.

    ADWIN takes no weights. So samples are pooled into portions as heavy as the heaviest recent
    sample, and ADWIN gets each portion's error rate.
    """

    saved = ("times", "_detectors", "_unfinished", "_portion")

    def __init__(self) -> None:
        self.times: list[float] = []  # of each label at which the error was seen to rise
        self._detectors = RiseDetector(), RiseDetector()  # for normal, and for abuse
        self._unfinished = [(0.0, 0.0), (0.0, 0.0)]  # each portion's weight so far, and its errors'
        self._portion = 0.0

    def add(self, sample: Sample, wrong: bool) -> None:
        abusive, weight, time = sample
        self._portion = max(weight, self._portion * _HEAVIEST_KEPT)
        held, errors = self._unfinished[abusive]
        if held + weight < self._portion:
            self._unfinished[abusive] = held + weight, errors + wrong * weight
            return
        taken = max(0.0, self._portion - held)
        self._unfinished[abusive] = weight - taken, wrong * (weight - taken)
        if self._detectors[abusive].rose((errors + wrong * taken) / (held + taken)):
            self.times.append(time)
            # One change often raises both errors, and must be reported once.
            self._detectors = RiseDetector(), RiseDetector()
