"""Advice in words, for every front end.

A reason's grounds are the visible facts that favour one card over another, beyond the points that
each takes now. Each kind of fact is measured for both cards in points. The difference is its
weight, and a fact that favours the advised card little or not at all is left out. The weights only
choose what to say: the advice itself comes from the playouts.
"""

from collections.abc import Iterator
from typing import NamedTuple

from chinese_ten_env import Card, View
from chinese_ten_env.core.cards import SUIT_SYMBOLS, is_sweep, partner
from chinese_ten_env.core.setups import bonus
from chinese_ten_env.rendering.words import OTHER, face, faces, listed, rank_face, take_text

from ...players.search import plays_alike
from .estimates import Advice, CardAdvice
from .position import Position

_ROOM = 230
"""The characters of a reason that a phone has room for."""
_SMALLEST_GAP, _SMALLEST_WIN_GAP = 0.05, 0.001
"""Smaller gaps may vanish in the printed figures."""
_LEAST_WEIGHT = 0.3
_LEAST_SHARE = 0.15
"""A ground that weighs less than this share of a weightier one only distracts from it."""
_CAN_WAIT_BELOW = 40
"""A risk, in percent."""
_LEAST_RISK_GAP = 15
"""In percentage points: a smaller difference between two risks is not mentioned."""
_FUTURE_DISCOUNT = 0.3
"""A rough discount for points that a card only hopes for."""
_RANK_NAMES = {"A": "an ace", "8": "an 8", "J": "a jack", "Q": "a queen", "K": "a king"}


class Choice:
    """What one legal card does now, and what it could do if kept."""

    def __init__(self, view: View, card: Card, threats: list[float]) -> None:
        self.view, self.card, self.name = view, card, face(card)
        self.laid = card if view.pending is None else view.pending
        matches = view.matches(card) if view.pending is None else (card,)
        ranked = tuple(sorted(matches, key=self.points_with, reverse=True))
        self.taken = matches if is_sweep(self.laid, matches) else ranked[:1]
        self.other_matches = ranked[len(self.taken) :]
        self.points = self.points_with(*self.taken) if self.taken else 0
        self.own_matches = [c for c in view.hand if c != card and c.rank == partner(card.rank)]
        self.unseen_matches = [c for c in view.unseen if c.rank == partner(card.rank)]
        self.has_spare = any(c != card and c.rank == card.rank for c in view.hand)

        self.open_card = self.taken[0] if self.taken else card
        """The table card at stake: the one that it takes, or else itself."""
        taker = partner(self.open_card.rank)
        self.is_safe = all(c.rank != taker for c in view.unseen)
        self.risk = 5 * round(20 * threats[taker])
        """How often the others can take `open_card` before the mover's next turn, in percent."""
        self.stakes = [self.points_with(c) for c in self.unseen_matches if not self.taken] or [0]
        """What each unseen match would score by taking it, if it is a discard."""
        alike = [c for c in view.table if c.rank == card.rank and view.value(c) >= view.value(card)]
        self.cover = None if self.taken else max(alike, key=view.value, default=None)
        """A table card that the same matches take, and that is worth as much."""

    def points_with(self, *taken: Card) -> int:
        return sum(map(self.view.value, (self.laid, *taken))) + self.bonus_with(*taken)

    def bonus_with(self, *taken: Card) -> int:
        rules = self.view.rules
        return rules.red_five_bonus and bonus((self.laid, *taken), rules) * (rules.players - 1)


class Ground(NamedTuple):
    weight: float
    sentence: str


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
    if row.gap.mean >= _SMALLEST_GAP:  # The best card trails only if they are ranked by wins.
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


def grounds(best: Choice, rival: Choice) -> list[str]:
    """Sentences that favour `best` over `rival`, weightiest first."""
    if best.view.pending is not None:  # The matches share a rank, so the risk is the same.
        return []
    kinds = [_gives_less, _takes_back, _keeps_the_bonus]
    if best.card.rank != rival.card.rank:  # Otherwise the same cards match both.
        kinds += [_is_more_urgent, _keeps_a_second_match, _opens_nothing]
        kinds += [_keeps_a_pair, _keeps_later_captures]
    found = sorted((ground for kind in kinds for ground in kind(best, rival)), reverse=True)
    heaviest = max([best.points - rival.points, *(ground.weight for ground in found)])
    least = max(_LEAST_WEIGHT, _LEAST_SHARE * heaviest)
    return [ground.sentence for ground in found if ground.weight >= least]


def _is_more_urgent(best: Choice, rival: Choice) -> Iterator[Ground]:
    own, other, who = face(best.open_card), face(rival.open_card), _who(best)
    lead = (best.risk if best.points else 100) - rival.risk
    if not rival.points:
        if best.risk >= _CAN_WAIT_BELOW:
            text = f"If you leave {own}, {who} can take it {_often(best)}."
            yield Ground(best.points * best.risk / 100, text)
    elif lead >= _LEAST_RISK_GAP:
        weight = max(best.points, rival.points) * lead / 100
        if rival.is_safe:
            yield Ground(weight, f"{other} can wait: nobody else can take it.")
        elif best.points and best.risk >= _CAN_WAIT_BELOW:
            text = f"{who} can take it {_often(best)}, and {other} {_percent(rival)}"
            yield Ground(weight, f"{own} is more urgent: {text}.")
        elif rival.risk < _CAN_WAIT_BELOW:
            yield Ground(weight, f"{other} can wait: {who} can take it {_often(rival, 'only ')}.")


def _keeps_a_second_match(best: Choice, rival: Choice) -> Iterator[Ground]:
    def fallback(choice: Choice) -> int:
        return choice.points_with(choice.other_matches[0]) if choice.other_matches else 0

    if 2 * fallback(rival) >= rival.points > 0:
        first, second = face(rival.open_card), face(rival.other_matches[0])
        text = f"If {first} goes, {rival.name} can still take {second}"
        weight = (fallback(rival) - fallback(best)) * rival.risk / 100
        yield Ground(weight, f"{text} for {counted_points(fallback(rival))}.")


def _gives_less(best: Choice, rival: Choice) -> Iterator[Ground]:
    own, other = max(best.stakes), max(rival.stakes)
    if best.taken:
        contrast = ""
    elif best.is_safe:
        contrast = f", but can't take {best.name}"
    elif own < other:
        contrast = f", but {best.name} for {f'at most {own}' if own else 'none'}"
    else:
        contrast = f", but {best.name} {_percent(best, 'only ')}"
    if own * best.risk < other * rival.risk:
        text = f"{_who(best).capitalize()} could take {rival.name} {_often(rival)}"
        text += f", for up to {counted_points(other)}{contrast}."
        yield Ground(_loss(rival) - _loss(best), text)


def _opens_nothing(best: Choice, rival: Choice) -> Iterator[Ground]:
    if best.cover is not None and rival.cover is None and not best.is_safe:
        taker = _with_article(partner(best.card.rank)).capitalize()
        text = f"{taker} can already take {face(best.cover)}"
        yield Ground(_loss(rival) - _loss(best), f"{text}, so {best.name} offers no new capture.")


def _loss(choice: Choice) -> float:
    """What a discard gives away on average: less if a match would take its `cover` first."""
    loss = sum(choice.stakes) / len(choice.stakes) * choice.risk / 100
    return loss if choice.cover is None else loss * _FUTURE_DISCOUNT


def _takes_back(best: Choice, rival: Choice) -> Iterator[Ground]:
    def worth(choice: Choice) -> float:
        pairs = map(choice.points_with, () if choice.taken else choice.own_matches)
        return max(pairs, default=0) * (1 - choice.risk / 100)

    if worth(best):
        taker = max(best.own_matches, key=best.points_with)
        text = f"{face(taker)} can take it back for {counted_points(best.points_with(taker))}."
        start = f"Nobody else can take {best.name}, and your"
        start = start if best.is_safe else f"If {best.name} stays, your"
        yield Ground((worth(best) - worth(rival)) / 2, f"{start} {text}")


def _keeps_a_pair(best: Choice, rival: Choice) -> Iterator[Ground]:
    def worth(choice: Choice) -> int:
        return max([0, *(choice.points_with(c) - choice.points for c in choice.own_matches)])

    if worth(rival) and best.card not in rival.own_matches:
        match = max(rival.own_matches, key=rival.points_with)
        text = f"You keep {rival.name}, which can pair with your {face(match)}"
        weight = (
            (worth(rival) - worth(best)) * _FUTURE_DISCOUNT / 2
        )  # One of the two must be discarded.
        yield Ground(weight, f"{text} for {counted_points(rival.points_with(match))}.")


def _keeps_later_captures(best: Choice, rival: Choice) -> Iterator[Ground]:
    """What each card may take later among the unseen cards, beyond what it takes now."""
    value = best.view.value

    def prizes(choice: Choice) -> list[int]:
        now = sum(map(value, choice.taken))
        return [value(match) - now for match in choice.unseen_matches if value(match) > now]

    def worth(choice: Choice) -> float:
        return (
            sum(prizes(choice)) * _FUTURE_DISCOUNT * (_FUTURE_DISCOUNT if choice.has_spare else 1)
        )

    own, other = prizes(best), prizes(rival)
    if not other:
        return
    match = max(rival.unseen_matches, key=value)
    rank, total = _with_article(match.rank), value(rival.card) + value(match)
    text = (
        f"You keep {rival.name}, which may take {rank} worth {counted_points(value(match))} later"
    )
    if rival.taken:
        text = f"You keep {rival.name}, which may score {total} later with {rank}"
    if sum(own) >= sum(other):
        text += f", and you still have {_with_article(best.card.rank)}"
    elif not best.taken and not rival.taken:
        if not own:
            text += f"; no unseen match of {best.name} has points"
        elif max(own) < max(other):
            text += f"; no unseen match of {best.name} is worth over {max(own)}"
        elif len(own) < len(other):
            text += f"; fewer unseen matches of {best.name} have points"
    yield Ground(worth(rival) - worth(best), f"{text}.")


def _keeps_the_bonus(best: Choice, rival: Choice) -> Iterator[Ground]:
    def prize(choice: Choice) -> int:
        return max(map(choice.bonus_with, choice.unseen_matches + choice.own_matches), default=0)

    text = f"You keep {rival.name}, which may take the other red five"
    yield Ground(
        (prize(rival) - prize(best)) * _FUTURE_DISCOUNT, f"{text} for a bonus of {prize(rival)}."
    )


def counted_points(points: int) -> str:
    return f"{points or 'no'} point{'s' * (points != 1)}"


def _who(choice: Choice) -> str:
    return "the opponent" if choice.view.players == 2 else "the others"


def _percent(choice: Choice, only: str = "") -> str:
    """A sample can't show that something never or always happens."""
    return {0: "under 5%", 100: "over 95%"}.get(choice.risk, f"{only}{choice.risk}%")


def _often(choice: Choice, only: str = "") -> str:
    return f"{_percent(choice, only)} of the time"


def _with_article(rank: int) -> str:
    return _RANK_NAMES.get(rank_face(rank), f"a {rank_face(rank)}")
