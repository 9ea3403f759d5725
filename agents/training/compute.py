"""Running a network on the run's device, at its precision, and drawing cards from it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from chinese_ten_env.core.errors import InputError, brief
from chinese_ten_env.core.observations import Array

from ..models.networks import Network, Output
from ..models.rank_network import RankNetwork
from ..text import printable
from .compiled_network import CompiledNetwork
from .config import BUILT_IN_NETWORKS, Config
from .team import Team

_MASKED = -1e9
_WIDEST_COMPILED = 256


class Diverged(InputError):
    """Training produced a NaN or an infinity."""


class Choice(NamedTuple):
    cards: Array
    log_probs: Array
    values: Array


class Compute:
    def __init__(self, config: Config, team: Team | None = None) -> None:
        self.team = team or Team()
        self.device = _checked_device(config.device, self.team)
        on_cpu, network = self.device.type == "cpu", config.network
        self.compiled = on_cpu and config.compiled and config.precision != "bfloat16"
        # Our kernels use one thread, and lose to BLAS once the weights outgrow the cache.
        is_small = network.width <= _WIDEST_COMPILED // min(config.threads, 2) ** 2
        self.compiles_network = self.compiled and network.kind == "ranks" and is_small
        self._compiled_networks = WeakKeyDictionary[Network, CompiledNetwork]()
        # Only on CPUs: it halves their time where they have it, and a GPU has speed to spare.
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
        suits = native and network.kind in BUILT_IN_NETWORKS and not self.compiles_network
        wanted = {"auto": bool(suits), "bfloat16": True, "float32": False}[config.precision]
        self.bfloat16 = on_cpu and wanted
        self.threads = config.threads
        # For a learner whose tensors keep their shapes: CUDA graphs.
        self.replays = self.device.type == "cuda" and self.team.size == 1
        self._may_fuse = self.device.type == "cuda" and config.compiled

    def fuses(self) -> bool:
        """Whether to use torch.compile. It needs Triton, a C compiler and a recent GPU."""
        if not self._may_fuse:
            return False
        try:
            torch.compile(lambda numbers: numbers + 1)(torch.zeros(2, device=self.device))
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            notice = f"Training is slower without torch.compile, which fails here: {cause}"
            logging.getLogger("chinese_ten").warning(printable(notice))
            return False
        return True

    def tensors(self, arrays: dict[str, Array]) -> dict[str, Tensor]:
        return {name: torch.from_numpy(array).to(self.device) for name, array in arrays.items()}

    def run(self, network: Network, inputs: dict[str, Tensor]) -> tuple[Output, Tensor]:
        """The network's output, and the log-probabilities of its softmax over the legal cards."""
        if compiled := self._compiled(network):
            output = compiled.outputs(inputs)
        else:
            with torch.autocast("cpu", torch.bfloat16, enabled=self.bfloat16):
                output = network.outputs(inputs)
        return output, legal_log_probs(output.logits, inputs["masks"])

    def sample(
        self, network: Network, inputs: dict[str, Array], rng: np.random.Generator
    ) -> Choice:
        """Given "other_flips", it adds "luck" to `inputs`: each value less its mean under those."""
        if compiled := self._compiled(network):
            cards, log_probs, values, usual = compiled.sample(inputs, rng)
            _require_finite(log_probs + values)
        else:
            with torch.no_grad():
                output, by_card = self.run(network, tensors := self.tensors(inputs))
                if "other_flips" in inputs:
                    usual = network.usual_values(tensors).cpu().numpy()
            values = output.values.cpu().numpy()
            totals = by_card.softmax(dim=1).cumsum(dim=1).cpu().numpy()
            cards = draw(totals, inputs["masks"], rng, values)
            log_probs = by_card.cpu().numpy()[np.arange(len(cards)), cards]
        if "other_flips" in inputs:
            inputs["luck"] = values - usual
        return Choice(cards, log_probs, values)

    def _compiled(self, network: Network) -> CompiledNetwork | None:
        if not self.compiles_network or type(network) is not RankNetwork:
            return None
        known = self._compiled_networks.get(network)
        if not (known and known.is_current()):
            known = self._compiled_networks[network] = CompiledNetwork(network)
        return known


def draw(totals: Array, masks: Array, rng: np.random.Generator, values: Any = 0) -> Array:
    """A card for each row of cumulative chances. Those and `values` must be finite."""
    _require_finite(totals[:, -1] + values)
    points = rng.random(len(totals)) * totals[:, -1]
    cards = (totals > points[:, None]).argmax(axis=1)
    if not masks[np.arange(len(cards)), cards].all():
        raise Diverged("The network's output grew without bound.")
    return np.asarray(cards)


def _require_finite(numbers: Array) -> None:
    if not np.isfinite(numbers).all():
        raise Diverged("The network's output became NaN.")


def legal_log_probs(logits: Tensor, masks: Tensor) -> Tensor:
    return torch.where(masks, logits, _MASKED).log_softmax(dim=1)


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


def _checked_device(name: str, team: Team) -> torch.device:
    if name.lower() == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name.lower() == "cuda" and team.size > 1 and torch.cuda.is_available():
        name = team.own_gpu()
    try:
        probe = torch.zeros(1, device=name.lower())
        probe.cpu()  # "meta" holds no numbers.
        return probe.device
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"This machine's torch has no device {brief(name)}. Use cpu.") from None


@contextmanager
def tuned_for_training(threads: int) -> Iterator[None]:
    # Once it has seen so large a block freed, glibc stops asking the system for each tensor.
    np.empty(30 << 20, np.uint8)
    previous = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(previous)
