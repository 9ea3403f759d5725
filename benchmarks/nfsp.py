"""Our NFSP beside OpenSpiel's on `short`, by exact exploitability for the same processor time.

With the `openspiel` and `train` extras and `pip install dm-tree`: python benchmarks/nfsp.py
"""

import argparse
import tempfile
import time
from typing import Any

import numpy as np
import torch
from open_spiel.python import rl_environment
from open_spiel.python.pytorch import nfsp

import chinese_ten_env.openspiel  # noqa: F401  # Registers the game.
from chinese_ten_agents import exploit, train
from chinese_ten_agents.evaluation.statistics import student_half_width
from chinese_ten_agents.players.base import MixedPlayer
from chinese_ten_env import observation_fields

# The best of eight trials on seed 100, which began from the settings of OpenSpiel's example.
SETTINGS: dict[str, Any] = {
    "hidden_layers_sizes": [64],
    "reservoir_buffer_capacity": 2000,
    "replay_buffer_capacity": 200_000,
    "min_buffer_size_to_learn": 200,
    "anticipatory_param": 0.75,
    "learn_every": 32,
    "update_target_network_every": 100,
    "optimizer_str": "adam",
    "rl_learning_rate": 3e-3,
    "sl_learning_rate": 3e-3,
    "epsilon_start": 0.06,
    "epsilon_end": 0.001,
}
# Its rates suit returns of a few units, as in poker.
POINTS_PER_REWARD = 10
SHARES_OF_THE_TIME = (20, 80)


class AveragePolicy(MixedPlayer):
    """The average networks of OpenSpiel's two agents, asked in batches."""

    def __init__(self, agents: list[nfsp.NFSP]) -> None:
        super().__init__("OpenSpiel's NFSP")
        self._networks = [agent._avg_network.model for agent in agents]

    @torch.no_grad()
    def _policy(self, observations: Any, masks: Any, seeds: Any) -> Any:
        seats = observation_fields(observations)["place"].argmax(axis=1)
        logits = torch.empty(masks.shape)
        for seat in np.unique(seats):
            ((first, relu), *rest), rows = self._networks[seat], observations[seats == seat]
            # Few inputs differ within a batch, and there are ten million positions to ask about.
            varying = np.flatnonzero(rows.min(axis=0) != rows.max(axis=0))
            changes = torch.from_numpy(rows[:, varying].astype(np.float32) - rows[0, varying])
            units = first(torch.from_numpy(rows[0]).float()) + changes @ first.weight[:, varying].T
            logits[seats == seat] = torch.nn.Sequential(relu, *rest)(units)
        return logits.masked_fill(torch.from_numpy(masks == 0), -1e9).softmax(dim=1).numpy()


def theirs(seconds: float, seed: int, settings: dict[str, Any]) -> tuple[AveragePolicy, int]:
    """The trained policy, and the deals that it played."""
    env = rl_environment.Environment("chinese_ten", rules="short", auto_capture=True)
    env.seed(seed)
    sizes = env.observation_spec()["info_state"][0], env.action_spec()["num_actions"]
    agents = [nfsp.NFSP(seat, *sizes, seed=10 * seed + 5 * seat, **settings) for seat in range(2)]
    deals, deadline = 0, float("inf")
    while time.process_time() < deadline:
        step = env.reset()
        while not step.last():
            step = env.step([agents[step.observations["current_player"]].step(step).action])
        for agent in agents:
            agent.step(step._replace(rewards=[r / POINTS_PER_REWARD for r in step.rewards]))
        if not deals:  # As for ours, loading compiled code is not on the clock.
            deadline = time.process_time() + seconds
        deals += 1
    return AveragePolicy(agents), deals


def ours(seconds: float, seed: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        length = {"minutes": seconds / 60, "clock": "processor", "evaluation": {"times": 0}}
        train(out=folder, algorithm="nfsp", rules="short", seed=seed, **length)
        return exploit(folder, auto_capture=True, workers=1)["gain"]


def line(name: str, gains: list[float]) -> str:
    interval = f" ± {student_half_width(np.array(gains)):.2f}" if len(gains) > 1 else ""
    return f"{name}: {np.mean(gains):.2f}{interval}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    torch.set_num_threads(1)
    gains = []
    for seed in range(options.seeds):
        policy, deals = theirs(options.seconds, seed, SETTINGS)
        gains.append(exploit(policy, rules="short", auto_capture=True, workers=1)["gain"])
        print(f"OpenSpiel, seed {seed}: {gains[-1]:.2f} after {deals:,} deals", flush=True)
    print(line(f"OpenSpiel after {options.seconds:g} s", gains))
    for seconds in (options.seconds / share for share in SHARES_OF_THE_TIME):
        print(line(f"ours after {seconds:g} s", [ours(seconds, s) for s in range(options.seeds)]))


if __name__ == "__main__":
    main()
