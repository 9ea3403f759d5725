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
from chinese_ten_env.core.errors import describe_error, naming, one_of
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.engine.layout import OBSERVATION_SIZE
from chinese_ten_env.engine.state import Array
from chinese_ten_env.sim.array import GameArray

from ..global_rngs import seeded_torch
from ..user_code.copies import parameters_of
from .export import Policy, export_graph, require_agreement, sample_observations
from .features import FEATURES, HISTORY, OBSERVATIONS, READABLE
from .graph import Graph
from .networks import HIDDEN_PLANES, FlatNetwork, Output, load_tensors, tensors_of
from .weights import Architecture, Weights

_KEYS = {OBSERVATIONS: "observations", FEATURES: "features", HISTORY: "tokens"}


class UserNetwork(FlatNetwork):
    """Wraps `forward(*inputs)` or `forward(*inputs, hidden=None)` -> logits, values.

    The module's attribute `reads` names those inputs. `scope` gives the context in which its code
    must run.
    """

    _logits_use_hidden = False

    def __init__(
        self,
        kind: Any,
        architecture: Architecture,
        rules: CompleteRules,
        standing: bool,
        history: bool,
        scope: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        super().__init__(architecture, rules, standing, history)
        spec = architecture.kind
        self._scope = lambda: scope()  # A function, so that deep copies share it.
        if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
            raise InputError(f"{spec} is not a network. Give a subclass of torch.nn.Module.")
        offered = {
            "observation_size": OBSERVATION_SIZE,
            "hidden_size": HIDDEN_PLANES * DECK_SIZE,
            "feature_size": self.feature_size,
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
        reads = getattr(self.module, "reads", OBSERVATIONS)
        reads = reads if isinstance(reads, list | tuple) and reads else [reads]
        with naming(spec):
            self.reads = tuple(dict.fromkeys(one_of("input in reads", n, READABLE) for n in reads))

    def _outputs(self, inputs: dict[str, Tensor]) -> Output:
        seen = [
            inputs[_KEYS[n]].to(torch.long if n == HISTORY else torch.float) for n in self.reads
        ]
        hidden = {"hidden": inputs["hidden"].float()} if "hidden" in inputs else {}
        rows = len(seen[0])
        try:
            with self._scope():
                answer = self.module(*seen, **hidden)
                if isinstance(answer, Tensor):
                    raise ValueError("it returned one tensor")
                logits, values = answer[:2]
                if hidden and self._logits_use_hidden:  # The policy must not see those cards.
                    logits = self.module(*seen)[0]
            if logits.shape != (rows, DECK_SIZE):
                raise ValueError(f"the logits have shape {tuple(logits.shape)}")
            if self.has_card_critic:
                return Output(logits.float(), None)
            if values.numel() != rows:
                raise ValueError(f"the values have shape {tuple(values.shape)}")
            return Output(logits.float(), values.float().reshape(rows))
        except (Exception, SystemExit) as error:
            raise InputError(
                f"{self.architecture.kind} failed: {describe_error(error)}. Its forward must take "
                f"{' and '.join(self.reads)}, and return logits[rows, 52] and values[rows]."
            ) from error

    def try_out(self) -> None:
        """Call it as training and play will, so that a fault shows before a run is begun."""
        setup = make_setup(self.rules, auto_capture=True)
        array = GameArray.dealt(np.arange(3, dtype=np.uint64), setup, self.rules)
        turns = []
        for _ in range(self.rules.stock_size):
            turns.append(self.inputs(array, array.all_rows))
            array.apply(array.all_rows, turns[-1]["masks"].argmax(axis=1))
        inputs = {k: torch.from_numpy(np.concatenate([t[k] for t in turns])) for k in turns[0]}
        self.eval()
        blind = self._outputs({k: each for k, each in inputs.items() if k != "hidden"}).logits
        if not blind[inputs["masks"]].isfinite().all():
            raise InputError(
                f"{self.architecture.kind} gives NaN or infinity as a logit. "
                "Check what it does with an empty pile or history."
            )
        if not blind.requires_grad:
            raise InputError(
                f"{self.architecture.kind} can't learn: its logits depend on no parameter. "
                "Keep its layers as attributes, and don't detach their output."
            )
        if self.sees_hidden:
            hidden = inputs["hidden"].float().requires_grad_()
            logits = self._outputs(inputs | {"hidden": hidden}).logits
            # A layer that starts at zero gives equal logits, but a gradient that is not None.
            (gradient,) = torch.autograd.grad(logits.sum(), hidden, allow_unused=True)
            self._logits_use_hidden = gradient is not None or not torch.equal(logits, blind)

    def graph(self, earlier: bytes | None) -> bytes:
        """Its ONNX graph, without the weights. An export takes seconds, so `earlier` is tried."""
        with self._scope():
            policy, tensors = _Policy(self), tensors_of(self)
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
            return _Policy(self).logits(sample_observations(self.rules))


class _Policy(Policy):
    """A copy of a user's module as it plays. Its tensors are named as in `UserNetwork`."""

    def __init__(self, network: UserNetwork) -> None:
        super().__init__()
        self.reads, self.standing, self.history = network.reads, network.standing, network.history
        module = network.module
        # A module may keep its last activations, which can't be copied with their gradients.
        kept = (each for part in module.modules() for each in vars(part).values())
        memo = {id(each): each.detach().clone() for each in kept if isinstance(each, Tensor)}
        self.module = copy.deepcopy(module, memo).cpu()
        self.eval()

    def forward(self, *inputs: Tensor) -> Any:
        return self.module(*inputs)[0]


class UserLogits:
    """Weights in a user's class, for play. It is shown no hidden card."""

    def __init__(self, kind: Any, weights: Weights) -> None:
        self._arguments = kind, weights
        with seeded_torch():  # Its constructor draws weights.
            options = weights.standing, weights.history
            network = UserNetwork(kind, weights.network, weights.rules, *options)
        try:
            load_tensors(network, weights.tensors)
        except RuntimeError:
            raise InputError(
                f"{kind.__name__} does not fit these weights. Give the class as it was trained."
            ) from None
        self._policy = _Policy(network)

    def __reduce__(self) -> tuple[Any, ...]:
        return UserLogits, self._arguments

    def __call__(self, observations: Array, masks: Array) -> Array:
        with torch.no_grad():
            logits = self._policy(*self._policy.inputs(observations)).float()
        return np.where(masks, logits.numpy(), -np.inf).astype(np.float32)
