"""A position in plain words, complete enough to be played by someone who never saw the game."""

from collections.abc import Iterable
from typing import Any

from .cards import RANKS, Card, card_names

_HOW_TO_PLAY = """\
A card is a rank (A, 2-9, T for ten, J, Q, K) and a suit (C, D, H, S).
In a turn you play a card from your hand, and then the top card of the stock is flipped for you.
Each of the two takes one matching card from the table, and both go to your pile. A card with no
match stays on the table.
A to 9 match when they add up to ten (A is 1, and 5 matches 5). T, J, Q and K match their own rank.
Suits don't matter for matching. If three of 5, T, J, Q or K lie on the table, the fourth takes all.
The deal ends when the hands are empty. Each player scores the points of the cards in their pile."""


def position_text(view: Any) -> str:
    """`view` is a `View`."""
    names = ["you", *(f"opponent {seat}" for seat in range(1, view.players))]
    sections = {
        "Rules": _rules(view),
        "Scores": _scores(view, names),
        "History": _history(view, names),
        "Position": _position(view, names),
        "Your choice": _choice(view, names),
    }
    return "\n\n".join("\n".join([f"{title}:", *lines]) for title, lines in sections.items())


def _cards(cards: Iterable[Card]) -> str:
    return card_names(cards) or "none"


def _rules(view: Any) -> list[str]:
    rules, by_value = view.rules, dict[int, list[Card]]()
    for card in rules.deck:
        by_value.setdefault(view.value(card), []).append(card)
    worth = [f"{n} for {_cards(cards)}" for n, cards in sorted(by_value.items(), reverse=True) if n]
    ranks = " ".join(RANKS[card.rank] for card in rules.deck[::4])
    lines = [
        f"Chinese Ten for {view.players} players. The deck has four suits of {ranks}.",
        f"Each player is dealt {rules.hand_size} cards, and the table {rules.table_size}.",
        _HOW_TO_PLAY,
        f"Points: {'; '.join(worth)}{'; 0 for the rest' * (0 in by_value)}.",
        f"They add up to {rules.total}. Your aim is to finish far above par, {rules.par:g}.",
    ]
    dealer = "first" if rules.dealer_leads else "last"
    optional = {
        "If a card in your hand can take, you must play such a card.": rules.must_capture,
        "The last player in the order sees the bottom card of the stock.": rules.bottom_card,
        f"Whoever takes 5D and 5H with one card gets {rules.red_five_bonus} points from each "
        "other player.": rules.red_five_bonus,
        "An opening table that could not be cleared is dealt again.": rules.redeal,
        f"The dealer plays {dealer}, and takes four of 5, T, J, Q or K that are all on the opening "
        "table.": rules.table_size >= 4 and not rules.redeal,
        "Of several matches, the one worth most is taken."
        if view._setups["auto_capture"][0]
        else "Of several matches, you pick one.": True,
        f"This is a match of {view.deals} deals, won by the most points in all or, at some "
        "tables, by the most deals above par. "
        + ("The worst scorer" if rules.loser_leads else "The next player")
        + " leads the next deal.": view.deals > 1,
    }
    return lines + [line for line, applies in optional.items() if applies]


def _scores(view: Any, names: list[str]) -> list[str]:
    lines = [f"Deals finished: {view.deals_done} of {view.deals}."] * (view.deals > 1)
    for seat, name in enumerate(names):
        line = f"{name}: {view.points[seat]} points, from the pile {_cards(view.piles[seat])}"
        if view.deals > 1:
            line += f"; {view.total_points[seat]} in the match; deals won: {view.deals_won[seat]}"
        lines.append(line)
    return lines


def _history(view: Any, names: list[str]) -> list[str]:
    lines: list[str] = []
    for move in view.history:
        fate = "awaits a pick" if move.card == view.pending else "stayed on the table"
        lay = f"{move.card}, which {f'took {_cards(move.taken)}' if move.taken else fate}"
        if move.flipped and lines:
            lines[-1] += f", and flipped {lay}"
        else:
            verb = "flipped" if move.flipped else "played"
            lines.append(f"{len(lines) + 1}. {names[move.seat]} {verb} {lay}")
    return lines or ["No card has been played."]


def _position(view: Any, names: list[str]) -> list[str]:
    order = [names[(place - view.place) % view.players] for place in range(view.players)]
    stock = view.rules.stock_size - int(view._game["lays"]) // 2
    lines = [
        f"Order of play: {', '.join(order)}.",
        f"Your hand: {_cards(view.hand)}",
        f"Table: {_cards(view.table)}",
        f"Cards in the stock: {stock}",
        f"Unseen, in the stock or other hands: {_cards(view.unseen)}",
    ]
    lines += [f"Bottom card of the stock: {view.bottom}"] * (view.bottom is not None)
    return lines + [f"Taken by someone: {_cards(view.gone)}"] * bool(view.gone)


def _choice(view: Any, names: list[str]) -> list[str]:
    if view.mover != 0:
        return [
            "None: "
            + ("the game is over." if view.mover is None else f"{names[view.mover]} is to move.")
        ]
    reply = f"Reply with exactly one of: {_cards(view.legal)}"
    if view.pending is not None:
        return [f"Pick the table card that {view.pending} takes.", reply]
    takers = [
        f"{card} matches {_cards(view.matches(card))}" for card in view.legal if view.matches(card)
    ]
    return [f"Play a card. {'; '.join(takers) or 'None of them matches a table card'}.", reply]
