"""Drawing the others' hands by their likelihood, and then the kind of player who holds each."""

from typing import Any

from chinese_ten_env.engine.intrinsics import count, nth_card
from chinese_ten_env.engine.jit import kernel
from chinese_ten_env.engine.observing import unseen_cards
from chinese_ten_env.engine.rng import draw, draw_below, draw_fraction
from chinese_ten_env.engine.sampling import shuffle_stock
from chinese_ten_env.engine.state import SEATS, Array

from .kinds import KINDS, SCRIPTS
from .likelihood import Evidence, likelihood, write_odds


@kernel
def weigh_worlds(evidence: Evidence, worlds: Array, chances: Array) -> None:
    for index in range(len(worlds)):
        for seat in range(SEATS):
            if evidence.plays[seat]:
                chances[index] *= likelihood(evidence, seat, worlds[index].hands[seat])


@kernel
def walk(
    evidence: Evidence,
    setups: Array,
    chains: Array,
    swaps: int,
    key: Any,
    weights: Array,
    worlds: Array,
) -> None:
    """Move each of the `chains` in turn by so many Metropolis swaps, and note it as a world.

    `weights` is room for a number for each seat.
    """
    setup = setups[0]
    unseen = unseen_cards(chains[0], setup, chains[0].mover)
    for index in range(len(worlds)):
        game, own_key, held = chains[index % len(chains)], draw(key, index), 0
        for seat in range(setup.players):
            if seat != game.mover:
                weights[seat] = likelihood(evidence, seat, game.hands[seat])
                held |= game.hands[seat]
        for step in range(swaps * (held != 0)):
            card, seat = nth_card(held, draw_below(own_key, 3 * step + 1, count(held))), 0
            while not game.hands[seat] >> card & 1:
                seat += 1
            others = unseen & ~game.hands[seat]
            if not others:
                break
            other = nth_card(others, draw_below(own_key, 3 * step + 2, count(others)))
            pair, holder = 1 << card | 1 << other, 0
            while holder < setup.players and not game.hands[holder] >> other & 1:
                holder += 1
            ours, theirs = likelihood(evidence, seat, game.hands[seat] ^ pair), 1.0
            ratio = ours / weights[seat]
            if holder < setup.players:
                theirs = likelihood(evidence, holder, game.hands[holder] ^ pair)
                ratio *= theirs / weights[holder]
            if draw_fraction(own_key, 3 * step + 3) < ratio:
                game.hands[seat] ^= pair
                weights[seat] = ours
                if holder < setup.players:
                    game.hands[holder] ^= pair
                    weights[holder] = theirs
                else:
                    held ^= pair
        worlds[index] = game
        worlds[index].key = own_key
        shuffle_stock(worlds[index], unseen & ~held, draw(own_key, 0))


@kernel
def draw_scripts(evidence: Evidence, worlds: Array, odds: Array, scripts: Array) -> None:
    """Write scripts[world, seat] for all seats but the mover's. `odds` has room for the kinds."""
    for index in range(len(worlds)):
        world = worlds[index]
        key = draw(draw(world.key, -1), index)  # Listed worlds have one key between them.
        for seat in range(evidence.setups[0].players):
            if seat == world.mover:
                continue
            write_odds(evidence, seat, world.hands[seat], odds)
            for kind in range(1, KINDS):
                odds[kind] += odds[kind - 1]
            drawn, kind = draw_fraction(key, seat) * odds[KINDS - 1], 0
            while kind < KINDS - 1 and odds[kind] <= drawn:
                kind += 1
            scripts[index, seat] = SCRIPTS[kind]
