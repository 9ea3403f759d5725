"""A user's own torch class as the network."""

import copy
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from chinese_ten_env import InputError
from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.errors import describe_error
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.engine.layout import OBSERVATION_SIZE
from chinese_ten_env.engine.state import Array
from chinese_ten_env.sim.array import GameArray

from ..global_rngs import seeded_torch
from ..user_code.copies import parameters_of
from .export import export_graph, logits_of, require_agreement, sample_observations
from .graph import Graph
from .networks import HIDDEN_PLANES, FlatNetwork, Output, load_tensors, tensors_of
from .weights import Architecture, Weights


class UserNetwork(FlatNetwork):
    """Wraps `forward(observations)` or `forward(observations, hidden=None)` -> logits, values.

    `scope` gives the context in which the class's code must run.
    """

    _logits_use_hidden = False

    def __init__(
        self,
        kind: Any,
        architecture: Architecture,
        rules: CompleteRules,
        scope: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        super().__init__(architecture, rules)
        spec = architecture.kind
        self._scope = lambda: scope()  # A function, so that deep copies share it.
        if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
            raise InputError(f"{spec} is not a network. Give a subclass of torch.nn.Module.")
        offered = {
            "observation_size": OBSERVATION_SIZE,
            "hidden_size": HIDDEN_PLANES * DECK_SIZE,
            "players": rules.players,
            "width": architecture.width,
            "depth": architecture.depth,
        }
        wanted = parameters_of(kind)
        try:
            with scope():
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
            with self._scope():
                logits, values = self.module(observations, **hidden)
                if hidden and self._logits_use_hidden:  # The policy must not see those cards.
                    logits = self.module(observations)[0]
            if logits.shape != (rows, DECK_SIZE):
                raise ValueError(f"the logits have shape {tuple(logits.shape)}")
            return Output(logits.float(), values.float().reshape(rows))
        except (Exception, SystemExit) as error:
            raise InputError(
                f"{self.architecture.kind} failed: {describe_error(error)}. "
                "Its forward must return logits[rows, 52] and values[rows]."
            ) from error

    def try_out(self) -> None:
        """Call it as training and play will, so that a fault shows before a run is begun."""
        array = GameArray.dealt(np.arange(3, dtype=np.uint64), make_setup(self.rules), self.rules)
        inputs = {k: torch.from_numpy(v) for k, v in self.inputs(array, array.all_rows).items()}
        self.eval()
        blind = self.outputs({"observations": inputs["observations"]}).logits
        if not blind.requires_grad:
            raise InputError(
                f"{self.architecture.kind} can't learn: its logits depend on no parameter. "
                "Keep its layers as attributes, and don't detach their output."
            )
        if self.sees_hidden:
            hidden = inputs["hidden"].float().requires_grad_()
            logits = self.outputs(inputs | {"hidden": hidden}).logits
            # A layer that starts at zero gives equal logits, but a gradient that is not None.
            (gradient,) = torch.autograd.grad(logits.sum(), hidden, allow_unused=True)
            self._logits_use_hidden = gradient is not None or not torch.equal(logits, blind)

    def graph(self, earlier: bytes | None) -> bytes:
        """Its ONNX graph, without the weights. An export takes seconds, so `earlier` is tried."""
        with self._scope():
            policy, tensors = _Policy(self.module), tensors_of(self)
            floats = {name for name, tensor in tensors.items() if tensor.dtype.kind == "f"}
            if earlier:
                with suppress(InputError):
                    require_agreement(Graph(earlier, tensors), policy, self.rules)
                    return earlier
            graph = bytes(export_graph(policy, self.rules, floats).SerializeToString())
            require_agreement(Graph(graph, tensors), policy, self.rules)
            return graph

    def sample_logits(self) -> Array:
        """On fixed positions. With the same weights, they change only if the class is edited."""
        with self._scope():
            return logits_of(_Policy(self.module), sample_observations(self.rules))


class _Policy(nn.Module):
    """A copy of a user's module as it plays. Its tensors are named as in `UserNetwork`."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        # A module may keep its last activations, which can't be copied with their gradients.
        kept = (each for part in module.modules() for each in vars(part).values())
        memo = {id(each): each.detach().clone() for each in kept if isinstance(each, Tensor)}
        self.module = copy.deepcopy(module, memo).cpu()
        self.eval()

    def forward(self, observations: Tensor) -> Any:
        return self.module(observations)[0]


class UserLogits:
    """Weights in a user's class, for play. It is shown no hidden card."""

    def __init__(self, kind: Any, weights: Weights) -> None:
        self._arguments = kind, weights
        with seeded_torch():  # Its constructor draws weights.
            self._network = UserNetwork(kind, weights.network, weights.rules).eval()
        try:
            load_tensors(self._network, weights.tensors)
        except RuntimeError:
            raise InputError(
                f"{kind.__name__} does not fit these weights. Give the class as it was trained."
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return UserLogits, self._arguments

    def __call__(self, observations: Array, masks: Array) -> Array:
        with torch.no_grad():
            logits = self._network.outputs({"observations": torch.tensor(observations)}).logits
        return np.where(masks, logits.numpy(), -np.inf).astype(np.float32)
