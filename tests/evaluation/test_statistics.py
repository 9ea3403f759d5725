"""Simulations on real margins, whose mean is known because they are the whole population."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from chinese_ten_agents import evaluate, make_agent
from chinese_ten_agents.arena.standings import Bootstrap
from chinese_ten_agents.evaluation.statistics import (
    Precision,
    SequentialTest,
    estimate,
    typical_swing,
)
from chinese_ten_env import Rules
from chinese_ten_env.core.seeding import DealPool
from tests.evaluation.helpers import duplicate_margins

RULES = Rules().for_players(2)
SWING = typical_swing(RULES)


@pytest.fixture(scope="module")
def population():
    agents = make_agent("counter"), make_agent("greedy")
    return duplicate_margins(*agents, RULES, 0, range(5_000), DealPool.EVALUATION).mean(axis=1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


def test_without_even_deals_the_interval_is_students():
    sample = np.array([3.5, -8, 12, 1, 0.5, -2])
    expected = stats.ttest_1samp(sample, 0).confidence_interval()
    assert estimate(sample, SWING)["ci95"] == pytest.approx(list(expected))


@pytest.mark.parametrize("deals", [30, 200, 1_500])
def test_intervals_cover_93_to_97_percent(population, rng, deals):
    samples, bootstrap = rng.choice(population, (2_000, deals)), Bootstrap(deals, 0, SWING)
    plain = [estimate(sample, SWING)["ci95"] for sample in samples]
    resampled = bootstrap.estimates(bootstrap.block_sums(samples.T))[:, 1:]
    assert 0.93 <= coverage(plain, population.mean()) <= 0.97
    assert 0.93 <= coverage(resampled, population.mean()) <= 0.97


def test_intervals_hold_when_nearly_all_deals_are_even(population, rng):
    rare = np.where(rng.random(len(population)) < 0.02, population, 0)
    samples, bootstrap = rng.choice(rare, (500, 100)), Bootstrap(100, 0, SWING)
    assert coverage([estimate(sample, 0)["ci95"] for sample in samples], rare.mean()) < 0.8
    assert coverage([estimate(sample, SWING)["ci95"] for sample in samples], rare.mean()) > 0.95
    assert coverage(bootstrap.estimates(bootstrap.block_sums(samples.T))[:, 1:], rare.mean()) > 0.95


def test_stopping_at_a_precision_keeps_the_coverage(population, rng):
    intervals = [
        estimate(sample[: Precision(1, SWING).stop_after(sample)], SWING)["ci95"]
        for sample in rng.choice(population, (1_500, 400))
    ]
    assert max(high - low for low, high in intervals) <= 2
    assert 0.93 <= coverage(intervals, population.mean()) <= 0.97


def test_precision_stops_at_the_first_deal_that_is_enough():
    result = evaluate("counter", precision=0.3)
    assert result == evaluate("counter", deals=result["deals"])
    one_less = evaluate("counter", deals=result["deals"] - 1)
    assert np.ptp(result["ci95"]) <= 0.6 < np.ptp(one_less["ci95"])


def run_test(sample):
    test = SequentialTest(RULES, 1)
    played = sample[: test.stop_after(sample)]
    return test.verdict, test.interval(played)


@pytest.mark.parametrize(("mean", "right"), [(0, "equal"), (1, "better"), (-1, "worse")])
def test_the_sequential_test_holds_its_error_rate(population, rng, mean, right):
    samples = rng.choice(population - population.mean() + mean, (200, 3_000))
    verdicts, intervals = zip(*map(run_test, samples), strict=True)
    assert Counter(verdicts)[right] >= 0.95 * len(samples)
    assert coverage(intervals, mean) >= 0.95


def test_it_is_not_fooled_by_small_gains_that_a_rare_disaster_takes_back(rng):
    samples = np.where(rng.random((300, 1_500)) < 0.01, -99.0, 1.0)
    verdicts = Counter(run_test(sample)[0] for sample in samples)
    assert verdicts["better"] + verdicts["worse"] <= 0.05 * len(samples)


@pytest.mark.parametrize(
    ("agent", "limit", "verdict"),
    [
        ("counter", None, "better"),
        ("random", None, "worse"),
        ("greedy", None, "equal"),
        ("counter", 2, "undecided"),
    ],
)
def test_the_verdicts_on_real_agents(agent, limit, verdict):
    result = evaluate(agent, sequential=True, deals=limit, precision=0.5)
    low, high = result["ci95"]
    assert result["verdict"] == verdict
    assert result["deals"] < 2_000
    assert low < result["margin"] < high
    assert (low > 0, high < 0) == (verdict == "better", verdict == "worse")
