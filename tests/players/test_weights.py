import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

from chinese_ten_agents import evaluate, make_agent
from chinese_ten_agents.models.weights import Weights, shipped_weights
from chinese_ten_agents.storage import read_tensors, write_tensors
from chinese_ten_env import InputError, Rules

from .positions import random_positions


@pytest.fixture
def path(tmp_path):
    shipped_weights("ppo-v1", 2).save(tmp_path / "copy.safetensors")
    return tmp_path / "copy.safetensors"


@pytest.mark.parametrize(("players", "least"), [(2, 5.4), (3, 3.2), (4, 2.0)])
def test_the_shipped_networks_are_small_and_strong(players, least, tmp_path):
    shipped_weights("ppo", players).save(tmp_path / "copy")
    assert (tmp_path / "copy").stat().st_size < 2_000_000
    assert evaluate("ppo", "greedy", players=players, deals=3000)["ci95"][0] > least


def test_the_shipped_players_need_no_torch():
    code = (
        "import sys; from chinese_ten_agents import evaluate;"
        "evaluate('expert@8', 'ppo', deals=2); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("name", ["ppo-v1", "ppo-v1@8"])
def test_other_rules_are_refused_with_the_difference(name):
    with pytest.raises(InputError, match=r"trained for the rules standard, not taiwan.*search"):
        make_agent(name, 4, "taiwan")
    with pytest.raises(InputError, match="differ in must_capture"):
        make_agent(name, 2, Rules(must_capture=True))


@pytest.mark.parametrize("name", ["ppo-v1", "ppo-v1@8"])
def test_a_game_other_than_the_one_it_was_made_for_is_refused_in_play(name):
    with pytest.raises(InputError, match="trained for 2 players"):
        make_agent(name).act(*random_positions(3, players=3))
    with pytest.raises(InputError, match="not red-frog"):
        make_agent(name).act(*random_positions(3, rules="red-frog"))


def test_weights_for_other_players_are_refused(path):
    with pytest.raises(InputError, match="trained for 2 players, not 3"):
        make_agent(path, 3)


@pytest.mark.parametrize("kept", [0, 5, 100, 5000, -1])
def test_a_file_that_is_cut_short_is_refused(path, kept):
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match="cut short"):
        make_agent(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 5}, "Upgrade"),
        ({"shares": [0.5, 0.5]}, "does not fit"),
        ({"observation_version": 1}, "observation version 1"),
        ({"format": "checkpoint"}, "not a weights file"),
        ({"rules": 3}, "damaged header"),
        ({"network": {"kind": "ranks", "width": 7, "depth": 1}}, "impossible"),
        ({"network": {"kind": "ranks", "width": 512, "depth": 1}}, "wrong shape"),
        ({"network": {"kind": "mlp", "width": 64, "depth": 1}}, "lack"),
        ({"network": {"kind": "os:getcwd", "width": 64, "depth": 1}}, "never run code"),
    ],
)
def test_a_header_that_does_not_fit_is_refused(path, change, message):
    header, tensors = read_tensors(path, "weights", 4)
    del header["checksum"]
    write_tensors(path, "weights", 1, header | change, tensors)
    with pytest.raises(InputError, match=message):
        make_agent(path)


def test_nan_and_foreign_tensors_are_refused(path):
    weights = Weights.load(path)
    spoiled = {name: tensor * np.nan for name, tensor in weights.tensors.items()}
    dataclasses.replace(weights, tensors=spoiled).save(path)
    with pytest.raises(InputError, match="NaN"):
        make_agent(path)
    safetensors.numpy.save_file({"weight": np.zeros(3)}, path)
    with pytest.raises(InputError, match="not a weights file"):
        make_agent(path)


@pytest.mark.parametrize("name", ["model.zip", "model.safetensors"])
def test_a_pickle_is_never_opened(tmp_path, name):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "opened"), "w")

    (tmp_path / name).write_bytes(pickle.dumps(Marker()))
    with pytest.raises(InputError):
        make_agent(tmp_path / name)
    assert not (tmp_path / "opened").exists()
