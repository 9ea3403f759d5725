"""Whether a game could have left these cards on the table and in the piles."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from chinese_ten_env import Card, InputError
from chinese_ten_env.core.cards import RANKS, card_names, is_sweep, matching_cards, partner
from chinese_ten_env.core.rules import CompleteRules

# The ranks that match each other: A-9, 2-8, 3-7, 4-6, then 5, 10, J, Q and K, each by itself.
_PAIRED_RANKS = [(rank, partner(rank)) for rank in range(len(RANKS)) if rank < partner(rank)]
_LONE_RANKS = [rank for rank in range(len(RANKS)) if rank == partner(rank)]


def of_ranks(cards: Iterable[Card], *ranks: int) -> list[Card]:
    return sorted(card for card in cards if card.rank in ranks)


def full_sets(cards: Sequence[Card]) -> int:
    """How many of the ranks that can be swept are here with all four cards."""
    return sum(len(of_ranks(cards, rank)) == 4 for rank in _LONE_RANKS)


def check_distinct(places: Mapping[str, Sequence[Card]]) -> None:
    copies = Counter(card for cards in places.values() for card in cards)
    for card, number in copies.items():
        if number > 1:
            where = " and ".join(name for name, cards in places.items() if card in cards)
            raise InputError(f"{card} is given {number} times, in {where}. Give each card once.")


def check_pairs(name: str, taken: Sequence[Card]) -> None:
    """Cards are taken two or four at a time, so they must all pair off."""
    groups = [
        of_ranks(taken, low, high)
        for low, high in _PAIRED_RANKS
        if len(of_ranks(taken, low)) != len(of_ranks(taken, high))
    ]
    groups += [cards for rank in _LONE_RANKS if len(cards := of_ranks(taken, rank)) % 2]
    if groups:
        raise InputError(
            f"The cards in {name} are not matched pairs: {card_names(groups[0])} can't all have "
            "been taken. List both cards of every capture, those worth nothing too."
        )


def check_pick(pending: Card, table: Sequence[Card]) -> None:
    matched = matching_cards(pending, sorted(table))
    if is_sweep(pending, matched):
        raise InputError(f"{pending} sweeps {card_names(matched)}, so there is nothing to pick.")
    if len(matched) < 2:
        raise InputError(
            f"{pending} matches {card_names(matched) or 'no card'} on the table, so there is "
            "nothing to pick. --pending is for a laid card with two or more matches."
        )


def check_table(table: Sequence[Card], taken: Sequence[Card], rules: CompleteRules) -> None:
    """`taken` is every card that has left the table, in matched pairs."""
    dealt = rules.table_size
    # A laid card never stays beside its match, so cards that match must have been dealt there.
    from_the_deal: list[Card] = []
    taken_from_them = 0
    for ranks in [*_PAIRED_RANKS, *((rank,) for rank in _LONE_RANKS)]:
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
    swept = 0 if rules.redeal else full_sets(taken)
    if len(table) + len(taken) // 2 + 2 * swept < dealt:
        raise InputError(
            f"The deal starts with {dealt} cards on the table, which the {len(table)} there now "
            f"and the {len(taken)} taken don't account for. Check --table, --pile and --gone."
        )
