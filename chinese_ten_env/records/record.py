"""`Record`: one game as it was played, and the way back from it to a `Game`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.cards import Card
from ..core.deals import deck_of
from ..core.errors import InputError, whole_number
from ..core.rules import CompleteRules
from ..core.setups import make_setup
from ..engine import calls
from ..engine.state import NOBODY
from ..sim.game import Game


class Result(NamedTuple):
    """How an episode ended, by seat and over all its deals."""

    points: tuple[int, ...]
    margins: tuple[float, ...]
    """What `reward="points"` paid in all: points less par, unless someone forfeited."""
    forfeit: int | None = None
    """The seat that ended the episode with an illegal card."""


@dataclass(frozen=True)
class Record:
    """A deal or a match, with every card and every decision."""

    rules: CompleteRules
    deals: tuple[Mapping[str, Any], ...] = field(repr=False, hash=False)
    """Each deal that was begun, in the form that `reset` takes."""
    agents: tuple[str, ...]
    actions: tuple[Card, ...] = field(repr=False)
    result: Result | None
    """None if the game was left unfinished."""
    auto_capture: bool = False
    match_length: int = 1
    """The deals that the episode was to have."""

    @property
    def players(self) -> int:
        return self.rules.players

    def game_at(self, decision: int) -> Game:
        """The game after `decision` actions: 0 is the first deal, `len(actions)` the end."""
        decision = whole_number("decision", decision, 0, len(self.actions))
        replay = Replay(self)
        for _ in range(decision):
            replay.step()
        if decision == len(self.actions):
            replay.finish()
        return replay.game

    def positions(self) -> Iterator[tuple[Game, Card]]:
        """Each decision in turn: a copy of the game before it, and the card chosen."""
        replay = Replay(self)
        for card in self.actions:
            yield replay.game.clone(), card
            replay.step()


class Replay:
    """Takes one `Game` through a record, dealing the recorded cards."""

    def __init__(self, record: Record, reward: str = "points") -> None:
        self._record = record
        self._steps = 0
        self.deals_begun = 0
        self.game = Game(
            record.players,
            record.rules,
            deals=record.match_length,
            reward=reward,
            auto_capture=record.auto_capture,
            seed=0,
        )
        self._deals_done = self.game._games["deals_done"]
        self._deal()

    def step(self) -> NDArray[np.float64]:
        """Apply the next action, and return each seat's reward."""
        try:
            rewards = self.game.apply(self._record.actions[self._steps])
        except InputError as error:
            reason = "The game is already over." if self.game.done else error
            raise InputError(f"Action {self._steps + 1}: {reason}") from None
        self._steps += 1
        if self._deals_done[0] == self.deals_begun and not self.game.done:
            self._deal()
        return rewards

    def finish(self) -> NDArray[np.float64]:
        """After the last action, apply any forfeit. Returns each seat's reward for it."""
        result = self._record.result
        if result and result.forfeit is not None and not self.game.done:
            return self.game._forfeit()
        return np.zeros(self.game.players)

    def _deal(self) -> None:
        games, setups = self.game._games, self.game._setups
        number = self.deals_begun + 1
        if number > len(self._record.deals):
            raise InputError(f"Deal {number} is missing.")
        try:
            deck = deck_of(self._record.deals[number - 1], setups)
        except InputError as error:
            raise InputError(f"Deal {number}: {error}") from None
        games["deck"][0, : len(deck)] = deck
        calls.deal_one(games, setups)
        self.deals_begun = number


def result_of(game: Game) -> Result | None:
    """The result of a game, or None if it is not over."""
    if not game.done:
        return None
    state = game._games[0]
    if state["forfeiter"] == NOBODY:
        return Result(game.points, game.result())
    # The engine prices the forfeit again, as if the reward had been "points".
    games, penalty = game.clone()._games, np.zeros(game.players)
    games["mover"], games["paid"] = state["forfeiter"], 0
    calls.forfeit_one(games, make_setup(game.rules, int(game._setups["deals"][0])), penalty)
    earlier = game.rules.margin(state["earlier_points"][: game.players], int(state["deals_done"]))
    return Result(game.points, tuple((earlier + penalty).tolist()), int(state["forfeiter"]))


def check(record: Record) -> None:
    """Replay `record`, and refuse it unless every move is legal and the result is its own."""
    if len(record.agents) != record.players:
        raise InputError(f"It names {len(record.agents)} agents for {record.players} players.")
    replay = Replay(record)
    for _ in record.actions:
        replay.step()
    replay.finish()
    if replay.deals_begun != len(record.deals):
        raise InputError(f"It has {len(record.deals)} deals, but plays {replay.deals_begun}.")
    stated, found = record.result, result_of(replay.game)
    if found is None and stated is not None:
        raise InputError(f"It has a result, but is not over after {len(record.actions)} actions.")
    if found is not None and (stated is None or not _same_result(stated, found)):
        forfeit = "no forfeit" if found.forfeit is None else f"a forfeit by seat {found.forfeit}"
        raise InputError(
            f"Its result is wrong: the actions give points {list(found.points)}, "
            f"margins {[round(margin, 3) for margin in found.margins]} and {forfeit}."
        )


def _same_result(stated: Result, found: Result) -> bool:
    return (
        (stated.points, stated.forfeit) == (found.points, found.forfeit)
        and len(stated.margins) == len(found.margins)
        and all(abs(a - b) < 0.01 for a, b in zip(stated.margins, found.margins, strict=True))
    )
