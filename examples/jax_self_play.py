"""Self-play that never leaves the device: PPO in JAX, on `ArrayGame`, with a network over ranks.

    pip install ".[jax]"
    python examples/jax_self_play.py --minutes 10 --out runs/jax.onnx
    chinese-ten evaluate runs/jax.onnx --against greedy

One jitted call deals, plays whole games and learns from them. It runs on a GPU if JAX has one.
The features and the network use only the Array API, so ndonnx can trace them into an ONNX graph.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import ndonnx
import numpy as np
import optax

from chinese_ten_agents import evaluate
from chinese_ten_env import observation_fields
from chinese_ten_env.arrays import ArrayGame, State

Array = Any
Weights = dict[str, Array]

OBSERVATION_SIZE = 992
COLUMNS = observation_fields(np.arange(OBSERVATION_SIZE))
"""Each field's columns in an observation."""

WIDTH = 48
BATCHES = 6
"""Gradient steps for each set of deals."""
LEARNING_RATE, MUON_RATE = 0.006, 0.02
GAE_LAMBDA, CLIP_RANGE, ENTROPY, VALUE_WEIGHT = 0.6, 0.2, 0.06, 0.5
POINTS_IN_A_REWARD = 20


class Position(NamedTuple):
    """What the network reads."""

    ranks: Array
    """[games, 13, features]"""
    values: Array
    """[games, 13, 4]: each card's points, over 10."""


class Decisions(NamedTuple):
    position: Position
    masks: Array
    cards: Array
    log_probs: Array
    values: Array


def field(xp: Any, observations: Array, name: str) -> Array:
    """One of the observation's fields, with its own shape."""
    flat = observations[:, int(COLUMNS[name].min()) : int(COLUMNS[name].max()) + 1]
    return xp.reshape(xp.astype(flat, xp.float32), (-1, *COLUMNS[name].shape))


def position_of(xp: Any, observations: Array, players: int) -> Position:
    """For each rank and its matching rank: the count, the points and the dearest card of 4 sets."""

    def number(name: str) -> Array:
        digits = field(xp, observations, name)  # In base 4, lowest first.
        return sum(digits[:, n, :] * 4.0**n for n in range(len(COLUMNS[name])))

    def by_rank(cards: Array) -> Array:
        return xp.reshape(xp.astype(cards, xp.float32), (-1, 13, 4))

    values, laid_at = by_rank(number("values")) / 10, number("laid_at")
    place = field(xp, observations, "place") @ xp.asarray(np.arange(4, dtype=np.float32)[:, None])
    is_others = (laid_at - 1) % (2.0 * players) != 2 * place
    discards = (laid_at % 2.0 == 1) & is_others & (field(xp, observations, "took") == 0)
    columns = []
    for cards in (*(field(xp, observations, n) > 0 for n in ("hand", "table", "unseen")), discards):
        count, points = xp.sum(by_rank(cards), axis=2), by_rank(cards) * values
        columns += [count / 2, xp.astype(count > 0, xp.float32)]
        columns += [xp.sum(points, axis=2) / 2, xp.max(points, axis=2)]
    own = xp.stack(columns, axis=2)
    # Ace to nine match in reverse order, and the rest match themselves.
    partners = xp.concat([xp.flip(own[:, :9, :], axis=1), own[:, 9:, :]], axis=1)
    zeros = own[:, :, :1] * 0
    matches_itself = zeros + xp.asarray(
        np.isin(range(13), [4, 9, 10, 11, 12]).astype("f4")[:, None]
    )
    progress = zeros + xp.max(laid_at, axis=1)[:, None, None] / 48
    return Position(xp.concat([own, partners, matches_itself, progress], axis=2), values)


def network(xp: Any, weights: Weights, position: Position) -> tuple[Array, Array]:
    """Logits[games, 52] and values[games], from one DeepSets block over the ranks."""

    def layer(name: str, inputs: Array) -> Array:
        return inputs @ xp.asarray(weights[name]) + xp.asarray(weights[f"{name} bias"])

    def relu(units: Array) -> Array:
        return xp.maximum(units, 0.0)

    units = relu(layer("first", position.ranks))
    units = relu(layer("own", units) + layer("pooled", xp.sum(units, axis=1) / 4)[:, None, :])
    # A card's logit is its rank's base, plus a slope times its points.
    heads = layer("policy", units)
    logits = heads[:, :, :1] + heads[:, :, 1:] * position.values
    values = layer("value", relu(layer("critic", xp.sum(units, axis=1) / 4)))
    return xp.reshape(logits, (-1, 52)), values[:, 0]


def new_weights(key: Array) -> Weights:
    shapes = dict.fromkeys(("own", "pooled", "critic"), (WIDTH, WIDTH))
    shapes |= {"first": (34, WIDTH), "policy": (WIDTH, 2), "value": (WIDTH, 1)}
    weights = {}
    for (name, shape), own_key in zip(shapes.items(), jax.random.split(key, 6), strict=True):
        scale = 1.0 if shape[1] == WIDTH else 0.05
        weights[name] = scale * jax.random.normal(own_key, shape) / shape[0] ** 0.5
        weights[f"{name} bias"] = jnp.zeros(shape[1])
    return weights


def new_optimizer() -> optax.GradientTransformation:
    """Muon for the hidden layers' matrices, and Adam for the rest."""
    hidden = optax.contrib.MuonDimensionNumbers()
    muon = optax.contrib.muon(
        MUON_RATE,
        adam_learning_rate=LEARNING_RATE,
        muon_weight_dimension_numbers=partial(
            jax.tree.map, lambda each: hidden if each.shape[1:] == (WIDTH,) else None
        ),
    )
    return optax.chain(optax.clip_by_global_norm(0.5), muon)


def policy(weights: Weights, position: Position, masks: Array) -> tuple[Array, Array]:
    """Log-probabilities over the legal cards, and the values."""
    logits, values = network(jnp, weights, position)
    return jax.nn.log_softmax(jnp.where(masks, logits, -1e9)), values


def of_cards(by_card: Array, cards: Array) -> Array:
    return jnp.take_along_axis(by_card, cards[:, None], axis=1)[:, 0]


def play(game: ArrayGame, games: int, weights: Weights, key: Array) -> tuple[Decisions, Array]:
    """Whole deals, with the network in every seat. Returns decisions and rewards, [turn, game]."""

    def turn(state: State, key: Array) -> tuple[State, tuple[Decisions, Array]]:
        observations, masks = game.observe(state)
        position = position_of(jnp, observations, game.players)
        log_probs, values = policy(weights, position, masks)
        cards = jax.random.categorical(key, log_probs)
        decisions = Decisions(position, masks, cards, of_cards(log_probs, cards), values)
        return game.step(state, cards), (decisions, game.points(state))

    # With automatic picks, every step is one turn, and all games keep in step.
    turns, players = game.rules.stock_size, game.players
    for_decks, for_turns = jax.random.split(key)
    decks = jax.random.uniform(for_decks, (games, 52)).argsort(axis=1)
    end, (decisions, points) = jax.lax.scan(
        turn, game.init(decks), jax.random.split(for_turns, turns)
    )

    # A decision's reward is what its seat's lead grows by, until that seat's next turn.
    points = jnp.concat([points, jnp.repeat(game.points(end)[None], players, axis=0)])
    leads, numbers = points - points.mean(axis=2, keepdims=True), jnp.arange(turns)
    gains = leads[numbers + players, :, numbers % players] - leads[numbers, :, numbers % players]
    return decisions, gains / POINTS_IN_A_REWARD


def advantages_of(rewards: Array, values: Array, players: int) -> Array:
    """Generalised advantage estimation, along each seat's own turns."""

    def earlier(to_come: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        reward, value = now
        advantage = reward + to_come - value
        return value + GAE_LAMBDA * advantage, advantage

    rounds = tuple(each.reshape(-1, players * each.shape[1]) for each in (rewards, values))
    _, advantages = jax.lax.scan(earlier, jnp.zeros_like(rounds[0][0]), rounds, reverse=True)
    return advantages.reshape(rewards.shape)


def loss_of(weights: Weights, old: Decisions, advantages: Array) -> tuple[Array, Array]:
    """PPO's clipped loss, and the policy's entropy."""
    log_probs, values = policy(weights, old.position, old.masks)
    ratio = jnp.exp(of_cards(log_probs, old.cards) - old.log_probs)
    scaled = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    gain = jnp.minimum(scaled * ratio, scaled * ratio.clip(1 - CLIP_RANGE, 1 + CLIP_RANGE)).mean()
    entropy = -(jnp.exp(log_probs) * log_probs).sum(axis=1).mean()
    value_loss = jnp.square(values - old.values - advantages).mean()
    return VALUE_WEIGHT * value_loss - gain - ENTROPY * entropy, entropy


def make_update(game: ArrayGame, games: int) -> Callable[..., Any]:
    optimizer = new_optimizer()

    @jax.jit
    def update(weights: Weights, memory: Any, key: Array, progress: float) -> tuple[Any, ...]:
        def descend(learner: tuple[Weights, Any], batch: tuple[Any, ...]) -> tuple[Any, Array]:
            weights, memory = learner
            gradients, entropy = jax.grad(loss_of, has_aux=True)(weights, *batch)
            changes, memory = optimizer.update(gradients, memory, weights)
            weights = jax.tree.map(lambda old, new: old + (1 - progress) * new, weights, changes)
            return (weights, memory), entropy

        def in_batches(by_turn: Array) -> Array:
            """Each batch takes some games whole. The games are random, so they need no shuffle."""
            return by_turn.swapaxes(0, 1).reshape(BATCHES, -1, *by_turn.shape[2:])

        key, for_play = jax.random.split(key)
        decisions, rewards = play(game, games, weights, for_play)
        advantages = advantages_of(rewards, decisions.values, game.players)
        batches = jax.tree.map(in_batches, (decisions, advantages))
        (weights, memory), entropies = jax.lax.scan(descend, (weights, memory), batches)
        return weights, memory, key, entropies.mean()

    return update


def export(weights: Weights, players: int, file: Path) -> None:
    """A graph from observations to logits. At a pick, it takes the match that is worth most."""
    observations = ndonnx.argument(shape=("rows", OBSERVATION_SIZE), dtype=ndonnx.uint8)
    position = position_of(ndonnx, observations, players)
    logits, _ = network(ndonnx, jax.tree.map(np.asarray, weights), position)
    is_pick = ndonnx.max(field(ndonnx, observations, "pending"), axis=1, keepdims=True) > 0
    logits = ndonnx.where(is_pick, 100 * ndonnx.reshape(position.values, (-1, 52)), logits)
    model = ndonnx.build({"observations": observations}, {"logits": logits})
    unfinished = file.with_suffix(".part")
    unfinished.write_bytes(model.SerializeToString())
    unfinished.replace(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=10, help="compiling included")
    parser.add_argument("--players", type=int, default=2, choices=(2, 3, 4))
    parser.add_argument("--games", type=int, default=128, help="deals in a batch; more on a GPU")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--deals", type=int, default=20_000, help="for the final evaluation")
    parser.add_argument("--out", type=Path, default=Path("runs/jax.onnx"))
    given = parser.parse_args()
    if given.out.exists() or given.out.suffix != ".onnx":
        parser.error(f"--out takes a new file that ends in .onnx, not {given.out}.")
    if not (given.minutes > 0 and given.games > 0 and given.deals > 1):
        parser.error("--minutes and --games must be above 0, and --deals above 1.")
    given.out.parent.mkdir(parents=True, exist_ok=True)

    game, games = ArrayGame(given.players, auto_capture=True), BATCHES * given.games
    key, for_weights = jax.random.split(jax.random.key(given.seed))
    weights, update = new_weights(for_weights), make_update(game, games)
    memory, started, steps, progress, tenths = new_optimizer().init(weights), time.time(), 0, 0.0, 0
    with suppress(KeyboardInterrupt):  # Ctrl-C keeps what has been learnt.
        while progress < 1:
            weights, memory, key, entropy = update(weights, memory, key, progress)
            entropy.block_until_ready()  # Or the clock would run ahead of the device.
            steps, seconds = steps + games * game.rules.stock_size, time.time() - started
            progress = seconds / 60 / given.minutes
            if int(10 * progress) > tenths:
                tenths, speed = int(10 * progress), steps / seconds
                print(f"{steps:,} steps, {speed:,.0f} a second, entropy {entropy:.2f}")

    export(weights, given.players, given.out)
    result = evaluate(given.out, "greedy", players=given.players, deals=given.deals)
    low, high = result["ci95"]
    print(f"{result['margin']:+.2f} ({low:+.2f} to {high:+.2f}) against greedy. To play more:")
    print(f"chinese-ten evaluate {given.out} --players {given.players}")


if __name__ == "__main__":
    main()
