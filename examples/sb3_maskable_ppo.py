"""Train sb3-contrib's MaskablePPO against the card counter, then let it meet our agents.

pip install ".[train]"
python examples/sb3_maskable_ppo.py --steps 500000
chinese-ten evaluate sb3.safetensors
"""

import argparse

from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecMonitor

from chinese_ten_agents import evaluate, make_agent
from chinese_ten_agents.sb3 import ChineseTenVecEnv, SB3Agent, export_model


def main() -> None:
    parser = argparse.ArgumentParser(description="MaskablePPO against the card counter.")
    parser.add_argument("--players", type=int, default=2, choices=[2, 3, 4])
    parser.add_argument("--steps", type=int, default=500_000)
    parser.add_argument("--out", default="sb3.safetensors", help="where to export the weights")
    options = parser.parse_args()
    players = options.players

    opponent = make_agent("counter", players)
    env = VecMonitor(ChineseTenVecEnv(64, players=players, opponents=opponent, reward="dense"))
    model = MaskablePPO(
        "MlpPolicy",
        env,
        n_steps=32,
        batch_size=256,
        n_epochs=3,
        learning_rate=1e-3,
        gae_lambda=0.7,
        seed=0,
        verbose=1,
    )
    model.learn(options.steps, log_interval=20)

    # The live model and its export play alike; the export needs no torch.
    export_model(model, options.out, players)
    for agent, against in ((SB3Agent(model), "random"), (options.out, "greedy")):
        result = evaluate(agent, against, players=players, deals=2000)
        low, high = result["ci95"]
        print(f"Margin against {against}: {result['margin']:+.1f} ({low:+.1f} to {high:+.1f})")


if __name__ == "__main__":
    main()
