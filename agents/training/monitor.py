"""Measuring a run as it goes. Self-play's own score is always zero, so it says nothing."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import msgspec

from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.seeding import DealPool

from ..analysis.exact.best_response import exact_gain
from ..analysis.exact.size import fits_whole
from ..evaluation.duplicate import duplicate_outcome
from ..evaluation.entrants import Entrant, enter
from ..evaluation.pairings import Conditions
from ..evaluation.statistics import LARGEST_SWING
from ..models.weights import Weights
from ..players.factory import stored_player
from ..players.user import ScopedAgent
from ..user_code.copies import load_code
from .config import Config
from .folder import RunFolder
from .live_agents import LiveAgents

_SNAPSHOT = "snapshot -{}"


class Measurement(msgspec.Struct, frozen=True, omit_defaults=True):
    """A row of evaluations.csv."""

    step: int
    seconds: float
    against: str
    deals: int
    margin: float
    low: float
    high: float
    win_share: float | None = None
    """Of matches, where those are played."""


class Exploitability(msgspec.Struct, frozen=True):
    """A row of exploitability.csv."""

    step: int
    seconds: float
    exploitability: float


class Monitor:
    """It plays the same tuning deals each time, which `evaluate` and training never deal."""

    def __init__(
        self, config: Config, rules: CompleteRules, live: LiveAgents, cores: int = 1
    ) -> None:
        self._config, self._rules = config.evaluation, rules
        self._kind = config.network.kind
        self._cores = max(config.threads, cores)
        self._conditions = Conditions(
            rules, config.seed, DealPool.TUNING, match=config.match, win_by=config.win_by
        )
        self.is_exact = self._config.exploitability and config.match == 1 and fits_whole(rules)
        self._fixed = {spec: live.entrant(spec, rules) for spec in self._config.against}

    def is_due(self, before: float, now: float) -> bool:
        """Whether progress, from 0 to 1, has just passed a point of evaluation."""
        return int(now * self._config.times) > int(before * self._config.times)

    def measure(
        self, weights: Weights, seconds: float, earlier: Sequence[Measurement], folder: RunFolder
    ) -> list[Measurement]:
        opponents: dict[str, Entrant] = dict(self._fixed)
        # The huge gain on untrained weights would flatten the curve, so they are a last resort.
        met = {row.step for row in earlier} | (set() if self._fixed else {0})
        steps = sorted(met - {weights.steps}, reverse=True)
        for age, step in enumerate(steps[: self._config.snapshots], start=1):
            if folder.snapshot(step).exists():
                name = _SNAPSHOT.format(age)
                opponents[name] = self._entrant(name, Weights.load(folder.snapshot(step)))
        # Episode ids follow from the names, so an opponent with memory meets new ones each time.
        player = self._entrant(f"the network at step {weights.steps}", weights)
        conditions = self._conditions
        numbers = range(max(conditions.samples(self._config.deals), 2))
        rows = []
        for name, other in opponents.items():
            outcome = duplicate_outcome(player, other, conditions, numbers, self._cores)
            result = outcome.summary(conditions, LARGEST_SWING / conditions.match)
            figures: Any = (
                result["deals"],
                result["margin"],
                *result["ci95"],
                result.get("win_share"),
            )
            rows.append(Measurement(weights.steps, seconds, name, *figures))
        return rows

    def _entrant(self, name: str, weights: Weights) -> Entrant:
        """A user's class is named by the config. Snapshots of earlier releases need it too."""
        if not weights.needs_class:
            return enter(stored_player(name, weights), self._rules)
        code = load_code(self._kind)
        with code.scope.active():
            player = stored_player(name, weights, kind=code.thing)
        return enter(ScopedAgent(name, code, player), self._rules)

    def exploitability(self, weights: Weights, seconds: float) -> Exploitability:
        player = self._entrant(name := "the network", weights).agent(self._rules, 0)
        gain = exact_gain(player, name, self._rules, threads=self._cores)["gain"]
        return Exploitability(weights.steps, seconds, gain)

    def figures(self, rows: Sequence[Measurement]) -> dict[str, Any]:
        """One evaluation, for a callback. The means are over the fixed agents."""
        figures: dict[str, Any] = {
            "against": {row.against: msgspec.to_builtins(row) for row in rows}
        }
        fixed = [row for row in rows if row.against in self._fixed]
        if fixed:
            figures["margin"] = fmean(row.margin for row in fixed)
        if shares := [row.win_share for row in fixed if row.win_share is not None]:
            figures["win_share"] = fmean(shares)
        return figures

    def best_step(self, measurements: Sequence[Measurement]) -> int | None:
        """By mean margin against the fixed agents; without any, by gains on each snapshot.

        In matches the lead in win share takes the margin's place.
        """
        even = 1 / self._rules.players
        scores: dict[int, float] = {}
        gained = 0.0
        for step in sorted({row.step for row in measurements}):
            margins = {
                row.against: row.margin if row.win_share is None else row.win_share - even
                for row in measurements
                if row.step == step
            }
            gained += margins.get(_SNAPSHOT.format(1), 0.0)
            fixed = [margins[name] for name in self._fixed if name in margins]
            scores[step] = fmean(fixed) if fixed else gained
        return max(reversed(scores), key=scores.__getitem__, default=None)
