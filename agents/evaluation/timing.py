"""An agent in a job: its time is added up, and a user's is announced on the clock."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from chinese_ten_env.sim.agents import Agent, Seeds, call_agent

from ..players.user import ANNOUNCE_MOVE
from .clock import MoveClock
from .pairings import Conditions


@dataclass(frozen=True)
class Announcer:
    clock: MoveClock
    conditions: Conditions
    deal_of_episode: Mapping[int, int]

    @contextmanager
    def call(self, name: str, seeds: Seeds, episodes: Seeds) -> Iterator[None]:
        """A function's moves are announced one by one. If it is interrupted, the clock runs on."""
        numbers = [self.deal_of_episode[episode] for episode in episodes.tolist()]
        deal_of_seed = dict(zip(seeds.tolist(), numbers, strict=True))
        conditions, first, last = self.conditions, min(numbers), max(numbers)

        def start(seed: int | None) -> None:
            deal = deal_of_seed.get(seed, first if first == last else None)
            deals = f"{conditions.unit} {deal}"
            if deal is None:
                deals = f"a batch from {conditions.unit} {first} to {last}"
            rows = len(numbers) if seed is None else 1
            self.clock.start(
                name, f"{deals} of seed {conditions.seed}", rows, conditions.time_limit
            )

        start(None)
        before = ANNOUNCE_MOVE.set(start)
        try:
            yield
        finally:
            ANNOUNCE_MOVE.reset(before)
        self.clock.stop()


@dataclass
class Timed:
    agent: Agent
    name: str
    entrant: int
    announcer: Announcer | None
    seconds: float = 0.0
    moves: int = 0

    def act(self, observations: Any, masks: Any, seeds: Any = None, episodes: Any = None) -> Any:
        self.moves += len(masks)
        with self.announcer.call(self.name, seeds, episodes) if self.announcer else nullcontext():
            started = time.perf_counter()
            answer = call_agent(self.agent, observations, masks, seeds, episodes)
            self.seconds += time.perf_counter() - started
        return answer
