"""No copy of a user's agent meets a deal twice, wherever it keeps what it has seen."""

import importlib
import json
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from chinese_ten_agents import benchmark, evaluate, make_agent, record_games, tournament, train
from chinese_ten_agents.evaluation import duplicate
from chinese_ten_agents.user_code import copies, scope
from chinese_ten_env import InputError

from .test_users_code import write

SPY = """
    import functools, threading
    import notes
    from chinese_ten_env.core.view import opening_table

    def look(memory, view):
        if len(view.history) < 2 * view.players and view.pending is None:
            table = tuple(opening_table(view))
            assert table not in memory, "met this deal before"
            memory[table] = view.hand
        return view.legal[notes.PLACE]

    MEMORY, LOCK = {}, threading.Lock()

    def in_module(view):
        return look(MEMORY, view)

    def in_helper(view):
        return look(notes.MEMORY, view)

    def in_late_helper(view):
        from notes import MEMORY
        return look(MEMORY, view)

    def in_default(view, memory={}):
        return look(memory, view)

    @functools.cache
    def cached():
        return {}

    def in_cache(view):
        return look(cached(), view)

    class InClass:
        memory = {}
        def __call__(self, view):
            return look(self.memory, view)

    class InInstance:
        def __init__(self):
            self.memory = {}
        def __call__(self, view):
            return look(self.memory, view)

    instance = InInstance()
    in_closure = (lambda memory: lambda view: look(memory, view))({})
    in_partial = functools.partial(look, {})

    def locked(view):
        with LOCK:
            return look(MEMORY, view)
"""
SPIES = "in_module in_helper in_late_helper in_default in_cache InClass InInstance instance"
SPIES = [*SPIES.split(), "in_closure", "in_partial"]


@pytest.fixture
def spy(folder, monkeypatch):
    write("spy.py", SPY)
    write("notes.py", "MEMORY, PLACE = {}, 0")
    monkeypatch.syspath_prepend(folder)
    yield importlib.import_module("spy")
    del sys.modules["spy"], sys.modules["notes"]


def first(view):
    return view.legal[0]


def figures(result):
    return {name: value for name, value in result.items() if name not in ("agent", "against")}


@pytest.mark.parametrize("name", SPIES)
def test_each_seating_has_its_own_copy_however_the_agent_is_given(name, spy):
    write("league.toml", f'agents = ["spy.py:{name}"]')
    truth = figures(evaluate(first, players=3, deals=2))
    file, module = f"spy.py:{name}", f"spy:{name}"
    for spec in (getattr(spy, name), file, module, make_agent(file, 3), "league.toml"):
        assert figures(evaluate(spec, players=3, deals=2)) == truth
        assert evaluate(spec, spec, deals=5)["margin"] == 0
    assert not any([spy.MEMORY, spy.notes.MEMORY, spy.InClass.memory, spy.instance.memory])


def test_the_spy_notices_a_deal_that_it_has_met(spy):
    from chinese_ten_env import GameBatch

    with pytest.raises(InputError, match="met this deal before"):
        GameBatch(1, seed=0).play_out(make_agent(spy.in_module))


def test_a_copy_has_the_variables_that_the_program_has_set(spy):
    spy.notes.PLACE = -1
    truth = figures(evaluate(lambda view: view.legal[-1], deals=9))
    for spec in (spy.in_late_helper, spy.InClass, "spy:in_module"):
        assert figures(evaluate(spec, deals=9)) == truth
    assert figures(evaluate(spy.in_helper, deals=9, workers=2)) == truth


def test_an_installed_agent_is_copied_too(spy, monkeypatch):
    monkeypatch.setattr(copies, "users_modules", set)
    assert "duplicate" not in evaluate("spy:in_module", deals=9)


@pytest.mark.parametrize("spec", ["spy.py:locked", "live"])
def test_other_opponents_pairings_and_training_get_new_copies(spec, spy, cli, monkeypatch):
    agent = spy.in_module if spec == "live" else spec
    results = tournament([agent, "greedy", "random"], players=3, mixed=True, deals=5)
    assert "not_duplicate" not in results
    assert len(tournament([agent, "greedy", "random"], deals=5)["pairs"]) == 6
    small = duplicate.Benchmark("standard", 1, {"greedy": 6, "counter": 6})
    monkeypatch.setitem(duplicate.BENCHMARKS, "standard-v1", small)
    assert list(map(figures, benchmark(agent))) == list(map(figures, benchmark(first)))
    assert cli("evaluate", "spy.py:in_module", "--only", "0-3").status == 0
    opponents = {"fixed": 9, "agents": [agent]}
    evaluation = {"against": [agent], "times": 2, "deals": 4}
    train(players=3, steps=200, ppo={"games": 16}, opponents=opponents, evaluation=evaluation)


def test_an_agent_that_cant_be_copied_gets_different_deals_and_the_result_says_so(spy):
    with pytest.warns(UserWarning, match="locked can't be copied"):
        results = [evaluate(spy.locked, other, deals=40) for other in ("greedy", "random")]
    assert [result["duplicate"] for result in results] == [False, False]
    assert len(spy.MEMORY) == 2 * 2 * 40
    spy.MEMORY.clear()
    with pytest.warns(UserWarning, match="locked can't be copied"):
        tournament([spy.locked, "greedy", "random"], deals=10, out="out")
    assert json.loads(Path("out/results.json").read_text())["not_duplicate"] == ["locked"]
    assert "different deals" in Path("out/report.html").read_text()
    spy.MEMORY.clear()
    opponents = {"current": 0, "fixed": 1, "agents": [spy.locked]}
    train(steps=1, ppo={"games": 16}, opponents=opponents, evaluation={"times": 0})
    assert len(spy.MEMORY) == 16


def test_its_interval_still_covers_the_truth():
    lock = threading.Lock()
    with pytest.warns(UserWarning, match="can't be copied"):
        low, high = evaluate(lambda view: lock and view.legal[0], first, deals=300)["ci95"]
    assert low < 0 < high
    assert high - low > 2


def test_an_agent_too_large_to_copy_is_not_copied(monkeypatch):
    monkeypatch.setattr(copies, "MAX_COPY_BYTES", 100_000)
    table = np.zeros(100_000)
    with pytest.warns(UserWarning, match="can't be copied"):
        evaluate(lambda view: view.legal[int(table[0])], deals=2)


def test_editing_a_file_does_not_change_a_tournament_that_is_running(folder):
    write("bot.py", "from helper import play")
    write("helper.py", "def play(view): return view.legal[0]")
    truth = tournament({"bot": first, "a": "greedy", "b": "counter"}, deals=8)["pairs"]

    def edit(_):
        write("helper.py", "def play(view): return view.legal[-1]")

    agents = {"bot": "bot.py:play", "a": "greedy", "b": "counter"}
    assert tournament(agents, deals=8, progress=edit)["pairs"] == truth


def test_a_file_that_only_imports_an_installed_agent_is_copied_too(spy, monkeypatch):
    monkeypatch.setattr(copies, "is_users", lambda file: not file.endswith("spy.py"))
    monkeypatch.setattr(scope, "users_modules", set)
    write("thin.py", "from spy import in_module")
    assert "duplicate" not in evaluate("thin.py:in_module", deals=4)


def test_recording_warns_if_one_object_sees_every_hand(folder):
    lock = threading.Lock()
    with pytest.warns(UserWarning, match="sees every hand"):
        record_games(lambda view: view.legal[lock.locked()], "games.jsonl", games=1)
