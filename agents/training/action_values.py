"""Any network as a dueling Q-network: the critic, plus each card's logit as its advantage."""

import numpy as np
from torch import Tensor

from chinese_ten_env.core.observations import Array

from ..models.networks import Output
from .compute import Choice, draw, of_cards


def action_values(output: Output, chances: Tensor, logit_scale: float) -> Tensor:
    """Q[row, card]. The advantages average 0 under `chances`, the policy that plays.

    So the critic's errors, which are far larger than the gaps between cards, don't leak into them.
    """
    centred = output.logits - (chances * output.logits).sum(dim=1, keepdim=True)
    return output.values[:, None] + logit_scale * centred


def epsilon_greedy(scores: Array, masks: Array, epsilon: float) -> Array:
    """Chances[row, card]: `epsilon` is shared by the legal cards, and the best gets the rest."""
    chances = masks * (epsilon / masks.sum(axis=1, keepdims=True)).astype(np.float32)
    chances[np.arange(len(masks)), np.where(masks, scores, -np.inf).argmax(axis=1)] += 1 - epsilon
    return np.asarray(chances)


def choice_from(chances: Array, masks: Array, values: Array, rng: np.random.Generator) -> Choice:
    cards = draw(chances.cumsum(axis=1), masks, rng, values)
    return Choice(cards, np.log(chances[np.arange(len(cards)), cards]), values)


def q_loss(output: Output, chances: Tensor, logit_scale: float, batch: dict[str, Tensor]) -> Tensor:
    """The mean squared error of the played cards' values, against their returns."""
    values = action_values(output, chances, logit_scale)
    return (of_cards(values, batch["cards"]) - batch["returns"]).square().mean()
