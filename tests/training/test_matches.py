"""Learning to win matches."""

import numpy as np
import pytest

from chinese_ten_agents import evaluate, make_agent
from chinese_ten_agents.models import RankNetwork
from chinese_ten_agents.training.self_play import SelfPlay
from chinese_ten_agents.training.settings import load_config, parse_override
from chinese_ten_env import Game, InputError

from .conftest import played


@pytest.mark.parametrize("win_by", ["points", "deals"])
@pytest.mark.parametrize(("players", "rules"), [(2, "standard"), (3, "main-merah"), (4, "taiwan")])
def test_an_episode_pays_each_seat_for_winning_the_match_and_nothing_else(players, rules, win_by):
    settings = {"players": players, "rules": rules, "win_by": win_by, "remove_flip_luck": False}
    array, trajectories = played(
        SelfPlay(load_config(match=3, ppo={"flip_samples": 0}, **settings))
    )
    returns = (trajectories.values + trajectories.advantages(1)).reshape(3, -1, 24)
    leaders, games = trajectories.seats.reshape(3, -1, 24)[:, 0], np.arange(24)

    scores = array.points if win_by == "points" else array.games["deals_won"][:, :players]
    in_front = scores == scores.max(axis=1, keepdims=True)
    prize = 3 * 3**0.5 * (in_front / in_front.sum(axis=1, keepdims=True) - 1 / players)
    # Seat 0's first decision comes before any reward. The dealer's four are paid after it.
    assert returns[0, 0] == pytest.approx(prize[:, 0], abs=1e-3)

    # A later deal's leader has been paid the earlier deals' margins, which the end takes back.
    rules = array.rules
    two_deals = rules.margin(array.games["earlier_points"][:, :players], 2) / rules.total * 10
    assert returns[2, 0] == pytest.approx((prize - two_deals)[games, leaders[2]], abs=1e-3)
    one_deal = trajectories.rewards[: rules.stock_size].sum(axis=0)
    assert returns[1, 0] == pytest.approx((prize - one_deal)[games, leaders[1]], abs=1e-3)
    assert (leaders[2] == array.games["leader"]).all()
    if rules.loser_leads:
        assert one_deal[games, leaders[1]] == pytest.approx(one_deal.min(axis=1), abs=1e-3)
        assert len(set(leaders[1])) > 1
    else:
        assert (leaders == np.arange(3)[:, None] % players).all()


def standings():
    """One position, with seat 0 far ahead in the match and far behind."""
    for lead in (200, -200):
        game = Game(seed=0, deals=4)
        game._games["deals_done"], game._games["earlier_points"][0, :2] = (
            2,
            (210 + lead, 210 - lead),
        )
        game._games["deals_won"][0, int(lead < 0)] = 2
        yield game.observe()


def test_only_a_network_trained_on_matches_minds_the_standing(tiny_run):
    observations, masks = map(np.stack, zip(*standings(), strict=True))
    run = tiny_run(match=4, win_by="deals")
    ahead, behind = make_agent(run).preferences(observations, masks)
    assert not np.array_equal(ahead, behind)
    assert np.array_equal(*make_agent(tiny_run()).preferences(observations, masks))
    logits = RankNetwork.load(run)(observations).logits.detach().numpy()
    assert np.ptp((logits[0] - ahead)[masks[0] == 1]) < 1e-4


def test_starting_from_single_deals_keeps_their_play(tiny_run):
    observations, masks = map(np.stack, zip(*standings(), strict=True))
    run = tiny_run(match=4, start_from="ppo", **{"ppo.learning_rate": 1e-7, "ppo.muon_rate": 1e-7})
    own, shipped = (make_agent(spec).preferences(observations, masks) for spec in (run, "ppo"))
    assert np.allclose(own, shipped, atol=0.02)


def test_it_learns_to_win_matches(tiny_run):
    measured = {"evaluation.times": 1, "evaluation.deals": 40}
    run = tiny_run(match=2, win_by="deals", steps=20_000, **measured)
    assert evaluate(run, "random", match=2, win_by="deals", deals=400)["win_share_ci95"][0] > 0.65
    assert "win_share" in (run / "evaluations.csv").read_text()


def test_the_settings_of_matches_are_explained():
    with pytest.raises(InputError, match="--match 4"):
        parse_override("deals=4")
    for settings in ({"win_by": "deals"}, {"reward": "match"}):
        with pytest.raises(InputError, match="Set match as well"):
            load_config(**settings)
    assert load_config(match=2).reward == "match"
    assert load_config(match=2, reward="dense").reward == "dense"
