"""What the page may choose for a new game. It sends only names from these lists."""

from collections.abc import Sequence
from typing import Any

from chinese_ten_env.core.errors import InputError, brief
from chinese_ten_env.core.rules import PRESETS, CompleteRules, resolve_rules

from ...players.specs import AgentLike, first_weights, name_of, parse_spec
from ...text import printable
from .session import Setup

_BUILT_IN = ("expert", "ppo", "search", "counter", "greedy", "random")


class Menu:
    """The built-in agents and presets, and those that the command line named."""

    def __init__(self, first: Setup) -> None:
        self._agents: dict[str, AgentLike] = {_name(spec): spec for spec in first.against}
        for name in _BUILT_IN:
            self._agents.setdefault(name, name)
        self._rules = {
            name: {players: resolve_rules(name, players) for players in counts}
            for name, counts in PRESETS.items()
        }
        self._rules.setdefault(first.rules.name, {})[first.rules.players] = first.rules
        self.games = {
            name: {players: self._opponents(rules) for players, rules in by_players.items()}
            for name, by_players in self._rules.items()
        }
        """The opponents' names, by the rules' name and the number of players."""

    def _opponents(self, rules: CompleteRules) -> list[str]:
        names = []
        for name, spec in self._agents.items():
            parsed = parse_spec(spec)
            weights = parsed.weights(rules.players) or first_weights([parsed])
            if weights is None or weights.plays(rules):
                names.append(name)
        return names

    def setup(self, rules: str, against: Sequence[str], deals: int, win_by: str) -> Setup:
        players = len(against) + 1
        if players not in self._rules.get(rules, ()):
            raise InputError(
                f"There is no game {brief(rules)} for {players} players. Choose from the list."
            )
        for name in set(against) - set(self.games[rules][players]):
            raise InputError(f"{brief(name)} is no opponent for this game. Choose from the list.")
        return Setup(
            [self._agents[name] for name in against], self._rules[rules][players], deals, win_by
        )

    def chosen(self, setup: Setup) -> dict[str, Any]:
        against = [_name(spec) for spec in setup.against]
        return {
            "rules": setup.rules.name,
            "against": against,
            "deals": setup.deals,
            "win_by": setup.win_by,
        }


def _name(spec: AgentLike) -> str:
    return printable(name_of(spec))
