"""An agent that never answers is named, with its deal and its line."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from chinese_ten_agents import evaluate, tournament
from chinese_ten_agents.evaluation import clock
from chinese_ten_env import InputError
from tests.training.test_no_lost_work import heed_ctrl_c
from tests.training.test_processes import assert_ended

from .helpers import COMMAND

STUCK = """import ctypes, pathlib, time
calls = 0
def sleeps(view):
    global calls
    calls += 1
    if calls == 3:
        pathlib.Path("stuck").touch(); time.sleep(600)
    return view.legal[0]
def in_c(view):
    pathlib.Path("stuck").touch(); ctypes.PyDLL(None).pthread_mutex_lock(MUTEX)
MUTEX = ctypes.create_string_buffer(256)
ctypes.PyDLL(None).pthread_mutex_lock(MUTEX)
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It hangs on a POSIX mutex.")


@pytest.fixture(autouse=True)
def stuck(folder):
    Path("stuck.py").write_text(STUCK)


@pytest.mark.parametrize(
    ("command", "place"),
    [
        ("evaluate stuck.py:sleeps", "deal 2 of seed 0, at stuck.py, line 7"),
        ("tournament stuck.py:in_c greedy --workers 1", "deal 0 of seed 0, at stuck.py, line 10"),
    ],
)
def test_a_time_limit_stops_it(command, place, cli):
    run = cli(*command.split(), "--time-limit", 0.3)
    assert run.status == 2
    assert f"{command.split()[1]} went over the time limit of 0.3 s a move in {place}" in run.err


def spins(view):
    while True:
        pass


class Dozes:
    def act(self, observations, masks, seeds=None):
        for _ in range(60_000):
            time.sleep(0.01)


def test_a_time_limit_holds_for_live_agents_in_any_thread():
    with pytest.raises(InputError, match=r"Dozes went over .* a batch from deal 0 to 3 .*line"):
        tournament([Dozes, "greedy"], time_limit=0.05)
    with ThreadPoolExecutor(1) as thread, pytest.raises(InputError, match="spins went over"):
        thread.submit(evaluate, spins, time_limit=0.1).result()


def test_a_slow_agent_is_told_of_once_and_plays_on(monkeypatch, caplog):
    monkeypatch.setattr(clock, "SLOW_SECONDS", 0.01)
    naps = iter([0.5, 0.5])

    def dawdler(view):
        time.sleep(next(naps, 0))
        return view.legal[0]

    assert evaluate(dawdler, deals=2, time_limit=60)["deals"] == 2
    assert caplog.text.count("dawdler has not answered for 0 s in deal 0 of seed 0") == 1


@pytest.mark.parametrize("limit", [0, -1, float("nan"), "5"])
def test_a_time_limit_is_a_number_of_seconds(limit):
    with pytest.raises(InputError, match="time_limit"):
        evaluate("greedy", time_limit=limit)


def started_and_stuck(*arguments):
    command = [*COMMAND, "evaluate", *arguments]
    process = psutil.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c)
    while not Path("stuck").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    time.sleep(0.2)
    return process


@pytest.mark.parametrize(("name", "workers", "line"), [("sleeps", 1, 7), ("in_c", 2, 10)])
def test_ctrl_c_names_it(name, workers, line):
    with started_and_stuck(f"stuck.py:{name}", "--workers", str(workers)) as process:
        process.send_signal(signal.SIGINT)
        errors = process.stderr.read()
    assert process.returncode == 130
    assert f"stuck.py:{name} had been busy for" in errors
    assert f"of seed 0, at stuck.py, line {line}." in errors
    assert "Traceback" not in errors


def test_a_worker_in_a_call_into_c_does_not_outlive_its_parent():
    with started_and_stuck("stuck.py:in_c", "--workers", "2") as process:
        workers = process.children()
        process.kill()
        assert_ended(workers)
    assert len(workers) >= 2
