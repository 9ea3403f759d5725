import pytest

from chinese_ten_agents import train

TINY = {"steps": 4000, "ppo.games": 48, "ppo.batch_size": 256, "evaluation.times": 0}


@pytest.fixture
def tiny_run(tmp_path):
    """Trains for a moment, in a new folder each time."""

    def run(config=None, **overrides):
        out = tmp_path / f"run-{len(list(tmp_path.glob('run-*')))}"
        return train(config, out=out, **(TINY | overrides))

    return run
