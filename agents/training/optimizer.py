"""Muon (Jordan et al., 2024) for the weight matrices, with Adam for the rest.

torch.optim.Muon takes matrices only, one at a time and in bfloat16, which most CPUs emulate.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from ..kernels.muon import MOMENTUM, NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS, compiled_step
from .compute import Compute

_SMALLEST_SIDE = 16


class MuonAdam(torch.optim.Adam):
    """Each step averages the gradients over the processes, and clips them.

    `settings` has `learning_rate`, `muon_rate` and `max_grad_norm`, and may have `weight_decay`
    and `optimizer`. With `capturable`, steps can be recorded in a CUDA graph.
    """

    def __init__(
        self, network: torch.nn.Module, settings: Any, compute: Compute, capturable: bool = False
    ) -> None:
        self._settings, self._compute = settings, compute
        self._parameters, others = list(network.parameters()), []
        self._matrices: dict[torch.Size, list[Tensor]] = defaultdict(list)
        uses_muon = getattr(settings, "optimizer", "muon") == "muon"
        for parameter in self._parameters:
            if uses_muon and parameter.ndim == 2 and min(parameter.shape) >= _SMALLEST_SIDE:
                self._matrices[parameter.shape].append(parameter)
            else:
                others.append(parameter)
        rate = settings.learning_rate
        rate = torch.tensor(rate, device=compute.device) if capturable else rate
        super().__init__([{"params": others}], rate, eps=1e-6, fused=True, capturable=capturable)

    def anneal(self, progress: float) -> None:
        """Both rates fall linearly to 0 over the run."""
        group, rate = self.param_groups[0], self._settings.learning_rate * (1 - progress)
        group["lr"] = group["lr"].fill_(rate) if torch.is_tensor(group["lr"]) else rate

    def minimise(self, loss: Tensor) -> None:
        self.zero_grad()
        torch.autograd.backward(loss)
        self.step()

    def zero_grad(self, set_to_none: bool = True) -> None:
        for parameter in self._parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        settings = self._settings
        gradient = self._compute.team.average_gradients(self._parameters)
        gradient *= (settings.max_grad_norm / (gradient.norm() + 1e-6)).clamp_(max=1)
        super().step(closure)
        rate = self.param_groups[0]["lr"] * (settings.muon_rate / settings.learning_rate)
        for same_shape in self._matrices.values():
            self._muon_step([matrix for matrix in same_shape if matrix.grad is not None], rate)

    def _muon_step(self, matrices: list[Any], rate: Any) -> None:
        by_torch, directions = [], []
        for matrix in matrices:
            if "momentum" not in (state := self.state[matrix]):
                state["momentum"] = torch.zeros_like(matrix)
            if decay := getattr(self._settings, "weight_decay", 0):
                matrix.mul_(1 - rate * decay)
            if self._compute.uses_kernels and compiled_step(
                matrix.detach().numpy(), matrix.grad.numpy(), state["momentum"].numpy(), rate
            ):
                continue
            by_torch.append(matrix)
            momentum = state["momentum"].lerp_(matrix.grad, 1 - MOMENTUM)
            directions.append(matrix.grad.lerp(momentum, MOMENTUM))
        if by_torch:
            changes = orthogonalised(torch.stack(directions)) * rate
            for matrix, change in zip(by_torch, changes, strict=True):
                matrix.sub_(change)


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
