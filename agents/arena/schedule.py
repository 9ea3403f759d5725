"""A tournament's settings, and the pairings that follow from them."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, combinations_with_replacement, permutations
from pathlib import Path
from typing import Any

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import flag, whole_number
from chinese_ten_env.core.rules import CompleteRules, RulesLike

from ..evaluation.entrants import Entrant, enter
from ..evaluation.pairings import (
    MAX_DEALS,
    Conditions,
    Pairing,
    Seatings,
    alone_in_each_seat,
    command_line,
)
from ..evaluation.reports import rules_entry
from ..players.specs import AgentLike, AgentSpec, parse_spec
from ..training.folder import snapshot_step, snapshots_in

Field = Iterable[AgentLike] | Mapping[str, AgentLike]

MAX_AGENTS = 200
MAX_MIXED_TABLES = 2_000
MAX_GAMES = 40_000_000


@dataclass(frozen=True)
class Settings:
    conditions: Conditions
    deals: int
    mixed: bool

    def __post_init__(self) -> None:
        match = self.conditions.match
        object.__setattr__(self, "deals", whole_number("deals", self.deals, match + 1, MAX_DEALS))
        object.__setattr__(self, "mixed", flag("mixed", self.mixed))
        players = self.conditions.players
        if self.mixed and self.samples > (most := MAX_GAMES // math.factorial(players)):
            raise InputError(f"Mixed tables of {players} can play {most:,} deals at most.")

    @property
    def samples(self) -> int:
        """The independent deals of a pairing, or its matches."""
        return self.conditions.samples(self.deals)

    @property
    def against_copies(self) -> bool:
        """Whether a pairing measures only its first entrant, who is alone among copies."""
        return self.conditions.players > 2 and not self.mixed

    def to_dict(self) -> dict[str, Any]:
        conditions = self.conditions
        return {
            "players": conditions.players,
            "rules": rules_entry(conditions.rules),
            "seed": conditions.seed,
            "deals": self.samples * conditions.match,
            "mixed": self.mixed,
            "match": conditions.match,
            "win_by": conditions.win_by,
            "auto_capture": conditions.auto_capture,
            "remove_luck": conditions.remove_luck,
        }


def distinct(names: Iterable[str]) -> list[str]:
    """`names`, with a number after each repeat."""
    given, taken = list(names), list[str]()
    for name in given:
        unique, copy = name, 1
        while unique in taken or (copy > 1 and unique in given):
            copy += 1
            unique = f"{name} #{copy}"
        taken.append(unique)
    return taken


def named_specs(agents: Field) -> dict[str, AgentSpec]:
    """The agents under distinct names. A run's `snapshots` folder gives them all, by step."""
    if isinstance(agents, str | os.PathLike) or not isinstance(agents, Iterable):
        raise InputError('Give the agents as a list, such as ["greedy", "counter"].')
    given = agents.items() if isinstance(agents, Mapping) else ((None, spec) for spec in agents)
    named: list[tuple[str, AgentSpec]] = []
    for name, agent in given:
        spec = parse_spec(agent)
        folder, file = Path(spec.path or ""), spec.weights_file
        if file and not file.is_file() and (snapshots := snapshots_in(folder).values()):
            prefix = os.path.join(folder, "") if name is None else f"{name} "
            named += [(prefix + each.stem, replace(spec, path=str(each))) for each in snapshots]
        else:
            named.append((spec.name if name is None else str(name), spec))
    if not 2 <= len(named) <= MAX_AGENTS:
        raise InputError(f"A tournament takes 2 to {MAX_AGENTS} agents, not {len(named)}.")
    names, specs = zip(*named, strict=True)
    return dict(zip(distinct(names), specs, strict=True))


def enter_all(specs: Mapping[str, AgentLike], rules: CompleteRules) -> list[Entrant]:
    return [enter(spec, rules, name) for name, spec in specs.items()]


def snapshot_steps(entrants: Sequence[Entrant]) -> dict[str, list[tuple[int, str]]]:
    """For each run with several snapshots among the entrants, their steps and names, in order."""
    runs: dict[str, list[tuple[int, str]]] = {}
    for entrant in entrants:
        if (file := entrant.spec.weights_file) and (step := snapshot_step(file)) is not None:
            runs.setdefault(str(file.parent.parent), []).append((step, entrant.name))
    return {run: sorted(steps) for run, steps in runs.items() if len(steps) > 1}


def round_robin(entrants: Sequence[Entrant], settings: Settings, rules: RulesLike) -> list[Pairing]:
    flags = [*settings.conditions.flags(rules), *["--mixed"] * settings.mixed]
    pairings = []
    for group, seatings in _groups(len(entrants), settings):
        command = command_line(["tournament", *(entrants[i].typed for i in sorted(group)), *flags])
        pairings.append(Pairing(tuple(entrants[i] for i in group), seatings, command))
    return pairings


def _groups(agents: int, settings: Settings) -> Iterator[tuple[tuple[int, ...], Seatings]]:
    players = settings.conditions.players
    if settings.against_copies:
        for pair in permutations(range(agents), 2):
            yield pair, alone_in_each_seat(players)
        return
    if players > 2 and math.comb(agents, players) > MAX_MIXED_TABLES:
        raise InputError(
            f"{agents} agents make {math.comb(agents, players):,} mixed tables, and the limit is "
            f"{MAX_MIXED_TABLES:,}. Enter fewer, or don't mix them."
        )
    size = min(agents, players)
    for group in combinations(range(agents), size):
        # Where agents are fewer than seats, each way to fill the rest is a table of its own.
        for extra in combinations_with_replacement(range(size), players - size):
            # Every order: who sits after a weak player matters, as well as the seat itself.
            yield group, tuple(sorted(set(permutations((*range(size), *extra)))))
