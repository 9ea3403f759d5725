"""Self-play with RLlib's PPO on the PettingZoo environment: our network in every seat.

    pip install . torch "ray[rllib]"
    python examples/rllib_self_play.py --steps 40000

Ray starts on this machine's loopback. To spread the run over a cluster instead, install the same
packages on every node, set RAY_ADDRESS to the head's address, and raise --runners and --learners.
"""

import argparse
import os
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

if "RAY_ADDRESS" not in os.environ:
    # Ray reads these on import. Despite its name, the first keeps Ray on loopback on Linux too.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from ray.tune import register_env

import chinese_ten_env
from chinese_ten_agents import evaluate
from chinese_ten_agents.models import RankNetwork

VALUE_UNIT = 20
"""In points. A network learns values near 1 soonest."""


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    def setup(self) -> None:
        self.network = RankNetwork(self.model_config["players"])

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        seen = batch[Columns.OBS]
        logits = self.network(seen["observation"]).logits
        # Not -inf: a finished player's mask is empty, and its softmax would be NaN.
        return {Columns.ACTION_DIST_INPUTS: logits.masked_fill(seen["action_mask"] == 0, -1e9)}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        return VALUE_UNIT * self.network(batch[Columns.OBS]["observation"]).values


def start_ray(folder: str, workers: int) -> None:
    if "RAY_ADDRESS" in os.environ:
        ray.init()
        return
    # Unless its home folder holds this file, Ray asks the clouds' metadata servers where it runs.
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
    with mock.patch.dict(os.environ, HOME=folder, USERPROFILE=folder):
        ray.init("local", num_cpus=workers + 1, include_dashboard=False, _temp_dir=folder)


def train(players: int, steps: int, runners: int, learners: int) -> RankNetwork:
    options: Any = {"reward": "dense", "auto_capture": True}  # The network does not learn picks.
    register_env("chinese_ten", lambda _: PettingZooEnv(chinese_ten_env.env(players, **options)))
    module_spec = RLModuleSpec(module_class=MaskedModule, model_config={"players": players})
    config = (
        PPOConfig()
        .environment("chinese_ten", disable_env_checking=True)  # The check ignores the mask.
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .rl_module(rl_module_spec=module_spec)
        .env_runners(num_env_runners=runners, num_envs_per_env_runner=16)
        .learners(num_learners=learners)
        .training(lr=4e-3, gamma=1, lambda_=0.5, entropy_coeff=0.03, use_kl_loss=False)
        .training(vf_clip_param=1e4, vf_loss_coeff=0.5 / VALUE_UNIT**2)
        .training(train_batch_size_per_learner=2000, minibatch_size=256, num_epochs=4)
        .debugging(seed=0)
    )
    algorithm = config.build_algo()
    done = 0
    while done < steps:
        done = int(algorithm.train()["env_runners"]["num_env_steps_sampled_lifetime"])
        print(f"{done:,} steps", flush=True)
    module = algorithm.get_module("shared")
    algorithm.stop()
    return module.network


def main() -> None:
    parser = argparse.ArgumentParser(description="Self-play with RLlib's PPO.")
    parser.add_argument("--players", type=int, default=2, choices=[2, 3, 4])
    parser.add_argument("--steps", type=int, default=40_000)
    parser.add_argument("--runners", type=int, default=1, help="processes that play games")
    parser.add_argument("--learners", type=int, default=0, help="0 learns in this process")
    parser.add_argument("--out", default="rllib.safetensors", help="where to save the weights")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        start_ray(folder, options.runners + options.learners)
        try:
            network = train(options.players, options.steps, options.runners, options.learners)
        finally:
            ray.shutdown()
    network.save(options.out)
    for against in ("random", "greedy"):
        result = evaluate(options.out, against, deals=2000)
        low, high = result["ci95"]
        print(f"Margin against {against}: {result['margin']:+.1f} ({low:+.1f} to {high:+.1f})")


if __name__ == "__main__":
    main()
