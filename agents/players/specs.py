"""`make_agent`: from a spec to a player."""

import os
import re
from collections.abc import Callable, Iterable
from typing import Any

from chinese_ten_env import Agent, InputError
from chinese_ten_env.core.errors import brief, naming, unknown
from chinese_ten_env.core.rules import CompleteRules, RulesLike, resolve_rules

from ..models.policy_table import TABLE_KIND
from ..models.weights import HOTTEST, Weights, shipped_name, shipped_weights
from ..user_code import is_code_spec
from .base import Player
from .network import NetworkPlayer, SampledPlayer
from .population import PopulationPlayer
from .population_file import is_population_file, read_population
from .scripted import SCRIPTS, RandomPlayer, ScriptedPlayer
from .search import ExpertPlayer, SearchPlayer
from .spelling import NAMES, is_built_in, source_of, split_search, split_temperature, weights_file
from .table import TablePlayer
from .user import ImportedAgent, as_agent

AgentSpec = str | os.PathLike[str] | Agent | Callable[..., Any]

_SEARCHES = ("search", "expert")


def default_agent(rules: CompleteRules) -> str:
    """The best of the quick players that plays these rules."""
    return "ppo" if shipped_weights("ppo", rules.players).plays(rules) else "counter"


def name_of(spec: AgentSpec) -> str:
    """What tables and files call an agent."""
    if isinstance(spec, str | os.PathLike):
        return os.fspath(spec)
    return str(getattr(spec, "name", getattr(spec, "__name__", type(spec).__name__)))


def game_of(
    specs: Iterable[Any], players: int | None, rules: RulesLike | None
) -> tuple[int, RulesLike]:
    """The players and rules given; else those of the first spec with weights; else the usual."""
    if (players is None or rules is None) and (weights := first_weights(specs)):
        trained = weights.rules
        players = trained.players if players is None else players
        usual = resolve_rules("standard", trained.players)
        # Weights from single deals are fit for rules that differ only in who leads the next one.
        differs = [n for n in trained.differences(usual) if weights.standing or n != "loser_leads"]
        if rules is None and differs and players == trained.players:
            rules = trained
    return 2 if players is None else players, "standard" if rules is None else rules


def first_weights(specs: Iterable[Any]) -> Weights | None:
    for spec in specs:
        if is_population_file(spec):
            if weights := first_weights(member for _, member in read_population(spec)):
                return weights
        elif file := weights_file(spec):
            return Weights.load(file)
    return None


def make_agent(
    spec: AgentSpec,
    players: int | None = None,
    rules: RulesLike | None = None,
    seed: int | None = 0,
) -> Agent:
    """A player by name, from a run folder, weights or population file, or from `file.py:name`.

    `expert@200` sets the samples a move, `runs/mine@200` searches on those weights, `expert+par`
    plays to win, and `ppo~1` draws a network's card at that temperature. A function of a `View`,
    an agent class or an agent may be passed as it is.
    `players` and `rules` default to those of its weights, or else to 2 and the standard rules.
    """
    players, rules = game_of([spec], players, rules)
    complete = resolve_rules(rules, players)
    if not isinstance(spec, str | os.PathLike):
        return as_agent(spec, name_of(spec), complete, seed)
    text = os.fspath(spec)
    source, temperature = split_temperature(text)
    if temperature is not None:
        return _sampled(text, source, temperature, complete, seed)
    source, samples, aim = split_search(text)
    is_named = isinstance(spec, str) and is_built_in(text)
    if samples is not None or aim is not None or (is_named and source.strip().lower() in _SEARCHES):
        return _searching(text.strip().lower() if is_named else text, complete, seed)
    if is_named:
        return _built_in(text.strip().lower(), complete, seed)
    if text.lower().endswith(".py"):
        raise InputError(f"Name the function or class in the file too: {text}:NAME")
    if is_population_file(text):
        shares, specs = zip(*read_population(text), strict=True)
        with naming(text):
            members = [make_agent(member, players, complete, seed) for member in specs]
        return PopulationPlayer(text, members, shares, seed)
    if os.path.exists(text) or text.lower().endswith(".safetensors"):
        return stored_player(text, _weights_for(text, spec, complete), seed)
    if is_code_spec(text):
        return ImportedAgent(text, complete, seed)
    if weights_file(start := re.split(r"[@+](?=[^/\\]*$)", text)[0]):
        raise InputError(f"{brief(text)}: a search on weights is written as {start}@200+par.")
    if "/" in text or os.sep in text:
        raise InputError(f"There is no run folder or weights file {text}. Check the path.")
    raise unknown("agent", text, [*NAMES, "a run folder", "a weights file", "file.py:name"])


def stored_player(
    name: str, weights: Weights, seed: int | None = 0, temperature: float | None = None
) -> Player:
    if weights.network.kind == TABLE_KIND:
        if temperature is not None:
            raise InputError(f"{name}: a solved policy mixes by itself. Drop the temperature.")
        return TablePlayer(name, weights, seed)
    if shares := weights.shares:
        members = [
            stored_player(name, weights.member(i), 0, temperature) for i in range(len(shares))
        ]
        return PopulationPlayer(name, members, shares, seed)
    if temperature := weights.temperature if temperature is None else temperature:
        return SampledPlayer(name, weights, temperature, seed)
    return NetworkPlayer(name, weights, seed)


def _sampled(
    name: str, source: str, temperature: float, rules: CompleteRules, seed: int | None
) -> Agent:
    if not 0 <= temperature <= HOTTEST:
        raise InputError(f"{brief(name)}: a temperature is from 0 to {HOTTEST}, as in ppo~0.5.")
    if not _is_network(source) or source_of(source) != source:
        raise InputError(f"{brief(name)}: only a network takes a temperature, as in ppo~1.")
    weights = _weights_for(name, source, rules)
    return stored_player(name, weights, seed, temperature)


def _searching(name: str, rules: CompleteRules, seed: int | None) -> Agent:
    source, budget, aim = split_search(name)
    is_count = budget is not None and budget.isdecimal() and len(budget) < 20
    if source.isalpha() and not is_built_in(source) and not os.path.exists(source):
        raise unknown("agent", source, [*NAMES, "a run folder", "a weights file"])
    if source not in _SEARCHES and not (_is_network(source) and budget is not None):
        raise InputError(
            f"{brief(name)}: only search, expert and a network with @ take samples or an aim, "
            "as in search@200, expert@200+par or runs/mine@200."
        )
    if budget is not None and not is_count:
        raise InputError(f"{brief(name)}: after @ comes a number of samples, as in search@200.")
    samples = int(budget) if budget else None
    aim = "points" if aim is None else aim
    if source == "search":
        return SearchPlayer(name, samples, seed, aim)
    weights = _weights_for(source, "ppo" if source == "expert" else source, rules)
    return ExpertPlayer(name, weights, samples, seed, aim)


def _built_in(name: str, rules: CompleteRules, seed: int | None) -> Agent:
    if name == "random":
        return RandomPlayer(name, seed)
    if name in SCRIPTS:
        return ScriptedPlayer(name, seed)
    return NetworkPlayer(name, _weights_for(name, name, rules), seed)


def _is_network(source: str) -> bool:
    is_other = is_built_in(source) or is_code_spec(source) or is_population_file(source)
    return bool(shipped_name(source)) or not is_other


def _weights_for(name: str, source: str | os.PathLike[str], rules: CompleteRules) -> Weights:
    shipped = shipped_name(source)
    weights = shipped_weights(shipped, rules.players) if shipped else Weights.load(source)
    weights.require_rules(name, rules)
    return weights
