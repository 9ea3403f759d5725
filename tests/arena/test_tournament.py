import json
from collections import Counter, defaultdict

import numpy as np
import pytest

from chinese_ten_agents import evaluate, tournament
from chinese_ten_agents.arena.standings import Standings
from chinese_ten_agents.arena.tournament import round_robin
from chinese_ten_agents.evaluation.entrants import load_entrant
from chinese_ten_agents.evaluation.pairings import Conditions, Outcome
from chinese_ten_agents.text import distinct
from chinese_ten_env import InputError, Rules
from chinese_ten_env.records import read_records
from tests.evaluation.helpers import untimed

SCRIPTS = ["random", "greedy", "counter"]


def schedule(agents, players, mixed, deals=2):
    conditions = Conditions(Rules().for_players(players))
    entrants = [load_entrant("greedy", conditions.rules, str(n)) for n in range(agents)]
    standings = Standings([each.name for each in entrants], conditions, deals, mixed)
    return standings, round_robin(entrants, conditions, mixed)


@pytest.mark.parametrize("players", [2, 3, 4])
def test_each_cell_is_what_evaluate_measures(players):
    results = tournament(SCRIPTS, players=players, deals=100, seed=4)
    assert json.loads(json.dumps(results)) == results
    assert [entry["agent"] for entry in results["ladder"]] == SCRIPTS[::-1]
    assert sum(entry["rating"] for entry in results["ladder"]) == pytest.approx(0, abs=1e-5)
    assert all(seconds > 0 for seconds in results["seconds_per_move"].values())
    assert len(results["pairs"]) == 6
    by_seat = defaultdict(list)
    for pair in results["pairs"]:
        alone = evaluate(pair["agent"], pair["against"], players=players, deals=100, seed=4)
        for figure in ("margin", "win_rate", "tie_rate"):
            assert pair[figure] == pytest.approx(alone[figure], abs=1e-5)
        assert np.ptp(pair["ci95"]) == pytest.approx(np.ptp(alone["ci95"]), rel=0.1)
        by_seat[pair["agent"]].append(alone["by_seat"])
    for entry in results["ladder"]:
        assert entry["by_seat"] == pytest.approx(np.mean(by_seat[entry["agent"]], axis=0), abs=1e-5)


@pytest.mark.parametrize(("agents", "players"), [(2, 3), (4, 3), (2, 4), (3, 4), (5, 4)])
def test_at_mixed_tables_every_two_agents_fill_every_two_seats_equally_often(agents, players):
    counts = Counter(
        (pairing.entrants[one].name, seat, pairing.entrants[other].name, other_seat)
        for pairing in schedule(agents, players, mixed=True)[1]
        for seating in pairing.seatings
        for seat, one in enumerate(seating)
        for other_seat, other in enumerate(seating)
        if one != other
    )
    assert len(counts) == agents * (agents - 1) * players * (players - 1)
    assert len(set(counts.values())) == 1


@pytest.mark.parametrize(
    ("agents", "players", "mixed"),
    [(4, 2, False), (3, 4, False), (4, 3, True), (2, 4, True), (3, 4, True), (5, 4, True)],
)
def test_the_fit_recovers_known_ratings_and_seat_effects(agents, players, mixed):
    standings, pairings = schedule(agents, players, mixed, deals=1_300)
    truth = 12 * np.arange(agents)[::-1] ** 2
    seat_effects = 2 * np.arange(players) - (players - 1)
    for pairing in pairings:
        ratings = truth[[int(entrant.name) for entrant in pairing.entrants]][
            list(pairing.seatings),
        ]
        others = (ratings.sum(axis=1, keepdims=True) - ratings) / (players - 1)
        points = (Rules().for_players(players).par + ratings - others + seat_effects).astype(int)
        effort = np.ones((len(pairing.entrants), 2))
        standings.add(pairing, Outcome({"points": np.tile(points, (1_300, 1, 1))}, effort))
    results = standings.results()
    assert [entry["rating"] for entry in results["ladder"]] == pytest.approx(truth - truth.mean())
    assert [seat["margin"] for seat in results["seats"]] == pytest.approx(seat_effects)
    for pair in results["pairs"]:
        gap = truth[int(pair["agent"])] - truth[int(pair["against"])]
        assert pair["margin"] == pytest.approx(gap)


def test_a_repeated_agent_gets_a_number_and_is_not_separated_from_itself():
    results = tournament(["greedy", "random", "greedy"], deals=50)
    assert [(entry["agent"], entry["not_separated_from"]) for entry in results["ladder"]] == [
        ("greedy", ["greedy #2"]),
        ("greedy #2", ["greedy"]),
        ("random", []),
    ]
    for pair in results["pairs"]:
        assert pair["separated"] == ("random" in (pair["agent"], pair["against"]))
    assert distinct(["a", "a", "a #2", "a"]) == ["a", "a #3", "a #2", "a #4"]


@pytest.mark.parametrize("win_by", ["points", "deals"])
def test_matches_are_scored_as_their_records_show(folder, win_by):
    results = tournament(
        SCRIPTS, players=3, mixed=True, deals=20, match=3, win_by=win_by, record="games.jsonl"
    )
    assert results["settings"]["deals"] == 21
    wins, ties, margins = Counter(), Counter(), Counter()
    for record in read_records("games.jsonl"):
        view = record.game_at(len(record.actions)).view(0)
        scores = view.total_points if win_by == "points" else view.deals_won
        leaders = [
            name for name, score in zip(record.agents, scores, strict=True) if score == max(scores)
        ]
        (wins if len(leaders) == 1 else ties).update(leaders)
        margins.update(dict(zip(record.agents, record.result.margins, strict=True)))
    assert ties or win_by == "points"
    for entry in results["ladder"]:
        name = entry["agent"]
        assert entry["games"] == 7 * 6
        assert (entry["win_rate"], entry["tie_rate"]) == (wins[name] / 42, ties[name] / 42)
        assert entry["rating"] == pytest.approx(margins[name] / 42 / 3 * 2 / 3, abs=1e-5)


def test_removing_luck_narrows_the_ratings_intervals():
    plain, adjusted = (
        tournament(SCRIPTS, players=3, mixed=True, deals=150, remove_luck=flag)["ladder"]
        for flag in (False, True)
    )
    for before, after in zip(plain, adjusted, strict=True):
        assert before["ci95"][0] - 0.3 < after["rating"] < before["ci95"][1] + 0.3
        assert np.ptp(after["ci95"]) < np.ptp(before["ci95"])


def test_results_are_the_same_for_any_number_of_workers(folder):
    agents = {"a": "mine.py:Moody", "b": "mine.py:dice", "c": lambda view: view.legal[-1]}
    agents |= {"d": "search@4", "e": "ppo"}
    alone, shared = (tournament(agents, deals=10, workers=count) for count in (1, 2))
    assert untimed(shared) == untimed(alone)


@pytest.mark.parametrize(
    ("agents", "settings", "complaint"),
    [
        (["greedy"], {}, "2 to 200 agents"),
        ("greedy", {}, "as a list"),
        (["greedy"] * 20, {"players": 4, "mixed": True}, "4,845 mixed tables"),
        (SCRIPTS, {"players": 4, "mixed": True, "deals": 10**7}, "at most"),
        (SCRIPTS, {"win_by": "deals"}, "needs matches"),
        (SCRIPTS, {"win_by": "point"}, "Did you mean 'points'"),
        (SCRIPTS, {"match": 0}, "match must be"),
        (SCRIPTS, {"match": 4, "deals": 4}, "deals must be"),
        (SCRIPTS, {"match": 2, "remove_luck": True}, "single deals"),
        (["greedy", "countr"], {}, "Did you mean 'counter'"),
    ],
)
def test_bad_settings_are_refused_before_the_folder_is_made(folder, agents, settings, complaint):
    with pytest.raises(InputError, match=complaint):
        tournament(agents, out="out", **settings)
    assert not (folder / "out").exists()
