"""Comparing configs, where the seed is the sample."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..evaluation.pairings import Conditions
from ..evaluation.reports import rules_entry
from ..evaluation.statistics import student_half_width, t_value

Result = Mapping[str, Any]


def compare(
    results: Mapping[str, Mapping[int, Result]], games: Mapping[str, Conditions]
) -> dict[str, Any]:
    """The `configs`, best first, and the `runs`, from results[config][seed]."""

    def figures(name: str, figure: str) -> list[float]:
        return [result[figure] for result in results[name].values() if figure in result]

    # Those who play matches are judged by winning them.
    scores = {name: figures(name, "win_share") or figures(name, "margin") for name in results}
    order = sorted(scores, key=lambda name: -np.mean(scores[name] or -math.inf))
    configs = []
    for name in order:
        own, game = figures(name, "margin"), games.get(name)
        rivals = [other for other in order if other != name and scores[other] and own]
        configs.append(
            {
                "config": name,
                "players": game and game.players,
                "rules": game and rules_entry(game.rules),
                **({"match": game.match, "win_by": game.win_by} if game and game.match > 1 else {}),
                "seeds": len(own),
                "failed": len(results[name]) - len(own),
                **dict(zip(("margin", "ci95"), _mean_and_interval(own), strict=True)),
                "not_separated_from": [
                    other
                    for other in rivals
                    if games[other] == game and not _separated(scores[name], scores[other])
                ],
            }
        )
        for figure in ("win_share", "exploitability"):
            if by_seed := figures(name, figure):
                mean, interval = _mean_and_interval(by_seed)
                bounds = interval and [max(bound, 0.0) for bound in interval]
                configs[-1] |= {figure: mean, f"{figure}_ci95": bounds}
    runs = [
        {"config": name, "seed": seed, **result}
        for name, by_seed in results.items()
        for seed, result in by_seed.items()
    ]
    return {"configs": configs, "runs": runs}


def _mean_and_interval(by_seed: Sequence[float]) -> tuple[float | None, list[float] | None]:
    mean = float(np.mean(by_seed)) if by_seed else None
    return mean, seeds_interval(np.array(by_seed)).tolist() if len(by_seed) > 1 else None


def seeds_interval(by_seed: NDArray[np.float64]) -> NDArray[np.float64]:
    """Student's, across the first axis."""
    half_width = student_half_width(by_seed)
    return np.array([by_seed.mean(axis=0) - half_width, by_seed.mean(axis=0) + half_width])


def _separated(one: Sequence[float], other: Sequence[float]) -> bool:
    """Welch's test."""
    if min(len(one), len(other)) < 2:
        return False
    sizes = np.array([len(one), len(other)])
    variances = np.array([np.var(one, ddof=1), np.var(other, ddof=1)]) / sizes + 1e-18
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    return bool(abs(np.mean(one) - np.mean(other)) > t_value(freedom + 1) * variances.sum() ** 0.5)
