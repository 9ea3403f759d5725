import copy
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import chinese_ten_env
from chinese_ten_agents import evaluate, record_games, tournament
from chinese_ten_env import InputError, Rules
from chinese_ten_env.core.seeding import deal_keys
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.records import Recorder, RecordWriter, read_record, read_records
from chinese_ten_env.records.reading import MAX_LINE_LENGTH
from chinese_ten_env.records.record import encode
from chinese_ten_env.records.writing import BatchRecorder
from chinese_ten_env.sim.array import GameArray

from .games import SETTINGS, play_episode, recorded

HOUSE = Rules("red-frog", values={"AS": 7}, hand_size=7, redeal=True, must_capture=True)


@pytest.mark.parametrize("auto_capture", [False, True])
@pytest.mark.parametrize("setting", [*SETTINGS, (3, HOUSE, 2)])
def test_a_record_read_back_gives_every_position(path, setting, auto_capture):
    written, states = recorded(*setting, auto_capture=auto_capture)
    RecordWriter(path).write(written)
    record = read_record(path)
    assert record == written
    assert record.result.margins == states[-1].result()
    replayed = [game for game, _ in record.positions()] + [record.game_at(len(record.actions))]
    for game, original in zip(replayed, states, strict=True):
        assert (game.state() == original.state()).all()
    assert (record.game_at(7).state() == states[7].state()).all()


def test_an_unfinished_game_is_kept_without_a_result(path):
    written, states = recorded(deals=3, moves=40)
    RecordWriter(path).write(written)
    record = read_record(path)
    assert (record.result, record.match_length, len(record.deals)) == (None, 3, 2)
    assert (record.game_at(40).state() == states[-1].state()).all()


def test_the_longest_match_fits_in_a_line():
    record, _ = recorded(2, "main-merah", 20)
    assert len(encode(record)) * 1000 / 20 < MAX_LINE_LENGTH / 2


def test_a_recorder_refuses_a_game_that_has_begun():
    with pytest.raises(InputError, match="before the first move"):
        Recorder(recorded(moves=1)[1][-1], ["a", "b"])


@pytest.mark.parametrize(
    ("players", "preset", "deals", "auto_capture"),
    [(2, "standard", 1, False), (4, "taiwan", 1, True), (3, "main-merah", 3, False)],
)
def test_a_batch_is_recorded_as_it_was_played(path, players, preset, deals, auto_capture):
    rules, chance = Rules(preset).for_players(players), np.random.default_rng(0)
    setups = make_setup(rules, deals, auto_capture=auto_capture)
    tables = GameArray.dealt(deal_keys(0, np.arange(200)), setups, rules)
    taken, forfeited = [[] for _ in range(200)], set()
    recorder = BatchRecorder(tables)
    while len(rows := np.flatnonzero(tables.mover >= 0)):
        masks = tables.observe(rows)[1]
        cards = (chance.random(masks.shape) * masks).argmax(axis=1)
        cheats = chance.random(len(rows)) < 0.01
        cards[cheats] = masks.argmin(axis=1)[cheats]
        recorder.watch(rows, cards)
        tables.apply(rows, cards)
        forfeited |= set(rows[cheats])
        for row, card in zip(rows[~cheats], cards[~cheats], strict=True):
            taken[row].append(card)
    names = [[f"{row}/{seat}" for seat in range(players)] for row in range(200)]
    RecordWriter(path).write_encoded(recorder.lines(names))
    records = list(read_records(path))
    assert [list(record.actions) for record in records] == taken
    assert [list(record.agents) for record in records] == names
    assert {i for i, record in enumerate(records) if record.result.forfeit is not None} == forfeited


@pytest.mark.parametrize("kept", [1, 5, 13, 200, -1])
def test_a_cut_off_last_line_does_not_spoil_the_next_game(path, kept):
    first, second = recorded(seed=1)[0], recorded(seed=2)[0]
    path.write_bytes(encode(first)[:kept])
    for game in (2, 3):
        RecordWriter(path).write(second)
        assert read_record(path, game) == second


OTHER_FILES = [
    b"notes\n",
    b'{"version": 1, "results": []}',
    b'{\n  "version": 1,\n  "results": []\n}\n',
    b'{"version":1,"rules":{"version":1,"preset":"standard"},"results":[]}',
    b'{"observations": [0], "actions": [1]}\n',
    b'[{"version": 1, "deals": [], "actions": ""}]',
    b"{\n  // settings\n}",
    b"\xff\xfe{\0",
    bytes(range(256)),
]


@pytest.mark.parametrize("content", OTHER_FILES)
def test_another_kind_of_file_is_left_alone(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"Choose another name|is not UTF-8"):
        RecordWriter(path)
    assert list(path.parent.iterdir()) == [path]
    path.unlink()
    writer = RecordWriter(path)
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"Choose another name|is not UTF-8"):
        writer.write(recorded()[0])
    assert path.read_bytes() == content


def test_a_pretty_printed_game_can_be_added_to(path):
    first, second = recorded(seed=1)[0], recorded(seed=2)[0]
    path.write_text(json.dumps(json.loads(encode(first)), indent=2), "utf-8-sig")
    RecordWriter(path).write(second)
    assert list(read_records(path)) == [first, second]


def at_once(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(call) for call in calls]]


def test_two_recordings_at_once_give_what_one_after_the_other_does(path, tmp_path):
    record_games("greedy", tmp_path / "alone.jsonl", games=600)
    (link := tmp_path / "link.jsonl").symlink_to(path)
    results = at_once(*(partial(record_games, "greedy", to, games=300) for to in (path, link)))
    assert sorted(result["earlier_games"] for result in results) == [0, 300]
    assert path.read_bytes() == (tmp_path / "alone.jsonl").read_bytes()


def test_seeded_runs_add_each_game_once_however_often_they_run(path, tmp_path):
    def runs(to):
        return [
            partial(evaluate, "greedy", "random", deals=50, record=to),
            partial(tournament, ["counter", "random"], deals=50, record=to),
        ]

    for run in runs(tmp_path / "alone.jsonl"):
        run()
    at_once(*runs(path), *runs(path))
    alone = (tmp_path / "alone.jsonl").read_bytes().splitlines()
    assert len(alone) == 200
    assert sorted(path.read_bytes().splitlines()) == sorted(alone)


def test_a_game_that_one_run_plays_twice_is_kept_twice(path):
    line, writer = encode(recorded()[0]), RecordWriter(path)
    writer.write_encoded(line)
    writer.write_encoded(line)
    RecordWriter(path).write_encoded(line * 3)
    assert path.read_bytes() == line * 3


def test_a_bad_path_is_refused_before_any_game_is_played(tmp_path):
    for bad in (tmp_path, True, ""):
        with pytest.raises(InputError, match="ecords"):
            chinese_ten_env.env(record=bad)


def test_any_name_stays_on_its_line(path):
    RecordWriter(path).write(recorded(names=['a"\n\u2028撿', "b\udcff"])[0])
    assert read_record(path).agents == ('a"\n\u2028撿', "b?")


def test_the_environment_records_finished_episodes(path):
    env = chinese_ten_env.env(3, deals=2, record=path)
    env.reset(seed=0)
    env.step(env.game.legal_actions()[0])
    env.reset(seed=1, options={"names": ["x", "y", "z"]})
    with pytest.raises(InputError, match="not legal"):
        env.step(env.game.stock[0])
    steps = play_episode(env)
    (record,) = read_records(path)
    assert record.agents == ("x", "y", "z")
    assert list(record.actions) == [seen["action_mask"].argmax() for _, seen, _ in steps]

    again = chinese_ten_env.env(3)
    again.reset(options={"deal": json.loads(path.read_text())["deals"][0]})
    assert again.game.hands == record.game_at(0).hands


@pytest.mark.parametrize("reward", ["points", "dense"])
@pytest.mark.parametrize("forfeit_at", [0, 9, 45])
def test_a_forfeit_is_recorded_with_what_it_cost(path, reward, forfeit_at):
    env = chinese_ten_env.env(4, "taiwan", 3, reward, illegal="forfeit", record=path)
    env.reset(seed=0)
    steps = play_episode(env, forfeit_at)
    record = read_record(path)
    assert (record.result.forfeit, len(record.actions)) == (steps[-1][0], forfeit_at)
    assert record.result.margins == pytest.approx(np.sum([paid for *_, paid in steps], axis=0))
    assert record.game_at(forfeit_at).done


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_records_only_the_episodes_that_it_starts(path, clone):
    env = chinese_ten_env.env(record=path)
    env.reset(seed=0)
    twin = clone(env)
    play_episode(twin)
    assert not list(read_records(path))
    play_episode(env)
    twin.reset()
    play_episode(twin)
    assert len(list(read_records(path))) == 2


def test_wrong_names_leave_the_episode_as_it_was(path):
    env = chinese_ten_env.env(record=path)
    env.reset(seed=0)
    before = env.state()
    with pytest.raises(InputError, match="2 names"):
        env.reset(seed=1, options={"names": "ab"})
    assert (env.state() == before).all()
