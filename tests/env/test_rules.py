"""`Rules`, from code and from files."""

import codecs
import json
import re
from pathlib import Path

import pytest

from chinese_ten_env import Game, InputError, Rules

from ..reference import CARDS
from .support import PRESETS, every_player_count, every_variant, play_randomly

ROOT = Path(__file__).parents[2]
VERSION_1 = ROOT / "tests" / "formats" / "rules-v1.toml"
EXAMPLE = ROOT / "configs" / "house-rules.toml"
TOTALS = [210, 240, 280, 218, 218, 218, 240, 280, 210, 210, 60, 80, 110]


@pytest.mark.parametrize(("variant", "total"), list(zip(PRESETS, TOTALS, strict=True)), ids=str)
def test_totals_and_par(variant, total):
    rules = Game(variant.players, variant.preset).rules
    assert (rules.name, rules.total, rules.par) == (variant.preset, total, total / variant.players)


@every_variant
def test_complete_rules_agree_with_the_reference_and_survive_json(variant):
    rules = variant.rules.for_players(variant.players)
    expected = vars(variant.reference)
    assert {name: getattr(rules, name) for name in expected} == expected
    assert Rules.from_dict(json.loads(json.dumps(rules.to_dict()))) == rules


@every_player_count
def test_exactly_the_sizes_that_clear_are_accepted(players):
    def accepted(**settings):
        try:
            rules = Rules(**settings).for_players(players)
        except InputError:
            return None
        return rules.hand_size, rules.table_size

    sizes = {2: [13, 12, 11, 10, 9, 8], 3: [8, 7, 6], 4: [6, 5, 4]}[players]
    fitting = {(hand, 52 - 2 * players * hand) for hand in sizes}
    assert {accepted(hand_size=n, redeal=True) for n in range(-1, 30)} == fitting | {None}
    assert {accepted(table_size=n, redeal=True) for n in range(-1, 53)} == fitting | {None}
    without_redeal = {(hand, table) for hand, table in fitting if table <= 4}
    assert {accepted(hand_size=n) for n in range(30)} == without_redeal | {None}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hand_size": 12, "table_size": 8}, "can be 13/0, 12/4, 11/8, 10/12, 9/16, 8/20"),
        ({"hand_size": 10}, "may never clear"),
        ({"preset": "main-merah", "redeal": False}, "Set redeal = true"),
        ({"values": {"AS": 256}}, "The value of AS must be a whole number from 0 to 255"),
        ({"values": {"AS": -1}}, "from 0 to 255"),
        ({"values": {"AS": 1.5}}, "from 0 to 255"),
        ({"values": {"AX": 1}}, "'AX' is not a card"),
        ({"values": {"TH": 1, "10h": 2}}, "has TH twice"),
        ({"values": [1] * 52}, "points by card"),
        ({"values": dict.fromkeys(CARDS, 0)}, "No card is worth anything"),
        ({"red_five_bonus": 256}, "from 0 to 255"),
        ({"must_capture": "no"}, "true or false"),
        ({"must_captur": True}, "Did you mean 'must_capture'?"),
        ({"preset": "red-frg"}, "Did you mean 'red-frog'?"),
        ({"players": 3}, "for 3 players, not 2"),
        ({"version": 2}, "Upgrade"),
        ({"version": "1"}, "version must be a whole number"),
    ],
)
def test_rules_that_make_no_game_are_refused_with_the_reason(settings, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Game(2, Rules.from_dict(settings))


def test_rules_that_make_no_game_can_still_be_printed():
    assert "house rules (hand_size)" in repr(Rules(players=2, hand_size=3))


def test_no_edit_reaches_the_rules_of_other_games():
    values = {"2C": 5}
    rules = Rules(values=values)
    values["2C"] = 6
    rules.to_dict()["values"]["2C"] = 7
    with pytest.raises(TypeError, match="can't be changed"):
        Game().rules.values["AS"] = 99
    assert (Game(2, rules).rules.total, Game().rules.total) == (215, 210)


def test_rules_that_differ_only_in_values_are_told_apart():
    assert [Game(2, Rules(values={"2C": n})).rules.total for n in (1, 2)] == [211, 212]


def test_a_file_of_version_1_still_opens():
    switches = ("must_capture", "bottom_card", "dealer_leads", "loser_leads", "redeal")
    expected = Rules(
        "red-frog",
        values={"AC": 25, "TH": 7},
        hand_size=7,
        red_five_bonus=15,
        **dict.fromkeys(switches, True),
    )
    assert Game(3, VERSION_1).rules == expected.for_players(3)


@every_player_count
def test_the_example_file_makes_a_game(players):
    game = play_randomly(Game(players, str(EXAMPLE), seed=0))
    assert game.rules.must_capture
    assert sum(game.points) == {2: 238, 3: 238, 4: 278}[players]


def test_the_example_file_shows_every_setting():
    shown = set(re.findall(r"(?m)^(?:# )?\[?(\w+)(?: =|\])", EXAMPLE.read_text()))
    assert shown >= set(Rules().for_players(2).to_dict())


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n\r\n").encode(),
        lambda text: text.upper().replace("TRUE", "true").encode(),
        lambda text: text.title().replace("True", "true").encode(),
        lambda text: text.replace("frog", "ｆｒｏｇ").encode(),
        lambda text: text.replace("_", "-").replace("TH", "10h").encode(),
        lambda text: "# 撿紅點\n".encode() + text.encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, save):
    path = tmp_path / "Our Rules.TOML"
    path.write_bytes(save(VERSION_1.read_text()))
    assert Game(3, path).rules == Game(3, VERSION_1).rules


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "sets no rules"),
        ("must_capture: yes", "is not valid TOML"),
        ("hand_sise = 12", "Did you mean 'hand_size'"),
        ("redeal = true\nRedeal = false", "twice"),
        ("[values]\nAS = 30\nmust_capture = true", r"above \[values\]"),
        ("#" * 2**21, "over the limit"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, message):
    path = tmp_path / "rules.toml"
    path.write_text(text)
    with pytest.raises(InputError, match=f"rules.toml.*{message}"):
        Game(2, path)
