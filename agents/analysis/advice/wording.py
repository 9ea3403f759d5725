"""Advice in words, for every front end."""

from chinese_ten_env import Card, View
from chinese_ten_env.core.cards import is_sweep, partner
from chinese_ten_env.core.setups import bonus
from chinese_ten_env.rendering.words import OTHER, face, faces, rank_face, take_text

from ...players.search import plays_alike
from .estimates import Advice, CardAdvice
from .position import Position

# Below these probabilities a card is called fairly safe, and the others probably lack a rank.
_SAFE, _PROBABLY_LACKING = 0.35, 0.25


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
    """What the best card does, and why it beats the obvious card, or else the next best."""
    best = advice.cards[0].card
    others = [row.card for row in advice.cards if not plays_alike(view, row.card, best)]
    if not others:
        why = "it is the only legal card" if len(advice.cards) == 1 else "all your cards play alike"
        return f"{'Play' if view.pending is None else 'Take'} {face(best)}: {why}."
    if view.pending is not None:
        return (
            f"Take {face(best)}, for {_points(_gain(view, view.pending, best))}. "
            "The same cards can take whichever match stays, so leave the one worth less."
        )
    play = f"Play {face(best)}: {_outcome(view, advice, best)}."
    if advice.cards[0].win:
        rival = max(map(advice.of, others), key=lambda row: row.margin.mean)
        return f"{play} {_win_comparison(advice.cards[0], rival)}"
    obvious = max(view.legal, key=lambda card: _greedy_score(view, card))
    other = others[0] if plays_alike(view, obvious, best) else obvious
    return f"{play} {_comparison(view, advice, other)}"


def reason_against(view: View, advice: Advice, chosen: Card) -> str:
    """Why the best card beats the one that was chosen."""
    best = advice.cards[0].card
    if view.pending is not None:
        return f"Taking {face(best)} was better: the same cards can take whichever match stays."
    better = f"Better was {face(best)}: {_outcome(view, advice, best)}."
    return f"{better} {_comparison(view, advice, chosen)}"


def _win_comparison(best: CardAdvice, rival: CardAdvice) -> str:
    assert best.win and rival.win and rival.win_gap  # noqa: PT018
    close = ", which is too close to call" if rival.win_gap.interval[1] >= 0 else ""
    return (
        f"It wins {best.win.mean:.1%} of the time and {face(rival.card)} {rival.win.mean:.1%}"
        f"{close}. On average it scores {abs(rival.gap.mean):.1f} points "
        f"{'less' if rival.gap.mean > 0 else 'more'}."
    )


def _comparison(view: View, advice: Advice, rival: Card) -> str:
    row = advice.of(rival)
    lead = f"It is {-row.gap.mean:.1f} points ahead of {face(rival)}"
    if row.gap.interval[1] >= 0 or row.gap.mean > -0.05:
        lead = f"It is too close to call against {face(rival)}"
    return f"{lead}, {_drawback(view, advice, rival)}."


def _outcome(view: View, advice: Advice, card: Card) -> str:
    if taken := _taken(view, card):
        verb = "sweeps" if len(taken) > 1 else "takes"
        return f"it {verb} {faces(taken)} for {_points(_gain(view, card, *taken))}"
    own = [other for other in view.hand if other != card and other.rank == partner(card.rank)]
    later = f", and your {face(own[0])} can take it later" if own else ""
    worthless = "" if view.value(card) else "is worth nothing and "
    return f"it {worthless}stays on the table, where {_risk(view, advice, card)}{later}"


def _drawback(view: View, advice: Advice, rival: Card) -> str:
    """Why `rival` is worse than the best card, as far as the table shows it."""
    best = advice.cards[0].card
    own, theirs = _taken(view, best), _taken(view, rival)
    if own and theirs and own[0].rank == theirs[0].rank:
        return f"which makes the same capture for {_points(_gain(view, rival, *theirs))}"
    if theirs and _chance(advice, theirs[0]) < _SAFE:
        safe = "fairly safe" if _chance(advice, theirs[0]) else "safe"
        return f"as {face(theirs[0])} is {safe} to take later: {_risk(view, advice, theirs[0])}"
    if own:
        gain, risk = _gain(view, rival, *theirs) if theirs else 0, _risk(view, advice, own[0])
        takes = f"takes {_points(gain)} but " if gain else ""
        return f"which {takes}would leave {face(own[0])} on the table, where {risk}"
    if theirs:
        now, risk = _points(_gain(view, rival, *theirs)), _risk(view, advice, theirs[0])
        rank = theirs[0].rank
        highest = max((view.value(card) for card in view.unseen if card.rank == rank), default=0)
        if highest > view.value(theirs[0]):
            kept = f"if kept, it may take {_one_of_rank(rank)} worth {highest}"
            return f"which takes {face(theirs[0])} for {now} now; {kept}"
        return f"which takes {face(theirs[0])} for {now} now; if that waits, {risk}"
    worth = f" with its {_points(view.value(rival))}" if view.value(rival) else ""
    return f"which would stay there{worth}, and {_risk(view, advice, rival)}"


def _chance(advice: Advice, card: Card) -> float:
    return advice.threats.laid[partner(card.rank)]


def _risk(view: View, advice: Advice, card: Card) -> str:
    """Who can take a card that lies on the table, before the mover's next turn."""
    chance, taker = _chance(advice, card), partner(card.rank)
    if not chance:
        return "nobody else can take it this round"
    odds = f"can take it {min(max(chance, 0.01), 0.99) if chance < 1 else 1:.0%} of the time"
    who, lack = ("the opponent", "lacks") if view.players == 2 else ("the others", "lack")
    if advice.threats.held[taker] < _PROBABLY_LACKING:
        return f"{who} probably {lack} {_one_of_rank(taker)} and, counting flips, {odds}"
    return f"{who} {odds}"


def _taken(view: View, card: Card) -> tuple[Card, ...]:
    matched = view.matches(card)
    if not matched or is_sweep(card, matched):
        return matched
    return (max(matched, key=lambda match: _gain(view, card, match)),)


def _gain(view: View, *captured: Card) -> int:
    return sum(map(view.value, captured)) + bonus(captured, view.rules) * (view.players - 1)


def _greedy_score(view: View, card: Card) -> int:
    taken = _taken(view, card)
    return 1 + _gain(view, card, *taken) if taken else -view.value(card)


def _points(points: int) -> str:
    return f"{points or 'no'} point{'s' * (points != 1)}"


def _one_of_rank(rank: int) -> str:
    name = rank_face(rank)
    return f"{'an' if name in 'A8' else 'a'} {name}"
