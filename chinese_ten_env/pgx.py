"""Chinese Ten as a Pgx environment, on `ArrayGame`. Only this module imports JAX."""

import os
from typing import Any, Literal

import numpy as np

try:
    import jax
    import jax.numpy as jnp
    import pgx
    from pgx._src.struct import dataclass
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "This needs the 'jax' extra. In the project's folder, run: pip install \".[jax]\""
    ) from error

from . import arrays
from .arrays import Array, ArrayGame
from .core.cards import DECK_SIZE
from .core.files import write_atomically
from .core.rules import RulesLike
from .core.view import View
from .engine.layout import OBSERVATION_SIZE
from .rendering import notebook_bundle

__all__ = ["ChineseTen", "State"]

ENV_ID: Any = "chinese_ten"

# Pgx has no registry, and its test accepts only its own games' names, so ours is added there.
# From JAX 0.10.1 on, that test's random player also fails on any single game: it draws on axis 1.
pgx.api_test.__globals__.update(
    EnvId=Literal[pgx.EnvId, "chinese_ten"],
    act_randomly=jax.jit(lambda key, masks: jax.random.categorical(key, jnp.log(masks))),
)


@dataclass
class State(pgx.State):
    _game: arrays.State
    _leader: Array
    """The player in seat 0."""

    @property
    def env_id(self) -> Any:
        return ENV_ID

    def to_svg(self, *, color_theme: Any = None, scale: float | None = None) -> str:
        """What the current player sees. Of a batch, it draws the first game."""
        view = View(np.reshape(self.observation, (-1, OBSERVATION_SIZE))[0])
        picture = notebook_bundle(view)["image/png"]
        size = f'width="{640 * (scale or 1)}" height="{480 * (scale or 1)}"'
        image = f'<image {size} href="data:image/png;base64,{picture}"/>'
        return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{image}</svg>'

    def save_svg(self, filename: str | os.PathLike[str], **options: Any) -> None:
        write_atomically(filename, self.to_svg(**options))


class ChineseTen(pgx.Env):
    """One deal. As in Pgx's games, chance decides who leads, and an illegal action ends the game.

    The rewards come at the end, as points less par.
    """

    def __init__(
        self, players: int = 2, rules: RulesLike = "standard", auto_capture: bool = False
    ) -> None:
        self.game = ArrayGame(players, rules, auto_capture)

    def _init(self, key: Array) -> State:
        for_deck, for_leader = jax.random.split(key)
        deck = self._shuffled(for_deck)
        if self.game.rules.redeal:
            deck, _ = jax.lax.while_loop(
                lambda last: ~self.game.is_playable(last[0]),
                lambda last: (self._shuffled(key := jax.random.fold_in(last[1], 1)), key),
                (deck, for_deck),
            )
        leader = jax.random.randint(for_leader, (), 0, self.num_players, jnp.int32)
        return self._state(self.game.init(deck), leader, jnp.int32(0))

    def _shuffled(self, key: Array) -> Array:
        """Each position gets the card that has its number's rank. That beats XLA's sort."""
        cards = np.array(self.game.rules.deck, np.int8)
        numbers = jax.random.bits(key, cards.shape, jnp.uint32) << 6 | cards.astype(np.uint32)
        order = (numbers[:, None] > numbers).sum(axis=1, dtype=jnp.int8)
        return order if len(cards) == DECK_SIZE else jnp.asarray(cards)[order]

    def _step(self, state: State, action: Array, key: Array | None) -> State:
        return self._state(self.game.step(state._game, action), state._leader, state._step_count)

    def _step_with_illegal_action(self, state: State, loser: Array) -> State:
        """`ArrayGame` has ended the game already. Pgx's penalty of 1 would beat most losses."""
        return state

    def _observe(self, state: State, player_id: Array) -> Array:
        return self.game.observe(state._game, (player_id - state._leader) % self.num_players)[0]

    def _state(self, game: arrays.State, leader: Array, steps: Array) -> State:
        return State(
            current_player=(leader + jnp.maximum(game.mover, 0)) % self.num_players,
            observation=jnp.zeros(OBSERVATION_SIZE, jnp.uint8),  # Pgx fills it in.
            rewards=jnp.roll(self.game.rewards(game), leader),
            terminated=self.game.done(game),
            truncated=jnp.bool_(False),
            legal_action_mask=self.game.legal(game),
            _step_count=steps,
            _game=game,
            _leader=leader,
        )

    @property
    def id(self) -> Any:
        return ENV_ID

    @property
    def version(self) -> str:
        return "v0"

    @property
    def num_players(self) -> int:
        return self.game.players
