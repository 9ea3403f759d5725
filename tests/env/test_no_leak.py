"""Moving the cards that a seat can't see changes nothing that it is shown."""

import random

import pytest

import chinese_ten_env
from chinese_ten_env import Card, Rules

from .support import (
    EVERY_HOUSE_RULE,
    PRESETS,
    LowestCard,
    arranged_deal,
    dealt_cards,
    plain,
    side_by_side,
    solo,
    standard,
)

VARIANTS = PRESETS + [standard(players, bottom_card=True) for players in (2, 3, 4)]


def with_cards_moved(deal, cards, rng):
    moved = dict(zip(cards, rng.sample(cards, len(cards)), strict=True))

    def move(part):
        return [moved.get(card, card) for card in part]

    return {
        "hands": [move(hand) for hand in deal["hands"]],
        "table": deal["table"],
        "stock": move(deal["stock"]),
    }


def actions_so_far(match):
    """The cards played and picked, worked out from the table that each lay met."""
    deal = match.deal
    again = type(deal)(deal.rules, match.shuffled())
    actions = []
    while (len(again.history), again.pending) != (len(deal.history), deal.pending):
        lay = deal.history[len(again.history) - bool(again.pending)]
        actions.append(lay.taken[0] if again.pending else lay.card)
        again.act(actions[-1])
    return actions


def shown(env, deal, actions, seat):
    env.reset(seed=0, options={"deal": deal})
    for card in actions:
        env.step(Card(card))
    agent = f"player_{seat}"
    return plain([env.observe(agent), env.infos[agent], env.rewards[agent], env.agent_selection])


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_no_seat_is_shown_a_hidden_card_in_any_phase(variant):
    rng = random.Random(0)
    env = chinese_ten_env.env(variant.players, variant.rules, reward="dense")
    phases = set()
    for seed in range(8):
        for game, match in side_by_side(variant, seed):
            phase = match.deal.pending and ("flip" if match.deal.history[-1].flipped else "play")
            if seed and (phase is None or phase in phases):
                continue
            phases.add(phase)
            deal, actions = dealt_cards(game), actions_so_far(match)
            for seat in range(variant.players):
                other_deal = with_cards_moved(deal, match.deal.hidden_from(seat), rng)
                assert shown(env, other_deal, actions, seat) == shown(env, deal, actions, seat)
    assert phases == {None, "play", "flip"}


@pytest.mark.parametrize("players", [2, 3, 4])
@pytest.mark.parametrize("house_rules", [{}, {"bottom_card": True}, EVERY_HOUSE_RULE])
def test_only_the_last_seat_sees_the_bottom_card_and_only_by_that_rule(players, house_rules):
    env = chinese_ten_env.env(players, Rules(**house_rules))
    deal = arranged_deal(players, table="2C 3C 4C JC")
    turned = deal | {"stock": deal["stock"][::-1]}
    seats = range(players)
    noticed = [seat for seat in seats if shown(env, deal, [], seat) != shown(env, turned, [], seat)]
    assert noticed == ([players - 1] if house_rules else [])


@pytest.mark.parametrize("players", [2, 3, 4])
def test_the_gymnasium_learner_is_shown_no_hidden_card(players):
    env = solo(players=players, seat=0, opponents=LowestCard())
    deal = arranged_deal(players)
    hidden = [card for part in [*deal["hands"][1:], deal["stock"]] for card in part]
    seen = [
        plain([env.reset(seed=0, options={"deal": cards}), env.action_masks()])
        for cards in (deal, with_cards_moved(deal, hidden, random.Random(0)))
    ]
    assert seen[0] == seen[1]


def test_an_opponent_is_shown_its_own_seat_only():
    hands = []

    class Watcher(LowestCard):
        def act(self, observations, masks, seeds=None):
            hands.append(sorted(card.name for card in chinese_ten_env.View(observations[0]).hand))
            return super().act(observations, masks, seeds)

    deal = arranged_deal(3, table="2C 3C JC QC", stock="KC TC")
    solo(players=3, seat=2, opponents=Watcher(), auto_capture=True).reset(options={"deal": deal})
    assert hands == [sorted(hand) for hand in deal["hands"][:2]]
