"""Cross-play: a sweep's runs against each other, in one tournament for each game."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.observations import Array

from ..evaluation.pairings import Conditions
from ..evaluation.statistics import student_half_width
from .fingerprints import digest
from .runs import Run
from .schedule import MAX_AGENTS, distinct
from .tournament import tournament

YARDSTICKS = ("greedy", "counter")


def require_room(games: Mapping[str, Conditions], seeds: int) -> None:
    most = MAX_AGENTS - len(YARDSTICKS)
    if (runs := max(Counter(games.values()).values()) * seeds) > most:
        raise InputError(f"Cross-play takes at most {most} runs of a game, not {runs}. Use fewer.")


def cross_tables(
    runs: Sequence[Run],
    games: Mapping[str, Conditions],
    deals: int,
    folder: Path,
    workers: int,
    ray: str | None,
    progress: Callable[[float], object] | None,
) -> list[dict[str, Any]]:
    """For each game: `margins[run][against]`, and `by_config`, their means over the seeds."""
    tables: list[dict[str, Any]] = []
    played = list(dict.fromkeys(games[run.name] for run in runs))
    for game in played:
        own = [run for run in runs if games[run.name] == game]
        agents: dict[str, Any] = {f"{run.name}, seed {run.config.seed}": run.folder for run in own}
        agents |= {name: name for name in YARDSTICKS}
        # The games of a folder are fixed, and a later sweep may bring its configs in another order.
        key = digest([repr((game.rules.to_dict(), game.match)).encode()])[:8]
        results = tournament(
            agents,
            players=game.players,
            rules=game.rules,
            deals=max(deals, 2 * game.match),
            seed=game.seed,
            match=game.match,
            win_by=game.win_by,
            workers=workers,
            ray=ray,
            out=folder / "cross-play" / f"{game.rules.preset}-{key}",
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
                    | _across_seeds(margins[np.ix_(groups == one, groups == other)])
                    for one in dict.fromkeys(configs)
                    for other in dict.fromkeys(groups.tolist())
                    if one != other
                ],
            }
        )
    return tables


def _across_seeds(margins: Array) -> dict[str, Any]:
    """Both sides' seeds are samples, so their errors add. A yardstick has none."""
    mean = float(margins.mean())
    if len(margins) < 2:
        return {"margin": mean, "ci95": None}
    sides = [means for means in (margins.mean(axis=1), margins.mean(axis=0)) if len(means) > 1]
    half_width = float(np.linalg.norm([student_half_width(means) for means in sides]))
    return {"margin": mean, "ci95": [mean - half_width, mean + half_width]}
