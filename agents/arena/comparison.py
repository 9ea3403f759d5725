"""Comparing a sweep's configs: their ranking, each setting's effect, and cross-play.

Intervals treat each training seed as one sample. A game here is a set of rules, a number of players
and a match format. Only configs of one game are compared.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.observations import Array

from ..evaluation.entrants import load_entrant
from ..evaluation.pairings import Conditions
from ..evaluation.reports import rules_entry
from ..evaluation.statistics import student_half_width
from ..text import distinct
from ..training.run import trained_agent
from ..user_code.inputs import digest
from .runs import Run
from .standings import Standings
from .tournament import MAX_AGENTS, play_tournament

Result = Mapping[str, Any]
Results = Mapping[str, Mapping[int, Result]]
"""By config and seed."""

RANKING_METRICS = ("win_share", "exploitability", "margin")
"""A game's configs are ranked by the first of these that all of them have."""
YARDSTICKS = ("greedy", "counter")


def compare(
    results: Results, games: Mapping[str, Conditions], settings: Mapping[str, Mapping[str, Any]]
) -> dict[str, Any]:
    """The `configs` of each game, best first, then those with no finished run; and the `runs`."""
    configs: list[dict[str, Any]] = []
    for metric, scores in _scores_by_game(results, games):
        sign = 1 if metric == "exploitability" else -1
        order = sorted(scores, key=lambda name: sign * np.mean(scores[name]))
        tied = {
            frozenset(pair)
            for pair in combinations(order, 2)
            if not _leads(results, pair, metric, sign)
        }
        for name in order:
            close = [other for other in order if frozenset((name, other)) in tied]
            configs.append({"config": name, "ranked_by": metric, "not_separated_from": close})
    failed = [name for name in results if not _values(results[name], "margin")]
    configs += [{"config": name, "ranked_by": None, "not_separated_from": []} for name in failed]
    runs = [
        {"config": name, "seed": seed, **result}
        for name, by_seed in results.items()
        for seed, result in by_seed.items()
    ]

    def completed(entry: Mapping[str, Any]) -> dict[str, Any]:
        name = entry["config"]
        summary = _summary(results[name], games.get(name))
        return {"config": name, "settings": dict(settings[name]), **summary, **entry}

    return {"configs": list(map(completed, configs)), "runs": runs}


def _values(by_seed: Mapping[int, Result], metric: str) -> list[float]:
    return [result[metric] for result in by_seed.values() if metric in result]


def _scores_by_game(
    results: Results, games: Mapping[str, Conditions]
) -> Iterator[tuple[str, dict[str, list[float]]]]:
    """For each game, the metric that ranks its configs, and each one's values of it."""
    finished = [name for name in results if _values(results[name], "margin")]
    for game in dict.fromkeys(games[name] for name in finished):
        own = {name: results[name] for name in finished if games[name] == game}
        metric = next(f for f in RANKING_METRICS if all(_values(r, f) for r in own.values()))
        yield metric, {name: _values(by_seed, metric) for name, by_seed in own.items()}


def _summary(by_seed: Mapping[int, Result], game: Conditions | None) -> dict[str, Any]:
    margins = _values(by_seed, "margin")
    summary = {
        "players": game and game.players,
        "rules": game and rules_entry(game.rules),
        **({"match": game.match, "win_by": game.win_by} if game and game.match > 1 else {}),
        "seeds": len(margins),
        "failed": len(by_seed) - len(margins),
        **dict(zip(("margin", "ci95"), _mean_and_interval(margins), strict=True)),
    }
    for metric, most in ("win_share", 1.0), ("exploitability", np.inf):
        if values := _values(by_seed, metric):
            mean, interval = _mean_and_interval(values)
            bounds = interval and [min(max(bound, 0.0), most) for bound in interval]
            summary |= {metric: mean, f"{metric}_ci95": bounds}
    return summary


def effects(
    results: Results,
    games: Mapping[str, Conditions],
    factors: Mapping[str, tuple[str, Mapping[str, Any]]],
) -> list[dict[str, Any]]:
    """What each value of a setting changes, against the first: the mean over all pairs of configs
    that differ in nothing else. `factors` has each config's base and its settings.
    """
    rows = []
    for metric, scores in _scores_by_game(results, games):
        for setting in dict.fromkeys(key for name in scores for key in factors[name][1]):
            by_value: dict[Any, dict[Any, str]] = {}
            for name in scores:
                base, own = factors[name]
                if setting in own:
                    rest = frozenset(item for item in own.items() if item[0] != setting)
                    by_value.setdefault(own[setting], {}).setdefault((base, rest), name)
            (first, before), *others = by_value.items()
            for value, after in others:
                if pairs := [[after[rest], before[rest]] for rest in after if rest in before]:
                    effect, interval = _mean_and_interval(_gaps_by_seed(results, pairs, metric))
                    about = {"setting": setting, "value": value, "instead_of": first}
                    found = {"figure": metric, "effect": effect, "ci95": interval, "pairs": pairs}
                    rows += [about | found] * (effect is not None)
    return rows


def _gaps_by_seed(results: Results, pairs: Sequence[Sequence[str]], metric: str) -> list[float]:
    """For each seed, the mean difference over `pairs`.

    Runs with one seed share their initial weights and their deals, so they are paired.
    """
    runs = [[results[name] for name in pair] for pair in pairs]
    return [
        float(np.mean([after[seed][metric] - before[seed][metric] for after, before in runs]))
        for seed in runs[0][0]
        if all(metric in each.get(seed, ()) for pair in runs for each in pair)
    ]


def _leads(results: Results, pair: Sequence[str], metric: str, sign: int) -> bool:
    """Whether the seeds that both have show the first to be better: lower in sign * metric."""
    _, interval = _mean_and_interval(_gaps_by_seed(results, [pair], metric))
    return interval is not None and all(sign * end < 0 for end in interval)


def _mean_and_interval(by_seed: Sequence[float]) -> tuple[float | None, list[float] | None]:
    if len(by_seed) < 2:
        return (by_seed[0] if by_seed else None), None
    mean, half_width = float(np.mean(by_seed)), float(student_half_width(np.array(by_seed)))
    return mean, [mean - half_width, mean + half_width]


def check_cross_play_size(games: Mapping[str, Conditions], seeds: int) -> None:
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
        # The folder is named by its game, so that a sweep with reordered configs finds it again.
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
        # A yardstick gets a number if a config has its name.
        yardsticks = distinct([*dict.fromkeys(configs), *YARDSTICKS])[-len(YARDSTICKS) :]
        groups = np.array([*configs, *yardsticks])
        tables.append(
            {
                "configs": list(dict.fromkeys(configs)),
                "deals": results["settings"]["deals"],
                "agents": list(agents),
                "margins": margins.tolist(),
                "by_config": [
                    {"config": one, "against": other}
                    | _between(margins, standings, groups == one, groups == other, other in configs)
                    for one in dict.fromkeys(configs)
                    for other in dict.fromkeys(groups.tolist())
                    if one != other
                ],
            }
        )
    return tables


def _between(
    margins: Array, standings: Standings, some: Array, others: Array, others_are_trained: bool
) -> dict[str, Any]:
    mean, _, high = standings.lead_of(some, others)
    half_width = _half_width(margins[np.ix_(some, others)], high - mean, others_are_trained)
    return {"margin": mean, "ci95": half_width and [mean - half_width, mean + half_width]}


def _half_width(margins: Array, from_deals: float, columns_are_seeds: bool) -> float | None:
    """sqrt(deals² + row seeds² + column seeds²). None if either config has only one seed."""
    sides = [margins.mean(axis=1), *[margins.mean(axis=0)] * columns_are_seeds]
    if min(map(len, sides)) < 2:
        return None
    return float(np.linalg.norm([from_deals, *map(student_half_width, sides)])) or None
