"""`make_agent`: from a spec to a player."""

import os
from typing import Any, cast

from chinese_ten_env import Agent, InputError
from chinese_ten_env.core.errors import naming
from chinese_ten_env.core.rules import CompleteRules, RulesLike, resolve_rules

from ..models.weights import TABLE_KIND, Weights, shipped_weights
from ..text import shell_line
from ..user_code.copies import LOCAL, Code, import_code
from .base import Player, RandomPlayer, ScriptedPlayer
from .network import NetworkPlayer, SampledPlayer, TablePlayer
from .population import PopulationPlayer
from .search import SearchPlayer
from .specs import AgentLike, AgentSpec, game_of, parse_spec
from .user import ScopedAgent, as_agent


def default_agent(rules: CompleteRules) -> str:
    """The best of the quick players that plays these rules."""
    return "ppo" if shipped_weights("ppo", rules.players).plays(rules) else "counter"


def make_agent(
    spec: AgentLike,
    players: int | None = None,
    rules: RulesLike | None = None,
    seed: int | None = 0,
) -> Agent:
    """A player by name; from a run folder, weights, ONNX or population file; or `file.py:name`.

    `expert@200` sets the samples a move, `runs/mine@200` searches on those weights, `expert+par`
    plays to win, and `ppo~1` draws a network's card at that temperature. A function of a `View`,
    an agent class or an agent may be passed as it is.
    `players` and `rules` default to those of its weights, or else to 2 and the standard rules.
    """
    spec = parse_spec(spec)
    players, rules = game_of([spec], players, rules)
    complete, name = resolve_rules(rules, players), spec.name
    if spec.text is None:
        return as_agent(spec.value, name, complete, seed)
    if spec.code:
        return agent_from_code(spec, import_code(spec.code), complete, seed)
    if spec.members:
        shares, specs = zip(*spec.members, strict=True)
        with naming(name):
            members = [make_agent(member, players, complete, seed) for member in specs]
        return PopulationPlayer(name, members, shares, seed)
    name = name.strip().lower() if spec.built_in else name
    if weights := spec.weights(complete.players):
        weights.require_rules(spec.built_in or name, complete)
        return _player_of_weights(spec, name, weights, complete, seed)
    if spec.searches:
        return SearchPlayer(name, spec.samples, seed, spec.aim)
    return RandomPlayer(name, seed) if name == "random" else ScriptedPlayer(name, seed)


def agent_from_code(spec: AgentSpec, code: Code, rules: CompleteRules, seed: int | None) -> Agent:
    """`code` is a copy of what the spec names. A class gets a new instance."""
    with code.scope.active():
        if not (weights := spec.stored):
            return ScopedAgent(spec.name, code, as_agent(code.value, spec.name, rules, seed))
        if not weights.network.is_users_class:
            raise InputError(
                f"{spec.name}: a class takes only weights that were trained in a class of your "
                f"own. Play {spec.path} by itself."
            )
        weights.require_rules(spec.name, rules)
        player = _player_of_weights(spec, spec.name, weights, rules, seed, code.value)
        return ScopedAgent(spec.name, code, player)


def _player_of_weights(
    spec: AgentSpec,
    name: str,
    weights: Weights,
    rules: CompleteRules,
    seed: int | None,
    kind: Any = None,
) -> Player:
    if not spec.searches:
        return stored_player(name, weights, seed, spec.temperature, kind)
    if weights.network.kind == TABLE_KIND:
        raise InputError(f"{name}: a solved policy needs no search. Drop the @.")
    network = cast(NetworkPlayer, stored_player(name, weights.likeliest_member(), 0, 0, kind))
    return SearchPlayer(name, spec.samples, seed, spec.aim, network, rules)


def stored_player(
    name: str,
    weights: Weights,
    seed: int | None = 0,
    temperature: float | None = None,
    kind: Any = None,
) -> Player:
    """`kind` is a user's class to run the weights in."""
    if weights.network.kind == TABLE_KIND:
        if temperature is not None:
            raise InputError(f"{name}: a solved policy mixes by itself. Drop the temperature.")
        return TablePlayer(name, weights, seed)
    if weights.needs_class and kind is None:
        raise InputError(
            f"{name} holds no graph of its network, and weights never run code by themselves. "
            f"If you trust the class that they name, play them as: {spec_in_class(weights, name)}"
        )
    if shares := weights.shares:
        members = [
            stored_player(name, weights.member(i), 0, temperature, kind) for i in range(len(shares))
        ]
        return PopulationPlayer(name, members, shares, seed)
    network = NetworkPlayer(name, weights, seed, kind)
    temperature = weights.temperature if temperature is None else temperature
    return SampledPlayer(network, temperature, seed) if temperature else network


def spec_in_class(weights: Weights, path: str) -> str:
    """`net.py:Name=runs/mine`, for the shell. The class is looked for here if it has moved."""
    file, _, name = weights.network.kind.rpartition(":")
    if file == LOCAL:  # It was defined in a function, and has to move to a file.
        file = "FILE.py"
    if not os.path.exists(file):
        file = os.path.basename(file.replace("\\", "/"))
    return shell_line([f"{file.removeprefix(os.path.join(os.getcwd(), ''))}:{name}={path}"])
