import numpy as np
import pytest

from chinese_ten_agents import evaluate, make_agent
from chinese_ten_agents.models import RankNetwork
from chinese_ten_env import GameBatch, InputError, Rules
from chinese_ten_env.core.cards import DECK

from .positions import random_positions

ONE_EACH = Rules(values={card.name: int(card.is_red) for card in DECK})
HOUSE = Rules("red-frog", hand_size=9, redeal=True, bottom_card=True, red_five_bonus=15)


@pytest.mark.parametrize(
    ("players", "rules"),
    [
        (2, HOUSE),
        (2, ONE_EACH),
        pytest.param(2, Rules(must_capture=True), marks=pytest.mark.slow),
        pytest.param(3, "main-merah", marks=pytest.mark.slow),
        (4, "taiwan"),
    ],
)
def test_ppo_beats_counter_under_other_rules(players, rules):
    table = {"players": players, "rules": rules}
    assert evaluate("ppo", "counter", deals=1500, **table)["ci95"][0] > 0
    assert evaluate("expert@16", "ppo", deals=2, **table)["deals"] == 2


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ("short", "a short deck"),
        (Rules(values={"AS": 200}), "a card worth over 40%"),
        (Rules(red_five_bonus=60), "bonus over 25%"),
    ],
)
def test_rules_beyond_the_range_are_refused_among_others_too(rules, reason):
    with pytest.raises(InputError, match=f"{reason}.*search"):
        make_agent("expert", 2, rules)
    batches = [random_positions(2, rules=each) for each in ("standard", "red-frog", rules)]
    with pytest.raises(InputError, match=reason):
        make_agent("ppo").act(*map(np.concatenate, zip(*batches, strict=True)))


def test_in_torch_it_plays_each_rows_own_rules():
    batches = [GameBatch(20, 2, each, seed=0).observe() for each in ("standard", HOUSE, ONE_EACH)]
    observations, masks = map(np.concatenate, zip(*batches, strict=True))
    logits = RankNetwork.load("ppo")(observations).logits.detach().numpy()
    played = make_agent("ppo").logits(observations, masks)
    assert np.allclose(logits[masks == 1], played[masks == 1], atol=1e-3)
