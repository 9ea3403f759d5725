"""Nash averages, large fields and a run's snapshots."""

import json
import re

import numpy as np
import pytest

from chinese_ten_agents import tournament
from chinese_ten_agents.evaluation.nash import nash_mixture
from chinese_ten_agents.models import RankNetwork

ROCK_PAPER_SCISSORS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0.0]])


def test_copies_share_their_weight_evenly():
    with_two_rocks = ROCK_PAPER_SCISSORS[np.ix_([0, 0, 1, 2], [0, 0, 1, 2])]
    assert nash_mixture(with_two_rocks) == pytest.approx([1 / 6, 1 / 6, 1 / 3, 1 / 3], abs=1e-6)
    assert nash_mixture(np.zeros((4, 4))) == pytest.approx([0.25] * 4)


def test_entropy_is_given_up_only_as_far_as_it_must_be():
    # The first two tie. The third would beat an even mixture of them.
    margins = np.array([[0, 0, 1], [0, 0, -3], [-1, 3, 0.0]])
    assert nash_mixture(margins) == pytest.approx([0.75, 0.25, 0], abs=1e-6)


@pytest.mark.parametrize("agents", [2, 5, 30, pytest.param(200, marks=pytest.mark.slow)])
def test_no_agent_beats_the_mixture(agents):
    rng = np.random.default_rng(agents)
    noise, skill = rng.normal(size=(agents, agents)), rng.normal(size=agents)
    for margins in (noise - noise.T, 0.05 * (noise - noise.T) + skill[:, None] - skill):
        mixture = nash_mixture(margins)
        assert mixture.sum() == pytest.approx(1)
        assert (margins @ mixture).max() < 1e-4


@pytest.mark.parametrize("players", [2, 3])
def test_weak_copies_move_the_ratings_but_not_the_nash_average(players):
    field, game = ["counter", "greedy", "random"], {"deals": 300, "players": players}
    few, many = (
        {entry["agent"]: entry for entry in tournament(agents, **game)["ladder"]}
        for agents in (field, field + ["random"] * 3)
    )
    assert many["counter"]["rating"] > few["counter"]["rating"] + 1
    assert [many[name]["nash_average"] for name in field] == [
        few[name]["nash_average"] for name in field
    ]
    assert (few["counter"]["nash_weight"], few["counter"]["nash_average"]) == (1, 0)
    low, high = few["greedy"]["nash_ci95"]
    assert low < few["greedy"]["nash_average"] < high < 0


@pytest.mark.slow
def test_a_tournament_takes_128_agents():
    results = tournament(["random"] * 127 + ["greedy"], rules="mini", deals=2)
    assert (len(results["ladder"]), len(results["pairs"])) == (128, 128 * 127)


def test_a_runs_snapshots_enter_in_the_order_of_their_steps(cli, folder):
    steps = [0, 900, 10_000, 20_000, *range(100_000, 3_100_000, 100_000)]
    for step in steps:
        RankNetwork(rules="mini", width=16).save(
            folder / "run/snapshots" / f"step-{step}.safetensors"
        )
    cli(
        *["tournament", "run/snapshots", "greedy", "--deals", "2", "--workers", "1", "--out", "out"]
    )
    results = json.loads((folder / "out" / "results.json").read_text())
    assert [snapshot["step"] for snapshot in results["snapshots"]["run"]] == steps
    page = (folder / "out" / "report.html").read_text()
    shown = re.findall(r'<th scope="col">[^<]*step-(\d+)<', page)
    assert list(map(int, shown)) == steps
    assert "Ratings by step" in page
