import pickle
from pathlib import Path

import pytest

from chinese_ten_agents import evaluate, sweep, train
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env import InputError

REINFORCE = f"{Path(__file__).with_name('reinforce.py')}:Reinforce"
QUIET = {"algorithm": REINFORCE, "evaluation": {"times": 2, "deals": 50}}


def test_a_learner_in_one_file_gets_a_whole_run(tmp_path):
    run = train(out=tmp_path, steps=150_000, learner={"games": 96}, **QUIET)
    assert evaluate(run, "random", deals=500)["ci95"][0] > 10
    assert (run / "metrics.csv").read_text().startswith("step,seconds,steps_per_second,loss\n")
    assert "[learner]\ngames = 96" in (run / "config.toml").read_text()
    assert (run / "curve.png").exists()


def test_it_resumes_exactly(tmp_path):
    whole = train(out=tmp_path / "whole", steps=16_000, **QUIET)
    halves = train(resume=train(out=tmp_path / "halves", steps=8_000, **QUIET), steps=16_000)
    assert (whole / "last.safetensors").read_bytes() == (halves / "last.safetensors").read_bytes()


def test_it_is_swept_in_other_processes(tmp_path):
    config = tmp_path / "mine.toml"
    config.write_text(f"algorithm = '{REINFORCE}'\n[evaluation]\ntimes = 0")
    report = sweep([config], out=tmp_path / "out", seeds=2, steps=3000, deals=20, workers=2)
    assert "error" not in str(report)


def test_a_config_pickles_with_its_learners_section():
    config = load_config(ppo={"entropy": 0.5})
    assert pickle.loads(pickle.dumps(config)) == config


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algorithm": "pppo"}, "Unknown algorithm"),
        ({"algorithm": REINFORCE, "ppo": {"games": 64}}, r"in \[learner\], not \[ppo\]"),
        ({"algorithm": REINFORCE, "learner": {"game": 64}}, "learner.games"),
        ({"algorithm": "fractions:Fraction"}, "is not a learner: it has no Settings"),
    ],
)
def test_a_wrong_learner_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        load_config(**settings)
