"""`make test-install`: the last commit, installed as users do it, and run in an empty folder."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, cwd=None, status=0):
    finished = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    assert finished.returncode == status, finished.stdout + finished.stderr
    return finished.stdout + finished.stderr


def wheel(folder):
    run("git", "clone", ROOT, folder / "clone")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, folder / "clone")
    return next(folder.glob("*.whl")).as_uri()


def git_url(folder):
    # After "name @", older versions of pip refuse a git URL that names no host.
    return ROOT.as_uri().replace("file://", "git+file://localhost")


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_install_evaluates_and_with_the_extra_trains(source, tmp_path):
    url, programs, empty = source(tmp_path), tmp_path / "venv" / "bin", tmp_path / "empty"
    empty.mkdir()
    run(sys.executable, "-m", "venv", programs.parent)

    def install(name):
        pins = ROOT / "requirements" / "main.txt"
        run(programs / "pip", "install", "--no-compile", "-c", pins, f"{name} @ {url}")

    def chinese_ten(arguments, status=0):
        return run(programs / "chinese-ten", *arguments.split(), cwd=empty, status=status)

    def result_of(agent):
        chinese_ten(f"evaluate {agent} --against greedy --deals 2000 --json {agent}.json")
        return json.loads((empty / f"{agent}.json").read_text())["results"][0]

    install("chinese-ten")
    assert "torch" not in run(programs / "pip", "list")
    assert result_of("counter")["ci95"][0] > 0
    assert "[train]" in chinese_ten("train --steps 20000 --out run", status=2)

    install("chinese-ten[train]")
    chinese_ten("train --steps 20000 --out run")
    assert list((empty / "run").glob("*.safetensors"))
    assert result_of("run")["deals"] == 2000
