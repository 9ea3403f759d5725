"""The PettingZoo environment."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces as gym_spaces
from numpy.typing import NDArray
from pettingzoo import AECEnv

from ..core.cards import DECK_SIZE
from ..core.errors import InputError, one_of, unknown
from ..core.rules import RulesLike
from ..core.seeding import checked_seed
from ..core.setups import OPTIONS, checked_win_by, deal_option, fixed_options, forfeits
from ..engine import calls
from ..engine.calls import step_and_write_standings, write_standings
from ..engine.state import NOBODY
from ..records.writing import Recorder, RecordWriter, agent_names
from ..rendering import RENDER_METADATA, checked_render_mode, render_game
from ..sim.game import Game, card_number, why_illegal
from . import spaces
from .spaces import NO_EPISODE, as_info, standings

Observation = dict[str, NDArray[Any]]


@fixed_options(*OPTIONS, "record")
class ChineseTenEnv(AECEnv[str, Observation, Any]):
    """Chinese Ten for `player_0` to `player_3`. See docs/environment.md for the options."""

    metadata = {"name": "chinese_ten_v0", "is_parallelizable": False, **RENDER_METADATA}  # noqa: RUF012

    def __init__(
        self,
        players: int = 2,
        rules: RulesLike = "standard",
        deals: int = 1,
        reward: str = "points",
        auto_capture: bool = False,
        illegal: str = "raise",
        render_mode: str | None = None,
        *,
        render_view: str = "all",
        record: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__()
        self._game = Game(players, rules, deals=deals, reward=reward, auto_capture=auto_capture)
        self._forfeit = forfeits(illegal)
        self.render_mode = checked_render_mode(render_mode)
        self.possible_agents = [f"player_{seat}" for seat in range(players)]
        self.agents: list[str] = []
        self.infos: dict[str, dict[str, Any]] = {}
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self.render_view = render_view
        self._writer = None if record is None else RecordWriter(record)
        self._recorder: Recorder | None = None
        self._started = False
        self._step_rewards = np.zeros(players)
        self._no_rewards = dict.fromkeys(self.possible_agents, 0.0)
        self._standings = standings(self._game._games, self._game._setups)
        self.state_space = spaces.state_space()
        self.action_spaces = {agent: spaces.action_space() for agent in self.possible_agents}
        self.observation_spaces = {
            agent: gym_spaces.Dict(
                observation=spaces.observation_space(players=len(self.possible_agents)),
                action_mask=gym_spaces.Box(0, 1, (DECK_SIZE,), np.int8),
            )
            for agent in self.possible_agents
        }

    def __getstate__(self) -> dict[str, Any]:
        # A copy made to look ahead must not add its imagined ending to the record file.
        return {**self.__dict__, "_recorder": None}

    @property
    def render_view(self) -> str:
        """Whose cards `render` shows: "all", "mover", or one player's, such as "player_0"."""
        return self._render_view

    @render_view.setter
    def render_view(self, view: str) -> None:
        self._render_view = one_of("render_view", view, ["all", "mover", *self.possible_agents])

    def observation_space(self, agent: str) -> gym_spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gym_spaces.Space[Any]:
        return self.action_spaces[agent]

    @property
    def game(self) -> Game:
        """A copy of the game as it stands, hidden cards and all."""
        self._require_reset()
        return self._game.clone()

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        deal, options = deal_option(options), options or {}
        names: Sequence[str] = self.possible_agents
        win_by = options.get("win_by", "points")
        if self._writer is not None:
            names = agent_names(options.get("names", names), len(names))
            checked_win_by(win_by)  # Before the reset, so that a mistake changes nothing.
        # The first seed is drawn here, not in __init__, so that copies of a new environment differ.
        self._game.reset(seed if self._started else checked_seed(seed), deal)
        if self._writer is not None:
            self._recorder = Recorder(self._game, names, win_by)
        self._started = True
        self.agents = list(self.possible_agents)
        self.agent_selection = self.agents[0]
        self._skip_agent_selection = None
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        write_standings(self._game._games, self._standings)
        self._show_standing()

    def observe(self, agent: str) -> Observation:
        seat = self._seats.get(agent)
        if seat is None or not self._started:
            self._require_reset()
            raise unknown("player", agent, self.possible_agents)
        observation, mask = self._game._observe(seat)
        return {"observation": observation, "action_mask": mask}

    def last(
        self, observe: bool = True
    ) -> tuple[Observation | None, float, bool, bool, dict[str, Any]]:
        if not self.agents:
            raise InputError(NO_EPISODE)
        agent = self.agent_selection
        return (
            self.observe(agent) if observe else None,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:
        self._require_reset()
        while self.agents and max_iter > 0:
            max_iter -= 1
            yield self.agent_selection

    def step(self, action: Any) -> None:
        if not self.agents:
            raise InputError(NO_EPISODE)
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            # PettingZoo edits these in place, and the caller may still hold them.
            self.rewards, self.infos = dict(self.rewards), dict(self.infos)
            self._was_dead_step(action)
            return
        mover = self._apply(card_number(action))
        self._cumulative_rewards[agent] = 0.0
        if any(rewards := self._step_rewards.tolist()):
            self.rewards = dict(zip(self.possible_agents, rewards, strict=True))
            self._accumulate_rewards()
        else:
            self.rewards = self._no_rewards.copy()
        if mover == NOBODY:
            self.terminations = dict.fromkeys(self.agents, True)
            mover = (self._seats[agent] + 1) % len(self.agents)
        self.agent_selection = self.possible_agents[mover]
        self._show_standing()
        # Last of all, so that a full disk leaves the episode itself in order.
        if self._recorder is not None and self._writer is not None and self._game.done:
            self._writer.write(self._recorder.record())

    def _apply(self, card: int) -> int:
        games, setups = self._game._games, self._game._setups
        mover = step_and_write_standings(games, setups, card, self._step_rewards, self._standings)
        if mover != calls.ILLEGAL:
            if self._recorder is not None:
                self._recorder.note(card)
            return mover
        if not self._forfeit:
            raise InputError(why_illegal(games, setups, card))
        self._step_rewards = self._game._forfeit()
        write_standings(games, self._standings)
        return NOBODY

    def _show_standing(self) -> None:
        self.infos = infos = {}
        for seat, standing in enumerate(self._standings.tolist()[0]):
            infos[self.possible_agents[seat]] = as_info(*standing)
        if self.render_mode == "human":
            self.render()

    def state(self) -> NDArray[np.uint8]:
        """player_0's observation and every hidden card, for a centralised critic."""
        self._require_reset()
        return self._game.state()

    def render(self) -> Any:
        self._require_reset()
        view = self.agent_selection if self._render_view == "mover" else self._render_view
        return render_game(self._game, self.render_mode, self._seats.get(view))

    def close(self) -> None:
        """There is nothing to release."""

    def _require_reset(self) -> None:
        if not self._started:
            raise InputError(NO_EPISODE)
