"""The agents of an evaluation or a tournament, in a form that can go to any worker."""

import os
import random
import secrets
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from chinese_ten_env import Agent, Game
from chinese_ten_env.core.rules import CompleteRules

from ..players.base import Player
from ..players.lookahead import LookaheadPlayer
from ..players.network import NetworkPlayer, unsampled
from ..players.specs import AgentSpec, is_built_in, make_agent, name_of
from ..players.table import TablePlayer
from ..players.user import FunctionPlayer, as_agent
from ..user_code import load_object

_warmed_up: set[tuple[type, str]] = set()


@dataclass(frozen=True)
class Entrant:
    name: str
    spec: AgentSpec
    player: Player | None
    """One of our own players, loaded once: they keep nothing from one move to the next."""
    load_id: str = field(default_factory=secrets.token_hex)

    @property
    def typed(self) -> str | None:
        """The spec as a command line takes it, unless it is a Python object."""
        if not isinstance(self.spec, os.PathLike):
            return self.spec if isinstance(self.spec, str) else None
        path = os.fspath(self.spec)
        return os.path.join(os.curdir, path) if is_built_in(path) else path

    @property
    def searches(self) -> bool:
        return isinstance(self.player, LookaheadPlayer)

    def is_same_as(self, other: "Entrant") -> bool:
        return self.spec is other.spec or (self.typed is not None and self.typed == other.typed)

    def load(self) -> Any:
        """A user's function, class or object. Editing its file during a run changes nothing."""
        if self.player is None and self.typed is not None:
            return _imported(self.typed, self.load_id)
        return self.spec

    def agent(self, rules: CompleteRules, seed: int) -> Agent:
        """The agent for one job. A user's class starts afresh, whatever this process ran before."""
        if self.player is None:
            return as_agent(self.load(), self.name, rules, seed)
        if (kind := (type(self.player), self.player.name)) not in _warmed_up:
            # Loading compiled code must not count as time per move.
            observation, mask = Game(rules.players, rules, seed=0).observe()
            self.player.act(observation[None], mask[None], [0])
            _warmed_up.add(kind)
        return self.player


def enter(spec: AgentSpec, rules: CompleteRules, name: str | None = None) -> Entrant:
    """Load `spec` now, so that a bad one is refused before anything is played."""
    agent = make_agent(spec, rules.players, rules, 0)
    ours = type(agent).__module__.startswith(Player.__module__.rpartition(".")[0])
    player = agent if ours and isinstance(agent, Player) else None
    network = unsampled(player)
    if isinstance(network, NetworkPlayer | TablePlayer):  # Kernels may play it with no check.
        network._weights.require_rules(network.name, rules)
    return Entrant(
        name or name_of(spec), spec, None if isinstance(player, FunctionPlayer) else player
    )


@lru_cache(maxsize=64)
def _imported(spec: str, load_id: str) -> Any:
    return load_object(spec)


@contextmanager
def seeded_global_rngs(seed: int) -> Iterator[None]:
    """Seed the global generators, which users' agents often draw on, and put them back after."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)
        yield
