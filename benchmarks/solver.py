"""Our CFR+ beside OpenSpiel's C++ CFR+, and the exact best response's time and memory.

Run on an idle machine, with the `openspiel` and `train` extras: python benchmarks/solver.py
"""

import resource
import tempfile
import time
from collections.abc import Callable
from functools import partial

import pyspiel

from chinese_ten_agents import exploit, solve, train
from chinese_ten_agents.analysis.exact.solve import CFRPlus
from chinese_ten_agents.analysis.exact.tree import Tree
from chinese_ten_env import Rules
from chinese_ten_env.openspiel import PolicyAgent

MINI_ITERATIONS = 5


def seconds_each(work: Callable[[], object], times: int) -> float:
    started = time.perf_counter()
    for _ in range(times):
        work()
    return (time.perf_counter() - started) / times


def terminals(state: pyspiel.State) -> int:
    if state.is_terminal():
        return 1
    return sum(terminals(state.child(action)) for action in state.legal_actions())


def ours(preset: str) -> CFRPlus:
    rules = Rules(preset).for_players(2)
    return CFRPlus(Tree(rules))


def on_mini() -> None:
    game = pyspiel.load_game("chinese_ten", {"rules": "mini", "auto_capture": True})
    peer = pyspiel.CFRPlusSolver(game)
    theirs = seconds_each(peer.evaluate_and_update_policy, MINI_ITERATIONS) * MINI_ITERATIONS
    agent = PolicyAgent(game, peer.average_policy())
    gain = exploit(agent, rules="mini", auto_capture=True)["gain"]
    seconds = solve("mini", target=gain)["seconds"]
    print(f"mini to {gain:.4f}: OpenSpiel {theirs:.1f} s, ours {seconds:.4f} s")
    print(f"  {theirs / seconds:,.0f}x")


def by_histories() -> None:
    leduc, solver = pyspiel.load_game("leduc_poker"), ours("short")
    peer = pyspiel.CFRPlusSolver(leduc)
    theirs = terminals(leduc.new_initial_state()) / seconds_each(
        peer.evaluate_and_update_policy, 100
    )
    _, kinds, endings, *_ = solver.tree.leaves
    histories = int(endings[:, -1].sum(axis=(1, 2))[kinds].sum())  # Deals, with their choices.
    own = histories / seconds_each(solver.iterate, 100)
    print(f"Terminal histories a second: OpenSpiel on Leduc {theirs:,.0f}")
    print(f"  ours on short {own:,.0f}, of {histories:,}: {own / theirs:,.0f}x")


def best_responses(folder: str) -> None:
    run = train(out=folder, rules="short", steps=300_000, evaluation={"times": 0})
    exploit(run, rules="short")  # This compiles.
    for name, spec in {
        "greedy": "greedy",
        "a network": run,
        "the same, sampled": f"{run}~1",
    }.items():
        seconds = seconds_each(partial(exploit, spec, rules="short"), 1)
        print(f"exact on short, {name}: {seconds:.1f} s")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    solve("mini")  # This compiles.
    on_mini()
    by_histories()
    print(f"short to 0.001: {solve('short', target=0.001)['seconds']:.1f} s")
    with tempfile.TemporaryDirectory() as scratch:
        best_responses(scratch)
