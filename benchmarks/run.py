"""Measure speed, and print it as Markdown tables.

    make bench                        everything, in about four minutes
    make bench ARGS="peers start"     some parts

Only `peers` and `arrays` need the other libraries.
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
from contextlib import suppress
from typing import Any

import loops
import numpy as np
import psutil
from numpy.typing import NDArray

from chinese_ten_agents import evaluate
from chinese_ten_env import GameBatch, InputError
from chinese_ten_env.core.machine import usable_cores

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


def watched(command: list[str], folder: str) -> tuple[float, int, str]:
    """The command's seconds, the most memory that its processes held together, and its output."""
    started, peak = time.monotonic(), 0
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen(command, cwd=folder, stdout=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.2)
        if process.returncode:
            sys.exit(f"Failed: {' '.join(command)}")
        output.seek(0)
        return time.monotonic() - started, peak, output.read()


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
    env, batch, fresh = loops.our_env(), loops.our_batch(), loops.our_batch(reuse=False)
    pgx = loops.pgx_leduc()
    # Our path, the peer, and the bar and goal for our speed as a multiple of the peer's.
    contests = [
        (env, loops.pettingzoo_leduc(), 12, 20),
        (env, loops.rlcard_leduc(), 1, None),
        (env, loops.open_spiel_gin_rummy(reuse_buffer=False), 1, None),
        (env, loops.open_spiel_gin_rummy(reuse_buffer=True), 1, None),
        (batch, pgx, 10, 15),
    ]
    entrants = list({id(loop): loop for contest in contests for loop in contest[:2]}.values())
    entrants.append(fresh)
    race(entrants, 1)  # Compiles.
    rates = dict(zip(map(id, entrants), race(entrants, options.rounds), strict=True))
    verdicts = {id(batch): ["", against("2,000,000", np.median(rates[id(batch)]) >= 2e6), ""]}
    for ours, peer, bar, goal in contests:
        ratio = np.median(rates[id(ours)] / rates[id(peer)])
        limits = [against(f"{limit}x", ratio >= limit) if limit else "" for limit in (bar, goal)]
        verdicts[id(peer)] = [f"{ratio:.1f}x", *limits]
    verdicts[id(fresh)] = [f"{np.median(rates[id(fresh)] / rates[id(pgx)]):.1f}x Pgx", "", ""]
    rows = []
    for loop in entrants:
        size = f"{loop.observation.size:,} {loop.observation.dtype}"
        speed = rounded(np.median(rates[id(loop)]))
        rows.append([loop.library, loop.game, size, speed, *verdicts.get(id(loop), [""] * 3)])
    show_table(["library", "game", "observation", "steps/s", "ours is", "bar", "goal"], rows)


def measure_arrays(options: argparse.Namespace) -> None:
    entrants = [loops.our_arrays(), loops.our_pgx(), loops.pgx_leduc()]
    race(entrants, 1)  # Compiles.
    rates, rows = race(entrants, options.rounds), []
    for loop, own in zip(entrants, rates, strict=True):
        ratio = np.median(own / rates[-1])
        limits = [against(f"{x}x", ratio >= x) if loop is entrants[0] else "" for x in (0.3, 0.6)]
        size = f"{loop.observation.size:,} {loop.observation.dtype}"
        rows.append(
            [loop.library, loop.game, size, rounded(np.median(own)), f"{ratio:.2f}x", *limits]
        )
    show_table(["library", "game", "observation", "steps/s", "to Pgx", "bar", "goal"], rows)


def measure_sizes(options: argparse.Namespace) -> None:
    yardsticks = [loops.our_batch(1000, reuse=reuse) for reuse in (True, False)]
    race(yardsticks, 1)  # Compiles.
    rows, size = [], 1
    while size <= options.largest:
        rounds = max(1, min(options.rounds // 3, 700_000 // size))
        rows.append([f"{size:,}"])
        for reuse, yardstick in zip((True, False), yardsticks, strict=True):
            tracemalloc.start()  # It sees NumPy's arrays, and the kernels allocate nothing.
            entrants = [loops.our_batch(size, 1, reuse)]
            entrants[0].play()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            entrants += [loops.our_batch(size, None, reuse), yardstick]
            alone, shared, usual = race(entrants, rounds)
            rows[-1] += [rounded(np.median(shared)), f"{np.median(shared / usual):.2f}x"]
            rows[-1] += [f"{np.median(alone / usual):.2f}x", f"{peak // size:,}"]
        size *= 10
    header = ["to 1,000 games", "on 1 thread", "bytes a game"]
    show_table(["games", "reused arrays, steps/s", *header, "new arrays, steps/s", *header], rows)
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


def measure_first_evaluation(options: argparse.Namespace) -> None:
    command = [sys.executable, "-P", "-m", "chinese_ten_agents", "evaluate", "ppo"]
    with tempfile.TemporaryDirectory() as cache:
        variables = {**os.environ, "NUMBA_CACHE_DIR": cache}
        seconds = seconds_of(
            subprocess.run, command, env=variables, check=True, capture_output=True
        )
    print(f"The first `evaluate ppo` takes {seconds:.1f} s.\n")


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
    "arrays": measure_arrays,
    "sizes": measure_sizes,
    "start": measure_start,
    "first": measure_first_evaluation,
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
