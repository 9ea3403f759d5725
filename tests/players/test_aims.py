import numpy as np
import pytest

from chinese_ten_agents import advise, make_agent
from chinese_ten_agents.players.aims import WinChances
from chinese_ten_env import Card, Game, GameBatch
from chinese_ten_env.sim.positions import Standing, typed_view


def standing(players, deals, *earlier):
    opening = Game(players, seed=0).view()
    cards = {"hand": opening.hand, "table": opening.table, "piles": (), "gone": ()}
    none = dict.fromkeys(("pending", "bottom", "bonus_taker", "past"))
    return typed_view(opening.rules, 0, 0, **cards, **none, standing=Standing(deals, earlier))


@pytest.mark.parametrize(
    ("aim", "view", "leads", "chance"),
    [
        ("par", (3, 1), [1, 9, -10], 1),
        ("par", (3, 1), [0, 9, -9], 0.5),
        ("highest", (3, 1), [1, 9, -10], 0),
        ("highest", (3, 1), [5, 5, -10], 0.5),
        ("match", (2, 2, (115, 95)), [-9, 9], 1),
        ("match", (2, 2, (115, 95)), [-11, 11], 0),
        ("deals", (2, 2, (200, 10)), [-1, 1], 0.5),
        ("deals", (2, 2, (200, 10)), [0, 0], 1),
        ("deals", (2, 3, (100, 110)), [1, -1], 0.5),
        # It is not enough to be above par if the rival in the tally is too.
        ("deals", (3, 2, (70, 100, 70)), [5, 5, -10], 0),
        ("deals", (3, 2, (70, 100, 70)), [5, -10, 5], 1 / 3),
    ],
)
def test_a_finished_deal_is_worth_what_the_rules_say(aim, view, leads, chance):
    chances = WinChances(aim, standing(*view))
    assert chances(np.array([leads], float))[0] == pytest.approx(chance, abs=0.02)


def test_a_lead_counts_for_less_the_more_is_still_to_come():
    lead = np.array([[10.0, -10.0]])
    short, long = (WinChances("match", standing(2, deals))(lead)[0] for deals in (2, 20))
    assert 0.5 < long < short < WinChances("par", standing(2, 1))(lead, 100.0)[0] < 1


def late_games(players):
    """Games in which the mover has two cards."""
    games, agent = GameBatch(300, players, seed=0, auto_capture=True), make_agent("ppo", players)
    for _ in range(23 - players):
        games.step(agent.act(*games.observe()))
    return games


@pytest.mark.parametrize(
    ("aim", "players"), [("par", 2), pytest.param("highest", 3, marks=pytest.mark.slow)]
)
def test_expert_gives_up_points_for_the_chances_that_advice_counts(aim, players):
    seen = late_games(players).observe()
    for_points, to_win = (
        make_agent(spec, players).act(*seen) for spec in ("expert", f"expert+{aim}")
    )
    rows, gains = np.flatnonzero(for_points != to_win), []
    for row in rows:
        advice = advise(seen[0][row], samples=500, aim=aim)
        cards = {Card(each["card"]): each for each in advice["cards"]}
        own, other = cards[to_win[row]], cards[for_points[row]]
        gains.append([own[key] - other[key] for key in ("win", "margin")])
    assert len(gains) >= 2
    wins, points = np.mean(gains, axis=0)
    assert wins > 0 > points
