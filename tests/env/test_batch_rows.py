"""What a search or a learner of one's own needs of a batch."""

import numpy as np
import pytest

from chinese_ten_agents import make_agent
from chinese_ten_env import GameBatch, InputError


def test_without_autoreset_finished_games_wait():
    games, returns = GameBatch(50, 3, seed=0, autoreset=False), np.zeros((50, 3))
    lengths = np.zeros(50, int)
    for _ in range(60):
        lengths += games.mover >= 0
        rewards, done = games.step(games.observe()[1].argmax(axis=1))
        returns += rewards
    assert done.all()
    assert len(set(lengths)) > 1
    assert np.allclose(returns, [games.game(index).result() for index in range(50)])


def test_only_the_chosen_rows_move():
    games, rows = GameBatch(6, seed=0), np.array([4, 1])
    before = games.state()
    games.step(games.observe(rows=rows)[1].argmax(axis=1), rows=rows)
    assert np.flatnonzero((games.state() != before).any(axis=1)).tolist() == [1, 4]
    assert (games.state(rows=[4])[0] == games.game(4).state()).all()
    with pytest.raises(InputError, match="rows"):
        games.observe(rows=[1, 1])


@pytest.mark.parametrize("stop", [False, True])
def test_playing_out_gives_the_margins_of_playing_by_hand(stop):
    games, agents = GameBatch(5, deals=3, seed=1), [make_agent("greedy"), make_agent("counter")]
    margins = games.play_out(agents, stop_at_deal_end=stop)
    for index in range(5):
        game = games.game(index)
        while not game.done:
            observation, mask = game.observe()
            card = agents[game.mover].act(observation[None], mask[None])[0]
            game.apply(card, stop_at_deal_end=stop)
        assert game.view().deals_done == (1 if stop else 3)
        assert margins[index].tolist() == list(game.result())


def test_an_agents_illegal_card_is_named():
    class Stubborn:
        def act(self, observations, masks, seeds=None):
            return masks.argmin(axis=1)

    with pytest.raises(InputError, match="An agent failed"):
        GameBatch(2).play_out(Stubborn())
