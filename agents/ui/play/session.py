"""`Session`: a person's games against agents, under both front ends."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chinese_ten_env import Card, Game, InputError, View
from chinese_ten_env.core.errors import one_of, whole_number
from chinese_ten_env.core.rules import CompleteRules, RulesLike, resolve_rules
from chinese_ten_env.core.seeding import agent_seeds, checked_seed, episode_ids, stream
from chinese_ten_env.records import Record, Recorder
from chinese_ten_env.records.record import Result
from chinese_ten_env.rendering.words import face, faces
from chinese_ten_env.sim.agents import AgentFailure, ask
from chinese_ten_env.sim.array import GameArray

from ...analysis.advice.estimates import Advice
from ...analysis.advice.quick import playouts_of, quick_advice, usual_playouts
from ...kernels.playouts import RolloutPolicy
from ...players.factory import default_agent, make_agent
from ...players.specs import AgentLike, name_of
from ...text import printable, short_names
from ..table import LONGEST_NAME
from ..table.scores import Scores
from .keeping import RecordKeeper

PERSON = "human"


class Setup(NamedTuple):
    """What a new game may change."""

    against: Sequence[AgentLike]
    """One for each other seat."""
    rules: CompleteRules
    deals: int
    win_by: str


class Session:
    """The game stays private: a front end gets the person's `view`, and the scores.

    Seats are counted from the person, as in a `View`. After each deal the session waits for
    `next_deal`, with that deal's end in `view`.
    """

    def __init__(
        self,
        against: Sequence[AgentLike],
        players: int = 2,
        rules: RulesLike = "standard",
        *,
        deals: int = 1,
        win_by: str = "points",
        seat: int = 0,
        seed: int | None = None,
        record: str | os.PathLike[str] | None = None,
        adviser: AgentLike | None = None,
    ) -> None:
        self._seed, complete = checked_seed(seed), resolve_rules(rules, players)
        self._agent_key = stream(self._seed, "agents", np.zeros(1, np.int64))
        self._wanted_seat = whole_number("seat", seat, 0, players - 1)
        against = against or ["expert" if default_agent(complete) == "ppo" else "search"]
        if len(against) not in (1, players - 1):
            each = f", or {players - 1} times: once for each other seat" if players > 2 else ""
            raise InputError(f"With {players} players give --against once{each}.")
        self._adviser, self._decisions, self._games_set_up = adviser, 0, 0
        self._deal_end: View | None = None
        self._set_up(
            Setup(list(against) * ((players - 1) // len(against)), complete, deals, win_by),
            self._seed,
        )
        self.first_setup, self.keeper = self.setup, RecordKeeper(record)
        self._begin()

    def _set_up(self, setup: Setup, seed: int) -> None:
        """A setup that is refused changes nothing."""
        players, rules = setup.rules.players, setup.rules
        setup = setup._replace(win_by=one_of("way to win", setup.win_by, ("points", "deals")))
        game, seat = (
            Game(players, rules, deals=setup.deals, seed=seed),
            min(self._wanted_seat, players - 1),
        )
        agents = [make_agent(spec, players, rules) for spec in setup.against]
        self.setup, self._game, self._seat = setup, game, seat
        self.rules, self.deals = rules, setup.deals
        self._agents = dict(zip((s for s in range(players) if s != seat), agents, strict=True))
        self._agent_names = [name_of(spec) for spec in setup.against]
        self._agent_names.insert(seat, PERSON)
        self.names = self._display_names()
        self._playouts: RolloutPolicy | None = None

    def play(self, card: Card) -> None:
        """Play or pick `card`; then the opponents move, up to the person's next decision."""
        self.legal_card(card)
        self._unsaved = True
        self._apply(card)
        self._let_opponents_move()

    def legal_card(self, card: Card) -> Card:
        """`card`, if the person may choose it now."""
        view = self._view_to_move()
        if card not in view.legal:
            raise InputError(_why_not(view, card))
        return card

    def next_deal(self) -> None:
        if self._deal_end is None or self.over:
            raise InputError("No deal is waiting to start.")
        self._deal_end = None
        self._let_opponents_move()

    def new_game(self, setup: Setup | None = None) -> None:
        unfinished = self._unsaved and self._recorder.record()
        if setup is None or setup == self.setup:
            self._game.reset()
        else:
            self._games_set_up += 1
            self._set_up(
                setup, int(stream(self._seed, "tables", np.array([self._games_set_up]))[0])
            )
        if unfinished:
            self.keeper.add(unfinished)
        self._begin()

    def hint(self) -> Advice:
        """Advice from the person's view alone."""
        return quick_advice(self._view_to_move(), self.playouts)

    @property
    def playouts(self) -> RolloutPolicy:
        """Those that hints and reviews rest on."""
        if self._playouts is None:
            adviser = self._adviser and make_agent(self._adviser, self.rules.players, self.rules)
            self._playouts = (adviser and playouts_of(adviser, self.rules)) or usual_playouts(
                self.rules
            )
        return self._playouts

    def finished_deals(self) -> tuple[Record, int]:
        """The game up to this deal's end, and the person's seat. The next deal's cards stay out."""
        if not self.deal_over:
            raise InputError("The deal is not over yet.")
        record, deals = self._recorder.record(), len(self.scores)
        points = tuple(np.roll(np.sum(self.scores, axis=0), self._seat).tolist())
        result = Result(points, tuple(self.rules.margin(own, deals) for own in points))
        return replace(
            record, deals=record.deals[:deals], match_length=deals, result=result
        ), self._seat

    def save(self) -> None:
        """Add the game to the record file, unless it is there or the person has not moved."""
        if self._unsaved:
            self.keeper.add(self._recorder.record())
        self._unsaved = False

    @property
    def results(self) -> Scores:
        return Scores(
            self.names, self.scores, self.rules, self.deals, self.setup.win_by, for_you=True
        )

    @property
    def view(self) -> View:
        return self._deal_end or self._game.view(self._seat)

    @property
    def deal_over(self) -> bool:
        return self._deal_end is not None

    @property
    def deal_number(self) -> int:
        """The deal in `view`, from 1."""
        return len(self.scores) + (not self.deal_over)

    @property
    def over(self) -> bool:
        return self._game.done

    def _begin(self) -> None:
        self._recorder = Recorder(self._game, self._agent_names)
        self._episode_key = agent_seeds(self._agent_key, np.array([self._decisions])).view(
            np.uint64
        )
        self._unsaved = False
        self._deal_end = None
        self.scores: list[tuple[int, ...]] = []
        """Each finished deal's points."""
        self._let_opponents_move()

    def _view_to_move(self) -> View:
        view = self.view
        if not view.legal:
            raise InputError("It is not your turn.")
        return view

    def _let_opponents_move(self) -> None:
        while self._deal_end is None and (mover := self._game.mover) in self._agents:
            self._apply(self._ask(mover))

    def _ask(self, mover: int) -> Card:
        array = GameArray.of([self._game])
        seeds = agent_seeds(self._agent_key, np.array([self._decisions]))
        episodes = episode_ids(self._episode_key, array.mover)
        try:
            return Card(ask(self._agents[mover], array, array.all_rows, seeds, episodes)[0])
        except AgentFailure as failure:
            name = self._agent_names[mover]
            raise InputError(f"{name} failed to move. {failure.reason}") from failure

    def _apply(self, card: Card) -> None:
        # A match replaces a deal the moment it ends, so its end is seen in a copy that stops.
        stopping = self._game.clone()
        stopping.apply(card, stop_at_deal_end=True)
        self._game.apply(card)
        self._recorder.note(card)
        self._decisions += 1
        if stopping.done:
            self._deal_end = stopping.view(self._seat)
            self.scores.append(self._deal_end.points)
        if self.over:
            self.save()

    def _display_names(self) -> tuple[str, ...]:
        """Names from the person on, with the seat's number where agents share a name."""
        short = short_names(map(printable, self._agent_names), LONGEST_NAME)
        names = [short[printable(name)] for name in self._agent_names]
        seats = [(self._seat + after) % len(names) for after in range(1, len(names))]
        shared = {name for name in names if names.count(name) > 1}
        return ("You", *(f"{names[s]} #{s}" if names[s] in shared else names[s] for s in seats))


def _why_not(view: View, card: Card) -> str:
    if view.pending is not None:
        return f"{face(view.pending)} takes {faces(view.legal, ' or ')}, not {face(card)}."
    if card in view.hand:
        return f"Under these rules you must capture. Play {faces(view.legal, ' or ')}."
    return f"{face(card)} is not in your hand. Play one of {faces(view.legal)}."
