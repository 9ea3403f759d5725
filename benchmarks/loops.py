"""Random legal play in each library, with an observation and the legal actions at every step.

A step is one decision by a player. Dealing, resets and choosing the action take time, but count
as no step. Each library is driven through its own quickest public calls that we know of.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import pettingzoo

import chinese_ten_env
from chinese_ten_agents import make_agent

BATCH = 1024
STEPS_OF_A_BATCH = 32
"""A little more than a deal of Chinese Ten, so that dealing is part of every timing."""


@dataclass(frozen=True)
class Loop:
    library: str
    game: str
    observation: Any
    play: Callable[[], int]
    """Plays a little, and returns the number of steps."""


def _named(distribution: str, way: str) -> str:
    return f"{distribution} {version(distribution)}, {way}"


def _aec_loop(library: str, game: str, env: Any) -> Loop:
    chance = random.Random(0).random
    env.reset(seed=0)

    def play() -> int:
        steps = 0
        env.reset()
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                legal = observation["action_mask"].nonzero()[0]
                env.step(legal[int(chance() * len(legal))])
                steps += 1
        return steps

    return Loop(library, game, env.last()[0]["observation"], play)


def our_env() -> Loop:
    return _aec_loop(_named("chinese-ten", "`env()`"), "Chinese Ten", chinese_ten_env.env())


def our_batch(size: int = BATCH, threads: int | None = None, reuse: bool = True) -> Loop:
    """With `reuse`, one call steps and observes, into the same arrays each time."""
    games = chinese_ten_env.GameBatch(size, seed=0, threads=threads)
    agent = make_agent("random")
    out = games.step_and_observe(agent.act(*games.observe())) if reuse else None

    def play() -> int:
        for _ in range(STEPS_OF_A_BATCH):
            if out:
                games.step_and_observe(agent.act(out[0], out[1]), out=out)
            else:
                observations, masks = games.observe()
                games.step(agent.act(observations, masks))
        return STEPS_OF_A_BATCH * size

    way = f"`GameBatch`, {size:,} games, {'reused' if reuse else 'new'} arrays"
    return Loop(_named("chinese-ten", way), "Chinese Ten", games.game(0).observe()[0], play)


def pettingzoo_leduc() -> Loop:
    env = pettingzoo.make("aec", "classic/leduc_holdem-v4")
    return _aec_loop(_named("pettingzoo", "AEC"), "`leduc_holdem_v4`", env)


def rlcard_leduc() -> Loop:
    import rlcard

    env = rlcard.make("leduc-holdem", {"seed": 0})
    chance = random.Random(0).random

    def play() -> int:
        steps = 0
        state, _ = env.reset()
        while not env.is_over():
            legal = list(state["legal_actions"])
            state, _ = env.step(legal[int(chance() * len(legal))])
            steps += 1
        env.get_payoffs()
        return steps

    return Loop(_named("rlcard", "`env.step`"), "`leduc-holdem`", env.reset()[0]["obs"], play)


def open_spiel_gin_rummy(reuse_buffer: bool) -> Loop:
    """`observation_tensor()` gives a new list; an observer overwrites one array in place."""
    import pyspiel
    from open_spiel.python.observation import make_observation

    game = pyspiel.load_game("gin_rummy")
    terminal = int(pyspiel.PlayerId.TERMINAL)
    observer = make_observation(game)
    observe = observer.set_from if reuse_buffer else pyspiel.State.observation_tensor
    chance = random.Random(0).random

    def play() -> int:
        steps = 0
        state = game.new_initial_state()
        while (player := state.current_player()) != terminal:
            if player >= 0:
                observe(state, player)
                steps += 1
            legal = state.legal_actions()  # In this game chance is uniform too.
            state.apply_action(legal[int(chance() * len(legal))])
        state.returns()
        return steps

    way = "one reused array" if reuse_buffer else "`observation_tensor`"
    return Loop(_named("open_spiel", way), "`gin_rummy`", observer.tensor, play)


def _random_cards(key: Any, masks: Any) -> Any:
    """With one random number for each game. Pgx's `act_randomly` draws one for each action."""
    import jax
    import jax.numpy as jnp

    legal_so_far = masks.astype(jnp.float32) @ jnp.triu(jnp.ones((52, 52)))
    chosen = jax.random.uniform(key, (len(masks), 1)) * legal_so_far[:, -1:]
    return (legal_so_far <= chosen).sum(axis=1)


def our_arrays() -> Loop:
    import jax

    from chinese_ten_env.pgx import ChineseTen

    jax.config.update("jax_platforms", "cpu")
    env = ChineseTen()
    game = env.game

    @jax.jit
    def deal(key: Any) -> tuple[Any, ...]:
        key, for_cards = jax.random.split(key)
        state = game.init(jax.vmap(env._shuffled)(jax.random.split(for_cards, BATCH)))
        return state, *game.observe(state), key

    @jax.jit
    def advance(state: Any, masks: Any, key: Any) -> tuple[Any, ...]:
        key, for_actions = jax.random.split(key)
        state = game.step(state, _random_cards(for_actions, masks))
        return state, *game.observe(state), key

    _, first, _, key = deal(jax.random.key(0))

    def play() -> int:
        nonlocal key
        state, observations, masks, key = deal(key)
        for _ in range(game.rules.stock_size):  # No deal ends sooner, so every step counts.
            state, observations, masks, key = advance(state, masks, key)
        jax.block_until_ready(observations)
        return game.rules.stock_size * BATCH

    return Loop(f"`ArrayGame`, jitted on the CPU, {BATCH:,} games", "Chinese Ten", first[0], play)


def our_pgx() -> Loop:
    from chinese_ten_env.pgx import ChineseTen

    library = f"`ChineseTen` for Pgx, jitted on the CPU, {BATCH:,} games"
    return _pgx_loop(library, "Chinese Ten", ChineseTen(), _random_cards)


def pgx_leduc() -> Loop:
    import pgx
    from pgx.experimental import act_randomly

    library = _named("pgx", f"jitted on the CPU, {BATCH:,} games")
    return _pgx_loop(library, "`leduc_holdem`", pgx.make("leduc_holdem"), act_randomly)


def _pgx_loop(library: str, game: str, env: Any, act_randomly: Callable[..., Any]) -> Loop:
    import jax
    from pgx.experimental import auto_reset

    jax.config.update("jax_platforms", "cpu")
    step = jax.vmap(auto_reset(env.step, env.init))

    @jax.jit
    def advance(states: Any, key: Any) -> tuple[Any, Any]:
        key, for_actions, for_cards = jax.random.split(key, 3)
        actions = act_randomly(for_actions, states.legal_action_mask)
        return step(states, actions, jax.random.split(for_cards, BATCH)), key

    key = jax.random.PRNGKey(0)
    states = jax.jit(jax.vmap(env.init))(jax.random.split(key, BATCH))

    def play() -> int:
        nonlocal states, key
        for _ in range(STEPS_OF_A_BATCH):
            states, key = advance(states, key)
        jax.block_until_ready(states)
        return STEPS_OF_A_BATCH * BATCH

    return Loop(library, game, states.observation[0], play)
