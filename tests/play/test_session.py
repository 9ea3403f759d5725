import shutil

import pytest

from chinese_ten_agents.ui.play.page_state import Menu
from chinese_ten_agents.ui.play.rules_text import rules_text
from chinese_ten_agents.ui.play.session import Setup
from chinese_ten_agents.ui.table import Scores
from chinese_ten_env import Card, Game, InputError, Rules
from chinese_ten_env.core.setups import bonus
from chinese_ten_env.core.view import opening_table
from chinese_ten_env.records import read_records

from .games import finish_deal, sit


@pytest.mark.parametrize(("players", "rules"), [(2, "standard"), (3, "main-merah"), (4, "taiwan")])
def test_each_deal_of_a_match_is_seen_to_its_end_and_recorded(players, rules, tmp_path):
    path = tmp_path / "games.jsonl"
    session = sit(players, rules, deals=3, seat=1, record=path)
    for deal in (1, 2, 3):
        assert (session.deal_number, session.over) == (deal, False)
        finish_deal(session)
        view = session.view
        assert (view.hand, view.table, sum(map(len, view.piles))) == ((), (), 52)
        assert len(view.history) == 2 * players * session.setup.rules.hand_size
        assert session.deal_number == deal
        if deal < 3:
            session.next_deal()
    session.save()

    (record,) = read_records(path)
    assert record.agents[:2] == ("greedy", "human")
    rows = {row["name"]: row["cells"] for row in session.scores.match_table()["rows"]}
    margins = record.result.margins
    assert [float(rows[name][1]) for name in session.names] == [*margins[1:], margins[0]]
    assert tuple(int(rows[name][2]) for name in session.names) == session.view.deals_won


def test_the_opening_is_worked_out_from_the_view():
    session = sit(4, seat=2, seed=5)
    finish_deal(session)
    assert tuple(opening_table(session.view)) == Game(4, seed=5).table


def test_opponents_fill_the_other_seats_in_order():
    places = set()

    def spy(view):
        places.add(view.place)
        return view.legal[0]

    session = sit(4, against=["greedy", spy, "greedy"], seat=1)
    finish_deal(session)
    assert places == {2}
    assert session.names == ("You", "spy", "greedy #3", "greedy #0")


def test_a_seed_repeats_the_cards_and_the_opponents_chance():
    histories = []
    for seed in (1, 1, 2):
        finish_deal(session := sit(against=["random"], seed=seed))
        histories.append(session.view.history)
    assert histories[0] == histories[1] != histories[2]


def test_a_game_that_is_left_is_recorded_once_if_the_person_moved(tmp_path):
    session = sit(seat=1, record=tmp_path / "games.jsonl")
    first_hand = session.view.hand
    session.new_game()
    assert session.view.hand != first_hand
    session.play(session.view.legal[0])
    session.new_game()
    session.save()
    (record,) = read_records(tmp_path / "games.jsonl")
    assert record.result is None


def test_a_refused_card_changes_nothing():
    session = sit(rules=Rules(must_capture=True))
    view = session.view
    with pytest.raises(InputError, match="not in your hand"):
        session.play(view.unseen[0])
    with pytest.raises(InputError, match="must capture"):
        session.play(next(card for card in view.hand if card not in view.legal))
    with pytest.raises(InputError, match="No deal is waiting"):
        session.next_deal()
    assert (session.view.observation == view.observation).all()


def test_a_hint_is_the_same_whatever_the_hidden_cards():
    sessions = sit(4), sit(4)
    hands = sessions[1]._game._games["hands"][0]
    hands[[1, 2]] = hands[[2, 1]]
    assert sessions[0].hint().cards == sessions[1].hint().cards


@pytest.mark.parametrize(
    ("agent", "reason"),
    [(lambda view: view.unseen[0], "not legal"), (lambda view: 1 / 0, "ZeroDivisionError")],
)
def test_a_faulty_opponent_is_named(agent, reason):
    with pytest.raises(InputError, match=f"<lambda>.*{reason}"):
        sit(against=[agent], seat=1)


def test_the_red_five_bonus_needs_both_fives_in_one_move():
    rules = Rules("taiwan").for_players(4)
    assert bonus([Card("5D"), Card("5H")], rules) == 10
    assert bonus([Card("5D"), Card("5S")], rules) == 0


def test_a_record_folder_that_vanishes_blocks_nothing_and_loses_nothing(tmp_path):
    session = sit(record=tmp_path / "folder" / "games.jsonl")
    shutil.rmtree(tmp_path / "folder")
    (tmp_path / "folder").touch()
    finish_deal(session)
    session.new_game()
    assert "Games not recorded: 1" in session.records.problem
    (tmp_path / "folder").unlink()
    finish_deal(session)
    assert session.records.problem is None
    assert len(list(read_records(tmp_path / "folder" / "games.jsonl"))) == 2


@pytest.mark.parametrize(
    ("win_by", "outcome"),
    [
        ("points", "b wins the match, with 200 points. You are 2nd of 3 in the match, with 170."),
        ("deals", "You win the match, with 2 won deals."),
    ],
)
def test_the_winner_is_named_by_the_rule_in_force(win_by, outcome):
    by_deal = [(85, 125, 30), (85, 75, 80)]
    scores = Scores(("You", "b", "c"), by_deal, Rules().for_players(3), 2, win_by, for_you=True)
    assert scores.deal_result()["outcomes"] == [
        "You win the deal: 85 points, 5 above par.",
        outcome,
    ]
    assert scores.deal_result()["rows"][0]["name"] == outcome.split()[0]
    first = scores._replace(by_deal=by_deal[:1], deals=1).deal_result()["outcomes"]
    assert first == [
        "You win the deal: 85 points, 5 above par. You are 2nd of 3; b is highest, with 125."
    ]


def test_a_place_in_a_match_is_always_the_standing():
    by_deal = [(30, 180), (115, 95)]
    scores = Scores(("You", "b"), by_deal, Rules().for_players(2), 3, for_you=True)
    result = scores.deal_result()
    assert result["outcomes"] == [
        "You win the deal: 115 points, 10 above par.",
        "b is ahead after 2 of 3 deals, with 275 points. You are 2nd of 2 in the match, with 145.",
    ]
    for table in result, scores.match_table():
        assert [(row["place"], row["name"]) for row in table["rows"]] == [
            ("1st", "b"),
            ("2nd", "You"),
        ]
    level = scores._replace(win_by="deals").deal_result()["outcomes"][1]
    assert level == "The match is level after 2 of 3 deals, with 1 won deal each."


def test_a_match_is_recorded_with_its_way_to_win_and_without_the_next_deal(tmp_path):
    session = sit(rules="short", record=tmp_path / "games.jsonl")
    session.new_game(session.setup._replace(deals=2, win_by="deals"))
    finish_deal(session)
    record, _ = session.finished_deals()
    assert (len(record.deals), record.match_length, record.result) == (1, 2, None)
    session.next_deal()
    finish_deal(session)
    (written,) = read_records(tmp_path / "games.jsonl")
    assert (written, written.win_by) == (session.finished_deals()[0], "deals")


def test_the_menu_says_what_every_preset_is():
    setup = sit(rules=Rules(must_capture=True)).setup
    about = Menu(setup).state(setup)["about"]["rules"]
    assert [name for name in about if about[name] == "Your house rules."] == [setup.rules.name]


def test_the_rules_text_follows_the_rules():
    def text(rules, players=2):
        return " ".join(rules_text(Setup([], rules.for_players(players))))

    assert "when three of a rank lie on the table" in text(Rules())
    assert "30 for A♠" in text(Rules(), 3)
    assert "A♠" not in text(Rules())
    assert "must play" in text(Rules(must_capture=True))
    assert "sweeps" not in text(Rules("mini"))
