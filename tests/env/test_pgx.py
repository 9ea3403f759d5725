import jax
import jax.numpy as jnp
import numpy as np
import pgx
import pytest
from pgx.experimental import act_randomly, auto_reset

from chinese_ten_env import View
from chinese_ten_env.pgx import ChineseTen


@pytest.mark.parametrize(
    "game",
    [
        (2, "standard"),
        *(pytest.param(g, marks=pytest.mark.slow) for g in [(3, "short"), (4, "taiwan")]),
    ],
    ids=str,
)
def test_it_passes_the_api_test(game):
    env = ChineseTen(*game)
    pgx.api_test(env, 2)
    assert env.id not in pgx.available_envs()  # Or a loop over those would fail to make it.


@pytest.mark.slow
def test_under_auto_reset_each_player_gets_the_margin_of_its_own_seat():
    env, games = ChineseTen(3, "main-merah", auto_capture=True), 300
    keys = jax.random.split(jax.random.key(0), games)
    step = jax.jit(jax.vmap(auto_reset(env.step, env.init)))
    state = first = jax.jit(jax.vmap(env.init))(keys)
    assert not state.terminated.any()
    assert np.bincount(first.current_player).min() > 70
    assert len(np.unique(first.observation, axis=0)) == games
    for turn in range(21):
        before, actions = state, act_randomly(keys[turn], state.legal_action_mask)
        assert (state.current_player == (first.current_player + turn) % 3).all()
        assert View(np.asarray(state.observation[0])).legal == tuple(
            np.flatnonzero(state.legal_action_mask[0])
        )
        state = step(state, actions, jax.random.split(keys[turn], games))
        assert (state.terminated == (turn == 20)).all()
    ended = env.game.step(jax.tree.map(np.asarray, before._game), np.asarray(actions))
    players = (np.asarray(first.current_player)[:, None] + np.arange(3)) % 3
    assert (np.take_along_axis(state.rewards, players, axis=1) == env.game.points(ended) - 70).all()
    assert (state._game.lays == 0).all()

    # A card of another hand, and numbers that are no card.
    illegal = jnp.argmin(first.legal_action_mask, axis=1).at[:2].set(jnp.array([-1, 52]))
    state = step(first, illegal, keys)
    assert state.terminated.all()
    assert (np.take_along_axis(state.rewards, players, axis=1) == np.array([-70, 35, 35])).all()


def test_every_card_is_as_likely_in_every_position():
    decks = jax.jit(jax.vmap(ChineseTen()._shuffled))(jax.random.split(jax.random.key(1), 10_400))
    counts = (np.asarray(decks)[..., None] == np.arange(52)).sum(axis=0)
    assert counts.std() == pytest.approx(200**0.5, rel=0.08)
