"""Shared by the tests of evaluation and of the arena."""

import sys
from textwrap import dedent
from typing import NamedTuple

import pytest

from chinese_ten_agents.cli import main
from chinese_ten_agents.evaluation.entrants import load_entrant
from chinese_ten_agents.evaluation.jobs import Job
from chinese_ten_agents.evaluation.pairings import Conditions, Pairing

COMMAND = [sys.executable, "-m", "chinese_ten_agents"]

AGENTS = dedent("""
    import random
    import numpy as np

    def hoarder(view):
        return min(view.legal, key=view.value)

    def dice(view):
        return random.choice(view.legal) if np.random.rand() < 0.5 else view.legal[0]

    class Moody:
        '''Its choice depends on everything it was asked before.'''
        def __init__(self):
            self.calls = 0
        def __call__(self, view):
            self.calls += 1
            return view.legal[self.calls % len(view.legal)]

    def raises(view):
        return view.legal[0] if len(view.table) != 10 else {}["oops"]

    def illegal(view):
        return view.legal[0] if len(view.table) != 10 else view.unseen[0]

    def no_card(view):
        return view.legal[0] if len(view.table) != 10 else None

    def quits(view):
        return view.legal[0] if len(view.table) != 10 else exit(0)

    class Tired(Moody):
        def __call__(self, view):
            self.calls += 1
            assert self.calls != 70, "tired"
            return view.legal[0]

    class Batched:
        def act(self, observations, masks, seeds=None):
            if (masks[:, 48:].sum(axis=1) == 3).any():
                raise RuntimeError("three kings")
            return masks.argmax(axis=1)

    class Floats:
        def act(self, observations, masks, seeds=None):
            return masks.argmax(axis=1) * 1.0
""")


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working folder that holds mine.py."""
    (tmp_path / "mine.py").write_text(AGENTS)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(folder, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Run(stop.value.code, *capsys.readouterr())

    return run


def untimed(results):
    return {name: value for name, value in results.items() if name != "seconds_per_move"}


def alone(agent, against, conditions):
    entrants = (load_entrant(each, conditions.rules) for each in (agent, against))
    return Pairing.alone(*entrants, conditions.players)


def duplicate_margins(agent, against, rules, seed, deals, pool):
    """The agent's margins[deal, seat]."""
    conditions = Conditions(rules, seed, pool)
    points = Job(alone(agent, against, conditions), conditions, deals)().scores["points"]
    return rules.margin(points.diagonal(axis1=1, axis2=2))
