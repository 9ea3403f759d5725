"""Muon (Jordan et al., 2024) for the weight matrices, with Adam for the rest.

torch.optim.Muon takes matrices only, one at a time and in bfloat16, which most CPUs emulate.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..kernels.dense import LANES, aligned, aligned_empty
from ..kernels.learning import MOMENTUM, NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS, muon_step
from .compute import Compute

_SMALLEST_SIDE = 16
_LONGEST_COMPILED = 128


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


class _CompiledMuon:
    """One matrix's step by our kernel, which wants a side that is a short multiple of LANES."""

    def __init__(self, shape: torch.Size, side: int) -> None:
        self._flip = shape[1] != side
        self._pair = aligned_empty(2, shape.numel() // side, side)
        self._squares = aligned(np.zeros((4, side, side)))

    @classmethod
    def of(cls, matrix: Tensor) -> "_CompiledMuon | None":
        sides = [side for side in matrix.shape if side % LANES == 0 and side <= _LONGEST_COMPILED]
        return cls(matrix.shape, min(sides)) if sides and matrix.dtype == torch.float32 else None

    def step(self, matrix: Tensor, gradient: Tensor, momentum: Tensor, rate: float) -> None:
        arrays = matrix.detach().numpy(), gradient.numpy(), momentum.numpy()
        muon_step(*arrays, rate, self._flip, self._pair, self._squares)


class MuonAdam(torch.optim.Adam):
    """Muon's rate is `muon_factor` times Adam's, so one schedule moves both. 0 is plain Adam."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float | Tensor,
        muon_factor: float,
        compiled: bool = False,
        weight_decay: float = 0.0,
    ) -> None:
        """With `lr` as a tensor on a GPU, its steps can be recorded in a CUDA graph."""
        self._muon_factor, self._weight_decay = muon_factor, weight_decay
        self._matrices: dict[torch.Size, list[Tensor]] = defaultdict(list)
        self.parameters, others = list(parameters), []
        for parameter in self.parameters:
            if muon_factor and parameter.ndim == 2 and min(parameter.shape) >= _SMALLEST_SIDE:
                self._matrices[parameter.shape].append(parameter)
            else:
                others.append(parameter)
        self._kernels = {
            s: _CompiledMuon.of(alike[0]) for s, alike in self._matrices.items() if compiled
        }
        super().__init__(
            [{"params": others}], lr, eps=1e-6, fused=True, capturable=torch.is_tensor(lr)
        )

    def zero_grad(self, set_to_none: bool = True) -> None:
        super().zero_grad(set_to_none)
        for alike in self._matrices.values():
            for matrix in alike:
                matrix.grad = None

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        loss = super().step(closure)
        rate = self.param_groups[0]["lr"] * self._muon_factor
        kept = 1 - rate * self._weight_decay
        for shape, alike in self._matrices.items():
            moved, directions = [], []
            for matrix in alike:
                if matrix.grad is None:
                    continue
                if "momentum" not in (state := self.state[matrix]):
                    state["momentum"] = torch.zeros_like(matrix)
                if self._weight_decay:
                    matrix.mul_(kept)
                if kernel := self._kernels.get(shape):
                    kernel.step(matrix, matrix.grad, state["momentum"], rate)
                else:
                    state["momentum"].lerp_(matrix.grad, 1 - MOMENTUM)
                    moved.append(matrix)
                    directions.append(matrix.grad.lerp(state["momentum"], MOMENTUM))
            if moved:
                changes, factor = orthogonalised(torch.stack(directions)), rate
                if torch.is_tensor(rate):
                    changes, factor = changes * rate, 1
                for matrix, change in zip(moved, changes, strict=True):
                    matrix.sub_(change, alpha=factor)
        return loss


class Descent(MuonAdam):
    """Clipped steps down the team's mean loss, at a rate that falls linearly over the run."""

    def __init__(
        self, network: torch.nn.Module, settings: Any, compute: Compute, replayed: bool = False
    ) -> None:
        self._settings, self._team = settings, compute.team
        rate = settings.learning_rate
        super().__init__(
            network.parameters(),
            torch.tensor(rate, device=compute.device) if replayed else rate,
            muon_factor(settings),
            compute.compiled,
            getattr(settings, "weight_decay", 0.0),
        )

    def descend(self, loss: Tensor, progress: float) -> None:
        self.schedule(progress)
        self.step_down(loss)

    def schedule(self, progress: float) -> None:
        group, rate = self.param_groups[0], self._settings.learning_rate * (1 - progress)
        group["lr"] = group["lr"].fill_(rate) if torch.is_tensor(group["lr"]) else rate

    def step_down(self, loss: Tensor) -> None:
        for parameter in self.parameters:
            parameter.grad = None
        torch.autograd.backward(loss)
        gradient = self._team.average_gradients(self.parameters)
        gradient *= (self._settings.max_grad_norm / (gradient.norm() + 1e-6)).clamp_(max=1)
        self.step()


def muon_factor(settings: Any) -> float:
    uses_muon = getattr(settings, "optimizer", "muon") == "muon"
    return float(settings.muon_rate / settings.learning_rate * uses_muon)
