"""The agents of an evaluation or a tournament, in a form that can go to any worker."""

import secrets
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

from chinese_ten_env import Agent
from chinese_ten_env.core.errors import naming
from chinese_ten_env.core.rules import CompleteRules

from ..global_rngs import seeded_global_rngs
from ..models.features import opening_position
from ..players.base import Player
from ..players.factory import agent_from_code, make_agent
from ..players.network import NetworkPlayer, TablePlayer, unsampled
from ..players.population import PopulationPlayer, is_own_player, members_of
from ..players.search import SearchPlayer
from ..players.specs import AgentLike, AgentSpec, parse_spec
from ..players.user import ScopedAgent
from ..user_code.copies import Code, Imported, Live, import_code
from ..user_code.inputs import digest_of

Maker = Callable[[CompleteRules, int], Agent]
"""Makes an agent for these rules and this seed, from one copy of a user's code."""

_kept = threading.local()
_warmed_up: set[tuple[type, str]] = set()


@dataclass(frozen=True)
class Entrant:
    """One of our players, a user's code, or a population of either."""

    name: str
    spec: AgentSpec
    identity: str | int
    player: Player | None = None
    """Set for our own players. They keep no state between moves, so one serves every seat."""
    original: Imported | Live | None = None
    """Set for a user's code: what its copies are made from."""
    members: tuple[tuple[float, "Entrant"], ...] = ()
    """A population's (share, member) pairs."""
    first_copy: list[Code] = field(default_factory=list, compare=False)
    """The copy that was loaded to check the agent. It has seen no card, so it can play."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"first_copy": []}

    @property
    def searches(self) -> bool:
        players = [each for _, each in members_of(self.player)] if self.player else []
        return any(isinstance(each, SearchPlayer) for each in players)

    @property
    def can_be_copied(self) -> bool:
        if self.original:
            return self.original.can_be_copied
        return all(member.can_be_copied for _, member in self.members)

    @property
    def content(self) -> str:
        """A digest of its code and weights, wherever their files are."""
        parts: list[object] = [(share, member.content) for share, member in self.members]
        if not self.members:
            original = self.original or (None if self.spec.text else Live(self.player).frozen())
            # An object that can't be copied can't be recognised either.
            code = original and (original.content or secrets.token_hex())
            stored = self.spec.stored
            parts = [self.spec.built_in, self.spec.suffix, code, stored and stored.digest()]
        return digest_of(*parts)

    def is_same_as(self, other: "Entrant") -> bool:
        return self.identity == other.identity

    def agent(self, rules: CompleteRules, seed: int) -> Agent:
        return self.copy()(rules, seed)

    def kept_copy(self, pairing: str, place: Hashable, deals: range) -> Maker:
        """A copy that has seen none of these deals, for one seat of one seating of a pairing.

        An import may be slow, so each thread keeps the copies of its latest pairing.
        """
        if getattr(_kept, "pairing", None) != pairing:
            _kept.pairing, _kept.copies = pairing, {}
        make, next_deal = _kept.copies.get(place, (None, 0))
        if make is None or deals.start < next_deal:
            make = self.copy()
        _kept.copies[place] = make, deals.stop
        return make

    def copy(self) -> Maker:
        """A user's code with its module's variables, as they were before it saw any card."""
        if self.original:
            with seeded_global_rngs(0):  # So that copies agree on what an import draws.
                code = self.first_copy.pop() if self.first_copy else self.original.copy()
            return partial(agent_from_code, self.spec, code)
        if self.player is None:
            shares, makers = (
                [share for share, _ in self.members],
                [m.copy() for _, m in self.members],
            )
            return lambda rules, seed: PopulationPlayer(
                self.name, [make(rules, seed) for make in makers], shares
            )
        return partial(_warm, self.player)


def _warm(player: Player, rules: CompleteRules, _: int) -> Player:
    """Loading compiled code must not count as time per move."""
    if (kind := (type(player), player.name)) not in _warmed_up:
        player.act(*opening_position(rules), [0])
        _warmed_up.add(kind)
    return player


def load_entrant(agent: AgentLike, rules: CompleteRules, name: str | None = None) -> Entrant:
    """Load an agent now, so that a bad one is refused before anything is played."""
    spec = parse_spec(agent)
    name, identity = name or spec.name, spec.text or id(spec.value)
    is_ours = is_own_player(spec.value) if spec.text is None else not spec.code
    listed: list[tuple[float, Any]] = list(spec.members)
    if isinstance(spec.value, PopulationPlayer) and not is_ours:
        listed = list(zip(spec.value.shares.tolist(), spec.value.members, strict=True))
    if listed:
        with naming(spec.name):
            members = tuple((share, load_entrant(each, rules)) for share, each in listed)
        players = [member.player for _, member in members if member.player]
        whole = None
        if len(players) == len(members):
            whole = PopulationPlayer(name, players, [share for share, _ in members])
        return Entrant(name, replace(spec, value=None), identity, whole, members=members)
    if is_ours:
        player = cast(Player, make_agent(spec, rules.players, rules, 0))
        for _, member in members_of(player):
            network = unsampled(member)
            if isinstance(network, NetworkPlayer | TablePlayer):  # Kernels play it with no check.
                network.weights.require_rules(network.name, rules)
        return Entrant(name, spec, identity, player)
    with seeded_global_rngs(0):
        if spec.code:
            code = import_code(spec.code)
        elif isinstance(spec.value, ScopedAgent) and not spec.value.holds_weights:
            code = spec.value.code.original.copy()
        else:
            code = Live(spec.value).copy()
        if isinstance(code.original, Live):
            code = code.original.frozen().copy()
        agent_from_code(spec, code, rules, 0)
    spec = spec if spec.code else replace(spec, value=None)
    return Entrant(name, spec, identity, original=code.original, first_copy=[code])
