"""Playing whole deals, and giving each seat its own trajectory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBufferSamples

from chinese_ten_env import Agent, InputError
from chinese_ten_env.engine.state import Array
from chinese_ten_env.tables import Rows, Tables

from ..kernels.critic import RETURNS_PER_DECK
from ..kernels.hindsight import flip_luck
from ..players.user_code import describe_error
from .config import Config
from .opponents import LEARNER, Lineup, Snapshot
from .policy import NetworkPolicy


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


@dataclass
class Experience:
    """The learner's decisions, offered as MaskablePPO.train expects of its rollout buffer."""

    inputs: dict[str, Array]
    actions: Array
    log_probs: Array
    values: Array
    advantages: Array
    device: torch.device
    rng: np.random.Generator

    @property
    def returns(self) -> Array:
        return self.values + self.advantages

    def get(self, batch_size: int) -> Iterator[MaskableRolloutBufferSamples]:
        order = self.rng.permutation(len(self.actions))
        columns = (self.actions, self.values, self.log_probs, self.advantages, self.returns)
        for rows in np.array_split(order, max(round(len(order) / batch_size), 1)):
            inputs = {name: self._tensor(array, rows) for name, array in self.inputs.items()}
            tensors = [self._tensor(column, rows) for column in columns]
            yield MaskableRolloutBufferSamples._make([inputs, *tensors, inputs["masks"]])

    def _tensor(self, array: Array, rows: Array) -> torch.Tensor:
        return torch.from_numpy(array.take(rows, axis=0)).to(self.device)


def play_deals(
    policy: NetworkPolicy, tables: Tables, lineup: Lineup, config: Config, rng: np.random.Generator
) -> Experience:
    """Play newly dealt `auto_capture` games to their end. Such games keep in step, turn by turn."""
    players, games = tables.players, len(tables.games)
    turns = players * (tables.rules.hand_size or 0)
    rewards = np.zeros((turns, games, players), np.float32)
    values = np.zeros((turns - players, games), np.float32)
    learns = lineup.seating.T[np.arange(turns - players) % players] == LEARNER
    in_points = config.reward in ("dense", "points")
    decisions, cards, luck = [], np.empty(games, np.int64), np.empty(games)

    for turn in range(turns):
        seat = turn % players
        if turn < len(values):
            rows = np.flatnonzero(learns[turn])
            inputs = policy.network.inputs(tables, rows)
            cards[rows], log_probs, values[turn, rows] = policy.sample(policy.network, inputs, rng)
            if config.ppo.belief_weight:
                inputs |= policy.network.targets(tables, rows)
            decisions.append((inputs, cards[rows], log_probs))
            for index, rival in enumerate(lineup.rivals):
                if len(rows := np.flatnonzero(lineup.seating[:, seat] == index)):
                    cards[rows] = _rival_cards(rival, policy, tables, rows, rng)
        else:
            cards = tables.observe(tables.all_rows)[1].argmax(axis=1)
        rewards[turn] = tables.step(tables.all_rows, cards)[0]
        if config.remove_flip_luck and in_points:
            flip_luck(tables.games, tables.setups, luck)
            rewards[turn] += luck[:, None] / players
            rewards[turn, :, seat] -= luck

    if in_points:
        rewards /= tables.rules.total / RETURNS_PER_DECK
    all_inputs, actions, all_log_probs = zip(*decisions, strict=True)
    return Experience(
        {name: np.concatenate([part[name] for part in all_inputs]) for name in all_inputs[0]},
        np.concatenate(actions),
        np.concatenate(all_log_probs),
        values[learns],
        advantages(rewards, values, config.ppo.gae_lambda)[learns],
        policy.device,
        rng,
    )


def _rival_cards(
    rival: Snapshot | Agent,
    policy: NetworkPolicy,
    tables: Tables,
    rows: Rows,
    rng: np.random.Generator,
) -> Array:
    if isinstance(rival, Snapshot):
        return policy.sample(rival.network, rival.network.inputs(tables, rows), rng)[0]
    observations, masks = tables.observe(rows)
    legal = masks.astype(bool)
    try:
        cards = np.asarray(rival.act(observations, masks, rng.integers(1 << 63, size=len(rows))))
        are_cards = cards.shape == rows.shape and (cards >= 0).all()
        if are_cards and legal[np.arange(len(rows)), cards].all():
            return cards
    except Exception as error:
        raise InputError(f"The opponent {rival} failed: {describe_error(error)}") from error
    raise InputError(f"The opponent {rival} played an illegal card. evaluate shows the position.")
