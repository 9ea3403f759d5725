"""The speed and memory of `evaluate`, `tournament` and `analyse`, and what removing luck saves.

Run on an idle machine: python benchmarks/arena.py [speed] [analyse] [luck]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from run import watched

from chinese_ten_agents import evaluate

OWN_AGENTS = """
def taker(view):
    if view.pending is not None:
        return max(view.legal, key=view.value)
    def gain(card):
        taken = [view.value(match) for match in view.matches(card)]
        return view.value(card) + max(taken) if taken else -view.value(card)
    return max(view.legal, key=gain)
"""


def run(command: str, folder: str) -> float:
    """Print a command's wall time, and the peak memory of all its processes together."""
    seconds, peak, _ = watched(
        [sys.executable, "-m", "chinese_ten_agents", *command.split()], folder
    )
    print(f"{seconds:6.1f} s {peak / 1e6:5.0f} MB  {command}", flush=True)
    return seconds


def speed(folder: str) -> None:
    run("tournament greedy counter search ppo --deals 2 --workers 1", folder)  # compiles
    run("evaluate counter --against greedy --deals 100000", folder)
    run("evaluate counter --against greedy --deals 1000000 --players 4", folder)
    run("tournament greedy counter --deals 1000000 --out million", folder)
    run("tournament random greedy counter ppo own.py:taker --out five", folder)
    one, two = (run(f"tournament search counter --deals 200 --workers {n}", folder) for n in (1, 2))
    print(f"Two workers are {one / two:.2f} times as fast as one.")


def analyse(folder: str) -> None:
    run("analyse own.py:taker --deals 2 --workers 1 --costliest 1", folder)  # compiles
    run("analyse own.py:taker --deals 1000", folder)
    run("analyse random --deals 1000", folder)  # It departs from the reference most often.


def luck(folder: str) -> None:
    print("Removing luck: variance, CPU time a deal, and CPU time to the same interval")
    for agent, against, players, deals in (
        ("counter", "greedy", 2, 10_000),
        ("counter", "greedy", 4, 10_000),
        (f"{Path(folder, 'own.py')}:taker", "counter", 2, 2_000),
        ("ppo-v1", "counter", 2, 10_000),
        ("search@200", "counter", 2, 1_000),
    ):
        evaluate(agent, against, players=players, deals=2, remove_luck=True)  # compiles
        seconds, widths = [], []
        for remove_luck in (False, True):
            started = time.process_time()
            result = evaluate(agent, against, players=players, deals=deals, remove_luck=remove_luck)
            seconds.append(time.process_time() - started)
            widths.append(np.ptp(result["ci95"]))
        variance, cost = (widths[1] / widths[0]) ** 2, seconds[1] / seconds[0]
        title = f"{Path(agent).name} against {against}, {players} players"
        print(f"{title:42} x{variance:.2f}  x{cost:.2f}  x{variance * cost:.2f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "own.py").write_text(OWN_AGENTS)
        for part in sys.argv[1:] or ["speed", "analyse", "luck"]:
            {"speed": speed, "analyse": analyse, "luck": luck}[part](scratch)
