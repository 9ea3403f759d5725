"""Games with one learner each, whose opponents move by themselves.

The Gymnasium environment, its vector and Stable-Baselines3's vector are thin layers on this.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from inspect import signature
from itertools import count
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import DTypeLike, NDArray

from ..core.errors import InputError, brief, unknown, whole_number
from ..core.machine import checked_size, usable_cores
from ..core.rules import RulesLike, resolve_rules
from ..core.seeding import agent_seeds, checked_seed, deal_keys, episode_ids, stream
from ..core.setups import (
    OPTIONS,
    deal_deck,
    deal_option,
    deck_of,
    fixed_options,
    forfeits,
    make_setup,
    refuse_change,
)
from ..engine.state import NOBODY
from ..rendering import RENDER_METADATA, checked_render_mode, render_game
from ..sim.agents import (
    Agent,
    AgentFailure,
    RandomPlay,
    ask,
    checked_agent,
    for_each_seat,
    takes_episodes,
)
from ..sim.array import Cards, GameArray, Rows
from .spaces import NO_EPISODE, as_info, checked_dtype, observation_space, standings

METADATA: dict[str, Any] = {"name": "chinese_ten_solo_v0", **RENDER_METADATA}

Opponents = Agent | Sequence[Agent] | None

_RANDOM = RandomPlay()


def _opponent_list(opponents: Opponents, players: int) -> list[Agent]:
    agents = for_each_seat(_RANDOM if opponents is None else opponents, players - 1)
    return [checked_agent(agent, "An opponent") for agent in agents]


class SoloGames:
    """A list of `opponents` is in order of play, starting at the seat after the learner's."""

    def __init__(
        self,
        size: int,
        /,
        players: int = 2,
        rules: RulesLike = "standard",
        deals: int = 1,
        reward: str = "points",
        auto_capture: bool = False,
        illegal: str = "raise",
        opponents: Opponents = None,
        seat: int | None = None,
        dtype: DTypeLike = "float32",
        **others: Any,
    ) -> None:
        for name in others:
            raise unknown("option", name, list(signature(SoloGames).parameters)[1:-1])
        complete = resolve_rules(rules, players)
        setups = make_setup(complete, deals, reward, auto_capture)
        self._forfeit = forfeits(illegal)
        self._fixed_seat = None if seat is None else whole_number("seat", seat, 0, players - 1)
        self.dtype = checked_dtype(dtype)

        size = checked_size("num_envs", size, self.dtype.itemsize)
        self.array = GameArray.dealt(np.zeros(size, np.uint64), setups, complete, usable_cores())
        self.seats = np.zeros(size, np.int64)
        self.started = False
        self._unpaid_rewards = np.zeros(size)  # Each learner's rewards since its last step.
        self._agent_keys = np.zeros(size, np.uint64)
        self._seeds_drawn = np.zeros(size, np.int64)
        self._episode_keys = np.zeros(size, np.uint64)
        self._is_seeded = np.zeros(size, np.bool_)
        self._agents: dict[int, Agent] = {}
        # lineups[game, place after the learner] is a key of `_agents`.
        self._lineups, self._next_lineups = np.zeros((2, size, complete.players - 1), np.int64)
        self.set_opponents([(self.array.all_rows, opponents)])
        self._lineups[:] = self._next_lineups

    def observation_space(self) -> Box[Any]:
        return observation_space(self.dtype, self.array.players)

    def set_opponents(self, choices: Iterable[tuple[Rows, Opponents]]) -> None:
        """Give each set of games its opponents, from each game's next episode."""
        checked = [(rows, _opponent_list(each, self.array.players)) for rows, each in choices]
        with self.array.lock:
            keys = {id(agent): key for key, agent in self._agents.items()}
            unused = count(max(self._agents, default=-1) + 1)
            for rows, agents in checked:
                for place, agent in enumerate(agents):
                    self._next_lineups[rows, place] = key = keys.setdefault(id(agent), next(unused))
                    self._agents[key] = agent
            in_use = np.union1d(self._lineups, self._next_lineups).tolist()
            self._agents = {key: self._agents[key] for key in in_use}

    def opponents_of(self, row: int) -> Opponents:
        """A game's next opponents: one agent if it takes every seat, or else a tuple."""
        keys = self._next_lineups[row].tolist()
        agents = tuple(self._agents[key] for key in keys)
        return agents[0] if len(set(keys)) == 1 else agents

    def seed(self, rows: Rows, seed: int | None) -> None:
        """Seed the deals, seats and opponents of `rows`, each game differently."""
        seed, indices = checked_seed(seed), np.arange(len(rows))
        self.array.games["key"][rows] = deal_keys(seed, indices)
        self._agent_keys[rows] = stream(seed, "agents", indices)
        self._seeds_drawn[rows], self._is_seeded[rows] = 0, True

    def reset(
        self, rows: Rows, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> None:
        """Start new episodes, and play up to the learner's first decision."""
        deal = deal_option(options)
        deck = None if deal is None else deck_of(deal, self.array.setups)
        with self.array.lock:
            if seed is not None:
                self.seed(rows, seed)
            elif len(unseeded := rows[~self._is_seeded[rows]]):
                self.seed(unseeded, None)  # Not in __init__, so that unused copies differ.
            self.array.start(rows)
            if deck is not None:
                for row in rows:
                    deal_deck(self.array.games[row:], self.array.setups, deck)
            self._episode_keys[rows] = seeds = self._next_seeds(rows)
            drawn = seeds % self.array.players
            self.seats[rows] = drawn if self._fixed_seat is None else self._fixed_seat
            self._lineups[rows], self._unpaid_rewards[rows] = self._next_lineups[rows], 0
            self.started = True
            self._play_opponents(rows)

    def step(self, rows: Rows, actions: Any) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Play the learners' cards and the replies. Returns the learners' rewards, and done.

        What a learner earned before its first decision is paid with its first step.
        """
        with self.array.lock:
            # After an opponent's error it is still that opponent's turn, which must not be played.
            if not self.started or (self.array.games["mover"][rows] != self.seats[rows]).any():
                raise InputError(NO_EPISODE)
            self._advance(rows, self.array.checked_cards(rows, actions, self._forfeit))
            self._play_opponents(rows)
            rewards = self._unpaid_rewards[rows]
            self._unpaid_rewards[rows] = 0
            return rewards, self.array.games["mover"][rows] == NOBODY

    def observe(self, rows: Rows) -> tuple[NDArray[np.uint8], NDArray[np.int8]]:
        """The learners' observations and masks."""
        if not self.started:
            raise InputError(NO_EPISODE)
        with self.array.lock:
            return self.array.observe(rows, self.seats[rows])

    def infos(self, rows: Rows) -> dict[str, NDArray[np.int64]]:
        """The learners' infos, as one array for each key."""
        seats = self.seats[rows]
        own = standings(self.array.games, self.array.setups)[rows, seats]
        return {**as_info(*own.T), "seat": seats}

    def _advance(self, rows: Rows, cards: Cards) -> None:
        rewards, _ = self.array.apply(rows, cards)
        self._unpaid_rewards[rows] += rewards[self.array.all_rows[: len(rows)], self.seats[rows]]

    def _play_opponents(self, rows: Rows) -> None:
        while True:
            movers = self.array.games["mover"][rows]
            waiting = (movers != NOBODY) & (movers != self.seats[rows])
            if not len(rows := rows[waiting]):
                return
            places = (movers[waiting] - self.seats[rows]) % self.array.players
            keys = self._lineups[rows, places - 1]
            for key, agent in self._agents.items():
                if len(own := rows[keys == key]):
                    self._play_opponent(agent, own)

    def _play_opponent(self, agent: Agent, rows: Rows) -> None:
        episodes = None
        if takes_episodes(agent):  # Computing the ids would slow every step.
            episodes = episode_ids(self._episode_keys[rows], self.array.games["mover"][rows])
        try:
            self._advance(rows, ask(agent, self.array, rows, self._next_seeds(rows), episodes))
        except AgentFailure as failure:
            self.started, cause = False, failure.__cause__
            if cause is None or isinstance(cause, InputError):
                cause = InputError(f"The opponent {brief(agent)} made a bad move: {failure.reason}")
            raise cause from None

    def _next_seeds(self, rows: Rows) -> NDArray[np.int64]:
        self._seeds_drawn[rows] += 1
        return agent_seeds(self._agent_keys[rows], self._seeds_drawn[rows])


@fixed_options(*OPTIONS - {"opponents"})
class SoloBase:
    """What the Gymnasium environment and both vector environments have in common."""

    render_mode: str | None

    def _play_in(self, games: SoloGames, render_mode: str | None) -> None:
        forward_options_in_sb3()
        self._games = games
        self._rows = self._games.array.all_rows
        self.render_mode = checked_render_mode(render_mode)

    @property
    def opponents(self) -> Opponents:
        """Those of the (first) game's next episode. Setting it changes every game's."""
        return self._games.opponents_of(0)

    @opponents.setter
    def opponents(self, opponents: Opponents) -> None:
        self._games.set_opponents([(self._rows, opponents)])

    def action_masks(self) -> NDArray[np.bool_]:
        """Masks[game, card] of the legal cards, under the name that sb3-contrib looks for."""
        return self._games.observe(self._rows)[1].view(np.bool_)

    def _attributes(self, name: str, rows: Rows) -> list[Any]:
        """Each game's value. They share all attributes but `opponents`."""
        if name == "opponents":
            return [self._games.opponents_of(row) for row in rows]
        return [getattr(self, name)] * len(rows)

    def _render(self, rows: Rows) -> list[Any]:
        array, seats = self._games.array, self._games.seats
        return [render_game(array.game(row), self.render_mode, seats[row]) for row in rows]

    def _report(self, rows: Rows) -> tuple[NDArray[Any], dict[str, NDArray[Any]]]:
        """The learners' observations, and their infos as one array for each key."""
        observations, masks = self._games.observe(rows)
        if self.render_mode == "human":
            self._render(rows)
        infos: dict[str, Any] = {**self._games.infos(rows), "action_mask": masks}
        return observations.astype(self._games.dtype, copy=False), infos


def _is_ours(env: Any) -> bool:
    """Recognised by its metadata or, for games in other processes, by its observation space."""
    name = (getattr(env, "metadata", None) or {}).get("name")
    space = getattr(env, "observation_space", None)
    return name == METADATA["name"] or observation_space() == space


def forward_options(wrapper_class: Any, set_opponents: Callable[[Any, Opponents], None]) -> None:
    """Make a library's wrappers treat an assignment to an option as our environments do.

    By default a wrapper keeps the value and nothing reads it, and SB3's `set_attr` assigns to a
    `Monitor` wrapper. Wrappers of other environments are unaffected, and so is an attribute that a
    wrapper already has or assigns to `self`.
    """

    def assign(wrapper: Any, name: str, value: Any) -> None:
        if (
            name not in OPTIONS
            or sys._getframe(1).f_locals.get("self") is wrapper
            or name in dir(wrapper)
            or not _is_ours(wrapper.unwrapped)
        ):
            super(wrapper_class, wrapper).__setattr__(name, value)
        elif name == "opponents":
            set_opponents(wrapper, value)
        else:
            refuse_change(name)

    wrapper_class.__setattr__ = assign


def forward_options_in_sb3() -> None:
    """The same for Stable-Baselines3's vectors and their wrappers, if the program uses it."""
    if module := sys.modules.get("stable_baselines3.common.vec_env.base_vec_env"):
        forward_options(module.VecEnv, lambda envs, agents: envs.set_attr("opponents", agents))
