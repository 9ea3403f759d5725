"""A network of your own, for own-network.toml."""

import torch
from torch import Tensor, nn


class ResidualNetwork(nn.Module):
    def __init__(self, observation_size: int, hidden_size: int, width: int) -> None:
        super().__init__()
        self.first = nn.Linear(observation_size, width)
        self.block = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU())
        self.policy = nn.Linear(width, 52)
        self.critic = nn.Sequential(
            nn.Linear(width + hidden_size, width), nn.ReLU(), nn.Linear(width, 1)
        )

    def forward(self, observations: Tensor, hidden: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """`hidden` is for the critic alone. In play it is None, and the values are not used."""
        units = self.first(observations).relu()
        units = units + self.block(units)
        if hidden is None:
            hidden = units.new_zeros(len(units), 4 * 52)
        return self.policy(units), self.critic(torch.cat([units, hidden], dim=1))
