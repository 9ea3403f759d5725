"""The position to advise on: from typed cards that a game could reach, or from a record."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from chinese_ten_env import Card, Game, InputError, View
from chinese_ten_env.core.cards import RANKS, card_names
from chinese_ten_env.core.errors import brief, whole_number
from chinese_ten_env.core.rules import MAX_PLAYERS, CompleteRules, RulesLike, resolve_rules
from chinese_ten_env.core.setups import bonus, dealer_place
from chinese_ten_env.records import read_record
from chinese_ten_env.sim.positions import game_from_history, sees_bottom, typed_view

from .typed import MATCHING_RANKS, History, TypedCards, of_ranks


class Position(NamedTuple):
    view: View
    rules: CompleteRules
    piles_known: int = MAX_PLAYERS
    """Counted from the mover's. With 0, the mover's points so far are unknown."""
    notes: tuple[str, ...] = ()
    chosen: Card | None = None
    """In a record, the card that was chosen here."""


def recorded_position(path: str | os.PathLike[str], game: int, move: int | None) -> Position:
    """The position before `move`, from 1. The default is an unfinished game's next move."""
    record = read_record(path, game)
    moves = [*record.actions, None] if record.result is None else record.actions
    if move is None and record.result is not None:
        raise InputError(f"Game {game} is finished. Choose a --move from 1 to {len(moves)}.")
    made = whole_number("--move", len(moves) if move is None else move, 1, len(moves)) - 1
    return Position(record.game_at(made).view(), record.rules, chosen=moves[made])


def typed_position(
    cards: TypedCards, players: int | None, rules: RulesLike, seat: int | None = None
) -> Position:
    """Without `players`, their number follows from the numbers of cards, as the seat does."""
    choices = []
    for number in range(2, MAX_PLAYERS + 1) if players is None else ():
        with suppress(InputError):
            choices.append(resolve_rules(rules, number))
    if len(choices) < 2:  # With no choice, this raises the fault in the rules.
        only = choices[0] if choices else resolve_rules(rules, 2 if players is None else players)
        return _position(cards, only, seat)
    fitting, refusals = [], []
    for choice in choices:
        try:
            fitting.append(_position(cards, choice, seat))
        except InputError as refusal:
            refusals.append((not _counts_fit(cards, choice), choice.players, str(refusal)))
    if not fitting:
        wrong_counts, _, reason = min(refusals)
        raise InputError(reason + " No other number of players fits either." * wrong_counts)
    if len(fitting) == 1:
        return fitting[0]
    numbers = " or ".join(str(position.rules.players) for position in fitting)
    if fitting[0].rules.players != 2:
        raise InputError(f"This position fits {numbers} players. Say which with --players.")
    note = f"These cards fit {numbers} players. If you are not 2, give --players."
    return fitting[0]._replace(notes=(note, *fitting[0].notes))


def _position(cards: TypedCards, rules: CompleteRules, seat: int | None) -> Position:
    players, history, notes = rules.players, cards.history, list[str]()
    singles = [card for card in (cards.pending, cards.bottom) if card is not None]
    laid = (*history.opening, *history.lays) if history else cards.taken
    if foreign := {*cards.hand, *cards.table, *laid, *singles} - set(rules.deck):
        raise InputError(
            f"This deck has only the ranks {' '.join(rules.ranks)}, so no "
            f"{card_names(sorted(foreign))}. Check the cards, or --rules."
        )
    if not _counts_fit(cards, rules):
        raise _wrong_counts(cards, rules)
    for points in cards.standing.earlier:
        is_possible = min(points, default=0) >= -rules.red_five_bonus and sum(points) == rules.total
        if len(points) != players or not is_possible:
            raise InputError(
                f"--earlier takes the points of all {players} players in one deal, yours "
                f"first, and they add up to {rules.total}. {brief(points)} does not fit."
            )
    finished = _finished_lays(cards, rules)
    lays, place, past = finished + (cards.pending is not None), finished // 2 % players, None
    if history:
        cards, past = _replayed(cards, history, rules, place)
    _check_table(cards.table, cards.taken, rules)
    if seat is not None and whole_number("seat", seat, 0, players - 1) != place:
        raise InputError(
            f"With {players} players and {lays} cards laid it is seat {place}'s turn, not seat "
            f"{seat}'s (seat 0 leads). Check the cards, or leave out --seat."
        )
    _check_piles(cards, rules, place)

    taker = None if past else _bonus_taker(cards, rules, notes)
    if cards.bottom is not None and not sees_bottom(rules, lays, place):
        raise InputError(
            "Only the last seat sees the bottom card, under rules such as taiwan, and only "
            f"while it is in the stock. You are seat {place} under {rules.name}: drop --bottom."
        )
    if cards.bottom is None and sees_bottom(rules, lays, place):
        notes.append("Your seat may see the bottom card. Without --bottom it counts as unseen.")
    known: dict[str, Any] = cards._asdict()
    del known["history"]
    view = typed_view(rules, lays, place, **known, past=past, bonus_taker=taker)
    return Position(view, rules, len(cards.piles) if cards.gone else players, tuple(notes))


def _finished_lays(cards: TypedCards, rules: CompleteRules) -> int:
    """The cards played or flipped, less a pending one: all that are face up, less the opening."""
    if cards.history:
        return len(cards.history.lays)
    return len(cards.table) + len(cards.taken) - rules.table_size


def _counts_fit(cards: TypedCards, rules: CompleteRules) -> bool:
    lays, picking = _finished_lays(cards, rules), cards.pending is not None
    played = lays // 2 // rules.players + picking
    return lays >= 0 and (picking or lays % 2 == 0) and len(cards.hand) == rules.hand_size - played


def _wrong_counts(cards: TypedCards, rules: CompleteRules) -> InputError:
    players, picking = rules.players, cards.pending is not None
    rounds = rules.hand_size - len(cards.hand) - picking
    if rounds < 0:
        return InputError(
            f"With {players} players a hand starts with {rules.hand_size} cards"
            f"{', and you have played one' if picking else ''}, so it can't hold "
            f"{len(cards.hand)}. Check --hand."
        )
    if cards.history:
        return InputError(
            f"The counts don't fit: with {players} players and {len(cards.hand)} in your hand, the "
            f"history has {2 * players * rounds} to {2 * players * (rounds + 1) - 2 + picking} "
            f"cards, two for each turn, and not {len(cards.history.lays)}. Check --hand, and give "
            "each card played and flipped."
        )
    least = rules.table_size + 2 * players * rounds
    counts = [str(least + 2 * place) for place in range(players)]
    expected = f"{', '.join(counts[:-1])} or {counts[-1]} (by seat)"
    if picking:
        expected = f"{least} to {least + 2 * players - 1}"
    return InputError(
        f"The counts don't fit: with {players} players and {len(cards.hand)} in your hand, the "
        f"table and the cards taken come to {expected}, not {len(cards.table) + len(cards.taken)}. "
        "Check --hand and --table, and give every card taken with --pile or --gone."
    )


def _check_piles(cards: TypedCards, rules: CompleteRules, place: int) -> None:
    players = rules.players
    if len(cards.piles) > players:
        raise InputError(f"{players} players have {players} piles, not {len(cards.piles)}.")
    if cards.gone and len(cards.piles) == players:
        raise InputError("Every player's pile is given, so no other card is gone. Drop --gone.")
    for after, pile in enumerate(cards.piles):
        owner = (place + after) % players
        lays = sum(lay // 2 % players == owner for lay in range(_finished_lays(cards, rules)))
        # A lay takes one card. A sweep takes two more, and the dealer may have been given four.
        extra = 4 if owner == dealer_place(rules) else 2 * min(lays, 1)
        if len(pile) > 2 * lays + extra * bool(_full_sets(pile)):
            raise InputError(
                f"--pile number {after + 1} has {len(pile)} cards, but seat {owner} has laid only "
                f"{lays}. Give your own pile first, then the others in the order of play."
            )


def _check_table(table: Sequence[Card], taken: Sequence[Card], rules: CompleteRules) -> None:
    """Whether this table can still clear, and could have come from an opening table."""
    dealt = rules.table_size
    # A laid card never stays beside its match, so cards that match must have been dealt there.
    from_the_deal: list[Card] = []
    taken_from_them = 0
    for ranks in MATCHING_RANKS:
        lying, left = of_ranks(table, *ranks), len(of_ranks(taken, *ranks))
        lone = len(ranks) == 1
        if lone and len(lying) == 4 and not rules.redeal:
            raise InputError(
                f"The dealer takes {card_names(lying)} before the first turn. Move them from "
                "--table to the dealer's --pile, or to --gone."
            )
        to_come = 4 * len(ranks) - left - len(lying)
        if len(lying) > to_come and not (lone and len(lying) == 3 and not rules.redeal):
            raise InputError(
                f"The table can't clear: too few cards are left to take {card_names(lying)}. "
                "Check the table and the cards taken."
            )
        if len(lying) > 1 and {card.rank for card in lying} == set(ranks):
            from_the_deal += lying
            taken_from_them += left // 2
    if len(from_the_deal) + taken_from_them > dealt:
        raise InputError(
            f"{card_names(from_the_deal)} can't all be on the table: a laid card takes its match, "
            f"so this needs an opening table of {len(from_the_deal) + taken_from_them} cards, "
            f"not {dealt}. Check the table."
        )
    swept = 0 if rules.redeal else _full_sets(taken)
    if len(table) + len(taken) // 2 + 2 * swept < dealt:
        raise InputError(
            f"The deal starts with {dealt} cards on the table, which the {len(table)} there now "
            f"and the {len(taken)} taken don't account for. Check --table, --pile and --gone."
        )


def _full_sets(cards: Sequence[Card]) -> int:
    """How many of the ranks that can be swept are here with all four cards."""
    return sum(len(of_ranks(cards, *ranks)) == 4 for ranks in MATCHING_RANKS if len(ranks) == 1)


def _replayed(
    cards: TypedCards, history: History, rules: CompleteRules, place: int
) -> tuple[TypedCards, Game]:
    """The cards with the table and the piles that the history leaves, and the game so far."""
    if len(history.opening) != rules.table_size:
        raise InputError(
            f"The deal starts with {rules.table_size} cards on the table, not "
            f"{len(history.opening)}. Check --opening."
        )
    pending = [] if cards.pending is None else [cards.pending]
    game, table, piles = game_from_history(
        rules,
        history.opening,
        [*history.lays, *pending],
        history.picks,
        bool(pending),
        {place: cards.hand},
    )
    if cards.table and set(cards.table) != set(table):
        raise InputError(
            f"This history leaves {card_names(table) or 'nothing'} on the table, not "
            f"{card_names(cards.table)}. Check it, or drop --table."
        )
    return cards._replace(table=table, piles=(*piles[place:], *piles[:place])), game


def _bonus_taker(cards: TypedCards, rules: CompleteRules, notes: list[str]) -> int | None:
    """Whose pile shows that the red fives were taken together. If that is unclear, add a note."""
    for after, pile in enumerate((*cards.piles, cards.gone)):
        fives = of_ranks(pile, RANKS.index("5"))
        if bonus(fives, rules):
            if len(fives) == 2 and after < len(cards.piles):
                return after
            notes.append("The margins leave out any red-five bonus that has been paid.")
    return None
