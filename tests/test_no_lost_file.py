"""An output replaces only its own kind, and a damaged file is never taken for whole."""

from pathlib import Path

import pytest

from chinese_ten_agents import make_agent, record_games, solve, train
from chinese_ten_agents.models import RankNetwork, weights
from chinese_ten_env import InputError
from tests.evaluation.helpers import cli, folder

__all__ = ["cli", "folder"]

COMMANDS = [
    "evaluate greedy --against random --deals 2",
    "exploit greedy --rules mini",
    "solve --rules mini --iterations 2",
    "record greedy --games 1 --out more.jsonl",
    "advise --record games.jsonl --move 1 --agent greedy --samples 20",
]


def test_json_replaces_only_the_same_commands_results(cli):
    record_games("greedy", "games.jsonl", games=1)
    RankNetwork().save("net.safetensors")
    Path("notes.json").write_text('{"version": 1, "results": []}')
    for number, command in enumerate(COMMANDS):
        for _ in range(2):
            assert cli(*command.split(), "--json", f"{number}.json").status == 0
    files = {file: file.read_bytes() for file in Path().iterdir() if file.stat().st_size}
    for number, command in enumerate(COMMANDS):
        for file in (file for file in files if file.name != f"{number}.json"):
            assert cli(*command.split(), "--json", file).status == 2
    assert {file: file.read_bytes() for file in files} == files


@pytest.mark.parametrize("kind", ["gif", "html"])
def test_a_replay_replaces_only_a_replay(kind, cli):
    record_games("greedy", "games.jsonl", games=1, rules="mini")
    Path(f"mine.{kind}").write_text("<title>Chinese Ten: my notes</title>")
    assert (
        "holds no earlier replay" in cli("replay", "games.jsonl", f"--{kind}", f"mine.{kind}").err
    )
    for _ in range(2):
        assert cli("replay", "games.jsonl", f"--{kind}", f"game.{kind}").status == 0


def test_a_network_replaces_only_weights_of_its_kind(folder):
    solve("mini", iterations=2, out="nash.safetensors")
    for file in ("mine.py", "nash.safetensors"):
        with pytest.raises(InputError, match="holds no earlier weights"):
            RankNetwork().save(file)
    RankNetwork().save("net.safetensors")
    RankNetwork(width=16).save("net.safetensors")
    assert weights.Weights.load("net.safetensors").network.width == 16


def zero_half(file):
    content = Path(file).read_bytes()
    Path(file).write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


def test_bytes_that_were_zeroed_are_noticed(folder):
    solve("mini", iterations=2, out="nash.safetensors")
    train(out="run", steps=1, ppo={"games": 16}, evaluation={"times": 0})
    shipped = Path(weights.__file__).with_name("ppo-2.safetensors")
    Path("copy.safetensors").write_bytes(shipped.read_bytes())
    for file in ("nash.safetensors", "run/last.safetensors", "copy.safetensors"):
        zero_half(file)
        with pytest.raises(InputError, match=r"checksum|cut short"):
            make_agent(file)
    zero_half("run/checkpoint.safetensors")
    with pytest.raises(InputError, match="checksum"):
        train(resume="run")


def test_an_export_never_replaces_a_runs_weights(folder):
    run = train(out="run", steps=1, ppo={"games": 16}, evaluation={"times": 0})
    before = (run / "last.safetensors").read_bytes()
    with pytest.raises(InputError, match="holds no earlier weights"):
        RankNetwork().save(run / "last.safetensors")
    assert (run / "last.safetensors").read_bytes() == before
