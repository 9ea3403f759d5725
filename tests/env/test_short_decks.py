"""What short decks add. The tests that run through every variant cover their play."""

import pytest

from chinese_ten_agents import advise, evaluate
from chinese_ten_env import Game, InputError, Rules, records


@pytest.mark.parametrize("ranks", ["K5J", "5, j k", ["k", 5, "J"]])
def test_ranks_are_read_as_people_write_them(ranks):
    rules = Rules("short", ranks=ranks).for_players(2)
    assert (rules.ranks, rules.hand_size, rules.table_size, rules.total) == ("5JK", 3, 0, 50)
    assert rules.name == "short with house rules (ranks)"
    assert Game(2, rules).view().rules == rules


@pytest.mark.parametrize(
    ("settings", "players", "reason"),
    [
        ({"ranks": "A5K"}, 2, "no 9 can't clear"),
        ({"ranks": "KK"}, 2, "K twice"),
        ({"ranks": "AX"}, 2, "takes some of"),
        ({"ranks": ""}, 2, "takes some of"),
        ({"ranks": "K"}, 3, "too few"),
        ({"ranks": "A9K", "hand_size": 4}, 2, "can be 3/0, 2/4"),
        ({"ranks": "A9K", "table_size": 8}, 2, "may never clear"),
        ({"ranks": "A9K", "table_size": 8, "redeal": True}, 2, "never end"),
        ({"ranks": "A9", "values": {"KH": 5}}, 2, "KH has a value but is not in the deck"),
    ],
)
def test_a_deck_that_makes_no_game_is_refused_with_the_reason(settings, players, reason):
    with pytest.raises(InputError, match=reason):
        Rules(**settings).for_players(players)


def test_a_card_outside_the_deck_is_refused():
    with pytest.raises(InputError, match="lacks 9S and adds 2C"):
        Game(2, "mini", deal={"hands": ["AC AD", "AH AS"], "table": "", "stock": "9C 9D 9H 2C"})
    with pytest.raises(InputError, match="only the ranks A 9, so no 2C"):
        advise({"hand": "AH 2C", "rules": "mini"})


def test_a_typed_position_knows_the_deck():
    advice = advise({"hand": "AH 9C", "table": "AD AS", "rules": "mini"}, samples=200)
    assert advice["points_known"]
    assert {row["card"] for row in advice["cards"]} == {"AH", "9C"}


@pytest.mark.parametrize("rules", [Rules("short"), Rules(ranks="A59K")], ids=repr)
def test_its_games_are_recorded_and_replayed(rules, tmp_path):
    evaluate("search@16", "random", rules=rules, deals=5, record=tmp_path / "games.jsonl")
    games = list(records.read_records(tmp_path / "games.jsonl"))
    assert len(games) == 10
    for record in games:
        assert record.game_at(len(record.actions)).result() == record.result.margins
