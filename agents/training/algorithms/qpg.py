"""Q-based policy gradient (Srinivasan et al., 2018), with a critic that sees every hand.

The critic values every legal card, so each decision gives a gradient for all of them. It also
values every flip, which serves as a control variate for the luck of flips and of later choices.
The return of the card played corrects the critic's errors, with no bias but that of λ.

On a GPU the inputs stay there between `choose` and `learn`, and `_Replayed` runs both steps.
"""

import logging
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor

from chinese_ten_env.core.observations import Array

from ...kernels.critic import RETURNS_PER_DECK
from ...models.card_critic import Valuation
from ...models.networks import Network, Output, legal_log_probs
from ...text import printable
from ..compute import Choice, Compute, Diverged, entropy_of, of_cards, without_critic
from ..config import about
from ..learner import (
    BatchSize,
    BeliefWeight,
    Games,
    LearningRate,
    MaxGradNorm,
    MuonRate,
    Parts,
    Trajectories,
    WeightDecay,
)
from ..optimizer import MuonAdam

Batch = dict[str, Tensor]

_POINTS = 210 / RETURNS_PER_DECK
"""A unit of return, in points of the standard deck for two."""
_MAX_RATIO = 2.0
"""Clips the importance weight of a card that has grown likelier since it was played."""
_WARM_UP_CALLS = 3


class QPGSettings(Struct, frozen=True):
    games: Games = 256
    batch_size: BatchSize = 512
    learning_rate: LearningRate = 0.005
    muon_rate: MuonRate = 0.015
    weight_decay: WeightDecay = 0.02
    trace: Annotated[float, about("λ, applied at every seat's turn", ge=0, le=1)] = 0.8
    entropy: Annotated[
        float, about("first weight of the entropy bonus, in points", gt=0, le=100)
    ] = 0.8
    final_entropy: Annotated[
        float, about("its last weight; it falls geometrically", gt=0, le=100)
    ] = 0.2
    belief_weight: BeliefWeight = 0.5
    max_grad_norm: MaxGradNorm = 10.0


class QPG:
    Settings = QPGSettings
    figures = ("entropy_weight", "critic_error", "entropy", "belief_loss", "approx_kl")

    def __init__(self, network: Network, settings: QPGSettings, compute: Compute) -> None:
        self._network, self._settings, self._compute = network, settings, compute
        network.learns_beliefs = True
        on_gpu = compute.device.type == "cuda"
        # A user's class may do what can't be compiled or recorded, and so does a team's exchange.
        is_static = on_gpu and not network.architecture.is_users_class
        records = is_static and compute.team.size == 1
        self._optimizer = MuonAdam(network, settings, compute, capturable=records)
        self._entropy_weight = torch.zeros((), device=compute.device)

        choices: Callable[[Batch], Any] = self._choices
        self._losses: Callable[[Batch], Any] = self._loss
        if is_static and compute.compiled and _can_compile(compute.device):
            choices = torch.compile(self._choices, dynamic=False)
            self._losses = torch.compile(self._loss, dynamic=False)
        self._choose = _Replayed(choices, records) if on_gpu else choices
        self._step = _Replayed(self._descend, records) if on_gpu else self._descend

    @torch.no_grad()
    def choose(self, network: Network, inputs: dict[str, Any], rng: np.random.Generator) -> Choice:
        rows = len(inputs.pop("episodes"))
        inputs |= self._compute.tensors(inputs)
        draws = self._compute.tensors({"draws": rng.random(rows, np.float32)})
        answers = (each[:rows].cpu().numpy() for each in self._choose(inputs | draws))
        cards, log_probs, inputs["before"], inputs["after"] = answers
        if not np.isfinite(log_probs).all():
            raise Diverged("The network's output became NaN.")
        return Choice(cards, log_probs, inputs["before"][:, 0])

    def _choices(self, batch: Batch) -> tuple[Tensor, ...]:
        """The cards, their log-probabilities, and the critic's estimates before and after them."""
        _, log_probs, valuation = self._run(batch)
        policy = log_probs.softmax(dim=1)
        is_past = policy.cumsum(dim=1) > batch["draws"][:, None]
        cards = (batch["masks"] * (1 + is_past)).argmax(dim=1)  # Legal, whatever the rounding.
        estimates = valuation.of_policy(policy), valuation.of_turn(cards)
        return cards, of_cards(log_probs, cards), *estimates

    def _run(self, batch: Batch) -> tuple[Output, Tensor, Valuation]:
        on_gpu = batch["masks"].is_cuda
        with torch.autocast("cuda", torch.bfloat16, on_gpu, cache_enabled=False):
            output = self._network.outputs(without_critic(batch))
            valuation = self._network.critic(batch)
        return output, legal_log_probs(output.logits, batch["masks"]), valuation

    def learn(
        self, trajectories: Trajectories, progress: float, rng: np.random.Generator
    ) -> dict[str, float]:
        settings, inputs = self._settings, dict(trajectories.inputs)
        returns = self._returns(trajectories, inputs.pop("before"), inputs.pop("after"))
        inputs |= {"cards": trajectories.cards, "old_log_probs": trajectories.log_probs}
        columns = self._compute.tensors(inputs | {"returns": returns})
        weight = settings.entropy ** (1 - progress) * settings.final_entropy**progress
        self._entropy_weight.fill_(weight)
        self._optimizer.anneal(progress)

        # All batches of a run have one size, as a CUDA graph needs. The last rows are left out.
        size = min(settings.batch_size, settings.games * self._network.rules.players)
        order = rng.permutation(len(returns))[: len(returns) // size * size].reshape(-1, size)
        sums = torch.zeros(len(self.figures) - 1, device=self._compute.device)
        for rows in torch.as_tensor(order, device=self._compute.device):
            sums += self._step({name: each.index_select(0, rows) for name, each in columns.items()})
        return dict(zip(self.figures, [weight, *(sums / len(order)).tolist()], strict=True))

    def _returns(self, trajectories: Trajectories, before: Array, after: Array) -> Array:
        """λ-returns[row, place]. Each keeps its own turn's luck, and none of the later turns'."""
        returns, to_come = np.empty_like(before), np.zeros_like(trajectories.rewards[0])
        players = to_come.shape[1]
        for rewards, rows, games, seats in trajectories.turns_backward():
            by_place = games[:, None], (seats[:, None] + np.arange(players)) % players
            returns[rows] = (to_come + rewards)[by_place]
            to_come[by_place] = before[rows] + self._settings.trace * (returns[rows] - after[rows])
            to_come[games, seats] *= trajectories.gamma
        return returns

    def _descend(self, batch: Batch) -> Tensor:
        loss, figures = self._losses(batch)
        self._optimizer.minimise(loss)
        return figures

    def _loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        output, log_probs, valuation = self._run(batch)
        errors = batch["returns"] - valuation.of_turn(batch["cards"])
        log_ratio = of_cards(log_probs, batch["cards"]) - batch["old_log_probs"]
        ratio = log_ratio.exp().clamp(max=_MAX_RATIO)
        gain = (log_probs.softmax(dim=1) * valuation.action_values().detach()).sum(dim=1)
        gain = gain + (ratio * errors[:, 0]).detach() * log_ratio
        entropy, critic_loss = entropy_of(log_probs).mean(), errors.square().mean()
        belief_loss = 0 * entropy if output.belief_loss is None else output.belief_loss
        loss = _POINTS * (critic_loss - gain.mean()) - self._entropy_weight * entropy
        loss = loss + self._settings.belief_weight * belief_loss
        kl = (ratio - 1 - log_ratio).mean()
        figures = torch.stack([_POINTS * critic_loss.sqrt(), entropy, belief_loss, kl])
        return loss, figures.detach()

    def parts(self) -> Parts:
        return {"optimizer": self._optimizer}


def _can_compile(device: torch.device) -> bool:
    """torch.compile needs Triton, a C compiler and a recent GPU."""
    try:
        torch.compile(lambda numbers: numbers + 1)(torch.zeros(2, device=device))
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        notice = f"Training is slower without torch.compile, which fails here: {cause}"
        logging.getLogger("chinese_ten").warning(printable(notice))
        return False
    return True


class _Replayed:
    """Calls a function on tensors that keep their shapes and addresses. If it `records`, it makes
    a CUDA graph after some plain calls, and from then on replays that.

    The first batch must be the largest: a smaller one fills the first rows. Each call may
    overwrite the last one's result.
    """

    def __init__(self, function: Callable[[Batch], Any], records: bool) -> None:
        self._function, self._records, self._calls = function, records, 0
        self._batch: Batch = {}

    def __call__(self, batch: Batch) -> Any:
        self._batch = self._batch or {name: each.clone() for name, each in batch.items()}
        for name, each in batch.items():
            self._batch[name][: len(each)] = each
        if not self._records:
            return self._function(self._batch)
        self._calls += 1
        with torch.cuda.device(batch["masks"].device):
            if self._calls == 1:
                self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
            if self._calls <= _WARM_UP_CALLS:
                torch.cuda.synchronize()
                with torch.cuda.stream(self._stream):
                    self._result = self._function(self._batch)
                torch.cuda.synchronize()
                return self._result
            if self._calls == _WARM_UP_CALLS + 1:
                with torch.cuda.graph(self._graph, stream=self._stream):
                    self._result = self._function(self._batch)
            self._graph.replay()
        return self._result


LEARNER = QPG
