"""Whose turn the numbers of typed cards make it, and whether they fit a turn at all."""

from chinese_ten_env import InputError
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.setups import dealer_place

from .possible import full_sets
from .typed_cards import TypedCards


def count_lays(cards: TypedCards, rules: CompleteRules) -> int:
    """Each card face up, but for the opening table, was played or flipped."""
    if cards.past:
        return len(cards.past.lays) + (cards.pending is not None)
    face_up = len(cards.table) + len(cards.taken) + (cards.pending is not None)
    return face_up - rules.table_size


def count_turns(cards: TypedCards, rules: CompleteRules) -> int:
    """The turns finished."""
    return (count_lays(cards, rules) - (cards.pending is not None)) // 2


def hand_fits(cards: TypedCards, rules: CompleteRules) -> bool:
    played = count_turns(cards, rules) // rules.players + (cards.pending is not None)
    whole_turns = cards.pending is not None or count_lays(cards, rules) % 2 == 0
    fits = len(cards.hand) == rules.hand_size - played
    return count_turns(cards, rules) >= 0 and whole_turns and fits


def check_counts(cards: TypedCards, rules: CompleteRules) -> None:
    if hand_fits(cards, rules):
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


def check_piles(cards: TypedCards, rules: CompleteRules, place: int) -> None:
    players = rules.players
    if len(cards.piles) > players:
        raise InputError(f"{players} players have {players} piles, not {len(cards.piles)}.")
    if cards.gone and len(cards.piles) == players:
        raise InputError("Every player's pile is given, so no other card is gone. Drop --gone.")
    finished_lays = count_lays(cards, rules) - (cards.pending is not None)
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
