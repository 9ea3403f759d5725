"""Whole games as text, so that a change of behaviour shows as a diff.

After a deliberate change, `python -m tests.env.test_playthroughs` writes them again.
"""

import hashlib
import random
from pathlib import Path

import pytest

from chinese_ten_env import Game
from chinese_ten_env.core.cards import card_names

from .support import arranged_deal

FOLDER = Path(__file__).parent / "playthroughs"
GAMES = {
    "standard-2": {"players": 2},
    "standard-3-dealers-four": {"players": 3, "deal": arranged_deal(3, table="QC QD QH QS")},
    "standard-4-dense": {"players": 4, "reward": "dense"},
    "taiwan-sweep": {
        "players": 4,
        "rules": "taiwan",
        "deal": arranged_deal(4, table="5C 5D 5H 8S"),
    },
    "red-frog-2-auto-capture": {"rules": "red-frog", "auto_capture": True, "reward": "par"},
    "main-merah-3-match": {"players": 3, "rules": "main-merah", "deals": 2, "reward": "highest"},
}


def opening(game):
    view = game.view(0)
    yield f"\ndeal {view.deals_done + 1}"
    for seat, (hand, pile) in enumerate(zip(game.hands, view.piles, strict=True)):
        yield f"  seat {seat}: {card_names(hand)}" + (f"; takes {card_names(pile)}" if pile else "")
    yield f"  table:  {card_names(game.table)}"
    yield f"  stock:  {card_names(game.stock)}"


def playthrough(options):
    game, rng, digest = Game(seed=1, **options), random.Random(1), hashlib.sha256()
    lines = [f"{game.rules.name}, {game.players} players"]
    while not game.done:
        before = game.view()
        if not before.history:
            lines += opening(game)
        seat, card = game.mover, before.legal[int(rng.random() * len(before.legal))]
        rewards = game.apply(card)
        events = [] if before.pending is None else [f"picks {card} for {before.pending}"]
        after = game.view(seat)
        if after.history:
            for move in after.history[len(before.history) :]:
                event = f"{'flips' if move.flipped else 'plays'} {move.card}"
                events.append(event + (f" taking {card_names(move.taken)}" if move.taken else ""))
        else:
            events.append(f"plays {card} and flips the last card")
        line = f"seat {seat} {', '.join(events)}".ljust(62) + " ".join(map(str, game.points))
        if rewards.any():
            line += "  rewards " + " ".join(f"{reward:+.4g}" for reward in rewards)
        lines.append(line)
        for observer in range(game.players):
            digest.update(b"".join(array.tobytes() for array in game.observe(observer)))
    lines.append("\nmargins " + " ".join(f"{margin:+g}" for margin in game.result()))
    lines.append(f"all observations and masks: sha256 {digest.hexdigest()[:16]}")
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("name", GAMES)
def test_playthrough_is_unchanged(name):
    assert playthrough(GAMES[name]) == (FOLDER / f"{name}.txt").read_text()


if __name__ == "__main__":
    for name, options in GAMES.items():
        (FOLDER / f"{name}.txt").write_text(playthrough(options))
