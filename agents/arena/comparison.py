"""Comparing a sweep's configs, where the seed is the sample: by margin, and by cross-play."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.observations import Array

from ..evaluation.entrants import load_entrant
from ..evaluation.pairings import Conditions
from ..evaluation.reports import rules_entry
from ..evaluation.statistics import student_half_width, t_value
from ..text import distinct
from ..training.run import trained_agent
from ..user_code.inputs import digest
from .runs import Run
from .standings import Standings
from .tournament import MAX_AGENTS, play_tournament

Result = Mapping[str, Any]

YARDSTICKS = ("greedy", "counter")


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


def require_room(games: Mapping[str, Conditions], seeds: int) -> None:
    most = MAX_AGENTS - len(YARDSTICKS)
    if (runs := max(Counter(games.values()).values()) * seeds) > most:
        raise InputError(f"Cross-play takes at most {most} runs of a game, not {runs}. Use fewer.")


def cross_tables(
    runs: Sequence[Run],
    deals: int,
    folder: Path,
    workers: int,
    ray: str | None,
    progress: Callable[[float], object] | None,
) -> list[dict[str, Any]]:
    """For each game: `margins[run][against]`, and `by_config`, their means over the seeds."""
    tables: list[dict[str, Any]] = []
    played = list(dict.fromkeys(run.conditions for run in runs))
    for game in played:
        own = [run for run in runs if run.conditions == game]
        agents: dict[str, Any] = {
            f"{run.name}, seed {run.config.seed}": trained_agent(run.config, run.folder)
            for run in own
        }
        agents |= {name: name for name in YARDSTICKS}
        # The games of a folder are fixed, and a later sweep may bring its configs in another order.
        key = digest([repr((game.rules.to_dict(), game.match, game.win_by)).encode()])[:8]
        results, standings = play_tournament(
            [load_entrant(agent, game.rules, name) for name, agent in agents.items()],
            game,
            deals=max(deals, 2 * game.match),
            mixed=False,
            workers=workers,
            ray=ray,
            out=folder / "cross-play" / f"{game.rules.preset}-{key}",
            record=None,
            progress=progress and (lambda share: progress((len(tables) + share) / len(played))),
        )
        pairs = {(pair["agent"], pair["against"]): pair["margin"] for pair in results["pairs"]}
        margins = np.array([[pairs.get((one, other), 0.0) for other in agents] for one in agents])
        configs = [run.name for run in own]
        groups = np.array([*configs, *distinct([*dict.fromkeys(configs), *YARDSTICKS])[-2:]])
        tables.append(
            {
                "configs": list(dict.fromkeys(configs)),
                "deals": results["settings"]["deals"],
                "agents": list(agents),
                "margins": margins.tolist(),
                "by_config": [
                    {"config": one, "against": other}
                    | _between(margins, standings, groups == one, groups == other)
                    for one in dict.fromkeys(configs)
                    for other in dict.fromkeys(groups.tolist())
                    if one != other
                ],
            }
        )
    return tables


def _between(margins: Array, standings: Standings, some: Array, others: Array) -> dict[str, Any]:
    mean, _, high = standings.lead_of(some, others)
    half_width = _half_width(margins[np.ix_(some, others)], high - mean)
    return {"margin": mean, "ci95": half_width and [mean - half_width, mean + half_width]}


def _half_width(margins: Array, from_deals: float) -> float | None:
    """The errors of the deals and of both sides' seeds add. A yardstick has no seeds."""
    if len(margins) < 2:
        return None
    sides = [means for means in (margins.mean(axis=1), margins.mean(axis=0)) if len(means) > 1]
    return float(np.linalg.norm([from_deals, *map(student_half_width, sides)])) or None
