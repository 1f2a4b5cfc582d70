"""Notice when the error rises."""

import numpy as np

from streamer.models.river_native import RiseDetector

# Audit chances change with the traffic, so the heaviest weight is slowly forgotten.
_HEAVIEST_KEPT = 0.999


class DriftWatch:
    """Watches the error on normal messages and on the others apart, so that a wave of spam at
    the usual rates of misses and false alarms is no drift.

    An audit answer stands for as many messages as its weight, and ADWIN takes no weights. So
    answers are pooled into portions of equal weight, and ADWIN gets each portion's error rate.
    """

    def __init__(self) -> None:
        self.detectors = RiseDetector(), RiseDetector()
        self.unfinished = np.zeros((2, 2))  # by side: the portion's weight so far, and its errors'
        self.heaviest = np.zeros(1)

    def rose(self, abusive: bool, wrong: bool, weight: float) -> bool:
        self.heaviest[0] = portion = max(weight, self.heaviest[0] * _HEAVIEST_KEPT)
        held, errors = self.unfinished[int(abusive)].tolist()
        if held + weight < portion:
            self.unfinished[int(abusive)] = held + weight, errors + wrong * weight
            return False
        taken = max(0.0, portion - held)
        self.unfinished[int(abusive)] = weight - taken, wrong * (weight - taken)
        if not self.detectors[abusive].rose((errors + wrong * taken) / (held + taken)):
            return False
        # One change often raises both errors, and must be reported once.
        self.detectors = RiseDetector(), RiseDetector()
        return True
