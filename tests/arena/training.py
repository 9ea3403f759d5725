"""Training configs and weights that take next to no time."""

import numpy as np

from chinese_ten_agents.models.weights import Architecture, Weights
from chinese_ten_env.core.rules import resolve_rules
from chinese_ten_env.engine.layout import OBSERVATION_SIZE

# It ends inside [evaluation].
TINY = """steps = 2000
[ppo]
games = 32
batch_size = 256
[evaluation]
times = 2
deals = 2
snapshots = 0
"""

NETWORK = """
from torch import nn

class Net(nn.Module):
    def __init__(self, observation_size):
        super().__init__()
        self.layer = nn.Linear(observation_size, 53)

    def forward(self, observations):
        outputs = self.layer(observations)
        return outputs[:, :52], outputs[:, 52]
"""


def write_weights(path, rules="standard", kind="mlp", seed=0):
    """One random layer: a plain MLP's, or that of the class in NETWORK."""
    name, outputs = ("policy.0", 52) if kind == "mlp" else ("module.layer", 53)
    matrix = np.random.default_rng(seed).normal(0, 0.01, (outputs, OBSERVATION_SIZE))
    tensors = {
        f"{name}.weight": matrix.astype(np.float32),
        f"{name}.bias": np.zeros(outputs, np.float32),
    }
    network = Architecture(kind, 16, int(kind != "mlp"))
    Weights(tensors, network, resolve_rules(rules, 2), False, 0).save(path)
