"""Policy-space response oracles (Lanctot et al., 2017), with PPO as the oracle.

The run's network learns a best response to a mixture of its frozen predecessors, and then joins
them. The mixture is the Nash equilibrium of their simulated payoffs, and is what the run plays.
"""

from itertools import compress
from typing import Annotated

import numpy as np

from chinese_ten_env.core.observations import Array

from ...evaluation.nash import nash_mixture
from ...models.networks import Network, frozen_copy, load_tensors, tensors_of
from ..compute import Compute
from ..config import about
from ..learner import (
    BatchSize,
    Entropy,
    FlipSamples,
    GaeLambda,
    Games,
    Mixture,
    Payoff,
    Trajectories,
)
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
        float, about("share of training games against a uniform member", ge=0, le=1)
    ] = 0.1
    members: Annotated[int, about("most kept; the one played least is dropped", ge=2, le=200)] = 12


class PSRO(PPO):
    Settings = PSROSettings
    figures = (*PPO.figures, "members", "support")
    temperature = 1.0
    state_is_shared = True

    def __init__(
        self, network: Network, settings: PSROSettings, compute: Compute, payoff: Payoff
    ) -> None:
        super().__init__(network, settings, compute)
        self._psro, self._payoff, self._updates = settings, payoff, 0
        self._members = [frozen_copy(network)]
        self._payoffs, self._shares = np.zeros((1, 1)), np.ones(1)

    def learn(
        self, trajectories: Trajectories, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        # The learning rate is annealed anew for each response.
        period = self._psro.response_updates
        figures = super().learn(trajectories, self._updates % period / period, rng)
        self._updates += 1
        if self._updates % period == 0:
            self._add_member(rng)
        return figures | {"members": len(self._members), "support": len(self.mixture())}

    def _add_member(self, rng: np.random.Generator) -> None:
        if len(self._members) >= self._psro.members:
            kept = np.arange(len(self._members)) != self._shares.argmin()
            self._members = list(compress(self._members, kept))
            self._payoffs = self._payoffs[np.ix_(kept, kept)]
        new, deals = frozen_copy(self._network), self._psro.payoff_deals
        row = np.array([self._payoff(new, member, deals, rng) for member in self._members])
        # The matrix is made antisymmetric, which is exact only for two players.
        self._payoffs = np.pad(self._payoffs, (0, 1))
        self._payoffs[-1, :-1], self._payoffs[:-1, -1] = row, -row
        self._members.append(new)
        self._shares = nash_mixture(self._payoffs)

    def mixture(self) -> Mixture:
        if len(self._members) == 1:  # No response is complete, and the only member is untrained.
            return [(1.0, self._network)]
        return [pair for pair in zip(self._shares.tolist(), self._members, strict=True) if pair[0]]

    def rivals(self) -> Mixture:
        spread = self._psro.exploration
        shares = (1 - spread) * self._shares + spread / len(self._members)
        return list(zip(shares.tolist(), self._members, strict=True))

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
            load_tensors(member, {name: state[f"{index}/{name}"] for name in member.state_dict()})


LEARNER = PSRO
