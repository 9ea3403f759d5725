"""Reads a printed reason back, and checks each statement against the position.

It shares no code with the wording: cards are names, and the rules are those of `tests.reference`.
A sentence that it does not know is an error.
"""

import re

from ..reference import match

SUITS = dict(zip("♣♦♥♠", "CDHS", strict=True))
RANKS = {"ace": "A", "10": "T", "jack": "J", "queen": "Q", "king": "K"}
SLOTS = {
    "<card>": r"((?:10|[A2-9JQK])[♣♦♥♠])",
    "<cards>": r"((?:\w+[♣♦♥♠](?:,| or)? ?)+)",
    "<n>": r"(nothing|none|no|\d+)(?: points?)?",
    "<x>": r"(\d+\.\d)",
    "<often>": r"(?:only )?(under 5|over 95|\d+)%(?: of the time)?",
    "<rank>": r"an? (ace|jack|queen|king|\d+)",
    "<they>": r"the (?:opponent|others)",
}
FORMS = []


def form(pattern, is_ground=False):
    """Registers the check of one kind of statement. Its slots become the check's arguments."""
    slots = [slot for slot in re.findall(r"<\w+>", pattern) if slot != "<they>"]
    regex = re.compile(re.sub(r"<\w+>", lambda slot: SLOTS[slot[0]], pattern), re.IGNORECASE)
    return lambda check: FORMS.append((regex, slots, check, is_ground)) or check


def parsed(slot, text):
    if text is None:
        return None
    if slot == "<card>":
        return text[:-1].replace("10", "T") + SUITS[text[-1]]
    if slot == "<cards>":
        return [parsed("<card>", card) for card in re.findall(r"\w+[♣♦♥♠]", text)]
    if slot == "<rank>":
        return RANKS.get(text, text)
    return float({"under 5": 0, "over 95": 100}.get(text, 0 if text[:2] == "no" else text))


class Reading:
    """One reason. `rows` has each legal card's figures by name, best first."""

    def __init__(self, text, view, rules, rows):
        self.rules, self.rows, self.value = rules, rows, rules.values.get
        self.hand, self.table, self.unseen = (
            [card.name for card in cards] for cards in (view.hand, view.table, view.unseen)
        )
        self.pending = None if view.pending is None else view.pending.name
        self.best, self.rival, self.verdict = next(iter(rows)), None, None
        self.forms, self.grounds, self.chances = set(), 0, {}
        assert ("the opponent" if rules.players > 2 else "the others") not in text.lower()
        while text:
            found = [(regex.match(text), *rest) for regex, *rest in FORMS]
            found = [each for each in found if each[0]]
            assert found, f"Unknown: {text}"
            said, slots, check, is_ground = max(found, key=lambda each: each[0].end())
            check(self, *map(parsed, slots, said.groups()))
            self.forms.add(check.__name__)
            self.grounds += is_ground
            text = text[said.end() :].lstrip(",;:. ")
        assert self.verdict in ("forced", "close", "unexplained") or self.grounds
        assert self.grounds <= {"unexplained": 0, "close": 1}.get(self.verdict, 2)

    def bonus(self, *cards):
        return self.rules.red_five_bonus * (self.rules.players - 1) * ({"5D", "5H"} <= {*cards})

    def score(self, *cards):
        return sum(map(self.value, cards)) + self.bonus(*cards)

    def captures(self, card):
        """Each capture that choosing `card` allows, with the laid card first."""
        if self.pending:
            return [(self.pending, card)]
        matches = matching(card, self.table)
        if len(matches) == 3 and card[0] in "5TJQK":
            return [(card, *matches)]
        return [(card, other) for other in matches]

    def now(self, card):
        return max((self.score(*each) for each in self.captures(card)), default=0)

    def targets(self, card):
        """The table cards of its best captures."""
        best = [each for each in self.captures(card) if self.score(*each) == self.now(card)]
        return [target for each in best for target in each[1:]]

    def at_stake(self, card):
        """The most that another player could score by taking a discard."""
        takers = [] if self.captures(card) else matching(card, self.unseen)
        return max((self.score(card, taker) for taker in takers), default=0)

    def prizes(self, card):
        """By how much each unseen match beats what the card takes now."""
        now = max((sum(map(self.value, each[1:])) for each in self.captures(card)), default=0)
        return [self.value(c) - now for c in matching(card, self.unseen) if self.value(c) > now]

    def is_close(self, card):
        row = self.rows[card]
        if row.win_gap and any(row.win_gap):
            return -row.win_gap.mean <= max(row.win_gap.half_width, 0.001)
        return -row.gap.mean <= max(row.gap.half_width, 0.05)

    def compare(self, rival, is_close):
        assert self.is_close(rival) == is_close
        self.rival, self.verdict = rival, "close" if is_close else "grounded"


def matching(card, cards):
    return [other for other in cards if other != card and match(card, other)]


@form("(?:Play|Take|Better was) <card>")
def advised(r, card):
    assert card == r.best


@form(r"\(<card> is about as good\)")
def as_good(r, card):
    assert card != r.best
    assert r.is_close(card)


@form("it is the only legal card")
def only(r):
    assert len(r.rows) == 1
    r.verdict = "forced"


@form("<cards> would do just the same")
def twins(r, cards):
    assert {r.best, *cards} == set(r.rows)
    assert len({(card[0], r.value(card), r.now(card)) for card in r.rows}) == 1
    r.verdict = "forced"


@form("it stays on the table")
def stays(r):
    assert not r.captures(r.best)


@form("it (?:takes|sweeps) <cards> for <n>")
def takes(r, cards, points):
    assert (r.best, *cards) in r.captures(r.best)
    assert points == r.score(r.best, *cards) == r.now(r.best)


@form("with <card> it scores <n>")
def picks(r, laid, points):
    assert (laid, points) == (r.pending, r.now(r.best))


@form("with the red-five bonus")
def earns_bonus(r):
    assert r.bonus(r.pending or r.best, *r.targets(r.best))


@form("<card> did just as well in the playouts")
def level(r, card):
    assert r.rows[card].margin.mean == r.rows[r.best].margin.mean
    r.compare(card, is_close=True)


@form("It wins as often, and")
def wins_as_often(r):
    assert r.rows[r.best].win.mean in [row.win.mean for row in list(r.rows.values())[1:]]


@form("(?:It )?is <x> points ahead of <card>")
def ahead(r, lead, card):
    assert abs(lead + r.rows[card].gap.mean) < 0.051
    r.compare(card, is_close=False)


@form("(?:It )?is too close to call against <card>")
def too_close(r, card):
    r.compare(card, is_close=True)


@form("It wins <x>% of the time, against <x>% for <card>")
def wins(r, own, other, card, is_close=False):
    assert abs(own - 100 * r.rows[r.best].win.mean) < 0.051
    assert abs(other - 100 * r.rows[card].win.mean) < 0.051
    assert own > other or is_close
    r.compare(card, is_close)


@form("It wins <x>% of the time, too close to call against <x>% for <card>")
def wins_narrowly(r, own, other, card):
    wins(r, own, other, card, is_close=True)


@form("The price is <x> points on average")
def price(r, points):
    assert abs(points - r.rows[r.rival].gap.mean) < 0.051


@form("No visible fact decides: the lead shows only in the playouts")
def unexplained(r):
    assert r.verdict == "grounded"
    assert r.now(r.best) <= r.now(r.rival)
    r.verdict = "unexplained"


@form("though <card> scores <n> now")
def concession(r, card, points):
    assert card == r.rival
    assert points == r.now(card) > r.now(r.best)


@form("In favour of <card>")
def in_favour(r, card):
    assert (card, r.verdict) == (r.best, "close")


@form("which scores (?:only )?<n>", is_ground=True)
def scores_less(r, points):
    assert r.captures(r.rival)
    assert points == r.now(r.rival) < r.now(r.best)


@form("which takes nothing", is_ground=True)
def takes_nothing(r):
    assert not r.captures(r.rival)
    assert r.now(r.best) > 0


@form("If you leave <card>, <they> can take it <often>", is_ground=True)
def at_risk(r, card, chance):
    assert card in r.targets(r.best)
    assert card not in r.targets(r.rival)
    assert r.now(r.best) > 0 == r.now(r.rival)
    assert chance >= 40
    r.chances[card] = chance


@form("<card> is more urgent: <they> can take it <often>, and <card> <often>", is_ground=True)
def more_urgent(r, own, chance, other, lower):
    assert own in r.targets(r.best)
    assert other in r.targets(r.rival)
    assert r.now(r.best) > 0
    assert chance > lower
    r.chances |= {own: chance, other: lower}


@form("<card> can wait: <they> can take it <often>", is_ground=True)
def can_wait(r, card, chance):
    assert card in r.targets(r.rival)
    assert chance < 40
    assert not r.now(r.best) or matching(r.targets(r.best)[0], r.unseen)
    r.chances[card] = chance


@form("<card> can wait: nobody else can take it", is_ground=True)
def can_surely_wait(r, card):
    assert not matching(card, r.unseen)
    can_wait(r, card, 0)


@form("If <card> goes, <card> can still take <card> for <n>", is_ground=True)
def second_match(r, first, card, second, points):
    assert card == r.rival
    assert first in r.targets(card)
    assert first != second
    assert (card, second) in r.captures(card)
    own = sorted(r.score(*each) for each in r.captures(r.best))
    assert points == r.score(card, second) > max(own[:-1], default=0)


@form("<they> could take <card> <often>, for up to <n>", is_ground=True)
def gives_away(r, card, chance, points):
    assert card == r.rival
    assert points == r.at_stake(card) > 0
    assert r.captures(r.best)
    r.chances[card] = chance


@form(
    "<they> could take <card> <often>, for up to <n>, "
    "but (?:can't take <card>|<card> for (?:at most )?<n>|<card> <often>)",
    is_ground=True,
)
def gives_more_away(r, card, chance, points, safe, cheaper, fewer, safer, lower):
    assert (card, safe or cheaper or safer) == (r.rival, r.best)
    assert points == r.at_stake(card) > 0
    assert not r.captures(r.best)
    assert not safe or not matching(safe, r.unseen)
    assert not cheaper or fewer == r.at_stake(cheaper) < points
    assert not safer or lower * r.at_stake(safer) < chance * points
    r.chances |= {card: chance} | ({safer: lower} if safer else {})


@form("<rank> can already take <card>, so <card> offers no new capture", is_ground=True)
def nothing_new(r, rank, cover, card):
    def covers(discard):
        return [c for c in r.table if c[0] == discard[0] and r.value(c) >= r.value(discard)]

    assert card == r.best
    assert match(rank, cover)
    assert cover in covers(card)
    assert not r.captures(card) + covers(r.rival)
    assert r.at_stake(r.rival) > 0


@form(
    "(?:Nobody else can take <card>, and|If <card> stays,) your <card> can take it back for <n>",
    is_ground=True,
)
def takes_back(r, safe, unsafe, taker, points):
    assert (safe or unsafe) == r.best
    assert not r.captures(r.best)
    assert not safe or not matching(safe, r.unseen)
    assert taker in matching(r.best, r.hand)
    assert points == r.score(r.best, taker) > 0


@form("You keep <card>, which can pair with your <card> for <n>", is_ground=True)
def keeps_a_pair(r, card, other, points):
    assert card == r.rival
    assert other != r.best
    assert other in matching(card, r.hand)
    assert points == r.score(card, other)
    own = [r.score(r.best, c) - r.now(r.best) for c in matching(r.best, r.hand)]
    assert points - r.now(card) > max([0, *own])


@form(
    "You keep <card>, which may (?:take <rank> worth <n> later|score <n> later with <rank>)"
    "(?:, and you still have <rank>)?",
    is_ground=True,
)
def keeps_hope(r, card, rank, points, total, other_rank, spare):
    assert bool(total) == bool(r.captures(card))
    if total:
        rank, points = other_rank, total - r.value(card)
        assert any(r.value(target) < points for target in r.targets(card))
    assert card == r.rival
    assert (rank, points) in [(c[0], r.value(c)) for c in matching(card, r.unseen)]
    if spare:
        assert spare == r.best[0]
        assert sum(c[0] == spare for c in r.hand) > 1
    else:
        assert sum(r.prizes(card)) > sum(r.prizes(r.best))


@form("no unseen match of <card> (?:has points|is worth over <n>)")
def hopes_for_less(r, card, most):
    own, other = ([0, *map(r.value, matching(c, r.unseen))] for c in (card, r.rival))
    assert card == r.best
    assert max(own) == (most or 0) < max(other)


@form("fewer unseen matches of <card> have points")
def hopes_for_fewer(r, card):
    own, other = ([c for c in matching(c, r.unseen) if r.value(c)] for c in (card, r.rival))
    assert card == r.best
    assert len(own) < len(other)


@form("You keep <card>, which may take the other red five for a bonus of <n>", is_ground=True)
def keeps_the_bonus(r, card, points):
    (other,) = {"5D", "5H"} - {card}
    assert card == r.rival
    assert other in r.unseen + r.hand
    assert other != r.best
    assert points == r.bonus(card, other) > 0
