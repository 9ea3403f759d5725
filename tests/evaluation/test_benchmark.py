"""Published figures rest on these checksums. If one fails, mend the code and not the checksum."""

import hashlib
import json

import numpy as np
import pytest

from chinese_ten_agents import benchmark
from chinese_ten_agents.evaluation import duplicate
from chinese_ten_agents.evaluation.jobs import Job
from chinese_ten_env.core.seeding import DealPool, deal_keys
from chinese_ten_env.engine.rng import KEY_BITS, next_key

DECKS = "4f1f921d1c43ba1b"
PLAY = {
    2: ["e5fcb52dff08107d", "a4cb7fc3a9778332", "9dcf0a4ac296fc0a"],
    3: ["b76460b9428edec2", "2a1ac132ddee87cf", "a83a1ed9cd309707"],
    4: ["8bb579b83c4a1031", "1134c95acd48cc33", "c8dcfb520063b9bd"],
}


def checksum(array):
    return hashlib.sha256(array.astype("<i2").tobytes()).hexdigest()[:16]


@pytest.fixture
def planned(monkeypatch):
    """The pairing, the conditions and the deals of each opponent."""
    monkeypatch.setattr(duplicate, "measure", lambda *arguments: arguments[:3])
    return lambda agent, players: benchmark(agent, "standard-v1", players=players)


@pytest.mark.parametrize("players", [2, 3, 4])
def test_the_deals_and_the_opponents_play_never_change(players, planned):
    plan = planned("counter", players)
    assert [(pairing.entrants[1].name, deals) for pairing, _, deals in plan] == [
        ("random", 2_000),
        ("greedy", 20_000),
        ("counter", 20_000),
    ]
    assert checksum(plan[0][1].deal(np.arange(20_000)).games["deck"]) == DECKS
    outcomes = [Job(pairing, conditions, range(2_000))() for pairing, conditions, _ in plan]
    assert [checksum(outcome.scores["points"]) for outcome in outcomes] == PLAY[players]


def test_no_seed_of_an_environment_reaches_the_benchmarks_deals(planned):
    tables = planned("greedy", 2)[0][1].deal(np.arange(100))
    assert set((tables.games["key"] >> KEY_BITS).tolist()) == {DealPool.BENCHMARK}
    for seed in (0, 1, 2**64 - 1, 2**200):
        assert not (deal_keys(seed, np.arange(100)) >> KEY_BITS).any()
    assert next_key(np.uint64((1 << KEY_BITS) - 1)) >> KEY_BITS == DealPool.PLAY


def test_the_command_and_the_function_agree(cli, folder):
    assert cli("evaluate", "greedy", "--benchmark", "Standard-V1", "--json", "b.json").status == 0
    report = json.loads((folder / "b.json").read_text())
    assert report["benchmark"] == "standard-v1"
    assert report["results"] == benchmark("greedy")


@pytest.mark.parametrize("flags", [["--deals", 10], ["--seed", 4], ["--against", "greedy"]])
def test_a_benchmark_cant_be_altered(cli, flags):
    run = cli("evaluate", "greedy", "--benchmark", "standard-v1", *flags)
    assert run.status == 2
    assert "A benchmark fixes" in run.err
