"""Every statement of a printed reason is true, and every ground favours the advised card."""

import random
import re
from collections import Counter
from math import comb

import numpy as np
import pytest

from chinese_ten_agents import advise, make_agent
from chinese_ten_agents.analysis.advice import read_position
from chinese_ten_agents.analysis.advice.estimates import HINT_WORK, quick_advice, value_cards
from chinese_ten_agents.analysis.advice.wording import reason, reason_against
from chinese_ten_agents.players.guide import Guide, default_guide
from chinese_ten_env import Game, Rules

from ..reference import match, ruleset
from .reading import FORMS, Reading, matching

TABLES = [
    (2, "standard", {}),
    (3, "standard", {}),
    (4, "standard", {}),
    (4, "taiwan", {}),
    (2, "red-frog", {}),
    (3, "main-merah", {}),
    (2, "standard", {"must_capture": True}),
    (3, "standard", {"red_five_bonus": 10, "values": {"5C": 5, "KS": 25}}),
    (2, "short", {}),
    (2, "short", {"ranks": "A95", "red_five_bonus": 10}),
]


class Reader:
    """Reads the reasons of whole deals, and keeps count."""

    def __init__(self):
        self.verdicts, self.forms, self.chances = Counter(), set(), []

    def play(self, table, seed, advice_on):
        """All seats follow the advice, but for a few cards that lead to odder positions."""
        players, preset, house_rules = table
        game, rng = Game(players, Rules(preset, **house_rules), seed=seed), random.Random(seed)
        rules = ruleset(preset, players, **house_rules)
        while not game.done:
            view, advice = advice_on(game)
            text = reason(view, advice)
            assert len(text) <= 230
            start, *leads = re.split(r"(?= It is [\d.]+ points ahead)", text)
            own = self.read(start + "".join(leads[:1]), view, rules, advice)
            for lead in leads[1:]:  # On a larger capture.
                second = self.read(start + lead, view, rules, advice)
                assert second.now(second.rival) > second.now(second.best)
            self.verdicts[own.verdict] += 1
            check_the_rival(own)
            chosen = rng.choice(advice.cards).card
            if chosen.name != own.best:
                review = self.read(reason_against(view, advice, chosen), view, rules, advice)
                assert review.rival == chosen.name
                own.chances |= review.chances
            self.chances += [(p / 100, *odds(game, own, card)) for card, p in own.chances.items()]
            game.apply(chosen if rng.random() < 0.1 else advice.cards[0].card)

    def read(self, text, view, rules, advice):
        try:
            reading = Reading(text, view, rules, {row.card.name: row for row in advice.cards})
            assert len(text) <= 230
        except AssertionError as error:
            error.add_note(f"{text}\n{view}")
            raise
        self.forms |= reading.forms
        return reading

    def check_the_chances_come_true(self, within):
        said, happened, _ = np.transpose(self.chances)
        for group in said < 0.4, (said >= 0.4) & (said < 0.75), said >= 0.75:
            assert happened[group].mean() == pytest.approx(said[group].mean(), abs=within)


def check_the_rival(reading):
    """It is the next best card of another kind, or the largest capture after a close call."""
    best, value = reading.best, reading.value
    if "as_good" in reading.forms:
        assert reading.now(reading.rival) == max(map(reading.now, reading.rows)) > reading.now(best)
    elif reading.rival:
        skipped = list(reading.rows)[: list(reading.rows).index(reading.rival)]
        assert {(card[0], value(card)) for card in skipped} == {(best[0], value(best))}


def odds(game, reading, card):
    """Whether another player can take `card` this round, and the chance of that by counting."""
    others = [c for seat, hand in enumerate(game.hands) if seat != game.mover for c in hand]
    others += game.stock[1 : game.players]
    unseen, takers = len(reading.unseen), len(matching(card, reading.unseen))
    by_counting = 1 - comb(unseen - takers, len(others)) / comb(unseen, len(others))
    return any(match(card, other.name) for other in others), by_counting


def cheap_hint(game):
    return (view := game.view()), quick_advice(view, Guide(), work=0)


def test_reasons_are_true_and_favour_the_advised_card():
    reader = Reader()
    for seed in range(43):
        reader.play(TABLES[seed % len(TABLES)], seed, cheap_hint)
    reader.check_the_chances_come_true(within=0.2)  # So few samples are noisy.
    assert reader.verdicts.total() > 1000
    assert reader.verdicts["unexplained"] < 0.05 * reader.verdicts["grounded"]

    counter = make_agent("counter")
    for seed, aim in enumerate(["par", "highest"]):

        def to_win(game, aim=aim):
            return (view := game.view()), value_cards(read_position(view), counter, 32, aim=aim)

        reader.play(TABLES[seed], seed, to_win)
    assert len(reader.forms) > 0.9 * len(FORMS)


def test_without_a_history_the_chances_are_those_of_counting():
    def typed(game):
        seen = game.view()
        cards = {"hand": seen.hand, "table": seen.table, "piles": seen.piles}
        view = read_position(cards | {"pending": seen.pending, "players": game.players}).view
        return view, quick_advice(view, Guide(), work=4000)

    reader = Reader()
    for seed in range(3):
        reader.play(TABLES[seed], seed, typed)
    said, _, by_counting = np.transpose(reader.chances)
    assert len(said) > 20
    assert said == pytest.approx(by_counting, abs=0.12)


@pytest.mark.slow
def test_the_reasons_of_real_hints():
    """With -s it prints the manual's shares."""

    def hint(game):
        view = game.view()
        return view, quick_advice(view, default_guide(view.rules), work=HINT_WORK / 5)

    reader = Reader()
    for seed in range(90):
        reader.play(TABLES[seed % len(TABLES)], 100 + seed, hint)
    print(reader.verdicts)
    reader.check_the_chances_come_true(within=0.08)
    assert reader.verdicts["unexplained"] < 0.05 * reader.verdicts["grounded"]


def test_a_capture_that_nobody_else_can_make_is_left_for_later():
    position = {"hand": "KH 7D", "table": "KD 3H 9C 8C", "players": 4}
    position["gone"] = (
        "KC KS QC QD QH QS JC JD JH JS TC TD TH TS 5C 5D 5H 5S "
        "4C 6C 4D 6D 4H 6H 4S 6S AC 9D AD 9H 2C 8D"
    )
    text = advise(position, "counter", samples=2000)["reason"]
    assert text.startswith("Play 7♦: it takes 3♥ for 10 points. It is ")
    assert text.endswith("though K♥ scores 20 now. K♦ can wait: nobody else can take it.")
