"""Muon (Jordan et al., 2024) for the weight matrices, with Adam for the rest.

torch.optim.Muon takes matrices only, one at a time and in bfloat16, which most CPUs emulate.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from ..kernels.muon import MOMENTUM, NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS, compiled_step
from .compute import Compute

_SMALLEST_SIDE = 16


class Muon(torch.optim.Adam):
    """Muon's rate is `muon_ratio` times Adam's, so that one schedule moves both. At 0 it is Adam.

    With `compiled`, small matrices on a CPU take a kernel. With `capturable`, steps can be recorded
    in a CUDA graph.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float | Tensor,
        muon_ratio: float,
        weight_decay: float = 0,
        compiled: bool = True,
        capturable: bool = False,
    ) -> None:
        self._muon_ratio, self._weight_decay, self._compiled = muon_ratio, weight_decay, compiled
        self._parameters, others = list(parameters), []
        self._matrices: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for parameter in self._parameters:
            if muon_ratio and parameter.ndim == 2 and min(parameter.shape) >= _SMALLEST_SIDE:
                self._matrices[parameter.shape].append(parameter)
            else:
                others.append(parameter)
        super().__init__([{"params": others}], lr, eps=1e-6, fused=True, capturable=capturable)

    def __getstate__(self) -> dict[str, Any]:
        own = "_muon_ratio", "_weight_decay", "_compiled", "_parameters", "_matrices"
        return super().__getstate__() | {name: vars(self)[name] for name in own}

    def zero_grad(self, set_to_none: bool = True) -> None:
        for parameter in self._parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        super().step(closure)
        rate = self.param_groups[0]["lr"] * self._muon_ratio
        for same_shape in self._matrices.values():
            self._muon_step([matrix for matrix in same_shape if matrix.grad is not None], rate)

    def state_dict(self) -> dict[str, Any]:
        """The matrices are in none of Adam's groups, so their momenta go beside its state."""
        own = {matrix: self.state.pop(matrix, {}) for matrix in chain(*self._matrices.values())}
        whole = super().state_dict() | {"muon": list(own.values())}
        self.state.update(own)
        return whole

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        for matrix, own in zip(chain(*self._matrices.values()), state_dict["muon"], strict=True):
            self.state[matrix] = {name: each.to(matrix, copy=True) for name, each in own.items()}

    def _muon_step(self, matrices: list[Any], rate: Any) -> None:
        by_torch, directions = [], []
        for matrix in matrices:
            if "momentum" not in (state := self.state[matrix]):
                state["momentum"] = torch.zeros_like(matrix)
            if self._weight_decay:
                matrix.mul_(1 - rate * self._weight_decay)
            if (
                self._compiled
                and matrix.is_cpu
                and compiled_step(
                    matrix.detach().numpy(), matrix.grad.numpy(), state["momentum"].numpy(), rate
                )
            ):
                continue
            by_torch.append(matrix)
            momentum = state["momentum"].lerp_(matrix.grad, 1 - MOMENTUM)
            directions.append(matrix.grad.lerp(momentum, MOMENTUM))
        if by_torch:
            changes = orthogonalised(torch.stack(directions)) * rate
            for matrix, change in zip(by_torch, changes, strict=True):
                matrix.sub_(change)


class MuonAdam(Muon):
    """The built-in learners' optimizer. A step averages the processes' gradients, and clips them.

    `settings` has `learning_rate`, `muon_rate` and `max_grad_norm`, and may have `weight_decay`
    and `optimizer`.
    """

    def __init__(
        self, network: torch.nn.Module, settings: Any, compute: Compute, capturable: bool = False
    ) -> None:
        self._settings, self._team, rate = settings, compute.team, settings.learning_rate
        uses_muon = getattr(settings, "optimizer", "muon") == "muon"
        super().__init__(
            network.parameters(),
            torch.tensor(rate, device=compute.device) if capturable else rate,
            uses_muon * settings.muon_rate / rate,
            getattr(settings, "weight_decay", 0),
            compute.uses_kernels,
            capturable,
        )

    def anneal(self, progress: float) -> None:
        """Both rates fall linearly to 0 over the run."""
        group, rate = self.param_groups[0], self._settings.learning_rate * (1 - progress)
        group["lr"] = group["lr"].fill_(rate) if torch.is_tensor(group["lr"]) else rate

    def minimise(self, loss: Tensor) -> None:
        self.zero_grad()
        torch.autograd.backward(loss)
        self.step()

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        gradient = self._team.average_gradients(self._parameters)
        gradient *= (self._settings.max_grad_norm / (gradient.norm() + 1e-6)).clamp_(max=1)
        super().step(closure)


def orthogonalised(matrices: Tensor) -> Tensor:
    """A stack of matrices with their singular values brought near 1, by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices
