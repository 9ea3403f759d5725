"""A reward of your own: train an agent that dislikes risk, beside one that plays for points.

python examples/risk_aversion.py --steps 2000000
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from chinese_ten_agents import make_agent, train
from chinese_ten_env import GameBatch

DEALS = 20_000


def cautious(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """A concave utility, which trades the mean margin for a smaller variance."""
    margins = points - points.mean(axis=1, keepdims=True)
    return margins - 0.05 * margins**2


def margins_against_counter(run: Path) -> NDArray[np.float64]:
    """Margins[seat, deal], on the same unseen deals for every agent."""
    agent, counter, margins = make_agent(run), make_agent("counter"), []
    for seat in range(2):
        games = GameBatch(DEALS, seed=1, auto_capture=True, autoreset=False)
        while games.mover[0] >= 0:  # With automatic picks, all games keep in step.
            games.step((agent if games.mover[0] == seat else counter).act(*games.observe()))
        margins.append(games.points[:, seat] - games.points.mean(axis=1))
    return np.array(margins)


def main() -> None:
    parser = argparse.ArgumentParser(description="Risk aversion, by a reward function.")
    parser.add_argument("--steps", type=int, default=2_000_000)
    settings = {"steps": parser.parse_args().steps, "evaluation": {"times": 0}}
    with tempfile.TemporaryDirectory() as folder:
        neutral = margins_against_counter(train(settings, out=Path(folder, "neutral")))
        averse = margins_against_counter(
            train(settings, out=Path(folder, "averse"), reward=cautious)
        )

    squares = [(each - each.mean()) ** 2 for each in (neutral, averse)]
    for name, before, after in (("Mean margin", neutral, averse), ("Variance", *squares)):
        change = (after - before).mean(axis=0)
        half_width = 1.96 * change.std() / DEALS**0.5
        print(f"{name}: {before.mean():.2f}, changed by {change.mean():+.2f} +- {half_width:.2f}")


if __name__ == "__main__":
    main()
