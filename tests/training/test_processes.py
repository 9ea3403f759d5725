"""One run in several processes: started by us, and by torchrun as two machines on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from torch import distributed

from chinese_ten_agents import train
from chinese_ten_agents.models.weights import Weights
from chinese_ten_agents.training import launch, self_play
from chinese_ten_agents.training import team as teams
from chinese_ten_agents.training.folder import RunFolder
from chinese_ten_agents.training.launch import TorchrunPlace
from chinese_ten_agents.training.self_play import SelfPlay
from chinese_ten_agents.training.settings import load_config
from chinese_ten_agents.training.team import DistributedTeam, ProcessLost, Team, Watch
from chinese_ten_env import InputError
from tests.training.conftest import TINY

CONFIG = """
steps = 60_000
checkpoint_seconds = 0
[ppo]
games = 32
[opponents]
pool = 1
pool_every = 3000
pool_sampling = "hardest"
[evaluation]
times = 0
"""
TRAIN = ["-m", "chinese_ten_agents", "train"]
REINFORCE = f"{Path(__file__).with_name('reinforce.py')}:Reinforce"


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "run.toml"
    path.write_text(CONFIG)
    return path


@pytest.fixture(scope="module")
def undisturbed(config):
    return RunFolder(train(config, out=config.parent / "run", processes=2)).last.read_bytes()


@contextmanager
def started(*arguments):
    command = [sys.executable, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with psutil.Popen(command, **pipes) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                kill([*process.children(recursive=True), process])


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def wait_past(step, folder, *processes):
    while not (folder.last.exists() and Weights.load(folder.last).steps > step):
        for process in processes:
            assert process.poll() is None, process.stdout.read()
        time.sleep(0.003)


def assert_ended(processes):
    deadline = time.monotonic() + 30
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, "an orphan"
                time.sleep(0.05)


@pytest.mark.slow
def test_a_death_stops_the_others_and_the_run_goes_on_exactly(config, undisturbed, tmp_path):
    folder = RunFolder(tmp_path / "run")
    with started(*TRAIN, config, "--processes", 2, "--out", folder.path) as leader:
        wait_past(5000, folder, leader)
        (follower,) = leader.children()
        for process in (leader, follower):
            listening = [c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"]
            assert set(listening) <= {"127.0.0.1"}
        follower.kill()
        output = leader.communicate(timeout=60)[0]
    assert leader.returncode == 2
    assert "Process 1 of the run's 2 was killed by signal 9" in output
    assert f"--resume {folder.path}" in output
    assert "Traceback" not in output

    with started(*TRAIN, "--resume", folder.path) as leader:
        wait_past(20_000, folder, leader)
        followers = leader.children()
        leader.kill()
        assert_ended(followers)
    assert len(followers) == 1
    assert Weights.load(folder.last).steps < 60_000

    train(resume=folder.path)
    assert folder.last.read_bytes() == undisturbed
    assert json.loads(folder.about.read_text())["processes"] == 2


IMPATIENT = """
from chinese_ten_agents.cli import main
from chinese_ten_agents.training import team
team.SECONDS_OF_SILENCE = 3
main()
"""


@pytest.mark.slow
def test_a_suspended_run_goes_on(config, undisturbed, tmp_path):
    folder = RunFolder(tmp_path / "run")
    with started("-c", IMPATIENT, "train", config, "--processes=2", "--out", folder.path) as leader:
        wait_past(5000, folder, leader)
        # A laptop's sleep, in mid-exchange. Then Ctrl-Z, which reaches only the leader.
        for sleepers in ([*leader.children(), leader], [leader]):
            for process in sleepers:
                process.suspend()
                time.sleep(0.2)
            time.sleep(5)
            for process in reversed(sleepers):
                process.resume()
        output = leader.communicate(timeout=300)[0]
    assert leader.returncode == 0, output
    assert folder.last.read_bytes() == undisturbed


@contextmanager
def two_nodes(*arguments):
    """The second has no use for the first's files."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1"]
    torchrun.append(f"--master-port={port}")
    with ExitStack() as stack:
        yield [
            stack.enter_context(started(*torchrun, f"--node-rank={rank}", *TRAIN, *own))
            for rank, own in enumerate([arguments, ("--resume", "elsewhere")])
        ]


@pytest.mark.slow
def test_two_torchrun_nodes_survive_losing_one(config, undisturbed, tmp_path):
    folder = RunFolder(tmp_path / "run")
    with two_nodes(config, "--out", folder.path) as (first, second):
        wait_past(5000, folder, first, second)
        workers = first.children(recursive=True)
        kill([second, *second.children(recursive=True)])
        output = first.communicate(timeout=60)[0]
        assert_ended(workers)
    assert first.returncode != 0
    assert "One of the run's 2 processes has died" in output
    assert f"--resume {folder.path}" in output
    assert Weights.load(folder.last).steps < 60_000

    with two_nodes("--resume", folder.path) as nodes:
        outputs = [node.communicate(timeout=300)[0] for node in nodes]
    assert [node.returncode for node in nodes] == [0, 0], outputs
    assert ["The run is in" in output for output in outputs] == [True, False]
    assert folder.last.read_bytes() == undisturbed


@pytest.mark.slow
def test_a_run_goes_on_with_any_number_of_processes_and_no_deal_twice(tiny_run, monkeypatch):
    dealt, deal_keys = [], self_play.deal_keys
    monkeypatch.setattr(self_play, "deal_keys", lambda s, n: dealt.append(n[0]) or deal_keys(s, n))
    run = tiny_run(steps=1, processes=1)
    per_process = Weights.load(RunFolder(run).last).steps
    train(resume=run, steps=2 * per_process, processes=3)
    train(resume=run, steps=5 * per_process, processes=1)
    assert dealt == [0, 48, 4 * 48]
    assert Weights.load(RunFolder(run).last).steps == 5 * per_process
    assert not [
        child for child in psutil.Process().children() if "follower" in str(child.cmdline())
    ]


@pytest.mark.slow
def test_a_followers_error_is_shown_by_the_leader(tiny_run):
    leader = os.getpid()

    def homesick(view):
        if os.getpid() != leader:
            raise RuntimeError("far from home")
        return view.legal[0]

    with pytest.raises(InputError, match=r"(?s)Process 1 failed.*far from home.*--resume"):
        tiny_run(processes=2, opponents={"fixed": 9, "agents": [homesick]})


def test_a_follower_that_falls_silent_stops_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(teams, "SECONDS_OF_SILENCE", 2)
    followers, steps = [], []

    def disturb(figures):
        steps.append(figures["step"])
        followers[:] = [p for p in psutil.Process().children() if "follower" in str(p.cmdline())]
        if figures["update"] == 3:
            followers[0].suspend()

    settings = TINY | {"steps": 10**6, "checkpoint_seconds": 0, "processes": 2}
    with pytest.raises(InputError, match=r"Process 1 of the run's 2 was silent.*--resume"):
        train(out=tmp_path, callback=disturb, **settings)
    assert len(steps) == 3
    assert Weights.load(tmp_path).steps == steps[-1]
    assert not followers[0].is_running()


@pytest.mark.slow
def test_a_death_is_noticed_though_the_sockets_stay_open(tiny_run):
    """As gloo sees it on macOS and Windows."""
    leader = os.getpid()

    def mortal(view):
        if os.getpid() != leader:
            if not os.fork():  # The child keeps the sockets until the leader closes its input.
                os.read(0, 1)
            os._exit(3)
        return view.legal[0]

    with pytest.raises(InputError, match=r"Process 1 of the run's 2 ended with status 3.*--resume"):
        tiny_run(processes=2, opponents={"fixed": 9, "agents": [mortal]})


PEER = """
import ctypes, os, signal, sys
from torch import distributed
from chinese_ten_agents.training.launch import DistributedTeam, Heartbeats, TorchrunPlace

store, rank = distributed.FileStore(sys.argv[1], -1), int(sys.argv[2])
watch = Heartbeats(store, TorchrunPlace(rank, 2, 0, False, "127.0.0.1"), True)
team = DistributedTeam(store, rank, 2, 0, True, watch)
(ctypes.CDLL if rank else ctypes.PyDLL)(None).sleep(4)  # The leader even holds the GIL.
team.mean([3])
os.kill(os.getpid(), signal.SIGSTOP)
"""


@pytest.mark.slow
@pytest.mark.parametrize("peer", [0, 1])
def test_another_machine_may_be_slow_but_not_silent(peer, tmp_path, monkeypatch):
    monkeypatch.setattr(teams, "SECONDS_OF_SILENCE", 2)
    store, rank = distributed.FileStore(str(tmp_path / "store"), -1), 1 - peer
    place = TorchrunPlace(rank, 2, 0, False, "127.0.0.1")
    with (
        started("-c", PEER, tmp_path / "store", peer),
        closing(launch.Heartbeats(store, place, True)) as watch,
        closing(DistributedTeam(store, rank, 2, 0, True, watch)) as team,
    ):
        assert team.mean([1]) == 2
        with pytest.raises(ProcessLost, match=f"Process {peer} of the run's 2 was silent"):
            team.mean([1])


def test_only_the_leader_gives_up_on_a_process_that_is_alive(monkeypatch):
    def late(team):
        time.sleep(1 * (team.rank == 0))
        assert team.mean([team.rank]) == 0.5
        if team.rank == 0:
            with pytest.raises(ProcessLost, match="stuck"):
                team.mean([0])
            team.close()
        return team

    monkeypatch.setattr(teams, "_SECOND", timedelta(seconds=0.02))
    monkeypatch.setattr(teams, "SECONDS_IN_AN_UPDATE", 20)
    in_two_threads(late)


def test_gloo_takes_the_network_that_is_named(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "nowhere0")
    with pytest.raises(ProcessLost, match=r"nowhere0\. .*GLOO_SOCKET_IFNAME"):
        in_two_threads(lambda team: None)
    loopback = next(name for name in psutil.net_if_addrs() if name.startswith("lo"))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", loopback)
    assert in_two_threads(lambda team: team.broadcast(b"leader's" * (team.rank == 0))) == 2 * [
        b"leader's"
    ]


def in_two_threads(work):
    """As two processes would, without the seconds that those take to start."""
    store = distributed.HashStore()
    with ThreadPoolExecutor(2) as threads:
        return list(
            threads.map(lambda r: work(DistributedTeam(store, r, 2, r, True, Watch())), range(2))
        )


@pytest.mark.parametrize("algorithm", ["ppo", "mmd", "dmc", "psro", "qpg"])
def test_processes_play_different_deals_and_keep_the_same_weights(algorithm, monkeypatch):
    settings = {"games": 32} | (
        {"response_updates": 1, "payoff_deals": 8} if algorithm == "psro" else {}
    )
    config = load_config(algorithm=algorithm, other_rules=0.5, **{algorithm: settings})
    keys, play_games = [], SelfPlay.play

    def noting(model, network, array, *rest):
        keys.append(set(array.games["key"].tolist()))
        return play_games(model, network, array, *rest)

    def updated(team):
        play = SelfPlay(config, team=team)
        return [play.update(0) for _ in range(2)], play.weights().tensors

    monkeypatch.setattr(SelfPlay, "play", noting)
    one, other = in_two_threads(updated)
    np.testing.assert_equal(one, other)
    assert len(set.union(*keys)) == sum(map(len, keys))


def test_gradients_are_the_mean_of_the_processes():
    def averaged(team):
        parameters = [torch.zeros(2, 3), torch.zeros(1), torch.zeros(4)]
        parameters[0].grad = torch.full((2, 3), 1.0 + 2 * team.rank)
        parameters[2].grad = torch.arange(4.0) * team.rank
        team.average_gradients(parameters)
        return [None if each.grad is None else each.grad.tolist() for each in parameters]

    assert in_two_threads(averaged) == 2 * [[[[2, 2, 2]] * 2, None, [0, 0.5, 1, 1.5]]]


def test_weights_that_drift_apart_are_refused():
    def drifted(team):
        play = SelfPlay(load_config(ppo={"games": 16}), team=team)
        play.network.first.bias.data += team.rank
        with pytest.raises(InputError, match="drifted apart"):
            play.update(0)

    in_two_threads(drifted)


def test_a_learner_of_ones_own_averages_its_gradients():
    class Local(Team):
        """As if another process always had the opposite gradients."""

        size = 2

        def all_reduce(self, tensor):
            return tensor.zero_() if tensor.dtype == torch.float32 else tensor * 2

    play = SelfPlay(load_config(algorithm=REINFORCE, learner={"games": 16}), team=Local())
    before = play.weights().tensors
    play.update(0)
    np.testing.assert_equal(play.weights().tensors, before)


def test_a_failure_is_shown_by_the_other_process():
    def work(team):
        try:
            with team:
                if team.rank:
                    raise RuntimeError("far from home")
                team.mean([0])
        except (RuntimeError, ProcessLost) as error:
            return str(error)

    assert in_two_threads(work)[0].startswith("Process 1 failed. RuntimeError: far from home")


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({}, 6),
        ({"algorithm": "psro", "opponents": {"fixed": 1, "agents": ["counter"]}}, 6),
        ({"processes": 3, "steps": 10}, 3),
        ({"steps": 10}, 1),
        ({"threads": 2}, 1),
        ({"clock": "processor"}, 1),
        ({"algorithm": "nfsp"}, 1),
        ({"algorithm": REINFORCE}, 1),
    ],
)
def test_a_run_by_minutes_takes_the_cores_that_it_may(settings, count, monkeypatch):
    monkeypatch.setattr(launch, "usable_cores", lambda physical: 6)
    monkeypatch.setattr(launch, "free_memory", lambda: 10**11)
    assert launch.process_count(load_config(**settings)) == count


def test_what_cannot_be_shared_is_refused_at_once(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="--processes 1"):
        train(algorithm="nfsp", processes=2, out=tmp_path)
    monkeypatch.setattr(launch, "free_memory", lambda: 10**9)
    with pytest.raises(InputError, match=r"1\.0 GB is free. Lower processes"):
        train(processes=64, out=tmp_path)
    large = {"network": {"width": 1024, "depth": 8}, "steps": 1, "out": tmp_path}
    monkeypatch.setattr(launch, "free_memory", lambda: 16 * 10**9)
    for more in ({"ppo": {"batch_size": 65536}}, {"opponents": {"pool": 1, "pool_size": 200}}):
        with pytest.raises(InputError, match=r"16\.0 GB is free"):
            train(**large, **more)
    assert not list(tmp_path.iterdir())
