"""What each move of a game cost, in points."""

import inspect
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from chinese_ten_env import Card, Game, InputError
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.seeding import agent_seeds, episode_ids, stream
from chinese_ten_env.rendering.words import face
from chinese_ten_env.sim.agents import failure_reason
from chinese_ten_env.sim.array import GameArray

from ...analysis.advice.estimates import HINT_WORK, compiled_guide, quick_advice
from ...analysis.advice.wording import cost_labels, reason_against
from ...players.asking import chosen_cards
from ...players.factory import default_agent, make_agent
from ...players.guide import NetworkGuide, default_guide
from ...players.search import SearchPlayer
from ...players.specs import AgentSpec
from ..table import LONGEST_NAME, seat_names

_MARKS_IN_A_DEAL = 3
# The best of a dozen cards leads a little by luck alone, so a mark needs more than 95%.
_HALF_WIDTHS_TO_BE_SURE = 1.5
_SMALLEST_COST = 0.05  # A smaller one would read "0.0 points".
_WORK_FOR_A_GAME = 100 * HINT_WORK
_CARDS_QUOTED = 3


class Opinion(NamedTuple):
    """Of one move. It is empty if the move was not judged."""

    labels: dict[Card, str]
    """Each legal card's cost, best first."""
    best: Card | None = None
    verdict: str = ""
    cost: float = 0.0
    """Of the card chosen; 0 unless the move is marked as costly."""


class Judge:
    """Judges by the agent's compiled playouts, or else by its own preferences in points.

    An agent with neither is only quoted, and the default playouts judge.
    """

    def __init__(self, spec: AgentSpec, rules: CompleteRules, seed: int) -> None:
        self._agent: Any = make_agent(spec, rules.players, rules, seed)
        self._name, self._seed = seat_names([spec.name], 2 * LONGEST_NAME)[0], seed
        own = compiled_guide(self._agent, rules)
        self._guide, self._is_quoted = own or default_guide(rules), own is None
        in_points = getattr(self._agent, "preference_unit", None) == "points"
        self._has_points = not own and in_points and hasattr(self._agent, "preferences")
        rollout = self._name if own else default_agent(rules)
        if own and isinstance(self._agent, SearchPlayer):
            rollout = f"{self._name}'s network" if isinstance(own, NetworkGuide) else "counter"
        method = (
            f"from what the mover could see, with {rollout} playing on. "
            "≈ means too close to call: such a cost is within the noise"
        )
        if self._has_points:
            method = f"by {self._name}'s own estimates, whose noise is unknown"
        self.explanation = (
            f"Figures are costs in points against the best card, {method}. "
            f"At most {_MARKS_IN_A_DEAL} moves of a player are marked in each deal: the costliest."
        )

    def review(self, moves: Sequence[tuple[int, Game, Card]]) -> dict[int, Opinion]:
        """Each of `moves` is its number, the game before it and the card chosen."""
        if not moves:
            return {}
        numbers, games, cards = zip(*moves, strict=True)
        keys = stream(self._seed, "replay", np.zeros(len(games), np.int64))
        array, seeds = GameArray.of(games), agent_seeds(keys, np.array(numbers))
        if self._has_points:
            opinions = [*map(self._by_estimates, games, cards, self._preferences(array, seeds))]
        else:
            quotes = self._quotes(array, seeds) if self._is_quoted else [""] * len(games)
            work = min(HINT_WORK / 2, _WORK_FOR_A_GAME / len(games))
            rows = zip(games, cards, seeds.tolist(), quotes, strict=True)
            opinions = [self._by_playouts(*row, work) for row in rows]
        marks = Counter[tuple[int | None, int]]()
        for row in sorted(range(len(opinions)), key=lambda row: -opinions[row].cost):
            seat_and_deal = games[row].mover, games[row].view().deals_done
            marks[seat_and_deal] += 1
            if marks[seat_and_deal] > _MARKS_IN_A_DEAL:
                opinions[row] = opinions[row]._replace(cost=0.0)
        return dict(zip(numbers, opinions, strict=True))

    def _by_playouts(self, game: Game, chosen: Card, seed: int, quote: str, work: float) -> Opinion:
        view = game.view()
        if len(view.legal) == 1:
            return Opinion({chosen: "best"}, chosen, "It is the only legal card.")
        advice = quick_advice(view, self._guide, seed, work)
        best, gap, labels = advice.cards[0].card, advice.of(chosen).gap, cost_labels(advice)
        if -gap.mean > max(_HALF_WIDTHS_TO_BE_SURE * gap.half_width, _SMALLEST_COST):
            return Opinion(labels, best, reason_against(view, advice, chosen) + quote, -gap.mean)
        if labels[chosen] == "best":
            return Opinion(labels, chosen, f"No card looks better.{quote}")
        return Opinion(labels, best, f"It is too close to call against {face(best)}.{quote}")

    def _by_estimates(self, game: Game, chosen: Card, points: Array) -> Opinion:
        ranked = sorted(game.legal_actions(), key=lambda card: -points[card])
        costs = {card: float(points[ranked[0]] - points[card]) for card in ranked}
        labels = {c: f"−{n:.1f}" if n >= _SMALLEST_COST else "best" for c, n in costs.items()}
        if labels[chosen] == "best":
            return Opinion(labels, chosen, f"{self._name} agrees.")
        verdict = f"{self._name} prefers {face(ranked[0])}, by {costs[chosen]:.1f} points."
        return Opinion(labels, ranked[0], verdict, costs[chosen])

    def _quotes(self, array: GameArray, seeds: Array) -> list[str]:
        """The agent's own choice at each move, or its highest preferences."""
        if not hasattr(self._agent, "preferences"):
            keys = stream(self._seed, "replay", np.ones(len(seeds), np.int64))
            episodes = episode_ids(keys, array.mover)
            choices = chosen_cards(self._agent, self._name, array, seeds, episodes)
            return [f" {self._name} would choose {face(Card(card))}." for card in choices]
        scores, kind, form = self._preferences(array, seeds), "scores", "+z.1f"
        shown, quotes = scores, []
        if np.allclose(np.logaddexp.reduce(scores, axis=1), 0, atol=1e-3):  # Log-probabilities.
            shown, kind, form = np.exp(scores), "chances", ".0%"
        for row, figures in zip(scores, shown, strict=True):
            cards = [c for c in np.argsort(-row, kind="stable")[:_CARDS_QUOTED] if row[c] > -np.inf]
            listed = ", ".join(f"{face(Card(card))} {figures[card]:{form}}" for card in cards)
            quotes.append(f" {self._name}'s own {kind}: {listed}.")
        return quotes

    def _preferences(self, array: GameArray, seeds: Array) -> Array:
        method, name = self._agent.preferences, self._name
        observations, masks = array.observe(array.all_rows)
        extra = {"seeds": seeds} if "seeds" in inspect.signature(method).parameters else {}
        try:
            scores = np.asarray(method(observations, masks.copy(), **extra), np.float64)
        except (Exception, SystemExit) as error:
            raise InputError(f"{name} failed in preferences. {failure_reason(error)}") from error
        if scores.shape == masks.shape:
            scores = np.where(masks, scores, -np.inf)
            if np.isfinite(scores.max(axis=1)).all():
                return scores
        raise InputError(
            f"{name} gave unusable preferences. Return scores of shape {masks.shape}, "
            "with numbers for the legal cards."
        )
