"""Playing whole deals, and giving each seat its own trajectory."""

import numpy as np

from chinese_ten_env import Agent, InputError
from chinese_ten_env.core.observations import Array
from chinese_ten_env.sim.agents import AgentFailure, ask
from chinese_ten_env.sim.array import GameArray, Rows

from ..kernels.critic import RETURNS_PER_DECK
from ..kernels.hidden import flip_luck
from ..models.networks import Network
from .config import Config
from .learner import Learner
from .opponents import LEARNER, Lineup, Snapshot
from .trajectories import Trajectories


def collect(
    learner: Learner,
    network: Network,
    array: GameArray,
    lineup: Lineup,
    config: Config,
    rng: np.random.Generator,
) -> Trajectories:
    """Play newly dealt `auto_capture` games to their end. Such games keep in step, turn by turn."""
    players, games, turns = array.players, len(array.games), array.rules.stock_size
    rewards = np.zeros((turns, games, players), np.float32)
    is_own = lineup.seating.T[np.arange(turns - players) % players] == LEARNER
    in_points = config.reward in ("dense", "points")
    seen, choices, cards, luck = [], [], np.empty(games, np.int64), np.empty(games)
    for turn in range(turns):
        seat = turn % players
        if turn < len(is_own):
            rows = np.flatnonzero(is_own[turn])
            seen.append(network.inputs(array, rows))
            choices.append(learner.choose(network, seen[-1], rng))
            cards[rows] = choices[-1][0]
            if getattr(config.learner_settings, "belief_weight", 0):
                seen[-1] |= network.targets(array, rows)
            for index, rival in enumerate(lineup.rivals):
                if len(rows := np.flatnonzero(lineup.seating[:, seat] == index)):
                    cards[rows] = _rival_cards(rival, learner, array, rows, rng)
        else:
            cards = array.observe(array.all_rows)[1].argmax(axis=1)
        rewards[turn] = array.step(array.all_rows, cards)[0]
        if config.remove_flip_luck and in_points:
            flip_luck(array.games, array.setups, luck)
            rewards[turn] += luck[:, None] / players
            rewards[turn, :, seat] -= luck
    if in_points:
        rewards /= array.rules.total / RETURNS_PER_DECK
    inputs = {name: np.concatenate([part[name] for part in seen]) for name in seen[0]}
    cards, log_probs, values = map(np.concatenate, zip(*choices, strict=True))
    return Trajectories(inputs, cards, log_probs, values, rewards, is_own)


def _rival_cards(
    rival: Snapshot | Agent,
    learner: Learner,
    array: GameArray,
    rows: Rows,
    rng: np.random.Generator,
) -> Array:
    if isinstance(rival, Snapshot):
        return learner.choose(rival.network, rival.network.inputs(array, rows), rng)[0]
    try:
        return ask(rival, array, rows, rng.integers(1 << 63, size=len(rows)))
    except AgentFailure as failure:
        fault = "failed" if failure.row is None else "played an illegal card"
        raise InputError(
            f"The opponent {rival} {fault}. {failure.reason} evaluate shows the position."
        ) from failure
