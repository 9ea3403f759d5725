"""The trainer's speed beside stock MaskablePPO, and its memory.

Run on an idle machine: python benchmarks/training.py
"""

import statistics
import time
from collections.abc import Callable

import numpy as np
import psutil
import torch
from sb3_contrib import MaskablePPO

from chinese_ten_agents import make_agent
from chinese_ten_agents.sb3 import ChineseTenVecEnv
from chinese_ten_agents.training.self_play import SelfPlay
from chinese_ten_agents.training.settings import load_config

ROUNDS = 12

Learn = Callable[[], int]
"""Plays and learns for one update, and returns the steps learned from."""


def ours(precision: str) -> Learn:
    model = SelfPlay(load_config(precision=precision))

    def learn() -> int:
        before = model.steps
        model.update(0)
        return model.steps - before

    return learn


def stock() -> Learn:
    games = ChineseTenVecEnv(512, opponents=make_agent("greedy"), reward="dense", auto_capture=True)
    settings = {"net_arch": [128, 128]}
    model = MaskablePPO(
        "MlpPolicy", games, n_steps=24, batch_size=1024, n_epochs=1, policy_kwargs=settings
    )

    def learn() -> int:
        model.learn(512 * 24, reset_num_timesteps=False)
        return 512 * 24

    return learn


def main() -> None:
    np.empty(30 << 20, np.uint8)  # As the training loop does, to settle glibc's allocator.
    learners = {"stock MaskablePPO, MLP 128 x 128": stock()}
    learners |= {f"`train`, precision `{name}`": ours(name) for name in ("auto", "float32")}
    speeds: dict[tuple[str, int], list[float]] = {(n, t): [] for n in learners for t in (1, 2)}
    for _ in range(ROUNDS + 1):
        for (name, threads), rounds in speeds.items():
            torch.set_num_threads(threads)
            started = time.perf_counter()
            rounds.append(learners[name]() / (time.perf_counter() - started))

    print("| learner | threads | learned steps/s | to stock |\n|---|---|---|---|")
    for (name, threads), rounds in speeds.items():
        peer = speeds[next(iter(learners)), threads]
        ratio = statistics.median(np.divide(rounds, peer)[1:])  # The first round compiles.
        speed = round(statistics.median(rounds[1:]), -3)
        print(f"| {name} | {threads} | {speed:,.0f} | {ratio:.1f}x |")
    print(f"\nMemory with all three loaded: {psutil.Process().memory_info().rss / 1e6:,.0f} MB")


if __name__ == "__main__":
    main()
