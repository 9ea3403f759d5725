import json
import random
import threading

import numpy as np
import pytest

from chinese_ten_agents import evaluate
from chinese_ten_agents.evaluation.statistics import Precision, SequentialTest, estimate
from chinese_ten_env import Rules
from chinese_ten_env.records import read_records


def first(view):
    return view.legal[0]


def first_with_dice(view):
    random.random(), np.random.rand()  # noqa: NPY002
    return view.legal[0]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"players": 3, "rules": Rules(must_capture=True)},
        {"remove_luck": True, "against": "greedy"},
        {"match": 2, "win_by": "deals", "players": 4},
    ],
    ids=str,
)
def test_both_play_as_they_would_alone_and_the_difference_is_paired(options):
    options = {"against": "random", "deals": 60, "margins": True, "seed": 3} | options
    result = evaluate("counter", baseline="greedy", **options)
    own, other = (evaluate(agent, **options) for agent in ("counter", "greedy"))
    assert own.items() <= result.items()
    assert result["baseline"] == other
    assert np.mean(own["margins"]) == pytest.approx(own["margin"])
    by_deal = np.subtract(own["margins"], other["margins"])
    assert len(by_deal) == 60 / options.get("match", 1)
    assert result["difference"]["margin"] == pytest.approx(by_deal.mean())
    error = by_deal.std(ddof=1) / len(by_deal) ** 0.5
    assert 2 * error < np.ptp(result["difference"]["ci95"]) / 2 < 2.4 * error
    if "match" in options:
        gap = own["win_share"] - other["win_share"]
        assert result["difference"]["win_share"] == pytest.approx(gap)
        low, _ = result["difference"]["win_share_ci95"]
        assert result["difference"]["win_share_verdict"] == ("better" if low > 0 else "undecided")


@pytest.mark.parametrize("against", ["random", "ppo~1", "league.toml", "mine.py:dice"])
def test_the_opponents_have_the_same_chance_against_both(folder, against):
    (folder / "league.toml").write_text('agents = ["greedy", "random", "mine.py:hoarder"]')
    result = evaluate(first_with_dice, against, baseline=first, deals=24, margins=True)
    assert result["margins"] == result["baseline"]["margins"]
    assert len(set(result["margins"])) > 5


def test_no_copy_of_an_opponent_meets_a_deal_twice():
    seen = set()

    def remembers(view):
        if len(view.hand) == 12 and view.pending is None:
            assert view.hand not in seen
            seen.add(view.hand)
        return view.legal[0]

    evaluate("greedy", remembers, baseline="counter", deals=8)

    class Locked:
        lock = threading.Lock()

        def __call__(self, view):
            with self.lock:
                return remembers(view)

    with pytest.warns(UserWarning, match="can't be copied"):
        assert not evaluate("greedy", Locked(), baseline="counter", deals=8)["duplicate"]
    assert len(seen) == 8 * 4


@pytest.mark.parametrize("sequential", [False, True])
@pytest.mark.parametrize(
    ("agent", "baseline", "deals", "verdict"),
    [
        ("counter", "greedy", 3000, "better"),
        ("greedy", "counter", 3000, "worse"),
        ("greedy", "greedy", 20_000, "equal"),
        ("counter", "greedy", 2, "undecided"),
    ],
)
def test_the_verdict_is_on_the_difference(agent, baseline, deals, verdict, sequential):
    result = evaluate(agent, "random", baseline=baseline, deals=deals, sequential=sequential)
    low, high = result["difference"]["ci95"]
    assert result["verdict"] == verdict
    assert (low > 0, high < 0) == (verdict == "better", verdict == "worse")
    assert (result["deals"] < deals) == (sequential and deals > 2)


def test_precision_is_that_of_the_difference_whatever_the_workers():
    result = evaluate("counter", "random", baseline="greedy", precision=0.5)
    one_less = evaluate("counter", "random", baseline="greedy", deals=result["deals"] - 1)
    assert np.ptp(result["difference"]["ci95"]) <= 1 < np.ptp(one_less["difference"]["ci95"])
    assert result == evaluate("counter", "random", baseline="greedy", precision=0.5, workers=2)


def test_the_intervals_cover_the_true_difference():
    result = evaluate("counter", "random", baseline="greedy", deals=5000, margins=True)
    population = np.subtract(result["margins"], result["baseline"]["margins"])
    samples = np.random.default_rng(0).choice(population, (1500, 400))

    def coverage(intervals):
        return np.mean([low <= population.mean() <= high for low, high in intervals])

    def sequential(sample):
        test = SequentialTest(Rules().for_players(2), 1, paired=True)
        return test.interval(sample[: test.stop_after(sample)])

    stopped = (sample[: Precision(1.5, 10.5).stop_after(sample)] for sample in samples)
    assert 0.93 <= coverage(estimate(sample, 10.5)["ci95"] for sample in samples) <= 0.97
    assert 0.93 <= coverage(estimate(sample, 10.5)["ci95"] for sample in stopped) <= 0.97
    assert coverage(map(sequential, samples[:200])) >= 0.95


def test_a_difference_may_be_wider_than_any_margin():
    test = SequentialTest(Rules().for_players(2), 0.1, paired=True)
    test.stop_after(np.array([-210.0, 210] + [200] * 50))
    assert test.verdict == "better"


def test_the_command_prints_the_difference_and_writes_every_game(cli, folder):
    flags = "--baseline", "mine.py:hoarder", "--against", "greedy", "--deals", 20
    run = cli("evaluate", "counter", *flags, "--margins", "--json", "r.json", "--record", "g.jsonl")
    (result,) = json.loads((folder / "r.json").read_text())["results"]
    assert f"paired difference in points is {result['difference']['margin']:+.2f} (" in run.out
    assert "counter is better than mine.py:hoarder." in run.out
    assert len(result["baseline"]["margins"]) == 20
    assert len(list(read_records("g.jsonl"))) == 80


def test_a_failing_baseline_is_named_with_the_command_that_repeats_it(cli):
    run = cli("evaluate", "counter", "--baseline", "mine.py:raises", "--against", "random")
    assert run.status == 2
    assert "mine.py:raises failed in deal" in run.err
    again = cli(*run.err.split("chinese-ten ")[-1].split())
    assert "KeyError" in again.err
