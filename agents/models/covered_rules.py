"""The range of rules that `other_rules` trains a network for, and random rules from that range."""

import numpy as np

from chinese_ten_env.core.cards import DECK, DECK_SIZE, RANKS
from chinese_ten_env.core.rules import (
    MAX_VALUE,
    PRESETS,
    SAFE_TABLE_SIZE,
    CompleteRules,
    resolve_rules,
)
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.engine.layout import MAX_TABLE_SIZE
from chinese_ten_env.engine.state import Array

MOST_FOR_A_CARD, MOST_FOR_THE_BONUS = 0.4, 0.25
"""As shares of the deck's points."""

_DRAWN_RULE_SETS, _SHARE_OF_PRESETS = 500, 0.3
_RANK = np.array([card.rank for card in DECK])
_IS_RED = np.array([card.is_red for card in DECK])


def beyond_cover(rules: CompleteRules) -> str | None:
    """What puts these rules outside the range, if anything does."""
    if rules.is_short:
        return "a short deck"
    if max(rules.values.values()) > MOST_FOR_A_CARD * rules.total:
        return f"a card worth over {MOST_FOR_A_CARD:.0%} of the deck"
    if rules.red_five_bonus > MOST_FOR_THE_BONUS * rules.total:
        return f"a red-five bonus over {MOST_FOR_THE_BONUS:.0%} of the deck"
    return None


def mixed_setups(own: Array, deals: int, share: float, rng: np.random.Generator) -> Array:
    """A setup for each deal: drawn ones for `share` of them, and `own` for the rest."""
    others = draw_setups(int(own["players"][0]), _DRAWN_RULE_SETS, rng)
    others["reward"] = own["reward"]
    setups, count = own.repeat(deals), round(share * deals)
    setups[rng.permutation(deals)[:count]] = rng.choice(others, count)
    return setups


def draw_setups(players: int, size: int, rng: np.random.Generator) -> Array:
    """Full-deck presets, and house rules on top of them."""
    named = [resolve_rules(name, players) for name in PRESETS if players in PRESETS[name]]
    presets = np.concatenate([make_setup(r, auto_capture=True) for r in named if not r.is_short])
    setups = rng.choice(presets, size)
    changed = setups[round(_SHARE_OF_PRESETS * size) :]

    def some(share: float) -> Array:
        return rng.random(len(changed)) < share

    values = _draw_values(changed["values"], rng)
    fits = (values.max(axis=1) <= MOST_FOR_A_CARD * values.sum(axis=1)) & values.any(axis=1)
    changed["values"][fits] = values[fits]
    changed["total"] = changed["values"].sum(axis=1)
    bonus = MOST_FOR_THE_BONUS * changed["total"] * rng.random(len(changed)) ** 2
    changed["red_five_bonus"] = np.where(some(0.3), np.minimum(bonus, MAX_VALUE), 0)
    for switch, share in (("must_capture", 0.35), ("bottom_card", 0.25), ("redeal", 0.1)):
        changed[switch] ^= some(share)

    smallest, largest = -((MAX_TABLE_SIZE - DECK_SIZE) // (2 * players)), DECK_SIZE // (2 * players)
    resized = some(0.35)
    changed["hand_size"][resized] = rng.integers(smallest, largest + 1, resized.sum())
    changed["redeal"] |= DECK_SIZE - 2 * players * changed["hand_size"] > SAFE_TABLE_SIZE
    return setups


def _draw_values(usual: Array, rng: np.random.Generator) -> Array:
    """Values[set, card], changed as house rules do: by suit, by rank, and for single cards."""
    sets = len(usual)

    def some(share: float | Array, cards: int = 1) -> Array:
        return rng.random((sets, cards)) < share

    def by_rank(numbers: Array) -> Array:
        return np.broadcast_to(numbers, (sets, len(RANKS)))[:, _RANK]

    ladder = np.minimum(_RANK + 1, rng.choice([10, 10, 13], (sets, 1)))
    ladder = np.where(some(0.5) & (_RANK == 0), rng.choice([10, 15, 20, 30], (sets, 1)), ladder)
    ladder = np.where(some(0.2), 5, ladder)
    ladder = np.where(some(0.3), by_rank(rng.integers(0, 16, (sets, len(RANKS)))), ladder)
    suits = rng.choice([0, 0, 1, 1, 1, 2], (sets, 4))[:, np.arange(DECK_SIZE) % 4]
    suits = np.where(some(0.6), some(0.25) | (some(0.5) == _IS_RED), suits)
    values = np.where(some(0.4), ladder * suits, usual)

    prizes = by_rank(rng.choice([0, 5, 10, 15, 20, 25, 30], (sets, len(RANKS))))
    ranks = some(0.3) & by_rank(some(0.15, len(RANKS))) & (some(0.5) | (values > 0))
    values = np.where(ranks, prizes, values)
    singles = some(0.45) & some(np.where(_RANK == 0, 0.2, 0.03), DECK_SIZE)
    values = np.where(singles, 150 * rng.random(values.shape) ** 4 + 5, values)
    values = np.where(some(0.04), rng.exponential(5, values.shape), values)
    return np.asarray(values, np.int64)
