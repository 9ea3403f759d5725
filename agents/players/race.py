"""Telling a position's cards apart with as few playouts as will do."""

import numpy as np

from chinese_ten_env.core.observations import Array


class Race:
    """Estimates from playouts on common deals, where only the gaps between cards are precise."""

    def __init__(self, priors: Array, spread: float, racing: Array) -> None:
        self.racing, self.samples = racing, 0
        self._priors, self._spread = priors.astype(np.float64), spread
        self._gaps = self._priors - priors.max()
        self._level = 0.0
        self._sums = np.zeros(len(priors))
        self._products = np.zeros((len(priors), len(priors)))

    @property
    def margins(self) -> Array:
        return self._level + self._gaps

    def next_round(self, first: int, budget: int) -> int:
        """How many worlds to `add` next: the rounds grow, and stay within the budget."""
        return min(max(self.samples // 2, first), budget - self.samples)

    def add(self, margins: Array, z_score: float) -> None:
        """Take in margins[racing card, world], and drop the cards that have lost."""
        racing = self.racing.nonzero()[0]
        self.samples += margins.shape[1]
        self._sums[racing] += margins.sum(axis=1)
        self._products[racing[:, None], racing] += margins @ margins.T
        means = self._sums[racing] / self.samples
        covariance = self._products[racing[:, None], racing] / self.samples - np.outer(means, means)

        # Bayes' rule for normal noise: a card's worth is a common level + its prior + its own part.
        noise = (covariance + np.eye(len(racing))) / self.samples
        belief = self._spread**2 / 2 * np.eye(len(racing)) + 1e4
        gain = np.linalg.solve(belief + noise, belief).T
        estimates = self._priors[racing] + gain @ (means - self._priors[racing])
        errors = gain @ noise

        best = estimates.argmax()
        self._level = estimates[best]
        self._gaps[racing] = estimates - estimates[best]
        variances = np.maximum(errors.diagonal() + errors[best, best] - 2 * errors[best], 0)
        self.racing[racing] = -self._gaps[racing] <= z_score * np.sqrt(variances)
