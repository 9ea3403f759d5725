import runpy
import sys
from pathlib import Path

import pytest

from chinese_ten_agents import evaluate

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("players", [2, 3])
def test_self_play_in_jax_writes_an_agent_that_has_learnt(players, tmp_path, monkeypatch):
    flags = f"--minutes 0.5 --games 32 --deals 2 --players {players} --out {tmp_path}/a.onnx"
    monkeypatch.setattr(sys, "argv", ["example", *flags.split()])
    runpy.run_path(
        str(Path(__file__).parents[1] / "examples/jax_self_play.py"), run_name="__main__"
    )
    assert evaluate(tmp_path / "a.onnx", "random", players=players, deals=300)["ci95"][0] > 15
