"""Self-play with sb3-contrib's MaskablePPO and our network, in about two minutes of one core.

pip install ".[train]"
python examples/sb3_maskable_ppo.py --out runs/sb3
chinese-ten evaluate runs/sb3/last.safetensors
"""

import argparse
from pathlib import Path

from chinese_ten_agents import evaluate
from chinese_ten_agents.sb3 import DuplicateEvalCallback, SelfPlayCallback, export_model, make_ppo


def main() -> None:
    parser = argparse.ArgumentParser(description="Self-play with MaskablePPO.")
    parser.add_argument("--players", type=int, default=2, choices=[2, 3, 4])
    parser.add_argument("--steps", type=int, default=3_000_000)
    parser.add_argument("--out", type=Path, default="runs/sb3", help="a new folder")
    options = parser.parse_args()

    model = make_ppo(options.players, seed=0, tensorboard_log=str(options.out))
    evaluation = DuplicateEvalCallback("counter", out=options.out, verbose=1)
    model.learn(options.steps, callback=[SelfPlayCallback(), evaluation])

    export_model(model, weights := options.out / "last.safetensors")  # It plays without torch.
    for against in ("random", "greedy"):
        result = evaluate(weights, against, deals=2000)
        low, high = result["ci95"]
        print(f"Margin against {against}: {result['margin']:+.1f} ({low:+.1f} to {high:+.1f})")


if __name__ == "__main__":
    main()
