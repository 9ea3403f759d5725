"""What the page is sent. It is made from the person's view, so it can hold no hidden card."""

from collections.abc import Sequence
from typing import Any

from chinese_ten_env.core.errors import InputError, brief
from chinese_ten_env.core.rules import PRESETS, CompleteRules, resolve_rules
from chinese_ten_env.core.setups import bonus
from chinese_ten_env.core.view import opening_piles, opening_table
from chinese_ten_env.rendering.words import face

from ...analysis.advice.wording import cost_labels, effect, reason
from ...players.specs import first_weights, parse_spec
from ...text import printable
from ..replay.frames import Replay
from ..table import names_of
from .rules_text import rules_text
from .session import Session, Setup

_BUILT_IN = {
    "expert": "The strongest: a trained network that also looks ahead.",
    "ppo": "Strong and quick: a network that learned by playing itself.",
    "search": "Strong under any rules: it plays each card out on guesses of the hidden cards.",
    "counter": "Fair: it counts cards, and takes first what you might take.",
    "greedy": "Easy: it takes the most points that it can right now.",
    "random": "The easiest: it plays any card.",
}
_PRESETS = {
    "standard": "The usual game. Red cards score, with A♠ for three players and A♣ too for four.",
    "taiwan": "From Taiwan, for four. Red cards and A♠ score, and the two red fives pay a bonus.",
    "taiwan-280": "As taiwan, but A♣ scores too and the bonus is doubled.",
    "red-frog": "From Thailand. Only black cards score, and A♠ is worth 50.",
    "main-merah": "From Indonesia. Only red cards score, and the table opens with 10 or 12 cards.",
    "mini": "A toy game of 8 cards: the aces and nines.",
    "short": "A toy game of 12 cards: the aces, nines and kings.",
}


class Menu:
    """The choices for a new game: built-in agents, presets, and whatever the first game had.

    The page sends only names from these lists, so it can't make us load a path or run code.
    """

    def __init__(self, first: Setup) -> None:
        self._agents = {printable(spec.name): spec for spec in first.against}
        for spec in map(parse_spec, _BUILT_IN):
            self._agents.setdefault(spec.name, spec)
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
            weights = spec.weights(rules.players) or first_weights([spec])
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
        specs = [self._agents[name] for name in against]
        return Setup(specs, self._rules[rules][players], deals, win_by)

    def state(self, setup: Setup) -> dict[str, Any]:
        against = [printable(spec.name) for spec in setup.against]
        chosen = setup._asdict() | {"rules": setup.rules.name, "against": against}
        about = {
            "rules": {name: _PRESETS.get(name, "Your house rules.") for name in self._rules},
            "agents": {name: _BUILT_IN.get(name, "From your command.") for name in self._agents},
        }
        return {"games": self.games, "chosen": chosen, "about": about}


def page_state(session: Session) -> dict[str, Any]:
    """The deal as its opening and its moves, so that the page can show them one by one."""
    view, (_, rules, deals, _) = session.view, session.setup
    bottom = () if view.bottom is None else (view.bottom,)
    pending = () if view.pending is None else (view.pending,)
    seen = sum(view.piles, view.hand + view.table + pending + bottom)
    played = [move.card for move in view.history if move.seat == 0 and not move.flipped]
    return {
        "names": session.names,
        "rules": rules.name,
        "par": rules.par,
        "deal": session.deal_number,
        "deals": deals,
        "values": {card.name: view.value(card) for card in seen},
        "opening": {
            "hand": names_of(sorted([*view.hand, *played])),
            "table": names_of(opening_table(view)),
            "piles": [names_of(pile) for pile in opening_piles(view)],
        },
        "moves": [
            {
                "seat": move.seat,
                "card": move.card.name,
                "flipped": move.flipped,
                "taken": names_of(move.taken),
                "bonus": bonus((move.card, *move.taken), rules),
            }
            for move in view.history
        ],
        "pending": bool(pending),
        "bottom": bottom[0].name if bottom else None,
        "legal": names_of(view.legal),
        "captures": {card.name: names_of(view.matches(card)) for card in view.hand},
        "effects": {card.name: effect(view, card) for card in view.hand},
        "dealOver": session.deal_over,
        "over": session.over,
        "result": session.scores.deal_result() if session.deal_over else None,
        "match": session.scores.match_table() if deals > 1 else None,
        "howToPlay": rules_text(session.setup),
        "warning": session.records.problem,
    }


def page_hint(session: Session) -> dict[str, Any]:
    view, advice = session.view, session.hint()
    labels = {card.name: label for card, label in cost_labels(advice).items()}
    close = "; ≈ means too close to call" * any("≈" in label for label in labels.values())
    return {
        "text": reason(view, advice),
        "legend": f"Blue: points lost by the deal's end{close}.",
        "best": advice.cards[0].card.name,
        "labels": labels,
    }


def page_review(replay: Replay, is_match: bool) -> dict[str, Any]:
    """The costly moves of each deal, the latest deal first."""
    first, last = replay.frames[0].deal, replay.frames[-1].deal
    moves = [
        {
            "deal": frame.deal,
            "move": frame.move,
            "title": frame.costly_title,
            "text": f"You chose {face(frame.chosen)}. {frame.opinion.verdict}",
        }
        for frame in replay.costliest
        if frame.chosen is not None
    ]
    deals = [
        {"title": f"Deal {deal}" * is_match, "moves": [m for m in moves if m["deal"] == deal]}
        for deal in range(last, first - 1, -1)
    ]
    note = f"Only the last {len(deals)} deals are reviewed. " * (first > 1) + replay.explanation
    return {"headline": replay.headline, "deals": deals, "note": note}
