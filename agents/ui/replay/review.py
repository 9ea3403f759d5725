"""What each decision in a game cost, in points."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env import Agent, Card, Game, InputError
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.seeding import agent_seeds, episode_ids, stream
from chinese_ten_env.rendering.words import face
from chinese_ten_env.sim.agents import AgentFailure, ask, failure_reason
from chinese_ten_env.sim.array import GameArray

from ...analysis.advice.quick import HINT_WORK, playouts_of, quick_advice, usual_playouts
from ...analysis.advice.wording import cost_label, reason_against
from ...kernels.playouts import RolloutPolicy
from ...players.factory import default_agent

COSTLIEST_PER_SEAT = 3
# The best of a dozen cards leads a little by luck alone, so a mark needs more than 95%.
_HALF_WIDTHS_TO_BE_SURE = 1.5
_SMALLEST_COST = 0.05  # A smaller one would read "0.0 points".
_WORK_FOR_A_GAME = 100 * HINT_WORK
_CARDS_QUOTED = 3

Decision = tuple[int, Game, Card]
"""A move's number, the game before it, and the card chosen."""


class Judge(NamedTuple):
    name: str
    playouts: RolloutPolicy | None
    """None for an agent whose own preferences are in points."""
    agent: Agent | None = None
    """One that is asked itself, since kernels can't play it."""
    agent_name: str = ""

    @classmethod
    def of(cls, agent: Agent, name: str, rules: CompleteRules) -> "Judge":
        if playouts := playouts_of(agent, rules):
            return cls(name, playouts)
        if getattr(agent, "preference_unit", None) == "points" and hasattr(agent, "preferences"):
            return cls(name, None, agent, name)
        return cls(default_agent(rules), usual_playouts(rules), agent, name)

    @property
    def explanation(self) -> str:
        if self.playouts is None:
            return (
                f"Figures are costs in points against the best card, by {self.name}'s own "
                "estimates, whose noise is unknown."
            )
        return (
            "Figures are costs in points against the best card, from what the mover could see, "
            f"with {self.name} playing on. ≈ is within the noise, and is never marked."
        )


@dataclass(frozen=True)
class Opinion:
    """Of one decision."""

    labels: dict[Card, str]
    """Each legal card's cost, best first."""
    best: Card
    cost: float
    """Of the card chosen; 0 if that is within the noise."""
    verdict: str
    costly: bool = False


def review(judge: Judge, decisions: Sequence[Decision], seed: int) -> list[Opinion]:
    if not decisions:
        return []
    numbers, games, cards = zip(*decisions, strict=True)
    seeds = agent_seeds(stream(seed, "replay", np.zeros(len(games), np.int64)), np.array(numbers))
    array = GameArray.of(games)
    if judge.playouts is None:
        rows = zip(_preferences(judge, array, seeds), games, cards, strict=True)
        opinions = [_by_estimates(judge.name, *row) for row in rows]
    else:
        remarks = _remarks(judge, array, seeds, seed) if judge.agent else [""] * len(games)
        work = min(HINT_WORK / 2, _WORK_FOR_A_GAME / len(games))
        opinions = [
            _by_playouts(judge.playouts, game, card, int(own_seed), work, remark)
            for game, card, own_seed, remark in zip(games, cards, seeds, remarks, strict=True)
        ]
    by_cost = sorted(range(len(opinions)), key=lambda row: -opinions[row].cost)
    for seat in range(games[0].players):
        losing = [row for row in by_cost if games[row].mover == seat and opinions[row].cost]
        for row in losing[:COSTLIEST_PER_SEAT]:
            opinions[row] = replace(opinions[row], costly=True)
    return opinions


def _by_playouts(
    policy: RolloutPolicy, game: Game, chosen: Card, seed: int, work: float, remark: str
) -> Opinion:
    view = game.view()
    if len(view.legal) == 1:
        return Opinion({chosen: "best"}, chosen, 0.0, "It is the only legal card.")
    advice = quick_advice(view, policy, seed, work)
    best, gap = advice.cards[0].card, advice.of(chosen).gap
    labels = {row.card: cost_label(row, row.card == best) for row in advice.cards}
    if -gap.mean > max(_HALF_WIDTHS_TO_BE_SURE * gap.half_width, _SMALLEST_COST):
        return Opinion(labels, best, -gap.mean, reason_against(view, advice, chosen) + remark)
    if labels[chosen] == "best":
        return Opinion(labels, chosen, 0.0, f"No card looks better.{remark}")
    return Opinion(labels, best, 0.0, f"It is too close to call against {face(best)}.{remark}")


def _by_estimates(name: str, points: Any, game: Game, chosen: Card) -> Opinion:
    ranked = sorted(game.legal_actions(), key=lambda card: -points[card])
    costs = {card: float(points[ranked[0]] - points[card]) for card in ranked}
    labels = {c: f"−{cost:.1f}" if cost >= _SMALLEST_COST else "best" for c, cost in costs.items()}
    if labels[chosen] == "best":
        return Opinion(labels, chosen, 0.0, f"{name} agrees.")
    verdict = f"{name} prefers {face(ranked[0])}, by {costs[chosen]:.1f} points."
    return Opinion(labels, ranked[0], costs[chosen], verdict)


def _remarks(judge: Judge, array: GameArray, seeds: Any, seed: int) -> list[str]:
    """What an agent that gives no points makes of each decision."""
    name, agent = judge.agent_name, judge.agent
    if agent and not hasattr(agent, "preferences"):
        episodes = episode_ids(stream(seed, "replay", np.ones(len(seeds), np.int64)), array.mover)
        try:
            choices = ask(agent, array, array.all_rows, seeds, episodes)
        except AgentFailure as failure:
            raise InputError(f"{name} failed. {failure.reason}") from failure
        return [f" {name} would choose {face(Card(card))}." for card in choices]
    scores = _preferences(judge, array, seeds)
    are_chances = np.allclose(np.logaddexp.reduce(scores, axis=1), 0, atol=1e-3)
    remarks = []
    for row in scores:
        cards = [c for c in np.argsort(-row, kind="stable")[:_CARDS_QUOTED] if row[c] > -np.inf]
        figures = (f"{np.exp(row[c]):.0%}" if are_chances else f"{row[c]:+z.1f}" for c in cards)
        listed = ", ".join(
            f"{face(Card(c))} {text}" for c, text in zip(cards, figures, strict=True)
        )
        remarks.append(f" {name}'s own {'chances' if are_chances else 'scores'}: {listed}.")
    return remarks


def _preferences(judge: Judge, array: GameArray, seeds: Any) -> NDArray[np.float64]:
    agent: Any = judge.agent
    observations, masks = array.observe(array.all_rows)
    extra = {"seeds": seeds} if "seeds" in inspect.signature(agent.preferences).parameters else {}
    try:
        scores = np.asarray(agent.preferences(observations, masks.copy(), **extra), np.float64)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"{judge.agent_name} failed in preferences. {failure_reason(error)}"
        ) from error
    if scores.shape == masks.shape:
        scores = np.where(masks, scores, -np.inf)
        if np.isfinite(scores.max(axis=1)).all():
            return scores
    raise InputError(
        f"{judge.agent_name} gave unusable preferences. Return scores of shape {masks.shape}, "
        "with numbers for the legal cards."
    )
