"""A real cluster of two nodes on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from textwrap import dedent

import psutil
import pytest

from chinese_ten_agents import evaluate, tournament
from tests.arena.training import NETWORK, TINY, write_weights
from tests.evaluation.helpers import COMMAND, untimed

# It notes where it runs. While the gate exists it waits there, so the test can strike in mid-job.
TRAVELLER = dedent("""
    import json, os, time
    from pathlib import Path
    from helpers.taste import liking

    LIKES = json.loads((Path(__file__).parent / "data" / "likes.json").read_text())
    noted = False

    def play(view):
        global noted
        if not noted and (log := os.environ.get("TRAVEL_LOG")):
            import ray
            noted = True
            node = ray.get_runtime_context().get_node_id()
            Path(log, f"{os.getpid()}.{node}").write_text(__file__)
            while Path(log, "gate").exists():
                time.sleep(0.05)
        return max(view.legal, key=lambda card: liking(LIKES, card))
""")


class TwoNodes:
    def __init__(self, home):
        self.log = home / "log"
        self.log.mkdir()
        self.env = os.environ | {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback, and no look-up of our address
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_health_check_initial_delay_ms": "0",
            "RAY_health_check_period_ms": "500",
            "TRAVEL_LOG": str(self.log),
            **dict.fromkeys(("RAY_TMPDIR", "TMPDIR", "HOME"), str(home)),
        }
        self.env.pop("RAY_ADDRESS", None)
        self.host = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("two_nodes.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=self.env,
            cwd=home,
        )
        self.address = self.host.stdout.readline().strip()
        assert self.address.startswith("127.0.0.1:")

    def processes(self):
        return psutil.Process(self.host.pid).children(recursive=True)

    def remove_second_node(self):
        print(file=self.host.stdin, flush=True)
        assert self.host.stdout.readline() == "removed\n"

    def start(self, *arguments, under=()):
        command = [*under, *COMMAND, *map(str, arguments), "--ray", self.address]
        return subprocess.Popen(command, env=self.env, stderr=subprocess.PIPE, text=True)

    def wait_for_visitors(self, count, driver):
        deadline = time.monotonic() + 120
        while len(notes := list(self.log.glob("*.*"))) < count:
            assert driver.poll() is None, driver.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.1)
        return notes

    def stop(self):
        ours = self.processes()
        self.host.communicate(timeout=60)
        for process in psutil.wait_procs(ours, timeout=3)[1]:
            process.kill()


@pytest.fixture(scope="module")
def cluster():
    home = Path(tempfile.mkdtemp(prefix="ray"))  # Short, for the sake of Ray's socket paths.
    nodes = TwoNodes(home)
    yield nodes
    nodes.stop()
    shutil.rmtree(home, ignore_errors=True)


def write_traveller(folder):
    for name, text in {
        "traveller.py": TRAVELLER,
        "helpers/taste.py": "def liking(likes, card): return likes[card]",
        "data/likes.json": json.dumps([card * 7 % 52 for card in range(52)]),
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_the_cluster_listens_on_loopback_only(cluster):
    listening = [
        connection.laddr.ip
        for process in cluster.processes()
        if process.status() != psutil.STATUS_ZOMBIE
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert listening
    assert set(listening) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


@pytest.mark.slow
def test_results_are_the_same_on_ray_though_a_worker_and_a_node_die(cluster, folder):
    write_traveller(folder / "far")
    agents = [f"{folder / 'far' / 'traveller.py'}:play", "mine.py:dice", "far/run"]
    write_weights(folder / "far/run/last.safetensors")
    expected = tournament(agents, deals=40)

    (cluster.log / "gate").touch()
    driver = cluster.start("tournament", *agents, "--deals", 40, "--out", "out")
    try:
        notes = cluster.wait_for_visitors(2, driver)
        assert len({note.suffix for note in notes}) == 2, "both nodes are at work"
        shutil.rmtree(folder / "far")
        (folder / "mine.py").unlink()
        victims = [p for p in cluster.processes() if str(p.pid) == notes[0].stem]
        victims[0].kill()
        notes = cluster.wait_for_visitors(3, driver)
        cluster.remove_second_node()
        (cluster.log / "gate").unlink()
        _, errors = driver.communicate(timeout=120)
    finally:
        driver.kill()
    assert driver.returncode == 0, errors
    assert untimed(json.loads((folder / "out/results.json").read_text())) == untimed(expected)
    assert not any(note.read_text().startswith(str(folder)) for note in notes)


@pytest.mark.slow
def test_a_failing_agent_on_ray_is_reported_as_it_is_here_under_uv_too(cluster, cli, folder):
    # Ray looks for a parent process called `uv run`.
    (folder / "uv").symlink_to("/bin/sh")
    (folder / "run").write_text('"$@"; exit $?')
    arguments = ("tournament", "greedy", "mine.py:raises", "--deals", 200)
    driver = cluster.start(*arguments, under=("./uv", "run"))
    _, errors = driver.communicate(timeout=120)
    here = cli(*arguments, "--workers", 1)
    assert driver.returncode == here.status == 2
    assert errors.partition("Error: ")[2] == here.err.partition("Error: ")[2] != ""


@pytest.mark.slow
def test_a_sweep_takes_its_files_along_and_brings_its_runs_home(cluster, folder):
    (folder / "far").mkdir()
    (folder / "far/net.py").write_text(NETWORK)
    (folder / "far/house.toml").write_text("must_capture = true")
    (folder / "far/own.toml").write_text(
        f'rules = "house.toml"\nstart_from = "net.py:Net=start.safetensors"\n'
        f'{TINY}against = ["../mine.py:dice"]'
    )
    rules = folder / "far/house.toml"
    write_weights(folder / "far/start.safetensors", rules, f"{folder / 'far/net.py'}:Net")
    driver = cluster.start("sweep", "far/own.toml", "--seeds", 1, "--deals", 20, "--out", "out")
    try:
        # By the time that the folder is claimed, everything is packed.
        while not (folder / "out/sweep.json").exists() and driver.poll() is None:
            time.sleep(0.02)
        (folder / "far").rename(folder / "hidden")
        _, errors = driver.communicate(timeout=300)
    finally:
        driver.kill()
    assert driver.returncode == 0, errors

    (folder / "hidden").rename(folder / "far")
    run = folder / "out/runs/own/seed-0"
    (result,) = json.loads((folder / "out/results.json").read_text())["runs"]
    assert evaluate(run, rules=rules, deals=20)["margin"] == result["margin"]
    for name in ("config.toml", "evaluations.csv"):
        assert f"{folder / 'mine.py'}:dice" in (run / name).read_text()


CONNECTED = """
import pathlib, sys, ray
from chinese_ten_agents import tournament

ray.init(sys.argv[1], log_to_driver=False)
sys.dont_write_bytecode = True
pathlib.Path("bot.py").write_text("from taste import pick; play = lambda view: pick(view.legal)")
for pick in ("min", "max"):
    pathlib.Path("taste.py").write_text(f"pick = {pick}")
    results = tournament(["bot.py:play", "greedy"], deals=20, ray=sys.argv[1])
    print(results["pairs"][0]["margin"])
assert ray.is_initialized()
"""


@pytest.mark.slow
def test_a_program_that_is_connected_sends_its_files_anew_and_leaves_none(cluster, folder):
    command = [sys.executable, "-c", CONNECTED, cluster.address]
    printed = subprocess.check_output(command, env=cluster.env, text=True, timeout=200)
    agents = [{"bot": lambda view, pick=pick: pick(view.legal)} for pick in (min, max)]
    here = [tournament(each | {"greedy": "greedy"}, deals=20) for each in agents]
    assert list(map(float, printed.split())) == [each["pairs"][0]["margin"] for each in here]
    assert not list(cluster.log.parent.glob("chinese-ten-*"))


@pytest.mark.parametrize("address", ["local", "", "127.0.0.1", "127.0.0.1:port"])
def test_a_malformed_address_starts_no_cluster(cli, address):
    run = cli("tournament", "greedy", "counter", "--ray", address)
    assert run.status == 2
    assert "is no Ray address" in run.err


def test_an_address_where_nothing_listens_is_refused_at_once(cli):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        run = cli(
            "tournament", "greedy", "counter", "--ray", f"127.0.0.1:{reserved.getsockname()[1]}"
        )
    assert run.status == 2
    assert "Nothing answers" in run.err
