"""Sets of rules to test under, and ways to play games."""

import random
from itertools import cycle
from typing import NamedTuple

import gymnasium
import numpy as np
import pytest

from chinese_ten_env import Card, Game, Rules
from chinese_ten_env.core.setups import deal_of

from .. import reference
from ..reference import CARDS

ENV_ID = "chinese_ten/ChineseTen-v0"
REWARDS = ("points", "dense", "par", "highest")


class Variant(NamedTuple):
    preset: str
    players: int
    house_rules: dict

    def __str__(self):
        return "-".join([self.preset, str(self.players), *self.house_rules])

    @property
    def rules(self):
        return Rules(self.preset, **self.house_rules)

    @property
    def reference(self):
        return reference.ruleset(self.preset, self.players, **self.house_rules)


def standard(players, **house_rules):
    return Variant("standard", players, house_rules)


PRESETS = [
    *(Variant(preset, players, {}) for preset in ("standard", "red-frog") for players in (2, 3, 4)),
    *(Variant(preset, 4, {}) for preset in ("taiwan", "taiwan-280")),
    *(Variant("main-merah", players, {}) for players in (2, 3)),
    Variant("mini", 2, {}),
    *(Variant("short", players, {}) for players in (2, 3)),
]
_ONE_RULE_EACH = [
    {"values": {"KS": 255, "2C": 1, "AH": 0}},
    {"must_capture": True},
    {"bottom_card": True},
    {"red_five_bonus": 7},
    {"dealer_leads": True},
    {"loser_leads": True},
    {"redeal": True},
]
EVERY_HOUSE_RULE = {name: value for rule in _ONE_RULE_EACH for name, value in rule.items()}
HOUSE_RULES = [
    *(standard(players, **rule) for rule, players in zip(_ONE_RULE_EACH, cycle((2, 3, 4)))),
    *(standard(players, **EVERY_HOUSE_RULE) for players in (2, 3, 4)),
    standard(2, hand_size=13),
    standard(2, table_size=20, redeal=True),
    standard(3, table_size=16, redeal=True),
    standard(4, hand_size=4, redeal=True),
    Variant("taiwan", 4, {"bottom_card": False, "red_five_bonus": 0, "dealer_leads": False}),
    Variant("short", 2, {"ranks": "5JK", "red_five_bonus": 5, "must_capture": True}),
    standard(2, ranks="A59K", table_size=4),
    standard(4, ranks="A289TJQ", table_size=4, bottom_card=True),
    standard(3, ranks="A2346789", table_size=8, redeal=True),
]

every_variant = pytest.mark.parametrize("variant", PRESETS + HOUSE_RULES, ids=str)
every_preset = pytest.mark.parametrize("variant", PRESETS, ids=str)
every_player_count = pytest.mark.parametrize("players", [2, 3, 4])
every_reward = pytest.mark.parametrize("reward", REWARDS)


def names(cards):
    return [CARDS[card] for card in cards]


def legal_names(mask):
    return names(np.flatnonzero(mask))


def dealt_cards(game):
    """The current deal as it was dealt, in the form that `reset` takes."""
    return deal_of(game._games["deck"][0], game.rules)


def arranged_deal(players, hands=(), table="", stock="", seed=0):
    """A standard deal whose hands, table and stock start with the given cards."""
    parts = [text.split() for text in [*hands, *[""] * (players - len(hands)), table, stock]]
    rest = [card for card in CARDS if not any(card in part for part in parts)]
    random.Random(seed).shuffle(rest)
    for part, size in zip(parts, [*[24 // players] * players, 4, 24], strict=True):
        part += [rest.pop() for _ in range(size - len(part))]
    return {"hands": parts[:-2], "table": parts[-2], "stock": parts[-1]}


def side_by_side(variant, seed, deal=None, **options):
    """Play at random. Yields the engine's game and the reference's in every position."""
    rng = random.Random(seed)
    game = Game(variant.players, variant.rules, seed=seed, deal=deal, **options)
    match = reference.Match(variant.reference, lambda: dealt_cards(game), **options)
    yield game, match
    while not match.over:
        card = rng.choice(match.deal.legal())
        assert game.apply(Card(card)).tolist() == pytest.approx(match.act(card), abs=1e-9)
        yield game, match


def play_randomly(game, moves=None, seed=0):
    """Make `moves` random moves, or play to the end. Returns the game."""
    rng = random.Random(seed)
    while not game.done and moves != 0:
        game.apply(rng.choice(game.legal_actions()))
        moves = None if moves is None else moves - 1
    return game


def lowest_legal(masks):
    return np.asarray(masks).argmax(axis=-1)


def random_legal(masks, rng):
    return (masks * (1 + rng.random(np.shape(masks)))).argmax(axis=-1)


class LowestCard:
    """An opponent whose moves a test can foresee."""

    def act(self, observations, masks, seeds=None):
        return lowest_legal(masks)


def solo(**options):
    return gymnasium.make(ENV_ID, **options)


def plain(value):
    """Nested arrays, tuples and dicts as lists and dicts, which compare with ==."""
    if isinstance(value, np.ndarray) and value.dtype != object:
        return str(value.dtype), value.shape, value.tobytes()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list | np.ndarray):
        return [plain(item) for item in value]
    return value
