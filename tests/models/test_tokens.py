"""`history_tokens` tells the deal as the view does."""

import numpy as np
import pytest
import torch

from chinese_ten_agents.models import history_tokens
from chinese_ten_env import Game, GameBatch, InputError, Rules

TABLES = {seed: [card.name[0] for card in Game(seed=seed).table] for seed in range(600)}
SWEEPS = [seed for seed, ranks in TABLES.items() if 3 in map(ranks.count, "5TJQK")]


def told(view):
    """The tokens, written out from the view's history."""
    rows = []
    for lay in view.history:
        taken = 53 if len(lay.taken) > 1 else 1 + lay.taken[0] if lay.taken else 0
        points = sum(map(view.value, (lay.card, *lay.taken))) if lay.taken else 0
        rows.append([1 + lay.card, 1 + lay.seat, 1 + lay.flipped, taken, points])
    return rows[-48:]


@pytest.mark.parametrize(
    ("players", "rules"),
    [(2, "standard"), (3, "red-frog"), (4, "taiwan"), (2, Rules(hand_size=13))],
)
def test_each_laid_card_is_a_token_in_order(players, rules):
    rng, sweeps = np.random.default_rng(0), 0
    for seed in (*range(10), *SWEEPS):
        game = Game(players, rules, seed=seed)
        while not game.done:
            game.apply(rng.choice(game.view().legal))
            if game.done or rng.random() < 0.1:
                view = game.view(int(rng.integers(players)))
                tokens, rows = history_tokens(view.observation), told(view)
                assert tokens.tolist() == rows + [[0] * 5] * (48 - len(rows))
                sweeps += (tokens[:, 3] == 53).sum()
    assert sweeps or rules != "standard"


def test_it_takes_any_batch_of_observations_and_nothing_else():
    games = GameBatch(6, seed=0)
    games.step(games.observe()[1].argmax(axis=1))
    observations = games.observe()[0]
    tokens = history_tokens(torch.tensor(observations).float().reshape(2, 3, -1))
    assert tokens.any()
    assert np.array_equal(tokens, history_tokens(observations).reshape(2, 3, 48, 5))
    assert history_tokens(observations[:0]).shape == (0, 48, 5)
    with pytest.raises(InputError, match="not an observation"):
        history_tokens(observations / 8)
