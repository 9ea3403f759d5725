import numpy as np
import pytest

from chinese_ten_agents import train
from chinese_ten_env.core.seeding import deal_keys

TINY = {"steps": 2000, "ppo.games": 48, "ppo.batch_size": 256, "evaluation.times": 0}


@pytest.fixture
def tiny_run(tmp_path):
    """Trains for a moment, in a new folder each time."""

    def run(config=None, **overrides):
        out = tmp_path / f"run-{len(list(tmp_path.glob('run-*')))}"
        return train(config, out=out, **(TINY | overrides))

    return run


def played(model, games=24):
    """One update's games, and what the learner is given of them."""
    rng = np.random.default_rng(0)
    lineup = model.opponents.lineup(games, rng, [])
    array = model.deal(deal_keys(0, lineup.deals), lineup, rng)
    return array, model.play(model.network, array, lineup, rng)[0]
