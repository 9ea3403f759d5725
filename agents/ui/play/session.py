"""`Session`: a person's games against agents, for both the terminal and the browser."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chinese_ten_env import Card, Game, InputError, View
from chinese_ten_env.core.errors import whole_number
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.seeding import agent_seeds, checked_seed, episode_ids, stream
from chinese_ten_env.core.setups import checked_win_by
from chinese_ten_env.records import Record, Recorder, RecordWriter
from chinese_ten_env.rendering.words import face, faces
from chinese_ten_env.sim.agents import AgentFailure, Seeds, ask
from chinese_ten_env.sim.array import GameArray

from ...analysis.advice.estimates import Advice, quick_advice
from ...players.factory import make_agent
from ...players.guide import default_guide
from ...players.specs import AgentSpec
from ...text import printable
from ..table import Scores, seat_names


class OpponentFailed(InputError):
    """The message may name the opponent's cards, and the game may have moved on."""


class Setup(NamedTuple):
    """What a new game may change."""

    against: Sequence[AgentSpec]
    """One for each other seat."""
    rules: CompleteRules
    deals: int = 1
    win_by: str = "points"


class RecordQueue:
    """A game that can't be written waits, and is tried again with the next one and at the end."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self._path = None if path is None else RecordWriter(path).path
        self._waiting: list[Record] = []
        self.written = 0
        self.problem: str | None = None

    def flush(self, *records: Record) -> None:
        self._waiting += records if self._path else ()
        self.problem = None
        try:
            while self._path and self._waiting:
                RecordWriter(self._path).write(self._waiting[0])
                del self._waiting[0]
                self.written += 1
        except (OSError, InputError) as error:
            cause = str(error)
            if isinstance(error, OSError):
                cause = f"Can't write {self._path}: {error.strerror}."
            self.problem = printable(f"{cause} Games not recorded: {len(self._waiting)}.")


class Session:
    """A front end gets only the person's `view` and the scores, so it can't show a hidden card.

    Seats are counted from the person, as in a `View`. After each deal the session waits for
    `next_deal`, with that deal's end in `view`.
    """

    def __init__(
        self,
        setup: Setup,
        seat: int = 0,
        seed: int | None = None,
        record: str | os.PathLike[str] | None = None,
    ) -> None:
        self._seed, self._decisions, self._setups_made = checked_seed(seed), 0, 0
        self._wanted_seat = whole_number("seat", seat, 0, setup.rules.players - 1)
        self._agent_key = stream(self._seed, "agents", np.zeros(1, np.int64))
        self._deal_end: View | None = None
        self._set_up(setup)
        self.records = RecordQueue(record)
        self._begin()

    @property
    def view(self) -> View:
        return self._deal_end or self._game.view(self._seat)

    @property
    def deal_over(self) -> bool:
        return self._deal_end is not None

    @property
    def deal_number(self) -> int:
        """The deal in `view`, from 1."""
        return len(self.points) + (not self.deal_over)

    @property
    def over(self) -> bool:
        return self._game.done

    @property
    def scores(self) -> Scores:
        _, rules, deals, win_by = self.setup
        return Scores(self.names, self.points, rules, deals, win_by, for_you=True)

    def legal_card(self, card: Card) -> Card:
        """`card`, if the person may choose it now."""
        view = self._view_to_move()
        if card in view.legal:
            return card
        choices = faces(view.legal, " or ")
        if view.pending is not None:
            raise InputError(f"{face(view.pending)} takes {choices}, not {face(card)}.")
        if card in view.hand:
            raise InputError(f"Under these rules you must capture. Play {choices}.")
        raise InputError(f"{face(card)} is not in your hand. Play one of {faces(view.legal)}.")

    def play(self, card: Card) -> None:
        """Play or pick `card`. Then the opponents move, up to the person's next decision."""
        self.legal_card(card)
        self._unsaved = True
        self._apply(card)
        self._let_opponents_move()

    def next_deal(self) -> None:
        if not self.deal_over or self.over:
            raise InputError("No deal is waiting to start.")
        self._deal_end = None
        self._let_opponents_move()

    def new_game(self, setup: Setup | None = None) -> None:
        unfinished = [self._recorder.record()] if self._unsaved else []
        if setup is None or setup == self.setup:
            self._game.reset()
        else:
            self._set_up(setup)
        self.records.flush(*unfinished)
        self._begin()

    def hint(self) -> Advice:
        return quick_advice(self._view_to_move(), default_guide(self.setup.rules))

    def finished_deals(self) -> tuple[Record, int]:
        """The record up to this deal's end, without the next deal; and the person's seat."""
        if not self.deal_over:
            raise InputError("The deal is not over yet.")
        record = self._recorder.record()
        return replace(record, deals=record.deals[: len(self.points)]), self._seat

    def save(self) -> None:
        """Add the game to the record file, unless it is there or the person has not moved."""
        if self._unsaved:
            self.records.flush(self._recorder.record())
        self._unsaved = False

    def _set_up(self, setup: Setup) -> None:
        """A setup that is refused changes nothing."""
        rules, players, seed = setup.rules, setup.rules.players, self._seed
        if self._setups_made:
            seed = int(stream(seed, "tables", np.array([self._setups_made]))[0])
        setup = setup._replace(win_by=checked_win_by(setup.win_by))
        game = Game(players, rules, deals=setup.deals, seed=seed)
        agents = [make_agent(spec, players, rules) for spec in setup.against]
        seat = min(self._wanted_seat, players - 1)
        self.setup, self._game, self._seat = setup, game, seat
        self._setups_made += 1
        self._agents = dict(zip((s for s in range(players) if s != seat), agents, strict=True))
        self._agent_names = [spec.name for spec in setup.against]
        self._agent_names.insert(seat, "human")
        names = seat_names(self._agent_names)
        self.names = ("You", *names[seat + 1 :], *names[:seat])

    def _begin(self) -> None:
        self._recorder = Recorder(self._game, self._agent_names, self.setup.win_by)
        self._episode_key, self._unsaved = self._seeds().view(np.uint64), False
        self._deal_end = None
        self.points: list[tuple[int, ...]] = []
        """Of each finished deal."""
        self._let_opponents_move()

    def _seeds(self) -> Seeds:
        return agent_seeds(self._agent_key, np.array([self._decisions]))

    def _view_to_move(self) -> View:
        if not (view := self.view).legal:
            raise InputError("It is not your turn.")
        return view

    def _let_opponents_move(self) -> None:
        while not self.deal_over and (mover := self._game.mover) in self._agents:
            array = GameArray.of([self._game])
            episodes = episode_ids(self._episode_key, array.mover)
            try:
                cards = ask(self._agents[mover], array, array.all_rows, self._seeds(), episodes)
            except AgentFailure as failure:
                name = self._agent_names[mover]
                raise OpponentFailed(f"{name} failed to move. {failure.reason}") from failure
            self._apply(Card(cards[0]))

    def _apply(self, card: Card) -> None:
        # In a match the engine deals again at once, so a copy that stops shows the deal's end.
        stopping = self._game.clone()
        stopping.apply(card, stop_at_deal_end=True)
        self._game.apply(card)
        self._recorder.note(card)
        self._decisions += 1
        if stopping.done:
            self._deal_end = stopping.view(self._seat)
            self.points.append(self._deal_end.points)
        if self.over:
            self.save()


@contextmanager
def on_hangup(act: Callable[[], object]) -> Iterator[None]:
    """Call `act`, instead of dying, when the terminal is closed or SIGTERM arrives."""
    names = ("SIGHUP", "SIGTERM") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    handled = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    received = threading.Event()

    def once(*_: object) -> None:  # A second signal must not cut the saving short.
        if not received.is_set():
            received.set()
            act()

    for number in handled:
        signal.signal(number, once)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
