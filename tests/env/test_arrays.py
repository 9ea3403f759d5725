"""`ArrayGame` agrees with the engine, byte for byte, in every array library."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from chinese_ten_env import Card, Game, InputError, Rules
from chinese_ten_env.arrays import ArrayGame

from ..reference import CARDS, must_deal_again
from .support import (
    EVERY_HOUSE_RULE,
    Variant,
    arranged_deal,
    dealt_cards,
    every_variant,
    names,
    plain,
    standard,
)

LIBRARIES = {"numpy": np.asarray, "torch": torch.asarray, "jax": jnp.asarray}


def deck_of(deal):
    return [Card(c) for part in (*deal["hands"], deal["table"], deal["stock"]) for c in part]


def engine_trace(games, rng, illegal=0.0):
    """Random actions[step, game], and what the engine shows before each and at the end."""
    actions, shown, rewards = [], [], np.zeros((len(games), games[0].players), np.float32)
    while True:
        seat = len(actions) % games[0].players
        views = [(*game.observe(), *game.observe(seat)) for game in games]
        points = np.array([game.points for game in games], np.int32)
        shown.append([*map(np.stack, zip(*views, strict=True)), points, rewards.copy()])
        if all(game.done for game in games):
            return np.array(actions, np.int32), shown
        actions.append([])
        for row, game in enumerate(games):
            is_wild = game.done or rng.random() < illegal
            card = rng.choice([-1, 52, 256, *range(52)] if is_wild else game.legal_actions())
            actions[-1].append(card)
            if not game.done:
                rewards[row] = game.apply(card) if card in game.legal_actions() else game._forfeit()


def show(game, state, seat):
    return *game.observe(state), *game.observe(state, seat), game.points(state), game.rewards(state)


def assert_agreement(games, auto_capture, libraries, seed=0, illegal=0.0):
    game = ArrayGame(games[0].players, games[0].rules, auto_capture)
    decks = np.array([deck_of(dealt_cards(each)) for each in games])
    actions, expected = engine_trace(games, np.random.default_rng(seed), illegal)
    for library in libraries:
        convert, compiled = LIBRARIES[library], jax.jit if library == "jax" else lambda f: f
        step = compiled(lambda s, cards, seat: (game.step(s, cards), show(game, s, seat)))
        state = compiled(game.init)(convert(decks))
        for number, (cards, shown) in enumerate(zip([*actions, actions[0]], expected, strict=True)):
            state, found = step(state, convert(cards), number % game.players)
            assert plain(list(map(np.asarray, found[:-1]))) == plain(shown[:-1]), library
            np.testing.assert_allclose(np.asarray(found[-1]), shown[-1], atol=1e-4)


def games_of(variant, auto_capture, count, seed=0):
    options = {"auto_capture": auto_capture}
    return [Game(variant.players, variant.rules, seed=seed + n, **options) for n in range(count)]


def rare_openings(players, rules, auto_capture):
    """Sweeps, the dealer's four, four sevens, and both red fives."""
    starts = [("KC KD KH KS", ""), ("5C 5D 5H 5S", ""), ("7C 7D 7H 7S", "3D"), ("5C 5D 5S", "5H")]
    starts += [("QC QD QH", "QS"), ("5D 5C", "5H"), ("5H 5S", "5C"), ("2C 2D 2S", "8H")]
    deals = [arranged_deal(players, table=t, stock=s, seed=n) for n, (t, s) in enumerate(starts)]
    return [Game(players, rules, deal=deal, auto_capture=auto_capture) for deal in deals]


@every_variant
@pytest.mark.parametrize("auto_capture", [False, True])
def test_every_preset_and_house_rule(variant, auto_capture):
    assert_agreement(games_of(variant, auto_capture, 8), auto_capture, ["numpy", "torch"])


@pytest.mark.slow
@every_variant
@pytest.mark.parametrize("auto_capture", [False, True])
def test_every_preset_and_house_rule_in_jax_too(variant, auto_capture):
    games = games_of(variant, auto_capture, 60)
    assert_agreement(games, auto_capture, LIBRARIES, illegal=0.005)


@pytest.mark.parametrize(("players", "auto_capture"), [(2, False), (4, True)])
def test_rare_openings_and_illegal_actions(players, auto_capture):
    house_rules = EVERY_HOUSE_RULE | {"redeal": False, "dealer_leads": auto_capture}
    variant = standard(players, **house_rules | {"values": {"5C": 9}})
    games = rare_openings(players, variant.rules, auto_capture) + games_of(
        variant, auto_capture, 24
    )
    assert_agreement(games, auto_capture, LIBRARIES, illegal=0.01)


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(
    players=st.integers(2, 4),
    switches=st.fixed_dictionaries(
        dict.fromkeys(["must_capture", "bottom_card", "dealer_leads", "redeal"], st.booleans())
    ),
    values=st.dictionaries(st.sampled_from(CARDS), st.integers(0, 255)),
    bonus=st.integers(0, 255),
    auto_capture=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_any_house_rules(players, switches, values, bonus, auto_capture, seed):
    variant = standard(players, values=values, red_five_bonus=bonus, **switches)
    games = games_of(variant, auto_capture, 4, seed)
    assert_agreement(games, auto_capture, ["numpy", "torch"], seed, illegal=0.01)


def test_whole_deals_run_under_scan_and_vmap_with_no_transfer():
    game = ArrayGame(3, "short", auto_capture=True)

    def play(deck, scan):
        def turn(state, _):
            return game.step(state, game.observe(state)[1].argmax(-1)), None

        return game.points(scan(turn, game.init(deck), length=6)[0])

    def loop(turn, state, length):
        for _ in range(length):
            state, _ = turn(state, None)
        return state, None

    # A short deck skips the cards that it lacks.
    decks = np.random.default_rng(0).permuted(np.tile(np.arange(52), (8, 1)), axis=1)
    expected = play(decks[np.isin(decks, game.rules.deck)].reshape(8, -1), loop)
    assert (expected.sum(axis=1) == game.rules.total).all()
    compiled = jax.jit(jax.vmap(lambda deck: play(deck, jax.lax.scan))).lower(decks).compile()
    on_device = jnp.asarray(decks)
    with jax.transfer_guard("disallow"):
        points = compiled(on_device)
    assert (points == expected).all()
    assert (
        torch.vmap(lambda deck: play(deck, loop))(torch.asarray(decks)).numpy() == expected
    ).all()
    # The device "meta" holds no numbers, so reading one would fail.
    assert play(torch.asarray(decks, device="meta"), loop).shape == expected.shape


def test_a_deck_that_is_to_be_dealt_again_is_never_played():
    variant = Variant("main-merah", 2, {})
    game = ArrayGame(2, variant.rules)
    decks = np.random.default_rng(0).permuted(np.tile(np.arange(52), (200, 1)), axis=1)
    playable = game.is_playable(decks)
    assert playable.tolist() == [not must_deal_again(names(deck[20:32])) for deck in decks]
    with pytest.raises(InputError, match="is_playable"):
        game.init(decks)
    state = game.init(torch.asarray(decks))
    assert (game.done(state).numpy() == ~playable).all()
    assert not game.rewards(game.step(state, torch.zeros(200, dtype=int)))[~playable].any()


@pytest.mark.parametrize(
    ("decks", "complaint"),
    [
        (np.zeros((1, 52), int), "lacks or repeats"),
        (np.arange(1, 53), "lacks or repeats"),
        (np.arange(52.0), "whole numbers"),
        (np.arange(51), r"shape \[games, 52\]"),
        (list(range(52)), "not a list"),
    ],
)
def test_bad_decks_are_refused(decks, complaint):
    with pytest.raises(InputError, match=complaint):
        ArrayGame(rules=Rules()).init(decks)


def test_actions_of_another_shape_are_refused():
    game = ArrayGame()
    with pytest.raises(InputError, match=r"shape \(1,\), not int64 of shape \(1, 1\)"):
        game.step(game.init(np.arange(52)[None]), np.zeros((1, 1), np.int64))
