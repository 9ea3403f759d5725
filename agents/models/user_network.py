"""A user's own torch class as the network."""

import inspect
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from chinese_ten_env import InputError
from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.errors import describe_error
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.engine.layout import OBSERVATION_SIZE
from chinese_ten_env.engine.state import Array
from chinese_ten_env.sim.array import GameArray

from ..global_rngs import seeded_torch
from ..user_code import load_code
from .networks import HIDDEN_PLANES, FlatNetwork, Output
from .weights import Architecture, Weights


class UserNetwork(FlatNetwork):
    """Wraps `forward(observations)` or `forward(observations, hidden=None)` -> logits, values."""

    def __init__(self, architecture: Architecture, rules: CompleteRules) -> None:
        super().__init__(architecture)
        spec, (kind, scope, _) = architecture.kind, load_code(architecture.kind)
        self._active = lambda: scope.active()  # A function, so that copies of this share it.
        if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
            raise InputError(f"{spec} is not a network. Give a subclass of torch.nn.Module.")
        offered = {
            "observation_size": OBSERVATION_SIZE,
            "hidden_size": HIDDEN_PLANES * DECK_SIZE,
            "players": rules.players,
            "width": architecture.width,
            "depth": architecture.depth,
        }
        wanted = inspect.signature(kind).parameters
        try:
            with scope.loading():
                self.module = kind(**{k: value for k, value in offered.items() if k in wanted})
        except (Exception, SystemExit) as error:
            raise InputError(
                f"Can't make {spec}: {describe_error(error)}. "
                f"A network may ask only for {', '.join(offered)}."
            ) from error
        self.sees_hidden &= "hidden" in inspect.signature(self.module.forward).parameters

    def outputs(self, inputs: dict[str, Tensor]) -> Output:
        observations = inputs["observations"].float()
        hidden = {"hidden": inputs["hidden"].float()} if "hidden" in inputs else {}
        rows = len(observations)
        try:
            with self._active():
                logits, values = self.module(observations, **hidden)
            if logits.shape != (rows, DECK_SIZE):
                raise ValueError(f"the logits have shape {tuple(logits.shape)}")
            return Output(logits.float(), values.float().reshape(rows))
        except (Exception, SystemExit) as error:
            raise InputError(
                f"{self.architecture.kind} failed: {describe_error(error)}. "
                "Its forward must return logits[rows, 52] and values[rows]."
            ) from error

    def try_out(self, array: GameArray) -> None:
        """Call it as training and play will, so that a fault shows before a run is begun."""
        inputs = {k: torch.from_numpy(v) for k, v in self.inputs(array, array.all_rows).items()}
        self.eval()
        self.outputs({"observations": inputs["observations"]})
        if not self.outputs(inputs).logits.requires_grad:
            raise InputError(
                f"{self.architecture.kind} can't learn: its logits depend on no parameter. "
                "Keep its layers as attributes, and don't detach their output."
            )


class UserLogits:
    """Such a network, for play. It is shown no hidden card."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        with seeded_torch():  # Its constructor draws weights.
            self._network = UserNetwork(weights.network, weights.rules).eval()
        try:
            self._network.load_state_dict({k: torch.tensor(v) for k, v in weights.tensors.items()})
        except RuntimeError:
            raise InputError(
                f"{weights.network.kind} no longer fits these weights. Restore the class."
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return UserLogits, (self._weights,)

    def __call__(self, observations: Array, masks: Array) -> Array:
        with torch.no_grad():
            logits = self._network.outputs({"observations": torch.tensor(observations)}).logits
        return np.where(masks, logits.numpy(), -np.inf).astype(np.float32)
