"""How often the intervals cover the truth, and how often the sequential test errs.

Real duplicate margins make a population whose mean is known, and each trial draws from it.
Run: python benchmarks/arena_statistics.py
"""

from collections import Counter
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from chinese_ten_agents import evaluate
from chinese_ten_agents.arena.standings import Bootstrap
from chinese_ten_agents.evaluation.duplicate import duplicate_outcome
from chinese_ten_agents.evaluation.entrants import load_entrant
from chinese_ten_agents.evaluation.pairings import Conditions
from chinese_ten_agents.evaluation.statistics import (
    Precision,
    SequentialTest,
    estimate,
    typical_swing,
)
from chinese_ten_env import Rules

Margins = NDArray[np.float64]

TRIALS = 2_000
SEQUENTIAL_TRIALS = 500
rng = np.random.default_rng(0)


def population(agent: str, rules: Rules) -> Margins:
    own, greedy = (load_entrant(name, rules) for name in (agent, "greedy"))
    points = duplicate_outcome(own, greedy, Conditions(rules), range(20_000)).scores["points"]
    return rules.margin(points.diagonal(axis1=1, axis2=2)).mean(axis=1)


def play_until(rule: Precision | SequentialTest, margins: Margins, limit: int) -> Margins:
    played = []
    for _ in range(limit // 500):
        played.append(rng.choice(margins, 500))
        if needed := rule.stop_after(played[-1]):
            played[-1] = played[-1][:needed]
            break
    return np.concatenate(played)


def coverage(truth: float, sample: Callable[[], Margins], swing: float) -> str:
    low, high = np.transpose([estimate(sample(), swing)["ci95"] for _ in range(TRIALS)])
    return f"{np.mean((low <= truth) & (truth <= high)):.1%}"


def show_coverage(title: str, margins: Margins, swing: float) -> None:
    truth, cells = margins.mean(), []
    for deals in (30, 200, 2_000):
        plain = coverage(truth, lambda deals=deals: rng.choice(margins, deals), swing)
        bootstrap = Bootstrap(deals, 0, swing)
        sums = bootstrap.block_sums(rng.choice(margins, (deals, TRIALS)))
        _, low, high = bootstrap.estimates(sums).T
        cells.append(f"{deals}: {plain}, bootstrap {np.mean((low <= truth) & (truth <= high)):.1%}")
    stopped = coverage(truth, lambda: play_until(Precision(0.5, swing), margins, 10**6), swing)
    print(f"{title:42}{'; '.join(cells)}; precision 0.5: {stopped}")


def show_verdicts(margins: Margins, rules: Rules, mean: float, paired: bool = False) -> None:
    verdicts, lengths = Counter[str](), []
    for _ in range(SEQUENTIAL_TRIALS):
        test = SequentialTest(rules, 0.25, paired)
        lengths.append(len(play_until(test, margins - margins.mean() + mean, 10**6)))
        verdicts[test.verdict] += 1
    shares = ", ".join(f"{name} {n / SEQUENTIAL_TRIALS:.1%}" for name, n in verdicts.most_common())
    print(f"true margin {mean:+.2f}: {shares}; median {np.median(lengths):,.0f} deals")


def main() -> None:
    two, four = Rules().for_players(2), Rules().for_players(4)
    close = population("counter", two)
    print("Coverage of 95% intervals, by deals")
    show_coverage("counter against greedy", close, typical_swing(two))
    show_coverage("the same, 4 players", population("counter", four), typical_swing(four))
    show_coverage("random against greedy", population("random", two), typical_swing(two))
    rare = np.where(rng.random(len(close)) < 0.02, close, 0)
    show_coverage("counter on 2% of deals, else greedy", rare, typical_swing(two))
    show_coverage("the same, by the plain formulas", rare, 0)
    print("The sequential test with a tolerance of 0.25")
    for mean in (0, 0.25, 1, 3):
        show_verdicts(close, two, mean)
    print("The paired difference from a baseline")
    paired = evaluate("ppo", "counter", baseline="ppo-v1", margins=True)
    gaps = np.subtract(paired["margins"], paired["baseline"]["margins"])
    show_coverage("ppo less ppo-v1, against counter", gaps, typical_swing(two))
    show_verdicts(gaps, two, 0, paired=True)


if __name__ == "__main__":
    main()
