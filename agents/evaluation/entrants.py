"""The agents of an evaluation or a tournament, in a form that can go to any worker."""

import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, cast

from chinese_ten_env import Agent
from chinese_ten_env.core.errors import naming
from chinese_ten_env.core.rules import CompleteRules

from ..models.features import opening_position
from ..players.base import Player
from ..players.lookahead import LookaheadPlayer
from ..players.network import NetworkPlayer, unsampled
from ..players.population import PopulationPlayer, is_own_player, members_of
from ..players.population_file import is_population_file, read_population
from ..players.specs import AgentSpec, make_agent, name_of
from ..players.spelling import is_built_in
from ..players.table import TablePlayer
from ..players.user import ImportedAgent, as_agent
from ..user_code import Code, load_code

_warmed_up: set[tuple[type, str]] = set()


@dataclass(frozen=True)
class Entrant:
    name: str
    spec: AgentSpec
    player: Player | None
    """One of our own players, loaded once: they keep nothing from one move to the next."""
    load_id: str = field(default_factory=secrets.token_hex)
    members: tuple[tuple[float, "Entrant"], ...] = ()
    """Of a population file, each after its share."""

    @property
    def typed(self) -> str | None:
        """The spec as a command line takes it, unless it is a Python object."""
        if not isinstance(self.spec, os.PathLike):
            return self.spec if isinstance(self.spec, str) else None
        path = os.fspath(self.spec)
        return os.path.join(os.curdir, path) if is_built_in(path) else path

    @property
    def searches(self) -> bool:
        players = [each for _, each in members_of(self.player)] if self.player else []
        return any(isinstance(each, LookaheadPlayer) for each in players)

    @property
    def is_made_anew(self) -> bool:
        """Whether each call of `agent` gives a new instance of a user's class."""
        if self.members:
            return any(member.is_made_anew for _, member in self.members)
        loaded = self.load()
        loaded = loaded.code if isinstance(loaded, ImportedAgent) else loaded
        return isinstance(loaded.thing if isinstance(loaded, Code) else loaded, type)

    def is_same_as(self, other: "Entrant") -> bool:
        return self.spec is other.spec or (self.typed is not None and self.typed == other.typed)

    def load(self) -> Any:
        """A user's code or object. Editing its file during a run changes nothing."""
        if self.members:
            return [member.load() for _, member in self.members]
        if self.player is None and self.typed is not None:
            return _imported(self.typed, self.load_id)
        return self.spec

    def agent(self, rules: CompleteRules, seed: int) -> Agent:
        """A user's class starts afresh, whatever this process ran before."""
        if self.members:
            shares, members = zip(*self.members, strict=True)
            return PopulationPlayer(self.name, [m.agent(rules, seed) for m in members], shares)
        if self.player is None:
            if isinstance(loaded := self.load(), Code):
                return ImportedAgent(str(self.typed), rules, seed, loaded)
            if isinstance(loaded, ImportedAgent):
                return loaded.anew(seed)
            return as_agent(loaded, self.name, rules, seed)
        if (kind := (type(self.player), self.player.name)) not in _warmed_up:
            # Loading compiled code must not count as time per move.
            self.player.act(*opening_position(rules), [0])
            _warmed_up.add(kind)
        return self.player


def enter(spec: AgentSpec, rules: CompleteRules, name: str | None = None) -> Entrant:
    """Load `spec` now, so that a bad one is refused before anything is played."""
    name = name or name_of(spec)
    if is_population_file(spec):
        listed = read_population(spec)
        with naming(spec):
            return population(name, spec, [(share, enter(each, rules)) for share, each in listed])
    agent = make_agent(spec, rules.players, rules, 0)
    for _, member in members_of(agent):
        network = unsampled(member)
        if isinstance(network, NetworkPlayer | TablePlayer):  # Kernels may play it with no check.
            network._weights.require_rules(network.name, rules)
    return Entrant(name, spec, cast(Player, agent) if is_own_player(agent) else None)


def population(name: str, spec: AgentSpec, members: Sequence[tuple[float, Entrant]]) -> Entrant:
    players = [member.player for _, member in members if member.player]
    shares = [share for share, _ in members]
    player = PopulationPlayer(name, players, shares) if len(players) == len(members) else None
    return Entrant(name, spec, player, members=tuple(members))


@lru_cache(maxsize=1024)
def _imported(spec: str, load_id: str) -> Code:
    return load_code(spec)
