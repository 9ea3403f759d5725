"""Running a network on the run's device and at its precision, and drawing cards from it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.errors import InputError, brief
from chinese_ten_env.core.observations import Array

from ..kernels.self_play import sample_cards
from ..models.networks import Network, Output, legal_log_probs
from .config import BUILT_IN_NETWORKS, Config
from .team import Team


class Diverged(InputError):
    """Training produced a NaN or an infinity."""


class Choice(NamedTuple):
    cards: Array
    log_probs: Array
    values: Array


class Compute:
    def __init__(self, config: Config, team: Team | None = None) -> None:
        self.team, self.compiled = team or Team(), config.compiled
        self.device = _checked_device(config.device, self.team)
        on_cpu, network = self.device.type == "cpu", config.network
        self.uses_kernels = on_cpu and config.compiled and config.precision != "bfloat16"
        # Our kernels use one thread, and lose to BLAS once the weights outgrow the cache.
        is_small = network.width <= (256 if config.threads == 1 else 64)
        has_trunk = network.kind == "ranks" or network.critic == "cards"
        self.compiles_trunk = self.uses_kernels and has_trunk and is_small
        # bfloat16 halves torch's time on a CPU that has it.
        is_native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
        suits = is_native and network.kind in BUILT_IN_NETWORKS and not self.compiles_trunk
        wanted = {"auto": bool(suits), "bfloat16": True, "float32": False}[config.precision]
        self.bfloat16 = on_cpu and wanted

    def tensors(self, arrays: dict[str, Array]) -> dict[str, Tensor]:
        return {
            name: (each if isinstance(each, Tensor) else torch.from_numpy(each)).to(self.device)
            for name, each in arrays.items()
        }

    def outputs(self, network: Network, inputs: dict[str, Tensor]) -> Output:
        with torch.autocast("cpu", torch.bfloat16) if self.bfloat16 else nullcontext():
            return network.outputs(inputs)

    def run(self, network: Network, inputs: dict[str, Tensor]) -> tuple[Output, Tensor]:
        """The network's output, and the log-probabilities of its softmax over the legal cards."""
        output = self.outputs(network, inputs)
        return output, legal_log_probs(output.logits, inputs["masks"])

    @torch.no_grad()
    def sample(
        self, network: Network, inputs: dict[str, Array], rng: np.random.Generator
    ) -> Choice:
        """It replaces any "other_flips" in `inputs` by the "luck" that `advantages` removes."""
        logits, values, _, mean_values = self.outputs(network, self.tensors(inputs))
        if inputs.pop("other_flips", None) is not None and mean_values is not None:
            inputs["luck"] = (values - mean_values).numpy(force=True)
        return draw(logits.numpy(force=True), inputs["masks"], values.numpy(force=True), rng)


def draw(logits: Array, masks: Array, values: Array, rng: np.random.Generator) -> Choice:
    """Sample each row's softmax over its legal cards."""
    rows = len(logits)
    choice = Choice(np.empty(rows, np.int64), np.empty(rows, np.float32), values)
    odds = np.array(logits, np.float32, order="C").reshape(rows, DECK_SIZE)
    legal = np.ascontiguousarray(masks, np.bool_).reshape(rows, DECK_SIZE).view(np.int8)
    sample_cards(odds, legal, rng.random(rows), choice.cards, choice.log_probs)
    if not np.isfinite(choice.log_probs + values).all():
        raise Diverged("The network's output became NaN.")
    return choice


def of_cards(by_card: Tensor, cards: Tensor) -> Tensor:
    return by_card.gather(1, cards[:, None])[:, 0]


def entropy_of(log_probs: Tensor) -> Tensor:
    # Here softmax equals exp, which is ten times slower on the masked cards.
    return -(log_probs.softmax(dim=1) * log_probs).sum(dim=1)


def without_critic(inputs: dict[str, Any]) -> dict[str, Any]:
    """The inputs of the policy alone. An asymmetric critic is then not run."""
    return {k: v for k, v in inputs.items() if k not in ("hidden", "hands", "flips", "episodes")}


def mean_figures(steps: Sequence[dict[str, Tensor]]) -> dict[str, float]:
    return {name: fmean(step[name].item() for step in steps) for name in steps[0]}


def _checked_device(name: str, team: Team) -> torch.device:
    if name.lower() == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name.lower() == "cuda" and team.size > 1 and torch.cuda.is_available():
        name = team.own_gpu()
    try:
        probe = torch.zeros(1, device=name.lower())
        probe.cpu()  # The device "meta" holds no numbers, and fails here.
        return probe.device
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"This machine's torch has no device {brief(name)}. Use cpu.") from None


@contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    # Once so large a block has been freed, glibc reuses memory instead of mapping each tensor anew.
    np.empty(30 << 20, np.uint8)
    previous = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(previous)
