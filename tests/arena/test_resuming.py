import json
import os
import signal
import subprocess
import time

import psutil
import pytest
from filelock import FileLock

from chinese_ten_agents import tournament
from chinese_ten_agents.evaluation.jobs import Job
from chinese_ten_env import InputError
from tests.arena.training import write_weights
from tests.evaluation.helpers import COMMAND, untimed

AGENTS = ["greedy", "counter", "mine.py:Moody"]


@pytest.fixture
def played(monkeypatch):
    """The names and the deals of each job that runs in this process."""
    jobs, run = [], Job.__call__

    def spy(job):
        jobs.append(({entrant.name for entrant in job.pairing.entrants}, job.deals))
        return run(job)

    monkeypatch.setattr(Job, "__call__", spy)
    return jobs


def test_after_ctrl_c_each_deal_is_played_and_recorded_once(folder, played):
    def interrupt(share):
        if share > 0.5:
            raise KeyboardInterrupt

    settings = {"deals": 20, "out": "out", "record": "games.jsonl"}
    with pytest.raises(KeyboardInterrupt):
        tournament(AGENTS, **settings, progress=interrupt)
    resumed = tournament(AGENTS, **settings)
    assert sum(len(deals) for _, deals in played) == 3 * 20
    assert untimed(resumed) == untimed(tournament(AGENTS, deals=20, record="whole.jsonl"))
    assert (folder / "games.jsonl").read_bytes() == (folder / "whole.jsonl").read_bytes()


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_command_leaves_no_worker_and_goes_on(cli, folder, played, stop):
    (folder / "slow.py").write_text(
        "import os, time\n"
        "def play(view):\n"
        "    time.sleep(float(os.environ.get('DAWDLE', 0)))\n"
        "    return view.legal[0]\n"
    )
    arguments = ["tournament", "greedy", "counter", "random", "slow.py:play", "--deals", "8"]
    arguments += ["--out", "out", "--workers"]
    driver = subprocess.Popen(
        [*COMMAND, *arguments, "2"],
        env=os.environ | {"DAWDLE": "1000"},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        while len(list(folder.glob("out/pairings/*.safetensors"))) < 2:
            assert driver.poll() is None
            time.sleep(0.05)
        workers = psutil.Process(driver.pid).children()
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if stop == signal.SIGINT else os.kill)(driver.pid, stop)
        # The workers share this pipe, so it closes only when all are gone.
        _, errors = driver.communicate(timeout=60)
    finally:
        driver.kill()
    assert len(workers) >= 2
    assert "Traceback" not in errors
    assert ("The same command goes on" in errors) == (stop == signal.SIGINT)

    assert cli(*arguments, 1).status == 0
    assert {"greedy", "counter"} not in [names for names, _ in played]
    results = json.loads((folder / "out/results.json").read_text())
    assert untimed(results) == untimed(tournament(arguments[1:5], deals=8))


def test_more_deals_or_agents_add_to_what_is_played(folder, played):
    few = tournament(["greedy", "counter"], deals=30, out="out")
    played.clear()
    more = tournament(["greedy", "counter", "random"], deals=50, out="out")
    assert [deals for _, deals in played] == [range(30, 50), range(50), range(50)]
    played.clear()
    assert untimed(tournament(["greedy", "counter"], deals=30, out="out")) == untimed(few)
    assert not played
    assert untimed(more) == untimed(tournament(["greedy", "counter", "random"], deals=50))


@pytest.mark.parametrize("changed", ["helper.py", "net.safetensors"])
def test_only_a_changed_agent_plays_again(folder, played, changed):
    (folder / "outer.py").write_text("def play(view):\n    import helper\n    return view.legal[0]")
    (folder / "helper.py").write_text("")
    write_weights(folder / "net.safetensors")
    agents = ["greedy", "outer.py:play", "net.safetensors"]
    tournament(agents, deals=4, out="out")
    played.clear()
    if changed == "helper.py":
        (folder / changed).write_text("NEW = 1")
    else:
        write_weights(folder / changed, seed=1)
    tournament(agents, deals=4, out="out")
    assert len(played) == 2
    assert all(agents[1 if changed == "helper.py" else 2] in names for names, _ in played)


def test_a_damaged_pairing_is_played_again(folder):
    first = tournament(["greedy", "counter"], deals=30, out="out")
    (file,) = folder.glob("out/pairings/*")
    file.write_bytes(file.read_bytes()[:-9])
    assert untimed(tournament(["greedy", "counter"], deals=30, out="out")) == untimed(first)


@pytest.mark.parametrize("change", [{"seed": 1}, {"players": 3}, {"rules": "red-frog"}])
def test_a_folder_with_other_settings_is_left_alone(folder, change):
    tournament(["greedy", "counter"], deals=4, out="out")
    before = (folder / "out/results.json").read_bytes()
    with pytest.raises(InputError, match=f"holds a tournament with {next(iter(change))}"):
        tournament(["greedy", "counter"], deals=4, out="out", **change)
    assert (folder / "out/results.json").read_bytes() == before


def test_a_folder_that_is_anothers_or_in_use_is_refused(folder):
    (folder / "results.json").write_text("mine")
    with pytest.raises(InputError, match="no tournament's"):
        tournament(["greedy", "counter"], out=folder)
    with pytest.raises(InputError, match="is a file"):
        tournament(["greedy", "counter"], out="results.json")
    with FileLock(folder / ".lock"), pytest.raises(InputError, match="Another command"):
        tournament(["greedy", "counter"], out=folder)
    assert (folder / "results.json").read_text() == "mine"
