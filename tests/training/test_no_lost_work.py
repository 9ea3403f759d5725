import csv
import errno
import os
import signal
import subprocess
import sys
import time

import pytest

from chinese_ten_agents import train
from chinese_ten_agents.models.weights import Weights
from chinese_ten_agents.training import self_play
from chinese_ten_agents.training.folder import RunFolder
from chinese_ten_env import InputError

CONFIG = """
steps = 12_000
checkpoint_seconds = 0
[ppo]
games = 32
[opponents]
pool = 1
pool_every = 1000
pool_size = 4
pool_sampling = "hardest"
[evaluation]
against = ["greedy"]
times = 2
deals = 20
"""


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "run.toml"
    path.write_text(CONFIG)
    return path


@pytest.fixture(scope="module")
def undisturbed(config):
    return outcome(RunFolder(train(config, out=config.parent / "undisturbed")))


def outcome(folder):
    evaluations = csv.DictReader(folder.evaluations.read_text().splitlines())
    steps = [int(row["step"]) for row in csv.DictReader(folder.metrics.read_text().splitlines())]
    assert steps == sorted(set(steps))
    assert not list(folder.path.rglob("*.partial"))
    margins = [(row["step"], row["against"], row["margin"]) for row in evaluations]
    return folder.last.read_bytes(), folder.best.read_bytes(), margins


def stopped_past(step, how, folder, *arguments):
    """Run the command until it has saved past `step`, and send it a signal."""
    command = [sys.executable, "-m", "chinese_ten_agents", "train", *map(str, arguments)]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as run:
        while not (folder.last.exists() and Weights.load(folder.last).steps > step):
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.003)
        run.send_signal(how)
        errors = run.stderr.read()
    return run.returncode, errors


def heed_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell's background jobs ignore it.


def test_a_killed_run_ends_as_if_undisturbed(config, undisturbed, tmp_path):
    folder = RunFolder(tmp_path / "run")
    status, _ = stopped_past(3000, signal.SIGKILL, folder, config, "--out", folder.path)
    assert status == -signal.SIGKILL
    assert Weights.load(folder.last).steps < 12_000
    with folder.metrics.open("a") as metrics:
        metrics.write("11999,1,2,3,4,5,6,7,8,9\n123")
    train(resume=folder.path)
    assert outcome(folder) == undisturbed


def test_ctrl_c_saves_the_run_and_says_how_to_go_on(config, undisturbed, tmp_path):
    def interrupt(figures):
        if figures["update"] == 3:
            signal.raise_signal(signal.SIGINT)

    folder, before = RunFolder(tmp_path), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as stop:
            train(config, out=tmp_path, callback=interrupt)
    finally:
        signal.signal(signal.SIGINT, before)
    assert f"step {Weights.load(folder.last).steps:,} is kept" in str(stop.value)
    assert f"--resume {folder.path}" in str(stop.value)
    assert outcome(RunFolder(train(resume=tmp_path))) == undisturbed


@pytest.mark.slow
def test_the_command_takes_ctrl_c_without_a_traceback(config, tmp_path):
    folder = RunFolder(tmp_path)
    status, errors = stopped_past(
        0, signal.SIGINT, folder, config, "--out", tmp_path, "--steps=99999"
    )
    assert (status, "--resume" in errors, "Traceback" in errors) == (130, True, False)


def test_a_disk_that_fills_again_and_again_loses_nothing(
    config, undisturbed, tmp_path, monkeypatch
):
    """Each attempt fails after more writes than the last, so every file gets its turn."""
    folder, sync, room = RunFolder(tmp_path / "run"), os.fsync, 0

    def sync_while_there_is_room(descriptor):
        nonlocal room
        room -= 1
        if room < 0:
            os.ftruncate(descriptor, 10)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", sync_while_there_is_room)
    for room in range(1, 10):  # noqa: B007
        start = {"resume": folder.path} if folder.config.exists() else {"out": folder.path}
        with pytest.raises(InputError, match=r"No space left.*--resume"):
            train(None if "resume" in start else config, **start)
    monkeypatch.undo()
    train(resume=folder.path)
    assert outcome(folder) == undisturbed


def test_a_resumed_run_deals_new_games(tiny_run, monkeypatch):
    keys, deal_keys = [], self_play.deal_keys

    def noting(*arguments):
        keys.extend(deal_keys(*arguments).tolist())
        return deal_keys(*arguments)

    monkeypatch.setattr(self_play, "deal_keys", noting)
    run = tiny_run()
    before = len(keys)
    train(resume=run, steps=4000)
    assert len(set(keys)) == len(keys) > before


def test_a_nan_stops_the_run_and_keeps_the_last_good_checkpoint(
    config, undisturbed, tmp_path, monkeypatch
):
    play, updates = self_play.SelfPlay.play, iter(range(1000))

    def spoiled(*arguments):
        trajectories, decisions = play(*arguments)
        trajectories.rewards[0] += float("nan") if next(updates) == 5 else 0
        return trajectories, decisions

    monkeypatch.setattr(self_play.SelfPlay, "play", spoiled)
    with pytest.raises(InputError, match=r"NaN.*checkpoint at step [1-9].*is kept"):
        train(config, out=tmp_path / "run")
    assert Weights.load(tmp_path / "run").steps > 0
    assert outcome(RunFolder(train(resume=tmp_path / "run"))) == undisturbed
