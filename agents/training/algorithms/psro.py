"""Policy-space response oracles (Lanctot et al., 2017), with PPO as the oracle.

The run's network learns a best response to a mixture of its frozen predecessors, and then joins
them. The mixture is the Nash equilibrium of their simulated payoffs, and is what the run plays.
"""

from itertools import compress
from typing import Annotated

import numpy as np
import torch

from chinese_ten_env.core.observations import Array

from ...evaluation.nash import nash_mixture
from ...models.networks import Network, tensors_of
from ..compute import Choice, Compute
from ..config import about
from ..hyperparameters import BatchSize, Entropy, FlipSamples, GaeLambda, Games
from ..learner import Mixture, Parts, Payoff
from ..opponents import frozen_copy
from ..trajectories import Trajectories
from .ppo import PPO, PPOSettings


class PSROSettings(PPOSettings, frozen=True):
    games: Games = 1024
    batch_size: BatchSize = 1024
    learning_rate: Annotated[
        float, about("Adam's; falls to 0 within each response", gt=0, le=1e6)
    ] = 6e-3
    muon_rate: Annotated[float, about("Muon's; falls likewise", gt=0, le=1e6)] = 0.02
    gae_lambda: GaeLambda = 0.5
    entropy: Entropy = 0.025
    flip_samples: FlipSamples = 0
    response_updates: Annotated[int, about("updates for each best response", ge=1)] = 25
    payoff_deals: Annotated[
        int, about("duplicate deals for each pair of members", ge=2, le=1_000_000)
    ] = 512
    exploration: Annotated[
        float, about("share of training games against any member alike", ge=0, le=1)
    ] = 0.1
    members: Annotated[int, about("most kept; the one played least goes", ge=2, le=200)] = 12


class PSRO:
    Settings = PSROSettings
    figures = (*PPO.figures, "members", "support")
    temperature = 1.0
    state_is_shared = True

    def __init__(
        self, network: Network, settings: PSROSettings, compute: Compute, payoff: Payoff
    ) -> None:
        self._network, self._settings, self._payoff = network, settings, payoff
        self._oracle, self._updates = PPO(network, settings, compute), 0
        self._members = [frozen_copy(network)]
        self._payoffs, self._shares = np.zeros((1, 1)), np.ones(1)

    def choose(
        self, network: Network, inputs: dict[str, Array], rng: np.random.Generator
    ) -> Choice:
        return self._oracle.choose(network, inputs, rng)

    def learn(
        self, trajectories: Trajectories, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        # Each response has the whole fall of the learning rate to itself.
        period = self._settings.response_updates
        figures = self._oracle.learn(trajectories, self._updates % period / period, rng)
        self._updates += 1
        if self._updates % period == 0:
            self._add_member(rng)
        return figures | {"members": len(self._members), "support": len(self.mixture())}

    def _add_member(self, rng: np.random.Generator) -> None:
        if len(self._members) >= self._settings.members:
            kept = np.arange(len(self._members)) != self._shares.argmin()
            self._members = list(compress(self._members, kept))
            self._payoffs = self._payoffs[np.ix_(kept, kept)]
        new, deals = frozen_copy(self._network), self._settings.payoff_deals
        row = np.array([self._payoff(new, member, deals, rng) for member in self._members])
        # With more than two players this takes the others' loss to be like the member's alone.
        self._payoffs = np.pad(self._payoffs, (0, 1))
        self._payoffs[-1, :-1], self._payoffs[:-1, -1] = row, -row
        self._members.append(new)
        self._shares = nash_mixture(self._payoffs)

    def mixture(self) -> Mixture:
        if len(self._members) == 1:  # Too short for one response: better than the first weights.
            return [(1.0, self._network)]
        return [pair for pair in zip(self._shares.tolist(), self._members, strict=True) if pair[0]]

    def rivals(self) -> Mixture:
        spread = self._settings.exploration
        shares = (1 - spread) * self._shares + spread / len(self._members)
        return list(zip(shares.tolist(), self._members, strict=True))

    def parts(self) -> Parts:
        return self._oracle.parts()

    def state(self) -> dict[str, Array]:
        state = {
            "updates": np.array(self._updates),
            "payoffs": self._payoffs,
            "shares": self._shares,
        }
        for index, member in enumerate(self._members):
            state |= {f"{index}/{name}": array for name, array in tensors_of(member).items()}
        return state

    def restore(self, state: dict[str, Array]) -> None:
        self._updates = int(state["updates"])
        self._payoffs, self._shares = state["payoffs"], state["shares"]
        self._members = [frozen_copy(self._network) for _ in self._shares]
        for index, member in enumerate(self._members):
            names = member.state_dict()
            member.load_state_dict({name: torch.tensor(state[f"{index}/{name}"]) for name in names})


LEARNER = PSRO
