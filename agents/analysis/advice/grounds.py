"""The visible facts that favour one card over another, beyond the points that each takes now.

Each kind of fact is measured for both cards in points. The difference is its weight, and a fact
that does not favour the advised card is left out. The weights only choose what to say: the advice
itself comes from the playouts.
"""

from collections.abc import Iterator
from typing import NamedTuple

from chinese_ten_env import Card, View
from chinese_ten_env.core.cards import is_sweep, partner
from chinese_ten_env.core.setups import bonus
from chinese_ten_env.rendering.words import face, rank_face

_LEAST_WEIGHT = 0.3
_LEAST_SHARE = 0.15
"""A ground that weighs less than this share of a weightier one only distracts from it."""
_SAFE, _CLEARLY_RISKIER = 40, 15
"""In percent: below the first risk a card can wait, and the second is a difference worth a word."""
_LATER = 0.3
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


def grounds(best: Choice, rival: Choice) -> list[str]:
    """Sentences that favour `best` over `rival`, weightiest first."""
    if best.view.pending is not None:  # The same cards can take whichever match stays.
        return []
    kinds = [_gives_less, _takes_back, _keeps_the_bonus]
    if best.card.rank != rival.card.rank:  # Otherwise the same cards match both.
        kinds += [_is_more_urgent, _keeps_a_second_match, _opens_nothing]
        kinds += [_keeps_a_pair, _keeps_later_captures]
    found = sorted((ground for kind in kinds for ground in kind(best, rival)), reverse=True)
    heaviest = max([best.points - rival.points, *(ground.weight for ground in found)])
    least = max(_LEAST_WEIGHT, _LEAST_SHARE * heaviest)
    return [ground.sentence for ground in found if ground.weight >= least]


def counted_points(points: int) -> str:
    return f"{points or 'no'} point{'s' * (points != 1)}"


def _is_more_urgent(best: Choice, rival: Choice) -> Iterator[Ground]:
    own, other, who = face(best.open_card), face(rival.open_card), _who(best)
    lead = (best.risk if best.points else 100) - rival.risk
    if not rival.points:
        if best.risk >= _SAFE:
            text = f"If you leave {own}, {who} can take it {_often(best)}."
            yield Ground(best.points * best.risk / 100, text)
    elif lead >= _CLEARLY_RISKIER:
        weight = max(best.points, rival.points) * lead / 100
        if rival.is_safe:
            yield Ground(weight, f"{other} can wait: nobody else can take it.")
        elif best.points and best.risk >= _SAFE:
            text = f"{who} can take it {_often(best)}, and {other} {_percent(rival)}"
            yield Ground(weight, f"{own} is more urgent: {text}.")
        elif rival.risk < _SAFE:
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
        text = f"{_one(partner(best.card.rank)).capitalize()} can already take {face(best.cover)}"
        yield Ground(_loss(rival) - _loss(best), f"{text}, so {best.name} offers no new capture.")


def _loss(choice: Choice) -> float:
    """What a discard gives away on average: less if a match would take its `cover` first."""
    loss = sum(choice.stakes) / len(choice.stakes) * choice.risk / 100
    return loss if choice.cover is None else loss * _LATER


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
        weight = (worth(rival) - worth(best)) * _LATER / 2  # One of the two must be discarded.
        yield Ground(weight, f"{text} for {counted_points(rival.points_with(match))}.")


def _keeps_later_captures(best: Choice, rival: Choice) -> Iterator[Ground]:
    """What each card may take later among the unseen cards, beyond what it takes now."""
    value = best.view.value

    def prizes(choice: Choice) -> list[int]:
        now = sum(map(value, choice.taken))
        return [value(match) - now for match in choice.unseen_matches if value(match) > now]

    def worth(choice: Choice) -> float:
        return sum(prizes(choice)) * _LATER * (_LATER if choice.has_spare else 1)

    own, other = prizes(best), prizes(rival)
    if not other:
        return
    match = max(rival.unseen_matches, key=value)
    rank, total = _one(match.rank), value(rival.card) + value(match)
    text = (
        f"You keep {rival.name}, which may take {rank} worth {counted_points(value(match))} later"
    )
    if rival.taken:
        text = f"You keep {rival.name}, which may score {total} later with {rank}"
    if sum(own) >= sum(other):
        text += f", and you still have {_one(best.card.rank)}"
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
    yield Ground((prize(rival) - prize(best)) * _LATER, f"{text} for a bonus of {prize(rival)}.")


def _who(choice: Choice) -> str:
    return "the opponent" if choice.view.players == 2 else "the others"


def _percent(choice: Choice, only: str = "") -> str:
    """A sample can't show that something never or always happens."""
    return {0: "under 5%", 100: "over 95%"}.get(choice.risk, f"{only}{choice.risk}%")


def _often(choice: Choice, only: str = "") -> str:
    return f"{_percent(choice, only)} of the time"


def _one(rank: int) -> str:
    return _RANK_NAMES.get(rank_face(rank), f"a {rank_face(rank)}")
