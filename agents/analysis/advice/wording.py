"""Advice in words, for every front end."""

from chinese_ten_env import Card, View
from chinese_ten_env.core.cards import is_sweep, partner
from chinese_ten_env.core.setups import bonus
from chinese_ten_env.rendering.words import OTHER, face, faces, rank_face, take_text

from .estimates import Advice, CardAdvice

_SAFE, _PROBABLY_LACKING = 0.35, 0.25


def effect(view: View, card: Card) -> str:
    """What playing a card would do at once."""
    return take_text(card, view.matches(card), OTHER)


def cost_label(row: CardAdvice, is_best: bool) -> str:
    """A card's cost against the best. ≈ marks one that is within the noise."""
    if is_best or row.gap == (0, 0):
        return "best"
    return f"{'≈' if row.may_be_best else '−'}{-row.gap.mean:z.1f}"


def plays_alike(view: View, one: Card, other: Card) -> bool:
    """Whether only their suits differ."""
    special = view.rules.red_five_bonus and one.name[0] == "5" and one.is_red != other.is_red
    return one.rank == other.rank and view.value(one) == view.value(other) and not special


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
    if advice.wins:
        rival = max(others, key=lambda card: advice.of(card).margin.mean)
        return f"Play {face(best)}: {_deed(view, advice, best)}. {_chances(advice, best, rival)}"
    obvious = max(view.legal, key=lambda card: _appeal(view, card))
    rival = others[0] if plays_alike(view, obvious, best) else obvious
    return f"Play {face(best)}: {_deed(view, advice, best)}. {_comparison(view, advice, rival)}"


def reason_against(view: View, advice: Advice, chosen: Card) -> str:
    """The same for a card that has been chosen, and is not the best."""
    best = advice.cards[0].card
    if view.pending is not None:
        return f"Taking {face(best)} was better: the same cards can take whichever match stays."
    return (
        f"Better was {face(best)}: {_deed(view, advice, best)}. {_comparison(view, advice, chosen)}"
    )


def _chances(advice: Advice, best: Card, rival: Card) -> str:
    own, other, points = advice.wins[best], advice.wins[rival], advice.of(rival).gap.mean
    more = "less" if points > 0 else "more"
    close = ", which is too close to call" if other.gap.interval[1] >= 0 else ""
    return (
        f"It wins {own.chance.mean:.1%} of the time and {face(rival)} {other.chance.mean:.1%}"
        f"{close}. On average it scores {abs(points):.1f} points {more}."
    )


def _comparison(view: View, advice: Advice, rival: Card) -> str:
    row = advice.of(rival)
    lead = f"It is {-row.gap.mean:.1f} points ahead of {face(rival)}"
    if row.may_be_best or row.gap.mean > -0.05:
        lead = f"It is too close to call against {face(rival)}"
    return f"{lead}, {_drawback(view, advice, rival)}."


def _deed(view: View, advice: Advice, card: Card) -> str:
    if taken := _taken(view, card):
        verb = "sweeps" if len(taken) > 1 else "takes"
        return f"it {verb} {faces(taken)} for {_points(_gain(view, card, *taken))}"
    own = [other for other in view.hand if other != card and other.rank == partner(card.rank)]
    later = f", and your {face(own[0])} can take it later" if own else ""
    worthless = "" if view.value(card) else "is worth nothing and "
    return f"it {worthless}stays on the table, where {_risk(view, advice, card)}{later}"


def _drawback(view: View, advice: Advice, rival: Card) -> str:
    """What the layouts say of `rival`, beside the best card."""
    best = advice.cards[0].card
    own, theirs = _taken(view, best), _taken(view, rival)
    if own and theirs and own[0].rank == theirs[0].rank:
        return f"which makes the same capture for {_points(_gain(view, rival, *theirs))}"
    if theirs and _chance(advice, theirs[0]) < _SAFE:
        safe = "fairly safe" if _chance(advice, theirs[0]) else "safe"
        return f"as {face(theirs[0])} is {safe} to take later: {_risk(view, advice, theirs[0])}"
    if own:
        gain, risk = _gain(view, rival, *theirs) if theirs else 0, _risk(view, advice, own[0])
        deed = f"takes {_points(gain)} but " if gain else ""
        return f"which {deed}would leave {face(own[0])} on the table, where {risk}"
    if theirs:
        now, risk = _points(_gain(view, rival, *theirs)), _risk(view, advice, theirs[0])
        rank = theirs[0].rank
        dearest = max((view.value(card) for card in view.unseen if card.rank == rank), default=0)
        if dearest > view.value(theirs[0]):
            kept = f"if kept, it may take {_one_of_rank(rank)} worth {dearest}"
            return f"which takes {face(theirs[0])} for {now} now; {kept}"
        return f"which takes {face(theirs[0])} for {now} now; if that waits, {risk}"
    worth = f" with its {_points(view.value(rival))}" if view.value(rival) else ""
    return f"which would stay there{worth}, and {_risk(view, advice, rival)}"


def _chance(advice: Advice, card: Card) -> float:
    return float(advice.threats.laid[partner(card.rank)])


def _risk(view: View, advice: Advice, card: Card) -> str:
    """Of a card on the table, until the mover's next turn."""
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


def _appeal(view: View, card: Card) -> int:
    """As `greedy` sees it: the capture worth most, or else the cheapest discard."""
    taken = _taken(view, card)
    return 1 + _gain(view, card, *taken) if taken else -view.value(card)


def _points(points: int) -> str:
    return f"{points or 'no'} point{'s' * (points != 1)}"


def _one_of_rank(rank: int) -> str:
    name = rank_face(rank)
    return f"{'an' if name in 'A8' else 'a'} {name}"
