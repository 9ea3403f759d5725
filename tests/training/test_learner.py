import pickle
from pathlib import Path

import pytest

from chinese_ten_agents import evaluate, sweep, train
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env import InputError

REINFORCE = f"{Path(__file__).with_name('reinforce.py')}:Reinforce"
QUIET = {"algorithm": REINFORCE, "evaluation": {"times": 0}}


def test_a_learner_in_one_file_gets_a_whole_run(tmp_path):
    run = train(out=tmp_path, steps=30_000, learner={"games": 32}, **QUIET)
    assert evaluate(run, "random", deals=500)["ci95"][0] > 5
    assert (run / "metrics.csv").read_text().startswith("step,seconds,steps_per_second,loss\n")
    assert "[learner]\ngames = 32" in (run / "config.toml").read_text()


def test_it_resumes_exactly(tmp_path):
    whole = train(out=tmp_path / "whole", steps=6000, **QUIET)
    halves = train(resume=train(out=tmp_path / "halves", steps=3000, **QUIET), steps=6000)
    assert (whole / "last.safetensors").read_bytes() == (halves / "last.safetensors").read_bytes()


@pytest.mark.slow
def test_it_is_swept_in_other_processes(tmp_path):
    config = tmp_path / "mine.toml"
    config.write_text(f"algorithm = '{REINFORCE}'\n[evaluation]\ntimes = 0")
    report = sweep([config], out=tmp_path / "out", seeds=2, steps=3000, deals=20, workers=2)
    assert [run["steps"] >= 3000 for run in report["runs"]] == [True, True]


def test_a_config_pickles_with_its_learners_section():
    config = load_config(algorithm=REINFORCE, learner={"games": 64})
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


def test_a_learner_that_ignores_the_masks_is_told_so(tmp_path):
    source = Path(__file__).with_name("reinforce.py").read_text()
    (tmp_path / "mine.py").write_text(
        source.replace("inputs, rng)\n", "inputs, rng)._replace(cards=0)\n")
    )
    with pytest.raises(InputError, match="chose an illegal card"):
        train(algorithm=f"{tmp_path / 'mine.py'}:Reinforce", steps=1, out=tmp_path / "run")
