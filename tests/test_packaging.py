import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
SETUPTOOLS = PYPROJECT["tool"]["setuptools"]
ALL_EXTRAS = "[train,jax,openspiel,ray,web,dev]"
INTEL_MAC = {
    "sys_platform": "darwin",
    "platform_machine": "x86_64",
    "python_full_version": "3.12.0",
}

# Python treats a module that is None in sys.modules as not installed.
WITHOUT_EXTRAS = """
import sys
train = "torch stable_baselines3 sb3_contrib tensorboard matplotlib tomli_w".split()
sys.modules.update(dict.fromkeys([*train, "ray", "fastapi", "uvicorn", "pyspiel"]))
"""

USE_THE_BASICS = """
import sys, gymnasium, chinese_ten_env

env = chinese_ten_env.env(render_mode="human")
env.reset(seed=0)
env.step(env.last()[0]["action_mask"].argmax())
assert "PIL" not in sys.modules

from chinese_ten_agents import make_agent
from chinese_ten_agents.cli import main

def run(command):
    try:
        main(command.split())
    except SystemExit as stop:
        print(command.split()[0], "ended with", stop.code)

solo = gymnasium.make("chinese_ten/ChineseTen-v0", opponents=make_agent("counter"))
solo.reset(seed=0)
solo.step(solo.action_masks().argmax())
run("evaluate counter --against random greedy --deals 20 --json result.json")
print("imported:", [name for name in ("torch", "jax", "ray", "fastapi") if sys.modules.get(name)])
"""

NEED_THE_EXTRAS = """
run("train --steps 1000 --out run")
run("tournament greedy counter --ray 127.0.0.1:0")
run("play --web")
try:
    import chinese_ten_agents.sb3
except Exception as error:
    print(error, file=sys.stderr)
"""


def python(code, folder, **variables):
    command = [sys.executable, "-c", code]
    environment = {**os.environ, **variables}
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )


def source_files():
    """Each file under the packages' folders, with the name of the package that holds it."""
    for package, folder in SETUPTOOLS["package-dir"].items():
        for path in (ROOT / folder).rglob("*"):
            parts = path.relative_to(ROOT / folder).parts
            if path.is_file() and "__pycache__" not in parts and not path.name.startswith("."):
                yield ".".join([package, *parts[:-1]]), path


def folder_of(package):
    top, *rest = package.split(".")
    return ROOT.joinpath(SETUPTOOLS["package-dir"][top], *rest)


def on(machine, lines):
    """The requirements that apply on a machine."""
    return [r for r in map(Requirement, lines) if not r.marker or r.marker.evaluate(machine)]


def test_the_package_list_matches_the_tree():
    in_tree = {package for package, path in source_files() if path.suffix == ".py"}
    assert set(SETUPTOOLS["packages"]) == in_tree


def test_every_data_file_is_shipped():
    data = SETUPTOOLS["package-data"]
    shipped = {
        path
        for package in SETUPTOOLS["packages"]
        for pattern in [*data.get("*", []), *data.get(package, [])]
        for path in folder_of(package).glob(pattern)
    }
    assert {path for _, path in source_files() if path.suffix != ".py"} == shipped
    assert {folder_of(top) / "py.typed" for top in SETUPTOOLS["package-dir"]} <= shipped


@pytest.mark.parametrize(
    ("name", "extras"),
    [
        ("main", ["train", "jax", "openspiel", "ray", "web", "dev"]),
        ("frameworks", ["train"]),
        ("bench", []),
    ],
)
def test_the_pins_cover_every_dependency_and_suit_any_machine(name, extras):
    lines = (ROOT / "requirements" / f"{name}.txt").read_text().splitlines()
    pins = [line for line in lines if not line.startswith("#")]
    assert [pin for pin in pins if not re.fullmatch(r"[\w.-]+==[\w.]+( ; .*)?", pin)] == []
    project = PYPROJECT["project"]
    optional = [line for extra in extras for line in project["optional-dependencies"][extra]]
    for machine in ({"python_version": "3.11", "python_full_version": "3.11.0"}, INTEL_MAC):
        pinned = {pin.name: next(iter(pin.specifier)).version for pin in on(machine, pins)}
        for wanted in on(machine, project["dependencies"] + optional):
            version = pinned.get(canonicalize_name(wanted.name))
            assert version, f"{wanted} has no pin: run make pins"
            assert version in wanted.specifier, f"{wanted}: run make pins"


def test_training_on_python_3_15_asks_for_nothing_that_has_no_wheel_there():
    machine = {"python_version": "3.15", "python_full_version": "3.15.0"}
    train = {
        each.name for each in on(machine, PYPROJECT["project"]["optional-dependencies"]["train"])
    }
    assert "torch" in train
    assert "onnxruntime" not in train
    lines = (ROOT / "requirements" / "main.txt").read_text().splitlines()[2:]
    assert not {"torch==2.13.0", "pillow==11.3.0"} & {
        f"{pin.name}{pin.specifier}" for pin in on(machine, lines)
    }


def test_the_basics_import_no_extra(tmp_path):
    run = python(USE_THE_BASICS, tmp_path)
    assert run.stdout.endswith("evaluate ended with 0\nimported: []\n"), run.stderr


def test_without_the_extras_the_basics_work_and_the_rest_names_its_extra(tmp_path):
    run = python(WITHOUT_EXTRAS + USE_THE_BASICS + NEED_THE_EXTRAS, tmp_path)
    assert "Traceback" not in run.stderr
    assert re.findall(r"ended with (\d)", run.stdout) == ["0", "2", "2", "2"]
    assert re.findall(r'pip install "\.\[(\w+)]"', run.stderr) == ["train", "ray", "web", "train"]
    (result,) = tmp_path.iterdir()
    assert len(json.loads(result.read_text())["results"]) == 2


def test_the_default_run_needs_only_what_make_train_installs(tmp_path):
    code = """
import importlib.metadata, sys
absent = "stable_baselines3 sb3_contrib onnx onnxruntime onnxscript jax pandas".split()
sys.modules.update(dict.fromkeys(absent))
found = importlib.metadata.Distribution.discover
is_absent = lambda name: str(name).replace("-", "_") in absent
importlib.metadata.Distribution.discover = lambda **given: iter(()) if is_absent(given.get("name")) else found(**given)
from chinese_ten_agents import train
train(steps=1, ppo={"games": 16}, evaluation={"times": 1, "deals": 2}, out="run")
"""  # noqa: E501
    run = python(code, tmp_path)
    assert (tmp_path / "run" / "curve.png").exists(), run.stderr


def test_an_install_works_with_no_writable_cache_and_the_jit_turned_off(tmp_path):
    # Root ignores permission bits, so a file stands wherever a cache folder would be made.
    package = tmp_path / "chinese_ten_env"
    shutil.copytree(ROOT / "chinese_ten_env", package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    homes = ("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA", "NUMBA_CACHE_DIR")
    before = set(tmp_path.rglob("*"))

    code = "import chinese_ten_env as c; print(c.__file__, len(c.Game().hands[0]), sep='\\n')"
    variables = dict.fromkeys(homes, str(package / "__pycache__"))
    run = python(code, tmp_path, NUMBA_DISABLE_JIT="1", **variables)

    assert run.stdout.splitlines() == [str(package / "__init__.py"), "12"], run.stderr
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("old", [True, False], ids=["old", "missing"])
def test_make_explains_an_unfit_python(old, tmp_path):
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "requirements", tmp_path / "requirements")
    fake = tmp_path / "python"
    if old:
        patch = "import sys; sys.version_info = (3, 10, 4)"
        fake.write_text(
            '#!/bin/sh\n[ "$1" = --version ] && echo Python 3.10.4 && exit\n'
            f'[ "$1" = -c ] && exec "{sys.executable}" -c "{patch}; $2"\n'
        )
        fake.chmod(0o755)
    command = ["make", "train", f"PYTHON={fake}"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode != 0
    assert f"3.11 or newer, and {fake} is {'Python 3.10.4' if old else 'missing'}." in run.stderr
    assert not (tmp_path / ".venv").exists()


def make(target, folder, python):
    """With the shell script `python` as the virtual environment's."""
    if not (programs := folder / ".venv" / "bin").exists():
        for name in ("Makefile", "pyproject.toml"):
            shutil.copy(ROOT / name, folder)
        shutil.copytree(ROOT / "requirements", folder / "requirements")
        programs.mkdir(parents=True)
        (programs / "pip").touch()
    (programs / "python").write_text(f"#!/bin/sh\n{python}\n")
    (programs / "python").chmod(0o755)
    # Under `make test ARGS=...`, these would carry the outer make's arguments.
    env = {name: text for name, text in os.environ.items() if name not in ("ARGS", "MAKEFLAGS")}
    command = ["make", *target.split(",")]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("status", [0, 1])
def test_make_shows_pips_output_only_if_it_fails(status, tmp_path):
    run = make("setup", tmp_path, f'echo "Collecting $*"; exit {status}')
    output = run.stdout + run.stderr
    assert output.count("Installing into .venv") == 1
    assert ("-e .[train,jax,openspiel,ray,web,dev]" in output) == bool(status)
    assert (tmp_path / ".venv" / "installed").exists() == (not status) == (not run.returncode)


@pytest.mark.parametrize(
    ("targets", "extras"),
    [
        ("train train test train", ["", ALL_EXTRAS]),
        ("train,ARGS=x.toml train", ["[train]"]),
        ("test train train,ARGS=x.toml", [ALL_EXTRAS]),
    ],
)
def test_make_installs_what_each_target_needs_once(targets, extras, tmp_path):
    for target in targets.split():
        assert make(target, tmp_path, 'echo "$*" >>calls').returncode == 0
    assert re.findall(r"-e \.(.*)", (tmp_path / "calls").read_text()) == extras


def test_make_says_that_an_intel_mac_has_no_torch(tmp_path):
    run = make("train", tmp_path, "echo Darwin x86_64")
    assert run.returncode != 0
    assert "torch has no wheel for an Intel Mac" in run.stderr
    assert "Installing" not in run.stderr
