import json

import pytest

import chinese_ten_env
from chinese_ten_agents import evaluate, record_games, tournament
from chinese_ten_env import InputError
from chinese_ten_env.records import RecordWriter, read_record, read_records
from chinese_ten_env.records.record import encode

from .games import play_episode, recorded

BY_DEALS = {"match": 3, "win_by": "deals"}


def episode(path, forfeit_at=None):
    env = chinese_ten_env.env(3, deals=3, illegal="forfeit", record=path)
    env.reset(seed=0, options={"win_by": "deals"})
    play_episode(env, forfeit_at)


@pytest.mark.parametrize(
    "write",
    [
        episode,
        lambda path: record_games("greedy", path, games=2, **BY_DEALS),
        lambda path: tournament(["greedy", "random"], deals=6, record=path, **BY_DEALS),
    ],
)
def test_every_writer_keeps_the_way_to_win(path, write):
    write(path)
    assert {record.win_by for record in read_records(path)} == {"deals"}


def test_the_records_of_an_evaluation_have_its_winners(path):
    shares = {}
    for win_by in "points", "deals", "deals", "points":  # A repeat adds nothing.
        result = evaluate("counter", "greedy", deals=60, match=3, win_by=win_by, record=path)
        shares[win_by] = result["win_share"]
    assert shares["points"] != shares["deals"]
    for win_by, share in shares.items():
        records = [record for record in read_records(path) if record.win_by == win_by]
        won = [(r.agents.index("counter") in r.winners) / len(r.winners) for r in records]
        assert (len(won), sum(won) / len(won)) == (40, pytest.approx(share))


def test_a_forfeit_gives_the_deals_that_are_left_to_the_others(path):
    episode(path, forfeit_at=0)
    assert read_record(path).winners == (1, 2)


def test_a_single_deal_is_won_above_par():
    record = recorded(4, win_by="deals")[0]
    assert record.win_by == "points"
    assert record.winners == tuple(s for s, own in enumerate(record.result.points) if own > 70)
    with pytest.raises(InputError, match="Did you mean 'deals'"):
        recorded(win_by="deal")


@pytest.mark.parametrize(
    ("version", "value", "win_by"),
    [(1, "deals", "deals"), (1, ["a note"], "points"), (1, None, "points"), (2, None, "points")],
)
def test_a_key_that_a_user_or_a_data_frame_added(path, version, value, win_by):
    line = json.loads(encode(recorded(deals=2)[0]))
    path.write_text(json.dumps(line | {"version": version, "win_by": value}))
    assert read_record(path).win_by == win_by


def test_a_file_may_start_with_a_cut_off_match(path):
    record = recorded(deals=2, win_by="deals")[0]
    path.write_bytes(encode(record)[:100])
    RecordWriter(path).write(record)
    assert read_record(path, 2) == record
