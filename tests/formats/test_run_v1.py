"""A run folder, with its config, checkpoint and weights, and an exported MLP."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from chinese_ten_agents import make_agent, train
from chinese_ten_agents.models.weights import Weights
from chinese_ten_agents.training.folder import RunFolder
from chinese_ten_agents.training.loop import Trainer
from chinese_ten_agents.training.settings import load_config
from chinese_ten_agents.training.team import Team
from chinese_ten_env import Card, Game

HERE = Path(__file__).parent
RUN = RunFolder(HERE / "run-v1")


def scores_along(spec, moves):
    """The weights' scores for the legal cards, at each decision of a three-player game."""
    agent, game, scores = make_agent(spec, 3), Game(3, seed=0), []
    for card in moves.split():
        observation, mask = game.observe()
        scores += agent.preferences(observation[None], mask[None])[0, mask == 1].tolist()
        game.apply(Card(card))
    return scores


@pytest.mark.parametrize("spec", ["run-v1", "mlp-v1.safetensors"])
def test_version_1_weights_play_as_they_did(spec):
    saved = json.loads((HERE / "weights-v1-scores.json").read_text())
    assert scores_along(HERE / spec, saved["moves"]) == pytest.approx(saved[spec], abs=2e-3)


def test_a_version_1_config_opens():
    config = load_config(RUN.config)
    assert (config.players, config.network.width, config.opponents.pool_size) == (3, 16, 1)


def test_a_version_1_checkpoint_opens_whole():
    model = Trainer(RUN.read_config(), RUN, Team()).play
    saved = Weights.load(RUN.last)
    assert model.steps == saved.steps
    assert all(np.array_equal(saved.tensors[n], t) for n, t in model.weights().tensors.items())
    assert len(model.opponents.pool) == 1
    assert model.learner.parts()["optimizer"].state[model.network.first.weight]["momentum"].any()


def test_a_version_1_run_goes_on(tmp_path):
    folder = RunFolder(shutil.copytree(RUN.path, tmp_path / "run"))
    steps = Weights.load(RUN.last).steps
    train(resume=folder.path, steps=steps + 1)
    assert steps < Weights.load(folder.last).steps < 1.5 * steps
    for name in ("metrics.csv", "evaluations.csv"):
        assert (folder.path / name).read_text().startswith((RUN.path / name).read_text())


def test_a_version_1_run_is_not_resumed_under_other_rules(tmp_path):
    run = shutil.copytree(HERE / "run-v1", tmp_path / "run")
    config = run / "config.toml"
    config.write_text(config.read_text().replace("must_capture = false", "must_capture = true"))
    with pytest.raises(ValueError, match=r"rules\.must_capture"):
        train(resume=run)
