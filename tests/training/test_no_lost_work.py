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
steps = 60_000
checkpoint_seconds = 0
[ppo]
games = 32
[opponents]
pool = 1
pool_every = 3000
pool_size = 4
pool_sampling = "hardest"
[evaluation]
against = ["greedy"]
times = 3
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


def test_killed_and_interrupted_runs_end_as_if_undisturbed(config, undisturbed, tmp_path):
    folder = RunFolder(tmp_path / "run")
    status, _ = stopped_past(5000, signal.SIGKILL, folder, config, "--out", folder.path)
    assert status == -signal.SIGKILL

    status, errors = stopped_past(15_000, signal.SIGINT, folder, "--resume", folder.path)
    assert status == 130
    assert f"saved at step {Weights.load(folder.last).steps:,}" in errors
    assert f"--resume {folder.path}" in errors
    assert "Traceback" not in errors

    stopped_past(25_000, signal.SIGKILL, folder, "--resume", folder.path)
    assert Weights.load(folder.last).steps < 60_000
    with folder.metrics.open("a") as metrics:
        metrics.write("59999,1,2,3,4,5,6,7,8,9\n123")
    train(resume=folder.path)
    assert outcome(folder) == undisturbed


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
    for room in range(1, 13):  # noqa: B007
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
    train(resume=run, steps=8000)
    assert len(set(keys)) == len(keys) > before


def test_a_nan_stops_the_run_and_keeps_the_last_good_checkpoint(
    config, undisturbed, tmp_path, monkeypatch
):
    collect, updates = self_play.collect, iter(range(1000))

    def spoiled(*arguments):
        trajectories = collect(*arguments)
        trajectories.rewards[0] += float("nan") if next(updates) == 5 else 0
        return trajectories

    monkeypatch.setattr(self_play, "collect", spoiled)
    with pytest.raises(InputError, match=r"NaN.*checkpoint at step [1-9].*is kept"):
        train(config, out=tmp_path / "run")
    assert Weights.load(tmp_path / "run").steps > 0
    assert outcome(RunFolder(train(resume=tmp_path / "run"))) == undisturbed
