"""Positions for players to be asked about."""

import numpy as np

from chinese_ten_env import Card, Game, GameBatch

CARDS = [Card(number) for number in range(52)]


def random_positions(size, players=2, rules="standard", seed=0, **options):
    """Observations and masks from all stages of random games."""
    games = GameBatch(size, players, rules, seed=seed, **options)
    rng = np.random.default_rng(seed)
    kept = [array.copy() for array in games.observe()]
    stops = rng.integers(24, size=size)
    for step in range(24):
        observations, masks = games.observe()
        kept[0][stops == step], kept[1][stops == step] = (
            observations[stops == step],
            masks[stops == step],
        )
        games.step((rng.random(masks.shape) * masks).argmax(axis=1))
    return tuple(kept)


def game_with(hand, table, players=2, rules="standard", stock=""):
    """A game whose leader holds `hand` and other low-numbered cards, with `stock` on top."""
    hand, table, top = ([Card(name) for name in cards.split()] for cards in (hand, table, stock))
    rest = [card for card in CARDS if card not in hand + table + top]
    size = 24 // players
    deck = hand + rest
    hands = [deck[seat * size : (seat + 1) * size] for seat in range(players)]
    return Game(players, rules, deal={"hands": hands, "table": table, "stock": top + deck[24:]})


def choice(agent, game, seed=0):
    observation, mask = game.observe()
    return Card(agent.act(observation[None], mask[None], [seed])[0])
