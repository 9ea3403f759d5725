"""The trainer's speed, and what more cores would give.

Run on an idle machine: python benchmarks/training.py
"""

import csv
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from run import rounded, show_table

from chinese_ten_agents.training.launch import local_team
from chinese_ten_agents.training.self_play import SelfPlay
from chinese_ten_agents.training.settings import load_config
from chinese_ten_agents.training.team import Team

ROUNDS, MINUTES, UPDATES = 3, 0.15, 60
ENTRANTS: dict[str, dict[str, Any]] = {
    "one process": {"processes": 1},
    "two processes": {"processes": 2},
    "one process, `compiled = false`": {"processes": 1, "compiled": False},
}


def steps_per_second(settings: Mapping[str, Any]) -> float:
    """Of a short run of the default config, without evaluations, after its first two seconds."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"out": folder, "minutes": MINUTES, "evaluation": {"times": 0}, **settings}
        code = f"from chinese_ten_agents import train; train(**{settings})"
        subprocess.run([sys.executable, "-P", "-c", code], check=True)
        first, *_, last = csv.DictReader(Path(folder, "metrics.csv").read_text().splitlines())
    steps, seconds = (float(last[name]) - float(first[name]) for name in ("step", "seconds"))
    return steps / seconds


def compare() -> None:
    rounds = [[steps_per_second(run) for run in ENTRANTS.values()] for _ in range(ROUNDS)]
    speeds = np.transpose(rounds)
    rows = [
        [name, rounded(np.median(own)), f"{np.median(own / speeds[0]):.2f}x"]
        for name, own in zip(ENTRANTS, speeds, strict=True)
    ]
    show_table(["trainer", "learned steps/s", "to one process"], rows)


def estimate() -> None:
    """Time the leader's exchanges in a run of two, and scale them as a ring's would."""
    config, exchanges = load_config(processes=2), list[tuple[float, int]]()
    torch.set_num_threads(1)

    def follow(team: Team) -> None:
        play = SelfPlay(config, team=team)
        while team.next_update(0, False) is not None:
            play.update(0)

    with local_team(2, follow) as team:
        play, all_reduce = SelfPlay(config, team=team), team.all_reduce

        def timed(tensor: torch.Tensor) -> torch.Tensor:
            started = time.perf_counter()
            all_reduce(tensor)
            exchanges.append((time.perf_counter() - started, tensor.nbytes))
            return tensor

        team.all_reduce = timed  # type: ignore[method-assign, assignment]
        for updates in (3, UPDATES):  # The first ones compile.
            exchanges.clear()
            started = time.perf_counter()
            for _ in range(updates):
                team.next_update(0, False)
                play.update(0)
        elapsed = time.perf_counter() - started

    seconds, sizes = np.transpose(exchanges)
    count, compute = len(seconds) / UPDATES, (elapsed - seconds.sum()) / UPDATES
    # The quickest exchanges are those in which the leader came last, and waited for nobody.
    latency = np.quantile(seconds, 0.25)
    waiting = seconds.sum() / UPDATES - count * latency
    print(
        f"An update: {1000 * compute:.0f} ms of compute, {count:.0f} exchanges of "
        f"{1000 * latency:.2f} ms with {sizes.sum() / UPDATES / 1000:.0f} KB in all, and "
        f"{1000 * waiting:.0f} ms of waiting for the slower process.\n"
    )
    rows = []
    for cores in (2, 16, 64):
        # The lead of the slowest of so many normal times over their mean.
        slowest = np.random.default_rng(0).normal(size=(10_000, cores)).max(axis=1).mean()
        parts = compute, count * latency * (cores - 1), waiting * slowest * np.sqrt(np.pi)
        speedup = f"{cores * compute / sum(parts):.1f}x"
        rows.append([str(cores), *(f"{1000 * part:.0f}" for part in parts), speedup])
    show_table(["processes", "compute, ms", "exchanges, ms", "waiting, ms", "to one process"], rows)


if __name__ == "__main__":
    compare()
    estimate()
