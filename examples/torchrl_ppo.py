"""TorchRL's PPO with masks and our network, on the native Gymnasium vector environment.

pip install . torchrl
python examples/torchrl_ppo.py --steps 100000
"""

import argparse
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Dict
from gymnasium.vector import AutoresetMode, VectorEnv, VectorObservationWrapper
from gymnasium.vector.utils import batch_space
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.envs import GymWrapper
from torchrl.modules import MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from chinese_ten_agents import evaluate, make_agent
from chinese_ten_agents.models import RankNetwork

GAMES, STEPS_PER_GAME, MINIBATCH = 64, 32, 256
INPUTS = 992


class WithMasks(VectorObservationWrapper):
    """TorchRL reads masks from the observation."""

    # TorchRL then resets finished games itself, before the environment would.
    autoreset_mode = AutoresetMode.DISABLED

    def __init__(self, games: VectorEnv) -> None:
        super().__init__(games)
        self.single_observation_space = Dict(
            cards=Box(0, 8, (INPUTS,)), action_mask=Box(0, 1, (52,), np.bool_)
        )
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)

    def observations(self, observations: Any) -> dict[str, Any]:
        return {"cards": observations, "action_mask": self.env.action_masks()}


class Policy(nn.Module):
    def __init__(self, players: int) -> None:
        super().__init__()
        self.network = RankNetwork(players)

    def forward(self, cards: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        logits, values = self.network(cards)[:2]
        return logits, values.unsqueeze(-1)


def train(players: int, steps: int) -> RankNetwork:
    torch.manual_seed(0)
    games = gymnasium.make_vec(
        "chinese_ten/ChineseTen-v0",
        GAMES,
        players=players,
        opponents=make_agent("counter", players),
        reward="dense",
        auto_capture=True,  # The network does not learn picks.
    )
    env = GymWrapper(WithMasks(games), categorical_action_encoding=True)
    env.set_seed(0)

    policy = Policy(players)
    actor = ProbabilisticActor(
        TensorDictModule(policy, ["cards"], ["logits", "_"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    critic = TensorDictModule(policy, ["cards"], ["_", "state_value"])
    # The network computes its features outside torch, which vmap can't follow.
    advantage = GAE(gamma=1.0, lmbda=0.5, value_network=critic, deactivate_vmap=True)
    objective = ClipPPOLoss(
        actor, critic, normalize_advantage=True, entropy_coeff=0.03, functional=False
    )
    optimiser = torch.optim.Adam(policy.parameters(), lr=4e-3)

    collector = Collector(env, actor, frames_per_batch=GAMES * STEPS_PER_GAME, total_frames=-1)
    for number, batch in enumerate(collector, 1):
        batch["next", "reward"] /= 20
        with torch.no_grad():
            batch = advantage(batch).reshape(-1)
        for _ in range(2):
            for rows in torch.randperm(len(batch)).split(MINIBATCH):
                losses = objective(batch[rows])
                optimiser.zero_grad()
                (
                    losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]
                ).backward()
                optimiser.step()
        print(f"{number * len(batch):,} steps", flush=True)
        if number * len(batch) >= steps:
            break
    collector.shutdown()
    return policy.network


def main() -> None:
    parser = argparse.ArgumentParser(description="TorchRL's PPO against the card counter.")
    parser.add_argument("--players", type=int, default=2, choices=[2, 3, 4])
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--out", default="torchrl.safetensors", help="where to save the weights")
    options = parser.parse_args()

    train(options.players, options.steps).save(options.out)
    for against in ("random", "greedy"):
        result = evaluate(options.out, against, deals=2000)
        low, high = result["ci95"]
        print(f"Margin against {against}: {result['margin']:+.1f} ({low:+.1f} to {high:+.1f})")


if __name__ == "__main__":
    main()
