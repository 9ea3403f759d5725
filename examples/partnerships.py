"""A reward of your own: train four players in two partnerships, and see what they do differently.

python examples/partnerships.py --steps 2000000
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from chinese_ten_agents import make_agent, train
from chinese_ten_env import Agent, GameBatch

DEALS = 20_000


def partnership(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each seat scores its own points and those of the seat opposite."""
    return points + np.roll(points, 2, axis=1)


def points_by_place(agent: Agent, others: Agent) -> NDArray[np.float64]:
    """Points[deal, place after the agent], as the mean over its four seats, on unseen deals."""
    points = np.zeros((DEALS, 4))
    for seat in range(4):
        games = GameBatch(DEALS, players=4, seed=1, auto_capture=True, autoreset=False)
        while games.mover[0] >= 0:  # With automatic picks, all games keep in step.
            games.step((agent if games.mover[0] == seat else others).act(*games.observe()))
        points += np.roll(games.points, -seat, axis=1) / 4
    return points


def main() -> None:
    parser = argparse.ArgumentParser(description="Two partnerships, by a reward function.")
    parser.add_argument("--steps", type=int, default=2_000_000)
    settings = {"players": 4, "steps": parser.parse_args().steps, "evaluation": {"times": 0}}
    with tempfile.TemporaryDirectory() as folder:
        selfish = make_agent(train(settings, out=Path(folder, "selfish")))
        partner = make_agent(train(settings, out=Path(folder, "partner"), reward=partnership))

    print("Points a deal, when one of four selfish agents is replaced by one that has a partner:")
    changes = points_by_place(partner, selfish) - 70  # Four equal players average par.
    for name, change in zip(("itself", "next", "partner", "previous"), changes.T, strict=True):
        print(f"{name}: {change.mean():+.2f} +- {1.96 * change.std() / DEALS**0.5:.2f}")


if __name__ == "__main__":
    main()
