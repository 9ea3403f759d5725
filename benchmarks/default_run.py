"""The default run: its time from a fresh clone, its memory and its strength.

Run on an idle machine, in about ten minutes: python benchmarks/default_run.py

Seed 0 is `make train` in a new clone of the last commit, which installs and compiles. The other
seeds run in that clone too.
"""

import re
import subprocess
import tempfile
from pathlib import Path

from run import show_table, watched

from chinese_ten_agents import evaluate
from chinese_ten_agents.models.weights import Weights

SEEDS, DEALS = 3, 100_000


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as clone:
        subprocess.run(["git", "clone", "-q", Path(__file__).parents[1], clone], check=True)
        for seed in range(SEEDS):
            later = [".venv/bin/python", "train.py", "--seed", str(seed)]
            seconds, peak, output = watched(later if seed else ["make", "train"], clone)
            run = max(Path(clone, "runs").iterdir())
            scripts = re.findall(r"(?m)^ (?:greedy|counter) +\S+ +(\S+)", output)
            result = evaluate(run, "ppo-v1", deals=DEALS, seed=1, workers=2)
            half_width = result["ci95"][1] - result["margin"]
            costs = f"{seconds:.0f}", f"{peak / 1e9:.2f}", f"{Weights.load(run).steps / 1e6:.1f}"
            rows.append(
                [str(seed), *costs, *scripts, f"{result['margin']:+.3f} ± {half_width:.3f}"]
            )
    show_table(["seed", "seconds", "GB", "million steps", "greedy", "counter", "ppo-v1"], rows)


if __name__ == "__main__":
    main()
