"""What cross-validation found, and the penalty that it points to."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._types import Vector
from .._warnings import warn

TIE = 1e-12  # of a score
# The best alpha at an edge of the grid is compared with one that is so many times further in.
# The grid goes on if it cuts the held-out loss by the first share, and warns by the second.
INWARDS, STILL_FALLING, FALLING_FAST = 3, 0.02, 0.2
EXTENSION, MOST_EXTENSIONS = 100, 3  # each goes this factor further down


class Trials(NamedTuple):
    """The scores and the held-out mean losses have the shape (folds, l1_ratios, alphas)."""

    alphas: Vector
    scores: np.ndarray
    losses: np.ndarray

    def _usable_scores(self) -> np.ndarray:
        """Without the folds that have none. If no penalty changes them, the losses stand in."""
        scores = self.scores[~np.isnan(self.scores).all(axis=(1, 2))]
        return -self.losses if np.ptp(scores, axis=(1, 2)).max() == 0 else scores

    def best(self) -> tuple[int, int]:
        """The indices of the l1_ratio and the alpha. Ties go to the lower loss, and after that to
        the stronger penalty.
        """
        mean = np.nan_to_num(self._usable_scores().mean(axis=0), nan=-np.inf)
        loss = np.where(mean >= mean.max() - TIE * abs(mean.max()), self.losses.mean(0), np.inf)
        strength = np.where(loss == np.nanmin(loss), self.alphas, -1)
        ratio, alpha = np.unravel_index(strength.argmax(), strength.shape)
        return int(ratio), int(alpha)

    def within_one_error(self) -> tuple[int, int]:
        (ratio, alpha), scores = self.best(), self._usable_scores()
        if len(scores) < 2:
            return ratio, alpha
        mean, error = scores[:, ratio].mean(axis=0), scores[:, ratio, alpha].std(ddof=1)
        good = mean >= mean[alpha] - error / np.sqrt(len(scores))
        return ratio, int(np.where(good, self.alphas, -1).argmax())

    def _gain_at(self, edge: float) -> float:
        """If this end of the grid is the best alpha: the share of the loss that it saves."""
        ratio, alpha = self.best()
        if self.alphas[alpha] != edge or edge == 0:
            return 0.0
        with np.errstate(divide="ignore", invalid="ignore"):
            distances = np.abs(np.log(self.alphas / edge))
            far_enough = distances >= min(math.log(INWARDS), distances.max())
            inner = np.flatnonzero(far_enough)[distances[far_enough].argmin()]
            loss = self.losses[:, ratio].mean(axis=0)
            return 1 - loss[alpha] / loss[inner]

    def extended(self, search: Callable[[Vector], Trials]) -> Trials:
        """A falling grid goes on at its own spacing, for as long as the score improves."""
        trials = self
        for _ in range(MOST_EXTENSIONS):
            if not trials._gain_at(last := trials.alphas[-1]) > STILL_FALLING:
                break
            step = (self.alphas[:-1] / self.alphas[1:])[-3:].max()
            more = search(last / step ** np.arange(1, math.ceil(math.log(EXTENSION, step)) + 1))
            trials = Trials(*(np.concatenate(pair, -1) for pair in zip(trials, more, strict=True)))
        return trials

    def warn_of_edge(self) -> None:
        best = self.alphas[self.best()[1]]
        for edge, beyond in (self.alphas.min(), "smaller"), (self.alphas.max(), "larger"):
            if edge == best and self._gain_at(edge) > FALLING_FAST:
                warn(
                    f"The best alpha, {edge:g}, is at the edge of alphas, where the fit is still "
                    f"improving. Add {beyond} values, or give their number alone."
                )
