"""Measure speed, and print it as Markdown tables.

    make bench                        everything, in about two minutes
    make bench ARGS="peers start"     some parts

Only `peers` needs the other libraries.
"""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import loops
import numpy as np
from numpy.typing import NDArray

from chinese_ten_agents import evaluate
from chinese_ten_env import GameBatch, InputError
from chinese_ten_env.core.threads import usable_cores

ROUND_SECONDS = 0.1
FIRST_STEPS = {
    "`env()`": "e = c.env(); e.reset(); e.step(e.last()[0]['action_mask'].argmax())",
    "`GameBatch`": "g = c.GameBatch(1024); g.step(g.observe()[1].argmax(axis=1))",
}


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def against(limit: str, met: bool) -> str:
    return f"{limit}: {'met' if met else 'MISSED'}"


def rounded(rate: float) -> str:
    return f"{float(f'{rate:.3g}'):,.0f}"


def seconds_of(work: Callable[..., Any], *arguments: Any, **keywords: Any) -> float:
    start = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - start


def race(entrants: Sequence[loops.Loop], rounds: int) -> NDArray[np.float64]:
    """Steps per second [loop, round]. The loops take turns, since a machine's speed drifts."""
    rates = np.empty((len(entrants), rounds))
    for number in range(rounds):
        for index, loop in enumerate(entrants):
            steps, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < ROUND_SECONDS:
                steps += loop.play()
            rates[index, number] = steps / elapsed
    return rates


def measure_peers(options: argparse.Namespace) -> None:
    env, batch = loops.our_env(), loops.our_batch()
    # Our path, the peer, and the bar and goal for our speed as a multiple of the peer's.
    contests = [
        (env, loops.pettingzoo_leduc(), 12, 20),
        (env, loops.rlcard_leduc(), 1, None),
        (env, loops.open_spiel_gin_rummy(reuse_buffer=False), 1, None),
        (env, loops.open_spiel_gin_rummy(reuse_buffer=True), 1, None),
        (batch, loops.pgx_leduc(), 5, 15),
    ]
    entrants = list({id(loop): loop for contest in contests for loop in contest[:2]}.values())
    race(entrants, 1)  # Compiles.
    rates = dict(zip(map(id, entrants), race(entrants, options.rounds), strict=True))
    verdicts = {id(batch): ["", against("2,000,000", np.median(rates[id(batch)]) >= 2e6), ""]}
    for ours, peer, bar, goal in contests:
        ratio = np.median(rates[id(ours)] / rates[id(peer)])
        limits = [against(f"{limit}x", ratio >= limit) if limit else "" for limit in (bar, goal)]
        verdicts[id(peer)] = [f"{ratio:.1f}x", *limits]
    rows = []
    for loop in entrants:
        size = f"{loop.observation.size:,} {loop.observation.dtype}"
        speed = rounded(np.median(rates[id(loop)]))
        rows.append([loop.library, loop.game, size, speed, *verdicts.get(id(loop), [""] * 3)])
    show_table(["library", "game", "observation", "steps/s", "ours is", "bar", "goal"], rows)


def measure_sizes(options: argparse.Namespace) -> None:
    loops.our_batch(1).play()  # Compiles.
    rows, size = [], 1
    while size <= options.largest:
        tracemalloc.start()  # It sees NumPy's arrays, and the kernels allocate nothing.
        entrants = [loops.our_batch(size, threads=1)]
        entrants[0].play()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        entrants.append(loops.our_batch(size, threads=2))
        rounds = max(1, min(options.rounds // 3, 500_000 // size))
        one, two = np.median(race(entrants, rounds), axis=1)
        speeds = [f"{1000 * size / one:,.3f}", rounded(one), rounded(two)]
        rows.append([f"{size:,}", *speeds, f"{peak / 1e6:,.2f}", f"{peak // size:,}"])
        size *= 10
    header = ["ms a batch, 1 thread", "steps/s, 1 thread", "steps/s, 2 threads"]
    show_table(["games", *header, "peak MB", "bytes a game"], rows)
    start = time.perf_counter()
    try:
        GameBatch(10**12)
    except InputError:
        print(f"A batch of 10^12 games is refused in {time.perf_counter() - start:.3f} s.\n")


def measure_start(options: argparse.Namespace) -> None:
    rows = []
    for path, code in FIRST_STEPS.items():
        command = [sys.executable, "-c", f"import chinese_ten_env as c; {code}"]
        with tempfile.TemporaryDirectory() as cache:
            variables = {**os.environ, "NUMBA_CACHE_DIR": cache}
            cold, *later = (
                seconds_of(subprocess.run, command, env=variables, check=True)
                for _ in range(1 + min(options.rounds, 5))
            )
        for state, seconds, bar in ("first compile", cold, 20), ("warm", np.median(later), 2):
            rows.append([f"{path}, {state}", f"{seconds:.2f}", against(f"{bar} s", seconds < bar)])
    show_table(["from starting Python to the first step", "seconds", "bar"], rows)


def measure_evaluation(options: argparse.Namespace) -> None:
    evaluate("counter", "greedy", deals=2)  # Compiles.
    times = [
        seconds_of(evaluate, "counter", "greedy", deals=options.deals)
        for _ in range(min(options.rounds, 3))
    ]
    seconds, bar = np.median(times), options.deals / 10_000
    work = f"{options.deals:,} duplicate deals of `counter` against `greedy`, 2 players"
    row = [work, f"{seconds:.2f}", against(f"{bar:g} s", seconds < bar)]
    show_table(["evaluation", "seconds", "bar"], [row])


PARTS = {
    "peers": measure_peers,
    "sizes": measure_sizes,
    "start": measure_start,
    "evaluation": measure_evaluation,
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--rounds", type=positive, default=25, help="timings to take medians of")
    parser.add_argument("--largest", type=positive, default=1_000_000, help="the largest batch")
    parser.add_argument("--deals", type=positive, default=100_000, help="deals to evaluate")
    options = parser.parse_args()
    if strange := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {min(strange)!r}; choose from {', '.join(PARTS)}")

    machine = f"{platform.system()} {platform.machine()}, {usable_cores()} cores"
    print(f"{machine}, Python {platform.python_version()}.\n")
    try:
        for part in options.parts or PARTS:
            PARTS[part](options)
    except ModuleNotFoundError as error:
        sys.exit(f"Error: {error.name} is not installed. `make bench` installs the peers.")
    except InputError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
