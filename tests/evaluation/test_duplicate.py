import random

import numpy as np
import pytest

from chinese_ten_agents import evaluate, make_agent
from chinese_ten_agents.evaluation.pairings import Conditions
from chinese_ten_env import InputError, Rules
from chinese_ten_env.core.seeding import DealPool
from chinese_ten_env.records import read_records
from tests.evaluation.helpers import duplicate_margins


@pytest.mark.parametrize(
    ("by_seat", "over_random"),
    [([-3.5, 3.5], 24.2), ([-5.1, -0.4, 5.5], 21.6), ([-6.3, -2.5, 1.6, 7.1], 18.3)],
)
def test_greedy_reproduces_the_reference_figures(by_seat, over_random):
    settings = {"players": len(by_seat), "auto_capture": True, "deals": 20_000}
    itself = evaluate("greedy", "greedy", **settings)
    assert (itself["margin"], itself["ci95"]) == (0, [0, 0])
    # One seat's mean has a standard error of 0.2 here.
    assert itself["by_seat"] == pytest.approx(by_seat, abs=0.55)
    assert evaluate("greedy", "random", **settings)["margin"] == pytest.approx(
        over_random, abs=0.35
    )


@pytest.mark.parametrize("players", [2, 3, 4])
def test_the_figures_are_those_of_games_played_one_by_one(players):
    rules, deals = Rules().for_players(players), 12
    tables = Conditions(rules, seed=5).deal(np.arange(deals))
    own, other = make_agent("counter", players), make_agent("greedy", players)
    margins = np.zeros((deals, players))
    for deal, seat in np.ndindex(margins.shape):
        game = tables.game(deal)
        while not game.done:
            observation, mask = game.observe()
            game.apply((own if game.mover == seat else other).act([observation], [mask])[0])
        margins[deal, seat] = game.result()[seat]

    result = evaluate("counter", "greedy", players=players, deals=deals, seed=5)
    assert result["margin"] == pytest.approx(margins.mean())
    assert result["by_seat"] == pytest.approx(margins.mean(axis=0))
    assert (result["win_rate"], result["tie_rate"]) == ((margins > 0).mean(), (margins == 0).mean())
    some = duplicate_margins(own, other, rules, 5, range(4, 9), DealPool.EVALUATION)
    assert (some == margins[4:9]).all()


def test_a_par_that_is_no_whole_number_leaves_even_deals_even():
    result = evaluate("greedy", "greedy", players=3, rules="red-frog", deals=50)
    assert (result["margin"], result["tie_rate"]) == (0, 0)


def test_seeds_and_pools_give_other_deals():
    agents, rules = (make_agent("counter"), make_agent("greedy")), Rules().for_players(2)
    runs = {
        duplicate_margins(*agents, rules, seed, range(20), pool).tobytes()
        for seed in (0, 1)
        for pool in DealPool
    }
    assert len(runs) == 2 * len(DealPool)


def test_workers_change_nothing_even_with_memory_seeded_global_rngs_and_early_stopping(folder):
    settings = {"agent": "mine.py:Moody", "against": "mine.py:dice", "precision": 3}
    alone = evaluate(**settings, record="1.jsonl")
    assert evaluate(**settings, record="2.jsonl", workers=2) == alone
    assert (folder / "1.jsonl").read_bytes() == (folder / "2.jsonl").read_bytes()
    assert len((folder / "1.jsonl").read_text().splitlines()) == 2 * alone["deals"]


def test_global_random_state_is_put_back(folder):
    def states():
        return random.getstate(), np.random.get_state()[1:3][0].tobytes(), np.random.get_state()[2]  # noqa: NPY002

    before = states()
    evaluate("mine.py:dice", deals=4)
    assert states() == before


def test_an_agent_may_change_and_keep_its_arrays():
    greedy, kept = make_agent("greedy"), []

    class Vandal:
        def act(self, observations, masks, seeds=None):
            for array in kept:
                assert not array.any(), "an array was written after it was handed out"
            cards = greedy.act(observations, masks, seeds)
            for array in (observations, masks, seeds):
                array[:] = 0
                kept.append(array)
            return cards

    result = evaluate(Vandal(), "random", deals=6)
    assert result["by_seat"] == evaluate("greedy", "random", deals=6)["by_seat"]


def test_editing_an_agent_during_a_run_changes_nothing(folder):
    expected = evaluate("mine.py:hoarder", deals=12)
    spoil = lambda _: (folder / "mine.py").write_text("def hoarder(view): return None")  # noqa: E731
    assert evaluate("mine.py:hoarder", deals=12, progress=spoil) == expected


def test_records_replay_to_the_reported_margin(folder):
    result = evaluate("counter", players=3, deals=10, auto_capture=True, record="games.jsonl")
    records = list(read_records("games.jsonl"))
    assert [record.agents.index("counter") for record in records] == [0, 1, 2] * 10
    margins = [record.result.margins[record.agents.index("counter")] for record in records]
    assert np.mean(margins) == pytest.approx(result["margin"])


def test_progress_starts_early_for_an_agent_of_unknown_speed(folder):
    shares = []
    evaluate("mine.py:hoarder", deals=100, progress=shares.append)
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0.04, 1)


@pytest.mark.parametrize(
    "settings",
    [
        {"deals": 1},
        {"deals": 10**9},
        {"deals": 10.5},
        {"seed": -1},
        {"seed": None},
        {"workers": 0},
        {"precision": 0},
        {"precision": float("nan")},
        {"precision": "0.1"},
        {"sequential": "no"},
        {"sequential": True, "remove_luck": True},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        evaluate("greedy", **settings)
