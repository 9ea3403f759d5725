"""`Record`: one game as it was played, made from a `Game` and replayed as one."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.cards import DECK, Card
from ..core.errors import InputError, brief, naming, whole_number
from ..core.rules import CompleteRules
from ..core.setups import deal_deck, deal_of, deck_of, make_setup
from ..engine import calls
from ..engine.state import NOBODY
from ..sim.game import Game

MAX_NAME_LENGTH = 500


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
        game, _ = next(islice(replay(self), decision, None))
        return game

    def positions(self) -> Iterator[tuple[Game, Card]]:
        """Each decision in turn: a copy of the game before it, and the card chosen."""
        for card, (game, _) in zip(self.actions, replay(self), strict=False):
            yield game.clone(), card


class Recorder:
    """Builds the `Record` of a `Game`, from its first decision on."""

    def __init__(self, game: Game, agents: Iterable[object]) -> None:
        if game._games["lays"][0] or game._games["deals_done"][0]:
            raise InputError("This game has begun. Make the Recorder before the first move.")
        self._game = game
        self._agents = tuple(agent_names(agents, game.players))
        self._deals = [deal_of(game._games, game._setups)]
        self._actions: list[Card] = []

    def note(self, action: int) -> None:
        """Call this after each `game.apply(action)` that succeeds."""
        game = self._game
        self._actions.append(DECK[action])
        if game._games["deals_done"][0] == len(self._deals) and not game.done:
            self._deals.append(deal_of(game._games, game._setups))

    def record(self) -> Record:
        """The game so far."""
        game = self._game
        return Record(
            rules=game.rules,
            deals=tuple(self._deals),
            agents=self._agents,
            actions=tuple(self._actions),
            result=result_of(game),
            auto_capture=bool(game._setups["auto_capture"][0]),
            match_length=int(game._setups["deals"][0]),
        )


def agent_names(agents: Iterable[object], players: int) -> list[str]:
    """A name for each seat, as text that JSON can hold."""
    names = list(agents) if isinstance(agents, Iterable) and not isinstance(agents, str) else []
    if len(names) != players:
        raise InputError(f"Give a list of {players} names, one for each seat, not {brief(agents)}.")
    # A path that is not valid Unicode holds surrogates.
    return [str(name)[:MAX_NAME_LENGTH].encode(errors="replace").decode() for name in names]


def replay(record: Record, reward: str = "points") -> Iterator[tuple[Game, NDArray[np.float64]]]:
    """The game before each action and at the end, with the rewards of the move that led there.

    It is the same `Game` each time, changed in place.
    """
    options: dict[str, Any] = {"deals": record.match_length, "auto_capture": record.auto_capture}
    game = Game(record.players, record.rules, reward=reward, seed=0, **options)
    rewards, deals_done, begun = np.zeros(record.players), game._games["deals_done"], 0
    for number, card in enumerate((*record.actions, None), 1):
        if deals_done[0] == begun and not game.done:
            begun += 1
            if begun > len(record.deals):
                raise InputError(f"Deal {begun} is missing.")
            with naming(f"Deal {begun}"):
                deal_deck(game._games, game._setups, deck_of(record.deals[begun - 1], game._setups))
        if card is None:
            break
        yield game, rewards
        try:
            rewards = game.apply(card)
        except InputError as error:
            reason = "The game is already over." if game.done else error
            raise InputError(f"Action {number}: {reason}") from None
    if begun != len(record.deals):
        raise InputError(f"It has {len(record.deals)} deals, but plays {begun}.")
    if record.result and record.result.forfeit is not None and not game.done:
        rewards = rewards + game._forfeit()
    yield game, rewards


def result_of(game: Game) -> Result | None:
    """The result of a game, or None if it is not over."""
    if not game.done:
        return None
    state = game._games[0]
    if state["forfeiter"] == NOBODY:
        return Result(game.points, game.result())
    # Forfeit again in a copy, to get the penalty that the reward "points" gives.
    games, penalty = game.clone()._games, np.zeros(game.players)
    games["mover"], games["paid"] = state["forfeiter"], 0
    calls.forfeit_one(games, make_setup(game.rules, int(game._setups["deals"][0])), penalty)
    earlier = game.rules.margin(state["earlier_points"][: game.players], int(state["deals_done"]))
    return Result(game.points, tuple((earlier + penalty).tolist()), int(state["forfeiter"]))


def check(record: Record) -> None:
    """Replay `record`, and refuse it unless every move is legal and the result is its own."""
    if len(record.agents) != record.players:
        raise InputError(f"It names {len(record.agents)} agents for {record.players} players.")
    *_, (game, _) = replay(record)
    stated, found = record.result, result_of(game)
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
