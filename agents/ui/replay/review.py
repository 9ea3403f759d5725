"""What an agent makes of the decisions in a game."""

import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env import Agent, Card, Game, InputError
from chinese_ten_env.core.seeding import agent_seeds, episode_ids, stream
from chinese_ten_env.sim.agents import AgentFailure, ask, failure_reason
from chinese_ten_env.sim.array import GameArray

COSTLIEST_PER_SEAT = 3
# Closer scores are equal but for rounding.
_TIE = 1e-4
# A smaller cost would read "0.0 points".
_TIE_IN_POINTS = 0.05

_EXPLANATIONS = {
    "points": "Figures are {name}'s estimates in points; a move's cost is how far it falls short "
    "of the best card. Where they come from sampling, small gaps may be noise.",
    "probability": "Figures are the chances that {name} plays each card. The costliest moves are "
    "those it finds least likely beside its favourite; that is no measure in points.",
    "score": "Figures are {name}'s scores, on its own scale and not in points. The costliest "
    "moves are those it scores furthest below its best card.",
    "choice": "{name} gives no preferences, so only its own choice is shown.",
}
_LEGENDS = {
    "points": "figures: estimated points",
    "probability": "figures: chances of playing each card",
    "score": "figures: the agent's own scores, not points",
}


@dataclass(frozen=True)
class Opinion:
    """An agent's view of one decision."""

    labels: dict[Card, str]
    """The figure for each legal card, best first; without preferences, only its choice."""
    shares: dict[Card, float]
    """The same from 0 to 1, for bars."""
    best: Card
    loss: float
    verdict: str
    legend: str = ""
    costly: bool = False


@dataclass(frozen=True)
class Review:
    explanation: str
    opinions: tuple[Opinion, ...]


def review(
    agent: Agent, name: str, decisions: Sequence[tuple[int, Game, Card]], seed: int
) -> Review:
    """Judge each (move number, game, card chosen), from what the mover could see."""
    if not decisions:
        return Review(f"There is no decision for {name} to judge.", ())
    numbers, games, cards = zip(*decisions, strict=True)
    array = GameArray.of(games)
    seeds = agent_seeds(stream(seed, "replay", np.zeros(len(games), np.int64)), np.array(numbers))
    if not hasattr(agent, "preferences"):
        episodes = episode_ids(stream(seed, "replay", np.ones(len(games), np.int64)), array.mover)
        try:
            choices = ask(agent, array, array.all_rows, seeds, episodes)
        except AgentFailure as failure:
            raise InputError(f"{name} failed. {failure.reason}") from failure
        opinions = [_from_choice(name, *row) for row in zip(choices, cards, strict=True)]
        return Review(_EXPLANATIONS["choice"].format(name=name), tuple(opinions))

    scores = _preferences(agent, name, *array.observe(array.all_rows), seeds)
    unit = _unit(agent, scores)
    rows = zip(scores, cards, games, strict=True)
    opinions = [_from_scores(name, unit, *row) for row in rows]
    by_loss = sorted(range(len(opinions)), key=lambda row: -opinions[row].loss)
    for seat in range(games[0].players):
        losing = [row for row in by_loss if games[row].mover == seat and opinions[row].loss]
        for row in losing[:COSTLIEST_PER_SEAT]:
            opinions[row] = replace(opinions[row], costly=True)
    return Review(_EXPLANATIONS[unit].format(name=name), tuple(opinions))


def _preferences(
    agent: Any, name: str, observations: Any, masks: Any, seeds: Any
) -> NDArray[np.float64]:
    extra = {"seeds": seeds} if "seeds" in inspect.signature(agent.preferences).parameters else {}
    try:
        scores = np.asarray(agent.preferences(observations, masks.copy(), **extra), np.float64)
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


def _unit(agent: Agent, scores: NDArray[np.float64]) -> str:
    if getattr(agent, "preference_unit", None) == "points":
        return "points"
    sum_to_one = np.allclose(np.logaddexp.reduce(scores, axis=1), 0, atol=1e-3)
    return "probability" if sum_to_one else "score"


def _from_choice(name: str, choice: int, chosen: Card) -> Opinion:
    best = Card(choice)
    verdict = f"{name} agrees." if best == chosen else f"{name} would choose {best}."
    return Opinion({best: "choice"}, {best: 1.0}, best, 0.0, verdict)


def _from_scores(name: str, unit: str, row: Any, chosen: Card, game: Game) -> Opinion:
    ranked = sorted(game.legal_actions(), key=lambda card: -row[card])
    scores = {card: float(row[card]) for card in ranked}
    best, top = ranked[0], scores[ranked[0]]
    if unit == "probability":
        shares = {card: math.exp(score) for card, score in scores.items()}
        labels = {card: f"{share:.0%}" for card, share in shares.items()}
    else:
        span = top - min(filter(math.isfinite, scores.values())) or 1.0
        shares = {card: max(1 - (top - score) / span, 0.0) for card, score in scores.items()}
        labels = {card: f"{round(score, 1) + 0.0:+.1f}" for card, score in scores.items()}

    loss = top - scores[chosen]
    if loss < (_TIE_IN_POINTS if unit == "points" else _TIE):
        verdict = "It is the only legal card." if len(ranked) == 1 else f"{name} agrees."
        return Opinion(labels, shares, chosen, 0.0, verdict, _LEGENDS[unit])
    if unit == "points":
        gap = f"by {loss:.1f} points"
    else:
        gap = f"{labels[best]} against {labels[chosen]}"
    return Opinion(labels, shares, best, loss, f"{name} prefers {best}, {gap}.", _LEGENDS[unit])
