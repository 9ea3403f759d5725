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
from ..training.run import trained_agent
from ..user_code.inputs import digest
from .runs import Run
from .schedule import MAX_AGENTS, Settings, distinct, enter_all, round_robin
from .standings import Standings
from .tournament import Tournament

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
        agents: dict[str, Any] = {
            f"{run.name}, seed {run.config.seed}": trained_agent(run.config, run.folder)
            for run in own
        }
        agents |= {name: name for name in YARDSTICKS}
        # The games of a folder are fixed, and a later sweep may bring its configs in another order.
        key = digest([repr((game.rules.to_dict(), game.match, game.win_by)).encode()])[:8]
        entrants, settings = (
            enter_all(agents, game.rules),
            Settings(game, max(deals, 2 * game.match), False),
        )
        results, standings = Tournament(
            entrants, round_robin(entrants, settings, game.rules), settings
        ).run(
            workers,
            ray,
            folder / "cross-play" / f"{game.rules.preset}-{key}",
            None,
            progress and (lambda share: progress((len(tables) + share) / len(played))),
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
