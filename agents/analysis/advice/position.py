"""From a position that a person types to the observation of the player to move."""

from dataclasses import dataclass, replace
from typing import Any

from chinese_ten_env import Game, InputError, View
from chinese_ten_env.core.cards import RANKS, card_names
from chinese_ten_env.core.errors import whole_number
from chinese_ten_env.core.rules import MAX_PLAYERS, CompleteRules, RulesLike, resolve_rules
from chinese_ten_env.core.setups import bonus
from chinese_ten_env.sim.positions import followed, sees_bottom, typed_view

from .counts import check_counts, check_piles, count_lays, count_turns, hand_fits
from .history import Past
from .possible import check_table, of_ranks
from .standing import check_standing
from .typed_cards import TypedCards, check_cards


@dataclass(frozen=True)
class Position:
    """A decision to be made, with what the reader of the advice should know about it."""

    view: View
    rules: CompleteRules
    points_known: bool = True
    """False if cards were taken and nobody said which of them are the mover's."""
    notes: tuple[str, ...] = ()
    piles_known: int = MAX_PLAYERS
    """How many, from the mover's on."""

    def require_scores(self, aim: str) -> None:
        """A win depends on the points so far: the mover's for par, and else everyone's."""
        needed = 1 if aim == "par" else self.rules.players - 1
        if self.piles_known < needed:
            whose = "your pile" if needed == 1 else "each player's pile, yours first,"
            raise InputError(f"The aim {aim} needs the points so far. Give {whose} with --pile.")


def typed_position(
    cards: TypedCards,
    players: int | None = None,
    rules: RulesLike = "standard",
    seat: int | None = None,
) -> Position:
    """The position, if a game can reach it. The players and the seat follow from the counts."""
    check_cards(cards)
    if players is not None:
        return _position(cards, resolve_rules(rules, players), seat, [])
    choices = _rules_by_players(rules)
    fitting, refusals = [], []
    for choice in choices:
        try:
            _position(cards, choice, seat, [])
            fitting.append(choice)
        except InputError as refusal:
            refusals.append((not hand_fits(cards, choice), choice.players, str(refusal)))
    if not fitting:
        wrong_counts, _, reason = min(refusals)
        others = " No other number of players fits either." if len(choices) > 1 else ""
        raise InputError(reason + (others if wrong_counts else ""))
    numbers = " or ".join(str(choice.players) for choice in fitting)
    if len(fitting) > 1 and fitting[0].players != 2:
        raise InputError(f"This position fits {numbers} players. Say which with --players.")
    notes = [f"These cards fit {numbers} players. If you are not 2, give --players."]
    return _position(cards, fitting[0], seat, notes if len(fitting) > 1 else [])


def _rules_by_players(rules: RulesLike) -> list[CompleteRules]:
    choices, refusals = [], []
    for players in range(2, MAX_PLAYERS + 1):
        try:
            choices.append(resolve_rules(rules, players))
        except InputError as refusal:
            refusals.append(refusal)
    if not choices:
        raise refusals[0]
    return choices


def _position(
    cards: TypedCards, rules: CompleteRules, seat: int | None, notes: list[str]
) -> Position:
    players = rules.players
    singles = [card for card in (cards.pending, cards.bottom) if card is not None]
    laid = (*cards.past.opening, *cards.past.lays) if cards.past else cards.taken
    if foreign := {*cards.hand, *cards.table, *laid, *singles} - set(rules.deck):
        raise InputError(
            f"This deck has only the ranks {' '.join(rules.ranks)}, so no "
            f"{card_names(sorted(foreign))}. Check the cards, or --rules."
        )
    check_counts(cards, rules)
    check_standing(cards.standing, rules)
    place, past = count_turns(cards, rules) % players, None
    if cards.past:
        cards, past = _followed(cards, cards.past, rules, place)
    check_table(cards.table, cards.taken, rules)
    if seat is not None and whole_number("seat", seat, 0, players - 1) != place:
        raise InputError(
            f"With {players} players and {count_lays(cards, rules)} cards laid it is seat "
            f"{place}'s turn, not seat {seat}'s (seat 0 leads). Check the cards, or leave out "
            "--seat."
        )
    check_piles(cards, rules, place)

    lays, taker = count_lays(cards, rules), None if past else _bonus_taker(cards, rules, notes)
    if cards.bottom is not None and not sees_bottom(rules, lays, place):
        raise InputError(
            "Only the last seat sees the bottom card, under rules such as taiwan, and only "
            f"while it is in the stock. You are seat {place} under {rules.name}: drop --bottom."
        )
    if cards.bottom is None and sees_bottom(rules, lays, place):
        notes.append("Your seat may see the bottom card. Without --bottom it counts as unseen.")
    known: dict[str, Any] = vars(cards) | {"past": past, "bonus_taker": taker}
    view = typed_view(rules, lays, place, **known)
    piles = len(cards.piles) if cards.gone else players
    return Position(view, rules, piles > 0, tuple(notes), piles)


def _followed(
    cards: TypedCards, past: Past, rules: CompleteRules, place: int
) -> tuple[TypedCards, Game]:
    """With the table and the piles that the history leaves."""
    if len(past.opening) != rules.table_size:
        raise InputError(
            f"The deal starts with {rules.table_size} cards on the table, not "
            f"{len(past.opening)}. Check --opening."
        )
    pending = [] if cards.pending is None else [cards.pending]
    game, table, piles = followed(
        rules, past.opening, [*past.lays, *pending], past.picks, bool(pending), {place: cards.hand}
    )
    if cards.table and set(cards.table) != set(table):
        raise InputError(
            f"This history leaves {card_names(table) or 'nothing'} on the table, not "
            f"{card_names(cards.table)}. Check it, or drop --table."
        )
    return replace(cards, table=table, piles=(*piles[place:], *piles[:place])), game


def _bonus_taker(cards: TypedCards, rules: CompleteRules, notes: list[str]) -> int | None:
    """Whose pile shows that the red fives were taken together."""
    for after, pile in enumerate((*cards.piles, cards.gone)):
        fives = of_ranks(pile, RANKS.index("5"))
        if bonus(fives, rules):
            if len(fives) == 2 and after < len(cards.piles):
                return after
            notes.append("The margins leave out any red-five bonus that has been paid.")
    return None
