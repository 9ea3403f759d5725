"""Muon (Jordan et al., 2024) for the weight matrices, with Adam for the rest.

torch.optim.Muon takes matrices only, one at a time and in bfloat16, which most CPUs emulate.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
_SMALLEST_SIDE = 16


def orthogonalised(matrices: Tensor) -> Tensor:
    """A stack of matrices with their singular values brought near 1, by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


class MuonAdam(torch.optim.Adam):
    """Muon's rate is `muon_factor` times Adam's, so one schedule moves both. 0 is plain Adam."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, muon_factor: float) -> None:
        self._muon_factor = muon_factor
        self._matrices: dict[torch.Size, list[Tensor]] = defaultdict(list)
        others = []
        for parameter in parameters:
            if muon_factor and parameter.ndim == 2 and min(parameter.shape) >= _SMALLEST_SIDE:
                self._matrices[parameter.shape].append(parameter)
            else:
                others.append(parameter)
        super().__init__([{"params": others}], lr, eps=1e-6, fused=True)

    def zero_grad(self, set_to_none: bool = True) -> None:
        super().zero_grad(set_to_none)
        for alike in self._matrices.values():
            for matrix in alike:
                matrix.grad = None

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        loss = super().step(closure)
        rate = self.param_groups[0]["lr"] * self._muon_factor
        for alike in self._matrices.values():
            moved, directions = [], []
            for matrix in alike:
                if matrix.grad is not None:
                    momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                    momentum.lerp_(matrix.grad, 1 - MOMENTUM)
                    moved.append(matrix)
                    directions.append(matrix.grad.lerp(momentum, MOMENTUM))
            if moved:
                for matrix, change in zip(
                    moved, orthogonalised(torch.stack(directions)), strict=True
                ):
                    matrix.sub_(change, alpha=rate)
        return loss


class Descent:
    """Clipped steps of `MuonAdam` down a loss, at a rate that falls linearly over the run."""

    def __init__(self, network: torch.nn.Module, settings: Any) -> None:
        self._parameters, self._settings = list(network.parameters()), settings
        factor = settings.muon_rate / settings.learning_rate
        self.optimizer = MuonAdam(self._parameters, settings.learning_rate, factor)

    def step(self, loss: Tensor, progress: float) -> None:
        self.optimizer.param_groups[0]["lr"] = self._settings.learning_rate * (1 - progress)
        self.optimizer.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self._parameters, self._settings.max_grad_norm)
        self.optimizer.step()
