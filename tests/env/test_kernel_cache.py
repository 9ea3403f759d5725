"""Numba's cache never serves a kernel whose callee has changed, and never stops a program."""

import importlib
import pickle
import sys

import pytest
from numba.core import config

from chinese_ten_env.engine import jit, rng

CALLEE = """
from chinese_ten_env.engine.jit import kernel

@kernel
def {name}():
    return {value}
"""
CALLER = """
from chinese_ten_env.engine.jit import kernel
from toy_engine.rule import rule
from .neighbour import neighbour

@kernel
def caller():
    return max(rule() + neighbour(), 0)
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A kernel that calls one in its own folder, and one in a stand-in for the engine's."""
    for package in ("toy_engine", "toy_user"):
        (tmp_path / package).mkdir()
    (tmp_path / "toy_user" / "caller.py").write_text(CALLER)
    write_callee(tmp_path / "toy_engine", "rule", 1)
    write_callee(tmp_path / "toy_user", "neighbour", 10)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.setattr(jit, "_ENGINE_FOLDER", tmp_path / "toy_engine")
    monkeypatch.setattr(jit, "_fingerprint", jit._fingerprint.__wrapped__)
    return tmp_path


def write_callee(package, name, value):
    (package / f"{name}.py").write_text(CALLEE.format(name=name, value=value))


def value_and_cache_hits():
    """Import the project afresh, as a new process would, and call its kernel."""
    jit._announce_once.cache_clear()
    caller = importlib.import_module("toy_user.caller").caller
    value = caller()
    for name in [name for name in sys.modules if name.startswith(("toy_engine", "toy_user"))]:
        del sys.modules[name]
    return value, len(caller.stats.cache_hits)


def test_a_change_in_another_file_recompiles_the_caller(project):
    assert value_and_cache_hits() == (11, 0)
    assert value_and_cache_hits() == (11, 1)
    write_callee(project / "toy_engine", "rule", 2)
    assert value_and_cache_hits() == (12, 0)
    write_callee(project / "toy_user", "neighbour", 20)
    assert value_and_cache_hits() == (22, 0)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 40])
def test_a_damaged_cache_is_compiled_again(suffix, kept, project):
    value_and_cache_hits()
    (file,) = project.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:kept])
    assert value_and_cache_hits() == (11, 0)
    assert value_and_cache_hits() == (11, 1)


def test_a_cache_whose_files_cannot_be_replaced_is_passed_by(project):
    value_and_cache_hits()
    for file in list(project.rglob("*.nb?")):
        file.unlink()
        file.mkdir()
    assert value_and_cache_hits() == (11, 0)


def test_only_the_first_run_says_that_it_compiles(project, monkeypatch):
    messages = []
    monkeypatch.setattr(jit.LOGGER, "warning", messages.append)
    for _ in range(2):
        value_and_cache_hits()
        assert [message.split()[0] for message in messages] == ["Compiling"]


def test_a_kernel_pickles_by_name_so_that_a_worker_finds_its_cache():
    assert pickle.loads(pickle.dumps(rng.draw)) is rng.draw
    assert len(pickle.dumps(rng.draw)) < 100
