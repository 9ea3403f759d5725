"""From a position that a person types to the observation of the player to move."""

from dataclasses import dataclass, replace
from typing import Any

from chinese_ten_env import Card, Game, InputError, View
from chinese_ten_env.core.cards import RANKS, card_names, parse_cards
from chinese_ten_env.core.errors import whole_number
from chinese_ten_env.core.facts import bonus, dealer_place
from chinese_ten_env.core.rules import MAX_PLAYERS, CompleteRules, RulesLike, resolve_rules
from chinese_ten_env.sim.positions import Standing, followed, sees_bottom, typed_view

from .history import Past
from .possible import check_distinct, check_pairs, check_pick, check_table, full_sets, of_ranks
from .standing import check_standing

Cards = tuple[Card, ...]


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


@dataclass(frozen=True)
class TypedCards:
    """The cards that a person can see. `piles` starts with their own, in the order of play."""

    hand: Cards
    table: Cards
    piles: tuple[Cards, ...] = ()
    gone: Cards = ()
    pending: Card | None = None
    bottom: Card | None = None
    past: Past | None = None
    """If it is given, the table and the piles follow from it."""
    standing: Standing = Standing()  # noqa: RUF009

    @property
    def taken(self) -> Cards:
        return sum(self.piles, self.gone)


def read_cards(option: str, text: str) -> Cards:
    try:
        return parse_cards(text)
    except InputError as error:
        raise InputError(f"{option}: {error}") from None


def read_card(option: str, text: str | None) -> Card | None:
    cards = read_cards(option, text or "")
    if len(cards) > 1:
        raise InputError(f"{option} takes one card, not {len(cards)}.")
    return cards[0] if cards else None


def typed_position(
    cards: TypedCards,
    players: int | None = None,
    rules: RulesLike = "standard",
    seat: int | None = None,
) -> Position:
    """The position, if a game can reach it. The players and the seat follow from the counts."""
    _check_cards(cards)
    if players is not None:
        return _position(cards, resolve_rules(rules, players), seat, [])
    choices = _rules_by_players(rules)
    fitting, refusals = [], []
    for choice in choices:
        try:
            _position(cards, choice, seat, [])
            fitting.append(choice)
        except InputError as refusal:
            refusals.append((not _hand_fits(cards, choice), choice.players, str(refusal)))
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


def _check_cards(cards: TypedCards) -> None:
    """The checks that hold under all rules."""
    taken = {f"--pile number {n}": pile for n, pile in enumerate(cards.piles, 1)}
    taken["--gone"] = cards.gone
    laid = {"--table": cards.table, **taken}
    if cards.past:
        if cards.piles or cards.gone:
            raise InputError("The piles follow from the history. Drop --pile and --gone.")
        if len(cards.past.lays) % 2 and cards.pending is None:
            raise InputError(
                f"The history has an odd number of cards, {len(cards.past.lays)}. Give two for "
                "each turn: the card played and the card flipped."
            )
        laid = {"--opening": cards.past.opening, "--history": cards.past.lays}
    singles = {"--pending": cards.pending, "--bottom": cards.bottom}
    check_distinct(
        {"--hand": cards.hand, **laid}
        | {name: [card] for name, card in singles.items() if card is not None}
    )
    for name, pile in taken.items():
        check_pairs(name, pile)
    if cards.pending is not None and not cards.past:
        check_pick(cards.pending, cards.table)
    elif cards.pending is None and not cards.hand:
        raise InputError("The hand is empty, so there is nothing to choose. Give --hand.")


def _lays(cards: TypedCards, rules: CompleteRules) -> int:
    """Each card face up, but for the opening table, was played or flipped."""
    if cards.past:
        return len(cards.past.lays) + (cards.pending is not None)
    face_up = len(cards.table) + len(cards.taken) + (cards.pending is not None)
    return face_up - rules.table_size


def _turn(cards: TypedCards, rules: CompleteRules) -> int:
    """The turns finished."""
    return (_lays(cards, rules) - (cards.pending is not None)) // 2


def _hand_fits(cards: TypedCards, rules: CompleteRules) -> bool:
    played = _turn(cards, rules) // rules.players + (cards.pending is not None)
    whole_turns = cards.pending is not None or _lays(cards, rules) % 2 == 0
    fits = len(cards.hand) == rules.hand_size - played
    return _turn(cards, rules) >= 0 and whole_turns and fits


def _check_counts(cards: TypedCards, rules: CompleteRules) -> None:
    if _hand_fits(cards, rules):
        return
    players, picking = rules.players, cards.pending is not None
    rounds = rules.hand_size - len(cards.hand) - picking
    if rounds < 0:
        raise InputError(
            f"With {players} players a hand starts with {rules.hand_size} cards"
            f"{', and you have played one' if picking else ''}, so it can't hold "
            f"{len(cards.hand)}. Check --hand."
        )
    if cards.past:
        raise InputError(
            f"The counts don't fit: with {players} players and {len(cards.hand)} in your hand, the "
            f"history has {2 * players * rounds} to {2 * players * (rounds + 1) - 2 + picking} "
            f"cards, two for each turn, and not {len(cards.past.lays)}. Check --hand, and give "
            "each card played and flipped."
        )
    least = rules.table_size + 2 * players * rounds
    counts = [str(least + 2 * place) for place in range(players)]
    expected = f"{', '.join(counts[:-1])} or {counts[-1]} (by seat)"
    if picking:
        expected = f"{least} to {least + 2 * players - 1}"
    raise InputError(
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
    finished_lays = _lays(cards, rules) - (cards.pending is not None)
    dealer = dealer_place(rules)
    for after, pile in enumerate(cards.piles):
        owner = (place + after) % players
        lays = sum(lay // 2 % players == owner for lay in range(finished_lays))
        extra = (4 if owner == dealer else 2 * min(lays, 1)) if full_sets(pile) else 0
        if len(pile) > 2 * lays + extra:
            raise InputError(
                f"--pile number {after + 1} has {len(pile)} cards, but seat {owner} has laid only "
                f"{lays}. Give your own pile first, then the others in the order of play."
            )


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
    _check_counts(cards, rules)
    check_standing(cards.standing, rules)
    place, past = _turn(cards, rules) % players, None
    if cards.past:
        cards, past = _followed(cards, cards.past, rules, place)
    check_table(cards.table, cards.taken, rules)
    if seat is not None and whole_number("seat", seat, 0, players - 1) != place:
        raise InputError(
            f"With {players} players and {_lays(cards, rules)} cards laid it is seat {place}'s "
            f"turn, not seat {seat}'s (seat 0 leads). Check the cards, or leave out --seat."
        )
    _check_piles(cards, rules, place)

    lays, taker = _lays(cards, rules), None if past else _bonus_taker(cards, rules, notes)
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
