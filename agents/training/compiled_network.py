"""`RankNetwork.outputs` by our own kernels, as one step of torch's autograd."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from chinese_ten_env.core.cards import DECK_SIZE, RANKS
from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.observations import Array, mask_array

from ..kernels.backprop import (
    MOST_FLIP_SAMPLES,
    Activations,
    Deck,
    Parameters,
    Scratch,
    backward,
    forward,
)
from ..kernels.critic import CRITIC_WIDTH
from ..kernels.dense import aligned, aligned_empty
from ..kernels.learning import sample_cards
from ..kernels.network import POOLING
from ..kernels.trunk_backprop import CHUNK
from ..models.networks import Output
from ..models.rank_network import RankNetwork, belief_loss

_BLOCKS = ("own", "pooled", "pooled_bias")
_TRANSPOSED = ("first", "own", "pooled", "critic_own", "critic_hidden", "second")
_CRITIC = Parameters._fields[Parameters._fields.index("critic_own") :]
_NO_FLIPS = np.empty((0, 0, 0), np.int8)

Saved = tuple[Scratch, Activations, Array, Array]


class CompiledNetwork:
    """It reads the network's memory, and so follows its weights. It serves one thread."""

    def __init__(self, network: RankNetwork) -> None:
        self._sees_hidden, self._players = network.sees_hidden, network.rules.players
        self._width, self._depth = network.architecture.width, network.architecture.depth
        self._ranks, copies = network.ranks.numpy(), network.copies.numpy().T.copy()
        values = network.card_values.numpy().ravel()
        self._deck = Deck(values, network.alike.numpy(), copies, copies * np.float32(POOLING))

        tensors = _tensors_of(network)
        self._parameters = [tensor for alike in tensors.values() for tensor in alike]
        self._in_critic = [name in _CRITIC for name, alike in tensors.items() for _ in alike]
        self._addresses = [tensor.data_ptr() for tensor in self._parameters]
        self._weights = [tensor.detach().numpy() for tensor in self._parameters]
        self._net, self._gradients = _Copy(tensors, _TRANSPOSED), _Copy(tensors, _TRANSPOSED)
        self._as_in_torch = _Copy(tensors, ())
        self._chunk = self._activations(CHUNK)
        self._work = {places: self._scratch(places) for places in (1, self._players)}

    def is_current(self) -> bool:
        """False once a parameter's `data` has been replaced, and not written to."""
        return self._addresses == [tensor.data_ptr() for tensor in self._parameters]

    def sample(self, inputs: dict[str, Array], rng: np.random.Generator) -> tuple[Array, ...]:
        """Cards drawn from the softmax, their log-probabilities, and `forward`'s two values."""
        logits, values, usual, _ = self.forward(inputs)
        cards, log_probs = np.empty(len(logits), np.int64), np.empty(len(logits), np.float32)
        masks = mask_array(inputs["masks"], len(logits))
        sample_cards(logits[:, 0], masks, rng.random(len(logits)), cards, log_probs)
        return cards, log_probs, values, usual

    def outputs(self, inputs: dict[str, Tensor]) -> Output:
        arrays = {name: inputs[name].numpy() for name in inputs.keys() & {"features", "hidden"}}
        places = self._players if "holders" in inputs else 1
        if torch.is_grad_enabled():
            logits, values = _Step.apply(self, arrays, places, *self._parameters)
        else:
            logits, values = map(torch.from_numpy, self.forward(arrays, places)[:2])
        values = values if len(values) else None
        if "holders" in inputs:
            return Output(logits[:, 0], values, belief_loss(logits[:, 1:], inputs["holders"]))
        return Output(logits.squeeze(1), values)

    def forward(
        self, inputs: dict[str, Array], places: int = 1, keep: bool = False
    ) -> tuple[Array, Array, Array, Saved]:
        """Logits[row, place, card], values, their means under any "other_flips", and what
        `backward` takes if asked to `keep` it.
        """
        net, rows = self._net.filled(self._weights), len(inputs["features"])
        features = self._checked(inputs["features"], rows, len(net.first))
        hidden = np.empty((rows, len(self._ranks), 0), np.int8)
        if self._sees_hidden and "hidden" in inputs:
            hidden = self._checked(inputs["hidden"], rows, len(net.critic_hidden))
        logits = np.empty((rows, places, DECK_SIZE), np.float32)
        values = np.empty(rows * (self._sees_hidden == ("hidden" in inputs)), np.float32)
        saved = (
            self._work[places],
            self._activations(rows) if keep else self._chunk,
            features,
            hidden,
        )
        flips, usual = inputs.get("other_flips", _NO_FLIPS), np.empty_like(values)
        forward(net, self._deck, *saved, flips, logits, values, usual)
        return logits, values, usual, saved

    def backward(self, saved: Saved, by_logits: Array, by_values: Array) -> list[Tensor | None]:
        shared = self._net.whole, self._as_in_torch.filled(self._weights), self._deck, *saved
        sums = self._gradients
        for part in sums.parts:
            part.fill(0)
        backward(*shared, by_logits, by_values[:, None], self._chunk, sums.whole)
        return [
            None if in_critic and not len(by_values) else torch.from_numpy(part.copy())
            for part, in_critic in zip(sums.parts, self._in_critic, strict=True)
        ]

    def _checked(self, by_rank: Array, rows: int, size: int) -> Array:
        """The distinct ranks' inputs. The kernels check no bounds."""
        if by_rank.shape != (rows, len(RANKS), size):
            raise InputError(f"Inputs of shape {by_rank.shape} are not this network's.")
        is_short = len(self._ranks) < len(RANKS)
        return np.ascontiguousarray(by_rank[:, self._ranks] if is_short else by_rank)

    def _activations(self, rows: int) -> Activations:
        rows = max(rows, CHUNK)
        ranked = rows * len(self._ranks)
        shapes = (
            (self._depth + 1, ranked, self._width),
            (self._depth, rows, self._width),
            (ranked, CRITIC_WIDTH),
            (rows, CRITIC_WIDTH),
            (rows, 2 * CRITIC_WIDTH),
        )
        return Activations(*(aligned_empty(*shape) for shape in shapes))

    def _scratch(self, places: int) -> Scratch:
        net, ranked = self._net.whole, CHUNK * len(self._ranks)
        return Scratch(
            np.empty((ranked, len(net.first)), np.float32),
            np.empty((ranked, len(net.critic_hidden)), np.float32),
            np.empty((ranked, 2 * places), np.float32),
            aligned_empty(2, CHUNK, self._width),
            aligned_empty(ranked, CRITIC_WIDTH),
            aligned_empty(MOST_FLIP_SAMPLES, CRITIC_WIDTH),
            aligned_empty(MOST_FLIP_SAMPLES, 2 * CRITIC_WIDTH),
            aligned(np.zeros(max(self._width, 2 * CRITIC_WIDTH))),
            np.ones((1, ranked), np.float32),
        )


class _Copy:
    """Room for a network's tensors as the kernels take them. `parts` show it as torch has them."""

    def __init__(self, tensors: dict[str, list[Tensor]], transposed: tuple[str, ...]) -> None:
        arrays = {"critic_hidden": aligned_empty(0, CRITIC_WIDTH)}
        self.parts: list[Array] = []
        for name, alike in tensors.items():
            step = -1 if name in transposed else 1
            stack = aligned_empty(len(alike), *alike[0].shape[::step])
            arrays[name] = stack if name in _BLOCKS else stack[0]
            self.parts += [part.T if name in transposed else part for part in stack]
        self.whole = Parameters(**arrays)

    def filled(self, weights: list[Array]) -> Parameters:
        for part, source in zip(self.parts, weights, strict=True):
            part[...] = source
        return self.whole


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *arguments: Any) -> tuple[Tensor, Tensor]:
        network, inputs, places = arguments[:3]
        logits, values, _, context.saved = network.forward(inputs, places, keep=True)
        context.network, context.shape = network, logits.shape
        context.set_materialize_grads(False)
        return torch.from_numpy(logits), torch.from_numpy(values)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> tuple[Tensor | None, ...]:
        by_logits, by_values = (
            np.zeros(shape, np.float32) if given is None else given.contiguous().numpy()
            for given, shape in zip(gradients, (context.shape, 0), strict=True)
        )
        return None, None, None, *context.network.backward(context.saved, by_logits, by_values)


def _tensors_of(network: RankNetwork) -> dict[str, list[Tensor]]:
    """By their names in `Parameters`."""
    layers: dict[str, Any] = {"first": [network.first], "own": network.own}
    layers |= {"pooled": network.pooled, "heads": [network.heads]}
    layers |= {"second": [network.critic_value[0]], "last": [network.critic_value[2]]}
    layers |= {"critic_own": [network.critic_own]}
    if network.sees_hidden:
        layers["critic_hidden"] = [network.critic_hidden]
    tensors = {}
    for name, alike in layers.items():
        tensors[name] = [layer.weight for layer in alike]
        if alike[0].bias is not None:
            bias = "critic_bias" if name.startswith("critic") else f"{name}_bias"
            tensors[bias] = [layer.bias for layer in alike]
    return tensors
