"""What a search gains over a network, in points and in wins, against the same opponents.

python benchmarks/search.py expert expert+par --against ppo --players 2 --deals 300 --seed 1

Each search plays every deal in every seat. Wherever it departs from the network, both cards are
played out on worlds from the true posterior, with the network in its seat and the opponents in
theirs. By the performance difference lemma those gaps add up to its gain, without the cards' luck.
"""

import argparse
import functools
import time
from dataclasses import dataclass

import numpy as np

from chinese_ten_agents import make_agent
from chinese_ten_agents.evaluation.pairings import Conditions, alone_in_each_seat
from chinese_ten_agents.evaluation.statistics import student_half_width, win_shares
from chinese_ten_agents.evaluation.workers import local_workers
from chinese_ten_agents.players.asking import as_policy
from chinese_ten_agents.players.posterior import Opponents, Posterior, SeatModel
from chinese_ten_env.core.rules import resolve_rules
from chinese_ten_env.core.seeding import agent_seeds
from chinese_ten_env.engine.state import Array
from chinese_ten_env.sim.agents import Agent, ask, play_out
from chinese_ten_env.sim.array import GameArray

WORLDS, CHAINS, MOVES = 256, 16, 16
FIGURES = ("points", "above par", "highest", "match by points", "match by deals")
agent_of = functools.cache(make_agent)


def outcomes(finished: GameArray, seat: int) -> Array:
    """[game, figure]. Wins are in percent, and a shared one counts its share."""
    margins, tally = finished.margins[:, seat], finished.games["deals_won"][:, : finished.players]
    by_points = win_shares(finished.points)[:, seat]
    wins = (np.sign(margins) + 1) / 2, by_points, by_points, win_shares(tally)[:, seat]
    return np.stack([margins, *(100 * each for each in wins)], axis=1)


@dataclass(frozen=True)
class Deal:
    """A job: one deal, or the last one of a match, for each search in each seat."""

    searches: tuple[str, ...]
    network: str
    against: str
    conditions: Conditions
    number: int

    def __call__(self) -> tuple[Array, Array]:
        """Gains[search, figure], and each search's seconds for a move."""
        players = self.conditions.players
        others = [agent_of(spec, players) for spec in (self.network, self.against)]
        games = [
            [self._play(agent_of(spec, players), others, seat) for seat in range(players)]
            for spec in self.searches
        ]
        means = np.mean(games, axis=1)
        return means[:, :-1], means[:, -1]

    def _play(self, search: Agent, others: list[Agent], seat: int) -> Array:
        rules, array = self.conditions.rules, self.conditions.deal(np.array([self.number]))
        seating, rows = np.array(alone_in_each_seat(rules.players)[seat]), array.all_rows
        gains, seconds, turn = np.zeros(len(FIGURES)), 0.0, 0
        while len(array.running()):
            seeds, mover = agent_seeds(array.games["key"], np.array([turn])), array.mover[0]
            cards = usual = ask(others[seating[mover]], array, rows, seeds)
            if mover == seat and array.games["deals_done"][0] == self.conditions.match - 1:
                started = time.thread_time()
                cards = ask(search, array, rows, seeds)
                seconds += time.thread_time() - started
            if cards[0] != usual[0]:
                rng = np.random.default_rng([self.conditions.seed, self.number, turn])
                gains += advantage(array, others, seating, np.r_[cards, usual], rng)
            array.apply(rows, cards)
            turn += 1
        return np.r_[gains, seconds / rules.hand_size]


def advantage(
    array: GameArray, agents: list[Agent], seating: Array, pair: Array, rng: np.random.Generator
) -> Array:
    """What the first card of the `pair` gains over the second."""
    rules, view = array.rules, array.game(0).view()
    model = SeatModel([(1.0, as_policy(agents[1], "The opponent", rules))], is_known=True)
    posterior = Posterior(view, Opponents(None, [model] * 3), rng, effort=0.25)
    truth = posterior.started_from_truth(array.games, CHAINS, MOVES)
    copies = GameArray(np.tile(truth.sample(WORLDS).games, 2), array.setups, rules)
    copies.apply(copies.all_rows, pair.repeat(WORLDS))
    play_out(copies, agents, np.tile(seating, (2 * WORLDS, 1)), copies.games["key"].copy())
    first, second = np.split(outcomes(copies, array.mover[0]), 2)
    return np.asarray((first - second).mean(axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("searches", nargs="+", help="later ones are also compared with the first")
    parser.add_argument("--network", default="ppo")
    parser.add_argument("--against", default="ppo")
    for name, default in ("players", 2), ("deals", 300), ("seed", 0), ("match", 1), ("workers", 2):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    rules = resolve_rules("standard", given.players)
    conditions = Conditions(rules, given.seed, auto_capture=True, match=given.match)
    shared = tuple(given.searches), given.network, given.against, conditions
    with local_workers(given.workers) as pool:
        jobs = (Deal(*shared, number) for number in range(given.deals))
        gains, seconds = map(np.array, zip(*(done for _, done in pool.in_order(jobs)), strict=True))

    def show(title: str, by_deal: Array) -> None:
        figures = zip(FIGURES, by_deal.mean(axis=0), student_half_width(by_deal), strict=True)
        shown = [f"{name} {mean:+.2f} ± {half:.2f}" for name, mean, half in figures]
        print(f"{title}: {', '.join(shown[:1] + shown[3:] if given.match > 1 else shown[:3])}")

    for index, search in enumerate(given.searches):
        pace = (
            1000 * seconds[4 * given.workers :, index].mean()
        )  # A worker compiles in its first deal.
        show(f"{search} ({pace:.0f} ms a move) over {given.network}", gains[:, index])
        if index:
            show(f"{search} over {given.searches[0]}", gains[:, index] - gains[:, 0])


if __name__ == "__main__":
    main()
