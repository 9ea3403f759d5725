"""The equilibrium of a game in which each side picks an agent and is paid their margin."""

import numpy as np
from numpy.typing import NDArray


def nash_mixture(margins: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of the mixtures that no agent beats, the one of most entropy (Balduzzi et al., 2018).

    `margins[agent, against]` is first made antisymmetric, as it is already for two players.
    """
    from scipy.optimize import minimize

    payoffs = (margins - margins.T) / 2
    payoffs /= np.abs(payoffs).max() or 1
    # Only these are played in any equilibrium. Among them the dual has a finite minimum.
    support = _support(payoffs)
    rows = payoffs[:, support]

    def softmax(prices: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits = -prices @ rows
        odds = np.exp(logits - logits.max())
        return logits.max() + np.log(odds.sum()), odds / odds.sum()

    def dual(prices: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        log_total, shares = softmax(prices)
        return log_total, -rows @ shares

    options = {"ftol": 0, "gtol": 1e-10, "maxiter": 5000, "maxcor": 40}
    start, bounds = np.zeros(len(rows)), [(0, None)] * len(rows)
    prices = minimize(dual, start, jac=True, bounds=bounds, method="L-BFGS-B", options=options).x
    mixture = np.zeros(len(payoffs))
    mixture[support] = softmax(prices)[1]
    return mixture


def _support(payoffs: NDArray[np.float64]) -> NDArray[np.bool_]:
    """By Tucker's theorem some equilibrium plays each agent or else beats it, and never both."""
    from scipy.optimize import linprog

    agents = len(payoffs)
    # The variables are the shares, and a floor under each agent's share plus its loss.
    unbeaten = np.column_stack([payoffs, np.zeros(agents)])
    floored = np.column_stack([payoffs - np.eye(agents), np.ones(agents)])
    shares = linprog(
        np.append(np.zeros(agents), -1),
        np.vstack([unbeaten, floored]),
        np.zeros(2 * agents),
        np.append(np.ones(agents), 0)[None],
        [1],
    ).x[:-1]
    return np.asarray(shares > -payoffs @ shares)
