"""How strong Stable-Baselines3 gets in a given time on one core.

python benchmarks/stable_baselines.py tuned constant-rate sb3-defaults --seeds 0 1 2

`tuned` is `make_ppo()` with `SelfPlayCallback()`, for as many steps as a short trial says will fit.
`constant-rate` is the same but stopped by the clock, so that its learning rate never falls.
`sb3-defaults` is `MaskablePPO(RankPolicy, gymnasium.make(...))`, whose opponent plays at random.
"""

import argparse
import tempfile
import time
from pathlib import Path

import gymnasium
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import ConvertCallback

from chinese_ten_agents import evaluate
from chinese_ten_agents.sb3 import RankPolicy, SelfPlayCallback, export_model, make_ppo

SETUPS = ("tuned", "constant-rate", "sb3-defaults")
ENDLESS = 10**12


def trained(setup: str, seed: int, steps: int, seconds: float) -> tuple[MaskablePPO, float]:
    """The model, and the processor time that it took."""
    started = time.process_time()
    in_time = ConvertCallback(lambda *_: time.process_time() - started < seconds)
    if setup == "sb3-defaults":
        model = MaskablePPO(RankPolicy, gymnasium.make("chinese_ten/ChineseTen-v0"), seed=seed)
        model.learn(steps, in_time)
    else:
        model = make_ppo(seed=seed).learn(steps, [SelfPlayCallback(), in_time])
    return model, time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("setups", nargs="+", choices=SETUPS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--seconds", type=float, default=120)
    given = parser.parse_args()
    torch.set_num_threads(1)
    trained("tuned", 0, 1, 600)  # Compiles.
    trial, seconds = trained("tuned", 0, ENDLESS, 5)
    steps_that_fit = int(trial.num_timesteps / seconds * given.seconds)
    for setup in given.setups:
        for seed in given.seeds:
            steps = steps_that_fit if setup == "tuned" else ENDLESS
            model, seconds = trained(setup, seed, steps, given.seconds)
            with tempfile.TemporaryDirectory() as folder:
                export_model(model, file := Path(folder, "model.safetensors"))
                results = evaluate(file, ["random", "greedy", "counter"], seed=1)["results"]
            margins = (
                f"{each['against']} {each['margin']:+.2f} ± {each['ci95'][1] - each['margin']:.2f}"
                for each in results
            )
            effort = f"{model.num_timesteps:,} steps in {seconds:.0f} s"
            print(f"{setup}, seed {seed}, {effort}: {', '.join(margins)}", flush=True)


if __name__ == "__main__":
    main()
