"""Playing whole deals, and giving each seat its own trajectory."""

import numpy as np

from chinese_ten_env import InputError
from chinese_ten_env.core.observations import Array
from chinese_ten_env.sim.agents import AgentFailure
from chinese_ten_env.sim.array import GameArray, Rows

from ..evaluation.statistics import win_shares
from ..kernels.critic import RETURNS_PER_DECK
from ..kernels.hidden import flip_luck
from ..models.networks import Network
from .config import Config
from .learner import Learner
from .opponents import LEARNER, Fixed, Lineup, Snapshot
from .trajectories import Trajectories, rotated

_PRIZE_IN_DECKS = 0.3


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
    episodes = rng.spawn(1)[0].integers(1 << 63, size=(games, players))
    rewards = np.zeros((config.match, turns, games, players), np.float32)
    # What a seat's value owes to the flips that its critic sees next. Its mean is 0.
    revealed, samples = np.zeros_like(rewards), config.learner.get("flip_samples", 0)
    is_own = np.zeros((config.match, turns - players, games), np.bool_)
    leaders = np.zeros((config.match, games), np.int64)
    in_points = config.reward in ("dense", "points", "match")
    seen, choices, cards, luck = [], [], np.empty(games, np.int64), np.empty(games)
    for deal, turn in np.ndindex(config.match, turns):
        movers = array.all_rows, array.mover
        if turn == 0:
            leaders[deal] = movers[1]
        if turn < turns - players:
            seated, ids = lineup.seating[movers], episodes[movers]
            is_own[deal, turn] = seated == LEARNER
            if len(rows := np.flatnonzero(seated == LEARNER)):
                seen.append(network.inputs(array, rows) | {"episodes": ids[rows]})
                if samples and turn >= players:
                    seen[-1] |= network.other_flips(array, rows, samples, rng)
                choices.append(learner.choose(network, seen[-1], rng))
                if seen[-1].pop("other_flips", None) is not None:
                    revealed[deal, turn - 1, rows, movers[1][rows]] = seen[-1].pop("luck")
                cards[rows] = choices[-1][0]
                if config.learner.get("belief_weight", 0):
                    seen[-1] |= network.targets(array, rows)
            for index, rival in enumerate(lineup.rivals):
                if len(rows := np.flatnonzero(seated == index)):
                    cards[rows] = _rival_cards(rival, learner, array, rows, ids[rows], rng)
        else:
            cards = array.observe(array.all_rows)[1].argmax(axis=1)
        paid = rewards[deal, turn]
        paid[:] = array.step(array.all_rows, cards)[0]
        if config.remove_flip_luck and in_points and turn < turns - 1:  # The last flip has none.
            flip_luck(array.games, array.setups, luck)
            paid += luck[:, None] / players
            paid[movers] -= luck
    if config.reward == "match":
        rewards[-1, -1] += _match_result(array, config) - array.margins
    if in_points:
        rewards /= array.rules.total / RETURNS_PER_DECK
    by_place = np.stack(list(map(rotated, rewards - revealed, leaders)))
    inputs = {name: np.concatenate([part[name] for part in seen]) for name in seen[0]}
    cards, log_probs, values = map(np.concatenate, zip(*choices, strict=True))
    return Trajectories(inputs, cards, log_probs, values, by_place, is_own, leaders)


def _match_result(array: GameArray, config: Config) -> Array:
    """What each seat is paid, in points, for its share of the win.

    The points paid on the way are taken back with it. They only shape the reward, and speed up
    learning most where a point in a level match moves the mean result by about a point.
    """
    scores = (
        array.games["deals_won"][:, : array.players] if config.win_by == "deals" else array.points
    )
    prize = _PRIZE_IN_DECKS * array.rules.total * config.match**0.5
    return prize * (win_shares(scores) - 1 / array.players)


def _rival_cards(
    rival: Snapshot | Fixed,
    learner: Learner,
    array: GameArray,
    rows: Rows,
    episodes: Array,
    rng: np.random.Generator,
) -> Array:
    if isinstance(rival, Snapshot):
        inputs = rival.network.inputs(array, rows) | {"episodes": episodes}
        return learner.choose(rival.network, inputs, rng)[0]
    try:
        return rival.cards(array, rows, rng.integers(1 << 63, size=len(rows)), episodes)
    except AgentFailure as failure:
        fault = "failed" if failure.row is None else "played an illegal card"
        raise InputError(
            f"The opponent {rival.entrant.name} {fault}. {failure.reason} "
            "evaluate shows the position."
        ) from failure
