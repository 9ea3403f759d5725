import json
import random

import pytest

from chinese_ten_env import InputError
from chinese_ten_env.records import RecordError, read_record, read_records
from chinese_ten_env.records.reading import MAX_LINE_LENGTH
from chinese_ten_env.records.record import encode

from .games import recorded


@pytest.fixture(scope="module")
def record():
    return recorded()[0]


@pytest.fixture(scope="module")
def line(record):
    return encode(record).decode().strip()


def edited(**changes):
    def edit(line):
        game = json.loads(line)
        return json.dumps(game | {key: change(game[key]) for key, change in changes.items()})

    return edit


FAULTS = [
    (lambda line: line[:150], "cut off"),
    (lambda line: "hello", "not valid JSON"),
    (lambda line: "[" * 100_000, "JSON"),
    (lambda line: "[1]", "no version"),
    (lambda line: line + " " * MAX_LINE_LENGTH * 2, "over the limit"),
    (edited(version=lambda _: 3), "record's version is 3.*Upgrade"),
    (edited(version=lambda _: "1"), "not the text '1'. Write 2 without quotes"),
    (edited(version=lambda _: 0), "at least 1, not 0"),
    (edited(version=lambda _: None), "whole number .* not None"),
    (edited(rules=lambda rules: rules | {"version": "1"}), "rules' version .* without quotes"),
    (lambda line: line.replace('"version":1', '"version":2,"win_by":"deal"', 1), "mean 'deals'"),
    (edited(agents=lambda _: 5), "agents"),
    (edited(agents=lambda names: names[:1]), "1 agents for 2 players"),
    (edited(rules=lambda _: {"preset": "standard"}), "players"),
    (edited(rules=lambda rules: rules | {"preset": "bridge"}), "Unknown preset"),
    (edited(match_length=lambda _: 2), "Deal 2 is missing"),
    (edited(match_length=lambda _: 10**9), "match_length"),
    (edited(deals=lambda deals: deals * 2), "2 deals, but plays 1"),
    (edited(deals=lambda deals: [deals[0] | {"table": "AH AH"}]), "Deal 1: The deal repeats"),
    (edited(actions=lambda cards: cards[:3] + cards), "Action 2: .* is not legal"),
    (edited(actions=lambda cards: cards + " AH"), "already over"),
    (edited(actions=lambda cards: cards[:-3]), "not over"),
    (edited(actions=lambda _: "1X"), "not a card"),
    (edited(result=lambda _: None), "result is wrong"),
    (edited(result=lambda result: result | {"points": [0, 210]}), "result is wrong"),
    (edited(result=lambda result: result | {"margins": [0.5, 0]}), "result is wrong"),
    (edited(result=lambda result: result | {"forfeit": 0}), "result is wrong"),
]


@pytest.mark.parametrize(("spoil", "reason"), FAULTS)
def test_a_bad_line_is_named_and_the_others_stay_usable(path, record, line, spoil, reason):
    path.write_text(f"{line}\n\n{spoil(line)}\n{line}\n")
    with pytest.warns(UserWarning, match=f"line 3: .*{reason}"):
        assert list(read_records(path)) == [record, record]
    with pytest.raises(RecordError, match=reason) as caught:
        read_record(path, 2)
    assert caught.value.line == 3
    assert read_record(path, 3) == record


def test_no_damage_raises_anything_but_a_record_error(path, line):
    chance, errors = random.Random(0), []
    places = chance.choices(range(len(line)), k=600)
    letters = chance.choices('0159AHK-"[]{}, \\\0é', k=600)
    damaged = (line[:at] + new + line[at + 1 :] for at, new in zip(places, letters, strict=True))
    path.write_text("\n".join(damaged), "utf-8")
    assert len(list(read_records(path, errors.append))) + len(errors) == 600
    assert len(errors) > 400


@pytest.mark.parametrize("end", ["\r\n", "\r", " \n\n"])
def test_files_as_editors_save_them(path, record, line, end):
    path.write_bytes(f"{end}{line}{end}\ufeff{line}".encode("utf-8-sig"))
    assert list(read_records(path)) == [record, record]


def test_cards_and_numbers_may_be_spelled_otherwise(path, record, line):
    game = json.loads(line, parse_int=float)
    game["actions"] = [int(card) for card in record.actions]
    game["deals"][0]["stock"] = game["deals"][0]["stock"].replace("T", "10").lower().split()
    path.write_text(json.dumps(game | {"comment": "ignored"}))
    assert read_record(path) == record


def test_reading_streams(path, record, line):
    path.write_text(f"{line}\nbad\n")
    errors = []
    games = read_records(path, errors.append)
    assert (next(games), errors) == (record, [])
    assert (list(games), [error.line for error in errors]) == ([], [2])


def test_another_kind_of_file_is_refused_early(path):
    path.write_text("a,b\n" * 10_000)
    with pytest.warns(UserWarning, match="skipped"), pytest.raises(InputError, match="line 20:"):
        list(read_records(path))


def test_missing_files_and_games(path, line):
    with pytest.raises(InputError, match="Can't read"):
        read_record(path)
    path.write_text("\n")
    with pytest.raises(InputError, match="is empty"):
        read_record(path)
    path.write_text(line)
    with pytest.raises(InputError, match="Choose from 1 to 1"):
        read_record(path, 2)
