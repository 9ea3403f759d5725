"""The rules written again, slowly and plainly, to check the engine against.

It shares nothing with the engine: a card is its name, and a set of cards is a list.
"""

from dataclasses import dataclass, replace
from fractions import Fraction

CARDS = [rank + suit for rank in "A23456789TJQK" for suit in "CDHS"]
PIPS = {"A": 1, "2": 2, "3": 3, "4": 4, "5": 5, "6": 6, "7": 7, "8": 8, "9": 9}
OWN_MATCH_RANKS = "5TJQK"
GROUPS = ["A9", "28", "37", "46"]


def match(card, other):
    if card[0] in PIPS and other[0] in PIPS:
        return PIPS[card[0]] + PIPS[other[0]] == 10
    return card[0] == other[0]


def of_ranks(ranks, cards):
    return [card for card in cards if card[0] in ranks]


def in_order(cards):
    return sorted(cards, key=CARDS.index)


def must_deal_again(table):
    return any(len(of_ranks(rank, table)) >= 3 for rank in OWN_MATCH_RANKS) or any(
        len(of_ranks(group, table)) >= 5 for group in GROUPS
    )


@dataclass
class Ruleset:
    players: int
    values: dict
    hand_size: int
    must_capture: bool = False
    bottom_card: bool = False
    red_five_bonus: int = 0
    dealer_leads: bool = False
    loser_leads: bool = False
    redeal: bool = False
    ranks: str = "A23456789TJQK"

    @property
    def cards(self):
        return of_ranks(self.ranks, CARDS)

    @property
    def par(self):
        return Fraction(sum(self.values.values()), self.players)


def ruleset(preset, players, values=None, table_size=None, ranks=None, **house_rules):
    points = dict.fromkeys(CARDS, 0)
    if preset == "red-frog":
        for card in CARDS:
            if card[1] in "CS" and card[0] != "A":
                points[card] = PIPS.get(card[0], 10)
        points["AS"] = 50
    else:
        for card in CARDS:
            if card[1] in "DH":
                points[card] = 20 if card[0] == "A" else 10 if card[0] in "9TJQK" else int(card[0])
    rules = Ruleset(players, points, hand_size={2: 12, 3: 8, 4: 6}[players])

    if preset in ("standard", "mini", "short"):
        points["AS"] = 30 if players >= 3 else 0
        points["AC"] = 40 if players == 4 else 0
    elif preset in ("taiwan", "taiwan-280"):
        points["AS"] = 30
        points["AC"] = 0 if preset == "taiwan" else 40
        rules.red_five_bonus = 10 if preset == "taiwan" else 20
        rules.dealer_leads = rules.bottom_card = True
    elif preset == "main-merah":
        rules.hand_size = {2: 10, 3: 7}[players]
        rules.dealer_leads = rules.loser_leads = rules.redeal = True

    points.update(values or {})
    rules.ranks = ranks or {"mini": "A9", "short": "A9K"}.get(preset, rules.ranks)
    points.update(dict.fromkeys(set(CARDS) - set(rules.cards), 0))
    if preset in ("mini", "short") and table_size is None:
        table_size = 0
    if table_size is not None:
        rules.hand_size = (len(rules.cards) - table_size) // 2 // players
    return replace(rules, **house_rules)


@dataclass
class Lay:
    seat: int
    card: str
    flipped: bool
    taken: list


class Deal:
    def __init__(self, rules, cards, leader=0, auto_capture=False):
        self.rules, self.auto_capture = rules, auto_capture
        self.hands = [list(hand) for hand in cards["hands"]]
        self.table, self.stock = list(cards["table"]), list(cards["stock"])
        self.piles = [[] for _ in self.hands]
        self.order = [(leader + place) % rules.players for place in range(rules.players)]
        self.dealer = self.order[0] if rules.dealer_leads else self.order[-1]
        self.mover = leader
        self.history = []
        self.pending = None
        self.bonus_taker = None

        assert in_order(self.all_cards()) == rules.cards
        assert [len(hand) for hand in self.hands] == [rules.hand_size] * rules.players
        assert len(self.stock) == rules.hand_size * rules.players
        assert not (rules.redeal and must_deal_again(self.table))
        for rank in OWN_MATCH_RANKS:
            if len(of_ranks(rank, self.table)) == 4:
                self.piles[self.dealer] += of_ranks(rank, self.table)
                self.table = [card for card in self.table if card[0] != rank]

    def all_cards(self):
        places = [*self.hands, *self.piles, self.table, self.stock, [self.pending]]
        return [card for place in places for card in place if card]

    @property
    def over(self):
        return not self.stock and not self.pending

    def matches(self, card):
        return in_order(other for other in self.table if match(card, other))

    def legal(self):
        if self.pending:
            return self.matches(self.pending)
        hand = in_order(self.hands[self.mover])
        capturing = [card for card in hand if self.matches(card)]
        return capturing if self.rules.must_capture and capturing else hand

    def bottom_seen_by(self, seat):
        sees = self.rules.bottom_card and seat == self.order[-1]
        return self.stock[-1:] if sees else []

    def hidden_from(self, seat):
        held = [card for other, hand in enumerate(self.hands) if other != seat for card in hand]
        return in_order(set(held + self.stock) - set(self.bottom_seen_by(seat)))

    def points(self):
        points = [sum(self.rules.values[card] for card in pile) for pile in self.piles]
        if self.bonus_taker is not None:
            for seat in self.order:
                if seat != self.bonus_taker:
                    points[seat] -= self.rules.red_five_bonus
                    points[self.bonus_taker] += self.rules.red_five_bonus
        return points

    def act(self, card):
        assert card in self.legal()
        if self.pending:
            self.pending = None
            self._take([card])
        else:
            self.hands[self.mover].remove(card)
            self._lay(card, flipped=False)
        if not self.pending and not self.history[-1].flipped:
            self._lay(self.stock.pop(0), flipped=True)
        if not self.pending:
            self.mover = (self.mover + 1) % self.rules.players

    def _lay(self, card, flipped):
        self.history.append(Lay(self.mover, card, flipped, []))
        matches = self.matches(card)
        if not matches:
            self.table.append(card)
        elif len(matches) == 1 or (card[0] in OWN_MATCH_RANKS and len(matches) == 3):
            self._take(matches)
        elif self.auto_capture:
            self._take([max(matches, key=lambda other: self._worth([card, other]))])
        else:
            self.pending = card

    def _earns_bonus(self, cards):
        return self.rules.red_five_bonus > 0 and "5D" in cards and "5H" in cards

    def _worth(self, cards):
        bonus = self._earns_bonus(cards) * self.rules.red_five_bonus * (self.rules.players - 1)
        return sum(self.rules.values[card] for card in cards) + bonus

    def _take(self, taken):
        lay = self.history[-1]
        lay.taken = taken
        self.table = [card for card in self.table if card not in taken]
        self.piles[self.mover] += [lay.card, *taken]
        if self._earns_bonus([lay.card, *taken]):
            self.bonus_taker = self.mover


def deal_result(rules, points, reward):
    """What a finished deal pays each seat, in all."""
    if reward == "par":
        return [(own > rules.par) - (own < rules.par) for own in points]
    if reward == "highest":
        share = Fraction(1, points.count(max(points)))
        return [share * (own == max(points)) - Fraction(1, rules.players) for own in points]
    return [own - rules.par for own in points]


class Match:
    """`deals` deals. It has no chance of its own: `shuffled()` gives the cards of each."""

    def __init__(self, rules, shuffled, deals=1, reward="points", auto_capture=False):
        self.rules, self.shuffled = rules, shuffled
        self.deals, self.reward, self.auto_capture = deals, reward, auto_capture
        self.scores = []  # each finished deal's points
        self._start_deal(leader=0)

    def _start_deal(self, leader):
        self.deal = Deal(self.rules, self.shuffled(), leader, self.auto_capture)
        self._points_paid = [0] * self.rules.players

    @property
    def over(self):
        return len(self.scores) == self.deals

    @property
    def mover(self):
        return None if self.over else self.deal.mover

    def earlier_points(self):
        earlier = self.scores[:-1] if self.over else self.scores
        return [sum(points[seat] for points in earlier) for seat in range(self.rules.players)]

    def total_points(self):
        return [a + b for a, b in zip(self.earlier_points(), self.deal.points(), strict=True)]

    def deals_won(self):
        seats = range(self.rules.players)
        return [sum(points[seat] > self.rules.par for points in self.scores) for seat in seats]

    def result(self):
        """What the finished deals pay each seat, in all."""
        paid = [deal_result(self.rules, points, self.reward) for points in self.scores]
        return [float(sum(deal[seat] for deal in paid)) for seat in range(self.rules.players)]

    def act(self, card):
        """Each seat's reward for the move."""
        self.deal.act(card)
        points = self.deal.points()
        if self.reward == "dense":
            gains = [now - paid for now, paid in zip(points, self._points_paid, strict=True)]
            rewards = [gain - Fraction(sum(gains), len(gains)) for gain in gains]
            self._points_paid = points
        elif self.deal.over:
            rewards = deal_result(self.rules, points, self.reward)
        else:
            rewards = [0] * len(points)
        if self.deal.over:
            self.scores.append(points)
            if not self.over:
                worst_scorer = min(self.deal.order, key=points.__getitem__)
                self._start_deal(worst_scorer if self.rules.loser_leads else self.deal.order[1])
        return [float(reward) for reward in rewards]
