"""Measuring a run as it goes. Self-play's own score is always zero, so it says nothing."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import msgspec

from chinese_ten_env.core.seeding import DealPool

from ..analysis.exact.best_response import exact_gain
from ..analysis.exact.size import fits_whole
from ..evaluation.duplicate import duplicate_outcome
from ..evaluation.entrants import Entrant, load_entrant
from ..evaluation.pairings import Conditions
from ..evaluation.statistics import LARGEST_SWING
from ..models.weights import Weights
from ..players.factory import stored_player
from ..players.user import ScopedAgent
from ..user_code.copies import load_code
from .config import Config
from .folder import RunFolder
from .live import entrant_of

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


class History(msgspec.Struct):
    """A run's training time and evaluations so far."""

    seconds: float = 0.0
    measurements: list[Measurement] = []
    exploitability: list[Exploitability] = []
    opponents: dict[str, str] = {}
    """The `Entrant.content` of each fixed opponent, as it was measured against."""


class Monitor:
    """It plays the same tuning deals each time, which `evaluate` and training never deal."""

    def __init__(self, config: Config, folder: RunFolder, cores: int = 1) -> None:
        self._config, self._rules, self._folder = config.evaluation, config.rules, folder
        self._kind, self._cores = config.network.kind, max(config.threads, cores)
        self._live, self._has_own_reward = config.live, config.reward in config.users_code
        self._conditions = Conditions(
            config.rules, config.seed, DealPool.TUNING, match=config.match, win_by=config.win_by
        )
        self._fixed = {
            spec: entrant_of(spec, config.live, config.rules) for spec in self._config.against
        }
        self.finds_exploitability = (
            self._config.exploitability and config.match == 1 and fits_whole(config.rules)
        )

    def match_opponents(self, history: History) -> None:
        """Rename a resumed run's rows, so that a name in them always means the same opponent."""
        # A live object's pickle differs from one program to the next.
        now = {name: each.content if each.spec.text else name for name, each in self._fixed.items()}
        renamed = {}
        for name, content in history.opponents.items():
            if now.get(name) != content:
                moved = (n for n in now if now[n] == content and n not in history.opponents)
                last = max((row.step for row in history.measurements), default=0)
                renamed[name] = next(moved, f"{name} until step {last}")
        history.opponents, history.measurements = (
            now,
            [
                msgspec.structs.replace(row, against=renamed.get(row.against, row.against))
                for row in history.measurements
            ],
        )

    def warm_up(self, weights: Weights) -> None:
        """Compile what an evaluation runs."""
        players = self._entrant("the network", weights), load_entrant("counter", self._rules)
        duplicate_outcome(*players, self._conditions, range(1))

    def measure(self, weights: Weights, history: History) -> dict[str, Any]:
        """Adds a row to `history` for each opponent, and returns the callback's figures."""
        opponents, conditions = dict(self._fixed), self._conditions
        # The huge gain on untrained weights would flatten the curve, so they are a last resort.
        earlier = {row.step for row in history.measurements} | (set() if self._fixed else {0})
        steps = sorted(earlier - {weights.steps}, reverse=True)[: self._config.snapshots]
        for age, file in enumerate(map(self._folder.snapshot, steps), start=1):
            if file.exists():
                name = _SNAPSHOT.format(age)
                opponents[name] = self._entrant(name, Weights.load(file))
        # Episode ids follow from the names, so an opponent with memory meets new ones each time.
        player = self._entrant(f"the network at step {weights.steps}", weights)
        numbers = range(max(conditions.samples(self._config.deals), 2))
        rows = {}
        for name, other in opponents.items():
            outcome = duplicate_outcome(player, other, conditions, numbers, self._cores)
            result = outcome.summary(conditions, LARGEST_SWING / conditions.match)
            found: Any = result["deals"], result["margin"], *result["ci95"], result.get("win_share")
            history.measurements.append(Measurement(weights.steps, history.seconds, name, *found))
            rows[name] = msgspec.to_builtins(history.measurements[-1])
        figures: dict[str, Any] = {"against": rows}
        for key in ("margin", "win_share"):
            if of_fixed := [rows[name][key] for name in self._fixed if key in rows[name]]:
                figures[key] = fmean(of_fixed)
        return figures

    def exploitability(self, weights: Weights, history: History) -> float:
        """Adds a row to `history` too."""
        player = self._entrant(name := "the network", weights).agent(self._rules, 0)
        gain: float = exact_gain(player, name, self._rules, threads=self._cores)["gain"]
        history.exploitability.append(Exploitability(weights.steps, history.seconds, gain))
        return gain

    def _entrant(self, name: str, weights: Weights) -> Entrant:
        """Weights of a user's network that hold no graph play in the config's class."""
        if not weights.needs_class:
            return load_entrant(stored_player(name, weights), self._rules)
        code = load_code(self._kind, self._live)
        with code.scope.active():
            player = stored_player(name, weights, kind=code.value)
        return load_entrant(ScopedAgent(name, code, player), self._rules)

    def best_step(self, measurements: Sequence[Measurement]) -> int | None:
        """By mean margin against the fixed agents, or else by the sum of gains on each snapshot.

        In matches, win share less 1 / players is used instead of the margin. Neither says what is
        best for a user's reward, so then there is no best step.
        """
        if self._has_own_reward:
            return None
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
            if len(fixed) == len(self._fixed):  # Or it was measured against other opponents.
                scores[step] = fmean(fixed) if fixed else gained
        return max(reversed(scores), key=scores.__getitem__, default=None)
