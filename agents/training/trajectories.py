"""What a learner is given: its decisions in whole deals, and the returns that follow from them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from chinese_ten_env.core.observations import Array


@dataclass
class Trajectories:
    """The first four have a row for each of the learner's decisions, turn by turn."""

    inputs: dict[str, Array]
    cards: Array
    log_probs: Array
    values: Array
    rewards: Array
    """[deal, turn, game, place], for all turns. Place 0 leads the deal."""
    is_own: Array
    """[deal, turn, game]: whether the learner chose. The last round is left out."""
    leaders: Array
    """[deal, game]: the seat that leads."""

    def advantages(self, gae_lambda: float) -> Array:
        """For each decision. With a λ of 1, adding `values` gives the Monte Carlo return."""
        values = np.zeros(self.is_own.shape, np.float32)
        values[self.is_own] = self.values
        estimates, players = np.empty_like(values), self.rewards.shape[-1]
        to_come = np.zeros(self.rewards.shape[2:], np.float32)  # From later deals, by seat.
        for deal in reversed(range(len(values))):
            rewards = self.rewards[deal].copy()
            rewards[-1] += rotated(to_come, self.leaders[deal])
            estimates[deal] = advantages(rewards, values[deal], gae_lambda)
            for place in range(players):
                first = values[deal, place] + gae_lambda * estimates[deal, place]
                to_come[:, place] = rewards[:place, :, place].sum(axis=0) + first
            to_come = rotated(to_come, -self.leaders[deal])
        return np.asarray(estimates[self.is_own])

    def total_reward(self) -> float:
        """Of all the learner's seats in all games."""
        own_places = self.is_own[:, : self.rewards.shape[-1]].transpose(0, 2, 1)
        return float(self.rewards.sum(axis=1, dtype=np.float64)[own_places].sum())

    def batches(
        self, size: int, rng: np.random.Generator, **columns: Array
    ) -> Iterator[dict[str, Array]]:
        """The inputs and `columns` once over, shuffled, in equal batches of about `size`."""
        order = rng.permutation(len(self.cards))
        for rows in np.array_split(order, max(round(len(order) / size), 1)):
            yield {
                name: array.take(rows, axis=0) for name, array in (self.inputs | columns).items()
            }


def rotated(by_seat: Array, leaders: Array) -> Array:
    """[..., game, seat] as [..., game, place]. With `-leaders` it is the other way."""
    if not leaders.any():
        return by_seat
    seats = (np.arange(by_seat.shape[-1]) + leaders[:, None]) % by_seat.shape[-1]
    return by_seat[..., np.arange(len(leaders))[:, None], seats]


def advantages(rewards: Array, values: Array, gae_lambda: float) -> Array:
    """GAE[turn, game] along each seat's own decisions, from rewards[turn, game, seat].

    Seat 0 has turn 0. `values` lacks the last round, in which nobody has a choice.
    """
    players, turns = rewards.shape[2], len(values)
    estimates = np.zeros((turns + players, values.shape[1]), np.float32)
    for turn in reversed(range(turns)):
        seat, next_turn = turn % players, turn + players
        if next_turn < turns:
            target = rewards[turn:next_turn, :, seat].sum(axis=0) + values[next_turn]
        else:
            target = rewards[turn:, :, seat].sum(axis=0)
        estimates[turn] = target - values[turn] + gae_lambda * estimates[next_turn]
    return estimates[:turns]
