"""`play`: a person against agents, in the terminal or the browser."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.rules import RulesLike, resolve_rules

from ...extras import require_extra
from ...players.factory import default_agent
from ...players.specs import AgentLike, game_of, parse_spec
from ..console import console
from .session import Session, Setup
from .terminal import play_in_terminal

DEFAULT_PORT = 8010


def play(
    against: AgentLike | Sequence[AgentLike] = (),
    *,
    players: int | None = None,
    rules: RulesLike | None = None,
    deals: int = 1,
    win_by: str = "points",
    seat: int = 0,
    seed: int | None = None,
    record: str | os.PathLike[str] | None = None,
    web: bool = False,
    port: int | None = None,
) -> dict[str, Any]:
    """Play against one agent in all other seats, or a list with one for each.

    Returns the last game's `points` in each finished deal, yours first, and the games `recorded`.
    """
    agents: Any = against if isinstance(against, list | tuple) else [against]
    specs = list(map(parse_spec, agents))
    players, rules = game_of(specs, players, rules)
    rules, others = resolve_rules(rules, players), players - 1
    specs = specs or [parse_spec("expert" if default_agent(rules) == "ppo" else "search")]
    if len(specs) not in (1, others):
        each = f", or {others} times: once for each other seat" if others > 1 else ""
        raise InputError(f"With {players} players give --against once{each}.")
    if web:
        require_extra("web", "--web")
        from .web import listen, serve
    elif port is not None:
        raise InputError("--port is for the browser's table. Add --web.")
    # A busy port is refused before any agent is loaded.
    with listen(DEFAULT_PORT if port is None else port) if web else nullcontext() as listener:
        with console(stderr=True).status("Dealing"):
            setup = Setup(specs * (others // len(specs)), rules, deals, win_by)
            session = Session(setup, seat, seed, record)
        if listener:
            serve(session, listener, console())
        else:
            play_in_terminal(session, console())
    session.records.flush()
    if session.records.problem:
        raise InputError(session.records.problem)
    return {"points": list(map(list, session.points)), "recorded": session.records.written}
