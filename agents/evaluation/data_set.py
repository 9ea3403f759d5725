"""`record_games`: games to learn from, each on a deal of its own."""

import dataclasses
import os
import warnings
from collections.abc import Sequence
from typing import Any

from chinese_ten_env.core.errors import InputError, whole_number
from chinese_ten_env.core.rules import RulesLike
from chinese_ten_env.core.seeding import DealPool
from chinese_ten_env.records import RecordWriter

from ..players.specs import AgentLike, parse_spec
from .duplicate import Progress
from .entrants import load_entrant
from .jobs import Job
from .pairings import MAX_DEALS, Conditions, Pairing
from .workers import local_workers

DATA_SET_VERSION = 1


def record_games(
    agents: AgentLike | Sequence[AgentLike],
    path: str | os.PathLike[str],
    *,
    games: int = 1000,
    players: int | None = None,
    rules: RulesLike | None = None,
    seed: int = 0,
    match: int = 1,
    win_by: str = "points",
    auto_capture: bool = False,
    time_limit: float | None = None,
    workers: int = 1,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Add games to a record file, played by one agent in every seat or by one for each seat.

    The deals go on from the number of games in the file, so none repeats. A second call on
    the same file waits for the first to end.
    """
    listed: list[Any] = list(agents) if isinstance(agents, list | tuple) else [agents]
    specs = list(map(parse_spec, listed))
    players = len(specs) if players is None and len(specs) > 1 else players
    conditions = Conditions.checked(
        specs, players, rules, seed, auto_capture, match, time_limit, win_by
    )
    conditions = dataclasses.replace(conditions, pool=DealPool.PLAY, record=True)
    if len(specs) not in (1, players := conditions.players):
        raise InputError(f"Give one agent for all seats, or {players}: one for each.")
    games = whole_number("games", games, 1, MAX_DEALS)
    entrants = tuple(load_entrant(spec, conditions.rules) for spec in specs)
    pairing = Pairing(entrants, (tuple(seat % len(specs) for seat in range(players)),))

    if len(specs) == 1 and not entrants[0].can_be_copied:
        warnings.warn(
            f"{specs[0].name} can't be copied, so one object plays every seat and sees every hand. "
            "Give it as file.py:name, or give an object for each seat.",
            stacklevel=2,
        )
    writer = RecordWriter(path)
    with (
        writer.next_deal() as first,
        local_workers(workers, conditions.needs_killing(entrants)) as pool,
    ):
        parts = pairing.split(range(first, first + games))
        for job, outcome in pool.in_order(Job(pairing, conditions, deals) for deals in parts):
            writer.append(outcome.records)
            if progress:
                progress((job.deals.stop - first) / games)
    return {
        "version": DATA_SET_VERSION,
        "path": os.fspath(path),
        "games": games,
        "earlier_games": first,
    }
