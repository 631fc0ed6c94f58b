"""When a method that makes slow progress should ask for a certificate again."""

import numpy as np

from ..._problem.base import Point, Problem
from . import certify
from .base import Certificate

# Factors on `share` after a failure. The last is for when no gap is known.
LEAST, MOST, BLIND = 1e-3, 0.4, 0.1


class Schedule:
    """A certificate is due once a step gains less than `share` of the allowed gap."""

    def __init__(self, share: float) -> None:
        self.share = share

    def certify(self, problem: Problem, point: Point, allowed: float) -> Certificate:
        """A step's gain falls in proportion to the gap, so a failure says how long to wait."""
        certificate = certify(problem, point, allowed)
        gap = certificate.gap if certificate.gap < np.inf else certificate.estimate
        self.share *= min(max(allowed / gap, LEAST), MOST) if allowed < gap < np.inf else BLIND
        return certificate
