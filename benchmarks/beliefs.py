"""The log loss of `infer_hands` by turn, beside that of even chances, and its calibration.

python benchmarks/beliefs.py ppo counter benchmarks/saver.py:saver --deals 200 --seed 1

The agent `ppo` plays each of these opponents, from each seat in turn. At its turn, each unseen card
is in another hand or not: the loss is the mean of -log(the probability given to the truth).
"""

import argparse

import numpy as np

from chinese_ten_agents import infer_hands, make_agent
from chinese_ten_agents.evaluation.pairings import Conditions
from chinese_ten_agents.evaluation.statistics import student_half_width
from chinese_ten_env import Agent, Game
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import resolve_rules
from chinese_ten_env.sim.agents import ask

BELIEFS = ("even", "unknown", "known")
BINS = np.array([0, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 1])


def forecasts(
    opponent: str, conditions: Conditions, deals: int, turns: list[int]
) -> list[list[Array]]:
    """For each of the viewer's `turns` and each deal: a row for each card and other hand, with the
    three beliefs and the truth.
    """
    players, array = conditions.players, conditions.deal(np.arange(deals))
    agents = [make_agent(spec, players) for spec in ("ppo", opponent)]
    found: dict[int, list[Array]] = {number: [] for number in turns}
    for turn in range(max(turns) * players):
        own = array.all_rows % players == turn % players
        if (number := turn // players + 1) in turns:
            found[number] += [_forecast(array.game(row), agents[1]) for row in np.flatnonzero(own)]
        for agent, rows in zip(agents, (np.flatnonzero(own), np.flatnonzero(~own)), strict=True):
            array.apply(rows, ask(agent, array, rows, rows * 64 + turn))
    return list(found.values())


def _forecast(game: Game, opponent: Agent) -> Array:
    view, rows = game.view(), []
    unknown, known = (infer_hands(view, each).probabilities for each in (None, opponent))
    for place in range(view.players - 1):
        hand = game.hands[(view.place + place + 1) % view.players]
        even = len(hand) / len(view.unseen)
        rows += [(even, unknown[place, c], known[place, c], c in hand) for c in view.unseen]
    return np.array(rows)


def log_losses(rows: Array) -> Array:
    given, truth = rows[:, :-1], rows[:, -1:]
    return np.asarray(-np.log(np.where(truth, given, 1 - given)).mean(axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("opponents", nargs="+")
    parser.add_argument("--turns", nargs="+", type=int, default=[3, 5, 7, 9, 11])
    for name, default in ("players", 2), ("deals", 200), ("seed", 0):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    conditions = Conditions(resolve_rules("standard", given.players), given.seed, auto_capture=True)
    for opponent in given.opponents:
        by_turn = forecasts(opponent, conditions, given.deals, turns := sorted(set(given.turns)))
        losses = [np.array([log_losses(rows) for rows in deals]) for deals in by_turn]
        pooled = np.concatenate([rows for deals in by_turn for rows in deals])
        print(f"{opponent}, at the turns {turns}:")
        for index, belief in enumerate(BELIEFS):
            cells = (
                f"{x[:, index].mean():.3f} ± {student_half_width(x[:, index]):.3f}" for x in losses
            )
            bins = np.digitize(pooled[:, index], BINS[1:-1])
            counts = np.maximum(np.bincount(bins), 1)
            errors = np.bincount(bins, pooled[:, index] - pooled[:, -1]) / counts
            print(f"  {belief}: {' | '.join(cells)}")
            print(f"    given less true share, by bin: {errors.round(3)}", flush=True)


if __name__ == "__main__":
    main()
