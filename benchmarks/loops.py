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


def pgx_leduc() -> Loop:
    import jax
    import pgx
    from pgx.experimental import act_randomly, auto_reset

    jax.config.update("jax_platforms", "cpu")
    env = pgx.make("leduc_holdem")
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

    library = _named("pgx", f"jitted on the CPU, {BATCH:,} games")
    return Loop(library, "`leduc_holdem`", states.observation[0], play)
