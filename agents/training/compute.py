"""Running a network on the run's device, at its precision, and drawing cards from it."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from chinese_ten_env.core.errors import InputError, brief
from chinese_ten_env.core.observations import Array

from ..models.networks import Network, Output
from .config import BUILT_IN_NETWORKS, Config

_MASKED = -1e9


class Diverged(InputError):
    """Training produced a NaN or an infinity."""


class Choice(NamedTuple):
    cards: Array
    log_probs: Array
    values: Array


class Compute:
    def __init__(self, config: Config) -> None:
        self.device = _checked_device(config.device)
        # Only on CPUs: it halves their time where they have it, and a GPU has speed to spare.
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
        suits = config.precision == "auto" and native and config.network.kind in BUILT_IN_NETWORKS
        self.bfloat16 = self.device.type == "cpu" and bool(suits or config.precision == "bfloat16")

    def tensors(self, arrays: dict[str, Array]) -> dict[str, Tensor]:
        return {name: torch.from_numpy(array).to(self.device) for name, array in arrays.items()}

    def run(self, network: Network, inputs: dict[str, Tensor]) -> tuple[Output, Tensor]:
        """The network's output, and the log-probabilities of its softmax over the legal cards."""
        with torch.autocast("cpu", torch.bfloat16, enabled=self.bfloat16):
            output = network.outputs(inputs)
        return output, torch.where(inputs["masks"], output.logits, _MASKED).log_softmax(dim=1)

    @torch.no_grad()
    def sample(
        self, network: Network, inputs: dict[str, Array], rng: np.random.Generator
    ) -> Choice:
        output, log_probs = self.run(network, self.tensors(inputs))
        totals = log_probs.softmax(dim=1).cumsum(dim=1).cpu().numpy()
        values = output.values.cpu().numpy()
        cards = draw(totals, inputs["masks"], rng, values)
        return Choice(cards, log_probs.cpu().numpy()[np.arange(len(cards)), cards], values)


def draw(totals: Array, masks: Array, rng: np.random.Generator, values: Any = 0) -> Array:
    """A card for each row of cumulative chances. Those and `values` must be finite."""
    if not np.isfinite(totals[:, -1] + values).all():
        raise Diverged("The network's output became NaN.")
    points = rng.random(len(totals)) * totals[:, -1]
    cards = (totals > points[:, None]).argmax(axis=1)
    if not masks[np.arange(len(cards)), cards].all():
        raise Diverged("The network's output grew without bound.")
    return np.asarray(cards)


def of_cards(by_card: Tensor, cards: Tensor) -> Tensor:
    return by_card.gather(1, cards[:, None])[:, 0]


def entropy_of(log_probs: Tensor) -> Tensor:
    # Here softmax equals exp, which is ten times slower on the masked cards.
    return -(log_probs.softmax(dim=1) * log_probs).sum(dim=1)


def without_critic(inputs: dict[str, Array]) -> dict[str, Array]:
    """The inputs of the policy alone. An asymmetric critic is then not run."""
    return {name: array for name, array in inputs.items() if name not in ("hidden", "episodes")}


def mean_figures(steps: Sequence[dict[str, Tensor]]) -> dict[str, float]:
    return {name: fmean(step[name].item() for step in steps) for name in steps[0]}


def _checked_device(name: str) -> torch.device:
    if name.lower() == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        probe = torch.zeros(1, device=name.lower())
        probe.cpu()  # "meta" holds no numbers.
        return probe.device
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"This machine's torch has no device {brief(name)}. Use cpu.") from None
