"""A reason says what the card does, and its chances are those of the layouts."""

import re
from math import comb

import pytest

from chinese_ten_agents import advise, make_agent
from chinese_ten_agents.analysis.advice import read_position
from chinese_ten_agents.analysis.advice.estimates import quick_advice, value_cards
from chinese_ten_agents.analysis.advice.wording import reason
from chinese_ten_agents.players.guide import default_guide
from chinese_ten_env import Game
from chinese_ten_env.rendering.words import face

from ..records.games import recorded


def test_threats_are_the_chances_of_holding_or_flipping_a_rank():
    view = Game(4, seed=0).view()
    threats = value_cards(read_position(view), make_agent("greedy"), 4000).threats
    for rank in range(13):
        unseen, wanted = len(view.unseen), sum(card.rank == rank for card in view.unseen)
        held, laid = (1 - comb(unseen - wanted, n) / comb(unseen, n) for n in (18, 21))
        assert (threats.held[rank], threats.laid[rank]) == pytest.approx((held, laid), abs=0.025)


def test_a_capture_that_nobody_else_can_make_is_left_for_later():
    position = {"hand": "KH 7D", "table": "KD 3H 9C 8C", "players": 4}
    position["gone"] = (
        "KC KS QC QD QH QS JC JD JH JS TC TD TH TS 5C 5D 5H 5S "
        "4C 6C 4D 6D 4H 6H 4S 6S AC 9D AD 9H 2C 8D"
    )
    text = advise(position, "counter", samples=2000)["reason"]
    assert text.startswith("Play 7♦: it takes 3♥ for 10 points. It is ")
    assert text.endswith(
        "ahead of K♥, as K♦ is safe to take later: nobody else can take it this round."
    )


@pytest.mark.parametrize(("players", "rules"), [(2, "standard"), (4, "taiwan")])
def test_every_position_has_a_short_reason_that_names_no_unseen_card(players, rules):
    states = recorded(players, rules)[1]
    policy = default_guide(states[0].rules)
    for view in (game.view() for game in states[:-1]):
        advice = quick_advice(view, policy, work=0)
        text = reason(view, advice)
        assert re.match(f"(Play|Take) {face(advice.cards[0].card)}", text)
        assert len(re.findall(r"\.(?: |$)", text)) <= 2
        assert not set(re.findall(r"\w+[♣♦♥♠]", text)) & set(map(face, view.unseen))
