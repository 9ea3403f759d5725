"""What each of an agent's departures from a reference gains, by the performance difference lemma.

Among copies of the reference, an agent's expected margin is the sum over its decisions of

    Q(position, its card) - Q(position, the reference's card)

where Q is its final margin if the reference plays on in every seat. The lemma's other term is the
margin with the reference in every seat, which averages 0 over the seats. Each Q is estimated
without bias by playing out the true hands on reshuffled stocks, since no player knows their order.
`playouts.gain_watcher` does the same in a kernel, for a compiled reference.

The same positions give the agent's style: how often it shows each of the `HABITS`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chinese_ten_env import Card, View
from chinese_ten_env.core.cards import DECK, partner
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.seeding import agent_seeds, episode_ids
from chinese_ten_env.sim.agents import Agent, Watcher
from chinese_ten_env.sim.array import Cards, GameArray, Rows

from ..evaluation.entrants import Entrant
from ..evaluation.jobs import Job
from ..evaluation.pairings import Conditions, Outcome
from ..global_rngs import seed_global_rngs, seeded_global_rngs
from ..kernels.scripts import GREEDY, script_scores
from ..players.asking import chosen_cards, play_in_every_seat
from ..players.user import announcing_moves
from .advice.estimates import Estimate, value_cards
from .advice.position import Position

KINDS = ("which capture", "capture or discard", "which discard", "which pick")
_PICK = len(KINDS) - 1
HABITS = (
    "passes up a capture",
    "makes a smaller capture",
    "discards points",
    "leaves a dear card open",
)


class Departure(NamedTuple):
    """A decision at which the agent's card is not the reference's."""

    gain: float
    deal: int
    seat: int
    turn: int
    kind: str
    observation: Array
    card: Card
    reference_card: Card


class Findings(NamedTuple):
    """One job's results, for consecutive deals."""

    outcome: Outcome
    gains: Array
    """[deal, turn, kind], as means over the agent's seats."""
    habits: Array
    """[deal, habit, 3]: the sums of `Choices.habits`."""
    worst: list[Departure]


@dataclass(frozen=True)
class FindDepartures:
    """A job: play some deals, then play out each departure on `orders` shuffles of the stock."""

    play: Job
    orders: int
    worst_to_keep: int

    def __str__(self) -> str:
        return str(self.play)

    def __call__(self) -> Findings:
        job, conditions = self.play, self.play.conditions
        players, reference = conditions.players, job.pairing.entrants[1]
        log = _Decisions(len(job.deals) * players)
        outcome = job(log.watcher_of)
        array, rows, numbers, cards = log.finished()

        # The reference gets the agent's own seeds, so that two equal agents choose alike.
        seeds, keys = agent_seeds(job.agent_keys[rows], numbers), job.episode_keys[rows]
        with seeded_global_rngs(job.global_seed):
            make = reference.kept_copy(job.pairing.id, "playouts", job.deals)
            player, name = make(conditions.rules, job.global_seed), reference.name
            with announcing_moves(lambda seed: seed_global_rngs(seed or 0)):
                reference_cards = chosen_cards(
                    player, name, array, seeds, episode_ids(keys, array.mover)
                )
            seed_global_rngs(job.global_seed)
            departs, pairs = (
                np.flatnonzero(cards != reference_cards),
                np.stack([cards, reference_cards]),
            )
            gaps = self._gaps(player, name, array.take(departs), pairs[:, departs], keys[departs])

        choices, deals = Choices(array), rows // players
        # How many of the two cards are discards, from 0 to 2, is the index in KINDS.
        discards = 2 - np.take_along_axis(choices.captures, pairs.T, axis=1).sum(axis=1)
        kinds = np.where(choices.is_pick, _PICK, discards)
        turns = (array.games["lays"] - choices.is_pick) // 2 // players
        gains = np.zeros((len(job.deals), conditions.rules.hand_size, len(KINDS)))
        np.add.at(gains, (deals[departs], turns[departs], kinds[departs]), gaps / players)
        habits = np.zeros((len(job.deals), len(HABITS), 3), np.int32)
        np.add.at(habits, deals, choices.habits(pairs))
        worst = [
            Departure(
                gap,
                job.deals[deals[at]],
                int(array.games["mover"][at]),
                int(turns[at]) + 1,
                KINDS[kinds[at]],
                array.game(at).observe()[0],
                *map(Card, pairs[:, at]),
            )
            for gap, at in sorted(zip(gaps.tolist(), departs.tolist(), strict=True))[
                : self.worst_to_keep
            ]
            if gap < 0
        ]
        return Findings(Outcome(outcome.scores, outcome.effort), gains, habits, worst)

    def _gaps(
        self, reference: Agent, name: str, array: GameArray, pairs: Array, episode_keys: Array
    ) -> Array:
        """Q(pairs[0]) - Q(pairs[1]) in each position."""
        if not len(array.games):
            return np.zeros(0)
        rules, rng = array.rules, np.random.default_rng(self.play.global_seed)
        worlds = array.games.repeat(self.orders)
        last = rules.stock_size - bool(rules.bottom_card)  # A card that a seat has seen stays.
        for top in np.unique(worlds["lays"] // 2):
            rows = worlds["lays"] // 2 == top
            worlds["deck"][rows, top:last] = rng.permuted(worlds["deck"][rows, top:last], axis=1)
        copies = GameArray(np.tile(worlds, 2), array.setups, rules)
        movers = copies.mover
        copies.apply(copies.all_rows, pairs.repeat(self.orders))
        keys = np.tile(rng.integers(1 << 63, size=len(worlds), dtype=np.uint64), 2)
        # Reuse the game's episode keys, so that a population seats the same members.
        episodes = np.tile(episode_keys.repeat(self.orders), 2)
        play_in_every_seat(reference, name, copies, keys, episodes)
        after_own, after_reference = (
            copies.points[copies.all_rows, movers].reshape(2, -1, self.orders).mean(axis=2)
        )
        return np.asarray(after_own - after_reference)


class _Decisions:
    """Notes the agent's decisions. In game n it has seat n % players."""

    def __init__(self, games: int) -> None:
        self._made = np.zeros(games, np.int64)
        self._parts: list[tuple[Array, ...]] = []

    def watcher_of(self, array: GameArray) -> Watcher:
        self._array = array
        return self._watch

    def _watch(self, rows: Rows, cards: Cards) -> None:
        games = self._array.games[rows]
        own = games["mover"] == rows % self._array.players
        self._parts.append((games[own], rows[own], self._made[rows][own], cards[own]))
        self._made[rows] += 1

    def finished(self) -> tuple[GameArray, Rows, Array, Cards]:
        """Each decision's position, its game, its number in that game, and the card chosen."""
        games, *rest = zip(*self._parts, strict=True)
        positions = np.concatenate(games, dtype=self._array.games.dtype)
        rows, numbers, cards = map(np.concatenate, rest)
        return GameArray(positions, self._array.setups, self._array.rules), rows, numbers, cards


def dear_points(rules: CompleteRules) -> int:
    """A card is dear from this value on: the upper quartile of the cards that score."""
    scoring = [rules.values[card.name] for card in rules.deck if rules.values[card.name]]
    return int(np.quantile(scoring, 0.75, method="lower"))


class Choices:
    """What each card would do in each position, as arrays [position, card]."""

    def __init__(self, array: GameArray) -> None:
        games, ranks = array.games, np.array([card.rank for card in DECK])
        values = array.setups["values"][0].astype(np.int64)
        partners = np.array([partner(rank) for rank in ranks])

        def by_rank(cards: Array) -> Array:
            return cards.reshape(len(cards), -1, 4)

        def as_rows(bits: Array) -> Array:
            return np.asarray(bits[:, None] >> np.arange(len(DECK)) & 1 == 1)

        table, own = as_rows(games["table"]), games["hands"][array.all_rows, array.mover]
        seen = own | games["table"] | games["gone"] | games["piles"].sum(axis=1)
        matches = by_rank(table).sum(axis=2)[:, partners]
        sweeps = (matches == 3) & (partners == ranks)
        self.is_pick, self.captures = games["pending"] >= 0, matches > 0
        observations, masks = array.observe(array.all_rows)
        self._legal = (masks != 0) & ~self.is_pick[:, None]
        gains = script_scores(GREEDY, observations, masks)  # It ranks captures by their points.

        # A card is open if an unseen card matches it. A capture takes its most valuable match.
        is_open = by_rank(as_rows(~seen)).sum(axis=2)[:, partners] > 0
        is_open &= values >= dear_points(array.rules)
        open_matches = by_rank(table & is_open).sum(axis=2)[:, partners]
        removed = np.where(sweeps, open_matches, open_matches > 0)
        left_open = (table & is_open).sum(axis=1)[:, None] - removed + (is_open & ~self.captures)
        self._shows_habit = np.stack(
            [
                ~self.captures,
                self.captures & (gains < gains.max(axis=1, keepdims=True)),
                ~self.captures & (values > 0),
                left_open > 0,
            ],
            axis=1,
        )

    def habits(self, pairs: Array) -> Array:
        """[position, habit, 3]: whether the mover could both show and avoid the habit; and if so,
        whether pairs[0] shows it, and whether pairs[1] does.
        """
        legal = self._legal[:, None]
        is_choice = (
            (self._shows_habit & legal).any(axis=2) & (~self._shows_habit & legal).any(axis=2)
        )[..., None]
        made = np.take_along_axis(self._shows_habit, pairs.T[:, None], axis=2)
        return np.concatenate([is_choice, is_choice & made], axis=2)


@dataclass(frozen=True)
class MeasureCost:
    """A job: a departure's cost as `advise` measures it, from only what its player could see."""

    departure: Departure
    reference: Entrant
    conditions: Conditions
    pairing: str
    samples: int
    seed: int

    def __str__(self) -> str:
        return f"{self.reference.name} on a position of deal {self.departure.deal}."

    def __call__(self) -> Estimate:
        rules, cards = self.conditions.rules, (self.departure.card, self.departure.reference_card)
        position = Position(View(self.departure.observation), rules)
        with seeded_global_rngs(self.seed):
            agent = self.reference.kept_copy(self.pairing, "costs", range(0))(rules, self.seed)
            better, worse = value_cards(position, agent, self.samples, self.seed, cards=cards).cards
        sign = 1 if better.card == self.departure.card else -1
        return Estimate(sign * worse.gap.mean + 0.0, worse.gap.half_width)  # Never -0.0.
