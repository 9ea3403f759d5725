"""Cards as people type them, and files as they save them."""

import json

import pytest

from chinese_ten_agents import record_games
from chinese_ten_agents.training.settings import load_config, parse_override
from chinese_ten_env import Card, InputError
from chinese_ten_env.core.cards import card_names, parse_cards
from chinese_ten_env.core.files import read_toml
from chinese_ten_env.records import read_record, read_records


@pytest.mark.parametrize(
    "text",
    [
        "紅心A 方塊7 黑桃10",
        "红桃A，方片7、黑桃10。",
        "A❤️ 7♦️ 10♠️",
        "A ♥ 7 ♦ 10 ♠",
        "♥ A, ♦ 7, ♠ 10",
        "AH;7D；ＴＳ",
        "A♥7♦10♠",
        "ah7d10s",
        "\ufeff紅心A和方塊七-黑桃十\u200b.",
        "[AH, 7D, TS]",
        "('AH', '7D', \"10S\")",
        "A hearts / 7 diamonds / 10 spades",
    ],
)
def test_a_hand_in_any_spelling(text):
    assert card_names(parse_cards(text)) == "AH 7D TS"


@pytest.mark.parametrize(
    ("text", "culprit"),
    [
        ("AH 2", "2"),
        ("A ♥ 7X", "7X"),
        ("A 7H", "A"),
        ("11H", "11H"),
        ("A, H", "A"),
        ("梅花", "梅花"),
    ],
)
def test_what_is_no_card_is_named_and_no_number_is_offered(text, culprit):
    with pytest.raises(InputError, match=f"^'{culprit}' is not a card. Give a rank"):
        parse_cards(text)


def test_one_card_is_one_card():
    assert Card("梅花 K") == Card("KC")
    with pytest.raises(InputError):
        Card("AH7D")


@pytest.fixture
def games(tmp_path):
    record_games("greedy", tmp_path / "games.jsonl", games=2)
    return [json.loads(line) for line in (tmp_path / "games.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("gbk", ["小明", "张伟"]),
        ("big5", ["小明", "許志豪"]),
        ("cp1252", ["José", "Zoë"]),
        ("utf-16", ["a", "b"]),
        ("utf-16-le", ["a", "b"]),
        ("utf-16-be", ["a", "b"]),
    ],
)
def test_only_utf_8_is_read_and_nothing_is_misread(encoding, names, games, tmp_path):
    line = json.dumps(games[0] | {"agents": names}, ensure_ascii=False)
    records, toml = tmp_path / "local.jsonl", tmp_path / "local.toml"
    for path, text, read in (
        (records, line, lambda: list(read_record(records).agents)),
        (toml, f"agents = {names}", lambda: read_toml(toml)["agents"]),
    ):
        path.write_text(text, "utf-8-sig")
        assert read() == names
        path.write_text(text, encoding)
        with pytest.raises(InputError, match=r"not UTF-8 text.*save it with the encoding UTF-8"):
            read()


def test_a_line_that_is_not_utf_8_spoils_no_other(games, tmp_path):
    lines = [json.dumps(game | {"agents": ["小明", "b"]}, ensure_ascii=False) for game in games]
    path, errors = tmp_path / "mixed.jsonl", []
    path.write_bytes(lines[0].encode("gbk") + b"\n" + lines[1].encode())
    assert [record.agents for record in read_records(path, errors.append)] == [("小明", "b")]
    assert [(error.line, "not UTF-8" in error.reason) for error in errors] == [(1, True)]


@pytest.mark.parametrize("indent", [0, 2, "\t"])
def test_pretty_printed_games(indent, games, tmp_path):
    games[0]["agents"][0] = 'a } and a "'
    path = tmp_path / "pretty.json"
    path.write_text("\n".join(map(json.dumps, games)))
    expected = list(read_records(path))
    for text in (
        json.dumps(games),
        "[\n" + ",\n".join(map(json.dumps, games)) + "\n]",
        json.dumps(games).replace(', "', ',\n"'),
        json.dumps(games, indent=indent),
        "\n".join(json.dumps(g, indent=indent) for g in games),
    ):
        path.write_text(text)
        assert list(read_records(path)) == expected
    path.write_text(text.rsplit("\n", 4)[0])
    with pytest.raises(InputError, match="cut off"):
        read_record(path, 2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (r'start_from = "C:\Users\x"', "backslash"),
        (r'start_from = "runs\new"', "backslash"),
        ("rules = “taiwan”", "curly quotes"),
        ('rules = "taiwan”', "curly quotes"),
        ("players\u3000=\u30004", r"players\\u3000=.*full-width"),
        ("players ＝ 4", "players ＝ 4.*full-width"),
        ("players\u200b = 4", r"players\\u200b = 4"),
        ("redeal = True", "redeal = True.*lower case"),
        ("a." * 30_000 + "a = 1", "dotted parts"),
        ("x = {" + '"a".' * 30_000 + "a = 1}", "dotted parts"),
        ("seed = " + "9" * 5000, "digits"),
        ("seed = 0x" + "f" * 5000, "digits"),
        ("seed = " + "[" * 5000, "nested"),
        ('a="""' + '\\"""x" ' * 50_000 + "\\", "not valid TOML"),
        ("=" * 100_000, "key = 1"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_slip_in_toml_is_named(line, cause, tmp_path):
    (tmp_path / "slip.toml").write_text(f"# “fine” here...................\n{line}\n", "utf-8")
    with pytest.raises(InputError, match=cause):
        read_toml(tmp_path / "slip.toml")


@pytest.mark.parametrize(
    "text", ["seed=" + "9" * 5000, "ppo." * 5000 + "a=1", "seed=" + "[" * 5000], ids=len
)
def test_a_monstrous_setting_is_refused(text):
    with pytest.raises(InputError):
        load_config(**dict([parse_override(text)]))
