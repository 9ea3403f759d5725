"""Numba's cache never serves a kernel whose callee has changed, and never stops a program."""

import os
import pickle
import shutil
import subprocess
import sys

import pytest

from chinese_ten_env.engine import jit, rng

CALLEE = """
from engine.jit import kernel

@kernel
def {name}():
    return {value}
"""
CALLER = """
from engine.jit import kernel
from engine.rule import rule
from .neighbour import neighbour

@kernel
def caller():
    return max(rule() + neighbour(), 0)
"""
REPORT = "from user.caller import caller; print(caller(), len(caller.stats.cache_hits))"


def make_project(folder):
    for package in ("engine", "user"):
        (folder / package).mkdir()
    shutil.copy(jit.__file__, folder / "engine")
    (folder / "user" / "caller.py").write_text(CALLER)
    write_callee(folder / "engine", "rule", 1)
    write_callee(folder / "user", "neighbour", 10)


def write_callee(package, name, value):
    (package / f"{name}.py").write_text(CALLEE.format(name=name, value=value))


def value_and_cache_hits(folder, **variables):
    environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    output = subprocess.check_output(
        [sys.executable, "-B", "-c", REPORT], cwd=folder, env=environment | variables, text=True
    )
    return tuple(map(int, output.split()))


def test_a_change_in_another_file_recompiles_the_caller(tmp_path):
    make_project(tmp_path)
    assert value_and_cache_hits(tmp_path) == (11, 0)
    assert value_and_cache_hits(tmp_path) == (11, 1)
    write_callee(tmp_path / "engine", "rule", 2)
    assert value_and_cache_hits(tmp_path) == (12, 0)
    write_callee(tmp_path / "user", "neighbour", 20)
    assert value_and_cache_hits(tmp_path) == (22, 0)


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    make_project(tmp_path)
    # A file in a folder's place stops even root, whom permissions don't.
    for blocked in ("engine/__pycache__", "user/__pycache__", "home"):
        (tmp_path / blocked).touch()
    home = str(tmp_path / "home")
    assert value_and_cache_hits(tmp_path, HOME=home, XDG_CACHE_HOME=home) == (11, 0)
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 40])
def test_a_damaged_cache_is_compiled_again(suffix, kept, tmp_path):
    make_project(tmp_path)
    value_and_cache_hits(tmp_path)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:kept])
    assert value_and_cache_hits(tmp_path) == (11, 0)
    assert value_and_cache_hits(tmp_path) == (11, 1)


def test_a_cache_whose_files_cannot_be_replaced_is_passed_by(tmp_path):
    make_project(tmp_path)
    value_and_cache_hits(tmp_path)
    for file in list(tmp_path.rglob("*.nb?")):
        file.unlink()
        file.mkdir()
    assert value_and_cache_hits(tmp_path) == (11, 0)


def test_kernels_are_compiled_even_with_the_jit_turned_off(tmp_path):
    make_project(tmp_path)
    assert value_and_cache_hits(tmp_path, NUMBA_DISABLE_JIT="1") == (11, 0)


def test_only_the_first_run_says_that_it_compiles(tmp_path, capfd):
    make_project(tmp_path)
    for times in (1, 0):
        value_and_cache_hits(tmp_path)
        assert capfd.readouterr().err.count("Compiling") == times


def test_a_kernel_can_be_sent_to_another_process():
    receive = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(1, 2))"
    output = subprocess.check_output([sys.executable, "-c", receive], input=pickle.dumps(rng.draw))
    assert int(output) == rng.draw(1, 2)
