import json

import numpy as np
import pytest

from chinese_ten_agents import evaluate, tournament
from chinese_ten_env import InputError
from chinese_ten_env.records import read_records


@pytest.mark.parametrize("win_by", ["points", "deals"])
@pytest.mark.parametrize("players", [2, 3])
def test_matches_are_scored_as_a_tournament_scores_them(players, win_by):
    game = {"players": players, "match": 4, "win_by": win_by, "deals": 399}
    result = evaluate("counter", "greedy", **game)
    (pair,) = (
        p for p in tournament(["counter", "greedy"], **game)["pairs"] if p["agent"] == "counter"
    )
    assert (result["deals"], result["matches"]) == (400, 100)
    for figure in ("margin", "win_rate", "tie_rate"):
        assert result[figure] == pytest.approx(pair[figure], abs=1e-5)
    low, high = result["win_share_ci95"]
    assert low < result["win_share"] < high
    from_ties = result["win_share"] - result["win_rate"]
    assert result["tie_rate"] / players - 1e-9 <= from_ties <= result["tie_rate"] / 2 + 1e-9


def test_an_agent_wins_an_even_share_against_itself():
    result = evaluate("greedy", "greedy", players=3, match=2, win_by="deals", deals=100)
    assert result["win_share"] == pytest.approx(1 / 3)


def test_the_command_plays_matches(cli, folder):
    run = cli(
        *[
            "evaluate",
            "counter",
            "--against",
            "greedy",
            "--match",
            "4",
            "--win-by",
            "deals",
            "--deals",
            "40",
            "--json",
            "r.json",
        ]
    )
    assert "4-deal matches, by deals" in run.out
    report = json.loads((folder / "r.json").read_text())
    assert report["results"] == [evaluate("counter", match=4, win_by="deals", deals=40)]


def test_winning_by_deals_needs_a_match():
    with pytest.raises(InputError, match="Set match as well"):
        evaluate("greedy", win_by="deals")


def mumbler(view):
    """Reads its text, and answers badly when it leads with the ace of spades in hand."""
    choices = view.text().rpartition("one of: ")[2].split()
    if view.place == 0 and not view.history and "AS" in choices:
        return "I would play the ace." if "2S" in choices else view.table[0]
    return choices[0].lower()


@pytest.mark.parametrize("match", [1, 3])
def test_bad_replies_are_counted_and_priced_as_the_records_price_them(match, tmp_path):
    game = {"deals": 60, "match": match, "rules": "main-merah"}
    with pytest.raises(InputError, match="mumbler failed"):
        evaluate(mumbler, **game)
    result = evaluate(mumbler, **game, illegal="forfeit", record=tmp_path / "games.jsonl")
    records = list(read_records(tmp_path / "games.jsonl"))
    forfeited = [record for record in records if record.result.forfeit is not None]
    assert result["forfeits"] == len(forfeited) > 3
    assert result["opponent_forfeits"] == 0
    margins = [record.result.margins[record.agents.index("mumbler")] for record in records]
    assert result["margin"] == pytest.approx(np.mean(margins) / match)


@pytest.mark.parametrize("reply", [None, -1, 99, "?", 2.5])
def test_a_class_that_gives_no_card_forfeits_every_game(reply):
    class Mute:
        def act(self, observations, masks, seeds=None):
            return [reply] * len(masks)

    result = evaluate("greedy", Mute, deals=6, match=2, win_by="deals", illegal="forfeit")
    assert (result["opponent_forfeits"], result["margin"], result["win_share"]) == (6, 105, 1)


def test_an_agents_own_error_still_stops():
    with pytest.raises(InputError, match="ZeroDivisionError"):
        evaluate(lambda view: 1 / 0, illegal="forfeit", deals=2)


def test_the_command_reports_forfeits(cli, folder):
    (folder / "mute.py").write_text("def mute(view): return 'pass'")
    run = cli(
        *["evaluate", "mute.py:mute", "--against", "greedy", "--deals", "5", "--illegal", "forfeit"]
    )
    assert "Of 10 games, bad replies forfeited 10 for mute.py:mute and 0 for greedy" in run.out
