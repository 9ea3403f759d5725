"""Measuring a run as it goes. Self-play's own score is always zero, so it says nothing."""

from collections.abc import Sequence
from statistics import fmean

import msgspec

from chinese_ten_env import Agent
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.seeding import DealPool

from ..analysis.exact.best_response import exact_gain
from ..analysis.exact.size import fits_whole
from ..evaluation.duplicate import duplicate_margins
from ..evaluation.statistics import summarise
from ..models.weights import Weights
from ..players.network import NetworkPlayer
from ..players.specs import make_agent
from .config import Config
from .folder import RunFolder

_SNAPSHOT = "snapshot -{}"


class Measurement(msgspec.Struct, frozen=True):
    """A row of evaluations.csv."""

    step: int
    seconds: float
    against: str
    deals: int
    margin: float
    low: float
    high: float


class Exploitability(msgspec.Struct, frozen=True):
    """A row of exploitability.csv."""

    step: int
    seconds: float
    exploitability: float


class Monitor:
    """It plays the same tuning deals each time, which `evaluate` and training never deal."""

    def __init__(self, config: Config, rules: CompleteRules) -> None:
        self._config, self._rules = config.evaluation, rules
        self._seed, self._threads = config.seed, config.threads
        self.is_exact = self._config.exploitability and fits_whole(rules)
        self._fixed = {
            spec: make_agent(spec, config.players, rules) for spec in self._config.against
        }

    def is_due(self, before: float, now: float) -> bool:
        """Whether progress, from 0 to 1, has just passed a point of evaluation."""
        return int(now * self._config.times) > int(before * self._config.times)

    def measure(
        self, weights: Weights, seconds: float, earlier: Sequence[Measurement], folder: RunFolder
    ) -> list[Measurement]:
        opponents: dict[str, Agent] = dict(self._fixed)
        # The huge gain on untrained weights would flatten the curve, so they are a last resort.
        met = {row.step for row in earlier} | (set() if self._fixed else {0})
        steps = sorted(met - {weights.steps}, reverse=True)
        for age, step in enumerate(steps[: self._config.snapshots], start=1):
            if folder.snapshot(step).exists():
                name = _SNAPSHOT.format(age)
                opponents[name] = NetworkPlayer(name, Weights.load(folder.snapshot(step)))
        player, deals = NetworkPlayer("the network", weights), range(self._config.deals)
        rows = []
        for name, other in opponents.items():
            margins = duplicate_margins(
                player, other, self._rules, self._seed, deals, DealPool.TUNING
            )
            result = summarise(margins)
            figures = (result["margin"], *result["ci95"])
            rows.append(Measurement(weights.steps, seconds, name, len(deals), *figures))
        return rows

    def exploitability(self, weights: Weights, seconds: float) -> Exploitability:
        player = NetworkPlayer("the network", weights)
        gain = exact_gain(player, player.name, self._rules, threads=self._threads)["gain"]
        return Exploitability(weights.steps, seconds, gain)

    def best_step(self, measurements: Sequence[Measurement]) -> int | None:
        """By mean margin against the fixed agents; without any, by gains on each snapshot."""
        scores: dict[int, float] = {}
        gained = 0.0
        for step in sorted({row.step for row in measurements}):
            margins = {row.against: row.margin for row in measurements if row.step == step}
            gained += margins.get(_SNAPSHOT.format(1), 0.0)
            fixed = [margins[name] for name in self._fixed if name in margins]
            scores[step] = fmean(fixed) if fixed else gained
        return max(reversed(scores), key=scores.__getitem__, default=None)
