"""A reward of your own: four players in two partnerships, against four who play for themselves.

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


def margins_of_a_pair(pair: Agent, others: Agent) -> NDArray[np.float64]:
    """For each unseen deal: the pair's points above half, as the mean of its two seatings."""
    margins = np.zeros(DEALS)
    for side in range(2):
        games = GameBatch(DEALS, players=4, seed=1, auto_capture=True, autoreset=False)
        while games.mover[0] >= 0:  # With automatic picks, all games keep in step.
            games.step((pair if games.mover[0] % 2 == side else others).act(*games.observe()))
        margins += games.points[:, side::2].sum(axis=1) - games.points.sum(axis=1) / 2
    return margins / 2


def main() -> None:
    parser = argparse.ArgumentParser(description="Two partnerships, by a reward function.")
    parser.add_argument("--steps", type=int, default=2_000_000)
    settings = {"players": 4, "steps": parser.parse_args().steps, "evaluation": {"times": 0}}
    with tempfile.TemporaryDirectory() as folder:
        selfish = make_agent(train(settings, out=Path(folder, "selfish")))
        partners = make_agent(train(settings, out=Path(folder, "partners"), reward=partnership))

    for name, others in (("the selfish agent", selfish), ("the agent ppo", make_agent("ppo", 4))):
        margins = margins_of_a_pair(partners, others)
        half_width = 1.96 * margins.std() / DEALS**0.5
        print(f"Partners against two of {name}: {margins.mean():+.2f} +- {half_width:.2f}")


if __name__ == "__main__":
    main()
