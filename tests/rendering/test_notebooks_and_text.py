import base64
import io
import re

import numpy as np
import pytest
from PIL import Image

from chinese_ten_env import Card, Game, sample_game
from chinese_ten_env.rendering import render_game


def played(decisions, *settings, **options):
    game = Game(*settings, seed=5, **options)
    for _ in range(decisions):
        game.apply(game.legal_actions()[-1])
    return game


def picture(thing):
    png = base64.b64decode(thing._repr_mimebundle_(include=None, exclude=None)["image/png"])
    return np.array(Image.open(io.BytesIO(png)))


def test_a_notebook_draws_a_game_with_all_its_cards():
    game = played(5)
    assert np.array_equal(picture(game), render_game(game, "rgb_array"))


def test_a_view_is_drawn_and_told_without_a_hidden_card():
    game = played(9, 4, "taiwan")
    view = game.view()
    other = sample_game(view, np.random.default_rng(1))
    assert other.hands != game.hands
    assert np.array_equal(picture(view), picture(other.view()))
    assert view.text() == other.view().text()
    text = view._repr_mimebundle_()["text/plain"]
    assert set(re.findall(r"hand: (\S\S) ", text)) == {view.hand[0].name}


@pytest.mark.parametrize(
    ("players", "rules"), [(2, "standard"), (3, "main-merah"), (4, "taiwan"), (2, "short")]
)
def test_the_text_tells_every_position_of_a_match(players, rules):
    game, texts = Game(players, rules, deals=2, seed=1), []
    while not game.done:
        view = game.view()
        texts.append(text := view.text())
        offered = tuple(map(Card, text.rpartition("exactly one of: ")[2].split()))
        assert offered == view.legal
        history = text.partition("History:")[2].partition("Position:")[0]
        laid = re.findall(r"(played|flipped) (\w\w),", history)
        assert laid == [("flipped" if m.flipped else "played", m.card.name) for m in view.history]
        assert f"you: {view.points[0]} points" in text
        assert "is to move" in game.view((game.mover + 1) % players).text()
        game.apply(offered[0])
    assert len(set(texts)) == len(texts)
    assert "the game is over" in game.view().text()
    assert picture(game.view(1)).any()


def test_the_text_states_the_rules_in_force():
    standard, taiwan = Game(seed=0).view().text(), Game(4, "taiwan", seed=0).view(3)
    assert "20 for AD AH" in standard
    assert "par, 105" in standard
    assert "5D and 5H with" not in standard
    assert "gets 10 points from each other player" in taiwan.text()
    assert f"Bottom card of the stock: {taiwan.bottom}" in taiwan.text()
