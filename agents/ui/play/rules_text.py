"""How to play, under the rules in force."""

from itertools import groupby

from chinese_ten_env import Card
from chinese_ten_env.core.cards import partner
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.rendering.words import faces, listed, points_text, rank_face

from .session import Setup


def rules_text(setup: Setup) -> list[str]:
    """As paragraphs."""
    _, rules, deals, win_by = setup
    ranks = sorted({card.rank for card in rules.deck})
    own = [rank for rank in ranks if partner(rank) == rank]
    short = f"The deck has only the ranks {_ranks(ranks, 'and')}. " * rules.is_short
    forced = " If a card in your hand can take, you must play such a card." * rules.must_capture
    paragraphs = [
        "The aim is to take scoring cards from the table, by matching them with your own. You win "
        "the deal with more points than par. Par is an equal share of all the points, and here it "
        f"is {points_text(rules.par)}.",
        f"{short}Each player gets {rules.hand_size} cards. On your turn, play one. Then the top of "
        "the stock is flipped for you. Each of the two takes a matching card from the table, and "
        f"both go to your pile; with no match it stays there.{forced}",
        _matching(ranks, own),
        f"Cards that score: {_values(rules)}. They add up to {rules.total}.",
        "The deal ends when the hands are empty. Your margin is your points less par.",
    ]
    if rules.red_five_bonus:
        paragraphs.append(
            "The red fives: whoever takes 5♦ and 5♥ together, in one capture, gets "
            f"{rules.red_five_bonus} points from each other player."
        )
    if rules.bottom_card:
        paragraphs.append(
            "The last player in the order sees the stock's bottom card, and flips it at the end."
        )
    if own and rules.table_size >= 4 and not rules.redeal:
        paragraphs.append(
            f"If all four cards of {_ranks(own, 'or')} are on the opening table, they go to the "
            f"dealer, who plays {'first' if rules.dealer_leads else 'last'}."
        )
    if deals > 1:
        aim = "points in all" if win_by == "points" else "deals above par"
        leader = "The worst scorer" if rules.loser_leads else "The next player"
        paragraphs.append(
            f"The match is {deals} deals, won by the most {aim}. {leader} leads each new deal."
        )
    return paragraphs


def _matching(ranks: list[int], own: list[int]) -> str:
    """`own` are the ranks that match themselves."""
    pairs = [f"{rank_face(r)} and {rank_face(partner(r))}" for r in ranks if r < partner(r)]
    text = f"Cards match when they add up to ten: {', '.join(pairs)}. " if pairs else ""
    if own:
        text += (
            f"Any {_ranks(own, 'or')} matches its own rank, and "
            "when three of a rank lie on the table, the fourth sweeps all three. "
        )
    return f"{text}Suits don't matter. With several matches, you pick one."


def _values(rules: CompleteRules) -> str:
    values = {Card(name): value for name, value in rules.values.items()}
    scoring = sorted((card for card in rules.deck if values[card]), key=lambda card: -values[card])
    groups = groupby(scoring, values.__getitem__)
    return "; ".join(f"{value} for {faces(cards)}" for value, cards in groups)


def _ranks(ranks: list[int], joint: str) -> str:
    return listed(map(rank_face, ranks), joint)
