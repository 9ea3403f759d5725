"""Advice in words, for every front end."""

from chinese_ten_env import Card, View
from chinese_ten_env.core.cards import SUIT_SYMBOLS
from chinese_ten_env.rendering.words import OTHER, face, faces, listed, take_text

from ...players.search import plays_alike
from .estimates import Advice, CardAdvice
from .grounds import Choice, counted_points, grounds
from .position import Position

_ROOM = 230
"""The characters of a reason that a phone has room for."""
_SMALLEST_GAP, _SMALLEST_WIN_GAP = 0.05, 0.001
"""Smaller gaps may vanish in the printed figures."""


def position_lines(position: Position) -> list[str]:
    view, rules = position.view, position.rules
    task = "play" if view.pending is None else f"pick a match for {face(view.pending)}"
    deal = f", deal {view.deals_done + 1} of {view.deals}" if view.deals > 1 else ""
    seat = f"the player in place {view.place}" if deal else f"seat {view.place}"
    points = f"{view.points[0]} points" if position.piles_known else "points unknown"
    return [
        f"{view.players} players, {rules.name}{deal}: {seat} to {task}.",
        f"Hand:  {faces(view.hand) or 'empty'}",
        f"Table: {faces(view.table) or 'empty'}",
        f"Pile:  {points}, par {rules.par:.4g}",
    ]


def effect(view: View, card: Card) -> str:
    """What playing a card would do at once."""
    return take_text(card, view.matches(card), OTHER)


def holding_text(who: str, chances: dict[str, float]) -> str:
    """A hand's likeliest cards. Only a certain one is given 100%."""
    shown = {name: p if p > 1 - 1e-9 else min(p, 0.99) for name, p in chances.items()}
    cards = ", ".join(f"{face(Card(name))} {p:.0%}" for name, p in shown.items())
    return f"{who} most likely holds {cards or 'no card'}."


def cost_labels(advice: Advice) -> dict[Card, str]:
    """Each card's cost against the best. ≈ marks a cost that is within the noise."""
    return {
        row.card: f"{'≈' if row.gap.interval[1] >= 0 else '−'}{-row.gap.mean:z.1f}"
        if any(row.gap)
        else "best"
        for row in advice.cards
    }


def reason(view: View, advice: Advice) -> str:
    """What the best card does, and why it beats the next best.

    A reader also wants to know why a larger capture is worse. If the best two are too close to
    call, the best is compared with the largest capture instead.
    """
    best = Choice(view, advice.cards[0].card, advice.threats)
    rows = [row for row in advice.cards if not plays_alike(view, row.card, best.card)]
    advised = f"{'Play' if view.pending is None else 'Take'} {best.name}"
    if len(advice.cards) == 1:
        return f"{advised}: it is the only legal card."
    if not rows:
        twins = listed((face(row.card) for row in advice.cards[1:]), "or")
        return f"{advised}: {_outcome(best)}. {twins} would do just the same."
    rivals = [Choice(view, row.card, advice.threats) for row in rows]
    rival, largest = rivals[0], max(rivals, key=lambda each: each.points)
    is_tempting = largest.points > best.points and not _is_close(advice.of(largest.card))
    if is_tempting and _is_close(rows[0]):
        advised, rival = f"{advised} ({rival.name} is about as good)", largest
    text = _argued(advised, advice, best, rival)
    if is_tempting and rival is not largest and not advice.cards[0].win:
        second = _argued(advised, advice, best, largest).removeprefix(_start(advised, best))
        text += second * (len(text + second) <= _ROOM)
    return text


def reason_against(view: View, advice: Advice, chosen: Card) -> str:
    """Why the best card beats the one that was chosen."""
    best, rival = (Choice(view, card, advice.threats) for card in (advice.cards[0].card, chosen))
    return _argued(f"Better was {best.name}", advice, best, rival)


def _outcome(choice: Choice) -> str:
    if not choice.taken:
        return "it stays on the table"
    points = counted_points(choice.points)
    points += " with the red-five bonus" * bool(choice.bonus_with(*choice.taken))
    if choice.view.pending is not None:
        return f"with {face(choice.laid)} it scores {points}"
    return f"it {'sweeps' if len(choice.taken) > 1 else 'takes'} {faces(choice.taken)} for {points}"


def _start(advised: str, best: Choice) -> str:
    return f"{advised}: {_outcome(best)}."


def _argued(advised: str, advice: Advice, best: Choice, rival: Choice) -> str:
    """What the best card does, how the two compare, and as many grounds as the lead deserves."""
    text, row = _start(advised, best), advice.of(rival.card)
    if not any(row.gap) and not any(row.win_gap or ()):
        return f"{text} {rival.name} did just as well in the playouts."
    text += f" {_verdict(advice.cards[0], row)}{_points_now(best, rival)}."
    if row.gap.mean >= _SMALLEST_GAP:  # Only an aim gives up points.
        text += f" The price is {row.gap.mean:.1f} points on average."
    found, takes_more = grounds(best, rival), best.points > rival.points
    if _is_close(row):
        found = [] if takes_more else found[:1]
        found = [f"In favour of {best.name}: {_lower_first(each)}" for each in found]
    elif not found and not takes_more:
        return f"{text} No visible fact decides: the lead shows only in the playouts."
    elif not takes_more:  # A clear lead gets one ground, whatever its length.
        text += f" {found.pop(0)}"
    return f"{text} {found[0]}" if found and len(text) + len(found[0]) < _ROOM else text


def _is_close(row: CardAdvice) -> bool:
    if row.win_gap and any(row.win_gap):
        return row.win_gap.interval[1] >= 0 or row.win_gap.mean > -_SMALLEST_WIN_GAP
    return row.gap.interval[1] >= 0 or row.gap.mean > -_SMALLEST_GAP


def _verdict(best: CardAdvice, rival: CardAdvice) -> str:
    name, is_close = face(rival.card), _is_close(rival)
    if best.win and rival.win and any(rival.win_gap or ()):
        against = f"{'too close to call ' * is_close}against {rival.win.mean:.1%} for {name}"
        return f"It wins {best.win.mean:.1%} of the time, {against}"
    start = "It wins as often, and" if best.win else "It"
    if is_close:
        return f"{start} is too close to call against {name}"
    return f"{start} is {-rival.gap.mean:.1f} points ahead of {name}"


def _points_now(best: Choice, rival: Choice) -> str:
    """A clause about the rival: a ground if it takes less, and a concession if it takes more."""
    if rival.points > best.points:
        return f", though {rival.name} scores {rival.points} now"
    if rival.points == best.points:
        return ""
    if rival.points:
        return f", which scores only {rival.points}"
    return ", which scores nothing" if rival.taken else ", which takes nothing"


def _lower_first(sentence: str) -> str:
    """A card keeps its capital."""
    return sentence if sentence[1] in SUIT_SYMBOLS else sentence[0].lower() + sentence[1:]
