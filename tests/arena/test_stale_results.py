"""A stored result is used again only while all that went into it is unchanged."""

import shutil
import sys
from importlib.util import spec_from_file_location
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import safetensors.numpy

from chinese_ten_agents import evaluate, sweep, tournament, train
from chinese_ten_agents.arena import runs
from chinese_ten_agents.models import RankNetwork
from chinese_ten_agents.models.weights import shipped_weights
from chinese_ten_env import InputError
from tests.arena.test_resuming import played
from tests.arena.training import NETWORK, write_weights
from tests.evaluation.test_users_code import write

__all__ = ["played"]

PLAY = "\nplay = lambda view: max(view.legal, key=lambda card: sign() * view.value(card))"
# Each with whether all that it depends on can be known.
READERS = {
    "import": ("SIGN = float(open('data/si' + 'gn.txt').read())\nsign = lambda: SIGN", True),
    "move": ("sign = lambda: float(open('data/si' + 'gn.txt').read())", True),
    "numpy": ("import numpy\nsign = lambda: numpy.load('data/si' + 'gn.npy')", True),
    "listing": ("import os\nsign = lambda: float(os.listdir('data/names')[0])", False),
    "from C": (
        "from safetensors.numpy import load_file\n"
        "sign = lambda: load_file('data/sign.safetensors')['sign'][0]",
        False,
    ),
}
QUICK = {"steps": 1, "ppo": {"games": 16}, "evaluation": {"times": 0}}


def set_sign(sign):
    shutil.rmtree("data", ignore_errors=True)
    write("data/sign.txt", str(sign))
    write(f"data/names/{sign}", "")
    np.save("data/sign.npy", sign)
    safetensors.numpy.save_file({"sign": np.array([sign])}, "data/sign.safetensors")


def margin(**options):
    results = tournament(["bot.py:play", "greedy"], deals=8, **options)
    return results["pairs"][0]["margin"]


def interrupt(_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("reader", READERS)
def test_a_tournament_plays_again_after_a_file_has_changed(reader, folder, played):
    source, is_known = READERS[reader]
    write("bot.py", source + PLAY)
    set_sign(1)
    first = margin(out="out", record="games.jsonl")
    played.clear()
    assert margin(out="out", record="games.jsonl") == first
    assert bool(played) != is_known
    assert len(Path("games.jsonl").read_text().splitlines()) == 16
    set_sign(-1)
    assert margin(out="out", record="games.jsonl") == margin() != first


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("sign", [1, -1])
def test_an_interrupted_one_goes_on_unless_a_file_has_changed(reader, sign, folder, played):
    write("bot.py", READERS[reader][0] + PLAY)
    set_sign(1)
    with pytest.raises(KeyboardInterrupt):
        margin(out="out", progress=interrupt)
    set_sign(sign)
    played.clear()
    resumed = margin(out="out")
    starts = [deals.start for _, deals in played]
    is_checked = sign == 1 and not READERS[reader][1]  # Its first deals are played again.
    assert starts == ([0, 4] if is_checked or sign == -1 else [4])
    assert resumed == margin()


def test_what_workers_read_and_what_no_one_can_see_count_too(folder, monkeypatch):
    write("bot.py", READERS["move"][0] + PLAY)
    set_sign(1)
    first = margin(out="out", workers=2)
    set_sign(-1)
    assert margin(out="out") == margin() != first
    write("bot.py", "import os\nsign = lambda: float(os.environ['SIGN'])" + PLAY)
    for sign in ("1", "-1"):
        monkeypatch.setenv("SIGN", sign)
        assert (margin(out="out") == first) == (sign == "1")


def test_a_copied_project_is_judged_by_its_own_files(folder, monkeypatch, played):
    Path("a").mkdir()
    monkeypatch.chdir("a")
    write("bot.py", READERS["move"][0] + PLAY)
    set_sign(1)
    first = margin(out="out")
    shutil.copytree(folder / "a", folder / "b")
    monkeypatch.chdir(folder / "b")
    played.clear()
    assert (margin(out="out"), played) == (first, [])
    set_sign(-1)
    assert margin(out="out") != first


UNSEEN = (
    "from safetensors.numpy import load_file\n"
    "sign = lambda: load_file('data/sign.' + 'safetensors')['sign'][0]"
)


def test_an_interrupted_one_notices_a_change_that_only_shows_in_the_play(folder):
    write("bot.py", UNSEEN + PLAY)
    set_sign(1)
    with pytest.raises(KeyboardInterrupt):
        margin(out="out", progress=interrupt)
    set_sign(-1)
    assert margin(out="out") == margin()


def test_an_interrupted_one_goes_on_with_an_agent_of_unseeded_chance(folder, played):
    write("bot.py", "import secrets\nplay = lambda view: secrets.choice(view.legal)")
    with pytest.raises(KeyboardInterrupt):
        margin(out="out", progress=interrupt)
    (file,) = folder.glob("out/pairings/*")
    points = safetensors.numpy.load_file(file)["points"]
    with pytest.raises(KeyboardInterrupt):
        margin(out="out", progress=interrupt)
    assert (safetensors.numpy.load_file(file)["points"][:4] == points).all()


def test_two_copies_of_a_project_can_share_one_folder_of_results(folder, monkeypatch):
    found = []
    for sign in (1, -1):
        (folder / str(sign)).mkdir()
        monkeypatch.chdir(folder / str(sign))
        write("bot.py", READERS["move"][0] + PLAY)
        set_sign(sign)
        found.append(margin(out="../out"))
    assert found[0] != found[1] == margin()


def test_an_edit_counts_in_a_package_with_a_finder_of_its_own(folder, monkeypatch):
    class Editable:
        def find_spec(self, name, *_):
            return spec_from_file_location(name, folder / "src/lib.py") if name == "lib" else None

    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, Editable()])
    write("bot.py", "from lib import sign" + PLAY)
    write("src/lib.py", "sign = lambda: 1")
    first = margin(out="out")
    write("src/lib.py", "sign = lambda: -1")
    assert margin(out="out") == margin() != first


def test_a_report_replaces_only_a_report(folder):
    tournament(["greedy", "counter"], deals=2, out="out")
    write("out/results.csv", "my notes")
    with pytest.raises(InputError, match="holds no earlier report"):
        tournament(["greedy", "counter"], deals=2, out="out")
    assert Path("out/results.csv").read_text() == "my notes"


def test_a_pairing_with_bytes_zeroed_is_played_again(folder):
    first = tournament(["greedy", "counter"], deals=3000, out="out")["pairs"]
    (file,) = folder.glob("out/pairings/*")
    content = file.read_bytes()
    file.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    assert tournament(["greedy", "counter"], deals=3000, out="out")["pairs"] == first


@pytest.fixture
def trained(monkeypatch):
    calls, train = [], runs.train
    monkeypatch.setattr(runs, "train", lambda *a, **k: calls.append(k) or train(*a, **k))
    return calls


def margins(config, out="out", seeds=1, **options):
    with patch("chinese_ten_agents.arena.sweep.write_sweep_reports"):  # Its plots take longest.
        report = sweep({"a": QUICK | config}, out=out, seeds=seeds, deals=8, **options)
    return [run.get("error") or run["margin"] for run in report["runs"]]


def test_a_sweep_trains_again_from_replaced_weights_and_keeps_the_old_run(folder, trained):
    config = {"start_from": "w.safetensors"}
    shipped_weights("ppo-v1", 2).save("w.safetensors")
    first = margins(config)
    assert (margins(config), len(trained)) == (first, 1)
    RankNetwork().save("untrained.safetensors")
    Path("untrained.safetensors").replace("w.safetensors")
    assert margins(config) == margins(config, "fresh") != first
    assert evaluate("out/replaced/1/a/seed-0", deals=8)["margin"] == first[0]


def test_old_and_new_code_are_never_seeds_of_one_config(folder, trained):
    write(
        "net.py",
        NETWORK.replace("outputs[:, :52]", "SIGN * outputs[:, :52]") + "from helper import SIGN",
    )
    write("helper.py", "SIGN = 1")
    config = {"network": {"kind": "net.py:Net"}}
    first = margins(config)
    write("helper.py", "SIGN = -1")
    both = margins(config, seeds=2)
    assert len(trained) == 3
    assert both[0] != first[0]
    assert (margins(config, seeds=2), len(trained)) == (both, 3)


@pytest.mark.parametrize("changed", ["data", "unseen data", "member", "shares"])
def test_a_sweep_trains_again_when_an_opponent_has_changed(changed, folder, trained):
    write("bot.py", (UNSEEN if changed == "unseen data" else READERS["move"][0]) + PLAY)
    write("league.toml", 'agents = ["bot.py:play", "w.safetensors"]')
    set_sign(1)
    write_weights("w.safetensors")
    config = {"opponents": {"fixed": 9, "agents": ["league.toml"]}}
    assert margins(config) == margins(config)
    if "data" in changed:
        set_sign(-1)
    elif changed == "member":
        write_weights("w.safetensors", seed=1)
    else:
        write("league.toml", 'agents = ["bot.py:play", "w.safetensors"]\nweights = [1, 2]')
    margins(config)
    assert len(trained) == 2


@pytest.mark.parametrize("reader", ["move", "from C"])
def test_a_sweep_measures_again_when_its_opponent_has_changed(reader, folder, trained):
    write("bot.py", READERS[reader][0] + PLAY)
    for sign in (1, -1):
        set_sign(sign)
        found = margins({}, against="bot.py:play")
        assert found == [evaluate("out/runs/a/seed-0", "bot.py:play", deals=8)["margin"]]
    assert len(trained) == 1


def test_a_file_replaced_during_a_sweep_fails_the_later_runs(folder):
    shipped_weights("ppo-v1", 2).save("w.safetensors")

    def replace(*_):
        write_weights("w.safetensors")

    first, second = margins({"start_from": "w.safetensors"}, seeds=2, progress=replace)
    assert isinstance(first, float)
    assert "changed during the sweep" in second


def test_other_settings_are_still_refused(folder):
    margins({"start_from": "ppo-v1"})
    with pytest.raises(InputError, match="differs in"):
        margins({"start_from": "ppo"})


def test_a_moved_project_keeps_its_runs_and_resumes_them(folder, monkeypatch, trained):
    write("a/bot.py", "play = lambda view: view.legal[0]")
    monkeypatch.chdir("a")
    config = {"opponents": {"fixed": 1, "agents": ["bot.py:play"]}}
    first = margins(config)
    monkeypatch.chdir((folder / "a").rename(folder / "b"))
    assert (margins(config), len(trained)) == (first, 1)
    train(resume="out/runs/a/seed-0", steps=400)
    assert margins(config | {"steps": 400}) == [evaluate("out/runs/a/seed-0", deals=8)["margin"]]
