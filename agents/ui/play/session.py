"""`Session`: a person's games against agents, under both front ends."""

import os
from collections.abc import Sequence

import numpy as np

from chinese_ten_env import Agent, Card, Game, InputError, View
from chinese_ten_env.core.errors import whole_number
from chinese_ten_env.core.rules import RulesLike
from chinese_ten_env.core.seeding import agent_seeds, checked_seed, episode_ids, stream
from chinese_ten_env.records import Recorder, RecordWriter
from chinese_ten_env.rendering.words import face, faces
from chinese_ten_env.sim.agents import AgentFailure, ask
from chinese_ten_env.sim.array import GameArray

from ...analysis.advice.estimates import Advice, value_cards
from ...players.specs import AgentSpec, default_agent, make_agent, name_of

PERSON = "human"


class Session:
    """The game stays private: a front end gets the person's `view`, and the scores.

    Seats are counted from the person, as in a `View`. After each deal the session waits for
    `next_deal`, with that deal's end in `view`.
    """

    def __init__(
        self,
        against: Sequence[AgentSpec],
        players: int = 2,
        rules: RulesLike = "standard",
        *,
        deals: int = 1,
        seat: int = 0,
        seed: int | None = None,
        record: str | os.PathLike[str] | None = None,
        adviser: AgentSpec | None = None,
    ) -> None:
        seed = checked_seed(seed)
        self._game = Game(players, rules, deals=deals, seed=seed)
        self._agent_key = stream(seed, "agents", np.zeros(1, np.int64))
        self.rules, self.deals = self._game.rules, deals
        self._seat = whole_number("seat", seat, 0, players - 1)
        against = against or ["expert" if self.rules.name == "standard" else "search"]
        if len(against) not in (1, players - 1):
            each = f", or {players - 1} times: once for each other seat" if players > 2 else ""
            raise InputError(f"With {players} players give --against once{each}.")
        specs = list(against) * ((players - 1) // len(against))
        others = [other for other in range(players) if other != seat]
        self._agents = {
            other: make_agent(spec, players, self.rules)
            for other, spec in zip(others, specs, strict=True)
        }
        self._agent_names = [name_of(spec) for spec in specs]
        self._agent_names.insert(seat, PERSON)
        self.names = self._display_names()
        self._adviser_spec = adviser or default_agent(self.rules)
        self._adviser: Agent | None = None
        self._writer = None if record is None else RecordWriter(record)
        self._decisions = self.games_saved = 0
        self._deal_end: View | None = None
        self._begin()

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

    def new_game(self) -> None:
        self.save()
        self._game.reset()
        self._begin()

    def hint(self) -> Advice:
        """Advice from the person's view alone."""
        view = self._view_to_move()
        if self._adviser is None:
            self._adviser = make_agent(self._adviser_spec, view.players, self.rules)
        return value_cards(view, self._adviser)

    def save(self) -> None:
        """Add the game to the record file, unless it is there or the person has not moved."""
        if self._writer is not None and self._unsaved:
            self._writer.write(self._recorder.record())
            self.games_saved += 1
        self._unsaved = False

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
        names = self._agent_names
        seats = [(self._seat + after) % len(names) for after in range(1, len(names))]
        shared = {name for name in names if names.count(name) > 1}
        return ("You", *(f"{names[s]} #{s}" if names[s] in shared else names[s] for s in seats))


def _why_not(view: View, card: Card) -> str:
    if view.pending is not None:
        return f"{face(view.pending)} takes {faces(view.legal, ' or ')}, not {face(card)}."
    if card in view.hand:
        return f"Under these rules you must capture. Play {faces(view.legal, ' or ')}."
    return f"{face(card)} is not in your hand. Play one of {faces(view.legal)}."
