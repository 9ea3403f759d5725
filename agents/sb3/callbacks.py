"""Self-play and duplicate evaluation, as callbacks of `model.learn`."""

import copy
import io
import json
import math
import numbers
import os
import pickle
import secrets
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback, EventCallback

from chinese_ten_env import Agent, InputError
from chinese_ten_env.core.errors import brief, whole_number
from chinese_ten_env.core.files import read_text, write_atomically
from chinese_ten_env.core.seeding import DealPool

from ..evaluation.duplicate import measure
from ..evaluation.entrants import load_entrant
from ..evaluation.pairings import MAX_DEALS, Conditions, Pairing
from ..evaluation.reports import rules_entry, write_json
from ..players.network import NetworkPlayer
from ..players.specs import AgentLike
from ..text import distinct, printable, short_names
from .models import SB3Agent, export_model, last_view
from .policy import rank_network_of

EVALUATIONS_VERSION = 1
_LONGEST_LABEL = 20  # SB3 cuts longer keys, and fails if two become equal.
_FEWEST_STEPS_BETWEEN_COPIES = 2048
# Each distinct opponent costs a call in every step.
_SNAPSHOTS_AT_ONCE = 2
_EVALUATIONS_IN_A_RUN, _MOST_STEPS_BETWEEN_EVALUATIONS = 10, 500_000


def _frozen_player(model: Any) -> Agent:
    """The model as it is now. A `RankPolicy` plays in our kernels, which are faster."""
    if network := rank_network_of(model.policy):
        return NetworkPlayer("the model", replace(network.weights(), any_game=True))
    return copy.deepcopy(SB3Agent(model, "the model"))


def _listed(agents: AgentLike | Sequence[AgentLike]) -> list[Any]:
    return list(agents) if isinstance(agents, list | tuple) else [agents]


class SelfPlayCallback(BaseCallback):
    """Before each rollout, draws each game's opponents for its next episodes.

    A share `pool` of the games meets one of the last `pool_size` snapshots, which are taken every
    `pool_every` steps. A share `fixed` meets one of `agents`. The rest meet the model as it is now.
    """

    def __init__(
        self,
        pool: float = 0.2,
        fixed: float = 0.1,
        agents: AgentLike | Sequence[AgentLike] = "counter",
        pool_size: int = 10,
        pool_every: int = 100_000,
        verbose: int = 0,
    ) -> None:
        super().__init__(verbose)
        are_shares = all(isinstance(share, numbers.Real) and share >= 0 for share in (pool, fixed))
        if not (are_shares and pool + fixed <= 1 + 1e-9):
            raise InputError(
                "pool and fixed are shares of the games, and add up to 1 at most, "
                f"not {brief(pool)} and {brief(fixed)}."
            )
        self._agents = _listed(agents) if fixed else []
        if fixed and not self._agents:
            raise InputError("fixed is above 0, but there are no agents. Give some, or fixed=0.")
        self._pool_share, self._fixed_share = pool, fixed
        self._pool_every = whole_number("pool_every", pool_every, 1)
        self.snapshots = deque[Agent](maxlen=whole_number("pool_size", pool_size, 1, 1000))

    def _on_training_start(self) -> None:
        rules, seed = last_view(self.model).rules, self.model.seed
        self._rng = np.random.default_rng(None if seed is None else [seed, self.num_timesteps])
        # A user's agent gets a copy for each seat, so that none sees two hands of one deal.
        self._fixed = [
            [entrant.agent(rules, seat) for seat in range(rules.players - 1)]
            for entrant in (load_entrant(agent, rules) for agent in self._agents)
        ]
        self._copied_at = self._pooled_at = -math.inf

    def _on_rollout_start(self) -> None:
        step = self.model.num_timesteps
        if step - self._copied_at < _FEWEST_STEPS_BETWEEN_COPIES:
            return
        self._copied_at, current = step, _frozen_player(self.model)
        if self._pool_share and step - self._pooled_at >= self._pool_every:
            self._pooled_at = step
            self.snapshots.append(current)
        drawn = self._rng.permutation(len(self.snapshots))[:_SNAPSHOTS_AT_ONCE]
        options: list[tuple[float, Any]] = [
            (max(1 - self._pool_share - self._fixed_share, 0), current),
            *((self._pool_share / len(drawn), self.snapshots[index]) for index in drawn),
            *((self._fixed_share / len(self._fixed), seats) for seats in self._fixed),
        ]
        env, shares = self.training_env, [share for share, _ in options]
        choices = self._rng.choice(len(options), env.num_envs, p=shares)
        for index in np.unique(choices):
            env.set_attr("opponents", options[index][1], np.flatnonzero(choices == index).tolist())

    def _on_step(self) -> bool:
        return True


class DuplicateEvalCallback(EventCallback):
    """Logs the model's margins against each of `against`, and keeps the best model in `out`.

    It measures every `every` steps and at the end, always on the same duplicate deals, which
    neither training nor `evaluate` deals. The two callbacks are those of SB3's `EvalCallback`.
    """

    def __init__(
        self,
        against: AgentLike | Sequence[AgentLike] = "counter",
        out: str | os.PathLike[str] | None = None,
        every: int | None = None,
        deals: int = 2000,
        seed: int = 0,
        callback_on_new_best: BaseCallback | None = None,
        callback_after_eval: BaseCallback | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(callback_after_eval, verbose)
        self._against, self._out = _listed(against), None if out is None else Path(out)
        if not self._against:
            raise InputError("There is nobody to play against. Give an agent, such as counter.")
        self._every = None if every is None else whole_number("every", every, 1)
        self._deals = whole_number("deals", deals, 2, MAX_DEALS)
        self._seed, self._on_new_best = whole_number("seed", seed, 0), callback_on_new_best
        if callback_on_new_best:
            callback_on_new_best.parent = self
        self._run = ""
        self.evaluations: list[dict[str, Any]] = []
        """Each has the `step`, the mean `margin`, and `against`: each opponent's result."""

    @property
    def best_mean_reward(self) -> float:
        """The best margin so far, under the name that SB3's stopping callbacks read."""
        return max((each["margin"] for each in self.evaluations), default=-math.inf)

    def _on_training_start(self) -> None:
        if self._on_new_best:
            self._on_new_best.init_callback(self.model)
        view = last_view(self.model)
        self._conditions = Conditions(view.rules, self._seed, DealPool.TUNING, match=view.deals)
        entrants = [load_entrant(agent, view.rules) for agent in self._against]
        self._opponents = dict(zip(distinct(e.name for e in entrants), entrants, strict=True))
        self._settings = {"against": list(self._opponents), "deals": self._deals}
        self._settings |= {"seed": self._seed, "match": view.deals, "players": view.players}
        self._settings |= {"rules": rules_entry(view.rules)}
        # The model keeps this id when it is saved and loaded.
        run = vars(self.model).setdefault("chinese_ten_run", secrets.token_hex(8))
        if self._out:
            self.evaluations = self._earlier_evaluations(self._out, run)
        elif run != self._run:
            self.evaluations = []
        self._run = run
        steps_left = self.model._total_timesteps - self.num_timesteps
        usual = min(steps_left / _EVALUATIONS_IN_A_RUN, _MOST_STEPS_BETWEEN_EVALUATIONS)
        rollout = getattr(self.model, "n_steps", 1) * self.training_env.num_envs
        self._interval, self._measured_at = self._every or max(usual, rollout), self.num_timesteps

    def _earlier_evaluations(self, out: Path, run: str) -> list[dict[str, Any]]:
        """A model that goes on has to beat its earlier best. Any other must not replace that."""
        if out.is_file():
            raise InputError(f"{out} is a file. Give out a new or empty folder.")
        out.mkdir(parents=True, exist_ok=True)
        file = out / "evaluations.json"
        if not (file.exists() or any(out.glob("best[._]*"))):
            return []
        try:
            earlier = json.loads(read_text(file, 1 << 26))
            if (earlier["run"], earlier["settings"]) == (run, self._settings):
                return list(earlier["evaluations"])
        except (ValueError, KeyError, TypeError):
            pass
        raise InputError(
            f"{out} holds the best model of another run, or one measured in another way. "
            "Choose another out."
        )

    def _on_step(self) -> bool:
        return self.num_timesteps - self._measured_at < self._interval or self._evaluate()

    def _on_training_end(self) -> None:
        self._evaluate()  # The last update came after the last step.

    def _evaluate(self) -> bool:
        """Returns whether to go on."""
        self._measured_at = step = self.model.num_timesteps
        conditions, results = self._conditions, {}
        # Episode ids follow from the names, so an opponent with memory meets new ones each time.
        player = load_entrant(_frozen_player(self.model), conditions.rules, f"step {step}")
        short = short_names(self._opponents, _LONGEST_LABEL).values()
        labels = dict(zip(self._opponents, distinct(map(printable, short)), strict=True))
        for name, opponent in self._opponents.items():
            pairing = Pairing.alone(player, opponent, conditions.players)
            result = measure(pairing, conditions, max(self._deals, 2 * conditions.match))
            results[name] = {"margin": result["margin"], "ci95": result["ci95"]}
            for key, value in zip(
                ("margin", "low", "high"), (result["margin"], *result["ci95"]), strict=True
            ):
                self.logger.record(f"eval/{key}_{labels[name]}", value)
        margin = fmean(result["margin"] for result in results.values())
        is_best = margin > self.best_mean_reward
        self.evaluations.append({"step": step, "margin": margin, "against": results})
        self.logger.record("eval/margin", margin)
        self.logger.dump(step)
        if self.verbose:
            print(f"Step {step:,}: margin {margin:+.2f}{', the best so far' * is_best}")
        if self._out:
            self._save(self._out, is_best)
        goes_on = not (is_best and self._on_new_best) or self._on_new_best.on_step()
        return goes_on and self._on_event()

    def _save(self, out: Path, is_best: bool) -> None:
        if is_best:
            self.model.save(content := io.BytesIO())
            write_atomically(out / "best_model.zip", content.getvalue())
            if normalizer := self.model.get_vec_normalize_env():
                write_atomically(out / "best_vecnormalize.pkl", pickle.dumps(normalizer))
            if rank_network_of(self.model.policy):
                export_model(self.model, out / "best.safetensors")
        report = {"version": EVALUATIONS_VERSION, "run": self._run, "settings": self._settings}
        write_json(out / "evaluations.json", report | {"evaluations": self.evaluations})
