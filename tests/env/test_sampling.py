"""Games sampled from an observation fit it, are uniform, and know nothing else."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from chinese_ten_env import (
    Card,
    Game,
    InputError,
    Rules,
    observation_fields,
    sample_game,
    sample_games,
)

from ..reference import Deal, in_order
from .support import (
    EVERY_HOUSE_RULE,
    PRESETS,
    arranged_deal,
    dealt_cards,
    every_player_count,
    lowest_legal,
    names,
    plain,
    play_randomly,
    side_by_side,
    standard,
)
from .test_no_leak import actions_so_far, with_cards_moved

VARIANTS = PRESETS + [standard(players, **EVERY_HOUSE_RULE) for players in (2, 3, 4)]


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_a_sampled_game_gives_back_the_observation_and_plays_out(variant):
    players, generator = variant.players, rng()
    for step, (game, _) in enumerate(side_by_side(variant, seed=2, deals=2)):
        view = game.view(step % players)
        sample = sample_game(view.observation, generator)
        seat = (view.place + min(view.deals_done, 1)) % players
        assert plain(sample.observe(seat)) == plain(game.observe(step % players))
        hidden = [card for other in range(players) if other != seat for card in sample.hands[other]]
        bottom = [] if view.bottom is None else [view.bottom]
        assert sorted([*hidden, *sample.stock]) == sorted([*view.unseen, *bottom])
        if step % 7 == 0 or game.done:
            assert sum(play_randomly(sample).result()) == pytest.approx(0, abs=1e-9)
            assert sample.table == ()


@every_player_count
def test_equal_observations_and_seeds_give_equal_samples_whatever_the_deal(players):
    variant = standard(players, bottom_card=True)
    game, match = next(itertools.islice(side_by_side(variant, seed=0), 9, None))
    seat = players - 1
    deal = with_cards_moved(dealt_cards(game), match.deal.hidden_from(seat), random.Random(0))
    other = Game(players, variant.rules, seed=99, deal=deal)
    for card in actions_so_far(match):
        other.apply(Card(card))
    assert other.hands != game.hands

    def samples(source, seed):
        one = sample_game(source.observe(seat)[0], rng(seed))
        many = sample_games(source.view(seat), 5, rng(seed))
        states = [one.state(), *(many.game(index).state() for index in range(5))]
        one.reset()  # Nor may later deals come from the true game.
        return plain([*states, one.state()])

    assert samples(game, 0) == samples(other, 0) != samples(game, 1)


def endings_that_fit(match, seat):
    """By brute force, every (hands, stock) from which the reference replays the same history."""
    hidden, actions = match.deal.hidden_from(seat), actions_so_far(match)
    first_deal, endings = match.shuffled(), set()
    for order in itertools.permutations(hidden):
        moved = dict(zip(hidden, order, strict=True))
        hands = [[moved.get(card, card) for card in hand] for hand in first_deal["hands"]]
        stock = [moved.get(card, card) for card in first_deal["stock"]]
        deal = Deal(match.rules, first_deal | {"hands": hands, "stock": stock})
        for card in actions:
            if card not in deal.legal():
                break
            deal.act(card)
        else:
            endings.add((*(tuple(in_order(hand)) for hand in deal.hands), tuple(deal.stock)))
    return endings


def sampled_endings(game, seat, size):
    batch = sample_games(game.view(seat), size, rng())
    games = map(batch.game, range(size))
    counts = Counter((*game.hands, game.stock) for game in games)
    return {tuple(tuple(names(cards)) for cards in ending): n for ending, n in counts.items()}


def late_position(variant, seed):
    """A position with five hidden cards for some seat."""
    for game, match in side_by_side(variant, seed):
        for seat in range(variant.players):
            if len(match.deal.hidden_from(seat)) == 5:
                return game, match, seat
    raise AssertionError


@every_player_count
@pytest.mark.parametrize("house_rules", [{}, {"bottom_card": True}])
def test_samples_are_uniform_over_the_games_that_fit(players, house_rules):
    game, match, seat = late_position(standard(players, **house_rules), seed=0)
    counts = sampled_endings(game, seat, 2000)
    assert set(counts) == endings_that_fit(match, seat)
    assert chisquare(list(counts.values())).pvalue > 0.001


@every_player_count
def test_under_must_capture_samples_are_uniform_over_the_games_that_fit(players):
    narrowed = 0
    for seed in range(4):
        game, match, seat = late_position(standard(players, must_capture=True), seed)
        fitting, counts = endings_that_fit(match, seat), sampled_endings(game, seat, 1200)
        assert set(counts) == fitting
        assert len(counts) == 1 or chisquare(list(counts.values())).pvalue > 0.001
        held = {card for ending in fitting for hand in ending[:-1] for card in hand}
        narrowed += not held >= set(match.deal.hidden_from(seat))
    assert narrowed, "the rule never ruled a card out"


@every_player_count
def test_at_the_start_every_unseen_card_is_equally_likely_in_every_place(players):
    view, size = Game(players, seed=0).view(), 20_000
    games = sample_games(view, size, rng())._array.games
    for position in (0, 11, 23):
        assert chisquare(np.bincount(games["deck"][:, position])[list(view.unseen)]).pvalue > 1e-4
    for seat in range(1, players):
        held = [np.count_nonzero(games["hands"][:, seat] >> int(card) & 1) for card in view.unseen]
        assert chisquare(held).pvalue > 1e-4


def test_a_discard_under_must_capture_rules_out_the_cards_that_capture():
    deal = arranged_deal(4, hands=["2C 2D 2H 2S 4C 4D"], table="3C 9C JC QC", stock="KC")
    game = Game(4, Rules(must_capture=True), deal=deal)
    game.apply(Card("2C"))
    batch = sample_games(game.view(), 300, rng())
    held = {card.name for index in range(300) for card in batch.game(index).hands[0]}
    assert held == {card for card in names(game.view().unseen) if card[0] not in "7AJQ"}


def test_an_observation_that_no_game_fits_is_refused():
    game = Game(seed=0)
    while len(game.view().history) < 30:
        view = game.view()
        game.apply(min(view.legal, key=lambda card: len(view.matches(card))))
    observation = game.observe()[0]
    observation_fields(observation)["switches"][0] = 1
    with pytest.raises(InputError, match="No game fits"):
        sample_game(observation, rng())


def test_a_batch_of_samples_steps_to_the_margins():
    game = play_randomly(Game(3, auto_capture=True, reward="par", seed=0), moves=20)
    batch = sample_games(game.view(), 50, rng())
    singles = [batch.game(index) for index in range(50)]
    for _ in range(4):
        rewards, done = batch.step(lowest_legal(batch.observe()[1]))
        for single in singles:
            single.apply(single.legal_actions()[0])
    assert done.all()
    assert rewards.tolist() == [list(single.result()) for single in singles]


def test_samples_come_from_the_callers_generator():
    view, generator = Game(seed=0).view(), rng()
    assert sample_game(view, generator).stock != sample_game(view, generator).stock
    with pytest.raises(InputError, match="default_rng"):
        sample_game(view, 0)


def test_a_finished_game_makes_no_batch():
    with pytest.raises(InputError, match="This game is over"):
        sample_games(play_randomly(Game(seed=0)).view(), 2, rng())
