"""Random games for the tests of records, rendering and replay."""

import random

from chinese_ten_env import Game
from chinese_ten_env.records import Recorder

SETTINGS = [
    (2, "standard", 1),
    (3, "red-frog", 2),
    (4, "taiwan", 3),
    (3, "main-merah", 3),
    (2, "main-merah", 1),
]


def recorded(
    players=2,
    rules="standard",
    deals=1,
    *,
    seed=0,
    moves=None,
    names=None,
    win_by="points",
    **options,
):
    """A record of random play, and a copy of the game after each number of moves."""
    game, chance = Game(players, rules, deals=deals, seed=seed, **options), random.Random(seed)
    recorder = Recorder(game, names or ["ann", "bo", "cy", "di"][:players], win_by)
    states = [game.clone()]
    while not game.done and len(states) - 1 != moves:
        card = chance.choice(game.legal_actions())
        game.apply(card)
        recorder.note(card)
        states.append(game.clone())
    return recorder.record(), states


def play_episode(env, forfeit_at=None):
    """Finish an AEC episode with the lowest legal cards. Returns (seat, observation, rewards)s."""
    steps = []
    for agent in env.agent_iter():
        seen, _, over, _, _ = env.last()
        if over:
            env.step(None)
            continue
        mask = seen["action_mask"]
        env.step(mask.argmin() if len(steps) == forfeit_at else mask.argmax())
        steps.append((int(agent[-1]), seen, list(env.rewards.values())))
    return steps
