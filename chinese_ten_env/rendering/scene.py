"""`Scene`: what is shown of a game, and its text. It has no hidden card, so none can leak."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..core.cards import DECK, Card, card_names
from ..core.errors import whole_number
from ..core.setups import dealer_place
from ..core.view import Move, View
from ..engine.state import NOBODY
from ..sim.game import Game
from .words import PAST, move_text, points_text


@dataclass(frozen=True)
class Seat:
    name: str
    hand: tuple[Card, ...] | None
    """None if hidden."""
    hand_size: int
    pile: tuple[Card, ...]
    """The most valuable card first."""
    points: int
    """In this deal."""
    is_dealer: bool
    standing: str
    """The match so far; empty for a single deal."""


@dataclass(frozen=True)
class Scene:
    title: str
    status: str
    viewer: int | None
    mover: int | None
    seats: tuple[Seat, ...]
    table: tuple[Card, ...]
    stock: tuple[Card, ...] | None
    """Top first; None if hidden."""
    stock_size: int
    bottom: Card | None
    """The stock's bottom card, in the view of the seat that has seen it."""
    pending: Card | None
    picks: tuple[Card, ...]
    """The table cards that the pending card may take."""
    turns: tuple[tuple[Move, ...], ...]
    """The last round, oldest first. A turn is a play and, once it is made, the flip."""
    par: float
    values: tuple[int, ...]
    margins: tuple[float, ...] | None
    """Once the deal is played out: this deal's or, at the end of a match, the match's."""
    deals_won: tuple[int, ...] | None
    """At the end of a match that is won by deals."""


def scene_of(
    game: Game, seat: int | None = None, names: Sequence[str] | None = None, win_by: str = "points"
) -> Scene:
    """The game as `seat` sees it, or with all cards shown."""
    players, state = game.players, game._games[0]
    if seat is not None:
        seat = whole_number("seat", seat, 0, players - 1)
    names = names or [f"player_{other}" for other in range(players)]
    # Seat 0's view numbers the seats as the game does. Only its public part is read.
    public = game.view(0)
    values = tuple(public.value(card) for card in DECK)
    dealer = (int(state["leader"]) + dealer_place(game.rules)) % players
    is_match = public.deals > 1
    seats = tuple(
        Seat(
            name=names[other],
            hand=hand if seat in (None, other) else None,
            hand_size=len(hand),
            pile=tuple(sorted(public.piles[other], key=lambda card: -values[card])),
            points=public.points[other],
            is_dealer=other == dealer,
            standing=f"match {game.points[other]}, won {public.deals_won[other]}" * is_match,
        )
        for other, hand in enumerate(game.hands)
    )

    played_out = game.done and state["forfeiter"] == NOBODY
    margins, last_deal = None, public.deals_done == public.deals
    if played_out:
        margins = game.result() if last_deal else tuple(map(game.rules.margin, public.points))
    deal = public.deals_done + (not played_out)
    progress = f", deal {deal} of {public.deals}" if is_match else ""
    turns = [public.history[lay : lay + 2] for lay in range(0, len(public.history), 2)]
    return Scene(
        title=f"Chinese Ten, {game.rules.name}{progress}",
        status=_status(game, public, names, margins),
        viewer=seat,
        mover=game.mover,
        seats=seats,
        table=game.table,
        stock=game.stock if seat is None else None,
        stock_size=len(game.stock),
        bottom=None if seat is None else game.view(seat).bottom,
        pending=public.pending,
        picks=() if public.pending is None else game.legal_actions(),
        turns=tuple(turns[-players:]),
        par=game.rules.par,
        values=values,
        margins=margins,
        deals_won=public.deals_won if last_deal and win_by == "deals" else None,
    )


def _status(game: Game, public: View, names: Sequence[str], margins: Sequence[float] | None) -> str:
    if game.mover is not None:
        task = "to play" if public.pending is None else "to pick a card to take"
        return f"{names[game.mover]} {task}"
    if margins is None:
        return f"Game over: {names[int(game._games['forfeiter'][0])]} forfeits"
    over = "Match over" if 1 < public.deals == public.deals_done else "Deal over"
    winners = [name for name, margin in zip(names, margins, strict=True) if margin > 0]
    return f"{over}: {', '.join(winners)} above par" if winners else f"{over}: all at par"


def scene_text(scene: Scene) -> str:
    lines = [scene.title]
    for number, seat in enumerate(scene.seats):
        facts = [f"{seat.points} points, par {points_text(scene.par)}", seat.standing]
        if scene.margins:
            facts.append(f"margin {points_text(scene.margins[number], signed=True)}")
        marker = ">" if number == scene.mover else " "
        dealer = " (dealer)" if seat.is_dealer else ""
        lines += [
            f"{marker} {seat.name}{dealer}: {'; '.join(filter(None, facts))}",
            f"    hand: {_cards(seat.hand, seat.hand_size)}",
            f"    pile: {_cards(seat.pile)}",
        ]
    bottom = "" if scene.bottom is None else f", bottom card {scene.bottom}"
    lines.append(f"stock: {_cards(scene.stock, scene.stock_size)}{bottom}")
    lines.append(f"table: {_cards(scene.table)}")
    for turn in scene.turns:
        moves = "; ".join(move_text(move, PAST, ", ", str) for move in turn)
        waits = ", which awaits a pick" if turn[-1].card == scene.pending else ""
        lines.append(f"{scene.seats[turn[0].seat].name} {moves}{waits}")
    lines.append(f"{scene.status}: {card_names(scene.picks)}" if scene.picks else scene.status)
    return "\n".join(lines)


def _cards(cards: Sequence[Card] | None, hidden: int = 0) -> str:
    if cards is None and hidden:
        return "1 card" if hidden == 1 else f"{hidden} cards"
    return card_names(cards or ()) or "-"
